/* Chooses the pairs of categories that say more about the target together than apart. */
#ifndef SNUG_FEATURES_DERIVED_PAIRS_H
#define SNUG_FEATURES_DERIVED_PAIRS_H

#include "features/derived/target_statistics.h"

enum { MOST_PAIRS = 32 };

typedef struct column_pair {
    size_t first, second; /* among the columns that were offered */
    double evidence;      /* about a z-score */
} column_pair;

typedef struct pair_request {
    const coded_column *const *columns;
    size_t column_count;
    const averaged_target *target;
    const inner_folds *folds;
    size_t most_pairs; /* up to MOST_PAIRS */
} pair_request;

/* Writes the useful pairs, the best first, and their count. */
bool pairs_choose(context *ctx, const pair_request *request, column_pair *out, size_t *count);

/* The most memory that choosing takes at once, with that many training rows, columns of categories and means. */
size_t pairs_choosing_bytes(size_t rows, size_t column_count, size_t width);

#endif
