#include "fit/planning.h"

#include "base/memory.h"
#include "fit/job_needs.h"
#include "learners/learners.h"
#include "plan/planner.h"
#include "plan/threads.h"
#include "runtime/placing.h"
#include "table/on_disk.h"

#include <math.h>
#include <stdlib.h>

/* Early stopping's rounds cannot be known beforehand. If there are more, the budget still holds: counted allocation
 * ends the job before the system does. */
enum { EXPECTED_ROUNDS = 1000 };

typedef struct planning {
    const runtime *runtime;
    const plan_request *request;
    const model_family *family;
    text_list feature_names;
    job_size size;
    job_needs job;
    job_needs deferred_job;        /* in its place, for a learner that reads deferred rows; or zeroed if none is to */
    const struct planning *widest; /* of the same fit with all that later ones may add to its schema; or NULL */
} planning;

const learner *learner_of(const plan *plan) {
    return engine_named(plan->learner.engine);
}

static bool is_one_at_a_time(const plan_request *request) {
    return request->layout == LAYOUT_SHARED || request->layout == LAYOUT_LOCAL;
}

static bool has_many_fits(const plan_request *request) {
    return request->layout == LAYOUT_MANY_FITS || request->layout == LAYOUT_MANY_TRIALS;
}

/* Estimates the training rows in each category of the `which`th feature, the commonest first. */
static bool tally_categories(context *ctx, const job_size *size, size_t which, double *out) {
    const plan_request *request = size->tally_source;
    const row_set usable = request->problem->outcomes.usable;
    size_t place = 0;
    for (size_t used = 0; request->schema->columns[place].left_out || used++ < which;)
        place++;
    const column *column = request->problem->candidates.columns[place];
    const size_t categories = column->categories.count;
    double *rows = allocate(ctx, categories, sizeof *rows);
    TRY(rows);
    for (size_t i = 0; i < usable.count; i++)
        if (column_category(column, usable.rows[i]) != NO_WORD)
            rows[column_category(column, usable.rows[i])]++;
    column_rest(column);
    problem_rest(request->problem);
    qsort(rows, categories, sizeof *rows, compare_numbers);
    const double share = fmin(1, (double)request->train_rows / (double)usable.count);
    for (size_t i = 0; i < size_min(size->shape.category_counts[which], categories); i++)
        out[i] = share * rows[categories - 1 - i];
    release(rows);
    return true;
}

/* Free `out->feature_names` even after a failure. */
static bool begin_planning(context *ctx, const runtime *runtime, const plan_request *request, planning *out) {
    const problem *problem = request->problem;
    const schema *schema = request->schema;
    const schedule schedule = request->schedule;
    const bool is_weighted = problem->outcomes.weights || setting_is(request->settings, SET_CLASS_WEIGHT, "balanced");
    *out = (planning){.runtime = runtime, .request = request, .family = family_of(request->settings)};
    out->size =
        (job_size){.shape = schema_shape(schema, request->train_rows, problem->target.classes.count, is_weighted),
                   .feature_names = &out->feature_names,
                   .columns = {.fitted = schema, .listed = request->listed},
                   .history = problem->timed ? &problem->history : NULL,
                   .backbone = problem->backbone,
                   .valid_rows = request->valid_rows,
                   .rounds = schedule.patience ? size_min(schedule.most_rounds, EXPECTED_ROUNDS) : schedule.most_rounds,
                   .table_rows = request->table_rows,
                   .stops_early = schedule.patience > 0,
                   .many_fits = has_many_fits(request),
                   .threads = size_min(runtime->allowance.threads, runtime->host.threads),
                   .ranks = request->layout == LAYOUT_SHARED && runtime->ranks ? runtime->ranks->size : 0,
                   .room_bytes = SIZE_MAX,
                   .tally_categories = tally_categories,
                   .tally_source = request,
                   .described = runtime->gpus.described};
    for (const feature *feature = schema->columns; feature < schema->columns + schema->column_count; feature++) {
        if (feature->left_out)
            continue;
        TRY(text_list_add(ctx, &out->feature_names, slice_of(feature->name)));
        out->size.features_with_missing += feature->type != COLUMN_CATEGORY && feature->missing > 0;
    }
    return true;
}

/* The peak so far, which varies a little with the turns that threads take. The account misses what SQLite takes for a
 * query, and what the allocator keeps for each of many threads; both are kept small under a tight budget. */
static size_t loading_peak_bytes(context *ctx, const planning *planning) {
    const size_t counted_bytes = atomic_load(&ctx->memory->peak_bytes);
    const bool is_all_counted = !setting_given(planning->request->settings, SET_QUERY) &&
                                planning->runtime->allowance.threads <= COVERED_THREADS;
    const size_t seen_bytes =
        is_all_counted ? 0 : runtime_own_peak_bytes(ctx, planning->runtime, NULL, resident_memory_read(ctx));
    return size_max(counted_bytes, seen_bytes) + PROGRAM_BYTES - UNCOUNTED_BYTES;
}

/* The loading is over, so it did fit. */
static job_needs measure_job(context *ctx, const planning *planning, bool defers_rows) {
    const runtime *runtime = planning->runtime;
    dataset_shape shape = planning->size.shape;
    shape.is_deferred = defers_rows;
    job_needs job = needs_of_job(planning->request, &shape, !runtime->is_worker);
    if (!runtime->is_worker && !runtime->gpus.described)
        job.loading_bytes =
            size_max(job.loading_bytes, size_min(loading_peak_bytes(ctx, planning), runtime->allowance.budget_bytes));
    if (ctx->memory->spill) {
        job.disk_bytes = ctx->memory->spill->disk_bytes;
        job.disk_folder = ctx->memory->spill->file.folder;
        job.shared_bytes = ctx->memory->spill->memory.held_bytes;
    }
    return job;
}

/* Rows are not encoded all at once if they are on disk, or if each rank is to have only its share. */
static bool may_defer_rows(const planning *planning) {
    const problem *problem = planning->request->problem;
    const bool is_shared = planning->request->layout == LAYOUT_SHARED && planning->runtime->ranks;
    return (problem_is_on_disk(problem) || is_shared) && !derives_features(&problem->candidates.derive);
}

/* Both ways that a learner may get its rows, for the schema of `widest`. */
static void measure_jobs(context *ctx, const planning *widest, planning *out) {
    out->job = measure_job(ctx, widest, false);
    if (may_defer_rows(widest))
        out->deferred_job = measure_job(ctx, widest, true);
    out->job.width = out->deferred_job.width = out->size.shape.width;
}

/* Any rank may get any row of a net's batch, so a net gains only where the table is on disk. */
static bool defers_rows(const planning *planning, const learner *learner) {
    const bool gains = !planning->family->has_batches || problem_is_on_disk(planning->request->problem);
    return gains && planning->deferred_job.defers_rows && learner->reads_deferred;
}

/* What the budget leaves a learner that reads deferred rows, with all of the job's threads. */
static size_t room_for_learner(const planning *planning) {
    const allowance *allowance = &planning->runtime->allowance;
    const plan bare = {.threads = allowance->threads, .workers = 1, .job = planning->deferred_job};
    return allowance->budget_bytes - size_min(allowance->budget_bytes - 1, plan_fixed_bytes(&bare));
}

/* A job of many fits takes every GPU, and a net on its own only those that it is told to. */
static size_t most_gpus(const planning *planning) {
    const plan_request *request = planning->request;
    const bool can_share_steps = is_one_at_a_time(request) && planning->family->has_batches;
    if (!has_many_fits(request) && !can_share_steps)
        return 1;
    if (setting_size(request->settings, SET_GPUS))
        return setting_size(request->settings, SET_GPUS);
    return has_many_fits(request) || setting_given(request->settings, SET_GPUS) ? MOST_GPUS : 1;
}

static bool shares_steps(const planning *planning, const placement *placement) {
    if (planning->request->layout == LAYOUT_SHARED && planning->runtime->ranks)
        return true;
    return is_one_at_a_time(planning->request) && placement->device.count > 1;
}

static void set_precision(const void *user, placement *placement) {
    const planning *planning = user;
    const settings *settings = planning->request->settings;
    const gpu *card = placement->device.on_gpu ? &placement->device.card : NULL;
    const bool asked = !is_one_of(setting_text(settings, SET_PRECISION), "auto|fp32");
    placement->arithmetic = PRECISION_FP32;
    placement->arithmetic_reason = (phrase){{0}};
    if (!planning->family->has_precisions)
        placement->arithmetic_reason = format_phrase("%s", asked ? "this model has no other" : "");
    else if (card && planning->runtime->precision_ban.text[0])
        placement->arithmetic_reason = planning->runtime->precision_ban;
    else if (card || asked)
        placement->arithmetic = choose_precision(settings, card, &placement->arithmetic_reason);
    if (placement->arithmetic == PRECISION_FP16 && shares_steps(planning, placement)) {
        placement->arithmetic = PRECISION_FP32;
        placement->arithmetic_reason = format_phrase("fp16's loss scale is not shared between devices");
    }
}

static bool choose_engine(context *ctx, const planning *planning, const placement *placement, learner_needs *out) {
    const settings *settings = planning->request->settings;
    job_size size = planning->size;
    size.card = placement->device.on_gpu ? &placement->device.card : NULL;
    size.arithmetic = placement->arithmetic;
    size.shares_steps = shares_steps(planning, placement);
    phrase reason = {{0}};
    const learner *learner = planning->family->choose(ctx, settings, &size, &reason);
    TRY(learner);
    size.shape.is_deferred = defers_rows(planning, learner);
    if (size.shape.is_deferred)
        size.room_bytes = room_for_learner(planning);
    if (!learner->needs(ctx, settings, &size, out)) {
        if (reason.text[0] && atomic_load(&ctx->status) == SNUG_DOES_NOT_FIT)
            fail_within(ctx, reason.text);
        return false;
    }
    if (size.card && out->gpu_problem.text[0])
        return fail(ctx, SNUG_DOES_NOT_FIT, "the device %s cannot be used: %s", gpu_id(size.card).text,
                    out->gpu_problem.text);
    out->memory_advice = planning->family->memory_advice;
    if (reason.text[0])
        out->engine_reason = reason;
    if (size.card && !out->runs_ops)
        out->engine_reason = format_phrase("%s; a GPU gives a statistically equivalent model, and not the CPU's bytes",
                                           out->engine_reason.text);
    return true;
}

static size_t excess(size_t bytes, size_t base) {
    return bytes - size_min(bytes, base);
}

/* Makes room for the widest schema. A net's split still follows the first, and so does its model. */
static void allow_for_widest(const context *ctx, const planning *widest, const placement *placement, size_t threads,
                             learner_needs *needs) {
    context trial = context_trial(ctx);
    learner_needs wide;
    if (!choose_engine(&trial, widest, placement, &wide))
        return; /* that fit will say why */
    const size_t lanes = placement->device.on_gpu ? 0 : size_min(threads, wide.batches.batch_size);
    needs->shared_bytes = size_max(needs->shared_bytes, wide.shared_bytes) +
                          lanes * excess(wide.batches.lane_bytes, needs->batches.lane_bytes);
    needs->thread_bytes = size_max(needs->thread_bytes, wide.thread_bytes);
    if (wide.window_bytes) {
        needs->window_bytes = wide.window_bytes;
        needs->disk_bytes = wide.disk_bytes;
    }
}

/* Plans one fit. Even after a failure, `out` has the learner's notices. */
static bool plan_at(context *ctx, const planning *planning, const placement *placement, plan *out) {
    const plan_request *request = planning->request;
    allowance allowance = planning->runtime->allowance;
    if (!is_one_at_a_time(request))
        allowance.threads = 1;
    notice_list notices = {0};
    context collecting = notices_context(ctx, &notices);
    learner_needs needs;
    bool ok = choose_engine(&collecting, planning, placement, &needs);
    if (ok && planning->widest)
        allow_for_widest(ctx, planning->widest, placement, allowance.threads, &needs);
    if (ok)
        ok = plan_make(&collecting, &allowance, request->settings, placement, &needs,
                       defers_rows(planning, engine_named(needs.engine)) ? &planning->deferred_job : &planning->job,
                       out);
    out->notices = notices;
    return pass_failure(&collecting, ctx) && ok;
}

/* Under `auto`, a GPU that turns out not to suit gives way to the CPU, and its failure becomes the reason. */
static bool place_and_plan(context *ctx, runtime *runtime, const planning *planning, plan *out) {
    const settings *settings = planning->request->settings;
    const job_work work = planning->family->work(ctx, settings, &planning->size);
    TRY(succeeded(ctx));
    const place_request request = {.settings = settings,
                                   .work = &work,
                                   .most_gpus = most_gpus(planning),
                                   .set_precision = set_precision,
                                   .user = planning};
    placement placement;
    const bool is_placed = runtime_place(ctx, runtime, &request, &placement);
    if (is_placed && plan_at(ctx, planning, &placement, out))
        return true;
    /* A named GPU that has embedded the images need not suit the model too. */
    const bool may_move = !device_is_named(settings) ? is_placed : problem_embeds_images(planning->request->problem);
    if (!may_move || (is_placed && !placement.device.on_gpu) || atomic_load(&ctx->status) != SNUG_DOES_NOT_FIT)
        return false;
    placement.device = (device_choice){.reason = format_phrase("%.250s", ctx->message)};
    forget_failure(ctx);
    runtime_disconnect(runtime);
    set_precision(planning, &placement);
    return plan_at(ctx, planning, &placement, out);
}

static plan lay_out(const runtime *runtime, const plan_request *request, plan plan) {
    const bool ranks_share_steps = request->layout == LAYOUT_SHARED && learner_of(&plan)->assist;
    if (runtime->ranks && (ranks_share_steps || has_many_fits(request)))
        plan.ranks = runtime->ranks->size;
    const trial_counts trials = {.total = request->fits,
                                 .at_once = request->trials_at_once,
                                 .table_bytes = request->trials_load_table ? request->held_bytes : 0};
    switch (request->layout) {
    case LAYOUT_ONE_LANE:
        return plan_one_lane(&plan, &runtime->allowance);
    case LAYOUT_MANY_FITS:
        return plan_many_fits(&plan, &runtime->allowance, request->fits);
    case LAYOUT_MANY_TRIALS:
        return plan_many_trials(&plan, &runtime->allowance, trials);
    default:
        return plan;
    }
}

/* Whether other rows could bring a column back, or give it more categories. */
static bool may_widen(const plan_request *request) {
    const schema *schema = request->schema;
    if (request->problem->candidates.derive.automatic)
        return true;
    for (size_t i = 0; i < request->problem->candidates.count; i++) {
        const size_t categories = size_min(request->problem->candidates.columns[i]->categories.count, MAX_CATEGORIES);
        if (schema->columns[i].left_out || schema->columns[i].categories.count < categories)
            return true;
    }
    return false;
}

/* The schema of every usable row, if a later fold or a refit may have more features or categories than the first. */
static bool fit_widest_schema(context *ctx, const runtime *runtime, const plan_request *request, schema *out) {
    const problem *problem = request->problem;
    const bool has_later_fits = !request->walk && (problem->fold_count > 1 || request->refit);
    if (!has_later_fits || runtime->is_worker || !may_widen(request))
        return true;
    context quiet = context_trial(ctx);
    candidates candidates = problem->candidates;
    candidates.derive.only_to_measure = true;
    schema_fit(&quiet, &candidates, problem->outcomes.usable, out);
    problem_rest(problem);
    return pass_failure(&quiet, ctx);
}

/* `widest` may be zeroed. */
static bool plan_largest(context *ctx, runtime *runtime, const plan_request *request, const schema *widest, plan *out) {
    plan_request wide_request = *request;
    wide_request.schema = widest;
    wide_request.listed = request->listed ? request->listed : request->schema;
    planning first, wide = {0};
    bool ok = begin_planning(ctx, runtime, request, &first);
    const bool widens = widest->width > 0;
    if (ok && widens) {
        ok = begin_planning(ctx, runtime, &wide_request, &wide);
        first.widest = &wide;
    }
    if (ok) {
        measure_jobs(ctx, widens ? &wide : &first, &first);
        wide.deferred_job = first.deferred_job;
        ok = place_and_plan(ctx, runtime, &first, out);
    }
    text_list_free(&first.feature_names);
    text_list_free(&wide.feature_names);
    return ok;
}

bool plan_fits(context *ctx, runtime *runtime, const plan_request *request, plan *out) {
    plan plan = {0};
    schema widest = {0};
    const bool ok =
        fit_widest_schema(ctx, runtime, request, &widest) && plan_largest(ctx, runtime, request, &widest, &plan);
    schema_free(&widest);
    if (!ok) {
        notices_give(ctx, &plan.notices);
        return false;
    }
    if (request->layout == LAYOUT_MANY_TRIALS)
        runtime_disconnect(runtime); /* each worker has a link of its own */
    plan = lay_out(runtime, request, plan);
    *out = runtime_with_links(runtime, &plan);
    return runtime_follow(ctx, runtime, out);
}

bool plan_fit_within(context *ctx, const runtime *runtime, const plan_request *request, const plan *within, plan *out) {
    const placement placement = {.device = {.on_gpu = within->on_gpu, .card = within->card},
                                 .arithmetic = within->arithmetic};
    planning planning;
    bool ok = begin_planning(ctx, runtime, request, &planning);
    if (ok) {
        planning.job = needs_of_fit(request, &planning.size.shape);
        planning.job.record_bytes = within->job.record_bytes;
        ok = plan_at(ctx, &planning, &placement, out);
    }
    text_list_free(&planning.feature_names);
    out->links[0] = within->links[0];
    return ok;
}
