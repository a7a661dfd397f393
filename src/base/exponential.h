/* The exponential function, with the same bits on every machine. */
#ifndef SNUG_BASE_EXPONENTIAL_H
#define SNUG_BASE_EXPONENTIAL_H

#include <stdint.h>
#include <string.h>

/* e^x to better than float precision, in plain arithmetic: a C library's last bit differs from CPU to CPU, and one
 * such bit can change every later tree. */
static inline double exponential(double power) {
    double x = power < -80 ? -80 : power > 80 ? 80 : power;
    double shifted = x * 1.4426950408889634 + 0x1.8p52; /* its low bits are now the nearest whole x / ln 2 */
    double r = x - (shifted - 0x1.8p52) * 0.6931471805599453, square = r * r;
    double low = (1 + r) + square * (1 / 2.0 + r * (1 / 6.0));
    double high = (1 / 24.0 + r * (1 / 120.0)) + square * (1 / 720.0 + r * (1 / 5040.0));
    uint64_t bits;
    memcpy(&bits, &shifted, sizeof bits);
    bits = (bits + 1023) << 52;
    double scale;
    memcpy(&scale, &bits, sizeof scale);
    return (low + square * square * high) * scale;
}

/* Replaces each value by its exponential, rounded to a float, with AVX2 where there is that. */
void exponentiate(float *values, size_t count);

#endif
