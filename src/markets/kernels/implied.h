/* The formula's inverse.
 *
 * By parity, every option is an out-of-the-money call, whose price over sqrt(asset * cash) is a function b of the
 * distance x = |moneyness| and the spread s = vol * sqrt(years). It rises with s from 0 to a ceiling. The logarithms of
 * both b and its gap to the ceiling are concave, so Halley's method is used on whichever is the smaller. */
#ifndef SNUG_MARKETS_KERNELS_IMPLIED_H
#define SNUG_MARKETS_KERNELS_IMPLIED_H

#include "markets/kernels/formula.h"

#include <float.h>

enum { MOST_HALLEY_STEPS = 40 };

/* A volatility counts as determined if the rounding of its price cannot move it by this much. */
static const double VOL_TOLERANCE = 1e-8;

typedef struct inversion {
    vector distance, ceiling, wanted, spread, slope;
    vector root, noise; /* of the years; and the price's rounding, scaled as b is */
    vector status;
    vector_mask from_above, active;
} inversion;

ALWAYS_INLINE inversion start_inversion(const option_lanes *o) {
    const vector_mask call = o->side > 0;
    const vector gain = o->side * (o->asset - o->cash), cap = choose(call, o->asset, o->cash);
    const vector time_value = o->given - greater(gain, splat(0)), gap = cap - o->given;
    const vector noise = 4 * DBL_EPSILON * choose(gain > 0, cap, magnitude(o->given)) + 1e-280;
    const vector scale = 1 / vector_sqrt(o->asset * o->cash);
    inversion at = {magnitude(o->moneyness), lesser(o->asset, o->cash) * scale, .root = o->root, .noise = noise * scale,
                    .from_above = gap < time_value};
    at.status = choose((time_value > noise) & (o->years > 0), splat(OK), splat(UNDETERMINED));
    at.status = choose(time_value < -noise, splat(BELOW_BOUND), choose(gap <= 0, splat(ABOVE_BOUND), at.status));
    at.status = choose(o->usable, at.status, splat(UNDETERMINED));
    at.active = at.status == OK;
    at.wanted = choose(at.active, lesser(time_value, gap) * scale, splat(0.25));

    /* b is under s * n(0), and both it and its gap are under exp(-(x / s)^2 / 2 - s^2 / 8). */
    const vector depth = -2 * vector_log(at.wanted);
    const vector sum = depth + vector_sqrt(greater(depth * depth - at.distance * at.distance, splat(0)));
    at.spread = choose(at.from_above, vector_sqrt(2 * sum),
                       greater(at.distance * vector_sqrt(2 / sum), at.wanted / at.ceiling * (1 / DENSITY_AT_ZERO)));
    return at;
}

/* A lane that has converged is left alone, so its neighbours cannot change it. */
ALWAYS_INLINE void halley_step(inversion *at) {
    const vector inverse = 1 / at->spread, h = at->distance * inverse, t = 0.5 * at->spread;
    const vector slope = DENSITY_AT_ZERO * vector_exp(-0.5 * (h * h + t * t));
    const vector near = mills_ratio(magnitude(t - h)), far = mills_ratio(t + h);
    const vector tail = slope * choose(t < h, near - far, near + far);
    const vector found = greater(choose((t < h) ^ at->from_above, tail, at->ceiling - tail), splat(1e-300));
    const vector growth = choose(at->from_above, -slope, slope) / found;
    const vector miss = vector_log(at->wanted / found), bend = h * h * inverse - 0.5 * t - growth;
    const vector damping = lesser(greater(1 + 0.5 * miss * bend / growth, splat(0.4)), splat(3));
    const vector step = lesser(greater(miss / (growth * damping), -t), at->spread);
    at->spread = choose(at->active, at->spread + step, at->spread);
    at->slope = choose(at->active, slope, at->slope);
    at->active &= magnitude(step) > 4e-5 * t;
}

static void implied_rows(const option_list *list, range rows, double *vols, unsigned char *statuses) {
    for (size_t first = rows.begin; first < rows.end; first += (size_t)IN_FLIGHT * LANES) {
        const size_t count = size_min(IN_FLIGHT, divide_up(rows.end - first, LANES));
        inversion all[IN_FLIGHT];
        for (size_t i = 0; i < count; i++) {
            option_lanes o;
            load_options(list, first + i * LANES, rows.end - first - i * LANES, &o);
            all[i] = start_inversion(&o);
        }
        for (size_t round = 0, moved = 1; moved && round < MOST_HALLEY_STEPS; round++) {
            moved = 0;
            for (size_t i = 0; i < count; i++) {
                if (!any(all[i].active))
                    continue;
                halley_step(&all[i]);
                moved++;
            }
        }
        for (size_t i = 0, row = first; i < count; i++, row += LANES) {
            const inversion *at = &all[i];
            const vector_mask sure = ~at->active & (at->noise < VOL_TOLERANCE * at->slope * at->root);
            const vector status = choose((at->status == OK) & ~sure, splat(UNDETERMINED), at->status);
            store_some(vols + row, choose(status == OK, at->spread / at->root, splat(NAN)), rows.end - row);
            for (size_t lane = 0; lane < size_min(LANES, rows.end - row); lane++)
                statuses[row + lane] = (unsigned char)status[lane];
        }
    }
}

#endif
