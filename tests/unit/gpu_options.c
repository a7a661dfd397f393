/* The lattice and Monte Carlo on a GPU, against the CPU. Usage: gpu_options cuda|opencl PART_OF_NAME COUNT [STEPS] */
#include "option_cases.h"

static char **words;
static option_cases cases;
static case_results wanted, found, pieced;

/* Rounding builds up with the steps. */
static void compare(const char *method, size_t steps, const double tolerances[VALUE_COUNT]) {
    for (size_t i = 0; i < VALUE_COUNT; i++) {
        const double gap = largest_gap(wanted.of[i], found.of[i], cases.list.count);
        print_message("%s, value %zu: within %.1e\n", method, i, gap);
        expect(gap <= tolerances[i] * fmax(1, (double)steps / 1000), "value %zu is out by %g", i, gap);
    }
}

static void check_card(fixture *test, gpu_link *link, size_t count, size_t steps) {
    enum { SMALL_BUDGET_BYTES = 512 };
    for (pricing_method method = METHOD_LATTICE; method <= METHOD_MC; method++) {
        const pricer on_cpu = {&test->ctx, method, steps, 5000, 3, "portable"};
        pricer on_gpu = on_cpu;
        on_gpu.link = link;
        on_gpu.gpu_budget_bytes = SMALL_BUDGET_BYTES;
        draw_cases(test, &cases, count, method == METHOD_LATTICE);
        price_cases(test, on_cpu, &cases, &wanted);
        price_cases(test, on_gpu, &cases, &pieced);
        assert_true(method == METHOD_MC || gpu_peak_bytes(link) <= SMALL_BUDGET_BYTES);
        on_gpu.gpu_budget_bytes = SIZE_MAX;
        price_cases(test, on_gpu, &cases, &found);
        assert_memory_equal(found.of, pieced.of, sizeof found.of);
        compare(method == METHOD_MC ? "Monte Carlo" : "lattice", steps,
                method == METHOD_MC ? (double[VALUE_COUNT]){2e-5} : (double[]){5e-5, 5e-5, 1e-3, 1e-2, 2e-2, 1e-2});
        assert_true(largest_gap(wanted.errors, found.errors, count) < 1e-6);
        if (method == METHOD_MC)
            continue;
        imply_cases(test, on_gpu, &cases, &wanted);
        for (size_t row = 0; row < count; row++)
            expect(wanted.of[VEGA][row] < 0.5 || fabs(wanted.vols[row] - cases.terms[GIVEN][row]) < 1e-3,
                   "row %zu has a volatility of %g, not %g", row, wanted.vols[row], cases.terms[GIVEN][row]);
    }
}

static void options_match_the_cpu(void **state) {
    fixture *test = *state;
    gpu_list list = {0};
    expect_ok(test, gpu_probe(&test->ctx, text_equal(words[1], "cuda") ? API_CUDA : API_OPENCL, &list));
    const gpu *card = list.items;
    while (card < list.items + list.count && !strstr(card->name.text, words[2]))
        card++;
    expect(card < list.items + list.count, "there is no such device");
    gpu_link *link = gpu_connect(&test->ctx, card);
    expect_ok(test, link);
    const size_t count = size_min(MOST_CASES, strtoul(words[3], NULL, 10));
    /* With 601 steps, a level has more nodes than a group has items. */
    check_card(test, link, count, words[4] ? strtoul(words[4], NULL, 10) : 601);
    gpu_disconnect(link);
    gpu_list_free(&list);
    expect_no_oclgrind_complaints();
}

int main(int count, char **given) {
    const struct CMUnitTest tests[] = {UNIT_TEST(options_match_the_cpu)};
    words = given;
    return count >= 4 ? cmocka_run_group_tests(tests, NULL, NULL) : 2;
}
