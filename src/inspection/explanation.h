/* Splits each of a pipeline's predictions into a bias and a part for each of the user's own columns. */
#ifndef SNUG_INSPECTION_EXPLANATION_H
#define SNUG_INSPECTION_EXPLANATION_H

#include "inspection/owners.h"
#include "inspection/run_profile.h"
#include "inspection/shown_values.h"
#include "pipeline/predict.h"

/* How the parts were found. Several may hold at once. */
typedef struct explanation_methods {
    bool tree_shap, linear_terms;
    bool rescaled;   /* parts of margins were carried through a link */
    bool sampled;    /* against reference rows */
    bool by_history; /* a forecast that no model of features made is credited to the target's own column */
    bool lacks_profile;
    phrase obstacle; /* why trees were sampled; or empty */
} explanation_methods;

/* A row's parts sum to its prediction, or for a classifier to its margin or log odds. Under a target transform they sum
 * to the value before that is undone. It takes the input a block at a time, and starts zeroed. */
typedef struct explanation {
    own_columns columns;
    run_profile profile;
    size_t width;       /* the columns, the bias, and for more than two classes the index of the predicted one */
    size_t block_rows;  /* of the latest block */
    float *values;      /* [block_rows, width] */
    size_t rows;        /* of all the blocks */
    double *sizes;      /* [columns]: the sums of their absolute parts */
    double bias_offset; /* to be added to each bias */
    explanation_methods methods;
    shown_values shown; /* if any were asked for */
    float *shown_parts; /* [shown.count, width] */
} explanation;

typedef struct explanation_request {
    const pipeline *pipeline;
    const prediction_input *input; /* a block; under --time, the only one */
    const device_options *device;  /* the CPU */
    size_t most_shown;
} explanation_request;

/* Explains the next block. `notes` are as for pipeline_predict_part. `out` borrows from the pipeline. */
bool pipeline_explain(context *ctx, const explanation_request *request, explanation *out, prediction_notes *notes);
/* Releases the values and the tables. */
void explanation_free(explanation *explanation);

/* Whether a row's parts sum to the value before the target's transform is undone. */
static inline bool sums_before_transform(const pipeline *pipeline) {
    const target_transform transform = pipeline->history.recipe.transform;
    return pipeline->timed && transform != TRANSFORM_NONE && transform != TRANSFORM_SCALED;
}

static inline size_t explained_columns(const explanation *explanation) {
    return explanation->columns.names.count;
}

static inline const float *explained_row(const explanation *explanation, size_t row) {
    return explanation->values + row * explanation->width;
}

static inline bool explanation_names_classes(const explanation *explanation) {
    return explanation->width > explained_columns(explanation) + 1;
}

#endif
