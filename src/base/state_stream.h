/* A checkpoint's bytes, on their way to or from a file. One function both saves and restores each piece of state, so
 * the two cannot drift apart; and nothing is copied, so a checkpoint takes no memory. */
#ifndef SNUG_BASE_STATE_STREAM_H
#define SNUG_BASE_STATE_STREAM_H

#include "base/files.h"

typedef struct state_stream {
    context *ctx;
    bool writing, open;
    atomic_file file;
    size_t left_bytes; /* to read */
    uint32_t sum;
} state_stream;

/* A file that is read has its checksum verified first. Close the stream even after a failure. */
bool state_stream_open(context *ctx, const char *path, bool writing, state_stream *out);
/* A file that was written replaces the old one only if everything has succeeded. */
bool state_stream_close(state_stream *stream);

bool transfer_bytes(state_stream *stream, void *bytes, size_t count);
bool transfer_size(state_stream *stream, size_t *value);
/* With its length, which must be the same on reading. */
bool transfer_block(state_stream *stream, void *bytes, size_t count);
/* With its count. On reading, resizes the block that `slot` points to; an empty array leaves it alone. */
bool transfer_array(state_stream *stream, void *slot, size_t *count, size_t item_bytes);
bool transfer_text(state_stream *stream, buffer *text);

/* For state that was read but makes no sense. Yields false. */
bool state_stream_refuse(state_stream *stream);

#endif
