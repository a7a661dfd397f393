/* The images that a column names, as a source of samples. */
#ifndef SNUG_FEATURES_IMAGES_H
#define SNUG_FEATURES_IMAGES_H

#include "features/dataset.h"
#include "table/image/framing.h"
#include "table/table.h"

/* Zeroed, it is empty. */
typedef struct image_set {
    sample_source base;    /* its indices count the rows added */
    image_framing framing; /* set it before any is added */
    dictionary paths;
    int32_t *path_of; /* [count] */
    size_t count;
    size_t decoding_bytes; /* for the largest, on one thread */
    uint64_t hash;         /* of the files' bytes */
    uint16_t *cache;       /* [paths.count, side, side, 3]; or NULL, and each is decoded when it is wanted */
} image_set;

/* The `base` of a set with that many images, none of them cached. */
sample_source images_source(size_t side, size_t image_count);

/* Adds an image for each row, having read its header. A relative path starts from the row's own file, or else from
 * `source`'s. */
bool images_add(context *ctx, image_set *images, size_t side, const table_source *source, const table *table,
                const char *column_name);
/* Frees the set, and leaves it empty. */
void images_free(image_set *images);

/* The memory that caching every decoded image would take. */
size_t images_cache_bytes(const image_set *images);
/* Decodes every one on up to `threads`, so that a bad file is named now; and keeps them if `caching`. */
bool images_decode(context *ctx, image_set *images, size_t threads, bool caching);

#endif
