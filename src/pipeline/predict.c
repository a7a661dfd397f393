#include "pipeline/predict.h"

#include "base/assert.h"
#include "base/memory.h"
#include "base/pool.h"
#include "nets/backbone/embedder.h"
#include "pipeline/forecast.h"
#include "pipeline/next_rows.h"
#include "pipeline/quantiles.h"

enum { BLOCK_ROWS_A_THREAD = 4096, WORD_ROWS = 4 };

static bool add_embedded_images(context *ctx, const pipeline *pipeline, const table_source *source,
                                prediction_input *input) {
    const embedder *embedder = pipeline->embedder;
    input->embeddings = (embeddings){
        .columns = &pipeline->input.image_columns, .width = embedder->width, .images.framing = embedder->input.framing};
    TRY(embeddings_add(ctx, &input->embeddings, embedder->input.side, source, &input->rows));
    TRY(resize(ctx, &input->vectors, embeddings_bytes(&input->embeddings), 1));
    input->embeddings.vectors = input->vectors;
    return true;
}

bool prediction_input_read(context *ctx, const pipeline *pipeline, const table_source *source, prediction_input *out) {
    const input_format *format = &pipeline->input;
    *out = (prediction_input){0};
    TRY(table_read(ctx, source, &out->rows));
    if (pipeline->embedder)
        return add_embedded_images(ctx, pipeline, source, out);
    out->images.framing = format->framing;
    if (format->image_column)
        TRY(images_add(ctx, &out->images, format->image_size, source, &out->rows, format->image_columns.items[0]));
    return true;
}

bool prediction_input_embed(context *ctx, const pipeline *pipeline, const device_options *device,
                            prediction_input *input) {
    const image_set *images = &input->embeddings.images;
    if (!pipeline->embedder)
        return true;
    return embedder_run(ctx, pipeline->embedder, device, images, (range){0, images->paths.count}, input->vectors);
}

bool prediction_input_advance(context *ctx, const pipeline *pipeline, size_t steps, prediction_input *input) {
    ASSERT(pipeline->timed && !pipeline->input.image_column);
    return next_rows_make(ctx, &pipeline->history, steps, &input->rows, &input->history);
}

void prediction_input_free(prediction_input *input) {
    table_free(&input->rows);
    images_free(&input->images);
    embeddings_free(&input->embeddings);
    release(input->vectors);
    table_free(&input->history);
}

static json_t *copy_object(const json_t *object) {
    return object ? json_deep_copy(object) : json_object();
}

bool prediction_notes_copy(context *ctx, const prediction_notes *notes, prediction_notes *out) {
    *out = (prediction_notes){.unseen_categories = copy_object(notes->unseen_categories),
                              .first_unseen = copy_object(notes->first_unseen),
                              .blank_rows = notes->blank_rows};
    return (out->unseen_categories && out->first_unseen) || fail_memory(ctx);
}

/* Few enough rows that their features stay in the cache. But each column's words are matched again for every block. */
static size_t choose_block_rows(context *ctx, const table *rows) {
    size_t count = BLOCK_ROWS_A_THREAD * pool_size(ctx->pool);
    for (const column *column = rows->columns; column < rows->columns + rows->column_count; column++)
        count = size_max(count, WORD_ROWS * column->words.count);
    return count;
}

static bool predict_blocks(context *ctx, const pipeline *pipeline, member_request request, range part, float *out) {
    const size_t total = part.end > 0 ? part.end - part.begin : request.encoding.data->rows;
    const size_t most = choose_block_rows(ctx, request.encoding.data);
    if (part.end == 0 && (total <= most || (request.device && request.device->link) || request.observer))
        return members_predict(ctx, pipeline->members, pipeline->member_count, &request, out);
    row_set block = {0};
    request.encoding.rows = &block;
    bool ok = resize(ctx, &block.rows, size_min(most, total), sizeof *block.rows);
    for (size_t first = 0; ok && first < total; first += most) {
        block.count = size_min(most, total - first);
        for (size_t i = 0; i < block.count; i++)
            block.rows[i] = (uint32_t)(part.begin + first + i);
        ok = keep_going(ctx) && members_predict(ctx, pipeline->members, pipeline->member_count, &request,
                                                out + first * pipeline->task.output_width);
    }
    release(block.rows);
    return ok;
}

bool pipeline_predict_part(context *ctx, const pipeline *pipeline, const prediction_input *input,
                           const device_options *device, float *out, prediction_notes *notes) {
    const sample_source *images = pipeline->input.image_column && !pipeline->embedder ? &input->images.base : NULL;
    const embeddings *embeddings = pipeline->embedder ? &input->embeddings : NULL;
    if (pipeline->timed) {
        const forecast_request request = {.pipeline = pipeline,
                                          .history = input->history.rows ? &input->history : &pipeline->history.rows,
                                          .rows = &input->rows,
                                          .images = images,
                                          .embeddings = embeddings,
                                          .device = device,
                                          .quantiles = input->quantiles,
                                          .observer = input->observer};
        return forecast_rows(ctx, &request, out, notes);
    }
    const member_request request = {.task = pipeline->task,
                                    .temperature = pipeline->temperature,
                                    .encoding = {.data = &input->rows,
                                                 .unseen = notes->unseen_categories,
                                                 .first_unseen = notes->first_unseen,
                                                 .samples = images,
                                                 .embeddings = embeddings},
                                    .device = device,
                                    .blank_rows = pipeline->input.image_column ? NULL : &notes->blank_rows,
                                    .observer = input->observer};
    TRY(predict_blocks(ctx, pipeline, request, input->part, out));
    return !input->quantiles.values || quantiles_of_table(ctx, pipeline, &input->rows, out, input->quantiles);
}

void prediction_notes_mention(context *ctx, const prediction_notes *notes) {
    schema_mention_unseen(ctx, notes->unseen_categories, notes->first_unseen);
    if (notes->blank_rows.count > 0) /* such a row is often no row at all, but a line of units under the header */
        notice(ctx, "every feature is missing in %s; the first is %s",
               format_counted(notes->blank_rows.count, "row").text, notes->blank_rows.first.text);
}

bool pipeline_predict(context *ctx, const pipeline *pipeline, const prediction_input *input,
                      const device_options *device, float *out, prediction_notes *notes) {
    TRY(prediction_notes_copy(ctx, &(prediction_notes){0}, notes));
    TRY(pipeline_predict_part(ctx, pipeline, input, device, out, notes));
    prediction_notes_mention(ctx, notes);
    return true;
}
