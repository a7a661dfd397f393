/* A net as a static graph. Each node makes one tensor, [rows, width] or [rows, positions, width], from earlier nodes;
 * the last is the output. */
#ifndef SNUG_NETS_GRAPH_H
#define SNUG_NETS_GRAPH_H

#include "base/text.h"
#include "device/ops.h"

typedef enum initial_value { INITIAL_UNIFORM, INITIAL_ONES, INITIAL_ZEROS, INITIAL_WAVES } initial_value;

/* How a parameter learns, where that is not as the rest do. */
typedef struct learning_manner {
    float pace;  /* times the learning rate; 0 for the usual manner */
    float decay; /* times the weight decay */
} learning_manner;

/* A named tensor of the saved model, with PyTorch's name and layout. */
typedef struct parameter {
    char name[64];
    size_t rows, columns; /* `columns` is 0 for a vector */
    tensor at;            /* in SLOT_WEIGHTS if it is trained, or else in SLOT_CONSTANTS */
    initial_value initial;
    float bound; /* of a uniform start; for waves, of their frequencies */
    learning_manner manner;
    /* 0 unless it is a convolution's: PyTorch's [rows, columns, size, size], held as [size * size, columns, rows]. */
    size_t filter_size;
} parameter;

typedef enum node_kind {
    NODE_COLUMNS,
    NODE_SAMPLES,
    NODE_LINEAR,
    NODE_NORM,
    NODE_AFFINE,
    NODE_ACTIVATION,
    NODE_DROPOUT,
    NODE_ADD,
    NODE_POSITION,
    NODE_LSTM,
    NODE_ATTENTION,
    NODE_CONVOLUTION,
    NODE_FIXED_CONVOLUTION,
    NODE_GROUP_NORM,
    NODE_MAX_POOL,
    NODE_AVERAGE_POOL,
    NODE_LAST,
    NODE_MEAN,
    NODE_FLATTEN,
    NODE_JOIN,
    NODE_PERIODIC
} node_kind;

typedef struct node {
    node_kind kind;
    size_t width;
    size_t inputs[2];       /* the second only for NODE_ADD, NODE_JOIN and a shortcut */
    size_t positions, side; /* 0 for a plain row; `side` only for an image */
    tensor weight, bias, recurrent;
    size_t count;          /* of heads, groups, or embedded numbers */
    sliding_window window; /* a convolution's or a pooling's */
    activation_kind activation;
    float rate;        /* a dropout's */
    size_t stream;     /* a dropout's random stream */
    size_t readers;    /* how many inputs of later nodes it is */
    bool relu;         /* set only by fusion, or for a fixed convolution */
    bool has_shortcut; /* a fixed convolution's */
    bool by_winograd;  /* a convolution's, where that suits. It rounds otherwise, so saved kinds of net go without */
} node;

static inline size_t node_cells(const node *each) {
    return size_max(1, each->positions) * each->width;
}

static inline size_t node_input_count(const node *each) {
    const bool has_second = each->kind == NODE_ADD || each->kind == NODE_JOIN || each->has_shortcut;
    return each->kind <= NODE_SAMPLES ? 0 : has_second ? 2 : 1;
}

static inline bool node_is_relu(const node *each) {
    return each->kind == NODE_ACTIVATION && each->activation == ACTIVATION_RELU;
}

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

    size_t body_floats;   /* the weights before the join, or without one, before the head */
    size_t frozen_floats; /* the first weights, which are not trained */

    size_t feature_count, number_count, flag_count;
    tensor number_table; /* as OP_NUMBERS takes it */
    tensor target;       /* mean and scale */
    tensor sample_table; /* each channel's mean, and then each one's scale */
} graph;

/* Each of these returns the new node's index. The columns are the numeric features, a flag for each of `flag_count`
 * that has missing values, and each category's embedding. Names are PyTorch's, up to the word "weight" or "bias". */
size_t graph_columns(context *ctx, graph *net, const uint32_t *category_counts, size_t feature_count,
                     size_t flag_count);
/* The first node of a net over windows, or with a `side`, over images. */
size_t graph_samples(context *ctx, graph *net, size_t positions, size_t channels, size_t side);
/* A linear layer at each position. */
size_t graph_linear(context *ctx, graph *net, size_t input, size_t width, const char *name);
/* A layer norm at each position. */
size_t graph_norm(context *ctx, graph *net, size_t input, const char *name);
/* Adds a learnt vector to each position. */
size_t graph_position(context *ctx, graph *net, size_t input, const char *name);
/* One LSTM layer, along a window. */
size_t graph_lstm(context *ctx, graph *net, size_t input, size_t width, const char *name);
/* A scale and a shift for each channel. */
size_t graph_affine(context *ctx, graph *net, size_t input, const char *name);
/* The columns, which `input` must be, beside a periodic embedding of each number; and then a scale and a shift for each
 * of those values. Frequencies start within ±`frequency`, in turns. */
size_t graph_periodic(context *ctx, graph *net, size_t input, float frequency, const char *name);
/* The window must fit the padded image. */
size_t graph_convolution(context *ctx, graph *net, size_t input, size_t width, sliding_window window, const char *name);
/* A convolution and its bias as constants, plus any shortcut. `made` has its inputs, width, window, `relu` and
 * `has_shortcut`. No gradient passes it, so nothing before it can be trained. */
size_t graph_fixed_convolution(context *ctx, graph *net, node made, const char *name);
/* The bias of the convolution `input`, as an affine map with no scale. */
size_t graph_convolution_bias(context *ctx, graph *net, size_t input, const char *name);
/* A norm over each of `groups` of an image's channels. */
size_t graph_group_norm(context *ctx, graph *net, size_t input, size_t groups, const char *name);
/* Any node without weights. `made` has its kind, its inputs, and any rate, count, window or activation. */
size_t graph_plain(context *ctx, graph *net, node made);
/* Leaves it empty. */
void graph_free(graph *net);

/* The multiply-adds of one row's forward pass, once fused. */
double graph_work(const graph *net);

/* Fills `weights` with the seed's starting values. */
void graph_initialise(const graph *net, uint64_t seed, float *weights);

/* After a failure, an empty one. */
static inline node graph_node(const graph *net, size_t index) {
    return index < net->node_count ? net->nodes[index] : (node){0};
}

#endif
