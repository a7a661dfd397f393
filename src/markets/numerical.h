/* What the lattice, Monte Carlo and the search for a lattice's implied volatility share. */
#ifndef SNUG_MARKETS_NUMERICAL_H
#define SNUG_MARKETS_NUMERICAL_H

#include "markets/kernel_set.h"

/* The rows that a method is handed at a time, which bounds its memory. */
enum { BLOCK_ROWS = 2048 };

typedef struct option {
    double side, spot, strike, years, rate, dividend, given;
    bool american;
    size_t row;
} option;

static inline option option_at(const option_list *list, size_t row) {
    const double *const *terms = list->terms;
    return (option){terms[SIDE][row],
                    terms[SPOT][row],
                    terms[STRIKE][row],
                    terms[YEARS][row],
                    terms[RATE][row],
                    terms[DIVIDEND][row],
                    terms[GIVEN][row],
                    list->american ? list->american[row] : list->all_american,
                    row};
}

/* An option is worth this many of its unit put. */
static inline double put_scale(const option *of) {
    return of->side > 0 ? of->spot : of->strike;
}

/* For a step of so many years. */
static inline unit_put put_of(const option *of, double years) {
    const bool call = of->side > 0;
    return (unit_put){(call ? of->strike : of->spot) / put_scale(of), of->given * sqrt(years),
                      (call ? of->dividend : of->rate) * years, (call ? of->rate : of->dividend) * years, of->american};
}

/* How far rounding may move a unit put's value. */
static inline double lattice_rounding(const pricer *with) {
    return with->link ? 5e-7 : 2e-14;
}

/* On the pricer's device. `steps` is 0 for paths. */
bool value_puts(const pricer *with, unit_put *puts, size_t count, size_t steps);

/* By the formula. */
void value_european(const option *of, double values[VALUE_COUNT]);
/* With no volatility. */
void value_certain(const option *of, double values[VALUE_COUNT]);

/* These take at most BLOCK_ROWS usable options, and write to each one's `row`. */
bool lattice_price(const pricer *with, const option *options, size_t count, const option_values *out);
bool sample_price(const pricer *with, const option *options, size_t count, const option_values *out);
/* `vols` comes with the formula's answers. */
bool lattice_imply(const pricer *with, const option *options, size_t count, double *vols, unsigned char *statuses);

#endif
