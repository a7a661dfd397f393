#include "support.h"

#include "base/radix_sort.h"
#include "model/metrics.h"
#include "model/objectives.h"
#include "model/paired_test.h"
#include "settings/table.h"

static void expect_scores(fixture *test, const dataset *truth, const float *predictions, const char *const *names,
                          const double *values) {
    json_t *scores = metrics_to_json(&test->ctx, &(metric_input){.truth = truth, .predictions = predictions});
    for (size_t i = 0; i < 3; i++) {
        double found = json_number_at(scores, names[i]);
        expect(isnan(values[i]) ? isnan(found) : fabs(found - values[i]) < 1e-6, "%s is %f, not %f", names[i], found,
               values[i]);
    }
    json_decref(scores);
}

static const char *const for_regression[] = {"rmse", "mae", "r2"}, *const for_classes[] = {"accuracy", "logloss",
                                                                                           "auc"};

static void scores_match_hand_calculation(void **state) {
    dataset regression = {.shape = {.rows = 3}, .labels = (float[]){1, 2, 4}, .weights = (float[]){1, 1, 2}};
    expect_scores(*state, &regression, (float[]){2, 2, 2}, for_regression, (double[]){1.5, 1.25, 1 - 9 / 6.75});
    dataset two = {.shape = {.rows = 4, .class_count = 2}, .labels = (float[]){0, 1, 1, 0}};
    expect_scores(*state, &two, (float[]){0.2F, 0.8F, 0.4F, 0.4F}, for_classes,
                  (double[]){0.75, -log(0.8 * 0.8 * 0.4 * 0.6) / 4, 0.875});
    dataset three = {.shape = {.rows = 2, .class_count = 3}, .labels = (float[]){2, 0}};
    expect_scores(*state, &three, (float[]){0.2F, 0.3F, 0.5F, 0.1F, 0.8F, 0.1F}, for_classes,
                  (double[]){0.5, -log(0.05) / 2, 0.5});
    dataset one_sided = {.shape = {.rows = 2, .class_count = 2}, .labels = (float[]){1, 1}};
    expect_scores(*state, &one_sided, (float[]){1, 1}, for_classes, (double[]){1, 0, NAN});
}

static void auc_is_the_share_of_pairs_in_order(void **state) {
    fixture *test = *state;
    enum { ROWS = 60 };
    for (size_t round = 0; round < 50; round++) {
        float labels[ROWS], weights[ROWS], scores[ROWS];
        for (size_t row = 0; row < ROWS; row++) {
            labels[row] = (float)(row % 3 == 0);
            weights[row] = (float)(1 + draw_below(test, 4));
            scores[row] = (float)draw_below(test, 9) / 8;
        }
        double ordered = 0, pairs = 0;
        for (size_t a = 0; a < ROWS; a++) {
            for (size_t b = 0; b < ROWS; b++) {
                double weight = labels[a] > labels[b] ? weights[a] * weights[b] : 0;
                ordered += weight * (scores[a] > scores[b] ? 1 : scores[a] == scores[b] ? 0.5 : 0);
                pairs += weight;
            }
        }
        const dataset truth = {.shape = {.rows = ROWS, .class_count = 2}, .labels = labels, .weights = weights};
        json_t *found = metrics_to_json(&test->ctx, &(metric_input){.truth = &truth, .predictions = scores});
        assert_true(fabs(json_number_at(found, "auc") - ordered / pairs) < 1e-12);
        json_decref(found);
    }
}

static uint32_t key_of_pair(const void *pair) {
    return key_of_float(*(const float *)pair);
}

static int compare_pairs(const void *left, const void *right) {
    const float *a = left, *b = right;
    const size_t at = a[0] == b[0];
    return (a[at] > b[at]) - (a[at] < b[at]);
}

static void sorting_by_key_gives_the_order_of_qsort(void **state) {
    fixture *test = *state;
    enum { MOST = 300 };
    const float awkward[] = {-INFINITY, -3e38F, -1, -1e-44F, -0.0F, 0, 1e-44F, 1, 1.0000001F, INFINITY};
    for (size_t count = 0; count < MOST; count += 1 + count / 2) {
        float pairs[MOST][2], expected[MOST][2];
        for (size_t i = 0; i < count; i++) {
            pairs[i][0] = i % 2 ? awkward[draw_below(test, COUNT_OF(awkward))] : (float)(draw_unit(test) - 0.5);
            pairs[i][1] = (float)draw_unit(test);
        }
        memcpy(expected, pairs, count * sizeof *pairs);
        qsort(expected, count, sizeof *expected, compare_pairs);
        const item_order order = {
            .item_bytes = sizeof *pairs, .key = key_of_pair, .compare = compare_pairs, .orders_ties = true};
        expect_ok(test, sort_items_by_key(&test->ctx, pairs, count, order));
        assert_memory_equal(pairs, expected, count * sizeof *pairs);
    }
}

static void rank_by_offers_exactly_the_metrics_that_can_rank(void **state) {
    (void)state;
    const char *choices = setting_table[SET_METRIC].value;
    size_t offered = 0, ranking = 0; /* both but for "auto" */
    for (const char *at = choices; *at; at++)
        offered += *at == '|';
    for (const metric *metric = metric_table; metric < metric_table + metric_count; metric++) {
        expect(is_one_of(metric->name, choices) != metric->ranks_nothing, "--rank-by and %s disagree", metric->name);
        assert_ptr_equal(metric_named(metric->name), metric);
        ranking += !metric->ranks_nothing;
    }
    assert_int_equal(offered, ranking);
    assert_string_equal(metric_default(task_of_classes(0))->name, "rmse");
    assert_string_equal(metric_default(task_of_classes(3))->name, "logloss");
    assert_true(starts_with(metric_choices(task_of_classes(2), false).text, "logloss, accuracy"));
}

/* Half the squared error, or the log loss, of one row. */
static double loss_at(context *ctx, const dataset *row, const float *margins) {
    const task_spec task = task_of_shape(&row->shape);
    float predictions[3];
    objective_default(task)->inverse_link(task, margins, 1, predictions);
    const double score = metric_default(task)->score(ctx, &(metric_input){.truth = row, .predictions = predictions});
    return task_is_regression(task) ? score * score / 2 : score;
}

static void each_objective_differentiates_its_loss(void **state) {
    context *ctx = &((fixture *)*state)->ctx;
    static const size_t class_counts[] = {0, 2, 3};
    for (size_t i = 0; i < COUNT_OF(class_counts); i++) {
        const dataset row = {.shape = {.rows = 1, .class_count = class_counts[i]}, .labels = (float[]){1}};
        const task_spec task = task_of_shape(&row.shape);
        for (size_t output = 0; output < task.output_width; output++) {
            float margins[3] = {0.3F, -0.5F, 0.9F}, predictions[3], gradient, hessian;
            objective_default(task)->inverse_link(task, margins, 1, predictions);
            const gradient_request request = {
                .train = &row, .predictions = predictions, .output = output, .positive_weight = 1};
            objective_default(task)->gradients(&request, (range){0, 1}, &gradient, &hessian);
            margins[output] += 0.01F;
            const double above = loss_at(ctx, &row, margins);
            margins[output] -= 0.02F;
            const double expected = (above - loss_at(ctx, &row, margins)) / 0.02;
            expect(fabs(gradient - expected) < 1e-4 && hessian > 0, "the gradient is %f, not %f", gradient, expected);
        }
    }
}

static void students_tail_matches_the_printed_tables(void **state) {
    (void)state;
    static const struct {
        size_t degrees_of_freedom;
        double t, tail;
    } cases[] = {{1, 6.314, 0.05},   {2, 4.303, 0.025},  {3, 4.541, 0.01}, {4, 0, 0.5},
                 {11, -1.796, 0.95}, {30, 3.385, 0.001}, {1, INFINITY, 0}, {8, INFINITY, 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const double tail = student_tail(cases[i].t, cases[i].degrees_of_freedom);
        expect(fabs(tail - cases[i].tail) <= 1e-3 * cases[i].tail + 1e-15, "case %zu has a tail of %g", i, tail);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        UNIT_TEST(scores_match_hand_calculation),           UNIT_TEST(auc_is_the_share_of_pairs_in_order),
        UNIT_TEST(sorting_by_key_gives_the_order_of_qsort), UNIT_TEST(rank_by_offers_exactly_the_metrics_that_can_rank),
        UNIT_TEST(each_objective_differentiates_its_loss),  UNIT_TEST(students_tail_matches_the_printed_tables)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
