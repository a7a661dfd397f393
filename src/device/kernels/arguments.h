/* What the host and the GPU kernels both see. Its includer defines `word` and `word64`, unsigned and of 32 and 64 bits.
 *
 * The files here are in the subset of C that is also OpenCL C 1.2 and CUDA, and are joined in the order that
 * CMakeLists.txt lists them. They use no doubles, which Apple's GPUs lack, and no atomics, which would make sums differ
 * from run to run. */
#ifndef SNUG_DEVICE_KERNELS_ARGUMENTS_H
#define SNUG_DEVICE_KERNELS_ARGUMENTS_H

#define GROUP_ITEMS 128

/* clang-format off */
#define GPU_KERNELS(X) \
    X(set_control) X(gather_numbers) X(take_samples) X(embed) X(embed_backward) X(multiply) X(finish_product) \
    X(sum_columns) X(norm_rows) X(norm_backward_input) X(relu_backward) X(dropout) X(add) X(narrow) X(copy_columns) \
    X(mean_positions) X(mean_backward) X(lstm) X(lstm_backward) X(attend) X(attend_backward) X(unfold) X(fold) \
    X(group_norm) X(group_norm_backward) X(sum_group_slopes) X(gather_labels) X(loss) X(sum_losses) X(predict) \
    X(total_loss) X(gradient_norm) X(judge_step) X(update) X(put_lattice) X(put_paths)
/* clang-format on */

/* Every kernel takes an op's six tensors, and then these. */
enum { BUFFER_DATA = 6, BUFFER_ROW_WEIGHTS, BUFFER_ORDER, BUFFER_CONTROL, KERNEL_BUFFERS };

enum { TILE_SIDE = 64, SUMMED_COLUMNS = 16, HEAD_PIECE = 16 };

enum {
    FLAG_FRESH = 1, /* the first micro-batch, whose sums replace what is there */
    FLAG_RELU = 2,
    FLAG_BIAS = 4,
    FLAG_MASK = 8,
    FLAG_ORDER = 16,
    FLAG_STAGED = 32, /* the data buffers hold just this batch, in order */
    FLAG_ROW_WEIGHTS = 64,
    FLAG_SCALED = 128, /* the loss is scaled, and a step that overflows is skipped */
    FLAG_JUDGED = 256, /* judge_step has run */
    FLAG_NORMED = 512,
    FLAG_STEP = 1024,
    FLAG_CLEARS = 2048,
    FLAG_LENGTHS = 4096
};

typedef struct kernel_arguments {
    word64 offsets[BUFFER_CONTROL]; /* in bytes */
    word64 stream;
    word storage[BUFFER_DATA];
    word flags, kind;
    word first, rows; /* of the micro-batch, within the batch */
    word width, in_width, count, index, column, embedding_width, positions, side;
    word strides[4];
    float numbers[6]; /* even, so that no compiler pads the end */
} kernel_arguments;

/* It lives on the device, so that a recorded step can be replayed. */
typedef struct device_control {
    word64 dropout_stream;
    word first; /* of the batch */
    float learning_rate, inverse_weight, inverse_corrections[2];
    float gradient_factor; /* undoes the scale, and clips */
    /* The host reads and writes the rest. */
    float loss_sum, loss_error, loss_scale;
    word calm_steps, skipped_steps, skipped_in_a_row;
} device_control;

/* A unit_put. Its drift is the lattice's, which float32 could not work out from so small a spread. */
typedef struct device_put {
    float log_spot, spread, rate, dividend, drift;
    word key;
} device_put;

#endif
