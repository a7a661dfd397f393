/* Numerical integration. */
#ifndef SNUG_BASE_QUADRATURE_H
#define SNUG_BASE_QUADRATURE_H

#include <stddef.h>

/* Fills in the `count` points and weights of the Gauss-Legendre rule on [0, 1]. The points rise. */
void gauss_legendre(size_t count, double *points, double *weights);

#endif
