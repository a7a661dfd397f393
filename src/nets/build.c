#include "nets/build.h"

#include <math.h>

enum { DEEPEST_SKIPS = 16, USUAL_HEADS = 4, USUAL_GROUPS = 8 };

/* Far beyond any memory, and far below where sizes would overflow. */
static const double MOST_CELLS = 0x1p44;

typedef struct builder {
    context *ctx;
    graph *net;
    const dataset_shape *shape;
    size_t flag_count;
    size_t latest; /* node */
    size_t skipped[DEEPEST_SKIPS], skip_count;
    size_t counts[LAYER_KIND_COUNT];
    bool joined;
    bool took_last; /* early, so the `last` that comes next has nothing to do */
    phrase place;
} builder;

static bool refuse(const builder *b, const char *why) {
    return fail(b->ctx, SNUG_BAD_INPUT, "%s %s", b->place.text, why);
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

static bool add_relu(builder *b) {
    if (!succeeded(b->ctx))
        return false;
    node *latest = &b->net->nodes[b->latest];
    if ((latest->kind != NODE_LINEAR && latest->kind != NODE_NORM) ||
        (b->skip_count && b->skipped[b->skip_count - 1] == b->latest))
        return refuse(b, "must come straight after a linear or a norm");
    latest->relu = true;
    return true;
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
    if (!begin_attention(b, each, format_phrase("%sself_attn.", name).text))
        return false;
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
    add_relu(b);
    add_dropout(b, each->options[OPTION_RATE]);
    add_linear(b, width, name, "linear2.");
    add_dropout(b, each->options[OPTION_RATE]);
    add_plain(b, NODE_ADD, input);
    return true;
}

/* An image of one pixel is not pooled further. */
static bool add_block(builder *b, const layer *each, size_t number) {
    const size_t width = option_or(each, OPTION_WIDTH, 0), side = graph_node(b->net, b->latest).side;
    size_t groups = USUAL_GROUPS;
    while (width % groups != 0)
        groups /= 2;
    groups = option_or(each, OPTION_GROUPS, groups);
    if (side == 0 || width % groups != 0)
        return refuse(b, side ? "needs a width that its groups divide"
                              : "needs an image, from --model cnn, and must come before mean or flatten");
    b->latest = graph_convolution(b->ctx, b->net, b->latest, width, format_phrase("convs.%zu.", number).text);
    b->latest = graph_group_norm(b->ctx, b->net, b->latest, groups, size_min(side, option_or(each, OPTION_POOL, 2)),
                                 format_phrase("conv_norms.%zu.", number).text);
    return true;
}

static bool add_skipped(builder *b) {
    if (b->skip_count == 0)
        return refuse(b, "has no skip before it");
    const size_t other = b->skipped[--b->skip_count];
    const node before = graph_node(b->net, other), after = graph_node(b->net, b->latest);
    if (before.positions != after.positions)
        return refuse(b, "needs the positions that its skip had, so no last, mean or pooling can lie between them");
    if (before.width != after.width)
        return refuse(b, format_phrase("needs the shape that its skip had, of width %zu, and has one of width %zu",
                                       before.width, after.width)
                             .text);
    add_plain(b, NODE_ADD, other);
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
    const size_t number = b->counts[each->kind]++;
    switch (each->kind) {
    case LAYER_LINEAR:
        add_linear(b, option_or(each, OPTION_WIDTH, 0), "layers.", format_phrase("%zu.", number).text);
        return true;
    case LAYER_NORM:
        b->latest = graph_norm(b->ctx, b->net, b->latest, format_phrase("norms.%zu.", number).text);
        return true;
    case LAYER_DROPOUT:
        add_dropout(b, each->options[OPTION_RATE]);
        return true;
    case LAYER_SKIP:
        if (b->skip_count == DEEPEST_SKIPS)
            return refuse(b, "is nested too deeply");
        b->skipped[b->skip_count++] = b->latest;
        return true;
    case LAYER_RELU:
        return add_relu(b);
    case LAYER_ADD:
        return add_skipped(b);
    case LAYER_CONV:
        return add_block(b, each, number);
    case LAYER_JOIN:
        return join_columns(b);
    default:
        return add_over_positions(b, each, number, last_is_next);
    }
}

bool graph_build(context *ctx, const layer_list *layers, const dataset_shape *shape, size_t flag_count, graph *out) {
    const sample_shape sample = shape->sample;
    *out = (graph){0};
    builder b = {ctx, out, shape, flag_count, .joined = sample.positions == 0};
    b.latest = b.joined ? graph_columns(ctx, out, shape->category_counts, shape->width, flag_count)
                        : graph_samples(ctx, out, sample.positions, sample.channels, sample.side);
    for (size_t i = 0; i < layers->count && succeeded(ctx); i++) {
        const layer *each = &layers->items[i];
        const node input = graph_node(out, b.latest);
        b.place = format_phrase("layer %zu, %s,", i + 1, layer_name(each->kind));
        if ((double)node_cells(&input) * (double)option_or(each, OPTION_WIDTH, 1) > MOST_CELLS)
            fail(ctx, SNUG_DOES_NOT_FIT, "%s is too large for any machine", b.place.text);
        else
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
