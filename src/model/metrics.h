/* Scores of predictions against labels, weighted by the rows' weights. Predictions are [rows, output_width]. */
#ifndef SNUG_MODEL_METRICS_H
#define SNUG_MODEL_METRICS_H

#include "base/json.h"
#include "features/dataset.h"

/* These read only a dataset's shape, labels and weights. */
double metric_rmse(const dataset *truth, const float *predictions);
double metric_mae(const dataset *truth, const float *predictions);
double metric_logloss(const dataset *truth, const float *predictions);

/* Pearson's. NaN if either side is constant. */
double metric_correlation(const dataset *truth, const float *predictions);

/* {"rmse", "mae", "r2"} or {"accuracy", "logloss", "auc"}, with null for one that is undefined. With more than two
 * classes, AUC is the mean of each class against the rest. */
json_t *metrics_to_json(context *ctx, const dataset *truth, const float *predictions);

/* The naive prediction, [output_width]: the mean label, or each class's share. */
void baseline_fit(const dataset *train, double *out);
/* The same, from some of the rows; with NULL, from all. */
void baseline_fit_rows(const dataset *train, const row_set *rows, double *out);

/* From one row's predictions. */
static inline double class_probability(const float *row, size_t class_count, size_t class_index) {
    return class_count > 2 ? row[class_index] : class_index == 1 ? row[0] : 1 - (double)row[0];
}

size_t likeliest_class(const float *row, size_t class_count);

#endif
