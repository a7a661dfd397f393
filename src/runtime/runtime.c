#include "runtime/runtime.h"

#include "base/files.h"
#include "base/memory.h"
#include "base/pool.h"
#include "plan/resume.h"
#include "problem/identity.h"

/* Ranks on one host split its memory, and those on the same cores split them. */
static void take_rank_share(runtime *runtime) {
    team *ranks = runtime->ranks;
    machine *host = &runtime->host;
    ranks->lacks_own_core = host->threads < ranks->core_sharers;
    runtime->gpu_turn = ranks->local_rank;
    runtime->gpu_takers = ranks->local_size;
    if (ranks->core_sharers > 1)
        host->threads_reason =
            format_phrase("this rank's share of %s, with %s", format_counted(host->threads, "core").text,
                          format_counted(ranks->core_sharers - 1, "other").text);
    else
        host->threads_reason =
            format_phrase("%.180s; mpirun --bind-to none would let a rank have more", host->threads_reason.text);
    host->threads = size_max(1, host->threads / ranks->core_sharers);
    host->free_bytes /= ranks->local_size;
    host->free_reason = format_phrase("that is this rank's share of what is %.200s", host->free_reason.text);
}

bool runtime_start(context *ctx, const settings *settings, runtime *out) {
    *out = (runtime){.at_start = resident_memory_read(ctx)};
    const system_info facts = machine_capture();
    TRY(machine_describe(ctx, &facts, &out->host));
    out->ranks = setting_on(settings, SET_MPI) ? team_join(ctx) : NULL;
    TRY(succeeded(ctx));
    if (out->ranks)
        take_rank_share(out);
    return plan_allowance(ctx, &out->host, settings, &out->allowance);
}

static void limit_memory(context *ctx, runtime *runtime, const allowance *allowance) {
    runtime->limit_reason = allowance->budget_reason;
    ctx->memory->limit_bytes = size_max(1, allowance->budget_bytes);
    ctx->memory->limit_reason = runtime->limit_reason.text;
}

/* The settings count as part of the program, so that adding --memory to a command does not change its need. */
void runtime_enforce_budget(context *ctx, runtime *runtime) {
    enum { MOST_SETTINGS_BYTES = 64 << 10 };
    limit_memory(ctx, runtime, &runtime->allowance);
    runtime->uncounted_bytes = UNCOUNTED_BYTES - size_min(atomic_load(&ctx->memory->used_bytes), MOST_SETTINGS_BYTES);
    atomic_fetch_add(&ctx->memory->used_bytes, runtime->uncounted_bytes);
}

size_t held_bytes(const context *ctx) {
    return size_max(atomic_load(&ctx->memory->used_bytes), UNCOUNTED_BYTES) - UNCOUNTED_BYTES;
}

/* The process's growth misses freed memory that the job used again, and says nothing of a peak below an earlier one.
 * The account misses another library's memory, for which there is then only the plan's estimate. */
size_t runtime_own_peak_bytes(const context *ctx, const runtime *runtime, const plan *plan, resident_memory now) {
    const resident_memory start = runtime->at_start;
    if (start.bytes > 0 && start.peak_bytes <= UNCOUNTED_BYTES)
        return now.peak_bytes;
    const bool saw_peak = start.bytes > 0 && now.peak_bytes > start.peak_bytes;
    const size_t highest_bytes = saw_peak ? now.peak_bytes : now.bytes;
    const size_t growth_bytes = highest_bytes - size_min(highest_bytes, start.bytes);
    size_t counted_bytes = atomic_load(&ctx->memory->peak_bytes);
    if (plan && plan->learner.estimated && !saw_peak)
        counted_bytes += plan->workers * plan->learner.shared_bytes;
    return size_min(now.peak_bytes, size_max(growth_bytes, counted_bytes));
}

bool runtime_describe_machine(context *ctx, runtime *runtime, const settings *settings) {
    TRY(runtime_use_threads(ctx, runtime, runtime->allowance.threads));
    TRY(machine_read(ctx, setting_text(settings, SET_MACHINE), &runtime->host, &runtime->gpus));
    return plan_allowance(ctx, &runtime->host, settings, &runtime->allowance);
}

void runtime_release_gpus(runtime *runtime) {
    runtime_disconnect(runtime);
    gpu_list_free(&runtime->gpus);
    json_decref(runtime->choice);
    runtime->choice = NULL;
}

void runtime_stop(context *ctx, runtime *runtime) {
    runtime_release_gpus(runtime);
    if (ctx->memory->limit_bytes)
        *ctx->memory = (memory_account){.used_bytes = atomic_load(&ctx->memory->used_bytes) - runtime->uncounted_bytes};
    team_leave(ctx, runtime->ranks);
    runtime->ranks = NULL;
    pool_free(ctx->pool);
    ctx->pool = NULL;
}

bool runtime_for_worker(context *ctx, const runtime *lead, const plan *plan, size_t index, size_t room_bytes,
                        runtime *out) {
    *out = (runtime){.host = lead->host,
                     .allowance = allowance_for_worker(&lead->allowance, pool_size(ctx->pool), room_bytes),
                     .is_worker = true,
                     .gpu_turn = lead->gpu_turn * plan->workers + index,
                     .gpu_takers = size_max(1, lead->gpu_takers) * plan->workers,
                     .earlier = lead->earlier};
    out->earlier.device = (phrase){{0}};         /* it chooses for itself, by the earlier rates */
    gpu_list_copy(ctx, &lead->gpus, &out->gpus); /* with their rates, so that all workers choose by the same */
    return succeeded(ctx);
}

bool runtime_use_threads(context *ctx, runtime *runtime, size_t threads) {
    if (runtime->is_worker)
        return true;
    if (ctx->pool && (pool_size(ctx->pool) == threads || runtime->gpus.described))
        return true;
    pool_free(ctx->pool);
    ctx->pool = pool_new(ctx, threads);
    TRY(ctx->pool);
    if (pool_size(ctx->pool) < threads) {
        runtime->allowance.threads = pool_size(ctx->pool);
        runtime->allowance.threads_reason =
            format_phrase("the system refused to start all %zu (see ulimit -u and -v)", threads);
    }
    return true;
}

bool runtime_choose_device(context *ctx, runtime *runtime, const settings *settings, const job_work *work,
                           size_t most_gpus, device_choice *out) {
    *out = (device_choice){.reason = runtime->gpu_ban};
    if (runtime->gpu_ban.text[0])
        return true;
    const device_request request = {.settings = settings,
                                    .work = work,
                                    .gpus = &runtime->gpus,
                                    .probe = gpu_probe,
                                    .most_gpus = most_gpus,
                                    .turn = runtime->gpu_turn,
                                    .takers = runtime->gpu_takers};
    return choose_device(ctx, &request, out);
}

bool runtime_connect(context *ctx, runtime *runtime, const gpu *card, size_t which) {
    if (runtime->links[which] && text_equal(runtime->linked[which].text, gpu_id(card).text))
        return true;
    gpu_disconnect(runtime->links[which]);
    runtime->links[which] = gpu_connect(ctx, card);
    TRY(runtime->links[which]);
    runtime->linked[which] = gpu_id(card);
    if (which == 0)
        runtime->blas_version = gpu_blas_version(runtime->links[0]);
    return true;
}

int runtime_blas_version(const context *ctx, const runtime *runtime, const plan *plan) {
    if (!plan->on_gpu || !plan->learner.runs_ops)
        return UNKNOWN_BLAS_VERSION;
    if (text_equal(runtime->linked[0].text, plan->device.text))
        return runtime->blas_version;
    context attempt = context_trial(ctx);
    gpu_link *link = gpu_connect(&attempt, &plan->card);
    const int version = link ? gpu_blas_version(link) : UNKNOWN_BLAS_VERSION;
    gpu_disconnect(link);
    return version;
}

void runtime_disconnect(runtime *runtime) {
    for (size_t i = 0; i < MOST_GPUS; i++) {
        gpu_disconnect(runtime->links[i]);
        runtime->links[i] = NULL;
    }
}

bool runtime_follow(context *ctx, runtime *runtime, const plan *plan) {
    if (!runtime->gpus.described && !runtime->is_worker)
        limit_memory(ctx, runtime, &plan->allowance);
    return runtime_use_threads(ctx, runtime, plan->threads / plan->workers);
}

plan runtime_with_links(const runtime *runtime, const plan *plan) {
    struct plan linked = *plan;
    for (size_t i = 0; i < size_max(1, plan->gpu_count); i++)
        linked.links[i] = plan->on_gpu ? runtime->links[i] : NULL;
    return linked;
}

bool runtime_activate(context *ctx, runtime *runtime, const plan *plan, struct plan *out) {
    TRY(runtime_follow(ctx, runtime, plan));
    for (size_t i = 0; plan->on_gpu && plan->learner.runs_ops && i < size_max(1, plan->gpu_count); i++) {
        const gpu card = i ? plan_on_one(plan, i).card : plan->card;
        TRY(runtime_connect(ctx, runtime, &card, i));
    }
    *out = runtime_with_links(runtime, plan);
    return true;
}

bool runtime_decode_images(context *ctx, runtime *runtime, const settings *settings, const plan *plan,
                           image_set *images) {
    if (images->count == 0)
        return true;
    const size_t decoders =
        setting_given(settings, SET_NUM_WORKERS) ? setting_size(settings, SET_NUM_WORKERS) : plan->threads;
    TRY(runtime_use_threads(ctx, runtime, plan->threads));
    return images_decode(ctx, images, decoders, plan->caches_images);
}

bool runtime_meet_ranks(context *ctx, runtime *runtime, json_t *identity, size_t workers) {
    if (!runtime->ranks)
        return true;
    json_t *shared = json_finished(ctx, json_copy(identity));
    TRY(shared);
    json_object_del(shared, IDENTITY_RULES_KEY); /* only rank 0 knows those of a run that is resumed */
    buffer text = {.ctx = ctx};
    const bool ok = json_write(&text, shared, JSON_COMPACT) &&
                    team_start(ctx, runtime->ranks, checksum(0, text.bytes, text.length), workers);
    json_decref(shared);
    buffer_free(&text);
    return ok;
}

bool pass_failure(context *from, context *ctx) {
    if (succeeded(from))
        return true;
    return fail_blaming(ctx, from->blame, (snug_status)atomic_load(&from->status), "%s", from->message);
}
