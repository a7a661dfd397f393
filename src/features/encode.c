/* Turns a table's rows into a dataset, by a schema. */
#include "base/memory.h"
#include "base/pool.h"
#include "features/derived/apply.h"
#include "features/schema.h"
#include "table/arrays.h"
#include "table/categories.h"
#include "table/cell.h"

#include <math.h>
#include <stdio.h>

enum { CHUNK_ROWS = 256 };

/* One feature, joined to the column that feeds it. */
typedef struct binding {
    const feature *feature;
    const column *cells;
    float *code_of_word; /* [cells->words.count], for categories */
} binding;

typedef struct encoder {
    const encoding *request;
    binding *bindings; /* [count]: those that are not derived */
    size_t count;
    dataset *out;
} encoder;

static size_t table_row(const encoding *request, size_t index) {
    return request->rows ? request->rows->rows[index] : index;
}

/* Reads a program's own array where it lies. */
static void encode_lent(const encoder *encoder, const binding *from, range rows, float *out) {
    const array_column array = {
        .type = from->cells->lent->type, .values = from->cells->lent->values, .stride = from->cells->lent->stride};
    const feature scale = {.offset = from->feature->offset, .exponent = from->feature->exponent};
    const uint32_t *listed = encoder->request->rows ? encoder->request->rows->rows : NULL;
    const size_t width = encoder->out->shape.width;
    for (size_t i = rows.begin; i < rows.end; i++)
        out[i * width] = feature_scale(&scale, array_number(&array, listed ? listed[i] : i));
}

static void encode_chunk(void *argument, size_t chunk, size_t worker) {
    (void)worker;
    const encoder *encoder = argument;
    const size_t width = encoder->out->shape.width;
    range rows = range_chunk(encoder->out->shape.rows, CHUNK_ROWS, chunk);
    for (size_t position = 0; position < encoder->count; position++) {
        const binding *from = &encoder->bindings[position];
        float *out = encoder->out->features + position;
        if (from->cells->lent) {
            encode_lent(encoder, from, rows, out);
            continue;
        }
        for (size_t i = rows.begin; i < rows.end; i++) {
            size_t row = table_row(encoder->request, i);
            if (from->code_of_word)
                out[i * width] = from->code_of_word[from->cells->codes[row]];
            else if (from->feature->levels)
                out[i * width] = feature_rank(from->feature, from->cells->numbers[row]);
            else
                out[i * width] = feature_scale(from->feature, from->cells->numbers[row]);
        }
    }
}

static void mention_unseen(context *ctx, const char *name, size_t count, const char *first) {
    notice(ctx, "\"%s\" has a category that the model does not know in %s, read as missing; the first is %s", name,
           format_counted(count, "row").text, first);
}

static bool count_unseen(context *ctx, const encoding *request, const binding *bound, size_t rows) {
    size_t count = 0, example = 0;
    for (size_t i = rows; i-- > 0;) {
        size_t row = table_row(request, i);
        if (isnan(bound->code_of_word[bound->cells->codes[row]]) &&
            !cell_is_missing(column_category_key(bound->cells, row), false, NULL)) {
            count++;
            example = row;
        }
    }
    if (count == 0)
        return true;
    const char *name = bound->feature->name;
    char first[MESSAGE_BYTES];
    snprintf(first, sizeof first, "\"%.60s\" at %s", column_word(bound->cells, example).bytes,
             table_place(request->data, example).text);
    text_make_printable(first);
    if (!request->first_unseen)
        mention_unseen(ctx, name, count, first);
    else if (json_object_get(request->first_unseen, name))
        count += json_size_at(request->unseen, name);
    else
        TRY(json_put(ctx, request->first_unseen, name, json_string(first)));
    return json_put(ctx, request->unseen, name, json_from_size(count));
}

void schema_mention_unseen(context *ctx, const json_t *unseen, json_t *first_unseen) {
    const char *name;
    const json_t *first;
    json_object_foreach(first_unseen, name, first) {
        mention_unseen(ctx, name, json_size_at(unseen, name), json_string_value(first));
    }
}

static bool bind_feature(context *ctx, const encoding *request, const feature *feature, size_t rows, binding *out) {
    column *column = table_need(ctx, request->data, feature->name, "that the model needs");
    if (!column)
        return false;
    if (!column->lent || feature->type != COLUMN_NUMBER || feature->levels || feature->is_source)
        TRY(column_read_as(ctx, request->data, column, feature->type, feature->form));
    *out = (binding){.feature = feature, .cells = column, .code_of_word = NULL};
    if (feature->type != COLUMN_CATEGORY)
        return true;
    TRY(resize(ctx, &out->code_of_word, column->words.count, sizeof(float)));
    category_matcher matcher = {.known = &feature->categories};
    for (size_t word = 0; word < column->words.count; word++) {
        int32_t code = column->category_of_word[word];
        if (code != NO_WORD)
            code = category_match(ctx, &matcher, dictionary_word(&column->categories, (size_t)code));
        out->code_of_word[word] = code == NO_WORD ? NAN : (float)code;
    }
    category_matcher_free(&matcher);
    TRY(succeeded(ctx));
    return !request->unseen || count_unseen(ctx, request, out, rows);
}

static bool gather(context *ctx, const encoding *request, const float *values, size_t rows, float **out) {
    if (values && !resize(ctx, out, rows, sizeof(float)))
        return false;
    for (size_t i = 0; values && i < rows; i++)
        (*out)[i] = values[table_row(request, i)];
    return true;
}

static bool attach_samples(context *ctx, const encoding *request, dataset *out) {
    out->samples = request->samples;
    out->shape.sample = request->samples->shape;
    TRY(resize(ctx, &out->sample_indices, out->shape.rows, sizeof(uint32_t)));
    for (size_t i = 0; i < out->shape.rows; i++) {
        const size_t row = table_row(request, i);
        const bool is_mapped = request->image_of_row && request->samples->shape.side;
        out->sample_indices[i] = (uint32_t)(request->first_sample + (is_mapped ? request->image_of_row[row] : row));
    }
    return true;
}

static bool attach_history(context *ctx, const encoding *request, dataset *out) {
    out->history = request->history;
    TRY(resize(ctx, &out->history_rows, out->shape.rows, sizeof(uint32_t)));
    for (size_t i = 0; i < out->shape.rows; i++)
        out->history_rows[i] = (uint32_t)table_row(request, i);
    return true;
}

static bool add_derived(context *ctx, const encoding *request, dataset *out) {
    const schema *schema = request->schema;
    const derived_encoding derived = {.columns = schema->columns,
                                      .column_count = schema->column_count,
                                      .data = request->data,
                                      .rows = request->rows,
                                      .embeddings = request->embeddings,
                                      .first_image = request->first_sample,
                                      .image_of_row = request->image_of_row,
                                      .trained = request->data == schema->trained_on ? schema->trained : (row_set){0}};
    return derivations_apply(ctx, &derived, out);
}

bool schema_encode(context *ctx, const encoding *request, dataset *out) {
    const schema *schema = request->schema;
    const outcomes *outcomes = request->outcomes;
    size_t rows = request->rows ? request->rows->count : request->data->rows;
    *out = (dataset){.shape = schema_shape(schema, rows, request->class_count, outcomes && outcomes->weights)};
    encoder encoder = {.request = request, .bindings = allocate(ctx, schema->width, sizeof(binding)), .out = out};
    bool ok = encoder.bindings && (!request->samples || attach_samples(ctx, request, out));
    if (ok && request->history)
        ok = attach_history(ctx, request, out);
    for (size_t i = 0; ok && i < schema->column_count; i++)
        if (!schema->columns[i].left_out && !schema->columns[i].is_derived)
            ok = bind_feature(ctx, request, &schema->columns[i], rows, &encoder.bindings[encoder.count++]);
    ok = ok && resize(ctx, &out->features, rows * schema->width, sizeof(float));
    if (ok && outcomes)
        ok = gather(ctx, request, outcomes->labels, rows, &out->labels);
    if (ok && outcomes)
        ok = gather(ctx, request, outcomes->weights, rows, &out->weights);
    if (ok)
        pool_run(ctx->pool, divide_up(rows, CHUNK_ROWS), encode_chunk, &encoder);
    if (ok)
        ok = add_derived(ctx, request, out);
    for (size_t i = 0; encoder.bindings && i < schema->width; i++)
        release(encoder.bindings[i].code_of_word);
    release(encoder.bindings);
    return ok;
}
