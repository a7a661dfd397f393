#include "jobs/auto_plan.h"

#include "base/random.h"
#include "features/derived/choose.h"
#include "fit/job_needs.h"
#include "fit/member_fit.h"
#include "plan/choice.h"
#include "plan/threads.h"
#include "present/gather.h"
#include "problem/loading.h"

enum {
    WORKER_BYTES = 128 << 10, /* for a worker's own pools and lists */
    FEW_FOLD_ROWS = 30        /* early stopping on fewer flatters a score */
};

/* settings_derive, but it takes over `changes`, which may be NULL after a failure. */
static bool derive_settings(context *ctx, const settings *base, json_t *changes, settings *out) {
    *out = (settings){0};
    const bool ok = changes ? settings_derive(ctx, base, changes, out) : fail_memory(ctx);
    json_decref(changes);
    return ok;
}

bool auto_member_settings(context *ctx, const auto_plan *planned, size_t member, size_t fold, settings *out) {
    const portfolio_member *chosen = &planned->portfolio.members[member];
    const uint64_t seed = random_bits(random_bits(setting_size(&planned->settings, SET_RANDOM_STATE), member), fold);
    json_t *changes = json_copy(chosen->changes);
    json_put(ctx, changes, "random_state", json_string(format_phrase("%u", (unsigned)(seed >> 33)).text));
    if (!chosen->is_net) /* on a GPU, trees would be XGBoost's */
        json_put(ctx, changes, "device", json_string("cpu"));
    return derive_settings(ctx, &planned->settings, json_finished(ctx, changes), out);
}

/* The count of folds follows the rows, so the table is read before it is split. */
static bool load_problem(run_job *job, auto_plan *planned) {
    context *ctx = job->session->ctx;
    const settings *given = &job->session->settings;
    problem *problem = &planned->problem;
    const char *derive = setting_is(given, SET_DERIVE, "none") ? "none" : "all";
    planned->is_bags = !is_auto(given);
    json_t *changes = planned->is_bags ? json_pack("{sn}", "bags")
                                       : json_pack("{ss ss sn}", "model", "trees", "derive", derive, "bags");
    TRY(derive_settings(ctx, given, changes, &planned->reading));
    TRY(problem_load_unsplit(ctx, &planned->reading, job->source, setting_text(given, SET_TARGET), problem));
    if (planned->is_bags && problem->outcomes.usable.count < setting_size(given, SET_BAGS))
        return fail(ctx, SNUG_BAD_INPUT, "%s cannot fill the folds of %zu bags; lower --bags",
                    format_counted(problem->outcomes.usable.count, "row").text, setting_size(given, SET_BAGS));
    const bool is_short = !planned->is_bags && problem->labelled_rows < FEWEST_ROWS_TO_SPLIT;
    planned->is_short_series = is_short && has_last_values(problem);
    if (is_short)
        return fail(ctx, SNUG_BAD_INPUT,
                    "%s has %s to learn from, and --model auto needs %d to compare its members; try --model %s",
                    problem->data.name, format_counted(problem->labelled_rows, "row").text, FEWEST_ROWS_TO_SPLIT,
                    has_last_values(problem) ? "ets" : "linear");
    const phrase folds = format_phrase("%zu", portfolio_folds(given, problem->labelled_rows));
    TRY(derive_settings(ctx, &planned->reading, json_pack("{ss}", "folds", folds.text), &planned->settings));
    TRY(problem_choose_validation(ctx, &planned->settings, job->source, problem));
    problem->refit = setting_given(given, SET_REFIT) ? setting_on(given, SET_REFIT) : problem->timed;
    planned->refits = planned->is_bags ? problem->fold_count : 1;
    return true;
}

static bool open_folds(context *ctx, auto_plan *planned) {
    planned->plain_problem = planned->problem;
    planned->plain_problem.candidates.derive.automatic = false;
    TRY(shared_folds_new(ctx, &planned->plain_problem, &planned->plain_folds));
    return shared_folds_new(ctx, &planned->problem, &planned->folds);
}

/* What every member is sized by: the last fold, which under --time is the largest. */
typedef struct sizing {
    const fold *fold;
    const fold *plain_fold; /* NULL unless it has many categories that `fold` lacks */
    size_t fold_bytes;      /* that both hold */
    /* The most of any member. */
    size_t engine_bytes, thread_bytes, result_bytes;
} sizing;

static bool has_many_categories(const schema *schema, bool left_out) {
    for (const feature *each = schema->columns; each < schema->columns + schema->column_count; each++)
        if (!each->is_derived && (each->left_out != NULL) == left_out &&
            each->categories.count > MOST_DIRECT_CATEGORIES)
            return true;
    return false;
}

/* Without derived features a table may have none of use, which is no failure. */
static bool choose_plain_fold(context *ctx, const auto_plan *planned, sizing *sizing) {
    if (planned->is_bags || !has_many_categories(&sizing->fold->schema, true))
        return true;
    context quiet = context_trial(ctx);
    const fold *plain = shared_folds_get(&quiet, &planned->plain_folds, planned->problem.fold_count - 1);
    sizing->plain_fold = plain && has_many_categories(&plain->schema, false) ? plain : NULL;
    return atomic_load(&quiet.status) == SNUG_BAD_INPUT || pass_failure(&quiet, ctx);
}

static bool choose_last_fold(context *ctx, auto_plan *planned, sizing *out) {
    const size_t before_bytes = held_bytes(ctx);
    *out = (sizing){.fold = shared_folds_get(ctx, &planned->folds, planned->problem.fold_count - 1)};
    TRY(out->fold);
    TRY(choose_plain_fold(ctx, planned, out));
    out->fold_bytes = held_bytes(ctx) - size_min(before_bytes, held_bytes(ctx));
    return true;
}

static bool advise(context *ctx, const problem *problem, const fold *last) {
    if (last->rows.valid.count < FEW_FOLD_ROWS)
        notice(ctx, "a fold of only %s both stops a fit and scores it, so the scores are optimistic",
               format_counted(last->rows.valid.count, "row").text);
    return problem_advise(ctx, problem, &last->schema, last->rows.train);
}

static plan_request request_largest_fit(const context *ctx, const auto_plan *planned, const sizing *sizing,
                                        const settings *settings) {
    const member_fit fit = {.problem = &planned->problem, .settings = settings, .fold = sizing->fold};
    plan_request request = member_fit_request(ctx, &fit);
    request.layout = LAYOUT_MANY_TRIALS;
    request.fits = request.trials_at_once = 1;
    if (planned->problem.refit)
        request.train_rows = request.table_rows;
    return request;
}

/* On the CPU and with no budget, since a smaller plan might round differently. A saved model other than trees takes no
 * more than its training did. */
static bool size_member(session *session, auto_plan *planned, size_t member, sizing *sizing) {
    context *ctx = session->ctx;
    const runtime unbounded = {.host = session->runtime.host,
                               .allowance = allowance_without_budget(&session->runtime.allowance)};
    settings settings;
    plan sized;
    bool ok = auto_member_settings(ctx, planned, member, 0, &settings);
    if (ok) {
        plan_request request = request_largest_fit(ctx, planned, sizing, &settings);
        if (planned->portfolio.members[member].is_plain)
            request.schema = &sizing->plain_fold->schema;
        ok = plan_fit_within(ctx, &unbounded, &request, &(plan){.arithmetic = PRECISION_FP32}, &sized);
    }
    settings_free(&settings);
    TRY(ok);
    const learner_needs *needs = &sized.learner;
    const size_t tree_bytes = planned->portfolio.members[member].tree_bytes;
    const size_t predictions =
        fold_rows_to_score(sizing->fold).count * task_of_target(&planned->problem.target).output_width;
    const size_t saved_bytes = (tree_bytes ? tree_bytes : needs->shared_bytes) + predictions * sizeof(float);
    const size_t result_bytes = saved_bytes + saved_bytes / 4; /* as a buffer grows */
    sizing->result_bytes = size_max(sizing->result_bytes, result_bytes);
    sizing->engine_bytes =
        size_max(sizing->engine_bytes, needs->shared_bytes + split_bytes(&needs->batches, sized.split) + result_bytes);
    sizing->thread_bytes = size_max(sizing->thread_bytes, needs->thread_bytes);
    planned->learners[member] = learner_of(&sized);
    return true;
}

/* The first net, or without one the last member. */
static size_t find_net(const portfolio *portfolio) {
    size_t member = 0;
    while (member + 1 < portfolio->count && !portfolio->members[member].is_net)
        member++;
    return member;
}

/* Plans that member on its own. For a net this checks a named device, and has the runtime rate the GPUs for its
 * workers. */
static bool plan_net(session *session, const auto_plan *planned, const sizing *sizing, plan *out) {
    context *ctx = session->ctx;
    const size_t member = find_net(&planned->portfolio);
    problem one_fold = planned->problem; /* so that no schema is fitted for the sake of later ones */
    one_fold.fold_count = 1;
    settings settings;
    bool ok = auto_member_settings(ctx, planned, member, 0, &settings);
    if (ok) {
        plan_request request = request_largest_fit(ctx, planned, sizing, &settings);
        request.problem = &one_fold;
        ok = plan_fits(ctx, &session->runtime, &request, out);
    }
    settings_free(&settings);
    return ok;
}

/* At the end the job holds every member's predictions and the blend's, those that a temperature is fitted on, and one
 * result. */
static job_needs measure_job(const context *ctx, const auto_plan *planned, const sizing *sizing) {
    const problem *problem = &planned->problem;
    const size_t classes = problem->target.classes.count, width = task_of_classes(classes).output_width;
    plan_request request = request_largest_fit(ctx, planned, sizing, &planned->settings);
    request.layout = LAYOUT_MANY_FITS;
    const dataset_shape shape =
        schema_shape(request.schema, request.train_rows, classes, problem->outcomes.weights != NULL);
    job_needs needs = needs_of_job(&request, &shape, true);
    const size_t row_floats = (planned->portfolio.count + 1) * (width + 1) + (classes ? width : 0) + 4;
    needs.held_bytes += (problem->fold_count - 1 + problem->refit) * sizing->fold_bytes;
    needs.finishing_bytes += problem_validation_rows(problem) * row_floats * sizeof(float) + sizing->result_bytes;
    return needs;
}

static plan plan_on_cpu(const context *ctx, const runtime *runtime, const auto_plan *planned, const sizing *sizing) {
    const size_t fits = planned->portfolio.count * planned->problem.fold_count;
    const plan one_worker = {.device = {"cpu"},
                             .kernels = runtime->allowance.kernels,
                             .allowance = runtime->allowance,
                             .learner = {.engine = "blend",
                                         .engine_reason = {"each member is trained by snug's own engine for its kind"},
                                         .shared_bytes = WORKER_BYTES + sizing->engine_bytes,
                                         .thread_bytes = sizing->thread_bytes},
                             .job = measure_job(ctx, planned, sizing)};
    return plan_many_trials(&one_worker, &runtime->allowance, (trial_counts){.total = fits, .at_once = fits});
}

/* Takes over what a net's plan has found out. */
static void allow_for_nets(const plan *net, plan *whole) {
    whole->device_reason = format_phrase("for every member; of a net's fit, %s", net->device_reason.text);
    whole->job.loading_bytes = net->job.loading_bytes;
    whole->ranks = net->ranks;
    if (net->on_gpu) {
        whole->device_reason =
            format_phrase("for all but the nets, which take %s: %s", net->device.text, net->device_reason.text);
        return;
    }
    whole->arithmetic_reason = net->arithmetic_reason;
    whole->learner.widest_kernels = net->learner.widest_kernels;
    whole->kernels = net->kernels;
}

/* Only nets go to a GPU. */
static bool keep_to_cpu(const session *session, auto_plan *planned) {
    const char *device = setting_text(&session->settings, SET_DEVICE);
    planned->plan.device_reason =
        format_phrase("%s", planned->is_bags ? "of bags that are saved apart, only nets use a GPU"
                                             : "only nets use a GPU, and no member is one");
    if (!device_is_named(&session->settings) || problem_embeds_images(&planned->problem))
        return true;
    if (planned->is_bags)
        return fail(session->ctx, SNUG_BAD_INPUT, "the device %s cannot be used: %s; leave out --device or --bags",
                    device, planned->plan.device_reason.text);
    notice(session->ctx, "the device %s has no effect, as %s", device, planned->plan.device_reason.text);
    return true;
}

static bool plan_within_budget(session *session, auto_plan *planned, sizing *sizing) {
    context *ctx = session->ctx;
    const runtime *runtime = &session->runtime;
    const allowance *allowance = &runtime->allowance;
    plan *whole = &planned->plan;
    for (size_t member = 0; member < planned->portfolio.count; member++)
        TRY(size_member(session, planned, member, sizing));
    *whole = plan_on_cpu(ctx, runtime, planned, sizing);
    if (planned->is_bags && plan_bytes(whole) > allowance->budget_bytes)
        return fail(ctx, SNUG_DOES_NOT_FIT,
                    "the bags need %s (%s), but only %s may be used (%s); give them more, or try a smaller model, "
                    "fewer rows (--query) or fewer columns (--features)",
                    format_needed_bytes(plan_bytes(whole)).text, plan_memory_parts(whole).text,
                    format_bytes(allowance->budget_bytes).text, allowance->budget_reason.text);
    if (plan_bytes(whole) > allowance->budget_bytes)
        return fail(ctx, SNUG_DOES_NOT_FIT,
                    "--model auto needs %s (%s), but only %s may be used (%s); a member is never left out for memory, "
                    "so give it more, or a lower --effort, fewer rows (--query) or fewer columns (--features)",
                    format_needed_bytes(plan_bytes(whole)).text, plan_memory_parts(whole).text,
                    format_bytes(allowance->budget_bytes).text, allowance->budget_reason.text);
    return true;
}

static bool plan_workers(session *session, auto_plan *planned, sizing *sizing) {
    context *ctx = session->ctx;
    runtime *runtime = &session->runtime;
    plan *whole = &planned->plan, net;
    TRY(plan_within_budget(session, planned, sizing));
    TRY(plan_net(session, planned, sizing, &net));
    notices_give(ctx, &net.notices);
    planned->nets_use_gpus = net.on_gpu;
    allow_for_nets(&net, whole);
    if (planned->is_bags) {
        whole->device_reason = net.on_gpu ? whole->device_reason : net.device_reason;
        whole->learner.engine_reason =
            format_phrase("each bag is a model of its own: %s", net.learner.engine_reason.text);
    }
    if (!planned->portfolio.members[find_net(&planned->portfolio)].is_net)
        TRY(keep_to_cpu(session, planned));
    return runtime_follow(ctx, runtime, whole);
}

static bool begin_result(run_job *job, const auto_plan *planned, const schema *schema) {
    const settings *settings = &job->session->settings;
    job_result *result = &job->result;
    TRY(result_begin(job->session->ctx, RESULT_TRAIN, &planned->problem, &planned->settings, schema, &planned->plan,
                     result));
    result->model_name = setting_text(settings, SET_MODEL);
    if (planned->is_bags) {
        result->bags = planned->problem.fold_count;
        result->bags_reason = format_phrase("bags %zu: as --bags asks", result->bags);
        return true;
    }
    result->model.round_name = "member";
    result->leaderboard =
        (leaderboard){.effort = setting_text(settings, SET_EFFORT), .count = planned->portfolio.count};
    for (size_t i = 0; i < planned->portfolio.count; i++) {
        const portfolio_member *member = &planned->portfolio.members[i];
        result->leaderboard.entries[i] = (leaderboard_entry){.name = member->name, .settings = member->changes};
    }
    return true;
}

static bool choose_members(session *session, const sizing *sizing, auto_plan *planned) {
    problem *problem = &planned->problem;
    const dataset_shape shape =
        schema_shape(&sizing->fold->schema, problem->labelled_rows, problem->target.classes.count, false);
    if (planned->is_bags)
        return portfolio_of_one(session->ctx, &session->settings, &shape,
                                problem_schedule(problem, &planned->settings).most_rounds, &planned->portfolio);
    const bool is_series = has_last_values(problem) && !problem->data.rules.before_seasons;
    history_recipe *series = is_series ? &problem->history.recipe : NULL;
    if (series)
        TRY(history_recipe_keep_series(session->ctx, series));
    return portfolio_choose(session->ctx, &session->settings, &shape, sizing->plain_fold != NULL, series,
                            &planned->portfolio);
}

typedef struct auto_rehearsal {
    session *session;
    auto_plan *planned;
} auto_rehearsal;

/* The members stay, as no embedding's value bears on them. */
static bool rehearse_plan(context *ctx, void *state) {
    const auto_rehearsal *rehearsal = state;
    auto_plan *planned = rehearsal->planned;
    sizing sizing;
    TRY(open_folds(ctx, planned));
    TRY(choose_last_fold(ctx, planned, &sizing));
    TRY(choose_members(rehearsal->session, &sizing, planned));
    TRY(plan_within_budget(rehearsal->session, planned, &sizing));
    shared_folds_free(&planned->folds);
    shared_folds_free(&planned->plain_folds);
    return true;
}

bool auto_plan_make(run_job *job, auto_plan *out) {
    session *session = job->session;
    context *ctx = session->ctx;
    const problem *problem = job->problem = &out->problem;
    sizing sizing;
    TRY(session_use_threads(session));
    TRY(load_problem(job, out));
    TRY(problem_embed_if_plannable(job->embeddings, &out->problem, rehearse_plan,
                                   &(auto_rehearsal){.session = session, .planned = out}));
    TRY(open_folds(ctx, out));
    TRY(choose_last_fold(ctx, out, &sizing));
    TRY(advise(ctx, problem, sizing.fold));
    if (out->portfolio.count == 0)
        TRY(choose_members(session, &sizing, out));
    TRY(plan_workers(session, out, &sizing));
    return begin_result(job, out, &sizing.fold->schema);
}

void auto_plan_free(auto_plan *planned) {
    portfolio_free(&planned->portfolio);
    shared_folds_free(&planned->folds);
    shared_folds_free(&planned->plain_folds);
    problem_free(&planned->problem);
    settings_free(&planned->settings);
    settings_free(&planned->reading);
}
