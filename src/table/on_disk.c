#include "table/on_disk.h"

#include "base/memory.h"

/* A loop over rows may look up their categories, in any order. */
static size_t category_bytes(const column *column) {
    const dictionary *categories = &column->categories;
    if (!block_is_in_file(categories->bytes) && !block_is_in_file(categories->starts))
        return 0;
    const size_t bytes = categories->starts[categories->count] + categories->count * sizeof *categories->starts;
    column_rest(column);
    return bytes;
}

size_t table_visit_bytes(const table *table, size_t lists) {
    if (!table_is_on_disk(table))
        return 0;
    size_t most_category_bytes = 0;
    for (size_t i = 0; i < table->column_count; i++)
        most_category_bytes = size_max(most_category_bytes, category_bytes(&table->columns[i]));
    return table->rows * (sizeof(double) + lists * sizeof(uint32_t)) + most_category_bytes + SPILL_SLACK_BYTES;
}

void *table_claim_visit(context *ctx, const table *table, size_t lists) {
    return memory_claim(ctx, table_visit_bytes(table, lists));
}

enum { COLUMN_BLOCKS = 10 };

typedef struct block_slots {
    void *slots[COLUMN_BLOCKS];
} block_slots;

static block_slots slots_of(column *column) {
    return (block_slots){{&column->codes, &column->numbers, &column->category_of_word, &column->dates.zone_minutes,
                          &column->words.bytes, &column->words.starts, &column->words.slots, &column->categories.bytes,
                          &column->categories.starts, &column->categories.slots}};
}

void column_rest(const column *column) {
    if (!column->spill)
        return;
    const block_slots blocks = slots_of((struct column *)column);
    for (size_t i = 0; i < COLUMN_BLOCKS; i++)
        block_rest(block_in_slot(blocks.slots[i]));
}

bool column_spill(context *ctx, column *column) {
    const block_slots blocks = slots_of(column);
    for (size_t i = 0; column->spill && i < COLUMN_BLOCKS; i++)
        TRY(block_spill(ctx, blocks.slots[i]));
    return true;
}

bool column_merge_words(context *ctx, const table *table, column *column) {
    dictionary merged = {0};
    int32_t *codes = allocate_spilled(ctx, column->words.count, sizeof *codes);
    for (size_t code = 0; codes && code < column->words.count && succeeded(ctx); code++) {
        column_step(column, code, codes, NULL);
        codes[code] = dictionary_add(ctx, &merged, dictionary_word(&column->words, code));
    }
    for (size_t row = 0; codes && row < table->rows && succeeded(ctx); row++) {
        column_step(column, row, codes, NULL);
        column->codes[row] = codes[column->codes[row]];
    }
    release(codes);
    dictionary_free(succeeded(ctx) ? &column->words : &merged);
    TRY(succeeded(ctx));
    column->words = merged;
    return column_spill(ctx, column);
}
