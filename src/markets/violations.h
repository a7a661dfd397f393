/* Trades within a chain that gain whatever happens, buying at the ask and selling at the bid. */
#ifndef SNUG_MARKETS_VIOLATIONS_H
#define SNUG_MARKETS_VIOLATIONS_H

#include "markets/chain.h"

typedef enum violation_kind { PARITY, VERTICAL, BUTTERFLY, VIOLATION_KINDS } violation_kind;

/* It sells one contract, and buys one in all. */
typedef struct violation {
    violation_kind kind;
    size_t sold, bought[2]; /* the second is a butterfly's upper wing, and otherwise the first again */
    double share;           /* of the first that is bought */
    double edge;            /* a share, before fees */
} violation;

typedef struct violation_list {
    violation *items;
    size_t count;
} violation_list;

/* For each contract that can be sold, the best trade of each kind, if its edge is above `least_edge`; the largest
 * first. Free the items even after a failure. */
bool violations_find(context *ctx, chain *all, double least_edge, violation_list *out);

#endif
