#include "table/image/image.h"

#include "base/files.h"
#include "base/memory.h"
#include "table/image/decoding.h"

static void turn_upright(const decoding *decoding, uint16_t *pixels) {
    const size_t side = decoding->side;
    const bool transposed = decoding->orientation >= 5, mirrored = decoding_reverses(decoding, 0),
               upturned = decoding_reverses(decoding, 1);
    for (size_t pixel = 0; pixel < side * side; pixel++) {
        const size_t x = transposed ? pixel / side : pixel % side, y = transposed ? pixel % side : pixel / side;
        const float *from =
            decoding->square + ((upturned ? side - 1 - y : y) * side + (mirrored ? side - 1 - x : x)) * IMAGE_CHANNELS;
        for (size_t channel = 0; channel < IMAGE_CHANNELS; channel++)
            *pixels++ = (uint16_t)(from[channel] < 1 ? from[channel] * IMAGE_WHITE + 0.5F : IMAGE_WHITE);
    }
}

bool image_read(context *ctx, const char *path, size_t side, image_framing framing, uint16_t *pixels,
                image_info *info) {
    buffer file = {.ctx = ctx};
    bool ok = read_file(ctx, path, &file);
    decoding decoding = {.ctx = ctx,
                         .path = path,
                         .bytes = buffer_slice(&file),
                         .side = side,
                         .framing = framing,
                         .header_only = !pixels,
                         .orientation = 1};
    if (ok && starts_with(buffer_text(&file), "\xff\xd8"))
        ok = decode_jpeg(&decoding);
    else if (ok && starts_with(buffer_text(&file), "\x89PNG"))
        ok = decode_png(&decoding);
    else if (ok)
        ok = fail(ctx, SNUG_BAD_INPUT, "%s is %s", path,
                  file.length ? "neither a JPEG nor a PNG; convert it to one" : "empty");
    if (ok && pixels && framing.crop > 0)
        cropping_finish(&decoding.cropping, decoding.square);
    if (ok && pixels)
        turn_upright(&decoding, pixels);
    *info = decoding.facts;
    info->checksum = checksum(0, buffer_text(&file), file.length);
    void *blocks[] = {decoding.spans[0], decoding.spans[1], decoding.weights[0], decoding.weights[1],
                      decoding.line,     decoding.narrowed, decoding.square,     decoding.raw};
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        release(blocks[i]);
    cropping_free(&decoding.cropping);
    buffer_free(&file);
    return ok;
}
