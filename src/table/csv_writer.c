#include "table/csv_writer.h"

#include "base/assert.h"
#include "base/float_text.h"
#include "table/cell.h"
#include "table/parquet/parts.h"
#include "table/parquet/writer.h"

#include <math.h>
#include <string.h>

enum { FLUSH_BYTES = 1 << 16 };

bool csv_open_file(context *ctx, const char *path, csv_writer *out) {
    *out = (csv_writer){.ctx = ctx, .to_file = true, .pending = {.ctx = ctx}};
    if (ends_with_folded(path, ".xlsx"))
        return fail(ctx, SNUG_BAD_INPUT,
                    "snug writes no workbooks, so it cannot write %s; name a .csv file, which a spreadsheet opens",
                    path);
    if (parquet_is_named(path)) {
        out->parquet = parquet_writer_new(ctx, path);
        TRY(out->parquet || fail_within(ctx, path));
    }
    if (make_folders(ctx, path_parent(path).text) && atomic_file_open(ctx, &out->file, path))
        return true;
    parquet_writer_free(out->parquet);
    return false;
}

csv_writer csv_to_callback(context *ctx, snug_output_callback *on_output, void *user) {
    return (csv_writer){.ctx = ctx, .on_output = on_output, .user = user, .pending = {.ctx = ctx}};
}

static void start_cell(csv_writer *csv) {
    buffer_add(&csv->pending, ",", csv->row_started);
    csv->row_started = true;
}

/* A spreadsheet also starts a formula at + - and @, but so do labels such as -5%, +ve, +/- and @BOS. Those count only
 * if they go on to call or refer to something, or to work out a sum. */
static bool is_formula(slice text) {
    text = slice_trim(text);
    if (text.length < 2 || !strchr("=+-@", text.bytes[0]))
        return false;
    bool acts = text.bytes[0] == '=', has_operand = false;
    for (const char *at = text.bytes + 1; !acts && at < text.bytes + text.length; at++) {
        const bool is_operator = strchr("+-*/^&=", *at) != NULL;
        acts = strchr("(|![", *at) || (is_operator && has_operand && at + 1 < text.bytes + text.length);
        has_operand = has_operand || !is_operator;
    }
    double number;
    return acts && !number_read(text, '.', &number) && !number_read(text, ',', &number);
}

static void add_cell(csv_writer *csv, slice text) {
    start_cell(csv);
    bool plain = slice_trim(text).length == text.length;
    for (size_t i = 0; plain && i < text.length; i++)
        plain = !strchr(",\"\r\n", text.bytes[i]);
    if (plain)
        buffer_add(&csv->pending, text.bytes, text.length);
    else
        buffer_add_quoted(&csv->pending, text);
}

void csv_text(csv_writer *csv, slice text) {
    if (csv->parquet) {
        parquet_add_text(csv->parquet, text);
        return;
    }
    if (csv->verbatim || !is_formula(text)) {
        add_cell(csv, text);
        return;
    }
    buffer marked = {.ctx = csv->ctx};
    buffer_add_text(&marked, "'");
    buffer_add(&marked, text.bytes, text.length);
    add_cell(csv, buffer_slice(&marked));
    buffer_free(&marked);
}

void csv_column_name(csv_writer *csv, const char *name, const column *column) {
    csv_text(csv, slice_of(name));
    if (csv->parquet)
        parquet_declare(csv->parquet,
                        column->holds_strings ? (declared_type){.kind = DECLARED_STRING} : column->declared);
}

void csv_label_name(csv_writer *csv, const char *name, const text_list *labels) {
    csv_text(csv, slice_of(name));
    for (size_t i = 0; csv->parquet && i < labels->count; i++)
        parquet_expect(csv->parquet, slice_of(labels->items[i]));
}

void csv_words(csv_writer *csv, const char *words) {
    for (size_t length; *words; words += length + (words[length] == '|')) {
        length = strcspn(words, "|");
        csv_text(csv, (slice){words, length});
    }
}

/* Starts a cell, and completes it if the value is missing or a small integer, which printf writes ten times more
 * slowly. */
static bool add_if_plain(csv_writer *csv, double value) {
    start_cell(csv);
    if (!(fabs(value) < 1e9) || value != floor(value))
        return isnan(value);
    buffer_add_integer(&csv->pending, (long)value);
    return true;
}

void csv_float(csv_writer *csv, float value) {
    if (csv->parquet)
        parquet_add_number(csv->parquet, value, true);
    else if (!add_if_plain(csv, value))
        buffer_add_float(&csv->pending, value);
}

void csv_number(csv_writer *csv, double value) {
    if (csv->parquet)
        parquet_add_number(csv->parquet, value, false);
    else if (!add_if_plain(csv, value))
        buffer_add_text(&csv->pending, format_exact(value).text);
}

static bool send_bytes(csv_writer *csv, slice bytes) {
    if (csv->to_file)
        return atomic_file_write(csv->ctx, &csv->file, bytes);
    const int cause = csv->on_output ? csv->on_output(csv->user, bytes.bytes, bytes.length) : 0;
    if (cause != 0)
        return fail(csv->ctx, SNUG_FAILED, "cannot write the output: %s", strerror(cause));
    return true;
}

bool csv_flush(csv_writer *csv) {
    ASSERT(!csv->row_started);
    TRY(buffer_ok(&csv->pending));
    TRY(keep_going(csv->ctx));
    const bool sent = send_bytes(csv, buffer_slice(&csv->pending));
    buffer_clear(&csv->pending);
    return sent;
}

bool csv_end_row(csv_writer *csv) {
    if (csv->parquet)
        return parquet_end_row(csv->parquet);
    buffer_add_text(&csv->pending, "\n");
    csv->row_started = false;
    return csv->pending.length < FLUSH_BYTES ? buffer_ok(&csv->pending) : csv_flush(csv);
}

bool csv_close(csv_writer *csv) {
    const bool ok =
        succeeded(csv->ctx) && (csv->parquet ? parquet_writer_finish(csv->parquet, &csv->file) : csv_flush(csv));
    parquet_writer_free(csv->parquet);
    buffer_free(&csv->pending);
    if (csv->close_file)
        return csv->close_file(csv->ctx, csv->user, &csv->file);
    return csv->to_file ? atomic_file_close(csv->ctx, &csv->file, ok) : ok;
}
