#include "markets/wheel.h"

#include "base/memory.h"

#include <stdlib.h>

/* A put ties up its strike, and a call its shares at today's price. */
static wheel_pick size_up(const chain *all, const wheel_rules *rules, size_t i) {
    double *const *of = all->of;
    const bool call = of[SIDE][i] > 0;
    const double tied = call ? of[SPOT][i] : of[STRIKE][i], income = of[BID][i] - rules->fee / rules->multiplier;
    const double contracts = floor((call ? rules->shares : rules->cash / tied) / rules->multiplier + 1e-9);
    return (wheel_pick){i,
                        contracts,
                        contracts * rules->multiplier * income,
                        contracts * rules->multiplier * tied,
                        income / tied / of[YEARS][i],
                        tied - income,
                        2 * (of[ASK][i] - of[BID][i]) / (of[ASK][i] + of[BID][i])};
}

/* In the money, a bid is partly just the price of the loss that comes with it, and would top any ranking. */
static wheel_verdict judge(const chain *all, const wheel_rules *rules, const wheel_pick *pick) {
    double *const *of = all->of;
    const size_t i = pick->contract;
    const double days = of[YEARS][i] * 365;
    if ((of[SIDE][i] > 0 ? rules->shares : rules->cash) == 0)
        return WHEEL_OTHER_SIDE;
    if (!chain_is_quoted(all, i) || isnan(of[SIDE][i]) || !(of[SPOT][i] > 0 && of[STRIKE][i] > 0))
        return WHEEL_UNQUOTED;
    if (of[SIDE][i] * (of[SPOT][i] - of[STRIKE][i]) > 0)
        return WHEEL_IN_THE_MONEY;
    if (!(days > 0 && round(days) >= rules->min_days && round(days) <= rules->max_days))
        return WHEEL_DAYS;
    if (pick->contracts < 1)
        return WHEEL_TOO_LARGE;
    if (pick->spread > rules->max_spread + 1e-12)
        return WHEEL_SPREAD;
    return fmax(0, of[OPEN_INTEREST][i]) < rules->min_open_interest ? WHEEL_OPEN_INTEREST : WHEEL_KEPT;
}

static int highest_yield_first(const void *left, const void *right) {
    const wheel_pick *a = left, *b = right;
    const int order = compare_numbers(&b->annual_yield, &a->annual_yield);
    return order ? order : (a->contract > b->contract) - (a->contract < b->contract);
}

bool wheel_rank(context *ctx, const chain *all, const wheel_rules *rules, wheel_ranking *out) {
    *out = (wheel_ranking){allocate(ctx, all->count, sizeof(wheel_pick))};
    if (!out->picks)
        return false;
    for (size_t i = 0; i < all->count; i++) {
        wheel_pick *pick = &out->picks[out->counts[WHEEL_KEPT]];
        *pick = size_up(all, rules, i);
        out->counts[judge(all, rules, pick)]++;
    }
    qsort(out->picks, out->counts[WHEEL_KEPT], sizeof *out->picks, highest_yield_first);
    return true;
}
