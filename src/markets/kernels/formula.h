/* Black, Scholes and Merton's formula. */
#ifndef SNUG_MARKETS_KERNELS_FORMULA_H
#define SNUG_MARKETS_KERNELS_FORMULA_H

#include "markets/kernels/vector_math.h"

typedef struct option_lanes {
    vector side, spot, strike, years, rate, dividend, given;
    vector yield_discount;
    vector asset, cash; /* what the share and the strike, delivered at expiry, are worth now */
    vector moneyness;   /* the logarithm of their ratio */
    vector_mask usable;
} option_lanes;

ALWAYS_INLINE vector_mask within(vector x, double low, double high) {
    return (x >= low) & (x <= high);
}

/* The limits are far beyond any market, and keep every later step finite. */
ALWAYS_INLINE option_lanes load_options(const option_list *list, size_t row, size_t count) {
    const double *const *terms = list->terms;
    option_lanes o = {load_some(terms[SIDE] + row, count),   load_some(terms[SPOT] + row, count),
                      load_some(terms[STRIKE] + row, count), load_some(terms[YEARS] + row, count),
                      load_some(terms[RATE] + row, count),   load_some(terms[DIVIDEND] + row, count),
                      load_some(terms[GIVEN] + row, count)};
    const vector interest = o.rate * o.years, yield = o.dividend * o.years;
    o.usable = (magnitude(o.side) == 1) & within(o.spot, 1e-30, 1e30) & within(o.strike, 1e-30, 1e30) &
               within(o.years, 0, 1e4) & within(interest, -100, 100) & within(yield, -100, 100);
    o.yield_discount = vector_exp(-yield);
    o.asset = o.spot * o.yield_discount;
    o.cash = o.strike * vector_exp(-interest);
    o.moneyness = vector_log(o.spot / o.strike) + (interest - yield);
    return o;
}

/* With no spread left, d is as good as infinite, or 0 at the money; the formula then gives the limits by itself. */
static void formula_rows(const option_list *list, range rows, const option_values *out) {
    for (size_t row = rows.begin; row < rows.end; row += LANES) {
        const size_t count = rows.end - row;
        const option_lanes o = load_options(list, row, count);
        const vector root = vector_sqrt(o.years), spread = o.given * root, inverse = 1 / greater(spread, splat(1e-100));
        const vector d1 = o.moneyness * inverse + 0.5 * spread, d2 = d1 - spread, density = normal_density(d1);
        const vector share = normal_share(o.side * d1, density);
        const vector asset = o.asset * share, cash = o.cash * normal_share(o.side * d2, normal_density(d2));
        const vector blank = choose(o.usable & within(o.given, 0, 1e4), splat(0), splat(NAN));
        store_some(out->of[PRICE] + row, greater(o.side * (asset - cash), splat(0)) + blank, count);
        if (!out->of[DELTA])
            continue;
        const vector vega = o.asset * density * root, curve = choose(spread > 0, density * inverse, splat(0));
        const vector decay = 0.5 * o.asset * curve * o.given * o.given;
        store_some(out->of[DELTA] + row, o.side * o.yield_discount * share + blank, count);
        store_some(out->of[GAMMA] + row, o.yield_discount * curve / o.spot + blank, count);
        store_some(out->of[VEGA] + row, vega + blank, count);
        store_some(out->of[THETA] + row, o.side * (o.dividend * asset - o.rate * cash) - decay + blank, count);
        store_some(out->of[RHO] + row, o.side * o.years * cash + blank, count);
    }
}

#endif
