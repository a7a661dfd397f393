#include "nets/lower.h"

#include "base/memory.h"
#include "base/pool.h"
#include "nets/arena.h"
#include "nets/fusion.h"
#include "nets/op_writer.h"

static tensor loss_sum_of(const graph *net) {
    return (tensor){SLOT_GRADIENTS, net->floats[SLOT_WEIGHTS], sizeof(double) / sizeof(float)};
}

size_t gradient_floats(const graph *net) {
    return net->floats[SLOT_WEIGHTS] + TENSOR_ALIGNMENT + NORM_PARTS;
}

static void survey_node(op_writer *w, size_t index) {
    const graph *net = w->net;
    const node *each = &net->nodes[index];
    const tensor own = each->kind == NODE_COLUMNS && net->embedding_count ? net->embeddings[0].table : each->weight;
    node_state *state = &w->states[index];
    state->learns = own.slot == SLOT_WEIGHTS && own.offset >= net->frozen_floats;
    for (size_t i = 0; i < node_input_count(each); i++)
        state->learns = state->learns || w->states[each->inputs[i]].learns;
}

/* How many nodes there are up to the last fixed convolution. No gradient reads them, but for that last one. */
static size_t fixed_node_count(const graph *net) {
    size_t count = net->node_count;
    while (count > 0 && net->nodes[count - 1].kind != NODE_FIXED_CONVOLUTION)
        count--;
    return count;
}

/* The nodes are taken in segments of `span`, last first. Each but the last is run forward again before its gradients,
 * so that only what crosses between segments outlives the first pass. */
static void emit_gradients(op_writer *w, size_t span) {
    const size_t fixed = fixed_node_count(w->net);
    for (size_t end = w->net->node_count, begin; end > fixed; end = begin) {
        begin = end - size_min(end - fixed, span);
        for (size_t index = begin; end < w->net->node_count && index < end; index++)
            emit_forward(w, index);
        for (size_t index = end; index-- > begin;)
            emit_backward(w, index);
    }
}

static bool lower_with_span(context *ctx, const graph *net, const lowering *lowering, size_t span, op_list *out,
                            size_t *row_floats) {
    out->count = 0;
    op_writer w = {.ctx = ctx,
                   .net = net,
                   .lowering = lowering,
                   .list = out,
                   .states = allocate(ctx, net->node_count, sizeof(node_state))};
    if (!w.states)
        return false;
    for (size_t index = 0; index < net->node_count; index++) {
        emit_forward(&w, index);
        survey_node(&w, index);
    }
    node_state *output = &w.states[net->node_count - 1];
    op last = {OP_PREDICT, {output->value, net->target}, output->value.length};
    if (lowering->purpose == TO_EMBED) {
        const tensor embeddings = {SLOT_PREDICTIONS, 0, last.width * lowering->micro_batch};
        last = (op){.kind = OP_COPY,
                    .tensors = {embeddings, output->value},
                    .width = last.width,
                    .in_width = last.width,
                    .count = last.width};
    } else if (lowering->purpose != TO_PREDICT) {
        output->gradient = fresh_tensor(&w, last.width);
        last = (op){.kind = OP_LOSS,
                    .tensors = {output->gradient, loss_sum_of(net), output->value, fresh_exact(&w, 2), net->target},
                    .width = last.width,
                    .loss = lowering->loss.loss,
                    .rate = lowering->loss.rate,
                    .host_loss = lowering->loss.host_loss,
                    .host_user = lowering->loss.host_user};
    }
    emit_op(ctx, out, last);
    if (lowering->purpose == TO_ACCUMULATE)
        emit_gradients(&w, span);
    release(w.states);
    return succeeded(ctx) && arena_lay_out(ctx, out, w.names, row_floats);
}

static bool lower_nodes(context *ctx, const graph *net, const lowering *lowering, op_list *out, size_t *row_floats) {
    size_t best_span = net->node_count, least = SIZE_MAX;
    /* The best span is near the square root of the nodes; which one depends on their widths. */
    for (size_t span = 2; lowering->recompute && span * span <= 8 * net->node_count; span += 1 + span / 8) {
        TRY(lower_with_span(ctx, net, lowering, span, out, row_floats));
        best_span = *row_floats <= least ? span : best_span;
        least = size_min(least, *row_floats);
    }
    return lower_with_span(ctx, net, lowering, best_span, out, row_floats);
}

bool graph_lower(context *ctx, const graph *net, const lowering *lowering, op_list *out, size_t *row_floats) {
    *out = (op_list){.micro_batch = lowering->micro_batch};
    if (lowering->unfused)
        return lower_nodes(ctx, net, lowering, out, row_floats);
    graph fused;
    TRY(graph_fuse(ctx, net, &fused));
    const bool ok = lower_nodes(ctx, &fused, lowering, out, row_floats);
    release(fused.nodes);
    return ok;
}

/* Of some of the weights. */
static void emit_update(context *ctx, const graph *net, op *made, range some, learning_manner manner, op_list *out) {
    const size_t length = some.end - some.begin, second = made->count > 1 ? net->floats[SLOT_WEIGHTS] : 0;
    if (length == 0)
        return;
    op update = {.kind = OP_UPDATE,
                 .tensors = {{SLOT_WEIGHTS, some.begin, length},
                             {SLOT_GRADIENTS, some.begin, length},
                             {SLOT_MOMENTS, some.begin, length},
                             {SLOT_MOMENTS, second + some.begin, length},
                             made->tensors[0]},
                 .index = made->index++,
                 .rate = manner.pace,
                 .update = made->update};
    update.update.weight_decay *= manner.pace > 0 ? manner.decay : 1;
    emit_op(ctx, out, update);
}

/* A parameter with a manner of its own has an op of its own, and the weights between such parameters share one. */
static void emit_updates(context *ctx, const graph *net, const op *update, tensor squares, op_list *out) {
    op made = {.tensors = {squares}, .count = update->count, .update = update->update};
    size_t done = net->frozen_floats;
    for (const parameter *each = net->parameters; each < net->parameters + net->parameter_count; each++) {
        if (each->manner.pace == 0 || each->at.offset < done)
            continue;
        emit_update(ctx, net, &made, (range){done, each->at.offset}, (learning_manner){0}, out);
        done = each->at.offset + divide_up(each->at.length, TENSOR_ALIGNMENT) * TENSOR_ALIGNMENT;
        emit_update(ctx, net, &made, (range){each->at.offset, done}, each->manner, out);
    }
    emit_update(ctx, net, &made, (range){done, net->floats[SLOT_WEIGHTS]}, (learning_manner){0}, out);
}

bool graph_lower_step(context *ctx, const graph *net, const op *update, bool scaled, op_list *out) {
    *out = (op_list){0};
    emit_op(ctx, out, (op){.kind = OP_TOTAL_LOSS, .tensors = {loss_sum_of(net)}, .index = update != NULL});
    if (!update)
        return succeeded(ctx);
    size_t floats = net->floats[SLOT_WEIGHTS];
    const size_t frozen = net->frozen_floats;
    tensor weights = {SLOT_WEIGHTS, frozen, floats - frozen}, squares = {0};
    if (update->update.clip_norm > 0 || scaled) {
        squares = (tensor){SLOT_GRADIENTS, floats + TENSOR_ALIGNMENT, NORM_PARTS};
        emit_op(ctx, out, (op){OP_GRADIENT_NORM, {squares, gradient_of(weights)}});
    }
    emit_updates(ctx, net, update, squares, out);
    for (size_t i = 0; update->host_update && i < net->parameter_count; i++) {
        op each = *update;
        each.kind = OP_HOST_UPDATE;
        each.tensors[0] = net->parameters[i].at;
        each.tensors[1] = gradient_of(each.tensors[0]);
        each.tensors[2] =
            (tensor){SLOT_MOMENTS, each.tensors[0].offset * each.count, each.tensors[0].length * each.count};
        if (each.tensors[0].slot == SLOT_WEIGHTS && each.tensors[0].offset >= frozen)
            emit_op(ctx, out, each);
    }
    return succeeded(ctx);
}
