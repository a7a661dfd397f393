/* How a picture of any shape becomes a square. */
#ifndef SNUG_TABLE_IMAGE_FRAMING_H
#define SNUG_TABLE_IMAGE_FRAMING_H

#include <stdbool.h>

/* Zeroed, the whole picture is stretched to the square. With a `crop` it is framed as timm and Pillow do it, in 8 bits:
 * resized until its shorter side is the square's over `crop`, and then the square is cut from its middle. */
typedef struct image_framing {
    double crop;   /* above 0, and at most 1 */
    bool bicubic;  /* or else bilinear */
    bool squashed; /* the longer side is resized to the same length as the shorter */
} image_framing;

#endif
