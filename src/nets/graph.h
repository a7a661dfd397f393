/* A net as a static graph. Each node makes one tensor, [rows, width], from earlier nodes; the last is the output. */
#ifndef SNUG_NETS_GRAPH_H
#define SNUG_NETS_GRAPH_H

#include "base/text.h"
#include "device/ops.h"

typedef enum initial_value { INITIAL_UNIFORM, INITIAL_ONES, INITIAL_ZEROS } initial_value;

/* A named tensor of the saved model, with PyTorch's name and layout. */
typedef struct parameter {
    char name[48];
    size_t rows, columns; /* `columns` is 0 for a vector */
    tensor at;            /* in SLOT_WEIGHTS if it is trained, or else in SLOT_CONSTANTS */
    initial_value initial;
    float bound; /* of a uniform start */
} parameter;

typedef enum node_kind { NODE_INPUT, NODE_LINEAR, NODE_NORM, NODE_DROPOUT, NODE_ADD } node_kind;

typedef struct node {
    node_kind kind;
    size_t width;
    size_t inputs[2]; /* the second only for NODE_ADD */
    tensor weight, bias;
    bool relu;
    float rate;
} node;

typedef struct embedding {
    size_t feature, categories, width;
    tensor table;
} embedding;

/* Zeroed, it is empty. The building calls record any failure in the context, and do nothing after one. */
typedef struct graph {
    node *nodes;
    parameter *parameters;
    embedding *embeddings;
    size_t node_count, parameter_count, embedding_count;
    size_t floats[SLOT_COUNT]; /* of SLOT_WEIGHTS and SLOT_CONSTANTS */

    size_t feature_count, number_count, flag_count;
    tensor number_table; /* as OP_NUMBERS takes it */
    tensor target;       /* mean and scale */
} graph;

/* The first node: the numeric features, a flag for each of `flag_count` that has gaps, and each category's embedding.
 * Each of these returns the new node's index. */
size_t graph_input(context *ctx, graph *net, const uint32_t *category_counts, size_t feature_count, size_t flag_count);
size_t graph_linear(context *ctx, graph *net, size_t input, size_t width, bool relu, const char *name);
size_t graph_norm(context *ctx, graph *net, size_t input, bool relu, const char *name);
size_t graph_dropout(context *ctx, graph *net, size_t input, float rate);
size_t graph_add(context *ctx, graph *net, size_t first, size_t second);
void graph_free(graph *net);

/* Fills `weights` with the seed's starting values. */
void graph_initialise(const graph *net, uint64_t seed, float *weights);

static inline size_t graph_width(const graph *net, size_t index) {
    return index < net->node_count ? net->nodes[index].width : 0;
}

#endif
