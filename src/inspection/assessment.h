/* A pipeline's predictions for new, labelled rows, set beside their labels and baselines; and those rows' drift. */
#ifndef SNUG_INSPECTION_ASSESSMENT_H
#define SNUG_INSPECTION_ASSESSMENT_H

#include "inspection/drift.h"
#include "inspection/run_profile.h"
#include "model/evaluation.h"
#include "pipeline/pipeline.h"

/* A column that is checked for drift. */
typedef struct watched_column {
    char *name; /* a copy, as a reader makes the column "file" anew for each block */
    bool is_target;
    drift_tally tally;
} watched_column;

/* It takes the rows a block at a time, and keeps only each one's label, weight and predictions. It starts zeroed. */
typedef struct assessment {
    scored_rows scored;
    bool lacks_prior; /* the run does not have its training rows', so the baseline is fitted on these */

    bool lacks_profile;
    column_drift *drifts; /* in the order of compare_drifts */
    size_t drift_count, drifted_count;
    size_t unchecked_count; /* columns that the model reads, and that the run has no profile of */

    /* From one block to the next. */
    run_profile profile;
    outcome_counts counts;
    size_t room_rows; /* of `scored` */
    watched_column *watched;
    size_t watched_count;
} assessment;

typedef struct assessment_request {
    const pipeline *pipeline;
    const table *rows;        /* a block, which has been predicted, and so has typed columns */
    const float *predictions; /* [rows, output_width] */
    const float *quantiles;   /* [rows, the levels of its bands]; or NULL */
    history *history; /* of that prediction, which gains its naive forecasts; NULL without --time. With it, there is one
                         block */
} assessment_request;

/* The column that labelled rows must have: the target, or under --forward-return the prices that it comes from. */
static inline const char *labelling_column(const pipeline *pipeline) {
    const history_recipe *recipe = &pipeline->history.recipe;
    return recipe->forward.rows ? recipe->columns[recipe->forward.price].name : pipeline->target.name;
}

/* Adds a block's rows. */
bool assessment_add(context *ctx, const assessment_request *request, assessment *assessment);
/* After the last block, of whose request it reads no rows or predictions. Gives notice of rows without a label, which
 * were left out. */
bool assessment_finish(context *ctx, const assessment_request *request, assessment *assessment);
/* Once a block is added: what keeping and scoring a row takes, without --time. */
size_t assessment_row_bytes(const assessment *assessment);
/* Releases the rows and the drifts. */
void assessment_free(assessment *assessment);

#endif
