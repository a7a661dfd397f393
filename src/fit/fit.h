/* One fit, and the one training loop. It owns early stopping, pruning, progress, checkpoints and shrinking the plan. */
#ifndef SNUG_FIT_FIT_H
#define SNUG_FIT_FIT_H

#include "fit/balance.h"
#include "fit/checkpoint.h"
#include "fit/fold.h"
#include "fit/planning.h"

typedef struct fit_spec {
    const settings *settings;
    const learner *learner;
    const plan *plan;
    const fold *fold;     /* encoded */
    const schema *listed; /* see fit_columns */
    schedule schedule;
    size_t planned_rounds;           /* what a learning-rate schedule spreads over, though the fit may end sooner */
    slice earlier_model;             /* to start from; or with NULL bytes, none */
    const struct backbone *backbone; /* see fit_request */
    bool columns_alone;              /* the rows have no samples, though the model would read them */
    const dataset *scored;           /* rows to predict once it is trained; or NULL */

    const char *name; /* in progress reports */
    size_t index;     /* among its training's fits, by which other ranks know it */
    progress_sink progress;
    const pruning *pruning;         /* or NULL */
    checkpoint *checkpoint;         /* or NULL */
    const plan_request *replanning; /* to plan by after a GPU or fp16 has failed; or NULL, and that ends the fit */
} fit_spec;

/* It must not be moved, as the model may point into its plan. */
typedef struct fit_result {
    plan plan; /* that it ended under, which may have shrunk or fallen back */
    const learner *learner;
    void *model;
    balanced_rows balanced; /* while it trains */
    fit_history history;
    bool pruned;
    float *predictions; /* [rows, output_width] of the spec's `scored`, unless it was pruned */
} fit_result;

/* Trains a model to its end. With a NULL `runtime` the plan must already be active, and the fit keeps to it: that is
 * for one of many on a job's workers, whose job falls back as a whole. After a failure `out` holds nothing to free. */
bool fit_one(context *ctx, runtime *runtime, const fit_spec *spec, fit_result *out);

/* What the learner is asked for, under that plan. */
fit_request fit_request_of(const fit_spec *spec, const plan *plan);

/* Predicts into [rows, output_width], and fails if a prediction is not finite. */
bool fit_predict(context *ctx, const fit_result *fit, const dataset *rows, float *out);

/* The model's gain from each of the schema's columns, left out or not. NULL on failure. */
double *fit_column_gains(context *ctx, const fit_result *fit, const schema *schema);
/* Appends those gains as shares of their total, which a float can always hold. */
bool fit_append_gain_shares(context *ctx, const fit_result *fit, const schema *schema, buffer *out);

/* Frees the model, the history and the predictions. Accepts a zeroed result, and one that has been freed. */
void fit_result_free(fit_result *fit);

#endif
