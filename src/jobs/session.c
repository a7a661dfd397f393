/* What every job does before and after its own work. */
#include "jobs/session.h"

#include "base/clock.h"
#include "executor/launcher.h"
#include "jobs/handle.h"
#include "runtime/placing.h"

static void pass_notice(void *user, const char *text) {
    const snug_job *job = user;
    uselocale(job->caller_locale);
    job->on_notice(job->notice_user, text);
    uselocale(job->plain_locale);
}

static void pass_progress(void *user, const snug_progress *progress) {
    const snug_job *job = user;
    uselocale(job->caller_locale);
    job->on_progress(job->progress_user, progress);
    uselocale(job->plain_locale);
}

static int pass_output(void *user, const char *bytes, size_t count) {
    const snug_job *job = user;
    uselocale(job->caller_locale);
    int result = job->on_output(job->output_user, bytes, count);
    uselocale(job->plain_locale);
    return result;
}

bool session_use_threads(session *session) {
    return runtime_use_threads(session->ctx, &session->runtime, session->runtime.allowance.threads);
}

bool session_compute(session *session, const job_work *work, device_task *task, void *user, device_choice *out) {
    TRY(runtime_compute(session->ctx, &session->runtime, &session->settings, work, task, user, out));
    return runtime_note_choice(session->ctx, &session->runtime, session->result);
}

void session_report_tasks(const session *session, snug_progress progress, size_t fresh, double start_seconds) {
    if (!session->progress.report)
        return;
    progress.total_is_exact = true;
    progress.finished = progress.done == progress.total;
    progress.seconds = clock_seconds() - start_seconds;
    progress.seconds_left = progress.seconds / (double)size_max(1, fresh) * (double)(progress.total - progress.done);
    progress.memory_bytes = atomic_load(&session->ctx->memory->used_bytes);
    session->progress.report(session->progress.user, &progress);
}

bool session_seal(session *session) {
    TRY(succeeded(session->ctx));
    return session->json.length > 0 || json_write(&session->json, session->result, JSON_REAL_PRECISION(RESULT_DIGITS));
}

static bool run_body(snug_job *job, session *session, job_body *body) {
    context *ctx = session->ctx;
    runtime *runtime = &session->runtime;
    TRY(settings_resolve(ctx, &job->flags, &session->settings));
    session->settings.plugins = &job->plugins;
    if (setting_on(&session->settings, SET_MPI) && !is_one_of(session->job_name, "detect|check|plan|needs"))
        TRY(launcher_refuse_copies(ctx));
    const bool started = runtime_start(ctx, &session->settings, runtime);
    job->rank = runtime->ranks ? runtime->ranks->rank : 0;
    TRY(started);
    TRY(keep_going(ctx));
    if (job->rank > 0) { /* rank 0 speaks for all, and alone does the jobs that cannot be shared */
        ctx->on_notice = NULL;
        session->progress = (progress_sink){0};
        if (!is_one_of(session->job_name, "train|backtest|tune|compare"))
            return false;
    }
    runtime_enforce_budget(ctx, runtime);
    if (setting_given(&session->settings, SET_MACHINE) &&
        snug_setting_applies(&setting_table[SET_MACHINE], session->job_name))
        TRY(runtime_describe_machine(ctx, runtime, &session->settings));
    return body(session);
}

static void hand_over_results(session *session, snug_job *job) {
    job->json = session->json;
    job->summary = session->summary;
    job->quantiles = session->quantiles;
    job->predictions = session->predictions;
    job->precise_predictions = session->precise_predictions;
    job->prediction_rows = session->prediction_rows;
    job->prediction_width = session->prediction_width;
}

snug_status job_run(snug_job *job, const char *job_name, job_body *body) {
    return job_run_with(job, job_name, body, NULL);
}

snug_status job_run_with(snug_job *job, const char *job_name, job_body *body, const void *argument) {
    if (!job)
        return SNUG_BAD_INPUT;
    job_begin_call(job);
    context *ctx = &job->ctx;
    ctx->on_notice = job->on_notice ? pass_notice : NULL;
    ctx->notice_user = job;
    job->rank = 0;
    session session = {.job_name = job_name,
                       .ctx = ctx,
                       .arrays = job->arrays.count ? &job->arrays : NULL,
                       .argument = argument,
                       .model = job->model,
                       .start_seconds = clock_seconds(),
                       .progress = {.report = job->on_progress ? pass_progress : NULL, .user = job},
                       .on_output = job->on_output ? pass_output : NULL,
                       .output_user = job,
                       .discards_predictions = job->discards_predictions,
                       .result = json_object(),
                       .json = {.ctx = ctx},
                       .summary = {.ctx = ctx}};
    const bool has_result = run_body(job, &session, body);
    runtime_stop(ctx, &session.runtime);
    if (has_result && job->rank == 0 && session_seal(&session)) {
        hand_over_results(&session, job);
    } else {
        release(session.quantiles.values);
        release(session.predictions);
        release(session.precise_predictions);
        buffer_free(&session.json);
        buffer_free(&session.summary);
    }
    json_decref(session.result);
    settings_free(&session.settings);
    atomic_store(&job->stop, false);
    return job_end_call(job);
}
