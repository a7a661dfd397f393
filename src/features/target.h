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
    text_list classes; /* as spelt, in order; empty for regression */
    phrase reason;     /* why it is this task */
} target;

/* `cells` must be held as words. Free `out` even after a failure. */
bool target_choose(context *ctx, const table *data, column *cells, task_choice task, target *out);
void target_free(target *goal);

/* "regression", "binary" or "multiclass" */
const char *target_task_name(const target *goal);

json_t *target_to_json(context *ctx, const target *goal);
bool target_from_json(context *ctx, const json_t *object, target *out);

/* A table's labels and weights, and the rows that can be learnt from. */
typedef struct outcomes {
    float *labels;  /* [table rows]; NaN where empty */
    float *weights; /* [table rows], or NULL */
    row_set usable; /* those with a label and a weight above 0 */
} outcomes;

/* `weight_name` may be NULL. Free `out` even after a failure. */
bool outcomes_read(context *ctx, const table *data, const target *goal, const char *weight_name, outcomes *out);
void outcomes_free(outcomes *known);

#endif
