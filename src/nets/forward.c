#include "base/memory.h"
#include "base/pool.h"
#include "device/cpu/winograd.h"
#include "device/scratch.h"
#include "nets/op_writer.h"

void emit_op(context *ctx, op_list *list, op made) {
    if (succeeded(ctx) && reserve(ctx, &list->ops, list->count + 1, sizeof made))
        list->ops[list->count++] = made;
}

void emit_with(op_writer *w, op made, const tensor *tensors) {
    for (size_t i = 0; i < OP_TENSORS; i++)
        made.tensors[i] = tensors[i];
    const gpu *card = w->lowering->card;
    const size_t scratch_floats =
        card ? gpu_scratch_floats(&made, (gpu_traits){w->lowering->storage, card->api == API_CUDA}) : 0;
    if (scratch_floats > 0)
        made.tensors[OP_SCRATCH] = fresh_exact(w, scratch_floats);
    emit_op(w->ctx, w->list, made);
}

void emit_embeddings(op_writer *w, op_kind kind, tensor rows) {
    const graph *net = w->net;
    size_t column = net->number_count + net->flag_count;
    for (size_t i = 0; i < net->embedding_count; column += net->embeddings[i++].width) {
        const embedding *each = &net->embeddings[i];
        emit_op(w->ctx, w->list,
                (op){.kind = kind,
                     .tensors = {rows, kind == OP_EMBED ? each->table : gradient_of(each->table)},
                     .width = rows.length,
                     .in_width = net->feature_count,
                     .count = each->categories,
                     .index = each->feature,
                     .column = column,
                     .embedding_width = each->width});
    }
}

static void emit_lstm(op_writer *w, const node *each, node_state *state, tensor x) {
    const node *input = &w->net->nodes[each->inputs[0]];
    const size_t cells = node_cells(each);
    state->gates = fresh_tensor(w, 4 * cells);
    state->stats = fresh_exact(w, cells);
    state->previous = fresh_tensor(w, cells);
    EMIT(w, op_over(OP_LINEAR, input, 4 * each->width), state->gates, x, each->weight, each->bias);
    EMIT(w, op_over(OP_LSTM, input, each->width), state->value, state->gates, state->stats, state->previous,
         each->recurrent, lengths_for(w, input));
}

op op_of_node(const op_writer *w, op_kind kind, const node *each) {
    const node *input = &w->net->nodes[each->inputs[0]];
    op made = op_over(kind, input, each->width);
    made.relu = each->relu;
    made.count = each->count;
    made.window = each->window;
    if (each->kind == NODE_GROUP_NORM)
        made.index = each->side < input->side ? 2 : 1;
    return made;
}

tensor padded_image_for(op_writer *w, const op *convolution) {
    const size_t cells = w->lowering->card ? 0 : convolution_padded_cells(convolution);
    return cells ? fresh_tensor(w, cells) : (tensor){0};
}

bool emit_by_winograd(op_writer *w, const node *each, bool backward, tensor to, tensor from) {
    op made = op_of_node(w, OP_FUSED_CONVOLUTION, each);
    if (backward) {
        made.width = made.in_width;
        made.in_width = each->width;
        made.index = 1;
    }
    if (!each->by_winograd || w->lowering->card || !suits_winograd(&made))
        return false;
    EMIT(w, made, to, from, each->weight, fresh_tensor(w, fused_convolution_cells(&made)));
    return true;
}

/* The nodes that read one tensor position by position. */
static void emit_layer(op_writer *w, const node *each, node_state *state, tensor x) {
    const node *input = &w->net->nodes[each->inputs[0]];
    const tensor y = state->value;
    switch (each->kind) {
    case NODE_LINEAR:
        EMIT(w, op_of_node(w, OP_LINEAR, each), y, x, each->weight, each->bias);
        break;
    case NODE_AFFINE:
        EMIT(w, op_of_node(w, OP_AFFINE, each), y, x, each->weight, each->bias);
        break;
    case NODE_NORM:
        state->stats = fresh_exact(w, 2 * size_max(1, each->positions));
        EMIT(w, op_of_node(w, OP_NORM, each), y, state->stats, x, each->weight, each->bias);
        break;
    case NODE_GROUP_NORM:
        state->stats = fresh_exact(w, GROUP_STATS * each->width);
        EMIT(w, op_of_node(w, OP_GROUP_NORM, each), y, state->stats, x, each->weight, each->bias);
        break;
    case NODE_ATTENTION:
        state->stats = fresh_exact(w, 2 * each->count * each->positions);
        EMIT(w, op_of_node(w, OP_ATTENTION, each), y, state->stats, x, lengths_for(w, input));
        break;
    case NODE_MAX_POOL:
        if (w->lowering->purpose == TO_ACCUMULATE && w->states[each->inputs[0]].learns)
            state->stats = fresh_exact(w, y.length);
        EMIT(w, op_of_node(w, OP_MAX_POOL, each), y, x, state->stats);
        break;
    case NODE_AVERAGE_POOL:
        EMIT(w, op_of_node(w, OP_AVERAGE_POOL, each), y, x);
        break;
    default: {
        const op convolution = op_of_node(w, OP_CONVOLUTION, each);
        if (!emit_by_winograd(w, each, false, y, x))
            EMIT(w, convolution, y, x, each->weight, padded_image_for(w, &convolution));
    }
    }
}

/* A GPU takes it in steps. */
static void emit_fixed_convolution(op_writer *w, const node *each, tensor y, tensor x, tensor shortcut) {
    if (!w->lowering->card) {
        const op fused = op_of_node(w, OP_FUSED_CONVOLUTION, each);
        const size_t cells = fused_convolution_cells(&fused);
        EMIT(w, fused, y, x, each->weight, cells ? fresh_tensor(w, cells) : (tensor){0}, each->bias, shortcut);
        return;
    }
    const tensor sums = fresh_tensor(w, y.length), shifted = shortcut.slot ? fresh_tensor(w, y.length) : y;
    op convolution = op_of_node(w, OP_CONVOLUTION, each), shift = op_over(OP_AFFINE, each, each->width);
    convolution.relu = false;
    shift.relu = each->relu && !shortcut.slot;
    EMIT(w, convolution, sums, x, each->weight);
    EMIT(w, shift, shifted, sums, {0}, each->bias);
    if (shortcut.slot)
        EMIT(w, ((op){OP_ADD, .width = y.length, .relu = each->relu}), y, shifted, shortcut);
}

static void emit_columns(op_writer *w, tensor y) {
    const graph *net = w->net;
    const op numbers = {.kind = OP_NUMBERS,
                        .width = y.length,
                        .in_width = net->feature_count,
                        .count = net->number_count,
                        .index = net->flag_count};
    EMIT(w, numbers, y, net->number_table);
    emit_embeddings(w, OP_EMBED, y);
}

/* Some of x's columns, to y's from `column` on. */
static void emit_copy(op_writer *w, tensor y, size_t column, tensor x, range columns) {
    const op copy = {.kind = OP_COPY,
                     .width = y.length,
                     .in_width = x.length,
                     .count = columns.end - columns.begin,
                     .index = columns.begin,
                     .column = column};
    EMIT(w, copy, y, x);
}

void emit_forward(op_writer *w, size_t index) {
    const graph *net = w->net;
    const node *each = &net->nodes[index], *input = &net->nodes[each->inputs[0]];
    node_state *state = &w->states[index];
    const tensor x = w->states[each->inputs[0]].value, other = w->states[each->inputs[1]].value;
    const size_t cells = node_cells(each);
    if (cells == 0 || each->kind == NODE_FLATTEN ||
        (each->kind == NODE_DROPOUT && w->lowering->purpose != TO_ACCUMULATE)) {
        state->value = x;
        return;
    }
    const tensor y = state->value = (index + 1 == net->node_count ? fresh_exact : fresh_tensor)(w, cells);
    switch (each->kind) {
    case NODE_COLUMNS:
        emit_columns(w, y);
        break;
    case NODE_SAMPLES:
        EMIT(w, op_over(OP_SAMPLES, each, each->width), y, state->stats = fresh_exact(w, 1));
        break;
    case NODE_DROPOUT:
        EMIT(w, ((op){OP_DROPOUT, .width = cells, .index = each->stream, .rate = each->rate}), y, x);
        break;
    case NODE_ADD:
        EMIT(w, ((op){OP_ADD, .width = cells, .relu = each->relu}), y, x, other);
        break;
    case NODE_ACTIVATION:
        EMIT(w, ((op){OP_ACTIVATION, .width = cells, .activation = each->activation}), y, x);
        break;
    case NODE_POSITION:
        EMIT(w, ((op){OP_ADD, .width = cells, .count = 1}), y, x, each->weight);
        break;
    case NODE_LSTM:
        emit_lstm(w, each, state, x);
        break;
    case NODE_FIXED_CONVOLUTION:
        emit_fixed_convolution(w, each, y, x, each->has_shortcut ? other : (tensor){0});
        break;
    case NODE_LAST:
        emit_copy(w, y, 0, x, (range){x.length - cells, x.length});
        break;
    case NODE_MEAN:
        EMIT(w, op_over(OP_MEAN, input, cells), y, x, lengths_for(w, input));
        break;
    case NODE_PERIODIC:
        emit_copy(w, y, 0, x, (range){0, x.length});
        EMIT(w, op_of_node(w, OP_PERIODIC, each), y, x, each->weight);
        break;
    case NODE_JOIN:
        emit_copy(w, y, 0, x, (range){0, x.length});
        emit_copy(w, y, x.length, other, (range){0, other.length});
        break;
    default:
        emit_layer(w, each, state, x);
    }
}
