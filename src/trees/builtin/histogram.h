/* Histograms of gradient sums: [lanes, LANE_SLOTS, words] of int64_t. */
#ifndef SNUG_TREES_BUILTIN_HISTOGRAM_H
#define SNUG_TREES_BUILTIN_HISTOGRAM_H

#include "base/pool.h"
#include "trees/builtin/bins.h"
#include "trees/builtin/gradients.h"

enum {
    LANE_SLOTS = MOST_BINS + 8, /* the padding keeps lanes from sharing cache sets */
    TILE_ROWS = 2048
};

typedef int64_t word_pair __attribute__((vector_size(16), aligned(8), may_alias));

/* Some rows' bins for one group, rearranged so that each block of lanes is read in order. */
typedef struct row_tile {
    uint64_t blocks[GROUP_LANES / BLOCK_LANES][TILE_ROWS + 8];
    int64_t pairs[2 * TILE_ROWS];
} row_tile;

typedef struct histogram_source {
    const binned_data *bins;
    const gradients *gradients;
    const bool *block_is_used; /* [lanes / BLOCK_LANES]: holds a feature of this tree */
    bool avx2;
} histogram_source;

static inline size_t histogram_words(size_t lanes, size_t words) {
    return lanes * LANE_SLOTS * words;
}

/* Of one node's histogram, for these rows. */
static inline size_t histogram_bytes(const dataset_shape *shape) {
    return histogram_words(lanes_of(shape), sum_words_for(shape)) * sizeof(int64_t);
}

static inline range group_lanes(const binned_data *bins, size_t group) {
    return range_chunk(bins->lane_count, GROUP_LANES, group);
}

/* Adds these rows to one group's lanes. `tile` is scratch. */
void histogram_add_rows(const histogram_source *source, size_t group, const uint32_t *rows, size_t count,
                        row_tile *tile, int64_t *histogram);

/* Replaces one feature's lanes by the sums of these rows. */
void histogram_count_feature(const histogram_source *source, const binned_feature *binned, const uint32_t *rows,
                             size_t count, int64_t *histogram);

/* These zero some lanes of a histogram, add another histogram to them, and subtract one from them. */
void histogram_clear(const histogram_source *source, range lanes, int64_t *histogram);
void histogram_add(const histogram_source *source, range lanes, const int64_t *more, int64_t *histogram);
void histogram_subtract(const histogram_source *source, range lanes, const int64_t *part, int64_t *histogram);

#endif
