/* The run folder. Its files are each written whole, and run.json, which holds their checksums, is written last: a
 * folder is a run exactly when it has one. */
#ifndef SNUG_RUNS_RUN_FOLDER_H
#define SNUG_RUNS_RUN_FOLDER_H

#include "base/files.h"
#include "base/json.h"

enum { RUN_FORMAT_VERSION = 1 };

typedef struct run_writer {
    file_path folder;
    int lock;
    bool made_folder;
    bool abandoned; /* an earlier job died here, so what it left may be replaced */
    bool committed;
    bool finished_before; /* resuming found a finished run, and claimed nothing */
    json_t *files;        /* name: {bytes, crc32}, for those written so far */
} run_writer;

/* Claims a folder for a new run; with a NULL `folder`, a fresh runs/<date_time>. Refuses one that is in use, and unless
 * `resuming`, one that holds a run or a checkpoint. After success, run_close must follow. */
bool run_create(context *ctx, const char *folder, bool resuming, run_writer *out);

/* These stay until the run is committed. A run can resume if it has either. */
file_path run_checkpoint_path(const run_writer *run);
file_path run_ledger_path(const run_writer *run);
bool run_can_resume(const run_writer *run);

/* Fails if writing `name` would replace a file that is not a job's leftover. */
bool run_check_free(context *ctx, const run_writer *run, const char *name);
bool run_add_file(context *ctx, run_writer *run, const char *name, slice bytes);
/* For a file written in pieces. Closing it adds it to the run, if everything has succeeded. */
bool run_open_file(context *ctx, run_writer *run, const char *name, atomic_file *out);
bool run_close_file(context *ctx, run_writer *run, atomic_file *file);

/* Writes run.json: the format's version, `description`'s keys, and the checksums. */
bool run_commit(context *ctx, run_writer *run, json_t *description);

/* Lets go of the folder. Unless the run was committed, removes the files added to it, but for the settings of one that
 * can resume. */
void run_close(run_writer *run);

/* A run's checked run.json, or NULL. */
json_t *run_read(context *ctx, const char *folder);
/* Appends one of its files to `out`, having checked it against run.json. */
bool run_read_file(context *ctx, const char *folder, const json_t *description, const char *name, buffer *out);
/* Only checks it. */
bool run_check_file(context *ctx, const char *folder, const json_t *description, const char *name);
bool run_has_file(const json_t *description, const char *name);

#endif
