#include "nets/backbone/resnet.h"

/* A bottleneck ends with this many times the channels that it works in. */
enum { EXPANSION = 4 };

bool resnet_has_depth(size_t depth) {
    return depth == 18 || depth == 34 || depth == 50;
}

size_t resnet_blocks(resnet_shape shape, size_t stage) {
    static const size_t deep_blocks[RESNET_STAGES] = {0, 3, 4, 6, 3};
    return shape.depth == 18 ? 2 : deep_blocks[stage];
}

bool resnet_has_bottlenecks(resnet_shape shape) {
    return shape.depth == 50;
}

size_t resnet_channels(resnet_shape shape, size_t stage) {
    return stage == 0 ? shape.width : (shape.width << (stage - 1)) * (resnet_has_bottlenecks(shape) ? EXPANSION : 1);
}

typedef struct stage_builder {
    context *ctx;
    graph *net;
    bool tuned;
    phrase block; /* the start of its parameters' names */
} stage_builder;

/* With padding that keeps the side, at a stride of 1. */
static node convolution_of(size_t input, size_t width, size_t size, size_t stride, bool relu) {
    return (node){.inputs = {input},
                  .width = width,
                  .window = {.size = size, .stride = stride, .padding = size / 2},
                  .relu = relu};
}

/* A convolution and its batch norm, as graph_fixed_convolution takes them. */
static size_t add_unit(const stage_builder *b, node made, const char *name) {
    const phrase whole = format_phrase(RESNET_PREFIX "%s%s.", b->block.text, name);
    if (!b->tuned)
        return graph_fixed_convolution(b->ctx, b->net, made, whole.text);
    size_t latest = graph_convolution(b->ctx, b->net, made.inputs[0], made.width, made.window, whole.text);
    if (succeeded(b->ctx))
        b->net->nodes[latest].by_winograd = true;
    latest = graph_affine(b->ctx, b->net, latest, format_phrase("%saffine.", whole.text).text);
    if (made.has_shortcut)
        latest = graph_plain(b->ctx, b->net, (node){NODE_ADD, .inputs = {latest, made.inputs[1]}});
    if (made.relu)
        latest =
            graph_plain(b->ctx, b->net, (node){NODE_ACTIVATION, .inputs = {latest}, .activation = ACTIVATION_RELU});
    return latest;
}

static size_t add_stem(const stage_builder *b, size_t input, size_t width) {
    const size_t wide = add_unit(b, convolution_of(input, width, 7, 2, true), "conv1");
    return graph_plain(b->ctx, b->net,
                       (node){NODE_MAX_POOL, .inputs = {wide}, .window = {.size = 3, .stride = 2, .padding = 1}});
}

/* A bottleneck strides in its 3 x 3 convolution, as torchvision's and timm's do. */
static size_t add_block(const stage_builder *b, size_t input, size_t width, size_t stride, bool bottleneck) {
    node last;
    if (bottleneck) {
        const size_t narrowed = add_unit(b, convolution_of(input, width / EXPANSION, 1, 1, true), "conv1");
        const size_t mixed = add_unit(b, convolution_of(narrowed, width / EXPANSION, 3, stride, true), "conv2");
        last = convolution_of(mixed, width, 1, 1, true);
    } else {
        const size_t mixed = add_unit(b, convolution_of(input, width, 3, stride, true), "conv1");
        last = convolution_of(mixed, width, 3, 1, true);
    }
    const bool reshapes = stride > 1 || graph_node(b->net, input).width != width;
    last.inputs[1] = reshapes ? add_unit(b, convolution_of(input, width, 1, stride, false), "downsample.0") : input;
    last.has_shortcut = true;
    return add_unit(b, last, bottleneck ? "conv3" : "conv2");
}

size_t resnet_add(context *ctx, graph *net, size_t input, resnet_shape shape, size_t first_tuned) {
    for (size_t stage = 0; stage < RESNET_STAGES; stage++) {
        stage_builder b = {.ctx = ctx, .net = net, .tuned = stage >= first_tuned};
        if (stage == 0)
            input = add_stem(&b, input, shape.width);
        for (size_t block = 0; stage > 0 && block < resnet_blocks(shape, stage); block++) {
            b.block = format_phrase("layer%zu.%zu.", stage, block);
            input = add_block(&b, input, resnet_channels(shape, stage), stage > 1 && block == 0 ? 2 : 1,
                              resnet_has_bottlenecks(shape));
        }
    }
    return input;
}
