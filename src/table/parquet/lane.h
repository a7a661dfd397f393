/* One thread's way into a Parquet file. The library's reader has one place in its file, so threads cannot share it. */
#ifndef SNUG_TABLE_PARQUET_LANE_H
#define SNUG_TABLE_PARQUET_LANE_H

#include "base/pool.h"
#include "table/parquet/carquet.h"
#include "table/parquet/fields.h"

/* The rows that are read before anything is known of a table. */
enum { FIRST_ROWS = 256 };

typedef struct parquet_lane {
    context *ctx;
    const carquet_api *api;
    const char *path;
    carquet_reader *reader;
    carquet_meter meter;
    size_t footer_bytes; /* the part of the meter's count that is not for pages */
    struct value_batch *batch;
    buffer word;
} parquet_lane;

/* Where a lane has got to in one column of a row group. */
typedef struct parquet_cursor {
    const parquet_field *field;
    carquet_chunk *chunk; /* NULL if it is closed; the next read then opens it, and skips to its place */
} parquet_cursor;

/* Some rows of a row group, and where they go. */
typedef struct parquet_stretch {
    int32_t group;
    size_t group_rows;
    range rows;
    size_t first_in_file; /* the number of the group's first row, from 0 */
} parquet_stretch;

/* Opens the file, and reads its footer. The lane must not move. Close it even after a failure. */
bool parquet_lane_open(context *ctx, const carquet_api *api, const char *path, parquet_lane *out);
/* Closes a lane whose cursors are closed, or that is zeroed, and leaves it zeroed. */
void parquet_lane_close(parquet_lane *lane);

typedef struct parquet_size {
    size_t rows;
    double cell_bytes; /* the most that they take in a table */
} parquet_size;

/* Adds the size of a row group to `total`. False if the file's count makes no sense. */
bool parquet_lane_add_group(const parquet_lane *lane, int32_t group, parquet_size *total);
/* The same for all of them. */
bool parquet_lane_add_groups(const parquet_lane *lane, parquet_size *total);

/* Adds those rows to a column, after the table's `rows`. The column has room for them, and is stored as text from
 * now on if they need that. An open cursor is at the stretch's first row. */
bool parquet_cursor_read(parquet_lane *lane, parquet_cursor *cursor, const parquet_stretch *stretch, const table *table,
                         column *column);
/* Frees the cursor's pages. */
void parquet_cursor_close(parquet_lane *lane, parquet_cursor *cursor);

#endif
