#include "markets/numerical.h"

#include "base/memory.h"

#include <string.h>

static void escrow_dividends(const cash_dividends *all, option *option) {
    size_t first = 0;
    while (first < all->count && all->ex_moments[first] <= option->quoted_at)
        first++;
    option->dividends = (cash_dividends){.ex_moments = all->ex_moments + first, .amounts = all->amounts + first};
    /* A dividend at the very moment of expiry counts, however the years were rounded. */
    for (size_t i = 0; first + i < all->count && dividend_years(option, i) <= option->years + 1e-9; i++) {
        option->escrow += dividend_value(option, i);
        option->dividends.count++;
    }
    option->spot -= isnan(option->quoted_at) ? NAN : option->escrow;
}

option option_at(const option_list *list, size_t row) {
    const double *const *terms = list->terms;
    option out = {.side = terms[SIDE][row],
                  .spot = terms[SPOT][row],
                  .strike = terms[STRIKE][row],
                  .years = terms[YEARS][row],
                  .rate = terms[RATE][row],
                  .dividend = terms[DIVIDEND][row],
                  .given = terms[GIVEN][row],
                  .american = list->american ? list->american[row] : list->all_american,
                  .row = row};
    if (list->dividends.count > 0) {
        out.quoted_at = list->quoted_at[row];
        escrow_dividends(&list->dividends, &out);
    }
    return out;
}

typedef struct put_batch {
    context *ctx;
    const market_kernels *kernels;
    unit_put *puts;
    size_t count, steps;
    double *scratch; /* [workers, lattice_scratch_doubles] */
} put_batch;

static void value_some(void *argument, size_t index, size_t worker) {
    const put_batch *batch = argument;
    const range some = range_chunk(batch->count, WIDEST_LANES, index);
    if (!keep_going(batch->ctx))
        return;
    if (batch->steps)
        batch->kernels->lattice(batch->puts + some.begin, some.end - some.begin, batch->steps,
                                batch->scratch + worker * lattice_scratch_doubles(batch->steps));
    else
        batch->kernels->paths(batch->puts + some.begin, some.end - some.begin);
}

bool value_puts(const pricer *pricer, unit_put *puts, size_t count, size_t steps) {
    context *ctx = pricer->ctx;
    if (pricer->link)
        return gpu_value_puts(ctx, pricer->link, pricer->gpu_budget_bytes, puts, count, steps);
    put_batch batch = {
        .ctx = ctx, .kernels = market_kernels_named(pricer->kernels), .puts = puts, .count = count, .steps = steps};
    if (resize(ctx, &batch.scratch, pool_size(ctx->pool) * lattice_scratch_doubles(steps), sizeof(double)))
        pool_run(ctx->pool, divide_up(count, WIDEST_LANES), value_some, &batch);
    release(batch.scratch);
    return succeeded(ctx);
}

/* Adds to theta and rho what they owe to the escrow, which moves with the time and the rate. */
static void add_escrow_greeks(const option *option, double values[VALUE_COUNT]) {
    for (size_t i = 0; i < option->dividends.count; i++) {
        const double exposure = values[DELTA] * dividend_value(option, i);
        values[THETA] -= exposure * option->rate;
        values[RHO] += exposure * dividend_years(option, i);
    }
}

void value_european(const option *option, double values[VALUE_COUNT]) {
    const option_list one = {.count = 1,
                             .terms = {&option->side, &option->spot, &option->strike, &option->years, &option->rate,
                                       &option->dividend, &option->given}};
    option_values out = {0};
    for (size_t i = 0; i < VALUE_COUNT; i++)
        out.of[i] = &values[i];
    market_portable.formula(&one, (range){0, 1}, &out);
    add_escrow_greeks(option, values);
}

void value_exercised(const option *option, double values[VALUE_COUNT]) {
    for (size_t i = 0; i < VALUE_COUNT; i++)
        values[i] = 0;
    values[PRICE] = intrinsic_value(option);
    values[DELTA] = option->side;
}

double theta_by_equation(const option *option, const double values[VALUE_COUNT]) {
    const double theta = option->rate * values[PRICE] -
                         (option->rate - option->dividend) * option->spot * values[DELTA] -
                         0.5 * option->given * option->given * option->spot * option->spot * values[GAMMA] -
                         option->rate * option->escrow * values[DELTA];
    return option->american ? fmin(0, theta) : theta;
}

void store_values(const option *option, const double values[VALUE_COUNT], const option_values *out) {
    for (size_t i = 0; i < VALUE_COUNT && out->of[i]; i++)
        out->of[i][option->row] = values[i];
}

/* Takes the values of exercising after so many years and dividends, if that pays more than `values`. */
static void try_exercise(option certain, double years, size_t dividends_paid, double values[VALUE_COUNT]) {
    double sooner[VALUE_COUNT];
    for (size_t i = dividends_paid; i < certain.dividends.count; i++)
        certain.spot += dividend_value(&certain, i) * exp(certain.dividend * years);
    certain.dividends.count = dividends_paid;
    certain.years = years;
    value_european(&certain, sooner);
    if (sooner[PRICE] > values[PRICE])
        memcpy(values, sooner, sizeof sooner);
}

/* The best time to exercise is now, at expiry, on either side of a dividend's date, or when the interest on the strike
 * equals the dividend yield. */
void value_at_zero_vol(const option *option, double values[VALUE_COUNT]) {
    const double balanced =
        log(option->rate * option->strike / (option->dividend * option->spot)) / (option->rate - option->dividend);
    struct option certain = *option;
    certain.given = 0;
    value_european(&certain, values);
    if (!option->american)
        return;
    size_t paid_when_balanced = 0;
    for (size_t i = 0; i < option->dividends.count; i++) {
        try_exercise(certain, dividend_years(option, i), i, values);
        try_exercise(certain, dividend_years(option, i), i + 1, values);
        paid_when_balanced += dividend_years(option, i) <= balanced;
    }
    const double at_set_date = values[PRICE];
    if (option->years > 0)
        try_exercise(certain, 0, 0, values);
    if (balanced < option->years)
        try_exercise(certain, balanced, paid_when_balanced, values);
    if (values[PRICE] > at_set_date)
        values[THETA] = 0;
}
