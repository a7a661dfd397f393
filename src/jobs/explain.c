/* `snug explain`. */
#include "base/memory.h"
#include "jobs/csv_output.h"
#include "jobs/run_and_rows.h"
#include "present/explained.h"

enum { MOST_SHOWN_ROWS = 1000 };

typedef struct explain_job {
    session *session;
    run_and_rows both;
    explanation explanation;
    explained_run explained;
    csv_writer csv; /* open once it has a context */
    buffer report;
} explain_job;

/* Leaves the block's values with the session, after those of the blocks before it. The first block's are moved. */
static bool keep_values(session *session, explanation *explanation) {
    const size_t held = session->prediction_rows * explanation->width;
    const size_t cells = explanation->block_rows * explanation->width;
    session->prediction_rows += explanation->block_rows;
    session->prediction_width = explanation->width;
    return append_floats(session->ctx, &session->predictions, held, &explanation->values, cells) ||
           fail_within(session->ctx, "the values that are handed back must fit in memory, unlike the command's");
}

static bool add_bias_offset(session *session, const explanation *explanation) {
    const size_t cells = session->prediction_rows * explanation->width;
    if (explanation->bias_offset == 0 || !session->predictions)
        return true;
    TRY(resize(session->ctx, &session->precise_predictions, cells, sizeof(double)));
    for (size_t i = 0; i < cells; i++) {
        const bool is_bias = i % explanation->width == explained_columns(explanation);
        session->precise_predictions[i] = session->predictions[i] + (is_bias ? explanation->bias_offset : 0);
        session->predictions[i] = (float)session->precise_predictions[i];
    }
    return true;
}

static bool write_block(explain_job *job) {
    if (!job->csv.ctx) {
        csv_writer opened;
        TRY(csv_open(job->session, &opened));
        job->csv = opened;
        TRY(explained_header_write(&job->csv, &job->explained));
    }
    return explained_block_write(&job->csv, &job->explained);
}

static bool explain_block(context *ctx, void *user, size_t expected_rows) {
    (void)expected_rows;
    explain_job *job = user;
    session *session = job->session;
    explained_run *explained = &job->explained;
    const explanation_request request = {.pipeline = job->both.pipeline,
                                         .input = &job->both.input,
                                         .device = &job->both.device,
                                         .most_shown = explained->report_path ? MOST_SHOWN_ROWS : 0};
    for (size_t i = 0; i < explained->kept->count; i++)
        TRY(table_need(ctx, explained->rows, explained->kept->items[i], "for --keep"));
    TRY(pipeline_explain(ctx, &request, &job->explanation, &job->both.notes));
    if (explained->headings.count == 0)
        TRY(explained_run_begin(ctx, explained));
    if (session->on_output || explained->out)
        TRY(write_block(job));
    return session->discards_predictions || keep_values(session, &job->explanation);
}

static bool run_explanation(explain_job *job) {
    session *session = job->session;
    context *ctx = session->ctx;
    const settings *settings = &session->settings;
    explained_run *explained = &job->explained;
    TRY(run_and_rows_open(session, false, &job->both));
    *explained = (explained_run){.run = setting_text(settings, SET_RUN),
                                 .out = setting_text(settings, SET_OUT),
                                 .report_path = setting_text(settings, SET_REPORT),
                                 .kept = setting_list(settings, SET_KEEP),
                                 .pipeline = job->both.pipeline,
                                 .rows = &job->both.input.rows,
                                 .explanation = &job->explanation,
                                 .notes = &job->both.notes};
    if (text_equal(explained->out, explained->report_path))
        return fail(ctx, SNUG_BAD_INPUT, "--out and --report both name %s", explained->out);
    TRY(run_and_rows_visit(session, &job->both, explain_block, job));
    input_source_advise(ctx, &job->both.source, explained->kept->count > 0);
    TRY(add_bias_offset(session, &job->explanation));
    TRY(explained_run_finish(ctx, explained));
    TRY(present_explained(ctx, explained, presentation_of(session)));
    TRY(session_seal(session));
    if (!explained->report_path)
        return true;
    TRY(explained_report_write(&job->report, explained));
    return report_save(ctx, explained->report_path, &job->report);
}

static bool explain_body(session *session) {
    explain_job job = {.session = session, .report.ctx = session->ctx};
    bool ok = run_explanation(&job);
    if (job.csv.ctx)
        ok = csv_close(&job.csv) && ok;
    buffer_free(&job.report);
    explained_run_free(&job.explained);
    explanation_free(&job.explanation);
    run_and_rows_free(&job.both);
    return ok;
}

snug_status snug_explain(snug_job *job) {
    return job_run(job, "explain", explain_body);
}
