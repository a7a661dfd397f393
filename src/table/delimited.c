#include "table/delimited.h"

#include "base/files.h"
#include "base/memory.h"
#include "table/blocks.h"
#include "table/cell.h"
#include "table/file_columns.h"
#include "table/piped.h"
#include "table/rows.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

enum { HEAD_BYTES = 1 << 18, HEAD_LINES = 32, MAX_HEAD_BYTES = 64 << 20, LEAST_OFFERED_BYTES = 2 << 20 };

static const char *const total_labels[] = {"total", "totals", "total:", "grand total", "sum"};

typedef struct taken_cells {
    bool has_value;
    bool has_total[COUNT_OF(total_labels)];
} taken_cells;

typedef struct text_reader {
    context *ctx;
    const table_source *source;
    const text_list *paths;
    buffer *pipes;    /* [paths]: the bytes of each input that cannot be read twice */
    bool *needs_text; /* [columns] */
    table *data;
    bool second_pass; /* the first has given its notices */
    bool adds_file_column;
    /* For a sink: the text of the files before this one, where the table's rows start in all the text, and how much
     * of it the sink last left. */
    size_t earlier_bytes, block_start, declined_bytes;
    /* Of the rows that it took: how many are of this file, and [columns], what they showed of each column. */
    size_t taken_file_rows;
    taken_cells *taken;
    size_t taken_count;
} text_reader;

static bool buffer_pipes(text_reader *reader) {
    for (size_t i = 0; i < reader->paths->count; i++) {
        const char *path = reader->paths->items[i];
        if (!path_is_pipe(path))
            continue;
        reader->pipes[i].ctx = reader->ctx;
        TRY(read_file(reader->ctx, path, &reader->pipes[i]));
    }
    return true;
}

/* Reads enough of the file to detect its layout, and sets `head` to the whole lines of that. */
static bool read_head(const text_reader *reader, const row_source *file, slice *head) {
    buffer *text = file->text;
    for (size_t wanted = HEAD_BYTES; stream_fill(file->stream, text, wanted); wanted *= 4) {
        char line_end = layout_line_end(buffer_slice(text));
        if (stream_ended(file->stream))
            buffer_add(text, &line_end, 1);
        size_t lines = 0;
        *head = (slice){text->bytes, 0};
        for (size_t i = 0; i < text->length; i++) {
            lines += text->bytes[i] == line_end;
            head->length = text->bytes[i] == line_end ? i + 1 : head->length;
        }
        bool enough = lines >= HEAD_LINES + reader->source->skip_lines || (wanted >= MAX_HEAD_BYTES && lines > 1);
        if (enough || stream_ended(file->stream))
            return buffer_ok(text);
        if (wanted >= MAX_HEAD_BYTES)
            return fail(reader->ctx, SNUG_BAD_INPUT, "%s has a line of over %s, so it is not a table", file->path,
                        format_bytes(MAX_HEAD_BYTES).text);
    }
    return false;
}

/* Its place in total_labels, or their count. */
static size_t find_total_label(slice word) {
    size_t label = 0;
    while (label < COUNT_OF(total_labels) && !slice_is_folded(slice_trim(word), total_labels[label]))
        label++;
    return label;
}

static taken_cells taken_of(const text_reader *reader, const column *column) {
    const size_t index = (size_t)(column - reader->data->columns);
    return index < reader->taken_count ? reader->taken[index] : (taken_cells){0};
}

/* A spreadsheet's last row often sums the others. A "Total" that stands in other rows too is just a category. */
static void drop_total_row(const text_reader *reader, const column *first, size_t first_row) {
    table *table = reader->data;
    if (!first->stored_as_text || table->rows == first_row || table->rows + reader->taken_file_rows < first_row + 3)
        return;
    const size_t last = table->rows - 1, label = find_total_label(column_word(first, last));
    bool labelled = label < COUNT_OF(total_labels) && !taken_of(reader, first).has_total[label];
    for (size_t row = 0; labelled && row < last; row++)
        labelled = first->codes[row] != first->codes[last];
    if (!labelled)
        return;
    if (!reader->second_pass)
        notice(reader->ctx, "%s: skipped a row of totals", table_place(table, last).text);
    table->rows--;
}

static size_t size_of_input(const text_reader *reader, size_t index) {
    struct stat status;
    return reader->pipes[index].ctx                          ? reader->pipes[index].length
           : stat(reader->paths->items[index], &status) == 0 ? (size_t)status.st_size
                                                             : 0;
}

/* How many times what has been read, into the file at `index`, the whole input is. */
static double input_scale(const text_reader *reader, const row_source *file, size_t index) {
    double read_bytes = stream_bytes_behind(file->stream, file->parsed_bytes), all_bytes = 0;
    for (size_t i = 0; i < reader->paths->count; i++) {
        read_bytes += i < index ? (double)size_of_input(reader, i) : 0;
        all_bytes += (double)size_of_input(reader, i);
    }
    return fmax(1, all_bytes / fmax(1, read_bytes));
}

/* Where memory ran out in the file at `index`, says how much the whole table would take. Yields false. */
static bool explain_out_of_memory(const text_reader *reader, const row_source *file, size_t index) {
    const table *table = reader->data;
    if (atomic_load(&reader->ctx->status) != SNUG_DOES_NOT_FIT || table->rows == 0 || table->taken_rows > 0)
        return false;
    return table_fail_too_large(reader->ctx, table, input_scale(reader, file, index));
}

static bool add_stems(context *ctx, table *table) {
    column *stems = table_add_column(ctx, table, slice_of("file"));
    if (!stems)
        return false;
    TRY(resize(ctx, &stems->codes, table->rows, sizeof(int32_t)));
    stems->stored_as_text = true;
    buffer stem = {.ctx = ctx};
    for (size_t file = 0; file < table->files.count; file++) {
        buffer_clear(&stem);
        text_decode(&stem, file_stem(table->files.items[file]));
        int32_t code = dictionary_add(ctx, &stems->words, buffer_slice(&stem));
        size_t end = file + 1 < table->files.count ? table->file_starts[file + 1] : table->rows;
        for (size_t row = table->file_starts[file]; row < end; row++)
            stems->codes[row] = code;
    }
    buffer_free(&stem);
    return succeeded(ctx);
}

static bool needs_file_column(const text_reader *reader) {
    return reader->adds_file_column ||
           (names_include(reader->source->expected, "file") && !table_find(reader->data, "file"));
}

static bool is_all_empty(const table *table, const column *column) {
    for (size_t row = 0; row < table->rows; row++)
        if (column->stored_as_text ? column_word(column, row).length > 0 : !isnan(column->numbers[row]))
            return false;
    return true;
}

/* Remembers what the end of a file will ask of these rows, as the sink may take them. */
static bool note_offered_rows(text_reader *reader, const row_source *file) {
    const table *table = reader->data;
    TRY(reserve(reader->ctx, &reader->taken, table->column_count, sizeof *reader->taken));
    while (reader->taken_count < table->column_count)
        reader->taken[reader->taken_count++] = (taken_cells){0};
    const size_t last = table->column_count - 1;
    reader->taken[last].has_value |= table->columns[last].unnamed && !is_all_empty(table, &table->columns[last]);
    const dictionary *words = &table->columns[file->column_at[0]].words;
    for (size_t code = 0; code < words->count; code++) {
        const size_t label = find_total_label(dictionary_word(words, code));
        if (label < COUNT_OF(total_labels))
            reader->taken[file->column_at[0]].has_total[label] = true;
    }
    return true;
}

/* Offers the sink the rows so far, unless they are few and there is room for more. */
static bool offer_block(void *user, const row_source *file) {
    text_reader *reader = user;
    context *ctx = reader->ctx;
    table *table = reader->data;
    const size_t end = reader->earlier_bytes + file->parsed_bytes, bytes = end - reader->block_start;
    if (bytes < size_min(LEAST_OFFERED_BYTES, memory_room_bytes(ctx) / 128) || bytes < 2 * reader->declined_bytes)
        return true;
    TRY(note_offered_rows(reader, file));
    const size_t file_rows = table->rows - table->file_starts[table->files.count - 1];
    const bool adds_stems = needs_file_column(reader) && !table_find(table, "file");
    if (adds_stems)
        TRY(add_stems(ctx, table));
    const double scale = input_scale(reader, file, table->files.count - 1);
    bool is_taken;
    TRY(table_offer_block(ctx, table, reader->source->sink, scale, &is_taken));
    reader->taken_file_rows += is_taken ? file_rows : 0;
    reader->declined_bytes = is_taken ? 0 : bytes;
    reader->block_start = is_taken ? end : reader->block_start;
    return !adds_stems || table_remove_column(ctx, table, table->column_count - 1);
}

/* Detects the file's layout, and allocates the table's column for each of its fields. */
static bool read_header(text_reader *reader, const row_source *file, layout *layout, file_columns *columns) {
    context *ctx = reader->ctx;
    table *table = reader->data;
    const size_t earlier_columns = table->column_count;
    slice head;
    TRY(read_head(reader, file, &head));
    TRY(stream_find_layout(file->stream, reader->source, head, !reader->second_pass, layout));
    if (earlier_columns == 0)
        table->rules.ambiguous_points = layout->ambiguous_points;
    if (earlier_columns == 0 && layout->decimal)
        table->rules.usual_decimal = layout->decimal;
    TRY(resize(ctx, &columns->column_at, layout->names.count, sizeof(size_t)));
    TRY(file_columns_match(ctx, columns, table));
    TRY(resize(ctx, &reader->needs_text, table->column_count, sizeof(bool)));
    memset(reader->needs_text + earlier_columns, 0, (table->column_count - earlier_columns) * sizeof(bool));
    if (!reader->second_pass)
        layout_announce(ctx, file->path, layout);
    return true;
}

static bool read_body(text_reader *reader, row_source *file, size_t index) {
    context *ctx = reader->ctx;
    table *table = reader->data;
    table->file_starts[index] = table->rows;
    reader->taken_file_rows = 0;
    TRY(text_list_add(ctx, &table->files, slice_of(file->path)));
    if (!rows_read(ctx, file, table))
        return explain_out_of_memory(reader, file, index);
    reader->earlier_bytes += file->parsed_bytes;
    if (!file->keep_empty_rows)
        drop_total_row(reader, &table->columns[file->column_at[0]], table->file_starts[index]);
    return true;
}

static bool read_one(text_reader *reader, size_t index) {
    buffer text = {.ctx = reader->ctx};
    layout layout = {0};
    row_source file = {.path = path_display_name(reader->paths->items[index]),
                       .text = &text,
                       .layout = &layout,
                       .keep_empty_rows = reader->source->keep_every_row,
                       .quiet = reader->second_pass,
                       .offer = reader->source->sink ? offer_block : NULL,
                       .offer_user = reader,
                       .neighbours = reader->source->neighbours};
    file_columns columns = {.source = reader->source, .path = file.path, .layout = &layout};
    const buffer *piped = reader->pipes[index].ctx ? &reader->pipes[index] : NULL;
    file.stream = stream_open(reader->ctx, reader->paths->items[index], piped, reader->source);
    bool ok = file.stream && read_header(reader, &file, &layout, &columns);
    if (ok) {
        file.column_at = columns.column_at;
        file.needs_text = reader->needs_text;
        ok = read_body(reader, &file, index) && file_columns_pad(reader->ctx, &columns, reader->data);
    }
    release(columns.column_at);
    layout_free(&layout);
    buffer_free(&text);
    stream_close(file.stream);
    return ok;
}

/* Empties the table if any column has to be read again as text. */
static bool restart_as_text(text_reader *reader) {
    table *table = reader->data;
    bool any = false;
    for (size_t i = 0; reader->needs_text && i < table->column_count; i++) {
        if (!reader->needs_text[i])
            continue;
        reader->needs_text[i] = false;
        any = table->columns[i].stored_as_text = true;
        release(table->columns[i].numbers);
        table->columns[i].numbers = NULL;
    }
    if (any) {
        table->rows = 0;
        text_list_free(&table->files);
    }
    return any;
}

static bool finish_columns(context *ctx, const text_reader *reader, table *table) {
    /* A delimiter at the end of every line makes a column with no name and no cells. */
    const size_t last = table->column_count - 1;
    const bool padded = last > 0 && table->columns[last].unnamed && !table->columns[last - 1].unnamed &&
                        !taken_of(reader, &table->columns[last]).has_value &&
                        is_all_empty(table, &table->columns[last]);
    bool ok = !padded || table_remove_column(ctx, table, last);
    for (size_t i = 0; ok && i < table->column_count; i++) {
        column *column = &table->columns[i];
        ok = text_list_add(ctx, &table->source_columns, slice_of(column->name));
        ok = ok && (column->stored_as_text ? resize(ctx, &column->codes, table->rows, sizeof(int32_t))
                                           : resize(ctx, &column->numbers, table->rows, sizeof(double)));
    }
    return ok;
}

static bool read_all(text_reader *reader) {
    for (size_t i = 0; i < reader->paths->count; i++)
        if (!read_one(reader, i))
            return false;
    return true;
}

/* A column that looked numeric and was not costs a second pass. */
static bool read_passes(text_reader *reader) {
    TRY(resize(reader->ctx, &reader->data->file_starts, reader->paths->count, sizeof(size_t)));
    reader->data->lacks_query_input = allocate(reader->ctx, reader->paths->count, sizeof(bool));
    TRY(reader->data->lacks_query_input);
    if (reader->source->piped)
        reader->pipes[0] = *reader->source->piped;
    else if (!reader->source->sink)
        TRY(buffer_pipes(reader));
    TRY(read_all(reader));
    if (!restart_as_text(reader))
        return true;
    reader->second_pass = true;
    TRY(read_all(reader));
    if (restart_as_text(reader))
        return fail(reader->ctx, SNUG_FAILED, "%s changed while it was being read", reader->data->name);
    return true;
}

bool delimited_read(context *ctx, const table_source *source, const text_list *paths, bool add_file_column,
                    table *out) {
    text_reader reader = {.ctx = ctx,
                          .source = source,
                          .paths = paths,
                          .pipes = allocate(ctx, paths->count, sizeof(buffer)),
                          .data = out,
                          .adds_file_column = add_file_column};
    bool ok = reader.pipes && read_passes(&reader);
    for (size_t i = 0; reader.pipes && !source->piped && i < paths->count; i++)
        buffer_free(&reader.pipes[i]);
    release(reader.pipes);
    release(reader.needs_text);
    add_file_column = needs_file_column(&reader);
    ok = ok && finish_columns(ctx, &reader, out);
    release(reader.taken);
    TRY(ok);
    if (add_file_column)
        TRY(add_stems(ctx, out));
    return true;
}
