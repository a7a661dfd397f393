/* The executor where the ledger is. The caller's thread only watches and talks to other ranks, so that its callbacks
 * never wait for a long task. */
#include "executor/executor.h"

#include "base/memory.h"
#include "executor/waiting.h"

/* While many tasks are left, a rank holds a few more than it runs, so that it never waits for the next. */
enum { WATCH_NANOSECONDS = 50000000, TASKS_AHEAD = 3, MANY_TASKS_EACH = 16 };

typedef struct execution {
    context *ctx;
    const task_list *tasks;
    ledger *book;
    team *crew;
    size_t workers, due;
    bool watched; /* false if the system gave no thread but the caller's */
    bool *done;   /* [tasks] */
    size_t earlier;
    atomic_bool halt; /* the tasks' stop flag */

    pthread_mutex_t lock; /* for the ledger, and the rest of these */
    pthread_cond_t changed;
    size_t next, running, finished;
} execution;

/* Holding the lock. */
static bool has_more(execution *work) {
    while (work->next < work->due && work->done[work->next])
        work->next++;
    return work->next < work->due && !atomic_load(&work->halt);
}

static void report(execution *work) {
    size_t finished = work->finished;
    pthread_mutex_unlock(&work->lock);
    if (finished < work->due)
        work->tasks->report(work->tasks->user, finished, work->earlier);
    pthread_mutex_lock(&work->lock);
    if (!keep_going(work->ctx))
        atomic_store(&work->halt, true);
}

/* Holding the lock. An answer to an earlier call's task may come late, and twice. */
static void take_result(execution *work, context *from, size_t task, slice result) {
    if (succeeded(from) && task < work->due && !work->done[task] && ledger_add(from, work->book, task, result)) {
        work->done[task] = true;
        work->finished++;
    }
    if (!succeeded(from)) {
        fail_blaming(work->ctx, from->blame, (snug_status)atomic_load(&from->status), "%s", from->message);
        atomic_store(&work->halt, true);
    }
}

/* Lets go of the lock while the task runs. */
static void run_next(execution *work, size_t worker) {
    const task_list *tasks = work->tasks;
    const size_t task = work->next++;
    context own = {.memory = work->ctx->memory,
                   .pool = work->workers == 1 ? work->ctx->pool : NULL,
                   .stop = work->watched ? &work->halt : work->ctx->stop};
    buffer input = {.ctx = &own}, result = {.ctx = &own};
    const bool described = !tasks->describe || tasks->describe(tasks->user, task, &input);
    work->running++;
    pthread_mutex_unlock(&work->lock);
    if (described)
        tasks->run(&own, tasks->user, (task_call){task, worker, buffer_slice(&input)}, &result);
    pthread_mutex_lock(&work->lock);
    take_result(work, &own, task, buffer_slice(&result));
    buffer_free(&input);
    buffer_free(&result);
    work->running--;
}

/* Holding the lock. */
static void talk_to_ranks(execution *work) {
    team *crew = work->crew;
    context own = {.memory = work->ctx->memory};
    message note = {.body.ctx = &own};
    while (succeeded(&own) && team_receive(&own, crew, false, &note)) {
        crew->mates[note.rank].tasks_out--;
        if (note.status != SNUG_OK)
            fail(&own, note.status, "on rank %zu: %s", note.rank, buffer_text(&note.body));
        take_result(work, &own, note.number, buffer_slice(&note.body));
    }
    for (size_t rank = 1; rank < crew->size; rank++) {
        teammate *mate = &crew->mates[rank];
        const bool many_left = work->due - work->next > MANY_TASKS_EACH * crew->size * mate->workers;
        for (; succeeded(&own) && has_more(work) && mate->tasks_out < mate->workers * (many_left ? 1 + TASKS_AHEAD : 1);
             mate->tasks_out++) {
            buffer_clear(&note.body);
            note = (message){MESSAGE_TASK, rank, work->next++, SNUG_OK, note.body};
            if (!work->tasks->describe || work->tasks->describe(work->tasks->user, note.number, &note.body))
                team_send(&own, crew, &note);
        }
    }
    take_result(work, &own, SIZE_MAX, slice_of(""));
    buffer_free(&note.body);
}

static void watch(execution *work) {
    while (work->running > 0 || (work->finished < work->due && !atomic_load(&work->halt))) {
        if (work->crew)
            talk_to_ranks(work);
        if (work->finished < work->due)
            wait_briefly(&work->changed, &work->lock, work->crew ? LISTEN_NANOSECONDS : WATCH_NANOSECONDS);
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
        run_next(work, thread - (thread > 0));
        if (thread == 0)
            report(work);
    }
    pthread_cond_signal(&work->changed);
    pthread_mutex_unlock(&work->lock);
}

bool executor_run(context *ctx, const task_list *tasks, size_t workers, team *crew, ledger *book) {
    execution work = {ctx,
                      tasks,
                      book,
                      crew,
                      workers,
                      tasks->due ? tasks->due : tasks->count,
                      .done = allocate(ctx, tasks->count, sizeof(bool)),
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .changed = PTHREAD_COND_INITIALIZER};
    thread_pool *pool =
        work.done && ledger_list(ctx, book, work.done, tasks->count) ? pool_new(ctx, workers + 1) : NULL;
    for (size_t task = 0; pool && task < work.due; task++)
        work.earlier += work.done[task];
    work.finished = work.earlier;
    work.watched = pool_size(pool) > 1;
    if (pool) {
        tasks->report(tasks->user, work.earlier, work.earlier);
        if (keep_going(ctx))
            pool_run(pool, pool_size(pool), take_part, &work);
    }
    if (succeeded(ctx) && work.earlier < work.due)
        tasks->report(tasks->user, work.due, work.earlier);
    pool_free(pool);
    release(work.done);
    pthread_cond_destroy(&work.changed);
    pthread_mutex_destroy(&work.lock);
    return succeeded(ctx);
}
