#include "plan/planner.h"

static void choose_split(const settings *settings, plan *out) {
    const split_needs needs = plan_split_needs(out);
    const size_t threads = out->on_gpu ? 1 : out->threads;
    split_constraints constraints = {
        .micro_batch = setting_size(settings, SET_MICRO_BATCH),
        .recompute_allowed = {!setting_is(settings, SET_RECOMPUTE, "yes"), !setting_is(settings, SET_RECOMPUTE, "no")},
        .on_gpu = out->on_gpu,
        .most_rows = {plan_most_rows(out, false), plan_most_rows(out, true)}};
    out->split = split_choose(&needs, &constraints, threads, plan_room_bytes(out));
    constraints.most_rows[0] = constraints.most_rows[1] = SIZE_MAX;
    const batch_split unbounded = split_choose(&needs, &constraints, threads, SIZE_MAX);
    out->split_was_asked = constraints.micro_batch || setting_given(settings, SET_RECOMPUTE);
    if (plan_split_fits(out, unbounded))
        out->split_reason = out->split_was_asked ? "as the settings ask" : "the quickest";
    else if (out->on_gpu && unbounded.micro_batch > plan_indexed_rows(out, unbounded.recompute) &&
             plan_largest_micro_batch(out, unbounded.recompute) == plan_indexed_rows(out, unbounded.recompute))
        out->split_reason = "the quickest whose tensors a GPU can index";
    else
        out->split_reason = "the quickest that fits";
}

/* A GPU that shares the host's memory gets only what the host's part of the job leaves. */
static void budget_gpu(const settings *settings, plan *out) {
    const size_t left = out->allowance.budget_bytes - size_min(out->allowance.budget_bytes, plan_fixed_bytes(out));
    out->gpu_budget_bytes = gpu_budget_bytes(settings, &out->card, &out->gpu_budget_reason);
    if (out->card.shares_memory && left < out->gpu_budget_bytes) {
        out->gpu_budget_bytes = left;
        out->gpu_budget_reason = format_phrase("what is left of the host's memory, which %s shares", out->device.text);
    }
    if (out->learner.batches.batch_size)
        choose_split(settings, out);
}

/* Why the data should stay on the host; or NULL. */
static const char *reason_to_stage(const plan *resident, const plan *staged) {
    if (resident->learner.window_bytes)
        return "is read from disk";
    if (resident->learner.data_bytes > plan_largest_buffer_bytes(resident))
        return "is more than its largest buffer";
    if (plan_gpu_bytes(resident) > resident->gpu_budget_bytes)
        return plan_gpu_bytes(staged) < plan_gpu_bytes(resident) || plan_split_fits(staged, staged->split)
                   ? "does not fit"
                   : NULL;
    if (!plan_split_fits(staged, staged->split))
        return NULL;
    if (2 * resident->split.micro_batch < staged->split.micro_batch)
        return "would more than halve the micro-batch";
    if (resident->split.recompute && !staged->split.recompute &&
        resident->split.micro_batch <= staged->split.micro_batch)
        return "would leave room only to recompute";
    return NULL;
}

static void fit_on_gpu(const settings *settings, plan *out) {
    out->allowance.budget_bytes = out->allowance.host_bytes;
    out->allowance.budget_reason = out->allowance.host_reason;
    budget_gpu(settings, out);
    if (!plan_can_stage(out))
        return;
    plan staged = *out;
    staged.staged = true;
    budget_gpu(settings, &staged);
    staged.staging_reason = reason_to_stage(out, &staged);
    if (staged.staging_reason)
        *out = staged;
}

/* Refuses a micro-batch that no amount of memory would allow. */
static bool check_micro_batch(context *ctx, const plan *plan) {
    const batch_split split = plan->split;
    if (!plan->learner.batches.batch_size)
        return true;
    const bool is_indexed = split.micro_batch <= plan_indexed_rows(plan, split.recompute);
    if (is_indexed && split.micro_batch <= plan_buffered_rows(plan, split.recompute))
        return true;
    const phrase excess =
        is_indexed ? format_phrase("a buffer larger than the %s that %s grants",
                                   format_bytes(plan_largest_buffer_bytes(plan)).text, plan->device.text)
                   : format_phrase("a tensor of %s cells, and a GPU indexes at most %s",
                                   format_count(split.micro_batch * plan->learner.row_cells[split.recompute]).text,
                                   format_count(GPU_MOST_CELLS).text);
    const size_t largest = plan_largest_micro_batch(plan, split.recompute);
    if (largest > 0)
        return fail(ctx, SNUG_DOES_NOT_FIT,
                    "a micro_batch of %zu needs %s; the largest that works is %zu, or leave micro_batch unset",
                    split.micro_batch, excess.text, largest);
    return fail(ctx, SNUG_DOES_NOT_FIT,
                "%s needs %s; try narrower layers, a smaller window or image_size, or --device cpu",
                split.micro_batch > 1 ? "not one row fits, and the micro_batch" : "one row", excess.text);
}

static bool check_gpu_fit(context *ctx, const plan *plan) {
    const char *remedy = plan->learner.memory_advice ? plan->learner.memory_advice : "fewer rows or columns";
    if (plan->learner.largest_bytes > plan_largest_buffer_bytes(plan))
        return fail(ctx, SNUG_DOES_NOT_FIT,
                    "the job needs a buffer of %s, and the largest on %s is %s; try %s, or --device cpu",
                    format_bytes(plan->learner.largest_bytes).text, plan->device.text,
                    format_bytes(plan_largest_buffer_bytes(plan)).text, remedy);
    return plan_gpu_bytes(plan) <= plan->gpu_budget_bytes ||
           fail_blaming(
               ctx, CAUSE_DEVICE, SNUG_DOES_NOT_FIT,
               "the job needs %s on %s (%s), but only %s may be used (%s); give it more memory, %s, or --device cpu",
               format_bytes(plan_gpu_bytes(plan)).text, plan->device.text, plan_gpu_memory_parts(plan).text,
               format_bytes(plan->gpu_budget_bytes).text, plan->gpu_budget_reason.text, remedy);
}

/* A table on disk is read in larger blocks under a larger budget, and then keeps a little more in memory. */
static size_t stated_need_bytes(const plan *plan) {
    enum { LEAST_MARGIN_BYTES = 256 << 10, MARGIN_SHARE = 100 };
    const size_t bytes = plan_bytes(plan);
    return plan->job.disk_bytes ? bytes + LEAST_MARGIN_BYTES + bytes / MARGIN_SHARE : bytes;
}

static bool refuse(context *ctx, const plan *plan) {
    const bool holds_features = plan->job.disk_bytes && !plan->job.defers_rows;
    return fail(ctx, SNUG_DOES_NOT_FIT,
                "%s%s of %s need %s (%s), but only %s may be used (%s); give it more memory, %sfewer rows%s or fewer "
                "columns (--features)",
                holds_features ? "this model needs the whole table's features in memory: " : "",
                format_counted(plan->job.rows, "row").text, format_counted(plan->job.width, "feature").text,
                format_needed_bytes(stated_need_bytes(plan)).text, plan_memory_parts(plan).text,
                format_bytes(plan->allowance.budget_bytes).text, plan->allowance.budget_reason.text,
                plan->learner.memory_advice ? format_phrase("%s, ", plan->learner.memory_advice).text : "",
                plan->job.disk_bytes ? "" : " (--query)");
}

/* Images get what room is left. */
static bool fit_on_host(context *ctx, plan *out) {
    const size_t most_bytes = size_max(plan_fitting_bytes(out), plan_finishing_bytes(out));
    const size_t taken_bytes = most_bytes + (out->card.shares_memory ? plan_gpu_bytes(out) : 0);
    out->caches_images = out->job.image_bytes && taken_bytes + out->job.image_bytes <= out->allowance.budget_bytes;
    return plan_bytes(out) <= out->allowance.budget_bytes || refuse(ctx, out);
}

/* Below this, fewer threads would save no memory. */
static size_t fewest_threads(const plan *plan) {
    return plan->learner.thread_bytes + plan->job.decoding_bytes > 0 ? 1 : COVERED_THREADS;
}

bool plan_make(context *ctx, const allowance *allowance, const settings *settings, const placement *placement,
               const learner_needs *learner, const job_needs *job, plan *out) {
    const device_choice *chosen = &placement->device;
    *out = (plan){.device = chosen->on_gpu ? gpu_id(&chosen->card) : format_phrase("cpu"),
                  .device_reason = chosen->reason,
                  .on_gpu = chosen->on_gpu,
                  .card = chosen->card,
                  .gpu_count = chosen->count,
                  .arithmetic = placement->arithmetic,
                  .arithmetic_reason = placement->arithmetic_reason,
                  .kernels = allowance->kernels,
                  .threads = allowance->threads,
                  .workers = 1,
                  .allowance = *allowance,
                  .learner = *learner,
                  .job = *job};
    for (size_t i = 0; i < chosen->count; i++)
        out->gpu_indices[i] = chosen->indices[i];
    if (out->on_gpu) {
        fit_on_gpu(settings, out);
        TRY(check_micro_batch(ctx, out));
        TRY(fit_on_host(ctx, out));
        return check_gpu_fit(ctx, out);
    }
    if (text_equal(out->kernels, "avx512") && text_equal(learner->widest_kernels, "avx2"))
        out->kernels = learner->widest_kernels;
    while (out->threads > fewest_threads(out) &&
           size_max(plan_fixed_bytes(out), plan_finishing_bytes(out)) > allowance->budget_bytes)
        out->threads--;
    if (learner->batches.batch_size)
        choose_split(settings, out);
    return fit_on_host(ctx, out);
}

bool plan_shrink(const plan *plan, struct plan *out) {
    const learner_needs *learner = &plan->learner;
    const split_needs needs = plan_split_needs(plan);
    batch_split split = plan->split;
    const size_t staged_bytes = split.micro_batch * learner->staged_row_bytes;
    const size_t arena_bytes = split.micro_batch * learner->batches.row_bytes[split.recompute];
    const bool samples_dominate = !plan->staged && staged_bytes && learner->data_bytes > staged_bytes + arena_bytes;
    if (samples_dominate && plan_restage(plan, split, "was refused when memory ran short", out))
        return true;
    if (!needs.batch_size || !split_shrink(&needs, &split))
        return false;
    *out = *plan;
    out->split = split;
    out->split_reason = "made smaller after memory ran short";
    return true;
}

plan plan_small_on_cpu(const plan *plan) {
    enum { SMALL_MICRO_BATCH = 32 };
    struct plan small = *plan;
    small.on_gpu = false;
    small.gpu_count = small.ranks = 0;
    small.arithmetic = PRECISION_FP32;
    small.split =
        (batch_split){.lanes = 1, .micro_batch = size_min(plan->learner.batches.batch_size, SMALL_MICRO_BATCH)};
    return small;
}
