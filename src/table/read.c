/* Finds what kind of source a table has, and hands it to the right reader. */
#include "base/files.h"
#include "base/memory.h"
#include "table/arrays.h"
#include "table/delimited.h"
#include "table/sql.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int is_table_file(const struct dirent *entry) {
    static const char *const endings[] = {".csv", ".tsv", ".txt", ".psv", ".tab", ".dat", ".data"};
    phrase name = format_phrase("%s", entry->d_name);
    if (ends_with_folded(name.text, ".gz"))
        name.text[strlen(name.text) - strlen(".gz")] = '\0';
    if (name.text[0] == '.' || slice_is_folded(slice_of(name.text), "readme.txt"))
        return 0;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (ends_with_folded(name.text, endings[i]))
            return 1;
    return 0;
}

static int by_name(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool list_folder(context *ctx, const char *folder, text_list *paths) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_table_file, by_name);
    if (count < 0)
        return fail(ctx, SNUG_BAD_INPUT, "cannot read the folder %s: %s", folder, strerror(errno));
    bool ok = count > 0 || fail(ctx, SNUG_BAD_INPUT, "the folder %s holds no .csv, .tsv or .txt files", folder);
    for (int i = 0; i < count; i++) {
        ok = ok && text_list_add(ctx, paths, slice_of(path_join(folder, entries[i]->d_name).text));
        free(entries[i]);
    }
    free(entries);
    return ok;
}

static bool start_table(context *ctx, const table_source *source, bool queried, table *out) {
    const text_list *paths = source->paths;
    const char *first = source->arrays                     ? "the job's table"
                        : text_equal(paths->items[0], "-") ? "standard input"
                                                           : paths->items[0];
    buffer name = {.ctx = ctx};
    buffer_format(&name, "%s%s", queried ? "the query of " : "", first);
    if (paths->count > 1)
        buffer_format(&name, " (and %zu more)", paths->count - 1);
    *out = (table){.name = name.bytes, .rules = source->rules};
    if (buffer_ok(&name))
        utf8_repair(name.bytes);
    return buffer_ok(&name);
}

static bool read_text(context *ctx, const table_source *source, table *out) {
    if (source->arrays)
        return start_table(ctx, source, false, out) && arrays_read(ctx, source, out);
    text_list paths = {0};
    bool ok = true, several = source->paths->count > 1;
    for (size_t i = 0; ok && i < source->paths->count; i++) {
        const char *path = source->paths->items[i];
        several = several || path_is_folder(path);
        if (sql_is_database(path))
            ok = fail(ctx, SNUG_BAD_INPUT, "%s is a SQLite file, which cannot be read together with others", path);
        else
            ok = path_is_folder(path) ? list_folder(ctx, path, &paths) : text_list_add(ctx, &paths, slice_of(path));
    }
    ok = ok && start_table(ctx, source, false, out) && delimited_read(ctx, source, &paths, several, out);
    text_list_free(&paths);
    return ok;
}

static bool read_queried_text(context *ctx, const table_source *source, table *out) {
    table text = {0};
    bool ok =
        read_text(ctx, source, &text) && start_table(ctx, source, true, out) && sql_query_text(ctx, source, &text, out);
    if (ok && out->rows != text.rows && out->rows > 0)
        notice(ctx, "the query made %s from the %s of %s", format_counted(out->rows, "row").text,
               format_count(text.rows).text, text.name);
    out->source_columns = text.source_columns;
    text.source_columns = (text_list){0};
    table_free(&text);
    return ok;
}

bool table_read(context *ctx, const table_source *source, table *out) {
    *out = (table){0};

    bool ok;
    if (source->paths->count == 1 && sql_is_database(source->paths->items[0]))
        ok = start_table(ctx, source, source->query != NULL, out) &&
             sql_read_database(ctx, source, source->paths->items[0], out);
    else
        ok = source->query ? read_queried_text(ctx, source, out) : read_text(ctx, source, out);
    if (ok && !out->lines) {
        /* Numbers that SQLite gave were spelt with a point, whatever the text had. */
        out->rules.decimal = '\0';
        out->rules.usual_decimal = (char)(source->query || source->arrays ? '.' : source->rules.decimal);
    }
    if (ok && out->rows == 0 && source->query && source->typed_names)
        return fail(
            ctx, SNUG_BAD_INPUT,
            "%s has no rows; unless --query replaces it, a run's own query is applied, with NULL for an absent target",
            out->name);
    return ok && (out->rows > 0 || fail(ctx, SNUG_BAD_INPUT, "%s has no rows", out->name));
}
