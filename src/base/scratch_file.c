#include "base/scratch_file.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>
#if defined(__linux__)
#include <linux/magic.h>
#include <sys/vfs.h>
#endif

/* Where a file system has no unnamed files, the file is named for a moment, as a run's partial files are. */
static int open_unnamed(const char *folder) {
#if defined(O_TMPFILE)
    const int unnamed = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (unnamed >= 0)
        return unnamed;
#endif
    file_path path = path_join(folder, ".scratch.0XXXXXX.part");
    const int descriptor = mkostemps(path.text, (int)strlen(".part"), O_CLOEXEC);
    if (descriptor >= 0)
        unlink(path.text);
    return descriptor;
}

static bool fail_writing(context *ctx, const char *folder) {
    return fail(ctx, SNUG_FAILED, "cannot write a scratch file in %s: %s; free some space, or give another --spill-dir",
                folder, strerror(errno));
}

static bool is_in_memory(int descriptor) {
#if defined(__linux__)
    struct statfs system;
    return fstatfs(descriptor, &system) == 0 && (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
#else
    return false;
#endif
}

static bool try_folder(scratch_file *file, const char *folder, bool may_be_memory) {
    const int descriptor = open_unnamed(folder);
    if (descriptor < 0)
        return false;
    if (!may_be_memory && is_in_memory(descriptor)) {
        close(descriptor);
        return false;
    }
    file->descriptor = descriptor;
    file->folder = folder;
    return true;
}

static bool make_file(context *ctx, scratch_file *file) {
    if (file->spill_folder && !try_folder(file, file->spill_folder, true))
        return fail(ctx, SNUG_BAD_INPUT, "cannot write a scratch file in %s, which --spill-dir names: %s",
                    file->spill_folder, strerror(errno));
    const char *temporary = getenv("TMPDIR");
    temporary = temporary && *temporary ? temporary : "/tmp";
    const char *const folders[] = {file->run_folder ? file->run_folder : "runs", temporary, "/var/tmp"};
    for (size_t i = 0; !file->folder && i < 2 * COUNT_OF(folders); i++)
        try_folder(file, folders[i % COUNT_OF(folders)], i >= COUNT_OF(folders));
    return file->folder || fail_writing(ctx, temporary);
}

bool scratch_file_open(context *ctx, scratch_file *file, size_t bytes) {
    if (!file->folder)
        TRY(make_file(ctx, file));
    struct statvfs system;
    if (bytes == 0 || fstatvfs(file->descriptor, &system) != 0 || system.f_blocks == 0)
        return true;
    const size_t free_bytes = (size_t)system.f_bavail * (size_t)system.f_frsize;
    if (bytes > free_bytes)
        return fail(ctx, SNUG_DOES_NOT_FIT,
                    "the job needs about %s of disk in %s, which has only %s free; free some space, or give another "
                    "--spill-dir or more --memory",
                    format_bytes(bytes).text, file->folder, format_bytes(free_bytes).text);
    return true;
}

bool scratch_file_is_in_memory(const scratch_file *file) {
    return is_in_memory(file->descriptor);
}

bool scratch_file_write(context *ctx, const scratch_file *file, size_t offset, const void *bytes, size_t count) {
    for (size_t done = 0; done < count;) {
        const ssize_t written =
            pwrite(file->descriptor, (const char *)bytes + done, count - done, (off_t)(offset + done));
        if (written < 0 && errno != EINTR)
            return fail_writing(ctx, file->folder);
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

bool scratch_file_append(context *ctx, scratch_file *file, const void *bytes, size_t count) {
    TRY(scratch_file_open(ctx, file, 0));
    TRY(scratch_file_write(ctx, file, file->bytes, bytes, count));
    file->bytes += count;
    return true;
}

bool scratch_file_read(context *ctx, const scratch_file *file, size_t *offset, void *bytes, size_t count) {
    for (size_t done = 0; done < count;) {
        const ssize_t got = pread(file->descriptor, (char *)bytes + done, count - done, (off_t)(*offset + done));
        if (got == 0 || (got < 0 && errno != EINTR))
            return fail(ctx, SNUG_FAILED, "cannot read back a scratch file: %s",
                        got ? strerror(errno) : "it is cut short");
        done += got > 0 ? (size_t)got : 0;
    }
    *offset += count;
    return true;
}

void scratch_file_close(scratch_file *file) {
    if (file->folder)
        close(file->descriptor);
    *file = (scratch_file){.run_folder = file->run_folder, .spill_folder = file->spill_folder};
}
