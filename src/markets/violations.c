#include "markets/violations.h"

#include "base/memory.h"

#include <stdlib.h>

static const size_t NONE = SIZE_MAX;

typedef struct scan {
    context *ctx;
    const chain *chain;
    double least_edge;
    size_t *hull;
    violation_list *found;
} scan;

/* NaN where it cannot be traded. */
static double bid_of(const chain *chain, size_t contract) {
    const double bid = chain->fields[BID][contract];
    return bid > 0 && chain->flags[contract] == QUOTE_SOUND ? bid : NAN;
}

static double ask_of(const chain *chain, size_t contract) {
    const double ask = chain->fields[ASK][contract];
    return ask > 0 && chain->flags[contract] == QUOTE_SOUND ? ask : NAN;
}

static double discount_of(const chain *chain, size_t contract, int field) {
    return exp(-chain->fields[field][contract] * chain->fields[YEARS][contract]);
}

/* Prices are decimals, so an edge of exactly nothing can round either way. */
static void keep_if_profitable(const scan *scan, violation trade) {
    violation_list *found = scan->found;
    if (trade.edge > scan->least_edge + 1e-9 && reserve(scan->ctx, &found->items, found->count + 1, sizeof trade))
        found->items[found->count++] = trade;
}

static violation two_legs(violation_kind kind, size_t sold, size_t bought, double edge) {
    return (violation){.kind = kind, .sold = sold, .bought = {bought, bought}, .share = 1, .edge = edge};
}

/* Early exercise widens parity to a band: the dividends, or the interest, may be lost. So does an estimated forward: a
 * pair that agrees with the expiry's other pairs is at odds only with the rate that was assumed. */
static void check_parity(const scan *scan, const chain_series *series) {
    const chain *chain = scan->chain;
    const double *strikes = chain->fields[STRIKE];
    for (size_t p = series->puts.begin, c = series->calls.begin; p < series->puts.end && c < series->calls.end;) {
        const size_t put = chain->order[p], call = chain->order[c];
        p += strikes[put] <= strikes[call];
        c += strikes[call] <= strikes[put];
        if (strikes[put] != strikes[call])
            continue;
        const double spot = chain->fields[SPOT][call];
        const double asset = (spot - chain_cash_dividends(chain, call)) * discount_of(chain, call, DIVIDEND);
        const double strike = strikes[call], cash = strike * discount_of(chain, call, RATE);
        double most = chain->american[call] ? fmax(spot, asset) - fmin(strike, cash) : asset - cash;
        double least = chain->american[call] ? fmin(spot, asset) - fmax(strike, cash) : asset - cash;
        if (series->has_own_line) {
            most = fmax(most, series->own_asset - series->own_discount * strike);
            least = fmin(least, series->own_asset - series->own_discount * strike);
        }
        keep_if_profitable(scan, two_legs(PARITY, call, put, bid_of(chain, call) - ask_of(chain, put) - most));
        keep_if_profitable(scan, two_legs(PARITY, put, call, bid_of(chain, put) - ask_of(chain, call) + least));
    }
}

/* A contract is covered by one that is deeper in the money; or by one less so, and cash for the strikes' difference. */
static void check_verticals(const scan *scan, const chain_series *series, range some) {
    const chain *chain = scan->chain;
    const size_t count = some.end - some.begin, *contracts = chain->order + some.begin;
    const double *strikes = chain->fields[STRIKE];
    for (size_t i = 0; i < count; i++) {
        const size_t sold = contracts[i];
        const double least_discount = chain->american[sold] ? 1 : series->has_own_line ? series->own_discount : 0;
        const double discount = fmax(least_discount, discount_of(chain, sold, RATE));
        violation best = {.edge = -INFINITY};
        for (size_t j = 0; !isnan(bid_of(chain, sold)) && j < count; j++) {
            const size_t bought = contracts[j];
            const double exposed = chain->fields[SIDE][sold] * (strikes[bought] - strikes[sold]);
            const double edge = bid_of(chain, sold) - ask_of(chain, bought) - (exposed > 0 ? exposed * discount : 0);
            if (exposed != 0 && edge > best.edge)
                best = two_legs(VERTICAL, sold, bought, edge);
        }
        keep_if_profitable(scan, best);
    }
}

static violation butterfly(const chain *chain, size_t low, size_t body, size_t high, double body_price) {
    const double *strikes = chain->fields[STRIKE],
                 share = (strikes[high] - strikes[body]) / (strikes[high] - strikes[low]);
    return (violation){.kind = BUTTERFLY,
                       .sold = body,
                       .bought = {low, high},
                       .share = share,
                       .edge = body_price - share * ask_of(chain, low) - (1 - share) * ask_of(chain, high)};
}

/* The cheapest wings for any body are its neighbours on the lower convex hull of the asks. */
static void check_butterflies(const scan *scan, range some) {
    const chain *chain = scan->chain;
    const double *strikes = chain->fields[STRIKE];
    size_t corners = 0, *hull = scan->hull;
    for (size_t at = some.begin; at < some.end; at++) {
        const size_t next = chain->order[at], last = corners ? hull[corners - 1] : NONE;
        const bool repeated = last != NONE && strikes[last] == strikes[next];
        if (isnan(ask_of(chain, next)) || (repeated && ask_of(chain, last) <= ask_of(chain, next)))
            continue;
        corners -= repeated;
        while (corners >= 2 &&
               butterfly(chain, hull[corners - 2], hull[corners - 1], next, ask_of(chain, hull[corners - 1])).edge >= 0)
            corners--;
        hull[corners++] = next;
    }
    for (size_t at = some.begin, above = 0; at < some.end; at++) {
        const size_t body = chain->order[at];
        while (above < corners && strikes[hull[above]] <= strikes[body])
            above++;
        if (above > 0 && above < corners && strikes[hull[above - 1]] < strikes[body])
            keep_if_profitable(scan, butterfly(chain, hull[above - 1], body, hull[above], bid_of(chain, body)));
    }
}

static int largest_first(const void *left, const void *right) {
    const violation *a = left, *b = right;
    const int order = compare_numbers(&b->edge, &a->edge);
    return order ? order : a->sold != b->sold ? (a->sold > b->sold) - (a->sold < b->sold) : (int)a->kind - (int)b->kind;
}

bool violations_find(context *ctx, chain *chain, contract_costs costs, violation_list *out) {
    *out = (violation_list){0};
    TRY(chain_need_quotes(ctx, chain));
    TRY(chain_group(ctx, chain));
    const scan scan = {.ctx = ctx,
                       .chain = chain,
                       .least_edge = 2 * costs.fee / costs.multiplier,
                       .hull = allocate(ctx, chain->count, sizeof(size_t)),
                       .found = out};
    TRY(scan.hull);
    for (size_t i = 0; i < chain->series_count && succeeded(ctx) && keep_going(ctx); i++) {
        const chain_series *series = &chain->series[i];
        check_parity(&scan, series);
        check_verticals(&scan, series, series->puts);
        check_verticals(&scan, series, series->calls);
        check_butterflies(&scan, series->puts);
        check_butterflies(&scan, series->calls);
    }
    if (out->count)
        qsort(out->items, out->count, sizeof *out->items, largest_first);
    release(scan.hull);
    return succeeded(ctx);
}
