#include "jobs/train.h"

#include "base/clock.h"
#include "base/memory.h"
#include "fit/save.h"
#include "fit/training_bands.h"
#include "jobs/auto.h"
#include "jobs/permuting.h"
#include "jobs/spilling.h"
#include "learners/learners.h"
#include "pipeline/save_history.h"
#include "present/gather.h"
#include "problem/default_model.h"
#include "runtime/neighbours.h"
#include "runtime/placing.h"
#include "search/portfolio.h"

#include <sys/stat.h>

typedef struct train_job {
    const char *target_name;
    bool is_brief; /* on this rank alone, and without checkpoints */
    run_job *job;
    spill_file spill;
    phrase bags_reason;
    bool has_defaults; /* the settings have gained the default model's */
    problem problem;
    training training;
    checkpoint checkpoint;
} train_job;

static bool load_problem(train_job *train, const table_source *source) {
    session *session = train->job->session;
    const size_t given = session->settings.entries.count;
    phrase reason;
    const bool ok = problem_load_with_defaults(session->ctx, &session->settings, source, train->target_name,
                                               train->job->run, &train->problem, &reason);
    if (!train->has_defaults)
        train->bags_reason = reason;
    train->has_defaults |= session->settings.entries.count > given;
    return ok && problem_spill(session->ctx, &train->problem);
}

/* Only rank 0 knows that a run began under an earlier snug's rules, so it goes on with such trees alone, as they began.
 */
static fit_layout choose_layout(const train_job *train, const table_source *source) {
    const session *session = train->job->session;
    const bool is_old = source->rules.version_1 || source->rules.before_seasons;
    const bool goes_on_alone = session->runtime.ranks && is_old && !family_of(&session->settings)->has_batches;
    return train->is_brief || goes_on_alone ? LAYOUT_LOCAL : LAYOUT_SHARED;
}

static bool begin_training(context *ctx, const train_job *train, training *out) {
    const training_spec spec = {.problem = &train->problem,
                                .settings = &train->job->session->settings,
                                .layout = choose_layout(train, train->job->source),
                                .refit = train->problem.refit};
    return training_begin(ctx, &spec, out);
}

static bool rehearse_plan(context *ctx, void *state) {
    const train_job *train = state;
    training trial;
    const bool ok = begin_training(ctx, train, &trial) && training_plan(ctx, &train->job->session->runtime, &trial);
    training_free(&trial);
    return ok;
}

static bool load_and_plan(void *state, const table_source *source) {
    train_job *train = state;
    run_job *job = train->job;
    session *session = job->session;
    context *ctx = session->ctx;
    problem *problem = &train->problem;
    training *training = &train->training;
    TRY(load_problem(train, source));
    TRY(problem_embed_if_plannable(job->embeddings, problem, rehearse_plan, train));
    TRY(begin_training(ctx, train, training));
    TRY(problem_advise(ctx, problem, &training->fold->schema, training->fold->rows.train));
    return training_plan(ctx, &session->runtime, training);
}

static void undo_planning(void *state) {
    train_job *train = state;
    training_free(&train->training);
    problem_free(&train->problem);
    train->training = (training){0};
    train->problem = (problem){0};
}

static bool plan_training(run_job *job, void *state) {
    train_job *train = state;
    session *session = job->session;
    context *ctx = session->ctx;
    const problem *problem = job->problem = &train->problem;
    const training *training = &train->training;
    train->job = job;
    TRY(session_use_threads(session));
    const loading_steps steps = {.load_and_plan = load_and_plan,
                                 .undo = undo_planning,
                                 .problem = problem,
                                 .plan = &training->plan,
                                 .state = train};
    neighbours others;
    table_source source = *job->source;
    source.neighbours = runtime_neighbours(&session->runtime, &others);
    TRY(plan_with_spilling(session, &source, &steps, &train->spill));
    notices_give(ctx, &training->plan.notices);
    TRY(result_begin(ctx, RESULT_TRAIN, problem, &session->settings, &training->fold->schema, &training->plan,
                     &job->result));
    job->result.bags = problem_bags(problem);
    job->result.bags_reason = train->bags_reason;
    return true;
}

bool train_check_files_free(const run_job *job, const problem *problem, const plan *plan) {
    const char *const always[] = {learner_of(plan)->model_file, REPORT_FILE};
    const char *const under_time[] = {HISTORY_FILE, ENTITIES_FILE, DATES_FILE};
    TRY(job_check_files_free(job, always, COUNT_OF(always)));
    return !problem->timed || job_check_files_free(job, under_time, COUNT_OF(under_time));
}

bool train_publish(run_job *job, training *training, double fit_seconds) {
    context *ctx = job->session->ctx;
    publication publication = {.settings = training->spec.settings,
                               .problem = training->spec.problem,
                               .schema = &training->fold->schema,
                               .trained = training->spec.problem->bagged ? (row_set){0} : training->fold->rows.train,
                               .fit_seconds = fit_seconds};
    job->result.bags = problem_bags(publication.problem);
    TRY(training_save_quantiles(ctx, publication.problem, publication.settings, &training->finished.scored,
                                &training->finished.first_history, job->run));
    TRY(result_add_training(ctx, training, &job->result));
    TRY(fit_save(ctx, &training->fit, job->run));
    TRY(permute_training(job, training));
    fit_result_free(&training->fit);
    if (publication.problem->timed) {
        publication.forecast = forecast_save(ctx, job->run, publication.problem, training->fold->rows.train);
        TRY(publication.forecast);
    }
    const bool ok = job_publish(job, &publication);
    json_decref(publication.forecast);
    return ok;
}

static bool make_resumable(train_job *train) {
    run_job *job = train->job;
    session *session = job->session;
    train->checkpoint = (checkpoint){.run = job->run,
                                     .identity = job->identity,
                                     .problem = &train->problem,
                                     .settings = &session->settings,
                                     .finished = &train->training.finished,
                                     .saved_seconds = session->start_seconds};
    if (checkpoint_exists(&train->checkpoint))
        TRY(training_resume(session->ctx, &session->runtime, &train->training, &train->checkpoint));
    return job_save_settings(job);
}

static bool lead_training(void *state) {
    train_job *train = state;
    run_job *job = train->job;
    session *session = job->session;
    context *ctx = session->ctx;
    runtime *runtime = &session->runtime;
    training *training = &train->training;
    if (runtime->ranks && training->plan.ranks == 0)
        notice(ctx, "%s, so rank 0 does this one alone",
               learner_of(&training->plan)->assist ? "this training is not shared among ranks"
                                                   : "only the built-in trees and the nets share a fit among ranks");
    TRY(train_check_files_free(job, &train->problem, &training->plan));
    TRY(runtime_decode_images(ctx, runtime, &session->settings, &training->plan, &train->problem.images));
    if (!train->is_brief)
        TRY(make_resumable(train));
    if (training->plan.ranks)
        TRY(runtime_meet_ranks(ctx, runtime, job->identity, 1));
    TRY(training_score_columns_alone(ctx, runtime, training, session->progress, &job->result.model.columns_alone));
    const double start_seconds = clock_seconds();
    const training_hooks hooks = {.progress = session->progress,
                                  .checkpoint = train->is_brief ? NULL : &train->checkpoint};
    TRY(training_run(ctx, runtime, training, hooks));
    TRY(runtime_note_choice(ctx, runtime, session->result));
    return train_publish(job, training, clock_seconds() - start_seconds);
}

static bool assist_training(void *state) {
    train_job *train = state;
    session *session = train->job->session;
    context *ctx = session->ctx;
    runtime *runtime = &session->runtime;
    if (train->training.plan.ranks == 0)
        return true; /* rank 0 trains it alone */
    TRY(runtime_decode_images(ctx, runtime, &session->settings, &train->training.plan, &train->problem.images));
    TRY(runtime_meet_ranks(ctx, runtime, train->job->identity, 1));
    return training_assist(ctx, runtime, &train->training);
}

static void free_training(void *state) {
    train_job *train = state;
    checkpoint_close(&train->checkpoint);
    training_free(&train->training);
    problem_free(&train->problem);
    if (train->job) /* it may have failed before its first step */
        spill_end(train->job->session->ctx, &train->spill);
}

static const job_steps train_steps = {
    .plan = plan_training, .lead = lead_training, .assist = assist_training, .free = free_training, .may_spill = true};

bool train_plan_only(session *session, const table_source *source) {
    train_job train = {.target_name = setting_text(&session->settings, SET_TARGET)};
    return job_into(session, source, NULL, &train_steps, &train);
}

bool train_briefly(session *session, const table_source *source, const char *target_name, run_writer *run) {
    train_job train = {.target_name = target_name, .is_brief = true};
    return job_into(session, source, run, &train_steps, &train);
}

/* As far as the settings show, before the table is read. */
static bool may_share_fits(const settings *settings) {
    return family_of(settings)->engines[0]->assist && !is_one_of(setting_text(settings, SET_MODEL), "xgboost|lightgbm");
}

static bool train_one_model(session *session) {
    if (is_follower(session->runtime.ranks) && !may_share_fits(&session->settings))
        return true; /* rank 0 trains it alone */
    train_job train = {.target_name = setting_text(&session->settings, SET_TARGET)};
    return job_into_out_folder(session, &train_steps, &train);
}

static bool can_read_again(const session *session) {
    const text_list *paths = setting_list(&session->settings, SET_DATA);
    struct stat status;
    for (size_t i = 0; i < paths->count; i++)
        if (stat(paths->items[i], &status) != 0 || S_ISFIFO(status.st_mode))
            return false;
    return !session->rebuilt;
}

static bool train_ets_instead(session *session) {
    context *ctx = session->ctx;
    forget_failure(ctx);
    notice(ctx, "the table is too short for --model auto to compare its members, so the model is ets");
    json_t *changes = json_finished(ctx, json_pack("{ss sn sn sn}", "model", "ets", "effort", "bags", "folds"));
    settings simpler = {0};
    const bool ok = changes && settings_derive(ctx, &session->settings, changes, &simpler);
    json_decref(changes);
    settings_free(ok ? &session->settings : &simpler);
    TRY(ok);
    session->settings = simpler;
    return train_one_model(session);
}

bool train_body(session *session) {
    TRY(portfolio_check_settings(session->ctx, &session->settings));
    if (!trains_blend(&session->settings))
        return train_one_model(session);
    bool is_short_series;
    return auto_train(session, &is_short_series) ||
           (is_short_series && can_read_again(session) && train_ets_instead(session));
}

snug_status snug_train(snug_job *job) {
    return job_run(job, "train", train_body);
}
