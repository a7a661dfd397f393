/* A small table's features, each sorted once. Scanning eight at a time in float32 gives each one's best score to within
 * a known error, which rules out nearly all of them. The few that are left are scored exactly, so the tree is the very
 * one that histograms would give. */
#ifndef SNUG_TREES_BUILTIN_SCREEN_H
#define SNUG_TREES_BUILTIN_SCREEN_H

#include "trees/builtin/split.h"

enum { SMALL_TABLE_ROWS = 256, SCREEN_LANES = 8 };

/* A node, in units that keep every sum within 1. A side's mass is its hessians and lambda; M is both sides' mass, and T
 * the node's gradient. A cut's score is then T² / M + M * lean² / (left mass * right mass), where the lean is the left
 * side's gradient less its share of T by mass. */
typedef struct screened_node {
    float half_mass, slope; /* M / 2, and T / M */
    float lambda, alpha;
    float least_product;                 /* of the two masses */
    size_t positions;                    /* beyond these, too few rows are left for the right side */
    uint32_t row_bits[8];                /* row r is bit 31 - r / 8 of word r % 8 */
    int32_t row_masks[SMALL_TABLE_ROWS]; /* -1 for its rows, for the portable kernels */
} screened_node;

/* SCREEN_LANES features. Each array is [rows, SCREEN_LANES], with a lane in its feature's order, missing values last.
 */
typedef struct sorted_block {
    int32_t *rows;
    int32_t *gates;              /* -1 where a cut may follow */
    float *gradients, *hessians; /* of the current tree; no hessians if they are all 1 */
    int32_t present[SCREEN_LANES];
    size_t fewest_present;
} sorted_block;

typedef struct screen screen;

typedef struct screen_kernels {
    /* out[i] = values[rows[i]], for a multiple of SCREEN_LANES */
    void (*gather)(const float *values, const int32_t *rows, size_t count, float *out);
    /* Writes each lane's best lean² / (left mass * right mass), or with alpha its best score; 0 if it has no cut. */
    void (*scan)(const screen *table, const sorted_block *block, const screened_node *node, float *scores);
    /* A bit for each of SCREEN_LANES scores that is not below the threshold. */
    unsigned (*reaching)(const float *scores, float threshold);
} screen_kernels;

/* The second exists only on x86-64. */
extern const screen_kernels screen_portable, screen_avx2;

struct screen {
    const binned_data *bins;
    const screen_kernels *kernels;
    sorted_block *blocks;
    size_t block_count;
    void *storage;
    float *scores; /* [block_count * SCREEN_LANES]: of the latest node; infinite for a category */
    bool has_categories;

    /* Of the current tree. */
    float gradients[SMALL_TABLE_ROWS], hessians[SMALL_TABLE_ROWS];
    double gradient_scale, mass_scale; /* what 1 stands for */
    size_t fewest_rows;                /* in a child */
    /* Of the latest node: a true score is below base + factor * (the root of its entry in `scores` * stretch + slack)².
     */
    double base, factor, stretch, slack;
};

/* What screen_new allocates. */
size_t screen_bytes(const dataset_shape *shape);
/* Sorts each feature of a small table. Free `out` even after a failure. */
bool screen_new(context *ctx, const binned_data *bins, size_t sum_words, bool avx2, screen *out);
/* Releases the sorted features. */
void screen_free(screen *table);

/* Takes a tree's gradients, before any of its nodes is screened. */
void screen_start_tree(screen *table, const split_rule *rule, const gradients *gradients);
/* Sets `scores`, to -1 for features that are not `used`. Returns the feature with the highest, or else 0. */
size_t screen_node(screen *table, const split_rule *rule, const uint32_t *rows, size_t count, sums total,
                   const bool *used);
/* A feature whose entry in `scores` is below this cannot reach `score`. */
float screen_threshold(const screen *table, double score);
/* The first feature from `start` whose entry is not below it; or else the count of features. */
size_t screen_next(const screen *table, size_t start, float threshold);

#endif
