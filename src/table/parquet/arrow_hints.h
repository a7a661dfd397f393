/* What Parquet's own types leave out, and Arrow's writers keep in a file's metadata under "ARROW:schema". */
#ifndef SNUG_TABLE_PARQUET_ARROW_HINTS_H
#define SNUG_TABLE_PARQUET_ARROW_HINTS_H

#include "base/text.h"

/* The slices point into the schema. */
typedef struct arrow_hint {
    slice name;
    slice zone; /* of timestamps; empty for none */
    bool is_dictionary, is_duration;
    uint8_t duration_scale; /* its unit is 10 to the minus this, in seconds */
} arrow_hint;

/* Describes one of the top-level fields of a schema, which is an Arrow IPC message. False if there is no such field, or
 * the message is damaged. */
bool arrow_hint_read(slice schema, size_t index, arrow_hint *out);

#endif
