/* JPEG and PNG files, as upright RGB squares. */
#ifndef SNUG_TABLE_IMAGE_IMAGE_H
#define SNUG_TABLE_IMAGE_IMAGE_H

#include "base/text.h"
#include "table/image/framing.h"
#include "table/image/info.h"

/* Reads the header alone, unless `pixels` [side, side, IMAGE_CHANNELS] is given. The image is turned as its EXIF
 * says, laid on white if it is transparent, and fitted to that square by `framing`. */
bool image_read(context *ctx, const char *path, size_t side, image_framing framing, uint16_t *pixels, image_info *info);

#endif
