#include "markets/flags.h"

#include "plan/choice.h"

#include <math.h>

enum { SHARES_PER_CONTRACT = 100 };

static double number_or(const settings *settings, setting_id id, double otherwise) {
    return setting_given(settings, id) ? setting_number(settings, id) : otherwise;
}

pricer pricer_from_settings(context *ctx, const settings *settings, const char *kernels) {
    return (pricer){.ctx = ctx,
                    .method = setting_is(settings, SET_METHOD, "analytic")   ? METHOD_ANALYTIC
                              : setting_is(settings, SET_METHOD, "lattice")  ? METHOD_LATTICE
                              : setting_is(settings, SET_METHOD, "mc")       ? METHOD_MC
                              : setting_is(settings, SET_METHOD, "boundary") ? METHOD_BOUNDARY
                                                                             : METHOD_AUTO,
                    .steps = setting_size(settings, SET_STEPS),
                    .paths = setting_size(settings, SET_PATHS),
                    .seed = setting_size(settings, SET_SEED),
                    .kernels = kernels,
                    .prefers_lattice = setting_given(settings, SET_STEPS) || device_is_named(settings)};
}

chain_request chain_request_from_settings(const settings *settings) {
    return (chain_request){
        .spot = number_or(settings, SET_SPOT, NAN),
        .rate = number_or(settings, SET_RATE, NAN),
        .dividend = number_or(settings, SET_DIVIDEND, NAN),
        .dividend_file = setting_text(settings, SET_DIVIDEND_FILE),
        .max_quote_age = setting_number(settings, SET_MAX_QUOTE_AGE),
        .max_quote_age_given = setting_given(settings, SET_MAX_QUOTE_AGE),
        .expiry = setting_text(settings, SET_EXPIRY),
        .as_of = setting_text(settings, SET_AS_OF),
        .style = (char)(setting_is(settings, SET_STYLE, "auto") ? '\0' : setting_text(settings, SET_STYLE)[0])};
}

contract_costs contract_costs_from_settings(const settings *settings) {
    return (contract_costs){.multiplier = number_or(settings, SET_MULTIPLIER, SHARES_PER_CONTRACT),
                            .fee = setting_number(settings, SET_FEE)};
}

quote_rules quote_rules_from_settings(const settings *settings) {
    return (quote_rules){.multiplier = number_or(settings, SET_MULTIPLIER, 1),
                         .fee = setting_number(settings, SET_FEE),
                         .lifetime = ceil(setting_number(settings, SET_STALE_SECONDS) * 1e6 - 1e-3)};
}

bool wheel_rules_from_settings(context *ctx, const settings *settings, wheel_rules *out) {
    const contract_costs costs = contract_costs_from_settings(settings);
    *out = (wheel_rules){.cash = setting_number(settings, SET_CASH),
                         .shares = setting_number(settings, SET_SHARES),
                         .multiplier = costs.multiplier,
                         .fee = costs.fee,
                         .min_days = setting_number(settings, SET_MIN_DAYS),
                         .max_days = number_or(settings, SET_MAX_DAYS, INFINITY),
                         .max_spread = number_or(settings, SET_MAX_SPREAD, INFINITY),
                         .max_delta = number_or(settings, SET_MAX_DELTA, INFINITY),
                         .min_open_interest = setting_number(settings, SET_MIN_OPEN_INTEREST)};
    if (out->min_days > out->max_days)
        return fail(ctx, SNUG_BAD_INPUT, "--min-days %g is more than --max-days %g", out->min_days, out->max_days);
    if (!(out->cash > 0 || out->shares > 0))
        return fail(ctx, SNUG_BAD_INPUT,
                    "give --cash AMOUNT to rank cash-secured puts, --shares N to rank covered calls, or both");
    return true;
}
