#include "model/metrics.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>

size_t likeliest_class(const float *row, size_t class_count) {
    size_t best = 0;
    for (size_t i = 1; i < class_count; i++)
        if (class_probability(row, class_count, i) > class_probability(row, class_count, best))
            best = i;
    return best;
}

typedef double row_score(float label, const float *predicted, size_t class_count);

static inline double weighted_mean(const dataset *truth, const float *predictions, row_score *score) {
    size_t width = output_width(&truth->shape);
    double sum = 0, total_weight = 0;
    for (size_t row = 0; row < truth->shape.rows; row++) {
        sum += row_weight(truth, row) * score(truth->labels[row], predictions + row * width, truth->shape.class_count);
        total_weight += row_weight(truth, row);
    }
    return sum / total_weight;
}

static double absolute_error(float label, const float *predicted, size_t class_count) {
    (void)class_count;
    return fabs((double)label - *predicted);
}

static double squared_error(float label, const float *predicted, size_t class_count) {
    double error = absolute_error(label, predicted, class_count);
    return error * error;
}

static double surprise(float label, const float *predicted, size_t class_count) {
    double probability = class_probability(predicted, class_count, (size_t)label);
    return -log(probability < 1e-15 ? 1e-15 : probability);
}

static double is_right(float label, const float *predicted, size_t class_count) {
    return likeliest_class(predicted, class_count) == (size_t)label;
}

double metric_rmse(const dataset *truth, const float *predictions) {
    return sqrt(weighted_mean(truth, predictions, squared_error));
}

double metric_mae(const dataset *truth, const float *predictions) {
    return weighted_mean(truth, predictions, absolute_error);
}

double metric_logloss(const dataset *truth, const float *predictions) {
    return weighted_mean(truth, predictions, surprise);
}

void baseline_fit_rows(const dataset *train, const row_set *rows, double *out) {
    size_t width = output_width(&train->shape);
    double total_weight = 0;
    for (size_t i = 0; i < width; i++)
        out[i] = 0;
    for (size_t i = 0; i < (rows ? rows->count : train->shape.rows); i++) {
        size_t row = rows ? rows->rows[i] : i;
        double weight = row_weight(train, row);
        if (width == 1)
            out[0] += weight * train->labels[row];
        else
            out[(size_t)train->labels[row]] += weight;
        total_weight += weight;
    }
    for (size_t i = 0; i < width; i++)
        out[i] /= total_weight;
}

void baseline_fit(const dataset *train, double *out) {
    baseline_fit_rows(train, NULL, out);
}

double metric_correlation(const dataset *truth, const float *predictions) {
    double total = 0, mean_x = 0, mean_y = 0, xx = 0, yy = 0, xy = 0;
    for (size_t row = 0; row < truth->shape.rows; row++) {
        double weight = row_weight(truth, row), x = predictions[row], y = truth->labels[row], dx = x - mean_x,
               dy = y - mean_y;
        total += weight;
        mean_x += dx * (weight / total);
        mean_y += dy * (weight / total);
        xx += weight * dx * (x - mean_x);
        yy += weight * dy * (y - mean_y);
        xy += weight * dx * (y - mean_y);
    }
    return xx > 0 && yy > 0 ? xy / sqrt(xx) / sqrt(yy) : NAN;
}

static double metric_r2(const dataset *truth, const float *predictions) {
    double mean[1], spread = 0, total_weight = 0;
    baseline_fit(truth, mean);
    for (size_t row = 0; row < truth->shape.rows; row++) {
        spread += row_weight(truth, row) * (truth->labels[row] - *mean) * (truth->labels[row] - *mean);
        total_weight += row_weight(truth, row);
    }
    return 1 - weighted_mean(truth, predictions, squared_error) / (spread / total_weight);
}

typedef struct ranked_row {
    float score;
    float signed_weight; /* negative for the other classes */
} ranked_row;

static int compare_ranked(const void *left, const void *right) {
    const ranked_row *a = left, *b = right;
    if (a->score != b->score)
        return a->score > b->score ? 1 : -1;
    return (a->signed_weight > b->signed_weight) - (a->signed_weight < b->signed_weight);
}

/* NaN unless the class is in some rows and not in others. */
static double class_auc(const dataset *truth, const float *predictions, size_t class_index, ranked_row *ranked) {
    size_t rows = truth->shape.rows, width = output_width(&truth->shape);
    for (size_t row = 0; row < rows; row++)
        ranked[row] =
            (ranked_row){predictions[row * width + (width > 1 ? class_index : 0)],
                         (float)row_weight(truth, row) * ((size_t)truth->labels[row] == class_index ? 1.0F : -1.0F)};
    qsort(ranked, rows, sizeof *ranked, compare_ranked);
    double area = 0, positives = 0, negatives = 0;
    for (size_t begin = 0, end = 0; begin < rows; begin = end) {
        double tied[2] = {0, 0};
        for (; end < rows && (end == begin || ranked[end].score == ranked[begin].score); end++)
            tied[ranked[end].signed_weight > 0] += fabsf(ranked[end].signed_weight);
        area += tied[1] * (negatives + tied[0] / 2);
        negatives += tied[0];
        positives += tied[1];
    }
    return positives > 0 && negatives > 0 ? area / (positives * negatives) : NAN;
}

static double metric_auc(context *ctx, const dataset *truth, const float *predictions) {
    ranked_row *ranked = allocate(ctx, truth->shape.rows, sizeof *ranked);
    double sum = 0, defined = 0;
    for (size_t i = truth->shape.class_count == 2; ranked && i < truth->shape.class_count; i++) {
        double auc = class_auc(truth, predictions, i, ranked);
        sum += isnan(auc) ? 0 : auc;
        defined += !isnan(auc);
    }
    release(ranked);
    return defined > 0 ? sum / defined : NAN;
}

json_t *metrics_to_json(context *ctx, const dataset *truth, const float *predictions) {
    json_t *scores = json_object();
    if (truth->shape.class_count == 0) {
        json_put(ctx, scores, "rmse", json_from_number(metric_rmse(truth, predictions)));
        json_put(ctx, scores, "mae", json_from_number(metric_mae(truth, predictions)));
        json_put(ctx, scores, "r2", json_from_number(metric_r2(truth, predictions)));
    } else {
        json_put(ctx, scores, "accuracy", json_from_number(weighted_mean(truth, predictions, is_right)));
        json_put(ctx, scores, "logloss", json_from_number(metric_logloss(truth, predictions)));
        json_put(ctx, scores, "auc", json_from_number(metric_auc(ctx, truth, predictions)));
    }
    return json_finished(ctx, scores);
}
