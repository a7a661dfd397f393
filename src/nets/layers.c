#include "nets/layers.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_WORDS = 16 };

static const char *const option_names[OPTION_COUNT] = {"width", "rate", "heads", "feedforward", "groups", "pool"};

/* A bare number is a layer's first option. A width or a dropout's rate must be given. */
static const struct {
    const char *name, *options;
} kinds[LAYER_KIND_COUNT] = {{"linear", "width"},
                             {"relu", ""},
                             {"norm", ""},
                             {"dropout", "rate"},
                             {"skip", ""},
                             {"add", ""},
                             {"lstm", "width"},
                             {"position", ""},
                             {"attention", "heads"},
                             {"encoder", "heads|feedforward|rate"},
                             {"conv", "width|groups|pool"},
                             {"last", ""},
                             {"mean", ""},
                             {"flatten", ""},
                             {"join", ""}};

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
        near_miss_offer_each(&miss, kinds[*out].name);
        names = format_phrase("%s%s%s", names.text, *out ? ", " : "", kinds[*out].name);
    }
    return fail(ctx, SNUG_BAD_INPUT, "%s is \"%s\", which is not one of %s%s", text->place.text, miss.wanted,
                names.text, near_miss_hint(&miss, "").text);
}

static bool read_option(context *ctx, const layer_text *text, const char *key, const char *value, layer *out) {
    layer_option option = 0;
    key = text_equal(key, "channels") ? "width" : key;
    while (option < OPTION_COUNT && !text_equal(key, option_names[option]))
        option++;
    if (option == OPTION_COUNT || !is_one_of(key, kinds[out->kind].options))
        return fail(ctx, SNUG_BAD_INPUT, "%s, %s, takes %s, not \"%s\"", text->place.text, layer_name(out->kind),
                    *kinds[out->kind].options ? kinds[out->kind].options : "no options", *key ? key : value);
    char *end;
    const double number = out->options[option] = strtod(value, &end), most = option == OPTION_POOL ? 2 : WIDEST_LAYER;
    if (end > value && !*end &&
        (option == OPTION_RATE ? number >= 0 && number <= 0.99
                               : number >= 1 && number <= most && number == floor(number)))
        return true;
    return fail(
        ctx, SNUG_BAD_INPUT, "%s, %s: its %s must be %s, not \"%s\"", text->place.text, layer_name(out->kind), key,
        option == OPTION_RATE ? "from 0 to 0.99" : format_phrase("a whole number from 1 to %.0f", most).text, value);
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
                buffer_format(out, " %s%s%s", bare ? "" : option_names[option], bare ? "" : "=",
                              format_exact(each->options[option]).text);
        }
    }
}
