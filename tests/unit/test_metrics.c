#include "support.h"

#include "model/metrics.h"

static void expect_scores(fixture *test, const dataset *truth, const float *predictions, const char *const *names,
                          const double *values) {
    json_t *scores = metrics_to_json(&test->ctx, truth, predictions);
    for (size_t i = 0; i < 3; i++) {
        double found = json_number_at(scores, names[i]);
        expect(isnan(values[i]) ? isnan(found) : fabs(found - values[i]) < 1e-6, "%s is %f, not %f", names[i], found,
               values[i]);
    }
    json_decref(scores);
}

static const char *const for_amounts[] = {"rmse", "mae", "r2"}, *const for_classes[] = {"accuracy", "logloss", "auc"};

static void scores_match_hand_calculation(void **state) {
    dataset amounts = {{.rows = 3}, NULL, (float[]){1, 2, 4}, (float[]){1, 1, 2}};
    expect_scores(*state, &amounts, (float[]){2, 2, 2}, for_amounts, (double[]){1.5, 1.25, 1 - 9 / 6.75});
    dataset two = {{.rows = 4, .class_count = 2}, NULL, (float[]){0, 1, 1, 0}, NULL};
    expect_scores(*state, &two, (float[]){0.2F, 0.8F, 0.4F, 0.4F}, for_classes,
                  (double[]){0.75, -log(0.8 * 0.8 * 0.4 * 0.6) / 4, 0.875});
    dataset three = {{.rows = 2, .class_count = 3}, NULL, (float[]){2, 0}, NULL};
    expect_scores(*state, &three, (float[]){0.2F, 0.3F, 0.5F, 0.1F, 0.8F, 0.1F}, for_classes,
                  (double[]){0.5, -log(0.05) / 2, 0.5});
    dataset one_sided = {{.rows = 2, .class_count = 2}, NULL, (float[]){1, 1}, NULL};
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
        json_t *found =
            metrics_to_json(&test->ctx, &(dataset){{.rows = ROWS, .class_count = 2}, NULL, labels, weights}, scores);
        assert_true(fabs(json_number_at(found, "auc") - ordered / pairs) < 1e-12);
        json_decref(found);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {UNIT_TEST(scores_match_hand_calculation),
                                       UNIT_TEST(auc_is_the_share_of_pairs_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
