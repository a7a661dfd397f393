#include "jobs/backtest.h"

#include "base/clock.h"
#include "base/memory.h"
#include "fit/walk_bands.h"
#include "jobs/run_job.h"
#include "learners/learners.h"
#include "pipeline/save_history.h"
#include "present/gather.h"
#include "runs/model_store.h"
#include "runtime/placing.h"

typedef struct backtest {
    run_job *job;
    problem problem;
    walk walk;
    walk warm_up;  /* under --quantiles; its tasks follow the walk's */
    schema schema; /* from every row that a fit may learn from; it only describes the columns, and sizes the plan */
    size_t held_bytes;
    plan plan;
    walk_fits fits;       /* points to those */
    double start_seconds; /* of the fits, by the clock; 0 until their first report */

    walk_predictions gathered;
    scored_rows scored;
    schema pooled_schema; /* of the saved pooled model */
} backtest;

static bool check_flags(context *ctx, const settings *settings) {
    if (!setting_given(settings, SET_TIME))
        return fail(ctx, SNUG_BAD_INPUT, "no --time was given; name the column of dates to walk along");
    if (setting_on(settings, SET_PER_ENTITY) && !setting_given(settings, SET_ENTITY))
        return fail(ctx, SNUG_BAD_INPUT, "--per-entity needs --entity, to say whose each row is");
    if (setting_size(settings, SET_BAGS) > 1 &&
        is_one_of(setting_text(settings, SET_MODEL), "ets|theta|seasonal_naive"))
        return fail(ctx, SNUG_BAD_INPUT, "every bag of --model %s would be the same; leave out --bags",
                    setting_text(settings, SET_MODEL));
    if (setting_size(settings, SET_BAGS) > 1 && setting_on(settings, SET_SAVE_MODELS) &&
        !family_of(settings)->engines[0]->averager)
        return fail(ctx, SNUG_BAD_INPUT,
                    "a backtest can save --bags only of trees, as one model; leave out --save-models, and use `snug "
                    "train` for the bags of --model %s",
                    setting_text(settings, SET_MODEL));
    if (setting_given(settings, SET_FALLBACK) && !setting_on(settings, SET_PER_ENTITY))
        notice(ctx, "--fallback has no effect without --per-entity");
    return true;
}

static bool list_fits(context *ctx, const settings *settings, const table_source *source, backtest *backtest) {
    problem *problem = &backtest->problem;
    walk *walk = &backtest->walk;
    TRY(problem_load_unsplit(ctx, settings, source, setting_text(settings, SET_TARGET), problem));
    TRY(walk_read_calendar(ctx, settings, problem, &walk->calendar));
    TRY(walk_set_origins(ctx, &walk->calendar, problem));
    TRY(problem_derive(ctx, settings, problem, walk->calendar.first_tested));
    TRY(walk_lay_out(ctx, settings, problem, walk));
    return walk_lay_out_warm_up(ctx, settings, problem, walk, &backtest->warm_up);
}

static bool fit_schema(context *ctx, backtest *backtest, bool advises) {
    const problem *problem = &backtest->problem;
    row_set rows;
    TRY(walk_all_train_rows(ctx, problem, &backtest->walk, &rows));
    const bool ok = schema_fit(ctx, &problem->candidates, rows, &backtest->schema) &&
                    (!advises || problem_advise(ctx, problem, &backtest->schema, rows));
    release(rows.rows);
    return ok;
}

static size_t count_tasks(const backtest *backtest) {
    return backtest->walk.task_count + backtest->warm_up.task_count;
}

static walk_fits warm_up_fits(const backtest *backtest) {
    walk_fits fits = backtest->fits;
    fits.walk = &backtest->warm_up;
    fits.first_task = backtest->walk.task_count;
    return fits;
}

static bool plan_largest_fit(context *ctx, void *state) {
    backtest *backtest = state;
    session *session = backtest->job->session;
    const walk *walk = &backtest->walk;
    size_t most_rows = 0;
    for (size_t i = 0; i < walk->task_count; i++)
        most_rows = size_max(most_rows, walk->tasks[i].train_rows);
    const plan_request request = {.problem = &backtest->problem,
                                  .settings = &session->settings,
                                  .schema = &backtest->schema,
                                  .train_rows = most_rows,
                                  .table_rows = most_rows,
                                  .schedule = schedule_for(&session->settings, most_rows, true),
                                  .held_bytes = backtest->held_bytes,
                                  .walk = walk,
                                  .layout = LAYOUT_MANY_FITS,
                                  .fits = count_tasks(backtest)};
    return plan_fits(ctx, &session->runtime, &request, &backtest->plan);
}

static bool rehearse_plan(context *ctx, void *state) {
    backtest *backtest = state;
    TRY(fit_schema(ctx, backtest, false));
    backtest->held_bytes = held_bytes(ctx);
    TRY(plan_largest_fit(ctx, backtest));
    schema_free(&backtest->schema);
    backtest->schema = (schema){0};
    return true;
}

static bool plan_backtest(run_job *job, void *state) {
    backtest *backtest = state;
    session *session = job->session;
    context *ctx = session->ctx;
    const settings *settings = &session->settings;
    const problem *problem = job->problem = &backtest->problem;
    backtest->job = job;
    backtest->fits = (walk_fits){.problem = problem,
                                 .settings = settings,
                                 .walk = &backtest->walk,
                                 .schema = &backtest->schema,
                                 .runtime = &session->runtime,
                                 .plan = &backtest->plan};
    TRY(check_flags(ctx, settings));
    TRY(session_use_threads(session));
    TRY(list_fits(ctx, settings, job->source, backtest));
    TRY(problem_embed_if_plannable(job->embeddings, &backtest->problem, rehearse_plan, backtest));
    TRY(fit_schema(ctx, backtest, true));
    backtest->held_bytes = held_bytes(ctx);
    TRY(plan_largest_fit(ctx, backtest));
    notices_give(ctx, &backtest->plan.notices);
    TRY(result_begin(ctx, RESULT_BACKTEST, problem, settings, &backtest->schema, &backtest->plan, &job->result));
    result_add_walk(&backtest->fits, &job->result);
    if (setting_size(settings, SET_BAGS) > 1)
        job->result.bags_reason =
            format_phrase("bags %zu: as --bags asks, in each of the fits", setting_size(settings, SET_BAGS));
    return true;
}

static bool run_task(context *ctx, void *state, task_call call, buffer *result) {
    const backtest *backtest = state;
    const walk_fits fits = call.task < backtest->walk.task_count ? backtest->fits : warm_up_fits(backtest);
    call.task -= fits.first_task;
    return walk_fit(ctx, &fits, call, result);
}

static void report_fits(backtest *backtest, size_t done, size_t earlier) {
    const run_job *job = backtest->job;
    const size_t total = count_tasks(backtest);
    if (backtest->start_seconds == 0) {
        backtest->start_seconds = clock_seconds();
        if (!job->ledger.is_new)
            notice(job->session->ctx, "resuming %s after %s of %s", job->run->folder.text, format_count(earlier).text,
                   format_counted(total, "fit").text);
    }
    const snug_progress progress = {.stage = "backtest", .unit = "fit", .done = done, .total = total};
    session_report_tasks(job->session, progress, done - size_min(done, earlier), backtest->start_seconds);
}

static void report_progress(void *state, size_t done, size_t earlier) {
    backtest *backtest = state;
    const size_t deferred = backtest->fits.defers_pooled;
    report_fits(backtest, size_min(done, count_tasks(backtest) - deferred), earlier);
}

/* The size of a model of trees is not known beforehand, and the ledger would need it whole in memory. So the pooled one
 * is fitted last and written straight to the run, unless that would leave ranks or threads idle. */
static bool can_defer_pooled(const backtest *backtest) {
    const plan *plan = &backtest->plan;
    if (!pooled_task(&backtest->walk) || plan->ranks || plan->learner.batches.batch_size)
        return false;
    return plan->workers == 1 || !plan->learner.estimated;
}

static bool save_deferred(context *ctx, backtest *backtest) {
    run_job *job = backtest->job;
    bool is_missing;
    TRY(walk_lacks_pooled(ctx, &backtest->fits, &job->ledger, &is_missing));
    if (is_missing) {
        return_unused_memory();
        if (backtest->plan.learner.shares_threads)
            TRY(runtime_use_threads(ctx, &job->session->runtime, backtest->plan.threads));
        TRY(walk_fit_and_save_pooled(ctx, &backtest->fits, job->run, &backtest->pooled_schema));
        job->result.backtest.saved_models += backtest->pooled_schema.columns != NULL;
    }
    if (backtest->fits.defers_pooled)
        report_fits(backtest, count_tasks(backtest), 0);
    return true;
}

/* Runs the fits that the ledger lacks. */
static bool run_fits(context *ctx, void *state) {
    backtest *backtest = state;
    runtime *runtime = &backtest->job->session->runtime;
    const task_list tasks = {
        .count = count_tasks(backtest), .run = run_task, .report = report_progress, .user = backtest};
    TRY(runtime_activate(ctx, runtime, &backtest->plan, &backtest->plan));
    backtest->fits.defers_pooled = can_defer_pooled(backtest);
    TRY(executor_run(ctx, &tasks, backtest->plan.workers, runtime->ranks, &backtest->job->ledger));
    return save_deferred(ctx, backtest);
}

static bool gather_and_publish(backtest *backtest, double fit_seconds) {
    run_job *job = backtest->job;
    context *ctx = job->session->ctx;
    const walk_fits *fits = &backtest->fits;
    TRY(walk_gather(ctx, fits, &job->ledger, &backtest->gathered));
    const walk_fits warm_up = warm_up_fits(backtest);
    TRY(walk_add_quantiles(ctx, fits, &warm_up, &job->ledger, &backtest->gathered,
                           setting_on(fits->settings, SET_SAVE_MODELS) ? job->run : NULL));
    TRY(result_add_walk_scores(ctx, fits, &backtest->gathered, &backtest->scored, &job->result));
    TRY(walk_save_models(ctx, fits, &job->ledger, job->run, &backtest->pooled_schema,
                         &job->result.backtest.saved_models));
    publication publication = {.settings = fits->settings,
                               .problem = fits->problem,
                               .schema = backtest->pooled_schema.width ? &backtest->pooled_schema : NULL,
                               .fit_seconds = fit_seconds};
    if (setting_on(fits->settings, SET_SAVE_MODELS)) {
        row_set rows;
        TRY(walk_all_train_rows(ctx, fits->problem, fits->walk, &rows));
        publication.forecast = forecast_save(ctx, job->run, fits->problem, rows);
        release(rows.rows);
        TRY(publication.forecast);
    }
    const bool ok = job_publish(job, &publication);
    json_decref(publication.forecast);
    return ok;
}

static bool lead_backtest(void *state) {
    backtest *backtest = state;
    run_job *job = backtest->job;
    session *session = job->session;
    context *ctx = session->ctx;
    runtime *runtime = &session->runtime;
    const plan *plan = &backtest->plan;
    const char *const files[] = {PREDICTIONS_FILE, ENTITIES_FILE,    DATES_FILE,
                                 REPORT_FILE,      FEATURES_FILE,    FEATURE_CATEGORIES_FILE,
                                 HISTORY_FILE,     MODEL_STORE_FILE, learner_of(plan)->model_file};
    return_unused_memory();
    TRY(job_check_files_free(job, files, COUNT_OF(files)));
    TRY(runtime_decode_images(ctx, runtime, &session->settings, plan, &backtest->problem.images));
    TRY(job_open_ledger(job));
    TRY(job_save_settings(job));
    TRY(runtime_meet_ranks(ctx, runtime, job->identity, plan->workers));
    const planned_work work = {.plan = plan, .run = run_fits, .replan = plan_largest_fit, .user = backtest};
    TRY(run_with_fallback(ctx, runtime, &session->settings, &work));
    const double fit_seconds = clock_seconds() - backtest->start_seconds;
    TRY(runtime_note_choice(ctx, runtime, session->result));
    return_unused_memory();
    return gather_and_publish(backtest, fit_seconds);
}

static bool assist_backtest(void *state) {
    backtest *backtest = state;
    session *session = backtest->job->session;
    context *ctx = session->ctx;
    runtime *runtime = &session->runtime;
    const task_list tasks = {.count = count_tasks(backtest), .run = run_task, .user = backtest};
    TRY(runtime_decode_images(ctx, runtime, &session->settings, &backtest->plan, &backtest->problem.images));
    TRY(runtime_activate(ctx, runtime, &backtest->plan, &backtest->plan));
    TRY(runtime_meet_ranks(ctx, runtime, backtest->job->identity, backtest->plan.workers));
    return executor_serve(ctx, &tasks, backtest->plan.workers, runtime->ranks);
}

static void free_backtest(void *state) {
    backtest *backtest = state;
    schema_free(&backtest->pooled_schema);
    scored_rows_free(&backtest->scored);
    walk_predictions_free(&backtest->gathered);
    schema_free(&backtest->schema);
    walk_free(&backtest->warm_up);
    walk_free(&backtest->walk);
    problem_free(&backtest->problem);
}

static const job_steps backtest_steps = {
    .plan = plan_backtest, .lead = lead_backtest, .assist = assist_backtest, .free = free_backtest};

bool backtest_plan_only(session *session, const table_source *source) {
    return job_into(session, source, NULL, &backtest_steps, &(backtest){0});
}

bool backtest_body(session *session) {
    return job_into_out_folder(session, &backtest_steps, &(backtest){0});
}

snug_status snug_backtest(snug_job *job) {
    return job_run(job, "backtest", backtest_body);
}
