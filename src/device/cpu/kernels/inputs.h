/* From the data's rows to a net's first tensor. `in_width` is the data's width. */
#ifndef SNUG_DEVICE_CPU_KERNELS_INPUTS_H
#define SNUG_DEVICE_CPU_KERNELS_INPUTS_H

#include "device/cpu/kernels/common.h"

static const float *features_of(const kernel_call *call, size_t row) {
    const size_t place = call->window_rows ? (call->first + row) % call->window_rows : data_row(call, row);
    return call->slots[SLOT_FEATURES] + place * call->of->in_width;
}

/* z / sqrt(1 + (z / 3)²) is nearly z for ordinary values, and keeps an outlier within ±3. */
static void gather_numbers(const kernel_call *call, size_t part, size_t parts) {
    enum { ROWS_AHEAD = 4, LINE_FLOATS = 16 };
    const size_t count = call->of->count, flags = call->of->index;
    const float *positions = call->tensors[1], *means = positions + count + flags, *scales = means + count;
    const range rows = range_part(call->rows, parts, part);
    for (size_t row = rows.begin; row < rows.end; row++) {
        const float *features = features_of(call, row),
                    *ahead = features_of(call, size_min(row + ROWS_AHEAD, rows.end - 1));
        for (size_t j = 0; j < call->of->in_width + LINE_FLOATS - 1; j += LINE_FLOATS)
            __builtin_prefetch(ahead + size_min(j, call->of->in_width - 1));
        float *restrict y = call->tensors[0] + row * call->of->width;
        for (size_t j = 0; j < count + flags; j++)
            y[j] = features[(int32_t)positions[j]];
        for (size_t j = 0; j < count; j++) {
            float z = (y[j] - means[j]) / scales[j];
            z = z > 1e6F ? 1e6F : z < -1e6F ? -1e6F : z;
            y[j] = z == z ? z / sqrtf(1 + z * z * (1.0F / 9)) : 0;
        }
        for (size_t j = count; j < count + flags; j++)
            y[j] = y[j] != y[j] ? 1.0F : 0.0F;
    }
}

static void take_samples(const kernel_call *call, size_t part, size_t parts) {
    const sample_feed *feed = (const sample_feed *)call->slots[SLOT_SAMPLES];
    for (range rows = range_part(call->rows, parts, part); rows.begin < rows.end; rows.begin++)
        call->tensors[1][rows.begin] =
            (float)feed->fill(call->ctx, feed, data_row(call, rows.begin),
                              call->tensors[0] + rows.begin * call->of->positions * call->of->width);
}

static float *embedding_of(const kernel_call *call, size_t row) {
    float code = features_of(call, row)[call->of->index];
    return call->tensors[1] + (isnan(code) ? call->of->count : (size_t)(int32_t)code) * call->of->embedding_width;
}

static void embed(const kernel_call *call, size_t part, size_t parts) {
    const op *of = call->of;
    for (range rows = range_part(call->rows, parts, part); rows.begin < rows.end; rows.begin++)
        memcpy(call->tensors[0] + rows.begin * of->width + of->column, embedding_of(call, rows.begin),
               of->embedding_width * sizeof(float));
}

/* Rows collide in the table, so one thread does it all. */
static void embed_backward(const kernel_call *call, size_t part, size_t parts) {
    (void)parts;
    const op *of = call->of;
    if (part > 0)
        return;
    start_gradient(call, call->tensors[1], (range){0, (of->count + 1) * of->embedding_width});
    for (size_t row = 0; row < call->rows; row++) {
        float *restrict sums = embedding_of(call, row);
        for (size_t j = 0; j < of->embedding_width; j++)
            sums[j] += call->tensors[0][row * of->width + of->column + j];
    }
}

#endif
