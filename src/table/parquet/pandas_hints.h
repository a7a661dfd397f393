/* What pandas stores beside a frame's columns: which of them are its index, and which are periods. */
#ifndef SNUG_TABLE_PARQUET_PANDAS_HINTS_H
#define SNUG_TABLE_PARQUET_PANDAS_HINTS_H

#include "table/parquet/fields.h"

/* Makes the fields of a file of `rows` rows those of the frame that was saved: a named index comes first, even if it is
 * stored only as a range, and a period is the time of its start. `text` is the file's "pandas" metadata, or NULL; what
 * makes no sense in it is passed over. */
bool pandas_hints_follow(context *ctx, const char *text, size_t rows, parquet_fields *fields);

/* The milliseconds since 1970 at which the period of that number starts. */
int64_t period_start_millis(pandas_period period, int64_t ordinal);

#endif
