/* What a reader of one format provides. To add a format, define a `table_reader` in a new file, declare it here, and
 * list it in read.c. */
#ifndef SNUG_TABLE_READER_H
#define SNUG_TABLE_READER_H

#include "table/table.h"

typedef struct table_reader {
    const char *format; /* for messages, as in "a SQLite file" */
    /* Whether a file is of this format, by its first bytes. It is asked only about regular files. */
    bool (*accepts)(slice head);
    /* Whether a folder holds files of this format. NULL for a reader that takes no folder. */
    bool (*accepts_folder)(const char *path);
    /* Adds the columns and rows of `source` to `out`, which has only its name and rules. The columns in
     * `source->text_columns`, and under a query all of them, must be stored as text. As it goes it offers the rows to
     * `source->sink`: see block_offers. */
    bool (*read)(context *ctx, const table_source *source, table *out);
    /* For a format whose files may be any number of times smaller than their table: the most that its cells take, or 0
     * if it cannot be read. Otherwise NULL. */
    size_t (*most_cell_bytes)(const context *ctx, const table_source *source);
    bool reads_several; /* it takes more than one path */
    bool runs_query;    /* it applies --query itself; otherwise the query is run over what it has read */
} table_reader;

extern const table_reader arrays_reader, delimited_reader, parquet_reader, sqlite_reader;

#endif
