/* What the boundary method, the lattice, Monte Carlo and the search for implied volatility share. */
#ifndef SNUG_MARKETS_NUMERICAL_H
#define SNUG_MARKETS_NUMERICAL_H

#include "markets/kernel_set.h"

/* The rows that a method is handed at a time, which bounds its memory. */
enum { BLOCK_ROWS = 2048 };

/* Dividends on set dates are escrowed: `spot` is the share's price less `escrow`, their present value. */
typedef struct option {
    double side, spot, strike, years, rate, dividend, given;
    bool american;
    size_t row;
    cash_dividends dividends; /* those before its expiry */
    double quoted_at, escrow;
} option;

option option_at(const option_list *list, size_t row);

/* The years until one of its dividends. */
static inline double dividend_years(const option *option, size_t index) {
    return (option->dividends.ex_moments[index] - option->quoted_at) / 365;
}

/* The present value of one of its dividends. */
static inline double dividend_value(const option *option, size_t index) {
    return option->dividends.amounts[index] * exp(-option->rate * dividend_years(option, index));
}

/* Below this total volatility a lattice's nodes crowd too close for differences, and the spot is as good as certain. */
static inline bool has_zero_vol(const option *option) {
    return option->given * sqrt(option->years) < 1e-5;
}

/* What exercising it now would pay; 0 for a European option. */
static inline double intrinsic_value(const option *option) {
    return option->american ? fmax(0, option->side * (option->spot + option->escrow - option->strike)) : 0;
}

/* An option is worth this many of its unit put. */
static inline double put_scale(const option *option) {
    return option->side > 0 ? option->spot : option->strike;
}

/* For a step of so many years. */
static inline unit_put put_of(const option *option, double years) {
    const bool call = option->side > 0;
    return (unit_put){.spot = (call ? option->strike : option->spot) / put_scale(option),
                      .spread = option->given * sqrt(years),
                      .rate = (call ? option->dividend : option->rate) * years,
                      .dividend = (call ? option->rate : option->dividend) * years,
                      .key = option->american,
                      .is_call = call};
}

/* How far rounding may move a unit put's value. */
static inline double lattice_rounding(const pricer *pricer) {
    return pricer->link ? 5e-7 : 2e-14;
}

/* Values unit puts on the pricer's device. `steps` is 0 for paths. */
bool value_puts(const pricer *pricer, unit_put *puts, size_t count, size_t steps);

/* Values one option as European, by the formula. */
void value_european(const option *option, double values[VALUE_COUNT]);
/* Values one option at zero volatility. */
void value_at_zero_vol(const option *option, double values[VALUE_COUNT]);

/* Values one option that is exercised now. */
void value_exercised(const option *option, double values[VALUE_COUNT]);
/* Theta from the price, delta and gamma, by the Black-Scholes equation. More time never hurts an American option. */
double theta_by_equation(const option *option, const double values[VALUE_COUNT]);
/* Writes those of the values that `out` has room for, to the option's `row`. */
void store_values(const option *option, const double values[VALUE_COUNT], const option_values *out);

/* A method takes at most BLOCK_ROWS usable options, and writes to each one's `row`. */
typedef bool block_pricer(const pricer *pricer, const option *options, size_t count, const option_values *out);
block_pricer lattice_price, monte_carlo_price, boundary_price;

/* What keeps an American option from the boundary method, as a phrase; NULL if nothing does. */
const char *boundary_obstacle(const option *option, bool knows_vol);

/* Finds the volatilities at which `method` gives the options' prices. `vols` comes with the formula's answers. */
bool search_vols(const pricer *pricer, block_pricer *method, const option *options, size_t count, double *vols,
                 unsigned char *statuses);

#endif
