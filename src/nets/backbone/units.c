#include "nets/backbone/units.h"

#include "base/files.h"
#include "base/memory.h"
#include "base/pool.h"
#include "table/image/info.h"

#include <math.h>
#include <string.h>

enum { NORM_GAIN, NORM_BIAS, NORM_MEAN, NORM_VARIANCE, NORM_TENSORS };

/* Filters are read for this many outputs at a time, which is a cache line of the graph's layout. */
enum { OUTPUTS_AT_ONCE = 16, WIDEST_STEM = 1024 };

static const char *const norm_endings[NORM_TENSORS] = {"weight", "bias", "running_mean", "running_var"};
static const double NORM_EPSILON = 1e-5;

typedef struct unit {
    const parameter *filter; /* in the graph; after it come its bias, or its scale and its shift */
    stored_tensor weights, norm[NORM_TENSORS];
} unit;

/* conv2.weight's norm is bn2, and downsample.0.weight's is downsample.1. */
static phrase norm_name(const char *filter, const char *ending) {
    const char *last = strstr(filter, "conv");
    if (last)
        return format_phrase("%.*sbn%c.%s", (int)(last - filter), filter, last[strlen("conv")], ending);
    return format_phrase("%.*s1.%s", (int)(strlen(filter) - strlen("0.weight")), filter, ending);
}

static bool find_unit(context *ctx, const tensor_file *file, const parameter *filter, unit *out) {
    const char *name = filter->name + strlen(RESNET_PREFIX);
    const tensor_shape filters = {.rank = 4,
                                  .sizes = {filter->rows, filter->columns, filter->filter_size, filter->filter_size}};
    const tensor_shape channels = {.rank = 1, .sizes = {filter->rows}};
    out->filter = filter;
    TRY(tensor_file_find(ctx, file, name, filters, &out->weights));
    for (size_t i = 0; i < NORM_TENSORS; i++)
        TRY(tensor_file_find(ctx, file, norm_name(name, norm_endings[i]).text, channels, &out->norm[i]));
    return true;
}

/* The whole ResNet, for its parameters. Free `out` even after a failure. */
static bool list_units(context *ctx, resnet_shape shape, graph *out) {
    *out = (graph){0};
    resnet_add(ctx, out, graph_samples(ctx, out, 1, IMAGE_CHANNELS, 1), shape, RESNET_STAGES);
    return succeeded(ctx);
}

static size_t count_blocks(const tensor_file *file, size_t stage) {
    size_t count = 0;
    while (json_object_get(file->header, format_phrase("layer%zu.%zu.conv1.weight", stage, count).text))
        count++;
    return count;
}

static bool find_depth(context *ctx, const tensor_file *file, size_t *out) {
    static const size_t depths[] = {18, 34, 50};
    const bool bottlenecks = json_object_get(file->header, "layer1.0.conv3.weight") != NULL;
    const size_t blocks[RESNET_STAGES] = {0, count_blocks(file, 1), count_blocks(file, 2), count_blocks(file, 3),
                                          count_blocks(file, 4)};
    for (size_t i = 0; i < COUNT_OF(depths); i++) {
        const resnet_shape shape = {.depth = *out = depths[i]};
        bool same = bottlenecks == resnet_has_bottlenecks(shape);
        for (size_t stage = 1; stage < RESNET_STAGES; stage++)
            same = same && blocks[stage] == resnet_blocks(shape, stage);
        if (same)
            return true;
    }
    const size_t layers = 2 + (bottlenecks ? 3 : 2) * (blocks[1] + blocks[2] + blocks[3] + blocks[4]);
    return fail(ctx, SNUG_BAD_INPUT,
                "its tensors are those of a ResNet-%zu, with %zu, %zu, %zu and %zu blocks, or some are missing; snug "
                "runs only ResNet-18, 34 and 50",
                layers, blocks[1], blocks[2], blocks[3], blocks[4]);
}

/* Any of the file's tensors that is not among `known`, a classifier's or a norm's counter; or NULL. */
static const char *find_stranger(const tensor_file *file, const json_t *known) {
    const char *name;
    json_t *entry;
    json_object_foreach(file->header, name, entry) {
        if (!json_object_get(known, name) && !text_equal(name, TENSOR_METADATA) && !starts_with(name, "fc.") &&
            !ends_with_folded(name, ".num_batches_tracked"))
            return name;
    }
    return NULL;
}

static bool check_tensors(context *ctx, const tensor_file *file, resnet_shape shape) {
    graph layers;
    json_t *known = json_object();
    bool ok = list_units(ctx, shape, &layers);
    for (size_t i = 0; ok && i < layers.parameter_count; i++) {
        unit each;
        if (!is_resnet_filter(&layers.parameters[i]))
            continue;
        ok = find_unit(ctx, file, &layers.parameters[i], &each) &&
             json_put(ctx, known, each.weights.name.text, json_true());
        for (size_t j = 0; ok && j < NORM_TENSORS; j++)
            ok = json_put(ctx, known, each.norm[j].name.text, json_true());
    }
    const char *stranger = ok ? find_stranger(file, known) : NULL;
    if (stranger)
        ok = fail(ctx, SNUG_BAD_INPUT, "it has a further tensor, %.100s", stranger);
    json_decref(known);
    graph_free(&layers);
    return ok || fail_within(ctx, format_phrase("it is not a whole, plain ResNet-%zu", shape.depth).text);
}

bool units_recognise(context *ctx, const tensor_file *file, size_t depth, resnet_shape *out) {
    const json_t *stem = json_object_get(json_object_get(file->header, "conv1.weight"), "shape");
    const json_int_t width = json_integer_value(json_array_get(stem, 0));
    if (!depth && (!stem || count_blocks(file, 1) == 0)) {
        const char *example = find_stranger(file, NULL);
        return fail(
            ctx, SNUG_BAD_INPUT,
            "its architecture is unknown: it has %s%.100s, and snug runs only timm's ResNet-18, 34 and 50, which "
            "start with conv1.weight and layer1.0.conv1.weight",
            example ? "tensors such as " : "no layers", example ? example : "");
    }
    *out = (resnet_shape){.depth = depth,
                          .width = width >= 1 && width <= WIDEST_STEM ? (size_t)width : RESNET_USUAL_WIDTH};
    if (!depth)
        TRY(find_depth(ctx, file, &out->depth));
    return check_tensors(ctx, file, *out);
}

/* Some outputs of one unit, with their batch norm as a scale and a shift. */
typedef struct unit_piece {
    range outputs;
    size_t taps, length; /* of one output's filter */
    float *filters;      /* [outputs, inputs, taps] */
    float scales[OUTPUTS_AT_ONCE], shifts[OUTPUTS_AT_ONCE];
} unit_piece;

static bool read_piece(context *ctx, const tensor_file *file, const unit *from, unit_piece *piece) {
    const size_t first = piece->outputs.begin, count = piece->outputs.end - first;
    float norm[NORM_TENSORS][OUTPUTS_AT_ONCE];
    for (size_t i = 0; i < NORM_TENSORS; i++)
        TRY(tensor_file_read(ctx, file, &from->norm[i], first, count, norm[i]));
    for (size_t j = 0; j < count; j++) {
        if (norm[NORM_VARIANCE][j] < 0)
            return fail(ctx, SNUG_BAD_INPUT, "it is damaged: its tensor %s holds a negative variance",
                        from->norm[NORM_VARIANCE].name.text);
        const double scale = norm[NORM_GAIN][j] / sqrt(norm[NORM_VARIANCE][j] + NORM_EPSILON);
        piece->scales[j] = (float)scale;
        piece->shifts[j] = (float)(norm[NORM_BIAS][j] - norm[NORM_MEAN][j] * scale);
    }
    return tensor_file_read(ctx, file, &from->weights, first * piece->length, count * piece->length, piece->filters);
}

/* A fixed convolution takes the scales into its filters, and the shifts as its bias. */
static void store_piece(const unit_piece *piece, const parameter *filter, float *const *values) {
    const size_t first = piece->outputs.begin, count = piece->outputs.end - first;
    const bool fixed = filter->at.slot == SLOT_CONSTANTS;
    float *held = values[filter->at.slot];
    for (size_t tap = 0; tap < piece->taps; tap++) {
        for (size_t input = 0; input < filter->columns; input++) {
            float *to = held + filter->at.offset + (tap * filter->columns + input) * filter->rows + first;
            for (size_t j = 0; j < count; j++)
                to[j] = piece->filters[j * piece->length + input * piece->taps + tap] * (fixed ? piece->scales[j] : 1);
        }
    }
    if (!fixed)
        memcpy(held + filter[1].at.offset + first, piece->scales, count * sizeof(float));
    memcpy(held + filter[fixed ? 1 : 2].at.offset + first, piece->shifts, count * sizeof(float));
}

static uint32_t sum_piece(const unit_piece *piece, uint32_t sum) {
    const size_t bytes = (piece->outputs.end - piece->outputs.begin) * sizeof(float);
    sum = checksum(sum, piece->filters, bytes * piece->length);
    sum = checksum(sum, piece->scales, bytes);
    return checksum(sum, piece->shifts, bytes);
}

/* One of `values` and `sum` is NULL. */
static bool read_unit(context *ctx, const tensor_file *file, const parameter *filter, float *const *values,
                      uint32_t *sum) {
    unit from;
    TRY(find_unit(ctx, file, filter, &from));
    unit_piece piece = {.taps = filter->filter_size * filter->filter_size, .length = filter->at.length / filter->rows};
    bool ok = keep_going(ctx) && resize(ctx, &piece.filters, OUTPUTS_AT_ONCE * piece.length, sizeof(float));
    for (size_t i = 0; ok && i < divide_up(filter->rows, OUTPUTS_AT_ONCE); i++) {
        piece.outputs = range_chunk(filter->rows, OUTPUTS_AT_ONCE, i);
        ok = read_piece(ctx, file, &from, &piece);
        if (ok && values)
            store_piece(&piece, filter, values);
        if (ok && sum)
            *sum = sum_piece(&piece, *sum);
    }
    release(piece.filters);
    return ok;
}

bool units_load(context *ctx, const tensor_file *file, const graph *layers, float *const *values) {
    for (size_t i = 0; i < layers->parameter_count; i++)
        TRY(!is_resnet_filter(&layers->parameters[i]) || read_unit(ctx, file, &layers->parameters[i], values, NULL));
    return true;
}

bool units_check(context *ctx, const tensor_file *file, resnet_shape shape, uint32_t *sum) {
    graph layers;
    bool ok = list_units(ctx, shape, &layers);
    for (size_t i = 0; ok && i < layers.parameter_count; i++)
        ok = !is_resnet_filter(&layers.parameters[i]) || read_unit(ctx, file, &layers.parameters[i], NULL, sum);
    graph_free(&layers);
    return ok;
}
