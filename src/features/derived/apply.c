#include "features/derived/apply.h"

#include "base/assert.h"
#include "base/memory.h"
#include "base/pool.h"
#include "features/derived/derivation.h"

#include <string.h>

enum { CHUNK_ROWS = 256 };

typedef struct applier {
    const derived_encoding *request;
    size_t first;          /* of the derived columns */
    coded_column *sources; /* [first]; only statistics need the codes */
    uint32_t *places;      /* [rows]: each one's among the trained rows, or NO_ROW */
    dataset *out;
} applier;

static size_t table_row(const applier *applier, size_t index) {
    return applier->request->rows ? applier->request->rows->rows[index] : index;
}

/* Where a derived column's value goes, in the dataset's row `index`. */
static float *cell_of(const applier *applier, size_t index, size_t column) {
    return applier->out->features + (index + 1) * applier->out->shape.width - (applier->request->column_count - column);
}

static bool find_places(context *ctx, applier *applier) {
    const row_set trained = applier->request->trained;
    TRY(resize(ctx, &applier->places, applier->out->shape.rows, sizeof *applier->places));
    for (size_t i = 0, place = 0; i < applier->out->shape.rows; i++) {
        const size_t row = table_row(applier, i);
        ASSERT(trained.count == 0 || i == 0 || row > table_row(applier, i - 1));
        while (place < trained.count && trained.rows[place] < row)
            place++;
        applier->places[i] = place < trained.count && trained.rows[place] == row ? (uint32_t)place : NO_ROW;
    }
    return true;
}

static bool bind_source(context *ctx, const applier *applier, derivation_kind kind, size_t place) {
    const feature *feature = &applier->request->columns[place];
    coded_column *source = &applier->sources[place];
    column *column = table_need(ctx, applier->request->data, feature->name, "that the model needs");
    TRY(column);
    TRY(column_read_as(ctx, applier->request->data, column, feature->type, feature->form));
    source->cells = column;
    if (kind != DERIVE_STATISTICS || source->code_of_word)
        return true;
    return coded_column_make(ctx, column, &feature->categories, source);
}

/* Scores the rows that it was not trained on. */
static bool apply_text(context *ctx, const applier *applier, size_t column) {
    const derivation *derivation = applier->request->columns[column].derivation;
    const size_t width = derivation->width;
    size_t count = 0;
    for (size_t i = 0; i < applier->out->shape.rows; i++)
        count += applier->places[i] == NO_ROW;
    if (count == 0)
        return true;
    uint32_t *rows = allocate(ctx, count, sizeof *rows);
    float *margins = rows ? allocate(ctx, count, width * sizeof *margins) : NULL;
    for (size_t i = 0, at = 0; margins && i < applier->out->shape.rows; i++)
        if (applier->places[i] == NO_ROW)
            rows[at++] = (uint32_t)table_row(applier, i);
    const struct column *cells = applier->sources[derivation->sources[0]].cells;
    const bool ok = margins && text_model_predict(ctx, derivation->text, cells, rows, count, margins);
    for (size_t i = 0, at = 0; ok && i < applier->out->shape.rows; i++)
        if (applier->places[i] == NO_ROW)
            memcpy(cell_of(applier, i, column), margins + at++ * width, width * sizeof(float));
    release(margins);
    release(rows);
    return ok;
}

/* Sets `out` to the image column's place among the embeddings. */
static bool find_embedded(context *ctx, const embeddings *embeddings, const derivation *derivation, size_t *out) {
    *out = 0;
    if (!embeddings->vectors)
        return true;
    while (*out < embeddings->columns->count && !text_equal(embeddings->columns->items[*out], derivation->image_column))
        ++*out;
    if (*out == embeddings->columns->count || embeddings->width != derivation->image.width)
        return fail(ctx, SNUG_BAD_INPUT, "the features of \"%s\" do not suit the run's backbone",
                    derivation->image_column);
    return true;
}

/* Reduces the images of the rows that it was not trained on. */
static bool apply_image(context *ctx, const applier *applier, size_t column) {
    const derived_encoding *request = applier->request;
    const derivation *derivation = request->columns[column].derivation;
    const embeddings *embeddings = request->embeddings;
    if (!embeddings)
        return fail(ctx, SNUG_BAD_INPUT, "the features of \"%s\" need a backbone, and the run has none",
                    derivation->image_column);
    size_t place;
    TRY(find_embedded(ctx, embeddings, derivation, &place));
    double *margins = allocate(ctx, derivation->image.outputs, sizeof *margins);
    TRY(margins);
    for (size_t i = 0; i < applier->out->shape.rows; i++) {
        const size_t row = table_row(applier, i);
        const size_t image = request->first_image + (request->image_of_row ? request->image_of_row[row] : row);
        const float *vector = embeddings->vectors ? embedding_at(embeddings, image, place) : NULL;
        if (applier->places[i] == NO_ROW)
            image_model_apply(&derivation->image, vector, margins, cell_of(applier, i, column));
    }
    release(margins);
    return true;
}

static void fill_rows(const applier *applier, size_t column, range rows) {
    const derivation *derivation = applier->request->columns[column].derivation;
    statistics_key key = {.count = derivation->source_count};
    for (size_t i = 0; i < key.count; i++)
        key.columns[i] = &applier->sources[derivation->sources[i]];
    for (size_t i = rows.begin; i < rows.end; i++) {
        float *out = cell_of(applier, i, column);
        if (derivation->kind == DERIVE_DATE_PART)
            *out =
                date_part_of(applier->sources[derivation->sources[0]].cells, table_row(applier, i), derivation->part);
        else if (applier->places[i] != NO_ROW)
            memcpy(out, derivation->out_of_fold + applier->places[i] * derivation->width,
                   derivation->width * sizeof(float));
        else if (derivation->kind == DERIVE_STATISTICS)
            target_statistics_apply(&derivation->statistics, &key, table_row(applier, i), out);
    }
}

static void fill_chunk(void *argument, size_t chunk, size_t worker) {
    (void)worker;
    const applier *applier = argument;
    for (size_t column = applier->first; column < applier->request->column_count; column++)
        if (applier->request->columns[column].derivation)
            fill_rows(applier, column, range_chunk(applier->out->shape.rows, CHUNK_ROWS, chunk));
}

static bool apply_all(context *ctx, applier *applier) {
    TRY(find_places(ctx, applier));
    for (size_t column = applier->first; column < applier->request->column_count; column++) {
        const derivation *derivation = applier->request->columns[column].derivation;
        for (size_t i = 0; derivation && i < derivation->source_count; i++)
            TRY(bind_source(ctx, applier, derivation->kind, derivation->sources[i]));
        if (derivation && derivation->kind == DERIVE_TEXT)
            TRY(apply_text(ctx, applier, column));
        if (derivation && derivation->kind == DERIVE_IMAGE)
            TRY(apply_image(ctx, applier, column));
    }
    pool_run(ctx->pool, divide_up(applier->out->shape.rows, CHUNK_ROWS), fill_chunk, applier);
    return true;
}

bool derivations_apply(context *ctx, const derived_encoding *request, dataset *out) {
    applier applier = {.request = request, .first = request->column_count, .out = out};
    while (applier.first > 0 && request->columns[applier.first - 1].is_derived)
        applier.first--;
    if (applier.first == request->column_count)
        return true;
    applier.sources = allocate(ctx, applier.first, sizeof(coded_column));
    TRY(applier.sources);
    const bool ok = apply_all(ctx, &applier);
    for (size_t i = 0; i < applier.first; i++)
        release(applier.sources[i].code_of_word);
    release(applier.sources);
    release(applier.places);
    return ok;
}
