/* Tables from SQLite: from a database file, or from a query over text. */
#ifndef SNUG_TABLE_SQL_H
#define SNUG_TABLE_SQL_H

#include "table/table.h"

#include <sqlite3.h>

/* Runs the source's query over `text`, into `out`, which has only its name and rules. */
bool sql_query_text(context *ctx, const table_source *source, table *text, table *out);

/* Runs one SELECT, refusing anything that could write. */
bool sql_select(context *ctx, sqlite3 *database, const char *query, const text_list *text_columns, table *out);
/* The same, but it offers the rows to the source's sink as they come. */
bool sql_select_blocks(context *ctx, sqlite3 *database, const char *query, const table_source *source, table *out);

/* Appends the names of the columns that a query reads from a table or view; "" if it only counts the rows. A query
 * that is at fault reads none, and is left for sql_select to refuse. */
bool sql_list_reads(context *ctx, sqlite3 *database, const char *query, const char *table_name, text_list *columns);

/* Whether the query has this whole word, in any case. */
bool sql_mentions(const char *query, const char *word);

/* Makes `view` another name for a table, for this connection only. */
bool sql_add_alias(context *ctx, sqlite3 *database, const char *view, const char *table_name);

/* Records SQLite's latest error after `what`, and yields false. */
bool sql_fail(context *ctx, sqlite3 *database, const char *what);

#endif
