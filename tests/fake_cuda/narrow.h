/* fp16 and bf16 in plain C, for tests. Both round to the nearest, and to even in a tie. */
#ifndef SNUG_TESTS_FAKE_CUDA_NARROW_H
#define SNUG_TESTS_FAKE_CUDA_NARROW_H

#include "device/kernels/kinds.h"

#include <math.h>
#include <stddef.h>
#include <stdint.h>

typedef union float_bits {
    float value;
    uint32_t bits;
} float_bits;

static inline float from_half(uint16_t bits) {
    const float size = (bits & 0x7c00) == 0x7c00 ? (bits & 0x3ff ? NAN : INFINITY)
                       : bits & 0x7c00 ? (float_bits){.bits = ((uint32_t)(bits & 0x7fff) << 13) + (112U << 23)}.value
                                       : (float)(bits & 0x3ff) * 0x1p-24F;
    return bits & 0x8000 ? -size : size;
}

static inline uint16_t to_half(float value) {
    const float size = fabsf(value);
    const uint32_t bits = (float_bits){size}.bits;
    const uint32_t rest = isnan(size)       ? 0x7e00
                          : size >= 65520   ? 0x7c00
                          : size < 0x1p-14F ? (uint32_t)rintf(size * 0x1p24F)
                                            : (bits - (112U << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
    return (uint16_t)(rest | (signbit(value) ? 0x8000 : 0));
}

static inline float read_cell(const void *cells, storage_kind storage, size_t index) {
    return storage == STORE_FP32   ? ((const float *)cells)[index]
           : storage == STORE_FP16 ? from_half(((const uint16_t *)cells)[index])
                                   : (float_bits){.bits = (uint32_t)((const uint16_t *)cells)[index] << 16}.value;
}

static inline void write_cell(void *cells, storage_kind storage, size_t index, float value) {
    const uint32_t bits = (float_bits){value}.bits;
    if (storage == STORE_FP32)
        ((float *)cells)[index] = value;
    else
        ((uint16_t *)cells)[index] = storage == STORE_FP16 ? to_half(value)
                                     : isnan(value)        ? 0x7fc0
                                                           : (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

#endif
