/* Turns the rows of a SELECT into a table. */
#include "table/sql.h"

#include "base/float_text.h"
#include "base/memory.h"
#include "table/blocks.h"
#include "table/cell.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

bool sql_fail(context *ctx, sqlite3 *database, const char *what) {
    TRY(keep_going(ctx));
    if (sqlite3_errcode(database) == SQLITE_NOMEM)
        return fail_memory(ctx);
    bool disk_failed = sqlite3_errcode(database) == SQLITE_FULL || sqlite3_errcode(database) == SQLITE_IOERR;
    return fail(ctx, disk_failed ? SNUG_FAILED : SNUG_BAD_INPUT, "%s: %s", what, sqlite3_errmsg(database));
}

bool sql_add_alias(context *ctx, sqlite3 *database, const char *view, const char *table_name) {
    char *statement = sqlite3_mprintf("CREATE TEMP VIEW \"%w\" AS SELECT * FROM main.\"%w\"", view, table_name);
    bool ok = statement ? sqlite3_exec(database, statement, NULL, NULL, NULL) == SQLITE_OK ||
                              sql_fail(ctx, database, table_name)
                        : fail_memory(ctx);
    sqlite3_free(statement);
    return ok;
}

static bool is_name_letter(char letter) {
    return isalnum((unsigned char)letter) || letter == '_';
}

bool sql_mentions(const char *query, const char *word) {
    for (const char *at = query; *word && (at = strcasestr(at, word)); at++)
        if ((at == query || !is_name_letter(at[-1])) && !is_name_letter(at[strlen(word)]))
            return true;
    return false;
}

static bool store_word(context *ctx, column *column, size_t row, slice word) {
    TRY(reserve(ctx, &column->codes, row + 1, sizeof(int32_t)));
    column->codes[row] = dictionary_add(ctx, &column->words, word);
    return column->codes[row] != NO_WORD;
}

/* SQLite types each value, not each column, so a column holds numbers until it meets something else. */
static bool switch_to_text(context *ctx, const table *table, column *column) {
    column->stored_as_text = true;
    column->is_respelt = table->taken_rows > 0; /* the sink has those rows as numbers */
    for (size_t row = 0; row < table->rows; row++) {
        phrase word = isnan(column->numbers[row]) ? (phrase){{0}} : format_exact(column->numbers[row]);
        TRY(store_word(ctx, column, row, slice_of(word.text)));
    }
    release(column->numbers);
    column->numbers = NULL;
    return true;
}

static bool store_value(context *ctx, sqlite3_stmt *statement, int index, table *out, buffer *word) {
    column *column = &out->columns[index];
    int type = sqlite3_column_type(statement, index);
    double number = type == SQLITE_INTEGER || type == SQLITE_FLOAT ? sqlite3_column_double(statement, index) : NAN;
    const bool fits_double = fabs(number) <= LARGEST_NUMBER && (type == SQLITE_FLOAT || fabs(number) < 0x1p53);
    /* A column holds strings if all of its values are. */
    column->holds_strings = column->holds_strings && (type == SQLITE_TEXT || type == SQLITE_NULL);
    if (!column->stored_as_text && (type == SQLITE_NULL || fits_double)) {
        TRY(reserve(ctx, &column->numbers, out->rows + 1, sizeof(double)));
        column->numbers[out->rows] = number + 0.0;
        return true;
    }
    buffer_clear(word);
    if (type == SQLITE_FLOAT) {
        buffer_add_text(word, format_exact(number).text);
    } else if (type == SQLITE_BLOB) {
        buffer_add_text(word, "(blob)");
    } else if (type != SQLITE_NULL) {
        const char *text = (const char *)sqlite3_column_text(statement, index);
        if (!text)
            return fail_memory(ctx);
        const size_t length = (size_t)sqlite3_column_bytes(statement, index);
        if (length > MAX_CELL_BYTES)
            return fail(ctx, SNUG_BAD_INPUT,
                        "%s, column \"%s\" holds over %s, which is the most for a cell; leave it out with --query",
                        table_place(out, out->rows).text, column->name, format_bytes(MAX_CELL_BYTES).text);
        text_decode(word, (slice){text, length});
    }
    if (!buffer_ok(word))
        return false;
    if (!column->stored_as_text)
        TRY(switch_to_text(ctx, out, column));
    return store_word(ctx, column, out->rows, buffer_slice(word));
}

/* How many rows the statement gives in all, by running it again; 0 if that fails. */
static size_t count_rows(sqlite3_stmt *statement) {
    sqlite3_stmt *again = NULL;
    size_t rows = 0;
    char *counting = sqlite3_mprintf("SELECT count(*) FROM (%s\n)", sqlite3_sql(statement));
    sqlite3 *database = sqlite3_db_handle(statement);
    if (counting && sqlite3_prepare_v2(database, counting, -1, &again, NULL) == SQLITE_OK)
        rows = sqlite3_step(again) == SQLITE_ROW ? (size_t)sqlite3_column_int64(again, 0) : 0;
    else if (sqlite3_prepare_v2(database, sqlite3_sql(statement), -1, &again, NULL) == SQLITE_OK) /* it ends with ; */
        while (sqlite3_step(again) == SQLITE_ROW)
            rows++;
    sqlite3_finalize(again);
    sqlite3_free(counting);
    return rows;
}

/* `total_rows` is 0 until they have been counted. */
static bool offer_rows(context *ctx, sqlite3_stmt *statement, block_offers *offers, size_t *total_rows, table *out) {
    if (out->rows == 0 || block_offers_room(ctx, offers, out) > 0)
        return true;
    const size_t rows = out->taken_rows + out->rows;
    *total_rows = size_max(rows, *total_rows ? *total_rows : count_rows(statement));
    return block_offers_make(ctx, offers, out, (double)*total_rows / (double)rows);
}

static bool collect_rows(context *ctx, sqlite3_stmt *statement, const table_source *source, table *out) {
    int width = sqlite3_column_count(statement);
    for (int i = 0; i < width; i++) {
        const char *name = sqlite3_column_name(statement, i);
        column *column = name ? table_add_column(ctx, out, slice_of(name)) : NULL;
        if (!column)
            return fail_memory(ctx);
        column->stored_as_text = names_include(source->text_columns, column->name);
        /* Only a table's own column has a declared type. The text of strftime('%m', day) is meant as a number. */
        column->holds_strings = sqlite3_column_decltype(statement, i) != NULL;
    }
    buffer word = {.ctx = ctx};
    block_offers offers = {.sink = source->sink};
    size_t total_rows = 0;
    int status = SQLITE_ROW;
    bool ok = true;
    while (ok && (status = sqlite3_step(statement)) == SQLITE_ROW) {
        ok = offer_rows(ctx, statement, &offers, &total_rows, out);
        for (int i = 0; ok && i < width; i++)
            ok = store_value(ctx, statement, i, out, &word);
        if (!ok && out->rows > 0 && out->taken_rows == 0 && atomic_load(&ctx->status) == SNUG_DOES_NOT_FIT)
            table_fail_too_large(ctx, out, 0);
        if (ok && ++out->rows == INT32_MAX)
            ok = fail(ctx, SNUG_DOES_NOT_FIT, "%s has more than 2,147,483,647 rows", out->name);
    }
    buffer_free(&word);
    for (int i = 0; i < width; i++)
        out->columns[i].holds_strings = out->columns[i].holds_strings && out->columns[i].stored_as_text;
    return ok && (status == SQLITE_DONE || sql_fail(ctx, sqlite3_db_handle(statement), out->name));
}

static int allow_reading(void *user, int action, const char *first, const char *second, const char *database,
                         const char *trigger) {
    (void)user, (void)first, (void)second, (void)database, (void)trigger;
    bool reads =
        action == SQLITE_SELECT || action == SQLITE_READ || action == SQLITE_FUNCTION || action == SQLITE_RECURSIVE;
    return reads ? SQLITE_OK : SQLITE_DENY;
}

typedef struct read_list {
    context *ctx;
    const char *table_name;
    text_list *columns;
} read_list;

static int note_read(void *user, int action, const char *first, const char *second, const char *database,
                     const char *view) {
    const read_list *list = user;
    if (action == SQLITE_READ && (slice_is_folded(slice_of(first), list->table_name) ||
                                  (view && slice_is_folded(slice_of(view), list->table_name))))
        text_list_add(list->ctx, list->columns, slice_of(second ? second : ""));
    return allow_reading(NULL, action, first, second, database, view);
}

bool sql_list_reads(context *ctx, sqlite3 *database, const char *query, const char *table_name, text_list *columns) {
    sqlite3_stmt *statement = NULL;
    read_list list = {.ctx = ctx, .table_name = table_name, .columns = columns};
    sqlite3_set_authorizer(database, note_read, &list);
    if (sqlite3_prepare_v2(database, query, -1, &statement, NULL) != SQLITE_OK)
        text_list_free(columns);
    sqlite3_finalize(statement);
    sqlite3_set_authorizer(database, NULL, NULL);
    return succeeded(ctx);
}

static int should_stop(void *ctx) {
    return !keep_going(ctx);
}

bool sql_select_blocks(context *ctx, sqlite3 *database, const char *query, const table_source *source, table *out) {
    sqlite3_set_authorizer(database, allow_reading, NULL);
    sqlite3_progress_handler(database, 10000, should_stop, ctx);
    sqlite3_stmt *statement = NULL, *second = NULL;
    const char *rest = "";
    int status = sqlite3_prepare_v2(database, query, -1, &statement, &rest);
    bool ok = status == SQLITE_OK || status == SQLITE_AUTH || sql_fail(ctx, database, out->name);
    if (ok && (!statement || !sqlite3_stmt_readonly(statement) ||
               sqlite3_prepare_v2(database, rest, -1, &second, NULL) != SQLITE_OK || second))
        ok = fail(ctx, SNUG_BAD_INPUT, "--query must be a single SELECT; snug never changes its data");
    ok = ok && collect_rows(ctx, statement, source, out);
    sqlite3_finalize(statement);
    sqlite3_finalize(second);
    return ok;
}

bool sql_select(context *ctx, sqlite3 *database, const char *query, const text_list *text_columns, table *out) {
    return sql_select_blocks(ctx, database, query, &(table_source){.text_columns = text_columns}, out);
}
