/* One fit's data: its rows, the schema fitted on its training rows, and both sets encoded. */
#ifndef SNUG_FIT_FOLD_H
#define SNUG_FIT_FOLD_H

#include "model/learner.h"
#include "problem/split.h"

typedef struct fold {
    row_split rows;
    row_set scored_rows; /* if there are more to score than to validate on; see split_scored */
    schema schema;
    dataset train, valid; /* once encoded; `valid` may have no rows */
    dataset scored;       /* of `scored_rows`, whose labels may be NaN */
    void *prepared;       /* what `preparer` made of them, for many fits to share; or NULL */
    const learner *preparer;
    bool defers_rows; /* may be set before fold_encode, whose datasets are then deferred */
} fold;

/* Chooses the rows of one of the problem's folds, or with `index` equal to fold_count those of its refit, and fits the
 * schema. Free `out` even after a failure. */
bool fold_choose(context *ctx, const problem *problem, size_t index, fold *out);

/* Encodes the fold's rows. Those of a --valid file are its validation set, or for a refit join its training set. */
bool fold_encode(context *ctx, const problem *problem, bool refit, fold *fold);

/* The rows that a fit on the fold is scored on. Without validation rows, those are the training rows. */
static inline row_set fold_rows_to_score(const fold *fold) {
    return fold->scored_rows.count ? fold->scored_rows : fold->rows.valid.count ? fold->rows.valid : fold->rows.train;
}

/* The same, encoded; or the rows of a --valid file. */
static inline const dataset *fold_dataset_to_score(const fold *fold) {
    return fold->scored.shape.rows ? &fold->scored : fold->valid.shape.rows ? &fold->valid : &fold->train;
}

/* Has a learner do once, with the encoded rows, what each of its fits on them would. */
bool fold_prepare(context *ctx, const settings *settings, const learner *learner, fold *fold);

/* Encodes other rows of the problem's table by the fold's schema, without labels. Free `out` even after a failure. */
bool fold_encode_unlabelled(context *ctx, const problem *problem, const fold *fold, row_set rows, dataset *out);

/* Frees the encoded rows, and keeps the rest. */
void fold_free_datasets(fold *fold);

/* Frees all of it, and zeroes it. */
void fold_free(fold *fold);

#endif
