/* Writes CSV, a cell at a time, to a file or to a callback; or passes the cells on, to a file that is named as Parquet.
 * A failure is recorded in the context, so a caller need only check csv_end_row and csv_close. */
#ifndef SNUG_TABLE_CSV_WRITER_H
#define SNUG_TABLE_CSV_WRITER_H

#include "base/files.h"

struct column;

/* Ends a file in place of atomic_file_close, keeping it only if the context has no failure. */
typedef bool csv_file_closer(context *ctx, void *user, atomic_file *file);

typedef struct csv_writer {
    context *ctx;
    bool to_file, row_started;
    bool verbatim; /* snug reads it back, so formulas are not escaped */
    atomic_file file;
    csv_file_closer *close_file;     /* or NULL */
    snug_output_callback *on_output; /* or NULL */
    void *user;                      /* for either of those */
    buffer pending;
    struct parquet_writer *parquet; /* or NULL */
} csv_writer;

/* Opens a file, making its folders. After success, csv_close must follow. */
bool csv_open_file(context *ctx, const char *path, csv_writer *out);
/* A writer that sends whole rows to `on_output`, or drops them if that is NULL. csv_close must follow. */
csv_writer csv_to_callback(context *ctx, snug_output_callback *on_output, void *user);

/* Adds a cell, quoted if need be. One that a spreadsheet would run as a formula gains a leading apostrophe. */
void csv_text(csv_writer *csv, slice text);
/* Adds the header cell above copies of a column's words, which Parquet gives the type that they had. */
void csv_column_name(csv_writer *csv, const char *name, const struct column *column);
/* Adds the header cell above some of those labels. Parquet gives them a type that holds them all. */
void csv_label_name(csv_writer *csv, const char *name, const text_list *labels);
/* Adds a cell for each of the `|`-separated words. */
void csv_words(csv_writer *csv, const char *words);
/* Adds a float with enough digits to round-trip. NaN is an empty cell. */
void csv_float(csv_writer *csv, float value);
/* The same, for a double. */
void csv_number(csv_writer *csv, double value);
/* Ends the row, and flushes once enough is pending. */
bool csv_end_row(csv_writer *csv);
/* Writes the pending rows now. Call it between rows. */
bool csv_flush(csv_writer *csv);
/* Flushes and frees the writer. A file appears only if the context has no failure. */
bool csv_close(csv_writer *csv);

#endif
