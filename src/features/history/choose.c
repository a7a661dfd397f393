/* Chooses a recipe, from columns' names and types and never from their values. */
#include "features/history/recipe.h"

#include "base/memory.h"
#include "features/identifiers.h"
#include "settings/document.h"
#include "table/cell.h"

#include <stdlib.h>

enum { MOST_LEVELS = 20 };

static const char column_keys[] = "lags|means|ewms|spreads";

/* Each list ends with 0. */
static const uint32_t usual_windows[2][STATISTIC_COUNT][5] = {{{1}, {5, 20}, {10}, {10}},
                                                              {{1, 2, 3}, {3, 5, 10, 20}, {3, 10, 40}, {5, 10, 20}}},
                      usual_recent[] = {7, 14, 0};

typedef struct chooser {
    context *ctx;
    const recipe_request *request;
    json_t *config;
} chooser;

/* `given` is a list, one number, or null for none. Without it, the `usual` ones. */
static json_t *windows_of(const chooser *work, const json_t *given, const char *key, const uint32_t *usual) {
    json_t *sizes = json_array();
    for (; !given && *usual; usual++)
        json_push(work->ctx, sizes, json_integer(*usual));
    size_t count = json_is_array(given) ? json_array_size(given) : given && !json_is_null(given);
    for (size_t i = 0; i < count && succeeded(work->ctx); i++) {
        const char *text = json_string_value(json_is_array(given) ? json_array_get(given, i) : given);
        char *end = NULL;
        long size = text ? strtol(text, &end, 10) : 0, least = text_equal(key, "spreads") ? 2 : 1;
        if (!text || *end || size < least || size > LONGEST_WINDOW || count > MOST_WINDOWS)
            fail(work->ctx, SNUG_BAD_INPUT,
                 "%s: %s takes up to %d whole numbers from %ld to %d, such as [5, 10], not \"%s\"",
                 work->request->config_path, key, MOST_WINDOWS, least, LONGEST_WINDOW, text ? text : "...");
        bool repeated = false;
        for (size_t j = 0; j < json_array_size(sizes); j++)
            repeated = repeated || json_integer_value(json_array_get(sizes, j)) == size;
        if (!repeated)
            json_push(work->ctx, sizes, json_integer(size));
    }
    return sizes;
}

static json_t *switch_of(const chooser *work, const char *key) {
    const json_t *given = json_object_get(work->config, key);
    bool on = !given || is_one_of(json_string_value(given), "true|True|TRUE|yes|on");
    if (!on && !is_one_of(json_string_value(given), "false|False|FALSE|no|off"))
        fail(work->ctx, SNUG_BAD_INPUT, "%s: %s must be true or false", work->request->config_path, key);
    return json_boolean(on);
}

static bool check_keys(const chooser *work, json_t *section, const char *name, const char *keys) {
    const char *path = work->request->config_path, *key;
    json_t *value;
    if (section && !json_is_object(section))
        return fail(work->ctx, SNUG_BAD_INPUT, "%s: %s takes keys and values, such as {lags: [1, 2]}", path, name);
    json_object_foreach(keys ? section : NULL, key, value) {
        near_miss miss = {.wanted = key};
        near_miss_offer_each(&miss, keys);
        if (!is_one_of(key, keys))
            return fail(work->ctx, SNUG_BAD_INPUT, "%s: \"%s\" is not one of %s%s", path, key, keys,
                        near_miss_hint(&miss, "").text);
    }
    return true;
}

static bool is_offered(const recipe_request *request, const column *cells) {
    for (size_t i = 0; i < request->offered_count; i++)
        if (request->offered[i] == cells)
            return true;
    return cells == request->goal_column;
}

static bool check_config(const chooser *work) {
    const recipe_request *request = work->request;
    json_t *columns = json_object_get(work->config, "columns"), *section;
    if (!check_keys(work, work->config, "", format_phrase("%s|target|columns|rest|count|recent", column_keys).text) ||
        !check_keys(work, json_object_get(work->config, "target"), "target", column_keys) ||
        !check_keys(work, columns, "columns", NULL))
        return false;
    const char *name;
    json_object_foreach(columns, name, section) {
        const column *cells =
            table_need(work->ctx, request->data, name, format_phrase("for %s", request->config_path).text);
        if (!cells || !check_keys(work, section, name, column_keys))
            return false;
        if (!is_offered(request, cells) || cells == request->time || cells == request->entity)
            return fail(work->ctx, SNUG_BAD_INPUT, "%s names \"%s\", which is dropped or has another role",
                        request->config_path, name);
    }
    return true;
}

static const json_t *section_of(const chooser *work, const column *cells) {
    const char *name;
    json_t *section;
    json_object_foreach(json_object_get(work->config, "columns"), name, section) {
        if (table_find(work->request->data, name) == cells)
            return section;
    }
    return NULL;
}

static json_t *describe_column(context *ctx, const column *cells) {
    json_t *object = json_pack("{ss ss}", "name", cells->name, "type", column_type_name(cells->type));
    if (cells->date_order)
        json_put(ctx, object, "date_order", json_string(cells->date_order == 'd' ? "dmy" : "mdy"));
    return object;
}

/* With two classes, the second's share says it all. */
static json_t *levels_of(context *ctx, const text_list *classes) {
    json_t *levels = json_array();
    buffer key = {.ctx = ctx};
    for (size_t i = classes->count == 2; classes->count <= MOST_LEVELS && i < classes->count; i++) {
        category_key(&key, slice_of(classes->items[i]));
        json_push(ctx, levels, json_from_text(buffer_text(&key)));
    }
    buffer_free(&key);
    return levels;
}

/* The column's own section beats `target:`, which beats the keys for every column. Returns how many features it has. */
static size_t add_windows(const chooser *work, const column *cells, json_t *entry) {
    const bool is_target = cells == work->request->goal_column;
    const json_t *sections[] = {section_of(work, cells), is_target ? json_object_get(work->config, "target") : NULL,
                                work->config};
    size_t count = 0;
    for (statistic kind = 0; kind < STATISTIC_COUNT; kind++) {
        const char *key = statistic_keys[kind];
        const json_t *given = NULL;
        for (size_t i = 0; !given && i < COUNT_OF(sections); i++)
            given = json_object_get(sections[i], key);
        if (kind != LAG && cells->type != COLUMN_NUMBER && !is_target) {
            if (json_array_size(json_object_get(sections[0], key)) > 0)
                fail(work->ctx, SNUG_BAD_INPUT, "%s: \"%s\" is not a number, so it can have only lags",
                     work->request->config_path, cells->name);
            continue;
        }
        json_put(work->ctx, entry, key,
                 windows_of(work, given, key,
                            work->request->window ? (const uint32_t[]){0} : usual_windows[is_target][kind]));
        count += json_array_size(json_object_get(entry, key));
    }
    return count;
}

static void add_column(const chooser *work, const column *cells, json_t *columns, buffer *unused) {
    const recipe_request *request = work->request;
    bool known = names_include(request->known, cells->name), is_target = cells == request->goal_column;
    bool is_amount = cells->type == COLUMN_NUMBER && !is_named_like_id(cells->name);
    bool asked = section_of(work, cells) || (!known && names_include(request->insisted, cells->name));
    bool has_history = cells != request->time && cells != request->entity && (is_target || is_amount || asked);
    json_t *entry = describe_column(work->ctx, cells);
    size_t features = known + (has_history ? add_windows(work, cells, entry) : 0);
    if (request->window && has_history && (is_target || cells->type == COLUMN_NUMBER))
        features += json_put(work->ctx, entry, "in_window", json_true());
    if (known)
        json_put(work->ctx, entry, "known", json_true());
    if (is_target && cells->type == COLUMN_CATEGORY)
        json_put(work->ctx, entry, "levels", levels_of(work->ctx, &request->goal->classes));
    if (!known && !has_history)
        buffer_format(unused, "%s%s", unused->length ? ", " : "", cells->name);
    if (features > 0 || is_target)
        json_push(work->ctx, columns, entry);
    else
        json_decref(entry);
}

json_t *history_recipe_choose(context *ctx, const recipe_request *request) {
    chooser work = {ctx, request, request->config_path ? document_read_json(ctx, request->config_path) : NULL};
    json_t *recipe = json_object(), *columns = json_array();
    buffer unused = {.ctx = ctx};
    if (succeeded(ctx) && check_config(&work)) {
        add_column(&work, request->goal_column, columns, &unused);
        for (size_t i = 0; i < request->offered_count; i++)
            add_column(&work, request->offered[i], columns, &unused);
    }
    json_put(ctx, recipe, "time", describe_column(ctx, request->time));
    json_put(ctx, recipe, "entity", request->entity ? describe_column(ctx, request->entity) : json_null());
    json_put(ctx, recipe, "label_delay", json_from_size(request->label_delay));
    if (request->window)
        json_put(ctx, recipe, "window", json_from_size(request->window));
    json_put(ctx, recipe, "transform", json_string(transform_name(TRANSFORM_NONE)));
    json_put(ctx, recipe, "rest", switch_of(&work, "rest"));
    json_put(ctx, recipe, "count", switch_of(&work, "count"));
    json_put(ctx, recipe, "recent", windows_of(&work, json_object_get(work.config, "recent"), "recent", usual_recent));
    json_put(ctx, recipe, "columns", columns);
    if (succeeded(ctx) && unused.length)
        notice(ctx,
               "ids, words and dates make no history features, so these are unused; give --known any that are known "
               "beforehand: %s",
               unused.bytes);
    buffer_free(&unused);
    json_decref(work.config);
    return json_finished(ctx, recipe);
}
