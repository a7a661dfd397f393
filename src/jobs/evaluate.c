/* `snug evaluate`. */
#include "base/memory.h"
#include "jobs/run_and_rows.h"
#include "present/evaluated.h"
#include "present/verdict.h"

typedef struct evaluate_job {
    session *session;
    run_and_rows both;
    size_t expected_rows;
    float *predictions; /* [the block's rows, output_width] */
    float *quantiles;   /* [the block's rows, levels]; NULL without bands */
    assessment assessment;
    job_result result;
    buffer report;
} evaluate_job;

static bool score_rows(context *ctx, const history *history, evaluate_job *job) {
    const pipeline *pipeline = job->both.pipeline;
    const table *rows = &job->both.input.rows;
    const json_t *trained = json_object_get(pipeline->description, "settings");
    const scored_rows *scored = &job->assessment.scored;
    job->result =
        (job_result){.kind = RESULT_EVALUATE,
                     .is_quantile_model = scored->levels.count > 0 && !scored->quantiles,
                     .model_name = json_text_at(trained, "model"),
                     .data = {.name = rows->name,
                              .rows = job->assessment.counts.rows,
                              .usable_rows = scored->truth.shape.rows,
                              .target = &pipeline->target,
                              .history = history,
                              .balances_classes = text_equal(json_text_at(trained, "class-weight"), "balanced"),
                              .has_weights = scored->truth.weights != NULL,
                              .lacks_prior = job->assessment.lacks_prior},
                     .model.scored = scored};
    model_summary *model = &job->result.model;
    TRY(scorecard_compute_metrics(ctx, history, scored, &model->scores)); /* the run has chosen its own threshold */
    if (history && history->timeline.entity)
        TRY(entity_scores_compute(ctx, history, scored, &model->entities));
    TRY(result_add_verdict(ctx, &job->result));
    return step_scores_compute(ctx, history, scored, &model->steps);
}

static assessment_request request_of(const evaluate_job *job, history *history) {
    return (assessment_request){.pipeline = job->both.pipeline,
                                .rows = &job->both.input.rows,
                                .predictions = job->predictions,
                                .quantiles = job->quantiles,
                                .history = history};
}

static bool score_and_present(context *ctx, evaluate_job *job, history *history) {
    const settings *settings = &job->session->settings;
    const assessment_request request = request_of(job, history);
    TRY(assessment_finish(ctx, &request, &job->assessment));
    TRY(score_rows(ctx, history, job));
    const evaluated_run evaluated = {.run = setting_text(settings, SET_RUN),
                                     .report_path = setting_text(settings, SET_REPORT),
                                     .pipeline = job->both.pipeline,
                                     .result = &job->result,
                                     .assessment = &job->assessment,
                                     .notes = &job->both.notes};
    TRY(present_evaluated(ctx, &evaluated, presentation_of(job->session)));
    return !evaluated.report_path || evaluated_report_write(&job->report, &evaluated);
}

/* Under --time this runs within the prediction, and does all that needs its history. */
static bool assess_block(context *ctx, void *user, history *history) {
    evaluate_job *job = user;
    const assessment_request request = request_of(job, history);
    TRY(assessment_add(ctx, &request, &job->assessment));
    return !history || score_and_present(ctx, job, history);
}

static bool evaluate_block(context *ctx, void *user, size_t expected_rows) {
    evaluate_job *job = user;
    const pipeline *pipeline = job->both.pipeline;
    const prediction_observer observer = {.on_forecast = assess_block, .user = job};
    prediction_input input = job->both.input;
    input.observer = pipeline->timed ? &observer : NULL;
    job->expected_rows = expected_rows;
    TRY(table_need(ctx, &input.rows, labelling_column(pipeline), "to score the predictions against"));
    TRY(resize(ctx, &job->predictions, input.rows.rows * pipeline->task.output_width, sizeof(float)));
    if (pipeline->bands.levels.count > 0)
        TRY(resize(ctx, &job->quantiles, input.rows.rows * pipeline->bands.levels.count, sizeof(float)));
    input.quantiles = (quantile_output){.levels = &pipeline->bands.levels, .values = job->quantiles};
    TRY(pipeline_predict_part(ctx, pipeline, &input, &job->both.device, job->predictions, &job->both.notes));
    return pipeline->timed || assess_block(ctx, job, NULL);
}

/* If the rows were streamed and memory still ran out, says first what their scores take. Yields false. */
static bool fail_keeping_scores(context *ctx, const evaluate_job *job) {
    const table *rows = &job->both.input.rows;
    if (atomic_load(&ctx->status) != SNUG_DOES_NOT_FIT || rows->taken_rows == 0)
        return false;
    const size_t row_bytes = assessment_row_bytes(&job->assessment);
    const size_t bytes = row_bytes * size_max(job->expected_rows, job->assessment.counts.rows);
    return fail_within(ctx, format_phrase("exact scores take %zu bytes a row, or about %s for %.90s", row_bytes,
                                          format_bytes(bytes).text, rows->name)
                                .text);
}

static bool run_evaluation(evaluate_job *job) {
    session *session = job->session;
    context *ctx = session->ctx;
    const char *report_path = setting_text(&session->settings, SET_REPORT);
    TRY(run_and_rows_open(session, true, &job->both));
    if (!run_and_rows_visit(session, &job->both, evaluate_block, job))
        return fail_keeping_scores(ctx, job);
    if (!job->both.pipeline->timed && !score_and_present(ctx, job, NULL))
        return fail_keeping_scores(ctx, job);
    input_source_advise(ctx, &job->both.source, true);
    TRY(session_seal(session));
    return !report_path || report_save(ctx, report_path, &job->report);
}

static bool evaluate_body(session *session) {
    evaluate_job job = {.session = session, .report.ctx = session->ctx};
    const bool ok = run_evaluation(&job);
    buffer_free(&job.report);
    job_result_free(&job.result);
    assessment_free(&job.assessment);
    release(job.predictions);
    release(job.quantiles);
    run_and_rows_free(&job.both);
    return ok;
}

snug_status snug_evaluate(snug_job *job) {
    return job_run(job, "evaluate", evaluate_body);
}
