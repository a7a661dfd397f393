/* The model handle of snug.h. */
#include "jobs/model.h"

#include "base/float_text.h"
#include "jobs/handle.h"
#include "pipeline/predict.h"
#include "pipeline/quantiles.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A model is shared and constant, so its callers' errors cannot be kept in it. */
static _Thread_local char last_error[MESSAGE_BYTES];

static snug_status end_call(context *ctx) {
    memcpy(last_error, ctx->message, strlen(ctx->message) + 1);
    return (snug_status)atomic_load(&ctx->status);
}

static snug_status refuse(snug_status status, const char *message) {
    snprintf(last_error, sizeof last_error, "%s", message);
    return status;
}

const char *snug_model_error(void) {
    return last_error;
}

static bool allow_this_machine(context *ctx, settings *settings, allowance *out) {
    const system_info facts = machine_capture();
    machine machine;
    TRY(settings_resolve(ctx, &(entry_list){0}, settings));
    TRY(machine_describe(ctx, &facts, &machine));
    return plan_allowance(ctx, &machine, settings, out);
}

/* As a job with no flags would, so that both give the same bytes. */
static bool choose_kernels(context *ctx, device_options *out) {
    settings settings = {0};
    allowance allowance;
    const bool ok = allow_this_machine(ctx, &settings, &allowance);
    if (ok)
        out->kernels = allowance.kernels;
    settings_free(&settings);
    return ok;
}

/* From `folder`, or if that is NULL, from `given_bytes`. */
static bool load_model(snug_model *model, const char *folder, slice given_bytes) {
    context *ctx = &model->ctx;
    buffer bytes = {.ctx = ctx};
    if (folder)
        pipeline_pack(ctx, folder, &bytes);
    else
        buffer_add(&bytes, given_bytes.bytes, given_bytes.length);
    if (!succeeded(ctx)) {
        buffer_free(&bytes);
        return false;
    }
    TRY(pipeline_open_bytes(ctx, folder ? folder : "the saved model", bytes, &model->pipeline));
    if (model->pipeline.learner->predict_on || model->pipeline.embedder)
        TRY(choose_kernels(ctx, &model->device));
    return record_reader_make(ctx, &model->pipeline, &model->records);
}

static snug_status open_model(const char *folder, slice bytes, snug_model **out) {
    snug_model *model = calloc(1, sizeof *model);
    if (!model)
        return refuse(SNUG_DOES_NOT_FIT, "out of memory");
    model->ctx.memory = &model->memory;
    model->plain_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!model->plain_locale) {
        free(model);
        return refuse(SNUG_DOES_NOT_FIT, "out of memory");
    }
    locale_t caller_locale = uselocale(model->plain_locale);
    if (!load_model(model, folder,
                    bytes)) /* the first failure stands, so this only keeps a half-built model from use */
        record_failure(&model->ctx, SNUG_BAD_INPUT, "the saved model is incomplete");
    uselocale(caller_locale);
    const snug_status status = end_call(&model->ctx);
    if (status == SNUG_OK)
        *out = model;
    else
        snug_model_free(model);
    return status;
}

snug_status snug_model_open(const char *run, snug_model **out) {
    if (out)
        *out = NULL;
    if (!run || !out)
        return refuse(SNUG_BAD_INPUT, "snug_model_open needs a run's folder and a place for the model, not NULL");
    return open_model(run, (slice){0}, out);
}

snug_status snug_model_open_bytes(const void *bytes, size_t count, snug_model **out) {
    if (out)
        *out = NULL;
    if (!bytes || !out)
        return refuse(SNUG_BAD_INPUT, "snug_model_open_bytes needs bytes and a place for the model, not NULL");
    return open_model(NULL, (slice){bytes, count}, out);
}

void snug_model_free(snug_model *model) {
    if (!model)
        return;
    record_reader_free(&model->records);
    pipeline_free(&model->pipeline);
    freelocale(model->plain_locale);
    free(model);
}

const void *snug_model_bytes(const snug_model *model, size_t *count) {
    if (count)
        *count = model ? model->pipeline.archive.bytes.length : 0;
    return model ? model->pipeline.archive.bytes.bytes : NULL;
}

const char *snug_model_json(const snug_model *model) {
    return model ? model->pipeline.description_text : "{}";
}

size_t snug_model_width(const snug_model *model) {
    return model ? model->pipeline.task.output_width : 0;
}

size_t snug_model_quantiles(const snug_model *model, const double **levels) {
    if (levels)
        *levels = model ? model->pipeline.bands.levels.values : NULL;
    return model ? model->pipeline.bands.levels.count : 0;
}

static const char *item_at(const text_list *list, size_t index) {
    return index < list->count ? list->items[index] : NULL;
}

const char *snug_model_class(const snug_model *model, size_t index) {
    return model ? item_at(&model->pipeline.target.classes, index) : NULL;
}

const char *snug_model_column(const snug_model *model, size_t index) {
    return model ? item_at(&model->pipeline.input.needed, index) : NULL;
}

void snug_job_use_model(snug_job *job, const snug_model *model) {
    if (job)
        job->model = model;
}

/* One call of snug_model_predict. */
typedef struct model_call {
    const snug_model *model;
    locale_t caller_locale;
    snug_notice_callback *on_notice;
    void *user;
    records given;
    array_list arrays; /* which borrow the caller's values */
    input_source source;
    prediction_input input;
    prediction_notes notes;
    float *quantiles; /* [rows, levels], if they are wanted */
} model_call;

static void pass_notice(void *user, const char *text) {
    const model_call *call = user;
    uselocale(call->caller_locale);
    call->on_notice(call->user, text);
    uselocale(call->model->plain_locale);
}

static bool check_column(context *ctx, const snug_column *columns, size_t index) {
    const snug_column *column = &columns[index];
    if (!column->name || !*column->name || strlen(column->name) >= sizeof(phrase))
        return fail(ctx, SNUG_BAD_INPUT, "columns[%zu] needs a name of 1 to %zu bytes", index, sizeof(phrase) - 1);
    if (!column->values || (unsigned)column->type > SNUG_SECONDS)
        return fail(ctx, SNUG_BAD_INPUT, "the column \"%s\" needs values, and a snug_value_type for them",
                    column->name);
    return true;
}

static bool borrow_columns(context *ctx, const snug_column *columns, size_t count, size_t rows, array_list *out) {
    if (!columns || count == 0)
        return fail(ctx, SNUG_BAD_INPUT, "snug_model_predict was given no columns");
    TRY(resize(ctx, &out->items, count, sizeof(array_column)));
    for (size_t i = 0; i < count; i++) {
        TRY(check_column(ctx, columns, i));
        out->items[out->count++] = (array_column){.name = format_phrase("%s", columns[i].name),
                                                  .type = columns[i].type,
                                                  .values = columns[i].values,
                                                  .rows = rows,
                                                  .stride = size_max(1, columns[i].stride)};
    }
    return true;
}

/* The caller's room for predictions. */
typedef struct output_buffer {
    snug_value_type type;
    void *values;
    size_t capacity;
    bool takes_quantiles; /* in place of the predictions */
} output_buffer;

static bool check_room(context *ctx, size_t rows, size_t width, output_buffer out) {
    if (rows > INT32_MAX)
        return fail(ctx, SNUG_BAD_INPUT, "snug_model_predict takes at most 2,147,483,647 rows a call");
    if (!out.values || out.capacity / width < rows)
        return fail(ctx, SNUG_BAD_INPUT,
                    "the predictions need room for %zu %s (%zu for each of %s), and the buffer has %zu", rows * width,
                    out.type == SNUG_DOUBLE ? "doubles" : "floats", width, format_counted(rows, "row").text,
                    out.values ? out.capacity : 0);
    return true;
}

static bool predict_columns(context *ctx, model_call *call, float *out) {
    const pipeline *pipeline = &call->model->pipeline;
    const size_t rows = call->given.rows;
    if (!call->quantiles && records_predict(ctx, &call->model->records, call->given, &call->model->device, out))
        return true;
    TRY(succeeded(ctx));
    TRY(borrow_columns(ctx, call->given.columns, call->given.column_count, rows, &call->arrays));
    const table_source source = {
        .paths = &(text_list){0}, .arrays = &call->arrays, .lends_numbers = pipeline_is_rowwise(pipeline)};
    TRY(input_source_make(ctx, &pipeline->input, &source, NULL, &call->source));
    TRY(prediction_input_read(ctx, pipeline, &call->source.source, &call->input));
    if (call->input.rows.rows != rows)
        return fail(ctx, SNUG_BAD_INPUT,
                    "the run's query turns %s into %zu, which do not match the buffer; use snug_predict",
                    format_counted(rows, "row").text, call->input.rows.rows);
    input_source_advise(ctx, &call->source, false);
    TRY(prediction_input_embed(ctx, pipeline, &call->model->device, &call->input));
    call->input.quantiles = (quantile_output){.levels = &pipeline->bands.levels, .values = call->quantiles};
    return pipeline_predict(ctx, pipeline, &call->input, &call->model->device, out, &call->notes);
}

static bool predict_floats(context *ctx, model_call *call, size_t rows, float *out) {
    const double offset = call->model->pipeline.target.offset;
    TRY(predict_columns(ctx, call, out));
    if (offset == 0)
        return true;
    for (size_t row = 0; row < rows; row++)
        out[row] = (float)(offset + out[row]);
    notice(ctx, "the target lies near %s, where floats round its predictions; use snug_model_predict_double",
           format_exact(offset).text);
    return true;
}

static bool predict_doubles(context *ctx, model_call *call, size_t rows, double *out) {
    const pipeline *pipeline = &call->model->pipeline;
    const size_t count = rows * pipeline->task.output_width;
    float few[MOST_RECORD_VALUES], *values = count <= MOST_RECORD_VALUES ? few : allocate(ctx, count, sizeof *values);
    const bool ok = values && predict_columns(ctx, call, values);
    for (size_t i = 0; ok && i < count; i++)
        out[i] = pipeline->target.offset + values[i];
    if (values != few)
        release(values);
    return ok;
}

static bool predict_quantiles(context *ctx, model_call *call, size_t rows, double *out) {
    const pipeline *pipeline = &call->model->pipeline;
    const size_t count = rows * pipeline->bands.levels.count;
    float *values = allocate(ctx, rows + count, sizeof *values);
    TRY(values);
    call->quantiles = values + rows;
    const bool ok = predict_columns(ctx, call, values);
    for (size_t i = 0; ok && i < count; i++)
        out[i] = pipeline->target.offset + call->quantiles[i];
    release(values);
    return ok;
}

static snug_status run_call(model_call *call, const snug_column *columns, size_t column_count, size_t rows,
                            output_buffer out) {
    const snug_model *model = call->model;
    if (!model)
        return refuse(SNUG_BAD_INPUT, "snug_model_predict needs a model, not NULL");
    memory_account memory = {0};
    context ctx = {.memory = &memory, .on_notice = call->on_notice ? pass_notice : NULL, .notice_user = call};
    if (out.takes_quantiles && !pipeline_need_bands(&ctx, &model->pipeline))
        return end_call(&ctx);
    const size_t width = out.takes_quantiles ? model->pipeline.bands.levels.count : model->pipeline.task.output_width;
    if (rows == 0 || !check_room(&ctx, rows, width, out))
        return end_call(&ctx);
    call->caller_locale = uselocale(model->plain_locale);
    call->given = (records){.columns = columns, .column_count = column_count, .rows = rows};
    if (out.takes_quantiles)
        predict_quantiles(&ctx, call, rows, out.values);
    else if (out.type == SNUG_DOUBLE)
        predict_doubles(&ctx, call, rows, out.values);
    else
        predict_floats(&ctx, call, rows, out.values);
    uselocale(call->caller_locale);
    prediction_notes_free(&call->notes);
    prediction_input_free(&call->input);
    input_source_free(&call->source);
    arrays_free(&call->arrays);
    return end_call(&ctx);
}

snug_status snug_model_predict(const snug_model *model, const snug_column *columns, size_t column_count, size_t rows,
                               float *out, size_t capacity, snug_notice_callback *on_notice, void *user) {
    model_call call = {.model = model, .on_notice = on_notice, .user = user};
    return run_call(&call, columns, column_count, rows,
                    (output_buffer){.type = SNUG_FLOAT, .values = out, .capacity = capacity});
}

snug_status snug_model_predict_double(const snug_model *model, const snug_column *columns, size_t column_count,
                                      size_t rows, double *out, size_t capacity, snug_notice_callback *on_notice,
                                      void *user) {
    model_call call = {.model = model, .on_notice = on_notice, .user = user};
    return run_call(&call, columns, column_count, rows,
                    (output_buffer){.type = SNUG_DOUBLE, .values = out, .capacity = capacity});
}

snug_status snug_model_predict_quantiles(const snug_model *model, const snug_column *columns, size_t column_count,
                                         size_t rows, double *out, size_t capacity, snug_notice_callback *on_notice,
                                         void *user) {
    model_call call = {.model = model, .on_notice = on_notice, .user = user};
    return run_call(&call, columns, column_count, rows,
                    (output_buffer){.type = SNUG_DOUBLE, .values = out, .capacity = capacity, .takes_quantiles = true});
}
