/* Implied volatility where there is no formula: the secant method within a bracket, for a whole block in step. */
#include "base/memory.h"
#include "markets/numerical.h"

enum { MOST_ROUNDS = 60 };

/* A lattice with more total volatility than this is too coarse to trust. */
static const double MOST_TOTAL_VOL = 16;

typedef struct search {
    option at; /* its `given` is the volatility to try next */
    double price, low, high;
    double last_vol, last_residual; /* NaN at first */
    double slope;
} search;

static option_status check_bounds(const pricer *pricer, const option *option) {
    double values[VALUE_COUNT];
    value_at_zero_vol(option, values);
    const double scale = put_scale(option), discount = exp(-put_of(option, option->years).rate);
    const double noise = values[PRICE] > 0 ? lattice_rounding(pricer) * scale : 0;
    if (option->given < values[PRICE] - noise)
        return BELOW_BOUND;
    if (option->given >= scale * (option->american ? fmax(1, discount) : discount))
        return ABOVE_BOUND;
    return option->given > values[PRICE] + noise && option->years > 0 ? OK : UNDETERMINED;
}

/* The European volatility is close, and its vega gives the first step. */
static search start_search(const option *option, double european_vol) {
    search search = {.at = *option,
                     .price = option->given,
                     .high = MOST_TOTAL_VOL / sqrt(option->years),
                     .last_vol = NAN,
                     .last_residual = NAN};
    double values[VALUE_COUNT];
    search.at.given = european_vol < search.high ? european_vol : search.high / 4;
    value_european(&search.at, values);
    search.slope = values[VEGA];
    return search;
}

/* Takes the price at the volatility that was tried. True once `status` is final. */
static bool advance(const pricer *pricer, search *search, double price, option_status *status) {
    const double vol = search->at.given, residual = price - search->price,
                 noise = lattice_rounding(pricer) * put_scale(&search->at);
    const double tolerance = pricer->link ? 1e-3 : 1e-8;
    *(residual > 0 ? &search->high : &search->low) = vol;
    if (fabs(residual - search->last_residual) > 8 * noise)
        search->slope = (residual - search->last_residual) / (vol - search->last_vol);
    const bool moving = !(fabs(residual) > 0.9 * fabs(search->last_residual));
    const double next = vol - residual / search->slope;
    if (fabs(residual) <= fmax(noise, search->slope * tolerance / 100) ||
        search->high - search->low < tolerance / 100) {
        *status = noise < tolerance * search->slope && fabs(residual) < tolerance * search->slope ? OK : UNDETERMINED;
        search->at.given = next;
        return true;
    }
    search->last_vol = vol;
    search->last_residual = residual;
    search->at.given =
        moving && next > search->low && next < search->high ? next : fmin(2 * vol, (search->low + search->high) / 2);
    return false;
}

bool search_vols(const pricer *pricer, block_pricer *method, const option *options, size_t count, double *vols,
                 unsigned char *statuses) {
    search *open = allocate(pricer->ctx, count, sizeof *open);
    option *trials = allocate(pricer->ctx, count, sizeof *trials);
    double *prices = allocate(pricer->ctx, count, sizeof *prices);
    bool ok = open && trials && prices;
    size_t left = 0;
    for (const option *option = options; ok && option < options + count; option++) {
        const option_status status = check_bounds(pricer, option);
        if (status == OK)
            open[left++] = start_search(option, vols[option->row]);
        vols[option->row] = NAN;
        statuses[option->row] = (unsigned char)(status == OK ? UNDETERMINED : status);
    }
    for (size_t round = 0; ok && left > 0 && round < MOST_ROUNDS; round++) {
        const size_t tried = left;
        for (size_t i = 0; i < tried; i++) {
            trials[i] = open[i].at;
            trials[i].row = i;
        }
        ok = method(pricer, trials, tried, &(option_values){.of[PRICE] = prices});
        left = 0;
        for (size_t i = 0; ok && i < tried; i++) {
            option_status status = UNDETERMINED;
            if (!advance(pricer, &open[i], prices[i], &status)) {
                open[left++] = open[i];
            } else if (status == OK) {
                vols[open[i].at.row] = open[i].at.given;
                statuses[open[i].at.row] = OK;
            }
        }
    }
    release(open);
    release(trials);
    release(prices);
    return ok;
}
