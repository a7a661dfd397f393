/* Keeps a pipe's bytes, so that they can be read more than once. */
#ifndef SNUG_TABLE_PIPED_H
#define SNUG_TABLE_PIPED_H

#include "base/buffer.h"
#include "base/spill.h"

/* Whether the path is standard input, or names something else that can be read only once. */
bool path_is_pipe(const char *path);
/* The path as messages give it: "standard input" for "-". */
const char *path_display_name(const char *path);

/* Reads a pipe to its end. If it has over `most_bytes`, the spill is begun and `out` is a block on disk, which has no
 * NUL; unless the disk has no room. Free `out` even after a failure. */
bool pipe_read(context *ctx, const char *path, size_t most_bytes, spill_file *spill, buffer *out);

#endif
