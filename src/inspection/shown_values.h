/* The values that an explanation's report draws. */
#ifndef SNUG_INSPECTION_SHOWN_VALUES_H
#define SNUG_INSPECTION_SHOWN_VALUES_H

#include "features/history/history.h"

/* An even sample of the input's rows, in no order. Each typed column holds numbers, which for a category are its codes.
 * Under --time, an outcome has its entity's previous value. It starts zeroed but for `most_rows`. */
typedef struct shown_values {
    size_t most_rows;
    size_t offered_rows; /* so far */
    size_t count;
    size_t *rows; /* [count]: their places in the whole input */
    table cells;
} shown_values;

/* Offers the sample a block of the input, and copies the named columns of the rows that it takes; from `history`, if
 * that is not NULL. A column that no model read stays untyped. */
bool shown_values_add(context *ctx, const table *input, const history *history, const dictionary *names,
                      shown_values *shown);
/* Releases the rows and the cells. */
void shown_values_free(shown_values *shown);

#endif
