/* Opens a pipeline, from a run or from bytes, and makes those bytes. */
#include "pipeline/pipeline.h"

#include "bands/bands_json.h"
#include "base/memory.h"
#include "learners/learners.h"
#include "pipeline/ensemble.h"
#include "pipeline/entity_models.h"
#include "pipeline/history_file.h"
#include "pipeline/saved_backbone.h"

static const char DESCRIPTION_FILE[] = "run.json";

static bool is_ensemble(const pipeline *pipeline) {
    return run_has_file(pipeline->description, ENSEMBLE_FILE);
}

static bool need_entry(context *ctx, const char *name, const archive *archive, const char *file, slice *out) {
    *out = archive_find(ctx, archive, "", slice_of(file));
    if (!out->bytes)
        return fail(ctx, SNUG_BAD_INPUT, "%s is damaged: it lacks %s", name, file);
    return true;
}

/* Finds one of the run's files in the archive, or without one, reads it from the folder into `scratch`. */
static bool fetch_file(context *ctx, const pipeline *pipeline, const char *file, buffer *scratch, slice *out) {
    if (pipeline->archive.bytes.length > 0)
        return need_entry(ctx, pipeline->name, &pipeline->archive, file, out);
    buffer_clear(scratch);
    TRY(run_read_file(ctx, pipeline->name, pipeline->description, file, scratch));
    *out = buffer_slice(scratch);
    return true;
}

static bool blame_file(context *ctx, const pipeline *pipeline, const char *file) {
    return fail_within(ctx, format_phrase("cannot use %s", path_join(pipeline->name, file).text).text);
}

static phrase model_file(const pipeline *pipeline, size_t index) {
    const learner *learner = pipeline->members[index].learner;
    if (!is_ensemble(pipeline))
        return format_phrase("%s", learner->model_file);
    const phrase full = ensemble_full_file(index, learner);
    return run_has_file(pipeline->description, full.text) ? full : ensemble_model_file(index, learner);
}

bool pipeline_model_bytes(context *ctx, const pipeline *pipeline, size_t index, buffer *scratch, slice *out) {
    return fetch_file(ctx, pipeline, model_file(pipeline, index).text, scratch, out);
}

static bool check_saves_model(context *ctx, const pipeline *pipeline) {
    const char *job = json_text_at(pipeline->description, "job");
    if (!pipeline->learner && !is_ensemble(pipeline))
        return fail(ctx, SNUG_BAD_INPUT, "%s was trained by the engine \"%s\", which this snug lacks; use a newer snug",
                    pipeline->name, json_text_at(pipeline->description, "engine"));
    if (text_equal(job, "compare"))
        return fail(ctx, SNUG_BAD_INPUT,
                    "%s is a comparison, which saves no model; give the best settings to `snug train`", pipeline->name);
    if (text_equal(job, "backtest") && !pipeline->timed)
        return fail(ctx, SNUG_BAD_INPUT, "%s is a backtest that saved no model; run it again with --save-models",
                    pipeline->name);
    return true;
}

static bool read_forecast(context *ctx, const json_t *forecast, task_spec task, saved_history *out) {
    json_t *recipe = json_object_get(forecast, "recipe");
    if (!recipe)
        return fail(ctx, SNUG_BAD_INPUT, "its forecast has no recipe");
    TRY(history_recipe_read(ctx, json_incref(recipe), &out->recipe));
    TRY(resize(ctx, &out->prior, task.output_width, sizeof(double)));
    for (size_t i = 0; i < task.output_width; i++)
        out->prior[i] = json_number_value(json_array_get(json_object_get(forecast, "prior"), i));
    out->trained_until = json_number_at(forecast, "trained_until");
    out->usual_step = json_number_at(forecast, "usual_gap");
    const json_t *frequency = json_object_get(forecast, "frequency");
    if (frequency)
        TRY(frequency_from_json(ctx, frequency, &out->frequency));
    return true;
}

static bool read_only_member(context *ctx, pipeline *pipeline) {
    pipeline->members = allocate(ctx, 1, sizeof(member));
    if (!pipeline->members)
        return false;
    pipeline->member_count = 1;
    pipeline->members[0] = (member){.learner = pipeline->learner, .weight = 1};
    return schema_from_json(ctx, json_object_get(pipeline->description, "columns"), pipeline_reads_samples(pipeline),
                            &pipeline->members[0].schema);
}

static bool read_parts(context *ctx, pipeline *pipeline) {
    const json_t *description = pipeline->description;
    TRY(target_from_json(ctx, json_object_get(description, "target"), &pipeline->target));
    pipeline->task = task_of_target(&pipeline->target);
    pipeline->temperature = 1;
    TRY(input_format_read(ctx, description, &pipeline->target, &pipeline->input));
    if (!pipeline->timed && is_ensemble(pipeline))
        return true;
    if (!pipeline->timed) {
        TRY(read_only_member(ctx, pipeline));
        return input_format_add_schema(ctx, &pipeline->input, &pipeline->members[0].schema);
    }
    TRY(read_forecast(ctx, json_object_get(description, "forecast"), pipeline->task, &pipeline->history));
    if (!is_ensemble(pipeline) && run_has_file(description, pipeline->learner->model_file))
        TRY(read_only_member(ctx, pipeline));
    pipeline->has_entity_models = run_has_file(description, MODEL_STORE_FILE);
    return input_format_add_recipe(ctx, &pipeline->input, &pipeline->history.recipe);
}

/* Fills in all that run.json says, which leaves the models and the history's rows. */
static bool read_description(context *ctx, const char *name, pipeline *pipeline) {
    if (!pipeline->description)
        return false;
    pipeline->description_claim = memory_claim(ctx, json_bytes(pipeline->description));
    TRY(pipeline->description_claim);
    pipeline->name = copy_text(ctx, name);
    if (!pipeline->name)
        return false;
    pipeline->learner = engine_named(json_text_at(pipeline->description, "engine"));
    pipeline->timed = json_object_get(pipeline->description, "forecast") != NULL;
    TRY(check_saves_model(ctx, pipeline));
    if (!read_parts(ctx, pipeline))
        return fail_within(ctx, path_join(name, DESCRIPTION_FILE).text);
    return true;
}

/* Opens a run but for its models. */
static bool read_folder(context *ctx, const char *folder, pipeline *out) {
    *out = (pipeline){.description = run_read(ctx, folder)};
    TRY(read_description(ctx, folder, out));
    if (out->timed)
        TRY(history_file_read(ctx, folder, out->description, &out->history.recipe, &out->history.rows));
    return true;
}

static bool list_members(context *ctx, pipeline *pipeline, buffer *scratch) {
    slice text;
    TRY(fetch_file(ctx, pipeline, ENSEMBLE_FILE, scratch, &text));
    if (!ensemble_read(ctx, text, pipeline))
        return blame_file(ctx, pipeline, ENSEMBLE_FILE);
    pipeline->learner = members_choose_device_by(pipeline->members, pipeline->member_count)->learner;
    return true;
}

static bool load_schema(context *ctx, pipeline *pipeline, const char *file, buffer *scratch, schema *out) {
    slice text;
    TRY(fetch_file(ctx, pipeline, file, scratch, &text));
    json_t *columns = json_parse(ctx, file, text);
    const bool is_read = columns && schema_from_json(ctx, columns, pipeline_reads_samples(pipeline), out);
    json_decref(columns);
    if (!is_read)
        return blame_file(ctx, pipeline, file);
    return pipeline->timed || input_format_add_schema(ctx, &pipeline->input, out);
}

static bool load_schemas(context *ctx, pipeline *pipeline, buffer *scratch) {
    member *members = pipeline->members;
    for (size_t i = 0, schemas = 0; i < pipeline->member_count; i++) {
        if (members[i].borrows_schema)
            members[i].schema = members[i - 1].schema;
        else
            TRY(load_schema(ctx, pipeline, ensemble_schema_file(schemas++).text, scratch, &members[i].schema));
    }
    return true;
}

static bool is_needed(const input_format *format, const char *name) {
    for (size_t i = 0; i < format->needed.count; i++)
        if (text_equal(format->needed.items[i], name))
            return true;
    return false;
}

/* They may read a column that was of no use to the model on its own rows. */
static bool load_bands(context *ctx, pipeline *pipeline, buffer *scratch) {
    slice text;
    TRY(fetch_file(ctx, pipeline, BANDS_FILE, scratch, &text));
    if (!bands_read(ctx, text, &pipeline->bands))
        return blame_file(ctx, pipeline, BANDS_FILE);
    const schema *read = &pipeline->bands.schema;
    for (size_t i = 0; !pipeline->timed && i < read->column_count; i++)
        if (!is_needed(&pipeline->input, read->columns[i].name))
            TRY(input_format_add_schema(ctx, &pipeline->input,
                                        &(schema){.columns = &read->columns[i], .column_count = 1}));
    return true;
}

static bool load_backbone(context *ctx, pipeline *pipeline) {
    slice bytes = {0};
    if (pipeline->archive.bytes.length > 0)
        TRY(need_entry(ctx, pipeline->name, &pipeline->archive, BACKBONE_FILE, &bytes));
    return saved_backbone_load(ctx, bytes, pipeline);
}

static bool load_each_member(context *ctx, pipeline *pipeline, buffer *scratch) {
    if (pipeline->input.image_column && run_has_file(pipeline->description, BACKBONE_FILE))
        TRY(load_backbone(ctx, pipeline));
    if (is_ensemble(pipeline)) {
        TRY(list_members(ctx, pipeline, scratch));
        TRY(load_schemas(ctx, pipeline, scratch));
    }
    for (size_t i = 0; i < pipeline->member_count; i++) {
        const phrase file = model_file(pipeline, i);
        slice bytes;
        TRY(fetch_file(ctx, pipeline, file.text, scratch, &bytes));
        if (!member_load(ctx, pipeline->task, bytes, &pipeline->members[i]))
            return blame_file(ctx, pipeline, file.text);
    }
    return !run_has_file(pipeline->description, BANDS_FILE) || load_bands(ctx, pipeline, scratch);
}

static bool load_members(context *ctx, pipeline *pipeline) {
    buffer scratch = {.ctx = ctx};
    const bool ok = load_each_member(ctx, pipeline, &scratch);
    buffer_free(&scratch);
    return ok;
}

/* After a failure. No rows have been read, so the usual advice to give fewer would not help. */
static bool blame_model_size(context *ctx, const char *name) {
    memory_account *account = ctx->memory;
    if (atomic_load(&ctx->status) != SNUG_DOES_NOT_FIT || !atomic_load(&account->has_refused))
        return false;
    forget_failure(ctx);
    return fail(ctx, SNUG_DOES_NOT_FIT,
                "the model of %s needs more than the %s that may be used (%s); give it more memory, or train a "
                "smaller model",
                name, format_bytes(account->limit_bytes).text, account->limit_reason);
}

bool pipeline_open(context *ctx, const char *folder, pipeline *out) {
    if (read_folder(ctx, folder, out) && load_members(ctx, out))
        return true;
    return blame_model_size(ctx, folder);
}

static bool pack_file(context *ctx, const pipeline *pipeline, const char *file, buffer *scratch, buffer *out) {
    slice bytes;
    TRY(fetch_file(ctx, pipeline, file, scratch, &bytes));
    archive_add(out, "", slice_of(file), bytes);
    return true;
}

static bool pack_ensemble(context *ctx, pipeline *pipeline, buffer *scratch, buffer *out) {
    TRY(list_members(ctx, pipeline, scratch));
    TRY(pack_file(ctx, pipeline, ENSEMBLE_FILE, scratch, out));
    for (size_t i = 0, schemas = 0; i < pipeline->member_count; i++)
        if (!pipeline->members[i].borrows_schema)
            TRY(pack_file(ctx, pipeline, ensemble_schema_file(schemas++).text, scratch, out));
    return true;
}

static bool pack_entries(context *ctx, pipeline *pipeline, buffer *scratch, buffer *out) {
    archive_begin(out);
    TRY(json_write(scratch, pipeline->description, JSON_COMPACT));
    archive_add(out, "", slice_of(DESCRIPTION_FILE), buffer_slice(scratch));
    if (is_ensemble(pipeline))
        TRY(pack_ensemble(ctx, pipeline, scratch, out));
    for (size_t i = 0; i < pipeline->member_count; i++)
        TRY(pack_file(ctx, pipeline, model_file(pipeline, i).text, scratch, out));
    if (run_has_file(pipeline->description, BANDS_FILE))
        TRY(pack_file(ctx, pipeline, BANDS_FILE, scratch, out));
    if (run_has_file(pipeline->description, BACKBONE_FILE))
        TRY(pack_file(ctx, pipeline, BACKBONE_FILE, scratch, out));
    if (pipeline->timed)
        TRY(history_rows_pack(ctx, &pipeline->history.recipe, &pipeline->history.rows, out));
    if (pipeline->has_entity_models)
        TRY(entity_models_pack(ctx, pipeline, out));
    return archive_finish(out);
}

bool pipeline_pack(context *ctx, const char *folder, buffer *out) {
    pipeline pipeline;
    buffer scratch = {.ctx = ctx};
    const bool ok = read_folder(ctx, folder, &pipeline) && pack_entries(ctx, &pipeline, &scratch, out);
    buffer_free(&scratch);
    pipeline_free(&pipeline);
    return ok;
}

bool pipeline_open_bytes(context *ctx, const char *name, buffer bytes, pipeline *out) {
    slice entry;
    *out = (pipeline){0};
    TRY(archive_open(ctx, name, bytes, &out->archive));
    TRY(need_entry(ctx, name, &out->archive, DESCRIPTION_FILE, &entry));
    out->description_text = entry.bytes;
    out->description = json_parse(ctx, name, entry);
    const size_t version = json_size_at(out->description, "format_version");
    if (version > RUN_FORMAT_VERSION)
        return fail(ctx, SNUG_BAD_INPUT, "%s has format version %zu, and this snug reads up to %d; use a newer snug",
                    name, version, RUN_FORMAT_VERSION);
    TRY(read_description(ctx, name, out));
    if (out->has_entity_models)
        TRY(entity_cache_new(ctx, out));
    if (out->timed && !history_rows_unpack(ctx, &out->history.recipe, &out->archive, &out->history.rows))
        return fail_within(ctx, name);
    return load_members(ctx, out);
}

void pipeline_free(pipeline *pipeline) {
    for (size_t i = 0; i < pipeline->member_count; i++)
        member_free(&pipeline->members[i]);
    release(pipeline->members);
    bands_free(&pipeline->bands);
    saved_backbone_free(pipeline->embedder);
    history_recipe_free(&pipeline->history.recipe);
    table_free(&pipeline->history.rows);
    release(pipeline->history.prior);
    input_format_free(&pipeline->input);
    target_free(&pipeline->target);
    json_decref(pipeline->description);
    release(pipeline->description_claim);
    entity_cache_free(pipeline->entity_cache);
    archive_free(&pipeline->archive);
    release(pipeline->name);
}
