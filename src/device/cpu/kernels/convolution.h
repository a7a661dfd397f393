/* Convolutions as matrix multiplications that read an image where it lies. Channels are innermost, so the pixels under
 * a line of taps are one stretch of memory. Each sum is one chain of multiply-adds in a fixed order, however it is
 * shared. */
#ifndef SNUG_DEVICE_CPU_KERNELS_CONVOLUTION_H
#define SNUG_DEVICE_CPU_KERNELS_CONVOLUTION_H

#include "device/cpu/kernels/gemm.h"

#include <stddef.h>

enum { SLAB_DEPTH = 288, BAND_PIXELS = 128 };

__attribute__((noinline)) static void multiply_segments(const tile *at, const sweep *over, size_t rows, size_t width) {
    multiply_tiles(*at, *over, rows, width);
}

/* Such a convolution is a linear layer at each pixel. */
static bool is_pointwise(sliding_window window) {
    return window.size == 1 && window.stride == 1 && window.padding == 0;
}

/* Some of the pixels of each row's image, evenly spaced. The steps are in floats. */
typedef struct pixel_grid {
    float *first;
    size_t row_step, line_step, pixel_step;
} pixel_grid;

static pixel_grid whole_images(float *images, size_t side, size_t channels) {
    return (pixel_grid){
        .first = images, .row_step = side * side * channels, .line_step = side * channels, .pixel_step = channels};
}

static float *pixel_at(pixel_grid grid, size_t row, size_t line, size_t column) {
    return grid.first + row * grid.row_step + line * grid.line_step + column * grid.pixel_step;
}

/* Every `stride`th pixel each way, from one of them. */
static pixel_grid subgrid(pixel_grid grid, size_t line, size_t column, size_t stride) {
    return (pixel_grid){.first = pixel_at(grid, 0, line, column),
                        .row_step = grid.row_step,
                        .line_step = stride * grid.line_step,
                        .pixel_step = stride * grid.pixel_step};
}

static void pad_image(const float *image, size_t side, size_t channels, size_t border, float *padded) {
    const size_t line = side * channels, gap = 2 * border * channels, margin = border * (line + gap) + gap / 2;
    memset(padded, 0, margin * sizeof(float));
    padded += margin;
    for (size_t y = 0; y < side; y++, padded += line + gap) {
        memcpy(padded, image + y * line, line * sizeof(float));
        memset(padded + line, 0, (y + 1 < side ? gap : margin) * sizeof(float));
    }
}

/* The images that the op reads, with their border. They are copied only if there is one. */
static pixel_grid bordered_images(const kernel_call *call, size_t side, size_t channels, range rows) {
    const size_t border = convolution_border(call->of);
    const pixel_grid plain = whole_images(call->tensors[1], side, channels);
    if (border == 0)
        return plain;
    const pixel_grid padded = whole_images(call->tensors[3], side + 2 * border, channels);
    for (size_t row = rows.begin; row < rows.end; row++)
        pad_image(pixel_at(plain, row, 0, 0), side, channels, border, pixel_at(padded, row, 0, 0));
    return padded;
}

/* A rectangle of taps, each a matrix [in, out], or if `transposed`, held as [out, in]. */
typedef struct filter {
    const float *first;
    size_t lines, columns;
    ptrdiff_t line_step, column_step;
    size_t in, out;
    bool transposed;
} filter;

/* `depths` is of the taps' `in` rows, laid end to end. */
static void pack_taps(const filter *by, range depths, size_t column, size_t width, float *panel) {
    for (size_t count; depths.begin < depths.end; depths.begin += count, panel += count * PANEL_WIDTH) {
        const size_t tap = depths.begin / by->in, first = depths.begin % by->in;
        const float *weights = by->first + (ptrdiff_t)(tap / by->columns) * by->line_step +
                               (ptrdiff_t)(tap % by->columns) * by->column_step;
        count = size_min(by->in - first, depths.end - depths.begin);
        pack_panel(by->transposed
                       ? (matrix){.values = weights + column * by->in + first, .row_step = 1, .column_step = by->in}
                       : (matrix){.values = weights + first * by->out + column, .row_step = by->out, .column_step = 1},
                   count, width, panel);
    }
}

/* Each of the target's `lines` by `columns` pixels is the filter's sum, with its first tap on the source's pixel. */
typedef struct correlation {
    filter by;
    pixel_grid source, target;
    size_t image_line_step; /* in the source's image, from one line of taps to the next */
    size_t lines, columns;
    const float *bias; /* where each sum starts; or NULL */
    bool accumulate, relu;
} correlation;

/* A slab is as many whole lines of taps as the first-level cache has room for, or else some of one line. */
static void correlate(const correlation *job, range rows) {
    _Alignas(64) float panel[SLAB_DEPTH * PANEL_WIDTH];
    const filter *by = &job->by;
    const size_t across = by->columns * by->in, slab_lines = size_max(1, SLAB_DEPTH / across);
    for (size_t column = 0; column < by->out; column += PANEL_WIDTH) {
        const size_t width = size_min(PANEL_WIDTH, by->out - column);
        for (size_t first = 0; first < by->lines * across;) {
            const size_t tap_line = first / across, along = first % across;
            sweep over = {.a = {.row_step = job->source.pixel_step, .column_step = 1},
                          .panel = panel,
                          .depth = size_min(SLAB_DEPTH, across - along),
                          .segments = size_min(slab_lines, by->lines - tap_line),
                          .a_step = job->image_line_step};
            over.panel_step = over.depth * PANEL_WIDTH;
            const range slab = {first, first + over.segments * over.depth};
            pack_taps(by, slab, column, width, panel);
            for (size_t row = rows.begin; row < rows.end; row++) {
                for (size_t y = 0; y < job->lines; y++) {
                    tile at = strip_at(pixel_at(job->target, row, y, 0) + column, job->target.pixel_step,
                                       first > 0 || job->accumulate);
                    if (job->bias && !at.start)
                        at.start = job->bias + column, at.start_step = 0;
                    at.relu = job->relu && slab.end == by->lines * across;
                    over.a.values = pixel_at(job->source, row, y, 0) + tap_line * job->image_line_step + along;
                    multiply_segments(&at, &over, job->columns, width);
                }
            }
            first = slab.end;
        }
    }
}

/* Of a forward op. It gives those rows' images their border. */
static correlation forward_correlation(const kernel_call *call, range rows) {
    const op *of = call->of;
    const size_t in = of->in_width, out = of->width, size = of->window.size, out_side = slid_side(of->side, of->window);
    const pixel_grid images = bordered_images(call, of->side, in, rows);
    return (correlation){.by = {.first = call->tensors[2],
                                .lines = size,
                                .columns = size,
                                .line_step = (ptrdiff_t)(size * in * out),
                                .column_step = (ptrdiff_t)(in * out),
                                .in = in,
                                .out = out},
                         .source = subgrid(images, 0, 0, of->window.stride),
                         .target = whole_images(call->tensors[0], out_side, out),
                         .image_line_step = images.line_step,
                         .lines = out_side,
                         .columns = out_side};
}

static void convolution(const kernel_call *call, size_t part, size_t parts) {
    const op *of = call->of;
    float *y = call->tensors[0];       /* [rows, out_side, out_side, out] */
    const float *x = call->tensors[1]; /* [rows, side, side, in] */
    const float *w = call->tensors[2]; /* [size, size, in, out] */
    const size_t in = of->in_width, out = of->width;
    if (is_pointwise(of->window)) {
        multiply(
            &(product){
                .c = y, .a = {x, in, 1}, .b = {w, out, 1}, .rows = line_count(call), .columns = out, .depth = in},
            part, parts);
        return;
    }
    const range rows = range_part(call->rows, parts, part);
    if (rows.begin == rows.end)
        return;
    const correlation job = forward_correlation(call, rows);
    correlate(&job, rows);
}

/* Along one axis, the taps that are a multiple of the stride apart all fall on the same pixels of x, and no others
 * do. So each such phase is a correlation of dy, of stride 1, with those taps reversed. */
typedef struct phase {
    size_t taps, last_tap;
    size_t pixels, first_pixel; /* of dx */
    size_t first_source;        /* in dy with its border: what the last tap takes to the first pixel */
} phase;

static phase phase_from(const op *of, size_t first_tap) {
    const size_t stride = of->window.stride, padding = of->window.padding;
    const size_t taps = divide_up(of->window.size - first_tap, stride);
    const size_t first_pixel = (first_tap + stride - padding % stride) % stride;
    return (phase){.taps = taps,
                   .last_tap = first_tap + (taps - 1) * stride,
                   .pixels = divide_up(of->side - size_min(of->side, first_pixel), stride),
                   .first_pixel = first_pixel,
                   .first_source = convolution_border(of) + (first_pixel + padding) / stride - (taps - 1)};
}

static void correlate_phase(const kernel_call *call, pixel_grid dy, phase down, phase across, range rows) {
    const op *of = call->of;
    const size_t size = of->window.size, stride = of->window.stride, tap_floats = of->in_width * of->width;
    const pixel_grid dx = whole_images(call->tensors[0], of->side, of->in_width);
    const correlation job = {.by = {.first = call->tensors[2] + (down.last_tap * size + across.last_tap) * tap_floats,
                                    .lines = down.taps,
                                    .columns = across.taps,
                                    .line_step = -(ptrdiff_t)(stride * size * tap_floats),
                                    .column_step = -(ptrdiff_t)(stride * tap_floats),
                                    .in = of->width,
                                    .out = of->in_width,
                                    .transposed = true},
                             .source = subgrid(dy, down.first_source, across.first_source, 1),
                             .target = subgrid(dx, down.first_pixel, across.first_pixel, stride),
                             .image_line_step = dy.line_step,
                             .lines = down.pixels,
                             .columns = across.pixels};
    correlate(&job, rows);
}

static void convolution_backward_input(const kernel_call *call, size_t part, size_t parts) {
    const op *of = call->of;
    float *dx = call->tensors[0];       /* [rows, side, side, in] */
    const float *dy = call->tensors[1]; /* [rows, out_side, out_side, out] */
    const float *w = call->tensors[2];  /* [size, size, in, out] */
    const size_t in = of->in_width, out = of->width, phases = size_min(of->window.size, of->window.stride);
    if (is_pointwise(of->window)) {
        multiply(
            &(product){
                .c = dx, .a = {dy, out, 1}, .b = {w, 1, out}, .rows = line_count(call), .columns = in, .depth = out},
            part, parts);
        return;
    }
    const range rows = range_part(call->rows, parts, part);
    if (rows.begin == rows.end)
        return;
    if (of->window.stride > of->window.size) /* no tap falls on some of the pixels */
        memset(dx + rows.begin * of->positions * in, 0, (rows.end - rows.begin) * of->positions * in * sizeof(float));
    const pixel_grid images = bordered_images(call, slid_side(of->side, of->window), out, rows);
    for (size_t i = 0; i < phases * phases; i++) {
        const phase down = phase_from(of, i / phases), across = phase_from(of, i % phases);
        if (down.pixels > 0 && across.pixels > 0)
            correlate_phase(call, images, down, across, rows);
    }
}

/* How many of the outputs along one axis have their `tap` before this pixel of the padded image. */
static size_t outputs_before(size_t pixel, size_t tap, size_t stride) {
    const size_t distance = pixel - size_min(pixel, tap);
    return stride == 1 ? distance : divide_up(distance, stride);
}

/* Those of the `outputs` along one axis whose `tap` is on the image, and not on its padding. */
static range within_image(const op *of, range outputs, size_t tap) {
    const size_t padding = of->window.padding, stride = of->window.stride;
    return (range){size_max(outputs.begin, outputs_before(padding, tap, stride)),
                   size_min(outputs.end, outputs_before(padding + of->side, tap, stride))};
}

/* Some of one row's dy: whole lines, or part of one. */
typedef struct band {
    size_t row;
    range lines, columns;
} band;

/* Adds a band's contribution to some taps' gradients, for a panel of the outputs' channels. */
static void add_band(const kernel_call *call, pixel_grid dy, band some, range taps, range channels) {
    _Alignas(64) float panel[BAND_PIXELS * PANEL_WIDTH];
    const op *of = call->of;
    const size_t in = of->in_width, out = of->width, stride = of->window.stride, padding = of->window.padding;
    const size_t across = some.columns.end - some.columns.begin, width = channels.end - channels.begin;
    const pixel_grid x = whole_images(call->tensors[2], of->side, in);
    pack_panel((matrix){.values = pixel_at(dy, some.row, some.lines.begin, some.columns.begin) + channels.begin,
                        .row_step = out,
                        .column_step = 1},
               (some.lines.end - some.lines.begin) * across, width, panel);
    for (size_t tap = taps.begin; tap < taps.end; tap++) {
        const size_t tap_line = tap / of->window.size, tap_column = tap % of->window.size;
        const range ys = within_image(of, some.lines, tap_line), xs = within_image(of, some.columns, tap_column);
        if (ys.begin >= ys.end || xs.begin >= xs.end)
            continue;
        const float *corner =
            pixel_at(x, some.row, ys.begin * stride + tap_line - padding, xs.begin * stride + tap_column - padding);
        const size_t skipped = (ys.begin - some.lines.begin) * across + xs.begin - some.columns.begin;
        const tile at = strip_at(call->tensors[0] + tap * in * out + channels.begin, out, true);
        const sweep over = {.a = {corner, 1, stride * in},
                            .panel = panel + skipped * PANEL_WIDTH,
                            .depth = xs.end - xs.begin,
                            .segments = ys.end - ys.begin,
                            .a_step = stride * x.line_step,
                            .panel_step = across * PANEL_WIDTH};
        multiply_segments(&at, &over, in, width);
    }
}

static void sum_tap_gradients(const kernel_call *call, range taps, range channels) {
    const op *of = call->of;
    const size_t side = slid_side(of->side, of->window), band_lines = size_max(1, BAND_PIXELS / side);
    const pixel_grid dy = whole_images(call->tensors[1], side, of->width);
    for (size_t i = taps.begin * of->in_width; i < taps.end * of->in_width; i++)
        start_gradient(call, call->tensors[0] + i * of->width, channels);
    for (size_t row = 0; row < call->rows; row++)
        for (size_t down = 0; down < divide_up(side, band_lines); down++)
            for (size_t across = 0; across < divide_up(side, BAND_PIXELS); across++)
                add_band(call, dy,
                         (band){.row = row,
                                .lines = range_chunk(side, band_lines, down),
                                .columns = range_chunk(side, BAND_PIXELS, across)},
                         taps, channels);
}

/* What is shared out is each tap of each panel of channels. */
static void convolution_backward_weights(const kernel_call *call, size_t part, size_t parts) {
    const op *of = call->of;
    float *dw = call->tensors[0];       /* [size, size, in, out] */
    const float *dy = call->tensors[1]; /* [rows, out_side, out_side, out] */
    const float *x = call->tensors[2];  /* [rows, side, side, in] */
    const size_t in = of->in_width, out = of->width, taps = of->window.size * of->window.size;
    if (is_pointwise(of->window)) {
        multiply(&(product){.c = dw,
                            .a = {x, 1, in},
                            .b = {dy, out, 1},
                            .rows = in,
                            .columns = out,
                            .depth = line_count(call),
                            .accumulate = !call->fresh},
                 part, parts);
        return;
    }
    for (range own = range_part(divide_up(out, PANEL_WIDTH) * taps, parts, part); own.begin < own.end;) {
        const size_t first_tap = own.begin % taps, count = size_min(taps - first_tap, own.end - own.begin);
        sum_tap_gradients(call, (range){first_tap, first_tap + count}, range_chunk(out, PANEL_WIDTH, own.begin / taps));
        own.begin += count;
    }
}

#endif
