/* From a net's outputs, which are float32, to losses and predictions: an item for each row. */

#define STANDARD_LABEL(row) ((DATA[STORED_ROW(row)] - FLOATS(4)[0]) / FLOATS(4)[1])

/* For a loss that the host computes: they go in the second half of the scratch. */
KERNEL(gather_labels) {
    if (CELL < a.rows)
        FLOATS(3)[a.rows + CELL] = STANDARD_LABEL(CELL);
}

HELPER float amount_slope(word kind, float parameter, float error) {
    const float sign = error > 0 ? 1.0F : error < 0 ? -1.0F : 0.0F;
    if (kind == LOSS_MSE)
        return 2 * error;
    if (kind == LOSS_QUANTILE)
        return error > 0 ? 1 - parameter : -parameter;
    return kind == LOSS_MAE ? sign : size_of(error) < parameter ? error : sign * parameter;
}

/* The logarithm of the sum of e^logit. */
HELPER float log_total_of(GLOBAL const float *logits, word count) {
    float top = logits[0], total = 0;
    for (word j = 1; j < count; j++)
        top = logits[j] > top ? logits[j] : top;
    for (word j = 0; j < count; j++)
        total += EXP(logits[j] - top);
    return top + LOG(total);
}

/* Leaves each row's weighted loss in the scratch. Under LOSS_HOST, the host has put its losses there, and its slopes in
 * place of the outputs. */
KERNEL(loss) {
    const word row = CELL, start = row * a.width;
    if (row >= a.rows)
        return;
    GLOBAL const float *y = FLOATS(2) + start;
    const float parameter = a.numbers[0], label = STANDARD_LABEL(row);
    const float weight = a.flags & FLAG_ROW_WEIGHTS
                             ? ((GLOBAL const float *)(row_weights + a.offsets[BUFFER_ROW_WEIGHTS]))[STORED_ROW(row)]
                             : 1;
    const float share = weight * control->inverse_weight * control->loss_scale;
    float result;
    if (a.kind == LOSS_HOST) {
        result = FLOATS(3)[row];
        for (word j = 0; j < a.width; j++)
            STORE(0, start + j, y[j] * share);
    } else if (a.width == 1) {
        const float error = y[0] - label, slope = amount_slope(a.kind, parameter, error);
        result = a.kind == LOSS_MSE ? error * error : slope * (a.kind == LOSS_HUBER ? error - slope / 2 : error);
        STORE(0, start, slope * share);
    } else {
        const float log_total = log_total_of(y, a.width), surprise = log_total - y[(word)label], right = EXP(-surprise);
        const float doubt = 1 - right > 1e-12F ? 1 - right : 1e-12F, smoothing = a.kind == LOSS_FOCAL ? 0 : parameter;
        const float focus = a.kind == LOSS_FOCAL ? EXP(parameter * LOG(doubt)) : 1;
        const float factor = a.kind == LOSS_FOCAL ? focus * (1 + parameter * right * surprise / doubt) : 1;
        float mean = 0;
        for (word j = 0; j < a.width; j++) {
            const float wanted = smoothing / (float)a.width + (j == (word)label ? 1 - smoothing : 0);
            STORE(0, start + j, factor * (EXP(y[j] - log_total) - wanted) * share);
            mean += y[j] / (float)a.width;
        }
        result = focus * ((1 - smoothing) * surprise + smoothing * (log_total - mean));
    }
    FLOATS(3)[row] = weight * result;
}

/* Adds to a sum held as two floats, of which the second is what the first has lost to rounding. */
HELPER void add_exactly(GLOBAL float *sum, GLOBAL float *error, float term) {
    const float total = *sum + term, taken = total - *sum;
    *error += (*sum - (total - taken)) + (term - taken);
    *sum = total;
}

/* One group. */
KERNEL(sum_losses) {
    LOCAL_ARRAY float shared[GROUP_ITEMS];
    float part = 0;
    for (word row = ITEM; row < a.rows; row += GROUP_ITEMS)
        part += FLOATS(3)[row];
    const float total = group_sum(shared, part);
    if (ITEM > 0)
        return;
    if (a.flags & FLAG_FRESH)
        FLOATS(1)[0] = FLOATS(1)[1] = 0;
    add_exactly(FLOATS(1), FLOATS(1) + 1, total);
}

/* A step that will be skipped adds nothing. */
KERNEL(total_loss) {
    if (CELL > 0 || (a.flags & FLAG_SCALED && a.index && !is_finite(FLOATS(0)[0])))
        return;
    add_exactly(&control->loss_sum, &control->loss_error, FLOATS(0)[0]);
    control->loss_error += FLOATS(0)[1];
}

KERNEL(predict) {
    const word row = CELL, start = row * a.width;
    if (row >= a.rows)
        return;
    GLOBAL const float *y = FLOATS(0) + start;
    if (a.width <= 2) {
        DATA[DATA_ROW(row)] = a.width == 1 ? y[0] * FLOATS(1)[1] + FLOATS(1)[0] : 1 / (1 + EXP(y[0] - y[1]));
        return;
    }
    const float log_total = log_total_of(y, a.width);
    for (word j = 0; j < a.width; j++)
        DATA[(word64)DATA_ROW(row) * a.width + j] = EXP(y[j] - log_total);
}
