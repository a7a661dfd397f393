/* Options as arrays, their values, and how to compute them. Years are of 365 days; rates are continuous, and like
 * volatilities are fractions a year. */
#ifndef SNUG_MARKETS_OPTION_TYPES_H
#define SNUG_MARKETS_OPTION_TYPES_H

#include "base/pool.h"
#include "device/backend.h"

/* The first is 1 for a call and -1 for a put. The last is the volatility when pricing, and otherwise the price. */
typedef enum option_term { SIDE, SPOT, STRIKE, YEARS, RATE, DIVIDEND, GIVEN, TERM_COUNT } option_term;

typedef enum option_value { PRICE, DELTA, GAMMA, VEGA, THETA, RHO, VALUE_COUNT } option_value;

/* The first four are also snug_option_status. */
typedef enum option_status { OK, BELOW_BOUND, ABOVE_BOUND, UNDETERMINED, NO_QUOTE, STATUS_COUNT } option_status;

/* Dividends on set dates, in order. A moment is in days since 1970, UTC. */
typedef struct cash_dividends {
    size_t count;
    double *ex_moments, *amounts;
} cash_dividends;

typedef struct option_list {
    size_t count;
    const double *terms[TERM_COUNT]; /* each [count] */
    const bool *american;            /* [count]; if NULL, `all_american` says */
    bool all_american;
    cash_dividends dividends;
    const double *quoted_at; /* [count] moments; read only if there are dividends */
} option_list;

/* Each is [count]. The Greeks may all be NULL, as may `errors`, which is 0 but for Monte Carlo. */
typedef struct option_values {
    double *of[VALUE_COUNT];
    double *errors;
} option_values;

typedef enum pricing_method { METHOD_AUTO, METHOD_ANALYTIC, METHOD_LATTICE, METHOD_MC, METHOD_BOUNDARY } pricing_method;

/* How to compute. On the CPU, neither the kernels nor the threads change a bit of any result. */
typedef struct pricer {
    context *ctx;
    pricing_method method;
    size_t steps, paths;
    uint64_t seed;
    const char *kernels;
    gpu_link *link; /* NULL for the CPU */
    size_t gpu_budget_bytes;
    bool prefers_lattice; /* `auto` takes it over the boundary method, as --steps or a named GPU asks */
} pricer;

/* The Monte Carlo paths that are really drawn: whole batches of them. */
size_t options_paths(const pricer *pricer);

#endif
