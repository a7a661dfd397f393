/* The values in an Arrow array. */
#ifndef SNUG_TABLE_ARROW_CELLS_H
#define SNUG_TABLE_ARROW_CELLS_H

#include "base/buffer.h"
#include "table/arrow_abi.h"

typedef enum arrow_kind {
    ARROW_UNREADABLE,
    ARROW_NULL,
    ARROW_SIGNED,
    ARROW_UNSIGNED,
    ARROW_REAL,
    ARROW_DECIMAL,
    ARROW_BOOLEAN,
    ARROW_TIMESTAMP,
    ARROW_STRING,
    ARROW_STRING_VIEW
} arrow_kind;

typedef struct arrow_format {
    arrow_kind kind;
    size_t bytes;     /* of a value, or of a string's offset */
    double unit;      /* what a stored integer is divided by; 0 for nothing. A timestamp is then in days. */
    bool is_seconds;  /* a duration or a time of day */
    const char *zone; /* of a timestamp; NULL or "" for none */
} arrow_format;

/* Parses an Arrow format string. The kind is ARROW_UNREADABLE for a type that snug does not read. */
arrow_format arrow_format_of(const char *format);

static inline bool arrow_is_numeric(arrow_format format) {
    return format.kind >= ARROW_NULL && format.kind <= ARROW_DECIMAL;
}

/* A floating-point number of 2, 4 or 8 bytes. */
double arrow_real(const char *value, size_t bytes);

/* Whether the cell is not null. In all three, `row` leaves out the array's own offset. */
bool arrow_is_present(const arrow_array *array, size_t row);
/* The value of a numeric or timestamp cell that is present. */
double arrow_number(arrow_format format, const arrow_array *array, size_t row);
/* Whether the format is of integers, some of which may be too long for a double. */
bool arrow_is_integer(arrow_format format);
/* Appends a cell that is present, as a CSV file would have it. */
void arrow_append_text(arrow_format format, const arrow_array *array, size_t row, buffer *out);

#endif
