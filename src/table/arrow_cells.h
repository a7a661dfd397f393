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
    ARROW_MOMENT,
    ARROW_STRING,
    ARROW_STRING_VIEW
} arrow_kind;

typedef struct arrow_format {
    arrow_kind kind;
    size_t bytes; /* of a value, or of a string's offset */
    double unit;  /* what a stored integer is divided by; 0 for nothing. A moment is then in days. */
} arrow_format;

arrow_format arrow_format_of(const char *spelling);

static inline bool arrow_is_numeric(arrow_format format) {
    return format.kind >= ARROW_NULL && format.kind <= ARROW_DECIMAL;
}

/* `row` leaves out the array's own offset. The last two need a cell that is present. */
bool arrow_is_present(const arrow_array *array, size_t row);
double arrow_number(arrow_format format, const arrow_array *array, size_t row);
/* Appends the cell as a CSV file would have it. */
void arrow_spell(arrow_format format, const arrow_array *array, size_t row, buffer *out);

#endif
