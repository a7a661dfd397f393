/* A convolution with its bias, a shortcut and a ReLU, in one pass. */
#ifndef SNUG_DEVICE_CPU_KERNELS_FUSED_CONVOLUTION_H
#define SNUG_DEVICE_CPU_KERNELS_FUSED_CONVOLUTION_H

#include "device/cpu/kernels/convolution.h"
#include "device/cpu/kernels/winograd.h"

/* Sets some of y's pixels to the bias and the shortcut, for the sums to start from. */
static void start_from_shortcut(const kernel_call *call, range pixels) {
    const size_t width = call->of->width;
    const float *bias = call->tensors[4];
    for (size_t pixel = pixels.begin; pixel < pixels.end; pixel++) {
        float *restrict y = call->tensors[0] + pixel * width;
        const float *shortcut = call->tensors[5] + pixel * width;
        for (size_t j = 0; j < width; j++)
            y[j] = shortcut[j] + bias[j];
    }
}

/* A block of pixels at a time, which is still in the cache when its sums start. */
static void fused_pointwise(const kernel_call *call, range pixels) {
    const size_t in = call->of->in_width, out = call->of->width;
    for (size_t count; pixels.begin < pixels.end; pixels.begin += count) {
        count = size_min(BLOCK_ROWS, pixels.end - pixels.begin);
        if (call->tensors[5])
            start_from_shortcut(call, (range){pixels.begin, pixels.begin + count});
        multiply(&(product){.c = call->tensors[0] + pixels.begin * out,
                            .a = {call->tensors[1] + pixels.begin * in, in, 1},
                            .b = {call->tensors[2], out, 1},
                            .rows = count,
                            .columns = out,
                            .depth = in,
                            .bias = call->tensors[4],
                            .accumulate = call->tensors[5] != NULL,
                            .relu = call->of->relu},
                 0, 1);
    }
}

static void fused_direct(const kernel_call *call, range rows) {
    correlation job = forward_correlation(call, rows);
    job.bias = call->tensors[4];
    job.accumulate = call->tensors[5] != NULL;
    job.relu = call->of->relu;
    if (job.accumulate)
        start_from_shortcut(call, (range){rows.begin * job.lines * job.columns, rows.end * job.lines * job.columns});
    correlate(&job, rows);
}

static void fused_convolution(const kernel_call *call, size_t part, size_t parts) {
    const range rows = range_part(call->rows, parts, part);
    if (is_pointwise(call->of->window))
        fused_pointwise(call, range_part(line_count(call), parts, part));
    else if (suits_winograd(call->of))
        winograd_convolution(call, rows);
    else if (rows.begin < rows.end)
        fused_direct(call, rows);
}

#endif
