/* Lets a job keep its table on disk, where memory is too small for it. */
#ifndef SNUG_JOBS_SPILLING_H
#define SNUG_JOBS_SPILLING_H

#include "base/spill.h"
#include "jobs/session.h"
#include "plan/plan.h"

/* A job's first step, which may be taken twice. */
typedef struct loading_steps {
    /* Loads the problem from the source, and plans. */
    bool (*plan)(void *state, const table_source *source);
    /* After a failure: frees what that made. Returns what the table's cells took, or SIZE_MAX if it was not read. */
    size_t (*undo)(void *state);
    void *state;
} loading_steps;

/* Takes that step with the table in memory if that will do, and otherwise with it in `spill`, which must be ended even
 * after a failure. */
bool plan_with_spilling(session *session, const table_source *source, const loading_steps *steps, spill_file *spill);

/* Fails unless the disk has room for what the plan has yet to write. */
bool check_disk_room(session *session, const plan *plan);

/* If the recorded failure is that a table did not fit: says first that `what` needs all of it in memory. Yields false.
 */
bool fail_needing_whole_table(context *ctx, const char *what);

#endif
