#include "base/spill.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The system caches a write as one unit, and maps all of that unit when any of it is touched. */
enum { WRITTEN_BYTES = 64 << 10, LEAST_SPILLED_BYTES = 64 << 10 };

static const char zeros[WRITTEN_BYTES];

bool spill_begin(context *ctx, spill_file *spill, size_t bytes) {
    TRY(scratch_file_open(ctx, &spill->file, bytes));
    ctx->memory->spill = spill;
    return true;
}

void spill_end(context *ctx, spill_file *spill) {
    if (ctx->memory->spill == spill)
        ctx->memory->spill = NULL;
    scratch_file_close(&spill->file);
    spill->disk_bytes = 0;
}

/* Writing every byte, and zeros for NULL, finds a full disk now. Through a mapping, that would be a signal. */
static bool write_bytes(context *ctx, const scratch_file *file, size_t offset, const char *bytes, size_t count) {
    for (size_t done = 0, some; done < count; done += some) {
        some = size_min(count - done, WRITTEN_BYTES - (offset + done) % WRITTEN_BYTES);
        TRY(scratch_file_write(ctx, file, offset + done, bytes ? bytes + done : zeros, some));
    }
    ctx->memory->spill->disk_bytes += count;
    return true;
}

/* The block's header is at `offset`. */
static bool map_block(context *ctx, const scratch_file *file, size_t offset, size_t bytes, void **out) {
    void *pages =
        mmap(NULL, BLOCK_HEADER_BYTES + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file->descriptor, (off_t)offset);
    if (pages == MAP_FAILED)
        return fail(ctx, SNUG_DOES_NOT_FIT, "cannot map %s more of a scratch file in %s: %s; %s",
                    format_bytes(bytes).text, file->folder, strerror(errno),
                    errno == ENOMEM ? "a table on disk still takes addresses, so lift ulimit -v, and give --memory"
                                    : "give another --spill-dir");
    *out = block_in_file(pages, bytes);
    block_rest(*out);
    return true;
}

static bool make_block(context *ctx, const void *contents, size_t bytes, void **out) {
    const scratch_file *shared = &ctx->memory->spill->file;
    scratch_file file = {.run_folder = shared->run_folder, .spill_folder = shared->spill_folder};
    bool ok = scratch_file_open(ctx, &file, 0);
    if (ok)
        ok = write_bytes(ctx, &file, BLOCK_HEADER_BYTES, contents, bytes);
    if (ok)
        ok = map_block(ctx, &file, 0, bytes, out);
    scratch_file_close(&file);
    return ok;
}

static bool is_worth_spilling(const context *ctx, size_t bytes) {
    return ctx->memory->spill && bytes >= LEAST_SPILLED_BYTES;
}

void *allocate_spilled(context *ctx, size_t count, size_t item_bytes) {
    size_t bytes;
    if (__builtin_mul_overflow(count, item_bytes, &bytes) || !is_worth_spilling(ctx, bytes))
        return allocate(ctx, count, item_bytes);
    void *block = NULL;
    make_block(ctx, NULL, bytes, &block);
    return block;
}

static void replace_block(void *slot, void *block) {
    release(block_in_slot(slot));
    memcpy(slot, &block, sizeof block);
}

bool block_spill(context *ctx, void *slot) {
    void *block = block_in_slot(slot);
    if (!block_is_in_file(block) && is_worth_spilling(ctx, block_size(block))) {
        TRY(make_block(ctx, block, block_size(block), &block));
        replace_block(slot, block);
    }
    block_rest(block);
    return true;
}

void block_rest(const void *block) {
    if (block_is_in_file(block))
        madvise((char *)block - BLOCK_HEADER_BYTES, BLOCK_HEADER_BYTES + block_size(block), MADV_DONTNEED);
}

static bool copy_bytes_within(context *ctx, const scratch_file *file, size_t from, size_t to, size_t count) {
    char *piece = allocate(ctx, WRITTEN_BYTES, 1);
    bool ok = piece != NULL;
    for (size_t done = 0, some; ok && done < count; done += some) {
        some = size_min(count - done, WRITTEN_BYTES);
        ok = scratch_file_read(ctx, file, &from, piece, some) && write_bytes(ctx, file, to + done, piece, some);
    }
    release(piece);
    return ok;
}

/* Moves the array to the end of the file. What it does not fill there stays a hole, which takes no disk. */
static bool make_room(context *ctx, spill_array *array, size_t capacity) {
    scratch_file *file = &ctx->memory->spill->file;
    const size_t unit = size_max(WRITTEN_BYTES, (size_t)sysconf(_SC_PAGESIZE)), offset = file->bytes;
    const size_t span = divide_up(BLOCK_HEADER_BYTES + capacity, unit) * unit;
    file->bytes += span;
    TRY(write_bytes(ctx, file, offset, NULL, BLOCK_HEADER_BYTES));
    if (array->bytes > 0)
        TRY(copy_bytes_within(ctx, file, array->offset + BLOCK_HEADER_BYTES, offset + BLOCK_HEADER_BYTES,
                              array->bytes));
    array->offset = offset;
    array->capacity = span - BLOCK_HEADER_BYTES;
    return true;
}

bool spill_array_append(context *ctx, spill_array *array, const void *bytes, size_t count, double repeats) {
    const size_t total = array->bytes + count;
    if (total > array->capacity)
        TRY(make_room(ctx, array, size_max(2 * total, (size_t)(1.25 * repeats * (double)count))));
    TRY(write_bytes(ctx, &ctx->memory->spill->file, array->offset + BLOCK_HEADER_BYTES + array->bytes, bytes, count));
    array->bytes = total;
    return true;
}

bool spill_array_finish(context *ctx, spill_array *array, void *slot) {
    void *block;
    if (array->capacity == 0)
        TRY(make_room(ctx, array, 0));
    TRY(map_block(ctx, &ctx->memory->spill->file, array->offset, array->bytes, &block));
    replace_block(slot, block);
    *array = (spill_array){0};
    return true;
}

spill_loan spill_array_lend(const context *ctx, const spill_array *array) {
    const int descriptor = ctx->memory->spill->file.descriptor;
    struct stat status = {0};
    fstat(descriptor, &status);
    return (spill_loan){.process = (uint64_t)getpid(),
                        .descriptor = (uint64_t)descriptor,
                        .device = (uint64_t)status.st_dev,
                        .inode = status.st_ino,
                        .offset = array->offset,
                        .bytes = array->bytes};
}

/* The file has no name but that of the lender's descriptor. In another container, that may be some other file's. */
bool spill_array_borrow(context *ctx, const spill_loan *loan, void *slot) {
    const phrase path = format_phrase("/proc/%ju/fd/%ju", (uintmax_t)loan->process, (uintmax_t)loan->descriptor);
    struct stat status;
    if (stat(path.text, &status) != 0 || (uint64_t)status.st_dev != loan->device || status.st_ino != loan->inode)
        return false;
    scratch_file file = {.folder = ctx->memory->spill->file.folder, .descriptor = open(path.text, O_RDWR | O_CLOEXEC)};
    if (file.descriptor < 0)
        return false;
    void *block;
    const bool ok = map_block(ctx, &file, loan->offset, loan->bytes, &block);
    scratch_file_close(&file);
    if (ok)
        replace_block(slot, block);
    return ok;
}
