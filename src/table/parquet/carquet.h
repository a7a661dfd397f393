/* Loads carquet, the library that decodes and encodes Parquet, and counts its memory. */
#ifndef SNUG_TABLE_PARQUET_CARQUET_H
#define SNUG_TABLE_PARQUET_CARQUET_H

#include "base/context.h"
#include "table/parquet/carquet_abi.h"

/* The library's functions, which last as long as the process. NULL, with a failure that says how to get the library, if
 * it cannot be loaded. */
const carquet_api *carquet_load(context *ctx);

enum { MOST_SPARE_BLOCKS = 6 };

/* What the library holds for one caller. Start with {.ctx = ctx}. */
typedef struct carquet_meter {
    context *ctx;
    size_t bytes, claimed_bytes;
    void *claim;
    /* A block that passes the budget is a failure in the context, but only the code that reads pages survives being
     * refused it. The rest is given it, and the caller stops as soon as that returns. */
    bool reads_pages;
    /* Large blocks that the reading of pages has freed, and that the next column will want. They count in `bytes`. */
    void *spares[MOST_SPARE_BLOCKS];
} carquet_meter;

/* Charges the library's allocations on this thread to the meter, and so to its context, until this is called with NULL.
 */
void carquet_meter_use(carquet_meter *meter);
/* Frees the spares, and credits the context with whatever the meter still has. */
void carquet_meter_free(carquet_meter *meter);

#endif
