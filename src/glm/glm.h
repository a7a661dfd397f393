/* Ridge and logistic regression, by Newton's method with preconditioned conjugate gradients.
 *
 * It minimises the weighted sum of the rows' losses (half the squared error, or the log loss), plus half the penalty
 * times the sum of the squared coefficients. The intercept is not penalised. So the penalty is scikit-learn's `alpha`
 * for ridge regression, and its 1 / C for logistic regression. Any count of threads gives the same bits. */
#ifndef SNUG_GLM_GLM_H
#define SNUG_GLM_GLM_H

#include "glm/design.h"

/* The steps after which a fit is given up as one with no optimum, as with separable classes and no penalty. */
enum { GLM_MOST_STEPS = 60 };

/* It is borrowed by the solver. */
typedef struct glm_problem {
    const design *design;
    const float *labels;  /* [rows]; a class is its index */
    const float *weights; /* [rows], or NULL. A row of weight 0 costs no time. */
    size_t class_count;   /* 0 for regression */
    double tolerance;     /* about the RMS error left in the predictions, relative to the labels' spread */
} glm_problem;

typedef struct glm glm;

/* Margins a row: one, or with more than two classes, one for each. */
static inline size_t glm_outputs(size_t class_count) {
    return class_count > 2 ? class_count : 1;
}

/* What a solver takes, besides its design. */
size_t glm_bytes(design_shape shape, size_t outputs);

/* A solver whose model predicts the labels' mean, or NULL on failure. */
glm *glm_new(context *ctx, const glm_problem *problem);
/* Accepts NULL. */
void glm_free(glm *glm);

/* [width + 1, outputs], where the last are the intercepts. They are all of the state between steps, and the
 * caller may set them. */
double *glm_coefficients(const glm *glm);

typedef struct glm_progress {
    bool converged;
    /* Of conjugate gradients, each a pass over the rows. With none, the coefficients are as before. */
    size_t iterations;
} glm_progress;

/* Takes one of Newton's steps, unless it is at the optimum. */
glm_progress glm_step(const context *ctx, glm *glm, double penalty);
/* Takes steps until it is, or for GLM_MOST_STEPS. It fails only if the user asks to stop. */
bool glm_solve(context *ctx, glm *glm, double penalty);

/* A row's [outputs] margins. */
void glm_margins(const glm *glm, size_t row, double *out);
/* Turns a row's margins into its predictions, in place. */
void glm_inverse_link(size_t class_count, double *margins);

#endif
