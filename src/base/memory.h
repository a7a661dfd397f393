/* Counted allocation. Every block is charged to an account, which may have a limit. */
#ifndef SNUG_BASE_MEMORY_H
#define SNUG_BASE_MEMORY_H

#include "base/context.h"

struct memory_account {
    atomic_size_t used_bytes;
    atomic_size_t peak_bytes;  /* with what is lent; exact if one thread allocates */
    atomic_size_t lent_bytes;  /* used by the accounts whose parent it is, under their own limits */
    atomic_size_t freed_bytes; /* that the allocator may not yet have handed back to the system */
    atomic_bool has_refused;   /* a block, for its limit; the system may refuse one too */
    size_t limit_bytes;        /* 0 for none */
    const char *limit_reason;  /* names the limit in the refusal */
    memory_account *parent;    /* or NULL; set before the first block */
    struct spill_file *spill;  /* where large blocks may go instead, once the job's table is on disk; or NULL */
};

/* A block that is zeroed and aligned for any type, or NULL on failure. A count of 0 still gives a block. */
void *allocate(context *ctx, size_t count, size_t item_bytes);

/* Frees a block, and credits its account. Accepts NULL. */
void release(void *block);

/* Resizes the block that `slot` (the address of a pointer, which may be NULL) points to. New bytes are not zeroed.
 * On failure the old block stays. */
bool resize(context *ctx, void *slot, size_t count, size_t item_bytes);

/* Like resize, but only ever grows, and in steps, so that appending is cheap. */
bool reserve(context *ctx, void *slot, size_t count, size_t item_bytes);

/* What precedes a block. */
enum { BLOCK_HEADER_BYTES = 16 };

/* Makes a block of the `bytes` that follow BLOCK_HEADER_BYTES at `pages`, which are whole pages of a shared mapping of
 * a file. It is charged to no account. Releasing it ends the mapping. */
void *block_in_file(void *pages, size_t bytes);
/* Whether block_in_file made it. Accepts NULL. */
bool block_is_in_file(const void *block);
/* The block that `slot`, the address of a pointer, points to. */
void *block_in_slot(const void *slot);
/* A block's size; 0 for NULL. */
size_t block_size(const void *block);

/* Charges the account for memory that another library holds, until the result is released. NULL on failure. */
void *memory_claim(context *ctx, size_t bytes);

enum { SORTING_COPY_BYTES = 256 << 10 };

/* qsort, with the copy that it makes charged to the account. If the account spills, the items are first partitioned in
 * place, so that the copy takes at most SORTING_COPY_BYTES. Equal items may end in any order. */
bool sort_items(context *ctx, void *items, size_t count, size_t item_bytes,
                int (*compare)(const void *left, const void *right));

/* What the account's limit leaves; SIZE_MAX without one. */
size_t memory_room_bytes(const context *ctx);

/* Hands freed memory back to the system, so that what is resident is what is counted. For use between phases. */
void return_unused_memory(void);

/* A copy of the string, to be released; or NULL on failure. */
char *copy_text(context *ctx, const char *text);
/* The same for `count` bytes, to which it adds a NUL. */
char *copy_bytes(context *ctx, const char *bytes, size_t count);

/* For when another library's allocation fails. Yields false. */
#define fail_memory(ctx) fail(ctx, SNUG_DOES_NOT_FIT, "out of memory")

#endif
