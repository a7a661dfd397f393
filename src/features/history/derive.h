/* Makes a history's table of features. */
#ifndef SNUG_FEATURES_HISTORY_DERIVE_H
#define SNUG_FEATURES_HISTORY_DERIVE_H

#include "features/history/history.h"

/* Room to work on any one entity. */
typedef struct series_space {
    past earlier;
    double *shares, *scratch, *results;
} series_space;

/* Free `out` even after a failure. */
bool series_space_new(context *ctx, const timeline *line, series_space *out);
void series_space_free(series_space *space);

/* The collected values; or given a category's code, 1 where they are that and 0 elsewhere. */
const double *series_of(series_space *space, double level);

/* `story->last` must be set. */
bool derive_features(context *ctx, history *story);

#endif
