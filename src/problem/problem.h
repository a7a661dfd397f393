/* What is to be learnt: the loaded table, its columns' roles, and how its rows are split for validation. A problem does
 * not change once it is loaded, so any number of fits may share it. */
#ifndef SNUG_PROBLEM_PROBLEM_H
#define SNUG_PROBLEM_PROBLEM_H

#include "features/embeddings.h"
#include "features/history/history.h"
#include "features/schema.h"
#include "model/task.h"
#include "settings/settings.h"

typedef enum validation_method { VALIDATE_NONE, VALIDATE_FRACTION, VALIDATE_FILE, VALIDATE_FOLDS } validation_method;

typedef struct problem {
    table data;
    target target;
    outcomes outcomes;
    candidates candidates;
    text_list required;   /* columns that the settings name as features */
    image_set images;     /* the table's, and then those of --valid */
    buffer earlier_model; /* of --init-from */

    text_list image_columns;
    struct backbone *backbone; /* or NULL */
    uint32_t backbone_sum;
    /* Under a frozen backbone, in place of `images`. The job gives them their vectors, which may be `own_vectors`. */
    embeddings embeddings;
    float *own_vectors;
    phrase embedding_reason; /* for the plan */

    /* Under --time, the candidates are the history's features, and the outcomes are the transformed labels. */
    bool timed;
    text_list time_names; /* the time's column, and then any column of times of day that joined it */
    time_of_day clock;
    const char *prices, *past_returns; /* under --forward-return: names of columns, which the table owns */
    history history;
    float *actual;     /* [rows]: the labels before any transform */
    double *cut_times; /* [fold_count + 1]: where each fold's validation rows start, and then infinity */
    /* If the transform is undefined for some validation row: the usable rows, and those that it left out of them. */
    row_set scorable;

    size_t labelled_rows; /* those with a label and a weight, even if a transform then has no value for them */
    validation_method method;
    size_t fold_count; /* fits that are scored; 1 unless cross-validating */
    uint8_t *fold_of;  /* [outcomes.usable.count], or NULL if the rows are not dealt into folds */
    bool refit;        /* the saved model is trained on all rows, after the scored fits */
    bool bagged;       /* it averages a fit for each fold: those that are scored, or with `refit` as many on all rows */
    table valid_data;  /* for VALIDATE_FILE */
    outcomes valid_outcomes;
} problem;

/* Reads the table, gives its columns the roles in the settings, and splits its rows for validation. Free `out` even
 * after a failure. */
bool problem_load(context *ctx, const settings *settings, const table_source *source, const char *target_name,
                  problem *out);

/* The first half of loading, for a caller that then calls problem_choose_validation, or splits the rows by time itself
 * and calls problem_derive. Free `out` even after a failure. */
bool problem_load_unsplit(context *ctx, const settings *settings, const table_source *source, const char *target_name,
                          problem *out);

/* Under --time, makes the history features. Only the targets known before `first_cut_time` choose the transform. */
bool problem_derive(context *ctx, const settings *settings, problem *problem, double first_cut_time);

/* The same problem without its images, its starting weights or a refit. It borrows all of its parts; do not free it. */
problem problem_columns_alone(const problem *whole);

/* Whether its table is on disk, and then so is that of --valid. */
bool problem_is_on_disk(const problem *problem);
/* If so, moves its labels, weights and usable rows there too. */
bool problem_spill(context *ctx, problem *problem);
/* Drops the resident pages of those, after a loop over them. */
void problem_rest(const problem *problem);

/* Frees a problem, which may be zeroed. */
void problem_free(problem *problem);

/* How many fits the saved model averages. With a refit, that many follow the scored ones. */
static inline size_t problem_bags(const problem *problem) {
    return problem->bagged ? problem->fold_count : 1;
}

/* Whether the settings have each fit derive features of its own, from its rows' targets. */
static inline bool asks_for_derived(const settings *settings) {
    return setting_given(settings, SET_TEXT) || setting_given(settings, SET_BACKBONE) ||
           setting_is(settings, SET_DERIVE, "all");
}

/* Whether a frozen backbone turns its images into features. */
static inline bool problem_embeds_images(const problem *problem) {
    return problem->embeddings.columns != NULL;
}

/* The weights of --init-from; with NULL bytes, there are none. */
static inline slice problem_earlier_model(const problem *problem) {
    return (slice){.bytes = problem->earlier_model.bytes, .length = problem->earlier_model.length};
}

/* The rows that are scored if they are in a validation set. A model may learn only from those that are usable. */
static inline row_set problem_scorable_rows(const problem *problem) {
    return problem->scorable.rows ? problem->scorable : problem->outcomes.usable;
}

/* Whether the last-value baseline applies, as it does to a regression under --time. */
static inline bool has_last_values(const problem *problem) {
    return problem->timed && task_is_regression(task_of_target(&problem->target));
}

/* Gives notice of the columns that a schema leaves out, and of those that look wrong to use. */
bool problem_advise(context *ctx, const problem *problem, const schema *schema, row_set rows);

/* The mean target or the class frequencies of some rows, [output_width]. */
void problem_prior(const problem *problem, row_set rows, double *out);

#endif
