/* What the GPU kernels share. Each runs in groups of GROUP_ITEMS, and src/device/ops.h says what its tensors are. */
#define KERNEL(name)                                                                                                   \
    ENTRY void name(const kernel_arguments a, GLOBAL char *b0, GLOBAL char *b1, GLOBAL char *b2, GLOBAL char *b3,      \
                    GLOBAL char *b4, GLOBAL char *b5, GLOBAL char *data, GLOBAL char *row_weights, GLOBAL char *order, \
                    GLOBAL device_control *control)

/* A tensor that is always float32; and a cell of one that may be narrower. */
#define FLOATS(n) ((GLOBAL float *)(b##n + a.offsets[n]))
#define LOAD(n, index) load_cell(b##n + a.offsets[n], a.storage[n], index)
#define STORE(n, index, value) store_cell(b##n + a.offsets[n], a.storage[n], index, value)

#define DATA ((GLOBAL float *)(data + a.offsets[BUFFER_DATA]))
#define CELL (GROUP * GROUP_ITEMS + ITEM)

/* For a row of the micro-batch: its number in the whole data, and its place in the data buffers. */
#define DATA_ROW(row) data_row(a.flags, order + a.offsets[BUFFER_ORDER], control->first, a.first + (row))
#define STORED_ROW(row) ((word64)(a.flags & FLAG_STAGED ? a.first + (row) : DATA_ROW(row)))

/* The first of a row's positions that is real, by the lengths in tensor `n`. */
#define FIRST_REAL(n, row) (a.positions - (word)FLOATS(n)[row])

HELPER word data_row(word flags, GLOBAL const char *order, word batch_first, word row) {
    word at = flags & FLAG_STAGED ? row : batch_first + row;
    return flags & FLAG_ORDER ? ((GLOBAL const word *)order)[at] : at;
}

HELPER float load_cell(GLOBAL const char *at, word storage, word index) {
    if (storage == STORE_FP32)
        return ((GLOBAL const float *)at)[index];
    if (storage == STORE_FP16)
        return LOAD_HALF(at, index);
    word bits = (word)((GLOBAL const unsigned short *)at)[index] << 16;
    return FLOAT_OF(bits);
}

/* Both narrow types round to the nearest, and to even in a tie. */
HELPER void store_cell(GLOBAL char *at, word storage, word index, float value) {
    word bits = BITS_OF(value);
    if (storage == STORE_FP32)
        ((GLOBAL float *)at)[index] = value;
    else if (storage == STORE_FP16)
        STORE_HALF(at, index, value);
    else
        ((GLOBAL unsigned short *)at)[index] =
            (unsigned short)(value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

HELPER float size_of(float value) {
    return value < 0 ? -value : value;
}

HELPER bool is_finite(float value) {
    return (BITS_OF(value) & 0x7f800000) != 0x7f800000;
}

/* Every item of the group must call it, and each gets the total. `shared` holds GROUP_ITEMS. */
HELPER float group_sum(LOCAL float *shared, float value) {
    const word item = ITEM;
    shared[item] = value;
    BARRIER();
    float part = 0;
    for (word i = item; item < 8 && i < GROUP_ITEMS; i += 8)
        part += shared[i];
    if (item < 8)
        shared[item] = part;
    BARRIER();
    float total = 0;
    for (word i = 0; i < 8; i++)
        total += shared[i];
    BARRIER();
    return total;
}

/* Arguments are copied at the launch, so this needs neither pinned memory nor a wait. */
KERNEL(set_control) {
    if (CELL > 0)
        return;
    control->first = a.first;
    if (!(a.flags & FLAG_STEP))
        return;
    control->dropout_stream = a.stream;
    control->learning_rate = a.numbers[0];
    control->inverse_weight = a.numbers[1];
    control->inverse_corrections[0] = a.numbers[2];
    control->inverse_corrections[1] = a.numbers[3];
}
