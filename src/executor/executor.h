/* Runs a job's independent tasks, and hands each result to the ledger. */
#ifndef SNUG_EXECUTOR_EXECUTOR_H
#define SNUG_EXECUTOR_EXECUTOR_H

#include "runs/ledger.h"

typedef struct task_list {
    size_t count;
    /* Appends the task's result, which must not depend on which worker runs it or when. `ctx` is the task's own. */
    bool (*run)(context *ctx, void *user, size_t task, buffer *result);
    /* Called now and then, on the caller's thread. `earlier` of those done were in the ledger at the start. */
    void (*report)(void *user, size_t done, size_t earlier);
    void *user;
} task_list;

/* Runs the tasks that the ledger lacks, `workers` at a time. A single worker has the context's pool, and each of
 * several has one thread. The first failure ends the rest. */
bool executor_run(context *ctx, const task_list *tasks, size_t workers, ledger *book);

#endif
