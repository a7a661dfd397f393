/* 128-bit vectors, which every 64-bit CPU has: SSE2 on x86-64 and NEON on Arm. */
#include "device/cpu/kernel_set.h"

#define KERNEL_SET kernels_portable
enum { VECTOR_FLOATS = 4, TILE_ROWS = 6 };
#include "device/cpu/kernels/all.h"
