/* Knows, by their first bytes, the formats that people offer as tables and that snug does not read. */
#ifndef SNUG_TABLE_FORMATS_H
#define SNUG_TABLE_FORMATS_H

#include "base/text.h"

enum { SIGNATURE_BYTES = 64 };

/* Reads a regular file's first bytes into `room`. Empty for anything else, or if it cannot be read. */
slice formats_read_head(const char *path, char room[SIGNATURE_BYTES]);

/* Fails, naming the format, if the file starts with the signature of one or is not text. */
bool formats_refuse_by_signature(context *ctx, const char *path, slice head);

/* The same for formats of text that could pass for a table with titles. `head` ends with `line_end`. */
bool formats_refuse_by_lines(context *ctx, const char *path, slice head, char line_end);

#endif
