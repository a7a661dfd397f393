#include "model/quantile_metrics.h"

#include "base/memory.h"

typedef struct weighted_error {
    double error, weight;
} weighted_error;

static int compare_errors(const void *left, const void *right) {
    const weighted_error *a = left, *b = right;
    return a->error != b->error ? compare_numbers(&a->error, &b->error) : compare_numbers(&a->weight, &b->weight);
}

bool naive_quantile_offsets(context *ctx, const metric_input *input, double *out) {
    const dataset *truth = input->truth;
    const quantile_levels *levels = input->quantiles.levels;
    weighted_error *errors = allocate(ctx, truth->shape.rows + 1, sizeof *errors);
    TRY(errors);
    size_t count = 0;
    double total_weight = 0, below = 0;
    for (size_t row = 0; row < truth->shape.rows; row++) {
        if (!quantiles_of_row(input, row))
            continue;
        errors[count++] = (weighted_error){.error = (double)truth->labels[row] - *prediction_of_row(input, row),
                                           .weight = row_weight(truth, row)};
        total_weight += row_weight(truth, row);
    }
    const bool ok = sort_items(ctx, errors, count, sizeof *errors, compare_errors);
    for (size_t level = 0, at = 0; level < levels->count; level++) {
        while (at + 1 < count && below + errors[at].weight < levels->values[level] * total_weight)
            below += errors[at++].weight;
        out[level] = errors[at].error;
    }
    release(errors);
    return ok;
}

/* With `offsets`, [levels], the quantiles lie at those distances from the predictions. */
static level_scores score_rows(const metric_input *input, const double *offsets) {
    const quantile_levels *levels = input->quantiles.levels;
    level_scores scores = {0};
    double total_weight = 0;
    for (size_t row = 0; row < input->truth->shape.rows; row++) {
        const float *quantiles = quantiles_of_row(input, row), actual = input->truth->labels[row];
        const double weight = row_weight(input->truth, row);
        if (!quantiles)
            continue;
        for (size_t i = 0; i < levels->count; i++) {
            const double predicted = offsets ? *prediction_of_row(input, row) + offsets[i] : quantiles[i];
            scores.pinball[i] += weight * pinball_loss(levels->values[i], actual, predicted);
            scores.below[i] += weight * (actual <= predicted);
        }
        scores.coverage += weight * is_covered(actual, quantiles, levels->count);
        scores.width += weight * ((double)quantiles[levels->count - 1] - quantiles[0]);
        scores.rows++;
        total_weight += weight;
    }
    const double divisor = total_weight > 0 ? total_weight : NAN;
    for (size_t i = 0; i < levels->count; i++) {
        scores.pinball[i] /= divisor;
        scores.below[i] /= divisor;
    }
    scores.coverage /= divisor;
    scores.width /= divisor;
    return scores;
}

level_scores score_levels(const metric_input *input) {
    return score_rows(input, NULL);
}

double score_pinball(context *ctx, const metric_input *input) {
    const size_t count = input->quantiles.levels->count;
    double offsets[MOST_QUANTILES] = {0}, sum = 0;
    if (input->quantiles.is_naive && !naive_quantile_offsets(ctx, input, offsets))
        return NAN;
    const level_scores scores = score_rows(input, input->quantiles.is_naive ? offsets : NULL);
    for (size_t i = 0; i < count; i++)
        sum += scores.pinball[i];
    return sum / (double)count;
}

double score_coverage(context *ctx, const metric_input *input) {
    (void)ctx;
    return input->quantiles.is_naive ? NAN : score_levels(input).coverage;
}
