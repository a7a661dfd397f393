/* A pretrained image network, as timm saves it. */
#ifndef SNUG_NETS_BACKBONE_BACKBONE_H
#define SNUG_NETS_BACKBONE_BACKBONE_H

#include "nets/backbone/config.h"
#include "nets/backbone/resnet.h"
#include "nets/tensor_file.h"

/* It holds the open file and its header, and none of the weights. Threads may share it. */
typedef struct backbone {
    resnet_shape shape;
    backbone_input input;
    tensor_file file;
    char *name; /* the file's, for messages */
} backbone;

/* `path` is a folder with model.safetensors, or else just one .safetensors file, and perhaps config.json; or a file.
 * A file called model.safetensors uses the config.json beside it. It refuses another architecture, or a file whose
 * tensors are missing, misshapen or cut short, by name. Close `out` even after a failure. */
bool backbone_open(context *ctx, const char *path, backbone *out);
/* The same for a file's bytes, which must outlive `out`. `name` stands for them in messages. */
bool backbone_open_bytes(context *ctx, const char *name, slice bytes, backbone *out);
/* Leaves it zeroed, and accepts a zeroed one. */
void backbone_close(backbone *source);

/* Such as "ResNet-18". */
phrase backbone_name(const backbone *source);
/* The length of an embedding. */
size_t backbone_width(const backbone *source);

/* Appends one safetensors file that opens as the same backbone, with its `input`. It drains `out` as it goes. */
bool backbone_write(const backbone *source, buffer *out);
/* Writes that file atomically, and never holds it whole. */
bool backbone_save(context *ctx, const backbone *source, const char *path);
/* Reads every value, refusing any that cannot be right, and gives a CRC-32 of them and of `input`. */
bool backbone_check(context *ctx, const backbone *source, uint32_t *sum);

/* Fills the parameters that resnet_add gave `layers`, and its table of the samples' means and scales. `values` are a
 * net's: [SLOT_COUNT]. It refuses values as backbone_check does. */
bool backbone_load(context *ctx, const backbone *source, const graph *layers, float *const *values);

#endif
