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
    if (ctx->pool && (pool_size(ctx->pool) == threads || now->gpus.described))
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

bool session_choose_device(session *now, const job_work *work, device_choice *out) {
    *out = (device_choice){.reason = now->gpu_ban};
    return now->gpu_ban.text[0] ||
           choose_device(now->ctx, &(device_request){&now->given, work, &now->gpus, gpu_probe}, out);
}

static void limit_memory(session *now, const allowance *allowed) {
    now->limit_reason = allowed->budget_reason;
    now->ctx->memory->limit_bytes = size_max(1, allowed->budget_bytes);
    now->ctx->memory->limit_reason = now->limit_reason.text;
}

bool session_follow(session *now, plan *choices, bool connecting) {
    if (!now->gpus.described)
        limit_memory(now, &choices->allowed);
    if (connecting && choices->on_gpu && choices->learner.runs_ops && !now->link)
        now->link = gpu_connect(now->ctx, &choices->card);
    choices->link = choices->on_gpu ? now->link : NULL;
    return succeeded(now->ctx) && session_use_threads(now, choices->threads / choices->workers);
}

/* Another library does not say when its GPU is at fault, so any failure of one there counts. */
bool session_fall_back(session *now, const plan *choices) {
    context *ctx = now->ctx;
    if (succeeded(ctx) || !choices->on_gpu || atomic_load(&ctx->status) == SNUG_STOPPED)
        return false;
    if (ctx->blame == CAUSE_PRECISION && !now->precision_ban.text[0]) {
        notice(ctx, "%s, so training goes on in fp32", ctx->message);
        now->precision_ban = format_phrase("%s kept overflowing", precision_names[choices->arithmetic]);
    } else if (!device_is_named(&now->given) && !now->gpu_ban.text[0] &&
               (ctx->blame == CAUSE_DEVICE || !choices->learner.runs_ops)) {
        notice(ctx, "%s; the job moves to the CPU", ctx->message);
        now->gpu_ban = format_phrase("%.250s", ctx->message);
    } else {
        return false;
    }
    forget_failure(ctx);
    return true;
}

/* This machine's limits still hold while the job reads its table. */
static bool take_described_machine(session *now) {
    return session_use_threads(now, now->allowed.threads) &&
           machine_read(now->ctx, setting_text(&now->given, SET_MACHINE), &now->host, &now->gpus) &&
           plan_allowance(now->ctx, &now->host, &now->given, &now->allowed);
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
        limit_memory(&now, &now.allowed);
        atomic_fetch_add(&job->memory.used_bytes, UNCOUNTED_BYTES);
        bool described =
            setting_given(&now.given, SET_MACHINE) && snug_setting_applies(&setting_table[SET_MACHINE], job_name);
        ok = (!described || take_described_machine(&now)) && body(&now);
        gpu_disconnect(now.link);
        gpu_list_free(&now.gpus);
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
