#include "text/text_model.h"

#include "text/ngrams.h"

#include <float.h>
#include <string.h>

enum { FORMAT_VERSION = 1, MOST_TERMS = 1 << 16, MOST_COEFFICIENTS = 1 << 18, FEWEST_TERMS = 1 << 12 };

/* Hexadecimal digits in the stored "terms": for each, its bucket, its IDF and each output's coefficient. */
enum { BUCKET_DIGITS = 5, IDF_DIGITS = 2, COEFFICIENT_DIGITS = 4 };

/* For rows of mean weight 1. The vectors have a fixed length, so one penalty suits most texts, and then a row's
 * out-of-fold margins owe nothing at all to its own label. */
static const double RIDGE_PENALTY = 3, LOGISTIC_PENALTY = 0.4;

struct text_model {
    vocabulary vocabulary;
    size_t outputs;
    double unit;           /* of the coefficients */
    int16_t *coefficients; /* [terms, outputs] */
    double *intercepts;    /* [outputs] */
};

static size_t most_terms(size_t outputs) {
    return size_max(FEWEST_TERMS, size_min(MOST_TERMS, MOST_COEFFICIENTS / outputs));
}

static size_t term_digits(size_t outputs) {
    return BUCKET_DIGITS + IDF_DIGITS + outputs * COEFFICIENT_DIGITS;
}

static design_shape largest_shape(size_t rows, text_size size, size_t outputs) {
    return (design_shape){.rows = rows, .width = size_min(most_terms(outputs), size.terms), .sparse_cells = size.cells};
}

size_t text_model_kept_bytes(text_size size, size_t outputs) {
    const size_t terms = largest_shape(0, size, outputs).width;
    return sizeof(text_model) + vocabulary_bytes(terms) + outputs * (terms * sizeof(int16_t) + sizeof(double));
}

size_t text_model_fit_bytes(size_t rows, text_size size, size_t outputs) {
    const design_shape shape = largest_shape(rows, size, outputs);
    const size_t fitting_bytes = cross_fit_bytes(shape, outputs) + (shape.width + 1) * outputs * sizeof(double);
    const size_t solving_bytes = design_bytes(shape) + size_max(fitting_bytes, tfidf_vector_bytes(shape.width));
    return text_model_kept_bytes(size, outputs) + size_max(vocabulary_fit_bytes(), solving_bytes);
}

static bool fill_design(context *ctx, const column *cells, const folded_rows *rows, const vocabulary *vocabulary,
                        design *design) {
    tfidf_vector vector;
    const bool has_vector = tfidf_vector_new(ctx, vocabulary, &vector);
    for (size_t i = 0; has_vector && i < rows->count && keep_going(ctx); i++) {
        const size_t start = design->starts[i];
        tfidf_vector_set(&vector, column_word(cells, rows->rows[i]));
        memcpy(design->columns + start, vector.terms, vector.count * sizeof(uint32_t));
        memcpy(design->values + start, vector.values, vector.count * sizeof(float));
        design->starts[i + 1] = start + vector.count;
    }
    tfidf_vector_free(&vector);
    return succeeded(ctx);
}

static bool make_design(context *ctx, const column *cells, const folded_rows *rows, text_model *model, design *out) {
    design_shape shape = {.rows = rows->count};
    TRY(vocabulary_fit(ctx, cells, rows->rows, rows->count, most_terms(model->outputs), &model->vocabulary,
                       &shape.sparse_cells));
    shape.width = model->vocabulary.count;
    TRY(design_new(ctx, shape, out));
    return fill_design(ctx, cells, rows, &model->vocabulary, out);
}

static bool allocate_coefficients(context *ctx, text_model *model) {
    TRY(resize(ctx, &model->intercepts, model->outputs, sizeof(double)));
    return resize(ctx, &model->coefficients, model->vocabulary.count * model->outputs, sizeof(int16_t));
}

/* They are rounded to 16 bits here, so that the model predicts the same before it is saved as after. */
static void keep_coefficients(const double *solved, text_model *model) {
    const size_t count = model->vocabulary.count * model->outputs;
    double largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmax(largest, fabs(solved[i]));
    model->unit = fmax(largest / INT16_MAX, DBL_MIN);
    for (size_t i = 0; i < count; i++)
        model->coefficients[i] = (int16_t)round(solved[i] / model->unit);
    memcpy(model->intercepts, solved + count, model->outputs * sizeof(double));
}

static bool run_fits(context *ctx, const folded_rows *rows, const design *design, text_model *model,
                     float *out_of_fold) {
    const double penalty = rows->class_count ? LOGISTIC_PENALTY : RIDGE_PENALTY;
    double *solved = cross_fit(ctx, design, rows, penalty, out_of_fold);
    const bool ok = solved && allocate_coefficients(ctx, model);
    if (ok)
        keep_coefficients(solved, model);
    release(solved);
    return ok;
}

text_model *text_model_fit(context *ctx, const column *cells, const folded_rows *rows, float *out_of_fold) {
    text_model *model = allocate(ctx, 1, sizeof *model);
    if (!model)
        return NULL;
    model->outputs = glm_outputs(rows->class_count);
    design design = {0};
    if (!make_design(ctx, cells, rows, model, &design) || !run_fits(ctx, rows, &design, model, out_of_fold)) {
        text_model_free(model);
        model = NULL;
    }
    design_free(&design);
    return model;
}

void text_model_free(text_model *model) {
    if (!model)
        return;
    vocabulary_free(&model->vocabulary);
    release(model->coefficients);
    release(model->intercepts);
    release(model);
}

bool text_model_predict(context *ctx, const text_model *model, const column *cells, const uint32_t *rows, size_t count,
                        float *out) {
    const size_t outputs = model->outputs;
    tfidf_vector vector;
    double *margins =
        tfidf_vector_new(ctx, &model->vocabulary, &vector) ? allocate(ctx, outputs, sizeof(double)) : NULL;
    for (size_t i = 0; margins && i < count && keep_going(ctx); i++) {
        tfidf_vector_set(&vector, column_word(cells, rows ? rows[i] : i));
        for (size_t k = 0; k < outputs; k++) {
            double sum = 0;
            for (size_t j = 0; j < vector.count; j++)
                sum += (double)vector.values[j] * model->coefficients[vector.terms[j] * outputs + k];
            margins[k] = model->intercepts[k] + sum * model->unit;
        }
        scores_of_margins(margins, outputs, out + i * outputs);
    }
    release(margins);
    tfidf_vector_free(&vector);
    return succeeded(ctx);
}

json_t *text_model_to_json(context *ctx, const text_model *model) {
    const vocabulary *vocabulary = &model->vocabulary;
    buffer terms = {.ctx = ctx};
    for (size_t term = 0; term < vocabulary->count; term++) {
        buffer_format(&terms, "%0*x%0*x", BUCKET_DIGITS, vocabulary->buckets[term], IDF_DIGITS, vocabulary->idfs[term]);
        for (size_t k = 0; k < model->outputs; k++)
            buffer_format(&terms, "%0*x", COEFFICIENT_DIGITS,
                          (unsigned)(model->coefficients[term * model->outputs + k] - INT16_MIN));
    }
    json_t *stored = json_object(), *intercepts = json_array();
    for (size_t k = 0; k < model->outputs; k++)
        json_push(ctx, intercepts, json_real(model->intercepts[k]));
    json_put(ctx, stored, "version", json_integer(FORMAT_VERSION));
    json_put(ctx, stored, "intercepts", intercepts);
    json_put(ctx, stored, "unit", json_real(model->unit));
    json_put(ctx, stored, "terms", json_string(buffer_text(&terms)));
    buffer_free(&terms);
    return json_finished(ctx, stored);
}

static uint32_t take_digits(const char **at, size_t count) {
    uint32_t value = 0;
    for (const char *end = *at + count; *at < end; ++*at)
        value = value * 16 + (uint32_t)(is_digit(**at) ? **at - '0' : **at - 'a' + 10);
    return value;
}

static bool refuse(context *ctx, const char *key) {
    return fail(ctx, SNUG_BAD_INPUT, "the saved model of a text column is damaged, in its %s", key);
}

static bool read_terms(context *ctx, const json_t *stored, text_model *model) {
    const char *at = json_string_value(stored);
    const size_t length = json_string_length(stored), digits = term_digits(model->outputs);
    if (!at || strspn(at, "0123456789abcdef") != length || length % digits != 0)
        return refuse(ctx, "terms");
    vocabulary *vocabulary = &model->vocabulary;
    TRY(vocabulary_new(ctx, length / digits, vocabulary));
    TRY(allocate_coefficients(ctx, model));
    _Static_assert(NGRAM_BUCKETS == 1 << 4 * BUCKET_DIGITS, "any digits name a bucket");
    for (size_t term = 0; term < vocabulary->count; term++) {
        vocabulary->buckets[term] = take_digits(&at, BUCKET_DIGITS);
        vocabulary->idfs[term] = (uint8_t)take_digits(&at, IDF_DIGITS);
        if (vocabulary->idfs[term] == 0 || (term > 0 && vocabulary->buckets[term] <= vocabulary->buckets[term - 1]))
            return refuse(ctx, "terms");
        for (size_t k = 0; k < model->outputs; k++)
            model->coefficients[term * model->outputs + k] =
                (int16_t)((int32_t)take_digits(&at, COEFFICIENT_DIGITS) + INT16_MIN);
    }
    vocabulary_index(vocabulary);
    return true;
}

static bool read_model(context *ctx, const json_t *stored, text_model *model) {
    const json_t *intercepts = json_object_get(stored, "intercepts");
    if (json_number_at(stored, "version") != FORMAT_VERSION)
        return refuse(ctx, "version");
    if (json_array_size(intercepts) != model->outputs)
        return refuse(ctx, "intercepts");
    model->unit = json_number_at(stored, "unit");
    if (!(model->unit > 0 && model->unit <= FLT_MAX))
        return refuse(ctx, "unit");
    TRY(read_terms(ctx, json_object_get(stored, "terms"), model));
    for (size_t k = 0; k < model->outputs; k++) {
        if (!json_is_number(json_array_get(intercepts, k)))
            return refuse(ctx, "intercepts");
        model->intercepts[k] = json_number_value(json_array_get(intercepts, k));
    }
    return true;
}

text_model *text_model_from_json(context *ctx, const json_t *stored, size_t outputs) {
    text_model *model = allocate(ctx, 1, sizeof *model);
    if (!model)
        return NULL;
    model->outputs = outputs;
    if (read_model(ctx, stored, model))
        return model;
    text_model_free(model);
    return NULL;
}
