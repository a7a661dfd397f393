/* A table from a program's own arrays. */
#ifndef SNUG_TABLE_ARRAYS_H
#define SNUG_TABLE_ARRAYS_H

#include "table/table.h"

/* The values are borrowed, unless they are its `copy`. Row i is at `stride` * i items from the first. */
typedef struct array_column {
    phrase name;
    snug_value_type type;
    bool is_category;
    const void *values; /* NULL for a column of a type that cannot be read */
    size_t rows, stride;

    void *copy;
    dictionary words; /* of a copy of text, whose values are then int32_t codes */
} array_column;

struct array_list {
    array_column *items;
    size_t count;
};

void array_column_free(array_column *cells);
void arrays_free(array_list *arrays);

/* Releases the stream. Free `out` even after a failure. */
bool arrays_from_arrow(context *ctx, struct ArrowArrayStream *stream, array_list *out);

/* `out` has its name and rules, and nothing else yet. */
bool arrays_read(context *ctx, const table_source *source, table *out);

#endif
