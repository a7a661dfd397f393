#include "jobs/trial_memory.h"

#include "base/memory.h"
#include "fit/planning.h"
#include "runtime/workers.h"
#include "search/tuner.h"

/* For a worker's own pools and lists. */
enum { WORKER_BYTES = 128 << 10 };

/* Stands in for a worker. It keeps a problem for as long as the trials would read the table alike. */
typedef struct trial_sizer {
    const run_job *job;
    const problem *shared;
    bool saves_best;
    memory_account memory;
    context ctx;
    runtime runtime;

    json_t *reading_changes; /* under which `fold` was chosen; or NULL */
    settings reading_settings;
    problem own_problem;
    fold fold;

    size_t most_bytes;
} trial_sizer;

plan_request trial_plan_request(const context *ctx, const problem *problem, const settings *settings,
                                const fold *first) {
    return (plan_request){.problem = problem,
                          .settings = settings,
                          .schema = &first->schema,
                          .train_rows = first->rows.train.count,
                          .valid_rows = first->rows.valid.count + problem->valid_outcomes.usable.count,
                          .table_rows = problem->outcomes.usable.count,
                          .schedule = problem_schedule(problem, settings),
                          .held_bytes = held_bytes(ctx),
                          .layout = LAYOUT_ONE_LANE};
}

bool trial_load_problem(context *ctx, const run_job *job, const settings *settings, problem *out) {
    table_source source;
    TRY(source_from_settings(ctx, settings, job->session->arrays, &source));
    source.rules.version_1 = job->source->rules.version_1;
    source.rules.before_seasons = job->source->rules.before_seasons;
    TRY(problem_load(ctx, settings, &source, setting_text(settings, SET_TARGET), out));
    return problem_embed(ctx, job->embeddings, out);
}

static const problem *problem_of(const trial_sizer *sizer) {
    return sizer->shared ? sizer->shared : &sizer->own_problem;
}

static void drop_problem(trial_sizer *sizer) {
    fold_free(&sizer->fold);
    problem_free(&sizer->own_problem);
    settings_free(&sizer->reading_settings);
    json_decref(sizer->reading_changes);
    sizer->own_problem = (problem){0};
    sizer->reading_settings = (settings){0};
    sizer->reading_changes = NULL;
}

/* Those of the changes that may bear on how the table is read. */
static json_t *select_reading_changes(trial_sizer *sizer, const settings *settings, const json_t *changes) {
    json_t *selected = json_object(), *value;
    const char *name;
    json_object_foreach(sizer->shared ? NULL : (json_t *)changes, name, value) {
        const setting_id id = searched_setting(settings, name);
        const bool is_known = id < SETTING_COUNT;
        if ((is_known && !setting_table[id].models) ||
            is_one_of(is_known ? setting_table[id].name : name, FEATURE_SETTINGS))
            json_put(&sizer->ctx, selected, name, json_incref(value));
    }
    return json_finished(&sizer->ctx, selected);
}

static bool choose_fold(trial_sizer *sizer, const settings *settings, const json_t *changes) {
    context *ctx = &sizer->ctx;
    json_t *reading_changes = select_reading_changes(sizer, settings, changes);
    TRY(reading_changes);
    const bool is_same = json_equal(reading_changes, sizer->reading_changes);
    if (!is_same) {
        drop_problem(sizer);
        if (!sizer->shared && settings_derive(ctx, &sizer->job->session->settings, changes, &sizer->reading_settings))
            trial_load_problem(ctx, sizer->job, &sizer->reading_settings, &sizer->own_problem);
        if (succeeded(ctx) && fold_choose(ctx, problem_of(sizer), 0, &sizer->fold))
            sizer->reading_changes = json_incref(reading_changes);
    }
    json_decref(reading_changes);
    return succeeded(ctx);
}

/* 0 if it cannot be planned. */
static size_t planned_bytes(trial_sizer *sizer, const plan_request *request) {
    context attempt = context_trial(&sizer->ctx);
    plan plan;
    if (!plan_fits(&attempt, &sizer->runtime, request, &plan))
        return 0;
    plan.threads = 1;
    plan.caches_images = false;
    return plan_bytes(&plan) - PROGRAM_BYTES;
}

static size_t size_under(trial_sizer *sizer, const settings *settings) {
    const problem *problem = problem_of(sizer);
    plan_request request = trial_plan_request(&sizer->ctx, problem, settings, &sizer->fold);
    const size_t trial_bytes = planned_bytes(sizer, &request);
    if (!sizer->saves_best || !problem->refit)
        return trial_bytes;
    request.refit = true;
    request.train_rows = problem->outcomes.usable.count + problem->valid_outcomes.usable.count;
    request.valid_rows = 0;
    return size_max(trial_bytes, planned_bytes(sizer, &request));
}

/* Returns a trial's bytes, and notes the most. Only a stop, or a table that does not fit, is left as a failure. */
static size_t size_trial(trial_sizer *sizer, const json_t *changes) {
    context *ctx = &sizer->ctx;
    settings settings = {0};
    size_t bytes = 0;
    if (!succeeded(ctx) || !keep_going(ctx))
        return 0;
    const bool is_valid = settings_derive(ctx, &sizer->job->session->settings, changes, &settings);
    const bool is_sized = is_valid && !device_is_named(&settings);
    /* Loading a trial's problem now has the job embed its images, on the planned device. */
    const bool is_loaded = is_sized || (is_valid && setting_given(&settings, SET_BACKBONE));
    if (is_loaded && choose_fold(sizer, &settings, changes) && is_sized)
        bytes = size_under(sizer, &settings);
    settings_free(&settings);
    if (atomic_load(&ctx->status) != SNUG_DOES_NOT_FIT && atomic_load(&ctx->status) != SNUG_STOPPED)
        forget_failure(ctx);
    sizer->most_bytes = size_max(sizer->most_bytes, bytes);
    return bytes;
}

/* Moves a dimension to whichever of its choices, or of its two ends, takes the most. */
static void climb_dimension(trial_sizer *sizer, const search_space *space, size_t which, double *positions) {
    const size_t choices = space->items[which].choices.count;
    size_t most_bytes = 0;
    double largest = positions[which];
    for (size_t i = 0; i < (choices ? choices : 2); i++) {
        positions[which] = choices ? ((double)i + 0.5) / (double)choices : (double)i;
        json_t *changes = space_changes_at(&sizer->ctx, space, positions);
        const size_t bytes = changes ? size_trial(sizer, changes) : 0;
        json_decref(changes);
        if (bytes > most_bytes) {
            most_bytes = bytes;
            largest = positions[which];
        }
    }
    positions[which] = largest;
}

/* One dimension may matter only once another has grown, so each is climbed until none adds anything. */
static void size_largest_corner(trial_sizer *sizer, const search_space *space) {
    double positions[MOST_DIMENSIONS];
    for (size_t i = 0; i < space->count; i++)
        positions[i] = 0.5;
    size_t earlier_bytes;
    do {
        earlier_bytes = sizer->most_bytes;
        for (size_t i = 0; i < space->count; i++)
            climb_dimension(sizer, space, i, positions);
    } while (sizer->most_bytes > earlier_bytes);
}

bool trial_memory_find_most(const run_job *job, const problem *shared, const trial_outlook *outlook, size_t *out) {
    context *ctx = job->session->ctx;
    const runtime *lead = &job->session->runtime;
    trial_sizer sizer = {.job = job,
                         .shared = shared,
                         .saves_best = outlook->saves_best,
                         .memory = {.used_bytes = UNCOUNTED_BYTES,
                                    .peak_bytes = UNCOUNTED_BYTES,
                                    .limit_bytes = UNCOUNTED_BYTES + memory_room_bytes(ctx),
                                    .limit_reason = ctx->memory->limit_reason,
                                    .parent = ctx->memory},
                         .ctx = {.memory = &sizer.memory, .pool = ctx->pool, .stop = ctx->stop},
                         .runtime = {.host = lead->host,
                                     .allowance = allowance_without_budget(&lead->allowance),
                                     .is_worker = true,
                                     .gpu_ban = format_phrase("only the host's memory is in question")}};
    for (size_t i = 0; i < json_array_size(outlook->changes); i++)
        size_trial(&sizer, json_array_get(outlook->changes, i));
    if (outlook->space)
        size_largest_corner(&sizer, outlook->space);
    drop_problem(&sizer);
    runtime_release_gpus(&sizer.runtime);
    const size_t reading_bytes = atomic_load(&sizer.memory.peak_bytes) - UNCOUNTED_BYTES;
    *out = sizer.most_bytes ? WORKER_BYTES + size_max(sizer.most_bytes, reading_bytes) : 0;
    return pass_failure(&sizer.ctx, ctx);
}
