/* A table from a program's own arrays. */
#ifndef SNUG_TABLE_ARRAYS_H
#define SNUG_TABLE_ARRAYS_H

#include "table/table.h"

/* The values are borrowed. Row i is at `stride` * i items from the first. */
typedef struct array_column {
    phrase name;
    snug_value_type type;
    const void *values;
    size_t rows, stride;
} array_column;

struct array_list {
    array_column *items;
    size_t count;
};

/* `out` has its name and rules, and nothing else yet. */
bool arrays_read(context *ctx, const table_source *source, table *out);

#endif
