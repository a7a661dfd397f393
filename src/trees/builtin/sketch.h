/* Histograms of half the width, for gradients that take two words. A row's sketch is the upper bits of its gradient and
 * its hessian, in one word. Sums of sketches give the features' ceilings, and only the features that could then be best
 * are counted exactly, so the tree is the one that exact histograms would give.
 *
 * Sketches are rounded at random. By Hoeffding's inequality, the chance that a sum of n of them is further than 5√n
 * from the truth, which the ceilings allow for, is below 4e-22. */
#ifndef SNUG_TREES_BUILTIN_SKETCH_H
#define SNUG_TREES_BUILTIN_SKETCH_H

#include "trees/builtin/grower.h"

/* Once a tree's root is planted: decides whether the tree is sketched, and if so points the grower's `source` at the
 * sketches, which take the place of the gradients' floats. */
void sketch_begin_tree(grower *grower, thread_pool *pool, const gradients *gradients);

/* Finds the ceilings of a stretch of at most GROUP_LANES features, once the node's histogram of them is complete. */
void sketch_find_ceilings(const grower *grower, const growing_node *node, const bool *used, range features);

/* The node's best split if that scores at least `least`, and otherwise a worse one or none. Sets its category set.
 * There is a workspace for each thread of the pool, which may be NULL. */
split sketch_best_split(const grower *grower, thread_pool *pool, workspace *spaces, const growing_node *node,
                        double least);

#endif
