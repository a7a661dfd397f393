#include "base/memory.h"

#include "base/random.h"
#include "base/text.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#if defined(__GLIBC__)
#include <malloc.h>
#endif

enum { LEAST_RETURNED_BYTES = 1 << 20, SMALL_BLOCK_BYTES = 4096, GAP_SHARE = 16 };

typedef struct block_header {
    alignas(max_align_t) memory_account *account; /* NULL for a block in a file */
    size_t bytes;
} block_header;

_Static_assert(sizeof(block_header) == BLOCK_HEADER_BYTES, "a file's blocks leave room for the header");

void *block_in_slot(const void *slot) {
    void *block;
    memcpy(&block, slot, sizeof block);
    return block;
}

static block_header *header_in_slot(const void *slot) {
    block_header *block = block_in_slot(slot);
    return block ? block - 1 : NULL;
}

/* With its header, and the allocator's own. A wide table has a great many small blocks, and the gaps between them are
 * too small to go back to the system. */
static size_t block_bytes(size_t bytes) {
    return bytes + sizeof(block_header) + alignof(max_align_t) + size_min(bytes, SMALL_BLOCK_BYTES) / GAP_SHARE;
}

static void note_peak(memory_account *account) {
    const size_t total = atomic_load(&account->used_bytes) + atomic_load(&account->lent_bytes);
    if (total > atomic_load(&account->peak_bytes))
        atomic_store(&account->peak_bytes, total);
}

static void credit(memory_account *account, size_t bytes) {
    atomic_fetch_sub(&account->used_bytes, bytes);
    atomic_fetch_add(&account->freed_bytes, bytes);
    if (account->parent)
        atomic_fetch_sub(&account->parent->lent_bytes, bytes);
}

/* Freed blocks stay resident, and a new one may fit in none of their gaps. So they go back to the system before they
 * could carry the process past the limit. */
static void make_room(memory_account *account, size_t total) {
    const size_t freed = atomic_load(&account->freed_bytes);
    if (account->limit_bytes == 0 || freed < LEAST_RETURNED_BYTES || total + freed <= account->limit_bytes)
        return;
    atomic_store(&account->freed_bytes, 0);
    return_unused_memory();
}

static bool charge(context *ctx, size_t bytes) {
    memory_account *account = ctx->memory;
    size_t total = atomic_fetch_add(&account->used_bytes, bytes) + bytes;
    if (account->limit_bytes == 0 || total <= account->limit_bytes) {
        note_peak(account);
        if (account->parent) {
            atomic_fetch_add(&account->parent->lent_bytes, bytes);
            note_peak(account->parent);
        }
        make_room(account, total);
        return true;
    }
    atomic_fetch_sub(&account->used_bytes, bytes);
    atomic_store(&account->has_refused, true);
    bool close = total - account->limit_bytes < total / 50; /* the two would be printed alike */
    phrase needed = close ? format_phrase("more") : format_phrase("at least %s", format_bytes(total).text);
    return fail(ctx, SNUG_DOES_NOT_FIT,
                "the job needs %s, but only %s may be used (%s); give it more memory, or fewer rows or columns",
                needed.text, format_bytes(account->limit_bytes).text, account->limit_reason);
}

/* Huge pages spare a large array most of its page faults, and its scattered reads most of their TLB misses. The
 * advice covers all of the block's pages, as advice on a part would split its mapping and make realloc copy. */
static void prefer_large_pages(void *block, size_t bytes) {
#if defined(MADV_HUGEPAGE)
    size_t lead = (uintptr_t)block % (size_t)sysconf(_SC_PAGESIZE);
    if (bytes >= (size_t)4 << 20)
        madvise((char *)block - lead, bytes + lead, MADV_HUGEPAGE);
#endif
}

/* A new zeroed block, or `old` with a new size. */
static void *obtain(context *ctx, block_header *old, size_t count, size_t item_bytes) {
    size_t bytes;
    if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > SIZE_MAX / 2) {
        fail_memory(ctx);
        return NULL;
    }
    size_t held = old ? block_bytes(old->bytes) : 0;
    size_t growth = block_bytes(bytes) - size_min(held, block_bytes(bytes));
    if (!charge(ctx, growth))
        return NULL;
    block_header *header = old ? realloc(old, sizeof *header + bytes) : calloc(1, sizeof *header + bytes);
    if (!header) {
        credit(ctx->memory, growth);
        fail(ctx, SNUG_DOES_NOT_FIT, "out of memory: the system refused %s more", format_bytes(growth).text);
        return NULL;
    }
    credit(ctx->memory, held + growth - block_bytes(bytes));
    if (held) /* it may have moved */
        atomic_fetch_add(&ctx->memory->freed_bytes, held);
    else
        prefer_large_pages(header, sizeof *header + bytes);
    *header = (block_header){.account = ctx->memory, .bytes = bytes};
    return header + 1;
}

void *allocate(context *ctx, size_t count, size_t item_bytes) {
    return obtain(ctx, NULL, count, item_bytes);
}

void release(void *block) {
    if (!block)
        return;
    block_header *header = (block_header *)block - 1;
    if (!header->account) {
        munmap(header, sizeof *header + header->bytes);
        return;
    }
    credit(header->account, block_bytes(header->bytes));
    free(header);
}

void *block_in_file(void *pages, size_t bytes) {
    block_header *header = pages;
    *header = (block_header){.bytes = bytes};
    return header + 1;
}

bool block_is_in_file(const void *block) {
    return block && !((const block_header *)block - 1)->account;
}

size_t block_size(const void *block) {
    return block ? ((const block_header *)block - 1)->bytes : 0;
}

/* A block in a file keeps its place if it shrinks, and otherwise comes back into memory. */
static void *resize_in_file(context *ctx, block_header *old, size_t count, size_t item_bytes) {
    if (count <= old->bytes / item_bytes)
        return old + 1;
    void *block = allocate(ctx, count, item_bytes);
    if (!block)
        return NULL;
    memcpy(block, old + 1, old->bytes);
    release(old + 1);
    return block;
}

bool resize(context *ctx, void *slot, size_t count, size_t item_bytes) {
    block_header *old = header_in_slot(slot);
    void *block =
        old && !old->account ? resize_in_file(ctx, old, count, item_bytes) : obtain(ctx, old, count, item_bytes);
    if (block)
        memcpy(slot, &block, sizeof block);
    return block != NULL;
}

bool reserve(context *ctx, void *slot, size_t count, size_t item_bytes) {
    const block_header *header = header_in_slot(slot);
    size_t held = header ? header->bytes / item_bytes : 0;
    if (header && count <= held)
        return true;
    /* Steps of a quarter keep the unused tail, which counts against the limit, small. */
    return resize(ctx, slot, size_max(count, held + held / 4 + 8), item_bytes);
}

void *memory_claim(context *ctx, size_t bytes) {
    void *claim = allocate(ctx, 0, 1);
    if (!claim || !charge(ctx, block_bytes(bytes) - block_bytes(0))) {
        release(claim);
        return NULL;
    }
    ((block_header *)claim - 1)->bytes = bytes;
    return claim;
}

typedef int comparison(const void *left, const void *right);

static void swap_items(char *first, char *second, size_t item_bytes) {
    for (size_t i = 0; i < item_bytes; i++) {
        const char byte = first[i];
        first[i] = second[i];
        second[i] = byte;
    }
}

/* Quicksort's partition in three, about an item chosen at random. Counts the items before its equals, and after. */
static void partition_items(char *items, size_t count, size_t item_bytes, comparison *compare, size_t counts[2]) {
    swap_items(items, items + random_bits(0, count) % count * item_bytes, item_bytes);
    size_t below = 0, above = count;
    for (size_t at = 1; at < above;) {
        const int order = compare(items + at * item_bytes, items + below * item_bytes);
        if (order < 0)
            swap_items(items + below++ * item_bytes, items + at++ * item_bytes, item_bytes);
        else if (order > 0)
            swap_items(items + at * item_bytes, items + --above * item_bytes, item_bytes);
        else
            at++;
    }
    counts[0] = below;
    counts[1] = count - above;
}

bool sort_items(context *ctx, void *items, size_t count, size_t item_bytes, comparison *compare) {
    enum { LARGEST_COPIED_BYTES = 32 }; /* glibc sorts larger items through two arrays of pointers */
    const size_t copy_bytes = count * (item_bytes > LARGEST_COPIED_BYTES ? 2 * sizeof(void *) : item_bytes);
    if (copy_bytes > SORTING_COPY_BYTES &&
        (ctx->memory->spill || copy_bytes + SORTING_COPY_BYTES > memory_room_bytes(ctx))) {
        size_t counts[2];
        partition_items(items, count, item_bytes, compare, counts);
        TRY(sort_items(ctx, items, counts[0], item_bytes, compare));
        return sort_items(ctx, (char *)items + (count - counts[1]) * item_bytes, counts[1], item_bytes, compare);
    }
    void *claim = memory_claim(ctx, copy_bytes);
    TRY(claim);
    if (count > 0)
        qsort(items, count, item_bytes, compare);
    release(claim);
    return true;
}

size_t memory_room_bytes(const context *ctx) {
    size_t limit = ctx->memory->limit_bytes;
    return limit ? limit - size_min(limit, atomic_load(&ctx->memory->used_bytes)) : SIZE_MAX;
}

void return_unused_memory(void) {
#if defined(__GLIBC__)
    malloc_trim(0);
#endif
}

char *copy_bytes(context *ctx, const char *bytes, size_t count) {
    char *copy = allocate(ctx, count + 1, 1);
    if (copy && count)
        memcpy(copy, bytes, count);
    return copy;
}

char *copy_text(context *ctx, const char *text) {
    return copy_bytes(ctx, text, strlen(text));
}
