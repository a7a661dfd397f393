#include "nets/designs.h"

#include "base/float_text.h"
#include "nets/backbone/backbone.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_WIDTHS = 128 };

typedef struct width_list {
    size_t items[MOST_WIDTHS], count;
} width_list;

static bool read_widths(context *ctx, const settings *settings, setting_id id, width_list *out) {
    static const char separators[] = "[](), ";
    const char *text = setting_text(settings, id);
    out->count = 0;
    for (const char *at = text_equal(text, "none") ? "" : text; *(at += strspn(at, separators));) {
        char *end;
        long width = strtol(at, &end, 10);
        if (width < 1 || width > WIDEST_LAYER || out->count == MOST_WIDTHS || !strchr(separators, *end))
            return fail(ctx, SNUG_BAD_INPUT,
                        "%s must be \"none\" or up to %d widths from 1 to %d, such as %s, not \"%s\"",
                        setting_table[id].name, MOST_WIDTHS, WIDEST_LAYER, setting_table[id].fallback, text);
        out->items[out->count++] = (size_t)width;
        at = end;
    }
    return true;
}

static bool has_own_list(const settings *settings) {
    const char *text = setting_text(settings, SET_LAYERS);
    return text && !strchr("0123456789-", *text);
}

static size_t count_layers(const settings *settings) {
    return setting_given(settings, SET_LAYERS)       ? strtoul(setting_text(settings, SET_LAYERS), NULL, 10)
           : setting_is(settings, SET_MODEL, "lstm") ? 2
                                                     : 4;
}

static size_t feedforward_width(const settings *settings) {
    return setting_given(settings, SET_FEEDFORWARD) ? setting_size(settings, SET_FEEDFORWARD)
                                                    : 4 * setting_size(settings, SET_WIDTH);
}

bool design_add_defaults(context *ctx, const settings *settings, json_t *values) {
    if (has_own_list(settings) || !is_one_of(setting_text(settings, SET_MODEL), "lstm|transformer"))
        return true;
    if (setting_is(settings, SET_MODEL, "transformer"))
        TRY(json_put(ctx, values, "feedforward", json_from_size(feedforward_width(settings))));
    return json_put(ctx, values, "layers", json_from_size(count_layers(settings)));
}

static void add_dropout(const settings *settings, buffer *out) {
    if (setting_number(settings, SET_DROPOUT) > 0)
        buffer_format(out, "dropout %s,", format_exact(setting_number(settings, SET_DROPOUT)).text);
}

static void write_perceptron(const settings *settings, setting_id id, buffer *out) {
    width_list widths;
    bool any_skips = false;
    const char *activation = setting_given(settings, SET_ACTIVATION) ? setting_text(settings, SET_ACTIVATION) : "relu";
    for (size_t i = 0; (i > 0 || read_widths(out->ctx, settings, id, &widths)) && i < widths.count; i++) {
        const bool skips = setting_on(settings, SET_RESIDUAL) && i > 0 && widths.items[i] == widths.items[i - 1];
        buffer_format(out, "%slinear %zu, %s%s,", skips ? "skip, " : "", widths.items[i],
                      setting_on(settings, SET_LAYER_NORM) ? "norm, " : "", activation);
        add_dropout(settings, out);
        buffer_add_text(out, skips ? "add," : "");
        any_skips = any_skips || skips;
    }
    if (setting_on(settings, SET_RESIDUAL) && !any_skips)
        fail(out->ctx, SNUG_BAD_INPUT,
             "residual joins neighbouring layers of one width, and hidden=%s has none; try hidden=128,128,128",
             setting_text(settings, id));
}

static void write_mlp(const settings *settings, buffer *out) {
    if (setting_on(settings, SET_NUMERIC_EMBEDDINGS))
        buffer_add_text(out, "periodic,");
    write_perceptron(settings, SET_HIDDEN, out);
}

static void write_lstm(const settings *settings, buffer *out) {
    const size_t width = setting_size(settings, SET_WIDTH), count = count_layers(settings);
    for (size_t i = 0; i < count; i++) {
        buffer_format(out, "lstm %zu, %s", width, i + 1 == count ? "last," : "");
        add_dropout(settings, out);
    }
    buffer_format(out, "join, linear %zu, relu", width);
}

static void write_transformer(const settings *settings, buffer *out) {
    const size_t width = setting_size(settings, SET_WIDTH);
    buffer_format(out, "linear %zu, position,", width);
    for (size_t i = 0; i < count_layers(settings); i++) {
        buffer_format(out, "encoder heads=%zu feedforward=%zu", setting_size(settings, SET_HEADS),
                      feedforward_width(settings));
        buffer_format(out, setting_number(settings, SET_DROPOUT) > 0 ? " rate=%s," : ",%.0s",
                      format_exact(setting_number(settings, SET_DROPOUT)).text);
    }
    buffer_format(out, "last, norm, join, linear %zu, relu", width);
}

static void write_cnn(const settings *settings, buffer *out) {
    width_list channels;
    const bool has_backbone = setting_given(settings, SET_BACKBONE);
    if (!has_backbone && read_widths(out->ctx, settings, SET_CHANNELS, &channels))
        for (size_t i = 0; i < channels.count; i++)
            buffer_format(out, "conv %zu,", channels.items[i]);
    if (!has_backbone || design_fine_tunes(settings)) {
        buffer_add_text(out, "mean,");
        add_dropout(settings, out);
        buffer_add_text(out, "join,");
    }
    write_perceptron(settings, SET_HEAD_WIDTHS, out);
}

/* Only --backbone has that layer's weights. */
static bool check_resnets(context *ctx, const layer_list *list, size_t allowed) {
    for (size_t i = allowed; i < list->count; i++)
        if (list->items[i].kind == LAYER_RESNET)
            return fail(ctx, SNUG_BAD_INPUT, "layers cannot list resnet; --backbone puts one before them");
    return true;
}

static bool check_sizes(context *ctx, const settings *settings) {
    static const setting_id sizes[] = {SET_HIDDEN,      SET_WIDTH,      SET_HEAD_WIDTHS,       SET_HEADS,
                                       SET_FEEDFORWARD, SET_CHANNELS,   SET_LAYER_NORM,        SET_RESIDUAL,
                                       SET_DROPOUT,     SET_ACTIVATION, SET_NUMERIC_EMBEDDINGS};
    const char *text = setting_text(settings, SET_LAYERS);
    for (size_t i = 0; has_own_list(settings) && i < COUNT_OF(sizes); i++)
        if (setting_given(settings, sizes[i]))
            return fail(ctx, SNUG_BAD_INPUT, "%s shapes the built-in model, and layers replaces that; give one of them",
                        setting_table[sizes[i]].name);
    if (!text || has_own_list(settings))
        return true;
    if (is_one_of(setting_text(settings, SET_MODEL), "mlp|cnn"))
        return fail(ctx, SNUG_BAD_INPUT,
                    "for --model %s, layers is a list such as \"linear 64, relu\"; for a depth, set %s",
                    setting_text(settings, SET_MODEL), setting_is(settings, SET_MODEL, "cnn") ? "channels" : "hidden");
    return (strspn(text, "0123456789") == strlen(text) && count_layers(settings) >= 1 &&
            count_layers(settings) <= MOST_WIDTHS) ||
           fail(ctx, SNUG_BAD_INPUT, "layers must be a whole number from 1 to %d, or a list of layers, not \"%s\"",
                MOST_WIDTHS, text);
}

bool design_layers(context *ctx, const settings *settings, const backbone *backbone, layer_list *out) {
    buffer text = {.ctx = ctx};
    *out = (layer_list){0};
    TRY(check_sizes(ctx, settings));
    if (backbone && setting_given(settings, SET_CHANNELS))
        return fail(ctx, SNUG_BAD_INPUT,
                    "channels shapes snug's own CNN, and --backbone replaces that; give one of them");
    if (backbone && design_fine_tunes(settings))
        buffer_format(&text, "resnet depth=%zu stem=%zu stages=%zu,", backbone->shape.depth, backbone->shape.width,
                      design_tuned_stages(settings));
    if (has_own_list(settings))
        buffer_add_text(&text, setting_text(settings, SET_LAYERS));
    else if (setting_is(settings, SET_MODEL, "lstm"))
        write_lstm(settings, &text);
    else if (setting_is(settings, SET_MODEL, "transformer"))
        write_transformer(settings, &text);
    else if (setting_is(settings, SET_MODEL, "cnn"))
        write_cnn(settings, &text);
    else
        write_mlp(settings, &text);
    bool ok = succeeded(ctx) && layers_read(ctx, buffer_text(&text), out);
    buffer_free(&text);
    return ok && check_resnets(ctx, out, design_fine_tunes(settings));
}

/* A skip from before the join is left out, with its shortcut and its add. */
void design_keep_head(layer_list *list) {
    size_t first = 0, kept = 0, depth = 0;
    while (first < list->count && list->items[first++].kind != LAYER_JOIN) {
    }
    bool in_lost_shortcut = false;
    for (size_t i = first; i < list->count; i++) {
        const layer_kind kind = list->items[i].kind;
        if (depth == 0 && (kind == LAYER_SHORTCUT || kind == LAYER_ADD)) {
            in_lost_shortcut = kind == LAYER_SHORTCUT;
            continue;
        }
        depth += kind == LAYER_SKIP;
        depth -= kind == LAYER_ADD;
        if (!in_lost_shortcut)
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
}

const char *design_noun(const settings *settings) {
    return has_own_list(settings)                    ? "a net"
           : setting_is(settings, SET_MODEL, "mlp")  ? "an MLP"
           : setting_is(settings, SET_MODEL, "lstm") ? "an LSTM"
           : setting_is(settings, SET_MODEL, "cnn")  ? "a CNN"
                                                     : "a transformer";
}

phrase design_sizes(const settings *settings) {
    if (has_own_list(settings))
        return format_phrase("its own layers");
    if (design_fine_tunes(settings))
        return format_phrase("%s of its backbone tuned", format_counted(design_tuned_stages(settings), "stage").text);
    if (setting_is(settings, SET_MODEL, "cnn") && setting_given(settings, SET_BACKBONE))
        return format_phrase("its backbone frozen");
    if (is_one_of(setting_text(settings, SET_MODEL), "mlp|cnn"))
        return setting_is(settings, SET_MODEL, "mlp")
                   ? format_phrase("hidden=%s", setting_text(settings, SET_HIDDEN))
                   : format_phrase("channels=%s", setting_text(settings, SET_CHANNELS));
    return format_phrase("%s of %zu", format_counted(count_layers(settings), "layer").text,
                         setting_size(settings, SET_WIDTH));
}
