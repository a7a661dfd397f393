#include "table/blocks.h"

#include "base/float_text.h"
#include "base/memory.h"

#include <string.h>

/* A block's share of the memory that is left, and its size where there is plenty. */
enum { BLOCK_SHARE = 32, LEAST_BLOCK_BYTES = 16 << 10, MOST_BLOCK_BYTES = 4 << 20 };

void column_forget_type(column *column) {
    if (column->stored_as_text) {
        release(column->numbers);
        column->numbers = NULL;
    }
    dictionary_free(&column->categories);
    release(column->category_of_word);
    release(column->dates.zone_minutes);
    column->category_of_word = NULL;
    column->dates = (column_dates){0};
    column->type = COLUMN_UNTYPED;
    column->unit = UNIT_NONE;
    column->date_order = '\0';
}

void table_start_block(table *table) {
    for (column *column = table->columns; column < table->columns + table->column_count; column++)
        dictionary_free(&column->words);
    for (size_t file = 0; file < table->files.count; file++)
        table->file_starts[file] = 0;
    table->taken_rows += table->rows;
    table->rows = 0;
}

/* An id keeps all of its digits, as the later ones will. */
static phrase spell_number(double value) {
    if (isnan(value))
        return (phrase){{0}};
    return fabs(value) >= 1e15 && fabs(value) < 0x1p53 && value == floor(value) ? format_phrase("%.0f", value)
                                                                                : format_exact(value);
}

bool column_store_as_text(context *ctx, const table *table, column *column) {
    const bool has_commas = (table->rules.decimal ? table->rules.decimal : table->rules.usual_decimal) == ',';
    TRY(resize(ctx, &column->codes, table->rows, sizeof *column->codes));
    for (size_t row = 0; row < table->rows; row++) {
        phrase word = spell_number(column->numbers[row]);
        char *point = has_commas ? strchr(word.text, '.') : NULL;
        if (point)
            *point = ',';
        column->codes[row] = dictionary_add(ctx, &column->words, slice_of(word.text));
        TRY(column->codes[row] != NO_WORD);
    }
    column->stored_as_text = true;
    column->is_respelt = table->rows + table->taken_rows > 0;
    column_forget_type(column);
    return true;
}

bool table_offer_block(context *ctx, table *table, const block_sink *sink, double scale, bool *is_taken) {
    *is_taken = false;
    TRY(sink->offer(ctx, sink->user, scale, is_taken));
    for (size_t i = 0; i < table->column_count; i++)
        column_forget_type(&table->columns[i]);
    if (*is_taken)
        table_start_block(table);
    return true;
}

size_t block_offers_room(const context *ctx, block_offers *offers, const table *table) {
    if (!offers->sink)
        return SIZE_MAX;
    if (offers->due_bytes == 0)
        offers->due_bytes =
            size_max(LEAST_BLOCK_BYTES, size_min(MOST_BLOCK_BYTES, memory_room_bytes(ctx) / BLOCK_SHARE));
    offers->due_bytes = size_max(offers->due_bytes, offers->least_bytes);
    return offers->due_bytes - size_min(offers->due_bytes, table_cell_bytes(table));
}

bool block_offers_make(context *ctx, block_offers *offers, table *table, double scale) {
    if (table->rows == 0 || block_offers_room(ctx, offers, table) > 0)
        return true;
    bool is_taken;
    TRY(table_offer_block(ctx, table, offers->sink, scale, &is_taken));
    offers->due_bytes = is_taken ? 0 : 2 * table_cell_bytes(table);
    return true;
}
