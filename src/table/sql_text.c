/* Runs a query over text, by loading it into a scratch database as the table "data". */
#include "table/sql.h"

#include "base/memory.h"
#include "table/cell.h"

#include <math.h>
#include <string.h>

/* An id such as 007, or one too long for a double, must come back from the query as it went in. */
static bool needs_its_spelling(const column *cells) {
    for (size_t code = 0; cells->held_as_words && code < cells->words.count; code++) {
        slice word = slice_trim(dictionary_word(&cells->words, code));
        if (word.length > 1 && strspn(word.bytes, "0123456789") == word.length &&
            (word.bytes[0] == '0' || word.length > 15))
            return true;
    }
    return false;
}

/* A column that does not settle goes in as it is spelt, so that the query can mend it or leave it out. */
static bool settle_for_query(context *ctx, const table *text, column *cells) {
    context trial = context_trial(ctx);
    if (!needs_its_spelling(cells) && !column_settle(&trial, text, cells, COLUMN_NUMBER, 0) &&
        atomic_load(&trial.status) == SNUG_BAD_INPUT) {
        trial = context_trial(ctx);
        column_settle(&trial, text, cells, COLUMN_DATE, 0);
    }
    return atomic_load(&trial.status) != SNUG_DOES_NOT_FIT || fail(ctx, SNUG_DOES_NOT_FIT, "%s", trial.message);
}

/* Every number is a REAL, so that `rooms / households` does not round down. */
static int bind_cell(sqlite3_stmt *insert, int position, const table *text, const column *cells, size_t row) {
    if (cells->type != COLUMN_UNSETTLED && isnan(cells->numbers[row]))
        return sqlite3_bind_null(insert, position);
    if (cells->type == COLUMN_NUMBER)
        return sqlite3_bind_double(insert, position, cells->numbers[row]);
    if (cells->type == COLUMN_DATE)
        return sqlite3_bind_text(insert, position, date_format(cells->numbers[row]).text, -1, SQLITE_TRANSIENT);
    slice word = slice_trim(column_word(cells, row));
    if (cell_is_missing(word, false, text->rules.missing_words))
        return sqlite3_bind_null(insert, position);
    return sqlite3_bind_text(insert, position, word.bytes, (int)word.length, SQLITE_STATIC);
}

/* Optional columns that the text lacks are added, empty, so that a run's query still finds its target. */
static bool create_table(context *ctx, sqlite3 *database, const table_source *source, const table *text,
                         sqlite3_stmt **insert) {
    buffer create = {.ctx = ctx}, values = {.ctx = ctx};
    size_t optional = source->optional ? source->optional->count : 0;
    for (size_t i = 0; i < text->column_count + optional; i++) {
        bool added = source->optional && i >= text->column_count;
        const char *name = added ? source->optional->items[i - text->column_count] : text->columns[i].name;
        if (added && (table_find(text, name) || !names_include(source->names, name)))
            continue;
        buffer_add_text(&create, i ? ", " : "PRAGMA temp_store = MEMORY; BEGIN; CREATE TABLE data (");
        buffer_add_quoted(&create, slice_of(name));
        buffer_add_text(&create, !added && text->columns[i].type == COLUMN_NUMBER ? " REAL" : " TEXT");
        buffer_add_text(&values, i ? ", ?" : "INSERT INTO data VALUES (?");
    }
    buffer_add_text(&create, ")");
    buffer_add_text(&values, ")");
    bool ok = succeeded(ctx) && ((sqlite3_exec(database, create.bytes, NULL, NULL, NULL) == SQLITE_OK &&
                                  sqlite3_prepare_v2(database, values.bytes, -1, insert, NULL) == SQLITE_OK) ||
                                 sql_fail(ctx, database, text->name));
    buffer_free(&create);
    buffer_free(&values);
    return ok;
}

static bool insert_rows(context *ctx, sqlite3_stmt *insert, const table *text) {
    for (size_t row = 0; row < text->rows; row++) {
        int status = SQLITE_OK;
        for (size_t i = 0; status == SQLITE_OK && i < text->column_count; i++)
            status = bind_cell(insert, (int)i + 1, text, &text->columns[i], row);
        if (status != SQLITE_OK || sqlite3_step(insert) != SQLITE_DONE || !keep_going(ctx))
            return sql_fail(ctx, sqlite3_db_handle(insert), text->name);
        sqlite3_reset(insert);
    }
    return true;
}

bool sql_query_text(context *ctx, const table_source *source, table *text, table *out) {
    sqlite3 *database = NULL;
    sqlite3_stmt *insert = NULL;
    bool ok = sqlite3_open(":memory:", &database) == SQLITE_OK || fail_memory(ctx);
    for (size_t i = 0; ok && i < text->column_count; i++)
        ok = settle_for_query(ctx, text, &text->columns[i]);
    ok = ok && create_table(ctx, database, source, text, &insert) && insert_rows(ctx, insert, text);
    sqlite3_finalize(insert);
    if (ok && source->sql_table && !slice_is_folded(slice_of(source->sql_table), "data"))
        ok = sql_add_alias(ctx, database, source->sql_table, "data");
    ok = ok && sql_select(ctx, database, source->query, source->spelt, out);
    sqlite3_close(database);
    return ok;
}
