/* A model's scores beside its baselines', over all the scored rows and for each entity. */
#ifndef SNUG_MODEL_EVALUATION_H
#define SNUG_MODEL_EVALUATION_H

#include "model/rivals.h"
#include "model/threshold.h"

/* The rows that were scored, from every fold. */
typedef struct scored_rows {
    dataset truth;                 /* without features */
    float *predictions, *baseline; /* [rows, output_width] */
    bool has_constant_baseline;    /* `baseline` has one row, which stands for all. Never under --time */
    float *last;          /* [rows], for regression under --time: the entity's last target, or else the baseline */
    uint32_t *table_rows; /* [rows], under --time */
    size_t *fold_ends;    /* [fold_count]: under cross-validation without --time, where each fold's rows end */
    size_t fold_count;
    const rival *rival; /* for a part of the rows, the strongest over the whole; otherwise NULL */
    quantile_levels levels;
    float *quantiles; /* [rows, levels]; NULL if there are no levels, or the prediction is itself the one quantile */
} scored_rows;

/* Makes an empty set with room for `most` rows under --time. Free `out` even after a failure. */
bool scored_rows_new(context *ctx, size_t class_count, bool weighted, size_t most, scored_rows *out);
/* Gives such a set levels, and with `has_bands`, room for `most` rows of their quantiles. */
bool scored_rows_expect_quantiles(context *ctx, const quantile_levels *levels, bool has_bands, size_t most,
                                  scored_rows *scored);
void scored_rows_free(scored_rows *scored);
/* Appends one of `from`'s rows to a set from scored_rows_new. */
void scored_rows_append(scored_rows *to, const scored_rows *from, size_t index);

/* Notes that the rows came fold by fold. `fold_of` is [rows]: the fold of each, in any order. */
bool scored_rows_mark_folds(context *ctx, const uint8_t *fold_of, size_t fold_count, scored_rows *scored);
/* What the metrics need to score one predictor of those rows. `history` is NULL without --time. */
metric_input scored_rows_input(const scored_rows *scored, const history *history, const float *predictions);

/* Finds the strongest rival on those rows, for the `rival` of a part of them. */
bool scored_rows_find_rival(context *ctx, const history *history, const scored_rows *scored, const rival **out);

/* Scored rows, with all that the metrics need under --time. It borrows the rows and the history. */
typedef struct scorer {
    const history *history; /* NULL without --time */
    const scored_rows *scored;

    /* If the history has its naive forecasts; otherwise zeroed. */
    const rival *rival;     /* the strongest */
    float *rival_forecasts; /* [rows, output_width] */
    float *no_returns;      /* [rows] under --forward-return: a return of zero */
    panel panel;
} scorer;

/* Finds the strongest rival, and groups the rows. Free `out` even after a failure. */
bool scorer_open(context *ctx, const history *history, const scored_rows *scored, scorer *out);
void scorer_free(scorer *scorer);
/* What every metric needs to score one predictor of its rows. */
metric_input scorer_input(const scorer *scorer, const float *predictions);

/* The model's scores and its baselines', on the same rows. */
typedef struct scorecard {
    size_t rows;
    metric_scores model, baseline;
    metric_scores last_value;   /* empty but for regression under --time */
    threshold_choice threshold; /* the model's; an entity has none of its own */
    const rival *rival;         /* under --time: the one that the hit rates are measured from */
} scorecard;

/* Scores the model and its baselines, and chooses no threshold. */
bool scorecard_compute_metrics(context *ctx, const history *history, const scored_rows *scored, scorecard *out);
/* Scores the model and its baselines, and for two classes chooses a threshold. `history` is NULL without --time. */
bool scorecard_compute(context *ctx, const history *history, const scored_rows *scored, scorecard *out);

typedef struct entity_scores {
    slice name; /* borrowed from the table */
    scorecard scores;
} entity_scores;

/* A table may have very many entities, so their scores are packed. */
typedef struct entity_score_list {
    size_t count;
    struct packed_entity *items; /* NULL if entities were not scored */
    double *values;              /* [count, scores on a scorecard] */
    scorecard layout;            /* the metrics that those are of */
} entity_score_list;

/* Scores each entity that has scored rows, in the timeline's order. Free `out` even after a failure. */
bool entity_scores_compute(context *ctx, const history *history, const scored_rows *scored, entity_score_list *out);
/* Unpacks one entity's scores. */
entity_scores entity_scores_at(const entity_score_list *list, size_t index);
void entity_score_list_free(entity_score_list *list);

#endif
