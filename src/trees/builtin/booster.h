/* Boosting, round by round, on one rank's share of the rows. Under ranks, beginning, growing, measuring, gathering and
 * transferring are collective. */
#ifndef SNUG_TREES_BUILTIN_BOOSTER_H
#define SNUG_TREES_BUILTIN_BOOSTER_H

#include "model/learner.h"
#include "model/metrics.h"
#include "trees/builtin/class_growers.h"
#include "trees/builtin/paged_grower.h"
#include "trees/packed_forest.h"
#include "trees/paged_forest.h"

typedef struct booster {
    paged_forest trees;
    packed_forest *packed; /* if it was loaded */

    /* The rest is held only while training. */
    fit_request request;
    share share;
    const metric *metric;
    float positive_weight;
    binned_data bins; /* of paged rows, only the cuts */
    bool borrows_bins;
    grower grower;
    double *offsets; /* [outputs]: starting margins, which the first trees' leaves carry */

    /* The rows are either in pages, or held in the rest. */
    paged_grower *paged;
    gradients gradients;
    class_growers classes;        /* if there are any, in place of the grower and the gradients */
    float *margins, *predictions; /* [training then validation rows, outputs] */
} booster;

static inline size_t outputs_of(const booster *booster) {
    return output_width(&booster->trees.page.shape);
}

/* Bins that several fits on the same rows can take as their request's `prepared`. NULL on failure. */
void *shared_bins_new(context *ctx, const settings *settings, const dataset *train, const dataset *valid);
void shared_bins_free(void *prepared);

/* Bins the request's rows, in memory or in pages, and sets their starting margins. End it even after a failure. */
bool booster_begin(context *ctx, booster *booster);
/* Releases what training holds. The trees stay, packed or not. */
void booster_end(booster *booster);

/* Grows a tree for each output, numbered from `first_tree`. Only rank 0 keeps them. */
bool booster_grow_round(context *ctx, booster *booster, size_t first_tree);
/* The metric on every rank's rows of that set. */
bool booster_measure(context *ctx, const booster *booster, row_set_kind set, measurement *out);
/* Copies every rank's predictions of that set to `out`, which is NULL but on rank 0. */
bool booster_gather_predictions(context *ctx, const booster *booster, row_set_kind set, float *out);
/* Hands over the predictions of a set of that many rows, which one rank holds in memory. Training cannot go on. */
float *booster_take_predictions(context *ctx, booster *booster, row_set_kind set, size_t rows);
/* Saves or restores every rank's margins. `stream` is NULL but on rank 0. */
bool booster_transfer_margins(context *ctx, booster *booster, bool saving, state_stream *stream);

#endif
