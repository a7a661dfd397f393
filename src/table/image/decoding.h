/* What the two decoders share. Each hands over a line at a time, so a large picture is never held whole. */
#ifndef SNUG_TABLE_IMAGE_DECODING_H
#define SNUG_TABLE_IMAGE_DECODING_H

#include "table/image/image.h"

/* The source pixels that make one of the square's, along one axis. */
typedef struct filter_span {
    size_t first, count;
    const float *weights;
} filter_span;

typedef struct decoding {
    context *ctx;
    const char *path;
    slice bytes;
    size_t side;
    bool header_only;
    image_facts facts;
    unsigned orientation; /* EXIF's, from 1 to 8 */

    size_t lines_done;
    filter_span *spans[2]; /* across, and down */
    float *weights[2];
    float *line;     /* [width, IMAGE_CHANNELS], from 0 to 1, for the decoder to fill */
    float *narrowed; /* [side, IMAGE_CHANNELS] */
    float *square;
    void *raw; /* the decoder's own */
} decoding;

bool decode_jpeg(decoding *work);
bool decode_png(decoding *work);

/* Refuses a picture that is too large. */
bool decoding_set_size(decoding *work, size_t width, size_t height);
/* `exif` starts at its TIFF header. */
void decoding_read_exif(decoding *work, const unsigned char *exif, size_t length);
/* With the size of the lines to come, and the room that the decoder wants in `raw`. */
bool decoding_begin(decoding *work, size_t width, size_t height, size_t raw_bytes);
void decoding_add_line(decoding *work);

#endif
