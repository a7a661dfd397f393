#include "nets/lower.h"

#include "base/memory.h"
#include "nets/arena.h"

/* A node's tensors so far; one that is not yet made has SLOT_NONE. */
typedef struct node_state {
    tensor value, stats, gradient;
    bool masked; /* its gradient has already passed back through its ReLU */
    size_t readers;
} node_state;

typedef struct writer {
    context *ctx;
    const graph *net;
    const lowering *how;
    op_list *list;
    node_state *states;
    size_t names;
} writer;

static void emit(context *ctx, op_list *list, op made) {
    if (succeeded(ctx) && reserve(ctx, &list->ops, list->count + 1, sizeof made))
        list->ops[list->count++] = made;
}

static tensor fresh(writer *w, size_t width) {
    return (tensor){SLOT_ARENA, w->names++, width, w->how->storage};
}

/* Outputs and statistics need more than 16 bits, and are few. */
static tensor fresh_exact(writer *w, size_t width) {
    return (tensor){SLOT_ARENA, w->names++, width};
}

static tensor gradient_of(tensor weight) {
    return (tensor){SLOT_GRADIENTS, weight.offset, weight.length};
}

static tensor loss_sum_of(const graph *net) {
    return (tensor){SLOT_GRADIENTS, net->floats[SLOT_WEIGHTS], sizeof(double) / sizeof(float)};
}

size_t gradient_floats(const graph *net) {
    return net->floats[SLOT_WEIGHTS] + TENSOR_ALIGNMENT + NORM_PARTS;
}

static void emit_embeddings(writer *w, op_kind kind, tensor rows) {
    const graph *net = w->net;
    size_t column = net->number_count + net->flag_count;
    for (size_t i = 0; i < net->embedding_count; column += net->embeddings[i++].width) {
        const embedding *each = &net->embeddings[i];
        emit(w->ctx, w->list,
             (op){kind,
                  {rows, kind == OP_EMBED ? each->table : gradient_of(each->table)},
                  rows.length,
                  net->feature_count,
                  each->categories,
                  each->feature,
                  column,
                  each->width});
    }
}

static void emit_forward(writer *w, size_t index) {
    const graph *net = w->net;
    const node *each = &net->nodes[index];
    node_state *state = &w->states[index];
    tensor x = w->states[each->inputs[0]].value;
    if (each->kind == NODE_DROPOUT && w->how->purpose != TO_ACCUMULATE) {
        state->value = x;
        return;
    }
    tensor y = state->value = (index + 1 == net->node_count ? fresh_exact : fresh)(w, each->width);
    op made = {OP_ADD, {y, x, w->states[each->inputs[1]].value}, each->width};
    if (each->kind == NODE_INPUT)
        made = (op){OP_NUMBERS,         {y, net->number_table}, each->width,
                    net->feature_count, net->number_count,      net->flag_count};
    else if (each->kind == NODE_LINEAR)
        made = (op){OP_LINEAR, {y, x, each->weight, each->bias}, each->width, x.length, .relu = each->relu};
    else if (each->kind == NODE_NORM)
        made = (op){OP_NORM,
                    {y, state->stats = fresh_exact(w, 2), x, each->weight, each->bias},
                    each->width,
                    .relu = each->relu};
    else if (each->kind == NODE_DROPOUT)
        made = (op){OP_DROPOUT, {y, x}, each->width, .index = index, .rate = each->rate};
    emit(w->ctx, w->list, made);
    if (each->kind == NODE_INPUT)
        emit_embeddings(w, OP_EMBED, y);
}

/* A node with several readers gets the sum of their gradients. */
static void pass_back(writer *w, size_t index, tensor gradient) {
    node_state *state = &w->states[index];
    tensor total = state->gradient.slot ? fresh(w, gradient.length) : gradient;
    if (state->gradient.slot)
        emit(w->ctx, w->list, (op){OP_ADD, {total, state->gradient, gradient}, gradient.length});
    state->gradient = total;
}

static void emit_linear_backward(writer *w, const node *each, tensor dy) {
    node_state *input = &w->states[each->inputs[0]];
    const node *maker = &w->net->nodes[each->inputs[0]];
    emit(w->ctx, w->list,
         (op){OP_LINEAR_BACKWARD_WEIGHTS,
              {gradient_of(each->weight), gradient_of(each->bias), dy, input->value},
              each->width,
              maker->width});
    if (maker->kind == NODE_INPUT && w->net->embedding_count == 0)
        return;
    tensor dx = fresh(w, maker->width);
    input->masked = maker->relu && input->readers == 1;
    emit(w->ctx, w->list,
         (op){OP_LINEAR_BACKWARD_INPUT,
              {dx, dy, each->weight, input->masked ? input->value : (tensor){0}},
              each->width,
              maker->width});
    pass_back(w, each->inputs[0], dx);
}

static void emit_backward(writer *w, size_t index) {
    const node *each = &w->net->nodes[index];
    const node_state *state = &w->states[index];
    tensor dy = state->gradient, x = w->states[each->inputs[0]].value;
    if (each->relu && !state->masked) {
        dy = fresh(w, each->width);
        emit(w->ctx, w->list, (op){OP_RELU_BACKWARD, {dy, state->gradient, state->value}, each->width});
    }
    tensor dx = each->kind == NODE_NORM || each->kind == NODE_DROPOUT ? fresh(w, each->width) : dy;
    switch (each->kind) {
    case NODE_INPUT:
        emit_embeddings(w, OP_EMBED_BACKWARD, dy);
        return;
    case NODE_LINEAR:
        emit_linear_backward(w, each, dy);
        return;
    case NODE_NORM:
        emit(w->ctx, w->list,
             (op){OP_NORM_BACKWARD_WEIGHTS,
                  {gradient_of(each->weight), gradient_of(each->bias), dy, x, state->stats},
                  each->width});
        emit(w->ctx, w->list, (op){OP_NORM_BACKWARD_INPUT, {dx, dy, x, state->stats, each->weight}, each->width});
        break;
    case NODE_DROPOUT:
        emit(w->ctx, w->list, (op){OP_DROPOUT, {dx, dy}, each->width, .index = index, .rate = each->rate});
        break;
    case NODE_ADD:
        pass_back(w, each->inputs[1], dy);
        break;
    }
    pass_back(w, each->inputs[0], dx);
}

/* The nodes are taken in segments of `span`, last first. Each but the last is run forward again before its gradients,
 * so that only what crosses between segments outlives the first pass. */
static void emit_gradients(writer *w, size_t span) {
    for (size_t end = w->net->node_count, begin; end > 0; end = begin) {
        begin = end - size_min(end, span);
        for (size_t index = begin; end < w->net->node_count && index < end; index++)
            emit_forward(w, index);
        for (size_t index = end; index-- > begin;)
            emit_backward(w, index);
    }
}

static bool lower_with_span(context *ctx, const graph *net, const lowering *how, size_t span, op_list *out,
                            size_t *row_floats) {
    out->count = 0;
    writer w = {ctx, net, how, out, allocate(ctx, net->node_count, sizeof(node_state))};
    if (!w.states)
        return false;
    for (size_t index = 0; index < net->node_count; index++) {
        emit_forward(&w, index);
        w.states[net->nodes[index].inputs[0]].readers += index > 0;
        w.states[net->nodes[index].inputs[1]].readers += net->nodes[index].kind == NODE_ADD;
    }
    node_state *output = &w.states[net->node_count - 1];
    op last = {OP_PREDICT, {output->value, net->target}, output->value.length};
    if (how->purpose != TO_PREDICT) {
        output->gradient = fresh(&w, last.width);
        last = (op){OP_LOSS,
                    {output->gradient, loss_sum_of(net), output->value, fresh_exact(&w, 2), net->target},
                    last.width,
                    .loss = how->loss.loss,
                    .rate = how->loss.rate,
                    .host_loss = how->loss.host_loss,
                    .host_user = how->loss.host_user};
    }
    emit(ctx, out, last);
    if (how->purpose == TO_ACCUMULATE)
        emit_gradients(&w, span);
    release(w.states);
    return succeeded(ctx) && arena_lay_out(ctx, out, w.names, row_floats);
}

bool graph_lower(context *ctx, const graph *net, const lowering *how, op_list *out, size_t *row_floats) {
    *out = (op_list){.micro_batch = how->micro_batch};
    size_t best_span = net->node_count, least = SIZE_MAX;
    /* The best span is near the square root of the nodes; which one depends on their widths. */
    for (size_t span = 2; how->recompute && span * span <= 8 * net->node_count; span += 1 + span / 8) {
        if (!lower_with_span(ctx, net, how, span, out, row_floats))
            return false;
        best_span = *row_floats <= least ? span : best_span;
        least = size_min(least, *row_floats);
    }
    return lower_with_span(ctx, net, how, best_span, out, row_floats);
}

bool graph_lower_step(context *ctx, const graph *net, const op *update, bool scaled, op_list *out) {
    *out = (op_list){0};
    emit(ctx, out, (op){OP_TOTAL_LOSS, {loss_sum_of(net)}, .index = update != NULL});
    if (!update)
        return succeeded(ctx);
    size_t floats = net->floats[SLOT_WEIGHTS];
    tensor weights = {SLOT_WEIGHTS, 0, floats}, squares = {0};
    if (update->update.clip_norm > 0 || scaled) {
        squares = (tensor){SLOT_GRADIENTS, floats + TENSOR_ALIGNMENT, NORM_PARTS};
        emit(ctx, out, (op){OP_GRADIENT_NORM, {squares, gradient_of(weights)}});
    }
    tensor second = {SLOT_MOMENTS, update->count > 1 ? floats : 0, floats};
    emit(ctx, out,
         (op){OP_UPDATE,
              {weights, gradient_of(weights), {SLOT_MOMENTS, 0, floats}, second, squares},
              .update = update->update});
    for (size_t i = 0; update->host_update && i < net->parameter_count; i++) {
        op each = *update;
        each.kind = OP_HOST_UPDATE;
        each.tensors[0] = net->parameters[i].at;
        each.tensors[1] = gradient_of(each.tensors[0]);
        each.tensors[2] =
            (tensor){SLOT_MOMENTS, each.tensors[0].offset * each.count, each.tensors[0].length * each.count};
        if (each.tensors[0].slot == SLOT_WEIGHTS)
            emit(ctx, out, each);
    }
    return succeeded(ctx);
}
