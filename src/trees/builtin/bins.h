/* Features as byte bins, stored twice: by row for building histograms, and by feature for routing rows.
 *
 * A histogram has a lane of at most 256 slots for each byte of a row. A feature has one lane, whose slot after the
 * last bin is for missing values. A feature with more than 255 categories has a lane for each 255 of them. */
#ifndef SNUG_TREES_BUILTIN_BINS_H
#define SNUG_TREES_BUILTIN_BINS_H

#include "trees/builtin/share.h"

enum {
    MOST_BINS = 256,
    LANE_CATEGORIES = 255,
    BLOCK_LANES = 8,  /* lanes whose histograms are filled together */
    GROUP_LANES = 64, /* lanes of a row that are stored together: a cache line */
};

typedef struct binned_feature {
    uint32_t first_lane, lane_count;
    uint32_t bin_count; /* not counting the missing slot */
    bool categorical, has_missing;
    float cuts[MOST_BINS]; /* bin i holds what is below cuts[i] and not below cuts[i - 1] */
    void *by_feature;      /* [rows + valid_rows] bins: uint8_t, or uint16_t if it has several lanes */
} binned_feature;

typedef struct binned_data {
    share share;
    size_t rows, valid_rows; /* of that share; validation rows are numbered after the training rows */
    size_t feature_count, lane_count, group_count;
    binned_feature *features;
    uint16_t *slot_counts; /* [lane_count]: slots in use */
    size_t row_bytes;      /* within a group */
    uint8_t *by_row;       /* [group_count, rows, row_bytes], aligned to a cache line */
    void *by_row_block;
} binned_data;

/* The count of histogram lanes for these features. */
size_t lanes_of(const dataset_shape *shape);
/* What bins_make keeps, and what each thread takes while it runs. */
size_t bins_bytes(const dataset_shape *shape, size_t valid_rows);
size_t bins_thread_bytes(const dataset_shape *shape, size_t valid_rows);

/* Cuts come from `train` alone. `valid` may be NULL. Free `out` even after a failure. */
bool bins_make(context *ctx, const dataset *train, const dataset *valid, size_t max_bin, binned_data *out);

/* The steps of bins_make, for a caller that reads its rows in parts. This one numbers the lanes, and makes no room for
 * rows. Free `out` even after a failure. */
bool bins_begin(context *ctx, const dataset_shape *shape, binned_data *out);
/* Chooses a feature's bins from its value in every training row. `scratch` is as for cuts_choose. */
void bins_choose(binned_feature *binned, const float *values, size_t rows, size_t max_bin, uint32_t *scratch);
/* Counts each lane's slots, once every feature's bins are chosen. */
void bins_count_slots(binned_data *bins);
/* Writes some values' bins as `by_feature` holds them. Both arrays have room for bins_padded_rows(rows). */
void bins_find(const binned_feature *binned, const float *values, size_t rows, bool are_validation, void *out);
size_t bins_padded_rows(size_t rows);
/* Makes `by_row` from each feature's `by_feature`. */
bool bins_store_by_row(context *ctx, binned_data *bins);

/* Releases the bins, and zeroes them. */
void bins_free(binned_data *bins);

static inline size_t bin_of(const binned_feature *binned, size_t row) {
    return binned->lane_count > 1 ? ((const uint16_t *)binned->by_feature)[row]
                                  : ((const uint8_t *)binned->by_feature)[row];
}

#endif
