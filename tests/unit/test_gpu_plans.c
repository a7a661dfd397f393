/* What a GPU's plan keeps to when it resumes or shrinks, and the pace of the host's waits. */
#include "support.h"

#include "nets/pace.h"
#include "plan/planner.h"
#include "plan/resume.h"

static const size_t ROW_BYTES = (size_t)100 << 20;

/* A GPU can index this many of the net's rows. */
enum { INDEXED_ROWS = 100, BATCH_SIZE = 400 };

static plan plan_on_card(fixture *test, size_t card_bytes, size_t data_bytes, size_t recomputed_row_bytes) {
    const size_t row_cells = GPU_MOST_CELLS / INDEXED_ROWS;
    const learner_needs needs = {.engine = "test",
                                 .runs_ops = true,
                                 .batches = {.batch_size = BATCH_SIZE, .row_bytes = {ROW_BYTES, recomputed_row_bytes}},
                                 .row_cells = {row_cells, row_cells},
                                 .data_bytes = data_bytes,
                                 .staged_row_bytes = MIB};
    const gpu card = {.name = {"A100"}, .memory_bytes = card_bytes, .free_bytes = card_bytes};
    const placement where = {.device = {.on_gpu = true, .card = card, .count = 1}};
    const allowance allowed = {.threads = 1, .kernels = "portable", .budget_bytes = 8 * GIB, .host_bytes = 8 * GIB};
    settings settings;
    plan made;
    expect_ok(test, settings_resolve(&test->ctx, &(entry_list){0}, &settings));
    expect_ok(test, plan_make(&test->ctx, &allowed, &settings, &where, &needs, &(job_needs){0}, &made));
    settings_free(&settings);
    return made;
}

/* Resumes from a plan that is the same but for its micro-batch. An old one does not name its kernels. */
static void resume(fixture *test, plan *plan, size_t micro_batch, bool is_old) {
    json_t *saved = plan_to_json(&test->ctx, plan);
    expect_ok(test, json_put(&test->ctx, saved, "micro_batch", json_from_size(micro_batch)));
    if (is_old)
        assert_int_equal(json_object_del(saved, "gpu_kernels"), 0);
    *plan = plan_resume(plan, &(machine){0}, saved);
    notices_give(&test->ctx, &plan->notices);
    json_decref(saved);
}

static void a_saved_micro_batch_is_kept_only_if_it_can_be_indexed(void **state) {
    fixture *test = *state;
    plan plan = plan_on_card(test, 80 * GIB, GIB, ROW_BYTES);
    assert_int_equal(plan.split.micro_batch, INDEXED_ROWS);
    resume(test, &plan, INDEXED_ROWS - 1, false);
    assert_int_equal(plan.split.micro_batch, INDEXED_ROWS - 1);
    assert_string_equal(test->notices, "");
    resume(test, &plan, INDEXED_ROWS + 1, false);
    assert_int_equal(plan.split.micro_batch, INDEXED_ROWS - 1);
    expect_text(test->notices, "the saved plan no longer fits");
}

static void the_data_makes_way_for_a_saved_micro_batch(void **state) {
    fixture *test = *state;
    plan plan = plan_on_card(test, 16 * GIB, 6 * GIB, ROW_BYTES);
    assert_false(plan.staged);
    assert_in_range(plan.split.micro_batch, INDEXED_ROWS / 2, INDEXED_ROWS - 1);
    resume(test, &plan, INDEXED_ROWS, false);
    assert_true(plan.staged);
    assert_int_equal(plan.split.micro_batch, INDEXED_ROWS);
    assert_true(plan_gpu_bytes(&plan) <= plan.gpu_budget_bytes);
    assert_string_equal(test->notices, "");
}

static void a_plan_from_other_kernels_resumes_with_a_notice(void **state) {
    fixture *test = *state;
    plan plan = plan_on_card(test, 80 * GIB, GIB, ROW_BYTES);
    resume(test, &plan, 7, true);
    assert_int_equal(plan.split.micro_batch, 7);
    expect_text(test->notices, "with other GPU kernels");
}

static void a_large_store_goes_first_when_memory_runs_short(void **state) {
    plan plan = plan_on_card(*state, 80 * GIB, 40 * GIB, ROW_BYTES);
    assert_false(plan.staged);
    assert_true(plan_shrink(&plan, &plan));
    assert_true(plan.staged);
    assert_int_equal(plan.split.micro_batch, INDEXED_ROWS);
    assert_true(plan_shrink(&plan, &plan));
    assert_int_equal(plan.split.micro_batch, INDEXED_ROWS / 2);
}

static void the_data_is_staged_if_it_would_slow_the_step(void **state) {
    expect_text(plan_on_card(*state, 16 * GIB, 20 * GIB, ROW_BYTES).staging_reason, "does not fit");
    expect_text(plan_on_card(*state, 16 * GIB, 11 * GIB, ROW_BYTES).staging_reason, "halve the micro-batch");
    expect_text(plan_on_card(*state, 16 * GIB, 11 * GIB, ROW_BYTES / 4).staging_reason, "only to recompute");
}

static void waits_are_rare_and_never_far_apart(void **state) {
    (void)state;
    static const double step_seconds[] = {5e-5, 1e-3, 1e-2, 0.05, 0.4, 5};
    for (size_t i = 0; i < COUNT_OF(step_seconds); i++) {
        const double each = step_seconds[i];
        pace turns = {0};
        assert_int_equal(pace_steps(&turns), 1);
        pace_note(&turns, 1, false, 0.7 + each); /* the first loads the kernels */
        for (size_t turn = 0; turn < 4; turn++) {
            const size_t steps = pace_steps(&turns);
            assert_true(steps == 1 || (double)steps * each <= 1);
            assert_true(turn == 0 || each > 0.05 || steps >= 10);
            pace_note(&turns, steps, false, (double)steps * each + 2e-5);
        }
        const size_t settled = pace_steps(&turns);
        pace_note(&turns, 1, true, each / 1000); /* an epoch's last batch, of one row */
        assert_int_equal(pace_steps(&turns), settled);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {UNIT_TEST(a_saved_micro_batch_is_kept_only_if_it_can_be_indexed),
                                       UNIT_TEST(the_data_makes_way_for_a_saved_micro_batch),
                                       UNIT_TEST(a_plan_from_other_kernels_resumes_with_a_notice),
                                       UNIT_TEST(a_large_store_goes_first_when_memory_runs_short),
                                       UNIT_TEST(the_data_is_staged_if_it_would_slow_the_step),
                                       UNIT_TEST(waits_are_rare_and_never_far_apart)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
