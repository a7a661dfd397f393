/* JPEG and PNG files: the EXIF reader, the scaling, and what snug asks of the two libraries. */
#include "support.h"

#include "table/image/image.h"

enum { SIDE = 5, QUICK_PIXELS = 1 << 18 };

void try_input(context *ctx, slice input) {
    const file_path path = put_file("image", input);
    uint16_t pixels[SIDE * SIDE * IMAGE_CHANNELS];
    image_info facts;
    bool ok = image_read(ctx, path.text, SIDE, (image_framing){0}, NULL, &facts);
    const image_framing framings[] = {{0}, {.crop = 0.7, .bicubic = input.length & 1, .squashed = input.length & 2}};
    for (size_t i = 0; ok && facts.width * facts.height <= QUICK_PIXELS && i < COUNT_OF(framings); i++)
        ok = image_read(ctx, path.text, SIDE, framings[i], pixels, &facts);
    require(ok == succeeded(ctx));
}
