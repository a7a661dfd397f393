#include "markets/boundary_rule.h"

#include "base/quadrature.h"

#include <math.h>

/* The barycentric formula. There is also a node at expiry, where the interpolated function is 0. */
static void interpolate_at(const boundary_rule *rule, double root_left, double basis[BOUNDARY_NODES]) {
    double total = 0.5 / root_left;
    for (size_t node = 0; node < BOUNDARY_NODES; node++) {
        const double sign = node % 2 == 0 ? -1 : 1, distance = root_left - rule->node_roots[node];
        basis[node] = (node == BOUNDARY_NODES - 1 ? 0.5 : 1) * sign / (distance == 0 ? 1e-100 : distance);
        total += basis[node];
    }
    for (size_t node = 0; node < BOUNDARY_NODES; node++)
        basis[node] /= total;
}

/* The integrands go as the root of both the time passed and the time left, which a sine and a cosine make smooth. */
static void make_inner_points(boundary_rule *rule) {
    double points[INNER_POINTS], weights[INNER_POINTS];
    gauss_legendre(INNER_POINTS, points, weights);
    for (size_t i = 0; i < INNER_POINTS; i++) {
        const double sine = sin(M_PI_2 * points[i]), cosine = cos(M_PI_2 * points[i]);
        for (size_t node = 0; node < BOUNDARY_NODES; node++) {
            const double root = rule->node_roots[node];
            boundary_point *point = &rule->inner[node][i];
            point->root = root * sine;
            point->weight = root * root * M_PI * sine * cosine * weights[i];
            interpolate_at(rule, root * cosine, point->basis);
        }
    }
}

/* Tanh-sinh quadrature. It crowds the first moments, which give a put near the boundary most of its gamma. */
static void make_outer_points(boundary_rule *rule) {
    const double step = 0.08;
    for (size_t i = 0; i < OUTER_POINTS; i++) {
        const double t = step * ((double)i - (OUTER_POINTS - 1) / 2.0), odds = exp(M_PI * sinh(t));
        const double passed = odds / (1 + odds), left = 1 / (1 + odds);
        rule->outer[i].root = sqrt(passed);
        rule->outer[i].weight = step * M_PI * cosh(t) * passed * left;
        interpolate_at(rule, sqrt(left), rule->outer[i].basis);
    }
}

void boundary_rule_make(boundary_rule *out) {
    for (size_t node = 0; node < BOUNDARY_NODES; node++)
        out->node_roots[node] = (1 - cos(M_PI * (double)(node + 1) / BOUNDARY_NODES)) / 2;
    make_inner_points(out);
    make_outer_points(out);
}
