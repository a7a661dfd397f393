/* Fills in a chain's rates, spot and dividend yields from put-call parity, and warns of implausible ones. */
#include "base/memory.h"
#include "markets/chain.h"
#include "markets/conventions.h"
#include "markets/parity_line.h"

#include <stdlib.h>

enum {
    FORWARD_PAIRS = 15,
    AMERICAN_PAIRS = 5,
    LEAST_AGREEING_PAIRS = 3,
    LEAST_PAIRS_FOR_LINE = 5,
    LEAST_PAIRS_FOR_OWN_RATE = 10,
    MOST_WEIGHTED_PAIRS = 120,
    MOST_AMERICAN_ROUNDS = 12,
    PREMIUM_STEPS = 128
};

/* A rate outside these is noise. An expiry takes its own only if it is distant, and close to the whole chain's. */
static const double LOWEST_RATE = -0.03, HIGHEST_RATE = 0.25, OWN_RATE_YEARS = 0.25, OWN_RATE_TOLERANCE = 0.015;
/* Estimates outside these get a warning. */
static const double LOWEST_LIKELY_RATE = -0.01, HIGHEST_LIKELY_RATE = 0.12;
static const double LOWEST_LIKELY_YIELD = -0.05, HIGHEST_LIKELY_YIELD = 0.1;
/* As shares of the strike: the least margin of a pair, and how far one expiry's spots may differ. */
static const double LEAST_MARGIN = 1e-4, SPOT_TOLERANCE = 2e-3;

static const size_t NO_SERIES = SIZE_MAX;

typedef struct series_estimate {
    double rate, weight; /* first, for sorting; NaN and 0 if the quotes do not say */
    parity_line line;
    size_t pairs;
    double forward, margin; /* NaN if the quotes do not say; and how far the tightest pair lets it be off */
} series_estimate;

typedef struct parity_fit {
    context *ctx;
    chain *chain;
    const char *kernels;
    bool find_spot, find_rate, find_dividend;
    parity_pair *pairs;
    double *scratch;
    series_estimate *estimates, *sorted;
} parity_fit;

static double term_of(const chain *chain, size_t series, int field) {
    return chain->fields[field][series_member(chain, &chain->series[series])];
}

static bool is_american(const chain *chain, size_t series) {
    return chain->american[series_member(chain, &chain->series[series])];
}

static void fill_series(chain *chain, size_t series, int field, double value) {
    for (size_t at = chain->series[series].puts.begin; at < chain->series[series].calls.end; at++)
        chain->fields[field][chain->order[at]] = value;
}

static double half_spread(const chain *chain, size_t contract) {
    return chain_is_quoted(chain, contract) ? (chain->fields[ASK][contract] - chain->fields[BID][contract]) / 2 : 0;
}

static parity_pairs list_pairs(const parity_fit *fit, const chain_series *series, bool with_flagged) {
    const chain *chain = fit->chain;
    const double *strikes = chain->fields[STRIKE], *quotes = chain->fields[QUOTE];
    parity_pairs pairs = {.items = fit->pairs, .scratch = fit->scratch};
    for (size_t p = series->puts.begin, c = series->calls.begin; p < series->puts.end && c < series->calls.end;) {
        const size_t put = chain->order[p], call = chain->order[c];
        const bool is_sound = chain->flags[put] == QUOTE_SOUND && chain->flags[call] == QUOTE_SOUND;
        if (strikes[put] == strikes[call] && quotes[put] > 0 && quotes[call] > 0 && (is_sound || with_flagged))
            pairs.items[pairs.count++] = (parity_pair){
                .strike = strikes[put],
                .difference = quotes[call] - quotes[put],
                .margin = fmax(half_spread(chain, put) + half_spread(chain, call), LEAST_MARGIN * strikes[put]),
                .put = put,
                .call = call};
        p += strikes[put] <= strikes[call];
        c += strikes[call] <= strikes[put];
    }
    return pairs;
}

/* Flagged quotes serve only an expiry that has hardly any others. */
static parity_pairs find_pairs(const parity_fit *fit, size_t series) {
    const parity_pairs sound = list_pairs(fit, &fit->chain->series[series], false);
    return sound.count >= LEAST_AGREEING_PAIRS ? sound : list_pairs(fit, &fit->chain->series[series], true);
}

/* The discount is the slope of call less put against the strike. Early exercise bends that line. */
static series_estimate estimate_rate(const parity_fit *fit, size_t series) {
    const parity_pairs pairs = find_pairs(fit, series);
    series_estimate found = {.rate = NAN, .line = {NAN, NAN}, .pairs = pairs.count, .forward = NAN};
    if (pairs.count < 2 || is_american(fit->chain, series))
        return found;
    found.line = parity_line_fit(pairs);
    const double years = term_of(fit->chain, series, YEARS), rate = -log(found.line.discount) / years;
    if (rate >= LOWEST_RATE && rate <= HIGHEST_RATE) {
        found.rate = rate;
        found.weight = (double)size_min(pairs.count, MOST_WEIGHTED_PAIRS) * fmin(years, 1);
    }
    return found;
}

/* The weighted median of the expiries' rates; NaN if none has one. */
static double usual_rate(const parity_fit *fit) {
    const size_t count = fit->chain->series_count;
    double half = 0, usual = NAN;
    for (size_t s = 0; s < count; s++) {
        fit->sorted[s] = fit->estimates[s];
        half += fit->estimates[s].weight / 2;
    }
    qsort(fit->sorted, count, sizeof *fit->sorted, compare_numbers);
    for (size_t s = 0; half > 0 && s < count; s++) {
        usual = fit->sorted[s].rate;
        half -= fit->sorted[s].weight;
    }
    return usual;
}

static bool has_firm_rate(const parity_fit *fit, size_t series) {
    return term_of(fit->chain, series, YEARS) >= OWN_RATE_YEARS &&
           fit->estimates[series].pairs >= LEAST_PAIRS_FOR_OWN_RATE && !isnan(fit->estimates[series].rate);
}

static void fill_rates(const parity_fit *fit, double usual) {
    chain *chain = fit->chain;
    size_t own_count = 0;
    for (size_t s = 0; s < chain->series_count; s++) {
        const bool own = has_firm_rate(fit, s) && fabs(fit->estimates[s].rate - usual) <= OWN_RATE_TOLERANCE;
        fill_series(chain, s, RATE, own ? fit->estimates[s].rate : usual);
        own_count += own;
    }
    chain_assume(fit->ctx, chain, "rate: %.4f, from put-call parity%s", usual,
                 own_count > 1 ? format_phrase("; %zu later expiries have their own", own_count).text : "");
    if (usual < LOWEST_LIKELY_RATE || usual > HIGHEST_LIKELY_RATE)
        chain_warn(fit->ctx, chain, "a rate of %.1f%% is implausible; check the as-of time, or give --rate",
                   100 * usual);
}

/* Warns if most of the expiries that show a rate contradict the one that was given. */
static void check_given_rate(const parity_fit *fit, double usual) {
    size_t firm = 0, contradicting = 0;
    for (size_t s = 0; s < fit->chain->series_count; s++) {
        firm += has_firm_rate(fit, s);
        contradicting +=
            has_firm_rate(fit, s) && fabs(fit->estimates[s].rate - term_of(fit->chain, s, RATE)) > OWN_RATE_TOLERANCE;
    }
    if (contradicting * 2 > firm)
        chain_warn(fit->ctx, fit->chain, "put-call parity implies a rate of %.4f, far from the one that was given",
                   usual);
}

/* A table of made-up options may give one expiry many spots or rates. */
static bool has_one_market(const chain *chain, size_t series) {
    const double spot = term_of(chain, series, SPOT), rate = term_of(chain, series, RATE);
    for (size_t at = chain->series[series].puts.begin; at < chain->series[series].calls.end; at++)
        if (fabs(chain->fields[SPOT][chain->order[at]] - spot) > SPOT_TOLERANCE * spot ||
            islessgreater(chain->fields[RATE][chain->order[at]], rate))
            return false;
    return true;
}

/* Where the spot and the rate are both known, the only evidence of a dividend is several pairs that agree on it. */
static void set_forward(const parity_fit *fit, size_t series, parity_pairs near) {
    series_estimate *estimate = &fit->estimates[series];
    const double discount = exp(-term_of(fit->chain, series, RATE) * term_of(fit->chain, series, YEARS));
    const parity_line line = parity_line_through(near, discount);
    bool is_trusted = fit->find_spot || fit->find_rate;
    if (!is_trusted && near.count >= LEAST_AGREEING_PAIRS && has_one_market(fit->chain, series))
        is_trusted = parity_line_holds(near, line) ||
                     (near.count >= LEAST_PAIRS_FOR_LINE && parity_line_holds(near, parity_line_fit(near)));
    estimate->forward = is_trusted && line.asset > 0 ? line.asset / discount : NAN;
    estimate->margin = INFINITY;
    for (size_t i = 0; i < near.count; i++)
        estimate->margin = fmin(estimate->margin, near.items[i].margin);
}

static double implied_yield(const parity_fit *fit, size_t series) {
    const chain *chain = fit->chain;
    const double excess =
        log(fit->estimates[series].forward / chain_forward(chain, series_member(chain, &chain->series[series])));
    const double yield = term_of(chain, series, DIVIDEND) - excess / term_of(chain, series, YEARS);
    return !isfinite(yield) ? NAN : fabs(yield) < 1e-10 ? 0 : yield; /* the expiry that gave the spot has none */
}

/* Takes the early-exercise premiums out of each pair, at the volatility of its cheaper contract, which is listed first.
 */
static bool make_european(const parity_fit *fit, parity_pairs pairs) {
    enum { ROWS = 2 * AMERICAN_PAIRS };
    double terms[TERM_COUNT][ROWS], vols[ROWS], american[ROWS], european[ROWS];
    unsigned char statuses[ROWS];
    option_list list = {.count = pairs.count, .all_american = true};
    for (size_t term = 0; term < TERM_COUNT; term++) {
        const double *field = fit->chain->fields[term == GIVEN ? QUOTE : term];
        for (size_t i = 0; i < pairs.count; i++) {
            const parity_pair *pair = &pairs.items[i];
            terms[term][i] = field[pair->difference < 0 ? pair->call : pair->put];
            terms[term][pairs.count + i] = field[pair->difference < 0 ? pair->put : pair->call];
        }
        list.terms[term] = terms[term];
    }
    const pricer pricer = {.ctx = fit->ctx, .steps = PREMIUM_STEPS, .kernels = fit->kernels};
    TRY(options_imply(&pricer, &list, vols, statuses));
    list.count = 2 * pairs.count;
    for (size_t row = 0; row < list.count; row++)
        terms[GIVEN][row] = vols[row % pairs.count];
    TRY(options_price(&pricer, &list, &(option_values){.of = {american}}));
    list.all_american = false;
    TRY(options_price(&pricer, &list, &(option_values){.of = {european}}));
    for (size_t row = 0; row < list.count; row++)
        if (american[row] > european[row])
            pairs.items[row % pairs.count].difference -= terms[SIDE][row] * (american[row] - european[row]);
    return true;
}

/* The premiums depend on the yield that is being sought, so it is found by iteration. */
static bool find_american_forward(const parity_fit *fit, size_t series) {
    const double years = term_of(fit->chain, series, YEARS);
    if (!(term_of(fit->chain, series, SPOT) > 0 && years > 0) || find_pairs(fit, series).count < LEAST_AGREEING_PAIRS) {
        fit->estimates[series].forward = NAN;
        return true;
    }
    for (size_t round = 0; round < MOST_AMERICAN_ROUNDS; round++) {
        const parity_pairs near = parity_nearest(find_pairs(fit, series), AMERICAN_PAIRS);
        TRY(make_european(fit, near));
        const double discount = exp(-term_of(fit->chain, series, RATE) * years);
        fit->estimates[series].forward = parity_line_through(near, discount).asset / discount;
        const double yield = implied_yield(fit, series), change = fabs(yield - term_of(fit->chain, series, DIVIDEND));
        if (!(change * years > 1e-6) || round + 1 == MOST_AMERICAN_ROUNDS) {
            set_forward(fit, series, near);
            break;
        }
        fill_series(fit->chain, series, DIVIDEND, yield);
    }
    return true;
}

static const char *underlying_of(const chain *chain, size_t series) {
    return rules_of_root(chain_root(chain, series_member(chain, &chain->series[series]))).underlying;
}

static size_t next_with_forward(const parity_fit *fit, range expiries) {
    while (expiries.begin < expiries.end && isnan(fit->estimates[expiries.begin].forward))
        expiries.begin++;
    return expiries.begin;
}

/* Of one underlying's series, from the soonest that has a forward. */
static bool resolve_spot(const parity_fit *fit, range expiries) {
    chain *chain = fit->chain;
    const size_t first = next_with_forward(fit, expiries);
    if (first == expiries.end)
        return false;
    const double spot =
        chain_spot_for(chain, series_member(chain, &chain->series[first]), fit->estimates[first].forward);
    for (size_t s = expiries.begin; s < expiries.end; s++)
        fill_series(chain, s, SPOT, spot);
    const char *name = underlying_of(chain, first);
    chain_assume(fit->ctx, chain, "spot: %.6g%s%s, from put-call parity %.3g days before expiry", spot,
                 *name ? " for " : "", name, term_of(chain, first, YEARS) * 365);
    return true;
}

static double likeliest_yield(double yield) {
    return fmin(fmax(yield, LOWEST_LIKELY_YIELD), HIGHEST_LIKELY_YIELD);
}

/* For an expiry with no forward: what is paid out by then is interpolated between its neighbours that have one. Either
 * may be NO_SERIES. An implausible yield is not extrapolated. */
static double borrowed_yield(const chain *chain, size_t before, size_t series, size_t after) {
    const double years = term_of(chain, series, YEARS);
    const double from = before == NO_SERIES ? 0 : term_of(chain, before, YEARS);
    const double yield = before == NO_SERIES ? 0 : term_of(chain, before, DIVIDEND);
    if (years <= from)
        return yield;
    if (after == NO_SERIES)
        return likeliest_yield(yield) == yield ? yield : yield * from / years;
    const double to = term_of(chain, after, YEARS), share = (years - from) / (to - from);
    return ((1 - share) * yield * from + share * term_of(chain, after, DIVIDEND) * to) / years;
}

static bool resolve_dividends(const parity_fit *fit, range expiries) {
    chain *chain = fit->chain;
    for (size_t s = expiries.begin; s < expiries.end; s++) {
        series_estimate *estimate = &fit->estimates[s];
        if (is_american(chain, s))
            TRY(find_american_forward(fit, s));
        const double yield = implied_yield(fit, s);
        estimate->forward = isnan(yield) ? NAN : estimate->forward;
        fill_series(chain, s, DIVIDEND, isnan(yield) ? 0 : yield);
        chain->series[s].has_own_line =
            !isnan(yield) && estimate->pairs >= LEAST_PAIRS_FOR_LINE && estimate->line.discount > 0;
        chain->series[s].own_asset = estimate->line.asset;
        chain->series[s].own_discount = estimate->line.discount;
    }
    for (size_t s = expiries.begin, before = NO_SERIES; s < expiries.end;) {
        const size_t next = next_with_forward(fit, (range){s, expiries.end});
        for (; s < next; s++)
            fill_series(chain, s, DIVIDEND, borrowed_yield(chain, before, s, next < expiries.end ? next : NO_SERIES));
        before = s++;
    }
    return true;
}

/* Just before expiry a cent is a large yield, so the forward must be off by more than its spread. */
static bool has_implausible_yield(const parity_fit *fit, size_t series) {
    const double yield = term_of(fit->chain, series, DIVIDEND);
    const double excess = fabs(yield - likeliest_yield(yield)) * term_of(fit->chain, series, YEARS);
    return excess * fit->estimates[series].forward > fit->estimates[series].margin;
}

static void state_dividends(const parity_fit *fit) {
    chain *chain = fit->chain;
    size_t found = 0, implausible = 0, first = 0;
    for (size_t s = 0; s < chain->series_count; s++) {
        found += isnan(fit->estimates[s].forward) == 0;
        if (has_implausible_yield(fit, s) && implausible++ == 0)
            first = s;
    }
    chain_assume(fit->ctx, chain, "dividend: %s; --dividend gives a yield",
                 found ? "for each expiry, the yield that matches its forward by put-call parity" : "none");
    if (!implausible)
        return;
    const double years = term_of(chain, first, YEARS), yield = term_of(chain, first, DIVIDEND);
    const double spot = term_of(chain, first, SPOT);
    chain_warn(fit->ctx, chain,
               "parity's dividend yield of %.1f%% for %s is implausible%s%s. With no yield, the quotes imply a spot of "
               "%.6g, not %.6g; check --spot and --as-of, as theta depends on them",
               100 * yield, chain_series_name(chain, &chain->series[first]).text,
               implausible > 1 ? format_phrase(" (and so for %zu more)", implausible - 1).text : "",
               yield > 0 ? ", unless a dividend falls before then" : "", spot * exp(-yield * years), spot);
}

static bool ask_for(const parity_fit *fit, bool spot, bool rate) {
    return fail(fit->ctx, SNUG_BAD_INPUT, "%s has no %s, and put-call parity cannot tell %s; give %s%s%s",
                fit->chain->data.name,
                spot && rate ? "spot or rate"
                : spot       ? "spot"
                             : "rate",
                rate ? "a rate without European calls and puts quoted at two strikes or more"
                     : "it without a call and a put quoted at one strike",
                spot ? "--spot PRICE" : "", spot && rate ? " and " : "", rate ? "--rate, such as 0.04" : "");
}

static bool resolve_rates(const parity_fit *fit) {
    for (size_t s = 0; s < fit->chain->series_count; s++)
        fit->estimates[s] = estimate_rate(fit, s);
    const double usual = usual_rate(fit);
    if (fit->find_rate && isnan(usual))
        return ask_for(fit, fit->find_spot, true);
    if (fit->find_rate)
        fill_rates(fit, usual);
    else
        check_given_rate(fit, usual);
    return true;
}

static bool resolve_all(const parity_fit *fit) {
    chain *chain = fit->chain;
    if (chain->series_count == 0 && (fit->find_spot || fit->find_rate))
        return fail(fit->ctx, SNUG_BAD_INPUT,
                    "%s has no contract with a type, a strike and an expiry still to come; check --as-of",
                    chain->data.name);
    TRY(resolve_rates(fit));
    for (size_t s = 0; s < chain->series_count; s++)
        set_forward(fit, s, parity_nearest(find_pairs(fit, s), FORWARD_PAIRS));
    bool has_spot = !fit->find_spot;
    for (range expiries = {0, 0}; expiries.end < chain->series_count; expiries.begin = expiries.end) {
        while (expiries.end < chain->series_count &&
               text_equal(underlying_of(chain, expiries.begin), underlying_of(chain, expiries.end)))
            expiries.end++;
        if (fit->find_spot && resolve_spot(fit, expiries))
            has_spot = true;
        if (fit->find_dividend)
            TRY(resolve_dividends(fit, expiries));
    }
    if (!has_spot)
        return ask_for(fit, true, false);
    if (fit->find_dividend)
        state_dividends(fit);
    return true;
}

bool chain_apply_parity(context *ctx, chain *chain, const char *kernels, bool find_spot, bool find_rate,
                        bool find_dividend) {
    if (!find_spot && !find_rate && !chain_has_prices(chain)) {
        chain_assume(ctx, chain, "dividend: none; --dividend gives a yield");
        return true;
    }
    TRY(chain_group(ctx, chain));
    const parity_fit fit = {.ctx = ctx,
                            .chain = chain,
                            .kernels = kernels,
                            .find_spot = find_spot,
                            .find_rate = find_rate,
                            .find_dividend = find_dividend,
                            .pairs = allocate(ctx, chain->count / 2, sizeof(parity_pair)),
                            .scratch = allocate(ctx, chain->count / 2, sizeof(double)),
                            .estimates = allocate(ctx, chain->series_count, sizeof(series_estimate)),
                            .sorted = allocate(ctx, chain->series_count, sizeof(series_estimate))};
    const bool has_room = fit.pairs && fit.scratch && fit.estimates && fit.sorted;
    const bool ok = has_room && resolve_all(&fit);
    release(fit.pairs);
    release(fit.scratch);
    release(fit.estimates);
    release(fit.sorted);
    return ok;
}
