/* A net as a safetensors file: the length of a JSON header, the header, and then each tensor's float32 bytes. */
#include "base/json.h"
#include "base/memory.h"
#include "nets/net.h"

#include <string.h>

/* Of what the tensors and metadata mean. */
static const char net_version[] = "1";

static json_t *describe_design(context *ctx, const mlp_design *design) {
    buffer widths = {.ctx = ctx};
    for (size_t i = 0; i < design->layers; i++)
        buffer_format(&widths, "%s%zu", i ? "," : "", design->widths[i]);
    json_t *metadata =
        json_pack("{ss ss ss ss ss ss}", "format", "pt", "snug_model", "mlp", "snug_version", net_version, "hidden",
                  buffer_text(&widths), "layer_norm", design->layer_norm ? "true" : "false", "residual",
                  design->residual ? "true" : "false");
    buffer_free(&widths);
    return metadata;
}

static json_t *shape_of(const parameter *each) {
    return each->columns ? json_pack("[II]", (json_int_t)each->rows, (json_int_t)each->columns)
                         : json_pack("[I]", (json_int_t)each->rows);
}

bool net_write(const net *model, buffer *out) {
    context *ctx = out->ctx;
    const graph *layers = &model->layers;
    json_t *header = json_object();
    json_put(ctx, header, "__metadata__", describe_design(ctx, &model->design));
    size_t offset = 0;
    for (const parameter *each = layers->parameters; each < layers->parameters + layers->parameter_count; each++) {
        size_t end = offset + each->at.length * sizeof(float);
        json_put(ctx, header, each->name,
                 json_pack("{ss so s[II]}", "dtype", "F32", "shape", shape_of(each), "data_offsets", (json_int_t)offset,
                           (json_int_t)end));
        offset = end;
    }
    buffer text = {.ctx = ctx};
    if (succeeded(ctx) && json_write(&text, header, JSON_COMPACT)) {
        buffer_add(&text, "       ", (8 - text.length % 8) % 8);
        uint64_t length = text.length;
        buffer_room(out, sizeof length + text.length + offset);
        buffer_add(out, (const char *)&length, sizeof length);
        buffer_add(out, text.bytes, text.length);
        for (const parameter *each = layers->parameters; each < layers->parameters + layers->parameter_count; each++)
            buffer_add(out, (const char *)(model->values[each->at.slot] + each->at.offset),
                       each->at.length * sizeof(float));
    }
    buffer_free(&text);
    json_decref(header);
    return succeeded(ctx);
}

static size_t size_in(const json_t *entry, const char *key, size_t position) {
    json_int_t value = json_integer_value(json_array_get(json_object_get(entry, key), position));
    return value > 0 ? (size_t)value : 0;
}

static bool read_tensor(context *ctx, const json_t *header, slice data, const parameter *each, float *values) {
    const json_t *entry = json_object_get(header, each->name);
    size_t begin = size_in(entry, "data_offsets", 0), end = size_in(entry, "data_offsets", 1);
    if (!text_equal(json_text_at(entry, "dtype"), "F32") || size_in(entry, "shape", 0) != each->rows ||
        size_in(entry, "shape", 1) != each->columns)
        return fail(ctx, SNUG_BAD_INPUT, "its tensor %s is missing, or does not suit this run's features and classes",
                    each->name);
    if (end > data.length || begin > end || end - begin != each->at.length * sizeof(float))
        return fail(ctx, SNUG_BAD_INPUT, "it is cut short, or misplaces its tensor %s", each->name);
    memcpy(values + each->at.offset, data.bytes + begin, end - begin);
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

static bool read_net(context *ctx, const json_t *header, slice data, const dataset_shape *shape,
                     const device_options *where, net *out) {
    const json_t *metadata = json_object_get(header, "__metadata__");
    if (!text_equal(json_text_at(metadata, "snug_model"), "mlp") ||
        !text_equal(json_text_at(metadata, "snug_version"), net_version))
        return fail(ctx, SNUG_BAD_INPUT, "it is not a net that this snug knows");
    mlp_design design = {.layer_norm = text_equal(json_text_at(metadata, "layer_norm"), "true"),
                         .residual = text_equal(json_text_at(metadata, "residual"), "true"),
                         .flag_count =
                             size_min(shape->width, size_in(json_object_get(header, "gap_columns"), "shape", 0))};
    bool ok =
        mlp_read_widths(ctx, json_text_at(metadata, "hidden"), &design) && net_new(ctx, &design, shape, where, out);
    for (size_t i = 0; ok && i < out->layers.parameter_count; i++) {
        const parameter *each = &out->layers.parameters[i];
        ok = read_tensor(ctx, header, data, each, out->values[each->at.slot]);
    }
    return ok && check_values(ctx, out);
}

bool net_read(context *ctx, slice bytes, const dataset_shape *shape, const device_options *where, net *out) {
    *out = (net){0};
    uint64_t length = 0;
    memcpy(&length, bytes.bytes, size_min(bytes.length, sizeof length));
    if (bytes.length < sizeof length || length > bytes.length - sizeof length)
        return fail(ctx, SNUG_BAD_INPUT, "it is cut short, or is not a safetensors file");
    slice text = {bytes.bytes + sizeof length, length},
          data = {text.bytes + length, bytes.length - sizeof length - length};
    json_t *header = json_parse(ctx, "its header", text);
    bool ok = header && read_net(ctx, header, data, shape, where, out);
    json_decref(header);
    return ok;
}
