/* Writes each node's ops, forward and backward. Arena tensors have only names until they are laid out. */
#ifndef SNUG_NETS_OP_WRITER_H
#define SNUG_NETS_OP_WRITER_H

#include "nets/graph.h"
#include "nets/lowering.h"

/* A node's tensors so far; one that is not yet made has SLOT_NONE. */
typedef struct node_state {
    tensor value, gradient;
    tensor stats;           /* for samples their lengths, for an LSTM its cells, and for a max pooling its winners */
    tensor gates, previous; /* an LSTM's */
    bool masked;            /* its gradient has already passed back through its ReLU */
    bool learns;            /* some trained weight lies at or before it */
} node_state;

typedef struct op_writer {
    context *ctx;
    const graph *net;
    const lowering *lowering;
    op_list *list;
    node_state *states;
    size_t names;
} op_writer;

/* Appends an op as it is, unless something has failed. */
void emit_op(context *ctx, op_list *list, op made);
/* Appends a node's forward ops, and records its tensors. */
void emit_forward(op_writer *w, size_t index);
/* Appends the ops for a node's gradients, once those of all its readers are there. */
void emit_backward(op_writer *w, size_t index);
/* Appends an op of that kind for each category's embedding. */
void emit_embeddings(op_writer *w, op_kind kind, tensor rows);

static inline tensor fresh_tensor(op_writer *w, size_t cells) {
    return (tensor){.slot = SLOT_ARENA, .offset = w->names++, .length = cells, .storage = w->lowering->storage};
}

/* Outputs and statistics need more than 16 bits, and are few. */
static inline tensor fresh_exact(op_writer *w, size_t cells) {
    return (tensor){SLOT_ARENA, w->names++, cells};
}

static inline tensor gradient_of(tensor weight) {
    return (tensor){SLOT_GRADIENTS, weight.offset, weight.length};
}

/* A window's, from the first node. An image has none, as all of its positions are real. */
static inline tensor lengths_for(const op_writer *w, const node *input) {
    return input->side ? (tensor){0} : w->states[0].stats;
}

/* An op over the input's positions. */
static inline op op_over(op_kind kind, const node *input, size_t width) {
    return (op){kind, .width = width, .in_width = input->width, .positions = input->positions, .side = input->side};
}

/* One of a node's ops that reads its first input position by position, with the node's own options. */
op op_of_node(const op_writer *w, op_kind kind, const node *each);
/* The scratch that a convolution needs on the CPU, if any. */
tensor padded_image_for(op_writer *w, const op *convolution);
/* Appends a trained convolution, or `backward` its input's gradient, if it is to go by Winograd's method. Yields
 * whether it did. */
bool emit_by_winograd(op_writer *w, const node *each, bool backward, tensor to, tensor from);

#define EMIT(w, made, ...) emit_with(w, made, (tensor[OP_TENSORS]){__VA_ARGS__})
/* Appends an op with these tensors, and any scratch that a GPU needs for it. */
void emit_with(op_writer *w, op made, const tensor *tensors);

#endif
