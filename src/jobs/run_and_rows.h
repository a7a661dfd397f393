/* What predict, evaluate and explain start from: a saved run, and a table of rows that is read as its own was. */
#ifndef SNUG_JOBS_RUN_AND_ROWS_H
#define SNUG_JOBS_RUN_AND_ROWS_H

#include "jobs/session.h"
#include "pipeline/streaming.h"

/* Points `out` at the program's open model, or else at the run of --run, which it opens. Free `opened` even after a
 * failure. */
bool session_open_run(const session *session, pipeline *opened, const pipeline **out);

/* Appends a block's `count` values to the `held` before them. The first block's are moved. */
bool append_floats(context *ctx, float **all, size_t held, float **block, size_t count);
/* If the recorded failure is for want of memory, and those rows had to be held whole: says first why. Yields false. */
bool fail_holding_rows(context *ctx, const pipeline *pipeline, const table_source *source);

/* The run, with a block of the rows. It cannot be copied. */
typedef struct run_and_rows {
    const pipeline *pipeline; /* the program's open model, or else `opened` */
    pipeline opened;
    text_list text_columns;
    input_source source;
    prediction_input input;
    device_options device;  /* the CPU */
    prediction_notes notes; /* of all the blocks, for pipeline_predict_part */
} run_and_rows;

/* Opens the run and finds the rows, having made sure that --out and --report would overwrite neither. The columns of
 * --keep will be stored as text, as is a target of classes if `is_labelled`. Free `out` even after a failure. */
bool run_and_rows_open(session *session, bool is_labelled, run_and_rows *out);
/* Reads the rows, and runs `task` on each block of them. Unless the pipeline is rowwise, there is just one. */
bool run_and_rows_visit(session *session, run_and_rows *both, block_task *task, void *user);
/* Releases both. */
void run_and_rows_free(run_and_rows *both);

#endif
