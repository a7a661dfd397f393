#include "markets/violations.h"

#include "base/memory.h"

#include <stdlib.h>

static const size_t NONE = SIZE_MAX;

typedef struct scan {
    context *ctx;
    const chain *all;
    double least_edge;
    size_t *hull;
    violation_list *found;
} scan;

/* NaN where it cannot be traded. A crossed quote is a mistake, and not an offer. */
static double bid_of(const chain *all, size_t contract) {
    const double bid = all->of[BID][contract], ask = all->of[ASK][contract];
    return bid > 0 && !(ask > 0 && ask < bid) ? bid : NAN;
}

static double ask_of(const chain *all, size_t contract) {
    const double bid = all->of[BID][contract], ask = all->of[ASK][contract];
    return ask > 0 && !(ask < bid) ? ask : NAN;
}

static double discount_of(const chain *all, size_t contract, int field) {
    return exp(-all->of[field][contract] * all->of[YEARS][contract]);
}

/* Prices are decimals, so an edge of exactly nothing can round either way. */
static void offer(const scan *s, violation trade) {
    violation_list *found = s->found;
    if (trade.edge > s->least_edge + 1e-9 && reserve(s->ctx, &found->items, found->count + 1, sizeof trade))
        found->items[found->count++] = trade;
}

/* Early exercise widens parity to a band: the dividends, or the interest, may be lost. */
static void check_parity(const scan *s, const chain_series *series) {
    const chain *all = s->all;
    const double *strikes = all->of[STRIKE];
    for (size_t p = series->puts.begin, c = series->calls.begin; p < series->puts.end && c < series->calls.end;) {
        const size_t put = all->order[p], call = all->order[c];
        p += strikes[put] <= strikes[call];
        c += strikes[call] <= strikes[put];
        if (strikes[put] != strikes[call])
            continue;
        const double spot = all->of[SPOT][call], asset = spot * discount_of(all, call, DIVIDEND);
        const double strike = strikes[call], cash = strike * discount_of(all, call, RATE);
        const double most = all->american[call] ? fmax(spot, asset) - fmin(strike, cash) : asset - cash;
        const double least = all->american[call] ? fmin(spot, asset) - fmax(strike, cash) : asset - cash;
        offer(s, (violation){PARITY, call, {put, put}, 1, bid_of(all, call) - ask_of(all, put) - most});
        offer(s, (violation){PARITY, put, {call, call}, 1, bid_of(all, put) - ask_of(all, call) + least});
    }
}

/* A contract is covered by one that is deeper in the money; or by one less so, and cash for the strikes' difference. */
static void check_verticals(const scan *s, range some) {
    const chain *all = s->all;
    const size_t count = some.end - some.begin, *contracts = all->order + some.begin;
    const double *strikes = all->of[STRIKE];
    for (size_t i = 0; i < count; i++) {
        const size_t sold = contracts[i];
        const double discount =
            all->american[sold] ? fmax(1, discount_of(all, sold, RATE)) : discount_of(all, sold, RATE);
        violation best = {.edge = -INFINITY};
        for (size_t j = 0; !isnan(bid_of(all, sold)) && j < count; j++) {
            const size_t bought = contracts[j];
            const double exposed = all->of[SIDE][sold] * (strikes[bought] - strikes[sold]);
            const double edge = bid_of(all, sold) - ask_of(all, bought) - (exposed > 0 ? exposed * discount : 0);
            if (exposed != 0 && edge > best.edge)
                best = (violation){VERTICAL, sold, {bought, bought}, 1, edge};
        }
        offer(s, best);
    }
}

static violation butterfly(const chain *all, size_t low, size_t body, size_t high, double body_price) {
    const double *strikes = all->of[STRIKE], share = (strikes[high] - strikes[body]) / (strikes[high] - strikes[low]);
    return (violation){
        BUTTERFLY, body, {low, high}, share, body_price - share * ask_of(all, low) - (1 - share) * ask_of(all, high)};
}

/* The cheapest wings for any body are its neighbours on the lower convex hull of the asks. */
static void check_butterflies(const scan *s, range some) {
    const chain *all = s->all;
    const double *strikes = all->of[STRIKE];
    size_t corners = 0, *hull = s->hull;
    for (size_t at = some.begin; at < some.end; at++) {
        const size_t next = all->order[at], last = corners ? hull[corners - 1] : NONE;
        const bool repeated = last != NONE && strikes[last] == strikes[next];
        if (isnan(ask_of(all, next)) || (repeated && ask_of(all, last) <= ask_of(all, next)))
            continue;
        corners -= repeated;
        while (corners >= 2 &&
               butterfly(all, hull[corners - 2], hull[corners - 1], next, ask_of(all, hull[corners - 1])).edge >= 0)
            corners--;
        hull[corners++] = next;
    }
    for (size_t at = some.begin, above = 0; at < some.end; at++) {
        const size_t body = all->order[at];
        while (above < corners && strikes[hull[above]] <= strikes[body])
            above++;
        if (above > 0 && above < corners && strikes[hull[above - 1]] < strikes[body])
            offer(s, butterfly(all, hull[above - 1], body, hull[above], bid_of(all, body)));
    }
}

static int largest_first(const void *left, const void *right) {
    const violation *a = left, *b = right;
    const int order = compare_numbers(&b->edge, &a->edge);
    return order ? order : a->sold != b->sold ? (a->sold > b->sold) - (a->sold < b->sold) : (int)a->kind - (int)b->kind;
}

bool violations_find(context *ctx, chain *all, double least_edge, violation_list *out) {
    scan s = {ctx, all, least_edge, allocate(ctx, all->count, sizeof(size_t)), out};
    bool ok = s.hull && chain_group(ctx, all);
    for (size_t i = 0; ok && i < all->series_count; i++) {
        const chain_series *series = &all->series[i];
        check_parity(&s, series);
        check_verticals(&s, series->puts);
        check_verticals(&s, series->calls);
        check_butterflies(&s, series->puts);
        check_butterflies(&s, series->calls);
        ok = succeeded(ctx) && keep_going(ctx);
    }
    if (ok && out->count)
        qsort(out->items, out->count, sizeof *out->items, largest_first);
    release(s.hull);
    return ok;
}
