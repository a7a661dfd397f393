/* Puts with a strike of 1, which is all that the lattice and Monte Carlo need to know of options: a call is a put with
 * the spot and the strike, and the two rates, exchanged. A put's payoff is bounded, so far tails can be left out. */
#ifndef SNUG_DEVICE_PUTS_H
#define SNUG_DEVICE_PUTS_H

#include "device/backend.h"

#include <math.h>

/* A dividend on a set date: the lattice steps until it, and its present value over the option's strike. */
typedef struct put_dividend {
    double steps_away, value;
} put_dividend;

/* The rates and the spread, vol * sqrt(years), are for one step of a lattice, or for the whole life of a path. */
typedef struct unit_put {
    double spot, spread, rate, dividend;
    uint32_t key; /* for a lattice, whether it is American; for paths, which random numbers */
    /* From a lattice: the value at spot * exp(-2 * spread), at the spot, and at spot * exp(2 * spread). From a batch of
     * paths: a typical payoff, and the sums of each mirrored pair's departure from it and of that squared. */
    double results[3];
    /* For the CPU's lattice. Until it is paid, a dividend lowers the option's strike, which for a call is this spot. */
    const put_dividend *dividends;
    uint32_t dividend_count;
    bool is_call;
} unit_put;

/* The nodes kept on each side of a lattice's middle. A path strays further about once in 25 million. */
static inline size_t lattice_reach(size_t steps) {
    return 2 * (size_t)ceil(2.75 * sqrt((double)steps));
}

/* In float32, and in pieces that fit the budget. `steps` is 0 for paths. */
bool gpu_value_puts(context *ctx, gpu_link *link, size_t budget_bytes, unit_put *puts, size_t count, size_t steps);

#endif
