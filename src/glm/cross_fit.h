/* A GLM whose training rows each get their scores from a fit that did not see them, so that another model can learn
 * from those. A row's *scores* are its predicted value, the second of two classes' log odds, or each class's log
 * probability. */
#ifndef SNUG_GLM_CROSS_FIT_H
#define SNUG_GLM_CROSS_FIT_H

#include "glm/glm.h"

/* Some of a table's rows, dealt into folds. Everything is borrowed. */
typedef struct folded_rows {
    const uint32_t *rows; /* [count] */
    size_t count;
    const float *labels, *weights; /* by row of the table; `weights` may be NULL */
    size_t class_count;            /* 0 for regression */
    const uint8_t *fold_of;        /* [count] */
    size_t folds;
    /* [count], or NULL. With it the folds are in order of time, and it gives the fold in which each row's label becomes
     * known. A fold is then predicted from the labels known in earlier ones alone. */
    const uint8_t *known_in;
} folded_rows;

/* Of the falling penalties from `most` to `least`, sets `out` to the one that predicts the folds best. Penalties here
 * are for rows of mean weight 1, and `design` has a row for each of `rows`. */
bool cross_fit_choose_penalty(context *ctx, const design *design, const folded_rows *rows, double most, double least,
                              double *out);
/* What that takes, besides the design. */
size_t cross_fit_choosing_bytes(design_shape shape, size_t outputs, size_t folds);

/* Fills `out_of_fold` [count, outputs] with scores, or NaN where there are no rows to fit them on. Then fits all of the
 * rows, and gives their [width + 1, outputs] coefficients, to be released; or NULL on failure. */
double *cross_fit(context *ctx, const design *design, const folded_rows *rows, double penalty, float *out_of_fold);
/* What that takes, besides the design and its result. */
size_t cross_fit_bytes(design_shape shape, size_t outputs);

/* Writes a row's margins as its scores. */
void scores_of_margins(const double *margins, size_t outputs, float *out);

#endif
