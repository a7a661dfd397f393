/* `snug predict`. */
#include "pipeline/predict.h"

#include "base/memory.h"
#include "jobs/csv_output.h"
#include "jobs/embedding.h"
#include "jobs/overwriting.h"
#include "jobs/run_and_rows.h"
#include "jobs/session.h"
#include "pipeline/quantiles.h"
#include "pipeline/streaming.h"
#include "present/prediction.h"

#include <math.h>
#include <stdlib.h>

/* A part's probabilities, with a blend's sums of them, take at most this share of the memory that is left. */
enum { PART_SHARE = 4, FEWEST_PART_ROWS = 64 };

/* The input and the kept columns are those of the current block, and the values are those of its current part. */
typedef struct prediction {
    session *session;
    const pipeline *pipeline; /* the program's open model, or else `opened` */
    pipeline opened;
    input_source source;
    prediction_input input;
    const column **kept; /* those that are copied to the output */
    size_t kept_count;
    double threshold; /* of --threshold; or NaN */
    range part;       /* of the input's rows */
    float *values;    /* [the part's rows, output_width] */
    quantile_levels levels;
    prediction_notes notes;
    size_t rows; /* of all the blocks so far */
    device_choice device;
    csv_writer csv; /* open once it has a context */
} prediction;

static bool find_threshold(context *ctx, const settings *settings, const pipeline *pipeline, double *out) {
    const char *text = setting_text(settings, SET_THRESHOLD);
    *out = NAN;
    if (!text)
        return true;
    if (!task_is_binary(pipeline->task))
        return fail(ctx, SNUG_BAD_INPUT, "--threshold needs a run with two classes, and %s has %s", pipeline->name,
                    pipeline->task.class_count ? format_count(pipeline->task.class_count).text : "none");
    if (text_equal(text, "best")) {
        *out = json_number_at(json_object_get(pipeline->description, "threshold"), "value");
        if (isnan(*out))
            return fail(ctx, SNUG_BAD_INPUT,
                        "%s has no best threshold; give a number, or train again with both classes in a validation set",
                        pipeline->name);
        return true;
    }
    char *end;
    *out = strtod(text, &end);
    if (*end || !(*out >= 0 && *out <= 1))
        return fail(ctx, SNUG_BAD_INPUT, "--threshold must be a probability from 0 to 1, or best, not \"%s\"", text);
    return true;
}

static bool find_levels(context *ctx, const settings *settings, const pipeline *pipeline, quantile_levels *out) {
    *out = pipeline->bands.levels;
    if (!setting_given(settings, SET_QUANTILES))
        return true;
    TRY(pipeline_need_bands(ctx, pipeline));
    return quantile_levels_read(ctx, settings, out);
}

static bool check_next(context *ctx, const settings *settings, const pipeline *pipeline) {
    if (!pipeline->timed || pipeline->input.image_column)
        return fail(ctx, SNUG_BAD_INPUT, "--next needs a run that was trained with --time, and without --image");
    if (setting_given(settings, SET_KEEP))
        return fail(ctx, SNUG_BAD_INPUT, "--next makes rows of its own, so there are no columns to --keep");
    return true;
}

static bool has_data(const session *session) {
    const settings *settings = &session->settings;
    return session->arrays || setting_given(settings, SET_DATA) || setting_given(settings, SET_DB_PATH);
}

static bool find_source(session *session, prediction *prediction) {
    context *ctx = session->ctx;
    const settings *settings = &session->settings;
    const pipeline *pipeline = prediction->pipeline;
    const bool next = setting_on(settings, SET_NEXT);
    table_source source = {.paths = setting_list(settings, SET_DATA)};
    if (next)
        TRY(check_next(ctx, settings, pipeline));
    else if (setting_given(settings, SET_HORIZON))
        notice(ctx, "--horizon says how many rows --next writes; rows in DATA are each forecast for their own step");
    if (has_data(session) || !next)
        TRY(source_from_settings(ctx, settings, session->arrays, &source));
    TRY(refuse_overwriting_run(session, SET_OUT, source.paths, pipeline));
    return input_source_make(ctx, &pipeline->input, &source, setting_list(settings, SET_KEEP), &prediction->source);
}

static bool read_whole(session *session, prediction *prediction) {
    context *ctx = session->ctx;
    const settings *settings = &session->settings;
    const pipeline *pipeline = prediction->pipeline;
    if (has_data(session))
        TRY(prediction_input_read(ctx, pipeline, &prediction->source.source, &prediction->input));
    TRY(session_embed_input(session, pipeline, &prediction->input));
    if (setting_on(settings, SET_NEXT))
        TRY(prediction_input_advance(ctx, pipeline, setting_size(settings, SET_HORIZON), &prediction->input));
    return true;
}

/* The entity and the time come first. */
static bool find_kept(context *ctx, const text_list *names, prediction *prediction) {
    const history_recipe *recipe = &prediction->pipeline->history.recipe;
    const table *rows = &prediction->input.rows;
    const column *entity = recipe->entity.name ? table_find(rows, recipe->entity.name) : NULL;
    const column *time = recipe->time.name ? table_find(rows, recipe->time.name) : NULL;
    prediction->kept_count = 0;
    TRY(resize(ctx, &prediction->kept, 2 + names->count, sizeof(column *)));
    if (entity)
        prediction->kept[prediction->kept_count++] = entity;
    if (time)
        prediction->kept[prediction->kept_count++] = time;
    for (size_t i = 0; i < names->count; i++) {
        const column *column = table_need(ctx, rows, names->items[i], "for --keep");
        if (!column)
            return false;
        if (column != entity && column != time)
            prediction->kept[prediction->kept_count++] = column;
    }
    return true;
}

/* Under `auto`, this is called again for the CPU if a GPU fails. */
static bool predict_on_device(context *ctx, const device_options *device, void *user) {
    prediction *prediction = user;
    prediction_notes notes;
    const bool ok =
        prediction_notes_copy(ctx, &prediction->notes, &notes) &&
        pipeline_predict_part(ctx, prediction->pipeline, &prediction->input, device, prediction->values, &notes);
    prediction_notes_free(ok ? &prediction->notes : &notes);
    if (ok)
        prediction->notes = notes;
    return ok;
}

static bool predict_rows(session *session, prediction *prediction, size_t expected_rows) {
    context *ctx = session->ctx;
    const pipeline *pipeline = prediction->pipeline;
    const learner *learner = pipeline->learner;
    const size_t rows = prediction->part.end - prediction->part.begin;
    TRY(resize(ctx, &prediction->values, rows * pipeline->task.output_width, sizeof(float)));
    prediction->input.quantiles.levels = &prediction->levels;
    if (prediction->levels.count > 0)
        TRY(resize(ctx, &prediction->input.quantiles.values, rows * prediction->levels.count, sizeof(float)));
    if (!learner->predict_on) {
        if (device_is_named(&session->settings) && !pipeline->embedder)
            return fail(ctx, SNUG_DOES_NOT_FIT,
                        "the device %s cannot be used: this model predicts only on the CPU; use --device cpu or auto",
                        setting_text(&session->settings, SET_DEVICE));
        return predict_on_device(ctx, &(device_options){.kernels = session->runtime.allowance.kernels}, prediction);
    }
    job_work work = {.usable = {true, true}, .preferred_index = -1};
    if (pipeline->member_count > 0) {
        const member *deciding = members_choose_device_by(pipeline->members, pipeline->member_count);
        work = learner->predicting_work(deciding->model, expected_rows, session->runtime.allowance.threads);
    }
    return session_compute(session, &work, predict_on_device, prediction, &prediction->device);
}

static bool describe_result(session *session, const prediction *prediction) {
    const device_choice *device = &prediction->device;
    const prediction_result result = {.run = setting_text(&session->settings, SET_RUN),
                                      .out = setting_text(&session->settings, SET_OUT),
                                      .pipeline = prediction->pipeline,
                                      .notes = &prediction->notes,
                                      .rows = prediction->rows,
                                      .levels = &prediction->levels,
                                      .threshold = prediction->threshold,
                                      .device = device->on_gpu ? gpu_id(&device->card) : format_phrase("cpu")};
    TRY(present_prediction(session->ctx, &result, presentation_of(session)));
    return session_seal(session);
}

static bool write_header(session *session, prediction *prediction) {
    csv_writer opened, *csv = &prediction->csv;
    TRY(csv_open(session, &opened));
    *csv = opened;
    for (size_t i = 0; i < prediction->kept_count; i++)
        csv_column_name(csv, prediction->kept[i]->name, prediction->kept[i]);
    csv_label_name(csv, "prediction", &prediction->pipeline->target.classes);
    csv_probability_names(csv, &prediction->pipeline->target.classes);
    csv_quantile_names(csv, &prediction->levels);
    return csv_end_row(csv);
}

static bool write_rows(prediction *prediction) {
    const text_list *classes = &prediction->pipeline->target.classes;
    const size_t levels = prediction->levels.count;
    csv_writer *csv = &prediction->csv;
    const float *values = prediction->values;
    const size_t width = prediction->pipeline->task.output_width;
    for (size_t row = prediction->part.begin; row < prediction->part.end; row++, values += width) {
        for (size_t i = 0; i < prediction->kept_count; i++)
            csv_text(csv, column_word(prediction->kept[i], row));
        if (isnan(prediction->threshold))
            csv_prediction(csv, &prediction->pipeline->target, values);
        else
            csv_prediction_at(csv, &prediction->pipeline->target, values, prediction->threshold);
        csv_probabilities(csv, classes, values);
        if (levels > 0)
            csv_quantiles(csv, &prediction->pipeline->target, prediction->input.quantiles.values + row * levels,
                          levels);
        TRY(csv_end_row(csv));
    }
    return true;
}

static bool keep_values(session *session, prediction *prediction) {
    const size_t rows = prediction->part.end - prediction->part.begin, width = prediction->pipeline->task.output_width;
    TRY(append_floats(session->ctx, &session->predictions, prediction->rows * width, &prediction->values,
                      rows * width));
    session->prediction_rows += rows;
    session->prediction_width = width;
    job_quantiles *kept = &session->quantiles;
    const size_t quantiles = rows * prediction->levels.count;
    TRY(append_floats(session->ctx, &kept->values, kept->count, &prediction->input.quantiles.values, quantiles));
    kept->count += quantiles;
    kept->offset = prediction->pipeline->target.offset;
    return true;
}

static bool add_offset(session *session, double offset) {
    if (offset == 0 || !session->predictions)
        return true;
    TRY(resize(session->ctx, &session->precise_predictions, session->prediction_rows, sizeof(double)));
    for (size_t row = 0; row < session->prediction_rows; row++) {
        session->precise_predictions[row] = offset + session->predictions[row];
        session->predictions[row] = (float)session->precise_predictions[row];
    }
    return true;
}

static bool predict_part(prediction *prediction, size_t expected_rows) {
    session *session = prediction->session;
    const bool writes = session->on_output || setting_given(&session->settings, SET_OUT);
    TRY(predict_rows(session, prediction, expected_rows));
    if (writes && !prediction->csv.ctx)
        TRY(write_header(session, prediction));
    if (writes)
        TRY(write_rows(prediction));
    if (!session->discards_predictions)
        TRY(keep_values(session, prediction));
    prediction->rows += prediction->part.end - prediction->part.begin;
    return true;
}

/* A reader sizes a block by its cells, and the probabilities of many classes can take far more than those. Values
 * that are handed back must all fit anyway. */
static size_t choose_part_rows(const context *ctx, const prediction *prediction) {
    const pipeline *pipeline = prediction->pipeline;
    if (!pipeline_is_rowwise(pipeline) || !task_is_multiclass(pipeline->task) ||
        !prediction->session->discards_predictions)
        return SIZE_MAX;
    const size_t row_bytes = pipeline->task.output_width * (sizeof(float) + sizeof(double));
    return size_max(FEWEST_PART_ROWS, memory_room_bytes(ctx) / PART_SHARE / row_bytes);
}

static bool predict_block(context *ctx, void *user, size_t expected_rows) {
    prediction *prediction = user;
    const size_t rows = prediction->input.rows.rows, most = choose_part_rows(ctx, prediction);
    TRY(find_kept(ctx, setting_list(&prediction->session->settings, SET_KEEP), prediction));
    size_t first = 0;
    do {
        prediction->part = (range){.begin = first, .end = first + size_min(most, rows - first)};
        prediction->input.part = most < rows ? prediction->part : (range){0};
        TRY(predict_part(prediction, expected_rows));
        first = prediction->part.end;
    } while (first < rows);
    return true;
}

static bool predict_input(session *session, prediction *prediction) {
    prediction->source.source.lends_numbers = pipeline_is_rowwise(prediction->pipeline);
    if (pipeline_is_rowwise(prediction->pipeline))
        return prediction_input_stream(session->ctx, prediction->pipeline, &prediction->source.source, predict_block,
                                       prediction, &prediction->input);
    TRY(read_whole(session, prediction));
    return predict_block(session->ctx, prediction, prediction->input.rows.rows);
}

static bool run_prediction(session *session, prediction *prediction) {
    TRY(session_use_threads(session));
    TRY(session_open_run(session, &prediction->opened, &prediction->pipeline));
    TRY(find_threshold(session->ctx, &session->settings, prediction->pipeline, &prediction->threshold));
    TRY(find_levels(session->ctx, &session->settings, prediction->pipeline, &prediction->levels));
    TRY(find_source(session, prediction));
    if (!predict_input(session, prediction))
        return fail_holding_rows(session->ctx, prediction->pipeline, &prediction->source.source);
    prediction_notes_mention(session->ctx, &prediction->notes);
    input_source_advise(session->ctx, &prediction->source, prediction->kept_count > 0);
    TRY(add_offset(session, prediction->pipeline->target.offset));
    return describe_result(session, prediction);
}

static bool predict_job(session *session) {
    prediction prediction = {.session = session};
    bool ok = run_prediction(session, &prediction);
    if (prediction.csv.ctx)
        ok = csv_close(&prediction.csv) && ok;
    prediction_notes_free(&prediction.notes);
    release(prediction.values);
    release(prediction.input.quantiles.values);
    release(prediction.kept);
    prediction_input_free(&prediction.input);
    input_source_free(&prediction.source);
    pipeline_free(&prediction.opened);
    return ok;
}

snug_status snug_predict(snug_job *job) {
    return job_run(job, "predict", predict_job);
}
