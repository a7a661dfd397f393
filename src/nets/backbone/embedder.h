/* Turns images into a frozen backbone's pooled features. */
#ifndef SNUG_NETS_BACKBONE_EMBEDDER_H
#define SNUG_NETS_BACKBONE_EMBEDDER_H

#include "features/images.h"
#include "nets/backbone/backbone.h"
#include "nets/net.h"

/* It does not borrow its backbone, and never changes, so threads can share it. */
typedef struct embedder {
    net model;
    backbone_input input; /* give an image_set this side and framing */
    size_t width;
} embedder;

/* Reads the weights. Free `out` even after a failure. */
bool embedder_new(context *ctx, const backbone *source, embedder *out);
/* Leaves it zeroed, and accepts a zeroed one. */
void embedder_free(embedder *embedder);

/* Apart from the result, and from decoding an image on each thread. */
typedef struct embedder_needs {
    size_t weight_bytes; /* on the host, from embedder_new on */
    size_t least_bytes;  /* more on the host, to embed at all */
    size_t gpu_bytes;    /* the least budget on `card` */
} embedder_needs;

/* It reads no weight. `card` is NULL for the CPU. */
bool embedder_measure(context *ctx, const backbone *source, const gpu *card, embedder_needs *out);

/* Fills `out` [some, width] for some of the set's distinct files, which `images->path_of` numbers. `where` has the
 * CPU's `kernels`, or a `link` with its `budget_bytes` and `staging_threads`. It keeps within the memory that is left,
 * and heeds the stop flag. On the CPU an image's bytes depend only on the kernels. */
bool embedder_run(context *ctx, const embedder *embedder, const device_options *where, const image_set *images,
                  range some, float *out);

#endif
