/* The few features that an image's embedding is reduced to, since its hundreds would swamp the other columns: the
 * scores of a ridge or logistic regression (glm/cross_fit.h), and then its leading principal components. */
#ifndef SNUG_FEATURES_DERIVED_IMAGE_MODEL_H
#define SNUG_FEATURES_DERIVED_IMAGE_MODEL_H

#include "base/json.h"
#include "features/embeddings.h"
#include "glm/cross_fit.h"

enum { IMAGE_COMPONENTS = 8 };

typedef struct image_model {
    size_t width, outputs; /* of an embedding, and of its scores */
    /* The training rows' mean [width], a direction [width] for each feature, and the scores' intercepts [outputs]. */
    float *values;
} image_model;

/* Fits one of the columns. `out_of_fold` is [rows, outputs + IMAGE_COMPONENTS], and gets the training rows' features.
 * If the embeddings have no vectors, the model is all zeros, and the account peaks as the fit would make it. Release
 * `out->values` even after a failure. */
bool image_model_fit(context *ctx, const embeddings *embeddings, size_t column, const folded_rows *rows,
                     float *out_of_fold, image_model *out);

/* Writes an embedding's [outputs + IMAGE_COMPONENTS] features; for NULL, those of the training rows' mean. `margins` is
 * scratch, of [outputs]. */
void image_model_apply(const image_model *model, const float *vector, double *margins, float *out);

/* The model as a run stores it, or NULL on failure. */
json_t *image_model_to_json(context *ctx, const image_model *model);
/* Reads a stored model that makes so many features. False, perhaps with no failure recorded, if it is damaged. Release
 * `out->values` even then. */
bool image_model_from_json(context *ctx, const json_t *stored, size_t features, image_model *out);

/* What a model keeps; and the most that fitting it on that many rows and folds takes besides. */
size_t image_model_kept_bytes(size_t width, size_t outputs);
size_t image_model_fit_bytes(size_t width, size_t outputs, size_t rows, size_t folds);

#endif
