/* Pillow's antialiased resize of an 8-bit picture, to the bit, for just the square that is then cut from its middle. It
 * takes a line at a time. */
#ifndef SNUG_TABLE_IMAGE_CROPPING_H
#define SNUG_TABLE_IMAGE_CROPPING_H

#include "base/context.h"
#include "table/image/framing.h"
#include "table/image/info.h"

/* As its file has it: across, and then down. */
typedef struct cropped_picture {
    size_t lengths[2];
    bool reversed[2]; /* once it is upright, which decides the side that keeps an odd pixel */
} cropped_picture;

/* Along one axis, each of the square's pixels is a sum over `counts` of the picture's, from `firsts`. */
typedef struct cropping_filter {
    size_t *firsts, *counts;
    int32_t *weights; /* [side, most], in fixed point */
    size_t most;
} cropping_filter;

typedef struct cropping {
    size_t side, width, lines_done;
    cropping_filter filters[2];
    uint8_t *line;     /* [width, IMAGE_CHANNELS] */
    uint8_t *narrowed; /* [side, IMAGE_CHANNELS] */
    int32_t *sums;     /* [side, side, IMAGE_CHANNELS] */
} cropping;

/* What it takes, apart from some tens of bytes for each of the picture's lines and columns. */
size_t cropping_bytes(size_t side);
/* Free `out` even after a failure. */
bool cropping_begin(context *ctx, size_t side, image_framing framing, cropped_picture picture, cropping *out);
/* Takes the next line: [width, IMAGE_CHANNELS]. */
void cropping_add_bytes(cropping *cropping, const uint8_t *line);
/* The same, where white is 1. */
void cropping_add_floats(cropping *cropping, const float *line);
/* After the last line, fills `square` [side, side, IMAGE_CHANNELS], where white is 1. */
void cropping_finish(const cropping *cropping, float *square);
/* Accepts a zeroed one. */
void cropping_free(cropping *cropping);

#endif
