/* Options for the tests: drawn at random, or saved from QuantLib. */
#ifndef SNUG_TESTS_OPTION_CASES_H
#define SNUG_TESTS_OPTION_CASES_H

#include "support.h"

#include "markets/options.h"

#include <stdio.h>

enum { MOST_CASES = 4000 };

typedef struct option_cases {
    option_list list;
    double terms[TERM_COUNT][MOST_CASES], saved[VALUE_COUNT][MOST_CASES];
} option_cases;

typedef struct case_results {
    double of[VALUE_COUNT][MOST_CASES], errors[MOST_CASES], vols[MOST_CASES];
    unsigned char statuses[MOST_CASES];
} case_results;

static inline void start_cases(option_cases *cases, size_t count, bool american) {
    cases->list = (option_list){count, .all_american = american};
    for (size_t term = 0; term < TERM_COUNT; term++)
        cases->list.terms[term] = cases->terms[term];
}

static inline void set_case(option_cases *cases, size_t row, const double terms[TERM_COUNT]) {
    for (size_t term = 0; term < TERM_COUNT; term++)
        cases->terms[term][row] = terms[term];
}

/* Spots near 40, for up to two years. */
static inline void draw_cases(fixture *test, option_cases *cases, size_t count, bool american) {
    static const double ranges[][2] = {{0, 0}, {30, 50}, {35, 45}, {0.01, 2}, {-0.01, 0.1}, {0, 0.06}, {0.1, 0.7}};
    start_cases(cases, count, american);
    for (size_t row = 0; row < count; row++) {
        for (size_t term = SPOT; term < TERM_COUNT; term++)
            cases->terms[term][row] = ranges[term][0] + draw_unit(test) * (ranges[term][1] - ranges[term][0]);
        cases->terms[SIDE][row] = draw_below(test, 2) ? 1 : -1;
    }
}

static inline void load_cases(fixture *test, option_cases *cases, const char *name, bool american) {
    buffer text = {.ctx = &test->ctx};
    expect_ok(test, read_file(&test->ctx, path_join(path_parent(path_parent(__FILE__).text).text, name).text, &text));
    size_t row = 0;
    for (char *at = strchr(text.bytes, '\n'); at[1]; row++)
        for (size_t i = 0; i < TERM_COUNT + VALUE_COUNT; i++)
            (i < TERM_COUNT ? cases->terms[i] : cases->saved[i - TERM_COUNT])[row] = strtod(at + 1, &at);
    buffer_free(&text);
    expect(row >= 200, "%s has only %zu rows", name, row);
    start_cases(cases, row, american);
}

static inline pricer usual_pricer(fixture *test, pricing_method method) {
    return (pricer){&test->ctx, method, 1024, 20000, 0, "portable"};
}

/* The results start as NaN, so that what an earlier call left in `out` cannot pass for them. */
static inline void price_cases(fixture *test, pricer with, const option_cases *cases, case_results *out) {
    memset(out, 0xff, sizeof *out);
    option_values values = {.errors = out->errors};
    for (size_t i = 0; i < VALUE_COUNT; i++)
        values.of[i] = out->of[i];
    expect_ok(test, options_price(&with, &cases->list, &values));
}

/* From the prices that are in `out`. */
static inline void imply_cases(fixture *test, pricer with, const option_cases *cases, case_results *out) {
    option_list list = cases->list;
    list.terms[GIVEN] = out->of[PRICE];
    expect_ok(test, options_imply(&with, &list, out->vols, out->statuses));
}

static inline double largest_gap(const double *a, const double *b, size_t count) {
    double largest = 0;
    for (size_t row = 0; row < count; row++)
        largest = isnan(a[row] - b[row]) ? INFINITY : fmax(largest, fabs(a[row] - b[row]));
    return largest;
}

#endif
