/* 128-bit vectors: SSE2 on x86-64 and NEON on Arm. */
#include "markets/kernel_set.h"

#define KERNEL_SET market_portable
enum { LANES = 2 };
#include "markets/kernels/all.h"

const market_kernels *market_kernels_named(const char *name) {
#if defined(__x86_64__)
    if (is_one_of(name, "avx2|avx512"))
        return text_equal(name, "avx2") ? &market_avx2 : &market_avx512;
#endif
    (void)name;
    return &market_portable;
}
