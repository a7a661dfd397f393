/* Prices and Greeks from a binomial lattice. Its error falls as 1 / steps, so each is run again with half the steps,
 * and the two are extrapolated. */
#include "base/memory.h"
#include "markets/numerical.h"

/* Vega and rho are central differences, so Greeks take five runs. */
enum { AS_GIVEN, MORE_VOL, LESS_VOL, MORE_RATE, LESS_RATE, VARIANT_COUNT };

static const double VOL_BUMP = 0.02 /* of itself */, RATE_BUMP = 0.002;
/* Below this spread the nodes crowd too close for differences, and the spot is as good as certain. */
static const double LEAST_SPREAD = 1e-5;

typedef struct estimate {
    double price, delta, gamma;
} estimate;

static bool is_certain(const option *of) {
    return of->given * sqrt(of->years) < LEAST_SPREAD;
}

static unit_put variant_put(option of, size_t variant, size_t steps) {
    of.given *= 1 + VOL_BUMP * ((variant == MORE_VOL) - (variant == LESS_VOL));
    of.rate += RATE_BUMP * ((variant == MORE_RATE) - (variant == LESS_RATE));
    return put_of(&of, of.years / (double)steps);
}

/* From the parabola through the put's three values. A call's spot is its put's strike. */
static estimate read_put(const option *of, const unit_put *put) {
    const double *values = put->results;
    const double below = -put->spot * expm1(-2 * put->spread), above = put->spot * expm1(2 * put->spread);
    const double left = (values[1] - values[0]) / below, right = (values[2] - values[1]) / above;
    const double curve = 2 * (right - left) / (below + above), slope = left + curve * below / 2;
    if (of->side < 0)
        return (estimate){of->strike * values[1], slope, curve / of->strike};
    return (estimate){of->spot * values[1], values[1] - put->spot * slope, put->spot * put->spot * curve / of->spot};
}

static double exercise_value(const option *of) {
    return of->american ? fmax(0, of->side * (of->spot - of->strike)) : 0;
}

static estimate extrapolate(const option *of, const unit_put *fine_put, const unit_put *coarse_put, double weight) {
    const estimate fine = read_put(of, fine_put), coarse = read_put(of, coarse_put);
    return (estimate){fmax(exercise_value(of), fine.price + weight * (fine.price - coarse.price)),
                      fine.delta + weight * (fine.delta - coarse.delta),
                      fmax(0, fine.gamma + weight * (fine.gamma - coarse.gamma))};
}

/* Theta follows from the others, by Black and Scholes's equation. More time never hurts an American option. */
static void find_greeks(const option *of, const estimate *runs, double rounding, double values[VALUE_COUNT]) {
    const estimate *at = &runs[AS_GIVEN];
    if (exercise_value(of) > 0 && at->price <= exercise_value(of) + rounding * put_scale(of)) {
        values[DELTA] = of->side;
        return;
    }
    const double theta = of->rate * at->price - (of->rate - of->dividend) * of->spot * at->delta -
                         0.5 * of->given * of->given * of->spot * of->spot * at->gamma;
    values[DELTA] = at->delta;
    values[GAMMA] = at->gamma;
    values[VEGA] = fmax(0, runs[MORE_VOL].price - runs[LESS_VOL].price) / (2 * VOL_BUMP * of->given);
    values[THETA] = of->american ? fmin(0, theta) : theta;
    values[RHO] = (runs[MORE_RATE].price - runs[LESS_RATE].price) / (2 * RATE_BUMP);
}

bool lattice_price(const pricer *with, const option *options, size_t count, const option_values *out) {
    const size_t variants = out->of[DELTA] ? VARIANT_COUNT : 1, steps[] = {with->steps, with->steps / 2};
    const double weight = (double)steps[1] / (double)(steps[0] - steps[1]);
    unit_put *puts = allocate(with->ctx, 2 * count * variants, sizeof *puts);
    if (!puts)
        return false;
    unit_put *coarse = puts + count * variants;
    size_t used = 0;
    for (const option *of = options; of < options + count; of++) {
        for (size_t variant = 0; !is_certain(of) && variant < variants; variant++, used++) {
            puts[used] = variant_put(*of, variant, steps[0]);
            coarse[used] = variant_put(*of, variant, steps[1]);
        }
    }
    bool ok = value_puts(with, puts, used, steps[0]) && value_puts(with, coarse, used, steps[1]);
    used = 0;
    for (const option *of = options; ok && of < options + count; of++) {
        estimate runs[VARIANT_COUNT] = {0};
        for (size_t variant = 0; !is_certain(of) && variant < variants; variant++, used++)
            runs[variant] = extrapolate(of, &puts[used], &coarse[used], weight);
        double values[VALUE_COUNT] = {runs[AS_GIVEN].price};
        if (is_certain(of))
            value_certain(of, values);
        else if (variants > 1)
            find_greeks(of, runs, lattice_rounding(with), values);
        for (size_t i = 0; i < VALUE_COUNT && out->of[i]; i++)
            out->of[i][of->row] = values[i];
    }
    release(puts);
    return ok;
}
