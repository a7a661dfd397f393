#include "markets/parity_line.h"

#include <math.h>
#include <stdlib.h>

enum { NEAR_PAIRS = 120, SLOPE_PAIRS = 31, REFITS = 3, OUTLIER_MEDIANS = 5 };

/* Of the values that are not NaN. */
static double median(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare_numbers);
    while (count > 0 && isnan(values[count - 1]))
        count--;
    return count ? (values[(count - 1) / 2] + values[count / 2]) / 2 : NAN;
}

parity_line parity_line_through(parity_pairs pairs, double discount) {
    for (size_t i = 0; i < pairs.count; i++)
        pairs.scratch[i] = pairs.items[i].difference + discount * pairs.items[i].strike;
    return (parity_line){.asset = median(pairs.scratch, pairs.count), .discount = discount};
}

parity_pairs parity_nearest(parity_pairs pairs, size_t most) {
    for (const double money = parity_line_through(pairs, 1).asset; pairs.count > most; pairs.count--)
        pairs.items += money - pairs.items[0].strike > pairs.items[pairs.count - 1].strike - money;
    return pairs;
}

/* Siegel's repeated median, over evenly spaced pairs. */
static double median_discount(parity_pairs pairs) {
    const size_t count = size_min(pairs.count, SLOPE_PAIRS);
    double slopes[SLOPE_PAIRS], medians[SLOPE_PAIRS];
    for (size_t i = 0; i < count; i++) {
        const parity_pair *a = &pairs.items[i * pairs.count / count];
        for (size_t j = 0; j < count; j++) {
            const parity_pair *b = &pairs.items[j * pairs.count / count];
            slopes[j] = a->strike == b->strike ? NAN : (a->difference - b->difference) / (b->strike - a->strike);
        }
        medians[i] = median(slopes, count);
    }
    return median(medians, count);
}

/* In margins. */
static double miss(const parity_pair *pair, parity_line line) {
    return fabs(pair->difference - line.asset + line.discount * pair->strike) / pair->margin;
}

static double median_miss(parity_pairs pairs, parity_line line) {
    for (size_t i = 0; i < pairs.count; i++)
        pairs.scratch[i] = miss(&pairs.items[i], line);
    return median(pairs.scratch, pairs.count);
}

static parity_line refit(parity_pairs pairs, parity_line line) {
    const double limit = fmax(1, OUTLIER_MEDIANS * median_miss(pairs, line));
    const double centre = pairs.items[pairs.count / 2].strike;
    double total = 0, sum_x = 0, sum_y = 0, sum_xx = 0, sum_xy = 0;
    for (const parity_pair *pair = pairs.items; pair < pairs.items + pairs.count; pair++) {
        const double weight = miss(pair, line) <= limit ? 1 / (pair->margin * pair->margin) : 0;
        const double x = pair->strike - centre;
        total += weight;
        sum_x += weight * x;
        sum_y += weight * pair->difference;
        sum_xx += weight * x * x;
        sum_xy += weight * x * pair->difference;
    }
    const double variance = sum_xx - sum_x * sum_x / total;
    if (!(variance > 1e-9 * sum_xx))
        return line;
    const double discount = (sum_x * sum_y / total - sum_xy) / variance;
    return (parity_line){.asset = (sum_y + discount * sum_x) / total + discount * centre, .discount = discount};
}

parity_line parity_line_fit(parity_pairs pairs) {
    const parity_pairs near = parity_nearest(pairs, NEAR_PAIRS);
    parity_line line = parity_line_through(near, median_discount(near));
    for (size_t round = 0; !isnan(line.asset) && round < REFITS; round++)
        line = refit(pairs, line);
    return line;
}

bool parity_line_holds(parity_pairs pairs, parity_line line) {
    return median_miss(pairs, line) <= 1;
}
