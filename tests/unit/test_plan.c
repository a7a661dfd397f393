/* How a plan's threads are dealt out, and the notices that it carries. */
#include "support.h"

#include "plan/threads.h"

/* Each fit takes 10 MiB, and each thread 1 MiB more. */
static plan one_thread(const allowance *allowance, bool shares_threads) {
    plan plan = {.threads = 1,
                 .workers = 1,
                 .allowance = *allowance,
                 .learner = {.shares_threads = shares_threads, .shared_bytes = 10 * MIB, .thread_bytes = MIB}};
    plan.allowance.threads = 1;
    return plan;
}

static allowance eight_threads(size_t room_mib) {
    return (allowance){.threads = 8, .budget_bytes = PROGRAM_BYTES + room_mib * MIB};
}

static void expect_dealt(plan plan, size_t workers, size_t threads) {
    assert_int_equal(plan.workers, workers);
    assert_int_equal(plan.threads, threads);
    assert_true(plan_bytes(&plan) <= plan.allowance.budget_bytes);
}

static void one_lane_takes_the_threads_that_fit(void **state) {
    (void)state;
    const allowance ample = eight_threads(100), tight = eight_threads(13);
    plan fit = one_thread(&ample, false);
    expect_dealt(plan_one_lane(&fit, &ample), 1, 8);
    fit = one_thread(&tight, false);
    expect_dealt(plan_one_lane(&fit, &tight), 1, 3);
}

static void many_fits_share_threads_only_if_some_would_idle(void **state) {
    (void)state;
    const allowance ample = eight_threads(100), tight = eight_threads(35);
    plan fit = one_thread(&ample, true);
    expect_dealt(plan_many_fits(&fit, &ample, 16), 8, 8);
    expect_dealt(plan_many_fits(&fit, &ample, 15), 1, 8);
    fit = one_thread(&tight, true);
    expect_dealt(plan_many_fits(&fit, &tight, 16), 1, 8);
    fit = one_thread(&tight, false);
    expect_dealt(plan_many_fits(&fit, &tight, 16), 3, 3);
}

static void trials_get_equal_shares(void **state) {
    (void)state;
    const allowance ample = eight_threads(100), tight = eight_threads(35);
    plan fit = one_thread(&ample, false);
    expect_dealt(plan_many_trials(&fit, &ample, (trial_counts){.total = 30, .at_once = 3}), 3, 6);
    expect_dealt(plan_many_trials(&fit, &ample, (trial_counts){.total = 30, .at_once = 8, .table_bytes = 30 * MIB}), 2,
                 8);
    fit = one_thread(&tight, false);
    expect_dealt(plan_many_trials(&fit, &tight, (trial_counts){.total = 30, .at_once = 8}), 3, 3);
}

static void notices_wait_and_none_is_lost_in_silence(void **state) {
    const fixture *test = *state;
    notice_list held = {0}, heard = {0};
    context planning = notices_context(&test->ctx, &held), user = notices_context(&test->ctx, &heard);
    notice(&planning, "100%% first");
    for (size_t i = 0; i < 6; i++)
        notice(&planning, "%1000s", "long");
    assert_int_equal(held.left_out, 2);
    notices_give(&user, &held);
    assert_string_equal(heard.text, "100% first");
    assert_memory_equal(heard.text, held.text, held.length);
    assert_string_equal(heard.text + held.length, "the plan has 2 more notices");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        UNIT_TEST(one_lane_takes_the_threads_that_fit), UNIT_TEST(many_fits_share_threads_only_if_some_would_idle),
        UNIT_TEST(trials_get_equal_shares), UNIT_TEST(notices_wait_and_none_is_lost_in_silence)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
