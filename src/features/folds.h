/* Deals rows into folds for validation. The deal depends on the seed and the rows alone. */
#ifndef SNUG_FEATURES_FOLDS_H
#define SNUG_FEATURES_FOLDS_H

#include "features/target.h"

typedef struct fold_request {
    const outcomes *known;
    size_t class_count; /* classes are spread evenly, unless there are groups */
    const table *data;
    const column *group; /* settled as categories; or NULL */
    size_t folds;        /* 1 to hold out `fraction` of the rows once */
    double fraction;
    uint64_t seed;
} fold_request;

enum { NEVER_HELD_OUT = UINT8_MAX };

/* For each usable row, the fold that holds it out. Each fold holds out some rows and keeps some. NULL on failure. */
uint8_t *folds_deal(context *ctx, const fold_request *request);

/* The usable rows that `fold` holds out, or those that it keeps. */
bool folds_rows(context *ctx, row_set usable, const uint8_t *fold_of, size_t fold, bool held_out, row_set *out);

#endif
