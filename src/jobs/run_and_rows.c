#include "jobs/run_and_rows.h"

#include "base/memory.h"
#include "jobs/embedding.h"
#include "jobs/model.h"
#include "jobs/overwriting.h"
#include "jobs/pricing.h"
#include "table/read.h"

#include <string.h>

bool session_open_run(const session *session, pipeline *opened, const pipeline **out) {
    const char *folder = setting_text(&session->settings, SET_RUN);
    *out = session->model ? &session->model->pipeline : opened;
    if (!session->model && !folder)
        return fail(session->ctx, SNUG_BAD_INPUT, "no run was given; name the folder that `snug train` saved");
    return session->model || pipeline_open(session->ctx, folder, opened);
}

bool append_floats(context *ctx, float **all, size_t held, float **block, size_t count) {
    if (!*all) {
        *all = *block;
        *block = NULL;
        return true;
    }
    TRY(reserve(ctx, all, held + count, sizeof(float)));
    memcpy(*all + held, *block, count * sizeof(float));
    return true;
}

/* As it would come before "needs the whole table in memory"; or NULL if the rows come in blocks. */
static const char *reason_to_hold(const pipeline *pipeline, const table_source *source) {
    if (pipeline->timed)
        return "a run that was trained with --time";
    if (pipeline->input.image_column)
        return "a run with images";
    if (!source->query || (!source->arrays && reader_of_file(source->paths->items[0])->runs_query))
        return NULL;
    return "a query, unless it is of a database,";
}

bool fail_holding_rows(context *ctx, const pipeline *pipeline, const table_source *source) {
    const char *reason = reason_to_hold(pipeline, source);
    if (!reason || atomic_load(&ctx->status) != SNUG_DOES_NOT_FIT || !atomic_load(&ctx->memory->has_refused))
        return false;
    return fail_within(ctx, format_phrase("%s needs the whole table in memory", reason).text);
}

bool run_and_rows_open(session *session, bool is_labelled, run_and_rows *out) {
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
    return prediction_notes_copy(ctx, &(prediction_notes){0}, &out->notes);
}

static bool visit_rows(session *session, run_and_rows *both, block_task *task, void *user) {
    context *ctx = session->ctx;
    if (pipeline_is_rowwise(both->pipeline))
        return prediction_input_stream(ctx, both->pipeline, &both->source.source, task, user, &both->input);
    TRY(prediction_input_read(ctx, both->pipeline, &both->source.source, &both->input));
    TRY(session_embed_input(session, both->pipeline, &both->input));
    return task(ctx, user, both->input.rows.rows);
}

bool run_and_rows_visit(session *session, run_and_rows *both, block_task *task, void *user) {
    if (!visit_rows(session, both, task, user))
        return fail_holding_rows(session->ctx, both->pipeline, &both->source.source);
    prediction_notes_mention(session->ctx, &both->notes);
    return true;
}

void run_and_rows_free(run_and_rows *both) {
    prediction_notes_free(&both->notes);
    prediction_input_free(&both->input);
    input_source_free(&both->source);
    text_list_free(&both->text_columns);
    pipeline_free(&both->opened);
}
