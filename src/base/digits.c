#include "base/digits.h"

#include <math.h>

enum { MANTISSA_BITS = 53 };

/* The value is `scaled` / 2^shift in units of its 17th digit, and the next double is `step` / 2^shift further on. This
 * rounds it to 15 digits, or else 16, if that is still nearer to it than to a neighbour. */
static uint64_t fewest_digits(__uint128_t scaled, int shift, uint64_t step) {
    const uint64_t whole = (uint64_t)(scaled >> shift);
    for (uint64_t unit = 100;; unit /= 10) {
        const uint64_t units = whole / unit;
        const __uint128_t below = scaled - ((__uint128_t)(units * unit) << shift),
                          above = ((__uint128_t)unit << shift) - below;
        const bool up = above < below || (above == below && units % 2);
        if (unit == 1 || 2 * (up ? above : below) < step)
            return (units + up) * unit;
    }
}

slice spell_exactly(double value, phrase *spare) {
    const double size = fabs(value);
    int exponent = 0, places = 5;
    const double fraction = frexp(size, &exponent);
    /* Smaller numbers take an exponent, and a power of two has one neighbour nearer than the other. */
    if (!(size >= 1e-4 && size < 1e11) || fraction == 0.5) {
        *spare = format_exact(value);
        return slice_of(spare->text);
    }
    const int shift = MANTISSA_BITS - exponent;
    uint64_t fives = 3125;
    __uint128_t scaled = (__uint128_t)(uint64_t)(fraction * 0x1p53) * fives;
    for (; scaled >> (shift - places) < 10000000000000000U; places++, fives *= 5)
        scaled *= 5;
    uint64_t digits = fewest_digits(scaled, shift - places, fives);
    for (; places > 0 && digits % 10 == 0; places--)
        digits /= 10;
    char *const end = spare->text + sizeof spare->text, *at = end;
    for (; digits > 0 || places >= 0; digits /= 10) {
        *--at = (char)('0' + digits % 10);
        if (--places == 0)
            *--at = '.';
    }
    if (value < 0)
        *--at = '-';
    return (slice){at, (size_t)(end - at)};
}
