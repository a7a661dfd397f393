/* What the run's SQLite files share. */
#ifndef SNUG_RUNS_DATABASE_H
#define SNUG_RUNS_DATABASE_H

#include "base/files.h"

#include <sqlite3.h>

typedef struct database {
    sqlite3 *handle;
    file_path path; /* for messages */
} database;

/* Close `out` even after a failure. */
bool database_open(context *ctx, const char *path, bool writing, database *out);
void database_close(database *file);

bool database_execute(context *ctx, const database *file, const char *statements);
/* NULL on failure. The caller finalises it. */
sqlite3_stmt *database_prepare(context *ctx, const database *file, const char *statement);
/* True if there is a row. At the end or on failure, resets the statement. */
bool database_step(context *ctx, const database *file, sqlite3_stmt *statement);

/* The bytes are borrowed, until the statement is reset. */
bool database_bind(context *ctx, const database *file, sqlite3_stmt *statement, int position, slice bytes,
                   bool is_text);
slice database_bytes(sqlite3_stmt *statement, int position);

#endif
