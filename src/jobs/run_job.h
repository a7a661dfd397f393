/* What train, backtest, tune and compare share: each plans, lists its fits, runs them, gathers and publishes a run. */
#ifndef SNUG_JOBS_RUN_JOB_H
#define SNUG_JOBS_RUN_JOB_H

#include "jobs/embedding.h"
#include "present/present.h"
#include "problem/problem.h"
#include "runs/ledger.h"

typedef struct run_job {
    session *session;
    const table_source *source;
    run_writer *run;        /* empty on other ranks than 0; NULL for a job that is only planned */
    const problem *problem; /* the `plan` step sets it, and begins the result */
    embedding_store *embeddings;
    job_result result;
    json_t *identity;
    ledger ledger; /* of a job of many fits */
    double load_seconds;
} run_job;

/* Each is given the job's own state. */
typedef struct job_steps {
    /* Reads the table and plans. */
    bool (*plan)(run_job *job, void *state);
    /* Adds to the identity what neither the settings nor the data hold. May be NULL. */
    bool (*identify)(void *state, json_t *identity);
    /* On rank 0: runs the fits, gathers them into the result, and publishes. */
    bool (*lead)(void *state);
    /* On the other ranks. */
    bool (*assist)(void *state);
    /* Refuses to answer with a run that had finished, whose run.json this is. May be NULL. */
    bool (*check_finished)(void *state, const json_t *saved);
    /* Accepts a state that is only partly planned. */
    void (*free)(void *state);
    bool may_spill; /* `plan` can keep the table on disk, and says so where it cannot */
} job_steps;

/* Does the job, from the table in the settings into the folder in --out. The same command again, after it has finished,
 * gives the same answer. */
bool job_into_out_folder(session *session, const job_steps *steps, void *state);

/* Does the job from that table into a folder that the caller has claimed; or with a NULL `run`, only plans it. */
bool job_into(session *session, const table_source *source, run_writer *run, const job_steps *steps, void *state);

/* Fails if writing one of those files would replace one that is no job's leftover. */
bool job_check_files_free(const run_job *job, const char *const *names, size_t count);

/* Opens the ledger of this job and experiment, or begins it with the result's plan. On resuming, gives notice of
 * what has changed in that plan. */
bool job_open_ledger(run_job *job);

/* Writes the settings, for --resume-from. */
bool job_save_settings(run_job *job);

/* What a run is saved with, beside the job's result. */
typedef struct publication {
    const settings *settings;
    const problem *problem;
    const schema *schema; /* of the run's model file; or NULL */
    row_set trained;      /* the rows that its model learnt from; with none, all that are usable */
    json_t *forecast;     /* from forecast_save; or NULL */
    double fit_seconds;
} publication;

/* Presents the result, and commits the run: run.json has that result, all that `predict` needs, and all that would
 * repeat the job. */
bool job_publish(run_job *job, const publication *publication);

#endif
