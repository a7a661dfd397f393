/* The AVX-512 kernels' vectors and tiles, built for the ordinary instruction set, so that any machine can test them. */
#include "device/cpu/kernel_set.h"

extern const kernel_set kernels_wide;

#define KERNEL_SET kernels_wide
enum { VECTOR_FLOATS = 16, TILE_ROWS = 12 };
#include "device/cpu/kernels/all.h"
