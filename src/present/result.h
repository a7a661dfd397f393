/* What train, backtest, tune and compare found, as one value. A job fills the parts that it has, and present.h turns
 * them into JSON, a summary and the run's reports. Pointers to const are borrowed. */
#ifndef SNUG_PRESENT_RESULT_H
#define SNUG_PRESENT_RESULT_H

#include "features/schema.h"
#include "inspection/permutation.h"
#include "model/step_scores.h"
#include "model/verdict.h"
#include "plan/plan.h"
#include "search/leaderboard.h"
#include "search/ranking.h"
#include "search/tuner.h"

typedef struct column_summary {
    char *name;
    column_type type;
    const char *left_out; /* why it is not used; or NULL */
    size_t missing, categories;
    bool is_derived;
    char date_order;
    double offset;
    time_unit unit;
} column_summary;

typedef struct data_summary {
    const char *name;
    size_t rows, usable_rows;
    const target *target;
    const history *history;             /* NULL without --time */
    bool balances_classes, has_weights; /* --class-weight balanced; --weight */
    bool series_alone;                  /* the model reads each series' own past, and no feature */
    bool lacks_prior;                   /* in evaluating an older run, whose baseline is fitted on the scored rows */
    char *image_column;
    size_t image_files, image_size; /* 0 without --image */
    phrase backbone;                /* such as "ResNet-18"; or empty */
    size_t embedding_width;         /* 0 unless that is frozen */
    phrase embedding_reason;        /* then a line of the plan */
    column_summary *columns;        /* by data_summary_set_columns */
    size_t column_count;
} data_summary;

/* Copies what is shown of a schema, which may then be freed. */
bool data_summary_set_columns(context *ctx, data_summary *data, const schema *schema);

typedef struct validation_summary {
    const char *method; /* "none", "fraction", "file" or "folds" */
    size_t rows, folds;
    char *group; /* or NULL */
    phrase from; /* the first validation row's time; or empty */
    bool early_stopping, refit;
} validation_summary;

typedef struct learning_curve {
    series train, valid;
    const char *metric;
    size_t rounds_kept;
} learning_curve;

typedef struct feature_importance {
    bar *shares; /* of the gain, the largest first; NULL if the learner has no such measure */
    size_t count;
    bool is_permuted; /* for want of gains, they are shares of the rises in `permutation` */
    /* If any feature is derived: each of the table's columns, with the shares of what is derived from it. */
    bar *column_shares;
    size_t column_count;
} feature_importance;

/* Turns `gains`, one for each of the schema's columns, into shares, and gives notice if all are 0. The names are
 * borrowed from the schema. */
bool feature_importance_compute(context *ctx, const schema *schema, const double *gains, feature_importance *out);

/* The fitted model, or for a backtest all of its fits. */
typedef struct model_summary {
    size_t rounds; /* a backtest's mean */
    const char *round_name;
    learning_curve curve; /* of the first fold; a backtest has none */
    feature_importance importance;
    permutation_importance permutation; /* of a net or a blend */
    const scored_rows *scored;
    scorecard scores;
    entity_score_list entities;
    step_scores steps; /* under --horizon */
    verdict verdict;   /* under --time */
    date_scores dates; /* where entities are ranked at each time */
    double ic_p_value;
    bool ranks_changes;          /* as in a panel */
    json_t *coefficients;        /* of a linear model; or NULL */
    metric_scores columns_alone; /* under --image: the same net's without the images; or empty */
} model_summary;

typedef struct fold_summary {
    double cut_time;
    size_t train_rows, fits;
    scorecard scores;
} fold_summary;

/* For predictions.csv and features.csv. */
typedef struct backtest_rows {
    const uint32_t *by_time; /* the table's rows, in order of time */
    range tested;            /* within `by_time` */
    double train_start;      /* features.csv starts at this time */
    bool saves_features;
    const float *actual;                 /* [table rows] */
    const float *predictions, *baseline; /* [tested rows, output_width] */
    const float *quantiles;              /* [tested rows, the scored rows' levels]; or NULL */
} backtest_rows;

/* The row of `predictions` and `baseline` for that place in `by_time`. */
static inline size_t predicted_row(const backtest_rows *rows, size_t at) {
    return at - rows->tested.begin;
}

typedef struct backtest_summary {
    /* Known once it is planned. */
    double test_start, test_end;   /* the first cut-off, and the last time tested */
    double step_days, window_days; /* infinite if there is no refit, or no limit */
    size_t fold_count;
    bool per_entity, early_stopping;
    const char *fallback; /* "pooled" or "baseline" */
    size_t min_history, short_entities, short_rows;
    backtest_rows rows;

    /* Known once it has run. */
    fold_summary *folds; /* [fold_count] */
    size_t fits, baseline_rows, saved_models;
} backtest_summary;

typedef struct tuning_summary {
    const search_space *space;
    const trial_list *trials;
    search_findings findings;
    const settings *best_settings;
    const char *engine; /* the best trial's */
} tuning_summary;

typedef struct job_costs {
    double load_seconds, fit_seconds, total_seconds;
    size_t host_peak_bytes, gpu_peak_bytes;
    size_t own_peak_bytes; /* snug's share of host_peak_bytes, in a process that holds more than snug */
    bool on_gpu;
} job_costs;

/* The peak that a summary gives: of the memory that --memory bounds, without what the calling program holds. */
static inline size_t own_peak_bytes_of(const job_costs *costs) {
    return costs->on_gpu ? costs->gpu_peak_bytes : costs->own_peak_bytes;
}

typedef enum result_kind { RESULT_TRAIN, RESULT_BACKTEST, RESULT_TUNE, RESULT_COMPARE, RESULT_EVALUATE } result_kind;

typedef struct job_result {
    /* Known once it is planned, which is all that `snug plan` shows. */
    result_kind kind;
    const char *model_name; /* as in --model */
    bool is_quantile_model; /* its prediction is one quantile, by its objective or loss, and it has no bands */
    data_summary data;
    const plan *plan;              /* of a search or comparison, the whole job's */
    validation_summary validation; /* but for a backtest */
    size_t bags;                   /* fits that the saved model averages; 0 or 1 for one */
    phrase bags_reason;            /* a line of the plan, on whether the model is bagged; or empty */
    const metric *metric;          /* that a search or comparison ranks by */

    backtest_summary backtest;
    leaderboard leaderboard; /* under --model auto */

    /* Known once it has run. */
    model_summary model; /* but for a comparison; of a search, the best trial's */
    tuning_summary tuning;
    ranking ranking;
    job_costs costs;
} job_result;

/* Frees what the result owns, which is all that it does not point to as const, and zeroes it. */
void job_result_free(job_result *result);

static inline bool is_regression(const job_result *result) {
    return task_is_regression(task_of_target(result->data.target));
}

/* The metric by which the model is said to beat a baseline, or to lose to it. */
static inline const metric *main_metric(const job_result *result) {
    if (result->is_quantile_model)
        return metric_named("pinball");
    return metric_default(task_of_target(result->data.target));
}

#endif
