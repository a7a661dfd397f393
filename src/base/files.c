#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

file_path path_join(const char *folder, const char *name) {
    file_path path;
    const char *slash = !*folder || ends_with_folded(folder, "/") || *name == '/' ? "" : "/";
    int length = snprintf(path.text, sizeof path.text, "%s%s%s", folder, slash, name);
    if (length < 0 || (size_t)length >= sizeof path.text)
        path.text[0] = '\0';
    return path;
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

file_path path_parent(const char *path) {
    file_path parent = path_join("", path);
    char *slash = strrchr(parent.text, '/');
    if (!slash)
        return path_join("", ".");
    slash[slash == parent.text] = '\0';
    return parent;
}

bool path_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool path_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool path_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool make_folders(context *ctx, const char *path) {
    file_path partial = path_join("", path);
    size_t length = strlen(partial.text);
    if (length == 0)
        return fail(ctx, SNUG_BAD_INPUT, "cannot make a folder whose path is empty or too long");
    for (size_t end = 1; end <= length; end++) {
        if (path[end] != '/' && path[end] != '\0')
            continue;
        partial.text[end] = '\0';
        int cause = mkdir(partial.text, 0777) == 0 ? 0 : errno;
        if (cause && !path_is_folder(partial.text))
            return fail(ctx, cause == ENOSPC ? SNUG_FAILED : SNUG_BAD_INPUT, "cannot make the folder %s: %s",
                        partial.text, cause == EEXIST ? "a file has that name" : strerror(cause));
        partial.text[end] = path[end];
    }
    return true;
}

bool read_file(context *ctx, const char *path, buffer *out) {
    return read_file_within(ctx, path, SIZE_MAX, out);
}

bool read_file_within(context *ctx, const char *path, size_t most_bytes, buffer *out) {
    enum { STEP_BYTES = 1 << 16 };
    const size_t start = out->length;
    bool standard_input = text_equal(path, "-");
    int descriptor = standard_input ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    bool ok = descriptor >= 0 || fail(ctx, SNUG_BAD_INPUT, "cannot read %s: %s", path, strerror(errno));
    for (ssize_t got = 1; ok && got != 0;) {
        char *room = buffer_room(out, STEP_BYTES);
        ok = room && keep_going(ctx);
        got = ok ? read(descriptor, room, STEP_BYTES) : 0;
        if (got < 0 && errno != EINTR)
            ok = fail(ctx, SNUG_BAD_INPUT, "cannot read %s: %s", path, strerror(errno));
        out->length += got > 0 ? (size_t)got : 0;
        if (room)
            out->bytes[out->length] = '\0';
        if (out->length - start > most_bytes)
            ok = fail(ctx, SNUG_BAD_INPUT, "%s is over %s, which is the most that snug reads of such a file", path,
                      format_bytes(most_bytes).text);
        ok = ok && buffer_drain(out, 1);
    }
    if (descriptor >= 0 && !standard_input)
        close(descriptor);
    return ok;
}

static bool fail_writing(context *ctx, const atomic_file *file) {
    bool path_at_fault = errno == ENOENT || errno == EISDIR || errno == ENOTDIR || errno == EACCES;
    return fail(ctx, path_at_fault ? SNUG_BAD_INPUT : SNUG_FAILED, "cannot write %s: %s", file->path.text,
                strerror(errno));
}

bool atomic_file_open(context *ctx, atomic_file *file, const char *path) {
    *file = (atomic_file){.path = path_join("", path)};
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        file->descriptor = open(path, O_WRONLY | O_CLOEXEC);
        return file->descriptor >= 0 || fail_writing(ctx, file);
    }
    file_path target; /* a link keeps pointing at its file */
    if (exists && realpath(path, target.text))
        file->path = target;
    phrase name = format_phrase(".%.200s.%ld.part", path_name(file->path.text), (long)getpid());
    file->temporary = path_join(path_parent(file->path.text).text, name.text);
    file->descriptor = open(file->temporary.text, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC,
                            exists ? status.st_mode : 0666);
    return file->descriptor >= 0 || fail_writing(ctx, file);
}

bool atomic_file_write(context *ctx, atomic_file *file, slice bytes) {
    for (size_t done = 0; done < bytes.length;) {
        ssize_t written = write(file->descriptor, bytes.bytes + done, bytes.length - done);
        if (written < 0 && errno != EINTR)
            return fail_writing(ctx, file);
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

/* Makes a rename durable. Some file systems cannot, and the file is whole either way. */
static void sync_folder(const char *path) {
    int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    fsync(descriptor);
    close(descriptor);
}

bool atomic_file_close(context *ctx, atomic_file *file, bool keep) {
    bool direct = !file->temporary.text[0];
    keep = keep && (direct || fsync(file->descriptor) == 0 || fail_writing(ctx, file));
    if (close(file->descriptor) != 0 && keep)
        keep = fail_writing(ctx, file);
    if (direct)
        return keep;
    keep = keep && (rename(file->temporary.text, file->path.text) == 0 || fail_writing(ctx, file));
    if (keep)
        sync_folder(path_parent(file->path.text).text);
    else
        unlink(file->temporary.text);
    return keep;
}

bool write_file(context *ctx, const char *path, slice bytes) {
    atomic_file file;
    TRY(atomic_file_open(ctx, &file, path));
    const bool written = atomic_file_write(ctx, &file, bytes);
    return atomic_file_close(ctx, &file, written);
}

bool file_contains(const char *path, const char *text) {
    enum { OVERLAP_BYTES = 256 };
    char block[1 << 15] = {0};
    FILE *file = fopen(path, "rbe");
    bool found = false;
    for (size_t got;
         file && !found && (got = fread(block + OVERLAP_BYTES, 1, sizeof block - OVERLAP_BYTES, file)) > 0;) {
        found = memmem(block, OVERLAP_BYTES + got, text, strlen(text)) != NULL;
        memmove(block, block + got, OVERLAP_BYTES);
    }
    if (file)
        fclose(file);
    return found;
}

uint32_t checksum(uint32_t previous, const void *bytes, size_t count) {
    return count ? (uint32_t)crc32_z(previous, bytes, count) : previous;
}

bool checksum_file(context *ctx, const char *path, size_t *bytes, uint32_t *sum) {
    char block[1 << 15];
    FILE *file = fopen(path, "rbe");
    *bytes = *sum = 0;
    for (size_t got; file && (got = fread(block, 1, sizeof block, file)) > 0; *bytes += got)
        *sum = checksum(*sum, block, got);
    bool ok = (file && !ferror(file)) || fail(ctx, SNUG_BAD_INPUT, "cannot read %s: %s", path, strerror(errno));
    if (file)
        fclose(file);
    return ok;
}
