/* Chooses where to cut one numeric feature into bins. */
#ifndef SNUG_TREES_BUILTIN_CUTS_H
#define SNUG_TREES_BUILTIN_CUTS_H

#include "base/context.h"

/* Quantiles come from at most this many rows: 128 for each bin. */
enum { CUT_SAMPLE_ROWS = 1 << 15 };

/* With at most `max_bins` distinct values, the cuts are XGBoost's: every value but the smallest. With more, they part
 * the rows about evenly. The last cut is above any value. `values` may hold NaN; `scratch` holds 2 * CUT_SAMPLE_ROWS.
 * Returns the number of cuts, which is that of the bins. */
size_t cuts_choose(const float *values, size_t rows, size_t max_bins, uint32_t *scratch, float *cuts);

#endif
