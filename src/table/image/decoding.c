/* Resamples an image's lines into a square with a triangle filter. */
#include "table/image/decoding.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

enum { DECODER_BYTES = 256 << 10, BYTES_PER_COLUMN = 128 };

bool decoding_set_size(decoding *decoding, size_t width, size_t height) {
    decoding->facts.width = width;
    decoding->facts.height = height;
    decoding->facts.decoding_bytes +=
        DECODER_BYTES + 2 * decoding->bytes.length + BYTES_PER_COLUMN * (width + height) +
        decoding->side * decoding->side * IMAGE_CHANNELS * (sizeof(float) + sizeof(uint16_t));
    if (decoding->framing.crop > 0)
        decoding->facts.decoding_bytes += cropping_bytes(decoding->side);
    if (width * height > MAX_IMAGE_PIXELS)
        return fail(decoding->ctx, SNUG_BAD_INPUT, "%s is %zu by %zu, and snug reads at most %s pixels; shrink it",
                    decoding->path, width, height, format_count(MAX_IMAGE_PIXELS).text);
    return true;
}

static size_t exif_number(const unsigned char *exif, size_t length, size_t at, size_t bytes) {
    size_t value = 0;
    for (size_t i = 0; at + bytes <= length && i < bytes; i++)
        value = value << 8 | exif[at + (exif[0] == 'M' ? i : bytes - 1 - i)];
    return value;
}

void decoding_read_exif(decoding *decoding, const unsigned char *exif, size_t length) {
    enum { ORIENTATION_TAG = 0x112, ENTRY_BYTES = 12 };
    const size_t directory = exif_number(exif, length, 4, 4);
    for (size_t i = 0; directory && i < exif_number(exif, length, directory, 2); i++) {
        const size_t entry = directory + 2 + i * ENTRY_BYTES, value = exif_number(exif, length, entry + 8, 2);
        if (exif_number(exif, length, entry, 2) == ORIENTATION_TAG && value >= 1 && value <= 8)
            decoding->orientation = (unsigned)value;
    }
}

bool decoding_reverses(const decoding *decoding, size_t axis) {
    return strchr(axis == 0 ? "2378" : "3467", '0' + (int)decoding->orientation) != NULL;
}

static bool make_filter(decoding *decoding, size_t axis, size_t length) {
    const double scale = (double)length / (double)decoding->side, reach = fmax(1, scale);
    const size_t most = 2 * (size_t)reach + 3;
    decoding->spans[axis] = allocate(decoding->ctx, decoding->side, sizeof(filter_span));
    decoding->weights[axis] = allocate(decoding->ctx, decoding->side * most, sizeof(float));
    for (size_t i = 0; decoding->spans[axis] && decoding->weights[axis] && i < decoding->side; i++) {
        const double centre = ((double)i + 0.5) * scale;
        const size_t first = (size_t)fmax(0, centre - reach + 0.5),
                     count = size_min(length, (size_t)(centre + reach + 0.5)) - first;
        float *weights = decoding->weights[axis] + i * most, total = 0;
        for (size_t j = 0; j < count; j++)
            total += weights[j] = (float)fmax(0, 1 - fabs((double)(first + j) + 0.5 - centre) / reach);
        for (size_t j = 0; j < count; j++)
            weights[j] /= total;
        decoding->spans[axis][i] = (filter_span){.first = first, .count = count, .weights = weights};
    }
    return decoding->spans[axis] && decoding->weights[axis];
}

bool decoding_begin(decoding *decoding, size_t width, size_t height, size_t raw_bytes) {
    decoding->line = allocate(decoding->ctx, width * IMAGE_CHANNELS, sizeof(float));
    decoding->narrowed = allocate(decoding->ctx, decoding->side * IMAGE_CHANNELS, sizeof(float));
    decoding->square = allocate(decoding->ctx, decoding->side * decoding->side * IMAGE_CHANNELS, sizeof(float));
    decoding->raw = allocate(decoding->ctx, raw_bytes, 1);
    if (!decoding->line || !decoding->narrowed || !decoding->square || !decoding->raw)
        return false;
    if (decoding->framing.crop > 0)
        return cropping_begin(
            decoding->ctx, decoding->side, decoding->framing,
            (cropped_picture){.lengths = {width, height},
                              .reversed = {decoding_reverses(decoding, 0), decoding_reverses(decoding, 1)}},
            &decoding->cropping);
    TRY(make_filter(decoding, 0, width));
    return make_filter(decoding, 1, height);
}

void decoding_add_line(decoding *decoding) {
    if (decoding->framing.crop > 0) {
        cropping_add_floats(&decoding->cropping, decoding->line);
        return;
    }
    const size_t cells = decoding->side * IMAGE_CHANNELS, line = decoding->lines_done++;
    for (size_t x = 0; x < decoding->side; x++) {
        const filter_span span = decoding->spans[0][x];
        float sums[IMAGE_CHANNELS] = {0};
        for (size_t i = 0; i < span.count; i++)
            for (size_t channel = 0; channel < IMAGE_CHANNELS; channel++)
                sums[channel] += span.weights[i] * decoding->line[(span.first + i) * IMAGE_CHANNELS + channel];
        memcpy(decoding->narrowed + x * IMAGE_CHANNELS, sums, sizeof sums);
    }
    for (size_t y = 0; y < decoding->side; y++) {
        const filter_span span = decoding->spans[1][y];
        if (line < span.first || line >= span.first + span.count)
            continue;
        const float weight = span.weights[line - span.first];
        for (size_t i = 0; i < cells; i++)
            decoding->square[y * cells + i] += weight * decoding->narrowed[i];
    }
}
