/* XGBoost and LightGBM run on OpenMP. GNU's runtime spins for milliseconds when it waits, even for a thread that has no
 * core, and in a forked child it waits for ever for the parent's threads. */
#ifndef SNUG_BASE_OPENMP_H
#define SNUG_BASE_OPENMP_H

#include "base/library.h"

/* library_load, for a library that uses OpenMP. If that starts the runtime, and the user has not said how it should
 * wait, it spins only briefly. From then on, a thread that forks first lets go of its idle OpenMP threads. */
bool openmp_library_load(context *ctx, const library_search *search, void *functions);

/* How to undo openmp_use_one_thread. */
typedef struct openmp_limit {
    void (*set_threads)(int count); /* NULL if there is nothing to undo */
    int threads;
} openmp_limit;

/* Has the library that holds this code start no OpenMP threads for the calling thread. */
openmp_limit openmp_use_one_thread(const void *code);
/* Gives the calling thread the count that it had. */
void openmp_restore_threads(openmp_limit limit);

/* A fork waits while any thread is between these two, so that its child inherits no lock that is taken there. They do
 * not nest. */
void openmp_defer_forks(void);
void openmp_allow_forks(void);

#endif
