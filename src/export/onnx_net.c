/* A net over rows in ONNX, node for node. */
#include "export/onnx_categories.h"
#include "export/onnx_models.h"
#include "nets/net.h"

#include <math.h>
#include <string.h>

typedef struct net_writer {
    onnx_graph *graph;
    const net *model;
    const onnx_features *features;
} net_writer;

static const float *cells_of(const net_writer *writer, tensor at) {
    return writer->model->values[at.slot] + at.offset;
}

static onnx_value vector_of(const net_writer *writer, tensor at) {
    return onnx_floats(writer->graph, cells_of(writer, at), at.length, 0);
}

/* The matrix's columns at these positions, which a net holds as floats. */
static onnx_value take_columns(onnx_graph *graph, onnx_value matrix, const float *positions, size_t count) {
    int64_t *indices = onnx_allocate(graph, count, sizeof *indices);
    for (size_t i = 0; indices && i < count; i++)
        indices[i] = (int64_t)positions[i];
    const onnx_value taken = ONNX_APPLY(graph, "Gather", matrix, onnx_constant(graph, ONNX_INT64, indices, count, 0));
    onnx_set_integer(graph, "axis", 1);
    return taken;
}

/* As OP_NUMBERS: standardised, then z / sqrt(1 + z² / 9), with 0 for a missing value. */
static onnx_value standardise_numbers(const net_writer *writer) {
    onnx_graph *graph = writer->graph;
    const struct graph *layers = &writer->model->layers;
    const size_t count = layers->number_count;
    const float *positions = cells_of(writer, layers->number_table), *means = positions + count + layers->flag_count;
    const onnx_value numbers = take_columns(graph, writer->features->matrix, positions, count);
    onnx_value z = ONNX_APPLY(graph, "Sub", numbers, onnx_floats(graph, means, count, 0));
    z = ONNX_APPLY(graph, "Div", z, onnx_floats(graph, means + count, count, 0));
    const onnx_value is_missing = ONNX_APPLY(graph, "IsNaN", numbers);
    z = ONNX_APPLY(graph, "Where", is_missing, onnx_number(graph, ONNX_FLOAT, 0), z);
    z = onnx_clip(graph, z, 1e6);
    onnx_value damping = onnx_with_number(graph, "Mul", ONNX_APPLY(graph, "Mul", z, z), 1.0 / 9);
    damping = ONNX_APPLY(graph, "Sqrt", onnx_with_number(graph, "Add", damping, 1));
    return ONNX_APPLY(graph, "Div", z, damping);
}

static onnx_value flag_missing(const net_writer *writer) {
    const graph *layers = &writer->model->layers;
    const float *positions = cells_of(writer, layers->number_table) + layers->number_count;
    const onnx_value flagged = take_columns(writer->graph, writer->features->matrix, positions, layers->flag_count);
    return onnx_cast(writer->graph, ONNX_APPLY(writer->graph, "IsNaN", flagged), ONNX_FLOAT);
}

static onnx_value embed_category(const net_writer *writer, const embedding *embedding) {
    onnx_graph *graph = writer->graph;
    const size_t count = code_count(embedding->categories), width = embedding->width;
    float *table = onnx_allocate(graph, count, width * sizeof *table);
    for (size_t code = 0; table && code < count; code++)
        memcpy(table + code * width,
               cells_of(writer, embedding->table) + category_of_code(code, embedding->categories) * width,
               width * sizeof *table);
    return ONNX_APPLY(graph, "Gather", onnx_constant(graph, ONNX_FLOAT, table, count, width),
                      writer->features->codes[embedding->feature]);
}

static onnx_value add_columns(const net_writer *writer) {
    const graph *layers = &writer->model->layers;
    onnx_value *parts = onnx_allocate(writer->graph, 2 + layers->embedding_count, sizeof *parts);
    if (!parts)
        return (onnx_value){.type = ONNX_FLOAT};
    size_t count = 0;
    if (layers->number_count > 0)
        parts[count++] = standardise_numbers(writer);
    if (layers->flag_count > 0)
        parts[count++] = flag_missing(writer);
    for (size_t i = 0; i < layers->embedding_count; i++)
        parts[count++] = embed_category(writer, &layers->embeddings[i]);
    return onnx_beside(writer->graph, parts, count);
}

static onnx_value add_linear_layer(const net_writer *writer, const node *layer, onnx_value x) {
    const size_t in_width = writer->model->layers.nodes[layer->inputs[0]].width;
    const onnx_value weight = onnx_floats(writer->graph, cells_of(writer, layer->weight), layer->width, in_width);
    const onnx_value y = ONNX_APPLY(writer->graph, "Gemm", x, weight, vector_of(writer, layer->bias));
    onnx_set_integer(writer->graph, "transB", 1);
    return y;
}

/* [rows, WAVES * count]: each wave's cosine of each number. */
static onnx_value add_cosines(const net_writer *writer, const node *layer, onnx_value x) {
    onnx_graph *graph = writer->graph;
    const size_t plane = WAVES * layer->count;
    const float *waves = cells_of(writer, layer->weight);
    float *numbers = onnx_allocate(graph, plane, sizeof *numbers);
    for (size_t i = 0; numbers && i < plane; i++)
        numbers[i] = (float)(i % layer->count);
    onnx_value turns = numbers ? take_columns(graph, x, numbers, plane) : x;
    turns = ONNX_APPLY(graph, "Mul", turns, onnx_floats(graph, waves + WAVE_FREQUENCY * plane, plane, 0));
    turns = ONNX_APPLY(graph, "Add", turns, onnx_floats(graph, waves + WAVE_PHASE * plane, plane, 0));
    return ONNX_APPLY(graph, "Cos", onnx_with_number(graph, "Mul", turns, 2 * M_PI));
}

/* As OP_PERIODIC, beside its input. */
static onnx_value add_periodic(const net_writer *writer, const node *layer, onnx_value x) {
    onnx_graph *graph = writer->graph;
    const size_t plane = WAVES * layer->count;
    int64_t *sizes = onnx_allocate(graph, 4, sizeof *sizes);
    if (!sizes)
        return x;
    memcpy(sizes, (const int64_t[]){-1, WAVES, (int64_t)layer->count, 1}, 4 * sizeof *sizes);
    const onnx_value shape = onnx_constant(graph, ONNX_INT64, sizes, 3, 0);
    const onnx_value wave_axis = onnx_constant(graph, ONNX_INT64, sizes + 3, 1, 0);
    const onnx_value cosines = add_cosines(writer, layer, x);
    onnx_value parts[1 + WAVE_OUTPUTS] = {x};
    for (size_t output = 0; output < WAVE_OUTPUTS; output++) {
        const float *mix = cells_of(writer, layer->weight) + (WAVE_MIX + output) * plane;
        const onnx_value terms = ONNX_APPLY(graph, "Mul", cosines, onnx_floats(graph, mix, plane, 0));
        parts[1 + output] = ONNX_APPLY(graph, "ReduceSum", ONNX_APPLY(graph, "Reshape", terms, shape), wave_axis);
        onnx_set_integer(graph, "keepdims", 0);
    }
    return onnx_beside(graph, parts, COUNT_OF(parts));
}

static onnx_value add_activation(onnx_graph *graph, activation_kind kind, onnx_value x) {
    if (kind == ACTIVATION_GELU) {
        const onnx_value erf = ONNX_APPLY(graph, "Erf", onnx_with_number(graph, "Div", x, M_SQRT2));
        return onnx_with_number(graph, "Mul", ONNX_APPLY(graph, "Mul", x, onnx_with_number(graph, "Add", erf, 1)), 0.5);
    }
    if (kind == ACTIVATION_SILU)
        return ONNX_APPLY(graph, "Mul", x, ONNX_APPLY(graph, "Sigmoid", x));
    return ONNX_APPLY(graph, kind == ACTIVATION_RELU ? "Relu" : kind == ACTIVATION_TANH ? "Tanh" : "Sigmoid", x);
}

/* `made` has the results of the nodes before it. */
static onnx_value add_layer(const net_writer *writer, const node *layer, const onnx_value *made) {
    onnx_graph *graph = writer->graph;
    onnx_value x = made[layer->inputs[0]];
    switch (layer->kind) {
    case NODE_COLUMNS:
        return add_columns(writer);
    case NODE_LINEAR:
        return add_linear_layer(writer, layer, x);
    case NODE_NORM: {
        const onnx_value gain = vector_of(writer, layer->weight);
        return ONNX_APPLY(graph, "LayerNormalization", x, gain, vector_of(writer, layer->bias));
    }
    case NODE_AFFINE:
        x = ONNX_APPLY(graph, "Mul", x, vector_of(writer, layer->weight));
        return ONNX_APPLY(graph, "Add", x, vector_of(writer, layer->bias));
    case NODE_PERIODIC:
        return add_periodic(writer, layer, x);
    case NODE_ACTIVATION:
        return add_activation(graph, layer->activation, x);
    case NODE_ADD:
        return ONNX_APPLY(graph, "Add", x, made[layer->inputs[1]]);
    case NODE_DROPOUT:
        return x;
    default:
        fail(graph->ctx, SNUG_BAD_INPUT, "its net has a layer that ONNX is not written for; use `snug predict`");
        return x;
    }
}

static onnx_value add_predictions(const net_writer *writer, onnx_value outputs) {
    onnx_graph *graph = writer->graph;
    const task_spec task = task_of_shape(&writer->model->shape);
    if (task_is_regression(task)) {
        const float *mean = cells_of(writer, writer->model->layers.target), *scale = mean + 1;
        return onnx_with_number(graph, "Add", onnx_with_number(graph, "Mul", outputs, *scale), *mean);
    }
    const onnx_value probabilities = ONNX_APPLY(graph, "Softmax", outputs);
    return task_is_binary(task) ? take_columns(graph, probabilities, (const float[]){1}, 1) : probabilities;
}

static bool add_layers(const net_writer *writer, onnx_value *out) {
    const graph *layers = &writer->model->layers;
    onnx_value *made = onnx_allocate(writer->graph, layers->node_count, sizeof *made);
    TRY(made);
    for (size_t i = 0; i < layers->node_count; i++)
        made[i] = add_layer(writer, &layers->nodes[i], made);
    *out = add_predictions(writer, made[layers->node_count - 1]);
    return succeeded(writer->graph->ctx);
}

bool onnx_add_net(onnx_graph *graph, const onnx_member *member, onnx_value *out) {
    net model;
    const net_writer writer = {.graph = graph, .model = &model, .features = member->features};
    const bool ok =
        net_read(graph->ctx, member->bytes, &member->shape, &(device_options){0}, &model) && add_layers(&writer, out);
    net_free(&model);
    return ok;
}
