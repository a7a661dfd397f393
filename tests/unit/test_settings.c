/* The flags in the table of settings. */
#include "support.h"

#include "settings/table.h"

/* Stored runs' identities depend on this list. */
static void only_these_settings_leave_the_result_alone(void **state) {
    (void)state;
    static const char neutral[] =
        "data|db-path|table|sheet|delimiter|header|skip-lines|pad-rows|encoding|decimal|date-order|na|feature-config|"
        "valid|config|set|init-from|n-trials|space|time-limit|device|use-gpu|force-cpu|gpu-id|gpus|mpi|threads|"
        "num-workers|precision|no-mixed-precision|memory|memory-fraction|spill-dir|isa|machine|env|write|out|resume|"
        "resume-from|checkpoint_seconds|micro_batch|recompute";
    for (setting_id id = 0; id < SETTING_COUNT; id++)
        expect(setting_table[id].result_neutral == is_one_of(setting_table[id].name, neutral), "%s",
               setting_table[id].name);
}

static void compare_reads_every_flag_that_it_may_vary(void **state) {
    (void)state;
    for (setting_id id = 0; id < SETTING_COUNT; id++)
        expect(!setting_table[id].can_vary || snug_setting_applies(&setting_table[id], "compare"), "%s",
               setting_table[id].name);
}

int main(void) {
    const struct CMUnitTest tests[] = {UNIT_TEST(only_these_settings_leave_the_result_alone),
                                       UNIT_TEST(compare_reads_every_flag_that_it_may_vary)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
