#include "nets/graph.h"

#include "base/memory.h"
#include "base/random.h"

#include <math.h>
#include <stdio.h>

enum { WIDEST_EMBEDDING = 16 };

/* Weights each start on a cache line. Constants lie end to end, so that several can make one table. */
static tensor add_parameter(context *ctx, graph *net, phrase name, parameter made) {
    size_t length = made.rows * size_max(1, made.columns), *used = &net->floats[made.at.slot];
    made.at = (tensor){made.at.slot, *used, length};
    *used += made.at.slot == SLOT_WEIGHTS ? divide_up(length, TENSOR_ALIGNMENT) * TENSOR_ALIGNMENT : length;
    snprintf(made.name, sizeof made.name, "%.47s", name.text);
    if (succeeded(ctx) && reserve(ctx, &net->parameters, net->parameter_count + 1, sizeof made))
        net->parameters[net->parameter_count++] = made;
    return made.at;
}

static tensor add_constant(context *ctx, graph *net, const char *name, size_t length) {
    return add_parameter(ctx, net, format_phrase("%s", name), (parameter){.rows = length, .at.slot = SLOT_CONSTANTS});
}

static size_t add_node(context *ctx, graph *net, node made) {
    if (!succeeded(ctx) || !reserve(ctx, &net->nodes, net->node_count + 1, sizeof made))
        return 0;
    net->nodes[net->node_count] = made;
    return net->node_count++;
}

size_t graph_input(context *ctx, graph *net, const uint32_t *category_counts, size_t feature_count, size_t flag_count) {
    size_t width = flag_count;
    for (size_t i = 0; i < feature_count; i++) {
        embedding made = {i, category_counts[i], size_min(WIDEST_EMBEDDING, category_counts[i] / 2 + 1)};
        width += made.width;
        net->number_count += made.categories == 0;
        if (made.categories == 0 || !reserve(ctx, &net->embeddings, net->embedding_count + 1, sizeof made))
            continue;
        made.table = add_parameter(
            ctx, net, format_phrase("embeddings.%zu.weight", net->embedding_count),
            (parameter){.rows = made.categories + 1, .columns = made.width, .at.slot = SLOT_WEIGHTS, .bound = 0.1F});
        net->embeddings[net->embedding_count++] = made;
    }
    net->feature_count = feature_count;
    net->flag_count = flag_count;
    net->number_table = add_constant(ctx, net, "number_columns", net->number_count);
    net->number_table.length += add_constant(ctx, net, "gap_columns", flag_count).length;
    net->number_table.length += add_constant(ctx, net, "number_mean", net->number_count).length;
    net->number_table.length += add_constant(ctx, net, "number_scale", net->number_count).length;
    net->target = add_constant(ctx, net, "target_mean", 1);
    net->target.length += add_constant(ctx, net, "target_scale", 1).length;
    return add_node(ctx, net, (node){NODE_INPUT, width});
}

/* It starts as PyTorch's nn.Linear does. */
size_t graph_linear(context *ctx, graph *net, size_t input, size_t width, bool relu, const char *name) {
    size_t in_width = graph_width(net, input);
    parameter each = {
        .rows = width, .columns = in_width, .at.slot = SLOT_WEIGHTS, .bound = 1 / sqrtf((float)size_max(1, in_width))};
    tensor weight = add_parameter(ctx, net, format_phrase("%s.weight", name), each);
    each.columns = 0;
    tensor bias = add_parameter(ctx, net, format_phrase("%s.bias", name), each);
    return add_node(ctx, net, (node){NODE_LINEAR, width, {input}, weight, bias, relu});
}

size_t graph_norm(context *ctx, graph *net, size_t input, bool relu, const char *name) {
    parameter each = {.rows = graph_width(net, input), .at.slot = SLOT_WEIGHTS, .initial = INITIAL_ONES};
    tensor weight = add_parameter(ctx, net, format_phrase("%s.weight", name), each);
    each.initial = INITIAL_ZEROS;
    tensor bias = add_parameter(ctx, net, format_phrase("%s.bias", name), each);
    return add_node(ctx, net, (node){NODE_NORM, each.rows, {input}, weight, bias, relu});
}

size_t graph_dropout(context *ctx, graph *net, size_t input, float rate) {
    return add_node(ctx, net, (node){NODE_DROPOUT, graph_width(net, input), {input}, .rate = rate});
}

size_t graph_add(context *ctx, graph *net, size_t first, size_t second) {
    return add_node(ctx, net, (node){NODE_ADD, graph_width(net, first), {first, second}});
}

void graph_free(graph *net) {
    release(net->nodes);
    release(net->parameters);
    release(net->embeddings);
    *net = (graph){0};
}

void graph_initialise(const graph *net, uint64_t seed, float *weights) {
    for (size_t index = 0; index < net->parameter_count; index++) {
        const parameter *each = &net->parameters[index];
        uint64_t stream = random_stream(seed, RANDOM_WEIGHTS, index);
        for (size_t i = 0; each->at.slot == SLOT_WEIGHTS && i < each->at.length; i++)
            weights[each->at.offset + i] = each->initial == INITIAL_UNIFORM
                                               ? (float)(2 * random_unit(stream, i) - 1) * each->bound
                                               : (float)(each->initial == INITIAL_ONES);
    }
}
