/* Matches the columns of files that are read into one table. They must be the same; but to forecast, a file may
 * lack any that the run does not need, as tomorrow's slate lacks the outcomes that last night's results have. */
#ifndef SNUG_TABLE_FILE_COLUMNS_H
#define SNUG_TABLE_FILE_COLUMNS_H

#include "table/layout.h"

/* One file, of those that `source` names. */
typedef struct file_columns {
    const table_source *source;
    const char *path;
    const layout *layout;
    size_t *column_at; /* [layout->names.count]: the table's column for each field */
} file_columns;

/* Fills `column_at`, and adds the columns that the table lacks, with missing values in its rows so far. The table's
 * `files` are those before this one. */
bool file_columns_match(context *ctx, const file_columns *file, table *table);

/* Follows the reading of the table's last file, and gives its rows missing values in the columns that it lacks. */
bool file_columns_pad(context *ctx, const file_columns *file, table *table);

/* Whether that column is the source's `amounts`, and its numbers would say all that its text does. */
bool may_hold_amounts(const table_source *source, const char *name);

/* What the column "file" holds: the file's name without its ending, or .gz after that. */
slice file_stem(const char *path);

#endif
