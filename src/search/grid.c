#include "search/grid.h"

#include "learners/learners.h"

#include <string.h>

enum { MOST_EXPERIMENTS = 10000 };

/* The value at `*at`, if it is a whole JSON string, which `*at` then passes; or NULL. */
static json_t *read_quoted(const char **at) {
    json_error_t error;
    json_t *text = **at == '"' ? json_loads(*at, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &error) : NULL;
    if (text && strchr(",", (*at)[error.position])) {
        *at += error.position;
        return text;
    }
    json_decref(text);
    return NULL;
}

/* The value at `*at`, up to a comma that is outside all brackets. */
static slice read_bare(const char **at) {
    const char *start = *at;
    for (int depth = 0; **at && (**at != ',' || depth > 0); ++*at)
        depth += (strchr("[({", **at) != NULL) - (strchr("])}", **at) != NULL);
    return slice_trim((slice){start, (size_t)(*at - start)});
}

/* One pair of brackets around a value is dropped. */
static bool add_value(context *ctx, const char *text, slice value, json_t *values) {
    if (value.length >= 2 && value.bytes[0] == '[' && value.bytes[value.length - 1] == ']')
        value = (slice){value.bytes + 1, value.length - 2};
    if (value.length == 0 || !utf8_valid(value))
        return fail(ctx, SNUG_BAD_INPUT, "--vary has a value that is empty or not UTF-8, in \"%s\"", text);
    return json_push(ctx, values, json_stringn(value.bytes, value.length));
}

/* Commas part the values, but for those in brackets or in quotes. */
static bool add_values(context *ctx, const char *text, json_t *values) {
    for (const char *at = text;; at++) {
        json_t *quoted = read_quoted(&at);
        const bool ok = add_value(ctx, text, quoted ? slice_of(json_string_value(quoted)) : read_bare(&at), values);
        json_decref(quoted);
        if (!ok || !*at)
            return ok;
    }
}

/* {key: [values]} */
static json_t *read_axes(context *ctx, const text_list *list) {
    json_t *axes = json_object();
    for (size_t i = 0; succeeded(ctx) && i < list->count; i++) {
        const char *item = list->items[i], *equals = strchr(item, '=');
        const slice spelt = slice_trim((slice){item, equals ? (size_t)(equals - item) : 0});
        phrase key = format_phrase("%.*s", (int)spelt.length, spelt.bytes);
        const setting_id flag = setting_find(key.text, NULL);
        key = flag < SETTING_COUNT ? format_phrase("%s", setting_table[flag].name) : key;
        if (!equals || spelt.length == 0 || !utf8_valid(spelt))
            fail(ctx, SNUG_BAD_INPUT, "--vary takes KEY=A,B, and not \"%s\"", item);
        else if (flag == SET_SEED || setting_find(key.text, "trees") == SET_RANDOM_STATE)
            fail(ctx, SNUG_BAD_INPUT, "--vary cannot vary %s; --seeds does", key.text);
        else if (flag < SETTING_COUNT && !setting_table[flag].can_vary)
            fail(ctx, SNUG_BAD_INPUT, "--vary cannot vary --%s, which is the same for all the experiments", key.text);
        else if (json_object_get(axes, key.text) || json_put(ctx, axes, key.text, json_array()))
            add_values(ctx, equals + 1, json_object_get(axes, key.text));
    }
    return json_finished(ctx, axes);
}

static bool model_has(context *ctx, const char *model, const char *key) {
    const setting_id flag = setting_find(key, NULL);
    const model_family *family = family_named(model);
    if (flag == SET_EPOCHS || flag == SET_BATCH_SIZE)
        return family->has_batches;
    if (flag == SET_INIT_FROM)
        return family->can_warm_start;
    return flag < SETTING_COUNT || setting_find(key, model) < SETTING_COUNT ||
           (family->passes_on && family->passes_on(ctx, model, key));
}

static bool any_model_has(context *ctx, const json_t *models, const char *key) {
    bool found = false;
    for (size_t i = 0; !found && i < json_array_size(models); i++)
        found = model_has(ctx, json_string_value(json_array_get(models, i)), key);
    return found;
}

static bool drop_column(context *ctx, const settings *derived, const char *name, json_t *changes) {
    const text_list *dropped = setting_list(derived, SET_DROP);
    buffer list = {.ctx = ctx};
    buffer_add_quoted(&list, slice_of(name));
    for (size_t i = 0; i < dropped->count; i++) {
        buffer_add_text(&list, ",");
        buffer_add_quoted(&list, slice_of(dropped->items[i]));
    }
    bool ok = json_put(ctx, changes, "drop", json_from_text(buffer_text(&list)));
    buffer_free(&list);
    return ok;
}

static bool can_use_images(const settings *settings) {
    const model_input input = input_of_model(settings);
    return setting_given(settings, SET_BACKBONE) ? input != INPUT_SERIES : input == INPUT_IMAGES;
}

static bool drop_images(context *ctx, const settings *settings, json_t *changes) {
    TRY(json_put(ctx, changes, "image", json_null()));
    if (setting_given(settings, SET_BACKBONE)) /* so the model reads no column at all */
        return json_put(ctx, changes, "backbone", json_null());
    return !setting_given(settings, SET_IMAGE) ||
           drop_column(ctx, settings, setting_text(settings, SET_IMAGE), changes);
}

/* What another of the models has and this one lacks is dropped; what none has is left for it to refuse. */
static bool suit_model(context *ctx, const settings *settings, const json_t *models, json_t *changes) {
    const char *model = json_object_get(changes, "model") ? json_text_at(changes, "model")
                                                          : setting_text(settings, SET_MODEL),
               *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(changes, next, key, value) {
        if (!model_has(ctx, model, key) && any_model_has(ctx, models, key))
            json_object_del(changes, key);
    }
    for (const setting_entry *each = settings->entries.items; each < settings->entries.items + settings->entries.count;
         each++)
        if (!model_has(ctx, model, each->name) && any_model_has(ctx, models, each->name))
            json_put(ctx, changes, each->name, json_null());
    struct settings derived = {0};
    bool ok = succeeded(ctx) && settings_derive(ctx, settings, changes, &derived);
    if (ok && json_array_size(models) > 1 && setting_given(settings, SET_IMAGE) && !can_use_images(&derived))
        ok = drop_images(ctx, &derived, changes);
    settings_free(&derived);
    return ok;
}

static bool check_keys(context *ctx, const json_t *models, json_t *axes) {
    const char *key;
    json_t *values;
    json_object_foreach(axes, key, values) {
        near_miss miss = {.wanted = key};
        setting_offer_names(&miss, NULL);
        for (size_t i = 0; i < json_array_size(models); i++)
            setting_offer_names(&miss, json_string_value(json_array_get(models, i)));
        if (!any_model_has(ctx, models, key))
            return fail(ctx, SNUG_BAD_INPUT, "--vary %s: no model that is compared has that setting%s", key,
                        near_miss_hint(&miss, "").text);
    }
    return true;
}

/* The first key changes slowest. */
static json_t *combine_values(context *ctx, json_t *axes, size_t index, size_t count) {
    json_t *changes = json_object(), *values;
    const char *key;
    json_object_foreach(axes, key, values) {
        count /= json_array_size(values);
        json_put(ctx, changes, key, json_incref(json_array_get(values, index / count % json_array_size(values))));
    }
    return json_finished(ctx, changes);
}

static bool has_experiment(const json_t *grid, const json_t *changes) {
    for (size_t i = 0; i < json_array_size(grid); i++)
        if (json_equal(json_array_get(grid, i), changes))
            return true;
    return false;
}

json_t *grid_lay_out(context *ctx, const settings *settings) {
    json_t *axes = read_axes(ctx, setting_list(settings, SET_VARY)), *grid = json_array(), *values;
    json_t *models = json_object_get(axes, "model")
                         ? json_incref(json_object_get(axes, "model"))
                         : json_finished(ctx, json_pack("[s]", setting_text(settings, SET_MODEL)));
    size_t count = 1;
    const char *key;
    json_object_foreach(axes, key, values) {
        count = size_min(count * json_array_size(values), MOST_EXPERIMENTS + 1);
    }
    if (json_object_size(axes) == 0 || count > MOST_EXPERIMENTS)
        fail(ctx, SNUG_BAD_INPUT,
             count > 1 ? "--vary makes over 10,000 experiments; `snug tune` searches a space that large"
                       : "there is nothing to compare; give --vary KEY=A,B, such as --vary model=trees,mlp");
    for (size_t i = 0; i < json_array_size(models); i++)
        if (text_equal(json_string_value(json_array_get(models, i)), "auto"))
            fail(ctx, SNUG_BAD_INPUT, "--model auto is for `snug train`, and cannot be compared; name single models");
    if (succeeded(ctx))
        check_keys(ctx, models, axes);
    for (size_t i = 0; succeeded(ctx) && i < count; i++) {
        json_t *changes = combine_values(ctx, axes, i, count);
        if (changes && !suit_model(ctx, settings, models, changes))
            fail_within(ctx, "--vary");
        if (succeeded(ctx) && !has_experiment(grid, changes))
            json_push(ctx, grid, json_incref(changes));
        json_decref(changes);
    }
    json_decref(axes);
    json_decref(models);
    return json_finished(ctx, grid);
}
