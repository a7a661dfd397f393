/* `snug detect`. */
#include "jobs/session.h"
#include "jobs/summary.h"

#include <string.h>

static const char device_reason[] = "snug does not look for GPUs; XGBoost can still use one that --device names";

/* Parameters under which other tools keep to the same limits. */
static json_t *recommend(size_t threads) {
    json_int_t count = (json_int_t)threads;
    return json_pack("{s{ss sI} s{ss ss sI} s{ss sI}}", "torch", "device", "cpu", "num_threads", count, "xgboost",
                     "device", "cpu", "tree_method", "hist", "nthread", count, "lightgbm", "device_type", "cpu",
                     "num_threads", count);
}

static void summarise(session *now) {
    const machine *host = &now->host;
    const allowance *allowed = &now->allowed;
    phrase features = host->features;
    for (char *bar = strchr(features.text, '|'); bar; bar = strchr(bar, '|'))
        *bar = ' ';
    summary_line(&now->summary, "cpu", "%s, with %s online: %s", host->name.text,
                 format_counted(host->cores, "core").text, features.text);
    summary_line(&now->summary, "memory", "%s: %s", format_bytes(host->memory_bytes).text, host->memory_reason.text);
    summary_line(&now->summary, "device", "cpu: %s", device_reason);
    summary_line(&now->summary, "threads", "%zu: %s", allowed->threads, allowed->threads_reason.text);
    summary_line(&now->summary, "kernels", "%s: %s", allowed->kernels, allowed->kernels_reason.text);
    summary_line(&now->summary, "budget", "%s: %s", format_bytes(allowed->budget_bytes).text,
                 allowed->budget_reason.text);
}

static bool detect_job(session *now) {
    context *ctx = now->ctx;
    if (!plan_require_cpu(ctx, &now->given, "snug detect does not look for GPUs"))
        return false;
    json_put(ctx, now->result, "cpu", machine_to_json(ctx, &now->host));
    json_put(ctx, now->result, "selected", json_string("cpu"));
    json_put(ctx, now->result, "selected_reason", json_string(device_reason));
    json_put(ctx, now->result, "devices", json_array());
    json_put(ctx, now->result, "budget_bytes", json_from_size(now->allowed.budget_bytes));
    json_put(ctx, now->result, "recommended", recommend(now->allowed.threads));
    summarise(now);
    return succeeded(ctx);
}

snug_status snug_detect(snug_job *job) {
    return job_run(job, "detect", detect_job);
}
