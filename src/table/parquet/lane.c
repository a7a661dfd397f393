#include "table/parquet/lane.h"

#include "base/memory.h"
#include "table/blocks.h"
#include "table/parquet/carquet_mends.h"
#include "table/parquet/pandas_hints.h"
#include "table/parquet/values.h"

#include <errno.h>
#include <stdalign.h>
#include <string.h>

enum { BATCH_ROWS = 2048, KNOWN_BITS = 10 };

/* A value that has been spelt: its bits, or where its bytes are, which is the same place wherever a dictionary gives
 * it. */
typedef struct known_value {
    uint64_t key;
    int32_t length, code;
} known_value;

/* A few rows of a column, as the library gives them. */
typedef struct value_batch {
    alignas(max_align_t) char values[MOST_VALUE_BYTES]; /* [present] */
    int16_t levels[BATCH_ROWS];                         /* [rows]: 0 for a null, if `present` is fewer */
    size_t rows, present;
    known_value known[1 << KNOWN_BITS];
} value_batch;

static bool fail_opening(context *ctx, const char *path, const carquet_error *error) {
    if (error->code == CARQUET_OUT_OF_MEMORY)
        return fail_memory(ctx);
    if (error->code == CARQUET_FILE_OPEN)
        return fail(ctx, SNUG_BAD_INPUT, "cannot read %s: %s", path, strerror(errno));
    if (error->code == CARQUET_NOT_IMPLEMENTED)
        return fail(ctx, SNUG_BAD_INPUT, "%s is an encrypted Parquet file, which snug does not read", path);
    if (error->code == CARQUET_INVALID_MAGIC || strstr(error->message, "too small"))
        return fail(ctx, SNUG_BAD_INPUT,
                    "%s does not end as a Parquet file does, so it is cut short, damaged or still being written", path);
    return fail(ctx, SNUG_BAD_INPUT,
                "%s is damaged, or its footer has more than 9,999 columns or fields that are not standard (%s)", path,
                error->message);
}

bool parquet_lane_open(context *ctx, const carquet_api *api, const char *path, parquet_lane *out) {
    *out = (parquet_lane){.ctx = ctx, .api = api, .path = path, .meter = {.ctx = ctx}, .word = {.ctx = ctx}};
    carquet_error error = {0};
    carquet_meter_use(&out->meter);
    out->reader = api->reader_open(path, NULL, &error);
    carquet_meter_use(NULL);
    out->footer_bytes = out->meter.bytes;
    out->meter.reads_pages = true;
    return out->reader ? succeeded(ctx) : fail_opening(ctx, path, &error);
}

void parquet_lane_close(parquet_lane *lane) {
    if (lane->reader)
        lane->api->reader_close(lane->reader);
    carquet_meter_free(&lane->meter);
    release(lane->batch);
    buffer_free(&lane->word);
    *lane = (parquet_lane){0};
}

bool parquet_lane_add_group(const parquet_lane *lane, int32_t group, parquet_size *total) {
    carquet_group_facts facts = {0};
    if (lane->api->reader_row_group_metadata(lane->reader, group, &facts) != CARQUET_OK || facts.rows < 0 ||
        facts.rows > INT32_MAX)
        return fail(lane->ctx, SNUG_BAD_INPUT, "the footer of %s is damaged: it gives a row group %lld rows",
                    lane->path, (long long)facts.rows);
    /* A distinct value that is held as text takes about this many times the bytes that it is stored in. */
    enum { TEXT_GROWTH = 8 };
    const int32_t columns = lane->api->schema_num_columns(lane->api->reader_schema(lane->reader));
    total->rows += (size_t)facts.rows;
    total->cell_bytes +=
        (double)facts.rows * (columns + 1) * sizeof(double) + TEXT_GROWTH * fmax(0, (double)facts.bytes);
    return true;
}

bool parquet_lane_add_groups(const parquet_lane *lane, parquet_size *total) {
    for (int32_t group = 0; group < lane->api->reader_num_row_groups(lane->reader); group++)
        TRY(parquet_lane_add_group(lane, group, total));
    return true;
}

/* `row` is counted from the file's first. Without an error from the library, the pages end early. */
static bool fail_reading(const parquet_lane *lane, const parquet_field *field, size_t row, const carquet_error *error) {
    if (error->code == CARQUET_OUT_OF_MEMORY)
        return fail_memory(lane->ctx);
    if (error->code == CARQUET_UNSUPPORTED_CODEC)
        return fail(lane->ctx, SNUG_BAD_INPUT,
                    "the column \"%s\" of %s is compressed with LZO or an unknown codec; write it with Snappy or zstd",
                    field->name, lane->path);
    return fail(lane->ctx, SNUG_BAD_INPUT, "%s is damaged or encrypted in the column \"%s\", at row %zu or after (%s)",
                lane->path, field->name, row + 1,
                error->code == CARQUET_OK ? "its values do not match the file's count of rows" : error->message);
}

static bool open_chunk(parquet_lane *lane, parquet_cursor *cursor, const parquet_stretch *stretch) {
    const carquet_api *api = lane->api;
    const int64_t skipped = (int64_t)stretch->rows.begin;
    carquet_error error = {0};
    cursor->chunk = api->reader_get_column(lane->reader, stretch->group, cursor->field->leaf, &error);
    bool ok = cursor->chunk && api->column_remaining(cursor->chunk) == (int64_t)stretch->group_rows;
    if (ok && skipped == 0)
        carquet_start_chunk(api, cursor->chunk, &error);
    ok = ok && error.code == CARQUET_OK && api->column_skip(cursor->chunk, skipped) == skipped;
    return ok || fail_reading(lane, cursor->field, stretch->first_in_file + stretch->rows.begin, &error);
}

static void count_batch(const parquet_field *field, size_t first_in_file, size_t rows, value_batch *batch) {
    int64_t *values = (int64_t *)batch->values;
    for (size_t row = 0; row < rows; row++)
        values[row] = field->range_start + field->range_step * (int64_t)(first_in_file + row);
    batch->rows = batch->present = rows;
}

static void start_periods(pandas_period period, value_batch *batch) {
    int64_t *values = (int64_t *)batch->values;
    for (size_t i = 0; i < batch->present; i++)
        values[i] = period_start_millis(period, values[i]);
}

static bool read_batch(parquet_lane *lane, const parquet_cursor *cursor, size_t first_in_file, size_t rows) {
    const parquet_field *field = cursor->field;
    value_batch *batch = lane->batch;
    if (field->range_step) {
        count_batch(field, first_in_file, rows, batch);
        return true;
    }
    carquet_error error;
    const int64_t got = lane->api->column_read_batch_ex(cursor->chunk, batch->values, (int64_t)rows,
                                                        field->is_optional ? batch->levels : NULL, NULL, &error);
    if (got != (int64_t)rows || error.code != CARQUET_OK)
        return fail_reading(lane, field, first_in_file + (size_t)(got > 0 ? got : 0), &error);
    uint16_t present = 0, all_levels = 0;
    for (size_t row = 0; field->is_optional && row < rows; row++) {
        present = (uint16_t)(present + batch->levels[row]);
        all_levels |= (uint16_t)batch->levels[row];
    }
    batch->rows = rows;
    batch->present = field->is_optional ? present : rows;
    if (all_levels > 1)
        return fail_reading(lane, field, first_in_file, &error);
    if (field->period.months || field->period.millis)
        start_periods(field->period, batch);
    return true;
}

static bool store_numbers(const parquet_field *field, const value_batch *batch, double *out) {
    TRY(parquet_numbers(field, batch->values, batch->present, out));
    for (size_t i = 0; field->stands_for_text && field->physical == PHYSICAL_FLOAT && i < batch->present; i++)
        out[i] = float_as_written((float)out[i]);
    for (size_t row = batch->rows, value = batch->present; value < row;) {
        row--;
        out[row] = batch->levels[row] ? out[--value] : NAN;
    }
    return true;
}

static bool has_fraction(const double *numbers, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (islessgreater(numbers[i], floor(numbers[i])))
            return true;
    return false;
}

/* Stores the batch as numbers, unless the column has to be text. */
static bool try_numbers(const parquet_field *field, const value_batch *batch, bool is_first, double *out) {
    TRY(declared_is_numeric(field->type));
    TRY(store_numbers(field, batch, out));
    return !is_first || !field->stands_for_text || has_fraction(out, size_min(batch->rows, FIRST_ROWS));
}

static int32_t spell_value(parquet_lane *lane, const parquet_field *field, const void *value, dictionary *words) {
    if (field->physical == PHYSICAL_BYTES && ((const carquet_bytes *)value)->length > MAX_CELL_BYTES) {
        fail(lane->ctx, SNUG_BAD_INPUT, "the column \"%s\" of %s has a value of over %s, which is the most for a cell",
             field->name, lane->path, format_bytes(MAX_CELL_BYTES).text);
        return NO_WORD;
    }
    buffer_clear(&lane->word);
    parquet_spell(field, value, &lane->word);
    return buffer_ok(&lane->word) ? dictionary_add(lane->ctx, words, buffer_slice(&lane->word)) : NO_WORD;
}

static int32_t find_code(parquet_lane *lane, const parquet_field *field, const void *value, dictionary *words) {
    known_value wanted = {0};
    const carquet_bytes *held = value;
    if (field->physical == PHYSICAL_BYTES)
        wanted = (known_value){.key = (uintptr_t)held->bytes, .length = held->length};
    else if (field->value_bytes <= sizeof wanted.key)
        memcpy(&wanted.key, value, field->value_bytes);
    else
        return spell_value(lane, field, value, words);
    known_value *known = &lane->batch->known[wanted.key * 0x9e3779b97f4a7c15U >> (64 - KNOWN_BITS)];
    if (known->code == NO_WORD || known->key != wanted.key || known->length != wanted.length) {
        wanted.code = spell_value(lane, field, value, words);
        *known = wanted;
    }
    return known->code;
}

static bool store_words(parquet_lane *lane, const parquet_field *field, dictionary *words, int32_t *out) {
    const value_batch *batch = lane->batch;
    const char *value = batch->values;
    int32_t blank = NO_WORD;
    for (size_t row = 0; row < batch->rows; row++) {
        if (batch->present < batch->rows && !batch->levels[row]) {
            out[row] = blank = blank == NO_WORD ? dictionary_add(lane->ctx, words, slice_of("")) : blank;
        } else {
            out[row] = find_code(lane, field, value, words);
            value += field->value_bytes;
        }
        TRY(out[row] != NO_WORD);
    }
    return true;
}

/* Spells the `held` numbers that the column has as the later ones will be, and makes room for `total`. */
static bool switch_to_text(context *ctx, const table *table, size_t held, size_t total, column *column) {
    const bool holds_floats = column->declared.kind == DECLARED_REAL && column->declared.bits == 32;
    for (size_t row = 0; holds_floats && row < held; row++)
        column->numbers[row] = float_as_written((float)column->numbers[row]);
    const struct table so_far = {.rows = held, .taken_rows = table->taken_rows};
    TRY(column_store_as_text(ctx, &so_far, column));
    return resize(ctx, &column->codes, total, sizeof *column->codes);
}

static bool read_stretch(parquet_lane *lane, parquet_cursor *cursor, const parquet_stretch *stretch, const table *table,
                         column *column) {
    const parquet_field *field = cursor->field;
    const range rows = stretch->rows;
    const size_t most = size_min(BATCH_ROWS, MOST_VALUE_BYTES / field->value_bytes);
    if (!cursor->chunk && !field->range_step)
        TRY(open_chunk(lane, cursor, stretch));
    for (size_t row = rows.begin, held = table->rows; row < rows.end; row += most, held += most) {
        TRY(keep_going(lane->ctx));
        TRY(read_batch(lane, cursor, stretch->first_in_file + row, size_min(most, rows.end - row)));
        const bool is_first = table->taken_rows + held == 0;
        if (!column->stored_as_text && !try_numbers(field, lane->batch, is_first, column->numbers + held))
            TRY(switch_to_text(lane->ctx, table, held, table->rows + rows.end - rows.begin, column));
        if (column->stored_as_text)
            TRY(store_words(lane, field, &column->words, column->codes + held));
    }
    return true;
}

bool parquet_cursor_read(parquet_lane *lane, parquet_cursor *cursor, const parquet_stretch *stretch, const table *table,
                         column *column) {
    if (!lane->batch)
        TRY(resize(lane->ctx, &lane->batch, 1, sizeof(value_batch)));
    memset(lane->batch->known, NO_WORD, sizeof lane->batch->known);
    carquet_meter_use(&lane->meter);
    const bool ok = read_stretch(lane, cursor, stretch, table, column);
    carquet_meter_use(NULL);
    return ok;
}

void parquet_cursor_close(parquet_lane *lane, parquet_cursor *cursor) {
    if (!cursor->chunk)
        return;
    carquet_meter_use(&lane->meter);
    lane->api->column_reader_free(cursor->chunk);
    carquet_meter_use(NULL);
    cursor->chunk = NULL;
}
