/* Permutation importance: how much a model's loss rises when one of the user's columns is shuffled among the rows. */
#ifndef SNUG_INSPECTION_PERMUTATION_H
#define SNUG_INSPECTION_PERMUTATION_H

#include "features/schema.h"
#include "model/metrics.h"

struct fold;
struct learner;
struct problem;

typedef struct column_rise {
    const char *name;
    double rise; /* by chance, it can be below 0 */
} column_rise;

/* Zeroed, it was not asked for. */
typedef struct permutation_importance {
    dictionary names;
    column_rise *columns; /* the largest first */
    size_t count;
    const metric *metric;
    size_t rows;
    bool on_training_rows;
    phrase obstacle; /* why it was not measured; or empty */
} permutation_importance;

/* A saved model, with its weight in a blend. */
typedef struct permuted_member {
    const schema *schema;
    const struct learner *learner;
    slice bytes; /* they end with a NUL */
    double weight;
} permuted_member;

typedef struct permutation_request {
    const struct problem *problem;
    const char *kernels;
    size_t trained_rows; /* by a lone net, over all of its epochs */
    size_t member_count;
    double temperature; /* of their average */

    /* The folds are taken from the last, until they have given enough rows. */
    size_t fold_count;
    const struct fold *(*fold_at)(context *ctx, void *user, size_t fold);
    /* A member's fit on a fold, which lasts until the next call. One of weight 0 need have nothing else. */
    bool (*member_at)(context *ctx, void *user, size_t fold, size_t member, permuted_member *out);
    void *user;
} permutation_request;

/* Measures it on the CPU, on the rows that the folds are scored on. Too little memory or too large a model is an
 * `obstacle`, and no failure. Free `out` even after a failure. */
bool permutation_measure(context *ctx, const permutation_request *request, permutation_importance *out);
/* Releases the columns, and zeroes the importance. */
void permutation_importance_free(permutation_importance *importance);

#endif
