/* Turns each op into launches of the kernels in src/device/kernels. */
#include "device/gpu/gpu_device.h"

static kernel_launch blank_launch(const device *on) {
    kernel_launch work = {0};
    for (size_t i = 0; i < KERNEL_BUFFERS; i++)
        work.buffers[i] = on->control->memory; /* some drivers mishandle a NULL buffer, even unread */
    return work;
}

static bool launch_groups(const device *on, kernel_launch *work, kernel_id kernel, size_t groups) {
    work->kernel = kernel;
    work->groups = groups;
    return groups == 0 || on->link->driver->launch(on->link, work);
}

static bool launch_cells(const device *on, kernel_launch *work, kernel_id kernel, size_t cells) {
    return launch_groups(on, work, kernel, divide_up(cells, GROUP_ITEMS));
}

static void bind_tensor(const gpu_call *call, kernel_launch *work, size_t position, tensor used) {
    if (!used.slot)
        return;
    work->buffers[position] = call->buffers->at[used.slot]->memory;
    work->arguments.offsets[position] = used.offset * sizeof(float);
    work->arguments.storage[position] = used.storage;
}

static bool bind_data(const gpu_call *call, kernel_launch *work, size_t position, buffer_slot slot) {
    const device *on = call->on;
    const device_buffer *held = call->buffers->at[slot];
    if (on->options.staged_rows && (held || slot == SLOT_ORDER)) {
        work->buffers[position] = on->stages[on->stage].memory;
        work->arguments.offsets[position] = stage_offset_bytes(&on->options, slot);
        return true;
    }
    if (held)
        work->buffers[position] = held->memory;
    return held != NULL;
}

/* With everything that the op says. */
static kernel_launch prepare(const gpu_call *call, const op *of) {
    const device_options *options = &call->on->options;
    kernel_launch work = blank_launch(call->on);
    work.arguments = (kernel_arguments){.kind = of->kind == OP_UPDATE ? (word)of->update.kind : (word)of->loss,
                                        .first = (word)call->first,
                                        .rows = (word)call->rows,
                                        .width = (word)of->width,
                                        .in_width = (word)of->in_width,
                                        .count = (word)of->count,
                                        .index = (word)of->index,
                                        .column = (word)of->column,
                                        .embedding_width = (word)of->embedding_width,
                                        .numbers = {of->rate}};
    for (size_t i = 0; i < OP_TENSORS; i++)
        bind_tensor(call, &work, i, of->tensors[i]);
    bind_data(call, &work, BUFFER_DATA,
              of->kind == OP_LOSS      ? SLOT_LABELS
              : of->kind == OP_PREDICT ? SLOT_PREDICTIONS
                                       : SLOT_FEATURES);
    work.arguments.flags = (call->fresh ? FLAG_FRESH : 0) | (of->relu ? FLAG_RELU : 0) |
                           (options->staged_rows ? FLAG_STAGED : 0) |
                           (options->arithmetic == PRECISION_FP16 ? FLAG_SCALED : 0) |
                           (bind_data(call, &work, BUFFER_ORDER, SLOT_ORDER) ? FLAG_ORDER : 0) |
                           (bind_data(call, &work, BUFFER_ROW_WEIGHTS, SLOT_ROW_WEIGHTS) ? FLAG_ROW_WEIGHTS : 0);
    return work;
}

/* c[rows, columns] = x[rows, depth] · y[depth, columns] */
typedef struct gpu_product {
    tensor c, x, y, extra;
    size_t rows, columns, depth;
    bool x_transposed, y_transposed;
    word flags;
} gpu_product;

static bool launch_product(const gpu_call *call, const gpu_product *p) {
    const device *on = call->on;
    kernel_launch work = blank_launch(on);
    work.arguments =
        (kernel_arguments){.flags = p->flags,
                           .rows = (word)p->rows,
                           .width = (word)p->columns,
                           .count = (word)p->depth,
                           .strides = {p->x_transposed ? 1 : (word)p->depth, p->x_transposed ? (word)p->rows : 1,
                                       p->y_transposed ? 1 : (word)p->columns, p->y_transposed ? (word)p->depth : 1}};
    const tensor tensors[] = {p->c, p->x, p->y, p->extra};
    for (size_t i = 0; i < COUNT_OF(tensors); i++)
        bind_tensor(call, &work, i, tensors[i]);
    if (on->narrow_weights && p->y.slot == SLOT_WEIGHTS && p->x.storage != STORE_FP32) {
        work.buffers[2] = on->narrow_weights->memory;
        work.arguments.offsets[2] /= 2;
        work.arguments.storage[2] = p->x.storage;
    }
    const word type = work.arguments.storage[1];
    bool suits_blas = type == work.arguments.storage[2] && (p->c.storage == STORE_FP32 || p->c.storage == type) &&
                      (type == STORE_FP32 || on->link->card.native[on->options.arithmetic]);
    if (!on->link->has_blas || !suits_blas)
        return launch_groups(on, &work, KERNEL_multiply,
                             divide_up(p->rows, TILE_SIDE) * divide_up(p->columns, TILE_SIDE));
    return on->link->driver->multiply(on->link, &work, p->x_transposed, p->y_transposed, on->options.arithmetic) &&
           (!p->extra.slot || launch_cells(on, &work, KERNEL_finish_product, p->rows * p->columns));
}

static bool launch_linear(const gpu_call *call, const op *of, kernel_launch *work) {
    const tensor *t = of->tensors;
    const size_t rows = call->rows, in = of->in_width, out = of->width;
    if (of->kind == OP_LINEAR)
        return launch_product(call, &(gpu_product){t[0], t[1], t[2], t[3], rows, out, in, false, true,
                                                   FLAG_FRESH | FLAG_BIAS | (of->relu ? FLAG_RELU : 0)});
    if (of->kind == OP_LINEAR_BACKWARD_INPUT)
        return launch_product(call, &(gpu_product){t[0], t[1], t[2], t[3], rows, in, out, false, false,
                                                   FLAG_FRESH | (t[3].slot ? FLAG_MASK : 0)});
    return launch_product(
               call, &(gpu_product){t[0], t[2], t[3], {0}, out, in, rows, true, false, call->fresh ? FLAG_FRESH : 0}) &&
           launch_groups(call->on, work, KERNEL_sum_columns, divide_up(out, SUMMED_COLUMNS));
}

static bool exchange(const gpu_call *call, tensor held, size_t first, size_t count, float *values, bool sending) {
    gpu_link *link = call->on->link;
    const gpu_memory memory = call->buffers->at[held.slot]->memory;
    const size_t offset = (held.offset + first) * sizeof(float), bytes = count * sizeof(float);
    return count == 0 || (sending ? link->driver->write(link, memory, offset, values, bytes)
                                  : link->driver->read(link, values, memory, offset, bytes));
}

static bool call_host_loss(const gpu_call *call, const op *of, kernel_launch *work) {
    const size_t rows = call->rows, cells = rows * of->width;
    float *outputs = call->program->host_scratch, *slopes = outputs + cells, *labels = slopes + cells,
          *losses = labels + rows;
    if (!launch_cells(call->on, work, KERNEL_gather_labels, rows) ||
        !exchange(call, of->tensors[2], 0, cells, outputs, false) ||
        !exchange(call, of->tensors[3], rows, rows, labels, false))
        return false;
    of->host_loss(of->host_user, rows, of->width, outputs, labels, losses, slopes);
    return exchange(call, of->tensors[2], 0, cells, slopes, true) &&
           exchange(call, of->tensors[3], 0, rows, losses, true);
}

static bool call_host_update(const gpu_call *call, const op *of) {
    const device *on = call->on;
    const size_t count = of->tensors[0].length;
    float *values[] = {call->program->host_scratch, call->program->host_scratch + count,
                       call->program->host_scratch + 2 * count};
    device_control control;
    bool ok = on->link->driver->read(on->link, &control, on->control->memory, 0, sizeof control);
    if (!ok || (on->options.arithmetic == PRECISION_FP16 && control.skipped_in_a_row > 0))
        return ok;
    for (size_t i = 0; ok && i < COUNT_OF(values); i++)
        ok = exchange(call, of->tensors[i], 0, of->tensors[i].length, values[i], false);
    if (ok)
        of->host_update(of->host_user,
                        &(snug_optimizer_step){on->step.step, on->step.learning_rate, of->update.weight_decay, count,
                                               values[0], values[1], values[2]});
    return ok && exchange(call, of->tensors[0], 0, count, values[0], true) &&
           exchange(call, of->tensors[2], 0, of->tensors[2].length, values[2], true);
}

static bool launch_update(const device *on, const op *of, kernel_launch *work) {
    const update_rule *rule = &of->update;
    kernel_arguments *a = &work->arguments;
    const float numbers[] = {rule->betas[0], rule->betas[1], rule->epsilon, rule->weight_decay, rule->clip_norm};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        a->numbers[i] = numbers[i];
    a->count = (word)of->tensors[0].length;
    a->flags |= of->tensors[4].slot ? FLAG_JUDGED : 0;
    return (!of->tensors[4].slot || launch_groups(on, work, KERNEL_judge_step, 1)) &&
           launch_cells(on, work, KERNEL_update, a->count);
}

static bool launch_op(const gpu_call *call, const op *of) {
    const device *on = call->on;
    const size_t rows = call->rows, cells = rows * of->width;
    kernel_launch work = prepare(call, of);
    switch (of->kind) {
    case OP_NUMBERS:
        return launch_cells(on, &work, KERNEL_gather_numbers, rows * (of->count + of->index));
    case OP_EMBED:
        return launch_cells(on, &work, KERNEL_embed, rows * of->embedding_width);
    case OP_EMBED_BACKWARD:
        return launch_groups(on, &work, KERNEL_embed_backward,
                             (of->count + 1) * divide_up(of->embedding_width, SUMMED_COLUMNS));
    case OP_LINEAR:
    case OP_LINEAR_BACKWARD_INPUT:
    case OP_LINEAR_BACKWARD_WEIGHTS:
        return launch_linear(call, of, &work);
    case OP_NORM:
        return launch_groups(on, &work, KERNEL_norm_rows, rows);
    case OP_NORM_BACKWARD_INPUT:
        return launch_groups(on, &work, KERNEL_norm_backward_input, rows);
    case OP_NORM_BACKWARD_WEIGHTS:
        work.arguments.flags |= FLAG_NORMED;
        return launch_groups(on, &work, KERNEL_sum_columns, divide_up(of->width, SUMMED_COLUMNS));
    case OP_RELU_BACKWARD:
        return launch_cells(on, &work, KERNEL_relu_backward, cells);
    case OP_DROPOUT:
        work.arguments.count = (word)((double)of->rate * 0x1p32);
        work.arguments.numbers[0] = 1 / (1 - of->rate);
        return launch_cells(on, &work, KERNEL_dropout, cells);
    case OP_ADD:
        return launch_cells(on, &work, KERNEL_add, cells);
    case OP_LOSS:
        return (of->loss != LOSS_HOST || call_host_loss(call, of, &work)) &&
               launch_cells(on, &work, KERNEL_loss, rows) && launch_groups(on, &work, KERNEL_sum_losses, 1);
    case OP_PREDICT:
        return launch_cells(on, &work, KERNEL_predict, rows);
    case OP_TOTAL_LOSS:
        return launch_groups(on, &work, KERNEL_total_loss, 1);
    case OP_GRADIENT_NORM:
        work.arguments.count = (word)of->tensors[1].length;
        return launch_groups(on, &work, KERNEL_gradient_norm, NORM_PARTS);
    case OP_UPDATE:
        return launch_update(on, of, &work);
    case OP_HOST_UPDATE:
    case OP_KIND_COUNT:
        break;
    }
    return call_host_update(call, of);
}

bool launch_ops(const gpu_call *call) {
    bool ok = true;
    for (size_t i = 0; ok && i < call->program->count; i++)
        ok = launch_op(call, &call->program->ops[i]);
    return ok;
}

bool launch_control(device *on, size_t first, const step_control *control) {
    kernel_launch work = blank_launch(on);
    if (control)
        work.arguments =
            (kernel_arguments){.stream = control->dropout_stream,
                               .flags = FLAG_STEP,
                               .numbers = {control->learning_rate, control->inverse_weight,
                                           control->inverse_corrections[0], control->inverse_corrections[1]}};
    work.arguments.first = (word)first;
    return launch_groups(on, &work, KERNEL_set_control, 1);
}

bool launch_narrowing(device *on, const bindings *buffers) {
    if (!on->narrow_weights || !buffers->at[SLOT_WEIGHTS])
        return true;
    kernel_launch work = blank_launch(on);
    work.arguments =
        (kernel_arguments){.storage = {storage_of(on->options.arithmetic)}, .count = (word)on->options.weight_count};
    work.buffers[0] = on->narrow_weights->memory;
    work.buffers[1] = buffers->at[SLOT_WEIGHTS]->memory;
    return launch_cells(on, &work, KERNEL_narrow, on->options.weight_count);
}
