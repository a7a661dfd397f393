#include "support.h"

#include "base/dictionary.h"

static void count_task(void *argument, size_t index, size_t worker) {
    atomic_size_t *counts = argument;
    atomic_fetch_add(&counts[index], worker < 5 ? 1 : 1000);
}

static void pool_runs_each_task_once(void **state) {
    fixture *test = *state;
    use_threads(test, 5);
    for (size_t round = 0; round < 2000; round++) {
        atomic_size_t counts[40] = {0};
        size_t tasks = draw_below(test, COUNT_OF(counts));
        (round % 2 ? pool_run_affine : pool_run)(test->ctx.pool, tasks, count_task, counts);
        for (size_t i = 0; i < COUNT_OF(counts); i++)
            assert_int_equal(counts[i], i < tasks);
    }
}

static void memory_limit_refuses_and_keeps_the_old_block(void **state) {
    fixture *test = *state;
    test->memory.limit_bytes = 1024;
    test->memory.limit_reason = "the test's limit";
    char *block = copy_text(&test->ctx, "kept");
    assert_false(resize(&test->ctx, &block, 2048, 1));
    expect_failure(test, SNUG_DOES_NOT_FIT, "at least 2.2 KiB, but only 1 KiB may be used (the test's limit)");
    assert_string_equal(block, "kept");
    assert_null(allocate(&test->ctx, SIZE_MAX / 4, 8));
    expect_failure(test, SNUG_DOES_NOT_FIT, "out of memory");
    release(block);
}

static void dictionary_numbers_words_in_order(void **state) {
    fixture *test = *state;
    dictionary words = {0};
    for (size_t pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < 5000; i++)
            assert_int_equal(
                dictionary_add(&test->ctx, &words, slice_of(format_phrase("%0*zu", (int)(i % 20), i).text)), i);
    assert_string_equal(dictionary_word(&words, 45).bytes, "00045");
    assert_int_equal(dictionary_find(&words, slice_of("45")), NO_WORD);
    dictionary_free(&words);
}

static void messages_are_one_clean_line_and_the_first_stands(void **state) {
    fixture *test = *state;
    fail(&test->ctx, SNUG_BAD_INPUT, "cell \"%s\"", "a\nb\033[0m\xff");
    fail(&test->ctx, SNUG_FAILED, "later");
    expect_failure(test, SNUG_BAD_INPUT, "cell \"a b [0m?\"");
}

static void near_miss_suggests_only_what_is_close(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"max_dept", "max_depth"}, {"mxa_bin", "max_bin"}, {"MAX-BIN", "max_bin"}, {"colour", ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        near_miss miss = {.wanted = cases[i][0]};
        near_miss_offer_each(&miss, "max_bin|max_depth|gamma");
        assert_string_equal(miss.best.text, cases[i][1]);
    }
}

static void an_abandoned_write_leaves_the_old_file(void **state) {
    fixture *test = *state;
    file_path path = put_text(test, "kept.txt", "old");
    atomic_file file;
    expect_ok(test,
              atomic_file_open(&test->ctx, &file, path.text) && atomic_file_write(&test->ctx, &file, slice_of("new")));
    assert_false(atomic_file_close(&test->ctx, &file, false));
    assert_false(path_exists(file.temporary.text));
    buffer text = {.ctx = &test->ctx};
    expect_ok(test, read_file(&test->ctx, path.text, &text));
    assert_string_equal(text.bytes, "old");
    buffer_free(&text);
}

/* Saved splits and samples depend on these values. The first is SplitMix64's published first output for seed 0. */
static void random_numbers_never_change(void **state) {
    (void)state;
    assert_int_equal(random_bits(0, 0), 0xe220a8397b1dcdafU);
    assert_int_equal(random_stream(1, RANDOM_SPLIT, 2), 0xe598fbe0f0889a98U);
    assert_int_not_equal(random_stream(1, RANDOM_SPLIT, 2), random_stream(2, RANDOM_SPLIT, 1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        UNIT_TEST(pool_runs_each_task_once),
        UNIT_TEST(memory_limit_refuses_and_keeps_the_old_block),
        UNIT_TEST(dictionary_numbers_words_in_order),
        UNIT_TEST(messages_are_one_clean_line_and_the_first_stands),
        UNIT_TEST(near_miss_suggests_only_what_is_close),
        UNIT_TEST(an_abandoned_write_leaves_the_old_file),
        UNIT_TEST(random_numbers_never_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
