/* Reads a table, or a query, from a SQLite file. */
#include "table/sql.h"

#include "base/files.h"
#include "base/memory.h"
#include "table/reader.h"

#include <string.h>

static bool has_signature(slice head) {
    static const char signature[] = "SQLite format 3";
    return head.length >= sizeof signature && memcmp(head.bytes, signature, sizeof signature) == 0;
}

static bool list_tables(context *ctx, sqlite3 *database, const char *path, text_list *names) {
    table found = {.name = copy_text(ctx, path)};
    bool ok = found.name && sql_select(ctx, database,
                                       "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND "
                                       "substr(name, 1, 7) <> 'sqlite_' ORDER BY name",
                                       NULL, &found);
    for (size_t row = 0; ok && row < found.rows; row++)
        ok = text_list_add(ctx, names, column_word(&found.columns[0], row));
    table_free(&found);
    sqlite3_set_authorizer(database, NULL, NULL);
    return ok;
}

/* The table that the user named or the only one. NULL, with no failure, if a query will choose. */
static const char *choose_table(context *ctx, const table_source *source, const char *path, const text_list *names) {
    if (source->sql_table && names_include(names, source->sql_table))
        return source->sql_table;
    if (names->count == 1 && (!source->sql_table || source->sql_table_is_hint))
        return names->items[0];
    if (source->query && !source->sql_table)
        return NULL;
    phrase list = format_phrase("%s", names->count ? names->items[0] : "no tables");
    for (size_t i = 1; i < names->count; i++)
        list = format_phrase("%s, %s", list.text, names->items[i]);
    if (source->sql_table)
        fail(ctx, SNUG_BAD_INPUT, "%s has no table \"%s\"; it has %s", path, source->sql_table, list.text);
    else
        fail(ctx, SNUG_BAD_INPUT, "%s has %s%s", path, list.text, names->count ? "; choose one with --table" : "");
    return NULL;
}

/* The query must not silently read another table than the one that the user named. */
static bool check_query_reads(context *ctx, sqlite3 *database, const table_source *source, const text_list *names) {
    const char *other = NULL;
    bool reads_named = false;
    for (size_t i = 0; i < names->count && succeeded(ctx); i++) {
        text_list columns = {0};
        sql_list_reads(ctx, database, source->query, names->items[i], &columns);
        other = columns.count ? names->items[i] : other;
        reads_named = reads_named || (columns.count && slice_is_folded(slice_of(source->sql_table), names->items[i]));
        text_list_free(&columns);
    }
    if (!reads_named && other)
        return fail(
            ctx, SNUG_BAD_INPUT,
            "the query reads the table \"%s\", and not \"%s\" as --table asks; give a --query that reads FROM data",
            other, source->sql_table);
    return true;
}

static bool read_database(context *ctx, const table_source *source, table *out) {
    const char *path = source->paths->items[0];
    sqlite3 *database = NULL;
    text_list names = {0};
    buffer query = {.ctx = ctx};
    /* "./" keeps a name such as "file:x" from being taken for a URI. */
    file_path plain = path_join(*path == '/' ? "" : ".", path);
    bool ok = sqlite3_open_v2(plain.text, &database, SQLITE_OPEN_READONLY, NULL) == SQLITE_OK;
    if (ok) {
        sqlite3_busy_timeout(database, 5000);
        ok = list_tables(ctx, database, path, &names);
    } else {
        sql_fail(ctx, database, path);
    }
    const char *chosen = ok ? choose_table(ctx, source, path, &names) : NULL;
    if (chosen && source->query && !names_include(&names, "data"))
        sql_add_alias(ctx, database, "data", chosen);
    if (chosen && source->query && source->sql_table && !source->sql_table_is_hint)
        check_query_reads(ctx, database, source, &names);
    buffer_add_text(&query, source->query ? source->query : "SELECT * FROM ");
    if (chosen && !source->query)
        buffer_add_quoted(&query, slice_of(chosen));
    ok = succeeded(ctx) && sql_select_blocks(ctx, database, query.bytes, source, out);
    buffer_free(&query);
    text_list_free(&names);
    sqlite3_close(database);
    return ok;
}

const table_reader sqlite_reader = {
    .format = "a SQLite file", .accepts = has_signature, .read = read_database, .runs_query = true};
