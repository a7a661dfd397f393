/* The ops on windows and images. To the bench, a row's output is all of its positions' cells. */
#include "op_bench.h"

#include "device/cpu/winograd.h"

enum { MOST_UNITS = 100 };

/* With a few rows. */
static float *make_lengths(bench *b, size_t positions) {
    b->call.rows = b->rows = 1 + b->rows % 3;
    b->spec.positions = positions;
    float *lengths = make(b, b->rows);
    for (size_t row = 0; row < b->rows; row++)
        lengths[row] = (float)(row == 0 ? positions : 1 + draw_below(b->test, positions));
    return lengths;
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

/* From the gates' input, the weights and the lengths. */
static double lstm_cell(const bench *b, float *const *t, size_t row, size_t column) {
    const size_t units = b->spec.width, positions = b->spec.positions;
    double h[MOST_UNITS] = {0}, c[MOST_UNITS] = {0}, gates[4 * MOST_UNITS] = {0};
    for (size_t position = positions - (size_t)t[2][row]; position <= column / units; position++) {
        for (size_t j = 0; j < 4 * units; j++) {
            gates[j] = t[0][(row * positions + position) * 4 * units + j];
            for (size_t k = 0; k < units; k++)
                gates[j] += t[1][j * units + k] * h[k];
        }
        for (size_t j = 0; j < units; j++) {
            c[j] = sigmoid(gates[units + j]) * c[j] + sigmoid(gates[j]) * tanh(gates[2 * units + j]);
            h[j] = sigmoid(gates[3 * units + j]) * tanh(c[j]);
        }
    }
    return h[column % units];
}

static void check_lstm(bench *b) {
    const bool wide = b->width > 100; /* too wide for its weights to be packed once */
    const size_t units = b->spec.width = wide ? 91 : 1 + b->width % 19, positions = wide ? 2 : 1 + b->in_width % 4;
    b->rows = wide ? 0 : b->rows;
    float *lengths = make_lengths(b, positions);
    const size_t cells = b->rows * (b->width = positions * units);
    float *in[] = {make(b, 4 * cells), make(b, 4 * units * units), lengths}, *gates = make(b, 4 * cells);
    float *y = make(b, cells), *dy = make(b, cells), *state = make(b, cells), *previous = make(b, cells),
          *dw = make(b, 4 * units * units);
    memcpy(gates, in[0], 4 * cells * sizeof(float));
    RUN(b, OP_LSTM, y, gates, state, previous, in[1], lengths);
    expect_forward(b, lstm_cell, in, y);
    RUN(b, OP_LSTM_BACKWARD, gates, dy, state, in[1], make(b, 2 * b->rows * units));
    b->spec = (op){.width = 4 * units, .in_width = units, .positions = positions};
    RUN(b, OP_LINEAR_BACKWARD_WEIGHTS, dw, NULL, gates, previous);
    b->spec.width = units;
    expect_backward(b, lstm_cell, in, dy, in[0], gates, 4 * cells, 1);
    expect_backward(b, lstm_cell, in, dy, in[1], dw, 4 * units * units, 1);
}

static double attention_cell(const bench *b, float *const *t, size_t row, size_t column) {
    const size_t width = b->spec.width, positions = b->spec.positions, size = width / b->spec.count,
                 head = column % width / size * size;
    const float *x = t[0] + row * positions * 3 * width, *query = x + column / width * 3 * width + head;
    double sum = 0, total = 0;
    for (size_t key = positions - (size_t)t[1][row]; key < positions; key++) {
        double score = 0;
        for (size_t j = 0; j < size; j++)
            score += (double)query[j] * x[(3 * key + 1) * width + head + j];
        const double share = exp(score / sqrt((double)size));
        sum += share * x[(3 * key + 2) * width + column % width];
        total += share;
    }
    return sum / total;
}

static void check_attention(bench *b) {
    const bool is_long = b->in_width > 100; /* for several tiles of keys */
    b->spec.count = is_long ? 1 : 1 + b->in_width % 2;
    b->spec.width = b->spec.count * (is_long ? 2 : 1 + b->width % 35);
    float *lengths = make_lengths(b, is_long ? 107 : b->in_width);
    const size_t cells = b->rows * (b->width = b->spec.positions * b->spec.width);
    float *in[] = {make(b, 3 * cells), lengths}, *y = make(b, cells), *dy = make(b, cells), *dx = make(b, 3 * cells);
    float *stats = make(b, 2 * b->rows * b->spec.count * b->spec.positions);
    for (size_t i = 0; i < 3 * cells; i++)
        in[0][i] *= 2;
    RUN(b, OP_ATTENTION, y, stats, in[0], lengths);
    expect_forward(b, attention_cell, in, y);
    RUN(b, OP_ATTENTION_BACKWARD, dx, dy, in[0], y, stats, lengths);
    expect_backward(b, attention_cell, in, dy, in[0], dx, 3 * cells, 1);
}

static double mean_cell(const bench *b, float *const *t, size_t row, size_t column) {
    double sum = 0;
    for (size_t position = b->spec.positions - (size_t)t[1][row]; position < b->spec.positions; position++)
        sum += t[0][(row * b->spec.positions + position) * b->width + column];
    return sum / t[1][row];
}

static void check_mean(bench *b) {
    float *lengths = make_lengths(b, b->in_width);
    const size_t cells = b->rows * b->width;
    float *in[] = {make(b, cells * b->in_width), lengths}, *y = make(b, cells), *dy = make(b, cells),
          *dx = make(b, cells * b->in_width);
    RUN(b, OP_MEAN, y, in[0], lengths);
    expect_forward(b, mean_cell, in, y);
    RUN(b, OP_MEAN_BACKWARD, dx, dy, lengths);
    expect_backward(b, mean_cell, in, dy, in[0], dx, cells * b->in_width, 1);
}

/* A few rows of images. Returns how many cells the outputs have. */
static size_t set_images(bench *b, size_t rows, size_t side, size_t out_side) {
    b->call.rows = b->rows = rows;
    b->spec.side = side;
    b->spec.positions = side * side;
    b->width = out_side * out_side * b->spec.width;
    return rows * b->width;
}

/* The pixel under one tap of an output pixel, both numbered through all of the rows; or on the padding, SIZE_MAX. */
static size_t pixel_under(const op *of, size_t output, size_t tap) {
    const sliding_window window = of->window;
    const size_t out_side = slid_side(of->side, window);
    const size_t y = output / out_side % out_side * window.stride + tap / window.size - window.padding;
    const size_t x = output % out_side * window.stride + tap % window.size - window.padding;
    return y < of->side && x < of->side ? (output / out_side / out_side * of->side + y) * of->side + x : SIZE_MAX;
}

static double *make_sums(bench *b, size_t count) {
    double *sums = allocate(&b->test->ctx, count, sizeof(double));
    expect_ok(b->test, sums);
    return sums;
}

/* Releases `wanted`. */
static void expect_sums(const float *found, double *wanted, size_t count, double times, const char *what) {
    for (size_t i = 0; i < count; i++)
        expect_near(found[i], times * wanted[i], what);
    release(wanted);
}

typedef struct convolved {
    float *y, *dx, *dw;
} convolved;

static float *make_padded(bench *b, op_kind kind) {
    b->spec.kind = kind;
    return make(b, b->rows * convolution_padded_cells(&b->spec));
}

/* The weights' gradient is taken twice, as over two micro-batches. */
static convolved convolve(bench *b, float *x, float *w, float *dy) {
    const op *of = &b->spec;
    const convolved made = {make(b, b->rows * b->width), make(b, b->rows * of->positions * of->in_width),
                            make(b, of->window.size * of->window.size * of->in_width * of->width)};
    RUN(b, OP_CONVOLUTION, made.y, x, w, make_padded(b, OP_CONVOLUTION));
    RUN(b, OP_CONVOLUTION_BACKWARD_INPUT, made.dx, dy, w, make_padded(b, OP_CONVOLUTION_BACKWARD_INPUT));
    for (size_t time = 0; time < 2; time++) {
        b->call.fresh = time == 0;
        RUN(b, OP_CONVOLUTION_BACKWARD_WEIGHTS, made.dw, dy, x);
    }
    return made;
}

static void expect_same_bytes(const float *a, const float *b, size_t count, const char *what) {
    expect(memcmp((const char *)a, (const char *)b, count * sizeof *a) == 0, "%s depends on the count of parts", what);
}

/* Every cell of all three results, from the definition. */
static void check_convolution_of(bench *b, size_t rows, size_t side, sliding_window window, size_t in, size_t out) {
    b->spec = (op){.width = out, .in_width = in, .window = window};
    const size_t taps = window.size * window.size, weights = taps * in * out, in_cells = rows * side * side * in;
    const size_t cells = set_images(b, rows, side, slid_side(side, window));
    float *x = make(b, in_cells), *w = make(b, weights), *dy = make(b, cells);
    double *y = make_sums(b, cells), *dx = make_sums(b, in_cells), *dw = make_sums(b, weights);
    for (size_t i = 0; i < cells / out * taps; i++) {
        const size_t output = i / taps, tap = i % taps, pixel = pixel_under(&b->spec, output, tap);
        for (size_t k = 0; pixel != SIZE_MAX && k < in; k++) {
            for (size_t j = 0; j < out; j++) {
                y[output * out + j] += (double)x[pixel * in + k] * w[(tap * in + k) * out + j];
                dx[pixel * in + k] += (double)dy[output * out + j] * w[(tap * in + k) * out + j];
                dw[(tap * in + k) * out + j] += (double)dy[output * out + j] * x[pixel * in + k];
            }
        }
    }
    const convolved shared = convolve(b, x, w, dy);
    expect_sums(shared.y, y, cells, 1, "an output");
    expect_sums(shared.dx, dx, in_cells, 1, "an input's gradient");
    expect_sums(shared.dw, dw, weights, 2, "a weight's gradient");
    b->parts = 1;
    const convolved alone = convolve(b, x, w, dy);
    expect_same_bytes(alone.y, shared.y, cells, "y");
    expect_same_bytes(alone.dx, shared.dx, in_cells, "dx");
    expect_same_bytes(alone.dw, shared.dw, weights, "dw");
}

/* One that the window fits. */
static size_t draw_side(bench *b, sliding_window window) {
    return size_max(1, window.size - size_min(window.size, 2 * window.padding)) + draw_below(b->test, 9);
}

/* The bench's three long shapes become a wide image, many outputs and many inputs. */
static void check_usual_convolution(bench *b) {
    static const sliding_window usual[] = {{3, 1, 1}, {3, 2, 1}, {1, 1, 0}, {1, 2, 0}, {7, 2, 3}, {4, 4, 0}};
    const sliding_window window = usual[draw_below(b->test, COUNT_OF(usual))];
    if (b->rows > 100)
        check_convolution_of(b, 1, 131, usual[0], 1, 1);
    else if (b->width > 100)
        check_convolution_of(b, 2, 3, usual[1], 5, 101);
    else if (b->in_width > 100)
        check_convolution_of(b, 2, 3, usual[0], 101, 19);
    else
        check_convolution_of(b, 1 + b->rows % 3, draw_side(b, window) + 4, window, 1 + b->in_width % 9,
                             1 + b->width % 36);
}

/* The stride and the padding may each be over the size. */
static void check_any_convolution(bench *b) {
    const size_t size = 1 + draw_below(b->test, 5), stride = 1 + draw_below(b->test, 5);
    const sliding_window window = {size, stride, draw_below(b->test, 5)};
    if (b->rows > 100)
        check_convolution_of(b, 1, 261, (sliding_window){2, 2, 1}, 1, 1);
    else
        check_convolution_of(b, 1 + b->rows % 3, draw_side(b, window), window, 1 + b->in_width % 20, 1 + b->width % 7);
}

static float *fuse(bench *b, float *x, float *w, float *bias, float *shortcut) {
    b->spec.kind = OP_FUSED_CONVOLUTION;
    float *y = make(b, b->rows * b->width);
    RUN(b, OP_FUSED_CONVOLUTION, y, x, w, make(b, b->rows * fused_convolution_cells(&b->spec)), bias, shortcut);
    return y;
}

/* Against the plain convolution, which is checked above. */
static void check_fused_convolution_of(bench *b, size_t rows, size_t side, sliding_window window, size_t in,
                                       size_t out) {
    b->spec = (op){.width = out, .in_width = in, .window = window, .relu = b->spec.relu};
    const size_t cells = set_images(b, rows, side, slid_side(side, window));
    float *x = make(b, rows * side * side * in), *w = make(b, window.size * window.size * in * out);
    float *bias = make(b, out), *shortcut = draw_below(b->test, 2) ? make(b, cells) : NULL, *plain = make(b, cells);
    RUN(b, OP_CONVOLUTION, plain, x, w, make_padded(b, OP_CONVOLUTION));
    const float *shared = fuse(b, x, w, bias, shortcut);
    for (size_t i = 0; i < cells; i++) {
        const double sum = (double)plain[i] + bias[i % out] + (shortcut ? shortcut[i] : 0);
        expect_near(shared[i], b->spec.relu ? fmax(0, sum) : sum, "a fused output");
    }
    b->parts = 1;
    expect_same_bytes(fuse(b, x, w, bias, shortcut), shared, cells, "y");
}

static void check_winograd_gradient(bench *b, size_t side, size_t in, size_t out) {
    b->spec = (op){.width = out, .in_width = in, .window = {3, 1, 1}};
    const size_t cells = set_images(b, 2, side, side), in_cells = cells / out * in;
    float *dy = make(b, cells), *w = make(b, 9 * in * out), *plain = make(b, in_cells), *dx = make(b, in_cells);
    RUN(b, OP_CONVOLUTION_BACKWARD_INPUT, plain, dy, w, make_padded(b, OP_CONVOLUTION_BACKWARD_INPUT));
    b->spec.width = in, b->spec.in_width = out, b->spec.index = 1;
    RUN(b, OP_FUSED_CONVOLUTION, dx, dy, w, make(b, b->rows * fused_convolution_cells(&b->spec)));
    for (size_t i = 0; i < in_cells; i++)
        expect_near(dx[i], plain[i], "an input's gradient");
}

/* The bench's long shapes become Winograd's with several passes, panels and blocks of channels. */
static void check_fused_convolution(bench *b) {
    static const sliding_window usual[] = {{3, 1, 1}, {3, 2, 1}, {1, 1, 0}, {1, 2, 0}, {7, 2, 3}};
    const sliding_window window = usual[draw_below(b->test, COUNT_OF(usual))];
    if (b->rows > 100)
        check_fused_convolution_of(b, 1, 41, usual[0], 16, 32);
    else if (b->width > 100)
        check_fused_convolution_of(b, 3, 7, usual[0], 16, 64);
    else if (b->in_width > 100)
        check_fused_convolution_of(b, 2, 5, usual[0], 80, 32);
    else if (b->rows % 9 == 0)
        check_winograd_gradient(b, 4 + b->width % 3, 32 * (1 + b->width % 2), b->in_width % 2 ? 80 : 16);
    else if (window.stride == 1 && window.size == 3 && b->rows % 2)
        check_fused_convolution_of(b, 2, 4 + b->width % 6, window, 16, 32);
    else
        check_fused_convolution_of(b, 1 + b->rows % 3, draw_side(b, window), window, b->in_width, 1 + b->width % 36);
}

/* Returns how many cells the outputs have. */
static size_t set_pooling(bench *b) {
    const size_t size = 1 + draw_below(b->test, 5), stride = 1 + draw_below(b->test, 4);
    b->spec.window = (sliding_window){size, stride, draw_below(b->test, size / 2 + 1)};
    b->spec.in_width = b->spec.width = 1 + b->width % 37;
    const size_t side = draw_side(b, b->spec.window);
    return set_images(b, 1 + b->rows % 3, side, slid_side(side, b->spec.window));
}

/* Which of x's cells is the greatest under an output's: the first of equals, or the last NaN. */
static size_t winner_of(const op *of, const float *x, size_t cell) {
    size_t winner = SIZE_MAX;
    for (size_t tap = 0; tap < of->window.size * of->window.size; tap++) {
        const size_t pixel = pixel_under(of, cell / of->width, tap), at = pixel * of->width + cell % of->width;
        if (pixel != SIZE_MAX && (winner == SIZE_MAX || x[at] > x[winner] || isnan(x[at])))
            winner = at;
    }
    return winner;
}

/* The values are few, so that there are ties, and below the zeros that padding might wrongly add. */
static void check_max_pool(bench *b) {
    const size_t cells = set_pooling(b), in_cells = b->rows * b->spec.positions * b->spec.width;
    float *x = make(b, in_cells), *dx = make(b, in_cells), *y = make(b, cells), *dy = make(b, cells);
    float *winners = make(b, cells), *predicted = make(b, cells);
    for (size_t i = 0; i < in_cells; i++)
        x[i] = x[i] > 0.96F ? NAN : x[i] < -0.5F ? -INFINITY : floorf(3 * x[i]) - 2;
    RUN(b, OP_MAX_POOL, y, x, winners);
    RUN(b, OP_MAX_POOL, predicted, x);
    RUN(b, OP_MAX_POOL_BACKWARD, dx, dy, winners);
    double *wanted_dx = make_sums(b, in_cells);
    for (size_t cell = 0; cell < cells; cell++) {
        const size_t winner = winner_of(&b->spec, x, cell);
        const float wanted = x[winner];
        expect(isnan(wanted) ? isnan(y[cell]) && isnan(predicted[cell])
                             : y[cell] == wanted && predicted[cell] == wanted,
               "a maximum is %g, or without winners %g, and should be %g", y[cell], predicted[cell], wanted);
        wanted_dx[winner] += dy[cell];
    }
    expect_sums(dx, wanted_dx, in_cells, 1, "a gradient");
}

static void check_average_pool(bench *b) {
    const size_t cells = set_pooling(b), width = b->spec.width, in_cells = b->rows * b->spec.positions * width;
    const size_t taps = b->spec.window.size * b->spec.window.size;
    float *x = make(b, in_cells), *dx = make(b, in_cells), *y = make(b, cells), *dy = make(b, cells);
    RUN(b, OP_AVERAGE_POOL, y, x);
    RUN(b, OP_AVERAGE_POOL_BACKWARD, dx, dy);
    double *sums = make_sums(b, cells), *gradients = make_sums(b, in_cells);
    for (size_t i = 0; i < cells * taps; i++) {
        const size_t cell = i / taps, pixel = pixel_under(&b->spec, cell / width, i % taps);
        if (pixel == SIZE_MAX)
            continue;
        sums[cell] += x[pixel * width + cell % width];
        gradients[pixel * width + cell % width] += dy[cell];
    }
    expect_sums(y, sums, cells, 1 / (double)taps, "a mean");
    expect_sums(dx, gradients, in_cells, 1 / (double)taps, "a gradient");
}

static double group_norm_cell(const bench *b, float *const *t, size_t row, size_t column) {
    const size_t side = b->spec.side, width = b->spec.width, pool = b->spec.index, group = width / b->spec.count,
                 channel = column % width;
    const float *x = t[0] + row * side * side * width;
    double mean = 0, squares = 0, best = b->spec.relu ? 0 : -INFINITY;
    for (size_t i = 0; i < side * side * group; i++) {
        const double value = x[i / group * width + channel / group * group + i % group];
        mean += value / (double)(side * side * group);
        squares += value * value / (double)(side * side * group);
    }
    for (size_t k = 0; k < pool * pool; k++) {
        const size_t line = column / width / (side / pool) * pool + k / 2,
                     across = column / width % (side / pool) * pool + k % 2;
        best = fmax(best, (x[(line * side + across) * width + channel] - mean) / sqrt(squares - mean * mean + 1e-5) *
                                  t[1][channel] +
                              t[2][channel]);
    }
    return best;
}

static void check_group_norm(bench *b) {
    const size_t side = b->spec.side = 2 + b->rows % 6, pool = b->spec.index = 1 + draw_below(b->test, 2),
                 groups = b->spec.count = 1 + b->in_width % 5, width = b->spec.width = groups * (1 + b->width % 7);
    const size_t cells = set_images(b, 1 + b->rows % 3, side, side / pool), in_cells = b->rows * side * side * width;
    float *in[] = {make(b, in_cells), make(b, width), make(b, width)}, *y = make(b, cells), *dy = make(b, cells),
          *dx = make(b, in_cells);
    float *stats = make(b, b->rows * GROUP_STATS * width), *dgain = make(b, width), *dbias = make(b, width);
    RUN(b, OP_GROUP_NORM, y, stats, in[0], in[1], in[2]);
    expect_forward(b, group_norm_cell, in, y);
    RUN(b, OP_GROUP_NORM_BACKWARD_INPUT, dx, stats, in[0], in[1], in[2], dy);
    RUN(b, OP_GROUP_NORM_BACKWARD_WEIGHTS, dgain, dbias, stats);
    expect_backward(b, group_norm_cell, in, dy, in[0], dx, in_cells, 1);
    expect_backward(b, group_norm_cell, in, dy, in[1], dgain, width, 1);
    expect_backward(b, group_norm_cell, in, dy, in[2], dbias, width, 1);
}

op_check *const op_checks[] = {
    check_lstm,     check_attention,    check_mean,       check_usual_convolution, check_any_convolution,
    check_max_pool, check_average_pool, check_group_norm, check_fused_convolution};
const size_t op_check_count = COUNT_OF(op_checks);
