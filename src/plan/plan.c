#include "plan/plan.h"

#include <stdarg.h>
#include <stdio.h>

static void allow_threads(const machine *host, const settings *given, allowance *out) {
    size_t asked = setting_size(given, SET_THREADS);
    out->threads = asked ? asked : host->threads;
    if (!asked)
        out->threads_reason = host->threads_reason;
    else if (asked <= host->threads)
        out->threads_reason = format_phrase("as --threads asks");
    else
        out->threads_reason = format_phrase("as --threads asks, though only %zu can run at once (%s)", host->threads,
                                            host->threads_reason.text);
}

static void allow_memory(const machine *host, const settings *given, allowance *out) {
    size_t asked = setting_size(given, SET_MEMORY);
    double fraction = setting_number(given, SET_MEMORY_FRACTION);
    phrase free_now = format_phrase("%s %s", format_bytes(host->free_bytes).text, host->free_reason.text);
    if (!asked) {
        out->budget_bytes = (size_t)(fraction * (double)host->free_bytes);
        out->budget_reason = format_phrase("%.3g%% of the %s", fraction * 100, free_now.text);
    } else {
        out->budget_bytes = size_min(asked, host->free_bytes);
        out->budget_reason = asked <= host->free_bytes
                                 ? format_phrase("set by --memory")
                                 : format_phrase("less than --memory: there is only %s", free_now.text);
    }
}

bool plan_allowance(context *ctx, const machine *host, const settings *given, allowance *out) {
    allow_threads(host, given, out);
    allow_memory(host, given, out);
    bool has_avx2 = machine_has(host, "avx2");
    if (setting_is(given, SET_ISA, "avx2") && !has_avx2)
        return fail(ctx, SNUG_DOES_NOT_FIT, "this CPU lacks AVX2; use --isa auto");
    out->avx2 = has_avx2 && !setting_is(given, SET_ISA, "portable");
    out->kernels_reason = format_phrase("%s", !setting_is(given, SET_ISA, "auto") ? "as --isa asks"
                                              : has_avx2                          ? "the CPU has AVX2"
                                                                                  : "the CPU lacks AVX2");
    return true;
}

PRINTF_LIKE(2) static void add_reason(plan *choices, const char *format, ...) {
    char *reason = choices->reasons[choices->reason_count++];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof choices->reasons[0], format, arguments);
    va_end(arguments);
    utf8_repair(reason);
}

bool plan_require_cpu(context *ctx, const settings *given, const char *why) {
    const char *named = setting_text(given, SET_DEVICE);
    return is_one_of(named, "auto|cpu") ||
           fail(ctx, SNUG_DOES_NOT_FIT, "the device %s cannot be used: %s; use --device cpu or auto", named, why);
}

static bool choose_device(context *ctx, const settings *given, const learner_needs *learner, plan *out) {
    bool on_gpu = learner->gpu.text[0] && !setting_is(given, SET_DEVICE, "cpu");
    if (!on_gpu && !plan_require_cpu(ctx, given, learner->gpu_reason.text))
        return false;
    out->device = on_gpu ? learner->gpu : format_phrase("cpu");
    add_reason(out, "device %s: %s", out->device.text,
               setting_is(given, SET_DEVICE, "cpu") ? "as the settings ask" : learner->gpu_reason.text);
    return true;
}

bool plan_make(context *ctx, const allowance *allowed, const settings *given, const learner_needs *learner,
               const job_needs *job, plan *out) {
    *out = (plan){
        .engine = learner->engine, .avx2 = allowed->avx2, .rows = job->rows, .budget_bytes = allowed->budget_bytes};
    if (!choose_device(ctx, given, learner, out))
        return false;
    add_reason(out, "engine %s: %s", learner->engine, learner->engine_reason.text);

    size_t fixed_bytes = PROGRAM_BYTES + job->held_bytes + job->feature_bytes + learner->shared_bytes;
    out->threads = allowed->threads;
    while (out->threads > 1 && fixed_bytes + out->threads * learner->thread_bytes > allowed->budget_bytes)
        out->threads--;
    out->bytes = fixed_bytes + out->threads * learner->thread_bytes;
    phrase parts = format_phrase("program %s, table %s, features %s, engine %s%s", format_bytes(PROGRAM_BYTES).text,
                                 format_bytes(job->held_bytes).text, format_bytes(job->feature_bytes).text,
                                 learner->estimated ? "an estimated " : "",
                                 format_bytes(learner->shared_bytes + out->threads * learner->thread_bytes).text);
    if (out->bytes > allowed->budget_bytes)
        return fail(ctx, SNUG_DOES_NOT_FIT,
                    "%s of %s need %s (%s), but only %s may be used (%s); give it more memory, fewer rows (--query) "
                    "or fewer columns (--features)",
                    format_counted(job->rows, "row").text, format_counted(job->width, "feature").text,
                    format_bytes(out->bytes).text, parts.text, format_bytes(allowed->budget_bytes).text,
                    allowed->budget_reason.text);

    if (out->threads < allowed->threads)
        add_reason(out, "threads %zu: %zu would not fit, at %s each", out->threads, allowed->threads,
                   format_bytes(learner->thread_bytes).text);
    else
        add_reason(out, "threads %zu: %s", out->threads, allowed->threads_reason.text);
    if (learner->has_own_kernels)
        add_reason(out, "kernels %s: %s", allowed->avx2 ? "avx2" : "portable", allowed->kernels_reason.text);
    add_reason(out, "memory %s: %s", format_bytes(out->bytes).text, parts.text);
    add_reason(out, "budget %s: %s", format_bytes(allowed->budget_bytes).text, allowed->budget_reason.text);
    return true;
}

json_t *plan_to_json(context *ctx, const plan *choices) {
    json_t *reasons = json_array();
    for (size_t i = 0; i < choices->reason_count; i++)
        json_push(ctx, reasons, json_string(choices->reasons[i]));
    /* A tree sees all of its rows at once, so the batch is the training set and is never split. */
    return json_finished(ctx,
                         json_pack("{ss ss ss sI sI sI sb sI sI so}", "device", choices->device.text, "engine",
                                   choices->engine, "precision", "fp32", "threads", (json_int_t)choices->threads,
                                   "batch_size", (json_int_t)choices->rows, "micro_batch", (json_int_t)choices->rows,
                                   "recompute", false, "bytes", (json_int_t)choices->bytes, "budget_bytes",
                                   (json_int_t)choices->budget_bytes, "reasons", reasons));
}
