/* Prices, Greeks and implied volatilities of arrays of options, by the Black-Scholes formula, the exercise boundary,
 * a binomial lattice or Monte Carlo. */
#ifndef SNUG_MARKETS_OPTIONS_H
#define SNUG_MARKETS_OPTIONS_H

#include "markets/option_types.h"

/* Prices each option, with NaN for a row whose terms make no sense. Fails if the method cannot price an American
 * option, as does options_imply. */
bool options_price(const pricer *pricer, const option_list *list, const option_values *out);
/* Finds each implied volatility. It is NaN unless its status, an option_status, is OK. */
bool options_imply(const pricer *pricer, const option_list *list, double *vols, unsigned char *statuses);

/* How many rows each numerical method would take. */
typedef struct method_tally {
    size_t boundary, lattice, paths;
    const char *obstacle; /* what keeps the first such row from the boundary method; or NULL */
} method_tally;

/* Counts them for options_price, or if it `implies`, for options_imply. */
method_tally options_tally(const pricer *pricer, const option_list *list, bool implies);
/* Says how the rows would be priced, to follow "method: ". */
phrase options_describe_method(const pricer *pricer, const option_list *list);

/* The present value of the dividends on set dates that fall before that row's expiry. */
double cash_dividends_value(const option_list *list, size_t row);
/* The most of them that fall before any one row's expiry. */
size_t cash_dividends_most(const option_list *list);

/* The lattice nodes, or the paths, that one price of each row takes. `implies` is as for options_tally. */
double options_work(const pricer *pricer, const option_list *list, bool implies);

/* The risk-neutral probability of ending in the money. */
double option_itm_probability(const option_list *list, size_t row);

#endif
