/* The top-level columns of a Parquet file, and their types. */
#ifndef SNUG_TABLE_PARQUET_FIELDS_H
#define SNUG_TABLE_PARQUET_FIELDS_H

#include "table/parquet/carquet_abi.h"
#include "table/table.h"
#include "table/time_zone.h"

enum { MOST_VALUE_BYTES = 1 << 15 };

/* pandas numbers periods from 1970. Their length and the start of number 0 are in months, or else in milliseconds. */
typedef struct pandas_period {
    int32_t months, millis, origin;
} pandas_period;

typedef struct parquet_field {
    const char *name;     /* borrowed from the file's reader */
    const char *left_out; /* what it holds, as in "nested values", if that cannot be read; and then no more is set */
    size_t value_bytes;   /* as the library gives a value */
    int64_t range_start, range_step; /* with a step, it has no leaf, and these give its values */
    char *zone_name;                 /* in which its instants are shown, or NULL */
    time_zone zone;                  /* UTC, until the reader finds that */
    int32_t leaf;                    /* its number among the columns that have values */
    physical_type physical;
    declared_type type;
    pandas_period period; /* zeroed, unless its integers number periods */
    bool is_optional, is_category, is_unnamed_index;
    bool stands_for_text; /* its column is the source's `amounts`, whose numbers must be those that its text gives */
} parquet_field;

typedef struct parquet_fields {
    parquet_field *items;
    size_t count;
    char *range_name; /* of the field that is a range, or NULL */
} parquet_fields;

/* Lists the fields of an open file. Free `out` even after a failure. */
bool parquet_fields_read(context *ctx, const carquet_api *api, const carquet_reader *reader, const char *path,
                         parquet_fields *out);
/* Frees the list, and leaves it empty. */
void parquet_fields_free(parquet_fields *fields);

#endif
