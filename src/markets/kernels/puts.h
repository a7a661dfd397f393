/* The lattice and the paths. src/device/kernels/puts.h does the same on a GPU. */
#ifndef SNUG_MARKETS_KERNELS_PUTS_H
#define SNUG_MARKETS_KERNELS_PUTS_H

#include "base/random.h"
#include "markets/kernels/vector_math.h"

typedef struct put_lanes {
    vector spot, total_vol, rate, dividend;
    uint32_t keys[LANES];
} put_lanes;

/* Spare lanes repeat the last put. */
ALWAYS_INLINE put_lanes load_puts(const unit_put *puts, size_t count) {
    double spots[LANES], total_vols[LANES], rates[LANES], dividends[LANES];
    for (size_t lane = 0; lane < LANES; lane++) {
        const unit_put *put = &puts[size_min(lane, count - 1)];
        spots[lane] = put->spot;
        total_vols[lane] = put->spread;
        rates[lane] = put->rate;
        dividends[lane] = put->dividend;
    }
    put_lanes p = {.spot = *(vector *)spots,
                   .total_vol = *(vector *)total_vols,
                   .rate = *(vector *)rates,
                   .dividend = *(vector *)dividends};
    for (size_t lane = 0; lane < LANES; lane++)
        p.keys[lane] = puts[size_min(lane, count - 1)].key;
    return p;
}

ALWAYS_INLINE void store_results(unit_put *puts, size_t count, vector first, vector second, vector third) {
    for (size_t lane = 0; lane < size_min(LANES, count); lane++)
        memcpy(puts[lane].results, (double[]){first[lane], second[lane], third[lane]}, sizeof puts->results);
}

/* A European put, from the present values of its underlying and its strike. */
static vector european_put(vector asset, vector cash, vector moneyness, vector total_vol) {
    const vector d1 = moneyness / total_vol + 0.5 * total_vol, d2 = d1 - total_vol;
    return cash * normal_cdf(-d2, normal_pdf(d2)) - asset * normal_cdf(-d1, normal_pdf(d1));
}

/* Lowers what exercise at that level pays or costs by the dividends that are still to come. */
static void deduct_dividends(const unit_put *puts, size_t count, double level, vector *cash, vector *growth) {
    for (size_t lane = 0; lane < size_min(LANES, count); lane++) {
        const unit_put *put = &puts[lane];
        double unpaid = 0;
        for (size_t i = 0; put->key && i < put->dividend_count; i++)
            unpaid += put->dividends[i].steps_away > level ? put->dividends[i].value : 0;
        if (unpaid > 0 && put->is_call)
            (*growth)[lane] *= 1 - unpaid * exp(level * put->dividend);
        else
            (*cash)[lane] -= unpaid;
    }
}

/* A step moves the spot's logarithm up or down by `total_vol` with even chances, beside a drift that makes that fair.
 * Values are discounted to today, so a step back is a mean. Levels use odd and even nodes in turn, and so share one
 * array. The last step is the formula's, which smooths the kink at the strike. */
static void lattice_lanes(unit_put *puts, size_t count, long steps, vector *values, vector *spots) {
    const put_lanes p = load_puts(puts, count);
    const long reach = (long)lattice_reach((size_t)steps);
    const vector drift = -p.dividend - vector_log(0.5 * (vector_exp(p.total_vol) + vector_exp(-p.total_vol)));
    const vector last_growth = (double)(steps - 1) * drift - p.dividend, last_discount = -(double)steps * p.rate;
    const vector moneyness = vector_log(p.spot) + last_growth - last_discount;
    vector early = {0};
    for (size_t lane = 0; lane < LANES; lane++)
        early[lane] = p.keys[lane];
    for (long node = -reach - 1; node <= reach + 1; node++) {
        spots[node] = p.spot * vector_exp((double)node * p.total_vol);
        if ((node + steps) % 2 != 0 || labs(node) > reach)
            values[node] = european_put(spots[node] * vector_exp(last_growth), vector_exp(last_discount),
                                        moneyness + (double)node * p.total_vol, p.total_vol);
    }
    for (long level = steps - 1; level >= 0; level--) {
        vector cash = early * vector_exp(-(double)level * p.rate), growth = vector_exp((double)level * drift);
        deduct_dividends(puts, count, (double)level, &cash, &growth);
        const long edge = level + 2 < reach ? level + 2 : reach - level % 2;
        for (long node = -edge; level == steps - 1 && node <= edge; node += 2)
            values[node] = vector_max(values[node], cash - growth * spots[node]);
        for (long node = -edge; level < steps - 1 && node <= edge; node += 2)
            values[node] = vector_max(0.5 * (values[node - 1] + values[node + 1]), cash - growth * spots[node]);
    }
    store_results(puts, count, values[-2], values[0], values[2]);
}

static void lattice_puts(unit_put *puts, size_t count, size_t steps, double *scratch) {
    const size_t half = lattice_reach(steps) + 1;
    vector *nodes = (vector *)(scratch + -(uintptr_t)scratch / sizeof(double) % WIDEST_LANES);
    for (size_t first = 0; first < count; first += LANES)
        lattice_lanes(puts + first, count - first, (long)steps, nodes + half, nodes + 3 * half + 1);
}

/* Above 0 and below 1. */
ALWAYS_INLINE vector draw_units(const uint32_t *keys, uint32_t position) {
    vector units = {0};
    for (size_t lane = 0; lane < LANES; lane++)
        units[lane] = (int32_t)random_bits_32(keys[lane], position);
    return (units + (0x1p31 + 0.5)) * 0x1p-32;
}

/* The mean payoff of an antithetic pair of paths. */
ALWAYS_INLINE vector pair_payoff(vector cash, vector median, vector move) {
    const vector factor = vector_exp(move);
    return 0.5 * (vector_max(cash - median * factor, splat(0)) + vector_max(cash - median / factor, splat(0)));
}

/* The Box-Muller transform gives two normal draws at a time. Each is mirrored, so a quarter of the circle will do. */
static void sample_puts(unit_put *puts, size_t count) {
    for (size_t first = 0; first < count; first += LANES) {
        const put_lanes p = load_puts(puts + first, count - first);
        const vector cash = vector_exp(-p.rate),
                     median = p.spot * vector_exp(-p.dividend - 0.5 * p.total_vol * p.total_vol);
        const vector typical = vector_max(cash - median, splat(0));
        vector sum = {0}, squares = {0};
        for (uint32_t draw = 0; draw < BATCH_PAIRS; draw += 2) {
            const vector radius = p.total_vol * vector_sqrt(-2 * vector_log(draw_units(p.keys, draw)));
            const vector sine = vector_sin(M_PI_2 * draw_units(p.keys, draw + 1));
            const vector cosine = vector_sqrt(vector_max(1 - sine * sine, splat(0)));
            const vector one = pair_payoff(cash, median, radius * sine) - typical,
                         other = pair_payoff(cash, median, radius * cosine) - typical;
            sum += one + other;
            squares += one * one + other * other;
        }
        store_results(puts + first, count - first, typical, sum, squares);
    }
}

#endif
