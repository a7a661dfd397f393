#include "model/metrics.h"

#include "base/memory.h"
#include "base/radix_sort.h"
#include "model/baselines.h"
#include "model/quantile_metrics.h"

#include <math.h>
#include <stdlib.h>

typedef double row_score(float label, const float *predicted, size_t class_count);

static inline double weighted_mean(const metric_input *input, row_score *score) {
    const dataset *truth = input->truth;
    double sum = 0, total_weight = 0;
    for (size_t row = 0; row < truth->shape.rows; row++) {
        sum +=
            row_weight(truth, row) * score(truth->labels[row], prediction_of_row(input, row), truth->shape.class_count);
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

static double log_loss(float label, const float *predicted, size_t class_count) {
    double probability = class_probability(predicted, class_count, (size_t)label);
    return -log(probability < 1e-15 ? 1e-15 : probability);
}

static double is_correct(float label, const float *predicted, size_t class_count) {
    return likeliest_class(predicted, class_count) == (size_t)label;
}

double metric_row_loss(const dataset *truth, const float *predictions, size_t row) {
    const size_t classes = truth->shape.class_count;
    const float label = truth->labels[row], *predicted = predictions + row * output_width(&truth->shape);
    return row_weight(truth, row) *
           (classes ? log_loss(label, predicted, classes) : squared_error(label, predicted, 0));
}

static double score_rmse(context *ctx, const metric_input *input) {
    (void)ctx;
    return sqrt(weighted_mean(input, squared_error));
}

static double score_mae(context *ctx, const metric_input *input) {
    (void)ctx;
    return weighted_mean(input, absolute_error);
}

static double score_log_loss(context *ctx, const metric_input *input) {
    (void)ctx;
    return weighted_mean(input, log_loss);
}

static double score_accuracy(context *ctx, const metric_input *input) {
    (void)ctx;
    return weighted_mean(input, is_correct);
}

static double score_r2(context *ctx, const metric_input *input) {
    (void)ctx;
    const dataset *truth = input->truth;
    double mean[1], squares = 0, total_weight = 0;
    baseline_fit_rows(truth, NULL, mean);
    for (size_t row = 0; row < truth->shape.rows; row++) {
        squares += row_weight(truth, row) * (truth->labels[row] - *mean) * (truth->labels[row] - *mean);
        total_weight += row_weight(truth, row);
    }
    return 1 - weighted_mean(input, squared_error) / (squares / total_weight);
}

/* Pearson's correlation. NaN if either side is constant. */
static double score_correlation(context *ctx, const metric_input *input) {
    (void)ctx;
    const dataset *truth = input->truth;
    double total = 0, mean_x = 0, mean_y = 0, xx = 0, yy = 0, xy = 0;
    for (size_t row = 0; row < truth->shape.rows; row++) {
        double weight = row_weight(truth, row), x = input->predictions[row], y = truth->labels[row], dx = x - mean_x,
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

static int sign_of_change(float from, float to) {
    return (to > from) - (to < from);
}

/* Directional accuracy, over the rows whose target moved. */
static double score_direction(context *ctx, const metric_input *input) {
    (void)ctx;
    const history *history = input->history;
    double correct = 0, total_weight = 0;
    for (size_t i = 0; i < input->truth->shape.rows; i++) {
        const uint32_t row = input->table_rows[i];
        const float last = history_last_or(history, row, NAN);
        const int actual = history->labels_seen[row] ? sign_of_change(last, input->truth->labels[i]) : 0;
        if (actual == 0)
            continue;
        const int predicted =
            input->repeats_last_move ? history->last_moves[row] : sign_of_change(last, input->predictions[i]);
        total_weight += row_weight(input->truth, i);
        correct += predicted == actual ? row_weight(input->truth, i) : 0;
    }
    return total_weight > 0 ? correct / total_weight : NAN;
}

static double score_hit_rate(context *ctx, const metric_input *input) {
    (void)ctx;
    return input->panel ? panel_hit_rate(input->panel, input->predictions) : NAN;
}

static double score_mase(context *ctx, const metric_input *input) {
    (void)ctx;
    return input->panel ? panel_mase(input->panel, input->predictions) : NAN;
}

static double score_smape(context *ctx, const metric_input *input) {
    (void)ctx;
    return input->panel ? panel_smape(input->panel, input->predictions) : NAN;
}

static double score_ic(context *ctx, const metric_input *input) {
    date_scores dates;
    return input->panel && panel_score_dates(ctx, input->panel, input->predictions, false, &dates) ? dates.ic : NAN;
}

static double score_spread(context *ctx, const metric_input *input) {
    date_scores dates;
    if (!input->panel || !panel_score_dates(ctx, input->panel, input->predictions, false, &dates))
        return NAN;
    return dates.top - dates.bottom;
}

typedef struct ranked_row {
    float score;
    float signed_weight; /* negative for the other classes */
} ranked_row;

static uint32_t key_of_ranked(const void *row) {
    return key_of_float(((const ranked_row *)row)->score);
}

static int compare_ranked(const void *left, const void *right) {
    const ranked_row *a = left, *b = right;
    if (a->score != b->score)
        return a->score > b->score ? 1 : -1;
    return (a->signed_weight > b->signed_weight) - (a->signed_weight < b->signed_weight);
}

/* Of the pairs of a row of one class and a row of another, by weight. */
typedef struct pair_counts {
    double all, ordered; /* a tie is half ordered */
} pair_counts;

/* Sorts some rows by one class's probability, the lowest first. */
static bool rank_rows(context *ctx, const metric_input *input, range rows, size_t class_index, ranked_row *ranked) {
    const dataset *truth = input->truth;
    const size_t width = output_width(&truth->shape);
    for (size_t row = rows.begin; row < rows.end; row++)
        ranked[row - rows.begin] =
            (ranked_row){.score = prediction_of_row(input, row)[width > 1 ? class_index : 0],
                         .signed_weight = (float)row_weight(truth, row) *
                                          ((size_t)truth->labels[row] == class_index ? 1.0F : -1.0F)};
    const item_order order = {.item_bytes = sizeof *ranked,
                              .key = key_of_ranked,
                              .compare = compare_ranked,
                              .orders_ties = truth->weights != NULL}; /* sums of ones are exact in any order */
    return sort_items_by_key(ctx, ranked, rows.end - rows.begin, order);
}

static bool count_pairs(context *ctx, const metric_input *input, range rows, size_t class_index, ranked_row *ranked,
                        pair_counts *pairs) {
    const size_t count = rows.end - rows.begin;
    TRY(rank_rows(ctx, input, rows, class_index, ranked));
    double positives = 0, negatives = 0;
    for (size_t begin = 0, end = 0; begin < count; begin = end) {
        double tied[2] = {0, 0};
        for (; end < count && (end == begin || ranked[end].score == ranked[begin].score); end++)
            tied[ranked[end].signed_weight > 0] += fabsf(ranked[end].signed_weight);
        pairs->ordered += tied[1] * (negatives + tied[0] / 2);
        negatives += tied[0];
        positives += tied[1];
    }
    pairs->all += positives * negatives;
    return true;
}

/* Only rows of one fold are paired: a fold that is rich in a class was trained on less of it, so across folds even a
 * constant ranks them backwards. NaN if there is no pair. */
static double class_auc(context *ctx, const metric_input *input, size_t class_index, ranked_row *ranked) {
    pair_counts pairs = {0};
    range rows = {0};
    for (size_t fold = 0; fold < size_max(1, input->fold_count); fold++) {
        rows = (range){rows.end, input->fold_count ? input->fold_ends[fold] : input->truth->shape.rows};
        if (!count_pairs(ctx, input, rows, class_index, ranked, &pairs))
            return NAN;
    }
    return pairs.all > 0 ? pairs.ordered / pairs.all : NAN;
}

/* Average precision: the precision at each threshold, weighted by the recall that it adds. NaN if the class is absent.
 */
static double class_pr_auc(context *ctx, const metric_input *input, size_t class_index, ranked_row *ranked) {
    const size_t count = input->truth->shape.rows;
    if (!rank_rows(ctx, input, (range){0, count}, class_index, ranked))
        return NAN;
    double called = 0, found = 0, found_before = 0, area = 0;
    for (size_t i = count; i-- > 0;) {
        called += fabsf(ranked[i].signed_weight);
        found += fmaxf(ranked[i].signed_weight, 0);
        if (i > 0 && ranked[i - 1].score == ranked[i].score)
            continue;
        area += (found - found_before) * (found / called);
        found_before = found;
    }
    return found > 0 ? area / found : NAN;
}

typedef double class_score(context *ctx, const metric_input *input, size_t class_index, ranked_row *ranked);

/* The positive class's score; or with more than two classes, the mean of each one's against the rest, where defined. */
static double mean_over_classes(context *ctx, const metric_input *input, class_score *score) {
    const task_spec task = task_of_shape(&input->truth->shape);
    ranked_row *ranked = allocate(ctx, input->truth->shape.rows, sizeof *ranked);
    if (!ranked)
        return NAN;
    double sum = 0, defined = 0;
    for (size_t i = task_is_binary(task) ? 1 : 0; i < task.class_count; i++) {
        const double value = score(ctx, input, i, ranked);
        sum += isnan(value) ? 0 : value;
        defined += !isnan(value);
    }
    release(ranked);
    return defined > 0 ? sum / defined : NAN;
}

static double score_auc(context *ctx, const metric_input *input) {
    return mean_over_classes(ctx, input, class_auc);
}

static double score_pr_auc(context *ctx, const metric_input *input) {
    return mean_over_classes(ctx, input, class_pr_auc);
}

/* Of the most probable class: the positive class's F1, or the mean over the classes that occur or are predicted. */
static double score_f1(context *ctx, const metric_input *input) {
    const dataset *truth = input->truth;
    const task_spec task = task_of_shape(&truth->shape);
    struct {
        double found, actual_and_called;
    } *tallies = allocate(ctx, task.class_count, sizeof *tallies);
    if (!tallies)
        return NAN;
    for (size_t row = 0; row < truth->shape.rows; row++) {
        const size_t actual = (size_t)truth->labels[row];
        const size_t called = likeliest_class(prediction_of_row(input, row), task.class_count);
        tallies[actual].actual_and_called += row_weight(truth, row);
        tallies[called].actual_and_called += row_weight(truth, row);
        tallies[actual].found += actual == called ? row_weight(truth, row) : 0;
    }
    double sum = 0, defined = 0;
    for (size_t i = task_is_binary(task) ? 1 : 0; i < task.class_count; i++) {
        sum += tallies[i].found > 0 ? 2 * tallies[i].found / tallies[i].actual_and_called : 0;
        defined += tallies[i].actual_and_called > 0;
    }
    release(tallies);
    return defined > 0 ? sum / defined : NAN;
}

const metric metric_table[] = {
    {.name = "rmse",
     .title = "RMSE",
     .kind = KIND_REGRESSION,
     .is_loss = true,
     .stops_early = true,
     .score = score_rmse},
    {.name = "mae", .title = "MAE", .kind = KIND_REGRESSION, .stops_early = true, .score = score_mae},
    {.name = "r2",
     .title = "R\xc2\xb2",
     .kind = KIND_REGRESSION,
     .higher_is_better = true,
     .is_unitless = true,
     .score = score_r2},
    {.name = "correlation",
     .title = "correlation",
     .kind = KIND_REGRESSION,
     .higher_is_better = true,
     .is_unitless = true,
     .needs_history = true,
     .ranks_nothing = true,
     .score = score_correlation},
    {.name = "direction",
     .title = "directional accuracy",
     .kind = KIND_REGRESSION,
     .higher_is_better = true,
     .is_unitless = true,
     .needs_history = true,
     .ranks_nothing = true,
     .score = score_direction},
    {.name = "hit_rate",
     .title = "hit rate",
     .kind = KIND_REGRESSION,
     .higher_is_better = true,
     .is_unitless = true,
     .needs_history = true,
     .ranks_nothing = true,
     .score = score_hit_rate},
    {.name = "mase", .title = "MASE", .kind = KIND_REGRESSION, .needs_history = true, .score = score_mase},
    {.name = "smape",
     .title = "sMAPE",
     .kind = KIND_REGRESSION,
     .needs_history = true,
     .ranks_nothing = true,
     .score = score_smape},
    {.name = "ic",
     .title = "rank IC",
     .kind = KIND_REGRESSION,
     .higher_is_better = true,
     .is_unitless = true,
     .needs_history = true,
     .needs_panel = true,
     .score = score_ic},
    {.name = "spread",
     .title = "spread",
     .kind = KIND_REGRESSION,
     .higher_is_better = true,
     .needs_history = true,
     .needs_panel = true,
     .ranks_nothing = true,
     .score = score_spread},
    {.name = "pinball",
     .title = "pinball loss",
     .kind = KIND_REGRESSION,
     .needs_quantiles = true,
     .score = score_pinball},
    {.name = "coverage",
     .title = "coverage",
     .kind = KIND_REGRESSION,
     .is_unitless = true,
     .needs_quantiles = true,
     .ranks_nothing = true,
     .score = score_coverage},
    {.name = "accuracy",
     .title = "accuracy",
     .kind = KIND_CLASSIFICATION,
     .higher_is_better = true,
     .is_unitless = true,
     .score = score_accuracy},
    {.name = "logloss",
     .title = "log loss",
     .kind = KIND_CLASSIFICATION,
     .is_loss = true,
     .stops_early = true,
     .score = score_log_loss},
    {.name = "auc",
     .title = "AUC",
     .kind = KIND_CLASSIFICATION,
     .higher_is_better = true,
     .is_unitless = true,
     .score = score_auc},
    {.name = "pr_auc",
     .title = "PR AUC",
     .kind = KIND_CLASSIFICATION,
     .higher_is_better = true,
     .is_unitless = true,
     .score = score_pr_auc},
    {.name = "f1",
     .title = "F1",
     .kind = KIND_CLASSIFICATION,
     .higher_is_better = true,
     .is_unitless = true,
     .score = score_f1},
};
const size_t metric_count = COUNT_OF(metric_table);
_Static_assert(COUNT_OF(metric_table) <= MOST_METRICS, "raise MOST_METRICS");

const metric *metric_named(const char *name) {
    for (size_t i = 0; name && i < metric_count; i++)
        if (text_equal(name, metric_table[i].name))
            return &metric_table[i];
    return NULL;
}

const metric *metric_default(task_spec task) {
    size_t at = 0;
    while (at + 1 < metric_count && !(metric_table[at].is_loss && metric_table[at].kind == task.kind))
        at++;
    return &metric_table[at];
}

bool metric_applies(const metric *metric, task_spec task, bool timed) {
    return metric->kind == task.kind && (timed || !metric->needs_history) && !metric->needs_quantiles;
}

phrase metric_choices(task_spec task, bool timed) {
    const char *names[MOST_METRICS] = {metric_default(task)->name};
    size_t count = 1;
    for (size_t i = 0; i < metric_count; i++)
        if (metric_applies(&metric_table[i], task, timed) && !metric_table[i].is_loss && !metric_table[i].ranks_nothing)
            names[count++] = metric_table[i].name;
    phrase list = format_phrase("%s", names[0]);
    for (size_t i = 1; i < count; i++)
        list = format_phrase("%s%s%s", list.text, i + 1 < count ? ", " : " or ", names[i]);
    return list;
}

phrase format_metric(const metric *metric, double value) {
    return format_score(metric->is_unitless && fabs(value) < 0.001 ? round(value * 1e4) / 1e4 : value);
}

static void add_score(metric_scores *scores, const metric *metric, double value) {
    scores->metrics[scores->count] = metric;
    scores->values[scores->count++] = value;
}

bool metrics_compute(context *ctx, const metric_input *input, metric_scores *out) {
    const task_spec task = task_of_shape(&input->truth->shape);
    const bool is_panel = input->panel && input->panel->ranks_entities;
    *out = (metric_scores){0};
    for (size_t i = 0; i < metric_count; i++)
        if ((metric_applies(&metric_table[i], task, input->history != NULL) &&
             (is_panel || !metric_table[i].needs_panel)) ||
            (metric_table[i].needs_quantiles && input->quantiles.levels))
            add_score(out, &metric_table[i], metric_table[i].score(ctx, input));
    return succeeded(ctx);
}

double metric_value(const metric_scores *scores, const metric *metric) {
    for (size_t i = 0; i < scores->count; i++)
        if (scores->metrics[i] == metric)
            return scores->values[i];
    return NAN;
}

json_t *metric_scores_to_json(context *ctx, const metric_scores *scores) {
    json_t *object = json_object();
    for (size_t i = 0; i < scores->count; i++)
        json_put(ctx, object, scores->metrics[i]->name, json_from_number(scores->values[i]));
    return json_finished(ctx, object);
}

metric_scores metric_scores_from_json(const json_t *object) {
    metric_scores scores = {0};
    for (size_t i = 0; i < metric_count; i++)
        if (json_object_get(object, metric_table[i].name))
            add_score(&scores, &metric_table[i], json_number_at(object, metric_table[i].name));
    return scores;
}

json_t *metrics_to_json(context *ctx, const metric_input *input) {
    metric_scores scores;
    if (!metrics_compute(ctx, input, &scores))
        return NULL;
    return metric_scores_to_json(ctx, &scores);
}
