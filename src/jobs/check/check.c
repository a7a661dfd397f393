/* `snug check`: measures each device, and holds it to the CPU's answers. */
#include "device/gauge.h"
#include "jobs/check/summary.h"
#include "jobs/check/trial.h"

static const double MOST_DIFFERENCE = 1e-3, MOST_MIXED_DIFFERENCE = 5e-3;

static bool compare_with_cpu(session *now, const placement *where, json_t *out) {
    const bool mixed = where->arithmetic != PRECISION_FP32;
    double difference;
    return trial_difference(now, where, &difference) &&
           json_put(now->ctx, out, "difference", json_from_number(difference)) &&
           (difference < (mixed ? MOST_MIXED_DIFFERENCE : MOST_DIFFERENCE) ||
            fail(now->ctx, SNUG_FAILED,
                 "%s disagrees with the CPU in %s, by %.2g of the target's spread after %d steps; update its driver, "
                 "and use %s until it passes",
                 gpu_id(&where->device.card).text, precision_names[where->arithmetic], difference, AGREEMENT_STEPS,
                 mixed ? "--no-mixed-precision" : "--device cpu"));
}

static bool measure_at(session *now, const placement *where, device_options options, json_t *out) {
    context *ctx = now->ctx;
    double flops_a_second;
    trial_speed speed;
    options.arithmetic = where->arithmetic;
    return trial_time(now, where, &speed) && gauge_products(ctx, &options, &flops_a_second) &&
           json_put(ctx, out, "precision", json_string(precision_names[where->arithmetic])) &&
           json_put(ctx, out, "gemm_tflops", json_from_number(flops_a_second / 1e12)) &&
           json_put(ctx, out, "rows_per_second", json_from_number(speed.rows_a_second)) &&
           json_put(ctx, out, "largest_batch", json_from_size(speed.largest_batch));
}

static bool measure_mixed(session *now, placement where, const device_options *options, json_t *out) {
    context *ctx = now->ctx;
    where.arithmetic =
        choose_precision(&now->given, where.device.on_gpu ? &where.device.card : NULL, &where.arithmetic_reason);
    json_put(ctx, out, "mixed_precision_reason", json_from_text(where.arithmetic_reason.text));
    if (where.arithmetic == PRECISION_FP32)
        return json_put(ctx, out, "mixed_precision", json_null());
    json_t *mixed = json_object();
    return json_put(ctx, out, "mixed_precision", mixed) && compare_with_cpu(now, &where, mixed) &&
           measure_at(now, &where, *options, mixed) &&
           json_put(
               ctx, mixed, "gain",
               json_from_number(json_number_at(mixed, "rows_per_second") / json_number_at(out, "rows_per_second"))) &&
           json_put(ctx, mixed, "gemm_gain",
                    json_from_number(json_number_at(mixed, "gemm_tflops") / json_number_at(out, "gemm_tflops")));
}

static bool measure_device(session *now, const device_choice *chosen, json_t *out) {
    context *ctx = now->ctx;
    device_options options = {now->allowed.kernels, 1, .budget_bytes = now->allowed.budget_bytes / 2};
    double bytes_a_second;
    if (chosen->on_gpu) {
        phrase reason;
        if (!compare_with_cpu(now, &(placement){*chosen}, out) ||
            !json_put(ctx, out, "cublas", json_boolean(gpu_has_blas(now->links[0]))))
            return false;
        options.link = now->links[0];
        options.budget_bytes = size_min(chosen->card.shares_memory ? options.budget_bytes : SIZE_MAX,
                                        gpu_budget_bytes(&now->given, &chosen->card, &reason));
    }
    return measure_at(now, &(placement){*chosen}, options, out) && gauge_bandwidth(ctx, &options, &bytes_a_second) &&
           json_put(ctx, out, "bandwidth_bytes_per_second", json_from_number(bytes_a_second)) &&
           measure_mixed(now, (placement){*chosen}, &options, out);
}

/* A GPU's failure is a finding, and ends the job only if that GPU was named. */
static bool check_device(session *now, const device_choice *chosen, json_t *devices) {
    context *ctx = now->ctx;
    const gpu *card = &chosen->card;
    const phrase id = chosen->on_gpu ? gpu_id(card) : format_phrase("cpu");
    json_t *found = json_pack("{ss so sb}", "id", id.text, "name",
                              json_from_text(chosen->on_gpu ? card->name.text : now->host.name.text), "is_cpu",
                              !chosen->on_gpu || card->is_cpu);
    if (!json_push(ctx, devices, found))
        return false;
    if (card->problem.text[0])
        record_failure(ctx, SNUG_DOES_NOT_FIT, "%s", card->problem.text);
    else
        notice(ctx, "checking %s", id.text);
    bool passed = succeeded(ctx) && measure_device(now, chosen, found);
    session_disconnect(now);
    if (!passed && (!chosen->on_gpu || device_is_named(&now->given) || atomic_load(&ctx->status) == SNUG_STOPPED))
        return false;
    json_t *problem = json_from_text(passed ? NULL : ctx->message);
    forget_failure(ctx);
    return json_put(ctx, found, "problem", problem) && json_put(ctx, found, "ok", json_boolean(passed));
}

static bool check_job(session *now) {
    context *ctx = now->ctx;
    const bool every = setting_is(&now->given, SET_DEVICE, "auto") && !setting_given(&now->given, SET_GPU_ID);
    json_t *devices = json_array();
    device_choice chosen;
    bool ok = json_put(ctx, now->result, "devices", devices) &&
              (!every || (gpu_probe(ctx, API_CUDA, &now->gpus) && gpu_probe(ctx, API_OPENCL, &now->gpus))) &&
              session_choose_device(now, NULL, 1, &chosen) && check_device(now, &(device_choice){0}, devices);
    if (ok && !every && chosen.on_gpu)
        ok = check_device(now, &chosen, devices);
    for (size_t i = 0; ok && every && i < now->gpus.count; i++)
        ok = check_device(now, &(device_choice){true, now->gpus.items[i]}, devices);
    return ok &&
           json_put(ctx, now->result, "net",
                    json_pack("{si ss si}", "features", TRIAL_FEATURES, "hidden", TRIAL_HIDDEN, "batch_size",
                              TRIAL_BATCH)) &&
           check_advise(now, &chosen) && check_summarise(&now->summary, now->result);
}

snug_status snug_check(snug_job *job) {
    return job_run(job, "check", check_job);
}
