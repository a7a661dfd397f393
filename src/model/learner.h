/* What every kind of model provides. Jobs know models only through this table. */
#ifndef SNUG_MODEL_LEARNER_H
#define SNUG_MODEL_LEARNER_H

#include "base/state_stream.h"
#include "features/schema.h"
#include "model/task.h"
#include "plan/plan.h"

/* The other ranks that take a share of each of a net's steps. They hold no state: rank 0 sends the weights, and gets
 * the gradients. Every rank makes the last two calls together. */
typedef struct step_peers {
    size_t rank, count;
    void *user;
    bool (*begin)(context *ctx, void *user, size_t step); /* on rank 0, as is the next */
    void (*end)(void *user);
    bool (*spread)(context *ctx, void *user, float *values, size_t count);
    bool (*sum)(context *ctx, void *user, float *values, size_t count);
    bool (*sum_words)(context *ctx, void *user, uint64_t *words, size_t count); /* on every rank, and exact */
} step_peers;

/* A fit's columns, for settings that have an entry for each. A job's schemas differ only in what they leave out. */
typedef struct fit_columns {
    const schema *fitted;
    const schema *listed; /* the job's first, by whose features a list goes; or NULL if that is `fitted` */
} fit_columns;

/* Everything here outlives the model's training, up to `finish`. */
typedef struct fit_request {
    const settings *settings;
    const plan *plan;
    const dataset *train;
    const dataset *valid;  /* NULL without a validation set */
    size_t planned_rounds; /* what a schedule spreads over, though the fit may end sooner */
    bool stops_early;
    slice earlier_model;             /* to start from; or with NULL bytes, none */
    const struct backbone *backbone; /* that a CNN starts from; or NULL */
    bool columns_alone;              /* the rows have no samples, though the model would read them */
    const void *prepared;            /* what the engine's `prepare` made of these rows; or NULL */
    const step_peers *peers;         /* or NULL */
    fit_columns columns;
} fit_request;

/* The largest fit that a job will make. */
typedef struct job_size {
    dataset_shape shape;
    const text_list *feature_names;
    fit_columns columns;
    const struct history *history;   /* under --time; or NULL */
    const struct backbone *backbone; /* see fit_request */
    size_t features_with_missing;
    size_t valid_rows, rounds;
    size_t table_rows; /* the same for every fold and any refit, so defaults that follow it are too */
    bool stops_early;
    bool many_fits;    /* the job repeats it, as a backtest does */
    bool shares_steps; /* among ranks or GPUs */
    size_t threads;
    size_t ranks;      /* that share its rows or its batches; 0 for one */
    size_t room_bytes; /* what the budget leaves the learner, beside the program and the job; SIZE_MAX if all */

    const gpu *card; /* on offer; or NULL */
    precision arithmetic;
    /* The rows that a fit would have of each of a feature's categories, commonest first, into `rows`, which has room
     * for its count of them. NULL if there is no table to ask. */
    bool (*tally_categories)(context *ctx, const struct job_size *size, size_t feature, double *rows);
    const void *tally_source;
    bool described; /* the card is on another machine, so nothing can be tried on it */
} job_size;

typedef struct measurement {
    char metric[48];
    double value;
    bool higher_is_better;
} measurement;

struct packed_forest;
struct tree_model;

typedef struct learner {
    const char *engine;     /* its name in plans and runs */
    const char *model_file; /* in the run folder */
    bool reads_history;     /* it forecasts from each row's series, and reads no feature */
    /* It trains on a deferred dataset, through dataset_read. Any other learner is given the rows in memory, and so is
     * `predict` in any case. */
    bool reads_deferred;

    /* Checks the model's settings, and says what training would take. */
    bool (*needs)(context *ctx, const settings *settings, const job_size *size, learner_needs *out);

    /* A new model with no rounds yet, or NULL. */
    void *(*start)(context *ctx, const fit_request *request);
    /* Trains for a moment. Sets `part` to how much of the round is done, or to 0 if it has just ended. */
    bool (*advance)(context *ctx, void *model, double *part);
    /* The model's own loss or metric so far, on the validation set or the training set. NULL for a model of one round
     * that has none. */
    bool (*measure)(context *ctx, void *model, bool on_validation, measurement *out);
    /* Under early stopping: the round just ended is the best so far. NULL if `finish` can go back without notice. */
    bool (*keep)(context *ctx, void *model);
    /* Saves the training state, or restores it into a model just started. NULL if that cannot be done exactly. */
    bool (*transfer)(context *ctx, void *model, state_stream *stream);
    /* Just before `finish` keeps every round: gives up the predictions that training holds for the request's training
     * or validation set, which are those that `predict` would make. The member or its result may be NULL. */
    float *(*take_predictions)(context *ctx, void *model, const dataset *rows);
    /* Keeps the first `rounds` rounds, and lets go of the training state. */
    bool (*finish)(context *ctx, void *model, size_t rounds);

    /* The rest take a finished or loaded model. `out` is [rows, output_width]. Several threads may predict with a
     * loaded model at once. */
    bool (*predict)(context *ctx, void *model, const dataset *rows, float *out);
    /* A loaded model's trees, laid out to give what `predict` does (trees/packed_forest.h). The member or its result
     * may be NULL. */
    const struct packed_forest *(*packed)(const void *model);
    /* Each feature's total gain, into `gains`, which starts as zeros. NULL for a model without gains. */
    bool (*importance)(context *ctx, void *model, double *gains);
    /* The result's "coefficients", or NULL on failure. The member is NULL for a model without any. */
    json_t *(*coefficients)(context *ctx, const void *model, double target_offset);
    /* For a model whose margin is a sum: writes one output's terms, [rows, width + 1], of which the last is a constant.
     * A number's term is 0 at its training mean. NULL for any other model. */
    void (*terms)(const void *model, const dataset *rows, size_t output, double *out);
    /* Copies a loaded model's trees (trees/tree_model.h). Free `out` even after a failure. NULL for any other model. */
    bool (*copy_trees)(context *ctx, void *model, struct tree_model *out);
    /* Appends the model's file. It may drain `out` as it goes. */
    bool (*save)(context *ctx, void *model, buffer *out);
    /* The same in a smaller form that only `load` reads, for a blend's many members; or NULL. */
    bool (*save_compact)(context *ctx, void *model, buffer *out);
    /* Refuses bytes that are malformed or do not suit `shape`, whose rows are ignored. `bytes` end with a NUL. */
    void *(*load)(context *ctx, slice bytes, const dataset_shape *shape, const device_options *where);
    void (*free)(void *model);
    /* Both are NULL for a model that predicts only on the CPU, with no choice of kernels. A loaded model that has them
     * must use `predict_on`, which changes nothing in it. */
    bool (*predict_on)(context *ctx, const void *model, const device_options *device, const dataset *rows, float *out);
    job_work (*predicting_work)(const void *model, size_t rows, size_t threads);

    /* Read-only data that fits on the same rows can share, or NULL on failure. These three may be NULL. */
    void *(*prepare)(context *ctx, const settings *settings, const dataset *train, const dataset *valid);
    void (*free_prepared)(void *prepared);
    /* On a rank other than 0: takes its share of that step. */
    bool (*assist)(context *ctx, void *model, size_t step);
    /* What averages several of its models into one file (model/averager.h); or NULL. */
    const struct averager *averager;
} learner;

typedef struct round_defaults {
    size_t most_rounds, patience; /* under early stopping; a patience of 0 rules that out */
    size_t fixed_rounds;          /* without it */
} round_defaults;

typedef enum model_input { INPUT_ROWS, INPUT_WINDOWS, INPUT_IMAGES, INPUT_SERIES } model_input;

/* One hyperparameter of a default search space. */
typedef struct search_dimension {
    const char *models; /* the values of --model that it is for, `|`-separated; NULL for all of the family's */
    const char *name;
    const char *choices; /* `|`-separated; or NULL for a range */
    double low, high;
    bool logarithmic, whole;
} search_dimension;

/* The learners behind some values of --model, and what they declare. src/learners/learners.c lists the families.
 * A pointer may be NULL only where its comment says so. */
typedef struct model_family {
    const char *models;            /* `|`-separated */
    const learner *const *engines; /* ends with NULL */
    /* The engine for these settings, or NULL if they are at fault. Sets `reason` if the engine's own will not do. */
    const learner *(*choose)(context *ctx, const settings *settings, const job_size *size, phrase *reason);
    /* How much work training would be, for the choice of a device. */
    job_work (*work)(context *ctx, const settings *settings, const job_size *size);

    /* Rounds. */
    const char *round_noun;
    /* With SETTING_COUNT as the second, no setting counts rounds, and the first is the one that ends their search. */
    setting_id rounds_setting, patience_setting;
    round_defaults (*default_rounds)(const settings *settings, size_t rows);
    /* How far a round gets, if fits are better compared by that than by their rounds; or NULL. */
    double (*step_size)(const settings *settings);

    /* Capabilities. */
    bool has_batches;    /* it trains on mini-batches, and so takes --epochs and --batch-size */
    bool has_precisions; /* it can compute in less than fp32 */
    bool can_warm_start; /* it takes --init-from */
    model_input (*input)(const settings *settings); /* NULL for rows */
    /* The task that the loss in the settings implies. */
    task_choice (*implied_task)(const settings *settings);
    /* Whether the loss in the settings suits a target that may be negative. */
    bool (*allows_negative_target)(const settings *settings);
    /* Whether a library behind that model knows a setting that the table lacks. May be NULL. */
    bool (*passes_on)(context *ctx, const char *model, const char *name);

    /* Puts in `values`, by name, the settings whose defaults follow other settings, as they take effect. May be NULL.
     */
    bool (*add_defaults)(context *ctx, const settings *settings, task_spec task, size_t rows, json_t *values);

    /* What `snug tune` searches without --space. It ends with a dimension that has no name. */
    const search_dimension *search_space;
    /* What to change in the model when it does not fit in memory, as it would follow "try"; or NULL. */
    const char *memory_advice;
} model_family;

#endif
