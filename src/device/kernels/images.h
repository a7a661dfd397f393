/* A convolution is a matrix product over an unfolded image, [rows, positions, 9, in_width]. */

/* Tensor 0 is unfolded from tensor 1. A coordinate of -1 wraps round, and so is outside too. */
KERNEL(unfold) {
    const word tap = CELL / a.in_width % 9, pixel = CELL / a.in_width / 9, row = pixel / a.positions;
    const word y = pixel / a.side % a.side + tap / 3 - 1, x = pixel % a.side + tap % 3 - 1;
    if (row < a.rows)
        STORE(0, CELL,
              y < a.side && x < a.side ? LOAD(1, (row * a.positions + y * a.side + x) * a.in_width + CELL % a.in_width)
                                       : 0);
}

/* Tensor 0 is the sum of each pixel's copies in tensor 3. */
KERNEL(fold) {
    const word pixel = CELL / a.in_width, row = pixel / a.positions;
    if (row >= a.rows)
        return;
    float sum = 0;
    for (word tap = 0; tap < 9; tap++) {
        const word y = pixel / a.side % a.side + 1 - tap / 3, x = pixel % a.side + 1 - tap % 3;
        if (y < a.side && x < a.side)
            sum += LOAD(3, ((row * a.positions + y * a.side + x) * 9 + tap) * a.in_width + CELL % a.in_width);
    }
    STORE(0, CELL, sum);
}

/* The cell that wins a pooled pixel's square, which of equals is the first. `start` is the channel's first cell. */
HELPER word winning_cell(GLOBAL const char *x, word storage, word start, word pixel, word side, word pool, word width,
                         float scale) {
    const word corner = start + (pixel / (side / pool) * side + pixel % (side / pool)) * pool * width;
    word best = corner;
    for (word k = 1; k < pool * pool; k++) {
        const word cell = corner + (k / 2 * side + k % 2) * width;
        best = (load_cell(x, storage, cell) - load_cell(x, storage, best)) * scale > 0 ? cell : best;
    }
    return best;
}

/* The two kernels of a group norm take a group of items for each group of a row's channels. */
#define GROUP_WIDTH (a.width / a.count)
#define NORMED_ROW (GROUP / a.count)
#define CHANNEL(i) (GROUP % a.count * GROUP_WIDTH + (i) % GROUP_WIDTH)
#define POOLED_PIXELS (a.side / a.index * (a.side / a.index))
#define IMAGE_CELL(pixels, pixel, channel) ((NORMED_ROW * (pixels) + (pixel)) * a.width + (channel))
#define GROUP_CELL(i) IMAGE_CELL(a.positions, (i) / GROUP_WIDTH, CHANNEL(i))
#define GROUP_STAT(which, channel) FLOATS(1)[(NORMED_ROW * GROUP_STATS + (which)) * a.width + (channel)]
#define WINNER(pixel, channel)                                                                                         \
    winning_cell(b2 + a.offsets[2], a.storage[2], IMAGE_CELL(a.positions, 0, channel), pixel, a.side, a.index,         \
                 a.width, FLOATS(3)[channel])

KERNEL(group_norm) {
    LOCAL_ARRAY float shared[GROUP_ITEMS];
    const word cells = a.positions * GROUP_WIDTH;
    float sum = 0, squares = 0;
    for (word i = ITEM; i < cells; i += GROUP_ITEMS)
        sum += LOAD(2, GROUP_CELL(i));
    const float mean = group_sum(shared, sum) / (float)cells;
    for (word i = ITEM; i < cells; i += GROUP_ITEMS) {
        const float centred = LOAD(2, GROUP_CELL(i)) - mean;
        squares += centred * centred;
    }
    const float inverse = 1 / SQRT(group_sum(shared, squares) / (float)cells + 1e-5F);
    for (word i = ITEM; i < GROUP_WIDTH; i += GROUP_ITEMS) {
        GROUP_STAT(GROUP_MEAN, CHANNEL(i)) = mean;
        GROUP_STAT(GROUP_INVERSE, CHANNEL(i)) = inverse;
    }
    for (word i = ITEM; i < POOLED_PIXELS * GROUP_WIDTH; i += GROUP_ITEMS) {
        const word channel = CHANNEL(i), pixel = i / GROUP_WIDTH;
        const float value =
            (LOAD(2, WINNER(pixel, channel)) - mean) * inverse * FLOATS(3)[channel] + FLOATS(4)[channel];
        STORE(0, IMAGE_CELL(POOLED_PIXELS, pixel, channel), value < 0 ? 0 : value);
    }
}

KERNEL(group_norm_backward) {
    LOCAL_ARRAY float shared[GROUP_ITEMS];
    const word cells = a.positions * GROUP_WIDTH, pooled = a.side / a.index;
    const float mean = GROUP_STAT(GROUP_MEAN, CHANNEL(0)), inverse = GROUP_STAT(GROUP_INVERSE, CHANNEL(0));
    float along = 0, level = 0;
    for (word channel = CHANNEL(0); channel < CHANNEL(0) + GROUP_WIDTH; channel++) {
        float gain_slope = 0, bias_slope = 0;
        for (word pixel = ITEM; pixel < POOLED_PIXELS; pixel += GROUP_ITEMS) {
            const float normed = (LOAD(2, WINNER(pixel, channel)) - mean) * inverse;
            const float slope = normed * FLOATS(3)[channel] + FLOATS(4)[channel] > 0
                                    ? LOAD(5, IMAGE_CELL(POOLED_PIXELS, pixel, channel))
                                    : 0;
            gain_slope += slope * normed;
            bias_slope += slope;
        }
        gain_slope = group_sum(shared, gain_slope);
        bias_slope = group_sum(shared, bias_slope);
        along += FLOATS(3)[channel] * gain_slope / (float)cells;
        level += FLOATS(3)[channel] * bias_slope / (float)cells;
        if (ITEM == 0) {
            GROUP_STAT(GROUP_GAIN_SLOPE, channel) = gain_slope;
            GROUP_STAT(GROUP_BIAS_SLOPE, channel) = bias_slope;
        }
    }
    for (word i = ITEM; i < cells; i += GROUP_ITEMS) {
        const word channel = CHANNEL(i), y = i / GROUP_WIDTH / a.side / a.index, x = i / GROUP_WIDTH % a.side / a.index;
        const float normed = (LOAD(2, GROUP_CELL(i)) - mean) * inverse, gain = FLOATS(3)[channel];
        const bool passes = y < pooled && x < pooled && normed * gain + FLOATS(4)[channel] > 0 &&
                            WINNER(y * pooled + x, channel) == GROUP_CELL(i);
        const float slope = passes ? LOAD(5, IMAGE_CELL(POOLED_PIXELS, y * pooled + x, channel)) * gain : 0;
        STORE(0, GROUP_CELL(i), (slope - level - normed * along) * inverse);
    }
}

/* An item for each channel's gain, and then for each one's bias. */
KERNEL(sum_group_slopes) {
    if (CELL >= 2 * a.width)
        return;
    GLOBAL float *out = (CELL < a.width ? FLOATS(0) : FLOATS(1)) + CELL % a.width;
    float sum = a.flags & FLAG_FRESH ? 0 : *out;
    for (word row = 0; row < a.rows; row++)
        sum += FLOATS(2)[(row * GROUP_STATS + GROUP_GAIN_SLOPE) * a.width + CELL];
    *out = sum;
}
