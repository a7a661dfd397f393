/* What every kind of model provides. Jobs know models only through this table. */
#ifndef SNUG_MODEL_LEARNER_H
#define SNUG_MODEL_LEARNER_H

#include "features/dataset.h"
#include "plan/plan.h"

/* Everything here outlives the model's training, up to `finish`. */
typedef struct fit_request {
    const settings *given;
    const plan *choices;
    const dataset *train;
    const dataset *valid; /* NULL if no rows are held out */
} fit_request;

typedef struct measurement {
    char metric[48];
    double value;
    bool higher_is_better;
} measurement;

typedef struct learner {
    const char *engine;     /* its name in plans and runs */
    const char *model_file; /* in the run folder */

    /* Checks the model's settings, and says what `rounds` of training on `shape`, with `valid_rows` more rows held
     * out, would take. */
    bool (*needs)(context *ctx, const settings *given, const dataset_shape *shape, size_t valid_rows, size_t rounds,
                  learner_needs *out);

    /* A new model with no rounds yet, or NULL. */
    void *(*start)(context *ctx, const fit_request *request);
    /* Trains one round. */
    bool (*advance)(context *ctx, void *model);
    /* The model's own loss or metric so far, on the held-out rows or the training rows. */
    bool (*measure)(context *ctx, void *model, bool held_out, measurement *out);
    /* Keeps the first `rounds` rounds, and lets go of the training state. */
    bool (*finish)(context *ctx, void *model, size_t rounds);

    /* The rest take a finished or loaded model. `out` is [rows, output_width]. */
    bool (*predict)(context *ctx, void *model, const dataset *rows, float *out);
    /* Each feature's total gain, into `gains`, which starts as zeros. */
    bool (*importance)(context *ctx, void *model, double *gains);
    bool (*save)(context *ctx, void *model, buffer *out);
    /* Refuses bytes that are malformed or do not suit `shape`, whose rows are ignored. `bytes` end with a NUL. */
    void *(*load)(context *ctx, slice bytes, const dataset_shape *shape);
    void (*free)(void *model);
} learner;

#endif
