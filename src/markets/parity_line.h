/* Put-call parity for one expiry: call - put = asset - discount * strike. Downloaded chains hold many stale quotes, so
 * no estimate here is moved by a few wrong pairs. */
#ifndef SNUG_MARKETS_PARITY_LINE_H
#define SNUG_MARKETS_PARITY_LINE_H

#include "base/context.h"

typedef struct parity_pair {
    double strike;
    double difference; /* the call's price less the put's */
    double margin;     /* how far the spreads let that be off; above 0 */
    size_t put, call;  /* in the chain */
} parity_pair;

/* By rising strike. */
typedef struct parity_pairs {
    parity_pair *items;
    size_t count;
    double *scratch; /* [count] */
} parity_pairs;

typedef struct parity_line {
    double asset, discount;
} parity_line;

/* Up to `most` of the pairs: those nearest the money. */
parity_pairs parity_nearest(parity_pairs pairs, size_t most);

/* The line of that slope through the median pair. Its asset is NaN without pairs. */
parity_line parity_line_through(parity_pairs pairs, double discount);
/* Fits both terms, by least squares weighted by the spreads, to the pairs that agree with the repeated-median line.
 * They are NaN without two strikes. */
parity_line parity_line_fit(parity_pairs pairs);

/* Whether most of the pairs are within their margins of the line. */
bool parity_line_holds(parity_pairs pairs, parity_line line);

#endif
