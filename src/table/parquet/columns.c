#include "table/parquet/columns.h"

#include "base/memory.h"
#include "table/file_columns.h"
#include "table/parquet/values.h"
#include "table/sql.h"

#include <string.h>

enum { NAMES_SHOWN = 5 };

/* Each column that the file could give, under the name that a table would give it. */
typedef struct offered_columns {
    table named;
    column_origin *origins; /* [named.column_count] */
} offered_columns;

static bool offer_column(context *ctx, offered_columns *offered, const char *name, column_origin origin) {
    TRY(reserve(ctx, &offered->origins, offered->named.column_count + 1, sizeof origin));
    offered->origins[offered->named.column_count] = origin;
    return table_add_column(ctx, &offered->named, slice_of(name)) != NULL;
}

static bool is_asked_for(const table_source *source, const char *name) {
    return names_include(source->expected, name) || names_include(source->text_columns, name) ||
           names_include(source->used, name) || names_include(source->unused, name) ||
           (source->query && sql_mentions(source->query, name));
}

static bool notice_once(context *ctx, dictionary *noticed, const char *text) {
    const size_t known = noticed->count;
    TRY(dictionary_add(ctx, noticed, slice_of(text)) != NO_WORD);
    if (noticed->count > known)
        notice(ctx, "%s", text);
    return true;
}

/* A frame's index is a column only if it has a name. One of times may be all that dates the rows, so it is mentioned.
 */
static bool offer_field(context *ctx, const parquet_columns *columns, parquet_field *field, offered_columns *out) {
    if (!field->is_unnamed_index || is_asked_for(columns->source, field->name))
        return offer_column(ctx, out, field->name, (column_origin){.field = field});
    if (field->type.kind == DECLARED_SIGNED || columns->source->used)
        return true;
    const phrase text =
        format_phrase("left out \"%.40s\", pandas' unnamed index; --time or --features can name it", field->name);
    return notice_once(ctx, columns->noticed, text.text);
}

/* A folder above the only path that was given is the same for every row, and may have nothing to do with the table. So
 * it counts only if the job names its key, as does the file's own name. */
static bool offer_columns(context *ctx, parquet_columns *columns, offered_columns *out) {
    const table_source *source = columns->source;
    partition_keys *keys = &columns->keys;
    for (parquet_field *field = columns->fields.items; field < columns->fields.items + columns->fields.count; field++)
        TRY(offer_field(ctx, columns, field, out));
    for (size_t i = 0; i < keys->names.count; i++) {
        const char *name = keys->names.items[i];
        const bool counts = i >= keys->given_count || source->paths->count > 1 || is_asked_for(source, name);
        if (counts && !table_find(&out->named, name))
            TRY(offer_column(ctx, out, name, (column_origin){.word = keys->values.items[i]}));
    }
    if (!is_asked_for(source, "file") || table_find(&out->named, "file"))
        return true;
    TRY(text_list_add(ctx, &keys->values, file_stem(columns->path)));
    char *stem = keys->values.items[keys->values.count - 1];
    utf8_repair(stem);
    return offer_column(ctx, out, "file", (column_origin){.word = stem});
}

/* Whether it has a star that stands for columns, as in SELECT * or data.*, and not count(*) or a * b. */
static bool selects_all(const char *query) {
    for (const char *star = query; (star = strchr(star, '*')); star++) {
        const char *next = star + 1 + strspn(star + 1, " \t\r\n");
        if (*next == ',' || *next == '/' || starts_with(next, "--") || strncasecmp(next, "FROM", 4) == 0)
            return true;
    }
    return sql_mentions(query, "NATURAL");
}

/* Under --time, any column but one of reals may prove to hold the rows' times of day. */
static bool is_wanted(const table_source *source, const offered_columns *offered, size_t index) {
    const char *name = offered->named.columns[index].name;
    const parquet_field *field = offered->origins[index].field;
    if (source->query)
        return selects_all(source->query) || strcasestr(source->query, name) || strpbrk(name, "\"`'");
    if (names_include(source->expected, name) || names_include(source->text_columns, name) ||
        names_include(source->optional, name))
        return true;
    for (size_t i = 0; source->unused && i < source->unused->count; i++)
        if (text_equal(source->unused->items[i], name))
            return false;
    if (!source->used || names_include(source->used, name))
        return true;
    const bool may_be_clock = !field || (!field->left_out && field->type.kind != DECLARED_REAL);
    return source->time_names && (may_be_clock || sql_mentions(source->time_names, name));
}

/* Names the wanted columns that hold the same as the one at `first`, if no earlier one does. */
static bool mention_left_out(context *ctx, const parquet_columns *columns, const offered_columns *offered,
                             size_t first) {
    const char *reason = offered->origins[first].field->left_out;
    phrase names = {{0}};
    size_t count = 0;
    for (size_t i = 0; i < offered->named.column_count && offered->origins[i].field; i++) {
        const char *name = offered->named.columns[i].name;
        if (!text_equal(offered->origins[i].field->left_out, reason) || !is_wanted(columns->source, offered, i))
            continue;
        if (i < first)
            return true;
        if (count++ < NAMES_SHOWN)
            names = format_phrase("%s%s\"%s\"", names.text, count > 1 ? ", " : "", format_shortened(name, 24).text);
    }
    if (count > NAMES_SHOWN)
        names = format_phrase("%s and %zu more", names.text, count - NAMES_SHOWN);
    return notice_once(ctx, columns->noticed,
                       format_phrase("left out %s, which hold%s %s", names.text, count > 1 ? "" : "s", reason).text);
}

static bool find_zone(context *ctx, const parquet_columns *columns, parquet_field *field) {
    if (!field->zone_name || time_zone_find(ctx, field->zone_name, &field->zone))
        return true;
    TRY(succeeded(ctx));
    return notice_once(ctx, columns->noticed,
                       format_phrase("the days of \"%.60s\" are those of UTC, as this machine does not know the time "
                                     "zone %.60s; install tzdata",
                                     field->name, field->zone_name)
                           .text);
}

/* The columns that are read, as a text file's header would have them. */
typedef struct chosen_columns {
    layout layout;
    size_t *offered_at, *column_at; /* [layout.names.count] */
} chosen_columns;

static bool choose_column(context *ctx, const offered_columns *offered, size_t index, chosen_columns *out) {
    const parquet_field *field = offered->origins[index].field;
    out->offered_at[out->layout.names.count] = index;
    out->layout.looks_plain[out->layout.names.count] = field && declared_is_numeric(field->type);
    return text_list_add(ctx, &out->layout.names, slice_of(offered->named.columns[index].name));
}

/* If none is wanted, one is read, so that there are rows to count, and a table in which to miss the others. */
static bool choose_columns(context *ctx, const parquet_columns *columns, const offered_columns *offered,
                           chosen_columns *out) {
    const size_t count = offered->named.column_count;
    if (columns->fields.count == 0 || !offered->origins)
        return fail(ctx, SNUG_BAD_INPUT, "%s has no columns", columns->path);
    TRY(resize(ctx, &out->offered_at, count, sizeof(size_t)));
    TRY(resize(ctx, &out->column_at, count, sizeof(size_t)));
    TRY(resize(ctx, &out->layout.looks_plain, count, sizeof(bool)));
    size_t first_readable = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        const parquet_field *field = offered->origins[i].field;
        const bool is_left_out = field && field->left_out;
        first_readable = is_left_out ? first_readable : size_min(first_readable, i);
        if (is_wanted(columns->source, offered, i))
            TRY(is_left_out ? mention_left_out(ctx, columns, offered, i) : choose_column(ctx, offered, i, out));
    }
    if (first_readable == SIZE_MAX)
        return fail(ctx, SNUG_BAD_INPUT, "%s has no column that snug reads: \"%s\" holds %s", columns->path,
                    offered->named.columns[0].name, offered->origins[0].field->left_out);
    return out->layout.names.count > 0 || choose_column(ctx, offered, first_readable, out);
}

/* A file may hold a column of only nulls as numbers, and the next as what they are. */
static void describe_column(const parquet_field *field, bool is_new, column *column) {
    const declared_kind kind = field->type.kind;
    const bool is_text = kind == DECLARED_STRING || kind == DECLARED_BINARY || kind == DECLARED_UUID;
    column->holds_strings = column->holds_strings || is_text;
    column->declared_category = column->declared_category || field->is_category;
    if (kind == DECLARED_TIME || kind == DECLARED_DURATION)
        column->source_unit = UNIT_SECONDS;
    const declared_type *held = &column->declared;
    if (is_new || is_text)
        column->declared = field->type;
    else if (!column->holds_strings && (held->kind != kind || held->bits != field->type.bits))
        column->declared = (declared_type){0};
}

/* Spelling a regression's target, only to parse it again, would take as long as reading fifty other columns. */
static bool holds_amounts(const table_source *source, const column *column) {
    return may_hold_amounts(source, column->name) &&
           (column->declared.kind == DECLARED_REAL || column->declared.kind == DECLARED_DECIMAL);
}

static bool set_origins(context *ctx, parquet_columns *columns, const offered_columns *offered,
                        const chosen_columns *chosen, size_t earlier_columns, table *table) {
    TRY(resize(ctx, &columns->origins, table->column_count, sizeof(column_origin)));
    for (size_t i = 0; i < table->column_count; i++)
        columns->origins[i] = (column_origin){.word = ""};
    for (size_t i = 0; i < chosen->layout.names.count; i++) {
        const size_t index = chosen->column_at[i];
        const column *own = &offered->named.columns[chosen->offered_at[i]];
        parquet_field *field = offered->origins[chosen->offered_at[i]].field;
        columns->origins[index] = offered->origins[chosen->offered_at[i]];
        table->columns[index].duplicate_count = own->duplicate_count;
        table->columns[index].unnamed = own->unnamed;
        if (!field)
            continue;
        describe_column(field, index >= earlier_columns, &table->columns[index]);
        field->stands_for_text = holds_amounts(columns->source, &table->columns[index]);
        if (field->stands_for_text && earlier_columns == 0)
            table->columns[index].stored_as_text = false;
        TRY(find_zone(ctx, columns, field));
    }
    return true;
}

static bool match_columns(context *ctx, parquet_columns *columns, offered_columns *offered, chosen_columns *chosen,
                          table *table) {
    const size_t earlier_columns = table->column_count;
    TRY(offer_columns(ctx, columns, offered));
    TRY(choose_columns(ctx, columns, offered, chosen));
    const file_columns file = {
        .source = columns->source, .path = columns->path, .layout = &chosen->layout, .column_at = chosen->column_at};
    TRY(file_columns_match(ctx, &file, table));
    TRY(set_origins(ctx, columns, offered, chosen, earlier_columns, table));
    /* A query saves a type for each of the source's columns, and so must see them all. */
    const struct table *listed = columns->source->query ? table : &offered->named;
    for (size_t i = table->source_columns.count; (listed == table || earlier_columns == 0) && i < listed->column_count;
         i++)
        TRY(text_list_add(ctx, &table->source_columns, slice_of(listed->columns[i].name)));
    return true;
}

bool parquet_columns_match(context *ctx, parquet_columns *columns, table *table) {
    offered_columns offered = {0};
    chosen_columns chosen = {0};
    const bool ok = match_columns(ctx, columns, &offered, &chosen, table);
    table_free(&offered.named);
    release(offered.origins);
    layout_free(&chosen.layout);
    release(chosen.offered_at);
    release(chosen.column_at);
    return ok;
}

void parquet_columns_free(parquet_columns *columns) {
    parquet_fields_free(&columns->fields);
    partition_keys_free(&columns->keys);
    release(columns->origins);
}
