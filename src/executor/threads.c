/* The executor on threads. The caller's thread only watches, so that its callbacks never wait for a long task. */
#include "executor/executor.h"

#include "base/memory.h"
#include "base/pool.h"

#include <pthread.h>
#include <time.h>

enum { WATCH_NANOSECONDS = 50000000 };

typedef struct execution {
    context *ctx;
    const task_list *tasks;
    ledger *book;
    size_t workers;
    bool watched; /* false if the system gave no thread but the caller's */
    bool *done;   /* [tasks]: at the start */
    size_t earlier;
    atomic_bool halt; /* the tasks' stop flag */

    pthread_mutex_t lock; /* for the ledger, and the rest of these */
    pthread_cond_t changed;
    size_t next, running, finished;
} execution;

/* Holding the lock. */
static bool has_more(execution *work) {
    while (work->next < work->tasks->count && work->done[work->next])
        work->next++;
    return work->next < work->tasks->count && !atomic_load(&work->halt);
}

static void report(execution *work) {
    size_t finished = work->finished;
    pthread_mutex_unlock(&work->lock);
    if (finished < work->tasks->count)
        work->tasks->report(work->tasks->user, finished, work->earlier);
    pthread_mutex_lock(&work->lock);
    if (!keep_going(work->ctx))
        atomic_store(&work->halt, true);
}

/* Lets go of the lock while the task runs. */
static void run_next(execution *work) {
    size_t task = work->next++;
    work->running++;
    pthread_mutex_unlock(&work->lock);
    context own = {.memory = work->ctx->memory,
                   .pool = work->workers == 1 ? work->ctx->pool : NULL,
                   .stop = work->watched ? &work->halt : work->ctx->stop};
    buffer result = {.ctx = &own};
    bool ok = work->tasks->run(&own, work->tasks->user, task, &result) && succeeded(&own);
    pthread_mutex_lock(&work->lock);
    if (ok && ledger_add(&own, work->book, task, buffer_slice(&result))) {
        work->finished++;
    } else {
        fail_blaming(work->ctx, own.blame, (snug_status)atomic_load(&own.status), "%s", own.message);
        atomic_store(&work->halt, true);
    }
    buffer_free(&result);
    work->running--;
}

static void watch(execution *work) {
    while (has_more(work) || work->running > 0) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_nsec += WATCH_NANOSECONDS;
        until.tv_sec += until.tv_nsec / 1000000000;
        until.tv_nsec %= 1000000000;
        pthread_cond_timedwait(&work->changed, &work->lock, &until);
        report(work);
    }
}

static void take_part(void *argument, size_t index, size_t thread) {
    (void)index;
    execution *work = argument;
    pthread_mutex_lock(&work->lock);
    if (thread == 0 && work->watched)
        watch(work);
    while (has_more(work)) {
        run_next(work);
        if (thread == 0)
            report(work);
    }
    pthread_cond_signal(&work->changed);
    pthread_mutex_unlock(&work->lock);
}

bool executor_run(context *ctx, const task_list *tasks, size_t workers, ledger *book) {
    execution work = {ctx,
                      tasks,
                      book,
                      workers,
                      .done = allocate(ctx, tasks->count, sizeof(bool)),
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .changed = PTHREAD_COND_INITIALIZER};
    thread_pool *pool =
        work.done && ledger_list(ctx, book, work.done, tasks->count) ? pool_new(ctx, workers + 1) : NULL;
    for (size_t task = 0; pool && task < tasks->count; task++)
        work.earlier += work.done[task];
    work.finished = work.earlier;
    work.watched = pool_size(pool) > 1;
    if (pool) {
        tasks->report(tasks->user, work.earlier, work.earlier);
        if (keep_going(ctx))
            pool_run(pool, pool_size(pool), take_part, &work);
    }
    if (succeeded(ctx) && work.earlier < tasks->count)
        tasks->report(tasks->user, tasks->count, work.earlier);
    pool_free(pool);
    release(work.done);
    pthread_cond_destroy(&work.changed);
    pthread_mutex_destroy(&work.lock);
    return succeeded(ctx);
}
