/* Working on a table whose columns are on disk (base/spill.h) within a budget. A column is visited, and then rested.
 * For a table in memory, all of this does nothing. */
#ifndef SNUG_TABLE_ON_DISK_H
#define SNUG_TABLE_ON_DISK_H

#include "base/spill.h"
#include "table/table.h"

enum { STEPS_BETWEEN_RESTS = 1 << 14 };

static inline bool table_is_on_disk(const table *table) {
    return table->column_count > 0 && table->columns[0].spill;
}

/* What is resident while a loop goes over the rows of one column, and of that many lists with 4 bytes a row. */
size_t table_visit_bytes(const table *table, size_t lists);
/* Charges that to the account, until the result is released. NULL on failure. */
void *table_claim_visit(context *ctx, const table *table, size_t lists);

/* Drops the column's resident pages. */
void column_rest(const column *column);
/* Moves what the column has gained in memory, such as its categories, to the disk, and rests it. */
bool column_spill(context *ctx, column *column);

/* For a loop over a column's words, which can take far more than a visit allows for. Every so often it rests the
 * column, and the two other blocks, which may be NULL. */
static inline void column_step(const column *column, size_t index, const void *block, const void *other_block) {
    if (index % STEPS_BETWEEN_RESTS != 0 || !column->spill)
        return;
    column_rest(column);
    block_rest(block);
    block_rest(other_block);
}

/* Whether it may list a word several times, as a column on disk with very many does. Its words cannot be searched. */
static inline bool column_repeats_words(const column *column) {
    return column->words.count > 0 && !column->words.slots;
}

/* Leaves such a column with each word once, as it would be in memory. That takes room for them all, for a while. */
bool column_merge_words(context *ctx, const table *table, column *column);

#endif
