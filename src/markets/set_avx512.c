/* Built with AVX-512F. */
#include "markets/kernel_set.h"

#if defined(__x86_64__)
#define KERNEL_SET market_avx512
enum { LANES = 8 };
#include "markets/kernels/all.h"
#endif
