/* JPEG and PNG files, as upright RGB squares. */
#ifndef SNUG_TABLE_IMAGE_IMAGE_H
#define SNUG_TABLE_IMAGE_IMAGE_H

#include "base/text.h"

enum { IMAGE_CHANNELS = 3, IMAGE_WHITE = 65535, MOST_IMAGE_PIXELS = 1 << 28 };

typedef struct image_facts {
    size_t width, height;
    size_t decoding_bytes; /* about what reading it takes, the file included */
    uint32_t checksum;
} image_facts;

/* Reads the header alone, unless `pixels` [side, side, IMAGE_CHANNELS] is given. The picture is stretched to that
 * square, turned as its EXIF says, and laid on white if it is transparent. */
bool image_read(context *ctx, const char *path, size_t side, uint16_t *pixels, image_facts *facts);

#endif
