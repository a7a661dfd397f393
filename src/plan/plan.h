/* The plan: a pure function from the machine, the settings and a learner's needs to choices with reasons. */
#ifndef SNUG_PLAN_PLAN_H
#define SNUG_PLAN_PLAN_H

#include "machine/machine.h"
#include "plan/split.h"
#include "settings/settings.h"

/* Every plan sets PROGRAM_BYTES aside. Most of it is for what no allocation counts: code, stacks and other libraries'
 * small buffers. The rest is for small things that are counted but not planned, such as op lists and the report. */
enum { PROGRAM_BYTES = 8 << 20, UNCOUNTED_BYTES = 6 << 20 };

/* What may be used, whatever the job turns out to be. It is needed before the table is read. */
typedef struct allowance {
    size_t threads;
    phrase threads_reason;
    const char *kernels; /* "portable", "avx2" or "avx512" */
    bool kernels_chosen; /* by the user */
    phrase kernels_reason;
    size_t budget_bytes;
    phrase budget_reason;
} allowance;

bool plan_allowance(context *ctx, const machine *host, const settings *given, allowance *out);

typedef struct learner_needs {
    const char *engine;
    phrase engine_reason;
    const char *widest_kernels; /* NULL if it has none of its own */
    bool estimated;             /* the bytes are a guess at another library's */
    bool shares_threads;        /* a fit gains from more threads, and is the same with any number */
    size_t shared_bytes, thread_bytes;
    split_needs batches;
    phrase gpu;        /* the GPU that the settings lead to and the engine has shown it can use; or empty */
    phrase gpu_reason; /* why that one, or why none */
} learner_needs;

/* What the job needs besides its learner. */
typedef struct job_needs {
    size_t rows, width;
    size_t held_bytes;    /* allocated so far, which is mostly the table */
    size_t feature_bytes; /* the rows as float32, and their predictions */
} job_needs;

typedef struct plan {
    phrase device;
    const char *kernels;
    size_t threads;
    size_t workers;    /* fits that run at once, sharing the threads */
    size_t fits;       /* in a job of many; otherwise 0 */
    batch_split split; /* for a model with batches */
    const char *split_reason;
    bool split_was_asked;

    /* What it was made from. */
    allowance allowed;
    learner_needs learner;
    job_needs job;
} plan;

/* Fails with SNUG_DOES_NOT_FIT if the job cannot fit, or a named device cannot be used. */
bool plan_make(context *ctx, const allowance *allowed, const settings *given, const learner_needs *learner,
               const job_needs *job, plan *out);

/* Turns a one-thread plan of a job's largest fit into that of the job: as many fits at once as the threads and the
 * budget allow, or if that would leave threads idle and the learner can use them, one fit at a time on all of them. */
void plan_many_fits(plan *choices, const allowance *allowed, size_t fits);

/* On resuming: takes over the saved plan's kernels and split, on which a net's exact bytes depend, if they are still
 * possible; and gives notice of what has changed. */
void plan_adopt(context *ctx, plan *choices, const machine *host, const json_t *saved);

/* After an allocation has failed. False if the plan cannot be any smaller. */
bool plan_shrink(plan *choices);

size_t plan_bytes(const plan *choices);
/* What the budget leaves for a split. */
size_t plan_room_bytes(const plan *choices);

/* For jobs that run on the CPU alone: fails as plan_make does if another device is named. */
bool plan_require_cpu(context *ctx, const settings *given, const char *why);

phrase plan_memory_parts(const plan *choices);
json_t *plan_to_json(context *ctx, const plan *choices);

#endif
