/* What a metric is computed from. */
#ifndef SNUG_MODEL_METRIC_INPUT_H
#define SNUG_MODEL_METRIC_INPUT_H

#include "features/history/history.h"
#include "model/panel.h"
#include "model/quantiles.h"

/* The quantiles that a model gave. Zeroed, it gave none. */
typedef struct scored_quantiles {
    const quantile_levels *levels;
    const float *values; /* [rows, levels]; NaN in a row that has none */
    bool is_naive;       /* the predictions are a baseline's, so these only say which rows to score */
} scored_quantiles;

typedef struct metric_input {
    const dataset *truth;     /* only its shape, labels and weights are read */
    const float *predictions; /* [rows, output_width] */
    bool is_constant;         /* one row of predictions stands for all. Never under --time */
    scored_quantiles quantiles;

    /* Under cross-validation, where each fold's rows end; otherwise there are no folds. */
    const size_t *fold_ends;
    size_t fold_count;

    /* Under --time; otherwise NULL. */
    const history *history;
    const uint32_t *table_rows; /* [rows]: each row's place in `history` */
    bool repeats_last_move;     /* the direction forecast is that of the target's last move, not of `predictions` */
    const panel *panel;         /* a scorer's; without it, the metrics of panel.h are undefined */
} metric_input;

/* [output_width]. */
static inline const float *prediction_of_row(const metric_input *input, size_t row) {
    return input->predictions + (input->is_constant ? 0 : row * output_width(&input->truth->shape));
}

#endif
