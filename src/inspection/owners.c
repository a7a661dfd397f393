#include "inspection/owners.h"

#include "base/memory.h"
#include "features/derived/derivation.h"
#include "features/history/windows.h"

#include <string.h>

static bool add_name(context *ctx, dictionary *names, const char *name) {
    return !name || dictionary_add(ctx, names, slice_of(name)) != NO_WORD;
}

static bool gather_names(context *ctx, const schema *schema, const own_columns *columns, dictionary *out) {
    const history_recipe *recipe = columns->recipe;
    for (size_t i = 0; recipe && i <= recipe->column_count; i++)
        if (!history_is_computed(recipe, i))
            TRY(add_name(ctx, out, history_recipe_column(recipe, i)->name));
    for (size_t i = 0; !recipe && i < schema->column_count && !schema->columns[i].is_derived; i++)
        TRY(add_name(ctx, out, schema->columns[i].name));
    for (size_t i = 0; i < columns->image_columns->count; i++)
        TRY(add_name(ctx, out, columns->image_columns->items[i]));
    return true;
}

/* Those that a query made come last. */
static bool order_names(context *ctx, const dictionary *names, const text_list *order, dictionary *out) {
    for (size_t i = 0; i < order->count; i++)
        if (dictionary_find(names, slice_of(order->items[i])) != NO_WORD)
            TRY(add_name(ctx, out, order->items[i]));
    for (size_t i = 0; i < names->count; i++)
        TRY(add_name(ctx, out, dictionary_word(names, i).bytes));
    return true;
}

bool own_columns_list(context *ctx, const schema *schema, const history_recipe *recipe, const text_list *image_columns,
                      const text_list *table_order, own_columns *out) {
    *out = (own_columns){.recipe = recipe, .image_columns = image_columns};
    dictionary names = {0};
    const bool ok = gather_names(ctx, schema, out, &names) && order_names(ctx, &names, table_order, &out->names);
    dictionary_free(&names);
    return ok;
}

static bool is_known(const history_recipe *recipe, const char *name) {
    for (size_t i = 0; i < recipe->column_count; i++)
        if (!history_is_outcome(recipe, i) && text_equal(recipe->columns[i].name, name))
            return true;
    return false;
}

/* One whose name a known column has taken ends with "_2". */
static bool is_made_from_times(const char *name) {
    const phrase stem = format_phrase("%.*s", (int)(strlen(name) - (ends_with_folded(name, "_2") ? 2 : 0)), name);
    for (calendar_field field = 0; field < CALENDAR_FIELD_COUNT; field++)
        if (text_equal(stem.text, calendar_field_names[field]))
            return true;
    return is_one_of(stem.text, "rest_days|rows_before|step") ||
           (starts_with(name, "rows_in_") && is_digit(name[strlen("rows_in_")]));
}

/* Any other feature from history starts with its column's name, as "points_mean5" and "venue=home_mean5" do. */
int32_t own_column_of(const own_columns *columns, const char *name) {
    const history_recipe *recipe = columns->recipe;
    if (!recipe || is_known(recipe, name) || names_include(columns->image_columns, name))
        return dictionary_find(&columns->names, slice_of(name));
    int32_t code = NO_WORD;
    for (size_t length = is_made_from_times(name) ? 0 : strlen(name); code == NO_WORD && length-- > 0;)
        if (name[length] == '_' || name[length] == '=')
            code = dictionary_find(&columns->names, (slice){name, length});
    return code != NO_WORD ? code : dictionary_find(&columns->names, slice_of(recipe->time.name));
}

size_t own_target_column(const own_columns *columns) {
    const history_recipe *recipe = columns->recipe;
    return (size_t)dictionary_find(&columns->names,
                                   slice_of(recipe->columns[recipe->forward.rows ? recipe->forward.price : 0].name));
}

typedef struct grouping {
    context *ctx;
    const own_columns *columns;
    dictionary known; /* the players' bytes */
    input_owners *owners;
} grouping;

static bool find_player(grouping *grouping, int32_t first, int32_t second, uint32_t *out) {
    if (first == NO_WORD || second == NO_WORD)
        return fail(grouping->ctx, SNUG_BAD_INPUT, "the run's models disagree on its columns");
    const player found = {{(uint32_t)first, (uint32_t)second}};
    const int32_t index = dictionary_add(grouping->ctx, &grouping->known, (slice){(const char *)&found, sizeof found});
    TRY(index != NO_WORD);
    *out = (uint32_t)index;
    grouping->owners->players[index] = found;
    grouping->owners->player_count = grouping->known.count;
    return true;
}

static bool group_features(grouping *grouping, const schema *schema) {
    const derivation *latest = NULL;
    uint32_t *out = grouping->owners->feature_players;
    for (const feature *feature = schema->columns; feature < schema->columns + schema->column_count; feature++) {
        latest = feature->derivation ? feature->derivation : latest;
        const char *first = latest ? derivation_source_name(latest, schema->columns, false) : feature->name;
        const char *last = latest ? derivation_source_name(latest, schema->columns, true) : feature->name;
        if (!feature->left_out)
            TRY(find_player(grouping, own_column_of(grouping->columns, first), own_column_of(grouping->columns, last),
                            out++));
    }
    return true;
}

static bool find_channel_player(grouping *grouping, const char *name, uint32_t *out) {
    int32_t column = dictionary_find(&grouping->columns->names, slice_of(name));
    column = column != NO_WORD ? column : own_column_of(grouping->columns, name); /* a forward return's */
    return find_player(grouping, column, column, out);
}

static bool group_channels(grouping *grouping, size_t channels) {
    const text_list *images = grouping->columns->image_columns;
    const history_recipe *recipe = grouping->columns->recipe;
    uint32_t *out = grouping->owners->channel_players;
    size_t channel = 0;
    while (images->count > 0 && channel < channels)
        TRY(find_channel_player(grouping, images->items[0], &out[channel++]));
    for (size_t i = 0; recipe && i < recipe->column_count; i++)
        for (size_t level = 0; level < window_channels_of(&recipe->columns[i]) && channel < channels; level++)
            TRY(find_channel_player(grouping, recipe->columns[i].name, &out[channel++]));
    return true;
}

bool input_owners_find(context *ctx, const own_columns *columns, const schema *schema, size_t channels,
                       input_owners *out) {
    *out = (input_owners){.players = allocate(ctx, schema->width + channels, sizeof(player)),
                          .feature_players = allocate(ctx, schema->width, sizeof(uint32_t)),
                          .channel_players = allocate(ctx, channels, sizeof(uint32_t))};
    TRY(out->players && out->feature_players && out->channel_players);
    grouping grouping = {.ctx = ctx, .columns = columns, .owners = out};
    const bool ok = group_features(&grouping, schema) && group_channels(&grouping, channels);
    dictionary_free(&grouping.known);
    return ok;
}

void input_owners_free(input_owners *owners) {
    release(owners->players);
    release(owners->feature_players);
    release(owners->channel_players);
}
