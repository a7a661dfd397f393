/* A list of layers, read from text such as "lstm 64, last, join, linear 32, relu". */
#ifndef SNUG_NETS_LAYERS_H
#define SNUG_NETS_LAYERS_H

#include "base/buffer.h"

enum { MOST_LAYERS = 1024, WIDEST_LAYER = 1 << 20 };

typedef enum layer_kind {
    LAYER_LINEAR,
    LAYER_RELU,
    LAYER_GELU,
    LAYER_SILU,
    LAYER_TANH,
    LAYER_SIGMOID,
    LAYER_NORM,
    LAYER_AFFINE,
    LAYER_DROPOUT,
    LAYER_SKIP,
    LAYER_SHORTCUT,
    LAYER_ADD,
    LAYER_LSTM,
    LAYER_POSITION,
    LAYER_ATTENTION,
    LAYER_ENCODER,
    LAYER_CONV,
    LAYER_CONV2D,
    LAYER_GROUPNORM,
    LAYER_MAXPOOL,
    LAYER_AVGPOOL,
    LAYER_LAST,
    LAYER_MEAN,
    LAYER_FLATTEN,
    LAYER_JOIN,
    LAYER_PERIODIC,
    LAYER_RESNET, /* a backbone, which a user cannot list */
    LAYER_KIND_COUNT
} layer_kind;

typedef enum layer_option {
    OPTION_WIDTH,
    OPTION_RATE,
    OPTION_HEADS,
    OPTION_FEEDFORWARD,
    OPTION_GROUPS,
    OPTION_POOL,
    OPTION_SIZE,
    OPTION_STRIDE,
    OPTION_PADDING,
    OPTION_BIAS,
    OPTION_FREQUENCY,
    OPTION_DEPTH,
    OPTION_STEM,
    OPTION_STAGES,
    OPTION_COUNT
} layer_option;

typedef struct layer {
    layer_kind kind;
    double options[OPTION_COUNT]; /* NaN where it is left to the default */
} layer;

typedef struct layer_list {
    layer *items;
    size_t count;
} layer_list;

/* As a list of layers spells it. */
const char *layer_name(layer_kind kind);

/* Appends to `out`. It also reads what YAML's lists and mappings flatten to: [{type: linear, width: 32}, {lstm: 8}]. */
bool layers_read(context *ctx, const char *text, layer_list *out);
/* In the plain form. */
void layers_write(const layer_list *list, buffer *out);

#endif
