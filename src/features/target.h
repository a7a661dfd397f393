/* The column to predict: a number, or one of some classes. */
#ifndef SNUG_FEATURES_TARGET_H
#define SNUG_FEATURES_TARGET_H

#include "base/json.h"
#include "features/dataset.h"
#include "table/table.h"

/* The second is like the first, but takes more than two numbers for a count and not for classes. */
typedef enum task_choice { TASK_AUTO, TASK_AUTO_COUNTS, TASK_REGRESSION, TASK_CLASSIFICATION } task_choice;

typedef struct target {
    char *name;
    text_list classes; /* as written in the data, in order; empty for regression */
    phrase reason;     /* why it is this task */
    double offset; /* of a regression far from zero; or 0. Every float32 label, prediction and baseline is less this. */
    double positive_share; /* of the usable rows, those in the second of two classes; a run does not keep it */
} target;

/* Decides between regression and classification, and lists the classes. `column` must be stored as text. With
 * `may_be_constant`, one number throughout is a regression, and no failure. Free `out` even after a failure. */
bool target_choose(context *ctx, const table *table, column *column, task_choice task, bool may_be_constant,
                   target *out);
/* Frees the target, and leaves it zeroed. */
void target_free(target *target);

/* "regression", "binary" or "multiclass". */
const char *target_task_name(const target *target);

/* The target as a run stores it, or NULL on failure. */
json_t *target_to_json(context *ctx, const target *target);
/* Reads and checks a stored target. Free `out` even after a failure. */
bool target_from_json(context *ctx, const json_t *object, target *out);

/* A table's labels and weights, and the rows that can be learnt from. */
typedef struct outcomes {
    float *labels;  /* [table rows]; NaN where empty */
    float *weights; /* [table rows], or NULL */
    row_set usable; /* those with a label and a weight above 0 */
} outcomes;

/* Reads each row's label and weight. `weight_name` may be NULL. Free `out` even after a failure. */
bool outcomes_read(context *ctx, const table *table, const target *target, const char *weight_name, outcomes *out);

/* Of the blocks of a table that have been read so far. It starts zeroed. */
typedef struct outcome_counts {
    size_t rows, unlabelled, usable;
    float largest_weight;
} outcome_counts;

/* As outcomes_read, for one block, which may have no usable row. It adds to `counts`, and gives no notice. */
bool outcomes_read_block(context *ctx, const table *table, const target *target, const char *weight_name,
                         outcome_counts *counts, outcomes *out);
/* After the last block: fails unless some row was usable, and gives notice of those that were not. */
bool outcome_counts_check(context *ctx, const table *table, const target *target, const char *weight_name,
                          const outcome_counts *counts);
/* Frees the labels and weights. */
void outcomes_free(outcomes *outcomes);

#endif
