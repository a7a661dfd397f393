#include "table/feed.h"

#include "base/files.h"
#include "base/memory.h"
#include "table/cell.h"
#include "table/piped.h"
#include "table/read.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { PIECE_BYTES = 1 << 16, MAX_LINE_BYTES = 1 << 20, HEAD_LINES = 32, POLL_MILLISECONDS = 50 };

bool feed_suits(const table_source *source) {
    if (source->arrays || source->query || source->paths->count != 1)
        return false;
    return !path_is_folder(source->paths->items[0]) && reader_of_file(source->paths->items[0]) == &delimited_reader;
}

static bool pipe_is_ready(const record_feed *feed) {
    return poll(&(struct pollfd){feed->pipe, POLLIN}, 1, POLL_MILLISECONDS) > 0;
}

/* Whatever has come, as soon as it has. */
static bool read_pipe(record_feed *feed, buffer *out) {
    char *room = buffer_room(out, PIECE_BYTES);
    while (room && keep_going(feed->ctx)) {
        if (!pipe_is_ready(feed))
            continue;
        const ssize_t got = read(feed->pipe, room, PIECE_BYTES);
        if (got >= 0) {
            room[got] = '\0';
            out->length += (size_t)got;
            feed->ended = got == 0;
            return true;
        }
        if (errno != EINTR && errno != EAGAIN)
            return fail(feed->ctx, SNUG_BAD_INPUT, "cannot read %s: %s", feed->name, strerror(errno));
    }
    return false;
}

static bool read_more(record_feed *feed) {
    buffer *text = &feed->text;
    if (feed->stream ? !keep_going(feed->ctx) || !stream_fill(feed->stream, text, text->length + PIECE_BYTES)
                     : !read_pipe(feed, text))
        return false;
    feed->ended = feed->stream ? stream_ended(feed->stream) : feed->ended;
    const char line_end = (char)(feed->cells ? feed->layout.form.line_end : layout_line_end(buffer_slice(text)));
    if (feed->ended)
        buffer_add(text, &line_end, 1);
    const char *last = buffer_ok(text) ? memrchr(text->bytes, line_end, text->length) : NULL;
    feed->whole = last ? (size_t)(last - text->bytes) + 1 : 0;
    if (!buffer_ok(text))
        return false;
    if (text->length - feed->whole > MAX_LINE_BYTES)
        return fail(feed->ctx, SNUG_BAD_INPUT, "%s has a line of over %s, so it is not a table", feed->name,
                    format_bytes(MAX_LINE_BYTES).text);
    return true;
}

/* A pipe of anything but plain text is read to its end first, and then decoded as a file would be. */
static bool open_pipe(const table_source *source, const char *path, record_feed *feed) {
    feed->pipe = text_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (feed->pipe < 0)
        return fail(feed->ctx, SNUG_BAD_INPUT, "cannot read %s: %s", feed->name, strerror(errno));
    buffer *held = &feed->held;
    while (!feed->ended && held->length < 4)
        if (!read_pipe(feed, held))
            return false;
    if (!feed->ended && !source->encoding && !memchr(held->bytes, '\0', held->length) && *held->bytes != '\x1f') {
        text_stream *start = stream_open(feed->ctx, feed->name, held, source); /* which refuses JSON and the like */
        const bool ok = start && stream_fill(start, &feed->text, held->length);
        stream_close(start);
        return ok;
    }
    while (!feed->ended)
        if (!read_pipe(feed, held))
            return false;
    feed->ended = false;
    return (feed->stream = stream_open(feed->ctx, feed->name, held, source)) != NULL;
}

/* Enough lines to detect the layout; or from a pipe that has gone quiet, a header and a row. */
static bool read_head(const table_source *source, record_feed *feed) {
    for (;;) {
        const slice text = buffer_slice(&feed->text);
        const char line_end = layout_line_end(text);
        size_t lines = 0;
        for (size_t i = 0; i < text.length; i++) {
            lines += text.bytes[i] == line_end;
            feed->whole = text.bytes[i] == line_end ? i + 1 : feed->whole;
        }
        if (feed->ended || lines >= source->skip_lines + HEAD_LINES ||
            (!feed->stream && lines >= source->skip_lines + 2 && !pipe_is_ready(feed)))
            return true;
        TRY(read_more(feed));
    }
}

bool feed_open(const table_source *source, context *ctx, record_feed *feed) {
    const char *path = source->paths->items[0];
    *feed = (record_feed){.ctx = ctx, .name = path_display_name(path), .rules = source->rules, .pipe = -1};
    feed->title.ctx = feed->held.ctx = feed->text.ctx = ctx;
    if (path_is_pipe(path)) {
        TRY(open_pipe(source, path, feed));
    } else {
        feed->stream = stream_open(ctx, path, NULL, source);
        TRY(feed->stream);
    }
    TRY(read_head(source, feed));
    const slice head = {feed->text.bytes, feed->whole};
    TRY(feed->stream ? stream_find_layout(feed->stream, source, head, true, &feed->layout)
                     : layout_find(ctx, source, feed->name, head, &feed->layout));
    feed->layout.pad_rows = true;
    feed->at = feed->layout.body_offset;
    feed->lines_read = feed->layout.body_lines_before;
    feed->rules.usual_decimal = feed->layout.decimal;
    buffer_add(&feed->title, feed->text.bytes, feed->at);
    feed->cells = allocate(ctx, feed->layout.names.count, sizeof(slice));
    return succeeded(ctx);
}

void feed_close(record_feed *feed) {
    if (feed->ctx && feed->pipe >= 0)
        close(feed->pipe);
    stream_close(feed->stream);
    layout_free(&feed->layout);
    release(feed->cells);
    buffer_free(&feed->title);
    buffer_free(&feed->held);
    buffer_free(&feed->text);
}

/* Skips the rest of the text, with a notice, if the table ends before the record at `feed->at`. */
static bool skip_sequel(record_feed *feed) {
    if (!feed->ended || feed->at < feed->rows_until)
        return false;
    const slice rest = {feed->text.bytes + feed->at, feed->whole - feed->at};
    const sequel sequel = sequel_find(&feed->layout, rest, true);
    feed->rows_until = (size_t)(sequel.rows_until - feed->text.bytes);
    if (sequel.kind == SEQUEL_ROWS)
        return false;
    size_t lines = feed->line - 1;
    const size_t last_line = count_lines(&feed->layout, rest, &lines);
    sequel_announce(feed->ctx, feed->name, &sequel, feed->line - 1, last_line);
    feed->at = feed->whole;
    return true;
}

/* False for one that is no row. */
static bool scan_record(record_feed *feed) {
    const size_t width = feed->layout.names.count;
    const char *at = feed->text.bytes + feed->at, *end = feed->text.bytes + feed->whole;
    size_t count = 0, filled = 0;
    feed->line = ++feed->lines_read;
    feed->ragged = false;
    for (field cell = {0}; !cell.last; count++) {
        const char *next = field_scan(at, end, feed->layout.form, &cell);
        if (cell.unclosed_quote) {
            at = (const char *)memchr(at, feed->layout.form.line_end, (size_t)(end - at)) + 1;
            feed->ragged = true;
            break;
        }
        at = next;
        feed->lines_read += cell.inner_lines;
        if (cell.quoted)
            cell.text.length =
                field_unescape(feed->text.bytes + (cell.text.bytes - feed->text.bytes), cell.text.length);
        filled += cell.text.length > 0;
        feed->ragged = feed->ragged || (count >= width && cell.text.length > 0);
        if (count < width)
            feed->cells[count] = cell.text;
    }
    if ((filled == 0 || count != width) && skip_sequel(feed))
        return false;
    for (count = feed->ragged ? 0 : count; count < width; count++)
        feed->cells[count] = slice_of("");
    feed->at = (size_t)(at - feed->text.bytes);
    return filled > 0 || feed->ragged;
}

bool feed_next(record_feed *feed) {
    while (feed->at < feed->whole) {
        const char *next = top_lines_skip(&feed->layout.top_lines, feed->text.bytes + feed->at);
        if (next) {
            feed->at = (size_t)(next - feed->text.bytes);
            feed->lines_read++;
            line_tally_add(&feed->asides.repeated, feed->lines_read, feed->lines_read);
        } else if (scan_record(feed)) {
            return true;
        }
    }
    if (feed->ended)
        aside_tallies_announce(feed->ctx, feed->name, &feed->asides);
    return false;
}

bool feed_fill(record_feed *feed) {
    buffer *text = &feed->text;
    if (feed->ended)
        return false;
    memmove(text->bytes, text->bytes + feed->at, text->length - feed->at);
    text->length -= feed->at;
    feed->at = 0;
    return read_more(feed);
}

static bool add_row(record_feed *feed, buffer *word, table *out) {
    context *ctx = feed->ctx;
    TRY(reserve(ctx, &out->lines, out->rows + 1, sizeof(uint32_t)));
    for (size_t i = 0; i < out->column_count; i++) {
        column *column = &out->columns[i];
        buffer_clear(word);
        text_decode(word, feed->cells[i]);
        TRY(reserve(ctx, &column->codes, out->rows + 1, sizeof(int32_t)));
        column->codes[out->rows] = dictionary_add(ctx, &column->words, buffer_slice(word));
    }
    out->lines[out->rows++] = (uint32_t)feed->line;
    return succeeded(ctx);
}

bool feed_to_table(record_feed *feed, table *out) {
    context *ctx = feed->ctx;
    *out = (table){
        .name = copy_text(ctx, feed->name), .rules = feed->rules, .file_starts = allocate(ctx, 1, sizeof(size_t))};
    bool ok = succeeded(ctx) && text_list_add(ctx, &out->files, slice_of(feed->name));
    for (size_t i = 0; ok && i < feed->layout.names.count; i++) {
        column *column = table_add_column(ctx, out, slice_of(feed->layout.names.items[i]));
        ok = column && (column->stored_as_text = true);
    }
    while (ok && !feed->ended) /* all at once, so that a quoted cell may hold line ends */
        ok = read_more(feed);
    buffer word = {.ctx = ctx};
    size_t ragged = 0, first_ragged = 0;
    while (ok && feed_next(feed)) {
        first_ragged = ragged ? first_ragged : feed->line;
        ragged += feed->ragged;
        ok = add_row(feed, &word, out);
    }
    buffer_free(&word);
    if (ok && ragged)
        notice(ctx, "%s line %zu has more cells than the header, or an open quote; %s left empty", feed->name,
               first_ragged, ragged > 1 ? format_phrase("it and %zu more like it are", ragged - 1).text : "it is");
    return ok && (out->rows > 0 || fail(ctx, SNUG_BAD_INPUT, "%s has no rows", feed->name));
}
