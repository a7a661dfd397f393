/* The run folder. Its files are each written whole, and run.json, which holds their checksums, is written last: a
 * folder is a run exactly when it has one. */
#ifndef SNUG_RUNS_RUN_FOLDER_H
#define SNUG_RUNS_RUN_FOLDER_H

#include "base/files.h"
#include "base/json.h"

enum { RUN_FORMAT_VERSION = 2 };

typedef struct run_writer {
    file_path folder;
    int lock;
    bool made_folder;
    bool abandoned;    /* an earlier job died here, so what it left may be replaced */
    bool had_settings; /* an earlier job wrote its settings here */
    bool committed;
    bool finished_before; /* resuming found a finished run, and claimed nothing */
    json_t *files;        /* name: {bytes, crc32}, for those written so far */
} run_writer;

/* Claims a folder for a new run; with a NULL `folder`, a fresh runs/<date_time>. Refuses one that is in use, and unless
 * `resuming`, one that holds a run, finished or not. After success, run_close must follow. */
bool run_create(context *ctx, const char *folder, bool resuming, run_writer *out);

/* Where the run's checkpoint is kept until the run is committed. */
file_path run_checkpoint_path(const run_writer *run);
/* The same, for its ledger. */
file_path run_ledger_path(const run_writer *run);
/* Whether the run has a checkpoint or a ledger. */
bool run_can_resume(const run_writer *run);

/* Fails if writing `name` would replace a file that is not a job's leftover. */
bool run_check_free(context *ctx, const run_writer *run, const char *name);
/* Writes a whole file, and records its checksum. */
bool run_add_file(context *ctx, run_writer *run, const char *name, slice bytes);
/* Copies a file of the run in `folder`, and checks it against that run's description. */
bool run_copy_file(context *ctx, run_writer *run, const char *folder, const json_t *description, const char *name);
/* Opens a file to be written in pieces. After success, run_close_file must follow. */
bool run_open_file(context *ctx, run_writer *run, const char *name, atomic_file *out);
/* Closes it, and adds it to the run if the context has no failure. */
bool run_close_file(context *ctx, run_writer *run, atomic_file *file);

/* Adds a file that has been written whole in the folder. */
bool run_note_file(context *ctx, run_writer *run, const char *name);

/* Writes run.json: the format's version, `description`'s keys, the lists, and the checksums. */
bool run_commit(context *ctx, run_writer *run, json_t *description, const json_lists *lists);

/* Lets go of the folder. Unless the run was committed, removes the files added to it, but for the settings of one that
 * can resume, or that had them before. */
void run_close(run_writer *run);

/* Removes the lock and the progress that a job left in its finished run, if it was killed as it ended. It does what it
 * can, as the run is whole without this. */
void run_tidy(const run_writer *run);

/* Whether a job has claimed the folder, or left its progress or its settings there. */
bool run_was_begun(const char *folder);
/* Reads and checks a run's run.json. NULL on failure. */
json_t *run_read(context *ctx, const char *folder);
/* Appends one of its files to `out`, having checked it against run.json. */
bool run_read_file(context *ctx, const char *folder, const json_t *description, const char *name, buffer *out);
/* Checks one of its files against run.json. */
bool run_check_file(context *ctx, const char *folder, const json_t *description, const char *name);
/* Whether run.json lists the file. */
bool run_has_file(const json_t *description, const char *name);

#endif
