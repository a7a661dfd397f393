#include "base/openmp.h"

#include "base/assert.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ENGINES = 2, PAUSE_SOFT = 1 };

/* Enough to bridge the gaps between a tree's loops. With a tenth of it, an idle machine trains several times slower. */
static const char spin_variable[] = "GOMP_SPINCOUNT", spin_count[] = "1000";

typedef struct engine {
    const library_search *search;
    int (*pause)(int kind); /* omp_pause_resource_all; NULL before OpenMP 5 */
    bool has_openmp;
    bool lost_threads; /* in a fork, which its runtime knows nothing of */
} engine;

/* Loaded libraries belong to the process, and a fork handler has no argument. A fork holds `lock` throughout. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t deferrals = PTHREAD_RWLOCK_INITIALIZER;
static engine engines[MOST_ENGINES];
static size_t engine_count;

/* The runtime keeps threads for each thread that uses it, and a child has only the one that forked. */
static void before_fork(void) {
    pthread_mutex_lock(&lock);
    pthread_rwlock_wrlock(&deferrals);
    pthread_rwlock_unlock(&deferrals);
    for (size_t i = 0; i < engine_count; i++)
        if (engines[i].pause)
            engines[i].pause(PAUSE_SOFT);
}

static void after_fork_in_parent(void) {
    pthread_mutex_unlock(&lock);
}

static void after_fork_in_child(void) {
    for (size_t i = 0; i < engine_count; i++)
        engines[i].lost_threads = engines[i].has_openmp && !engines[i].pause;
    pthread_mutex_unlock(&lock);
}

static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* The runtime reads its variables once, as it loads, and has no call that sets this one. */
static bool load_with_brief_spin(context *ctx, const library_search *search, void *functions) {
    const bool is_chosen = getenv(spin_variable) || getenv("OMP_WAIT_POLICY");
    if (!is_chosen)
        setenv(spin_variable, spin_count, 0);
    const bool ok = library_load(ctx, search, functions);
    if (!is_chosen)
        unsetenv(spin_variable);
    return ok;
}

/* Sets the function pointer at `out`, or NULL, as the loader binds the calls of the library that holds this code: to
 * the program's own runtime if it has one, and else to the library's. */
static void find_function(const void *code, const char *name, void *out) {
    void *library = library_open(library_path(code).text);
    void *function = dlsym(dlsym(RTLD_DEFAULT, "omp_get_max_threads") ? RTLD_DEFAULT : library, name);
    memcpy(out, &function, sizeof function);
    if (library)
        dlclose(library);
}

static engine find_runtime(const library_search *search, const void *functions) {
    const void *code;
    memcpy(&code, (const char *)functions + search->symbols[0].offset, sizeof code);
    int (*count_threads)(void);
    find_function(code, "omp_get_max_threads", &count_threads);
    engine found = {.search = search, .has_openmp = count_threads != NULL};
    find_function(code, "omp_pause_resource_all", &found.pause);
    return found;
}

openmp_limit openmp_use_one_thread(const void *code) {
    int (*count_threads)(void);
    openmp_limit limit = {0};
    find_function(code, "omp_get_max_threads", &count_threads);
    if (!count_threads)
        return limit;
    find_function(code, "omp_set_num_threads", &limit.set_threads);
    limit.threads = count_threads();
    limit.set_threads(1);
    return limit;
}

void openmp_restore_threads(openmp_limit limit) {
    if (limit.set_threads)
        limit.set_threads(limit.threads);
}

/* The caller holds the lock. */
static bool load_engine(context *ctx, const library_search *search, void *functions) {
    for (size_t i = 0; i < engine_count; i++) {
        if (engines[i].search != search)
            continue;
        if (engines[i].lost_threads)
            return fail(ctx, SNUG_FAILED,
                        "this process was forked from one that had used %s, whose OpenMP is too old to survive that; "
                        "start processes with \"spawn\", or get a current %s",
                        search->title, search->title);
        return library_load(ctx, search, functions);
    }
    ASSERT(engine_count < MOST_ENGINES);
    TRY(load_with_brief_spin(ctx, search, functions));
    engines[engine_count++] = find_runtime(search, functions);
    return true;
}

bool openmp_library_load(context *ctx, const library_search *search, void *functions) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&lock);
    const bool ok = load_engine(ctx, search, functions);
    pthread_mutex_unlock(&lock);
    return ok;
}

void openmp_defer_forks(void) {
    pthread_mutex_lock(&lock);
    pthread_rwlock_rdlock(&deferrals);
    pthread_mutex_unlock(&lock);
}

void openmp_allow_forks(void) {
    pthread_rwlock_unlock(&deferrals);
}
