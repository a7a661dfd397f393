/* American puts by Andersen, Lake and Offengenden's fixed-point iteration on the exercise boundary, in their system B.
 *
 * The boundary's *depth* is how far its logarithm lies below where it ends at expiry. The depth's square is smooth in
 * the root of the time left, and is interpolated between the nodes. Every put gets the same number of iterations, so a
 * price is a smooth function of its terms, and owes nothing to the other lanes. */
#ifndef SNUG_MARKETS_KERNELS_BOUNDARY_H
#define SNUG_MARKETS_KERNELS_BOUNDARY_H

#include "markets/kernels/vector_math.h"

/* A linearised iteration needs no exponential, and costs a hundredth of a whole one. */
enum { PLAIN_ITERATIONS = 3, EXTRAPOLATED_ITERATIONS = 2, LINEARISED_ITERATIONS = 16 };

static const double RELATIVE_BUMP = 1e-6;
/* In total volatilities. The quadrature cannot see gamma any nearer the boundary, and the time value there is 1e-8. */
static const double EXERCISE_MARGIN = 1e-4;

typedef struct american_lanes {
    vector spot, total_vol, rate, dividend;
} american_lanes;

typedef struct exercise_boundary {
    vector depths[BOUNDARY_NODES];
} exercise_boundary;

/* How each node's next depth moves with each node's present one. */
typedef struct boundary_jacobian {
    vector of[BOUNDARY_NODES][BOUNDARY_NODES];
} boundary_jacobian;

/* The logarithm of the boundary at expiry: the strike, or less if the dividends outweigh the interest. */
ALWAYS_INLINE vector last_level(const american_lanes *p) {
    return vector_log(vector_select(p->dividend > p->rate, p->rate / p->dividend, splat(1)));
}

/* The boundary's shape near expiry, bent towards that of a perpetual put. */
static void guess_boundary(const boundary_rule *rule, const american_lanes *p, exercise_boundary *out) {
    const vector level = last_level(p), variance = p->total_vol * p->total_vol;
    const vector drift = (p->rate - p->dividend) / variance - 0.5, pull = 2 * p->rate / variance;
    const vector sum = vector_sqrt(drift * drift + pull) + vector_abs(drift);
    const vector power = vector_max(vector_select(drift < 0, pull / sum, sum), splat(1e-100));
    const vector perpetual = vector_max(level + vector_log(1 + 1 / power), splat(1e-14));
    for (size_t node = 0; node < BOUNDARY_NODES; node++) {
        const double root = rule->node_roots[node];
        const vector vol = p->total_vol * root;
        const vector gain = (vector_max(p->rate - p->dividend, splat(0)) + p->rate * vol) * (root * root);
        const vector deviations = vector_sqrt(vector_log(3 + vol * vol / (8 * M_PI * gain * gain)));
        const vector depth = vector_max(0.64 * vol, deviations * vol + level), share = depth / perpetual;
        out->depths[node] = depth / vector_sqrt(1 + share * share);
    }
}

ALWAYS_INLINE void square_depths(const exercise_boundary *boundary, vector squares[BOUNDARY_NODES]) {
    for (size_t node = 0; node < BOUNDARY_NODES; node++)
        squares[node] = boundary->depths[node] * boundary->depths[node];
}

ALWAYS_INLINE vector depth_at(const boundary_point *point, const vector squares[BOUNDARY_NODES]) {
    vector sum = {0};
    for (size_t node = 0; node < BOUNDARY_NODES; node++)
        sum += point->basis[node] * squares[node];
    return vector_sqrt(vector_max(sum, splat(0)));
}

/* Black and Scholes's terms for a time whose root is `root`, and a spot `distance` above a level in logarithms. */
typedef struct passage {
    vector d1, d2, inverse_vol;
    vector cash_density, asset_density; /* at d2 and at d1, discounted by the rate and by the dividend yield */
    vector cash_discount, asset_discount;
} passage;

ALWAYS_INLINE passage passage_of(const american_lanes *p, double root, vector distance) {
    const double time = root * root;
    passage out = {.inverse_vol = 1 / (p->total_vol * root),
                   .cash_discount = vector_exp(-time * p->rate),
                   .asset_discount = vector_exp(-time * p->dividend)};
    out.d1 = (distance + (p->rate - p->dividend) * time) * out.inverse_vol + 0.5 * root * p->total_vol;
    out.d2 = out.d1 - root * p->total_vol;
    out.cash_density = out.cash_discount * normal_pdf(out.d2);
    out.asset_density = out.asset_discount * normal_pdf(out.d1);
    return out;
}

/* N(d) times a discount, given the density at d times that discount. */
ALWAYS_INLINE vector discounted_cdf(vector d, vector density, vector discount) {
    const vector tail = density * mills_ratio(vector_abs(d));
    return vector_select(d < 0, tail, discount - tail);
}

/* One node's next depth. The boundary is a ratio of two sums, over the inner points and then expiry. `slopes` gets how
 * that ratio's logarithm moves with the distance to each of those. */
ALWAYS_INLINE vector iterate_node(const boundary_rule *rule, const american_lanes *p, size_t node, vector level,
                                  const vector distances[INNER_POINTS + 1], vector slopes[INNER_POINTS + 1]) {
    vector cash = {0}, asset = {0}, asset_slopes[INNER_POINTS + 1];
    for (size_t i = 0; i <= INNER_POINTS; i++) {
        const boundary_point *point = i < INNER_POINTS ? &rule->inner[node][i] : NULL;
        const passage at = passage_of(p, point ? point->root : rule->node_roots[node], distances[i]);
        vector interest = splat(1), yield = splat(1);
        if (point) {
            interest = point->weight * p->rate;
            yield = point->weight * p->dividend;
        }
        cash += interest * discounted_cdf(at.d2, at.cash_density, at.cash_discount);
        asset += yield * discounted_cdf(at.d1, at.asset_density, at.asset_discount);
        slopes[i] = interest * at.cash_density * at.inverse_vol;
        asset_slopes[i] = yield * at.asset_density * at.inverse_vol;
    }
    const vector by_cash = 1 / vector_max(cash, splat(1e-150)), by_asset = 1 / vector_max(asset, splat(1e-150));
    for (size_t i = 0; i <= INNER_POINTS; i++)
        slopes[i] = slopes[i] * by_cash - asset_slopes[i] * by_asset;
    return level + vector_log(by_cash / by_asset);
}

/* One iteration at every node. `jacobian` may be NULL. */
static void iterate(const boundary_rule *rule, const american_lanes *p, const exercise_boundary *boundary,
                    exercise_boundary *next, boundary_jacobian *jacobian) {
    const vector level = last_level(p);
    vector squares[BOUNDARY_NODES];
    square_depths(boundary, squares);
    for (size_t node = 0; node < BOUNDARY_NODES; node++) {
        const vector depth = boundary->depths[node];
        vector later[INNER_POINTS], distances[INNER_POINTS + 1], slopes[INNER_POINTS + 1];
        for (size_t i = 0; i < INNER_POINTS; i++) {
            later[i] = depth_at(&rule->inner[node][i], squares);
            distances[i] = later[i] - depth;
        }
        distances[INNER_POINTS] = level - depth;
        next->depths[node] = iterate_node(rule, p, node, level, distances, slopes);
        if (!jacobian)
            continue;
        vector own = slopes[INNER_POINTS];
        for (size_t i = 0; i < INNER_POINTS; i++) {
            own += slopes[i];
            /* Just before expiry the interpolated square may dip to 0, where its root has no slope to trust. */
            slopes[i] = vector_masked(later[i] > 0.004 * depth, slopes[i] / later[i]);
        }
        for (size_t other = 0; other < BOUNDARY_NODES; other++) {
            vector sum = {0};
            for (size_t i = 0; i < INNER_POINTS; i++)
                sum += slopes[i] * rule->inner[node][i].basis[other];
            jacobian->of[node][other] = -sum * boundary->depths[other];
        }
        jacobian->of[node][node] += own;
    }
}

/* Moves the boundary by the step from `from` to `to`, and with a Jacobian, by the steps that would follow it. */
static void advance_boundary(const exercise_boundary *from, const exercise_boundary *to,
                             const boundary_jacobian *jacobian, exercise_boundary *boundary) {
    exercise_boundary first, total;
    for (size_t node = 0; node < BOUNDARY_NODES; node++)
        first.depths[node] = to->depths[node] - from->depths[node];
    total = first;
    for (size_t round = 0; jacobian && round < LINEARISED_ITERATIONS; round++) {
        const exercise_boundary before = total;
        total = first;
        for (size_t other = 0; other < BOUNDARY_NODES; other++)
            for (size_t node = 0; node < BOUNDARY_NODES; node++)
                total.depths[node] += jacobian->of[node][other] * before.depths[other];
    }
    for (size_t node = 0; node < BOUNDARY_NODES; node++) {
        const vector depth = boundary->depths[node];
        boundary->depths[node] = depth + vector_min(vector_max(-0.5 * depth, total.depths[node]), depth);
    }
}

typedef struct premium_lanes {
    vector value, slope, curvature;
} premium_lanes;

/* The interest earned less the dividends forgone, over all the time that the spot is below the boundary. */
static premium_lanes integrate_premium(const boundary_rule *rule, const american_lanes *p,
                                       const exercise_boundary *boundary) {
    const vector height = vector_log(p->spot) - last_level(p), yield = p->dividend * p->spot;
    vector squares[BOUNDARY_NODES];
    square_depths(boundary, squares);
    premium_lanes sum = {0};
    for (const boundary_point *point = rule->outer; point < rule->outer + OUTER_POINTS; point++) {
        const passage at = passage_of(p, point->root, height + depth_at(point, squares));
        const vector forgone = yield * discounted_cdf(-at.d1, at.asset_density, at.asset_discount);
        const vector forgone_density = yield * at.asset_density * at.inverse_vol;
        const vector gain_density = p->rate * at.cash_density * at.inverse_vol - forgone_density;
        sum.value += point->weight * (p->rate * discounted_cdf(-at.d2, at.cash_density, at.cash_discount) - forgone);
        sum.slope -= point->weight * (forgone + gain_density);
        sum.curvature += point->weight * (forgone_density + gain_density * at.d1 * at.inverse_vol);
    }
    sum.slope /= p->spot;
    sum.curvature /= p->spot * p->spot;
    return sum;
}

/* The last iteration, from which nearby terms' boundaries follow. */
typedef struct boundary_solution {
    exercise_boundary boundary, before, after;
    boundary_jacobian jacobian;
} boundary_solution;

static void solve_boundary(const boundary_rule *rule, const american_lanes *p, boundary_solution *out) {
    guess_boundary(rule, p, &out->boundary);
    for (size_t round = 0; round < PLAIN_ITERATIONS + EXTRAPOLATED_ITERATIONS; round++) {
        boundary_jacobian *jacobian = round < PLAIN_ITERATIONS ? NULL : &out->jacobian;
        out->before = out->boundary;
        iterate(rule, p, &out->before, &out->after, jacobian);
        advance_boundary(&out->before, &out->after, jacobian, &out->boundary);
    }
}

static vector bumped_premium(const boundary_rule *rule, const american_lanes *bumped, const boundary_solution *solved) {
    exercise_boundary after, moved = solved->boundary;
    iterate(rule, bumped, &solved->before, &after, NULL);
    advance_boundary(&solved->after, &after, &solved->jacobian, &moved);
    return integrate_premium(rule, bumped, &moved).value;
}

/* Spare lanes repeat the last put. */
static void boundary_lanes(const boundary_rule *rule, boundary_put *puts, size_t count, bool with_greeks) {
    american_lanes p = {0};
    vector is_call = {0};
    for (size_t lane = 0; lane < LANES; lane++) {
        const boundary_put *put = &puts[size_min(lane, count - 1)];
        p.spot[lane] = put->spot;
        p.total_vol[lane] = put->total_vol;
        p.rate[lane] = put->rate;
        p.dividend[lane] = put->dividend;
        is_call[lane] = put->is_call;
    }
    boundary_solution solved;
    solve_boundary(rule, &p, &solved);
    const premium_lanes premium = integrate_premium(rule, &p, &solved.boundary);
    const vector height = vector_log(p.spot) - last_level(&p) + solved.boundary.depths[BOUNDARY_NODES - 1];
    vector by_vol = {0}, by_rate = {0};
    if (with_greeks) {
        const vector vol_bump = RELATIVE_BUMP * p.total_vol;
        const vector scale = vector_select(is_call > 0, vector_abs(p.dividend), -p.dividend);
        const vector rate_bump = RELATIVE_BUMP * vector_max(p.rate, scale);
        american_lanes bumped = p;
        bumped.total_vol += vol_bump;
        by_vol = (bumped_premium(rule, &bumped, &solved) - premium.value) / vol_bump;
        bumped = p;
        bumped.rate += (1 - is_call) * rate_bump;
        bumped.dividend += is_call * rate_bump;
        by_rate = (bumped_premium(rule, &bumped, &solved) - premium.value) / rate_bump;
    }
    for (size_t lane = 0; lane < size_min(LANES, count); lane++) {
        puts[lane].exercised = height[lane] < EXERCISE_MARGIN * p.total_vol[lane];
        puts[lane].premium = premium.value[lane];
        puts[lane].slope = premium.slope[lane];
        puts[lane].curvature = premium.curvature[lane];
        puts[lane].by_vol = by_vol[lane];
        puts[lane].by_rate = by_rate[lane];
    }
}

static void boundary_puts(const boundary_rule *rule, boundary_put *puts, size_t count, bool with_greeks) {
    for (size_t first = 0; first < count; first += LANES)
        boundary_lanes(rule, puts + first, count - first, with_greeks);
}

#endif
