#include "base/shared_memory.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

void *map_shared(int descriptor, size_t offset, size_t count) {
    const size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE), span = divide_up(count, page_bytes) * page_bytes;
    const size_t slack = count >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : 0;
    char *room = slack ? mmap(NULL, span + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : NULL;
    if (room == MAP_FAILED)
        return NULL;
    const size_t lead = slack ? (offset - (uintptr_t)room) % HUGE_PAGE_BYTES : 0;
    void *pages = mmap(slack ? room + lead : NULL, span, PROT_READ | PROT_WRITE, MAP_SHARED | (slack ? MAP_FIXED : 0),
                       descriptor, (off_t)offset);
    const int cause = errno;
    const size_t kept = pages == MAP_FAILED ? 0 : span;
    if (lead > 0)
        munmap(room, lead);
    if (slack)
        munmap(room + lead + kept, span + slack - lead - kept);
    errno = cause;
    return kept ? pages : NULL;
}

#if defined(__linux__)
/* Linux's numbers for these, which older headers lack. A kernel that lacks them only runs slower. */
enum { POPULATE_ADVICE = 23, COLLAPSE_ADVICE = 25 };

static bool is_unlimited(void) {
    struct rlimit addresses, files;
    return getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur == RLIM_INFINITY &&
           getrlimit(RLIMIT_FSIZE, &files) == 0 && files.rlim_cur == RLIM_INFINITY;
}

bool shared_memory_open(shared_memory *memory, size_t span) {
    if (!is_unlimited())
        return false;
    const int descriptor = memfd_create("snug", MFD_CLOEXEC);
    if (descriptor < 0)
        return false;
    char *bytes = map_shared(descriptor, 0, span);
    if (bytes)
        *memory = (shared_memory){.descriptor = descriptor, .bytes = bytes, .span = span};
    else
        close(descriptor);
    return bytes != NULL;
}

/* Shared memory comes in small pages, unless it is collapsed; and only a huge page that has a small one can be. */
static void prefer_huge_pages(const shared_memory *memory, size_t offset, size_t count) {
    const size_t first = divide_up(offset, HUGE_PAGE_BYTES), end = (offset + count) / HUGE_PAGE_BYTES;
    for (size_t page = first; page < end; page++)
        if (pwrite(memory->descriptor, "", 1, (off_t)((page + 1) * HUGE_PAGE_BYTES - 1)) != 1)
            return;
    if (first < end)
        madvise(memory->bytes + first * HUGE_PAGE_BYTES, (end - first) * HUGE_PAGE_BYTES, COLLAPSE_ADVICE);
}

/* Allocating now finds a want of memory, which through the mapping would be a signal. */
static bool make_resident(const shared_memory *memory, size_t offset, size_t count) {
    prefer_huge_pages(memory, offset, count);
    while (fallocate(memory->descriptor, 0, (off_t)offset, (off_t)count) != 0)
        if (errno != EINTR)
            return false;
    madvise(memory->bytes + offset, count, POPULATE_ADVICE);
    return true;
}

static bool punch_hole(const shared_memory *memory, size_t offset, size_t count) {
    return fallocate(memory->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)count) == 0;
}
#else
bool shared_memory_open(shared_memory *memory, size_t span) {
    (void)memory, (void)span;
    return false;
}

static bool make_resident(const shared_memory *memory, size_t offset, size_t count) {
    (void)memory, (void)offset, (void)count;
    return false;
}

static bool punch_hole(const shared_memory *memory, size_t offset, size_t count) {
    (void)memory, (void)offset, (void)count;
    return false;
}
#endif

static bool charge_for(context *ctx, shared_memory *memory, size_t held_bytes) {
    release(memory->claim);
    memory->claim = memory_claim(ctx, held_bytes);
    memory->held_bytes = held_bytes;
    return memory->claim != NULL;
}

bool shared_memory_drop(context *ctx, shared_memory *memory, size_t offset, size_t count) {
    return !punch_hole(memory, offset, count) || charge_for(ctx, memory, memory->held_bytes - count);
}

bool shared_memory_hold(context *ctx, shared_memory *memory, size_t offset, size_t count) {
    TRY(charge_for(ctx, memory, memory->held_bytes + count));
    return (offset + count <= memory->span && make_resident(memory, offset, count)) || fail_memory(ctx);
}

void shared_memory_close(shared_memory *memory) {
    if (memory->bytes) {
        munmap(memory->bytes, memory->span);
        close(memory->descriptor);
    }
    release(memory->claim);
    *memory = (shared_memory){0};
}
