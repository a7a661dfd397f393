/* Grows one tree at a time from the rows' gradients. */
#ifndef SNUG_TREES_BUILTIN_GROWER_H
#define SNUG_TREES_BUILTIN_GROWER_H

#include "trees/builtin/histogram.h"
#include "trees/builtin/partition.h"
#include "trees/builtin/screen.h"
#include "trees/forest.h"

enum { DEEPEST_TREE = 30 };

typedef enum sampling_level { BY_TREE, BY_LEVEL, BY_NODE, SAMPLING_LEVELS } sampling_level;

typedef struct tree_settings {
    size_t max_depth, max_cat_to_onehot, max_cat_threshold;
    double learning_rate, min_child_weight, lambda, alpha, gamma, cat_smooth;
    double random_cut_share; /* of the trees: those in which a numeric feature offers one random cut */
    double row_share, feature_shares[SAMPLING_LEVELS];
    uint64_t seed;
    bool avx2;
    bool screened;       /* for at most SMALL_TABLE_ROWS rows. It takes one thread and one histogram, and grows the same
                            trees. */
    bool one_thread;     /* whatever the context's pool */
    bool paged;          /* the rows and the histograms are the caller's */
    double most_hessian; /* of one row; 0 if that is not known */
    int target_exponent; /* gains are judged and saved as if the target were divided by 2 to this power */
} tree_settings;

typedef struct growing_node {
    row_ranges rows;
    sums total;
    uint32_t depth;
    uint32_t path;       /* 1 for the root, then a bit for each turn: a name that no thread's timing affects */
    uint32_t left_child; /* 0 for a leaf; the right child follows it */
    split chosen;        /* its score is 0 if the node stays a leaf */
    float gain, leaf_value;
    int64_t *histogram; /* while it waits to be split */
} growing_node;

/* What one thread works in. */
typedef struct workspace {
    row_tile *tile;
    int64_t *histograms;     /* a stack of them, for a subtree; the first also takes its share of a shared node */
    bool *group_started;     /* [groups]: that share is cleared and in use */
    bool *feature_is_used;   /* [2, features]: for two sibling nodes */
    uint32_t *feature_order; /* [features] */
    double sketch_saving;    /* in the current tree */
} workspace;

/* See sketch.h. */
typedef struct sketching {
    bool is_on; /* for the current tree */
    gradients sketches;
    const int64_t *exact_pairs;
    size_t rest, next_tree; /* the trees for which they last rested, and the first that may have them again */
} sketching;

typedef struct grower {
    tree_settings options;
    double least_gain, gain_scale; /* what a split must gain; and what its gain is multiplied by, to be saved */
    const binned_data *bins;
    screen *small; /* NULL unless screened */
    row_lists lists;
    growing_node *nodes;
    uint64_t *category_sets; /* [nodes, set_words] */
    size_t set_words;
    workspace *spaces;
    size_t space_count;
    int64_t *shared_histograms;
    size_t shared_histogram_count, histogram_words;
    uint32_t *waiting; /* nodes whose subtrees are yet to grow; afterwards, the nodes in the forest's order */
    bool *tree_features, *block_is_used;

    /* Of the current tree. */
    size_t tree_index;
    bool has_random_cuts;
    atomic_size_t node_count;
    histogram_source source;
    split_rule rule;
    sketching sketching;
} grower;

/* Whether the rows are few enough to be screened, with no histograms. */
bool is_small_table(const dataset_shape *shape);
/* What a grower allocates once, for that many training and validation rows of its own, and what it allocates for each
 * of at most that many threads. */
size_t grower_shared_bytes(const dataset_shape *shape, size_t own_rows, const tree_settings *options);
size_t grower_thread_bytes(const dataset_shape *shape, const tree_settings *options, size_t threads);
/* An upper bound on the nodes of one tree. */
size_t most_nodes(size_t rows, const tree_settings *options);

/* Allocates a grower for the context's pool. `shape` has every rank's rows. Free `out` even after a failure. */
bool grower_new(context *ctx, const dataset_shape *shape, const binned_data *bins, const tree_settings *options,
                grower *out);
/* Releases its memory, and zeroes it. */
void grower_free(grower *grower);

/* Grows one tree, which the grower holds until the next. `tree_index` keys the tree's random samples. Under
 * ranks it is collective, and a failure to reach them is left in their share's context. */
void grower_grow(grower *grower, thread_pool *pool, const gradients *gradients, size_t tree_index);

/* The steps of that which read no row, for a caller that counts the histograms itself. This one takes up the
 * gradients' units, and draws the tree's features. */
void grower_begin_tree(grower *grower, const gradients *gradients, size_t tree_index);
/* Collective: makes the root, from the total of this rank's sampled rows. */
void grower_plant_root(grower *grower, row_ranges rows, sums total);
/* Makes the children of a node that has chosen a split, and returns the left one. */
growing_node *grower_add_children(grower *grower, growing_node *node, const row_ranges rows[2]);

/* Finds the grown tree's leaf value for those rows. The result is indexed by row, and lasts until the next tree. */
const float *grower_row_values(const grower *grower, range own);
/* Adds the grown tree's leaf values to `margins[row * stride]`, for training and validation rows. */
void grower_apply(const grower *grower, thread_pool *pool, float *margins, size_t stride);

/* Appends the grown tree, numbered level by level, with `offset` added to each leaf. */
bool grower_emit(context *ctx, grower *grower, size_t output, float offset, forest *model);

static inline size_t sampled_rows(const growing_node *node) {
    return node->rows.of[SAMPLED_ROWS].end - node->rows.of[SAMPLED_ROWS].begin;
}

static inline uint64_t *category_set_of(const grower *grower, const growing_node *node) {
    return grower->category_sets + (size_t)(node - grower->nodes) * grower->set_words;
}

#endif
