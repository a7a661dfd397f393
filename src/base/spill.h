/* Blocks that are kept on disk. Each is mapped from a file with no name, and so is used and released like any other
 * block, and goes with the process. Its pages are resident from when they are touched until block_rest, and are charged
 * to no account: whoever touches them claims that memory, and rests the block afterwards.
 *
 * Arrays that are to be lent may be in shared memory instead. That is charged to the lender, and used in the same way.
 */
#ifndef SNUG_BASE_SPILL_H
#define SNUG_BASE_SPILL_H

#include "base/scratch_file.h"
#include "base/shared_memory.h"

/* The system may map this much around the pages that a loop over a few blocks touches. */
enum { SPILL_SLACK_BYTES = 2 << 20 };

/* Where a job's blocks go. Only its own thread may put them there. */
typedef struct spill_file {
    scratch_file file;    /* that the arrays share; any other block has a file of its own, in the same folder */
    size_t disk_bytes;    /* written so far, some of which may be free again */
    shared_memory memory; /* if it is open, the arrays are there, and no other block is spilled */
} spill_file;

/* Has the context's large blocks go to disk from now on, where the functions below ask for that. Fails unless the disk
 * has room for about `bytes`. */
bool spill_begin(context *ctx, spill_file *spill, size_t bytes);
/* As spill_begin, for a context that does not spill yet, but with no disk. False, with no failure, if the system has no
 * shared memory to give. */
bool spill_begin_in_memory(context *ctx, spill_file *spill);
/* Whether either has been begun, and not ended. */
bool spill_is_open(const spill_file *spill);
/* Ends that, if it was begun. The blocks stay until they are released. */
void spill_end(context *ctx, spill_file *spill);

/* As allocate; but on disk, if the context spills and the block is large. */
void *allocate_spilled(context *ctx, size_t count, size_t item_bytes);
/* Moves the block that `slot` points to onto the disk, on the same conditions, and rests it. It may be NULL. */
bool block_spill(context *ctx, void *slot);
/* Drops the resident pages of a block on disk, which keeps its contents. Does nothing to any other block, or to NULL.
 * Other threads may be reading it. */
void block_rest(const void *block);

/* A block on disk that is still growing. Zeroed, it is empty. */
typedef struct spill_array {
    size_t offset, capacity, bytes;
    size_t held_bytes; /* from `offset`, of shared memory */
} spill_array;

/* Adds bytes at the end. About `repeats` such appends are expected in all. */
bool spill_array_append(context *ctx, spill_array *array, const void *bytes, size_t count, double repeats);
/* Makes the array a block, at `slot`, in place of the one there. */
bool spill_array_finish(context *ctx, spill_array *array, void *slot);

/* What lets another process on this host map an array that has stopped growing. */
typedef struct spill_loan {
    uint64_t process, descriptor, device, inode, offset, bytes;
} spill_loan;

/* It can be taken up until this process ends its spilling. The block then lasts as long as either keeps it. */
spill_loan spill_array_lend(const context *ctx, const spill_array *array);
/* As spill_array_finish, for the lender's array, whose bytes both then share. False, with no failure, if this process
 * cannot reach the file. */
bool spill_array_borrow(context *ctx, const spill_loan *loan, void *slot);

#endif
