#include "runs/ledger.h"

#include "base/assert.h"

#include <unistd.h>

enum { LEDGER_VERSION = 2 };

/* A commit is then one write with no wait for the disk. A power cut can lose the latest, but no others. */
static const char setup[] = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                            "CREATE TABLE IF NOT EXISTS job (format_version INTEGER, header TEXT);"
                            "CREATE TABLE IF NOT EXISTS tasks (task INTEGER PRIMARY KEY, crc32 INTEGER, result BLOB)";

static bool write_header(context *ctx, ledger *ledger, json_t *header) {
    buffer text = {.ctx = ctx};
    sqlite3_stmt *insert =
        database_prepare(ctx, &ledger->file, format_phrase("INSERT INTO job VALUES (%d, ?)", LEDGER_VERSION).text);
    if (insert && json_write(&text, header, JSON_COMPACT) &&
        database_bind(ctx, &ledger->file, insert, 1, buffer_slice(&text), true))
        database_step(ctx, &ledger->file, insert);
    sqlite3_finalize(insert);
    buffer_free(&text);
    ledger->header = json_incref(header);
    ledger->is_new = true;
    ledger->version = LEDGER_VERSION;
    return succeeded(ctx);
}

static bool read_header(context *ctx, ledger *ledger) {
    sqlite3_stmt *select = database_prepare(ctx, &ledger->file, "SELECT format_version, header FROM job");
    if (select && database_step(ctx, &ledger->file, select)) {
        ledger->version = sqlite3_column_int(select, 0);
        if (ledger->version > LEDGER_VERSION)
            fail(ctx, SNUG_BAD_INPUT, "%s is not a ledger that this snug reads; use a newer snug",
                 ledger->file.path.text);
        else
            ledger->header = json_parse(ctx, ledger->file.path.text, database_bytes(select, 1));
    }
    sqlite3_finalize(select);
    return succeeded(ctx);
}

bool ledger_open(context *ctx, const char *path, json_t *header, ledger *out) {
    *out = (ledger){.is_new = !path_exists(path)};
    TRY(database_open(ctx, path, true, &out->file));
    TRY(database_execute(ctx, &out->file, setup));
    TRY(read_header(ctx, out));
    if (!out->header)
        TRY(write_header(ctx, out, header));
    out->insert = database_prepare(ctx, &out->file, "INSERT OR REPLACE INTO tasks VALUES (?, ?, zeroblob(?))");
    return succeeded(ctx);
}

json_t *ledger_read_header(context *ctx, const char *path) {
    ledger ledger = {0};
    if (database_open(ctx, path, true, &ledger.file))
        read_header(ctx, &ledger);
    database_close(&ledger.file);
    return ledger.header;
}

void ledger_close(ledger *ledger, bool discard_if_empty) {
    sqlite3_finalize(ledger->insert);
    database_close(&ledger->file);
    json_decref(ledger->header);
    if (discard_if_empty && ledger->is_new && ledger->added == 0)
        unlink(ledger->file.path.text);
    *ledger = (struct ledger){0};
}

/* It covers the task's number, so a result cannot stand in for another. */
static uint32_t checksum_of(size_t task, slice result) {
    return checksum((uint32_t)task, result.bytes, result.length);
}

static blob_place place_of(size_t task) {
    return (blob_place){.table = "tasks", .column = "result", .row_id = task};
}

bool ledger_list(context *ctx, ledger *ledger, size_t first, size_t end, bool *done) {
    const phrase query = format_phrase(
        "SELECT task, crc32, typeof(result) = 'blob' FROM tasks WHERE task >= %zu AND task < %zu", first, end);
    sqlite3_stmt *select = database_prepare(ctx, &ledger->file, query.text);
    buffer result = {.ctx = ctx};
    size_t damaged = 0;
    while (succeeded(ctx) && database_step(ctx, &ledger->file, select)) {
        const size_t task = (size_t)sqlite3_column_int64(select, 0);
        const bool is_read = task < end && sqlite3_column_int(select, 2) && ledger_get(ctx, ledger, task, &result);
        if (is_read && sqlite3_column_int64(select, 1) == checksum_of(task, buffer_slice(&result)))
            done[task] = true;
        else
            damaged++;
    }
    sqlite3_finalize(select);
    buffer_free(&result);
    TRY(succeeded(ctx));
    if (damaged > 0)
        notice(ctx, "%s has %s, which will be done again", ledger->file.path.text,
               format_counted(damaged, "damaged task").text);
    return true;
}

/* An older snug would misread the new result, so an older ledger's version is raised with it. */
static bool insert_result(context *ctx, ledger *ledger, size_t task, slice result) {
    if (ledger->version < LEDGER_VERSION)
        TRY(database_execute(ctx, &ledger->file,
                             format_phrase("UPDATE job SET format_version = %d", LEDGER_VERSION).text));
    sqlite3_bind_int64(ledger->insert, 1, (sqlite3_int64)task);
    sqlite3_bind_int64(ledger->insert, 2, checksum_of(task, result));
    sqlite3_bind_int64(ledger->insert, 3, (sqlite3_int64)result.length);
    database_step(ctx, &ledger->file, ledger->insert);
    TRY(succeeded(ctx));
    return database_write_blob(ctx, &ledger->file, place_of(task), result);
}

bool ledger_add(context *ctx, ledger *ledger, size_t task, slice result) {
    ASSERT(ledger->insert); /* it is open */
    TRY(database_execute(ctx, &ledger->file, "BEGIN"));
    if (!insert_result(ctx, ledger, task, result) || !database_execute(ctx, &ledger->file, "COMMIT")) {
        database_execute(ctx, &ledger->file, "ROLLBACK");
        return false;
    }
    ledger->version = LEDGER_VERSION;
    ledger->added++;
    return true;
}

bool ledger_get(context *ctx, ledger *ledger, size_t task, buffer *out) {
    ASSERT(ledger->insert); /* it is open */
    buffer_clear(out);
    return database_read_blob(ctx, &ledger->file, place_of(task), out);
}
