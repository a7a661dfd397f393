/* A net as a safetensors file: the length of a JSON header, the header, and then each tensor's float32 bytes. */
#include "base/json.h"
#include "base/memory.h"
#include "nets/backbone/resnet.h"
#include "nets/net.h"
#include "nets/tensor_file.h"

#include <stdlib.h>
#include <string.h>

/* Of what the tensors and metadata mean. */
static const char net_version[] = "1";

static json_t *describe_design(context *ctx, const net *model) {
    const sample_shape sample = model->shape.sample;
    buffer text = {.ctx = ctx};
    layers_write(&model->design, &text);
    json_t *metadata =
        json_pack("{ss ss ss}", "format", "pt", "snug_version", net_version, "layers", buffer_text(&text));
    if (sample.positions)
        json_put(ctx, metadata, sample.side ? "image_size" : "window",
                 json_string(format_phrase("%zu", sample.side ? sample.side : sample.positions).text));
    buffer_free(&text);
    return metadata;
}

static json_t *shape_of(const parameter *each) {
    const json_int_t rows = (json_int_t)each->rows, columns = (json_int_t)each->columns;
    const json_int_t size = (json_int_t)each->filter_size;
    return size      ? json_pack("[IIII]", rows, columns, size, size)
           : columns ? json_pack("[II]", rows, columns)
                     : json_pack("[I]", rows);
}

/* Where the file's `index`th value is held. */
static size_t held_at(const parameter *each, size_t index) {
    const size_t taps = each->filter_size * each->filter_size;
    if (taps == 0)
        return each->at.offset + index;
    const size_t tap = index % taps, column = index / taps % each->columns, row = index / taps / each->columns;
    return each->at.offset + (tap * each->columns + column) * each->rows + row;
}

static void write_tensor(const net *model, const parameter *each, buffer *out) {
    char *to = buffer_room(out, each->at.length * sizeof(float));
    for (size_t i = 0; to && i < each->at.length; i++)
        memcpy(to + i * sizeof(float), model->values[each->at.slot] + held_at(each, i), sizeof(float));
    out->length += to ? each->at.length * sizeof(float) : 0;
}

bool net_write(const net *model, buffer *out) {
    context *ctx = out->ctx;
    const graph *layers = &model->layers;
    json_t *header = json_object();
    json_put(ctx, header, TENSOR_METADATA, describe_design(ctx, model));
    size_t offset = 0;
    for (const parameter *each = layers->parameters; each < layers->parameters + layers->parameter_count; each++) {
        size_t end = offset + each->at.length * sizeof(float);
        json_put(ctx, header, each->name,
                 json_pack("{ss so s[II]}", "dtype", "F32", "shape", shape_of(each), "data_offsets", (json_int_t)offset,
                           (json_int_t)end));
        offset = end;
    }
    if (succeeded(ctx) && tensor_file_write_header(header, out)) {
        buffer_room(out, offset);
        for (const parameter *each = layers->parameters; each < layers->parameters + layers->parameter_count; each++)
            write_tensor(model, each, out);
    }
    json_decref(header);
    return succeeded(ctx);
}

static size_t size_in(const json_t *entry, const char *key, size_t position) {
    json_int_t value = json_integer_value(json_array_get(json_object_get(entry, key), position));
    return value > 0 ? (size_t)value : 0;
}

/* Close it even after a failure. */
static bool open_tensors(context *ctx, slice bytes, tensor_file *out) {
    TRY(tensor_file_of_bytes(ctx, bytes, out));
    return text_equal(tensor_file_metadata(out, "snug_version"), net_version) ||
           fail(ctx, SNUG_BAD_INPUT, "it is not a net that this snug knows");
}

static bool has_tensor(const tensor_file *file, const parameter *each) {
    const json_t *entry = json_object_get(file->header, each->name);
    return text_equal(json_text_at(entry, "dtype"), "F32") && size_in(entry, "shape", 0) == each->rows &&
           size_in(entry, "shape", 1) == each->columns && size_in(entry, "shape", 2) == each->filter_size &&
           size_in(entry, "shape", 3) == each->filter_size;
}

static bool read_tensor(context *ctx, const tensor_file *file, const parameter *each, net *out) {
    const json_t *entry = json_object_get(file->header, each->name);
    size_t begin = size_in(entry, "data_offsets", 0), end = size_in(entry, "data_offsets", 1);
    if (!has_tensor(file, each))
        return fail(ctx, SNUG_BAD_INPUT, "its tensor %s is missing, or does not suit this run's features and classes",
                    each->name);
    if (end > file->data_bytes || begin > end || end - begin != each->at.length * sizeof(float))
        return fail(ctx, SNUG_BAD_INPUT, "it is cut short, or misplaces its tensor %s", each->name);
    for (size_t i = 0; i < each->at.length; i++)
        memcpy(out->values[each->at.slot] + held_at(each, i),
               file->bytes + file->data_offset + begin + i * sizeof(float), sizeof(float));
    return true;
}

static bool check_values(context *ctx, const net *model) {
    const graph *layers = &model->layers;
    const float *positions = model->values[SLOT_CONSTANTS] + layers->number_table.offset;
    bool ok = net_is_finite(model);
    for (size_t i = 0; ok && i < layers->number_count + layers->flag_count; i++)
        ok = positions[i] >= 0 && positions[i] < (float)layers->feature_count;
    return ok || fail(ctx, SNUG_BAD_INPUT, "it holds a weight that is not finite, or a column out of range");
}

static sample_shape read_sample_shape(const json_t *header) {
    const json_t *metadata = json_object_get(header, TENSOR_METADATA);
    const size_t side = size_min(WIDEST_LAYER, strtoul(json_text_at(metadata, "image_size"), NULL, 10)),
                 window = size_min(WIDEST_LAYER, strtoul(json_text_at(metadata, "window"), NULL, 10));
    return (sample_shape){.positions = side ? side * side : window,
                          .channels =
                              size_min(WIDEST_LAYER, size_in(json_object_get(header, "sample_mean"), "shape", 0)),
                          .side = side};
}

bool net_read(context *ctx, slice bytes, const dataset_shape *shape, const device_options *where, net *out) {
    tensor_file file;
    dataset_shape whole = *shape;
    *out = (net){.where = *where};
    bool ok = open_tensors(ctx, bytes, &file);
    whole.sample = read_sample_shape(file.header);
    ok = ok && layers_read(ctx, tensor_file_metadata(&file, "layers"), &out->design) &&
         net_build(ctx, out, &whole,
                   size_min(shape->width, size_in(json_object_get(file.header, "gap_columns"), "shape", 0)));
    for (size_t i = 0; ok && i < out->layers.parameter_count; i++)
        ok = read_tensor(ctx, &file, &out->layers.parameters[i], out);
    tensor_file_close(&file);
    return ok && check_values(ctx, out);
}

/* Whether the file has a backbone's filter as a fixed convolution's, with its batch norm folded in. */
static bool has_folded_filter(const tensor_file *file, const parameter *each) {
    if (!is_resnet_filter(each))
        return false;
    const int stem = (int)(strlen(each->name) - strlen("weight"));
    return json_object_get(file->header, format_phrase("%.*sbias", stem, each->name).text) != NULL;
}

/* The later layers learnt from what those stages had become, so they cannot go back to the backbone's own weights. */
static bool check_tuned_stages(context *ctx, const tensor_file *file, const graph *layers) {
    for (const parameter *each = layers->parameters; each < layers->parameters + layers->parameter_count; each++)
        if (is_resnet_filter(each) && each->at.slot == SLOT_CONSTANTS && has_tensor(file, each) &&
            !has_folded_filter(file, each))
            return fail(ctx, SNUG_BAD_INPUT,
                        "it tuned more stages of its backbone; give at least that run's fine_tune");
    return true;
}

/* A body that is taken whole keeps the scaling of its samples too. The columns' and the target's are this table's. */
bool net_adopt(context *ctx, net *model, slice bytes, size_t *leading_floats) {
    const graph *layers = &model->layers;
    const parameter *first = layers->parameters, *end = first + layers->parameter_count;
    tensor_file file;
    phrase others = {{0}};
    size_t taken = 0;
    bool ok = open_tensors(ctx, bytes, &file) && check_tuned_stages(ctx, &file, layers);
    *leading_floats = layers->floats[SLOT_WEIGHTS];
    for (const parameter *each = first; ok && each < end; each++) {
        if (each->at.slot == SLOT_WEIGHTS && has_tensor(&file, each) && !has_folded_filter(&file, each)) {
            ok = read_tensor(ctx, &file, each, model);
            taken++;
        } else if (each->at.slot == SLOT_WEIGHTS) {
            *leading_floats = size_min(*leading_floats, each->at.offset);
            if (!starts_with(each->name, RESNET_PREFIX)) /* which keeps its pretrained weights */
                others = format_phrase("%s%s%s", others.text, others.text[0] ? ", " : "", each->name);
        }
    }
    for (const parameter *each = first; ok && *leading_floats >= layers->body_floats && each < end; each++)
        ok = !starts_with(each->name, "sample_") || !has_tensor(&file, each) || read_tensor(ctx, &file, each, model);
    tensor_file_close(&file);
    if (!ok)
        return fail_within(ctx, "cannot use the model of --init-from");
    if (taken == 0)
        return fail(ctx, SNUG_BAD_INPUT,
                    "the model of --init-from has no layer like this net's; give the same --model and sizes");
    if (others.text[0])
        notice(ctx, "--init-from has no weights of these shapes, so they start afresh: %s", others.text);
    return true;
}
