/* The executor and its ledger. */
#include "support.h"

#include "executor/executor.h"

enum { TASKS = 200 };

typedef struct counting {
    atomic_size_t runs[TASKS];
    size_t failing, last_reported;
} counting;

static bool square(context *ctx, void *user, task_call call, buffer *result) {
    counting *counts = user;
    const size_t task = call.task;
    if (task == counts->failing)
        return fail(ctx, SNUG_FAILED, "task %zu broke", task);
    atomic_fetch_add(&counts->runs[task], 1);
    buffer_format(result, "%zu", task * task);
    return true;
}

static void note_progress(void *user, size_t done, size_t earlier) {
    assert_in_range(done, earlier, TASKS);
    ((counting *)user)->last_reported = done;
}

static void each_task_runs_once_across_failures(void **state) {
    fixture *test = *state;
    context *ctx = &test->ctx;
    static counting counts;
    task_list tasks = {TASKS, square, note_progress, &counts};
    json_t *header = json_pack("{si}", "job", 7);
    buffer result = {.ctx = ctx};
    for (size_t attempt = 0; attempt <= 4; attempt++) {
        ledger ledger;
        counts.failing = attempt < 4 ? 40 * attempt + draw_below(test, 40) : TASKS;
        counts.failing += attempt < 4 && atomic_load(&counts.runs[counts.failing]) ? TASKS : 0;
        expect_ok(test, ledger_open(ctx, path_join(test->folder.text, "ledger").text, header, &ledger));
        assert_true(ledger.is_new == (attempt == 0) && json_equal(ledger.header, header));
        const bool finished = executor_run(ctx, &tasks, 1 + attempt, NULL, &ledger);
        assert_int_equal(finished, counts.failing >= TASKS);
        if (!finished)
            expect_failure(test, SNUG_FAILED, format_phrase("task %zu broke", counts.failing).text);
        for (size_t task = 0; attempt == 4 && task < TASKS; task++) {
            expect_ok(test, ledger_get(ctx, &ledger, task, &result));
            assert_string_equal(result.bytes, format_phrase("%zu", task * task).text);
            assert_int_equal(atomic_load(&counts.runs[task]), 1);
        }
        ledger_close(&ledger, false);
    }
    assert_int_equal(counts.last_reported, TASKS);
    buffer_free(&result);
    json_decref(header);
}

int main(void) {
    const struct CMUnitTest tests[] = {UNIT_TEST(each_task_runs_once_across_failures)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
