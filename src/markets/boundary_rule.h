/* What the boundary method's kernel takes: puts, and the collocation and quadrature points that all of them share. */
#ifndef SNUG_MARKETS_BOUNDARY_RULE_H
#define SNUG_MARKETS_BOUNDARY_RULE_H

#include <stdbool.h>
#include <stddef.h>

enum { BOUNDARY_NODES = 14, INNER_POINTS = 12, OUTER_POINTS = 69 };

/* A point of an integral over the time that passes. The put's whole life is 1. */
typedef struct boundary_point {
    double root;                  /* of the time passed */
    double weight;                /* in the integral */
    double basis[BOUNDARY_NODES]; /* interpolates from the nodes to the time that is then left */
} boundary_point;

typedef struct boundary_rule {
    double node_roots[BOUNDARY_NODES];                  /* Chebyshev points in the root of the time left, up to 1 */
    boundary_point inner[BOUNDARY_NODES][INNER_POINTS]; /* for the integrals that fix the boundary at each node */
    boundary_point outer[OUTER_POINTS];                 /* for the early exercise premium */
} boundary_rule;

/* An American put with a strike of 1. Its total volatility and its rates are for its whole life. */
typedef struct boundary_put {
    double spot, total_vol, rate, dividend;
    bool is_call; /* it stands for a call, so `by_rate` is for its dividend yield */
    /* Results: whether it is exercised at once; and if not, what it is worth beyond a European put, with that premium's
     * first two derivatives by the spot, and one each by the total volatility and the rate. */
    bool exercised;
    double premium, slope, curvature, by_vol, by_rate;
} boundary_put;

void boundary_rule_make(boundary_rule *out);

#endif
