#include "markets/wheel.h"

#include "base/memory.h"

#include <stdlib.h>

/* A put ties up its strike, and a call its shares at today's price. */
static wheel_pick size_position(const chain *chain, const wheel_rules *rules, size_t i) {
    double *const *fields = chain->fields;
    const bool call = fields[SIDE][i] > 0;
    const double collateral = call ? fields[SPOT][i] : fields[STRIKE][i],
                 income = fields[BID][i] - rules->fee / rules->multiplier;
    const double contracts = floor((call ? rules->shares : rules->cash / collateral) / rules->multiplier + 1e-9);
    return (wheel_pick){.contract = i,
                        .contracts = contracts,
                        .premium = contracts * rules->multiplier * income,
                        .collateral = contracts * rules->multiplier * collateral,
                        .annual_yield = income / collateral / fields[YEARS][i],
                        .break_even = collateral - income,
                        .spread = 2 * (fields[ASK][i] - fields[BID][i]) / (fields[ASK][i] + fields[BID][i])};
}

/* In the money, a bid is partly intrinsic value, and would top any ranking. */
static wheel_verdict screen(const chain *chain, const wheel_rules *rules, const wheel_pick *pick) {
    double *const *fields = chain->fields;
    const size_t i = pick->contract;
    const double days = fields[YEARS][i] * 365;
    if ((fields[SIDE][i] > 0 ? rules->shares : rules->cash) == 0)
        return WHEEL_OTHER_SIDE;
    if (chain->flags[i] == QUOTE_ADJUSTED || chain->flags[i] == QUOTE_CROSSED)
        return chain->flags[i] == QUOTE_ADJUSTED ? WHEEL_ADJUSTED : WHEEL_CROSSED;
    if (!chain_is_quoted(chain, i) || isnan(fields[SIDE][i]) || !(fields[SPOT][i] > 0 && fields[STRIKE][i] > 0))
        return WHEEL_UNQUOTED;
    if (chain->flags[i] == QUOTE_STALE)
        return WHEEL_STALE;
    if (fields[SIDE][i] * (fields[SPOT][i] - fields[STRIKE][i]) > 0)
        return WHEEL_IN_THE_MONEY;
    if (!(days > 0 && round(days) >= rules->min_days && round(days) <= rules->max_days))
        return WHEEL_DAYS;
    if (pick->contracts < 1)
        return WHEEL_TOO_LARGE;
    if (pick->spread > rules->max_spread + 1e-12)
        return WHEEL_SPREAD;
    return fmax(0, fields[OPEN_INTEREST][i]) < rules->min_open_interest ? WHEEL_OPEN_INTEREST : WHEEL_KEPT;
}

static int highest_yield_first(const void *left, const void *right) {
    const wheel_pick *a = left, *b = right;
    const int order = compare_numbers(&b->annual_yield, &a->annual_yield);
    return order ? order : (a->contract > b->contract) - (a->contract < b->contract);
}

bool wheel_rank(context *ctx, const chain *chain, const wheel_rules *rules, wheel_ranking *out) {
    *out = (wheel_ranking){0};
    TRY(chain_need_quotes(ctx, chain));
    if (rules->min_open_interest != 0 && !chain_has(chain, OPEN_INTEREST))
        return fail(ctx, SNUG_BAD_INPUT, "%s has no column \"open_interest\" for --min-open-interest",
                    chain->data.name);
    out->picks = allocate(ctx, chain->count, sizeof(wheel_pick));
    TRY(out->picks);
    for (size_t i = 0; i < chain->count; i++) {
        wheel_pick *pick = &out->picks[out->counts[WHEEL_KEPT]];
        *pick = size_position(chain, rules, i);
        out->counts[screen(chain, rules, pick)]++;
    }
    qsort(out->picks, out->counts[WHEEL_KEPT], sizeof *out->picks, highest_yield_first);
    return true;
}

void wheel_quote_only_picks(chain *chain, const wheel_ranking *ranking) {
    double *const *fields = chain->fields;
    for (size_t i = 0; i < chain->count; i++)
        fields[QUOTE][i] = fields[GIVEN][i] = fields[VENDOR_VOL][i] = NAN;
    for (const wheel_pick *pick = ranking->picks; pick < ranking->picks + ranking->counts[WHEEL_KEPT]; pick++)
        fields[QUOTE][pick->contract] = (fields[BID][pick->contract] + fields[ASK][pick->contract]) / 2;
}

void wheel_limit_delta(const wheel_rules *rules, const double *deltas, wheel_ranking *ranking) {
    size_t kept = 0;
    for (size_t rank = 0; rank < ranking->counts[WHEEL_KEPT]; rank++)
        if (isinf(rules->max_delta) || fabs(deltas[ranking->picks[rank].contract]) <= rules->max_delta)
            ranking->picks[kept++] = ranking->picks[rank];
    ranking->counts[WHEEL_DELTA] = ranking->counts[WHEEL_KEPT] - kept;
    ranking->counts[WHEEL_KEPT] = kept;
}
