/* The volatility at which a lattice gives a price: secants within a bracket, for a whole block in step. */
#include "base/memory.h"
#include "markets/numerical.h"

enum { MOST_ROUNDS = 60 };

/* A lattice with more spread than this is too coarse to trust. */
static const double MOST_SPREAD = 16;

typedef struct search {
    option at; /* its `given` is the volatility to try next */
    double price, low, high;
    double last_vol, last_miss; /* NaN at first */
    double slope;
} search;

static option_status check_bounds(const pricer *with, const option *of) {
    double values[VALUE_COUNT];
    value_certain(of, values);
    const double scale = put_scale(of), discount = exp(-put_of(of, of->years).rate);
    const double noise = values[PRICE] > 0 ? lattice_rounding(with) * scale : 0;
    if (of->given < values[PRICE] - noise)
        return BELOW_BOUND;
    if (of->given >= scale * (of->american ? fmax(1, discount) : discount))
        return ABOVE_BOUND;
    return of->given > values[PRICE] + noise && of->years > 0 ? OK : UNDETERMINED;
}

/* The European volatility is close, and its vega gives the first step. */
static search start_search(const option *of, double european_vol) {
    search s = {*of, of->given, 0, MOST_SPREAD / sqrt(of->years), NAN, NAN};
    double values[VALUE_COUNT];
    s.at.given = european_vol < s.high ? european_vol : s.high / 4;
    value_european(&s.at, values);
    s.slope = values[VEGA];
    return s;
}

/* Takes the price at the volatility that was tried. True once `status` is final. */
static bool advance(const pricer *with, search *s, double price, option_status *status) {
    const double vol = s->at.given, miss = price - s->price, noise = lattice_rounding(with) * put_scale(&s->at);
    const double tolerance = with->link ? 1e-3 : 1e-8;
    *(miss > 0 ? &s->high : &s->low) = vol;
    if (fabs(miss - s->last_miss) > 8 * noise)
        s->slope = (miss - s->last_miss) / (vol - s->last_vol);
    const bool moving = !(fabs(miss) > 0.9 * fabs(s->last_miss));
    const double next = vol - miss / s->slope;
    if (fabs(miss) <= fmax(noise, s->slope * tolerance / 100) || s->high - s->low < tolerance / 100) {
        *status = noise < tolerance * s->slope && fabs(miss) < tolerance * s->slope ? OK : UNDETERMINED;
        s->at.given = next;
        return true;
    }
    s->last_vol = vol;
    s->last_miss = miss;
    s->at.given = moving && next > s->low && next < s->high ? next : fmin(2 * vol, (s->low + s->high) / 2);
    return false;
}

bool lattice_imply(const pricer *with, const option *options, size_t count, double *vols, unsigned char *statuses) {
    search *open = allocate(with->ctx, count, sizeof *open);
    option *trials = allocate(with->ctx, count, sizeof *trials);
    double *prices = allocate(with->ctx, count, sizeof *prices);
    bool ok = open && trials && prices;
    size_t left = 0;
    for (const option *of = options; ok && of < options + count; of++) {
        const option_status status = check_bounds(with, of);
        if (status == OK)
            open[left++] = start_search(of, vols[of->row]);
        vols[of->row] = NAN;
        statuses[of->row] = (unsigned char)(status == OK ? UNDETERMINED : status);
    }
    for (size_t round = 0; ok && left > 0 && round < MOST_ROUNDS; round++) {
        const size_t tried = left;
        for (size_t i = 0; i < tried; i++) {
            trials[i] = open[i].at;
            trials[i].row = i;
        }
        ok = lattice_price(with, trials, tried, &(option_values){{prices}});
        left = 0;
        for (size_t i = 0; ok && i < tried; i++) {
            option_status status = UNDETERMINED;
            if (!advance(with, &open[i], prices[i], &status)) {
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
