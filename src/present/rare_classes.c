#include "present/rare_classes.h"

#include "base/memory.h"
#include "fit/balance.h"
#include "present/facts.h"

#include <math.h>

const threshold_choice *result_threshold(const job_result *result) {
    const threshold_choice *threshold = &result->model.scores.threshold;
    return threshold->parts && !text_equal(result->validation.method, "none") ? threshold : NULL;
}

phrase describe_score_weights(const job_result *result) {
    if (!result->data.balances_classes)
        return (phrase){{0}};
    return format_phrase("Training and early stopping balanced the classes. These scores do not: they weigh %s.",
                         result->data.has_weights ? "rows by --weight alone" : "all rows alike");
}

/* The log loss with the scored rows' classes balanced; or NaN without such rows. */
static double balanced_loss(context *ctx, const job_result *result) {
    const scored_rows *scored = result->model.scored;
    if (!scored || scored->truth.shape.rows == 0)
        return NAN;
    dataset truth = {.shape = scored->truth.shape, .labels = scored->truth.labels};
    double loss = NAN;
    if (balance_weights(ctx, &scored->truth, &scored->truth, &truth.weights))
        loss = main_metric(result)->score(ctx, &(metric_input){.truth = &truth, .predictions = scored->predictions});
    release(truth.weights);
    return loss;
}

static double equal_shares_loss(const job_result *result) {
    return log((double)result->data.target->classes.count);
}

phrase describe_fair_verdict(context *ctx, const job_result *result) {
    if (!result->data.balances_classes)
        return describe_verdict(result);
    const double loss = balanced_loss(ctx, result), rival = equal_shares_loss(result);
    if (isnan(loss))
        return (phrase){{0}};
    return format_phrase("With the classes balanced, its log loss is %s, which %s the %s of equal probabilities.",
                         format_score(loss).text, loss < rival * (1 - 1e-6) ? "beats" : "is no better than",
                         format_score(rival).text);
}

phrase describe_unseen_classes(const job_result *result) {
    const scored_rows *scored = result->model.scored;
    const task_spec task = task_of_target(result->data.target);
    if (!scored || !task_is_classification(task))
        return (phrase){{0}};
    const metric_input baseline = scored_rows_input(scored, NULL, scored->baseline);
    size_t count = 0;
    for (size_t row = 0; row < scored->truth.shape.rows; row++)
        count += class_probability(prediction_of_row(&baseline, row), task.class_count,
                                   (size_t)scored->truth.labels[row]) == 0;
    if (count == 0)
        return (phrase){{0}};
    return format_phrase("%s had a class that the baseline had never seen, so comparing the log losses says little.",
                         format_counted(count, "scored row").text);
}

phrase describe_ranking_weights(const job_result *result) {
    const ranking *ranking = &result->ranking;
    bool balances = result->data.balances_classes;
    for (const experiment *each = ranking->experiments; each < ranking->experiments + ranking->count; each++) {
        const char *name;
        json_t *value;
        json_object_foreach((json_t *)each->changes, name, value) {
            balances |=
                setting_find(name, NULL) == SET_CLASS_WEIGHT && text_equal(json_string_value(value), "balanced");
        }
    }
    if (!balances)
        return (phrase){{0}};
    return format_phrase("the scores leave out the classes' weights%s",
                         result->metric->is_loss ? ", so log loss counts against them; try --rank-by pr_auc" : "");
}

phrase describe_threshold(const job_result *result) {
    const threshold_choice *threshold = result_threshold(result);
    const metric *f1 = metric_named("f1");
    if (!threshold)
        return (phrase){{0}};
    return format_phrase("%s, for F1 %s (precision %s, recall %s); calling every row positive gives %s",
                         format_score(threshold->value).text, format_metric(f1, threshold->f1).text,
                         format_metric(f1, threshold->precision).text, format_metric(f1, threshold->recall).text,
                         format_metric(f1, threshold->baseline_f1).text);
}

phrase describe_threshold_rows(const job_result *result) {
    const threshold_choice *threshold = result_threshold(result);
    if (!threshold)
        return (phrase){{0}};
    if (result->data.history)
        return format_phrase("scored on the latest %s, at thresholds that earlier rows chose",
                             format_counted(threshold->rows, "row").text);
    return format_phrase("scored in %zu parts, each at the threshold that the others chose", threshold->parts);
}

void json_add_rare_classes(context *ctx, const job_result *result, json_t *object) {
    const threshold_choice *threshold = result_threshold(result);
    if (result->data.balances_classes)
        json_put(ctx, object, "class_weight",
                 json_pack("{ss ss so sf}", "training", "balanced", "metrics", "none", "balanced_logloss",
                           json_from_number(balanced_loss(ctx, result)), "balanced_baseline",
                           equal_shares_loss(result)));
    if (threshold)
        json_put(ctx, object, "threshold",
                 json_pack("{sf so so so so sI sI}", "value", threshold->value, "f1", json_from_number(threshold->f1),
                           "precision", json_from_number(threshold->precision), "recall",
                           json_from_number(threshold->recall), "baseline_f1", json_from_number(threshold->baseline_f1),
                           "parts", (json_int_t)threshold->parts, "rows", (json_int_t)threshold->rows));
}
