/* The Black-Scholes-Merton formula. */
#ifndef SNUG_MARKETS_KERNELS_FORMULA_H
#define SNUG_MARKETS_KERNELS_FORMULA_H

#include "markets/kernels/vector_math.h"

/* Several vectors go through each stage in turn, so that their long chains of arithmetic can overlap. */
enum { IN_FLIGHT = 8 };

typedef struct option_lanes {
    vector side, spot, strike, years, rate, dividend, given;
    vector yield_discount, root; /* the second is of the years */
    vector total_vol, inverse;   /* if a volatility is given: it times the root, and 1 over that */
    vector asset, cash;          /* what the underlying and the strike, delivered at expiry, are worth now */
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
        *terms[term] = load_partial(list->terms[term] + row, count);
    const vector interest = o->rate * o->years, yield = o->dividend * o->years;
    o->moneyness = vector_log(o->spot / o->strike) + (interest - yield);
    o->root = vector_sqrt(o->years);
    o->total_vol = o->given * o->root;
    o->inverse = 1 / vector_max(o->total_vol, splat(1e-100));
    o->usable = (vector_abs(o->side) == 1) & within(o->spot, 1e-30, 1e30) & within(o->strike, 1e-30, 1e30) &
                within(o->years, 0, 1e4) & (vector_abs(interest) <= 100) & (vector_abs(yield) <= 100);
    o->yield_discount = vector_exp(-yield);
    o->asset = o->spot * o->yield_discount;
    o->cash = o->strike * vector_exp(-interest);
}

/* With no total volatility left, d is as good as infinite, or 0 at the money; the formula then gives the limits by
 * itself. The asset times its density equals the cash times its own, which saves an exponential. */
ALWAYS_INLINE void apply_formula(const option_lanes *o, const option_values *out, size_t row, size_t count) {
    const vector d1 = o->moneyness * o->inverse + 0.5 * o->total_vol, d2 = d1 - o->total_vol, density = normal_pdf(d1);
    const vector cdf_d1 = normal_cdf(o->side * d1, density), weight = o->asset * density;
    const vector tail = weight * mills_ratio(vector_abs(d2));
    const vector asset = o->asset * cdf_d1, cash = vector_select(o->side * d2 < 0, tail, o->cash - tail);
    const vector blank = vector_select(o->usable & within(o->given, 0, 1e4), splat(0), splat(NAN));
    store_partial(out->of[PRICE] + row, vector_max(o->side * (asset - cash), splat(0)) + blank, count);
    if (!out->of[DELTA])
        return;
    const vector curve = vector_select(o->total_vol > 0, density * o->inverse, splat(0));
    const vector decay = 0.5 * o->asset * curve * o->given * o->given;
    const vector theta = o->side * (o->dividend * asset - o->rate * cash) - decay;
    store_partial(out->of[DELTA] + row, o->side * o->yield_discount * cdf_d1 + blank, count);
    store_partial(out->of[GAMMA] + row, o->yield_discount * curve / o->spot + blank, count);
    store_partial(out->of[VEGA] + row, weight * o->root + blank, count);
    store_partial(out->of[THETA] + row, vector_select(o->years > 0, theta, splat(0)) + blank, count);
    store_partial(out->of[RHO] + row, o->side * o->years * cash + blank, count);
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
