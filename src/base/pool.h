/* A pool of threads for short parallel loops. */
#ifndef SNUG_BASE_POOL_H
#define SNUG_BASE_POOL_H

#include "base/context.h"

/* `worker` is below pool_size, and no two running tasks share it. */
typedef void pool_task(void *argument, size_t index, size_t worker);

/* `threads` counts the caller. If the system refuses some threads the pool is smaller: see pool_size. */
thread_pool *pool_new(context *ctx, size_t threads);
void pool_free(thread_pool *pool);
size_t pool_size(const thread_pool *pool); /* 1 for NULL */

/* Runs tasks 0 to count - 1, starting them in order, and returns when all are done. With a NULL pool they run on the
 * caller, as worker 0. A task must not call pool_run on its own pool. */
void pool_run(thread_pool *pool, size_t count, pool_task *task, void *argument);
/* The same in no set order, for loops that pass over the same data one after another. Each worker begins with its own
 * part of the tasks, whose data is then in its cache, and helps with the others when that is done. */
void pool_run_affine(thread_pool *pool, size_t count, pool_task *task, void *argument);

/* A half-open range of indices. */
typedef struct range {
    size_t begin, end;
} range;

/* Part `index` of `total` items cut into `parts` nearly equal parts. */
static inline range range_part(size_t total, size_t parts, size_t index) {
    return (range){total * index / parts, total * (index + 1) / parts};
}

/* Chunk `index` of `total` items cut into chunks of `size`. */
static inline range range_chunk(size_t total, size_t size, size_t index) {
    return (range){index * size, size_min(total, (index + 1) * size)};
}

#endif
