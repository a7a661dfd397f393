#include "device/gpu/products.h"

#include "device/gpu/launchers.h"

enum {
    SHORTEST_STRETCH = 128,     /* of the depth, that is worth a group of its own */
    LONGEST_STRETCH = 1 << 16,  /* that one group should take */
    DEEP = 2048,                /* for each of which a layer's result gets room for another part */
    NARROWEST_PADDED = 16,      /* cuBLAS has other kernels for what is nearly a vector */
    LINES_TO_PAD_WEIGHTS = 1024 /* from which the scratch has room for that */
};

size_t padding_floats(size_t in, size_t out, gpu_traits traits) {
    if (!traits.may_have_blas || traits.storage == STORE_FP32 || (in | out) % PACK == 0 ||
        size_min(in, out) < NARROWEST_PADDED)
        return 0;
    const size_t weights = divide_up(whole_packs(in) * whole_packs(out), LINES_TO_PAD_WEIGHTS);
    return (in % PACK ? whole_packs(in) : 0) + (out % PACK ? whole_packs(out) : 0) + weights;
}

size_t line_product_floats(size_t depth, size_t columns, gpu_traits traits) {
    const size_t parts = size_min(depth / DEEP, FULL_GROUPS);
    return size_max(parts > 1 ? parts * columns : 0, padding_floats(depth, columns, traits));
}

/* A small matrix gets a part for each shortest stretch; a large one, whose tiles fill more of the card, fewer. */
size_t weight_product_floats(size_t in, size_t out, gpu_traits traits) {
    const size_t parts = size_min(divide_up(in * out, SHORTEST_STRETCH), size_max(TILE_SIDE, (in + out) / 8));
    return size_max(parts, padding_floats(in, out, traits));
}

bool suits_blas(const device *on, storage_kind storage) {
    return gpu_has_blas(on->link) && (storage == STORE_FP32 || on->link->card.native[on->options.arithmetic]);
}

gpu_view weights_for(const gpu_call *call, tensor weights, storage_kind activations) {
    const gpu_view exact = view_of(call, weights);
    const bool has_copy = call->on->narrow_weights && weights.slot == SLOT_WEIGHTS;
    return activations != STORE_FP32 && has_copy ? narrow_copy_of(call->on, exact) : exact;
}

/* Applies the bias and the ReLU, or the mask, to a product that has been made without. */
static bool launch_epilogue(const device *on, const gpu_product *product) {
    const size_t cells = product->rows * product->columns;
    kernel_launch launch = blank_launch(on);
    launch.arguments = (kernel_arguments){
        .flags = product->relu ? FLAG_RELU : 0, .rows = (word)product->rows, .width = (word)product->columns};
    bind_view(&launch, 0, product->c.cells);
    bind_view(&launch, 1, product->c.cells);
    bind_view(&launch, 2, product->bias);
    bind_view(&launch, 2, product->mask);
    if (is_present(product->bias))
        return launch_packs(on, &launch, KERNEL_add_bias, cells, product->columns);
    return !is_present(product->mask) || launch_packs(on, &launch, KERNEL_relu_backward, cells, cells);
}

static bool launch_x_sums(const device *on, const gpu_product *product, gpu_scratch scratch) {
    const column_sums sums = {.dbias = product->x_sums,
                              .dy = product->x.cells,
                              .lines = product->depth,
                              .width = product->rows,
                              .adds = product->adds};
    return !is_present(product->x_sums) || launch_column_sums(on, &sums, scratch);
}

static gpu_product product_alone(const gpu_product *product) {
    return (gpu_product){.c = product->c,
                         .x = product->x,
                         .y = product->y,
                         .rows = product->rows,
                         .columns = product->columns,
                         .depth = product->depth,
                         .batch = product->batch,
                         .adds = product->adds};
}

/* Adds `count` parts of c's shape, with rows `pitch` apart, into c; and finishes it. */
static bool finish_from_parts(const device *on, const gpu_product *product, gpu_view parts, size_t count,
                              size_t pitch) {
    TRY(launch_add_parts(on, &(parts_sum){.total = product->c.cells,
                                          .parts = parts,
                                          .count = count,
                                          .rows = product->rows,
                                          .width = product->columns,
                                          .part_pitch = product->rows * pitch,
                                          .row_pitch = pitch,
                                          .total_pitch = product->c.pitch,
                                          .adds = product->adds}));
    return launch_epilogue(on, product);
}

static size_t row_step(const gpu_matrix *matrix) {
    return matrix->transposed ? 1 : matrix->pitch;
}

static size_t column_step(const gpu_matrix *matrix) {
    return matrix->transposed ? matrix->pitch : 1;
}

bool launch_own_product(const device *on, const gpu_product *product, gpu_scratch scratch, kernel_launch *launch,
                        kernel_id kernel) {
    const size_t tiles = divide_up(product->rows, TILE_SIDE) * divide_up(product->columns, TILE_SIDE);
    const size_t depth = product->depth, filling = size_min(FULL_GROUPS / 2 / tiles, depth / SHORTEST_STRETCH);
    const size_t wanted = size_max(filling, divide_up(depth, LONGEST_STRETCH));
    const size_t allowed = size_max(1, size_min(wanted, scratch.floats / (product->rows * product->columns)));
    const size_t stretch = divide_up(divide_up(depth, allowed), TILE_DEPTH) * TILE_DEPTH,
                 parts = divide_up(depth, stretch);
    kernel_arguments *a = &launch->arguments;
    a->rows = (word)product->rows;
    a->width = (word)product->columns;
    a->count = (word)depth;
    a->index = (word)stretch;
    const size_t pitches[] = {row_step(&product->x), column_step(&product->x), row_step(&product->y),
                              column_step(&product->y), parts > 1 ? product->columns : product->c.pitch};
    for (size_t i = 0; i < COUNT_OF(pitches); i++)
        a->pitches[i] = (word)pitches[i];
    a->flags = parts > 1 || !product->adds ? FLAG_FRESH : 0;
    if (parts == 1)
        a->flags |= (is_present(product->bias) ? FLAG_BIAS : 0) | (product->relu ? FLAG_RELU : 0) |
                    (is_present(product->mask) ? FLAG_MASK : 0);
    bind_view(launch, 0, parts > 1 ? scratch.next : product->c.cells);
    bind_view(launch, 1, product->x.cells);
    bind_view(launch, 2, product->y.cells);
    bind_view(launch, 3, product->bias);
    bind_view(launch, 3, product->mask);
    launch->group_work = stretch * TILE_SIDE * TILE_SIDE;
    TRY(launch_groups(on, launch, kernel, parts * tiles));
    return parts == 1 || finish_from_parts(on, product, scratch.next, parts, product->columns);
}

static double work_of(const gpu_product *product) {
    return (double)size_max(1, product->batch) * (double)product->rows * (double)product->columns *
           (double)product->depth;
}

static bool is_too_long(const gpu_link *link, const gpu_product *product) {
    return work_of(product) > (double)size_max(1, link->card.processors) * (double)link->processor_work;
}

static void advance(gpu_matrix *matrix, size_t cells) {
    matrix->cells = view_from(matrix->cells, cells);
}

/* Splits a product along its batch, or else its longest side. Only a sum in float32 may be split along its depth.
 * Yields false if it is too small. */
static bool halve(gpu_product *first, gpu_product *second) {
    const size_t depth = first->c.cells.storage == STORE_FP32 ? first->depth : 0;
    const size_t longest = size_max(depth, size_max(first->rows, first->columns)), half = whole_packs(longest / 2);
    *second = *first;
    if (first->batch > 1) {
        first->batch /= 2;
        second->batch -= first->batch;
        advance(&second->c, first->batch * first->c.batch_step);
        advance(&second->x, first->batch * first->x.batch_step);
        advance(&second->y, first->batch * first->y.batch_step);
    } else if (longest <= TILE_SIDE) {
        return false;
    } else if (longest == first->rows) {
        second->rows -= first->rows = half;
        advance(&second->c, half * first->c.pitch);
        advance(&second->x, half * row_step(&first->x));
    } else if (longest == first->columns) {
        second->columns -= first->columns = half;
        advance(&second->c, half);
        advance(&second->y, half * column_step(&first->y));
    } else {
        second->depth -= first->depth = half;
        second->adds = true;
        advance(&second->x, half * column_step(&first->x));
        advance(&second->y, half * row_step(&first->y));
    }
    return true;
}

/* In pieces that a display's driver will wait for. */
static bool multiply_by_blas(const device *on, gpu_product product) {
    gpu_product rest;
    if (is_too_long(on->link, &product) && halve(&product, &rest))
        return multiply_by_blas(on, product) && multiply_by_blas(on, rest);
    on->link->launches++;
    return on->link->driver->multiply(on->link, &product, on->options.arithmetic);
}

/* cuBLASLt's sums of x replace what is there. They may also keep it from splitting a deep sum, which a small c needs.
 */
static bool try_fused(const device *on, gpu_product product, bool *done) {
    enum { FILLING_CELLS = 64 * 128 * 128 };
    const bool sums_gain = !product.adds && (product.depth <= DEEP || product.rows * product.columns >= FILLING_CELLS);
    *done = false;
    if (is_too_long(on->link, &product) || !(is_present(product.bias) || (is_present(product.x_sums) && sums_gain)))
        return true;
    if (is_present(product.bias) && product.c.cells.storage != STORE_FP32)
        product.bias = narrow_copy_of(on, product.bias);
    TRY(on->link->driver->multiply_fused(on->link, &product, on->options.arithmetic, done));
    on->link->launches += *done;
    return true;
}

static bool launch_blas_product(const device *on, const gpu_product *product, gpu_scratch scratch) {
    bool done;
    TRY(try_fused(on, *product, &done));
    if (done)
        return true;
    TRY(multiply_by_blas(on, product_alone(product)));
    TRY(launch_epilogue(on, product));
    return launch_x_sums(on, product, scratch);
}

/* A matrix, and where its copy with aligned rows would be. */
typedef struct padded_matrix {
    gpu_matrix original, copy;
    size_t lines, width, padded_lines; /* as stored */
    bool is_copied;
} padded_matrix;

static padded_matrix plan_copy(gpu_matrix matrix, const size_t sides[2], const size_t padded_sides[2],
                               storage_kind storage, gpu_scratch *scratch) {
    const size_t down = matrix.transposed, across = !matrix.transposed;
    padded_matrix made = {.original = matrix,
                          .copy = matrix,
                          .lines = sides[down],
                          .width = sides[across],
                          .padded_lines = padded_sides[down]};
    made.is_copied = made.lines != made.padded_lines || (made.width != padded_sides[across] && !matrix.padded);
    if (made.is_copied)
        made.copy = (gpu_matrix){scratch_take(scratch, made.padded_lines * padded_sides[across], storage),
                                 padded_sides[across], matrix.transposed};
    return made;
}

static bool launch_copy(const device *on, const padded_matrix *matrix) {
    kernel_launch launch = blank_launch(on);
    launch.arguments = (kernel_arguments){.rows = (word)matrix->padded_lines,
                                          .width = (word)matrix->copy.pitch,
                                          .count = (word)matrix->lines,
                                          .in_width = (word)matrix->width,
                                          .pitches = {(word)matrix->original.pitch}};
    bind_view(&launch, 0, matrix->copy.cells);
    bind_view(&launch, 1, matrix->original.cells);
    return !matrix->is_copied ||
           launch_cells(on, &launch, KERNEL_pad_matrix, matrix->padded_lines * matrix->copy.pitch / PACK);
}

/* Tensor cores want each stored row to be whole packs. Clears `done` if they are, or if there is no room for copies. */
static bool try_padded(const device *on, const gpu_product *p, gpu_scratch scratch, bool *done) {
    const size_t rows = p->x.transposed ? whole_packs(p->rows) : p->rows, columns = whole_packs(p->columns);
    const size_t depth = !p->x.transposed || p->y.transposed ? whole_packs(p->depth) : p->depth;
    const storage_kind storage = p->x.cells.storage;
    gpu_scratch left = scratch;
    const padded_matrix x = plan_copy(p->x, (size_t[]){p->rows, p->depth}, (size_t[]){rows, depth}, storage, &left);
    const padded_matrix y =
        plan_copy(p->y, (size_t[]){p->depth, p->columns}, (size_t[]){depth, columns}, storage, &left);
    const padded_matrix c =
        plan_copy(p->c, (size_t[]){p->rows, p->columns}, (size_t[]){rows, columns}, STORE_FP32, &left);
    *done = (x.is_copied || y.is_copied || c.is_copied) && is_present(x.copy.cells) && is_present(y.copy.cells) &&
            is_present(c.copy.cells);
    if (!*done)
        return true;
    TRY(launch_copy(on, &x));
    TRY(launch_copy(on, &y));
    if (!c.is_copied) {
        gpu_product deeper = *p;
        deeper.x = x.copy;
        deeper.y = y.copy;
        deeper.depth = depth;
        return launch_blas_product(on, &deeper, left);
    }
    TRY(multiply_by_blas(
        on, (gpu_product){.c = c.copy, .x = x.copy, .y = y.copy, .rows = rows, .columns = columns, .depth = depth}));
    TRY(finish_from_parts(on, p, c.copy.cells, 1, columns));
    return launch_x_sums(on, p, scratch);
}

static bool gains_from_padding(const device *on, const gpu_product *product) {
    const size_t narrowest = size_min(product->depth, size_min(product->rows, product->columns));
    return product->x.cells.storage != STORE_FP32 && product->batch == 0 && narrowest >= NARROWEST_PADDED &&
           work_of(product) >= (double)on->link->least_padded_work;
}

bool launch_product(const device *on, const gpu_product *product, gpu_scratch scratch) {
    const storage_kind storage = product->x.cells.storage;
    if (!suits_blas(on, storage) || product->y.cells.storage != storage) {
        kernel_launch launch = blank_launch(on);
        TRY(launch_own_product(on, product, scratch, &launch, KERNEL_multiply));
        return launch_x_sums(on, product, scratch);
    }
    bool done = false;
    if (gains_from_padding(on, product))
        TRY(try_padded(on, product, scratch, &done));
    return done || launch_blas_product(on, product, scratch);
}
