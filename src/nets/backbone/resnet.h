/* ResNet-18, 34 and 50 as nodes of a graph. */
#ifndef SNUG_NETS_BACKBONE_RESNET_H
#define SNUG_NETS_BACKBONE_RESNET_H

#include "base/text.h"
#include "nets/graph.h"

/* Stage 0 is the stem, and stages 1 to 4 are timm's layer1 to layer4. */
enum { RESNET_STAGES = 5, RESNET_USUAL_WIDTH = 64 };

typedef struct resnet_shape {
    size_t depth; /* 18, 34 or 50 */
    size_t width; /* of the stem */
} resnet_shape;

/* Whether there is a ResNet of that depth. */
bool resnet_has_depth(size_t depth);
/* The blocks in a stage from 1 to 4. */
size_t resnet_blocks(resnet_shape shape, size_t stage);
/* Whether a block is a bottleneck of three convolutions, and not a pair. */
bool resnet_has_bottlenecks(resnet_shape shape);
/* The channels that a stage ends with. The last stage's are the length of an embedding. */
size_t resnet_channels(resnet_shape shape, size_t stage);

/* Appends the stages to the image `input`, and returns the last node: an image, whose NODE_MEAN is timm's pooled
 * features. Stages before `first_tuned` are fixed: their batch norms are folded in and their values are constants, with
 * no gradient or moments. In the others each convolution is trained, and so are a scale and a shift that stand for its
 * batch norm with the statistics fixed. backbone_load gives all their values. */
size_t resnet_add(context *ctx, graph *net, size_t input, resnet_shape shape, size_t first_tuned);

/* The names of resnet_add's parameters start with this. A convolution's go on as timm's do. */
#define RESNET_PREFIX "backbone."

static inline bool is_resnet_filter(const parameter *each) {
    return each->filter_size && starts_with(each->name, RESNET_PREFIX);
}

#endif
