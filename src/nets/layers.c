#include "nets/layers.h"

#include "base/float_text.h"
#include "base/memory.h"
#include "device/ops.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_WORDS = 16 };

/* All but a rate and a frequency are whole numbers. */
static const struct {
    const char *name, *alias;
    double least, most;
} option_table[OPTION_COUNT] = {
    [OPTION_WIDTH] = {"width", "channels", 1, WIDEST_LAYER},
    [OPTION_RATE] = {"rate", NULL, 0, 0.99},
    [OPTION_HEADS] = {"heads", NULL, 1, WIDEST_LAYER},
    [OPTION_FEEDFORWARD] = {"feedforward", NULL, 1, WIDEST_LAYER},
    [OPTION_GROUPS] = {"groups", NULL, 1, WIDEST_LAYER},
    [OPTION_POOL] = {"pool", NULL, 1, 2},
    [OPTION_SIZE] = {"size", "kernel_size", 1, WIDEST_WINDOW},
    [OPTION_STRIDE] = {"stride", NULL, 1, WIDEST_WINDOW},
    [OPTION_PADDING] = {"padding", NULL, 0, WIDEST_WINDOW},
    [OPTION_BIAS] = {"bias", NULL, 0, 1},
    [OPTION_FREQUENCY] = {"frequency", NULL, 0.001, 100},
    [OPTION_DEPTH] = {"depth", NULL, 18, 50},
    [OPTION_STEM] = {"stem", NULL, 1, 1024},
    [OPTION_STAGES] = {"stages", NULL, 1, 4},
};

/* A bare number is a layer's first option. A width or a dropout's rate must be given. */
static const struct {
    const char *name, *options;
} kinds[LAYER_KIND_COUNT] = {
    [LAYER_LINEAR] = {"linear", "width"},
    [LAYER_RELU] = {"relu", ""},
    [LAYER_GELU] = {"gelu", ""},
    [LAYER_SILU] = {"silu", ""},
    [LAYER_TANH] = {"tanh", ""},
    [LAYER_SIGMOID] = {"sigmoid", ""},
    [LAYER_NORM] = {"norm", ""},
    [LAYER_AFFINE] = {"affine", ""},
    [LAYER_DROPOUT] = {"dropout", "rate"},
    [LAYER_SKIP] = {"skip", ""},
    [LAYER_SHORTCUT] = {"shortcut", ""},
    [LAYER_ADD] = {"add", ""},
    [LAYER_LSTM] = {"lstm", "width"},
    [LAYER_POSITION] = {"position", ""},
    [LAYER_ATTENTION] = {"attention", "heads"},
    [LAYER_ENCODER] = {"encoder", "heads|feedforward|rate"},
    [LAYER_CONV] = {"conv", "width|groups|pool"},
    [LAYER_CONV2D] = {"conv2d", "width|size|stride|padding|bias"},
    [LAYER_GROUPNORM] = {"groupnorm", "groups"},
    [LAYER_MAXPOOL] = {"maxpool", "size|stride|padding"},
    [LAYER_AVGPOOL] = {"avgpool", "size|stride|padding"},
    [LAYER_LAST] = {"last", ""},
    [LAYER_MEAN] = {"mean", ""},
    [LAYER_FLATTEN] = {"flatten", ""},
    [LAYER_JOIN] = {"join", ""},
    [LAYER_PERIODIC] = {"periodic", "frequency"},
    [LAYER_RESNET] = {"resnet", "depth|stem|stages"},
};

const char *layer_name(layer_kind kind) {
    return kinds[kind].name;
}

typedef struct layer_text {
    phrase place, words[MOST_WORDS];
    size_t count;
} layer_text;

/* Returns where the next layer starts. A comma inside braces does not end one. */
static const char *split_words(const char *at, layer_text *out) {
    static const char separators[] = " \t\r\n,:={}[]\"'";
    size_t depth = 0;
    for (out->count = 0; *at && (depth > 0 || *at != ',');) {
        const size_t length = strcspn(at, separators);
        depth += *at == '{';
        depth -= *at == '}' && depth > 0;
        if (length > 0 && out->count < MOST_WORDS)
            out->words[out->count++] = format_phrase("%.*s", (int)size_min(length, sizeof(phrase)), at);
        at += size_max(1, length);
    }
    return at + (*at == ',');
}

static bool find_kind(context *ctx, layer_text *text, layer_kind *out) {
    near_miss miss = {.wanted = text->words[0].text};
    phrase names = {{0}};
    for (size_t i = 0; i + 1 < text->count; i++)
        miss.wanted = text_equal(text->words[i].text, "type") ? text->words[i + 1].text : miss.wanted;
    for (*out = 0; *out < LAYER_KIND_COUNT; ++*out) {
        if (text_equal(miss.wanted, kinds[*out].name))
            return true;
        if (*out == LAYER_RESNET)
            continue;
        near_miss_offer_each(&miss, kinds[*out].name);
        names = format_phrase("%s%s%s", names.text, *out ? ", " : "", kinds[*out].name);
    }
    return fail(ctx, SNUG_BAD_INPUT, "%s is \"%s\", which is not one of %s%s", text->place.text, miss.wanted,
                names.text, near_miss_hint(&miss, "").text);
}

/* OPTION_COUNT if there is none. */
static layer_option find_option(const char *key) {
    for (layer_option option = 0; option < OPTION_COUNT; option++) {
        const char *alias = option_table[option].alias;
        if (text_equal(key, option_table[option].name) || (alias && text_equal(key, alias)))
            return option;
    }
    return OPTION_COUNT;
}

static bool is_whole(layer_option option) {
    return option != OPTION_RATE && option != OPTION_FREQUENCY;
}

/* NaN if it is not one of the option's values. */
static double parse_value(layer_option option, const char *value) {
    if (option == OPTION_BIAS && is_one_of(value, "true|false"))
        return text_equal(value, "true");
    char *end;
    const double number = strtod(value, &end);
    if (end == value || *end || number < option_table[option].least || number > option_table[option].most)
        return NAN;
    return !is_whole(option) || number == floor(number) ? number : NAN;
}

static phrase describe_values(layer_option option) {
    if (option == OPTION_BIAS)
        return format_phrase("true or false");
    return format_phrase("%sfrom %.9g to %.9g", is_whole(option) ? "a whole number " : "", option_table[option].least,
                         option_table[option].most);
}

static bool read_option(context *ctx, const layer_text *text, const char *key, const char *value, layer *out) {
    const layer_option option = find_option(key);
    const char *options = kinds[out->kind].options;
    if (option == OPTION_COUNT || !is_one_of(option_table[option].name, options))
        return fail(ctx, SNUG_BAD_INPUT, "%s, %s, takes %s, not \"%s\"", text->place.text, layer_name(out->kind),
                    *options ? options : "no options", *key ? key : value);
    out->options[option] = parse_value(option, value);
    if (isnan(out->options[option]))
        return fail(ctx, SNUG_BAD_INPUT, "%s, %s: its %s must be %s, not \"%s\"", text->place.text,
                    layer_name(out->kind), option_table[option].name, describe_values(option).text, value);
    return true;
}

static bool read_layer(context *ctx, layer_text *text, layer *out) {
    bool ok = find_kind(ctx, text, &out->kind);
    for (layer_option option = 0; option < OPTION_COUNT; option++)
        out->options[option] = NAN;
    for (size_t i = 0; ok && i < text->count; i++) {
        const char *word = text->words[i].text, *options = kinds[out->kind].options;
        if (strchr("0123456789.-", *word))
            ok = read_option(ctx, text, format_phrase("%.*s", (int)strcspn(options, "|"), options).text, word, out);
        else if (!text_equal(word, "type") && !text_equal(word, layer_name(out->kind)))
            ok = read_option(ctx, text, word, ++i < text->count ? text->words[i].text : "", out);
    }
    if (ok && isnan(out->options[out->kind == LAYER_DROPOUT ? OPTION_RATE : OPTION_WIDTH]) &&
        (out->kind == LAYER_DROPOUT || is_one_of("width", kinds[out->kind].options)))
        return fail(ctx, SNUG_BAD_INPUT, "%s needs a number, as in \"%s %s\"", text->place.text, layer_name(out->kind),
                    out->kind == LAYER_DROPOUT ? "0.1" : "64");
    return ok;
}

bool layers_read(context *ctx, const char *text, layer_list *out) {
    while (*text) {
        layer_text next = {format_phrase("layer %zu", out->count + 1)};
        text = split_words(text, &next);
        if (next.count == 0)
            continue;
        if (out->count == MOST_LAYERS)
            return fail(ctx, SNUG_BAD_INPUT, "a net has at most %d layers", MOST_LAYERS);
        if (!reserve(ctx, &out->items, out->count + 1, sizeof(layer)) ||
            !read_layer(ctx, &next, &out->items[out->count]))
            return false;
        out->count++;
    }
    return true;
}

void layers_write(const layer_list *list, buffer *out) {
    for (const layer *each = list->items; each < list->items + list->count; each++) {
        buffer_format(out, "%s%s", each > list->items ? ", " : "", layer_name(each->kind));
        for (layer_option option = 0; option < OPTION_COUNT; option++) {
            const bool bare = option == OPTION_WIDTH || each->kind == LAYER_DROPOUT;
            if (!isnan(each->options[option]))
                buffer_format(out, " %s%s%s", bare ? "" : option_table[option].name, bare ? "" : "=",
                              format_exact(each->options[option]).text);
        }
    }
}
