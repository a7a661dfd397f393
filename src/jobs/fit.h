/* The training loop that every job shares. It owns early stopping, progress, and when to checkpoint. */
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

typedef struct fit {
    const learner *engine;
    fit_request request;
    schedule timing;
    const char *stage; /* names it in progress reports */
    /* Called when a checkpoint is due, and on being stopped. May be NULL. */
    bool (*checkpoint)(void *user, struct fit *current);
    void *checkpoint_user;

    const double *prune_above; /* unless NULL, it ends once its held-out loss is not heading below this */
    bool pruned;

    void *model; /* started by the caller, who frees it and the history */
    fit_history history;
} fit;

/* Lower is better. */
static inline double loss_of(const measurement *score, double value) {
    return score->higher_is_better ? -value : value;
}

/* Trains the model to its end, and finishes it. */
bool fit_run(session *now, fit *current);

/* Saves a fit's progress, or restores it into one just started. A learner that cannot do so starts the fit again. */
bool fit_transfer(fit *current, state_stream *stream);

/* A finished model's gain from each of the schema's columns, left out or not. NULL on failure. */
double *column_gains(context *ctx, const learner *engine, void *model, const schema *map);

bool fit_history_transfer(fit_history *record, state_stream *stream);
void fit_history_free(fit_history *record);

#endif
