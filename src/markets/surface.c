#include "markets/surface.h"

#include "base/memory.h"

enum { EARLIER_SMILES_SEARCHED = 256 };

/* A strike beyond this logarithm of the forward is a mistake, and must not stretch the smile. */
static const double FURTHEST_MONEYNESS = 6;

typedef struct surface_fitter {
    pricer formula;
    const chain *chain;
    const double *implied_vols;
    surface *surface;
    size_t quote_count;
} surface_fitter;

static double moneyness_of(const chain *chain, size_t contract) {
    const double moneyness = log(chain->fields[STRIKE][contract] / chain_forward(chain, contract));
    return fabs(moneyness) <= FURTHEST_MONEYNESS ? moneyness : NAN;
}

static bool has_mid(const surface_fitter *fitter, size_t contract) {
    return fitter->implied_vols[contract] > 0;
}

/* Out of the money, an ask with no bid still caps the volatility. */
static bool is_usable(const surface_fitter *fitter, size_t contract) {
    double *const *fields = fitter->chain->fields;
    const double moneyness = moneyness_of(fitter->chain, contract);
    const bool is_cap =
        isnan(fields[QUOTE][contract]) && fields[ASK][contract] > 0 && fields[SIDE][contract] * moneyness > 0;
    return fitter->chain->flags[contract] == QUOTE_SOUND && !isnan(moneyness) && (has_mid(fitter, contract) || is_cap);
}

/* An American option's bid and ask are taken to hold the same early-exercise premium as its mid, so the formula serves
 * for both. */
static bool add_quote(surface_fitter *fitter, size_t i) {
    double *const *fields = fitter->chain->fields;
    const double forward = chain_forward(fitter->chain, i), root = sqrt(fields[YEARS][i]);
    const bool has_spread = fields[BID][i] <= fields[QUOTE][i] && fields[QUOTE][i] <= fields[ASK][i];
    double given = fitter->implied_vols[i], price, vols[2];
    const option_list one = {.count = 1,
                             .terms = {&fields[SIDE][i], &forward, &fields[STRIKE][i], &fields[YEARS][i],
                                       &fields[RATE][i], &fields[RATE][i], &given}};
    TRY(options_price(&fitter->formula, &one, &(option_values){.of = {&price}}));
    const double premium = has_mid(fitter, i) ? fields[QUOTE][i] - price : 0;
    for (size_t end = 0; end < 2; end++) {
        unsigned char status;
        given = fields[end ? ASK : BID][i] - premium;
        TRY(options_imply(&fitter->formula, &one, &vols[end], &status));
    }
    smile_quote quote = {.moneyness = moneyness_of(fitter->chain, i),
                         .bid = isnan(vols[0]) ? 0 : vols[0] * root,
                         .mid = fitter->implied_vols[i] * root,
                         .ask = vols[1] * root};
    if (has_mid(fitter, i) && !has_spread)
        quote.bid = quote.ask = quote.mid;
    if (quote.ask > 0)
        fitter->surface->quotes[fitter->quote_count++] = quote;
    return true;
}

/* In the money a quote says little of the volatility, so it serves only where the other type has none. */
static bool gather_quotes(surface_fitter *fitter, const chain_series *series) {
    const chain *chain = fitter->chain;
    const double *strikes = chain->fields[STRIKE];
    for (size_t p = series->puts.begin, c = series->calls.begin; p < series->puts.end || c < series->calls.end;) {
        const double put_strike = p < series->puts.end ? strikes[chain->order[p]] : INFINITY;
        const double call_strike = c < series->calls.end ? strikes[chain->order[c]] : INFINITY;
        const bool at_put = put_strike <= call_strike, at_call = call_strike <= put_strike;
        const bool put_serves = at_put && is_usable(fitter, chain->order[p]);
        const bool call_serves = at_call && is_usable(fitter, chain->order[c]);
        if (put_serves && (!call_serves || moneyness_of(chain, chain->order[p]) < 0))
            TRY(add_quote(fitter, chain->order[p]));
        else if (call_serves)
            TRY(add_quote(fitter, chain->order[c]));
        p += at_put;
        c += at_call;
    }
    return true;
}

/* The smile of the latest earlier expiry with the same root, if it was quoted on the same day. */
static const smile *earlier_smile(const surface_fitter *fitter, size_t member) {
    const chain *chain = fitter->chain;
    double *const *fields = chain->fields;
    const surface *surface = fitter->surface;
    for (size_t back = 1; back <= size_min(surface->count, EARLIER_SMILES_SEARCHED); back++) {
        const expiry_smile *other = &surface->smiles[surface->count - back];
        const size_t rival = series_member(chain, other->series);
        if (chain->root_codes[rival] == chain->root_codes[member] && fields[YEARS][rival] < fields[YEARS][member] &&
            !(fields[EXPIRY][rival] == fields[EXPIRY][member]) &&
            !(fabs(fields[QUOTED_AT][rival] - fields[QUOTED_AT][member]) > 0.5))
            return &other->curve;
    }
    return NULL;
}

static bool fit_curve(const surface_fitter *fitter, expiry_smile *found) {
    const chain *chain = fitter->chain;
    const chain_series *series = found->series;
    smile_request request = {.quotes = fitter->surface->quotes + found->quotes.begin,
                             .count = found->quotes.end - found->quotes.begin,
                             .earlier = earlier_smile(fitter, series_member(chain, series))};
    for (size_t at = series->puts.begin; at < series->calls.end; at++) {
        request.low = fmin(request.low, moneyness_of(chain, chain->order[at]));
        request.high = fmax(request.high, moneyness_of(chain, chain->order[at]));
    }
    TRY(smile_fit(fitter->formula.ctx, &request, &found->curve));
    found->inside = smile_count_inside(&found->curve, request.quotes, request.count);
    found->is_butterfly_free = smile_is_butterfly_free(&found->curve);
    found->is_calendar_free = !request.earlier || smile_is_calendar_free(&found->curve, request.earlier);
    for (size_t at = series->puts.begin; at < series->calls.end; at++) {
        const size_t i = chain->order[at];
        if (chain->flags[i] != QUOTE_ADJUSTED)
            fitter->surface->vols[i] = smile_at(&found->curve, moneyness_of(chain, i)) / sqrt(chain->fields[YEARS][i]);
    }
    return true;
}

static bool fit_series(surface_fitter *fitter, const chain_series *series) {
    surface *surface = fitter->surface;
    if (series->calls.end - series->puts.begin < SMILE_LEAST_QUOTES)
        return true;
    expiry_smile found = {.series = series, .quotes.begin = fitter->quote_count};
    TRY(gather_quotes(fitter, series));
    found.quotes.end = fitter->quote_count;
    size_t strikes = 0;
    double last = NAN;
    for (const smile_quote *quote = surface->quotes + found.quotes.begin; quote < surface->quotes + found.quotes.end;
         quote++) {
        if (isnan(quote->mid))
            continue;
        found.quoted++;
        strikes += quote->moneyness != last;
        last = quote->moneyness;
    }
    if (strikes < SMILE_LEAST_QUOTES)
        return true;
    TRY(fit_curve(fitter, &found));
    TRY(reserve(fitter->formula.ctx, &surface->smiles, surface->count + 1, sizeof found));
    surface->smiles[surface->count++] = found;
    return true;
}

bool surface_fit(const pricer *pricer, const chain *chain, const double *implied_vols, surface *out) {
    context *ctx = pricer->ctx;
    *out = (surface){0};
    TRY(resize(ctx, &out->vols, chain->count, sizeof(double)));
    TRY(resize(ctx, &out->quotes, chain->count, sizeof(smile_quote)));
    for (size_t i = 0; i < chain->count; i++)
        out->vols[i] = NAN;
    surface_fitter fitter = {.formula = {.ctx = ctx, .method = METHOD_ANALYTIC, .kernels = pricer->kernels},
                             .chain = chain,
                             .implied_vols = implied_vols,
                             .surface = out};
    for (size_t s = 0; s < chain->series_count; s++) {
        TRY(keep_going(ctx));
        TRY(fit_series(&fitter, &chain->series[s]));
    }
    return true;
}

void surface_free(surface *surface) {
    release(surface->smiles);
    release(surface->quotes);
    release(surface->vols);
    *surface = (struct surface){0};
}
