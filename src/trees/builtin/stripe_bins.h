/* Bins rows that are never all in memory as floats: a rank's share of them, or those of a table on disk. Cuts are
 * chosen a feature at a time, and rows are then binned a stripe at a time. The bins are those of bins_make. */
#ifndef SNUG_TREES_BUILTIN_STRIPE_BINS_H
#define SNUG_TREES_BUILTIN_STRIPE_BINS_H

#include "trees/builtin/bins.h"

typedef enum row_set_kind { TRAINING_SET, VALIDATION_SET, ROW_SETS } row_set_kind;

typedef struct binning_request {
    const dataset *sets[ROW_SETS]; /* with every rank's rows; the second may be NULL */
    share share;
    size_t max_bin;
    size_t room_bytes; /* for choosing cuts, which takes as many threads as this allows, and at least one */
} binning_request;

/* What each thread takes to choose cuts. */
size_t cutting_bytes(const dataset_shape *shape);

/* Collective: chooses every feature's bins, and bins no row. Free `out` even after a failure. */
bool bins_choose_by_feature(context *ctx, const binning_request *request, binned_data *out);

/* Writes one feature's bins for this rank's `own`th stripe of a set, as `by_feature` holds them, and returns how many
 * rows those are. `out` has room for a whole stripe's. */
size_t bins_read_stripe(const binning_request *request, const binned_data *bins, row_set_kind set, size_t own,
                        size_t feature, void *out);

/* Collective: chooses the bins, and stores those of this rank's rows. Free `out` even after a failure. */
bool bins_make_by_stripe(context *ctx, const binning_request *request, binned_data *out);

static inline size_t rows_of_set(const dataset *set) {
    return set ? set->shape.rows : 0;
}

#endif
