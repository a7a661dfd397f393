#include "base/quadrature.h"

#include <math.h>

/* Legendre's polynomial of that degree at x, and its slope. */
static double legendre(size_t degree, double x, double *slope) {
    double before = 1, value = x;
    for (size_t i = 2; i <= degree; i++) {
        const double next = ((double)(2 * i - 1) * x * value - (double)(i - 1) * before) / (double)i;
        before = value;
        value = next;
    }
    *slope = (double)degree * (x * value - before) / (x * x - 1);
    return value;
}

/* The points are that polynomial's roots, by Newton's method. */
void gauss_legendre(size_t count, double *points, double *weights) {
    enum { STEPS = 8 };
    for (size_t i = 0; i < count; i++) {
        double x = (float)cos(M_PI * ((double)i + 0.75) / ((double)count + 0.5)), slope = 1;
        for (size_t step = 0; step < STEPS; step++) {
            const double value = legendre(count, x, &slope);
            x -= value / slope;
        }
        points[i] = (1 - x) / 2;
        weights[i] = 1 / ((1 - x * x) * slope * slope);
    }
}
