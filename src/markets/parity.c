/* What put-call parity says of the market: call - put = discount * (forward - strike). Downloaded chains hold many
 * stale quotes, so every estimate is a median. */
#include "base/memory.h"
#include "markets/chain.h"
#include "markets/conventions.h"

#include <stdlib.h>

enum { FORWARD_PAIRS = 15, RATE_PAIRS = 120, LEAST_PAIRS_FOR_OWN_RATE = 10 };

/* A rate outside these is noise. An expiry takes its own only if it is distant, and close to the whole chain's. */
static const double LOWEST_RATE = -0.03, HIGHEST_RATE = 0.25, OWN_RATE_YEARS = 0.25, OWN_RATE_GAP = 0.015;

typedef struct parity_pair {
    double strike, gap;
} parity_pair;

typedef struct series_facts {
    double rate, weight; /* first, for sorting; NaN and 0 if the quotes do not say */
    double forward;
    size_t pairs;
} series_facts;

typedef struct parity_work {
    chain *all;
    parity_pair *pairs;
    double *scratch;
    series_facts *facts, *sorted;
} parity_work;

static double median(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare_numbers);
    return count ? (values[(count - 1) / 2] + values[count / 2]) / 2 : NAN;
}

static double median_forward(const parity_work *work, range some, double discount) {
    for (size_t i = some.begin; i < some.end; i++)
        work->scratch[i - some.begin] = work->pairs[i].strike + work->pairs[i].gap / discount;
    return median(work->scratch, some.end - some.begin);
}

/* Up to `most` of the series' quoted pairs, by rising strike: those nearest the money. */
static range find_pairs(const parity_work *work, const chain_series *series, size_t most) {
    const chain *all = work->all;
    const double *strikes = all->of[STRIKE], *quotes = all->of[QUOTE];
    range some = {0, 0};
    for (size_t p = series->puts.begin, c = series->calls.begin; p < series->puts.end && c < series->calls.end;) {
        const size_t put = all->order[p], call = all->order[c];
        if (strikes[put] == strikes[call] && quotes[put] > 0 && quotes[call] > 0)
            work->pairs[some.end++] = (parity_pair){strikes[put], quotes[call] - quotes[put]};
        p += strikes[put] <= strikes[call];
        c += strikes[call] <= strikes[put];
    }
    for (const double money = median_forward(work, some, 1); some.end - some.begin > most;) {
        if (money - work->pairs[some.begin].strike > work->pairs[some.end - 1].strike - money)
            some.begin++;
        else
            some.end--;
    }
    return some;
}

/* The discount is the slope of the gap against the strike. Early exercise bends that line. */
static series_facts estimate_rate(const parity_work *work, const chain_series *series) {
    const size_t member = series_member(work->all, series);
    const range some = find_pairs(work, series, RATE_PAIRS);
    const size_t count = some.end - some.begin, apart = divide_up(count, 2);
    for (size_t i = 0; i + apart < count; i++) {
        const parity_pair low = work->pairs[some.begin + i], high = work->pairs[some.begin + i + apart];
        work->scratch[i] = (low.gap - high.gap) / (high.strike - low.strike);
    }
    const double years = work->all->of[YEARS][member], rate = -log(median(work->scratch, count - apart)) / years;
    const bool sound = !work->all->american[member] && rate >= LOWEST_RATE && rate <= HIGHEST_RATE;
    return (series_facts){sound ? rate : NAN, sound ? (double)count * fmin(years, 1) : 0, NAN, count};
}

static void fill_series(chain *all, const chain_series *series, int field, double value) {
    for (size_t at = series->puts.begin; at < series->calls.end; at++)
        all->of[field][all->order[at]] = value;
}

static bool settle_rates(context *ctx, const parity_work *work) {
    chain *all = work->all;
    double total = 0, usual = NAN;
    for (size_t s = 0; s < all->series_count; s++) {
        work->sorted[s] = work->facts[s] = estimate_rate(work, &all->series[s]);
        total += work->facts[s].weight;
    }
    qsort(work->sorted, all->series_count, sizeof *work->sorted, compare_numbers);
    total /= 2;
    for (size_t s = 0; total > 0 && s < all->series_count; s++) {
        usual = work->sorted[s].rate;
        total -= work->sorted[s].weight;
    }
    size_t own_count = 0;
    for (size_t s = 0; s < all->series_count; s++) {
        const series_facts *facts = &work->facts[s];
        const bool own = all->of[YEARS][series_member(all, &all->series[s])] >= OWN_RATE_YEARS &&
                         facts->pairs >= LEAST_PAIRS_FOR_OWN_RATE && fabs(facts->rate - usual) <= OWN_RATE_GAP;
        fill_series(all, &all->series[s], RATE, own ? facts->rate : usual);
        own_count += own;
    }
    if (!isnan(usual))
        chain_assume(ctx, all, "rate: %.4f, from put-call parity%s", usual,
                     own_count > 1 ? format_phrase("; %zu later expiries have their own", own_count).text : "");
    return !isnan(usual);
}

static const char *underlying_of(const chain *all, size_t series) {
    return rules_of_root(chain_root(all, series_member(all, &all->series[series]))).underlying;
}

/* Of one underlying's series, from the soonest that has a forward. */
static bool settle_spot(context *ctx, const parity_work *work, range family) {
    chain *all = work->all;
    size_t first = family.begin;
    while (first < family.end && !(work->facts[first].forward > 0))
        first++;
    if (first == family.end)
        return false;
    const size_t member = series_member(all, &all->series[first]);
    const double years = all->of[YEARS][member], carry = all->of[RATE][member] - all->of[DIVIDEND][member];
    const double spot = work->facts[first].forward * exp(-carry * years);
    for (size_t s = family.begin; s < family.end; s++)
        fill_series(all, &all->series[s], SPOT, spot);
    const char *name = underlying_of(all, first);
    chain_assume(ctx, all, "spot: %.6g%s%s, from put-call parity %.3g days before expiry", spot, *name ? " for " : "",
                 name, years * 365);
    return true;
}

/* An expiry with no forward takes the yield of the one before. Gives the number that had one. */
static size_t settle_dividends(const parity_work *work, range family) {
    chain *all = work->all;
    double yield = 0;
    size_t found = 0;
    for (size_t s = family.begin; s < family.end; s++) {
        const size_t member = series_member(all, &all->series[s]);
        const double implied =
            all->of[RATE][member] - log(work->facts[s].forward / all->of[SPOT][member]) / all->of[YEARS][member];
        if (all->american[member])
            continue;
        if (isfinite(implied)) /* the expiry that gave the spot has none, but for rounding */
            yield = fabs(implied) < 1e-10 ? 0 : implied;
        found += isfinite(implied) != 0;
        fill_series(all, &all->series[s], DIVIDEND, yield);
    }
    return found;
}

static bool ask_for(context *ctx, const chain *all, bool spot, bool rate) {
    return fail(ctx, SNUG_BAD_INPUT, "%s has no %s, and put-call parity cannot tell %s; give %s%s%s", all->data.name,
                spot && rate ? "spot or rate"
                : spot       ? "spot"
                             : "rate",
                rate ? "a rate without European calls and puts quoted at two strikes or more"
                     : "it without a call and a put quoted at one strike",
                spot ? "--spot PRICE" : "", spot && rate ? " and " : "", rate ? "--rate, such as 0.04" : "");
}

static bool settle_all(context *ctx, const parity_work *work, bool find_spot, bool find_rate, bool find_dividend) {
    chain *all = work->all;
    if (all->series_count == 0)
        return fail(ctx, SNUG_BAD_INPUT,
                    "%s has no contract with a type, a strike and an expiry still to come; check --as-of",
                    all->data.name);
    if (find_rate && !settle_rates(ctx, work))
        return ask_for(ctx, all, find_spot, true);
    for (size_t s = 0; s < all->series_count; s++) {
        const size_t member = series_member(all, &all->series[s]);
        work->facts[s].forward = median_forward(work, find_pairs(work, &all->series[s], FORWARD_PAIRS),
                                                exp(-all->of[RATE][member] * all->of[YEARS][member]));
    }
    size_t spots = 0, yields = 0;
    for (range family = {0, 0}; family.end < all->series_count; family.begin = family.end) {
        while (family.end < all->series_count &&
               text_equal(underlying_of(all, family.begin), underlying_of(all, family.end)))
            family.end++;
        spots += !find_spot || settle_spot(ctx, work, family);
        yields += find_dividend ? settle_dividends(work, family) : 0;
    }
    if (spots > 0 && find_dividend)
        chain_assume(ctx, all, "dividend: %s; --dividend gives a yield",
                     yields ? "for each expiry, the yield that matches its forward by put-call parity" : "none");
    return spots > 0 || ask_for(ctx, all, true, false);
}

bool chain_apply_parity(context *ctx, chain *all, bool find_spot, bool find_rate, bool find_dividend) {
    parity_work work = {all};
    bool ok = chain_group(ctx, all) && resize(ctx, &work.pairs, all->count, sizeof(parity_pair)) &&
              resize(ctx, &work.scratch, all->count, sizeof(double)) &&
              resize(ctx, &work.facts, all->series_count, sizeof(series_facts)) &&
              resize(ctx, &work.sorted, all->series_count, sizeof(series_facts)) &&
              settle_all(ctx, &work, find_spot, find_rate, find_dividend);
    release(work.pairs);
    release(work.scratch);
    release(work.facts);
    release(work.sorted);
    return ok;
}
