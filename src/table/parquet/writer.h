/* Writes a Parquet file a cell at a time. The first row has the columns' names. A column's type is known only from all
 * of its cells, so the rows wait in a scratch file until the end. A failure is recorded in the context, so a caller
 * need only check the ends of rows and of the file. */
#ifndef SNUG_TABLE_PARQUET_WRITER_H
#define SNUG_TABLE_PARQUET_WRITER_H

#include "base/files.h"
#include "table/table.h"

typedef struct parquet_writer parquet_writer;

/* A writer whose scratch file, if it needs one, is beside `path`. NULL on failure. */
parquet_writer *parquet_writer_new(context *ctx, const char *path);
/* Accepts NULL. */
void parquet_writer_free(parquet_writer *writer);

/* Adds a cell. Empty text is a null. */
void parquet_add_text(parquet_writer *writer, slice text);
/* Adds a number, which is a float if `is_single`. NaN is a null. */
void parquet_add_number(parquet_writer *writer, double value, bool is_single);
/* In the first row: says which type the latest column had in its source. */
void parquet_declare(parquet_writer *writer, declared_type type);
/* In the first row: says that the latest column could hold this text. */
void parquet_expect(parquet_writer *writer, slice text);
/* Ends a row, which has a cell for each column. */
bool parquet_end_row(parquet_writer *writer);

/* Writes all of the rows to an open file. */
bool parquet_writer_finish(parquet_writer *writer, const atomic_file *file);

#endif
