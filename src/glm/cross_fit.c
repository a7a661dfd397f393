#include "glm/cross_fit.h"

#include "base/exponential.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* A penalty is judged on the last folds that hold this many rows. */
enum { JUDGING_ROWS = 400, PENALTY_STEP = 3 };

static const double TOLERANCE = 1e-2;
/* A class that its fold's fit never met would otherwise outweigh every other row. */
static const double LEAST_PROBABILITY = 1e-6;

/* The fit that predicts one fold. */
typedef struct fold_fit {
    size_t fold;
    float *labels, *weights; /* [count] */
    double *margins;         /* [outputs] */
    glm *solver;             /* NULL if there are no rows to learn from */
} fold_fit;

static float weight_at(const folded_rows *rows, size_t index) {
    return rows->weights ? rows->weights[rows->rows[index]] : 1;
}

static double mean_weight(const folded_rows *rows) {
    double total = 0;
    for (size_t i = 0; i < rows->count; i++)
        total += weight_at(rows, i);
    return total / (double)size_max(1, rows->count);
}

static size_t count_in_fold(const folded_rows *rows, size_t fold) {
    size_t count = 0;
    for (size_t i = 0; i < rows->count; i++)
        count += rows->fold_of[i] == fold;
    return count;
}

/* With a `fold` of SIZE_MAX it learns from every row. Free `out` even after a failure. */
static bool fold_fit_new(context *ctx, const design *design, const folded_rows *rows, size_t fold, fold_fit *out) {
    *out = (fold_fit){.fold = fold};
    TRY(resize(ctx, &out->labels, rows->count, sizeof(float)));
    TRY(resize(ctx, &out->weights, rows->count, sizeof(float)));
    TRY(resize(ctx, &out->margins, glm_outputs(rows->class_count), sizeof(double)));
    bool has_rows = fold == SIZE_MAX;
    for (size_t i = 0; i < rows->count; i++) {
        const bool is_learnt = rows->known_in ? rows->known_in[i] < fold : rows->fold_of[i] != fold;
        out->labels[i] = rows->labels[rows->rows[i]];
        out->weights[i] = is_learnt ? weight_at(rows, i) : 0;
        has_rows = has_rows || out->weights[i] > 0;
    }
    if (!has_rows)
        return true;
    out->solver = glm_new(ctx, &(glm_problem){.design = design,
                                              .labels = out->labels,
                                              .weights = out->weights,
                                              .class_count = rows->class_count,
                                              .tolerance = TOLERANCE});
    return out->solver != NULL;
}

static void fold_fit_free(fold_fit *fit) {
    glm_free(fit->solver);
    release(fit->labels);
    release(fit->weights);
    release(fit->margins);
}

size_t cross_fit_bytes(design_shape shape, size_t outputs) {
    return 2 * shape.rows * sizeof(float) + glm_bytes(shape, outputs);
}

/* ---- The penalty ---- */

static double loss_of_row(const fold_fit *fit, size_t class_count, size_t index) {
    const double label = fit->labels[index], *values = fit->margins;
    glm_margins(fit->solver, index, fit->margins);
    glm_inverse_link(class_count, fit->margins);
    if (class_count == 0)
        return (values[0] - label) * (values[0] - label);
    const double probability = class_count > 2 ? values[(size_t)label] : label > 0 ? values[0] : 1 - values[0];
    return -(float)log(fmax(probability, LEAST_PROBABILITY));
}

/* Each solver goes on from the penalty before. */
static bool add_loss(context *ctx, const folded_rows *rows, const fold_fit *fit, double penalty, double *loss) {
    if (!fit->solver)
        return true;
    TRY(glm_solve(ctx, fit->solver, penalty));
    for (size_t i = 0; i < rows->count; i++)
        if (rows->fold_of[i] == fit->fold)
            *loss += weight_at(rows, i) * loss_of_row(fit, rows->class_count, i);
    return true;
}

static bool descend(context *ctx, const folded_rows *rows, const fold_fit *fits, size_t count, double least,
                    double *best) {
    const double weight = mean_weight(rows);
    double best_loss = INFINITY, penalty = *best;
    while (penalty >= least) {
        double loss = 0;
        for (size_t i = 0; i < count; i++)
            TRY(add_loss(ctx, rows, &fits[i], penalty * weight, &loss));
        if (loss > best_loss)
            break;
        if (loss < best_loss)
            *best = penalty;
        best_loss = loss;
        penalty /= PENALTY_STEP;
    }
    return true;
}

bool cross_fit_choose_penalty(context *ctx, const design *design, const folded_rows *rows, double most, double least,
                              double *out) {
    fold_fit *fits = allocate(ctx, rows->folds, sizeof *fits);
    TRY(fits);
    size_t count = 0;
    bool ok = true;
    for (size_t fold = rows->folds, judged = 0; ok && judged < JUDGING_ROWS && fold-- > 0;) {
        judged += count_in_fold(rows, fold);
        ok = fold_fit_new(ctx, design, rows, fold, &fits[count++]);
    }
    *out = most;
    ok = ok && descend(ctx, rows, fits, count, least, out);
    for (size_t i = 0; i < count; i++)
        fold_fit_free(&fits[i]);
    release(fits);
    return ok;
}

/* Folds of groups may be uneven, so it allows for one more. */
size_t cross_fit_choosing_bytes(design_shape shape, size_t outputs, size_t folds) {
    const size_t fits = 1 + divide_up(JUDGING_ROWS * folds, size_max(1, shape.rows));
    return size_min(folds, fits) * cross_fit_bytes(shape, outputs);
}

/* ---- The scores ---- */

void scores_of_margins(const double *margins, size_t outputs, float *out) {
    double shift = 0;
    if (outputs > 1) {
        double top = margins[0], total = 0;
        for (size_t k = 1; k < outputs; k++)
            top = fmax(top, margins[k]);
        for (size_t k = 0; k < outputs; k++)
            total += exponential(margins[k] - top);
        shift = top + (float)log(total);
    }
    for (size_t k = 0; k < outputs; k++)
        out[k] = (float)fmin(fmax(margins[k] - shift, -FLT_MAX), FLT_MAX);
}

static bool score_fold(context *ctx, const folded_rows *rows, const fold_fit *fit, double penalty, float *out) {
    const size_t outputs = glm_outputs(rows->class_count);
    if (!fit->solver)
        return true;
    TRY(glm_solve(ctx, fit->solver, penalty));
    for (size_t i = 0; i < rows->count; i++) {
        if (rows->fold_of[i] != fit->fold)
            continue;
        glm_margins(fit->solver, i, fit->margins);
        scores_of_margins(fit->margins, outputs, out + i * outputs);
    }
    return true;
}

double *cross_fit(context *ctx, const design *design, const folded_rows *rows, double penalty, float *out_of_fold) {
    const size_t outputs = glm_outputs(rows->class_count), size = (design->shape.width + 1) * outputs;
    const double weighted_penalty = penalty * mean_weight(rows);
    fold_fit fit;
    for (size_t i = 0; i < rows->count * outputs; i++)
        out_of_fold[i] = NAN;
    for (size_t fold = 0; fold < rows->folds && succeeded(ctx); fold++) {
        if (count_in_fold(rows, fold) == 0)
            continue;
        if (fold_fit_new(ctx, design, rows, fold, &fit))
            score_fold(ctx, rows, &fit, weighted_penalty, out_of_fold);
        fold_fit_free(&fit);
    }
    if (!succeeded(ctx))
        return NULL;
    double *coefficients = NULL;
    const bool is_solved =
        fold_fit_new(ctx, design, rows, SIZE_MAX, &fit) && glm_solve(ctx, fit.solver, weighted_penalty);
    if (is_solved && resize(ctx, &coefficients, size, sizeof(double)))
        memcpy(coefficients, glm_coefficients(fit.solver), size * sizeof(double));
    fold_fit_free(&fit);
    return coefficients;
}
