/* Datasets whose rows are encoded only as they are read. */
#ifndef SNUG_FEATURES_DEFERRED_H
#define SNUG_FEATURES_DEFERRED_H

#include "features/dataset.h"

/* About how much of a deferred dataset is worth having in memory at once. */
enum { LOADED_BYTES = 1 << 20 };

/* The rows that make up about LOADED_BYTES; at least one. */
static inline size_t loaded_rows(const dataset_shape *shape) {
    return size_max(1, LOADED_BYTES / sizeof(float) / size_max(1, shape->width));
}

/* Makes `out` those rows, with their features in `features`, which has room for them. It borrows everything; do not
 * free it. It reads on all of the pool's threads. */
void dataset_load(context *ctx, const dataset *dataset, range rows, float *features, struct dataset *out);

/* Appends `more`'s rows, deferred or not, and frees it. */
bool dataset_absorb(context *ctx, dataset *dataset, struct dataset *more);

#endif
