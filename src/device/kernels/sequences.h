/* LSTMs and attention. */

HELPER float sigmoid_of(float x) {
    return 1 / (1 + EXP(-x));
}

HELPER float tanh_of(float x) {
    return 2 * sigmoid_of(2 * x) - 1;
}

/* A group walks each row from end to end, so a layer is one launch however long the window. */
KERNEL(lstm) {
    const word width = a.width, first = FIRST_REAL(5, GROUP);
    for (word position = 0; position < a.positions; position++) {
        const word at = (GROUP * a.positions + position) * width;
        for (word j = ITEM; j < 4 * width; j += GROUP_ITEMS) {
            float sum = LOAD(1, 4 * at + j);
            for (word k = 0; position > first && k < width; k++)
                sum += FLOATS(4)[j * width + k] * LOAD(3, at + k);
            STORE(1, 4 * at + j, position < first ? 0 : j / width == 2 ? tanh_of(sum) : sigmoid_of(sum));
        }
        GLOBAL_BARRIER();
        for (word j = ITEM; j < width; j += GROUP_ITEMS) {
            const float cell = LOAD(1, 4 * at + j) * LOAD(1, 4 * at + 2 * width + j) +
                               (position > 0 ? LOAD(1, 4 * at + width + j) * FLOATS(2)[at - width + j] : 0);
            const float output = LOAD(1, 4 * at + 3 * width + j) * tanh_of(cell);
            FLOATS(2)[at + j] = cell;
            STORE(0, at + j, output);
            if (position + 1 < a.positions)
                STORE(3, at + width + j, output);
            if (position == 0)
                STORE(3, at + j, 0);
        }
        GLOBAL_BARRIER();
    }
}

KERNEL(lstm_backward) {
    const word width = a.width;
    GLOBAL float *carried = FLOATS(4) + (word64)GROUP * 2 * width;
    for (word turn = 0; turn < a.positions; turn++) {
        const word position = a.positions - 1 - turn, at = (GROUP * a.positions + position) * width;
        for (word j = ITEM; j < width; j += GROUP_ITEMS) {
            float dh = LOAD(1, at + j);
            for (word k = 0; turn > 0 && k < 4 * width; k++)
                dh += LOAD(0, 4 * (at + width) + k) * FLOATS(3)[k * width + j];
            const word gate = 4 * at + j;
            const float i = LOAD(0, gate), f = LOAD(0, gate + width), g = LOAD(0, gate + 2 * width),
                        o = LOAD(0, gate + 3 * width);
            const float squashed = tanh_of(FLOATS(2)[at + j]),
                        dc = (turn > 0 ? carried[j] : 0) + dh * o * (1 - squashed * squashed);
            STORE(0, gate, dc * g * i * (1 - i));
            STORE(0, gate + width, position > 0 ? dc * FLOATS(2)[at - width + j] * f * (1 - f) : 0);
            STORE(0, gate + 2 * width, dc * i * (1 - g * g));
            STORE(0, gate + 3 * width, dh * squashed * o * (1 - o));
            carried[j] = dc * f;
        }
        GLOBAL_BARRIER();
    }
}

/* An item takes one position of one head, for HEAD_PIECE of the head's columns. */
typedef struct head_place {
    word row, position, size;
    word first, count; /* its columns, within the head */
    word x, y, stats;  /* where the head starts in those tensors */
} head_place;

HELPER head_place place_in_heads(word cell, word positions, word width, word heads) {
    head_place at;
    at.size = width / heads;
    const word pieces = (at.size + HEAD_PIECE - 1) / HEAD_PIECE, head = cell / positions / pieces;
    at.row = head / heads;
    at.position = cell % positions;
    at.first = cell / positions % pieces * HEAD_PIECE;
    at.count = at.size - at.first < HEAD_PIECE ? at.size - at.first : HEAD_PIECE;
    at.y = at.row * positions * width + head % heads * at.size;
    at.x = at.y + 2 * at.row * positions * width;
    at.stats = 2 * head * positions;
    return at;
}

HELPER float dot_cells(GLOBAL const char *left, word left_at, GLOBAL const char *right, word right_at, word storage,
                       word count) {
    float sum = 0;
    for (word j = 0; j < count; j++)
        sum += load_cell(left, storage, left_at + j) * load_cell(right, storage, right_at + j);
    return sum;
}

#define DOT(m, left_at, n, right_at)                                                                                   \
    dot_cells(b##m + a.offsets[m], left_at, b##n + a.offsets[n], right_at, a.storage[m], at.size)

/* The softmax is made as the keys pass, with what has been summed fading whenever a higher score turns up. */
KERNEL(attend) {
    const head_place at = place_in_heads(CELL, a.positions, a.width, a.count);
    if (at.row >= a.rows)
        return;
    const word step = 3 * a.width;
    const float scale = 1 / SQRT((float)at.size);
    float sums[HEAD_PIECE] = {0}, top = -3e38F, total = 0;
    for (word key = FIRST_REAL(3, at.row); key < a.positions; key++) {
        const word key_at = at.x + key * step + a.width;
        const float score = DOT(2, at.x + at.position * step, 2, key_at), highest = score > top ? score : top;
        const float fade = EXP((top - highest) * scale), share = EXP((score - highest) * scale);
        UNROLL
        for (word j = 0; j < HEAD_PIECE; j++)
            sums[j] = sums[j] * fade + (j < at.count ? share * LOAD(2, key_at + a.width + at.first + j) : 0);
        total = total * fade + share;
        top = highest;
    }
    UNROLL
    for (word j = 0; j < HEAD_PIECE; j++)
        if (j < at.count)
            STORE(0, at.y + at.position * a.width + at.first + j, sums[j] / total);
    if (at.first == 0) {
        FLOATS(1)[at.stats + at.position] = top;
        FLOATS(1)[at.stats + a.positions + at.position] = 1 / total;
    }
}

/* A position meets every other twice, as the query and as the key, so that no two items add to one cell. */
KERNEL(attend_backward) {
    const head_place at = place_in_heads(CELL, a.positions, a.width, a.count);
    if (at.row >= a.rows)
        return;
    const word step = 3 * a.width, first_key = FIRST_REAL(5, at.row);
    const float scale = 1 / SQRT((float)at.size);
    for (word as_key = 0; as_key < 2; as_key++) {
        float sums[HEAD_PIECE] = {0}, value_sums[HEAD_PIECE] = {0};
        for (word other = 0; other < a.positions; other++) {
            const word query = as_key ? other : at.position, key = as_key ? at.position : other;
            const word query_at = at.x + query * step, key_at = at.x + key * step + a.width,
                       slope_at = at.y + query * a.width;
            if (key < first_key)
                continue;
            const float share = EXP((DOT(2, query_at, 2, key_at) - FLOATS(4)[at.stats + query]) * scale) *
                                FLOATS(4)[at.stats + a.positions + query];
            const float change =
                (DOT(1, slope_at, 2, key_at + a.width) - DOT(1, slope_at, 3, slope_at)) * share * scale;
            UNROLL
            for (word j = 0; j < HEAD_PIECE; j++) {
                sums[j] += j < at.count ? change * LOAD(2, (as_key ? query_at : key_at) + at.first + j) : 0;
                value_sums[j] += as_key && j < at.count ? share * LOAD(1, slope_at + at.first + j) : 0;
            }
        }
        const word own = at.x + at.position * step + as_key * a.width + at.first;
        UNROLL
        for (word j = 0; j < HEAD_PIECE; j++) {
            if (j < at.count)
                STORE(0, own + j, sums[j]);
            if (j < at.count && as_key)
                STORE(0, own + a.width + j, value_sums[j]);
        }
    }
}
