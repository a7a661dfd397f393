/* Target statistics against a plain reference, the inner folds, and their stored form. */
#include "support.h"

#include "base/base64.h"
#include "features/derived/target_statistics.h"
#include "table/categories.h"

enum { ROWS = 240, TRAINING_ROWS = 200, FOLDS = 4, MOST_OUTPUTS = 4, COLUMNS = 3 };

/* Two columns of categories and one of groups, with every sixth row kept out of training. */
typedef struct example {
    table data;
    coded_column coded[MOST_KEY_COLUMNS];
    float labels[ROWS], weights[ROWS];
    double times[ROWS], label_times[ROWS];
    uint32_t rows[TRAINING_ROWS];
    outcomes outcomes;
    averaged_target target;
    inner_folds folds;
    statistics_request request;
} example;

static void add_categories(fixture *test, table *data, const char *name, size_t values) {
    column *added = table_add_column(&test->ctx, data, slice_of(name));
    expect_ok(test, added && resize(&test->ctx, &added->codes, ROWS, sizeof(int32_t)));
    added->stored_as_text = true;
    for (size_t row = 0; row < ROWS; row++) {
        const size_t value = draw_below(test, values);
        added->codes[row] =
            dictionary_add(&test->ctx, &added->words, slice_of(value ? format_phrase("v%zu", value).text : ""));
    }
    expect_ok(test, column_make_categories(&test->ctx, data, added));
}

static void make_example(fixture *test, inner_split split, size_t class_count, example *out) {
    *out = (example){.data.rows = ROWS};
    for (size_t i = 0; i < COLUMNS; i++)
        add_categories(test, &out->data, format_phrase("c%zu", i).text, 4 + draw_below(test, 40));
    for (size_t row = 0, count = 0; row < ROWS; row++) {
        out->labels[row] = class_count ? (float)draw_below(test, class_count) : (float)(100 * draw_unit(test));
        out->weights[row] = (float)(1 + 9 * draw_unit(test));
        out->times[row] = (double)draw_below(test, 30);
        out->label_times[row] = out->times[row] + (double)draw_below(test, 12);
        if (row % 6 != 0)
            out->rows[count++] = (uint32_t)row;
    }
    out->outcomes = (outcomes){.labels = out->labels, .weights = draw_below(test, 2) ? out->weights : NULL};
    const row_set rows = {.rows = out->rows, .count = TRAINING_ROWS};
    const derive_request derive = {.group = split == INNER_GROUPS ? &out->data.columns[2] : NULL,
                                   .times = split == INNER_TIMES ? out->times : NULL,
                                   .label_times = out->label_times,
                                   .seed = draw_bits(test)};
    expect_ok(test, inner_folds_deal(&test->ctx, &derive, rows, FOLDS, &out->folds));
    averaged_target_measure(&out->outcomes, class_count, rows, &out->target);
    for (size_t i = 0; i < MOST_KEY_COLUMNS; i++) {
        const column *cells = &out->data.columns[i];
        expect_ok(test, coded_column_make(&test->ctx, cells, &cells->categories, &out->coded[i]));
    }
    out->request = (statistics_request){
        .key = {.columns = {&out->coded[0], &out->coded[1]}, .count = 1 + draw_below(test, MOST_KEY_COLUMNS)},
        .target = &out->target,
        .folds = &out->folds,
        .most_cells = SIZE_MAX};
}

static void free_example(example *example) {
    for (size_t i = 0; i < MOST_KEY_COLUMNS; i++)
        release(example->coded[i].code_of_word);
    inner_folds_free(&example->folds);
    table_free(&example->data);
}

static bool share_cell(const example *example, size_t row, size_t other) {
    for (size_t i = 0; i < example->request.key.count; i++)
        if (column_category(&example->data.columns[i], row) != column_category(&example->data.columns[i], other))
            return false;
    return true;
}

static double start_of(const example *example, size_t fold) {
    double start = INFINITY;
    for (size_t i = 0; i < TRAINING_ROWS; i++)
        if (example->folds.fold_of[i] == fold)
            start = fmin(start, example->times[example->rows[i]]);
    return start;
}

/* A `fold` of FOLDS is for a new row, which learns from all. */
static double reference_mean(const example *example, size_t row, size_t fold, size_t which) {
    const double start = start_of(example, fold);
    double all_weight = 0, all_sum = 0, weight = 0, sum = 0;
    for (size_t i = 0; i < TRAINING_ROWS; i++) {
        const uint32_t other = example->rows[i];
        const float label = example->labels[other];
        const double value = example->target.class_count > 2 ? (double)(label == (float)which) : label;
        const double own_weight = example->outcomes.weights ? example->weights[other] : 1;
        const size_t own_fold = example->folds.fold_of[i];
        all_weight += own_weight;
        all_sum += own_weight * value;
        if (share_cell(example, row, other) &&
            (example->folds.split == INNER_TIMES ? example->label_times[other] < start : own_fold != fold)) {
            weight += own_weight;
            sum += own_weight * value;
        }
    }
    const double prior_weight = 2 * all_weight / TRAINING_ROWS;
    return (sum + prior_weight * all_sum / all_weight) / (weight + prior_weight);
}

static size_t count_in_cell(const example *example, size_t row) {
    size_t count = 0;
    for (size_t i = 0; i < TRAINING_ROWS; i++)
        count += share_cell(example, row, example->rows[i]);
    return count;
}

static void expect_means(const example *example, size_t row, size_t fold, const float *outputs) {
    for (size_t which = 0; which < example->target.width; which++) {
        const double wanted = reference_mean(example, row, fold, which);
        expect(fabs(outputs[1 + which] - wanted) < example->target.deviation / 4000, "row %zu has %g, not %g", row,
               outputs[1 + which], wanted);
    }
}

static void statistics_match_a_plain_reference(void **state) {
    fixture *test = *state;
    for (size_t round = 0; round < 36; round++) {
        example example;
        make_example(test, (inner_split)(round % 3), (size_t[]){0, 2, 3}[round / 3 % 3], &example);
        float out_of_fold[TRAINING_ROWS * MOST_OUTPUTS], outputs[MOST_OUTPUTS];
        target_statistics statistics;
        expect_ok(test, target_statistics_fit(&test->ctx, &example.request, out_of_fold, &statistics));
        for (size_t i = 0; i < TRAINING_ROWS; i++) {
            const float *own = out_of_fold + i * (1 + statistics.width);
            expect_means(&example, example.rows[i], example.folds.fold_of[i], own);
            if (example.folds.split == INNER_ROWS)
                expect(own[0] == (float)log1p((double)count_in_cell(&example, example.rows[i]) - 1), "a wrong count");
        }
        for (size_t row = 0; row < ROWS; row += 6) {
            target_statistics_apply(&statistics, &example.request.key, row, outputs);
            expect_means(&example, row, FOLDS, outputs);
            expect(outputs[0] == (float)log1p((double)count_in_cell(&example, row)), "a wrong count");
        }
        target_statistics_free(&statistics);
        free_example(&example);
    }
}

static void inner_folds_keep_groups_whole_and_times_in_order(void **state) {
    fixture *test = *state;
    for (size_t round = 0; round < 12; round++) {
        example example;
        make_example(test, round % 2 ? INNER_GROUPS : INNER_TIMES, 0, &example);
        const column *group = &example.data.columns[2];
        const uint8_t *fold_of = example.folds.fold_of;
        unsigned used = 0;
        for (size_t i = 0; i < TRAINING_ROWS; i++) {
            used |= 1U << fold_of[i];
            for (size_t j = 0; j < TRAINING_ROWS; j++) {
                const uint32_t row = example.rows[i], other = example.rows[j];
                if (example.folds.split == INNER_GROUPS && column_category(group, row) == column_category(group, other))
                    assert_int_equal(fold_of[i], fold_of[j]);
                if (example.folds.split == INNER_TIMES && fold_of[i] < fold_of[j])
                    assert_true(example.times[row] < example.times[other]);
            }
        }
        assert_int_equal(used, (1U << FOLDS) - 1);
        free_example(&example);
    }
}

static void the_rarest_cells_are_unseen_to_training_rows_and_new_ones_alike(void **state) {
    fixture *test = *state;
    example example;
    make_example(test, INNER_ROWS, 0, &example);
    example.request.key.count = 2;
    example.request.most_cells = 12;
    float out_of_fold[TRAINING_ROWS * 2], outputs[2];
    target_statistics statistics;
    expect_ok(test, target_statistics_fit(&test->ctx, &example.request, out_of_fold, &statistics));
    assert_in_range(statistics.cell_count, 1, 12);
    size_t rarest_kept = SIZE_MAX, commonest_dropped = 0;
    for (size_t i = 0; i < TRAINING_ROWS; i++) {
        target_statistics_apply(&statistics, &example.request.key, example.rows[i], outputs);
        const size_t count = count_in_cell(&example, example.rows[i]);
        if (outputs[0] > 0) {
            rarest_kept = size_min(rarest_kept, count);
            continue;
        }
        commonest_dropped = size_max(commonest_dropped, count);
        assert_memory_equal(outputs, out_of_fold + 2 * i, sizeof outputs);
    }
    assert_in_range(commonest_dropped, 1, rarest_kept - 1);
    target_statistics_free(&statistics);
    free_example(&example);
}

static void statistics_are_stored_exactly_and_checked(void **state) {
    fixture *test = *state;
    for (size_t round = 0; round < 12; round++) {
        example example;
        make_example(test, INNER_ROWS, (size_t[]){0, 2, 3}[round % 3], &example);
        float out_of_fold[TRAINING_ROWS * MOST_OUTPUTS], before[MOST_OUTPUTS], after[MOST_OUTPUTS];
        target_statistics statistics, loaded;
        expect_ok(test, target_statistics_fit(&test->ctx, &example.request, out_of_fold, &statistics));
        json_t *stored = target_statistics_to_json(&test->ctx, &statistics);
        expect_ok(test, stored && target_statistics_from_json(&test->ctx, stored, &loaded));
        for (size_t row = 0; row < ROWS; row++) {
            target_statistics_apply(&statistics, &example.request.key, row, before);
            target_statistics_apply(&loaded, &example.request.key, row, after);
            assert_memory_equal(before, after, (1 + statistics.width) * sizeof(float));
        }
        target_statistics_free(&loaded);

        const size_t wrong_counts[] = {statistics.cell_count - 1, statistics.cell_count + 1, 0, (size_t)1 << 50};
        json_object_set_new(stored, "count", json_from_size(wrong_counts[round % 4]));
        assert_false(target_statistics_from_json(&test->ctx, stored, &loaded));
        expect_failure(test, SNUG_BAD_INPUT, "damaged");
        target_statistics_free(&loaded);
        json_decref(stored);
        target_statistics_free(&statistics);
        free_example(&example);
    }
}

static void base64_follows_the_standard(void **state) {
    fixture *test = *state;
    static const char *const encoded[] = {"", "Zg==", "Zm8=", "Zm9v", "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"};
    static const char *const malformed[] = {"Zg", "Z===", "Zg=a", "Zm9 ", "====", "Zm\xc3\xa9"};
    buffer text = {.ctx = &test->ctx}, bytes = {.ctx = &test->ctx};
    for (size_t length = 0; length < COUNT_OF(encoded); length++) {
        buffer_clear(&text);
        buffer_clear(&bytes);
        base64_encode(&text, (slice){.bytes = "foobar", .length = length});
        assert_string_equal(buffer_text(&text), encoded[length]);
        assert_true(base64_decode(&bytes, buffer_slice(&text)));
        assert_string_equal(buffer_text(&bytes), format_phrase("%.*s", (int)length, "foobar").text);
    }
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_false(base64_decode(&bytes, slice_of(malformed[i])));
    buffer_free(&text);
    buffer_free(&bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        UNIT_TEST(statistics_match_a_plain_reference),
        UNIT_TEST(inner_folds_keep_groups_whole_and_times_in_order),
        UNIT_TEST(the_rarest_cells_are_unseen_to_training_rows_and_new_ones_alike),
        UNIT_TEST(statistics_are_stored_exactly_and_checked),
        UNIT_TEST(base64_follows_the_standard),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
