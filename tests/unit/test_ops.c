/* The ops on plain rows. The optimisers are held to PyTorch in tests/cli. */
#include "op_bench.h"

static double linear_cell(const bench *b, float *const *t, size_t row, size_t column) {
    double sum = t[2][column];
    for (size_t k = 0; k < b->in_width; k++)
        sum += (double)t[0][row * b->in_width + k] * t[1][column * b->in_width + k];
    return b->spec.relu ? fmax(sum, 0) : sum;
}

static void check_linear(bench *b) {
    size_t cells = b->rows * b->width, in_cells = b->rows * b->in_width, weights = b->width * b->in_width;
    float *in[] = {make(b, in_cells), make(b, weights), make(b, b->width)}, *y = make(b, cells), *dy = make(b, cells);
    float *dx = make(b, in_cells), *dw = make(b, weights), *db = make(b, b->width), *masked = make(b, in_cells),
          *through = make(b, cells);
    RUN(b, OP_LINEAR, y, in[0], in[1], in[2]);
    expect_forward(b, linear_cell, in, y);
    if (b->spec.relu)
        RUN(b, OP_RELU_BACKWARD, through, dy, y);
    float *upstream = b->spec.relu ? through : dy;
    RUN(b, OP_LINEAR_BACKWARD_INPUT, dx, upstream, in[1]);
    RUN(b, OP_LINEAR_BACKWARD_INPUT, masked, upstream, in[1], in[0]);
    for (size_t i = 0; i < in_cells; i++)
        assert_true(masked[i] == (in[0][i] > 0 ? dx[i] : 0));
    RUN(b, OP_LINEAR_BACKWARD_WEIGHTS, dw, db, upstream, in[0]);
    b->call.fresh = false;
    RUN(b, OP_LINEAR_BACKWARD_WEIGHTS, dw, db, upstream, in[0]);
    expect_backward(b, linear_cell, in, dy, in[0], dx, in_cells, 1);
    expect_backward(b, linear_cell, in, dy, in[1], dw, weights, 2);
    expect_backward(b, linear_cell, in, dy, in[2], db, b->width, 2);
}

static double norm_cell(const bench *b, float *const *t, size_t row, size_t column) {
    const float *x = t[0] + row * b->width;
    double mean = 0, variance = 0;
    for (size_t j = 0; j < b->width; j++)
        mean += x[j] / (double)b->width;
    for (size_t j = 0; j < b->width; j++)
        variance += (x[j] - mean) * (x[j] - mean) / (double)b->width;
    double value = (x[column] - mean) / sqrt(variance + 1e-5) * t[1][column] + t[2][column];
    return b->spec.relu ? fmax(value, 0) : value;
}

static void check_norm(bench *b) {
    size_t cells = b->rows * b->width;
    float *in[] = {make(b, cells), make(b, b->width), make(b, b->width)}, *y = make(b, cells), *dy = make(b, cells);
    float *stats = make(b, 2 * b->rows), *dx = make(b, cells), *dgain = make(b, b->width), *dbias = make(b, b->width);
    RUN(b, OP_NORM, y, stats, in[0], in[1], in[2]);
    expect_forward(b, norm_cell, in, y);
    b->spec.relu = false;
    RUN(b, OP_NORM_BACKWARD_INPUT, dx, dy, in[0], stats, in[1]);
    RUN(b, OP_NORM_BACKWARD_WEIGHTS, dgain, dbias, dy, in[0], stats);
    b->call.fresh = false;
    RUN(b, OP_NORM_BACKWARD_WEIGHTS, dgain, dbias, dy, in[0], stats);
    expect_backward(b, norm_cell, in, dy, in[0], dx, cells, 1);
    expect_backward(b, norm_cell, in, dy, in[1], dgain, b->width, 2);
    expect_backward(b, norm_cell, in, dy, in[2], dbias, b->width, 2);
}

/* Feature 0 is a category of 3, and the rest are numbers. Columns are the numbers, one flag, and 2 of embedding. */
static double input_cell(const bench *b, float *const *t, size_t row, size_t column) {
    const float *features = t[0] + row * b->in_width;
    size_t count = b->in_width - 1;
    if (column > count)
        return t[2][(isnan(features[0]) ? 3 : (size_t)features[0]) * 2 + column - count - 1];
    if (column == count || isnan(features[column + 1]))
        return column == count && isnan(features[1]);
    double z = ((double)features[column + 1] - t[1][count + 1 + column]) / t[1][2 * count + 1 + column];
    return z / sqrt(1 + z * z / 9);
}

static void check_inputs(bench *b) {
    size_t count = b->in_width;
    b->spec.in_width = ++b->in_width;
    b->spec.width = b->width = count + 3;
    float *in[] = {make(b, b->rows * b->in_width), make(b, 3 * count + 1), make(b, 8)};
    float *y = make(b, b->rows * b->width), *dy = make(b, b->rows * b->width), *dtable = make(b, 8);
    for (size_t j = 0; j <= count; j++)
        in[1][j] = (float)(j % count + 1);
    for (size_t row = 0; row < b->rows; row++) {
        in[0][row * b->in_width] = row % 4 == 3 ? NAN : (float)(row % 4);
        in[0][row * b->in_width + 1] = (float[]){NAN, 1e30F, 0.3F}[row % 3];
    }
    b->call.slots[SLOT_FEATURES] = in[0];
    b->spec.count = count;
    b->spec.index = 1;
    RUN(b, OP_NUMBERS, y, in[1]);
    b->spec = (op){.width = b->width, .in_width = b->in_width, .count = 3, .column = count + 1, .embedding_width = 2};
    RUN(b, OP_EMBED, y, in[2]);
    expect_forward(b, input_cell, in, y);
    RUN(b, OP_EMBED_BACKWARD, dy, dtable);
    expect_backward(b, input_cell, in, dy, in[2], dtable, 8, 1);
}

static void check_add_and_dropout(bench *b) {
    size_t cells = b->rows * b->width, dropped = 0;
    float *x = make(b, cells), *other = make(b, cells), *sum = make(b, cells), *y = make(b, cells),
          *last_row = make(b, b->width);
    RUN(b, OP_ADD, sum, x, other);
    b->spec.rate = 0.25F;
    RUN(b, OP_DROPOUT, y, x);
    for (size_t i = 0; i < cells; i++) {
        assert_true(sum[i] == fmaxf(x[i] + other[i], b->spec.relu ? 0 : -INFINITY));
        expect_near(y[i], y[i] == 0 ? 0 : x[i] / 0.75, "a kept cell");
        dropped += y[i] == 0;
    }
    assert_true(fabs((double)dropped - 0.25 * (double)cells) < 2 * sqrt((double)cells) + 1);
    /* A row has the same mask in any micro-batch. */
    b->call.first = b->rows - 1;
    b->call.rows = 1;
    RUN(b, OP_DROPOUT, last_row, x + cells - b->width);
    assert_memory_equal(last_row, y + cells - b->width, b->width * sizeof(float));
}

static double probability_cell(const bench *b, float *const *t, size_t row, size_t column) {
    double total = 0;
    for (size_t j = 0; j < b->width; j++)
        total += exp((double)t[0][row * b->width + j]);
    return exp((double)t[0][row * b->width + column]) / total;
}

/* A row's weighted loss, all in its first column. */
static double loss_cell(const bench *b, float *const *t, size_t row, size_t column) {
    double label = t[1][row], error = t[0][row] - (label - t[3][0]) / t[3][1], rate = b->spec.rate, loss = 0;
    for (size_t j = 0; b->width > 1 && column == 0 && j < b->width; j++) {
        double p = probability_cell(b, t, row, j), right = (double)j == label;
        loss -= log(p) *
                (b->spec.loss == LOSS_FOCAL ? right * pow(1 - p, rate) : right * (1 - rate) + rate / (double)b->width);
    }
    if (b->width == 1)
        loss = (double[]){error * error, fabs(error),
                          fabs(error) < rate ? error * error / 2 : rate * (fabs(error) - rate / 2),
                          fmax(-rate * error, (1 - rate) * error)}[b->spec.loss];
    return loss * t[2][row];
}

static void check_losses(bench *b) {
    b->spec.loss = (loss_kind)draw_below(b->test, LOSS_HOST);
    b->spec.rate = 0.3F;
    b->spec.width = b->width = b->spec.loss < LOSS_CROSS_ENTROPY ? 1 : 2 + b->width % 19;
    size_t cells = b->rows * b->width;
    float *in[] = {make(b, cells), make(b, b->rows), make(b, b->rows), make(b, 2)}, *dy = make(b, cells),
          *sum = make(b, 2);
    memcpy(in[3], b->width > 1 ? (float[]){0, 1} : (float[]){0.2F, 1.5F}, 2 * sizeof(float));
    for (size_t row = 0; b->width > 1 && row < b->rows; row++)
        in[1][row] = (float)draw_below(b->test, b->width);
    b->call.slots[SLOT_LABELS] = in[1];
    b->call.slots[SLOT_ROW_WEIGHTS] = in[2];
    RUN(b, OP_LOSS, dy, sum, in[0], make(b, 2 * b->rows), in[3]);
    RUN(b, OP_TOTAL_LOSS, sum);
    expect_near(b->control.loss_sum, weighted_total(b, loss_cell, in, NULL), "the loss");
    expect_backward(b, loss_cell, in, NULL, in[0], dy, cells, b->control.inverse_weight);
    float *out = b->call.slots[SLOT_PREDICTIONS] = make(b, b->width > 2 ? cells : b->rows);
    RUN(b, OP_PREDICT, in[0], in[3]);
    if (b->width > 2)
        expect_forward(b, probability_cell, in, out);
    for (size_t row = 0; b->width <= 2 && row < b->rows; row++)
        expect_near(out[row], b->width == 1 ? in[0][row] * 1.5 + 0.2 : probability_cell(b, in, row, 1), "a prediction");
}

/* Three lanes' gradients, clipped to half their norm, and a first step of AdamW. */
static void check_update(bench *b) {
    size_t count = b->rows * b->width;
    float *weights = make(b, count), *before = make(b, count), *lanes = make(b, 3 * count),
          *squares = make(b, NORM_PARTS);
    float *first = make(b, count), *second = make(b, count);
    double norm = 0;
    for (size_t i = 0; i < count; i++) {
        norm = hypot(norm, (double)lanes[i] + lanes[count + i] + lanes[2 * count + i]);
        before[i] = weights[i];
        first[i] = second[i] = 0;
    }
    b->spec.update = (update_rule){OPTIMISER_ADAMW, {0.9F, 0.99F}, 0.1F, 0.5F, (float)norm / 2};
    b->spec.tensors[0].length = b->spec.tensors[1].length = b->call.lane_floats = count;
    b->call.lanes = 3;
    b->spec.rate = b->spec.relu ? 2 : 0;
    const double rate = b->spec.relu ? 0.2 : 0.1;
    RUN(b, OP_GRADIENT_NORM, squares, lanes);
    RUN(b, OP_UPDATE, weights, lanes, first, second, squares);
    for (size_t i = 0; i < count; i++) {
        double gradient = ((double)lanes[i] + lanes[count + i] + lanes[2 * count + i]) / 2;
        expect_near(weights[i], before[i] * (1 - rate / 2) - rate * gradient / (fabs(gradient) + 0.1), "a weight");
    }
}

static double activated_cell(const bench *b, float *const *t, size_t row, size_t column) {
    const double x = t[0][row * b->width + column];
    const double values[] = {[ACTIVATION_RELU] = fmax(x, 0),
                             [ACTIVATION_GELU] = x * erfc(-x / sqrt(2)) / 2,
                             [ACTIVATION_SILU] = x / (1 + exp(-x)),
                             [ACTIVATION_TANH] = tanh(x),
                             [ACTIVATION_SIGMOID] = 1 / (1 + exp(-x))};
    return values[b->spec.activation];
}

static void check_activation(bench *b) {
    b->call.rows = b->rows = 1 + b->rows % 3;
    b->spec.activation = (activation_kind)draw_below(b->test, ACTIVATION_SIGMOID + 1);
    const size_t cells = b->rows * b->width;
    float *in[] = {make(b, cells)}, *y = make(b, cells), *dy = make(b, cells), *dx = make(b, cells);
    for (size_t i = 0; i < cells; i++)
        in[0][i] *= 5;
    RUN(b, OP_ACTIVATION_BACKWARD, dx, dy, in[0]);
    expect_backward(b, activated_cell, in, dy, in[0], dx, cells, 1);

    in[0][0] = b->spec.relu ? 1e4F : -1e4F;
    RUN(b, OP_ACTIVATION, y, in[0]);
    for (size_t i = 0; i < cells; i++) {
        const double wanted = activated_cell(b, in, 0, i);
        expect(fabs(y[i] - wanted) <= 1e-6 * (1 + fabs(wanted)), "%.9g gives %.9g, not %.9g", in[0][i], y[i], wanted);
    }
    in[0][0] = NAN;
    RUN(b, OP_ACTIVATION, y, in[0]);
    expect(isnan(y[0]), "activation %d turns a NaN into %g", b->spec.activation, y[0]);
}

static double affine_cell(const bench *b, float *const *t, size_t row, size_t column) {
    const double value = (double)t[0][row * b->width + column] * (t[1] ? t[1][column] : 1) + t[2][column];
    return b->spec.relu ? fmax(value, 0) : value;
}

static void check_affine(bench *b) {
    const size_t cells = b->rows * b->width;
    float *in[] = {make(b, cells), make(b, b->width), make(b, b->width)}, *unscaled[] = {in[0], NULL, in[2]};
    float *y = make(b, cells), *dy = make(b, cells), *dx = make(b, cells);
    float *dscale = make(b, b->width), *dshift = make(b, b->width);
    RUN(b, OP_AFFINE, y, in[0], NULL, in[2]);
    expect_forward(b, affine_cell, unscaled, y);
    RUN(b, OP_AFFINE, y, in[0], in[1], in[2]);
    expect_forward(b, affine_cell, in, y);
    b->spec.relu = false;
    RUN(b, OP_AFFINE, dx, dy, in[1]);
    RUN(b, OP_AFFINE_BACKWARD_WEIGHTS, dscale, dshift, dy, in[0]);
    b->call.fresh = false;
    RUN(b, OP_AFFINE_BACKWARD_WEIGHTS, dscale, dshift, dy, in[0]);
    expect_backward(b, affine_cell, in, dy, in[0], dx, cells, 1);
    expect_backward(b, affine_cell, in, dy, in[1], dscale, b->width, 2);
    expect_backward(b, affine_cell, in, dy, in[2], dshift, b->width, 2);
}

/* The columns before the embeddings are not the op's to write, so they must stay as they were, in t[2]. */
static double periodic_cell(const bench *b, float *const *t, size_t row, size_t column) {
    if (column < b->in_width)
        return t[2][row * b->width + column];
    const size_t count = b->spec.count, plane = WAVES * count;
    const size_t number = (column - b->in_width) % count, output = (column - b->in_width) / count;
    double sum = 0;
    for (size_t at = number; at < plane; at += count) {
        const double turns = (double)t[1][WAVE_FREQUENCY * plane + at] * t[0][row * b->in_width + number] +
                             t[1][WAVE_PHASE * plane + at];
        sum += t[1][(WAVE_MIX + output) * plane + at] * cos(2 * M_PI * turns);
    }
    return sum;
}

static void check_periodic(bench *b) {
    b->spec.in_width = b->in_width = 1 + b->in_width % 20;
    const size_t count = b->spec.count = 1 + draw_below(b->test, b->in_width),
                 weights = (size_t)WAVE_PLANES * WAVES * count;
    b->call.rows = b->rows = 1 + b->rows % 36;
    b->spec.width = b->width = b->in_width + WAVE_OUTPUTS * count;
    const size_t cells = b->rows * b->width;
    float *in[] = {make(b, b->rows * b->in_width), make(b, weights), make(b, cells)};
    float *y = make(b, cells), *dy = make(b, cells), *dwaves = make(b, weights);
    memcpy(y, in[2], cells * sizeof *y);
    RUN(b, OP_PERIODIC, y, in[0], in[1]);
    expect_forward(b, periodic_cell, in, y);
    RUN(b, OP_PERIODIC_BACKWARD, dwaves, dy, in[0], in[1]);
    b->call.fresh = false;
    RUN(b, OP_PERIODIC_BACKWARD, dwaves, dy, in[0], in[1]);
    expect_backward(b, periodic_cell, in, dy, in[1], dwaves, weights, 2);
}

op_check *const op_checks[] = {check_periodic, check_activation,      check_affine, check_linear, check_norm,
                               check_inputs,   check_add_and_dropout, check_losses, check_update};
const size_t op_check_count = COUNT_OF(op_checks);
