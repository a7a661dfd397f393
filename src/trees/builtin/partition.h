/* A tree's rows, kept so that each node's are side by side and in ascending order. */
#ifndef SNUG_TREES_BUILTIN_PARTITION_H
#define SNUG_TREES_BUILTIN_PARTITION_H

#include "base/pool.h"
#include "trees/builtin/split.h"

/* A tree is fitted to the sampled rows. The others, validation rows among them, only follow the splits to learn their
 * leaves. */
typedef enum row_kind { SAMPLED_ROWS, UNSAMPLED_ROWS, ROW_KINDS } row_kind;

typedef struct row_ranges {
    range of[ROW_KINDS]; /* within `rows` */
} row_ranges;

typedef struct row_lists {
    uint32_t *rows;
    uint32_t *sides[2]; /* scratch, as long as `rows`; a node uses only its own stretch */
    bool avx2;          /* may be set after row_lists_new */
} row_lists;

/* Allocates lists for that many rows. Free `out` even after a failure. */
bool row_lists_new(context *ctx, size_t all_rows, row_lists *out);
/* Releases the lists. */
void row_lists_free(row_lists *lists);

/* Lists every row, and returns the root's ranges. A training row is fitted with probability `row_share`. */
row_ranges row_lists_start(row_lists *lists, const binned_data *bins, double row_share, uint64_t stream);

/* Partitions a node's rows between its children. `pool` may be NULL; nodes may be partitioned at once if it is. */
void row_lists_split(row_lists *lists, thread_pool *pool, const binned_feature *binned, const split *chosen,
                     const uint64_t *right_set, row_ranges parent, row_ranges children[2]);

#endif
