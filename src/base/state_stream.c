#include "base/state_stream.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool state_stream_refuse(state_stream *stream) {
    return fail(stream->ctx, SNUG_BAD_INPUT, "%s is damaged; remove it to start afresh", stream->file.path.text);
}

static bool read_exactly(state_stream *stream, char *bytes, size_t count) {
    for (size_t done = 0; done < count;) {
        ssize_t got = read(stream->file.descriptor, bytes + done, count - done);
        if (got == 0 || (got < 0 && errno != EINTR))
            return state_stream_refuse(stream);
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

/* The file ends with the CRC-32 of the rest. */
static bool verify(state_stream *stream) {
    struct stat status;
    uint32_t sum = 0, stored;
    if (fstat(stream->file.descriptor, &status) != 0 || (size_t)status.st_size < sizeof stored)
        return state_stream_refuse(stream);
    stream->left_bytes = (size_t)status.st_size - sizeof stored;
    char piece[1 << 14];
    for (size_t done = 0, count; done < stream->left_bytes; done += count) {
        count = size_min(sizeof piece, stream->left_bytes - done);
        TRY(read_exactly(stream, piece, count));
        sum = checksum(sum, piece, count);
    }
    TRY(read_exactly(stream, (char *)&stored, sizeof stored));
    if (stored != sum || lseek(stream->file.descriptor, 0, SEEK_SET) != 0)
        return state_stream_refuse(stream);
    return true;
}

bool state_stream_open(context *ctx, const char *path, bool writing, state_stream *out) {
    *out = (state_stream){.ctx = ctx, .writing = writing, .file.path = path_join("", path)};
    if (writing)
        return out->open = atomic_file_open(ctx, &out->file, path);
    out->file.descriptor = open(path, O_RDONLY | O_CLOEXEC);
    out->open = out->file.descriptor >= 0;
    return out->open ? verify(out) : fail(ctx, SNUG_BAD_INPUT, "cannot read %s: %s", path, strerror(errno));
}

bool state_stream_close(state_stream *stream) {
    if (!stream->open)
        return false;
    stream->open = false;
    if (!stream->writing)
        return close(stream->file.descriptor) == 0;
    uint32_t sum = stream->sum;
    return atomic_file_close(stream->ctx, &stream->file,
                             succeeded(stream->ctx) && transfer_bytes(stream, &sum, sizeof sum));
}

bool transfer_bytes(state_stream *stream, void *bytes, size_t count) {
    if (stream->writing) {
        stream->sum = checksum(stream->sum, bytes, count);
        return atomic_file_write(stream->ctx, &stream->file, (slice){bytes, count});
    }
    if (count > stream->left_bytes)
        return state_stream_refuse(stream);
    stream->left_bytes -= count;
    return read_exactly(stream, bytes, count);
}

bool transfer_size(state_stream *stream, size_t *value) {
    uint64_t wide = *value;
    bool ok = transfer_bytes(stream, &wide, sizeof wide);
    *value = wide;
    return ok;
}

bool transfer_block(state_stream *stream, void *bytes, size_t count) {
    size_t stored = count;
    TRY(transfer_size(stream, &stored));
    if (stored != count)
        return state_stream_refuse(stream);
    return transfer_bytes(stream, bytes, count);
}

bool transfer_array(state_stream *stream, void *slot, size_t *count, size_t item_bytes) {
    TRY(transfer_size(stream, count));
    if (!stream->writing && *count > stream->left_bytes / item_bytes)
        return state_stream_refuse(stream);
    if (!stream->writing && *count > 0 && !resize(stream->ctx, slot, *count, item_bytes))
        return false;
    return transfer_bytes(stream, block_in_slot(slot), *count * item_bytes);
}

bool transfer_text(state_stream *stream, buffer *text) {
    TRY(transfer_array(stream, &text->bytes, &text->length, 1));
    buffer_add_text(text, "");
    return buffer_ok(text);
}
