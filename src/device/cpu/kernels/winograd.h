/* A 3 x 3 convolution by Winograd's F(4 x 4, 3 x 3), as Lavin and Gray give it (2016), in a quarter of the
 * multiplications. Each 6 x 6 tile of the image and each filter become 36 points, each point is one matrix product over
 * the channels, and the 36 sums become 4 x 4 outputs. Filters are transformed a block at a time, as they are needed:
 * kept, they would take four times the memory, and longer to fetch than to make. */
#ifndef SNUG_DEVICE_CPU_KERNELS_WINOGRAD_H
#define SNUG_DEVICE_CPU_KERNELS_WINOGRAD_H

#include "device/cpu/kernels/gemm.h"
#include "device/cpu/winograd.h"

enum { FILTER_SIDE = 3, FILTER_TAPS = 9 };

/* Some tiles, numbered through all of the rows, and their scratch. */
typedef struct winograd_pass {
    const kernel_call *call;
    range tiles;
    size_t panels;                            /* of outputs, at a time */
    float *filters;                           /* [WINOGRAD_POINTS, WINOGRAD_DEPTH, PANEL_WIDTH] */
    float *sums;                              /* [WINOGRAD_POINTS, panels, tiles, PANEL_WIDTH] */
    float *inputs;                            /* [blocks of channels, WINOGRAD_POINTS, tiles, WINOGRAD_DEPTH] */
    size_t filter_step, sum_step, input_step; /* from point to point */
} winograd_pass;

/* A tile's first output. */
typedef struct tile_corner {
    size_t row, line, column;
} tile_corner;

static tile_corner corner_of(const op *of, size_t tile) {
    const size_t across = divide_up(of->side, WINOGRAD_TILE);
    return (tile_corner){.row = tile / across / across,
                         .line = tile / across % across * WINOGRAD_TILE,
                         .column = tile % across * WINOGRAD_TILE};
}

ALWAYS_INLINE vector *vector_at(float *cells, size_t offset) {
    return (vector *)(cells + offset);
}

/* This and the next two transform along one axis. `to` has a vector every `step` floats. */
ALWAYS_INLINE void spread_inputs(const vector d[WINOGRAD_SIDE], float *to, size_t step) {
    const vector even = d[4] - 4 * d[2], odd = d[3] - 4 * d[1], near_even = d[4] - d[2], near_odd = d[3] - d[1];
    *vector_at(to, 0) = 4 * (d[0] - d[2]) + near_even;
    *vector_at(to, step) = even + odd;
    *vector_at(to, 2 * step) = even - odd;
    *vector_at(to, 3 * step) = near_even + 2 * near_odd;
    *vector_at(to, 4 * step) = near_even - 2 * near_odd;
    *vector_at(to, 5 * step) = (d[5] - d[3]) - 4 * near_odd;
}

ALWAYS_INLINE void spread_taps(vector first, vector middle, vector last, float *to, size_t step) {
    const vector ends = (first + last) * (-1.0F / 6), weighted_ends = (first + 4 * last) * (1.0F / 24);
    *vector_at(to, 0) = first * 0.25F;
    *vector_at(to, step) = ends - middle * (1.0F / 6);
    *vector_at(to, 2 * step) = ends + middle * (1.0F / 6);
    *vector_at(to, 3 * step) = weighted_ends + middle * (1.0F / 12);
    *vector_at(to, 4 * step) = weighted_ends - middle * (1.0F / 12);
    *vector_at(to, 5 * step) = last;
}

ALWAYS_INLINE void gather_outputs(float *from, size_t step, vector out[WINOGRAD_TILE]) {
    const vector near_sum = *vector_at(from, step) + *vector_at(from, 2 * step),
                 near_gap = *vector_at(from, step) - *vector_at(from, 2 * step),
                 far_sum = *vector_at(from, 3 * step) + *vector_at(from, 4 * step),
                 far_gap = *vector_at(from, 3 * step) - *vector_at(from, 4 * step);
    out[0] = *vector_at(from, 0) + near_sum + far_sum;
    out[1] = near_gap + 2 * far_gap;
    out[2] = near_sum + 4 * far_sum;
    out[3] = near_gap + 8 * far_gap + *vector_at(from, 5 * step);
}

/* One tile's points, for a block of channels. */
static void transform_inputs(const winograd_pass *pass, size_t tile, range channels, float *to) {
    static const float outside[WINOGRAD_DEPTH] = {0};
    const op *of = pass->call->of;
    const tile_corner corner = corner_of(of, tile);
    const float *image = pass->call->tensors[1] + corner.row * of->positions * of->in_width + channels.begin;
    const float *pixels[WINOGRAD_SIDE][WINOGRAD_SIDE];
    for (size_t i = 0; i < WINOGRAD_SIDE; i++) {
        for (size_t j = 0; j < WINOGRAD_SIDE; j++) {
            const size_t line = corner.line + i - 1, column = corner.column + j - 1; /* -1 wraps to beyond the end */
            pixels[i][j] =
                line < of->side && column < of->side ? image + (line * of->side + column) * of->in_width : outside;
        }
    }
    const size_t step = pass->input_step;
    for (size_t at = 0; at < channels.end - channels.begin; at += VECTOR_FLOATS) {
        vector halfway[WINOGRAD_SIDE][WINOGRAD_SIDE];
        for (size_t j = 0; j < WINOGRAD_SIDE; j++) {
            vector column[WINOGRAD_SIDE];
            for (size_t i = 0; i < WINOGRAD_SIDE; i++)
                column[i] = *(const vector *)(pixels[i][j] + at);
            spread_inputs(column, (float *)&halfway[0][j], (size_t)WINOGRAD_SIDE * VECTOR_FLOATS);
        }
        for (size_t i = 0; i < WINOGRAD_SIDE; i++)
            spread_inputs(halfway[i], to + i * WINOGRAD_SIDE * step + at, step);
    }
}

/* From one input channel to a panel of outputs. `taps` has a panel's width every `tap_step` floats. */
ALWAYS_INLINE void transform_filter(float *taps, size_t tap_step, float *to) {
    const size_t step = winograd_plane_step(WINOGRAD_DEPTH, PANEL_WIDTH);
    for (size_t at = 0; at < PANEL_WIDTH; at += VECTOR_FLOATS) {
        vector halfway[WINOGRAD_SIDE][FILTER_SIDE];
        for (size_t j = 0; j < FILTER_SIDE; j++)
            spread_taps(*vector_at(taps, j * tap_step + at), *vector_at(taps, (FILTER_SIDE + j) * tap_step + at),
                        *vector_at(taps, (FILTER_TAPS - FILTER_SIDE + j) * tap_step + at), (float *)&halfway[0][j],
                        (size_t)FILTER_SIDE * VECTOR_FLOATS);
        for (size_t i = 0; i < WINOGRAD_SIDE; i++)
            spread_taps(halfway[i][0], halfway[i][1], halfway[i][2], to + i * WINOGRAD_SIDE * step + at, step);
    }
}

/* The filters from a block of input channels to a panel of outputs. */
static void transform_filters(const winograd_pass *pass, range channels, size_t column) {
    enum { CHANNELS_AHEAD = 4 };
    const op *of = pass->call->of;
    const size_t out = of->width, tap_step = of->in_width * out;
    for (size_t channel = channels.begin; channel < channels.end; channel++) {
        float *taps = pass->call->tensors[2] + channel * out + column;
        const float *ahead = taps + size_min(CHANNELS_AHEAD, of->in_width - 1 - channel) * out;
        for (size_t tap = 0; tap < FILTER_TAPS; tap++) {
            __builtin_prefetch(ahead + tap * tap_step);
            __builtin_prefetch(ahead + tap * tap_step + PANEL_WIDTH - 1);
        }
        transform_filter(taps, tap_step, pass->filters + (channel - channels.begin) * PANEL_WIDTH);
    }
}

/* The same for an input's gradient, whose filters are the convolution's, transposed and with their taps reversed. */
static void transform_reversed_filters(const winograd_pass *pass, range channels, size_t column) {
    enum { AT_ONCE = TENSOR_ALIGNMENT };
    _Alignas(64) float taps[FILTER_TAPS][AT_ONCE * PANEL_WIDTH];
    const size_t in = pass->call->of->in_width, tap_step = in * pass->call->of->width;
    for (size_t first = channels.begin; first < channels.end; first += AT_ONCE) {
        const float *corner = pass->call->tensors[2] + column * in + first;
        for (size_t tap = 0; tap < FILTER_TAPS; tap++)
            pack_panel((matrix){.values = corner + tap * tap_step, .row_step = 1, .column_step = in}, AT_ONCE,
                       PANEL_WIDTH, taps[FILTER_TAPS - 1 - tap]);
        for (size_t i = 0; i < AT_ONCE; i++)
            transform_filter((float *)taps + i * PANEL_WIDTH, COUNT_OF(taps[0]),
                             pass->filters + (first + i - channels.begin) * PANEL_WIDTH);
    }
}

/* Adds a block of channels' part to each point's sums. */
static void multiply_points(const winograd_pass *pass, const float *inputs, range channels, float *sums) {
    for (size_t point = 0; point < WINOGRAD_POINTS; point++)
        multiply_tiles(strip_at(sums + point * pass->sum_step, PANEL_WIDTH, channels.begin > 0),
                       (sweep){.a = {inputs + point * pass->input_step, WINOGRAD_DEPTH, 1},
                               .panel = pass->filters + point * pass->filter_step,
                               .depth = channels.end - channels.begin,
                               .segments = 1},
                       pass->tiles.end - pass->tiles.begin, PANEL_WIDTH);
}

/* One tile's outputs for a panel, with the bias, the shortcut and the ReLU. */
static void transform_outputs(const winograd_pass *pass, size_t tile, size_t column, float *sums) {
    const op *of = pass->call->of;
    float *y = pass->call->tensors[0], *bias = pass->call->tensors[4], *shortcut = pass->call->tensors[5];
    const tile_corner corner = corner_of(of, tile);
    const size_t side = of->side, width = of->width, step = pass->sum_step;
    const size_t lines = size_min(WINOGRAD_TILE, side - corner.line),
                 columns = size_min(WINOGRAD_TILE, side - corner.column);
    const size_t first = ((corner.row * side + corner.line) * side + corner.column) * width + column;
    const vector floor = splat(of->relu ? 0 : -INFINITY);
    for (size_t at = 0; at < PANEL_WIDTH; at += VECTOR_FLOATS) {
        const vector shift = bias ? *vector_at(bias, column + at) : (vector){0};
        vector halfway[WINOGRAD_SIDE][WINOGRAD_TILE];
        for (size_t j = 0; j < WINOGRAD_SIDE; j++)
            gather_outputs(sums + j * step + at, WINOGRAD_SIDE * step, halfway[j]);
        for (size_t i = 0; i < lines; i++) {
            vector line[WINOGRAD_TILE];
            gather_outputs((float *)&halfway[0][i], (size_t)WINOGRAD_TILE * VECTOR_FLOATS, line);
            for (size_t j = 0; j < WINOGRAD_TILE && j < columns; j++) {
                const size_t cell = first + (i * side + j) * width + at;
                const vector value = shortcut ? line[j] + shift + *vector_at(shortcut, cell) : line[j] + shift;
                *vector_at(y, cell) = vector_max(value, floor);
            }
        }
    }
}

/* Neighbouring panels take each block of channels in turn, as their filters lie on the same pages. */
static void convolve_panels(const winograd_pass *pass, range panels) {
    const op *of = pass->call->of;
    const size_t panel_step = (pass->tiles.end - pass->tiles.begin) * PANEL_WIDTH;
    for (size_t block = 0; block < divide_up(of->in_width, WINOGRAD_DEPTH); block++) {
        const range channels = range_chunk(of->in_width, WINOGRAD_DEPTH, block);
        for (size_t panel = panels.begin; panel < panels.end; panel++) {
            (of->index ? transform_reversed_filters : transform_filters)(pass, channels, panel * PANEL_WIDTH);
            multiply_points(pass, pass->inputs + block * WINOGRAD_POINTS * pass->input_step, channels,
                            pass->sums + (panel - panels.begin) * panel_step);
        }
    }
    for (size_t tile = pass->tiles.begin; tile < pass->tiles.end; tile++)
        for (size_t panel = panels.begin; panel < panels.end; panel++)
            transform_outputs(pass, tile, panel * PANEL_WIDTH,
                              pass->sums + (panel - panels.begin) * panel_step +
                                  (tile - pass->tiles.begin) * PANEL_WIDTH);
}

static void convolve_tiles(const winograd_pass *pass) {
    const op *of = pass->call->of;
    const size_t blocks = divide_up(of->in_width, WINOGRAD_DEPTH), block_step = WINOGRAD_POINTS * pass->input_step;
    for (size_t tile = pass->tiles.begin; tile < pass->tiles.end; tile++)
        for (size_t block = 0; block < blocks; block++)
            transform_inputs(pass, tile, range_chunk(of->in_width, WINOGRAD_DEPTH, block),
                             pass->inputs + block * block_step + (tile - pass->tiles.begin) * WINOGRAD_DEPTH);
    for (size_t group = 0; group < divide_up(of->width / PANEL_WIDTH, pass->panels); group++)
        convolve_panels(pass, range_chunk(of->width / PANEL_WIDTH, pass->panels, group));
}

/* Those rows of an OP_FUSED_CONVOLUTION, in their own scratch. An output does not depend on the other rows. */
static void winograd_convolution(const kernel_call *call, range rows) {
    const size_t across = divide_up(call->of->side, WINOGRAD_TILE), first = rows.begin * across * across;
    const size_t tiles = (rows.end - rows.begin) * across * across, passes = divide_up(tiles, WINOGRAD_MOST_TILES);
    for (size_t i = 0; i < passes; i++) {
        const range some = aligned_part(tiles, 6, passes, i);
        const size_t count = some.end - some.begin,
                     panels = size_min(WINOGRAD_MOST_TILES / count, call->of->width / PANEL_WIDTH);
        winograd_pass pass = {.call = call,
                              .panels = panels,
                              .tiles = {first + some.begin, first + some.end},
                              .filters = call->tensors[3] + rows.begin * fused_convolution_cells(call->of),
                              .filter_step = winograd_plane_step(WINOGRAD_DEPTH, PANEL_WIDTH),
                              .sum_step = winograd_plane_step(panels * count, PANEL_WIDTH),
                              .input_step = winograd_plane_step(count, WINOGRAD_DEPTH)};
        pass.sums = pass.filters + WINOGRAD_POINTS * pass.filter_step;
        pass.inputs = pass.sums + WINOGRAD_POINTS * pass.sum_step;
        convolve_tiles(&pass);
    }
}

#endif
