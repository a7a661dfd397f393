/* A plan in words and as JSON. */
#include "plan/plan.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

PRINTF_LIKE(3) static void add_reason(context *ctx, text_list *reasons, const char *format, ...) {
    char reason[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    utf8_repair(reason);
    text_list_add(ctx, reasons, slice_of(reason));
}

phrase format_needed_bytes(size_t bytes) {
    double unit = 1;
    while ((double)bytes >= 1024 * unit)
        unit *= 1024;
    const double step = (double)bytes < 100 * unit ? unit / 10 : unit; /* of format_bytes's last digit */
    return format_bytes((size_t)ceil(ceil((double)bytes / step) * step));
}

static size_t arena_bytes(const plan *plan) {
    return plan->workers * plan->split.lanes * plan->split.micro_batch *
           plan->learner.batches.row_bytes[plan->split.recompute];
}

static size_t table_bytes(const plan *plan) {
    return plan->job.held_bytes + plan->job.record_bytes;
}

static phrase describe_fitting(const plan *plan) {
    const size_t feature_bytes = plan->workers * plan->job.feature_bytes, arena = plan->on_gpu ? 0 : arena_bytes(plan);
    const size_t image_bytes =
        plan->threads * plan->job.decoding_bytes + (plan->caches_images ? plan->job.image_bytes : 0);
    const size_t engine_bytes =
        plan_fitting_bytes(plan) - image_bytes - plan_program_bytes(plan) - table_bytes(plan) - feature_bytes - arena;
    phrase engine =
        arena ? format_phrase("%sweights, gradients and optimiser %s, arena %s", plan->job.defers_rows ? "rows, " : "",
                              format_bytes(engine_bytes).text, format_bytes(arena).text)
              : format_phrase("engine %s%s", plan->learner.estimated ? "an estimated " : "",
                              format_bytes(engine_bytes).text);
    return format_phrase(
        "%s %s, %s%s", plan->job.defers_rows ? "labels and scores" : "features", format_bytes(feature_bytes).text,
        image_bytes ? format_phrase("images %s, ", format_bytes(image_bytes).text).text : "", engine.text);
}

/* The parts of whichever stage takes the most. */
phrase plan_memory_parts(const plan *plan) {
    const size_t kept_bytes = plan_program_bytes(plan) + table_bytes(plan);
    const phrase rest = format_bytes(plan_bytes(plan) - kept_bytes);
    const phrase stage = plan_bytes(plan) == plan_fitting_bytes(plan) ? describe_fitting(plan)
                         : plan_bytes(plan) == plan_finishing_bytes(plan)
                             ? format_phrase("scores and reports %s, which take more than fitting", rest.text)
                             : format_phrase("loading %s, which takes more than fitting", rest.text);
    const char *elsewhere = plan->job.disk_bytes     ? " with the rest on disk"
                            : plan->job.shared_bytes ? " with the rest shared by this host's other ranks"
                                                     : "";
    return format_phrase("program %s, table %s%s, %s%s", format_bytes(plan_program_bytes(plan)).text,
                         format_bytes(table_bytes(plan)).text, elsewhere, stage.text,
                         plan->on_gpu ? "; the driver's own is not counted" : "");
}

phrase plan_gpu_memory_parts(const plan *plan) {
    const learner_needs *learner = &plan->learner;
    if (!learner->batches.batch_size)
        return format_phrase("an estimate");
    const phrase data =
        plan->staged ? format_phrase("%d %s %s, sent in turn through pinned memory, as the data's %s %s", GPU_STAGES,
                                     learner->staged_row_bytes ? "micro-batches" : "batches",
                                     format_bytes(plan_staging_bytes(plan)).text,
                                     format_bytes(learner->data_bytes).text, plan->staging_reason)
                     : format_phrase("all the data %s%s", format_bytes(learner->data_bytes).text,
                                     !learner->staged_row_bytes ? ""
                                     : plan->job.image_bytes    ? ", as it fits, so each batch's images are made there"
                                                             : ", as it fits, so each batch's windows are made there");
    if (plan_gpu_bytes(plan) == learner->predicting_bytes)
        return format_phrase("to score one row in fp32, which takes more than training");
    return format_phrase("weights, gradients and optimiser %s, arena %s, %s",
                         format_bytes(learner->device_bytes + learner->batches.lane_bytes).text,
                         format_bytes(arena_bytes(plan)).text, data.text);
}

static phrase explain_threads(const plan *plan) {
    const allowance *allowance = &plan->allowance;
    if (plan->threads == allowance->threads)
        return allowance->threads_reason;
    if (plan->fits && !plan->learner.shares_threads && (plan->workers == plan->fits || plan->on_gpu))
        return format_phrase("one for each fit under way");
    if (plan->fits && plan->threads + plan->workers > allowance->threads)
        return format_phrase("an equal share for each fit under way");
    return plan->fits ? format_phrase("more would not fit")
                      : format_phrase("%zu would not fit, at %s each", allowance->threads,
                                      format_bytes(plan->learner.thread_bytes + THREAD_BYTES).text);
}

static phrase describe_turns(const plan *plan) {
    if (plan->workers <= 1)
        return format_phrase("one at a time");
    const phrase threads = plan->threads > plan->workers ? format_counted(plan->threads / plan->workers, "thread")
                                                         : format_phrase("one thread");
    return format_phrase("%zu at a time, each on %s", plan->workers, threads.text);
}

static void explain_sharing(context *ctx, const plan *plan, text_list *reasons) {
    if (plan->fits)
        add_reason(ctx, reasons, "fits %s: of up to %s, %s", format_count(plan->fits).text,
                   format_counted(plan->job.rows, "row").text, describe_turns(plan).text);
    if (plan->gpu_count > 1)
        add_reason(ctx, reasons, "GPUs %zu: like ones, which take %s, each within the same budget", plan->gpu_count,
                   plan->fits ? "a fit each" : "a share of each batch");
    if (plan->ranks > 1)
        add_reason(ctx, reasons, "ranks %zu: they take %s; the rest of this plan is rank 0's", plan->ranks,
                   plan->fits                          ? "the fits in turn"
                   : !plan->learner.batches.batch_size ? "a share of the rows, and MPI sums their histograms"
                   : plan->links[0] && gpu_has_peers(plan->links[0])
                       ? "a share of each batch, and NCCL sums the gradients"
                       : "a share of each batch, and MPI sums the gradients");
}

static size_t disk_bytes(const plan *plan) {
    return plan->job.disk_bytes + plan->learner.disk_bytes;
}

/* What follows the table's one parse. */
static phrase describe_reading(const plan *plan) {
    const learner_needs *learner = &plan->learner;
    if (learner->window_bytes)
        return format_phrase("each epoch shuffles its rows on disk, and reads them in blocks of %s",
                             format_bytes(learner->window_bytes).text);
    if (!plan->job.defers_rows || learner->batches.batch_size)
        return format_phrase("only its features are held in memory");
    return format_phrase("%s", learner->disk_bytes ? "each tree reads the bins in passes"
                                                   : "only its bins are held in memory");
}

static void explain_disk(context *ctx, const plan *plan, text_list *reasons) {
    const job_needs *job = &plan->job;
    const phrase bins = format_phrase(", and the %s %s", plan->learner.window_bytes ? "shuffled rows" : "bins",
                                      format_bytes(plan->learner.disk_bytes).text);
    if (job->disk_bytes)
        add_reason(
            ctx, reasons,
            "disk %s: in unnamed files in %s, which go with the job, the table takes %s%s; it is parsed once, and %s",
            format_bytes(disk_bytes(plan)).text, text_equal(job->disk_folder, ".") ? "this folder" : job->disk_folder,
            format_bytes(job->disk_bytes).text, plan->learner.disk_bytes ? bins.text : "", describe_reading(plan).text);
    else if (plan->learner.disk_bytes)
        add_reason(ctx, reasons, "disk %s: in an unnamed file, for the bins, which each tree reads in passes",
                   format_bytes(disk_bytes(plan)).text);
}

bool plan_reasons(context *ctx, const plan *plan, text_list *reasons) {
    const allowance *allowance = &plan->allowance;
    const learner_needs *learner = &plan->learner;
    const batch_split *split = &plan->split;
    add_reason(ctx, reasons, "device %s: %s", plan->device.text, plan->device_reason.text);
    add_reason(ctx, reasons, "engine %s: %s", learner->engine, learner->engine_reason.text);
    if (plan->arithmetic_reason.text[0])
        add_reason(ctx, reasons, "precision %s: %s", precision_names[plan->arithmetic], plan->arithmetic_reason.text);
    add_reason(ctx, reasons, "threads %zu: %s", plan->threads, explain_threads(plan).text);
    explain_sharing(ctx, plan, reasons);
    if (plan->links[0])
        add_reason(ctx, reasons, "matrix multiplications: by %s",
                   gpu_has_blas(plan->links[0]) ? "cuBLAS"
                   : plan->card.api == API_CUDA ? "snug's own kernel, as no cuBLAS would work; without one the "
                                                  "tensor cores are idle, and 16 bits only save memory"
                                                : "snug's own kernel");
    if (learner->widest_kernels && !plan->on_gpu)
        add_reason(ctx, reasons, "kernels %s: %s", plan->kernels, allowance->kernels_reason.text);
    if (learner->batches.batch_size) {
        phrase sharing = split->lanes > 1 ? format_phrase("%zu shares at once", split->lanes)
                                          : format_phrase(plan->threads > plan->workers && !plan->on_gpu
                                                              ? "one share, with the threads splitting large ops"
                                                              : "one share");
        add_reason(ctx, reasons, "batch %s: %s, in micro-batches of %s, %s recomputation: %s",
                   format_count(learner->batches.batch_size).text, sharing.text, format_count(split->micro_batch).text,
                   split->recompute ? "with" : "without", plan->split_reason);
        add_reason(ctx, reasons, "largest batch %s: that would fit unsplit; any larger is split, and trains the same",
                   format_count(plan_largest_batch(plan)).text);
    }
    if (plan->job.image_bytes)
        add_reason(ctx, reasons,
                   plan->caches_images ? "images cached: decoded once, into %s"
                   : plan->on_gpu && !plan->staged
                       ? "images kept only on the GPU: decoded for each fit, as a cache would take %s"
                       : "images streamed: decoded at each use, as a cache would take %s",
                   format_bytes(plan->job.image_bytes).text);
    if (plan->on_gpu) {
        add_reason(ctx, reasons, "GPU memory %s: %s", format_bytes(plan_gpu_bytes(plan)).text,
                   plan_gpu_memory_parts(plan).text);
        add_reason(ctx, reasons, "GPU budget %s: %s", format_bytes(plan->gpu_budget_bytes).text,
                   plan->gpu_budget_reason.text);
    }
    explain_disk(ctx, plan, reasons);
    add_reason(ctx, reasons, "memory %s: %s", format_bytes(plan_bytes(plan)).text, plan_memory_parts(plan).text);
    add_reason(ctx, reasons, "budget %s: %s", format_bytes(allowance->budget_bytes).text,
               allowance->budget_reason.text);
    return succeeded(ctx);
}

json_t *plan_to_json(context *ctx, const plan *plan) {
    const split_needs *needs = &plan->learner.batches;
    const batch_split *split = &plan->split;
    /* A tree sees all of its rows at once, so its batch is the training set and is never split. */
    json_t *object = json_pack(
        "{ss ss ss ss sI sI sI sb sI sI}", "device", plan->device.text, "engine", plan->learner.engine, "precision",
        precision_names[plan->arithmetic], "kernels", plan->kernels, "threads", (json_int_t)plan->threads, "batch_size",
        (json_int_t)(needs->batch_size ? needs->batch_size : plan->job.rows), "micro_batch",
        (json_int_t)(needs->batch_size ? split->micro_batch : plan->job.rows), "recompute", split->recompute, "bytes",
        (json_int_t)(plan->on_gpu ? plan_gpu_bytes(plan) : plan_bytes(plan)), "budget_bytes",
        (json_int_t)(plan->on_gpu ? plan->gpu_budget_bytes : plan->allowance.budget_bytes));
    if (plan->on_gpu) {
        json_put(ctx, object, "device_name", json_from_text(plan->card.name.text));
        json_put(ctx, object, "host_bytes", json_from_size(plan_bytes(plan)));
        json_t *devices = json_array();
        for (size_t i = 0; i < plan->gpu_count; i++)
            json_push(ctx, devices, json_string(plan_on_one(plan, i).device.text));
        json_put(ctx, object, "devices", devices);
        json_put(ctx, object, "staged", json_boolean(plan->staged));
        if (plan->learner.runs_ops)
            json_put(ctx, object, "gpu_kernels", json_from_text(plan_gpu_kernels().text));
        if (plan->links[0])
            json_put(ctx, object, "blas_version", json_integer(gpu_blas_version(plan->links[0])));
    }
    if (needs->batch_size) {
        json_put(ctx, object, "loss_scaling", json_boolean(plan->arithmetic == PRECISION_FP16));
        json_put(ctx, object, "lanes", json_from_size(split->lanes));
        json_put(ctx, object, "accumulation",
                 json_from_size(divide_up(needs->batch_size, split->lanes * split->micro_batch)));
        json_put(ctx, object, "largest_batch", json_from_size(plan_largest_batch(plan)));
        json_put(ctx, object, "arena_bytes", json_from_size(arena_bytes(plan)));
        json_put(ctx, object, "unsplit_arena_bytes", json_from_size(needs->batch_size * needs->row_bytes[0]));
    }
    if (plan->job.image_bytes)
        json_put(ctx, object, "images_cached", json_boolean(plan->caches_images));
    if (disk_bytes(plan))
        json_put(ctx, object, "disk_bytes", json_from_size(disk_bytes(plan)));
    if (plan->ranks > 1)
        json_put(ctx, object, "ranks", json_from_size(plan->ranks));
    if (plan->fits)
        json_put(ctx, object, "workers", json_from_size(plan->workers));
    text_list reasons = {0};
    plan_reasons(ctx, plan, &reasons);
    json_put(ctx, object, "reasons", json_from_list(ctx, &reasons));
    text_list_free(&reasons);
    return json_finished(ctx, object);
}
