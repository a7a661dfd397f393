/* Built with AVX2. */
#include "markets/kernel_set.h"

#if defined(__x86_64__)
#define KERNEL_SET market_avx2
enum { LANES = 4 };
#include "markets/kernels/all.h"
#endif
