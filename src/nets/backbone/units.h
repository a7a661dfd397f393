/* A ResNet's tensors in timm's file. A unit is a convolution and the batch norm after it. A failure's message calls the
 * file "it". */
#ifndef SNUG_NETS_BACKBONE_UNITS_H
#define SNUG_NETS_BACKBONE_UNITS_H

#include "nets/backbone/resnet.h"
#include "nets/tensor_file.h"

/* Tells which ResNet the file holds, unless `depth` already says, and refuses it unless it has each of that one's
 * tensors, and no others but a classifier's. It reads no value. */
bool units_recognise(context *ctx, const tensor_file *file, size_t depth, resnet_shape *out);

/* Reads the units that resnet_add gave `layers` into `values` [SLOT_COUNT], and refuses a value that cannot be right.
 */
bool units_load(context *ctx, const tensor_file *file, const graph *layers, float *const *values);
/* Reads and refuses all of the units likewise, and keeps only their CRC-32, carried on from `*sum`. */
bool units_check(context *ctx, const tensor_file *file, resnet_shape shape, uint32_t *sum);

#endif
