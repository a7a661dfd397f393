/* One copy of a table for all of its neighbours, on disk or in shared memory. Each writes some columns of numbers, and
 * maps the others'. */
#ifndef SNUG_TABLE_SHARED_COLUMNS_H
#define SNUG_TABLE_SHARED_COLUMNS_H

#include "base/spill.h"
#include "table/neighbours.h"
#include "table/table.h"

/* Zeroed, this process writes every column. */
typedef struct column_sharing {
    const neighbours *neighbours;
    uint64_t token; /* names the files */
} column_sharing;

/* For a source that is about to be read. */
column_sharing column_sharing_of(const table_source *source);

/* Whether a neighbour writes the `index`th column. */
bool column_is_borrowed(const column_sharing *sharing, const column *column, size_t index);

/* Once every row is written, for each column in turn: lends it from `written`, or maps a neighbour's. False, perhaps
 * with no failure, if it cannot be had. */
bool column_share(context *ctx, const column_sharing *sharing, size_t rows, size_t index, const spill_array *written,
                  column *column);
/* After the last column: waits until the others have mapped this process's. */
void column_sharing_end(const column_sharing *sharing);

#endif
