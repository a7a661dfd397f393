#include "table/arrays.h"

#include "base/float_text.h"
#include "base/memory.h"
#include "base/pool.h"
#include "table/blocks.h"
#include "table/cell.h"
#include "table/reader.h"

#include <math.h>
#include <string.h>

enum { CHUNK_ROWS = 1024 };

static bool is_text(const array_column *from) {
    return from->type == SNUG_TEXT || from->type == SNUG_STRING;
}

/* A copy's words are decoded already. The table numbers them in the order that its own rows have them. */
static bool append_coded_cells(context *ctx, const array_column *from, range rows, int32_t *codes, dictionary *words) {
    const int32_t *given = from->values;
    if (rows.end - rows.begin == from->rows) {
        memcpy(codes, given, from->rows * sizeof *codes);
        for (size_t code = 0; code < from->words.count; code++)
            TRY(dictionary_add(ctx, words, dictionary_word(&from->words, code)) != NO_WORD);
        return true;
    }
    for (size_t row = rows.begin; row < rows.end; row++) {
        *codes = dictionary_add(ctx, words, dictionary_word(&from->words, (size_t)given[row]));
        TRY(*codes++ != NO_WORD);
    }
    return true;
}

static bool append_text_cells(context *ctx, const array_column *from, range rows, int32_t *codes, dictionary *words) {
    buffer word = {.ctx = ctx};
    for (size_t row = rows.begin; succeeded(ctx) && row < rows.end; row++) {
        buffer_clear(&word);
        const char *text = is_text(from) ? ((const char *const *)from->values)[row * from->stride] : NULL;
        if (text)
            text_decode(&word, slice_of(text));
        else if (!is_text(from) && !isnan(array_number(from, row)))
            buffer_add_text(&word, (from->type == SNUG_FLOAT ? format_float((float)array_number(from, row))
                                                             : format_exact(array_number(from, row)))
                                       .text);
        *codes++ = dictionary_add(ctx, words, buffer_slice(&word));
    }
    buffer_free(&word);
    return succeeded(ctx);
}

/* Adds those rows of the array to the `held` that the column has. */
static bool append_cells(context *ctx, const array_column *from, range rows, size_t held, column *out) {
    const size_t total = held + rows.end - rows.begin;
    if (out->stored_as_text) {
        TRY(resize(ctx, &out->codes, total, sizeof(int32_t)));
        return (from->copy && is_text(from) ? append_coded_cells : append_text_cells)(ctx, from, rows,
                                                                                      out->codes + held, &out->words);
    }
    TRY(resize(ctx, &out->numbers, total, sizeof(double)));
    for (size_t row = rows.begin; row < rows.end; row++)
        out->numbers[held++] = array_number(from, row);
    return true;
}

typedef struct size_check {
    const array_list *arrays;
    atomic_bool *is_too_large; /* for each column */
} size_check;

/* Some rows of every column, so that a matrix is read once. */
static void check_chunk(void *argument, size_t chunk, size_t worker) {
    (void)worker;
    const size_check *check = argument;
    for (size_t i = 0; i < check->arrays->count; i++) {
        const array_column *from = &check->arrays->items[i];
        if (is_text(from) || !from->values)
            continue;
        const range rows = range_chunk(from->rows, CHUNK_ROWS, chunk);
        double large = 0;
        for (size_t row = rows.begin; row < rows.end; row++)
            large = fabs(array_number(from, row)) > LARGEST_NUMBER ? 1 : large;
        if (large != 0)
            atomic_store(&check->is_too_large[i], true);
    }
}

bool column_copy_lent(context *ctx, size_t rows, column *column) {
    if (column->lent)
        TRY(append_cells(ctx, column->lent, (range){.end = rows}, 0, column));
    column->lent = NULL;
    return true;
}

/* A number too large to use is kept as text, so that it is refused only if its column is needed. */
static void describe_column(const table_source *source, const array_column *from, bool is_too_large, column *out) {
    out->declared_category = from->is_category;
    out->holds_strings = from->type == SNUG_STRING;
    out->source_unit = from->type == SNUG_SECONDS ? UNIT_SECONDS : UNIT_NONE;
    out->stored_as_text =
        is_text(from) || is_too_large || source->query || names_include(source->text_columns, out->name);
    const text_list *markers = source->rules.missing_words;
    if (source->lends_numbers && !out->stored_as_text && !out->source_unit && !(markers && markers->count > 0))
        out->lent = from;
}

static bool add_columns(context *ctx, const table_source *source, const size_check *check, table *out) {
    const array_list *arrays = source->arrays;
    for (const array_column *from = arrays->items; from < arrays->items + arrays->count; from++) {
        if (!from->values) {
            notice(ctx, "left out \"%s\", whose Arrow type is not a number, a string, a date or a boolean",
                   from->name.text);
            continue;
        }
        if (from->lost_zone)
            notice(ctx, "the days of \"%s\" are those of UTC, as the offsets of its time zone are unknown",
                   from->name.text);
        column *column = table_add_column(ctx, out, slice_of(from->name.text));
        if (!column)
            return false;
        describe_column(source, from, atomic_load(&check->is_too_large[from - arrays->items]), column);
        TRY(text_list_add(ctx, &out->source_columns, slice_of(column->name)));
    }
    return true;
}

static bool append_rows(context *ctx, const array_list *arrays, range rows, table *out) {
    column *column = out->columns;
    for (const array_column *from = arrays->items; from < arrays->items + arrays->count; from++) {
        if (from->values && !column->lent)
            TRY(append_cells(ctx, from, rows, out->rows, column));
        column += from->values != NULL;
    }
    out->rows += rows.end - rows.begin;
    return true;
}

/* A table that only borrows its numbers is small already, and so is one block. */
static bool copy_rows(context *ctx, const table_source *source, table *out) {
    const size_t total = source->arrays->items[0].rows, row_bytes = size_max(1, out->column_count) * sizeof(double);
    block_offers offers = {.sink = source->lends_numbers ? NULL : source->sink};
    for (size_t done = 0; done < total;) {
        if (done > 0)
            TRY(block_offers_make(ctx, &offers, out, (double)total / (double)done));
        const size_t count = size_min(total - done, block_offers_room(ctx, &offers, out) / row_bytes + 1);
        TRY(append_rows(ctx, source->arrays, (range){done, done + count}, out));
        done += count;
    }
    return true;
}

static bool read_arrays(context *ctx, const table_source *source, table *out) {
    const array_list *arrays = source->arrays;
    const size_t rows = arrays->items[0].rows;
    out->rules.usual_decimal = '.';
    for (const array_column *from = arrays->items; from < arrays->items + arrays->count; from++)
        if (from->rows != rows)
            return fail(ctx, SNUG_BAD_INPUT, "the column \"%s\" has %s, but \"%s\" has %zu", from->name.text,
                        format_counted(from->rows, "row").text, arrays->items[0].name.text, rows);
    size_check check = {.arrays = arrays, .is_too_large = allocate(ctx, arrays->count, sizeof(atomic_bool))};
    TRY(check.is_too_large);
    pool_run(ctx->pool, divide_up(rows, CHUNK_ROWS), check_chunk, &check);
    const bool ok = add_columns(ctx, source, &check, out);
    release(check.is_too_large);
    return ok && copy_rows(ctx, source, out);
}

const table_reader arrays_reader = {.format = "arrays", .read = read_arrays};

void array_column_free(array_column *array) {
    release(array->copy);
    dictionary_free(&array->words);
}

void arrays_free(array_list *arrays) {
    for (size_t i = 0; i < arrays->count; i++)
        array_column_free(&arrays->items[i]);
    release(arrays->items);
    *arrays = (array_list){0};
}
