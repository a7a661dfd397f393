#include "nets/build.h"

#include "nets/backbone/resnet.h"
#include "table/image/info.h"

#include <math.h>

enum { DEEPEST_SKIPS = 16, USUAL_HEADS = 4, USUAL_GROUPS = 8, USUAL_FILTER_SIZE = 3, USUAL_POOL_SIZE = 2 };

static const float PRETRAINED_PACE = 0.03F;
static const float USUAL_FREQUENCY = 2;

/* Far beyond any memory, and far below where sizes would overflow. */
static const double MOST_CELLS = 0x1p44;

/* A skip that has had no add yet. */
typedef struct open_skip {
    size_t waiting; /* the node that the skip saw, or after a shortcut, the end of the main path */
    bool has_shortcut;
} open_skip;

typedef struct builder {
    context *ctx;
    graph *net;
    const dataset_shape *shape;
    size_t flag_count;
    size_t latest; /* node */
    open_skip skips[DEEPEST_SKIPS];
    size_t skip_count;
    size_t counts[LAYER_KIND_COUNT];
    bool joined;
    bool took_last; /* early, so the `last` that comes next has nothing to do */
    phrase place;
} builder;

static bool refuse(const builder *b, const char *why) {
    return fail(b->ctx, SNUG_BAD_INPUT, "%s %s", b->place.text, why);
}

/* `size` counts cells or multiply-adds, for one row. */
static bool check_size(const builder *b, double size) {
    return size <= MOST_CELLS || fail(b->ctx, SNUG_DOES_NOT_FIT, "%s is too large for any machine", b->place.text);
}

static size_t option_or(const layer *each, layer_option option, size_t otherwise) {
    return isnan(each->options[option]) ? otherwise : (size_t)each->options[option];
}

static void add_plain(builder *b, node_kind kind, size_t second) {
    b->latest = graph_plain(b->ctx, b->net, (node){kind, .inputs = {b->latest, second}});
}

static void add_dropout(builder *b, double rate) {
    if (rate > 0)
        b->latest = graph_plain(b->ctx, b->net, (node){NODE_DROPOUT, .inputs = {b->latest}, .rate = (float)rate});
}

static void add_linear(builder *b, size_t width, const char *name, const char *ending) {
    b->latest = graph_linear(b->ctx, b->net, b->latest, width, format_phrase("%s%s", name, ending).text);
}

/* A ReLU of a ReLU changes nothing. */
static void add_activation(builder *b, activation_kind kind) {
    const node input = graph_node(b->net, b->latest);
    if (kind != ACTIVATION_RELU || !node_is_relu(&input))
        b->latest = graph_plain(b->ctx, b->net, (node){NODE_ACTIVATION, .inputs = {b->latest}, .activation = kind});
}

/* Up to the product that follows it. */
static bool begin_attention(builder *b, const layer *each, const char *name) {
    const size_t width = graph_node(b->net, b->latest).width, heads = option_or(each, OPTION_HEADS, USUAL_HEADS);
    if (width % heads != 0 || width / heads > WIDEST_HEAD)
        return refuse(
            b, format_phrase(
                   "needs a width that its %zu heads divide, into at most %d each, and has %zu; change hidden or heads",
                   heads, WIDEST_HEAD, width)
                   .text);
    add_linear(b, 3 * width, name, "in_proj_");
    b->latest = graph_plain(b->ctx, b->net, (node){NODE_ATTENTION, .inputs = {b->latest}, .count = heads});
    return true;
}

/* PyTorch's TransformerEncoderLayer with norm_first. After its attention, no position affects another; so if only the
 * last is wanted, the rest are dropped there. */
static bool add_encoder(builder *b, const layer *each, const char *name, bool only_last) {
    const size_t width = graph_node(b->net, b->latest).width;
    size_t input = b->latest;
    b->latest = graph_norm(b->ctx, b->net, input, format_phrase("%snorm1.", name).text);
    TRY(begin_attention(b, each, format_phrase("%sself_attn.", name).text));
    b->took_last = only_last;
    if (only_last) {
        input = graph_plain(b->ctx, b->net, (node){NODE_LAST, .inputs = {input}});
        add_plain(b, NODE_LAST, 0);
    }
    add_linear(b, width, name, "self_attn.out_proj.");
    add_dropout(b, each->options[OPTION_RATE]);
    add_plain(b, NODE_ADD, input);
    input = b->latest;
    b->latest = graph_norm(b->ctx, b->net, input, format_phrase("%snorm2.", name).text);
    add_linear(b, option_or(each, OPTION_FEEDFORWARD, 4 * width), name, "linear1.");
    add_activation(b, ACTIVATION_RELU);
    add_dropout(b, each->options[OPTION_RATE]);
    add_linear(b, width, name, "linear2.");
    add_dropout(b, each->options[OPTION_RATE]);
    add_plain(b, NODE_ADD, input);
    return true;
}

/* That the window fits the latest image, and that sliding it, at `tap_work` a tap, is within reason. */
static bool check_window(const builder *b, sliding_window window, double tap_work) {
    const node input = graph_node(b->net, b->latest);
    const size_t padded_side = input.side + 2 * window.padding;
    if (window.size > padded_side)
        return refuse(b, format_phrase("has a size of %zu, and its image's side is only %zu with the padding; use a "
                                       "larger image_size, or fewer strides and poolings before it",
                                       window.size, padded_side)
                             .text);
    const double line_taps = (double)slid_side(input.side, window) * (double)window.size;
    return check_size(b, (double)padded_side * (double)padded_side * (double)input.width) &&
           check_size(b, line_taps * line_taps * tap_work);
}

static bool add_convolution(builder *b, size_t width, sliding_window window, const char *name) {
    TRY(check_window(b, window, (double)graph_node(b->net, b->latest).width * (double)width));
    b->latest = graph_convolution(b->ctx, b->net, b->latest, width, window, name);
    return succeeded(b->ctx);
}

/* Left alone, the padding of an odd size keeps the side. */
static bool add_conv2d(builder *b, const layer *each, const char *name) {
    const size_t size = option_or(each, OPTION_SIZE, USUAL_FILTER_SIZE);
    const sliding_window window = {.size = size,
                                   .stride = option_or(each, OPTION_STRIDE, 1),
                                   .padding = option_or(each, OPTION_PADDING, size % 2 ? size / 2 : 0)};
    TRY(add_convolution(b, option_or(each, OPTION_WIDTH, 0), window, name));
    if (option_or(each, OPTION_BIAS, 0))
        b->latest = graph_convolution_bias(b->ctx, b->net, b->latest, name);
    return true;
}

static bool add_group_norm(builder *b, const layer *each, const char *name) {
    const size_t width = graph_node(b->net, b->latest).width;
    size_t groups = USUAL_GROUPS;
    while (width % groups != 0)
        groups /= 2;
    groups = option_or(each, OPTION_GROUPS, groups);
    if (width % groups != 0)
        return refuse(
            b, format_phrase("needs a width that its groups divide, and %zu do not divide %zu", groups, width).text);
    b->latest = graph_group_norm(b->ctx, b->net, b->latest, groups, name);
    return succeeded(b->ctx);
}

static bool add_pooling(builder *b, node_kind kind, sliding_window window) {
    if (window.padding > window.size / 2)
        return refuse(
            b, format_phrase("has a padding of %zu, which is over half of its size, %zu", window.padding, window.size)
                   .text);
    TRY(check_window(b, window, (double)graph_node(b->net, b->latest).width));
    b->latest = graph_plain(b->ctx, b->net, (node){kind, .inputs = {b->latest}, .window = window});
    return true;
}

/* An image of one pixel is not pooled further. */
static bool add_block(builder *b, const layer *each, size_t number) {
    const sliding_window filter = {.size = 3, .stride = 1, .padding = 1}, halving = {.size = 2, .stride = 2};
    TRY(add_convolution(b, option_or(each, OPTION_WIDTH, 0), filter, format_phrase("convs.%zu.", number).text));
    TRY(add_group_norm(b, each, format_phrase("conv_norms.%zu.", number).text));
    add_activation(b, ACTIVATION_RELU);
    if (option_or(each, OPTION_POOL, 2) == 1 || graph_node(b->net, b->latest).side < 2)
        return true;
    return add_pooling(b, NODE_MAX_POOL, halving);
}

/* Pretrained weights take far smaller steps than new ones. */
static bool add_resnet(builder *b, const layer *each) {
    const resnet_shape shape = {.depth = option_or(each, OPTION_DEPTH, 0),
                                .width = option_or(each, OPTION_STEM, RESNET_USUAL_WIDTH)};
    const node image = graph_node(b->net, b->latest);
    if (b->latest > 0 || image.side == 0 || image.width != IMAGE_CHANNELS || !resnet_has_depth(shape.depth))
        return refuse(b, "must be the first layer of --model cnn, with a depth of 18, 34 or 50");
    const size_t first_tuned = RESNET_STAGES - option_or(each, OPTION_STAGES, 1);
    b->latest = resnet_add(b->ctx, b->net, b->latest, shape, first_tuned);
    for (parameter *added = b->net->parameters; added < b->net->parameters + b->net->parameter_count; added++)
        if (added->at.slot == SLOT_WEIGHTS)
            added->manner = (learning_manner){.pace = PRETRAINED_PACE, .decay = 1};
    return succeeded(b->ctx);
}

static bool add_over_image(builder *b, const layer *each, size_t number) {
    const phrase name = format_phrase("%ss.%zu.", layer_name(each->kind), number);
    if (graph_node(b->net, b->latest).side == 0)
        return refuse(b, "needs an image, from --model cnn, and must come before mean or flatten");
    if (each->kind == LAYER_CONV)
        return add_block(b, each, number);
    if (each->kind == LAYER_CONV2D)
        return add_conv2d(b, each, name.text);
    if (each->kind == LAYER_GROUPNORM)
        return add_group_norm(b, each, name.text);
    const size_t size = option_or(each, OPTION_SIZE, USUAL_POOL_SIZE);
    const sliding_window window = {
        .size = size, .stride = option_or(each, OPTION_STRIDE, size), .padding = option_or(each, OPTION_PADDING, 0)};
    return add_pooling(b, each->kind == LAYER_MAXPOOL ? NODE_MAX_POOL : NODE_AVERAGE_POOL, window);
}

static bool begin_skip(builder *b) {
    if (b->skip_count == DEEPEST_SKIPS)
        return refuse(b, "is nested too deeply");
    b->skips[b->skip_count++] = (open_skip){.waiting = b->latest};
    return true;
}

/* The main path waits for the add, and the next layers start again from what the skip saw. */
static bool begin_shortcut(builder *b) {
    if (b->skip_count == 0)
        return refuse(b, "has no skip before it");
    open_skip *skip = &b->skips[b->skip_count - 1];
    if (skip->has_shortcut)
        return refuse(b, "is the second since its skip; put an add before it");
    const size_t start = skip->waiting;
    *skip = (open_skip){.waiting = b->latest, .has_shortcut = true};
    b->latest = start;
    return true;
}

static phrase describe_shape(const node *each) {
    if (each->side)
        return format_phrase("%zu x %zu pixels of width %zu", each->side, each->side, each->width);
    if (each->positions)
        return format_phrase("%s of width %zu", format_counted(each->positions, "position").text, each->width);
    return format_phrase("one row of width %zu", each->width);
}

static bool add_skipped(builder *b) {
    if (b->skip_count == 0)
        return refuse(b, "has no skip before it");
    const open_skip skip = b->skips[--b->skip_count];
    const node before = graph_node(b->net, skip.waiting), after = graph_node(b->net, b->latest);
    if (before.positions != after.positions || before.width != after.width)
        return refuse(b, format_phrase("needs the shape that its %s, %s, and has %s%s",
                                       skip.has_shortcut ? "main path ended with" : "skip had",
                                       describe_shape(&before).text, describe_shape(&after).text,
                                       skip.has_shortcut ? "" : "; layers after a shortcut can reshape the skip's")
                             .text);
    add_plain(b, NODE_ADD, skip.waiting);
    return true;
}

static bool join_columns(builder *b) {
    if (b->joined)
        return refuse(b, "is for a window or an image, and only once; the columns are already there");
    if (graph_node(b->net, b->latest).positions)
        return refuse(b, "needs one row; put last, mean or flatten before it");
    b->joined = true;
    b->net->body_floats = b->net->floats[SLOT_WEIGHTS];
    const size_t columns = graph_columns(b->ctx, b->net, b->shape->category_counts, b->shape->width, b->flag_count);
    if (b->shape->width > 0)
        add_plain(b, NODE_JOIN, columns);
    return true;
}

static bool add_periodic(builder *b, const layer *each) {
    const double frequency = each->options[OPTION_FREQUENCY];
    if (b->shape->sample.positions || b->latest > 0)
        return refuse(b, "embeds a table's numbers, so it must be the first layer of --model mlp");
    b->latest =
        graph_periodic(b->ctx, b->net, b->latest, isnan(frequency) ? USUAL_FREQUENCY : (float)frequency, "periodic.");
    return true;
}

static bool add_over_positions(builder *b, const layer *each, size_t number, bool last_is_next) {
    const phrase name = format_phrase("%ss.%zu.", layer_name(each->kind), number);
    const size_t width = graph_node(b->net, b->latest).width;
    if (each->kind == LAYER_LAST && b->took_last) {
        b->took_last = false;
        return true;
    }
    if (graph_node(b->net, b->latest).positions == 0)
        return refuse(b, "needs a window or an image, from --model lstm, transformer or cnn, and must come before "
                         "last, mean or flatten");
    if (graph_node(b->net, b->latest).side &&
        (each->kind == LAYER_LSTM || each->kind == LAYER_ATTENTION || each->kind == LAYER_ENCODER))
        return refuse(b, "needs a window, from --model lstm or transformer, and not an image");
    if (each->kind == LAYER_ENCODER)
        return add_encoder(b, each, name.text, last_is_next);
    if (each->kind == LAYER_LSTM)
        b->latest = graph_lstm(b->ctx, b->net, b->latest, option_or(each, OPTION_WIDTH, 0), name.text);
    else if (each->kind == LAYER_POSITION)
        b->latest = graph_position(b->ctx, b->net, b->latest, name.text);
    else if (each->kind != LAYER_ATTENTION)
        add_plain(b, each->kind == LAYER_LAST ? NODE_LAST : each->kind == LAYER_MEAN ? NODE_MEAN : NODE_FLATTEN, 0);
    else if (begin_attention(b, each, name.text))
        add_linear(b, width, name.text, "out_proj.");
    return true;
}

static bool add_layer(builder *b, const layer *each, bool last_is_next) {
    static const activation_kind activations[LAYER_KIND_COUNT] = {[LAYER_RELU] = ACTIVATION_RELU,
                                                                  [LAYER_GELU] = ACTIVATION_GELU,
                                                                  [LAYER_SILU] = ACTIVATION_SILU,
                                                                  [LAYER_TANH] = ACTIVATION_TANH,
                                                                  [LAYER_SIGMOID] = ACTIVATION_SIGMOID};
    const size_t number = b->counts[each->kind]++;
    switch (each->kind) {
    case LAYER_LINEAR:
        add_linear(b, option_or(each, OPTION_WIDTH, 0), "layers.", format_phrase("%zu.", number).text);
        return true;
    case LAYER_NORM:
        b->latest = graph_norm(b->ctx, b->net, b->latest, format_phrase("norms.%zu.", number).text);
        return true;
    case LAYER_AFFINE:
        b->latest = graph_affine(b->ctx, b->net, b->latest, format_phrase("affines.%zu.", number).text);
        return true;
    case LAYER_RELU:
    case LAYER_GELU:
    case LAYER_SILU:
    case LAYER_TANH:
    case LAYER_SIGMOID:
        add_activation(b, activations[each->kind]);
        return true;
    case LAYER_DROPOUT:
        add_dropout(b, each->options[OPTION_RATE]);
        return true;
    case LAYER_SKIP:
        return begin_skip(b);
    case LAYER_SHORTCUT:
        return begin_shortcut(b);
    case LAYER_ADD:
        return add_skipped(b);
    case LAYER_CONV:
    case LAYER_CONV2D:
    case LAYER_GROUPNORM:
    case LAYER_MAXPOOL:
    case LAYER_AVGPOOL:
        return add_over_image(b, each, number);
    case LAYER_PERIODIC:
        return add_periodic(b, each);
    case LAYER_RESNET:
        return add_resnet(b, each);
    case LAYER_JOIN:
        return join_columns(b);
    default:
        return add_over_positions(b, each, number, last_is_next);
    }
}

bool graph_build(context *ctx, const layer_list *layers, const dataset_shape *shape, size_t flag_count, graph *out) {
    const sample_shape sample = shape->sample;
    *out = (graph){0};
    builder b = {.ctx = ctx, .net = out, .shape = shape, .flag_count = flag_count, .joined = sample.positions == 0};
    b.latest = b.joined ? graph_columns(ctx, out, shape->category_counts, shape->width, flag_count)
                        : graph_samples(ctx, out, sample.positions, sample.channels, sample.side);
    for (size_t i = 0; i < layers->count && succeeded(ctx); i++) {
        const layer *each = &layers->items[i];
        const node input = graph_node(out, b.latest);
        b.place = format_phrase("layer %zu, %s,", i + 1, layer_name(each->kind));
        if (check_size(&b, (double)node_cells(&input) * (double)option_or(each, OPTION_WIDTH, 1)))
            add_layer(&b, each, i + 1 < layers->count && each[1].kind == LAYER_LAST);
    }
    b.place = format_phrase("the head, after the last layer,");
    if (succeeded(ctx) && b.skip_count > 0)
        return fail(ctx, SNUG_BAD_INPUT, "a skip among the layers has no add after it");
    if (!succeeded(ctx) || (!b.joined && !join_columns(&b)))
        return false;
    out->body_floats = sample.positions ? out->body_floats : out->floats[SLOT_WEIGHTS];
    add_linear(&b, size_max(1, shape->class_count), "head.", "");
    return succeeded(ctx);
}
