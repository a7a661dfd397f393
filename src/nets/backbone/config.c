#include "nets/backbone/config.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_SIDE = 2048 };

static const double LEAST_CROP = 0.1, LEAST_SCALE = 1e-6, MOST_NUMBER = 1e6;

const backbone_input imagenet_input = {
    .side = 224, .framing = {.crop = 0.875}, .means = {0.485, 0.456, 0.406}, .scales = {0.229, 0.224, 0.225}};

/* Some of a config, with its name for messages. */
typedef struct section {
    context *ctx;
    const char *name;
    const json_t *values;
} section;

/* NULL if it is absent or null. */
static json_t *value_at(const section *from, const char *key) {
    json_t *value = json_object_get(from->values, key);
    return json_is_null(value) ? NULL : value;
}

static bool refuse(const section *from, const char *key, const char *wanted) {
    return fail(from->ctx, SNUG_BAD_INPUT, "%s: its %s must be %s", from->name, key, wanted);
}

/* transformers' configs name a class in a list, and lay their tensors out in another way. */
static bool read_architecture(const section *root, size_t *depth) {
    const char *named = json_text_at(root->values, "architecture");
    const char *foreign = json_string_value(json_array_get(json_object_get(root->values, "architectures"), 0));
    const phrase untagged = format_phrase("%.*s", (int)size_min(100, strcspn(named, ".")), named);
    if (is_one_of(untagged.text, "resnet18|resnet34|resnet50|tv_resnet34|tv_resnet50")) {
        *depth = strtoul(untagged.text + strlen(untagged.text) - 2, NULL, 10);
        return true;
    }
    const char *other = *named ? named : foreign ? foreign : json_text_at(root->values, "model_type");
    return !*other || fail(root->ctx, SNUG_BAD_INPUT,
                           "%s is for the architecture \"%.100s\", and snug runs only timm's resnet18, resnet34 and "
                           "resnet50, such as timm/resnet18.a1_in1k",
                           root->name, other);
}

/* Any but these would change the layers, and perhaps none of the tensors. */
static bool check_arguments(const section *root) {
    const char *key;
    json_t *value;
    json_object_foreach(value_at(root, "model_args"), key, value) {
        if (!is_one_of(key, "num_classes|drop_rate|drop_path_rate|drop_block_rate|zero_init_last"))
            return fail(root->ctx, SNUG_BAD_INPUT,
                        "%s changes the architecture by \"%.100s\" in model_args, and snug runs only plain ResNets",
                        root->name, key);
    }
    return true;
}

static bool read_side(const section *from, size_t *side) {
    json_t *size = value_at(from, "input_size");
    json_int_t channels = 0, height = 0, width = 0;
    if (!size)
        return true;
    if (json_unpack(size, "[III!]", &channels, &height, &width) != 0 || channels != IMAGE_CHANNELS || height != width ||
        height < 1 || height > LONGEST_SIDE)
        return refuse(from, "input_size",
                      format_phrase("[3, N, N], a square in colour, with N up to %d", LONGEST_SIDE).text);
    *side = (size_t)height;
    return true;
}

/* Of two words, the first of which is false. */
static bool read_choice(const section *from, const char *key, const char *no, const char *yes, bool *out) {
    const char *word = json_text_at(from->values, key);
    if (!value_at(from, key))
        return true;
    *out = text_equal(word, yes);
    return *out || text_equal(word, no) ||
           refuse(from, key, format_phrase("%s or %s, and is \"%.40s\"", no, yes, word).text);
}

static bool read_framing(const section *from, image_framing *out) {
    if (value_at(from, "crop_pct"))
        out->crop = json_number_at(from->values, "crop_pct");
    if (!(out->crop >= LEAST_CROP && out->crop <= 1))
        return refuse(from, "crop_pct", format_phrase("from %g to 1", LEAST_CROP).text);
    TRY(read_choice(from, "interpolation", "bilinear", "bicubic", &out->bicubic));
    return read_choice(from, "crop_mode", "center", "squash", &out->squashed);
}

static bool read_channels(const section *from, const char *key, double least, double *out) {
    json_t *values = value_at(from, key);
    bool ok = !values || json_unpack(values, "[FFF!]", &out[0], &out[1], &out[2]) == 0;
    for (size_t i = 0; i < IMAGE_CHANNELS; i++)
        ok = ok && out[i] >= least && out[i] <= MOST_NUMBER;
    return ok || refuse(from, key, format_phrase("three numbers, each from %g to %g", least, MOST_NUMBER).text);
}

/* Older configs have these keys at the top. */
static bool read_input(const section *root, backbone_input *out) {
    const json_t *inner = value_at(root, "pretrained_cfg");
    const section from = {.ctx = root->ctx, .name = root->name, .values = inner ? inner : root->values};
    if (!json_is_object(from.values))
        return refuse(root, "pretrained_cfg", "an object");
    out->configured = value_at(&from, "input_size") || value_at(&from, "mean") || value_at(&from, "crop_pct");
    TRY(read_side(&from, &out->side));
    TRY(read_framing(&from, &out->framing));
    TRY(read_channels(&from, "mean", -MOST_NUMBER, out->means));
    return read_channels(&from, "std", LEAST_SCALE, out->scales);
}

bool backbone_config_read(context *ctx, const char *name, slice text, size_t *depth, backbone_input *input) {
    json_t *values = json_parse(ctx, name, text);
    const section root = {.ctx = ctx, .name = name, .values = values};
    *depth = 0;
    *input = imagenet_input;
    const bool ok = values && (json_is_object(values) || fail(ctx, SNUG_BAD_INPUT, "%s is not a JSON object", name)) &&
                    read_architecture(&root, depth) && check_arguments(&root) && read_input(&root, input);
    json_decref(values);
    return ok;
}

bool backbone_config_write(buffer *out, size_t depth, const backbone_input *input) {
    const double *means = input->means, *scales = input->scales;
    json_t *values =
        json_pack("{ss s{s[iii] ss sf ss s[fff] s[fff]}}", "architecture", format_phrase("resnet%zu", depth).text,
                  "pretrained_cfg", "input_size", IMAGE_CHANNELS, (int)input->side, (int)input->side, "interpolation",
                  input->framing.bicubic ? "bicubic" : "bilinear", "crop_pct", input->framing.crop, "crop_mode",
                  input->framing.squashed ? "squash" : "center", "mean", means[0], means[1], means[2], "std", scales[0],
                  scales[1], scales[2]);
    const bool ok = values ? json_write(out, values, JSON_COMPACT | JSON_REAL_PRECISION(17)) : fail_memory(out->ctx);
    json_decref(values);
    return ok;
}
