/* The multi-layer perceptron: its design and its graph. */
#ifndef SNUG_NETS_MLP_H
#define SNUG_NETS_MLP_H

#include "features/dataset.h"
#include "nets/graph.h"

enum { MOST_LAYERS = 128, WIDEST_LAYER = 1 << 20 };

typedef struct mlp_design {
    size_t widths[MOST_LAYERS], layers;
    bool layer_norm, residual;
    float dropout;
    size_t flag_count; /* numeric features with gaps in training */
} mlp_design;

/* Reads widths such as "256,128"; "none" is a linear model. */
bool mlp_read_widths(context *ctx, const char *text, mlp_design *design);

/* Free `out` even after a failure. */
bool mlp_build(context *ctx, const mlp_design *design, const dataset_shape *shape, graph *out);

#endif
