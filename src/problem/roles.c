/* Gives a table's columns their roles. */
#include "base/memory.h"
#include "problem/loading.h"
#include "table/categories.h"

typedef enum role { FEATURE, NAMED_FEATURE, DROPPED, TARGET, WEIGHT, GROUP, CLOCK, KNOWN, IMAGE, KEY } role;

/* A later row overrides an earlier one, so the weight and the group are features only if --features lists them, and the
 * time and the entity only if --known does. --categorical and --text set a type and no role, but their columns must
 * exist. */
static const struct {
    setting_id setting;
    role role;
} role_settings[] = {
    {SET_WEIGHT, WEIGHT}, {SET_GROUP, GROUP},  {SET_CATEGORICAL, FEATURE}, {SET_FEATURES, NAMED_FEATURE},
    {SET_TIME, CLOCK},    {SET_ENTITY, CLOCK}, {SET_KNOWN, KNOWN},         {SET_IMAGE, IMAGE},
    {SET_DROP, DROPPED},  {SET_TEXT, FEATURE}, {SET_HISTORY_BY, KEY},      {SET_PEERS_BY, KEY}};

bool add_column_names(context *ctx, const settings *settings, setting_id id, text_list *names) {
    if (setting_table[id].type != TYPE_TEXT)
        return text_list_extend(ctx, names, setting_list(settings, id));
    return !setting_given(settings, id) || text_list_add(ctx, names, slice_of(setting_text(settings, id)));
}

static bool assign_role(context *ctx, const table *data, const char *name, setting_id id, role assigned, role *roles) {
    if (id == SET_DROP && table_passed_over(data, name))
        return true;
    const column *column = table_need(ctx, data, name, format_phrase("for --%s", setting_table[id].name).text);
    TRY(column);
    if (id == SET_CATEGORICAL)
        return true;
    if (roles[column - data->columns] == TARGET)
        return fail(ctx, SNUG_BAD_INPUT, "\"%s\" is the target, so it cannot also be in --%s", column->name,
                    setting_table[id].name);
    if (id != SET_TEXT)
        roles[column - data->columns] = assigned;
    return true;
}

static bool assign_roles(context *ctx, const settings *settings, const problem *problem, role *roles) {
    const table *data = &problem->data;
    for (size_t i = 0; i < COUNT_OF(role_settings); i++) {
        text_list names = {0};
        const setting_id id = role_settings[i].setting;
        const text_list *found = id == SET_TIME    ? &problem->time_names
                                 : id == SET_IMAGE ? &problem->image_columns
                                                   : NULL;
        bool ok = found ? text_list_extend(ctx, &names, found) : add_column_names(ctx, settings, id, &names);
        for (size_t name = 0; ok && name < names.count; name++)
            ok = assign_role(ctx, data, names.items[name], id, role_settings[i].role, roles);
        text_list_free(&names);
        TRY(ok);
    }
    return true;
}

static bool is_categorical(const settings *settings, table *data, const column *column) {
    if (column->declared_category || names_include(setting_list(settings, SET_CATEGORICAL), column->name))
        return true;
    if (names_include(setting_list(settings, SET_TEXT), column->name))
        return true;
    return setting_given(settings, SET_ENTITY) && column == table_find(data, setting_text(settings, SET_ENTITY));
}

static bool check_text(context *ctx, const settings *settings, const column *column, role role, bool is_candidate) {
    if (!names_include(setting_list(settings, SET_TEXT), column->name))
        return true;
    if (names_include(setting_list(settings, SET_CATEGORICAL), column->name))
        return fail(ctx, SNUG_BAD_INPUT, "\"%s\" cannot be both --text and --categorical", column->name);
    if (!is_candidate)
        return fail(ctx, SNUG_BAD_INPUT, "\"%s\" is in --text, but %s", column->name,
                    role == FEATURE   ? "not in --features"
                    : role == DROPPED ? "also in --drop"
                                      : "has another role, and is no feature");
    if (setting_given(settings, SET_TIME) && role != KNOWN)
        return fail(ctx, SNUG_BAD_INPUT,
                    "under --time, --text reads only what is known beforehand; if \"%s\" is, add it to --known",
                    column->name);
    return true;
}

/* The last of the list's names, borrowed. */
static text_list last_names(const text_list *names, size_t skipped, size_t count) {
    return count ? (text_list){.items = names->items + names->count - skipped - count, .count = count} : (text_list){0};
}

/* `required` ends with the names in --categorical and then those in --text. */
static bool request_derived(context *ctx, const settings *settings, problem *problem) {
    const size_t texts = setting_list(settings, SET_TEXT)->count;
    derive_request *request = &problem->candidates.derive;
    *request = (derive_request){
        .automatic = setting_given(settings, SET_DERIVE) ? setting_is(settings, SET_DERIVE, "all")
                                                         : setting_is(settings, SET_MODEL, "auto"),
        .text = last_names(&problem->required, 0, texts),
        .categorical = last_names(&problem->required, texts, setting_list(settings, SET_CATEGORICAL)->count),
        .embeddings = problem_embeds_images(problem) ? &problem->embeddings : NULL,
        .target = &problem->target,
        .outcomes = &problem->outcomes,
        .seed = setting_size(settings, SET_SEED)};
    if (!derives_features(request) || !setting_given(settings, SET_GROUP))
        return true;
    column *group = table_find(&problem->data, setting_text(settings, SET_GROUP));
    request->group = group;
    return column_make_categories(ctx, &problem->data, group);
}

static bool list_candidates(context *ctx, const settings *settings, const role *roles, problem *problem) {
    table *data = &problem->data;
    candidates *candidates = &problem->candidates;
    TRY(add_column_names(ctx, settings, SET_KNOWN, &problem->required));
    TRY(add_column_names(ctx, settings, SET_FEATURES, &problem->required));
    TRY(add_column_names(ctx, settings, SET_CATEGORICAL, &problem->required));
    TRY(add_column_names(ctx, settings, SET_TEXT, &problem->required));
    *candidates = (struct candidates){
        .data = data, .required = &problem->required, .keep_spacing = setting_is(settings, SET_MODEL, "linear")};
    TRY(resize(ctx, &candidates->columns, data->column_count, sizeof(column *)));
    const role wanted = setting_given(settings, SET_FEATURES) ? NAMED_FEATURE : FEATURE;
    for (size_t i = 0; i < data->column_count; i++) {
        column *column = &data->columns[i];
        const bool is_candidate = roles[i] == KNOWN || roles[i] == KEY || roles[i] == wanted;
        TRY(check_text(ctx, settings, column, roles[i], is_candidate));
        if (!is_candidate)
            continue;
        if (is_categorical(settings, data, column))
            TRY(column_infer(ctx, data, column, COLUMN_CATEGORY, 0));
        else
            TRY(column_infer_feature(ctx, data, column));
        candidates->columns[candidates->count++] = column;
    }
    return request_derived(ctx, settings, problem);
}

bool problem_assign_roles(context *ctx, const settings *settings, const column *target_column, problem *problem) {
    role *roles = allocate(ctx, problem->data.column_count, sizeof *roles);
    TRY(roles);
    roles[target_column - problem->data.columns] = TARGET;
    if (problem->past_returns && setting_given(settings, SET_FEATURES))
        roles[table_find(&problem->data, problem->past_returns) - problem->data.columns] = NAMED_FEATURE;
    const bool ok = assign_roles(ctx, settings, problem, roles) && list_candidates(ctx, settings, roles, problem);
    release(roles);
    return ok;
}
