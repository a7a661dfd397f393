/* The CPU's kernels. They are written once, in kernels/, over vectors of any width, and built once for each
 * instruction set. */
#ifndef SNUG_DEVICE_CPU_KERNEL_SET_H
#define SNUG_DEVICE_CPU_KERNEL_SET_H

#include "device/ops.h"

/* One op, with its tensors found, on one micro-batch. */
typedef struct kernel_call {
    const op *of;
    float *tensors[OP_TENSORS];
    float *slots[SLOT_COUNT];
    size_t first, rows;
    size_t window_rows;        /* see device_options */
    bool fresh;                /* the lane's first micro-batch */
    size_t lanes, lane_floats; /* the gradients in use, and the distance between them */
    context *ctx;
} kernel_call;

/* Does one of `parts` shares of the op. The result does not depend on `parts`. */
typedef void kernel(const kernel_call *call, size_t part, size_t parts);

typedef struct kernel_set {
    kernel *of[OP_KIND_COUNT];
} kernel_set;

/* The last two exist only on x86-64. On 64-bit Arm, the first is NEON code. */
extern const kernel_set kernels_portable, kernels_avx2, kernels_avx512;

#endif
