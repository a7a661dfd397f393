/* Built with AVX-512F. A tile's sums take 24 of the 32 registers. */
#include "device/cpu/kernel_set.h"

#if defined(__x86_64__)
#define KERNEL_SET kernels_avx512
enum { VECTOR_FLOATS = 16, TILE_ROWS = 12 };
#include "device/cpu/kernels/all.h"
#endif
