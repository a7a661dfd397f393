/* Chooses which of a Parquet file's columns a job reads, and matches them to its table. */
#ifndef SNUG_TABLE_PARQUET_COLUMNS_H
#define SNUG_TABLE_PARQUET_COLUMNS_H

#include "table/parquet/fields.h"
#include "table/parquet/parts.h"

/* What a column is filled from: a field, or else one word for all of the file's rows. */
typedef struct column_origin {
    parquet_field *field;
    const char *word;
} column_origin;

/* One file's columns. Set the first three members, and zero the rest. */
typedef struct parquet_columns {
    const table_source *source;
    const char *path;
    dictionary *noticed; /* the notices that earlier files gave */

    parquet_fields fields;
    partition_keys keys;
    column_origin *origins; /* [the table's column_count]; a column that the file lacks has the empty word */
} parquet_columns;

/* Once `fields` and `keys` are read, sets `origins`, and adds the columns that the table lacks. The table's `files` are
 * those before this one. */
bool parquet_columns_match(context *ctx, parquet_columns *columns, table *table);
/* Frees the fields, the keys and the origins. */
void parquet_columns_free(parquet_columns *columns);

#endif
