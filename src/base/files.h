/* Paths, whole-file reads, and writes that either finish or leave nothing. */
#ifndef SNUG_BASE_FILES_H
#define SNUG_BASE_FILES_H

#include "base/buffer.h"

#include <limits.h>

typedef struct file_path {
    char text[PATH_MAX];
} file_path;

/* Joins two parts of a path. The result is empty, which names no file, if it would be too long. */
file_path path_join(const char *folder, const char *name);
/* The part after the last slash. */
const char *path_name(const char *path);
/* The part before the last slash, or "." if there is none. */
file_path path_parent(const char *path);
/* Whether anything has this path. */
bool path_exists(const char *path);
/* Whether the path names a folder, or a link to one. */
bool path_is_folder(const char *path);
/* Whether both exist and are one file. */
bool path_same_file(const char *a, const char *b);

/* Makes the folder and its missing parents. */
bool make_folders(context *ctx, const char *path);

/* Appends the file to `out`, which it drains as it goes. "-" is standard input. A failure is SNUG_BAD_INPUT. */
bool read_file(context *ctx, const char *path, buffer *out);
/* The same, but it refuses a larger file as soon as it has read that much. */
bool read_file_within(context *ctx, const char *path, size_t most_bytes, buffer *out);

/* Bytes go to a hidden file in the same folder, which takes the real name only once it is complete and on disk. A path
 * that is a pipe or a device is written directly. */
typedef struct atomic_file {
    file_path path, temporary;
    int descriptor;
} atomic_file;

/* Starts writing `path`. After success, atomic_file_close must follow. */
bool atomic_file_open(context *ctx, atomic_file *file, const char *path);
/* Writes all of the bytes. */
bool atomic_file_write(context *ctx, atomic_file *file, slice bytes);
/* Ends an opened file: publishes it if `keep`, and otherwise removes it. True only if it was published. */
bool atomic_file_close(context *ctx, atomic_file *file, bool keep);

/* Replaces the file with these bytes, atomically. */
bool write_file(context *ctx, const char *path, slice bytes);

/* Whether the file contains `text`, which is at most 256 bytes. False if it cannot be read. */
bool file_contains(const char *path, const char *text);

/* CRC-32, as in gzip, carried on from `previous` (0 to start). */
uint32_t checksum(uint32_t previous, const void *bytes, size_t count);
/* Gives the file's size and CRC-32. A failure is SNUG_BAD_INPUT. */
bool checksum_file(context *ctx, const char *path, size_t *bytes, uint32_t *sum);

#endif
