/* Reads a file, and shrinks or stretches its lines into a square through a triangle filter. */
#include "base/files.h"
#include "base/memory.h"
#include "table/image/decoding.h"

#include <math.h>
#include <string.h>

enum { DECODER_BYTES = 256 << 10, BYTES_A_COLUMN = 128 };

bool decoding_set_size(decoding *work, size_t width, size_t height) {
    work->facts.width = width;
    work->facts.height = height;
    work->facts.decoding_bytes += DECODER_BYTES + 2 * work->bytes.length + BYTES_A_COLUMN * (width + height) +
                                  work->side * work->side * IMAGE_CHANNELS * (sizeof(float) + sizeof(uint16_t));
    return width * height <= MOST_IMAGE_PIXELS ||
           fail(work->ctx, SNUG_BAD_INPUT, "%s is %zu by %zu, and snug reads at most %s pixels; shrink it", work->path,
                width, height, format_count(MOST_IMAGE_PIXELS).text);
}

static size_t exif_number(const unsigned char *exif, size_t length, size_t at, size_t bytes) {
    size_t value = 0;
    for (size_t i = 0; at + bytes <= length && i < bytes; i++)
        value = value << 8 | exif[at + (exif[0] == 'M' ? i : bytes - 1 - i)];
    return value;
}

void decoding_read_exif(decoding *work, const unsigned char *exif, size_t length) {
    enum { ORIENTATION_TAG = 0x112, ENTRY_BYTES = 12 };
    const size_t directory = exif_number(exif, length, 4, 4);
    for (size_t i = 0; directory && i < exif_number(exif, length, directory, 2); i++) {
        const size_t entry = directory + 2 + i * ENTRY_BYTES, value = exif_number(exif, length, entry + 8, 2);
        if (exif_number(exif, length, entry, 2) == ORIENTATION_TAG && value >= 1 && value <= 8)
            work->orientation = (unsigned)value;
    }
}

static bool make_filter(decoding *work, size_t axis, size_t length) {
    const double scale = (double)length / (double)work->side, reach = fmax(1, scale);
    const size_t most = 2 * (size_t)reach + 3;
    work->spans[axis] = allocate(work->ctx, work->side, sizeof(filter_span));
    work->weights[axis] = allocate(work->ctx, work->side * most, sizeof(float));
    for (size_t i = 0; work->spans[axis] && work->weights[axis] && i < work->side; i++) {
        const double centre = ((double)i + 0.5) * scale;
        const size_t first = (size_t)fmax(0, centre - reach + 0.5),
                     count = size_min(length, (size_t)(centre + reach + 0.5)) - first;
        float *weights = work->weights[axis] + i * most, total = 0;
        for (size_t j = 0; j < count; j++)
            total += weights[j] = (float)fmax(0, 1 - fabs((double)(first + j) + 0.5 - centre) / reach);
        for (size_t j = 0; j < count; j++)
            weights[j] /= total;
        work->spans[axis][i] = (filter_span){first, count, weights};
    }
    return work->spans[axis] && work->weights[axis];
}

bool decoding_begin(decoding *work, size_t width, size_t height, size_t raw_bytes) {
    work->line = allocate(work->ctx, width * IMAGE_CHANNELS, sizeof(float));
    work->narrowed = allocate(work->ctx, work->side * IMAGE_CHANNELS, sizeof(float));
    work->square = allocate(work->ctx, work->side * work->side * IMAGE_CHANNELS, sizeof(float));
    work->raw = allocate(work->ctx, raw_bytes, 1);
    return work->line && work->narrowed && work->square && work->raw && make_filter(work, 0, width) &&
           make_filter(work, 1, height);
}

void decoding_add_line(decoding *work) {
    const size_t cells = work->side * IMAGE_CHANNELS, line = work->lines_done++;
    for (size_t x = 0; x < work->side; x++) {
        const filter_span span = work->spans[0][x];
        float sums[IMAGE_CHANNELS] = {0};
        for (size_t i = 0; i < span.count; i++)
            for (size_t channel = 0; channel < IMAGE_CHANNELS; channel++)
                sums[channel] += span.weights[i] * work->line[(span.first + i) * IMAGE_CHANNELS + channel];
        memcpy(work->narrowed + x * IMAGE_CHANNELS, sums, sizeof sums);
    }
    for (size_t y = 0; y < work->side; y++) {
        const filter_span span = work->spans[1][y];
        if (line < span.first || line >= span.first + span.count)
            continue;
        const float weight = span.weights[line - span.first];
        for (size_t i = 0; i < cells; i++)
            work->square[y * cells + i] += weight * work->narrowed[i];
    }
}

static void turn_upright(const decoding *work, uint16_t *pixels) {
    const size_t side = work->side;
    const bool transposed = work->orientation >= 5, mirrored = strchr("2378", '0' + (int)work->orientation) != NULL,
               upturned = strchr("3467", '0' + (int)work->orientation) != NULL;
    for (size_t pixel = 0; pixel < side * side; pixel++) {
        const size_t x = transposed ? pixel / side : pixel % side, y = transposed ? pixel % side : pixel / side;
        const float *from =
            work->square + ((upturned ? side - 1 - y : y) * side + (mirrored ? side - 1 - x : x)) * IMAGE_CHANNELS;
        for (size_t channel = 0; channel < IMAGE_CHANNELS; channel++)
            *pixels++ = (uint16_t)(from[channel] < 1 ? from[channel] * IMAGE_WHITE + 0.5F : IMAGE_WHITE);
    }
}

bool image_read(context *ctx, const char *path, size_t side, uint16_t *pixels, image_facts *facts) {
    buffer file = {.ctx = ctx};
    bool ok = read_file(ctx, path, &file);
    decoding work = {ctx, path, buffer_slice(&file), side, !pixels, .orientation = 1};
    if (ok && starts_with(buffer_text(&file), "\xff\xd8"))
        ok = decode_jpeg(&work);
    else if (ok && starts_with(buffer_text(&file), "\x89PNG"))
        ok = decode_png(&work);
    else if (ok)
        ok = fail(ctx, SNUG_BAD_INPUT, "%s is %s", path,
                  file.length ? "neither a JPEG nor a PNG; convert it to one" : "empty");
    if (ok && pixels)
        turn_upright(&work, pixels);
    *facts = work.facts;
    facts->checksum = checksum(0, buffer_text(&file), file.length);
    void *blocks[] = {work.spans[0], work.spans[1], work.weights[0], work.weights[1],
                      work.line,     work.narrowed, work.square,     work.raw};
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        release(blocks[i]);
    buffer_free(&file);
    return ok;
}
