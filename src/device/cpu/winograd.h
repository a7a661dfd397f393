/* Which fused convolutions go by Winograd's F(4 x 4, 3 x 3), and the scratch that they need with any kernels. */
#ifndef SNUG_DEVICE_CPU_WINOGRAD_H
#define SNUG_DEVICE_CPU_WINOGRAD_H

#include "device/ops.h"

enum {
    WINOGRAD_TILE = 4,                 /* the side of the outputs that are made together */
    WINOGRAD_SIDE = WINOGRAD_TILE + 2, /* of the inputs that they come from */
    WINOGRAD_POINTS = WINOGRAD_SIDE * WINOGRAD_SIDE,
    WINOGRAD_DEPTH = 64,       /* input channels at a time */
    WINOGRAD_MOST_TILES = 102, /* at a time, so that their sums and a block of filters stay in the second-level cache */
    WINOGRAD_WIDEST_PANEL = 32,
    WINOGRAD_GAP = 16 /* floats after each point's plane, so that the planes fall in different sets of a cache */
};

static inline bool suits_winograd(const op *of) {
    const sliding_window window = of->window;
    return window.size == 3 && window.stride == 1 && window.padding == 1 && of->side >= WINOGRAD_TILE &&
           of->in_width % TENSOR_ALIGNMENT == 0 && of->width % WINOGRAD_WIDEST_PANEL == 0;
}

/* The floats from one point's plane to the next, where each has that many lines. */
static inline size_t winograd_plane_step(size_t lines, size_t width) {
    return lines * width + WINOGRAD_GAP;
}

/* For each row of OP_FUSED_CONVOLUTION. */
static inline size_t fused_convolution_cells(const op *of) {
    if (!suits_winograd(of))
        return convolution_padded_cells(of);
    const size_t across = divide_up(of->side, WINOGRAD_TILE), tiles = size_min(across * across, WINOGRAD_MOST_TILES);
    const size_t sum_lines = size_min(tiles * (of->width / WINOGRAD_WIDEST_PANEL), WINOGRAD_MOST_TILES);
    return WINOGRAD_POINTS * (winograd_plane_step(WINOGRAD_DEPTH, WINOGRAD_WIDEST_PANEL) +
                              winograd_plane_step(sum_lines, WINOGRAD_WIDEST_PANEL) +
                              divide_up(of->in_width, WINOGRAD_DEPTH) * winograd_plane_step(tiles, WINOGRAD_DEPTH));
}

#endif
