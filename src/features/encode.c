/* Turns a table's rows into a dataset, by a schema. */
#include "base/assert.h"
#include "base/memory.h"
#include "base/pool.h"
#include "features/derived/apply.h"
#include "features/schema.h"
#include "table/arrays.h"
#include "table/categories.h"
#include "table/cell.h"
#include "table/on_disk.h"

#include <math.h>
#include <stdio.h>

/* A table on disk is taken in longer chunks, as each costs a system call a column, and is rested after this many rows.
 */
enum { CHUNK_ROWS = 256, DISK_CHUNK_ROWS = 4096, RESIDENT_ROWS = 1 << 15 };

/* One feature, joined to the column that feeds it. */
typedef struct binding {
    const feature *feature;
    const column *cells;
    float *code_of_word; /* [cells->words.count], for categories */
} binding;

typedef struct encoder {
    row_encoder base;
    const uint32_t *listed; /* the table's rows; or NULL for all */
    bool is_on_disk, rests_list;
    binding *bindings; /* [count]: those that are not derived */
    size_t count;
} encoder;

static size_t table_row(const encoding *request, size_t index) {
    return request->rows ? request->rows->rows[index] : index;
}

static size_t listed_row(const uint32_t *listed, size_t index) {
    return listed ? listed[index] : index;
}

/* Reads a program's own array where it lies. */
static void encode_lent(const binding *from, const uint32_t *listed, range rows, size_t stride, float *out) {
    const array_column array = {
        .type = from->cells->lent->type, .values = from->cells->lent->values, .stride = from->cells->lent->stride};
    const feature scale = {.offset = from->feature->offset, .exponent = from->feature->exponent};
    for (size_t i = rows.begin; i < rows.end; i++, out += stride)
        *out = feature_scale(&scale, array_number(&array, listed_row(listed, i)));
}

static void encode_feature(const binding *from, const uint32_t *listed, range rows, size_t stride, float *out) {
    const feature scale = {.offset = from->feature->offset, .exponent = from->feature->exponent};
    const double *numbers = from->cells->numbers;
    if (from->cells->lent)
        encode_lent(from, listed, rows, stride, out);
    else if (from->code_of_word)
        for (size_t i = rows.begin; i < rows.end; i++, out += stride)
            *out = from->code_of_word[from->cells->codes[listed_row(listed, i)]];
    else if (from->feature->levels)
        for (size_t i = rows.begin; i < rows.end; i++, out += stride)
            *out = feature_rank(from->feature, numbers[listed_row(listed, i)]);
    else
        for (size_t i = rows.begin; i < rows.end; i++, out += stride)
            *out = feature_scale(&scale, numbers[listed_row(listed, i)]);
}

/* The first of those rows that lie close enough together in a table on disk. */
static range first_resident(const encoder *encoder, range rows) {
    size_t count = size_min(rows.end - rows.begin, RESIDENT_ROWS);
    const size_t first = listed_row(encoder->listed, rows.begin);
    while (count > 1 && listed_row(encoder->listed, rows.begin + count - 1) - first > RESIDENT_ROWS)
        count = count * 3 / 4;
    return (range){rows.begin, rows.begin + count};
}

static void encode_rows(const row_encoder *base, range rows, range features, size_t stride, float *out) {
    const encoder *encoder = (const struct encoder *)base;
    while (rows.begin < rows.end) {
        const range some = encoder->is_on_disk ? first_resident(encoder, rows) : rows;
        for (size_t i = features.begin; i < features.end; i++) {
            const binding *from = &encoder->bindings[i];
            encode_feature(from, encoder->listed, some, stride, out + i - features.begin);
            if (!encoder->is_on_disk)
                continue;
            block_rest(from->code_of_word ? (const void *)from->cells->codes : from->cells->numbers);
            block_rest(from->code_of_word);
        }
        if (encoder->rests_list)
            block_rest(encoder->listed);
        out += (some.end - some.begin) * stride;
        rows.begin = some.end;
    }
}

static void free_encoder(row_encoder *base) {
    encoder *encoder = (struct encoder *)base;
    for (size_t i = 0; i < encoder->count; i++)
        release(encoder->bindings[i].code_of_word);
    release(encoder->bindings);
    release(encoder);
}

typedef struct chunks {
    const encoder *encoder;
    size_t rows;
    dataset *out;
} chunks;

static void encode_chunk(void *argument, size_t chunk, size_t worker) {
    (void)worker;
    const chunks *chunks = argument;
    const size_t width = chunks->out->shape.width;
    const range rows = range_chunk(chunks->out->shape.rows, chunks->rows, chunk);
    encode_rows(&chunks->encoder->base, rows, (range){0, chunks->encoder->count}, width,
                chunks->out->features + rows.begin * width);
}

static void mention_unseen(context *ctx, const char *name, size_t count, const char *first) {
    notice(ctx, "\"%s\" has a category that the model does not know in %s, read as missing; the first is %s", name,
           format_counted(count, "row").text, first);
}

static bool count_unseen(context *ctx, const encoding *request, const binding *bound, size_t rows) {
    size_t count = 0, example = 0;
    for (size_t i = rows; i-- > 0;) {
        column_step(bound->cells, i, bound->code_of_word, NULL);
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
    out->code_of_word = allocate_spilled(ctx, column->words.count, sizeof(float));
    TRY(out->code_of_word);
    category_matcher matcher = {.known = &feature->categories};
    for (size_t word = 0; word < column->words.count; word++) {
        column_step(column, word, out->code_of_word, NULL);
        int32_t code = column->category_of_word[word];
        if (code != NO_WORD)
            code = category_match(ctx, &matcher, dictionary_word(&column->categories, (size_t)code));
        out->code_of_word[word] = code == NO_WORD ? NAN : (float)code;
    }
    category_matcher_free(&matcher);
    TRY(succeeded(ctx));
    if (request->unseen)
        TRY(count_unseen(ctx, request, out, rows));
    column_rest(column);
    block_rest(out->code_of_word);
    return true;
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

static bool bind_features(context *ctx, const encoding *request, encoder *out) {
    const schema *schema = request->schema;
    out->bindings = allocate(ctx, schema->width, sizeof(binding));
    TRY(out->bindings);
    for (size_t i = 0; i < schema->column_count; i++)
        if (!schema->columns[i].left_out && !schema->columns[i].is_derived)
            TRY(bind_feature(ctx, request, &schema->columns[i], out->base.rows, &out->bindings[out->count++]));
    return true;
}

/* All but the features. */
static bool describe_rows(context *ctx, const encoding *request, dataset *out) {
    if (request->samples)
        TRY(attach_samples(ctx, request, out));
    if (request->history)
        TRY(attach_history(ctx, request, out));
    if (!request->outcomes)
        return true;
    TRY(gather(ctx, request, request->outcomes->labels, out->shape.rows, &out->labels));
    return gather(ctx, request, request->outcomes->weights, out->shape.rows, &out->weights);
}

static bool encode_all(context *ctx, const encoding *request, const encoder *encoder, dataset *out) {
    TRY(resize(ctx, &out->features, out->shape.rows * out->shape.width, sizeof(float)));
    chunks chunks = {.encoder = encoder, .rows = encoder->is_on_disk ? DISK_CHUNK_ROWS : CHUNK_ROWS, .out = out};
    pool_run(ctx->pool, divide_up(out->shape.rows, chunks.rows), encode_chunk, &chunks);
    return add_derived(ctx, request, out);
}

bool schema_encode(context *ctx, const encoding *request, dataset *out) {
    const outcomes *outcomes = request->outcomes;
    const size_t rows = request->rows ? request->rows->count : request->data->rows;
    *out = (dataset){.shape = schema_shape(request->schema, rows, request->class_count, outcomes && outcomes->weights)};
    encoder *encoder = allocate(ctx, 1, sizeof *encoder);
    TRY(encoder);
    *encoder = (struct encoder){.base = {.encode = encode_rows, .free = free_encoder, .rows = rows},
                                .listed = request->rows ? request->rows->rows : NULL,
                                .is_on_disk = table_is_on_disk(request->data),
                                .rests_list = request->is_deferred};
    bool ok = bind_features(ctx, request, encoder) && describe_rows(ctx, request, out);
    if (ok && request->is_deferred) {
        ASSERT(encoder->count == out->shape.width);
        out->shape.is_deferred = true;
        out->encoder = &encoder->base;
        return true;
    }
    ok = ok && encode_all(ctx, request, encoder, out);
    free_encoder(&encoder->base);
    return ok;
}
