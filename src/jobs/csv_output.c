#include "jobs/csv_output.h"

#include <stdlib.h>
#include <string.h>

enum { FLUSH_BYTES = 1 << 16 };

bool csv_open(session *now, csv_output *out) {
    const char *path = setting_text(&now->given, SET_OUT);
    *out = (csv_output){.now = now, .to_file = path && !text_equal(path, "-"), .pending = {.ctx = now->ctx}};
    if (out->to_file)
        return make_folders(now->ctx, path_parent(path).text) && atomic_file_open(now->ctx, &out->file, path);
    return true;
}

static void start_cell(csv_output *csv) {
    buffer_add(&csv->pending, ",", csv->row_started);
    csv->row_started = true;
}

void csv_text(csv_output *csv, slice text) {
    start_cell(csv);
    bool plain = slice_trim(text).length == text.length;
    for (size_t i = 0; plain && i < text.length; i++)
        plain = !strchr(",\"\r\n", text.bytes[i]);
    if (plain)
        buffer_add(&csv->pending, text.bytes, text.length);
    else
        buffer_add_quoted(&csv->pending, text);
}

void csv_float(csv_output *csv, float value) {
    start_cell(csv);
    buffer_format(&csv->pending, "%.9g", value); /* enough digits to read back as the same float */
}

static bool flush(csv_output *csv) {
    const session *now = csv->now;
    if (!buffer_ok(&csv->pending) || !keep_going(now->ctx))
        return false;
    slice bytes = buffer_slice(&csv->pending);
    int cause = !csv->to_file && now->on_output ? now->on_output(now->output_user, bytes.bytes, bytes.length) : 0;
    bool ok = csv->to_file ? atomic_file_write(now->ctx, &csv->file, bytes)
                           : cause == 0 || fail(now->ctx, SNUG_FAILED, "cannot write the output: %s", strerror(cause));
    buffer_clear(&csv->pending);
    return ok;
}

bool csv_end_row(csv_output *csv) {
    buffer_add_text(&csv->pending, "\n");
    csv->row_started = false;
    return csv->pending.length < FLUSH_BYTES ? buffer_ok(&csv->pending) : flush(csv);
}

bool csv_close(csv_output *csv) {
    bool ok = succeeded(csv->now->ctx) && flush(csv);
    buffer_free(&csv->pending);
    return csv->to_file ? atomic_file_close(csv->now->ctx, &csv->file, ok) : ok;
}
