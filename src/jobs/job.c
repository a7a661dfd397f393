/* The job handle of snug.h, and what every job does before and after its own work. */
#include "jobs/session.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/pool.h"

#include <locale.h>
#include <stdlib.h>

struct snug_job {
    memory_account memory;
    context ctx;
    atomic_bool stop;
    entry_list flags;
    snug_notice_callback *on_notice;
    snug_progress_callback *on_progress;
    snug_output_callback *on_output;
    void *notice_user, *progress_user, *output_user;
    locale_t plain_locale;  /* in force during a call, so that 1.5 is read and written with a point */
    locale_t caller_locale; /* in force again during a callback */
    buffer json, summary;
};

const char *snug_version(void) {
    return SNUG_VERSION;
}

snug_job *snug_job_new(void) {
    snug_job *job = calloc(1, sizeof *job);
    if (!job)
        return NULL;
    job->ctx = (context){.memory = &job->memory, .stop = &job->stop};
    job->json.ctx = job->summary.ctx = &job->ctx;
    job->plain_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (job->plain_locale)
        return job;
    free(job);
    return NULL;
}

void snug_job_free(snug_job *job) {
    if (!job)
        return;
    entries_free(&job->flags);
    buffer_free(&job->json);
    buffer_free(&job->summary);
    freelocale(job->plain_locale);
    free(job);
}

static void begin_call(snug_job *job) {
    atomic_store(&job->ctx.status, SNUG_OK);
    job->ctx.message[0] = '\0';
    buffer_free(&job->json);
    buffer_free(&job->summary);
    job->caller_locale = uselocale(job->plain_locale);
}

static snug_status end_call(snug_job *job) {
    uselocale(job->caller_locale);
    return (snug_status)atomic_load(&job->ctx.status);
}

snug_status snug_job_set(snug_job *job, const char *name, const char *value) {
    if (!job)
        return SNUG_BAD_INPUT;
    begin_call(job);
    if (!name || !value)
        fail(&job->ctx, SNUG_BAD_INPUT, "snug_job_set needs a name and a value, not NULL");
    else if (settings_check_flag(&job->ctx, name, value))
        entries_add(&job->ctx, &job->flags, name, value, format_phrase("--%s", name).text, FROM_FLAG, false);
    return end_call(job);
}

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

void snug_job_on_notice(snug_job *job, snug_notice_callback *callback, void *user) {
    if (!job)
        return;
    job->on_notice = callback;
    job->notice_user = user;
}

void snug_job_on_progress(snug_job *job, snug_progress_callback *callback, void *user) {
    if (!job)
        return;
    job->on_progress = callback;
    job->progress_user = user;
}

void snug_job_on_output(snug_job *job, snug_output_callback *callback, void *user) {
    if (!job)
        return;
    job->on_output = callback;
    job->output_user = user;
}

void snug_job_stop(snug_job *job) {
    if (job)
        atomic_store(&job->stop, true);
}

const char *snug_job_error(const snug_job *job) {
    return job ? job->ctx.message : "there is no job";
}

const char *snug_job_json(const snug_job *job) {
    return job && job->json.length ? job->json.bytes : "{}";
}

const char *snug_job_summary(const snug_job *job) {
    return job ? buffer_text(&job->summary) : "";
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
    begin_call(job);
    context *ctx = &job->ctx;
    ctx->on_notice = job->on_notice ? pass_notice : NULL;
    ctx->notice_user = job;
    session now = {.job_name = job_name,
                   .ctx = ctx,
                   .start_seconds = clock_seconds(),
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
        job->memory.limit_bytes = size_max(1, now.allowed.budget_bytes);
        job->memory.limit_reason = now.allowed.budget_reason.text;
        atomic_fetch_add(&job->memory.used_bytes, PROGRAM_BYTES);
        ok = body(&now);
        atomic_fetch_sub(&job->memory.used_bytes, PROGRAM_BYTES);
        job->memory = (memory_account){.used_bytes = atomic_load(&job->memory.used_bytes)};
    }
    if (ok && session_seal(&now)) {
        job->json = now.json;
        job->summary = now.summary;
    } else {
        buffer_free(&now.json);
        buffer_free(&now.summary);
    }
    pool_free(ctx->pool);
    ctx->pool = NULL;
    json_decref(now.result);
    settings_free(&now.given);
    atomic_store(&job->stop, false);
    return end_call(job);
}
