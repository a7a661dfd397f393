/* Ops that keep a tensor's shape. The two of layer norm take a group for each row, and the rest an item for each cell.
 */

KERNEL(norm_rows) {
    LOCAL_ARRAY float shared[GROUP_ITEMS];
    const word start = GROUP * a.width, stats = 2 * GROUP;
    float sum = 0, squares = 0;
    for (word j = ITEM; j < a.width; j += GROUP_ITEMS)
        sum += LOAD(2, start + j);
    const float mean = group_sum(shared, sum) / (float)a.width;
    for (word j = ITEM; j < a.width; j += GROUP_ITEMS)
        squares += (LOAD(2, start + j) - mean) * (LOAD(2, start + j) - mean);
    const float inverse = 1 / SQRT(group_sum(shared, squares) / (float)a.width + 1e-5F);
    if (ITEM == 0) {
        FLOATS(1)[stats] = mean;
        FLOATS(1)[stats + 1] = inverse;
    }
    for (word j = ITEM; j < a.width; j += GROUP_ITEMS) {
        const float value = (LOAD(2, start + j) - mean) * inverse * FLOATS(3)[j] + FLOATS(4)[j];
        STORE(0, start + j, a.flags & FLAG_RELU && value < 0 ? 0 : value);
    }
}

KERNEL(norm_backward_input) {
    LOCAL_ARRAY float shared[GROUP_ITEMS];
    const word start = GROUP * a.width, stats = 2 * GROUP;
    const float mean = FLOATS(3)[stats], inverse = FLOATS(3)[stats + 1];
    float along = 0, level = 0;
    for (word j = ITEM; j < a.width; j += GROUP_ITEMS) {
        const float slope = LOAD(1, start + j) * FLOATS(4)[j];
        along += slope * ((LOAD(2, start + j) - mean) * inverse);
        level += slope;
    }
    along = group_sum(shared, along) / (float)a.width;
    level = group_sum(shared, level) / (float)a.width;
    for (word j = ITEM; j < a.width; j += GROUP_ITEMS)
        STORE(0, start + j,
              (LOAD(1, start + j) * FLOATS(4)[j] - level - (LOAD(2, start + j) - mean) * inverse * along) * inverse);
}

KERNEL(relu_backward) {
    if (CELL < a.rows * a.width)
        STORE(0, CELL, LOAD(2, CELL) > 0 ? LOAD(1, CELL) : 0);
}

KERNEL(add) {
    if (CELL < a.rows * a.width)
        STORE(0, CELL, LOAD(1, CELL) + LOAD(2, a.count ? CELL % a.width : CELL));
}

KERNEL(copy_columns) {
    const word row = CELL / a.width, column = CELL % a.width;
    const bool copied = column >= a.column && column < a.column + a.count;
    if (row < a.rows && (copied || a.flags & FLAG_CLEARS))
        STORE(0, CELL, copied ? LOAD(1, row * a.in_width + a.index + column - a.column) : 0);
}

KERNEL(mean_positions) {
    const word row = CELL / a.width;
    if (row >= a.rows)
        return;
    const word first = a.flags & FLAG_LENGTHS ? FIRST_REAL(2, row) : 0;
    float sum = 0;
    for (word position = first; position < a.positions; position++)
        sum += LOAD(1, (row * a.positions + position) * a.width + CELL % a.width);
    STORE(0, CELL, sum / (float)(a.positions - first));
}

KERNEL(mean_backward) {
    const word row = CELL / a.width / a.positions;
    if (row >= a.rows)
        return;
    const word first = a.flags & FLAG_LENGTHS ? FIRST_REAL(2, row) : 0;
    STORE(0, CELL,
          CELL / a.width % a.positions < first
              ? 0
              : LOAD(1, row * a.width + CELL % a.width) / (float)(a.positions - first));
}

/* Copies tensor 1 into tensor 0's type. */
KERNEL(narrow) {
    if (CELL < a.count)
        STORE(0, CELL, LOAD(1, CELL));
}

/* These two are random_bits and random_bits_32 of src/base/random.h, so that every device drops the same cells. */
HELPER word64 draw_64(word64 stream, word64 position) {
    word64 z = stream + 0x9e3779b97f4a7c15UL * (position + 1);
    z = 0xbf58476d1ce4e5b9UL * (z ^ z >> 30);
    z = 0x94d049bb133111ebUL * (z ^ z >> 27);
    return z ^ z >> 31;
}

HELPER word draw_32(word key, word position) {
    word z = key + 0x9e3779b9U * position;
    z = 0x85ebca6bU * (z ^ z >> 16);
    z = 0xc2b2ae35U * (z ^ z >> 13);
    return z ^ z >> 16;
}

/* `count` is the draw below which a cell is dropped, and the first number scales the others. */
KERNEL(dropout) {
    const word row = CELL / a.width;
    if (row >= a.rows)
        return;
    const word key = (word)draw_64(draw_64(control->dropout_stream, a.index), DATA_ROW(row));
    STORE(0, CELL, LOAD(1, CELL) * (draw_32(key, CELL % a.width) < a.count ? 0 : a.numbers[0]));
}
