/* The wheel: selling puts against cash, and calls against shares. */
#ifndef SNUG_MARKETS_WHEEL_H
#define SNUG_MARKETS_WHEEL_H

#include "markets/chain.h"

typedef struct wheel_rules {
    double cash, shares, multiplier, fee;
    double min_days, max_days, max_spread, max_delta, min_open_interest;
} wheel_rules;

/* The first test that a contract fails. */
typedef enum wheel_verdict {
    WHEEL_KEPT,
    WHEEL_OTHER_SIDE,
    WHEEL_ADJUSTED,
    WHEEL_CROSSED,
    WHEEL_UNQUOTED,
    WHEEL_STALE,
    WHEEL_IN_THE_MONEY,
    WHEEL_DAYS,
    WHEEL_TOO_LARGE,
    WHEEL_SPREAD,
    WHEEL_OPEN_INTEREST,
    WHEEL_DELTA,
    WHEEL_VERDICTS
} wheel_verdict;

typedef struct wheel_pick {
    size_t contract;
    double contracts, premium, collateral; /* of the largest position that the cash or the shares cover */
    double annual_yield, break_even, spread;
} wheel_pick;

typedef struct wheel_ranking {
    wheel_pick *picks; /* the highest yield first */
    size_t counts[WHEEL_VERDICTS];
} wheel_ranking;

/* Screens each contract, and ranks those that pass. Fails if the chain lacks a column that the rules need. Release
 * the picks even after a failure. */
bool wheel_rank(context *ctx, const chain *chain, const wheel_rules *rules, wheel_ranking *out);

/* Leaves only the picks with a price, their midpoint, and none with a volatility, so that only they are valued. */
void wheel_quote_only_picks(chain *chain, const wheel_ranking *ranking);

/* Then drops the picks whose delta is beyond the rules' limit, or under a limit is not known. */
void wheel_limit_delta(const wheel_rules *rules, const double *deltas, wheel_ranking *ranking);

#endif
