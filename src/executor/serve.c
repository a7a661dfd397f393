/* The executor on the other ranks. The caller's thread passes tasks in and results out. */
#include "base/memory.h"
#include "executor/executor.h"
#include "executor/waiting.h"

typedef enum errand_state { ERRAND_WAITING, ERRAND_RUNNING, ERRAND_DONE } errand_state;

typedef struct errand {
    struct errand *next;
    errand_state state;
    context own;
    message asked;
    buffer result;
} errand;

typedef struct service {
    context *ctx;
    const task_list *tasks;
    team *crew;
    size_t workers;
    atomic_bool halt;
    pthread_mutex_t lock; /* for the errands */
    pthread_cond_t arrived;
    errand *first;
} service;

/* The link to the oldest in that state, or else the list's end. */
static errand **find_errand(service *work, errand_state state) {
    errand **link = &work->first;
    while (*link && (*link)->state != state)
        link = &(*link)->next;
    return link;
}

static void errand_free(errand *done) {
    buffer_free(&done->asked.body);
    buffer_free(&done->result);
    release(done);
}

static void run_errands(service *work, size_t worker) {
    while (!atomic_load(&work->halt)) {
        errand *next = *find_errand(work, ERRAND_WAITING);
        if (!next) {
            pthread_cond_wait(&work->arrived, &work->lock);
            continue;
        }
        next->state = ERRAND_RUNNING;
        pthread_mutex_unlock(&work->lock);
        work->tasks->run(&next->own, work->tasks->user,
                         (task_call){next->asked.number, worker, buffer_slice(&next->asked.body)}, &next->result);
        pthread_mutex_lock(&work->lock);
        next->state = ERRAND_DONE;
    }
}

static void send_results(service *work) {
    for (errand **link; *(link = find_errand(work, ERRAND_DONE));) {
        errand *done = *link;
        const snug_status status = (snug_status)atomic_load(&done->own.status);
        const buffer cause = {NULL, done->own.message, slice_of(done->own.message).length};
        *link = done->next;
        pthread_mutex_unlock(&work->lock);
        team_send(work->ctx, work->crew,
                  &(message){MESSAGE_RESULT, 0, done->asked.number, status, status == SNUG_OK ? done->result : cause});
        errand_free(done);
        pthread_mutex_lock(&work->lock);
    }
}

static void take_tasks(service *work) {
    message heard = {.body.ctx = work->ctx};
    while (team_receive(work->ctx, work->crew, false, &heard) && heard.kind == MESSAGE_TASK) {
        errand *added = allocate(work->ctx, 1, sizeof *added), **end = &work->first;
        if (!added)
            break;
        added->own = (context){
            .memory = work->ctx->memory, .pool = work->workers == 1 ? work->ctx->pool : NULL, .stop = &work->halt};
        added->asked = heard;
        added->result.ctx = &added->own;
        heard.body = (buffer){.ctx = work->ctx};
        while (*end)
            end = &(*end)->next;
        *end = added;
        pthread_cond_signal(&work->arrived);
    }
    buffer_free(&heard.body);
}

static void take_part(void *argument, size_t index, size_t thread) {
    (void)index;
    service *work = argument;
    pthread_mutex_lock(&work->lock);
    if (thread > 0)
        run_errands(work, thread - 1);
    while (thread == 0 && succeeded(work->ctx) && !work->crew->dismissed) {
        pthread_mutex_unlock(&work->lock);
        nanosleep(&(struct timespec){0, LISTEN_NANOSECONDS}, NULL);
        pthread_mutex_lock(&work->lock);
        send_results(work);
        take_tasks(work);
    }
    atomic_store(&work->halt, true);
    pthread_cond_broadcast(&work->arrived);
    pthread_mutex_unlock(&work->lock);
}

bool executor_serve(context *ctx, const task_list *tasks, size_t workers, team *crew) {
    service work = {ctx, tasks, crew, workers, .lock = PTHREAD_MUTEX_INITIALIZER, .arrived = PTHREAD_COND_INITIALIZER};
    thread_pool *pool = pool_new(ctx, workers + 1);
    if (pool &&
        (pool_size(pool) > 1 || fail(ctx, SNUG_DOES_NOT_FIT, "the system refused to start a thread; see ulimit -u")))
        pool_run(pool, pool_size(pool), take_part, &work);
    for (errand *left; (left = work.first); errand_free(left))
        work.first = left->next;
    pool_free(pool);
    pthread_cond_destroy(&work.arrived);
    pthread_mutex_destroy(&work.lock);
    return succeeded(ctx);
}
