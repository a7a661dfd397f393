/* Black, Scholes and Merton's formula. */
#ifndef SNUG_MARKETS_KERNELS_FORMULA_H
#define SNUG_MARKETS_KERNELS_FORMULA_H

#include "markets/kernels/vector_math.h"

/* Several vectors go through each stage in turn, so that their long chains of arithmetic can overlap. */
enum { IN_FLIGHT = 8 };

typedef struct option_lanes {
    vector side, spot, strike, years, rate, dividend, given;
    vector yield_discount, root; /* the second is of the years */
    vector spread, inverse;      /* if a volatility is given: it times the root, and 1 over that */
    vector asset, cash;          /* what the share and the strike, delivered at expiry, are worth now */
    vector moneyness;            /* the logarithm of their ratio */
    vector_mask usable;
} option_lanes;

ALWAYS_INLINE vector_mask within(vector x, double low, double high) {
    return (x >= low) & (x <= high);
}

/* The limits are far beyond any market, and keep every later step finite. */
ALWAYS_INLINE void load_options(const option_list *list, size_t row, size_t count, option_lanes *o) {
    vector *const terms[TERM_COUNT] = {&o->side, &o->spot, &o->strike, &o->years, &o->rate, &o->dividend, &o->given};
    for (size_t term = 0; term < TERM_COUNT; term++)
        *terms[term] = load_some(list->terms[term] + row, count);
    const vector interest = o->rate * o->years, yield = o->dividend * o->years;
    o->moneyness = vector_log(o->spot / o->strike) + (interest - yield);
    o->root = vector_sqrt(o->years);
    o->spread = o->given * o->root;
    o->inverse = 1 / greater(o->spread, splat(1e-100));
    o->usable = (magnitude(o->side) == 1) & within(o->spot, 1e-30, 1e30) & within(o->strike, 1e-30, 1e30) &
                within(o->years, 0, 1e4) & (magnitude(interest) <= 100) & (magnitude(yield) <= 100);
    o->yield_discount = vector_exp(-yield);
    o->asset = o->spot * o->yield_discount;
    o->cash = o->strike * vector_exp(-interest);
}

/* With no spread left, d is as good as infinite, or 0 at the money; the formula then gives the limits by itself. The
 * asset times its density equals the cash times its own, which saves an exponential. */
ALWAYS_INLINE void apply_formula(const option_lanes *o, const option_values *out, size_t row, size_t count) {
    const vector d1 = o->moneyness * o->inverse + 0.5 * o->spread, d2 = d1 - o->spread, density = normal_density(d1);
    const vector share = normal_share(o->side * d1, density), weight = o->asset * density;
    const vector tail = weight * mills_ratio(magnitude(d2));
    const vector asset = o->asset * share, cash = choose(o->side * d2 < 0, tail, o->cash - tail);
    const vector blank = choose(o->usable & within(o->given, 0, 1e4), splat(0), splat(NAN));
    store_some(out->of[PRICE] + row, greater(o->side * (asset - cash), splat(0)) + blank, count);
    if (!out->of[DELTA])
        return;
    const vector curve = choose(o->spread > 0, density * o->inverse, splat(0));
    const vector decay = 0.5 * o->asset * curve * o->given * o->given;
    store_some(out->of[DELTA] + row, o->side * o->yield_discount * share + blank, count);
    store_some(out->of[GAMMA] + row, o->yield_discount * curve / o->spot + blank, count);
    store_some(out->of[VEGA] + row, weight * o->root + blank, count);
    store_some(out->of[THETA] + row, o->side * (o->dividend * asset - o->rate * cash) - decay + blank, count);
    store_some(out->of[RHO] + row, o->side * o->years * cash + blank, count);
}

static void formula_rows(const option_list *list, range rows, const option_values *out) {
    for (size_t first = rows.begin; first < rows.end; first += (size_t)IN_FLIGHT * LANES) {
        const size_t count = size_min(IN_FLIGHT, divide_up(rows.end - first, LANES));
        option_lanes all[IN_FLIGHT];
        for (size_t i = 0; i < count; i++)
            load_options(list, first + i * LANES, rows.end - first - i * LANES, &all[i]);
        for (size_t i = 0; i < count; i++)
            apply_formula(&all[i], out, first + i * LANES, rows.end - first - i * LANES);
    }
}

#endif
