#include "features/derived/image_model.h"

#include "base/base64.h"
#include "glm/components.h"

#include <string.h>

/* For centred embeddings whose mean squared length is 1. */
static const double MOST_PENALTY = 81, LEAST_PENALTY = 1e-3;

typedef struct image_fit {
    const embeddings *embeddings;
    size_t column;
    const folded_rows *rows;
    design design;
    double scale;                      /* from centred embeddings to the design */
    float *scores;                     /* [rows, outputs] */
    double *coefficients, *components; /* [width + 1, outputs] and [IMAGE_COMPONENTS, width] */
} image_fit;

static size_t count_values(size_t width, size_t outputs) {
    return width * (1 + outputs + IMAGE_COMPONENTS) + outputs;
}

static float *direction_of(const image_model *model, size_t feature) {
    return model->values + (1 + feature) * model->width;
}

static float *intercepts_of(const image_model *model) {
    return direction_of(model, model->outputs + IMAGE_COMPONENTS);
}

static design_shape shape_of(size_t rows, size_t width) {
    return (design_shape){.rows = rows, .dense_width = width, .width = width};
}

size_t image_model_kept_bytes(size_t width, size_t outputs) {
    return count_values(width, outputs) * sizeof(float);
}

size_t image_model_fit_bytes(size_t width, size_t outputs, size_t rows, size_t folds) {
    const design_shape shape = shape_of(rows, width);
    const size_t result_bytes = (width + 1) * (outputs + 2 * (size_t)IMAGE_COMPONENTS) * sizeof(double);
    return design_bytes(shape) + rows * outputs * sizeof(float) + result_bytes +
           cross_fit_choosing_bytes(shape, outputs, folds);
}

static double project(const image_model *model, const float *vector, size_t feature) {
    const float *mean = model->values, *direction = direction_of(model, feature);
    double sum = 0;
    for (size_t j = 0; vector && j < model->width; j++)
        sum += (double)(vector[j] - mean[j]) * direction[j];
    return sum;
}

static void write_components(const image_model *model, const float *vector, float *out) {
    for (size_t feature = model->outputs; feature < model->outputs + IMAGE_COMPONENTS; feature++)
        out[feature] = (float)project(model, vector, feature);
}

void image_model_apply(const image_model *model, const float *vector, double *margins, float *out) {
    for (size_t k = 0; k < model->outputs; k++)
        margins[k] = intercepts_of(model)[k] + project(model, vector, k);
    scores_of_margins(margins, model->outputs, out);
    write_components(model, vector, out);
}

static const float *training_vector(const image_fit *fit, size_t index) {
    return embedding_at(fit->embeddings, fit->rows->rows[index], fit->column);
}

static bool find_mean(context *ctx, const image_fit *fit, float *out) {
    const size_t width = fit->embeddings->width, count = fit->rows->count;
    double *sums = allocate(ctx, width, sizeof *sums);
    TRY(sums);
    for (size_t i = 0; i < count; i++) {
        const float *vector = training_vector(fit, i);
        for (size_t j = 0; j < width; j++)
            sums[j] += vector[j];
    }
    for (size_t j = 0; j < width; j++)
        out[j] = (float)(sums[j] / (double)count);
    release(sums);
    return true;
}

/* Every dimension has the same scale, as a backbone's faint ones are mostly noise. */
static bool fill_design(context *ctx, image_fit *fit, const float *mean) {
    const size_t width = fit->embeddings->width, count = fit->rows->count;
    TRY(design_new(ctx, shape_of(count, width), &fit->design));
    float *cells = fit->design.dense;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        const float *vector = training_vector(fit, i);
        for (size_t j = 0; j < width; j++) {
            cells[i * width + j] = vector[j] - mean[j];
            squares += (double)cells[i * width + j] * cells[i * width + j];
        }
    }
    fit->scale = squares > 0 ? sqrt((double)count / squares) : 0;
    for (size_t i = 0; i < count * width; i++)
        cells[i] = (float)(cells[i] * fit->scale);
    return true;
}

static void keep_values(const image_fit *fit, image_model *model) {
    const size_t width = model->width, outputs = model->outputs;
    for (size_t k = 0; k < outputs; k++) {
        for (size_t j = 0; j < width; j++)
            direction_of(model, k)[j] = (float)(fit->coefficients[j * outputs + k] * fit->scale);
        intercepts_of(model)[k] = (float)fit->coefficients[width * outputs + k];
    }
    for (size_t i = 0; i < IMAGE_COMPONENTS * width; i++)
        direction_of(model, outputs)[i] = (float)(fit->components[i] * fit->scale);
}

static bool run_fits(context *ctx, image_fit *fit, image_model *model) {
    double penalty;
    TRY(find_mean(ctx, fit, model->values));
    TRY(fill_design(ctx, fit, model->values));
    TRY(cross_fit_choose_penalty(ctx, &fit->design, fit->rows, MOST_PENALTY, LEAST_PENALTY, &penalty));
    TRY(resize(ctx, &fit->scores, fit->rows->count * model->outputs, sizeof(float)));
    fit->coefficients = cross_fit(ctx, &fit->design, fit->rows, penalty, fit->scores);
    TRY(fit->coefficients);
    TRY(resize(ctx, &fit->components, IMAGE_COMPONENTS * model->width, sizeof(double)));
    TRY(components_find(ctx, &fit->design, IMAGE_COMPONENTS, fit->components));
    keep_values(fit, model);
    return true;
}

bool image_model_fit(context *ctx, const embeddings *embeddings, size_t column, const folded_rows *rows,
                     float *out_of_fold, image_model *out) {
    *out = (image_model){.width = embeddings->width, .outputs = glm_outputs(rows->class_count)};
    out->values = allocate(ctx, count_values(out->width, out->outputs), sizeof(float));
    TRY(out->values);
    if (!embeddings->vectors) {
        release(memory_claim(ctx, image_model_fit_bytes(out->width, out->outputs, rows->count, rows->folds)));
        return succeeded(ctx);
    }
    image_fit fit = {.embeddings = embeddings, .column = column, .rows = rows};
    const bool ok = run_fits(ctx, &fit, out);
    for (size_t i = 0; ok && i < rows->count; i++) {
        float *features = out_of_fold + i * (out->outputs + IMAGE_COMPONENTS);
        memcpy(features, fit.scores + i * out->outputs, out->outputs * sizeof(float));
        write_components(out, training_vector(&fit, i), features);
    }
    design_free(&fit.design);
    release(fit.scores);
    release(fit.coefficients);
    release(fit.components);
    return ok;
}

json_t *image_model_to_json(context *ctx, const image_model *model) {
    buffer text = {.ctx = ctx};
    base64_encode(&text, (slice){(const char *)model->values, image_model_kept_bytes(model->width, model->outputs)});
    json_t *stored = json_pack("{sI ss}", "embedding", (json_int_t)model->width, "values", buffer_text(&text));
    buffer_free(&text);
    return json_finished(ctx, stored);
}

static bool take_values(context *ctx, slice bytes, image_model *model) {
    TRY(bytes.length == image_model_kept_bytes(model->width, model->outputs));
    TRY(resize(ctx, &model->values, bytes.length, 1));
    memcpy(model->values, bytes.bytes, bytes.length);
    for (size_t i = 0; i < count_values(model->width, model->outputs); i++)
        TRY(isfinite(model->values[i]));
    return true;
}

bool image_model_from_json(context *ctx, const json_t *stored, size_t features, image_model *out) {
    *out = (image_model){.width = json_size_at(stored, "embedding"), .outputs = features - IMAGE_COMPONENTS};
    TRY(features > IMAGE_COMPONENTS && out->width > 0 && out->width <= MAX_COLUMNS);
    buffer bytes = {.ctx = ctx};
    const bool ok =
        base64_decode(&bytes, slice_of(json_text_at(stored, "values"))) && take_values(ctx, buffer_slice(&bytes), out);
    buffer_free(&bytes);
    return ok;
}
