#include "nets/op_writer.h"

/* A node with several readers gets the sum of their gradients. */
static void pass_back(op_writer *w, size_t index, tensor gradient) {
    node_state *state = &w->states[index];
    if (!state->learns)
        return;
    tensor total = state->gradient.slot ? fresh_tensor(w, gradient.length) : gradient;
    if (state->gradient.slot)
        EMIT(w, ((op){OP_ADD, .width = gradient.length}), total, state->gradient, gradient);
    state->gradient = total;
}

/* A node's part in the backward pass. `dx` is not made unless its input learns. */
typedef struct backward_step {
    op_writer *w;
    const node *each, *input;
    const node_state *state;
    tensor x, dy, dx;
} backward_step;

/* For a ReLU fused into the node. A group norm's backward op passes through its own. */
static bool needs_relu_backward(const node *each) {
    return each->relu && each->kind != NODE_GROUP_NORM;
}

static void emit_linear(const backward_step *s, size_t width, tensor dy) {
    node_state *input = &s->w->states[s->each->inputs[0]];
    EMIT(s->w, op_over(OP_LINEAR_BACKWARD_WEIGHTS, s->input, width), gradient_of(s->each->weight),
         gradient_of(s->each->bias), dy, s->x);
    input->masked = needs_relu_backward(s->input) && s->input->readers == 1;
    if (s->dx.slot)
        EMIT(s->w, op_over(OP_LINEAR_BACKWARD_INPUT, s->input, width), s->dx, dy, s->each->weight,
             input->masked ? s->x : (tensor){0});
}

static void emit_lstm(const backward_step *s) {
    const node *each = s->each;
    const node_state *state = s->state;
    EMIT(s->w, op_over(OP_LSTM_BACKWARD, each, each->width), state->gates, s->dy, state->stats, each->recurrent,
         fresh_exact(s->w, 2 * each->width));
    EMIT(s->w, op_over(OP_LINEAR_BACKWARD_WEIGHTS, each, 4 * each->width), gradient_of(each->recurrent), {0},
         state->gates, state->previous);
    emit_linear(s, 4 * each->width, state->gates);
}

static void emit_convolution(const backward_step *s) {
    op_writer *w = s->w;
    const node *each = s->each;
    EMIT(w, op_of_node(w, OP_CONVOLUTION_BACKWARD_WEIGHTS, each), gradient_of(each->weight), s->dy, s->x);
    const op to_input = op_of_node(w, OP_CONVOLUTION_BACKWARD_INPUT, each);
    if (s->dx.slot && !emit_by_winograd(w, each, true, s->dx, s->dy))
        EMIT(w, to_input, s->dx, s->dy, each->weight, padded_image_for(w, &to_input));
}

static void emit_norm(const backward_step *s) {
    const node *each = s->each;
    const tensor stats = s->state->stats, dgain = gradient_of(each->weight), dbias = gradient_of(each->bias);
    EMIT(s->w, op_over(OP_NORM_BACKWARD_WEIGHTS, each, each->width), dgain, dbias, s->dy, s->x, stats);
    if (s->dx.slot)
        EMIT(s->w, op_over(OP_NORM_BACKWARD_INPUT, each, each->width), s->dx, s->dy, s->x, stats, each->weight);
}

/* The weights' gradients are found on the way to dx, so that is made even where nothing needs it. */
static void emit_group_norm(const backward_step *s) {
    op_writer *w = s->w;
    const node *each = s->each;
    const tensor stats = s->state->stats, dx = s->dx.slot ? s->dx : fresh_tensor(w, s->x.length);
    EMIT(w, op_of_node(w, OP_GROUP_NORM_BACKWARD_INPUT, each), dx, stats, s->x, each->weight, each->bias, s->dy);
    EMIT(w, op_over(OP_GROUP_NORM_BACKWARD_WEIGHTS, s->input, each->width), gradient_of(each->weight),
         gradient_of(each->bias), stats);
}

/* With no scale, dx is dy itself, and the shift's gradient is that of a linear layer's bias. */
static void emit_affine(const backward_step *s) {
    const node *each = s->each;
    if (!each->weight.slot) {
        EMIT(s->w, op_over(OP_LINEAR_BACKWARD_WEIGHTS, each, each->width), {0}, gradient_of(each->bias), s->dy);
        return;
    }
    EMIT(s->w, op_over(OP_AFFINE_BACKWARD_WEIGHTS, each, each->width), gradient_of(each->weight),
         gradient_of(each->bias), s->dy, s->x);
    if (s->dx.slot)
        EMIT(s->w, op_over(OP_AFFINE, each, each->width), s->dx, s->dy, each->weight);
}

/* A ReLU goes by its output, which the next layer keeps anyway. */
static void emit_activation(const backward_step *s) {
    const size_t cells = node_cells(s->each);
    if (node_is_relu(s->each))
        EMIT(s->w, ((op){OP_RELU_BACKWARD, .width = cells}), s->dx, s->dy, s->state->value);
    else
        EMIT(s->w, ((op){OP_ACTIVATION_BACKWARD, .width = cells, .activation = s->each->activation}), s->dx, s->dy,
             s->x);
}

static void emit_pooling(const backward_step *s) {
    const op_kind kind = s->each->kind == NODE_MAX_POOL ? OP_MAX_POOL_BACKWARD : OP_AVERAGE_POOL_BACKWARD;
    EMIT(s->w, op_of_node(s->w, kind, s->each), s->dx, s->dy, s->state->stats);
}

static void emit_split(const backward_step *s) {
    const size_t first = s->x.length, rest = s->dy.length - first;
    if (s->dx.slot)
        EMIT(s->w, ((op){.kind = OP_COPY, .width = first, .in_width = s->dy.length, .count = first}), s->dx, s->dy);
    if (!s->w->states[s->each->inputs[1]].learns)
        return;
    const tensor gradients = fresh_tensor(s->w, rest);
    EMIT(s->w, ((op){.kind = OP_COPY, .width = rest, .in_width = s->dy.length, .count = rest, .index = first}),
         gradients, s->dy);
    pass_back(s->w, s->each->inputs[1], gradients);
}

/* The numbers are data, so only the columns that pass straight through need their gradient. */
static void emit_periodic(const backward_step *s) {
    const size_t columns = s->x.length;
    EMIT(s->w, op_of_node(s->w, OP_PERIODIC_BACKWARD, s->each), gradient_of(s->each->weight), s->dy, s->x,
         s->each->weight);
    if (s->dx.slot)
        EMIT(s->w, ((op){.kind = OP_COPY, .width = columns, .in_width = s->dy.length, .count = columns}), s->dx, s->dy);
}

/* Samples and a flattening have no ops of their own. */
static void emit_image_step(const backward_step *s) {
    const node_kind kind = s->each->kind;
    if (kind == NODE_CONVOLUTION)
        emit_convolution(s);
    else if (kind == NODE_GROUP_NORM)
        emit_group_norm(s);
    else if (kind == NODE_MAX_POOL || kind == NODE_AVERAGE_POOL)
        emit_pooling(s);
}

static void emit_step(const backward_step *s) {
    op_writer *w = s->w;
    const node *each = s->each;
    const size_t cells = node_cells(each);
    switch (each->kind) {
    case NODE_COLUMNS:
        emit_embeddings(w, OP_EMBED_BACKWARD, s->dy);
        break;
    case NODE_LINEAR:
        emit_linear(s, each->width, s->dy);
        break;
    case NODE_NORM:
        emit_norm(s);
        break;
    case NODE_AFFINE:
        emit_affine(s);
        break;
    case NODE_ACTIVATION:
        emit_activation(s);
        break;
    case NODE_DROPOUT:
        EMIT(w, ((op){OP_DROPOUT, .width = cells, .index = each->stream, .rate = each->rate}), s->dx, s->dy);
        break;
    case NODE_ADD:
        pass_back(w, each->inputs[1], s->dy);
        break;
    case NODE_POSITION:
        EMIT(w, ((op){OP_LINEAR_BACKWARD_WEIGHTS, .width = cells}), {0}, gradient_of(each->weight), s->dy);
        break;
    case NODE_LSTM:
        emit_lstm(s);
        break;
    case NODE_ATTENTION:
        EMIT(w, op_of_node(w, OP_ATTENTION_BACKWARD, each), s->dx, s->dy, s->x, s->state->value, s->state->stats,
             lengths_for(w, s->input));
        break;
    case NODE_LAST:
        EMIT(w,
             ((op){.kind = OP_COPY,
                   .width = s->x.length,
                   .in_width = cells,
                   .count = cells,
                   .index = 0,
                   .column = s->x.length - cells,
                   .clears = true}),
             s->dx, s->dy);
        break;
    case NODE_MEAN:
        EMIT(w, op_over(OP_MEAN_BACKWARD, s->input, cells), s->dx, s->dy, lengths_for(w, s->input));
        break;
    case NODE_PERIODIC:
        emit_periodic(s);
        break;
    case NODE_JOIN:
        emit_split(s);
        break;
    default:
        emit_image_step(s);
    }
}

static bool passes_gradient_unchanged(const node *each) {
    if (each->kind == NODE_AFFINE)
        return !each->weight.slot;
    return each->kind == NODE_ADD || each->kind == NODE_POSITION || each->kind == NODE_FLATTEN;
}

void emit_backward(op_writer *w, size_t index) {
    const node *each = &w->net->nodes[index];
    const node_state *state = &w->states[index], *input = &w->states[each->inputs[0]];
    if (!state->learns || !state->gradient.slot)
        return;
    backward_step s = {.w = w,
                       .each = each,
                       .input = &w->net->nodes[each->inputs[0]],
                       .state = state,
                       .x = input->value,
                       .dy = state->gradient};
    if (needs_relu_backward(each) && !state->masked) {
        s.dy = fresh_tensor(w, node_cells(each));
        EMIT(w, ((op){OP_RELU_BACKWARD, .width = node_cells(each)}), s.dy, state->gradient, state->value);
    }
    if (node_input_count(each) > 0 && input->learns)
        s.dx = passes_gradient_unchanged(each) ? s.dy : fresh_tensor(w, s.x.length);
    emit_step(&s);
    if (s.dx.slot)
        pass_back(w, each->inputs[0], s.dx);
}
