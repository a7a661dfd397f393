/* What lets one table hold a long source's blocks in turn. */
#ifndef SNUG_TABLE_BLOCKS_H
#define SNUG_TABLE_BLOCKS_H

#include "table/table.h"

/* Makes a column untyped again. Plain numbers stay as column_infer left them. */
void column_forget_type(column *column);
/* Counts the rows as taken, and leaves the columns, which are untyped, empty but with their room. */
void table_start_block(table *table);
/* Stores a column of plain numbers as text from now on, and spells those that it has. */
bool column_store_as_text(context *ctx, const table *table, column *column);

/* Offers the sink the table's rows, and leaves the columns untyped; and empty, if it took them. */
bool table_offer_block(context *ctx, table *table, const block_sink *sink, double scale, bool *is_taken);

/* When a reader offers its rows: once their cells take `due_bytes`, which doubles for as long as the sink declines. */
typedef struct block_offers {
    const block_sink *sink; /* or NULL, and then no offer is ever due */
    size_t least_bytes;     /* for a reader to which short blocks are costly; or 0 */
    size_t due_bytes;       /* 0 at the start of a block */
} block_offers;

/* How many more bytes of cells make an offer due: 0 if one is, and SIZE_MAX without a sink. */
size_t block_offers_room(const context *ctx, block_offers *offers, const table *table);
/* Makes an offer if one is due. A reader calls it between rows. `scale` is as for the sink. */
bool block_offers_make(context *ctx, block_offers *offers, table *table, double scale);

#endif
