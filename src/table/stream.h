/* The bytes of a text file: unzipped, converted from UTF-16 or a named encoding, and without a byte-order mark. A
 * workbook's sheet is such a text too. */
#ifndef SNUG_TABLE_STREAM_H
#define SNUG_TABLE_STREAM_H

#include "table/layout.h"

typedef struct text_stream text_stream;

/* Reads `held` if it is not NULL (the saved bytes of a pipe), and otherwise the file; "-" is standard input. Files that
 * are plainly not text are refused, by the name of their format. */
text_stream *stream_open(context *ctx, const char *path, const buffer *held, const table_source *source);
/* Closes and frees the stream. Accepts NULL. */
void stream_close(text_stream *stream);

/* As layout_find, for `head`, the start of this stream's text. With `announces`, it gives the notices of a workbook. */
bool stream_find_layout(const text_stream *stream, const table_source *source, slice head, bool announces, layout *out);

/* Appends to `out` until it holds `length` bytes or the stream ends. */
bool stream_fill(text_stream *stream, buffer *out, size_t length);
/* Whether all of the text has been read. */
bool stream_ended(const text_stream *stream);
/* About how many bytes of the file, which may be zipped or in a wider encoding, gave this many of text. */
double stream_bytes_behind(const text_stream *stream, size_t text_bytes);

#endif
