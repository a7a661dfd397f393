#include "table/image/cropping.h"

#include "base/memory.h"

#include <math.h>

/* Pillow's fixed point, which leaves a sum two bits for overshoot and sign. */
enum { FRACTION_BITS = 22, BYTE_WHITE = 255, FILTER_BYTES_A_PIXEL = 128 };

size_t cropping_bytes(size_t side) {
    return side * (side * IMAGE_CHANNELS * sizeof(int32_t) + FILTER_BYTES_A_PIXEL);
}

/* The triangle, or Keys's cubic with a = -1/2. */
static double filter_at(double distance, bool bicubic) {
    const double x = fabs(distance);
    if (!bicubic)
        return x < 1 ? 1 - x : 0;
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

/* The axis's length once resized, rounded as timm and torchvision round it. */
static size_t resized_length(size_t side, image_framing framing, cropped_picture picture, size_t axis) {
    const size_t wanted = (size_t)((double)side / framing.crop);
    return framing.squashed ? wanted
                            : wanted * picture.lengths[axis] / size_min(picture.lengths[0], picture.lengths[1]);
}

static bool make_filter(context *ctx, size_t side, image_framing framing, cropped_picture picture, size_t axis,
                        cropping_filter *out) {
    const size_t length = picture.lengths[axis], resized = resized_length(side, framing, picture, axis);
    const size_t spare = resized - side, margin = spare / 2 + (spare % 4 == 3); /* a half rounds to even */
    const size_t skipped = picture.reversed[axis] ? spare - margin : margin;
    const double scale = (double)length / (double)resized, widening = fmax(1, scale), narrowing = 1 / widening;
    const double reach = (framing.bicubic ? 2 : 1) * widening;
    out->most = 2 * (size_t)ceil(reach) + 1;
    TRY(resize(ctx, &out->firsts, side, sizeof *out->firsts));
    TRY(resize(ctx, &out->counts, side, sizeof *out->counts));
    TRY(resize(ctx, &out->weights, side * out->most, sizeof *out->weights));
    for (size_t i = 0; i < side; i++) {
        const double centre = ((double)(skipped + i) + 0.5) * scale;
        const size_t first = (size_t)fmax(0, centre - reach + 0.5),
                     end = size_min(length, (size_t)(centre + reach + 0.5));
        double total = 0;
        for (size_t at = first; at < end; at++)
            total += filter_at(((double)at - centre + 0.5) * narrowing, framing.bicubic);
        for (size_t at = first; at < end; at++) {
            const double weight = filter_at(((double)at - centre + 0.5) * narrowing, framing.bicubic) / total;
            out->weights[i * out->most + at - first] = (int32_t)(weight * (1 << FRACTION_BITS) + copysign(0.5, weight));
        }
        out->firsts[i] = first;
        out->counts[i] = end - first;
    }
    return true;
}

bool cropping_begin(context *ctx, size_t side, image_framing framing, cropped_picture picture, cropping *out) {
    *out = (cropping){.side = side, .width = picture.lengths[0]};
    for (size_t axis = 0; axis < 2; axis++)
        TRY(make_filter(ctx, side, framing, picture, axis, &out->filters[axis]));
    TRY(resize(ctx, &out->line, out->width, IMAGE_CHANNELS));
    TRY(resize(ctx, &out->narrowed, side, IMAGE_CHANNELS));
    out->sums = allocate(ctx, side * side * IMAGE_CHANNELS, sizeof *out->sums);
    return out->sums != NULL;
}

static uint8_t nearest_byte(int32_t sum) {
    const int32_t rounded = sum < 0 ? 0 : (sum + (1 << (FRACTION_BITS - 1))) >> FRACTION_BITS;
    return (uint8_t)(rounded < BYTE_WHITE ? rounded : BYTE_WHITE);
}

static void narrow_line(const cropping_filter *across, size_t side, const uint8_t *line, uint8_t *restrict out) {
    for (size_t x = 0; x < side; x++) {
        const uint8_t *pixel = line + across->firsts[x] * IMAGE_CHANNELS;
        const int32_t *weights = across->weights + x * across->most;
        int32_t red = 0, green = 0, blue = 0;
        for (size_t i = 0; i < across->counts[x]; i++, pixel += IMAGE_CHANNELS) {
            red += weights[i] * pixel[0];
            green += weights[i] * pixel[1];
            blue += weights[i] * pixel[2];
        }
        *out++ = nearest_byte(red);
        *out++ = nearest_byte(green);
        *out++ = nearest_byte(blue);
    }
}

static void add_weighted(int32_t *restrict sums, const uint8_t *restrict cells, int32_t weight, size_t count) {
    for (size_t i = 0; i < count; i++)
        sums[i] += weight * cells[i];
}

void cropping_add_bytes(cropping *cropping, const uint8_t *line) {
    const cropping_filter *down = &cropping->filters[1];
    const size_t side = cropping->side, cells = side * IMAGE_CHANNELS, at = cropping->lines_done++;
    if (at < down->firsts[0] || at >= down->firsts[side - 1] + down->counts[side - 1])
        return;
    narrow_line(&cropping->filters[0], side, line, cropping->narrowed);
    for (size_t y = 0; y < side && down->firsts[y] <= at; y++)
        if (at - down->firsts[y] < down->counts[y])
            add_weighted(cropping->sums + y * cells, cropping->narrowed,
                         down->weights[y * down->most + at - down->firsts[y]], cells);
}

void cropping_add_floats(cropping *cropping, const float *line) {
    for (size_t i = 0; i < cropping->width * IMAGE_CHANNELS; i++)
        cropping->line[i] = (uint8_t)(line[i] * BYTE_WHITE + 0.5F);
    cropping_add_bytes(cropping, cropping->line);
}

void cropping_finish(const cropping *cropping, float *square) {
    for (size_t i = 0; i < cropping->side * cropping->side * IMAGE_CHANNELS; i++)
        square[i] = (float)nearest_byte(cropping->sums[i]) * (1.0F / BYTE_WHITE);
}

void cropping_free(cropping *cropping) {
    for (size_t axis = 0; axis < 2; axis++) {
        release(cropping->filters[axis].firsts);
        release(cropping->filters[axis].counts);
        release(cropping->filters[axis].weights);
    }
    release(cropping->line);
    release(cropping->narrowed);
    release(cropping->sums);
}
