/* A small table's features, each sorted once. Scanning eight at a time in float32 gives each one's best score to within
 * a known error, which rules out nearly all of them. The few that are left are scored exactly, so the tree is the very
 * one that histograms would give. */
#ifndef SNUG_TREES_BUILTIN_SCREEN_H
#define SNUG_TREES_BUILTIN_SCREEN_H

#include "trees/builtin/split.h"

enum { SMALL_TABLE_ROWS = 256, SCREEN_LANES = 8 };

/* A node, in units that keep every sum within 1. */
typedef struct screened_node {
    float gradient, mass; /* the mass counts lambda for both children */
    float lambda, alpha, least_mass;
    uint32_t row_bits[8];                /* row r is bit 31 - r / 8 of word r % 8 */
    int32_t row_masks[SMALL_TABLE_ROWS]; /* -1 for its rows, for the portable kernels */
} screened_node;

/* SCREEN_LANES features. Each array is [rows, SCREEN_LANES], with a lane in its feature's order, gaps last. */
typedef struct sorted_block {
    int32_t *rows;
    int32_t *gates;              /* -1 where a cut may follow */
    float *gradients, *hessians; /* of the current tree; no hessians if they are all 1 */
    int32_t present[SCREEN_LANES];
    size_t fewest_present;
    unsigned categories; /* a bit for each lane that is not sorted */
} sorted_block;

typedef struct screen screen;

typedef struct screen_kernels {
    /* out[i] = values[rows[i]], for a multiple of SCREEN_LANES */
    void (*gather)(const float *values, const int32_t *rows, size_t count, float *out);
    /* Writes each lane's best score, or 0. */
    void (*scan)(const screen *table, const sorted_block *block, const screened_node *node, float *scores);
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

    /* Of the current tree. */
    float gradients[SMALL_TABLE_ROWS], hessians[SMALL_TABLE_ROWS];
    double gradient_scale, mass_scale; /* what 1 stands for */
    /* Of the latest node: the true root of a score is below (its root here) * stretch + slack. */
    double stretch, slack;
};

size_t screen_bytes(const dataset_shape *shape);
/* Free `out` even after a failure. */
bool screen_new(context *ctx, const binned_data *bins, size_t sum_words, bool avx2, screen *out);
void screen_free(screen *table);

void screen_start_tree(screen *table, const split_rule *rule, const gradients *slopes);
/* Sets `scores`. */
void screen_node(screen *table, const split_rule *rule, const uint32_t *rows, size_t count, sums total);
/* A feature whose entry in `scores` is below this cannot reach `score`. */
float screen_threshold(const screen *table, double score);

#endif
