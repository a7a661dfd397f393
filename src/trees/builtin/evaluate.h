/* Finds the best split of a root, or of two siblings. */
#ifndef SNUG_TREES_BUILTIN_EVALUATE_H
#define SNUG_TREES_BUILTIN_EVALUATE_H

#include "trees/builtin/grower.h"

/* The threads on one node: a whole pool with all the workspaces, or a single thread with its own. */
typedef struct node_workers {
    thread_pool *pool;
    workspace *spaces;
} node_workers;

/* Counts `counted`'s rows into its histogram. `sibling`, unless it is NULL, holds the parent's histogram, which
 * becomes its own by subtraction. Sets each node's split, gain and category set. Under ranks it is collective. */
void evaluate_nodes(const grower *grower, node_workers workers, growing_node *counted, growing_node *sibling);

/* The same, for a `counted` whose histogram is complete already. It reads no row. */
void evaluate_histograms(const grower *grower, node_workers workers, growing_node *counted, growing_node *sibling);

/* Keeps `share` of the features marked in `used`, and at least one. `order` is scratch. */
void sample_features(bool *used, size_t count, double share, uint64_t stream, uint32_t *order);

#endif
