/* Lets a job keep its table on disk, where memory is too small for it. */
#ifndef SNUG_JOBS_SPILLING_H
#define SNUG_JOBS_SPILLING_H

#include "base/spill.h"
#include "jobs/session.h"
#include "plan/plan.h"
#include "problem/problem.h"

/* A job's first step, which may be taken twice. */
typedef struct loading_steps {
    bool (*load_and_plan)(void *state, const table_source *source);
    void (*undo)(void *state); /* after a failure: frees what that made */
    const problem *problem;    /* which it loads */
    const plan *plan;          /* which it makes */
    void *state;
} loading_steps;

/* Takes that step with the table in memory if that will do, and otherwise with it in `spill`, which must be ended even
 * after a failure. Fails unless the disk has room for what the plan has yet to write. */
bool plan_with_spilling(session *session, const table_source *source, const loading_steps *steps, spill_file *spill);

/* If the recorded failure is that a table did not fit: says first that `what` needs all of it in memory. Yields false.
 */
bool fail_needing_whole_table(context *ctx, const char *what);

#endif
