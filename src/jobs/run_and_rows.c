#include "jobs/run_and_rows.h"

#include "jobs/embedding.h"
#include "jobs/model.h"
#include "jobs/pricing.h"
#include "runs/run_folder.h"

bool session_open_run(const session *session, pipeline *opened, const pipeline **out) {
    const char *folder = setting_text(&session->settings, SET_RUN);
    *out = session->model ? &session->model->pipeline : opened;
    if (!session->model && !folder)
        return fail(session->ctx, SNUG_BAD_INPUT, "no run was given; name the folder that `snug train` saved");
    return session->model || pipeline_open(session->ctx, folder, opened);
}

bool refuse_overwriting_run(const session *session, setting_id id, const text_list *inputs, const pipeline *pipeline) {
    const char *path = setting_text(&session->settings, id), *folder = setting_text(&session->settings, SET_RUN);
    if (!path)
        return true;
    const char *name = path_name(path);
    const bool is_run_file = text_equal(name, "run.json") || run_has_file(pipeline->description, name);
    bool needed = is_run_file && path_same_file(path, path_join(folder ? folder : pipeline->name, name).text);
    for (size_t i = 0; !needed && i < inputs->count; i++)
        needed = path_same_file(path, inputs->items[i]) || path_same_file(path, path_join(inputs->items[i], name).text);
    if (needed)
        return fail(session->ctx, SNUG_BAD_INPUT,
                    "--%s %s would overwrite this job's input or part of its run; name another file",
                    setting_table[id].name, path);
    return true;
}

bool run_and_rows_read(session *session, bool is_labelled, run_and_rows *out) {
    context *ctx = session->ctx;
    const settings *settings = &session->settings;
    *out = (run_and_rows){.device.kernels = session->runtime.allowance.kernels};
    table_source source;
    TRY(session_refuse_gpu(session, format_phrase("`snug %s` runs on the CPU", session->job_name).text));
    TRY(session_use_threads(session));
    TRY(session_open_run(session, &out->opened, &out->pipeline));
    const pipeline *pipeline = out->pipeline;
    TRY(source_from_settings(ctx, settings, session->arrays, &source));
    TRY(refuse_overwriting_run(session, SET_OUT, source.paths, pipeline));
    TRY(refuse_overwriting_run(session, SET_REPORT, source.paths, pipeline));
    TRY(text_list_extend(ctx, &out->text_columns, setting_list(settings, SET_KEEP)));
    if (is_labelled && task_is_classification(pipeline->task))
        TRY(text_list_add(ctx, &out->text_columns, slice_of(pipeline->target.name)));
    TRY(input_source_make(ctx, &pipeline->input, &source, &out->text_columns, &out->source));
    TRY(prediction_input_read(ctx, pipeline, &out->source.source, &out->input));
    return session_embed_input(session, pipeline, &out->input);
}

void run_and_rows_free(run_and_rows *both) {
    prediction_input_free(&both->input);
    input_source_free(&both->source);
    text_list_free(&both->text_columns);
    pipeline_free(&both->opened);
}
