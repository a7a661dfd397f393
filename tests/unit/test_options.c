/* Option prices, Greeks and implied volatilities on the CPU. */
#include "option_cases.h"

#include "machine/machine.h"
#include "settings/table.h"

static option_cases cases;
static case_results found, other;

static void expect_saved_values(const char *name, const double tolerances[VALUE_COUNT]) {
    for (size_t i = 0; i < VALUE_COUNT; i++) {
        const double gap = largest_gap(found.of[i], cases.saved[i], cases.list.count);
        print_message("%s, value %zu: within %.1e\n", name, i, gap);
        expect(gap < tolerances[i], "value %zu is out by %g", i, gap);
    }
}

static void european_values_match_quantlib(void **state) {
    load_cases(*state, &cases, "markets/european.csv", false);
    price_cases(*state, usual_pricer(*state, METHOD_AUTO), &cases, &found);
    expect_saved_values("European", (double[]){1e-10, 1e-10, 1e-10, 1e-10, 1e-10, 1e-10});
}

/* QuantLib's Greeks are differences of its prices, and the coarser of the two. */
static void american_values_match_quantlib(void **state) {
    load_cases(*state, &cases, "markets/american.csv", true);
    use_threads(*state, 2);
    price_cases(*state, usual_pricer(*state, METHOD_AUTO), &cases, &found);
    expect_saved_values("the boundary", (double[]){1e-6, 1e-4, 1e-4, 5e-3, 0.1, 5e-3});
    pricer with = usual_pricer(*state, METHOD_LATTICE);
    with.steps = strtoul(setting_table[SET_STEPS].fallback, NULL, 10);
    price_cases(*state, with, &cases, &found);
    expect_saved_values("the lattice", (double[]){1e-3, 1e-3, 2e-3, 0.1, 0.1, 0.2});
}

/* Rates of zero, tiny ones, equal ones and negative ones each take the boundary's guess and its limit another way. */
static void the_boundary_agrees_with_the_lattice_at_any_rates(void **state) {
    enum { COUNT = 300 };
    static const double rates[] = {-0.02, 0, 1e-9, 1e-4, 0.03, 0.0301, 0.15};
    fixture *test = *state;
    draw_cases(test, &cases, COUNT, true);
    for (size_t row = 0; row < COUNT; row++) {
        cases.terms[RATE][row] = rates[draw_below(test, COUNT_OF(rates))];
        cases.terms[DIVIDEND][row] = rates[draw_below(test, COUNT_OF(rates))];
    }
    price_cases(test, usual_pricer(test, METHOD_BOUNDARY), &cases, &found);
    price_cases(test, usual_pricer(test, METHOD_LATTICE), &cases, &other);
    static const double tolerances[] = {5e-3, 1e-2};
    for (size_t i = PRICE; i <= DELTA; i++)
        expect(largest_gap(found.of[i], other.of[i], COUNT) < tolerances[i], "value %zu is out by %g", i,
               largest_gap(found.of[i], other.of[i], COUNT));
}

static void a_european_lattice_gives_the_formula(void **state) {
    static const double tolerances[] = {2e-4, 2e-5, 2e-5, 1e-2, 1e-3, 1e-2};
    draw_cases(*state, &cases, 60, false);
    price_cases(*state, usual_pricer(*state, METHOD_ANALYTIC), &cases, &found);
    price_cases(*state, usual_pricer(*state, METHOD_LATTICE), &cases, &other);
    for (size_t i = 0; i < VALUE_COUNT; i++)
        expect(largest_gap(found.of[i], other.of[i], 60) < tolerances[i], "value %zu is out by %g", i,
               largest_gap(found.of[i], other.of[i], 60));
}

/* Any price that clearly moves with the volatility must give it back, and no other may give a wrong one. */
static double round_trip(fixture *test) {
    double worst = 0;
    price_cases(test, usual_pricer(test, METHOD_AUTO), &cases, &found);
    imply_cases(test, usual_pricer(test, METHOD_AUTO), &cases, &found);
    for (size_t row = 0; row < cases.list.count; row++) {
        const bool clear = found.of[VEGA][row] > (cases.list.all_american ? 1e-2 : 1e-5) * cases.terms[SPOT][row];
        const double miss = fabs(found.vols[row] - cases.terms[GIVEN][row]);
        expect(found.statuses[row] == OK ? miss < 1e-8 : !clear && isnan(miss) && found.statuses[row] != BELOW_BOUND,
               "row %zu has status %d and a volatility of %.12g, not %.12g", row, found.statuses[row], found.vols[row],
               cases.terms[GIVEN][row]);
        worst = fmax(worst, miss);
    }
    return worst;
}

static void implied_volatility_makes_a_round_trip(void **state) {
    fixture *test = *state;
    double worst = 0;
    for (size_t trial = 0; trial < 25; trial++) {
        draw_cases(test, &cases, MOST_CASES, false);
        for (size_t row = 0; row < MOST_CASES; row++) {
            cases.terms[STRIKE][row] = cases.terms[SPOT][row] * exp(pow(3 * draw_unit(test) - 1.5, 3));
            cases.terms[YEARS][row] = exp(13 * draw_unit(test) - 10);
            cases.terms[GIVEN][row] = exp(7 * draw_unit(test) - 5);
        }
        worst = fmax(worst, round_trip(test));
    }
    draw_cases(test, &cases, 80, true);
    const double worst_american = round_trip(test);
    print_message("round trips: European within %.1e, American within %.1e\n", worst, worst_american);
}

static void prices_outside_the_bounds_are_named(void **state) {
    static const double rows[][TERM_COUNT + 2] = {/* The last two are the European and the American status. */
                                                  {1, 100, 50, 1, 0.05, 0, 51, BELOW_BOUND, BELOW_BOUND},
                                                  {1, 100, 50, 1, 0.05, 0, 101, ABOVE_BOUND, ABOVE_BOUND},
                                                  {1, 100, 50, 1, 0.05, 0, 53, OK, OK},
                                                  {-1, 50, 100, 1, 0.05, 0, 48, OK, BELOW_BOUND},
                                                  {-1, 50, 100, 1, 0.05, 0, 50, OK, UNDETERMINED},
                                                  {-1, 50, 100, 1, 0.05, 0, 96, ABOVE_BOUND, OK},
                                                  {1, 100, 90, 0, 0.05, 0, 10, UNDETERMINED, UNDETERMINED},
                                                  {-1, 100, 90, 1, 0.05, 0, 0, UNDETERMINED, UNDETERMINED},
                                                  {-1, 100, 90, 1, 0.05, 0, -1, BELOW_BOUND, BELOW_BOUND},
                                                  {-1, 100, 90, 1, 0.05, 0, NAN, UNDETERMINED, UNDETERMINED},
                                                  {0, 100, 90, 1, 0.05, 0, 5, UNDETERMINED, UNDETERMINED},
                                                  {-1, 100, 90, -1, 0.05, 0, 5, UNDETERMINED, UNDETERMINED}};
    for (size_t american = 0; american < 2; american++) {
        start_cases(&cases, COUNT_OF(rows), american);
        for (size_t row = 0; row < COUNT_OF(rows); row++) {
            set_case(&cases, row, rows[row]);
            found.of[PRICE][row] = rows[row][GIVEN];
        }
        imply_cases(*state, usual_pricer(*state, METHOD_AUTO), &cases, &found);
        for (size_t row = 0; row < COUNT_OF(rows); row++)
            expect(found.statuses[row] == rows[row][TERM_COUNT + american], "row %zu, style %zu: status %d", row,
                   american, found.statuses[row]);
    }
}

static void no_time_or_no_volatility_gives_the_limit(void **state) {
    const double rows[][TERM_COUNT + 2] = {/* The last two are the European and the American price. */
                                           {1, 110, 100, 0, 0.05, 0, 0.2, 10, 10},
                                           {-1, 110, 100, 0, 0.05, 0, 0.2, 0, 0},
                                           {-1, 100, 100, 0, 0.05, 0, 0.2, 0, 0},
                                           {1, 100, 100, 1, 0.05, 0, 0, 100 - 100 * exp(-0.05), 100 - 100 * exp(-0.05)},
                                           {-1, 80, 100, 1, 0.05, 0, 0, 100 * exp(-0.05) - 80, 20},
                                           {-1, 100, 100, 30, 0.05, 0.1, 0, 100 * (exp(-1.5) - exp(-3)), 25}};
    for (size_t american = 0; american < 2; american++) {
        start_cases(&cases, COUNT_OF(rows), american);
        for (size_t row = 0; row < COUNT_OF(rows); row++)
            set_case(&cases, row, rows[row]);
        for (pricing_method method = METHOD_AUTO; method <= (american ? METHOD_AUTO : METHOD_MC); method++) {
            price_cases(*state, usual_pricer(*state, method), &cases, &found);
            for (size_t i = 0; i < COUNT_OF(rows) * VALUE_COUNT; i++)
                assert_true(isfinite(found.of[i % VALUE_COUNT][i / VALUE_COUNT]));
            for (size_t row = 0; row < COUNT_OF(rows); row++)
                expect(fabs(found.of[PRICE][row] - rows[row][TERM_COUNT + american]) < 1e-11, "row %zu is %.15g", row,
                       found.of[PRICE][row]);
            assert_true(found.of[DELTA][0] == 1 && found.of[DELTA][1] == 0 && found.of[GAMMA][0] == 0);
        }
    }
}

static void theta_is_zero_at_expiry(void **state) {
    for (int american = 0; american < 2; american++) {
        start_cases(&cases, 2, american);
        set_case(&cases, 0, (double[]){-1, 90, 100, 0, 0.05, 0, 0.2});
        set_case(&cases, 1, (double[]){1, 110, 100, 0, 0.05, 0.01, 0.2});
        price_cases(*state, usual_pricer(*state, METHOD_AUTO), &cases, &found);
        for (size_t row = 0; row < 2; row++)
            expect(found.of[PRICE][row] == 10 && found.of[THETA][row] == 0, "theta %g", found.of[THETA][row]);
    }
}

static void wild_terms_give_a_bounded_price_or_none(void **state) {
    static const double wild[] = {0, -1, 1e-300, 1e-9, 5, 300, 1e29, 1e300, INFINITY, NAN};
    fixture *test = *state;
    for (pricing_method method = METHOD_AUTO; method <= METHOD_MC; method++) {
        pricer with = {&test->ctx, method, 32, 1, 0, "portable"};
        draw_cases(test, &cases, 1000, method == METHOD_AUTO);
        for (size_t i = 0; i < 2000; i++)
            cases.terms[draw_below(test, TERM_COUNT)][i / 2] = wild[draw_below(test, COUNT_OF(wild))];
        price_cases(test, with, &cases, &found);
        imply_cases(test, with, &cases, &found);
        for (size_t row = 0; row < 1000; row++) {
            expect(!(found.of[PRICE][row] < 0) && !isinf(found.of[PRICE][row]), "row %zu is %g", row,
                   found.of[PRICE][row]);
            assert_int_equal(found.statuses[row] == OK, found.vols[row] > 0);
        }
    }
}

static void monte_carlo_errors_are_as_large_as_stated(void **state) {
    enum { COUNT = 400 };
    draw_cases(*state, &cases, COUNT, false);
    price_cases(*state, usual_pricer(*state, METHOD_ANALYTIC), &cases, &other);
    price_cases(*state, usual_pricer(*state, METHOD_MC), &cases, &found);
    double sum = 0, squares = 0, count = 0;
    for (size_t row = 0; row < COUNT; row++) {
        const double score = (found.of[PRICE][row] - other.of[PRICE][row]) / found.errors[row];
        if (other.of[PRICE][row] < 0.05)
            continue;
        sum += score;
        squares += score * score;
        count++;
    }
    expect(count > 300 && fabs(sum / count) < 0.2 && fabs(sqrt(squares / count) - 1) < 0.12, "mean %g, spread %g",
           sum / count, sqrt(squares / count));
}

static void kernels_and_threads_change_no_bit(void **state) {
    static const char *const sets[] = {"portable", "avx2", "avx512"};
    fixture *test = *state;
    machine host;
    system_info facts = machine_capture();
    expect_ok(test, machine_describe(&test->ctx, &facts, &host));
    for (pricing_method method = METHOD_AUTO; method <= METHOD_MC; method++) {
        draw_cases(test, &cases, method == METHOD_ANALYTIC ? MOST_CASES - 1 : 37, method == METHOD_AUTO);
        for (size_t i = 0; i < COUNT_OF(sets) && (i == 0 || machine_has(&host, sets[i])); i++) {
            const pricer with = {&test->ctx, method, 101, 9000, 7, sets[i]};
            use_threads(test, i + 1);
            price_cases(test, with, &cases, &found);
            imply_cases(test, with, &cases, &found);
            if (i == 0)
                other = found;
            assert_memory_equal(&found, &other, sizeof found);
        }
    }
}

static void monte_carlo_refuses_american_puts(void **state) {
    fixture *test = *state;
    const pricer with = usual_pricer(test, METHOD_MC);
    start_cases(&cases, 1, true);
    set_case(&cases, 0, (double[]){-1, 36, 40, 1, 0.06, 0, 0.2});
    assert_false(options_price(&with, &cases.list, &(option_values){{found.of[PRICE]}}));
    expect_failure(test, SNUG_BAD_INPUT, "--method mc cannot price American options");
}

int main(void) {
    const struct CMUnitTest tests[] = {UNIT_TEST(european_values_match_quantlib),
                                       UNIT_TEST(american_values_match_quantlib),
                                       UNIT_TEST(the_boundary_agrees_with_the_lattice_at_any_rates),
                                       UNIT_TEST(a_european_lattice_gives_the_formula),
                                       UNIT_TEST(implied_volatility_makes_a_round_trip),
                                       UNIT_TEST(prices_outside_the_bounds_are_named),
                                       UNIT_TEST(no_time_or_no_volatility_gives_the_limit),
                                       UNIT_TEST(theta_is_zero_at_expiry),
                                       UNIT_TEST(wild_terms_give_a_bounded_price_or_none),
                                       UNIT_TEST(monte_carlo_errors_are_as_large_as_stated),
                                       UNIT_TEST(kernels_and_threads_change_no_bit),
                                       UNIT_TEST(monte_carlo_refuses_american_puts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
