/* Built with AVX2 and FMA. A tile's sums take 12 of the 16 registers. */
#include "device/cpu/kernel_set.h"

#if defined(__x86_64__)
#define KERNEL_SET kernels_avx2
enum { VECTOR_FLOATS = 8, TILE_ROWS = 6 };
#include "device/cpu/kernels/all.h"
#endif
