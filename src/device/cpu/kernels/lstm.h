/* An LSTM's walk along its positions. The products with its input are made beforehand, for all positions at once. */
#ifndef SNUG_DEVICE_CPU_KERNELS_LSTM_H
#define SNUG_DEVICE_CPU_KERNELS_LSTM_H

#include "device/cpu/kernels/gemm.h"
#include "device/cpu/kernels/vector_math.h"

enum { MOST_PACKED_FLOATS = 1 << 15 };

/* The same weights serve every position, so they are packed once if the stack has room. */
typedef struct recurrence {
    _Alignas(64) float panels[MOST_PACKED_FLOATS];
    product step;
    bool packed;
} recurrence;

static void start_recurrence(recurrence *walk, product step) {
    walk->step = step;
    walk->packed = divide_up(step.columns, PANEL_WIDTH) * PANEL_WIDTH * step.depth <= MOST_PACKED_FLOATS;
    for (size_t column = 0; walk->packed && column < step.columns; column += PANEL_WIDTH)
        pack_panel((matrix){step.b.values + column * step.b.column_step, step.b.row_step, step.b.column_step},
                   step.depth, size_min(PANEL_WIDTH, step.columns - column), walk->panels + column * step.depth);
}

static void recur(recurrence *walk, float *c, const float *a) {
    product *step = &walk->step;
    step->c = c;
    step->a.values = a;
    if (!walk->packed)
        multiply(step, 0, 1);
    for (size_t column = 0; walk->packed && column < step->columns; column += PANEL_WIDTH)
        multiply_panel(step, (range){0, step->rows}, (range){column, size_min(step->columns, column + PANEL_WIDTH)},
                       (range){0, step->depth}, walk->panels + column * step->depth);
}

/* `before` is NULL at the first position. The gates go first, in a loop whose turns do not wait for each other. */
static void lstm_cell(float *gates, const float *before, float *cells, float *y, size_t width) {
    for (size_t gate = 0; gate < 4; gate++) {
        const float stretch = gate == 2 ? 2 : 1;
        for (size_t j = 0; j < width; j += VECTOR_FLOATS) {
            float *at = gates + gate * width + j;
            store_some(at, stretch * vector_sigmoid(stretch * load_some(at, width - j)) - (stretch - 1), width - j);
        }
    }
    for (size_t j = 0; j < width; j += VECTOR_FLOATS) {
        const size_t left = width - j;
        vector cell = load_some(gates + j, left) * load_some(gates + 2 * width + j, left);
        if (before)
            cell += load_some(gates + width + j, left) * load_some(before + j, left);
        store_some(cells + j, cell, left);
        store_some(y + j, load_some(gates + 3 * width + j, left) * vector_tanh(cell), left);
    }
}

static void lstm(const kernel_call *call, size_t part, size_t parts) {
    const size_t width = call->of->width, positions = call->of->positions, step = positions * width,
                 bytes = width * sizeof(float);
    const range rows = range_part(call->rows, parts, part);
    float *y = call->tensors[0], *gates = call->tensors[1], *cells = call->tensors[2], *previous = call->tensors[3];
    recurrence walk;
    start_recurrence(&walk, (product){NULL,
                                      {NULL, step, 1},
                                      {call->tensors[4], 1, width},
                                      rows.end - rows.begin,
                                      4 * width,
                                      width,
                                      .accumulate = true,
                                      .c_step = 4 * step});
    for (size_t position = 0; position < positions; position++) {
        const size_t start = rows.begin * step + position * width;
        if (position > 0)
            recur(&walk, gates + 4 * start, previous + start);
        for (size_t row = rows.begin, at = start; row < rows.end; row++, at += step) {
            if (position < first_real(call, call->tensors[5], row)) {
                memset(gates + 4 * at, 0, 4 * bytes);
                memset(cells + at, 0, bytes);
                memset(y + at, 0, bytes);
            } else {
                lstm_cell(gates + 4 * at, position ? cells + at - width : NULL, cells + at, y + at, width);
            }
            if (position + 1 < positions)
                memcpy(previous + at + width, y + at, bytes);
            if (position == 0)
                memset(previous + at, 0, bytes);
        }
    }
}

/* `carried` is what the next position passed back, to the output and then to the cell. Gates of 0 pass nothing. */
static void lstm_cell_backward(float *gates, const float *dy, const float *before, const float *cells, float *carried,
                               size_t width) {
    for (size_t j = 0; j < width; j += VECTOR_FLOATS) {
        const size_t left = width - j;
        const vector i = load_some(gates + j, left), f = load_some(gates + width + j, left),
                     g = load_some(gates + 2 * width + j, left), o = load_some(gates + 3 * width + j, left);
        const vector squashed = vector_tanh(load_some(cells + j, left)),
                     dh = load_some(dy + j, left) + load_some(carried + j, left);
        const vector dc = load_some(carried + width + j, left) + dh * o * (1 - squashed * squashed);
        store_some(gates + j, dc * g * i * (1 - i), left);
        vector forgotten = {0};
        if (before)
            forgotten = load_some(before + j, left);
        store_some(gates + width + j, dc * forgotten * f * (1 - f), left);
        store_some(gates + 2 * width + j, dc * i * (1 - g * g), left);
        store_some(gates + 3 * width + j, dh * squashed * o * (1 - o), left);
        store_some(carried + width + j, dc * f, left);
    }
}

static void lstm_backward(const kernel_call *call, size_t part, size_t parts) {
    const size_t width = call->of->width, positions = call->of->positions, step = positions * width;
    const range rows = range_part(call->rows, parts, part);
    float *gates = call->tensors[0], *carried = call->tensors[4] + 2 * rows.begin * width;
    const float *dy = call->tensors[1], *cells = call->tensors[2];
    recurrence walk;
    start_recurrence(&walk, (product){NULL,
                                      {NULL, 4 * step, 1},
                                      {call->tensors[3], width, 1},
                                      rows.end - rows.begin,
                                      width,
                                      4 * width,
                                      .c_step = 2 * width});
    memset(carried, 0, 2 * (rows.end - rows.begin) * width * sizeof(float));
    for (size_t position = positions; position-- > 0;) {
        const size_t start = rows.begin * step + position * width;
        for (size_t i = 0, at = start; i < rows.end - rows.begin; i++, at += step)
            lstm_cell_backward(gates + 4 * at, dy + at, position ? cells + at - width : NULL, cells + at,
                               carried + 2 * i * width, width);
        if (position > 0)
            recur(&walk, carried, gates + 4 * start);
    }
}

#endif
