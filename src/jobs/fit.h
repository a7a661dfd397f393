/* The training loop that every job shares. It owns early stopping and progress. */
#ifndef SNUG_JOBS_FIT_H
#define SNUG_JOBS_FIT_H

#include "jobs/problem.h"
#include "model/learner.h"
#include "report/charts.h"

typedef struct curve {
    point *points; /* (round, score) */
    size_t count;
} curve;

typedef struct fit_history {
    measurement best; /* on the held-out rows, or without them the last on the training rows */
    size_t rounds_run, rounds_kept;
    curve train, valid; /* the training rows are measured only now and then */
} fit_history;

/* A finished model, or NULL. `stage` names the fit in progress reports. Free `history` even after a failure. */
void *fit_model(session *now, const learner *engine, const fit_request *request, schedule timing, const char *stage,
                fit_history *history);
void fit_history_free(fit_history *history);

#endif
