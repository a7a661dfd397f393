/* A table under --time: its rows in order, their features, and the naive forecasts that a model must beat. */
#ifndef SNUG_FEATURES_HISTORY_HISTORY_H
#define SNUG_FEATURES_HISTORY_HISTORY_H

#include "features/history/recipe.h"
#include "features/history/windows.h"

/* The baseline's span; and where the count of earlier rows stops, so that a run need not keep them all. */
enum { BASELINE_SPAN = 10, MOST_ROWS_COUNTED = 250 };

struct history {
    history_recipe recipe;
    const table *data;
    const column **sources; /* [recipe.column_count] */
    timeline line;

    table features; /* with `data`'s rows: the known columns, and then those made from history */
    size_t known_count, class_count;
    double *last;            /* [rows]: the latest known target, or NaN */
    signed char *last_moves; /* [rows]: the sign of that one's change from the one before */
    float *averages;         /* [rows, output_width]: its exponential mean, or that of each class's share */
    uint32_t *labels_seen;   /* [rows] */
    window_source windows;   /* if the recipe has one */
};

/* With the recipe read: finds its columns, which must be settled, and reorders the table. */
bool history_order(context *ctx, table *data, history *out);
/* Then, with the recipe's transform chosen. */
bool history_derive(context *ctx, const target *goal, history *out);
void history_free(history *story);

static inline size_t history_width(const history *story) {
    return output_width(&(dataset_shape){.class_count = story->class_count});
}

/* The entity's exponential mean, into `out`. `prior` stands in without a history, and keeps a class's share above 0. */
void history_baseline(const history *story, size_t row, const double *prior, float *out);

static inline float history_last_or(const history *story, size_t row, float otherwise) {
    return isnan(story->last[row]) ? otherwise : (float)story->last[row];
}

/* Turns a model's output for a row into the target's terms. If the transform cannot, gives the baseline, and false. */
bool history_restore(const history *story, size_t row, const double *prior, float *values);

#endif
