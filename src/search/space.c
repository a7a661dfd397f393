#include "search/space.h"

#include "base/float_text.h"
#include "base/memory.h"
#include "learners/learners.h"
#include "settings/document.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static dimension *add_dimension(context *ctx, search_space *space, const char *name) {
    if (!reserve(ctx, &space->items, space->count + 1, sizeof(dimension)))
        return NULL;
    space->items[space->count] = (dimension){.name = format_phrase("%s", name)};
    return &space->items[space->count++];
}

setting_id searched_setting(const settings *settings, const char *name) {
    const setting_id id = setting_find(name, setting_text(settings, SET_MODEL));
    return id < SETTING_COUNT ? id : setting_find(name, NULL);
}

static bool was_given(const settings *settings, const char *name) {
    const setting_id id = searched_setting(settings, name);
    return id < SETTING_COUNT ? setting_given(settings, id) : setting_other(settings, name) != NULL;
}

/* A list of the user's own layers leaves the built-in model's sizes nothing to say, and a backbone its channels. */
static bool is_fixed(const settings *settings, const char *name) {
    const char *layers = setting_text(settings, SET_LAYERS);
    return was_given(settings, name) || (setting_given(settings, SET_BACKBONE) && text_equal(name, "channels")) ||
           (layers && !is_digit(*layers) && is_one_of(name, "hidden|layer_norm|channels|dropout"));
}

static bool take_default_space(context *ctx, const settings *settings, search_space *out) {
    for (const search_dimension *each = family_of(settings)->search_space; each->name; each++) {
        if ((each->models && !is_one_of(setting_text(settings, SET_MODEL), each->models)) ||
            is_fixed(settings, each->name))
            continue;
        dimension *dimension = add_dimension(ctx, out, each->name);
        TRY(dimension);
        *dimension = (struct dimension){.name = dimension->name,
                                        .low = each->low,
                                        .high = each->high,
                                        .logarithmic = each->logarithmic,
                                        .whole = each->whole};
        for (const char *at = each->choices; at && *at; at += strcspn(at, "|"), at += *at == '|')
            text_list_add(ctx, &dimension->choices, (slice){at, strcspn(at, "|")});
    }
    if (out->count == 0)
        return fail(ctx, SNUG_BAD_INPUT,
                    "every setting that is usually searched was given; leave some out, or give --space");
    return succeeded(ctx);
}

/* A choice that is itself a list, such as [64, 32], becomes 64,32. */
static bool spell_choice(const json_t *choice, buffer *text) {
    for (size_t part = 0; part < size_max(1, json_array_size(choice)); part++) {
        const char *word = json_string_value(json_is_array(choice) ? json_array_get(choice, part) : choice);
        if (!word)
            return fail(text->ctx, SNUG_BAD_INPUT, "a choice is a value, or a list of values");
        buffer_format(text, "%s%s", part ? "," : "", word);
    }
    return buffer_ok(text);
}

static bool read_choices(context *ctx, const json_t *list, dimension *dimension) {
    if (json_array_size(list) == 0)
        return fail(ctx, SNUG_BAD_INPUT, "its list is empty");
    buffer text = {.ctx = ctx};
    for (size_t i = 0; succeeded(ctx) && i < json_array_size(list); i++) {
        buffer_clear(&text);
        if (spell_choice(json_array_get(list, i), &text))
            text_list_add(ctx, &dimension->choices, buffer_slice(&text));
    }
    buffer_free(&text);
    return succeeded(ctx);
}

static double read_end(const json_t *range, const char *key, bool *whole) {
    const char *text = json_text_at(range, key);
    char *rest;
    const double value = strtod(text, &rest);
    *whole = *whole && !strpbrk(text, ".eE");
    return *text && !*rest && isfinite(value) ? value : NAN;
}

static bool read_range(context *ctx, const json_t *range, setting_id id, dimension *dimension) {
    bool spelt_whole = true;
    dimension->low = read_end(range, "low", &spelt_whole);
    dimension->high = read_end(range, "high", &spelt_whole);
    dimension->logarithmic = is_one_of(json_text_at(range, "log"), "true|True|yes");
    dimension->whole = id < SETTING_COUNT && setting_table[id].type != TYPE_TEXT
                           ? setting_table[id].type == TYPE_INTEGER
                           : spelt_whole;
    const size_t keys = 2 + (size_t)(dimension->logarithmic || is_one_of(json_text_at(range, "log"), "false|False|no"));
    if (isnan(dimension->low) || isnan(dimension->high) || json_object_size(range) != keys)
        return fail(ctx, SNUG_BAD_INPUT,
                    "give a list of choices, or a range such as {low: 0.01, high: 0.3, log: true}");
    if (dimension->whole && (dimension->low != round(dimension->low) || dimension->high != round(dimension->high)))
        return fail(ctx, SNUG_BAD_INPUT, "it takes whole numbers, and so must the ends of its range");
    if (dimension->low >= dimension->high)
        return fail(ctx, SNUG_BAD_INPUT, "low must be below high");
    if (dimension->logarithmic && dimension->low <= 0)
        return fail(ctx, SNUG_BAD_INPUT, "with log, low must be above 0");
    return true;
}

static phrase spell_position(const dimension *dimension, double position) {
    const double value = dimension_value_at(dimension, position),
                 rounded = strtod(format_phrase("%.4g", value).text, NULL);
    return dimension->whole
               ? format_phrase("%.0f", value)
               : format_exact(
                     fmin(fmax(dimension->high - dimension->low < fabs(value) / 20 ? value : rounded, dimension->low),
                          dimension->high));
}

static bool check_value(context *ctx, const settings *base, const char *name, const char *value) {
    settings derived = {0};
    json_t *change = json_object();
    if (json_put(ctx, change, name, json_from_text(value)))
        settings_derive(ctx, base, change, &derived);
    settings_free(&derived);
    json_decref(change);
    return succeeded(ctx);
}

/* Each choice, or both ends of a range. */
static bool check_values(context *ctx, const settings *settings, const dimension *dimension) {
    const char *name = dimension->name.text;
    for (size_t i = 0; i < dimension->choices.count; i++)
        TRY(check_value(ctx, settings, name, dimension->choices.items[i]));
    for (size_t end = 0; dimension->choices.count == 0 && end < 2; end++)
        TRY(check_value(ctx, settings, name, spell_position(dimension, (double)end).text));
    return true;
}

static bool read_dimension(context *ctx, const settings *settings, const char *name, const json_t *value,
                           search_space *out) {
    const setting_id id = searched_setting(settings, name);
    if (id < SETTING_COUNT && !setting_table[id].models && id != SET_EPOCHS && id != SET_BATCH_SIZE)
        return fail(ctx, SNUG_BAD_INPUT,
                    "only a model's settings, epochs and batch-size can be searched; `snug compare` varies any other");
    name = id < SETTING_COUNT ? setting_table[id].name : name;
    if (space_moves(out, name) || out->count == MOST_DIMENSIONS)
        return fail(ctx, SNUG_BAD_INPUT, "a space has up to %d settings, each once", MOST_DIMENSIONS);
    if (was_given(settings, name))
        notice(ctx, "%s was given, but is in the space too, and so is searched", name);
    dimension *dimension = add_dimension(ctx, out, name);
    TRY(dimension);
    TRY(json_is_array(value) ? read_choices(ctx, value, dimension) : read_range(ctx, value, id, dimension));
    return check_values(ctx, settings, dimension);
}

bool space_read(context *ctx, const settings *settings, search_space *out) {
    const char *path = setting_text(settings, SET_SPACE), *name;
    *out = (search_space){0};
    if (input_of_model(settings) == INPUT_SERIES)
        return fail(ctx, SNUG_BAD_INPUT,
                    "--model %s estimates its own parameters for each series, so there is nothing to tune; `snug "
                    "compare` sets it beside other models",
                    setting_text(settings, SET_MODEL));
    if (!path)
        return take_default_space(ctx, settings, out);
    const bool is_inline = *path == '{';
    json_t *document = is_inline ? json_parse(ctx, "the space", slice_of(path)) : document_read_json(ctx, path), *value;
    path = is_inline ? "the space" : path;
    json_object_foreach(document, name, value) {
        if (succeeded(ctx) && !read_dimension(ctx, settings, name, value, out))
            fail_within(ctx, format_phrase("%s: %s", path, name).text);
    }
    json_decref(document);
    TRY(succeeded(ctx));
    if (out->count == 0)
        return fail(ctx, SNUG_BAD_INPUT, "%s names no setting to search", path);
    return true;
}

void space_free(search_space *space) {
    for (size_t i = 0; i < space->count; i++)
        text_list_free(&space->items[i].choices);
    release(space->items);
}

json_t *space_to_json(context *ctx, const search_space *space) {
    json_t *all = json_object();
    for (const dimension *dimension = space->items; dimension < space->items + space->count; dimension++)
        json_put(ctx, all, dimension->name.text,
                 dimension->choices.count ? json_from_list(ctx, &dimension->choices)
                                          : json_pack("{sf sf sb}", "low", dimension->low, "high", dimension->high,
                                                      "log", dimension->logarithmic));
    return all;
}

bool space_moves(const search_space *space, const char *names) {
    for (size_t i = 0; i < space->count; i++)
        if (is_one_of(space->items[i].name.text, names))
            return true;
    return false;
}

/* Each whole number owns the interval that rounds to it, the two ends included. */
static double to_axis(const dimension *dimension, double value, double side) {
    value += dimension->whole ? side / 2 : 0;
    return dimension->logarithmic ? log(value) : value;
}

double dimension_value_at(const dimension *dimension, double position) {
    const double low = to_axis(dimension, dimension->low, -1),
                 along = low + position * (to_axis(dimension, dimension->high, 1) - low);
    const double value = dimension->logarithmic ? exp(along) : along;
    return fmin(fmax(dimension->whole ? round(value) + 0.0 : value, dimension->low), dimension->high);
}

double dimension_position(const dimension *dimension, const json_t *changes) {
    const char *text = json_string_value(json_object_get(changes, dimension->name.text));
    for (size_t i = 0; text && i < dimension->choices.count; i++)
        if (text_equal(text, dimension->choices.items[i]))
            return ((double)i + 0.5) / (double)dimension->choices.count;
    const double low = to_axis(dimension, dimension->low, -1);
    return text && !dimension->choices.count
               ? (to_axis(dimension, strtod(text, NULL), 0) - low) / (to_axis(dimension, dimension->high, 1) - low)
               : NAN;
}

json_t *space_changes_at(context *ctx, const search_space *space, const double *positions) {
    json_t *changes = json_object();
    for (size_t i = 0; i < space->count; i++) {
        const dimension *dimension = &space->items[i];
        const size_t choices = dimension->choices.count;
        json_put(ctx, changes, dimension->name.text,
                 json_from_text(
                     choices ? dimension->choices.items[size_min(choices - 1, (size_t)(positions[i] * (double)choices))]
                             : spell_position(dimension, positions[i]).text));
    }
    return json_finished(ctx, changes);
}
