#include "runs/run_folder.h"

#include "base/assert.h"
#include "base/memory.h"
#include "settings/inherit.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const char run_file[] = "run.json", lock_file[] = ".lock", checkpoint_file[] = "checkpoint.snug",
                  ledger_file[] = "ledger.sqlite", format_name[] = "snug run";

/* run.json's last key. Its value covers the bytes before it, and so does not depend on how JSON is printed. */
static const char checksum_key[] = "\"checksum\": \"";

static phrase checksum_text(slice bytes) {
    return format_phrase("%08x", checksum(0, bytes.bytes, bytes.length));
}

static json_t *describe_file(size_t bytes, uint32_t sum) {
    return json_pack("{sI ss}", "bytes", (json_int_t)bytes, "crc32", format_phrase("%08x", sum).text);
}

static bool make_dated_folder(context *ctx, run_writer *run) {
    time_t now = time(NULL);
    struct tm parts;
    char stamp[32] = "run";
    if (localtime_r(&now, &parts))
        strftime(stamp, sizeof stamp, "%Y%m%d_%H%M%S", &parts);
    TRY(make_folders(ctx, "runs"));
    for (size_t attempt = 1;; attempt++) {
        run->folder = path_join("runs", attempt > 1 ? format_phrase("%s_%zu", stamp, attempt).text : stamp);
        run->made_folder = mkdir(run->folder.text, 0777) == 0;
        if (run->made_folder)
            return true;
        if (errno != EEXIST)
            return fail(ctx, SNUG_FAILED, "cannot make the folder %s: %s", run->folder.text, strerror(errno));
    }
}

static bool refuse_finished(context *ctx, const run_writer *run) {
    if (path_exists(path_join(run->folder.text, run_file).text))
        return fail(ctx, SNUG_BAD_INPUT,
                    "%s already holds a finished run, and snug never overwrites one; give another --out, "
                    "or remove it",
                    run->folder.text);
    return true;
}

/* Some network file systems have no locks. */
static bool is_held_elsewhere(int lock) {
    return flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

/* The lock goes with the process, however that ends. Its file stays behind only if the job died. */
static bool take_lock(context *ctx, run_writer *run) {
    file_path path = path_join(run->folder.text, lock_file);
    run->abandoned = path_exists(path.text);
    run->lock = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (run->lock < 0)
        return fail(ctx, errno == ENOSPC ? SNUG_FAILED : SNUG_BAD_INPUT, "cannot write in %s: %s", run->folder.text,
                    strerror(errno));
    /* A lock on a file that its last holder has since removed is none. */
    struct stat status;
    if (!is_held_elsewhere(run->lock) && fstat(run->lock, &status) == 0 && status.st_nlink > 0)
        return true;
    close(run->lock);
    return fail(ctx, SNUG_BAD_INPUT, "another process is using %s; wait for it, or give another --out",
                run->folder.text);
}

file_path run_checkpoint_path(const run_writer *run) {
    return path_join(run->folder.text, checkpoint_file);
}

file_path run_ledger_path(const run_writer *run) {
    return path_join(run->folder.text, ledger_file);
}

static bool has_progress(const char *folder) {
    return path_exists(path_join(folder, checkpoint_file).text) || path_exists(path_join(folder, ledger_file).text);
}

static bool has_settings(const char *folder) {
    return file_contains(path_join(folder, SETTINGS_FILE).text, SETTINGS_HEADING);
}

bool run_was_begun(const char *folder) {
    return path_exists(path_join(folder, lock_file).text) || has_progress(folder) || has_settings(folder);
}

bool run_can_resume(const run_writer *run) {
    return has_progress(run->folder.text);
}

/* Files that a killed job was in the middle of writing. */
static void remove_partial_files(const run_writer *run) {
    DIR *listing = opendir(run->folder.text);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (fnmatch(".*.[0-9]*.part", entry->d_name, 0) == 0)
            unlink(path_join(run->folder.text, entry->d_name).text);
    if (listing)
        closedir(listing);
}

/* SQLite keeps its write-ahead log beside the ledger until it closes that. */
static void remove_progress(const run_writer *run) {
    unlink(run_checkpoint_path(run).text);
    unlink(run_ledger_path(run).text);
    unlink(path_join(run->folder.text, format_phrase("%s-wal", ledger_file).text).text);
}

bool run_create(context *ctx, const char *folder, bool resuming, run_writer *out) {
    *out = (run_writer){.folder = path_join("", folder ? folder : ""), .made_folder = folder && !path_exists(folder)};
    if (resuming && !folder)
        return fail(ctx, SNUG_BAD_INPUT, "--resume needs --out, to say which run");
    out->finished_before = resuming && path_exists(path_join(folder, run_file).text);
    if (out->finished_before)
        return true;
    TRY(folder ? make_folders(ctx, folder) : make_dated_folder(ctx, out));
    TRY(refuse_finished(ctx, out));
    TRY(take_lock(ctx, out));
    if (out->abandoned)
        remove_partial_files(out);
    out->had_settings = has_settings(out->folder.text);
    if (!resuming && (run_can_resume(out) || (out->had_settings && !out->abandoned)))
        fail(ctx, SNUG_BAD_INPUT, "%s holds an unfinished run; add --resume to go on with it, or give another --out",
             out->folder.text);
    out->files = json_object();
    if (!out->files)
        fail_memory(ctx);
    /* Another process may have finished here before the lock was taken. */
    refuse_finished(ctx, out);
    if (succeeded(ctx))
        return true;
    run_close(out);
    return false;
}

/* Whether the file is the settings of an unfinished run, which outlast each attempt at it. */
static bool is_kept_settings(const run_writer *run, const char *name) {
    return text_equal(name, SETTINGS_FILE) && (run->had_settings || run_can_resume(run));
}

bool run_check_free(context *ctx, const run_writer *run, const char *name) {
    const bool is_leftover = run->abandoned || is_kept_settings(run, name);
    if (!is_leftover && path_exists(path_join(run->folder.text, name).text))
        return fail(ctx, SNUG_BAD_INPUT, "%s already has a %s, which is no part of a run; give another --out",
                    run->folder.text, name);
    return true;
}

bool run_add_file(context *ctx, run_writer *run, const char *name, slice bytes) {
    TRY(run_check_free(ctx, run, name));
    TRY(json_put(ctx, run->files, name, describe_file(bytes.length, checksum(0, bytes.bytes, bytes.length))));
    return write_file(ctx, path_join(run->folder.text, name).text, bytes);
}

bool run_open_file(context *ctx, run_writer *run, const char *name, atomic_file *out) {
    TRY(run_check_free(ctx, run, name));
    return atomic_file_open(ctx, out, path_join(run->folder.text, name).text);
}

bool run_close_file(context *ctx, run_writer *run, atomic_file *file) {
    size_t bytes = 0;
    uint32_t sum = 0;
    bool keep = succeeded(ctx);
    if (keep)
        keep = checksum_file(ctx, file->temporary.text, &bytes, &sum);
    if (keep)
        keep = json_put(ctx, run->files, path_name(file->path.text), describe_file(bytes, sum));
    return atomic_file_close(ctx, file, keep);
}

bool run_note_file(context *ctx, run_writer *run, const char *name) {
    size_t bytes = 0;
    uint32_t sum = 0;
    TRY(checksum_file(ctx, path_join(run->folder.text, name).text, &bytes, &sum));
    return json_put(ctx, run->files, name, describe_file(bytes, sum));
}

typedef struct summed_file {
    atomic_file file;
    uint32_t sum; /* of what has been written */
} summed_file;

static bool write_summed(context *ctx, void *user, slice bytes) {
    summed_file *out = user;
    out->sum = checksum(out->sum, bytes.bytes, bytes.length);
    return atomic_file_write(ctx, &out->file, bytes);
}

static bool write_description(buffer *text, const summed_file *out, json_t *whole, const json_lists *lists) {
    TRY(json_write_unclosed(text, whole, lists, JSON_INDENT(2)));
    buffer_add_text(text, ",\n  ");
    TRY(buffer_drain(text, 0));
    buffer_format(text, "%s%08x\"\n}\n", checksum_key, out->sum);
    return buffer_drain(text, 0);
}

bool run_commit(context *ctx, run_writer *run, json_t *description, const json_lists *lists) {
    ASSERT(!run->committed && !run->finished_before);
    json_t *whole = json_pack("{ss si}", "format", format_name, "format_version", RUN_FORMAT_VERSION);
    summed_file out = {0};
    buffer text = {.ctx = ctx, .sink = write_summed, .sink_user = &out};
    bool ok = json_object_update(whole, description) == 0 || fail_memory(ctx);
    ok = ok && json_put(ctx, whole, "files", json_incref(run->files));
    if (ok && atomic_file_open(ctx, &out.file, path_join(run->folder.text, run_file).text))
        run->committed = atomic_file_close(ctx, &out.file, write_description(&text, &out, whole, lists));
    buffer_free(&text);
    json_decref(whole);
    return run->committed;
}

void run_close(run_writer *run) {
    if (run->finished_before)
        return;
    if (run->committed)
        remove_progress(run);
    const char *name;
    json_t *entry;
    json_object_foreach(run->committed ? NULL : run->files, name, entry) {
        if (!is_kept_settings(run, name))
            unlink(path_join(run->folder.text, name).text);
    }
    json_decref(run->files);
    if (run->committed || !run->abandoned)
        unlink(path_join(run->folder.text, lock_file).text);
    close(run->lock);
    if (!run->committed && run->made_folder)
        rmdir(run->folder.text);
}

void run_tidy(const run_writer *run) {
    ASSERT(run->finished_before);
    const file_path path = path_join(run->folder.text, lock_file);
    const int lock = open(path.text, O_RDWR | O_CLOEXEC);
    const bool is_free = lock >= 0 ? !is_held_elsewhere(lock) : errno == ENOENT;
    if (is_free) {
        remove_progress(run);
        remove_partial_files(run);
        unlink(path.text);
    }
    if (lock >= 0)
        close(lock);
}

static bool fail_damaged(context *ctx, const char *path, const char *symptom) {
    return fail(ctx, SNUG_BAD_INPUT, "%s is damaged or was edited (%s); restore it from a copy, or train again", path,
                symptom);
}

static bool check_description(context *ctx, const char *path, const buffer *text, const json_t *description) {
    size_t version = json_size_at(description, "format_version");
    if (!text_equal(json_text_at(description, "format"), format_name) || version == 0)
        return fail(ctx, SNUG_BAD_INPUT, "%s is not the description of a snug run", path);
    if (version > RUN_FORMAT_VERSION)
        return fail(ctx, SNUG_BAD_INPUT, "%s has format version %zu, and this snug reads up to %d; use a newer snug",
                    path, version, RUN_FORMAT_VERSION);
    const char *key = NULL;
    for (const char *found = text->bytes; (found = strstr(found, checksum_key)); found++)
        key = found;
    return (key && text_equal(json_text_at(description, "checksum"),
                              checksum_text((slice){text->bytes, (size_t)(key - text->bytes)}).text)) ||
           fail_damaged(ctx, path, "its checksum does not match");
}

json_t *run_read(context *ctx, const char *folder) {
    file_path path = path_join(folder, run_file);
    if (!path_exists(path.text)) {
        fail(ctx, SNUG_BAD_INPUT, "%s is not a run: %s; give the folder that `snug train` saved", folder,
             !path_exists(folder)                                                     ? "there is no such folder"
             : !path_is_folder(folder)                                                ? "it is a file"
             : path_exists(path_join(folder, lock_file).text) || has_progress(folder) ? "its training has not finished"
                                                                                      : "it has no run.json");
        return NULL;
    }
    buffer text = {.ctx = ctx};
    json_t *description = read_file(ctx, path.text, &text) ? json_parse(ctx, path.text, buffer_slice(&text)) : NULL;
    if (description)
        check_description(ctx, path.text, &text, description);
    buffer_free(&text);
    return json_finished(ctx, description);
}

static bool check_contents(context *ctx, const char *path, const json_t *description, size_t bytes, uint32_t sum) {
    const json_t *entry = json_object_get(json_object_get(description, "files"), path_name(path));
    if (bytes != json_size_at(entry, "bytes"))
        return fail_damaged(ctx, path,
                            format_phrase("it has %s bytes and should have %s", format_count(bytes).text,
                                          format_count(json_size_at(entry, "bytes")).text)
                                .text);
    return text_equal(json_text_at(entry, "crc32"), format_phrase("%08x", sum).text) ||
           fail_damaged(ctx, path, "its checksum does not match");
}

bool run_read_file(context *ctx, const char *folder, const json_t *description, const char *name, buffer *out) {
    file_path path = path_join(folder, name);
    TRY(read_file(ctx, path.text, out));
    return check_contents(ctx, path.text, description, out->length, checksum(0, out->bytes, out->length));
}

bool run_check_file(context *ctx, const char *folder, const json_t *description, const char *name) {
    file_path path = path_join(folder, name);
    size_t bytes;
    uint32_t sum;
    TRY(checksum_file(ctx, path.text, &bytes, &sum));
    return check_contents(ctx, path.text, description, bytes, sum);
}

bool run_has_file(const json_t *description, const char *name) {
    return json_object_get(json_object_get(description, "files"), name) != NULL;
}

static bool copy_pieces(context *ctx, const char *path, atomic_file *out) {
    char piece[1 << 14];
    FILE *in = fopen(path, "rbe");
    if (!in)
        return fail(ctx, SNUG_BAD_INPUT, "cannot read %s: %s", path, strerror(errno));
    for (size_t count; keep_going(ctx) && (count = fread(piece, 1, sizeof piece, in)) > 0;)
        atomic_file_write(ctx, out, (slice){piece, count});
    fclose(in);
    return succeeded(ctx);
}

bool run_copy_file(context *ctx, run_writer *run, const char *folder, const json_t *description, const char *name) {
    const file_path path = path_join(folder, name);
    atomic_file file;
    if (strchr(name, '/'))
        return fail_damaged(ctx, path_join(folder, run_file).text, "it lists a file outside the run");
    TRY(run_open_file(ctx, run, name, &file));
    copy_pieces(ctx, path.text, &file);
    TRY(run_close_file(ctx, run, &file));
    if (!json_equal(json_object_get(run->files, name), json_object_get(json_object_get(description, "files"), name)))
        return fail_damaged(ctx, path.text, "its checksum does not match");
    return true;
}
