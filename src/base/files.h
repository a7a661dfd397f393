/* Paths, whole-file reads, and writes that either finish or leave nothing. */
#ifndef SNUG_BASE_FILES_H
#define SNUG_BASE_FILES_H

#include "base/buffer.h"

#include <limits.h>

typedef struct file_path {
    char text[PATH_MAX];
} file_path;

/* Empty, which no file is called, if the result would be too long. */
file_path path_join(const char *folder, const char *name);
const char *path_name(const char *path); /* after the last slash */
file_path path_parent(const char *path); /* "." when there is no slash */
bool path_exists(const char *path);
bool path_is_folder(const char *path);
/* Whether both exist and are one file. */
bool path_same_file(const char *a, const char *b);

/* Makes the folder and its missing parents. */
bool make_folders(context *ctx, const char *path);

/* Appends the file to `out`. "-" is standard input. A failure is SNUG_BAD_INPUT. */
bool read_file(context *ctx, const char *path, buffer *out);
/* The same, but it refuses a larger file as soon as it has read that much. */
bool read_file_within(context *ctx, const char *path, size_t most_bytes, buffer *out);

/* Bytes go to a hidden neighbour, which takes the real name only once it is complete and on disk. A path that is a
 * pipe or a device is written directly. */
typedef struct atomic_file {
    file_path path, temporary;
    int descriptor;
} atomic_file;

bool atomic_file_open(context *ctx, atomic_file *file, const char *path);
bool atomic_file_write(context *ctx, atomic_file *file, slice bytes);
/* Ends an opened file: publishes it if `keep`, and otherwise removes it. True only if it was published. */
bool atomic_file_close(context *ctx, atomic_file *file, bool keep);

bool write_file(context *ctx, const char *path, slice bytes);

/* False if it cannot be read. `text` is at most 256 bytes. */
bool file_contains(const char *path, const char *text);

/* CRC-32, as in gzip, carried on from `previous` (0 to start). */
uint32_t checksum(uint32_t previous, const void *bytes, size_t count);
/* A failure is SNUG_BAD_INPUT. */
bool checksum_file(context *ctx, const char *path, size_t *bytes, uint32_t *sum);

#endif
