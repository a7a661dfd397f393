/* Prices and Greeks from a binomial lattice. Its error falls as 1 / steps, so each is run again with half the steps,
 * and the two are combined by Richardson extrapolation. */
#include "base/memory.h"
#include "markets/numerical.h"

/* Vega and rho are central differences, so Greeks take five runs. */
enum { AS_GIVEN, MORE_VOL, LESS_VOL, MORE_RATE, LESS_RATE, VARIANT_COUNT };

static const double VOL_BUMP = 0.02 /* of itself */, RATE_BUMP = 0.002;

typedef struct estimate {
    double price, delta, gamma;
} estimate;

static option variant_of(option option, size_t variant) {
    option.given *= 1 + VOL_BUMP * ((variant == MORE_VOL) - (variant == LESS_VOL));
    option.rate += RATE_BUMP * ((variant == MORE_RATE) - (variant == LESS_RATE));
    const double given_escrow = option.escrow;
    option.escrow = 0;
    for (size_t i = 0; i < option.dividends.count; i++)
        option.escrow += dividend_value(&option, i);
    option.spot += given_escrow - option.escrow;
    return option;
}

/* Its dividends take the next places at `*room`. */
static unit_put variant_put(const option *given, size_t variant, size_t steps, put_dividend **room) {
    const option option = variant_of(*given, variant);
    const double step_years = option.years / (double)steps;
    unit_put put = put_of(&option, step_years);
    put.dividends = *room;
    put.dividend_count = (uint32_t)option.dividends.count;
    for (size_t i = 0; i < option.dividends.count; i++)
        *(*room)++ = (put_dividend){.steps_away = dividend_years(&option, i) / step_years,
                                    .value = dividend_value(&option, i) / option.strike};
    return put;
}

/* From the parabola through the put's three values. A call's spot is its put's strike. */
static estimate read_put(const option *option, const unit_put *put) {
    const double *values = put->results;
    const double below = -put->spot * expm1(-2 * put->spread), above = put->spot * expm1(2 * put->spread);
    const double left = (values[1] - values[0]) / below, right = (values[2] - values[1]) / above;
    const double curve = 2 * (right - left) / (below + above), slope = left + curve * below / 2;
    if (option->side < 0)
        return (estimate){.price = option->strike * values[1], .delta = slope, .gamma = curve / option->strike};
    return (estimate){.price = option->spot * values[1],
                      .delta = values[1] - put->spot * slope,
                      .gamma = put->spot * put->spot * curve / option->spot};
}

static estimate extrapolate(const option *option, const unit_put *fine_put, const unit_put *coarse_put, double weight) {
    const estimate fine = read_put(option, fine_put), coarse = read_put(option, coarse_put);
    return (estimate){.price = fmax(intrinsic_value(option), fine.price + weight * (fine.price - coarse.price)),
                      .delta = fine.delta + weight * (fine.delta - coarse.delta),
                      .gamma = fmax(0, fine.gamma + weight * (fine.gamma - coarse.gamma))};
}

static void find_greeks(const option *option, const estimate *runs, double rounding, double values[VALUE_COUNT]) {
    const estimate *at = &runs[AS_GIVEN];
    if (intrinsic_value(option) > 0 && at->price <= intrinsic_value(option) + rounding * put_scale(option)) {
        values[DELTA] = option->side;
        return;
    }
    values[DELTA] = at->delta;
    values[GAMMA] = at->gamma;
    values[VEGA] = fmax(0, runs[MORE_VOL].price - runs[LESS_VOL].price) / (2 * VOL_BUMP * option->given);
    values[THETA] = theta_by_equation(option, values);
    values[RHO] = (runs[MORE_RATE].price - runs[LESS_RATE].price) / (2 * RATE_BUMP);
}

/* `puts` has room for each variant at each count of steps, and `dividends` for all of theirs. */
static bool price_with(const pricer *pricer, const option *options, size_t count, unit_put *puts,
                       put_dividend *dividends, const option_values *out) {
    const size_t variants = out->of[DELTA] ? VARIANT_COUNT : 1, steps[] = {pricer->steps, pricer->steps / 2};
    const double weight = (double)steps[1] / (double)(steps[0] - steps[1]);
    unit_put *coarse = puts + count * variants;
    size_t used = 0;
    for (const option *option = options; option < options + count; option++) {
        for (size_t variant = 0; !has_zero_vol(option) && variant < variants; variant++, used++) {
            puts[used] = variant_put(option, variant, steps[0], &dividends);
            coarse[used] = variant_put(option, variant, steps[1], &dividends);
        }
    }
    TRY(value_puts(pricer, puts, used, steps[0]));
    TRY(value_puts(pricer, coarse, used, steps[1]));
    used = 0;
    for (const option *option = options; option < options + count; option++) {
        estimate runs[VARIANT_COUNT] = {0};
        for (size_t variant = 0; !has_zero_vol(option) && variant < variants; variant++, used++) {
            const struct option varied = variant_of(*option, variant);
            runs[variant] = extrapolate(&varied, &puts[used], &coarse[used], weight);
        }
        double values[VALUE_COUNT] = {runs[AS_GIVEN].price};
        if (has_zero_vol(option))
            value_at_zero_vol(option, values);
        else if (variants > 1)
            find_greeks(option, runs, lattice_rounding(pricer), values);
        store_values(option, values, out);
    }
    return true;
}

bool lattice_price(const pricer *pricer, const option *options, size_t count, const option_values *out) {
    const size_t runs = out->of[DELTA] ? 2 * VARIANT_COUNT : 2;
    size_t dividend_count = 0;
    for (size_t i = 0; i < count; i++)
        dividend_count += options[i].dividends.count;
    unit_put *puts = allocate(pricer->ctx, runs * count, sizeof *puts);
    put_dividend *dividends = allocate(pricer->ctx, runs * dividend_count, sizeof *dividends);
    const bool ok = puts && dividends && price_with(pricer, options, count, puts, dividends, out);
    release(puts);
    release(dividends);
    return ok;
}
