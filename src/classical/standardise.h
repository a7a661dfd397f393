/* Between a dataset and the solver. A number becomes a dense column of mean 0 and standard deviation 1, in which a
 * missing value is 0. Each category becomes a sparse column of 0 and 1, and so does each feature's missing value. */
#ifndef SNUG_CLASSICAL_STANDARDISE_H
#define SNUG_CLASSICAL_STANDARDISE_H

#include "classical/formula.h"
#include "glm/design.h"

typedef struct standard_feature {
    double mean, deviation; /* of a number's values; the latter is 0 if they are all the same */
    size_t column;          /* the number's, or the first category's */
    size_t missing_column;  /* SIZE_MAX if no training row lacks it */
} standard_feature;

typedef struct standard_rows {
    standard_feature *features; /* [the dataset's width] */
    design design;
    double total_weight;
} standard_rows;

/* The largest design that a dataset of this shape may have, if the schema shows which of its numbers have missing
 * values. `missing_cells` is how many of those are missing in all. */
design_shape standard_shape(const dataset_shape *shape, size_t features_with_missing, size_t missing_cells);

/* Also sets the formula's `fill` and `deviations`. Free `out` even after a failure. */
bool standardise(context *ctx, const dataset *train, formula *formula, standard_rows *out);
/* Frees the rows, and leaves them zeroed. */
void standard_rows_free(standard_rows *rows);

/* Sets the formula's coefficients from the solver's. It fails if one is too large for a double. */
bool unstandardise(context *ctx, const standard_rows *rows, const double *solved, formula *formula);

#endif
