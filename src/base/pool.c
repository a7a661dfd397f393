#include "base/pool.h"

#include "base/assert.h"
#include "base/memory.h"

#include <locale.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>

/* A tree needs a hundred loops in a few milliseconds, and waking a sleeping thread costs as much as one of them. So a
 * waiting thread spins, then yields to whatever else wants its core, and only then sleeps. */
enum { SPINS = 256, YIELDS = 2000, STACK_BYTES = 1 << 20, CACHE_LINE_BYTES = 64 };

typedef struct worker {
    thread_pool *pool;
    pthread_t thread;
    size_t index;
    char before[CACHE_LINE_BYTES];
    atomic_size_t next_task; /* of its own part of an affine loop, in a cache line of its own */
    char after[CACHE_LINE_BYTES];
} worker;

struct thread_pool {
    /* Claiming a task is a decrement of `unclaimed`. The three fields after it cannot change while a claimed task is
     * unfinished, so a thread reads them only after its claim. */
    atomic_size_t unclaimed;
    pool_task *task;
    void *argument;
    size_t count;
    atomic_size_t unfinished, sleepers;
    atomic_bool closing;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    locale_t locale; /* the creator's */
    size_t size;
    worker workers[];
};

static void pause_briefly(size_t attempt) {
    if (attempt >= SPINS) {
        sched_yield();
        return;
    }
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
}

static bool run_one(thread_pool *pool, size_t worker_index) {
    size_t left = atomic_load(&pool->unclaimed);
    while (left > 0) {
        if (atomic_compare_exchange_weak(&pool->unclaimed, &left, left - 1)) {
            pool->task(pool->argument, pool->count - left, worker_index);
            atomic_fetch_sub(&pool->unfinished, 1);
            return true;
        }
    }
    return false;
}

static void sleep_until_needed(thread_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    atomic_fetch_add(&pool->sleepers, 1);
    if (atomic_load(&pool->unclaimed) == 0 && !atomic_load(&pool->closing))
        pthread_cond_wait(&pool->wake, &pool->lock);
    atomic_fetch_sub(&pool->sleepers, 1);
    pthread_mutex_unlock(&pool->lock);
}

static void wake_all(thread_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
}

static void *work(void *argument) {
    worker *self = argument;
    uselocale(self->pool->locale);
    for (size_t idle = 0; !atomic_load(&self->pool->closing);) {
        if (run_one(self->pool, self->index)) {
            idle = 0;
        } else if (idle < SPINS + YIELDS) {
            pause_briefly(idle++);
        } else {
            sleep_until_needed(self->pool);
            idle = 0;
        }
    }
    return NULL;
}

thread_pool *pool_new(context *ctx, size_t threads) {
    thread_pool *pool = allocate(ctx, 1, sizeof *pool + threads * sizeof(worker));
    if (!pool)
        return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);
    pool->locale = uselocale((locale_t)0);

    /* Signals belong to the program's own threads. Small stacks leave room under an address-space limit. */
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    for (pool->size = 1; pool->size < threads; pool->size++) {
        worker *next = &pool->workers[pool->size];
        *next = (worker){.pool = pool, .index = pool->size};
        if (pthread_create(&next->thread, &attributes, work, next) != 0)
            break;
    }
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return pool;
}

void pool_free(thread_pool *pool) {
    if (!pool)
        return;
    atomic_store(&pool->closing, true);
    wake_all(pool);
    for (size_t i = 1; i < pool->size; i++)
        pthread_join(pool->workers[i].thread, NULL);
    pthread_cond_destroy(&pool->wake);
    pthread_mutex_destroy(&pool->lock);
    release(pool);
}

size_t pool_size(const thread_pool *pool) {
    return pool ? pool->size : 1;
}

void pool_run(thread_pool *pool, size_t count, pool_task *task, void *argument) {
    if (pool_size(pool) == 1 || count <= 1) {
        for (size_t i = 0; i < count; i++)
            task(argument, i, 0);
        return;
    }
    ASSERT(atomic_load(&pool->unfinished) == 0); /* not from a task, nor from two threads at once */
    pool->task = task;
    pool->argument = argument;
    pool->count = count;
    atomic_store(&pool->unfinished, count);
    atomic_store(&pool->unclaimed, count);
    if (atomic_load(&pool->sleepers) > 0)
        wake_all(pool);
    while (run_one(pool, 0)) {
    }
    for (size_t attempt = 0; atomic_load(&pool->unfinished) > 0; attempt++)
        pause_briefly(attempt);
}

typedef struct affine_loop {
    thread_pool *pool;
    size_t count;
    pool_task *task;
    void *argument;
} affine_loop;

static void run_parts(void *argument, size_t index, size_t worker_index) {
    (void)index;
    const affine_loop loop = *(const affine_loop *)argument;
    const size_t size = loop.pool->size;
    for (size_t step = 0; step < size; step++) {
        const size_t owner = (worker_index + step) % size, end = range_part(loop.count, size, owner).end;
        atomic_size_t *next = &loop.pool->workers[owner].next_task;
        for (size_t task; atomic_load(next) < end && (task = atomic_fetch_add(next, 1)) < end;)
            loop.task(loop.argument, task, worker_index);
    }
}

void pool_run_affine(thread_pool *pool, size_t count, pool_task *task, void *argument) {
    if (pool_size(pool) == 1 || count < pool->size) {
        pool_run(pool, count, task, argument);
        return;
    }
    for (size_t i = 0; i < pool->size; i++)
        atomic_store(&pool->workers[i].next_task, range_part(count, pool->size, i).begin);
    pool_run(pool, pool->size, run_parts,
             &(affine_loop){.pool = pool, .count = count, .task = task, .argument = argument});
}
