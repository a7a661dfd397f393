/* Planning a net that another library runs, which is what snug.torch calls. */
#include "base/memory.h"
#include "jobs/session.h"
#include "plan/measured.h"

static bool is_usable(const snug_needs *needs) {
    return needs && needs->batch_size > 0 && needs->batch_size <= INT32_MAX;
}

/* What the net holds already is not free, yet it is the net's to use. */
static bool share_host(context *ctx, runtime *runtime, const settings *settings, const snug_needs *needs) {
    machine *host = &runtime->host;
    if (needs->processes > 1) {
        host->threads = size_max(1, host->threads / needs->processes);
        host->free_bytes /= needs->processes;
        host->free_reason = format_phrase("that is this process's share of what is %.200s", host->free_reason.text);
    }
    host->free_bytes += needs->held_bytes;
    return plan_allowance(ctx, host, settings, &runtime->allowance);
}

/* Any GPU will do, as the caller's work is unknown. Of OpenCL's devices, other libraries reach only Apple's. */
static bool choose_library_device(context *ctx, runtime *runtime, const settings *settings, const snug_needs *needs,
                                  device_choice *out) {
    const job_work work = {.usable = {[API_CUDA] = true, [API_OPENCL] = true},
                           .by_library = true,
                           .cpu_reason = needs->cpu_reason,
                           .prefers_gpu = true,
                           .preferred_index = -1};
    const bool is_named = device_is_named(settings);
    phrase problem = format_phrase("%s", needs->cpu_reason ? needs->cpu_reason : "");
    if (!is_named || !needs->cpu_reason) {
        TRY(runtime_choose_device(ctx, runtime, settings, &work, 1, out));
        if (!out->on_gpu)
            return true;
        if (out->card.api == API_CUDA || (gpu_is_from(&out->card, "Apple") && !out->card.is_cpu)) {
            out->reason = format_phrase("%.80s%s", out->card.name.text, is_named ? "" : ", the best GPU there is");
            return true;
        }
        problem = format_phrase("%.80s is neither a CUDA card nor Apple's", out->card.name.text);
    }
    *out = (device_choice){.reason = problem};
    return !is_named || fail(ctx, SNUG_DOES_NOT_FIT, "the device %s cannot be used: %s",
                             setting_text(settings, SET_DEVICE), problem.text);
}

static bool plan_net(session *session, const settings *settings, const snug_needs *needs) {
    context *ctx = session->ctx;
    runtime *runtime = &session->runtime;
    if (setting_given(settings, SET_MACHINE))
        TRY(runtime_describe_machine(ctx, runtime, settings));
    TRY(share_host(ctx, runtime, settings, needs));
    device_choice device;
    TRY(choose_library_device(ctx, runtime, settings, needs, &device));
    measured_plan plan = measured_place(needs, settings, &runtime->allowance, &device);
    if (needs->activation_bytes)
        TRY(measured_split(ctx, settings, &plan));
    return measured_to_json(ctx, &plan, session->result);
}

/* The settings are read as those of one of snug's nets, which have a micro-batch and recomputation. */
static bool needs_job(session *session) {
    context *ctx = session->ctx;
    if (!is_usable(session->argument))
        return fail(ctx, SNUG_BAD_INPUT, "snug_plan_needs needs a batch_size of 1 to 2,147,483,647");
    ctx->memory->limit_bytes = SIZE_MAX; /* the budget is the net's, and may be less than snug itself takes */
    settings of_net = {0};
    json_t *changes = json_finished(ctx, json_pack("{ss}", "model", "mlp"));
    if (changes && settings_derive(ctx, &session->settings, changes, &of_net))
        plan_net(session, &of_net, session->argument);
    settings_free(&of_net);
    json_decref(changes);
    return succeeded(ctx);
}

snug_status snug_plan_needs(snug_job *job, const snug_needs *needs) {
    return job_run_with(job, "needs", needs_job, needs);
}

size_t snug_shrink_split(const snug_needs *needs, snug_split *split) {
    if (!is_usable(needs) || !needs->activation_bytes || !split)
        return 0;
    batch_split smaller = {
        .lanes = 1, .micro_batch = size_min(split->micro_batch, needs->batch_size), .recompute = split->recompute != 0};
    if (!measured_shrink(needs, &smaller))
        return 0;
    *split = (snug_split){.micro_batch = smaller.micro_batch, .recompute = smaller.recompute};
    return size_max(1, measured_bytes(needs, smaller));
}
