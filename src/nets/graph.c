#include "nets/graph.h"

#include "base/memory.h"
#include "base/random.h"

#include <math.h>
#include <stdio.h>

enum { WIDEST_EMBEDDING = 16 };

/* Weights each start on a cache line. Constants lie end to end, so that several can make one table. */
static tensor add_parameter(context *ctx, graph *net, phrase name, parameter made) {
    size_t length = made.rows * size_max(1, made.columns) * size_max(1, made.filter_size * made.filter_size);
    size_t *used = &net->floats[made.at.slot];
    made.at = (tensor){made.at.slot, *used, length};
    *used += made.at.slot == SLOT_WEIGHTS ? divide_up(length, TENSOR_ALIGNMENT) * TENSOR_ALIGNMENT : length;
    snprintf(made.name, sizeof made.name, "%.63s", name.text);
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
    for (size_t i = 0; i < node_input_count(&made); i++)
        net->nodes[made.inputs[i]].readers++;
    net->nodes[net->node_count] = made;
    return net->node_count++;
}

size_t graph_columns(context *ctx, graph *net, const uint32_t *category_counts, size_t feature_count,
                     size_t flag_count) {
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
    return add_node(ctx, net, (node){NODE_COLUMNS, width});
}

size_t graph_samples(context *ctx, graph *net, size_t positions, size_t channels, size_t side) {
    net->sample_table = add_constant(ctx, net, "sample_mean", channels);
    net->sample_table.length += add_constant(ctx, net, "sample_scale", channels).length;
    return add_node(
        ctx, net, (node){.kind = NODE_SAMPLES, .width = channels, .inputs = {0}, .positions = positions, .side = side});
}

/* With its input's shape. */
static node following(const graph *net, node_kind kind, size_t input) {
    const node from = graph_node(net, input);
    return (node){.kind = kind, .width = from.width, .inputs = {input}, .positions = from.positions, .side = from.side};
}

/* As PyTorch starts one: uniform, within 1 over the root of `fan_in`. */
static tensor add_weights(context *ctx, graph *net, const char *name, const char *ending, parameter made,
                          size_t fan_in) {
    made.at.slot = SLOT_WEIGHTS;
    made.bound = 1 / sqrtf((float)size_max(1, fan_in));
    return add_parameter(ctx, net, format_phrase("%s%s", name, ending), made);
}

size_t graph_linear(context *ctx, graph *net, size_t input, size_t width, const char *name) {
    node made = following(net, NODE_LINEAR, input);
    made.weight = add_weights(ctx, net, name, "weight", (parameter){.rows = width, .columns = made.width}, made.width);
    made.bias = add_weights(ctx, net, name, "bias", (parameter){.rows = width}, made.width);
    made.width = width;
    return add_node(ctx, net, made);
}

/* For a node that ends by scaling and shifting each channel. */
static size_t add_scaled(context *ctx, graph *net, node made, const char *name) {
    made.weight = add_weights(ctx, net, name, "weight", (parameter){.rows = made.width, .initial = INITIAL_ONES}, 1);
    made.bias = add_weights(ctx, net, name, "bias", (parameter){.rows = made.width, .initial = INITIAL_ZEROS}, 1);
    return add_node(ctx, net, made);
}

size_t graph_norm(context *ctx, graph *net, size_t input, const char *name) {
    return add_scaled(ctx, net, following(net, NODE_NORM, input), name);
}

size_t graph_affine(context *ctx, graph *net, size_t input, const char *name) {
    return add_scaled(ctx, net, following(net, NODE_AFFINE, input), name);
}

/* Decay would flatten the waves. The scales learn quickly, and so choose among the columns before the layers overfit.
 */
size_t graph_periodic(context *ctx, graph *net, size_t input, float frequency, const char *name) {
    const parameter waves = {.rows = (size_t)WAVE_PLANES * WAVES,
                             .columns = net->number_count,
                             .at.slot = SLOT_WEIGHTS,
                             .initial = INITIAL_WAVES,
                             .bound = frequency,
                             .manner = {.pace = 1, .decay = 0.05F}};
    node embedded = following(net, NODE_PERIODIC, input);
    embedded.count = net->number_count;
    embedded.width += WAVE_OUTPUTS * embedded.count;
    if (embedded.count > 0) {
        embedded.weight = add_parameter(ctx, net, format_phrase("%swaves", name), waves);
        input = add_node(ctx, net, embedded);
    }
    node scaled = following(net, NODE_AFFINE, input);
    const parameter scales = {.rows = scaled.width, .initial = INITIAL_ONES, .manner = {.pace = 10, .decay = 0.1F}};
    scaled.weight = add_weights(ctx, net, name, "weight", scales, 1);
    scaled.bias = add_weights(ctx, net, name, "bias", (parameter){.rows = scaled.width, .initial = INITIAL_ZEROS}, 1);
    return add_node(ctx, net, scaled);
}

size_t graph_position(context *ctx, graph *net, size_t input, const char *name) {
    node made = following(net, NODE_POSITION, input);
    made.weight =
        add_weights(ctx, net, name, "weight", (parameter){.rows = made.positions, .columns = made.width}, made.width);
    return add_node(ctx, net, made);
}

/* PyTorch's two biases are only ever added together, so the second stays 0. */
size_t graph_lstm(context *ctx, graph *net, size_t input, size_t width, const char *name) {
    node made = following(net, NODE_LSTM, input);
    made.weight =
        add_weights(ctx, net, name, "weight_ih_l0", (parameter){.rows = 4 * width, .columns = made.width}, width);
    made.recurrent =
        add_weights(ctx, net, name, "weight_hh_l0", (parameter){.rows = 4 * width, .columns = width}, width);
    made.bias = add_weights(ctx, net, name, "bias_ih_l0", (parameter){.rows = 4 * width}, width);
    add_constant(ctx, net, format_phrase("%sbias_hh_l0", name).text, 4 * width);
    made.width = width;
    return add_node(ctx, net, made);
}

static void slide_window(node *made) {
    made->side = slid_side(made->side, made->window);
    made->positions = made->side * made->side;
}

size_t graph_convolution(context *ctx, graph *net, size_t input, size_t width, sliding_window window,
                         const char *name) {
    node made = following(net, NODE_CONVOLUTION, input);
    const parameter filter = {.rows = width, .columns = made.width, .filter_size = window.size};
    made.weight = add_weights(ctx, net, name, "weight", filter, window.size * window.size * made.width);
    made.width = width;
    made.window = window;
    slide_window(&made);
    return add_node(ctx, net, made);
}

size_t graph_fixed_convolution(context *ctx, graph *net, node made, const char *name) {
    const node from = graph_node(net, made.inputs[0]);
    const parameter filter = {
        .rows = made.width, .columns = from.width, .at.slot = SLOT_CONSTANTS, .filter_size = made.window.size};
    net->floats[SLOT_CONSTANTS] = divide_up(net->floats[SLOT_CONSTANTS], TENSOR_ALIGNMENT) * TENSOR_ALIGNMENT;
    made.weight = add_parameter(ctx, net, format_phrase("%sweight", name), filter);
    made.bias = add_constant(ctx, net, format_phrase("%sbias", name).text, made.width);
    made.kind = NODE_FIXED_CONVOLUTION;
    made.side = from.side;
    slide_window(&made);
    return add_node(ctx, net, made);
}

size_t graph_convolution_bias(context *ctx, graph *net, size_t input, const char *name) {
    node made = following(net, NODE_AFFINE, input);
    const size_t fan_in = graph_node(net, input).weight.length / size_max(1, made.width);
    made.bias = add_weights(ctx, net, name, "bias", (parameter){.rows = made.width}, fan_in);
    return add_node(ctx, net, made);
}

size_t graph_group_norm(context *ctx, graph *net, size_t input, size_t groups, const char *name) {
    node made = following(net, NODE_GROUP_NORM, input);
    made.count = groups;
    return add_scaled(ctx, net, made, name);
}

/* The next node's place, not counting the kinds that fusion may remove. Checkpoints rely on these numbers. */
static size_t next_stream(const graph *net) {
    size_t stream = 0;
    for (size_t i = 0; i < net->node_count; i++)
        stream += net->nodes[i].kind != NODE_ACTIVATION && net->nodes[i].kind != NODE_MAX_POOL;
    return stream;
}

size_t graph_plain(context *ctx, graph *net, node made) {
    const node from = graph_node(net, made.inputs[0]);
    const bool keeps_positions = made.kind != NODE_LAST && made.kind != NODE_MEAN && made.kind != NODE_FLATTEN;
    made.positions = keeps_positions ? from.positions : 0;
    made.side = keeps_positions ? from.side : 0;
    made.width = made.kind == NODE_ATTENTION ? from.width / 3
                 : made.kind == NODE_FLATTEN ? node_cells(&from)
                 : made.kind == NODE_JOIN    ? from.width + graph_node(net, made.inputs[1]).width
                                             : from.width;
    if (made.kind == NODE_MAX_POOL || made.kind == NODE_AVERAGE_POOL)
        slide_window(&made);
    if (made.kind == NODE_DROPOUT)
        made.stream = next_stream(net);
    return add_node(ctx, net, made);
}

void graph_free(graph *net) {
    release(net->nodes);
    release(net->parameters);
    release(net->embeddings);
    *net = (graph){0};
}

static float starting_value(const parameter *each, uint64_t stream, size_t index) {
    if (each->initial == INITIAL_ONES || each->initial == INITIAL_ZEROS)
        return (float)(each->initial == INITIAL_ONES);
    const float unit = (float)(2 * random_unit(stream, index) - 1);
    if (each->initial == INITIAL_UNIFORM)
        return unit * each->bound;
    /* Most waves start slow, and a few fast enough to find fine detail. */
    const size_t plane = index / (WAVES * each->columns);
    return plane == WAVE_FREQUENCY ? unit * unit * unit * each->bound
           : plane == WAVE_PHASE   ? unit / 2
                                   : unit / sqrtf(WAVES);
}

void graph_initialise(const graph *net, uint64_t seed, float *weights) {
    for (size_t index = 0; index < net->parameter_count; index++) {
        const parameter *each = &net->parameters[index];
        uint64_t stream = random_stream(seed, RANDOM_WEIGHTS, index);
        for (size_t i = 0; each->at.slot == SLOT_WEIGHTS && i < each->at.length; i++)
            weights[each->at.offset + i] = starting_value(each, stream, i);
    }
}
