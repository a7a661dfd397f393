/* Convolutions as matrix products that read an image where it lies. Channels are innermost, so three neighbouring
 * pixels are one stretch of memory. */
#ifndef SNUG_DEVICE_CPU_KERNELS_CONVOLUTION_H
#define SNUG_DEVICE_CPU_KERNELS_CONVOLUTION_H

#include "device/cpu/kernels/gemm.h"

enum { TAPS = 9, SLAB_DEPTH = 32 * TAPS, BAND_PIXELS = 128 };

__attribute__((noinline)) static void multiply_segments(const tile *at, const sweep *over, size_t rows, size_t width) {
    multiply_tiles(*at, *over, rows, width);
}

static void pad_image(const float *image, size_t side, size_t channels, float *padded) {
    const size_t line = side * channels, border = line + 3 * channels;
    memset(padded, 0, border * sizeof(float));
    padded += border;
    for (size_t y = 0; y < side; y++, padded += line + 2 * channels) {
        memcpy(padded, image + y * line, line * sizeof(float));
        memset(padded + line, 0, (y + 1 < side ? 2 * channels : border) * sizeof(float));
    }
}

/* Backward, it is the same sum with the taps reversed and each one's matrix transposed. */
typedef struct filter {
    const float *weights;
    size_t in, out;
    bool backward;
} filter;

/* `depths` is of the taps' `in` rows, laid end to end. */
static void pack_taps(filter by, range depths, size_t column, size_t width, float *panel) {
    for (size_t count; depths.begin < depths.end; depths.begin += count, panel += count * PANEL_WIDTH) {
        const size_t tap = depths.begin / by.in, first = depths.begin % by.in;
        const float *weights = by.weights + (by.backward ? TAPS - 1 - tap : tap) * by.in * by.out;
        count = size_min(by.in - first, depths.end - depths.begin);
        pack_panel(by.backward ? (matrix){weights + column * by.in + first, 1, by.in}
                               : (matrix){weights + first * by.out + column, by.out, 1},
                   count, width, panel);
    }
}

/* A slab is all three lines of taps if the first-level cache has room, and otherwise some of one line. */
static void convolve(const kernel_call *call, filter by, range rows) {
    _Alignas(64) float panel[SLAB_DEPTH * PANEL_WIDTH];
    const size_t side = call->of->side, line = (side + 2) * by.in, across = 3 * by.in,
                 lines = TAPS * by.in <= SLAB_DEPTH ? 3 : 1;
    float *padded = call->tensors[3];
    for (size_t row = rows.begin; row < rows.end; row++)
        pad_image(call->tensors[1] + row * side * side * by.in, side, by.in, padded + row * (side + 2) * line);
    for (size_t column = 0; column < by.out; column += PANEL_WIDTH) {
        const size_t width = size_min(PANEL_WIDTH, by.out - column);
        for (size_t first = 0, depth; first < TAPS * by.in; first += lines * depth) {
            depth = size_min(SLAB_DEPTH, across - first % across);
            pack_taps(by, (range){first, first + lines * depth}, column, width, panel);
            for (size_t row = rows.begin; row < rows.end; row++) {
                for (size_t y = 0; y < side; y++) {
                    const tile at =
                        strip_at(call->tensors[0] + (row * side + y) * side * by.out + column, by.out, first > 0);
                    const matrix a = {padded + (row * (side + 2) + y + first / across) * line + first % across, by.in,
                                      1};
                    multiply_segments(&at, &(sweep){a, panel, depth, lines, line, depth * PANEL_WIDTH}, side, width);
                }
            }
        }
    }
}

static void convolution(const kernel_call *call, size_t part, size_t parts) {
    convolve(call, (filter){call->tensors[2], call->of->in_width, call->of->width, false},
             range_part(call->rows, parts, part));
}

static void convolution_backward_input(const kernel_call *call, size_t part, size_t parts) {
    convolve(call, (filter){call->tensors[2], call->of->width, call->of->in_width, true},
             range_part(call->rows, parts, part));
}

/* Those of `pixels` whose neighbour under a tap, from 0 to 2, is inside the image. */
static range within_image(range pixels, size_t tap, size_t side) {
    const size_t begin = size_max(pixels.begin, tap == 0);
    return (range){begin, size_max(begin, size_min(pixels.end, side - (tap == 2)))};
}

/* Adds one band of one image to some taps' gradients. The band is whole lines, or part of one. */
static void add_band(const kernel_call *call, size_t row, range lines, range columns, range taps) {
    _Alignas(64) float panel[BAND_PIXELS * PANEL_WIDTH];
    const size_t side = call->of->side, in = call->of->in_width, out = call->of->width,
                 across = columns.end - columns.begin;
    const float *dy = call->tensors[1] + ((row * side + lines.begin) * side + columns.begin) * out;
    for (size_t column = 0; column < out; column += PANEL_WIDTH) {
        const size_t width = size_min(PANEL_WIDTH, out - column);
        pack_panel((matrix){dy + column, out, 1}, (lines.end - lines.begin) * across, width, panel);
        for (size_t tap = taps.begin; tap < taps.end; tap++) {
            const range ys = within_image(lines, tap / 3, side), xs = within_image(columns, tap % 3, side);
            if (ys.begin == ys.end || xs.begin == xs.end)
                continue;
            const tile at = strip_at(call->tensors[0] + tap * in * out + column, out, true);
            const float *x =
                call->tensors[2] + ((row * side + ys.begin + tap / 3 - 1) * side + xs.begin + tap % 3 - 1) * in;
            multiply_segments(
                &at,
                &(sweep){{x, 1, in},
                         panel + ((ys.begin - lines.begin) * across + xs.begin - columns.begin) * PANEL_WIDTH,
                         xs.end - xs.begin,
                         ys.end - ys.begin,
                         side * in,
                         across * PANEL_WIDTH},
                in, width);
        }
    }
}

static void convolution_backward_weights(const kernel_call *call, size_t part, size_t parts) {
    const size_t side = call->of->side, tap_floats = call->of->in_width * call->of->width,
                 band_lines = size_max(1, BAND_PIXELS / side);
    const range taps = range_part(TAPS, parts, part);
    start_gradient(call, call->tensors[0], (range){taps.begin * tap_floats, taps.end * tap_floats});
    for (size_t row = 0; row < call->rows && taps.begin < taps.end; row++)
        for (size_t band = 0; band < divide_up(side, band_lines); band++)
            for (size_t piece = 0; piece < divide_up(side, BAND_PIXELS); piece++)
                add_band(call, row, range_chunk(side, band_lines, band), range_chunk(side, BAND_PIXELS, piece), taps);
}

#endif
