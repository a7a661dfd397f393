#include "table/stream.h"

#include "base/memory.h"
#include "base/spill.h"
#include "table/formats.h"
#include "table/piped.h"
#include "table/xlsx/sheet_text.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { STAGE_BYTES = 1 << 16 };

/* Bytes read ahead by one layer, for the next to take. */
typedef struct stage {
    char bytes[STAGE_BYTES];
    size_t begin, end;
} stage;

struct text_stream {
    context *ctx;
    const char *path, *encoding;
    int descriptor;
    const buffer *held;
    size_t taken_bytes, given_bytes; /* from the source, and as text */
    stage raw, unzipped;
    bool zipped, inside_member, converting, ended;
    z_stream zip;
    iconv_t converter;
    sheet_text *sheet; /* if not NULL, in place of the layers */
};

/* Each layer gives up to `capacity` bytes, and 0 at its end or on failure. */
typedef size_t layer_reader(text_stream *stream, char *out, size_t capacity);

static size_t stage_take(stage *from, char *out, size_t capacity) {
    size_t count = size_min(capacity, from->end - from->begin);
    memcpy(out, from->bytes + from->begin, count);
    from->begin += count;
    return count;
}

/* Keeps what is untaken and adds more. False if there was no more. */
static bool stage_refill(text_stream *stream, stage *into, layer_reader *layer) {
    size_t kept = into->end - into->begin;
    memmove(into->bytes, into->bytes + into->begin, kept);
    into->begin = into->end = 0;
    size_t added = layer(stream, into->bytes + kept, STAGE_BYTES - kept);
    into->end = kept + added;
    return added > 0;
}

static size_t read_source(text_stream *stream, char *out, size_t capacity) {
    if (stream->held) {
        capacity = size_min(capacity, SPILL_SLACK_BYTES / 8); /* it may be on disk */
        size_t count = size_min(capacity, stream->held->length - stream->taken_bytes);
        memcpy(out, buffer_text(stream->held) + stream->taken_bytes, count);
        block_rest(stream->held->bytes);
        stream->taken_bytes += count;
        return count;
    }
    ssize_t got;
    do
        got = read(stream->descriptor, out, capacity);
    while (got < 0 && errno == EINTR && keep_going(stream->ctx));
    if (got < 0)
        fail(stream->ctx, SNUG_BAD_INPUT, "cannot read %s: %s", stream->path, strerror(errno));
    const size_t count = got > 0 ? (size_t)got : 0;
    stream->taken_bytes += count;
    return count;
}

static size_t read_unzipped(text_stream *stream, char *out, size_t capacity) {
    stage *raw = &stream->raw;
    if (!stream->zipped)
        return raw->begin < raw->end ? stage_take(raw, out, capacity) : read_source(stream, out, capacity);
    z_stream *zip = &stream->zip;
    zip->next_out = (Bytef *)out;
    zip->avail_out = (uInt)size_min(capacity, 1 << 30);
    while ((char *)zip->next_out == out) {
        if (raw->begin == raw->end && !stage_refill(stream, raw, read_source) && !stream->inside_member)
            return 0;
        zip->next_in = (Bytef *)raw->bytes + raw->begin;
        zip->avail_in = (uInt)(raw->end - raw->begin);
        int status = inflate(zip, Z_NO_FLUSH);
        raw->begin = raw->end - zip->avail_in;
        stream->inside_member = status != Z_STREAM_END;
        if (status == Z_STREAM_END) {
            inflateReset(zip); /* gzip files may be joined end to end */
        } else if (status != Z_OK) {
            fail(stream->ctx, SNUG_BAD_INPUT, "%s is a gzip file that is %s; copy or download it again", stream->path,
                 status == Z_BUF_ERROR ? "cut short" : "damaged");
            return 0;
        }
    }
    return (size_t)((char *)zip->next_out - out);
}

/* `capacity` must have room for any one character. */
static size_t read_converted(text_stream *stream, char *out, size_t capacity) {
    stage *from = &stream->unzipped;
    if (!stream->converting)
        return from->begin < from->end ? stage_take(from, out, capacity) : read_unzipped(stream, out, capacity);
    for (size_t room = capacity;;) {
        char *in = from->bytes + from->begin;
        size_t left = from->end - from->begin;
        bool invalid = iconv(stream->converter, &in, &left, &out, &room) == (size_t)-1 && errno == EILSEQ;
        from->begin = from->end - left;
        if (room < capacity)
            return capacity - room;
        if (!invalid && stage_refill(stream, from, read_unzipped))
            continue;
        if (left > 0)
            fail(stream->ctx, SNUG_BAD_INPUT, "%s is not valid %s text; name its encoding with --encoding",
                 stream->path, stream->encoding);
        return 0;
    }
}

static bool begins(const stage *head, const char *bytes, size_t count) {
    return head->end >= count && memcmp(head->bytes, bytes, count) == 0;
}

/* Steps over a byte-order mark. Without one, UTF-16 shows as a zero in every other byte. */
static const char *take_wide_encoding(stage *head) {
    static const struct {
        const char *bytes, *encoding;
        size_t count;
    } marks[] = {{"\xef\xbb\xbf", NULL, 3},
                 {"\xff\xfe\0\0", "UTF-32LE", 4},
                 {"\0\0\xfe\xff", "UTF-32BE", 4},
                 {"\xff\xfe", "UTF-16LE", 2},
                 {"\xfe\xff", "UTF-16BE", 2}};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        if (begins(head, marks[i].bytes, marks[i].count)) {
            head->begin = marks[i].count;
            return marks[i].encoding;
        }
    }
    size_t zeros[2] = {0};
    for (size_t i = 0; i < head->end; i++)
        zeros[i % 2] += head->bytes[i] == '\0';
    if (size_max(zeros[0], zeros[1]) * 4 <= head->end || size_min(zeros[0], zeros[1]) * 50 > head->end)
        return NULL;
    return zeros[1] > zeros[0] ? "UTF-16LE" : "UTF-16BE";
}

static bool open_layers(text_stream *stream, const table_source *source, bool is_named_file) {
    context *ctx = stream->ctx;
    stage_refill(stream, &stream->raw, read_source);
    if (is_named_file && begins(&stream->raw, "PK\3\4", 4) && lseek(stream->descriptor, 0, SEEK_CUR) >= 0) {
        stream->sheet = sheet_text_open(ctx, stream->path, source);
        return stream->sheet != NULL;
    }
    if (begins(&stream->raw, "\x1f\x8b", 2)) {
        stream->zipped = inflateInit2(&stream->zip, 16 + MAX_WBITS) == Z_OK;
        if (!stream->zipped)
            return fail_memory(ctx);
    }
    stage_refill(stream, &stream->unzipped, read_unzipped);
    const char *found = take_wide_encoding(&stream->unzipped);
    if (stream->unzipped.begin > 0 || !stream->encoding)
        stream->encoding = found;
    const stage *head = &stream->unzipped;
    if (!stream->encoding)
        TRY(formats_refuse_by_signature(ctx, stream->path,
                                        (slice){head->bytes + head->begin, head->end - head->begin}));
    if (stream->encoding) {
        stream->converter = iconv_open("UTF-8", stream->encoding);
        stream->converting = (intptr_t)stream->converter != -1;
        if (!stream->converting)
            return fail(ctx, SNUG_BAD_INPUT,
                        "this system does not know the encoding %s; `iconv --list` names those "
                        "that it does",
                        stream->encoding);
    }
    return succeeded(ctx);
}

text_stream *stream_open(context *ctx, const char *path, const buffer *held, const table_source *source) {
    text_stream *stream = allocate(ctx, 1, sizeof *stream);
    if (!stream)
        return NULL;
    stream->ctx = ctx;
    const bool is_standard_input = text_equal(path, "-");
    stream->path = path = path_display_name(path);
    stream->encoding = source->encoding;
    stream->held = held;
    stream->descriptor = held                ? -1
                         : is_standard_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                             : open(path, O_RDONLY | O_CLOEXEC);
    if (!held && stream->descriptor < 0)
        fail(ctx, SNUG_BAD_INPUT, "cannot read %s: %s", path, strerror(errno));
    else if (open_layers(stream, source, !held && !is_standard_input))
        return stream;
    stream_close(stream);
    return NULL;
}

void stream_close(text_stream *stream) {
    if (!stream)
        return;
    if (stream->converting)
        iconv_close(stream->converter);
    if (stream->zipped)
        inflateEnd(&stream->zip);
    if (stream->descriptor >= 0)
        close(stream->descriptor);
    sheet_text_close(stream->sheet);
    release(stream);
}

bool stream_find_layout(const text_stream *stream, const table_source *source, slice head, bool announces,
                        layout *out) {
    table_source known = *source;
    if (stream->sheet) {
        known.delimiter = ',';
        known.rules.decimal = (char)(source->rules.decimal ? source->rules.decimal : '.');
    }
    if (announces && stream->sheet)
        sheet_text_announce(stream->sheet);
    else if (announces && source->sheet && !source->sheet_is_hint)
        notice(stream->ctx, "%s is not a workbook, so --sheet is not used for it", stream->path);
    return layout_find(stream->ctx, &known, stream->path, head, out);
}

bool stream_fill(text_stream *stream, buffer *out, size_t length) {
    enum { CHARACTER_BYTES = 16 };
    while (!stream->ended && out->length < length) {
        size_t capacity = length - out->length + CHARACTER_BYTES;
        char *room = buffer_room(out, capacity);
        if (!room)
            return false;
        size_t count =
            stream->sheet ? sheet_text_read(stream->sheet, room, capacity) : read_converted(stream, room, capacity);
        room[count] = '\0';
        out->length += count;
        stream->given_bytes += count;
        stream->ended = count == 0;
    }
    return succeeded(stream->ctx);
}

bool stream_ended(const text_stream *stream) {
    return stream->ended;
}

double stream_bytes_behind(const text_stream *stream, size_t text_bytes) {
    const double used_bytes = stream->sheet ? sheet_text_bytes_behind(stream->sheet)
                                            : (double)(stream->taken_bytes - (stream->raw.end - stream->raw.begin));
    return (double)text_bytes * used_bytes / (double)size_max(1, stream->given_bytes);
}
