/* A linear model of free text: TF-IDF of word and character n-grams, in any script, under ridge or logistic regression.
 * Its outputs are *margins*: the predicted value, the second of two classes' log odds, or each class's log probability.
 * So there is one output, or one for each class if there are more than two. */
#ifndef SNUG_TEXT_TEXT_MODEL_H
#define SNUG_TEXT_TEXT_MODEL_H

#include "base/json.h"
#include "glm/cross_fit.h"
#include "text/vocabulary.h"

typedef struct text_model text_model;

/* Fits a model to those rows of a column stored as text, or gives NULL on failure. `out_of_fold` is [count, outputs],
 * and gets each row's margins from a fit without its fold; or NaN where there are no rows to fit that on. */
text_model *text_model_fit(context *ctx, const column *cells, const folded_rows *rows, float *out_of_fold);
/* Accepts NULL. */
void text_model_free(text_model *model);

/* The margins of a column stored as text, into `out`, which is [count, outputs]. `rows` may be NULL for the first
 * `count`. Several threads may predict with one model at once. */
bool text_model_predict(context *ctx, const text_model *model, const column *cells, const uint32_t *rows, size_t count,
                        float *out);

/* The model as a run stores it, or NULL on failure. */
json_t *text_model_to_json(context *ctx, const text_model *model);
/* Reads and checks a stored model with that many outputs. NULL on failure. */
text_model *text_model_from_json(context *ctx, const json_t *stored, size_t outputs);

/* The most that fitting on `rows` rows of that size takes at once; and what the model keeps. */
size_t text_model_fit_bytes(size_t rows, text_size size, size_t outputs);
size_t text_model_kept_bytes(text_size size, size_t outputs);

#endif
