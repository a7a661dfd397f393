/* c[rows, width] = x[rows, count] · y[count, width], as tensors 0, 1 and 2. x and y each have two strides, of which one
 * is 1. Tensor 3 is a bias [width] or a mask [rows, width]. */
enum {
    TILE_DEPTH = 16,
    TILE_PITCH = TILE_SIDE + 4,
    ITEM_ROWS = 8,
    ITEM_COLUMNS = 4,
    ITEMS_ACROSS = TILE_SIDE / ITEM_COLUMNS
};

/* Neighbouring items read neighbouring cells, whichever way the matrix lies. */
HELPER void load_tile(LOCAL float *tile, GLOBAL const char *at, word storage, word first, word end, word stride,
                      word depth_first, word depth_end, word depth_stride) {
    UNROLL
    for (word turn = 0; turn < TILE_SIDE * TILE_DEPTH / GROUP_ITEMS; turn++) {
        const word cell = turn * GROUP_ITEMS + ITEM;
        const word side = depth_stride == 1 ? cell / TILE_DEPTH : cell % TILE_SIDE,
                   depth = depth_stride == 1 ? cell % TILE_DEPTH : cell / TILE_SIDE;
        const bool inside = first + side < end && depth_first + depth < depth_end;
        tile[depth * TILE_PITCH + side] =
            inside ? load_cell(at, storage, (first + side) * stride + (depth_first + depth) * depth_stride) : 0;
    }
}

HELPER float finished(float value, word flags, GLOBAL const char *extra, word storage, word cell, word column) {
    if (flags & FLAG_BIAS)
        value += load_cell(extra, storage, column);
    if (flags & FLAG_MASK)
        return load_cell(extra, storage, cell) > 0 ? value : 0;
    return flags & FLAG_RELU && value < 0 ? 0 : value;
}

/* A group for each tile of c; and that again for each further stretch of `count` along the depth, with a c of its own.
 */
KERNEL(multiply) {
    LOCAL_ARRAY float x[TILE_DEPTH * TILE_PITCH], y[TILE_DEPTH * TILE_PITCH];
    const word across = (a.width + TILE_SIDE - 1) / TILE_SIDE, down = (a.rows + TILE_SIDE - 1) / TILE_SIDE;
    const word stretch = GROUP / across / down, top = GROUP / across % down * TILE_SIDE,
               left = GROUP % across * TILE_SIDE, end = (stretch + 1) * a.count;
    const word own_top = ITEM / ITEMS_ACROSS * ITEM_ROWS, own_left = ITEM % ITEMS_ACROSS;
    float sums[ITEM_ROWS * ITEM_COLUMNS];
    UNROLL
    for (word i = 0; i < ITEM_ROWS * ITEM_COLUMNS; i++)
        sums[i] = 0;
    for (word depth = stretch * a.count; depth < end; depth += TILE_DEPTH) {
        load_tile(x, b1 + a.offsets[1], a.storage[1], top, a.rows, a.strides[0], depth, end, a.strides[1]);
        load_tile(y, b2 + a.offsets[2], a.storage[2], left, a.width, a.strides[3], depth, end, a.strides[2]);
        BARRIER();
        for (word k = 0; k < TILE_DEPTH; k++) {
            UNROLL
            for (word i = 0; i < ITEM_ROWS * ITEM_COLUMNS; i++)
                sums[i] += x[k * TILE_PITCH + own_top + i / ITEM_COLUMNS] *
                           y[k * TILE_PITCH + own_left + i % ITEM_COLUMNS * ITEMS_ACROSS];
        }
        BARRIER();
    }
    UNROLL
    for (word i = 0; i < ITEM_ROWS * ITEM_COLUMNS; i++) {
        const word row = top + own_top + i / ITEM_COLUMNS, column = left + own_left + i % ITEM_COLUMNS * ITEMS_ACROSS,
                   cell = (stretch * a.rows + row) * a.width + column;
        if (row < a.rows && column < a.width)
            STORE(0, cell,
                  a.flags & FLAG_FRESH ? finished(sums[i], a.flags, b3 + a.offsets[3], a.storage[3], cell, column)
                                       : FLOATS(0)[cell] + sums[i]);
    }
}

/* After another library's product. */
KERNEL(finish_product) {
    const word cell = CELL;
    if (cell < a.rows * a.width)
        STORE(0, cell, finished(LOAD(0, cell), a.flags, b3 + a.offsets[3], a.storage[3], cell, cell % a.width));
}

/* Tensor 1 gains dy's column sums; and under FLAG_NORMED, tensor 0 those of dy times the normalised x. A group for each
 * SUMMED_COLUMNS. */
KERNEL(sum_columns) {
    LOCAL_ARRAY float plain[GROUP_ITEMS], normed[GROUP_ITEMS];
    const word item = ITEM, column = GROUP * SUMMED_COLUMNS + item % SUMMED_COLUMNS;
    float plain_sum = 0, normed_sum = 0;
    for (word row = item / SUMMED_COLUMNS; column < a.width && row < a.rows; row += GROUP_ITEMS / SUMMED_COLUMNS) {
        const word cell = row * a.width + column, stats = 2 * row;
        const float slope = LOAD(2, cell);
        plain_sum += slope;
        if (a.flags & FLAG_NORMED)
            normed_sum += slope * ((LOAD(3, cell) - FLOATS(4)[stats]) * FLOATS(4)[stats + 1]);
    }
    plain[item] = plain_sum;
    normed[item] = normed_sum;
    BARRIER();
    if (item >= SUMMED_COLUMNS || column >= a.width)
        return;
    for (word other = item + SUMMED_COLUMNS; other < GROUP_ITEMS; other += SUMMED_COLUMNS) {
        plain_sum += plain[other];
        normed_sum += normed[other];
    }
    FLOATS(1)[column] = a.flags & FLAG_FRESH ? plain_sum : FLOATS(1)[column] + plain_sum;
    if (a.flags & FLAG_NORMED)
        FLOATS(0)[column] = a.flags & FLAG_FRESH ? normed_sum : FLOATS(0)[column] + normed_sum;
}
