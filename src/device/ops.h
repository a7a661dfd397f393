/* Tensor ops: the whole of what a back end must be able to do. A net is a few flat lists of them.
 *
 * Every tensor is row-major, and float32 unless it is an activation or its gradient on a GPU. `rows` is the size of the
 * micro-batch being run. Row i of a micro-batch is row order[first + i] of the data, or first + i when no order is
 * bound. An op that writes to SLOT_GRADIENTS replaces what is there on a lane's first micro-batch, and adds to it on
 * the others. */
#ifndef SNUG_DEVICE_OPS_H
#define SNUG_DEVICE_OPS_H

#include "base/context.h"
#include "device/kernels/kinds.h"
#include "device/samples.h"

/* Ops name their buffers by slot, and a run binds a buffer to each. So one list serves any data. */
typedef enum buffer_slot {
    SLOT_NONE,
    SLOT_WEIGHTS,
    SLOT_GRADIENTS, /* a copy for each lane */
    SLOT_MOMENTS,
    SLOT_ARENA, /* a copy for each lane */
    SLOT_CONSTANTS,
    SLOT_CONTROL, /* the back end's own */
    SLOT_FEATURES,
    SLOT_LABELS,
    SLOT_SAMPLES,     /* a sample_feed on the host; may be unbound */
    SLOT_ROW_WEIGHTS, /* may be unbound */
    SLOT_ORDER,       /* uint32_t; may be unbound */
    SLOT_PREDICTIONS,
    SLOT_COUNT
} buffer_slot;

typedef struct tensor { /* NOLINT(*.Padding): the storage comes last, so that most can leave it out */
    buffer_slot slot;
    size_t offset, length; /* in floats, and in cells */
    storage_kind storage;
} tensor;

/* What changes from step to step lives on the device, so that the op lists never do. */
typedef struct step_control {
    uint64_t step; /* from 1 */
    uint64_t dropout_stream;
    float learning_rate;
    float inverse_weight;         /* 1 / the whole batch's weight, however the batch is split */
    float inverse_corrections[2]; /* Adam's: 1 / (1 - beta^step) */
    double loss_sum;              /* the CPU kernels' to add to */
} step_control;

/* On a GPU an op's last tensor is scratch, of gpu_scratch_floats for each row. */
enum { OP_SCRATCH = 6, OP_TENSORS, TENSOR_ALIGNMENT = 16 /* floats */, WIDEST_HEAD = 256 };

/* Indices within a tensor have 31 bits, in snug's GPU kernels as in cuBLAS. The margin is for a launch's last group. */
static const size_t GPU_MOST_CELLS = ((size_t)1 << 31) - ((size_t)1 << 16);

/* The square that a convolution or a pooling slides over an image, which has `padding` pixels added on each side. */
typedef struct sliding_window {
    size_t size, stride, padding;
} sliding_window;

/* The most that a window's size, stride or padding may be. A float can then number each of its taps exactly. */
enum { WIDEST_WINDOW = 4096 };

/* The output's side. */
static inline size_t slid_side(size_t side, sliding_window window) {
    return (side + 2 * window.padding - window.size) / window.stride + 1;
}

/* Each is listed with its tensors; x is [rows, in_width], and y is [rows, width]. Where an op has `positions`, those
 * are [rows, positions, in_width] and [rows, positions, width]; an image's positions are `side` lines of `side`. Linear
 * layers, layer norms and affine maps treat each position as a row. */
typedef enum op_kind {
    /* y, table. y's first `count` columns are features, standardised and softly clipped, with 0 for a missing value;
     * its next `index` columns are 1 for a missing value. The table is their positions [count + index], means and
     * scales [count]. */
    OP_NUMBERS,
    /* y, table[count + 1, embedding_width]. y's columns from `column` are the row for the code in feature `index`; the
     * last row is for a missing value. */
    OP_EMBED,
    OP_EMBED_BACKWARD,          /* dy, dtable */
    OP_LINEAR,                  /* y, x, w[width, in_width], b; with `relu` */
    OP_LINEAR_BACKWARD_INPUT,   /* dx, dy, w, and optionally a mask: dx is 0 wherever that is not above 0 */
    OP_LINEAR_BACKWARD_WEIGHTS, /* dw, db, dy, x; either gradient may be absent */
    OP_NORM,                    /* y, stats[rows, 2], x, gain, bias; layer norm, with `relu` */
    OP_NORM_BACKWARD_INPUT,     /* dx, dy, x, stats, gain */
    OP_NORM_BACKWARD_WEIGHTS,   /* dgain, dbias, dy, x, stats */
    OP_RELU_BACKWARD,           /* dx, dy, y */
    OP_ACTIVATION,              /* y, x; by `activation` */
    OP_ACTIVATION_BACKWARD,     /* dx, dy, x */
    /* y, x, scale[width], shift[width], either of which may be absent; with `relu`. With no shift, it is its own
     * backward op. */
    OP_AFFINE,
    OP_AFFINE_BACKWARD_WEIGHTS, /* dscale, dshift, dy, x */
    /* y, x. Drops `rate` of the cells, chosen by the step, `index`, the data's row and the column. It is its own
     * backward op. */
    OP_DROPOUT,
    OP_ADD, /* y, a, b; with `relu`. If `count` is 1, b is one row, for all */
    /* y, x. y's `count` columns from `column` are x's from `index`. If `clears`, its others become 0. */
    OP_COPY,
    /* y, x, waves[WAVE_PLANES, WAVES, count]. y's columns from `in_width` are [WAVE_OUTPUTS, count], the embeddings of
     * x's first `count`. */
    OP_PERIODIC,
    OP_PERIODIC_BACKWARD, /* dwaves, dy, x, waves */

    OP_SAMPLES, /* y, lengths[rows] */
    /* y[rows, width], x, and optionally lengths: the mean of the real positions. */
    OP_MEAN,
    OP_MEAN_BACKWARD, /* dx, dy, and optionally lengths */
    /* y, gates[4 * width], cells, previous, w[4 * width, width], lengths. The gates are PyTorch's i, f, g and o. They
     * come as the input's part; what they hold from then until the backward op is each back end's own business.
     * `previous` is y, one position later. Both of those, and the cells, are 0 before a row starts. */
    OP_LSTM,
    OP_LSTM_BACKWARD, /* gates (which become their gradients), dy, cells, w, scratch[rows, 2, width] */
    /* y, stats[rows, count, 2, positions], x[3 * width], lengths. x is the queries, keys and values of `count` heads.
     */
    OP_ATTENTION,
    OP_ATTENTION_BACKWARD, /* dx, dy, x, y, stats, lengths */
    /* By `window`, over zeros at the edges. `side` and `positions` are x's. `padded` is the CPU's scratch, of
     * convolution_padded_cells for each row. */
    OP_CONVOLUTION,                  /* y, x, w[size * size, in_width, width], padded */
    OP_CONVOLUTION_BACKWARD_INPUT,   /* dx, dy, w, padded */
    OP_CONVOLUTION_BACKWARD_WEIGHTS, /* dw, dy, x */
    /* Only the CPU has this. y, x, w, scratch (of fused_convolution_cells for each row), bias[width], and optionally a
     * shortcut of y's shape: the sum of the convolution and those two, with `relu`. Where it suits_winograd,
     * the bias may be absent too; and if `index` is 1, y and x are dx and dy of the convolution that has w. */
    OP_FUSED_CONVOLUTION,
    /* y, stats[rows, GROUP_STATS, width], x, gain, bias. A norm over each of `count` groups of channels, with `relu`,
     * and the greatest of each square of side `index`, which is 1 or 2. */
    OP_GROUP_NORM,
    OP_GROUP_NORM_BACKWARD_INPUT,   /* dx, stats (to which it adds), x, gain, bias, dy */
    OP_GROUP_NORM_BACKWARD_WEIGHTS, /* dgain, dbias, stats; after the op above */
    /* By `window`, whose padding is at most half of its size. `side` and `positions` are x's. A winner is the tap that
     * gave the maximum, numbered line by line: the first of equals, or the last NaN. Padding never wins. */
    OP_MAX_POOL,              /* y, x, and optionally winners, in float32 and of y's shape */
    OP_MAX_POOL_BACKWARD,     /* dx, dy, winners */
    OP_AVERAGE_POOL,          /* y, x. The padding counts, as zeros. */
    OP_AVERAGE_POOL_BACKWARD, /* dx, dy */

    /* dy, sum (two floats' room), y (which it may overwrite), losses[rows, 2] (scratch), target (mean and scale).
       `rate` is the loss's own parameter. */
    OP_LOSS,
    OP_PREDICT, /* y, target. Writes values, the second class's probability, or every class's, to SLOT_PREDICTIONS. */

    /* The rest run once a step, and see the sum of all lanes. */
    OP_TOTAL_LOSS,    /* sum. Adds it to the device's tally, unless `index` is 1 and the step overflowed in fp16. */
    OP_GRADIENT_NORM, /* squares[NORM_PARTS], gradients */
    /* weights, gradients, first moments, second moments, and to clip, squares. Unless `rate` is 0, it multiplies the
     * learning rate. `index` counts the step's updates before this one. */
    OP_UPDATE,
    OP_HOST_UPDATE, /* weights, gradients, `count` moments for each weight */
    OP_KIND_COUNT
} op_kind;

typedef struct update_rule {
    optimiser_kind kind;
    float betas[2], epsilon, weight_decay, clip_norm;
} update_rule;

typedef struct op {
    op_kind kind;
    tensor tensors[OP_TENSORS];
    size_t width, in_width;
    size_t count, index, column, embedding_width;
    size_t positions, side;
    sliding_window window;
    bool relu, clears;
    activation_kind activation;
    float rate;
    loss_kind loss;
    update_rule update;
    snug_loss_callback *host_loss;
    snug_optimizer_callback *host_update;
    void *host_user;
} op;

/* What an OP_UPDATE multiplies the learning rate by. */
static inline float update_pace(const op *of) {
    return of->rate > 0 ? of->rate : 1;
}

/* The pixels of zeros that the CPU lays round what a convolution reads: x, or for the input's gradient, dy. */
static inline size_t convolution_border(const op *of) {
    const sliding_window window = of->window;
    if (of->kind != OP_CONVOLUTION_BACKWARD_INPUT)
        return window.padding;
    const size_t reach = (window.size - 1) / window.stride, inset = window.padding / window.stride;
    const size_t needed_side = (of->side - 1 + window.padding) / window.stride + 1, side = slid_side(of->side, window);
    return size_max(reach - size_min(reach, inset), needed_side - size_min(needed_side, side));
}

/* For each row of a convolution or its input's gradient. It is 0 where the image is read in place. */
static inline size_t convolution_padded_cells(const op *of) {
    const bool forward = of->kind != OP_CONVOLUTION_BACKWARD_INPUT;
    const size_t border = convolution_border(of);
    const size_t side = (forward ? of->side : slid_side(of->side, of->window)) + 2 * border;
    return border ? side * side * (forward ? of->in_width : of->width) : 0;
}

typedef struct op_list {
    op *ops;
    size_t count;
    size_t micro_batch; /* the most rows that its arena tensors hold; 0 for a list that runs once a step */
} op_list;

#endif
