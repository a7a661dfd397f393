#include "base/exponential.h"

#include "base/avx2.h"

static inline void exponentiate_each(float *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        values[i] = (float)exponential(values[i]);
}

AVX2 static void exponentiate_avx2(float *values, size_t count) {
    exponentiate_each(values, count);
}

void exponentiate(float *values, size_t count) {
    if (cpu_has_avx2())
        exponentiate_avx2(values, count);
    else
        exponentiate_each(values, count);
}
