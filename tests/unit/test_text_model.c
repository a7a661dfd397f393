#include "support.h"

#include "model/metrics.h"
#include "text/ngrams.h"
#include "text/text_model.h"

enum { ROWS = 240, FOLDS = 4, MOST_OUTPUTS = 3, MOST_NGRAMS = 64 };

typedef struct ngram_list {
    uint32_t buckets[MOST_NGRAMS];
    size_t count;
} ngram_list;

static void note_ngram(void *user, uint32_t bucket) {
    ngram_list *list = user;
    expect(list->count < MOST_NGRAMS && bucket < NGRAM_BUCKETS, "n-gram %zu is %u", list->count, bucket);
    list->buckets[list->count++] = bucket;
}

static ngram_list ngrams_of(const char *text) {
    ngram_list list = {0};
    ngrams_visit(slice_of(text), note_ngram, &list);
    return list;
}

static bool have_same_ngrams(const char *left, const char *right) {
    const ngram_list a = ngrams_of(left), b = ngrams_of(right);
    return a.count == b.count && memcmp(a.buckets, b.buckets, sizeof a.buckets) == 0;
}

static void ngrams_ignore_case_form_and_spacing(void **state) {
    (void)state;
    assert_true(have_same_ngrams("Not GOOD!", " not\tgood\u00a0! "));
    assert_true(have_same_ngrams("ХОРОШО Straße", "хорошо strasse"));
    assert_true(have_same_ngrams("caf\u00e9 \uff21\ufb01", "cafe\u0301 afi"));
    assert_true(have_same_ngrams("很好吃", "很 好 吃"));
    assert_true(have_same_ngrams("a\xff"
                                 "b",
                                 "a b"));
    assert_false(have_same_ngrams("not good", "good not"));
    assert_false(have_same_ngrams("cafe", "caf\u00e9"));
    assert_int_equal(ngrams_of("").count, 0);
    assert_int_equal(ngrams_of("not good").count, 2 + 1 + 2 + 3); /* words, their pair, and each one's runs */
    assert_int_equal(ngrams_of("किताब").count, 1 + 4);            /* its vowel signs do not end it */
}

typedef struct corpus {
    column cells;
    int32_t codes[ROWS];
    uint32_t rows[ROWS];
    uint8_t fold_of[ROWS];
    float labels[ROWS], weights[ROWS], out_of_fold[ROWS * MOST_OUTPUTS];
    folded_rows request;
} corpus;

/* Each text has one telling word among random ones. The Chinese has no spaces. */
static void draw_corpus(fixture *test, size_t class_count, bool is_chinese, corpus *out) {
    static const char *const telling[2][3] = {{"dreadful", "superb", "passable"}, {"难吃", "美味", "普通"}};
    static const char *const filler[2][6] = {{"the ", "soup ", "was ", "and ", "we ", "ate "},
                                             {"这", "家", "店", "的", "菜", "很"}};
    *out = (corpus){.cells = {.stored_as_text = true, .codes = out->codes}};
    for (uint32_t row = 0; row < ROWS; row++) {
        const size_t label = draw_below(test, size_max(2, class_count));
        phrase text = {{0}};
        for (size_t i = 0; i < 5; i++)
            text = format_phrase("%s%s", text.text, filler[is_chinese][draw_below(test, 6)]);
        text = format_phrase("%s%s", text.text, telling[is_chinese][label]);
        out->codes[row] = dictionary_add(&test->ctx, &out->cells.words, slice_of(text.text));
        out->rows[row] = row;
        out->labels[row] = (float)label;
        out->weights[row] = 1;
        out->fold_of[row] = (uint8_t)(row * FOLDS / ROWS);
    }
    out->request = (folded_rows){.rows = out->rows,
                                 .count = ROWS,
                                 .labels = out->labels,
                                 .weights = out->weights,
                                 .class_count = class_count,
                                 .fold_of = out->fold_of,
                                 .folds = FOLDS};
}

static void fit_out_of_fold(fixture *test, const corpus *corpus, float *out) {
    text_model *model = text_model_fit(&test->ctx, &corpus->cells, &corpus->request, out);
    expect_ok(test, model);
    text_model_free(model);
}

static size_t class_of_margins(const float *margins, size_t class_count) {
    if (class_count > 2)
        return likeliest_class(margins, class_count);
    return margins[0] > (class_count ? 0 : 0.5F);
}

static void it_learns_and_is_the_same_once_saved(void **state) {
    fixture *test = *state;
    for (size_t round = 0; round < 6; round++) {
        const size_t class_count = (size_t[]){0, 2, 3}[round / 2], outputs = task_of_classes(class_count).output_width;
        corpus corpus;
        draw_corpus(test, class_count, round % 2, &corpus);
        text_model *model = text_model_fit(&test->ctx, &corpus.cells, &corpus.request, corpus.out_of_fold);
        expect_ok(test, model);
        json_t *stored = text_model_to_json(&test->ctx, model);
        text_model *loaded = text_model_from_json(&test->ctx, stored, outputs);
        float before[ROWS * MOST_OUTPUTS], after[ROWS * MOST_OUTPUTS];
        expect_ok(test, loaded && text_model_predict(&test->ctx, loaded, &corpus.cells, NULL, ROWS, after));
        expect_ok(test, text_model_predict(&test->ctx, model, &corpus.cells, corpus.rows, ROWS, before));
        assert_memory_equal(before, after, ROWS * outputs * sizeof(float));
        for (size_t row = 0; row < ROWS; row++) {
            assert_int_equal(class_of_margins(corpus.out_of_fold + row * outputs, class_count), corpus.labels[row]);
            assert_int_equal(class_of_margins(after + row * outputs, class_count), corpus.labels[row]);
        }
        json_decref(stored);
        text_model_free(loaded);
        text_model_free(model);
        dictionary_free(&corpus.cells.words);
    }
}

static void a_fold_owes_nothing_to_its_own_labels_nor_in_order_to_later_ones(void **state) {
    fixture *test = *state;
    const size_t fold_rows = ROWS / FOLDS;
    for (size_t ordered = 0; ordered < 2; ordered++) {
        corpus corpus;
        float changed[ROWS];
        draw_corpus(test, 2, false, &corpus);
        corpus.request.known_in = ordered ? corpus.fold_of : NULL;
        fit_out_of_fold(test, &corpus, corpus.out_of_fold);
        for (size_t row = fold_rows; row < (ordered ? ROWS : 2 * fold_rows); row++)
            corpus.labels[row] = 1 - corpus.labels[row];
        fit_out_of_fold(test, &corpus, changed);
        assert_memory_equal(corpus.out_of_fold + fold_rows, changed + fold_rows, fold_rows * sizeof(float));
        assert_true(corpus.out_of_fold[ROWS - 1] != changed[ROWS - 1]);
        assert_int_equal(isnan(changed[0]) != 0, ordered);
        dictionary_free(&corpus.cells.words);
    }
}

static void a_fold_owes_nothing_to_labels_that_are_not_yet_known(void **state) {
    fixture *test = *state;
    const size_t fold_rows = ROWS / FOLDS;
    corpus corpus;
    float changed[ROWS];
    uint8_t known_in[ROWS];
    draw_corpus(test, 2, false, &corpus);
    for (size_t row = 0; row < ROWS; row++)
        known_in[row] = corpus.fold_of[size_min(row + fold_rows / 2, ROWS - 1)];
    corpus.request.known_in = known_in;
    fit_out_of_fold(test, &corpus, corpus.out_of_fold);
    for (size_t row = fold_rows - fold_rows / 2; row < fold_rows; row++)
        corpus.labels[row] = 1 - corpus.labels[row];
    fit_out_of_fold(test, &corpus, changed);
    assert_memory_equal(corpus.out_of_fold + fold_rows, changed + fold_rows, fold_rows * sizeof(float));
    assert_true(corpus.out_of_fold[2 * fold_rows] != changed[2 * fold_rows]);
    dictionary_free(&corpus.cells.words);
}

static void a_measured_size_is_the_vocabulary_of_all_rows_and_bounds_that_of_some(void **state) {
    fixture *test = *state;
    corpus corpus;
    text_size size;
    draw_corpus(test, 2, false, &corpus);
    expect_ok(test, text_size_measure(&test->ctx, &corpus.cells, corpus.rows, ROWS, &size));
    for (size_t rows = ROWS; rows > 0; rows /= 4) {
        vocabulary fitted;
        size_t cells;
        expect_ok(test, vocabulary_fit(&test->ctx, &corpus.cells, corpus.rows, rows, SIZE_MAX, &fitted, &cells));
        assert_true(rows == ROWS ? fitted.count == size.terms : fitted.count <= size.terms);
        assert_true(rows == ROWS ? cells == size.cells : cells < size.cells);
        vocabulary_free(&fitted);
    }
    dictionary_free(&corpus.cells.words);
}

static void weights_count_but_their_scale_does_not(void **state) {
    fixture *test = *state;
    corpus corpus;
    float scaled[ROWS];
    draw_corpus(test, 2, false, &corpus);
    for (size_t row = 0; row < ROWS; row += 3)
        corpus.labels[row] = 1 - corpus.labels[row], corpus.weights[row] = 20;
    fit_out_of_fold(test, &corpus, corpus.out_of_fold);
    for (size_t row = 0; row < ROWS; row++)
        corpus.weights[row] *= 1024;
    fit_out_of_fold(test, &corpus, scaled);
    assert_memory_equal(corpus.out_of_fold, scaled, sizeof scaled);
    for (size_t row = 0; row < ROWS; row += 3)
        assert_int_equal(scaled[row] > 0, corpus.labels[row]);
    dictionary_free(&corpus.cells.words);
}

static void empty_texts_and_one_class_give_the_prior(void **state) {
    fixture *test = *state;
    corpus corpus;
    draw_corpus(test, 2, false, &corpus);
    memset(corpus.labels, 0, sizeof corpus.labels);
    fit_out_of_fold(test, &corpus, corpus.out_of_fold);
    assert_true(corpus.out_of_fold[0] < -10 && corpus.out_of_fold[0] > -20);
    for (size_t row = 0; row < ROWS; row++) {
        corpus.codes[row] = dictionary_add(&test->ctx, &corpus.cells.words, slice_of(""));
        corpus.labels[row] = (float)(row % 4 == 0);
    }
    fit_out_of_fold(test, &corpus, corpus.out_of_fold);
    expect(fabsf(corpus.out_of_fold[0] - logf(1 / 3.0F)) <= 1e-5, "the margin is %g", corpus.out_of_fold[0]);
    dictionary_free(&corpus.cells.words);
}

static void a_damaged_model_is_refused(void **state) {
    fixture *test = *state;
    static const char *const damaged[][2] = {{"version", "2"},
                                             {"intercepts", "[0, 0]"},
                                             {"intercepts", "[null]"},
                                             {"unit", "0"},
                                             {"terms", "\"0000110800\""},
                                             {"terms", "\"0000110800g\""},
                                             {"terms", "\"00001008000\""},
                                             {"terms", "\"0000110800000001108000\""},
                                             {"terms", "7"}};
    for (size_t i = 0; i < COUNT_OF(damaged); i++) {
        json_t *stored =
            json_pack("{si s[f] sf ss}", "version", 1, "intercepts", 0.0, "unit", 1.0, "terms", "00001108000");
        text_model *model = text_model_from_json(&test->ctx, stored, 1);
        expect_ok(test, model);
        text_model_free(model);
        json_object_set_new(stored, damaged[i][0], json_loads(damaged[i][1], JSON_DECODE_ANY, NULL));
        assert_null(text_model_from_json(&test->ctx, stored, 1));
        expect_failure(test, SNUG_BAD_INPUT, damaged[i][0]);
        json_decref(stored);
    }
}

/* The first two thirds are learnt from, in the planned memory. TF-IDF with logistic regression has an AUC of 0.933. */
static void real_reviews_are_told_apart(void **state) {
    enum { LEARNT = 4000, TESTED = 2000 };
    fixture *test = *state;
    static float labels[LEARNT + TESTED], margins[LEARNT];
    static uint32_t rows[LEARNT + TESTED];
    static uint8_t fold_of[LEARNT];
    phrase path = format_phrase("%s/reviews/app_reviews.csv.gz", real_data());
    const text_list paths = {.items = (char *[]){path.text}, .count = 1};
    table table;
    expect_ok(test, table_read(&test->ctx, &(table_source){.paths = &paths}, &table));
    size_t text_bytes = 0;
    for (uint32_t row = 0; row < LEARNT + TESTED; row++) {
        rows[row] = row;
        labels[row] = (float)table.columns[1].numbers[row];
        text_bytes += row < LEARNT ? column_word(table.columns, row).length : 0;
    }
    test->memory.limit_bytes = test->memory.used_bytes + text_model_fit_bytes(LEARNT, text_size_guess(text_bytes), 1);
    test->memory.limit_reason = "as planned";
    const folded_rows request = {
        .rows = rows, .count = LEARNT, .labels = labels, .class_count = 2, .fold_of = fold_of, .folds = 2};
    text_model *model = text_model_fit(&test->ctx, table.columns, &request, margins);
    expect_ok(test, model && text_model_predict(&test->ctx, model, table.columns, rows + LEARNT, TESTED, margins));
    for (size_t row = 0; row < TESTED; row++)
        margins[row] = 1 / (1 + expf(-margins[row]));
    const dataset truth = {.shape = {.rows = TESTED, .class_count = 2}, .labels = labels + LEARNT};
    const double auc = metric_named("auc")->score(&test->ctx, &(metric_input){.truth = &truth, .predictions = margins});
    expect(auc > 0.933, "the AUC is %.4f", auc);
    text_model_free(model);
    table_free(&table);
}

int main(void) {
    const struct CMUnitTest tests[] = {UNIT_TEST(ngrams_ignore_case_form_and_spacing),
                                       UNIT_TEST(it_learns_and_is_the_same_once_saved),
                                       UNIT_TEST(a_fold_owes_nothing_to_its_own_labels_nor_in_order_to_later_ones),
                                       UNIT_TEST(a_fold_owes_nothing_to_labels_that_are_not_yet_known),
                                       UNIT_TEST(a_measured_size_is_the_vocabulary_of_all_rows_and_bounds_that_of_some),
                                       UNIT_TEST(weights_count_but_their_scale_does_not),
                                       UNIT_TEST(empty_texts_and_one_class_give_the_prior),
                                       UNIT_TEST(a_damaged_model_is_refused),
                                       UNIT_TEST(real_reviews_are_told_apart)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
