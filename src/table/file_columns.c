#include "table/file_columns.h"

#include "base/files.h"
#include "base/memory.h"
#include "base/pool.h"
#include "table/sql.h"

#include <string.h>

static bool pad_column(context *ctx, const table *table, column *column, size_t first_row) {
    if (!column->stored_as_text) {
        TRY(reserve(ctx, &column->numbers, table->rows, sizeof(double)));
        for (size_t row = first_row; row < table->rows; row++)
            column->numbers[row] = NAN;
        return true;
    }
    const int32_t blank = dictionary_add(ctx, &column->words, slice_of(""));
    TRY(blank != NO_WORD);
    TRY(reserve(ctx, &column->codes, table->rows, sizeof(int32_t)));
    for (size_t row = first_row; row < table->rows; row++)
        column->codes[row] = blank;
    return true;
}

/* Notes that those files lack a column, or fails if they may not. */
static bool allow_absence(context *ctx, const table_source *source, const char *name, const char *const paths[2],
                          range files, table *table) {
    if (!source->row_keys || source->row_keys->count == 0)
        return fail(ctx, SNUG_BAD_INPUT,
                    "%s has the column \"%s\" and %s does not; files that are read together need the same columns",
                    paths[0], name, paths[1]);
    if (names_include(source->expected, name))
        return fail(ctx, SNUG_BAD_INPUT, "%s has the column \"%s\" and %s does not; the run needs it in every row",
                    paths[0], name, paths[1]);
    for (size_t i = files.begin; source->query && sql_mentions(source->query, name) && i < files.end; i++)
        table->lacks_query_input[i] = true;
    return true;
}

/* The other table's column that has this one's name, and that no other column of `own` has a better claim to. */
static const column *find_match(const table *own, const column *column, const table *other) {
    const struct column *match = table_find(other, column->name);
    return match && table_find(own, match->name) == column ? match : NULL;
}

bool may_hold_amounts(const table_source *source, const char *name) {
    const text_list *markers = source->rules.missing_words;
    return !source->query && !(markers && markers->count > 0) && text_equal(source->amounts, name);
}

/* A target with fractions has no classes, whose spelling would matter. */
static bool must_keep_text(const file_columns *file, size_t field, const char *name) {
    const bool has_fractions = file->layout->has_fractions && file->layout->has_fractions[field];
    return names_include(file->source->text_columns, name) && !(has_fractions && may_hold_amounts(file->source, name));
}

static bool add_column(context *ctx, const file_columns *file, const column *own, size_t field, table *table) {
    const table_source *source = file->source;
    if (table->files.count > 0) {
        const char *const paths[] = {file->path, table->files.items[0]};
        TRY(allow_absence(ctx, source, own->name, paths, (range){.end = table->files.count}, table));
    }
    column *added = table_add_column(ctx, table, slice_of(own->name));
    TRY(added);
    added->unnamed = own->unnamed;
    added->duplicate_count = own->duplicate_count;
    added->stored_as_text =
        source->query || !file->layout->looks_plain[field] || must_keep_text(file, field, added->name);
    file->column_at[field] = table->column_count - 1;
    return table->rows == 0 || pad_column(ctx, table, added, 0);
}

static bool match_named(context *ctx, const file_columns *file, const table *own, table *table) {
    const size_t index = table->files.count;
    const char *const paths[] = {index ? table->files.items[0] : "a later file", file->path};
    for (const column *column = table->columns; column < table->columns + table->column_count; column++)
        if (!find_match(table, column, own))
            TRY(allow_absence(ctx, file->source, column->name, paths, (range){index, index + 1}, table));
    for (size_t field = 0; field < own->column_count; field++) {
        const column *match = find_match(own, &own->columns[field], table);
        file->column_at[field] = match ? (size_t)(match - table->columns) : SIZE_MAX;
    }
    for (size_t field = 0; field < own->column_count; field++)
        if (file->column_at[field] == SIZE_MAX)
            TRY(add_column(ctx, file, &own->columns[field], field, table));
    return true;
}

bool file_columns_match(context *ctx, const file_columns *file, table *table) {
    const text_list *names = &file->layout->names;
    struct table own = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < names->count; i++)
        ok = table_add_column(ctx, &own, slice_of(names->items[i])) != NULL;
    ok = ok && match_named(ctx, file, &own, table);
    table_free(&own);
    return ok;
}

bool file_columns_pad(context *ctx, const file_columns *file, table *table) {
    const size_t fields = file->layout->names.count;
    if (fields == table->column_count)
        return true;
    bool *has = allocate(ctx, table->column_count, sizeof *has);
    bool ok = has != NULL;
    for (size_t field = 0; ok && field < fields; field++)
        has[file->column_at[field]] = true;
    for (size_t i = 0; ok && i < table->column_count; i++)
        ok = has[i] || pad_column(ctx, table, &table->columns[i], table->file_starts[table->files.count - 1]);
    release(has);
    return ok;
}

slice file_stem(const char *path) {
    slice name = slice_of(path_name(path));
    name.length -= ends_with_folded(name.bytes, ".gz") ? strlen(".gz") : 0;
    const char *dot = memrchr(name.bytes, '.', name.length);
    return (slice){name.bytes, dot && dot > name.bytes ? (size_t)(dot - name.bytes) : name.length};
}
