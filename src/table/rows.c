/* Each block of text is cut at record boundaries into pieces. Threads first parse pieces into rows of cells, and then
 * move those cells into the table: numbers a piece each, which fits in the cache, and words a column each, so that a
 * dictionary has one writer and the file's order. The text is not changed until then, so a thread may look past its
 * piece to see whether the table has ended. */
#include "table/rows.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/random.h"
#include "table/blocks.h"
#include "table/cell.h"
#include "table/pieces.h"

#include <math.h>
#include <string.h>

enum { PIECE_BYTES = 1 << 17, PIECES_PER_THREAD = 4, OFFERED_PIECES = 32, MAX_RECORD_BYTES = 64 << 20 };
enum { LEAST_ADDED_CELLS = 256 }; /* and not rows, as a piece of a wide table may have only one */

typedef struct row_reader {
    context *ctx;
    row_source *source;
    table *data;
    size_t width;
    bool *as_text; /* [width] */
    piece pieces[MAX_PIECES];
    size_t piece_count, lines, empty_rows, filled_rows;
    const char *whole_end; /* of the block's last whole line */
    aside_tallies asides;
    uint64_t file_token; /* by which neighbours know it */
    bool is_wanted[MAX_PIECES];
} row_reader;

static char decimal_of(const layout *layout) {
    return layout->decimal == ',' ? ',' : '.';
}

static cell take_field(const row_reader *reader, piece *part, const field *found, size_t position) {
    if (reader->as_text[position])
        return (cell){.word = {.offset = (uint32_t)(found->text.bytes - part->begin),
                               .length = found->text.length & INT32_MAX,
                               .quoted = found->quoted}};
    slice text = slice_trim(found->text);
    double value = NAN;
    if (!cell_is_missing(text, true, reader->data->rules.missing_words) &&
        number_scan(text.bytes, decimal_of(reader->source->layout), &value) != text.bytes + text.length) {
        part->has_words = true;
        value = INFINITY;
    }
    return (cell){.number = value};
}

/* How much of the table's width a record fills. */
typedef struct record_shape {
    const char *begin, *end;
    size_t cells, filled_width, lines;
} record_shape;

/* Whether the piece stops before this record, as the table ends there or may do. */
static bool stops_before(const row_reader *reader, piece *part, const char *record) {
    if (record < part->sequel.rows_until)
        return false;
    const slice rest = {record, (size_t)(reader->whole_end - record)};
    part->sequel = sequel_find(reader->source->layout, rest, stream_ended(reader->source->stream));
    part->stop = record;
    return part->sequel.kind != SEQUEL_ROWS;
}

static void empty_cells_from(const row_reader *reader, size_t first, cell *row) {
    for (size_t position = first; position < reader->width; position++)
        row[position] = reader->as_text[position] ? (cell){.word = {0}} : (cell){.number = NAN};
}

/* Keeps an empty row in place of the line at `begin`, and returns where the next line starts. */
static const char *spare_line(const row_reader *reader, piece *part, const char *begin, cell *row) {
    empty_cells_from(reader, 0, row);
    part->row_lines[part->rows++] = (uint32_t)part->lines++;
    part->filled_rows = part->rows;
    line_tally_add(&part->asides.emptied, part->lines, part->lines);
    return (const char *)memchr(begin, reader->source->layout->form.line_end, (size_t)(part->end - begin)) + 1;
}

/* Deals with a record that is not plainly a row, and says whether the piece goes on. */
static bool settle_record(const row_reader *reader, piece *part, const record_shape *record, cell *row) {
    const layout *layout = reader->source->layout;
    const bool blank = record->filled_width == 0, is_short = !blank && record->cells < reader->width;
    const bool is_long = record->filled_width > reader->width;
    const bool may_be_note = record->filled_width * 2 <= reader->width + 1 &&
                             !is_digit(record->begin[record->begin[0] == '"']) &&
                             (layout->numeric[0] || stream_ended(reader->source->stream));
    if ((blank || is_short || is_long || may_be_note) && stops_before(reader, part, record->begin))
        return false;
    if (is_long || (is_short && !layout->pad_rows)) {
        part->error = RAGGED_ROW;
        part->error_width = record->cells;
        part->error_lines = record->lines;
        return false;
    }
    if (is_short) {
        line_tally_add(&part->asides.padded, part->lines + 1, part->lines + 1);
        empty_cells_from(reader, record->cells, row);
    }
    if (record->lines > 1 && joins_rows(layout, (slice){record->begin, (size_t)(record->end - record->begin)}))
        line_tally_add(&part->asides.joined, part->lines + 1, part->lines + record->lines);
    return true;
}

/* Parses one record into `row`, keeps it unless it is blank, and returns where the next one starts; or the piece's end,
 * if it stops there. */
static const char *parse_record(const row_reader *reader, piece *part, const char *at, cell *row) {
    const dialect dialect = reader->source->layout->form;
    const char decimal = decimal_of(reader->source->layout);
    const bool fast_path = decimal != dialect.delimiter && dialect.delimiter != ' ';
    const char *begin = at;
    size_t position = 0, filled_width = 0, lines = 1;
    for (bool last = false; !last; position++) {
        bool wanted = position < reader->width;
        const char *end =
            fast_path && wanted && !reader->as_text[position] ? number_scan(at, decimal, &row[position].number) : NULL;
        if (end && (*end == dialect.delimiter || *end == dialect.line_end)) {
            last = *end == dialect.line_end;
            filled_width = position + 1;
            at = end + 1;
            continue;
        }
        field found;
        at = field_scan(at, part->end, dialect, &found);
        if (found.unclosed_quote || found.text.length > MAX_CELL_BYTES) {
            part->error = found.unclosed_quote ? UNCLOSED_QUOTE : LONG_CELL;
            part->error_width = position;
            return part->end;
        }
        if (found.text.length > 0 || (found.quoted && reader->width == 1))
            filled_width = position + 1;
        if (wanted)
            row[position] = take_field(reader, part, &found, position);
        last = found.last;
        lines += found.inner_lines;
    }
    if (filled_width != reader->width || lines > 1) {
        const record_shape record = {
            .begin = begin, .end = at, .cells = position, .filled_width = filled_width, .lines = lines};
        if (!settle_record(reader, part, &record, row))
            return part->end;
    }
    part->row_lines[part->rows] = (uint32_t)part->lines;
    bool kept = filled_width > 0 || (reader->source->keep_empty_rows && position == reader->width);
    part->rows += kept;
    part->filled_rows = filled_width > 0 ? part->rows : part->filled_rows;
    part->empty_rows += !kept && position > 1;
    part->lines += lines;
    return at;
}

static void parse_piece(void *argument, size_t index, size_t worker) {
    (void)worker;
    row_reader *reader = argument;
    const layout *layout = reader->source->layout;
    const piece *place = &reader->pieces[index];
    /* A copy, as neighbours share cache lines. */
    piece part = {.begin = place->begin,
                  .end = place->end,
                  .cells = place->cells,
                  .row_lines = place->row_lines,
                  .sequel = {.kind = SEQUEL_ROWS, .rows_until = place->begin}};
    size_t room = 0;
    for (const char *at = part.begin; at < part.end;) {
        const char *next = top_lines_skip(&layout->top_lines, at);
        if (next) {
            part.lines++;
            line_tally_add(&part.asides.repeated, part.lines, part.lines);
            at = next;
            continue;
        }
        if (part.rows == room) {
            room += room / 4 + divide_up(LEAST_ADDED_CELLS, reader->width);
            if (!reserve(reader->ctx, &part.cells, room * reader->width, sizeof(cell)) ||
                !reserve(reader->ctx, &part.row_lines, room, sizeof(uint32_t)))
                break;
        }
        cell *row = part.cells + part.rows * reader->width;
        next = parse_record(reader, &part, at, row);
        if (layout->spares_bad_rows && (part.error == RAGGED_ROW || part.error == UNCLOSED_QUOTE)) {
            part.error = NO_PARSE_ERROR;
            next = spare_line(reader, &part, at, row);
        }
        at = next;
    }
    reader->pieces[index] = part;
}

static bool report_parse_error(const row_reader *reader, const piece *part) {
    const row_source *source = reader->source;
    size_t line = reader->lines + part->lines + 1;
    if (part->error == UNCLOSED_QUOTE)
        return fail(reader->ctx, SNUG_BAD_INPUT,
                    "%s line %zu opens a quote that its cell never closes; close it, or double a quote that is text",
                    source->path, line);
    bool is_short = part->error_width < reader->width;
    const column *edge = &reader->data->columns[source->column_at[is_short ? part->error_width : reader->width - 1]];
    if (part->error == LONG_CELL)
        return fail(reader->ctx, SNUG_BAD_INPUT,
                    "%s line %zu, column \"%s\" holds over %s, which is the most for a cell; look there for a stray "
                    "quote",
                    source->path, line, edge->name, format_bytes(MAX_CELL_BYTES).text);
    const phrase remedy =
        part->error_lines > 1 ? format_phrase("quotes join it to the lines down to %zu, so look for a stray one",
                                              line + part->error_lines - 1)
        : is_short ? format_phrase("complete the line or remove it, or give --pad-rows to read the rest as missing")
                   : format_phrase("put quotes around any cell that holds the delimiter");
    return fail(reader->ctx, SNUG_BAD_INPUT, "%s line %zu has %s where the table has %s, so it %s column \"%s\"; %s",
                source->path, line, format_counted(part->error_width, "cell").text,
                format_counted(reader->width, "column").text, is_short ? "ends before" : "runs past", edge->name,
                remedy.text);
}

static void store_words(const row_reader *reader, column *target, size_t position) {
    buffer decoded = {.ctx = reader->ctx};
    int32_t *out = target->codes + reader->data->rows;
    for (const piece *part = reader->pieces; part < reader->pieces + reader->piece_count; part++) {
        for (size_t row = 0; row < part->rows; row++, out++) {
            cell found = part->cells[row * reader->width + position];
            char *text = part->begin + found.word.offset;
            const slice word = {text, found.word.quoted ? field_unescape(text, found.word.length) : found.word.length};
            *out = dictionary_find(&target->words, word);
            if (*out != NO_WORD)
                continue;
            buffer_clear(&decoded);
            text_decode(&decoded, word);
            *out = dictionary_add(reader->ctx, &target->words, buffer_slice(&decoded));
        }
    }
    buffer_free(&decoded);
}

static column *column_at(const row_reader *reader, size_t position) {
    return &reader->data->columns[reader->source->column_at[position]];
}

static void store_piece_numbers(const row_reader *reader, size_t index) {
    const piece *part = &reader->pieces[index];
    const size_t width = reader->width, rows = part->rows;
    size_t first_row = reader->data->rows;
    for (size_t i = 0; i < index; i++)
        first_row += reader->pieces[i].rows;
    for (size_t position = 0; rows > 0 && position < width; position++) {
        const column *target = column_at(reader, position);
        if (target->stored_as_text || target->is_borrowed)
            continue;
        const cell *cells = part->cells + position;
        double *out = target->numbers + first_row;
        for (size_t row = 0; row < rows; row++)
            out[row] = cells[row * width].number;
    }
}

/* The parts are the columns, for their words, and then the pieces, for their numbers. */
static void store_part(void *argument, size_t index, size_t worker) {
    (void)worker;
    const row_reader *reader = argument;
    if (index >= reader->width)
        store_piece_numbers(reader, index - reader->width);
    else if (column_at(reader, index)->stored_as_text)
        store_words(reader, column_at(reader, index), index);
}

static bool piece_has_word(const piece *part, size_t width, size_t position) {
    for (size_t row = 0; part->has_words && row < part->rows; row++)
        if (isinf(part->cells[row * width + position].number))
            return true;
    return false;
}

static bool store_pieces(row_reader *reader, size_t all_rows) {
    for (size_t position = 0; position < reader->width; position++) {
        column *target = column_at(reader, position);
        TRY(target->stored_as_text ? reserve(reader->ctx, &target->codes, all_rows, sizeof(int32_t))
                                   : reserve(reader->ctx, &target->numbers, all_rows, sizeof(double)));
        for (size_t i = 0; !target->stored_as_text && i < reader->piece_count; i++)
            if (piece_has_word(&reader->pieces[i], reader->width, position))
                reader->source->needs_text[reader->source->column_at[position]] = true;
    }
    pool_run(reader->ctx->pool, reader->width + reader->piece_count, store_part, reader);
    return succeeded(reader->ctx);
}

/* For text that is read only once: parses the block again if a column of numbers has met anything else in it. */
static bool reparse_words(row_reader *reader) {
    bool has_changed = false;
    for (size_t position = 0; position < reader->width; position++) {
        for (size_t i = 0; !reader->as_text[position] && i < reader->piece_count; i++) {
            if (!piece_has_word(&reader->pieces[i], reader->width, position))
                continue;
            TRY(column_store_as_text(reader->ctx, reader->data, column_at(reader, position)));
            has_changed = reader->as_text[position] = true;
        }
    }
    if (has_changed)
        pool_run(reader->ctx->pool, reader->piece_count, parse_piece, reader);
    return true;
}

/* Empty rows at the end may yet prove to be padding. */
static bool offer_rows(row_reader *reader) {
    const row_source *source = reader->source;
    if (!source->offer || reader->data->rows == 0 || reader->filled_rows < reader->data->rows)
        return true;
    TRY(source->offer(source->offer_user, source));
    reader->filled_rows = reader->data->rows;
    return true;
}

static void parse_wanted_piece(void *argument, size_t index, size_t worker) {
    if (((const row_reader *)argument)->is_wanted[index])
        parse_piece(argument, index, worker);
}

/* Parses this process's part of the pieces, and then any that its neighbours did not send. */
static void parse_with_neighbours(row_reader *reader) {
    const neighbours *neighbours = reader->source->neighbours;
    const size_t count = reader->piece_count;
    bool is_parsed[MAX_PIECES];
    for (size_t i = 0; i < count; i++)
        is_parsed[i] = reader->is_wanted[i] = piece_owner(neighbours, i, count) == neighbours->rank;
    pool_run(reader->ctx->pool, count, parse_wanted_piece, reader);
    const piece_exchange exchange = {.neighbours = neighbours,
                                     .token = random_bits(reader->file_token, reader->source->parsed_bytes),
                                     .pieces = reader->pieces,
                                     .count = count,
                                     .width = reader->width,
                                     .as_text = reader->as_text};
    pieces_exchange(reader->ctx, &exchange, is_parsed);
    for (size_t i = 0; i < count; i++)
        reader->is_wanted[i] = !is_parsed[i];
    pool_run(reader->ctx->pool, count, parse_wanted_piece, reader);
}

/* Stores the pieces, down to the first that stops short. That one is then the last. */
static bool parse_pieces(row_reader *reader) {
    context *ctx = reader->ctx;
    table *table = reader->data;
    TRY(offer_rows(reader));
    if (has_neighbours(reader->source->neighbours))
        parse_with_neighbours(reader);
    else
        pool_run(ctx->pool, reader->piece_count, parse_piece, reader);
    if (reader->source->offer && succeeded(ctx))
        TRY(reparse_words(reader));
    size_t rows = table->rows;
    for (const piece *part = reader->pieces; succeeded(ctx) && part < reader->pieces + reader->piece_count; part++) {
        if (part->error != NO_PARSE_ERROR)
            return report_parse_error(reader, part);
        if (rows + part->rows > INT32_MAX || reader->lines + part->lines > UINT32_MAX)
            return fail(ctx, SNUG_DOES_NOT_FIT, "%s has more than 2,147,483,647 rows", reader->source->path);
        TRY(reserve(ctx, &table->lines, rows + part->rows, sizeof(uint32_t)));
        reader->filled_rows = part->filled_rows ? rows + part->filled_rows : reader->filled_rows;
        for (size_t row = 0; row < part->rows; row++)
            table->lines[rows++] = (uint32_t)(reader->lines + part->row_lines[row] + 1);
        aside_tallies_merge(&reader->asides, &part->asides, reader->lines);
        reader->lines += part->lines;
        reader->empty_rows += part->empty_rows;
        if (part->sequel.kind != SEQUEL_ROWS)
            reader->piece_count = (size_t)(part - reader->pieces) + 1;
    }
    TRY(succeeded(ctx) && store_pieces(reader, rows));
    table->rows = rows;
    return true;
}

/* Cuts pieces off the front of the text, and returns how many bytes they cover. */
static size_t cut_pieces(row_reader *reader, size_t max_pieces) {
    buffer *text = reader->source->text;
    char *at = text->bytes, *end = at + text->length;
    for (reader->piece_count = 0; reader->piece_count < max_pieces && at < end; reader->piece_count++) {
        const char *target = at + size_min(PIECE_BYTES, (size_t)(end - at));
        const char *boundary = record_boundary(at, target, end, reader->source->layout->form);
        if (!boundary && !stream_ended(reader->source->stream))
            break;
        piece *part = &reader->pieces[reader->piece_count];
        part->begin = at;
        at = part->end = boundary ? at + (boundary - at) : end;
    }
    const char *last_line_end = memrchr(text->bytes, reader->source->layout->form.line_end, text->length);
    reader->whole_end = last_line_end ? last_line_end + 1 : text->bytes;
    return (size_t)(at - text->bytes);
}

/* Reads on from where the table ends, to say how far the skipped text goes. */
static bool skip_sequel(const row_reader *reader, const piece *last, size_t block_bytes) {
    const row_source *source = reader->source;
    buffer *text = source->text;
    const phrase first_line = format_phrase("%.*s", (int)size_min(last->sequel.first_line.length, sizeof(phrase)),
                                            last->sequel.first_line.bytes);
    size_t lines = reader->lines, last_line = 0;
    for (const char *at = last->stop; text->length > 0; at = text->bytes) {
        const slice rest = {at, (size_t)(text->bytes + text->length - at)};
        last_line = size_max(last_line, count_lines(source->layout, rest, &lines));
        buffer_clear(text);
        TRY(keep_going(reader->ctx));
        TRY(stream_fill(source->stream, text, block_bytes));
    }
    sequel skipped = last->sequel;
    skipped.first_line = slice_of(first_line.text);
    sequel_announce(reader->ctx, source->path, &skipped, reader->lines, last_line);
    return true;
}

/* A piece's cells can take four times its text. Together they get an eighth of the memory that is left. Neighbours must
 * cut the same blocks. */
static size_t choose_block_pieces(row_reader *reader) {
    const row_source *source = reader->source;
    const bool is_shared = has_neighbours(source->neighbours);
    const size_t affordable = size_max(1, memory_room_bytes(reader->ctx) / 8 / (5 * (size_t)PIECE_BYTES));
    const size_t wanted =
        source->offer || is_shared ? OFFERED_PIECES : PIECES_PER_THREAD * pool_size(reader->ctx->pool);
    const size_t pieces = size_min(size_min(MAX_PIECES, affordable), wanted);
    if (!is_shared)
        return pieces;
    reader->file_token = neighbours_file_token(source->neighbours, source->path);
    return neighbours_least(source->neighbours, reader->file_token, pieces);
}

static bool read_blocks(row_reader *reader) {
    row_source *source = reader->source;
    buffer *text = source->text;
    const size_t max_pieces = choose_block_pieces(reader);
    size_t block_bytes = max_pieces * PIECE_BYTES + PIECE_BYTES / 2;
    for (size_t used = source->layout->body_offset;;) {
        source->parsed_bytes += used;
        text->length -= used;
        memmove(text->bytes, text->bytes + used, text->length);
        TRY(keep_going(reader->ctx));
        TRY(stream_fill(source->stream, text, block_bytes));
        if (text->length == 0)
            return true;
        if (stream_ended(source->stream) && text->bytes[text->length - 1] != source->layout->form.line_end)
            buffer_add(text, &source->layout->form.line_end, 1);
        if (!buffer_ok(text))
            return false;
        used = cut_pieces(reader, max_pieces);
        if (used > 0) {
            TRY(parse_pieces(reader));
            const piece *last = &reader->pieces[reader->piece_count - 1];
            if (last->sequel.kind == SEQUEL_UNKNOWN)
                used = (size_t)(last->stop - text->bytes);
            else if (last->sequel.kind != SEQUEL_ROWS)
                return source->quiet || skip_sequel(reader, last, block_bytes);
        }
        if (used == 0 && block_bytes > MAX_RECORD_BYTES)
            return fail(reader->ctx, SNUG_BAD_INPUT,
                        "%s has a row of over %s soon after line %zu; look there for a "
                        "quote that never closes",
                        source->path, format_bytes(MAX_RECORD_BYTES).text, reader->lines);
        if (used == 0)
            block_bytes *= 2;
    }
}

bool rows_read(context *ctx, row_source *source, table *table) {
    row_reader reader = {.ctx = ctx,
                         .source = source,
                         .data = table,
                         .width = source->layout->names.count,
                         .lines = source->layout->body_lines_before,
                         .filled_rows = table->rows};
    reader.as_text = allocate(ctx, reader.width, sizeof(bool));
    if (!reader.as_text)
        return false;
    for (size_t position = 0; position < reader.width; position++)
        reader.as_text[position] = table->columns[source->column_at[position]].stored_as_text;
    bool ok = read_blocks(&reader);
    table->rows = ok ? reader.filled_rows : table->rows;
    if (ok && !source->quiet) {
        aside_tallies_announce(ctx, source->path, &reader.asides);
        if (reader.empty_rows > 0)
            notice(ctx, "%s: skipped %s with every cell empty", source->path,
                   format_counted(reader.empty_rows, "row").text);
    }
    for (size_t i = 0; i < MAX_PIECES; i++) {
        release(reader.pieces[i].cells);
        release(reader.pieces[i].row_lines);
    }
    release(reader.as_text);
    return ok;
}
