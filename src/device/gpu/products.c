/* The ops that are matrix products, for cuBLAS or for snug's own kernel. */
#include "device/gpu/launches.h"

/* c[rows, columns] = x[rows, depth] · y[depth, columns] */
typedef struct gpu_product {
    tensor c, x, y, extra;
    size_t rows, columns, depth;
    bool x_transposed, y_transposed;
    word flags;
    size_t stretches; /* unless 0, so many products, each further along the depth and with a c of its own */
} gpu_product;

static bool launch_product(const gpu_call *call, const gpu_product *p) {
    const device *on = call->on;
    kernel_launch work = blank_launch(on);
    work.arguments =
        (kernel_arguments){.flags = p->flags,
                           .rows = (word)p->rows,
                           .width = (word)p->columns,
                           .count = (word)p->depth,
                           .strides = {p->x_transposed ? 1 : (word)p->depth, p->x_transposed ? (word)p->rows : 1,
                                       p->y_transposed ? 1 : (word)p->columns, p->y_transposed ? (word)p->depth : 1}};
    const tensor tensors[] = {p->c, p->x, p->y, p->extra};
    for (size_t i = 0; i < COUNT_OF(tensors); i++)
        bind_tensor(call, &work, i, tensors[i]);
    if (on->narrow_weights && p->y.slot == SLOT_WEIGHTS && p->x.storage != STORE_FP32) {
        work.buffers[2] = on->narrow_weights->memory;
        work.arguments.offsets[2] /= 2;
        work.arguments.storage[2] = p->x.storage;
    }
    const word type = work.arguments.storage[1];
    bool suits_blas = type == work.arguments.storage[2] && (p->c.storage == STORE_FP32 || p->c.storage == type) &&
                      (type == STORE_FP32 || on->link->card.native[on->options.arithmetic]);
    if (!on->link->has_blas || !suits_blas || p->stretches)
        return launch_groups(on, &work, KERNEL_multiply,
                             size_max(1, p->stretches) * divide_up(p->rows, TILE_SIDE) *
                                 divide_up(p->columns, TILE_SIDE));
    return on->link->driver->multiply(on->link, &work, p->x_transposed, p->y_transposed, on->options.arithmetic) &&
           (!p->extra.slot || launch_cells(on, &work, KERNEL_finish_product, p->rows * p->columns));
}

bool launch_linear(const gpu_call *call, const op *of, kernel_launch *work) {
    const tensor *t = of->tensors;
    const size_t rows = work->arguments.rows *= (word)size_max(1, of->positions), in = of->in_width, out = of->width;
    if (of->kind == OP_LINEAR)
        return launch_product(call, &(gpu_product){t[0], t[1], t[2], t[3], rows, out, in, false, true,
                                                   FLAG_FRESH | FLAG_BIAS | (of->relu ? FLAG_RELU : 0)});
    if (of->kind == OP_LINEAR_BACKWARD_INPUT)
        return launch_product(call, &(gpu_product){t[0], t[1], t[2], t[3], rows, in, out, false, false,
                                                   FLAG_FRESH | (t[3].slot ? FLAG_MASK : 0)});
    return (!t[0].slot ||
            launch_product(
                call,
                &(gpu_product){t[0], t[2], t[3], {0}, out, in, rows, true, false, call->fresh ? FLAG_FRESH : 0})) &&
           (!t[1].slot || launch_groups(call->on, work, KERNEL_sum_columns, divide_up(out, SUMMED_COLUMNS)));
}

static bool launch_unfolding(const gpu_call *call, const op *of, kernel_launch work, tensor image) {
    bind_tensor(call, &work, 0, of->tensors[3]);
    bind_tensor(call, &work, 1, image);
    return launch_cells(call->on, &work, KERNEL_unfold, call->rows * of->positions * 9 * of->in_width);
}

/* The weights' gradient is a small matrix and a very long sum. cuBLAS shares such a sum out; snug's kernel would leave
 * most of the card idle, so it makes each row's own, and those are added. */
static bool launch_filter_gradient(const gpu_call *call, const op *of, kernel_launch *work) {
    const tensor *t = of->tensors;
    const size_t in = 9 * of->in_width, out = of->width;
    if (call->on->link->has_blas || !t[4].slot)
        return launch_product(
            call,
            &(gpu_product){
                t[0], t[3], t[1], {0}, in, out, call->rows * of->positions, true, false, call->fresh ? FLAG_FRESH : 0});
    bind_tensor(call, work, 1, t[0]);
    bind_tensor(call, work, 2, t[4]);
    work->arguments.width = (word)(in * out);
    return launch_product(
               call,
               &(gpu_product){t[4], t[3], t[1], {0}, in, out, of->positions, true, false, FLAG_FRESH, call->rows}) &&
           launch_groups(call->on, work, KERNEL_sum_columns, divide_up(in * out, SUMMED_COLUMNS));
}

bool launch_convolution(const gpu_call *call, const op *of, kernel_launch *work) {
    const tensor *t = of->tensors;
    const size_t pixels = call->rows * of->positions, in = 9 * of->in_width, out = of->width;
    if (of->kind == OP_CONVOLUTION)
        return launch_unfolding(call, of, *work, t[1]) &&
               launch_product(call, &(gpu_product){t[0], t[3], t[2], {0}, pixels, out, in, false, false, FLAG_FRESH});
    if (of->kind == OP_CONVOLUTION_BACKWARD_INPUT)
        return launch_product(call, &(gpu_product){t[3], t[1], t[2], {0}, pixels, in, out, false, true, FLAG_FRESH}) &&
               launch_cells(call->on, work, KERNEL_fold, pixels * of->in_width);
    return launch_unfolding(call, of, *work, t[2]) && launch_filter_gradient(call, of, work);
}
