#include "table/read.h"

#include "base/files.h"
#include "table/formats.h"
#include "table/piped.h"
#include "table/sql.h"

#include <errno.h>
#include <string.h>

/* The formats that are known by their first bytes. */
static const table_reader *const file_readers[] = {&parquet_reader, &sqlite_reader};

static const table_reader *reader_of_folder(const char *path) {
    for (size_t i = 0; i < COUNT_OF(file_readers); i++)
        if (file_readers[i]->accepts_folder && file_readers[i]->accepts_folder(path))
            return file_readers[i];
    return &delimited_reader;
}

const table_reader *reader_of_file(const char *path) {
    if (path_is_folder(path))
        return reader_of_folder(path);
    char room[SIGNATURE_BYTES];
    const slice head = formats_read_head(path, room);
    for (size_t i = 0; i < COUNT_OF(file_readers); i++)
        if (file_readers[i]->accepts(head))
            return file_readers[i];
    return &delimited_reader;
}

static bool refuse_mixture(context *ctx, const char *const paths[2], const table_reader *const readers[2]) {
    for (size_t i = 0; i < 2; i++)
        if (!text_equal(paths[i], "-") && !path_exists(paths[i]))
            return fail(ctx, SNUG_BAD_INPUT, "cannot read %s: %s", paths[i], strerror(ENOENT));
    return fail(ctx, SNUG_BAD_INPUT, "%s is %s and %s is %s; files that are read together need the same format",
                paths[0], readers[0]->format, paths[1], readers[1]->format);
}

static bool choose_reader(context *ctx, const table_source *source, const table_reader **out) {
    *out = &arrays_reader;
    for (size_t i = 0; !source->arrays && i < source->paths->count; i++) {
        const char *path = source->paths->items[i];
        const table_reader *reader = reader_of_file(path);
        if (!reader->reads_several && source->paths->count > 1)
            return fail(ctx, SNUG_BAD_INPUT, "%s is %s, which cannot be read together with others", path,
                        reader->format);
        if (i > 0 && reader != *out)
            return refuse_mixture(ctx, (const char *[]){source->paths->items[0], path},
                                  (const table_reader *[]){*out, reader});
        *out = reader;
    }
    return true;
}

static bool start_table(context *ctx, const table_source *source, bool queried, table *out) {
    const text_list *paths = source->paths;
    const char *first = source->arrays ? "the job's table" : path_display_name(paths->items[0]);
    buffer name = {.ctx = ctx};
    buffer_format(&name, "%s%s", queried ? "the query of " : "", first);
    if (paths->count > 1)
        buffer_format(&name, " (and %zu more)", paths->count - 1);
    *out = (table){.name = name.bytes, .rules = source->rules};
    if (buffer_ok(&name))
        utf8_repair(name.bytes);
    return buffer_ok(&name);
}

/* A table to predict from may repeat a name that the run does not use, or that its own table repeated too. */
static void announce_repeated_names(context *ctx, const table_source *source, const table *table) {
    const column *first = NULL;
    size_t count = 0;
    for (const column *column = table->columns; column < table->columns + table->column_count; column++) {
        if (column->duplicate_count == 0)
            continue;
        const bool used = names_include(source->expected, column->name) ||
                          (source->query && sql_mentions(source->query, column->name));
        const bool known = names_include(source->typed_names, format_phrase("%s_2", column->name).text);
        if (!source->keep_every_row || (used && !known)) {
            first = first ? first : column;
            count++;
        }
    }
    if (!first)
        return;
    const phrase others = format_phrase(" (and so for %s)", format_counted(count - 1, "more name").text);
    notice(ctx, "%s has %u columns named \"%s\"; the first is used as \"%s\", and the next becomes \"%s_2\"%s",
           table->name, first->duplicate_count + 1, first->name, first->name, first->name,
           count > 1 ? others.text : "");
}

/* Numbers that snug turned into text have a decimal point, whatever the file had. */
static void use_decimal_point(const table_source *source, table *table) {
    table->rules.decimal = '\0';
    table->rules.usual_decimal = (char)(source->query || source->arrays ? '.' : source->rules.decimal);
}

static bool read_with(context *ctx, const table_reader *reader, const table_source *source, table *out) {
    TRY(start_table(ctx, source, source->query && reader->runs_query, out));
    if ((source->arrays && !source->query) || reader->runs_query)
        use_decimal_point(source, out);
    TRY(reader->read(ctx, source, out));
    announce_repeated_names(ctx, source, out);
    return true;
}

static bool query_table(context *ctx, const table_source *source, table *input, table *out) {
    TRY(start_table(ctx, source, true, out));
    TRY(sql_query_text(ctx, source, input, out));
    if (out->rows != input->rows && out->rows > 0)
        notice(ctx, "the query made %s from the %s of %s", format_counted(out->rows, "row").text,
               format_count(input->rows).text, input->name);
    return true;
}

static bool read_then_query(context *ctx, const table_reader *reader, const table_source *source, table *out) {
    table input = {0};
    table_source whole = *source;
    whole.sink = NULL;
    const bool was_read = read_with(ctx, reader, &whole, &input);
    const size_t rows = input.rows, bytes = was_read ? table_cell_bytes(&input) : 0;
    const bool ok = was_read && query_table(ctx, source, &input, out);
    if (was_read && atomic_load(&ctx->status) == SNUG_DOES_NOT_FIT)
        fail_within(ctx, format_phrase("%.90s is too large to load: its %s take %s before the query copies them",
                                       input.name, format_counted(rows, "row").text, format_bytes(bytes).text)
                             .text);
    out->source_columns = input.source_columns;
    input.source_columns = (text_list){0};
    table_free(&input);
    return ok;
}

bool table_read(context *ctx, const table_source *source, table *out) {
    *out = (table){0};
    if (source->rebuilt) {
        *out = *source->rebuilt;
        *source->rebuilt = (table){0};
        return true;
    }
    const table_reader *reader;
    TRY(choose_reader(ctx, source, &reader));
    if (source->query && !reader->runs_query)
        TRY(read_then_query(ctx, reader, source, out));
    else
        TRY(read_with(ctx, reader, source, out));
    if (!out->lines)
        use_decimal_point(source, out);
    if (out->rows + out->taken_rows > 0)
        return true;
    if (source->query && source->typed_names)
        return fail(
            ctx, SNUG_BAD_INPUT,
            "%s has no rows; unless --query replaces it, a run's own query is applied, with NULL for an absent target",
            out->name);
    return fail(ctx, SNUG_BAD_INPUT, "%s has no rows", out->name);
}
