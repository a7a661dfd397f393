/* Growing text. A failed append is recorded in the context and later ones do nothing, so a writer checks once, at
 * its end, with buffer_ok. */
#ifndef SNUG_BASE_BUFFER_H
#define SNUG_BASE_BUFFER_H

#include "base/text.h"

/* Start with {.ctx = ctx}. */
typedef struct buffer {
    context *ctx;
    char *bytes; /* NUL-terminated once anything is added */
    size_t length;
    bool broken;
} buffer;

void buffer_add(buffer *out, const char *bytes, size_t count);
void buffer_add_text(buffer *out, const char *text);
void buffer_add_integer(buffer *out, long value);
/* In double quotes, with its own doubled, as CSV and SQL names want. */
void buffer_add_quoted(buffer *out, slice text);
PRINTF_LIKE(2) void buffer_format(buffer *out, const char *format, ...);
/* Room for `count` more bytes and a NUL, or NULL. The caller adds to `length` what it writes. */
char *buffer_room(buffer *out, size_t count);
const char *buffer_text(const buffer *out); /* never NULL */
slice buffer_slice(const buffer *out);
void buffer_clear(buffer *out);
void buffer_free(buffer *out);

static inline bool buffer_ok(const buffer *out) {
    return !out->broken;
}

#endif
