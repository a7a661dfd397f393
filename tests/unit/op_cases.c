#include "op_cases.h"

enum { GUARD_FLOATS = 16, CATEGORIES = 3 };

static const float GUARD = -12345.5F;

float *cells_of(const op_case *c, tensor of) {
    return c->values[of.slot] + of.offset;
}

tensor draw(op_case *c, buffer_slot slot, size_t length, storage_kind storage) {
    const size_t offset = c->floats[slot] + (slot < SLOT_FEATURES && !c->floats[slot] ? GUARD_FLOATS : 0),
                 end = offset + divide_up(length + GUARD_FLOATS, TENSOR_ALIGNMENT) * TENSOR_ALIGNMENT;
    expect_ok(c->test, resize(&c->test->ctx, &c->values[slot], end, sizeof(float)));
    for (size_t i = c->floats[slot]; i < end; i++) {
        const double value = 2 * draw_unit(c->test) - 1;
        c->values[slot][i] = i < offset || i >= offset + length ? GUARD
                             : c->storage == STORE_FP32         ? (float)value
                                                                : (float)round(value * 128) / 128;
    }
    c->floats[slot] = end;
    c->tensors[c->tensor_count] = (case_tensor){{slot, offset, length, storage}};
    return c->tensors[c->tensor_count++].at;
}

tensor activation(op_case *c, size_t width) {
    return draw(c, SLOT_ARENA, c->rows * width, c->storage);
}

tensor exact(op_case *c, size_t width) {
    return draw(c, SLOT_ARENA, c->rows * width, STORE_FP32);
}

tensor weights(op_case *c, size_t length) {
    return draw(c, SLOT_WEIGHTS, length, STORE_FP32);
}

tensor gradients(op_case *c, size_t length) {
    return draw(c, SLOT_GRADIENTS, length, STORE_FP32);
}

tensor unchecked(op_case *c, tensor latest) {
    c->tensors[c->tensor_count - 1].unchecked = true;
    return latest;
}

float *data(op_case *c, buffer_slot slot, size_t width) {
    const tensor made = draw(c, slot, 2 * c->rows * width, STORE_FP32);
    return cells_of(c, made);
}

void add(op_case *c, op made) {
    const size_t scratch_floats = gpu_scratch_floats(&made, (gpu_traits){c->storage, c->may_have_blas});
    if (scratch_floats > 0)
        made.tensors[OP_SCRATCH] = unchecked(c, exact(c, scratch_floats));
    c->over_rows[c->over_rows_count++] = made;
}

void shuffle_rows(op_case *c) {
    random_order(draw_bits(c->test), (uint32_t *)data(c, SLOT_ORDER, 1), 2 * c->rows);
}

static void inputs(op_case *c) {
    const size_t count = c->in_width, features = count + 1, embedded = 1 + c->width % 20, width = count + 1 + embedded;
    const tensor table = draw(c, SLOT_CONSTANTS, 3 * count + 1, STORE_FP32), y = activation(c, width);
    for (size_t j = 0; j <= count; j++)
        cells_of(c, table)[j] = (float)(j % count + 1);
    for (size_t j = 0; j < count; j++)
        cells_of(c, table)[2 * count + 1 + j] += 1.5F;
    float *x = data(c, SLOT_FEATURES, features);
    for (size_t row = 0; row < 2 * c->rows; row++) {
        x[row * features] = row % 4 == CATEGORIES ? NAN : (float)(row % 4);
        x[row * features + 1] = (float[]){NAN, 1e30F, 0.3F}[row % 3];
    }
    if (c->flag)
        shuffle_rows(c);
    add(c, (op){OP_NUMBERS, {y, table}, width, features, count, 1});
    add(c, (op){OP_EMBED,
                {y, weights(c, (CATEGORIES + 1) * embedded)},
                width,
                features,
                CATEGORIES,
                0,
                count + 1,
                embedded});
    add(c, (op){OP_EMBED_BACKWARD,
                {activation(c, width), gradients(c, (CATEGORIES + 1) * embedded)},
                width,
                features,
                CATEGORIES,
                0,
                count + 1,
                embedded});
}

static void norm(op_case *c) {
    const size_t width = size_max(3, c->width);
    const tensor x = activation(c, width), dy = activation(c, width), stats = exact(c, 2), gain = weights(c, width);
    add(c, (op){OP_NORM, {activation(c, width), stats, x, gain, weights(c, width)}, width, .relu = c->flag});
    add(c, (op){OP_NORM_BACKWARD_INPUT, {activation(c, width), dy, x, stats, gain}, width});
    add(c, (op){OP_NORM_BACKWARD_WEIGHTS, {gradients(c, width), gradients(c, width), dy, x, stats}, width});
}

static void cellwise(op_case *c) {
    const tensor x = activation(c, c->width), other = activation(c, c->width);
    if (c->flag)
        shuffle_rows(c);
    add(c, (op){OP_RELU_BACKWARD, {activation(c, c->width), x, other}, c->width});
    add(c, (op){OP_ADD, {activation(c, c->width), x, other}, c->width});
    add(c, (op){OP_DROPOUT, {activation(c, c->width), x}, c->width, .index = c->in_width, .rate = 0.25F});
}

static void columns(op_case *c) {
    const size_t edge = c->width % 8 ? 1 : 8, in = c->in_width + 2 * edge, out = c->width + in;
    const tensor x = activation(c, in), dy = activation(c, out);
    add(c, (op){OP_COPY, {activation(c, out), x}, out, in, in - 2 * edge, edge, c->width, .clears = c->flag});
    add(c, (op){OP_ADD, {activation(c, out), dy, weights(c, out)}, out, .count = 1});
    add(c, (op){OP_LINEAR_BACKWARD_WEIGHTS, {{0}, gradients(c, out), dy}, out});
}

static void cubed_error(void *user, size_t rows, size_t width, const float *outputs, const float *labels, float *losses,
                        float *gradients_out) {
    (void)user;
    for (size_t i = 0; i < rows * width; i++) {
        gradients_out[i] = 3 * (outputs[i] - labels[i / width]) * (outputs[i] - labels[i / width]);
        losses[i / width] = gradients_out[i] * (outputs[i] - labels[i / width]) / 3;
    }
}

/* A host's loss may overwrite the outputs, so each micro-batch makes them anew. */
static void loss_of(op_case *c, loss_kind kind) {
    const size_t width = kind < LOSS_CROSS_ENTROPY ? 1 : 2 + c->width % 5;
    const tensor target = draw(c, SLOT_CONSTANTS, 2, STORE_FP32), sum = unchecked(c, gradients(c, 2)),
                 y = unchecked(c, exact(c, width)), scratch = unchecked(c, exact(c, 2));
    memcpy(cells_of(c, target), width > 1 ? (float[]){0, 1} : (float[]){0.2F, 1.5F}, 2 * sizeof(float));
    float *labels = data(c, SLOT_LABELS, 1);
    for (size_t row = 0; width > 1 && row < 2 * c->rows; row++)
        labels[row] = (float)draw_below(c->test, width);
    if (c->flag) {
        data(c, SLOT_ROW_WEIGHTS, 1);
        shuffle_rows(c);
    }
    add(c, (op){OP_ADD, {y, exact(c, width), exact(c, width)}, width});
    add(c, (op){OP_LOSS,
                {activation(c, width), sum, y, scratch, target},
                width,
                .loss = kind,
                .rate = 0.3F,
                .host_loss = cubed_error});
    c->once[c->once_count++] = (op){OP_TOTAL_LOSS, {sum}};
}

static void regression_loss(op_case *c) {
    loss_of(c, (loss_kind)draw_below(c->test, LOSS_CROSS_ENTROPY));
}

static void class_loss(op_case *c) {
    loss_of(c, (loss_kind)(LOSS_CROSS_ENTROPY + draw_below(c->test, 2)));
}

static void host_loss(op_case *c) {
    loss_of(c, LOSS_HOST);
}

static void predictions(op_case *c) {
    const size_t width = 1 + c->width % 4;
    data(c, SLOT_PREDICTIONS, width > 2 ? width : 1);
    add(c, (op){OP_PREDICT, {exact(c, width), draw(c, SLOT_CONSTANTS, 2, STORE_FP32)}, width});
}

static void heavy_ball(void *user, const snug_optimizer_step *step) {
    (void)user;
    for (size_t i = 0; i < step->count; i++)
        step->weights[i] -= step->learning_rate * (step->state[i] += step->gradients[i] * (float)step->step);
}

static void update_by(op_case *c, optimiser_kind kind) {
    const size_t count = c->rows * c->width;
    const tensor w = weights(c, count), g = unchecked(c, gradients(c, count)),
                 first = draw(c, SLOT_MOMENTS, count, STORE_FP32), second = draw(c, SLOT_MOMENTS, count, STORE_FP32),
                 squares = c->flag || c->storage == STORE_FP16 ? unchecked(c, gradients(c, NORM_PARTS)) : (tensor){0};
    for (size_t i = 0; i < count; i++) {
        cells_of(c, first)[i] += kind == OPTIMISER_RMSPROP ? 1.5F : 0.001F;
        cells_of(c, second)[i] += 1.5F;
    }
    if (squares.slot)
        c->once[c->once_count++] = (op){OP_GRADIENT_NORM, {squares, g}};
    c->once[c->once_count++] = (op){OP_UPDATE,
                                    {w, g, first, second, squares},
                                    .rate = c->round % 2 ? 0.5F : 0,
                                    .update = {kind, {0.9F, 0.99F}, 0.1F, 0.5F, c->flag ? 0.7F : 1e9F}};
    if (kind == OPTIMISER_NONE)
        c->once[c->once_count++] = (op){OP_HOST_UPDATE, {w, g, first}, .count = 1, .host_update = heavy_ball};
}

static void update(op_case *c) {
    update_by(c, (optimiser_kind)draw_below(c->test, OPTIMISER_NONE));
}

static void host_update(op_case *c) {
    update_by(c, OPTIMISER_NONE);
}

case_builder *const op_cases[] = {inputs,      norm,   cellwise,    columns, regression_loss, class_loss, host_loss,
                                  predictions, update, host_update, NULL};

void op_case_free(op_case *made) {
    for (buffer_slot slot = 0; slot < SLOT_COUNT; slot++)
        release(made->values[slot]);
}
