/* Prices and Greeks by the boundary method: the formula's, and those of the early exercise premium. */
#include "base/memory.h"
#include "markets/numerical.h"

/* Rates are for the option's whole life. Below the least, the premium is lost in the price's rounding. */
static const double LEAST_GAIN = 1e-14, MOST_RATE = 4, MOST_NEGATIVE_YIELD = 0.5, MOST_TOTAL_VOL = 8;

typedef struct boundary_batch {
    const pricer *pricer;
    const boundary_rule *rule;
    const option *options;
    size_t count;
    const option_values *out;
} boundary_batch;

const char *boundary_obstacle(const option *option, bool knows_vol) {
    const unit_put put = put_of(option, option->years);
    if (option->escrow > 0)
        return "dividends on set dates";
    if (put.rate < 0)
        return "two boundaries under negative rates";
    if (put.rate > MOST_RATE || put.dividend > MOST_RATE || put.dividend < -MOST_NEGATIVE_YIELD ||
        (knows_vol && put.spread > MOST_TOTAL_VOL))
        return "an extreme rate or volatility";
    return NULL;
}

static bool has_premium(const option *option) {
    const unit_put put = put_of(option, option->years);
    return !has_zero_vol(option) && fmax(put.rate, -put.dividend) > LEAST_GAIN;
}

/* To the European `values`. A call's spot is its put's strike. */
static void add_premium(const option *option, const boundary_put *put, double values[VALUE_COUNT]) {
    const double scale = put_scale(option), ratio = option->side > 0 ? put->spot : 1;
    values[PRICE] += scale * fmax(0, put->premium);
    values[DELTA] += option->side > 0 ? put->premium - put->spot * put->slope : put->slope;
    values[GAMMA] = fmax(0, values[GAMMA] + ratio * ratio * put->curvature / scale);
    values[VEGA] = fmax(0, values[VEGA] + scale * put->by_vol * sqrt(option->years));
    values[RHO] += scale * put->by_rate * option->years;
    values[THETA] = theta_by_equation(option, values);
}

static void write_values(const option *option, const boundary_put *put, const option_values *out) {
    double values[VALUE_COUNT];
    if (has_zero_vol(option))
        value_at_zero_vol(option, values);
    else
        value_european(option, values);
    if (put)
        add_premium(option, put, values);
    if (put && intrinsic_value(option) > 0 && (put->exercised || values[PRICE] <= intrinsic_value(option)))
        value_exercised(option, values);
    store_values(option, values, out);
}

static void price_some(void *argument, size_t index, size_t worker) {
    (void)worker;
    const boundary_batch *batch = argument;
    const range some = range_chunk(batch->count, WIDEST_LANES, index);
    const option *const first = batch->options + some.begin, *const end = batch->options + some.end;
    boundary_put puts[WIDEST_LANES];
    size_t count = 0;
    for (const option *option = first; option < end; option++) {
        const unit_put put = put_of(option, option->years);
        if (has_premium(option))
            puts[count++] = (boundary_put){.spot = put.spot,
                                           .total_vol = put.spread,
                                           .rate = put.rate,
                                           .dividend = put.dividend,
                                           .is_call = option->side > 0};
    }
    market_kernels_named(batch->pricer->kernels)->boundary(batch->rule, puts, count, batch->out->of[DELTA] != NULL);
    count = 0;
    for (const option *option = first; option < end; option++)
        write_values(option, has_premium(option) ? &puts[count++] : NULL, batch->out);
}

bool boundary_price(const pricer *pricer, const option *options, size_t count, const option_values *out) {
    boundary_rule *rule = allocate(pricer->ctx, 1, sizeof *rule);
    TRY(rule);
    boundary_rule_make(rule);
    boundary_batch batch = {.pricer = pricer, .rule = rule, .options = options, .count = count, .out = out};
    pool_run(pricer->ctx->pool, divide_up(count, WIDEST_LANES), price_some, &batch);
    release(rule);
    return keep_going(pricer->ctx);
}
