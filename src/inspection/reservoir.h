/* An even sample of rows that come one at a time, whose count is not known: Vitter's algorithm R. */
#ifndef SNUG_INSPECTION_RESERVOIR_H
#define SNUG_INSPECTION_RESERVOIR_H

#include "base/random.h"

/* The slot that row number `row` takes, from any earlier row, in a sample of at most `size`; or `size` if it takes
 * none. The first `size` rows fill the slots in order. */
static inline size_t reservoir_slot(size_t row, size_t size) {
    const size_t slot = row < size ? row : (size_t)(random_unit(0, row) * (double)(row + 1));
    return slot < size ? slot : size;
}

#endif
