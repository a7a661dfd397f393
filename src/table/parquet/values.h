/* What the values of a Parquet column mean, as numbers and as text. */
#ifndef SNUG_TABLE_PARQUET_VALUES_H
#define SNUG_TABLE_PARQUET_VALUES_H

#include "table/parquet/fields.h"

/* Whether a table holds the type as plain numbers. A duration or a time of day is then in seconds. */
bool declared_is_numeric(declared_type type);

/* Converts values of a numeric field. False if one cannot be a plain number, as it is too large for a model, or is an
 * integer too long for a double. */
bool parquet_numbers(const parquet_field *field, const void *values, size_t count, double *out);

/* The number with the fewest digits that rounds to this float, as in 0.1. */
double float_as_written(float value);

/* Appends a value as a CSV file would have it. Bytes that are not text are written as \xFF. */
void parquet_spell(const parquet_field *field, const void *value, buffer *out);

#endif
