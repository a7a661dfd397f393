/* What the two decoders share. Each hands over a line at a time, so a large image is never held whole. */
#ifndef SNUG_TABLE_IMAGE_DECODING_H
#define SNUG_TABLE_IMAGE_DECODING_H

#include "base/text.h"
#include "table/image/cropping.h"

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
    image_framing framing;
    bool header_only;
    image_info facts;
    unsigned orientation; /* EXIF's, from 1 to 8 */

    size_t lines_done;
    filter_span *spans[2]; /* across, and down */
    float *weights[2];
    float *line;     /* [width, IMAGE_CHANNELS], from 0 to 1, for the decoder to fill */
    float *narrowed; /* [side, IMAGE_CHANNELS] */
    float *square;
    cropping cropping; /* with a crop, it stands in for the spans and `narrowed` */
    void *raw;         /* the decoder's own */
} decoding;

/* Reads a JPEG's header and, unless `header_only`, passes each line to decoding_add_line. */
bool decode_jpeg(decoding *decoding);
/* The same, for a PNG. */
bool decode_png(decoding *decoding);

/* Records the image's size, and refuses one that is too large. */
bool decoding_set_size(decoding *decoding, size_t width, size_t height);
/* Records the orientation. `exif` starts at its TIFF header. */
void decoding_read_exif(decoding *decoding, const unsigned char *exif, size_t length);
/* Whether turning it upright reverses the file's columns (0), or its lines (1). */
bool decoding_reverses(const decoding *decoding, size_t axis);
/* Allocates for lines of this size, and `raw_bytes` for the decoder. It comes before the first line. */
bool decoding_begin(decoding *decoding, size_t width, size_t height, size_t raw_bytes);
/* Resamples `line` into the square. */
void decoding_add_line(decoding *decoding);

#endif
