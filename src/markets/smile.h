/* One expiry's implied volatility as a smooth curve through its bids and asks.
 *
 * The logarithm of the total volatility (vol * sqrt(years)) is a cubic spline in asinh(moneyness / scale), where
 * moneyness is log(strike / forward) and the scale is the total volatility at the money. So its knots are close
 * together near the money, where quotes are tight, and far apart in the wings. */
#ifndef SNUG_MARKETS_SMILE_H
#define SNUG_MARKETS_SMILE_H

#include "base/context.h"

enum { SMILE_SPANS = 28, SMILE_TERMS = SMILE_SPANS + 3, SMILE_LEAST_QUOTES = 3 };

/* Of total volatilities. With no `mid` (NaN), the ask is only a cap. A bid of 0 bounds nothing. */
typedef struct smile_quote {
    double moneyness, bid, mid, ask;
} smile_quote;

typedef struct smile {
    double scale, low, high;        /* the last two are the moneyness that it covers */
    double quoted_low, quoted_high; /* and that its quotes do */
    double terms[SMILE_TERMS];
} smile;

typedef struct smile_request {
    const smile_quote *quotes; /* at least SMILE_LEAST_QUOTES have a mid */
    size_t count;
    double low, high;     /* the moneyness to cover, which includes the quotes' */
    const smile *earlier; /* an earlier expiry's, to stay above if the quotes allow it; or NULL */
} smile_request;

/* Fits a smile, with penalties on roughness, on leaving a spread and on arbitrage. A quote that is far from its
 * neighbours is given little weight. Fails only for lack of memory. */
bool smile_fit(context *ctx, const smile_request *request, smile *out);

/* The total volatility; beyond what the smile covers, that at its end. */
double smile_at(const smile *smile, double moneyness);

/* The moneyness that is that share of the way from `low` to `high`, spaced as the knots are. */
double smile_moneyness_between(const smile *smile, double low, double high, double share);

/* How many of the quotes that have a mid the smile passes through. */
size_t smile_count_inside(const smile *smile, const smile_quote *quotes, size_t count);
/* Whether the density is nowhere negative (Durrleman's condition), and the tails have no negative mass. */
bool smile_is_butterfly_free(const smile *smile);
/* Whether the total volatility is nowhere below the earlier smile's, where both have quotes. */
bool smile_is_calendar_free(const smile *later, const smile *earlier);

#endif
