/* A plan: the choices that hardware makes for a job, with their reasons, and the memory that follows from them. It is a
 * value. Nothing changes one; a function that would returns another. */
#ifndef SNUG_PLAN_PLAN_H
#define SNUG_PLAN_PLAN_H

#include "device/backend.h"
#include "plan/allowance.h"
#include "plan/notices.h"
#include "plan/split.h"

typedef struct learner_needs {
    const char *engine;
    phrase engine_reason;
    const char *widest_kernels; /* NULL if it has none of its own */
    const char *memory_advice;  /* what to change in the model if it does not fit; or NULL */
    bool estimated;             /* the bytes are a guess at another library's */
    bool shares_threads;        /* a fit gains from more threads, and is the same with any number */
    bool yields_threads; /* between rounds, a fit may be given a smaller pool than it started with, and then that again
                          */
    size_t shared_bytes, thread_bytes;
    size_t disk_bytes; /* of its scratch files */
    bool pages_rows;   /* it holds its rows in pages, as many as shared_bytes has room for, and the rest on disk */
    split_needs batches;
    size_t window_bytes; /* if not 0, the part of shared_bytes through which its batches come from a scratch file */

    /* On the GPU that it was offered. */
    phrase gpu_problem;                 /* why the engine cannot use it; or empty */
    bool runs_ops;                      /* through snug's own back end, which the job must connect to */
    size_t device_bytes, largest_bytes; /* but for the split and the data; and the largest single buffer among those */
    size_t predicting_bytes;            /* the least in which the fitted model can be scored there */
    size_t row_cells[2];                /* of a row's largest tensor: without recomputation, and with */
    size_t data_bytes, sending_bytes;   /* to hold the data there; and of the host's, while it is put there */
    /* To stage it instead, there and pinned on the host: a table's batches, or each row of a micro-batch of samples. */
    size_t staging_bytes, staged_row_bytes;
} learner_needs;

/* What the job needs besides its learner. */
typedef struct job_needs {
    size_t rows, width;
    size_t held_bytes;                  /* allocated so far, which is mostly the table */
    size_t feature_bytes;               /* the rows as float32, and their predictions */
    size_t image_bytes, decoding_bytes; /* to keep every image; and for a thread to decode one */
    size_t record_bytes;     /* kept beside the table from now on: the job's identity, and its trials' outcomes */
    size_t finishing_bytes;  /* once the fits have let go of theirs: to score, report and save */
    size_t loading_bytes;    /* of the whole program, at its peak so far */
    size_t disk_bytes;       /* of the table, if that is kept on disk */
    const char *disk_folder; /* where it is; borrowed */
    size_t shared_bytes;     /* of held_bytes: its part of the one table that a host's ranks keep in memory */
    bool defers_rows; /* the learner encodes the rows as it reads them, so `feature_bytes` has none of their features */
} job_needs;

/* Where a job computes. */
typedef struct placement {
    device_choice device;
    precision arithmetic;
    phrase arithmetic_reason;
} placement;

typedef struct plan {
    phrase device, device_reason;
    bool on_gpu;
    gpu card;
    size_t gpu_budget_bytes;
    phrase gpu_budget_reason;
    bool staged;                /* the data stays on the host */
    const char *staging_reason; /* it follows "as the data's 3 GB" */
    bool caches_images;
    unsigned gpu_indices[MOST_GPUS];
    size_t gpu_count;
    gpu_link *links[MOST_GPUS]; /* once the runtime has connected */
    size_t ranks;               /* that share the job; 0 for one */
    precision arithmetic;
    phrase arithmetic_reason;
    const char *kernels;
    size_t threads;
    size_t workers;    /* fits that run at once, sharing the threads */
    size_t fits;       /* in a job of many; otherwise 0 */
    batch_split split; /* for a model with batches */
    const char *split_reason;
    bool split_was_asked;
    bool blas_is_saved; /* the run resumes on its own card, where it had this cuBLAS */
    int saved_blas_version;
    notice_list notices; /* from making it, for whoever made it to give or not */

    /* What it was made from. */
    allowance allowance;
    learner_needs learner;
    job_needs job;
} plan;

/* The same plan, on just the `which`th of its GPUs. */
plan plan_on_one(const plan *plan, size_t which);

/* How a back end is to run under the plan. */
device_options plan_device_options(const plan *plan);

/* Of the host's memory: the most that the job takes, whether loading, fitting or finishing. */
size_t plan_bytes(const plan *plan);
/* What it takes while it fits, and while it then scores, reports and saves. */
size_t plan_fitting_bytes(const plan *plan);
size_t plan_finishing_bytes(const plan *plan);
/* The program's share of both, with its threads' stacks. */
size_t plan_program_bytes(const plan *plan);
/* Of the GPU's memory. */
size_t plan_gpu_bytes(const plan *plan);
/* What staging takes of each GPU, and again of the host's pinned memory. */
size_t plan_staging_bytes(const plan *plan);

/* As one micro-batch on one lane, with no recomputation. */
size_t plan_largest_batch(const plan *plan);

/* The host's memory while it fits, but for the split. */
size_t plan_fixed_bytes(const plan *plan);
/* What the budget leaves for a split, on whichever device. */
size_t plan_room_bytes(const plan *plan);
/* The largest buffer that its GPU grants. */
size_t plan_largest_buffer_bytes(const plan *plan);
/* The learner's needs, with the stages that grow with the micro-batch. */
split_needs plan_split_needs(const plan *plan);

/* The most rows whose every tensor a GPU can index. */
size_t plan_indexed_rows(const plan *plan, bool recompute);
/* The most rows whose arena, and whose stages, each fit in one of a GPU's buffers. */
size_t plan_buffered_rows(const plan *plan, bool recompute);
/* The limit on a micro-batch, apart from the device's budget. */
size_t plan_most_rows(const plan *plan, bool recompute);
/* The limit on one lane's micro-batch, within the budget too. */
size_t plan_largest_micro_batch(const plan *plan, bool recompute);
/* Whether the plan would fit with that split. */
bool plan_split_fits(const plan *plan, batch_split split);

/* Whether the data may stay on the host, and be sent to the GPU a batch at a time. */
bool plan_can_stage(const plan *plan);
/* The plan with its data on the other side, which gives the same model. False, with `out` untouched, unless it then
 * fits with that split. `out` may be `plan`. */
bool plan_restage(const plan *plan, batch_split split, const char *reason, struct plan *out);

/* The checksum by which a saved plan names this snug's GPU kernels. */
phrase plan_gpu_kernels(void);

/* A size that is rounded up, so that --memory may be given it as it is printed. */
phrase format_needed_bytes(size_t bytes);
phrase plan_memory_parts(const plan *plan);
phrase plan_gpu_memory_parts(const plan *plan);
/* Appends a line for each choice, with its reason. Free `reasons` even after a failure. */
bool plan_reasons(context *ctx, const plan *plan, text_list *reasons);
json_t *plan_to_json(context *ctx, const plan *plan);

#endif
