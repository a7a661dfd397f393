/* The plan: a pure function from the machine, the settings and a learner's needs to choices with reasons. */
#ifndef SNUG_PLAN_PLAN_H
#define SNUG_PLAN_PLAN_H

#include "machine/machine.h"
#include "settings/settings.h"

/* Set aside for what no allocation counts: code, stacks and other libraries' small buffers. */
enum { PROGRAM_BYTES = 8 << 20 };

/* What may be used, whatever the job turns out to be. It is needed before the table is read. */
typedef struct allowance {
    size_t threads;
    phrase threads_reason;
    bool avx2;
    phrase kernels_reason;
    size_t budget_bytes;
    phrase budget_reason;
} allowance;

bool plan_allowance(context *ctx, const machine *host, const settings *given, allowance *out);

typedef struct learner_needs {
    const char *engine;
    phrase engine_reason;
    bool has_own_kernels;
    bool estimated; /* the bytes are a guess at another library's */
    size_t shared_bytes, thread_bytes;
    phrase gpu;        /* the GPU that the settings lead to and the engine has shown it can use; or empty */
    phrase gpu_reason; /* why that one, or why none */
} learner_needs;

/* What the job needs besides its learner. */
typedef struct job_needs {
    size_t rows, width;
    size_t held_bytes;    /* allocated so far, which is mostly the table */
    size_t feature_bytes; /* the rows as float32, and their predictions */
} job_needs;

enum { MOST_REASONS = 8 };

typedef struct plan {
    phrase device;
    const char *engine;
    size_t threads;
    bool avx2;
    size_t rows, bytes, budget_bytes;
    char reasons[MOST_REASONS][MESSAGE_BYTES / 2];
    size_t reason_count;
} plan;

/* Fails with SNUG_DOES_NOT_FIT if the job cannot fit, or a named device cannot be used. */
bool plan_make(context *ctx, const allowance *allowed, const settings *given, const learner_needs *learner,
               const job_needs *job, plan *out);

/* For jobs that run on the CPU alone: fails as plan_make does if another device is named. */
bool plan_require_cpu(context *ctx, const settings *given, const char *why);

json_t *plan_to_json(context *ctx, const plan *choices);

#endif
