/* What every job does before and after its own work. */
#include "jobs/session.h"

#include "base/clock.h"
#include "base/pool.h"
#include "jobs/handle.h"

static void pass_notice(void *user, const char *message) {
    const snug_job *job = user;
    uselocale(job->caller_locale);
    job->on_notice(job->notice_user, message);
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

bool session_use_threads(session *now, size_t threads) {
    context *ctx = now->ctx;
    if (ctx->pool && pool_size(ctx->pool) == threads)
        return true;
    pool_free(ctx->pool);
    ctx->pool = pool_new(ctx, threads);
    if (ctx->pool && pool_size(ctx->pool) < threads) {
        now->allowed.threads = pool_size(ctx->pool);
        now->allowed.threads_reason =
            format_phrase("the system refused to start all %zu (see ulimit -u and -v)", threads);
    }
    return ctx->pool != NULL;
}

bool session_seal(session *now) {
    return succeeded(now->ctx) &&
           (now->json.length > 0 || json_write(&now->json, now->result, JSON_REAL_PRECISION(15)));
}

snug_status job_run(snug_job *job, const char *job_name, job_body *body) {
    if (!job)
        return SNUG_BAD_INPUT;
    job_begin_call(job);
    context *ctx = &job->ctx;
    ctx->on_notice = job->on_notice ? pass_notice : NULL;
    ctx->notice_user = job;
    session now = {.job_name = job_name,
                   .ctx = ctx,
                   .arrays = job->arrays.count ? &job->arrays : NULL,
                   .start_seconds = clock_seconds(),
                   .checkpoint_seconds = clock_seconds(),
                   .on_progress = job->on_progress ? pass_progress : NULL,
                   .progress_user = job,
                   .on_output = job->on_output ? pass_output : NULL,
                   .output_user = job,
                   .result = json_object(),
                   .json = {.ctx = ctx},
                   .summary = {.ctx = ctx}};
    system_facts facts = machine_capture();
    bool ok = settings_resolve(ctx, &job->flags, &now.given) && machine_describe(ctx, &facts, &now.host) &&
              plan_allowance(ctx, &now.host, &now.given, &now.allowed) && keep_going(ctx);
    if (ok) {
        now.given.plugins = &job->plugins;
        job->memory.limit_bytes = size_max(1, now.allowed.budget_bytes);
        job->memory.limit_reason = now.allowed.budget_reason.text;
        atomic_fetch_add(&job->memory.used_bytes, UNCOUNTED_BYTES);
        ok = body(&now);
        atomic_fetch_sub(&job->memory.used_bytes, UNCOUNTED_BYTES);
        job->memory = (memory_account){.used_bytes = atomic_load(&job->memory.used_bytes)};
    }
    if (ok && session_seal(&now)) {
        job->json = now.json;
        job->summary = now.summary;
        job->predictions = now.predictions;
        job->prediction_rows = now.prediction_rows;
        job->prediction_width = now.prediction_width;
    } else {
        release(now.predictions);
        buffer_free(&now.json);
        buffer_free(&now.summary);
    }
    pool_free(ctx->pool);
    ctx->pool = NULL;
    json_decref(now.result);
    settings_free(&now.given);
    atomic_store(&job->stop, false);
    return job_end_call(job);
}
