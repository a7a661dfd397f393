/* A file for what would not fit in memory. It has no name, so it goes with the process, however that ends. */
#ifndef SNUG_BASE_SCRATCH_FILE_H
#define SNUG_BASE_SCRATCH_FILE_H

#include "base/text.h"

/* Zeroed, it is empty. The first append makes the file. */
typedef struct scratch_file {
    /* Borrowed: the run's folder, or NULL for one under runs/. If that takes no file, as on another rank's machine,
     * TMPDIR does. A folder that is held in memory comes after /var/tmp. */
    const char *run_folder;
    const char *spill_folder; /* borrowed: that of --spill-dir, which is then the only one tried; or NULL */
    const char *folder;       /* where the file is; NULL until it is made */
    int descriptor;
    size_t bytes;
} scratch_file;

/* Makes the file unless it is made, and fails unless its disk has room for `bytes` more. */
bool scratch_file_open(context *ctx, scratch_file *file, size_t bytes);
/* Whether an open file's folder is itself held in memory, as /tmp often is. */
bool scratch_file_is_in_memory(const scratch_file *file);
/* Writes at any offset of an open file, and leaves `bytes` as it is. Any threads may do so at once. */
bool scratch_file_write(context *ctx, const scratch_file *file, size_t offset, const void *bytes, size_t count);
/* Adds bytes at the end. After a failure, what it held before can still be read. */
bool scratch_file_append(context *ctx, scratch_file *file, const void *bytes, size_t count);
/* Reads `count` bytes from `*offset`, and steps over them. */
bool scratch_file_read(context *ctx, const scratch_file *file, size_t *offset, void *bytes, size_t count);
/* Gives up the file's space, and leaves it empty. */
void scratch_file_close(scratch_file *file);

#endif
