/* From the data's rows to a net's first tensor. */

/* An item for each of the first count + index columns of each row. */
KERNEL(gather_numbers) {
    const word columns = a.count + a.index, row = CELL / columns, column = CELL % columns;
    if (row >= a.rows)
        return;
    GLOBAL const float *table = FLOATS(1);
    const float value = DATA[STORED_ROW(row) * a.in_width + (word)table[column]];
    float result = value != value ? 1.0F : 0.0F;
    if (column < a.count) {
        float z = (value - table[columns + column]) / table[columns + a.count + column];
        z = z > 1e6F ? 1e6F : z < -1e6F ? -1e6F : z;
        result = z == z ? z / SQRT(1 + z * z * (1.0F / 9)) : 0;
    }
    STORE(0, row * a.width + column, result);
}

/* Each staged sample is its cells and then its length. */
KERNEL(take_samples) {
    const word cells = a.positions * a.width, row = CELL / cells, cell = CELL % cells;
    if (row >= a.rows)
        return;
    STORE(0, CELL, DATA[STORED_ROW(row) * (cells + 1) + cell]);
    if (cell == 0)
        FLOATS(1)[row] = DATA[STORED_ROW(row) * (cells + 1) + cells];
}

HELPER word table_row(float code, word count) {
    return code != code ? count : (word)code;
}

KERNEL(embed) {
    const word row = CELL / a.embedding_width, column = CELL % a.embedding_width;
    if (row < a.rows)
        STORE(0, row * a.width + a.column + column,
              FLOATS(1)[table_row(DATA[STORED_ROW(row) * a.in_width + a.index], a.count) * a.embedding_width + column]);
}

/* A group for each row of the table, and each SUMMED_COLUMNS of its columns. */
KERNEL(embed_backward) {
    LOCAL_ARRAY float parts[SUMMED_COLUMNS * (GROUP_ITEMS + 1)];
    const word item = ITEM, category = GROUP % (a.count + 1), first = GROUP / (a.count + 1) * SUMMED_COLUMNS;
    for (word j = 0; j < SUMMED_COLUMNS; j++)
        parts[j * (GROUP_ITEMS + 1) + item] = 0;
    for (word row = item; row < a.rows; row += GROUP_ITEMS)
        if (table_row(DATA[STORED_ROW(row) * a.in_width + a.index], a.count) == category)
            for (word j = 0; j < SUMMED_COLUMNS && first + j < a.embedding_width; j++)
                parts[j * (GROUP_ITEMS + 1) + item] += LOAD(0, row * a.width + a.column + first + j);
    BARRIER();
    if (item >= SUMMED_COLUMNS || first + item >= a.embedding_width)
        return;
    GLOBAL float *out = FLOATS(1) + (category * a.embedding_width + first + item);
    float total = 0;
    for (word i = 0; i < GROUP_ITEMS; i++)
        total += parts[item * (GROUP_ITEMS + 1) + i];
    *out = a.flags & FLAG_FRESH ? total : *out + total;
}
