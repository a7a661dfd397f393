#include "fit/training.h"

#include "base/assert.h"
#include "base/memory.h"
#include "fit/scoring.h"
#include "learners/learners.h"
#include "plan/planner.h"
#include "plan/resume.h"
#include "runtime/peers.h"
#include "runtime/placing.h"

static bool is_refit(const training *training, size_t index) {
    return index >= training->spec.problem->fold_count;
}

static size_t count_fits(const training *training) {
    const problem *problem = training->spec.problem;
    return problem->fold_count + (training->spec.refit ? problem_bags(problem) : 0);
}

/* Whether the saved model is an average, to which the fit of that index belongs. */
static bool is_averaged(const training *training, size_t index) {
    const problem *problem = training->spec.problem;
    return problem->bagged && !training->spec.shared_folds && is_refit(training, index) == problem->refit;
}

/* Lets go of the latest fit, and makes that fit's fold the training's. */
static bool choose_fold(context *ctx, training *training, size_t index) {
    fit_result_free(&training->fit);
    if (training->fold && training->fold_index == index)
        return true;
    if (training->fold_index == 0 && training->spec.settings->other_count > 0) {
        schema_free(&training->first_schema);
        training->first_schema = training->own_fold.schema;
        training->own_fold.schema = (schema){0};
    }
    fold_free(&training->own_fold);
    training->fold_index = index;
    training->fold = training->spec.shared_folds ? &training->spec.shared_folds[index] : &training->own_fold;
    if (training->spec.shared_folds)
        return true;
    const problem *problem = training->spec.problem;
    return fold_choose(ctx, problem, size_min(index, problem->fold_count), &training->own_fold);
}

/* See fit_columns. */
static const schema *listed_schema(const training *training) {
    if (training->spec.shared_folds)
        return &training->spec.shared_folds[0].schema;
    return training->first_schema.columns ? &training->first_schema : NULL;
}

static bool encode_fold(context *ctx, training *training) {
    training->own_fold.defers_rows = training->plan.job.defers_rows;
    return training->spec.shared_folds ||
           fold_encode(ctx, training->spec.problem, is_refit(training, training->fold_index), &training->own_fold);
}

bool training_begin(context *ctx, const training_spec *spec, training *out) {
    ASSERT(!spec->shared_folds || !spec->refit);
    *out = (training){.spec = *spec, .schedule = problem_schedule(spec->problem, spec->settings)};
    return choose_fold(ctx, out, 0);
}

/* The largest fit is the refit, if there is one. */
static plan_request request_plan(const training *training) {
    const training_spec *spec = &training->spec;
    const size_t table_rows = spec->problem->outcomes.usable.count;
    const size_t all_rows = table_rows + spec->problem->valid_outcomes.usable.count;
    const size_t train_rows = spec->refit ? all_rows : training->fold->rows.train.count;
    return (plan_request){.problem = spec->problem,
                          .settings = spec->settings,
                          .schema = &training->fold->schema,
                          .listed = listed_schema(training),
                          .train_rows = train_rows,
                          .valid_rows = all_rows - train_rows,
                          .table_rows = table_rows,
                          .schedule = training->schedule,
                          .refit = spec->refit,
                          .held_bytes = training->held_bytes,
                          .layout = spec->layout};
}

bool training_plan(context *ctx, runtime *runtime, training *training) {
    ASSERT(training->fold);
    if (!training->held_bytes)
        training->held_bytes = held_bytes(ctx);
    const plan_request request = request_plan(training);
    return plan_fits(ctx, runtime, &request, &training->plan);
}

static bool begin_bags(context *ctx, training *training) {
    const training_spec *spec = &training->spec;
    bag_set *bags = &training->finished.bags;
    if (bags->averager || !is_averaged(training, count_fits(training) - 1))
        return true;
    context quiet = context_trial(ctx);
    fold whole = {0};
    if (!spec->refit || fold_choose(&quiet, spec->problem, spec->problem->fold_count, &whole))
        bags_begin(&quiet, spec->problem, spec->settings, spec->refit ? &whole.schema : &training->fold->schema,
                   learner_of(&training->plan), bags);
    fold_free(&whole);
    return pass_failure(&quiet, ctx);
}

/* Where `auto` had settled on a device or on fp32, it stays there, for the same bytes. */
static bool keep_saved_plan(context *ctx, runtime *runtime, training *training, const json_t *header) {
    const settings *settings = training->spec.settings;
    const plan *plan = &training->plan;
    const json_t *saved = json_object_get(header, "plan");
    const char *saved_device = json_text_at(saved, "device");
    runtime_recall_choice(runtime, settings, header);
    if (!text_equal(saved_device, plan->device.text) && setting_is(settings, SET_DEVICE, "auto"))
        TRY(training_plan(ctx, runtime, training));
    const bool was_in_fp32 =
        text_equal(saved_device, plan->device.text) && text_equal(json_text_at(saved, "precision"), "fp32");
    const bool may_be_fp32 = setting_is(settings, SET_PRECISION, "auto") || plan->arithmetic == PRECISION_FP16;
    if (was_in_fp32 && may_be_fp32 && plan->arithmetic != PRECISION_FP32) {
        runtime->precision_ban = format_phrase("as before the run was stopped");
        TRY(training_plan(ctx, runtime, training));
    }
    training->plan = plan_resume(plan, &runtime->host, saved);
    notices_give(ctx, &plan->notices);
    return true;
}

bool training_resume(context *ctx, runtime *runtime, training *training, checkpoint *checkpoint) {
    ASSERT(checkpoint->finished == &training->finished);
    TRY(begin_bags(ctx, training));
    json_t *header = checkpoint_open(ctx, checkpoint);
    const bool ok = header && keep_saved_plan(ctx, runtime, training, header);
    json_decref(header);
    return ok;
}

static phrase name_fit(const training *training) {
    const size_t folds = training->spec.problem->fold_count;
    if (training->spec.columns_alone)
        return format_phrase("columns alone");
    if (training->spec.problem->bagged)
        return format_phrase("bag %zu of %zu%s", training->fold_index % folds + 1, folds,
                             is_refit(training, training->fold_index) ? ", all rows" : "");
    if (is_refit(training, training->fold_index))
        return format_phrase("all rows");
    return folds > 1 ? format_phrase("fold %zu of %zu", training->fold_index + 1, folds) : format_phrase("training");
}

/* Of the scored fits, once they are finished. */
static size_t mean_rounds(const training *training) {
    return divide_up(training->finished.round_total, size_max(1, training->spec.problem->fold_count));
}

/* The fit on the latest fold. A refit follows the scored fits' learning-rate schedule, and ends where they did on
 * average, or for a bag where its own did. Without validation rows, the training rows are scored. */
static fit_spec specify_fit(const training *training) {
    const fold *fold = training->fold;
    fit_spec spec = {.settings = training->spec.settings,
                     .learner = learner_of(&training->plan),
                     .plan = &training->plan,
                     .fold = fold,
                     .listed = listed_schema(training),
                     .schedule = training->schedule,
                     .planned_rounds = training->schedule.most_rounds,
                     .earlier_model = problem_earlier_model(training->spec.problem),
                     .backbone = training->spec.problem->backbone,
                     .columns_alone = training->spec.columns_alone,
                     .scored = fold_dataset_to_score(fold),
                     .index = training->fold_index};
    if (is_refit(training, training->fold_index)) {
        const size_t bag = training->fold_index - training->spec.problem->fold_count;
        const size_t rounds =
            training->spec.problem->bagged ? training->finished.bags.rounds[bag] : mean_rounds(training);
        spec.schedule = (schedule){.most_rounds = rounds};
        spec.scored = NULL;
    }
    return spec;
}

static bool gather_fit(context *ctx, training *training, const fit_spec *spec) {
    fit_result *fit = &training->fit;
    finished_fits *finished = &training->finished;
    if (fit->predictions)
        TRY(scored_rows_add_fold(ctx, training->spec.problem, training->fold, spec->scored, fit->predictions,
                                 &finished->scored));
    release(fit->predictions);
    fit->predictions = NULL;
    training->plan = fit->plan;
    training->rounds = fit->history.rounds_kept;
    training->pruned = fit->pruned;
    if (spec->pruning && training->spec.problem->fold_count > 1)
        training->pruned |= projected_loss(&fit->history, SIZE_MAX) > spec->pruning->thresholds[PRUNING_RUNGS];
    const model_family *family = family_of(spec->settings);
    const bool speaks_for_all = !training->spec.problem->bagged || spec->index == 0;
    if (spec->schedule.patience && training->rounds == spec->schedule.most_rounds && !spec->columns_alone &&
        speaks_for_all)
        notice(ctx, "the score was still improving at %s %s; raise %s", family->round_noun,
               format_count(training->rounds).text, setting_table[family->rounds_setting].name);
    if (finished->count == 0) {
        finished->first_history = fit->history;
        fit->history = (fit_history){0};
    }
    if (is_averaged(training, spec->index) && !training->pruned)
        TRY(bags_add(ctx, &finished->bags, fit->learner, fit->model));
    if (!is_refit(training, spec->index)) {
        finished->bags.rounds[spec->index] = training->rounds;
        finished->round_total += training->rounds;
    }
    finished->count++;
    return true;
}

/* A bag has a seed of its own. */
static bool specify_bag(context *ctx, training *training, fit_spec *spec) {
    const problem *problem = training->spec.problem;
    if (!problem->bagged)
        return true;
    settings_free(&training->bag_settings);
    TRY(bag_settings(ctx, spec->settings, spec->index % problem->fold_count, &training->bag_settings));
    spec->settings = &training->bag_settings;
    return true;
}

static bool run_next_fit(context *ctx, runtime *runtime, training *training, training_hooks hooks) {
    TRY(choose_fold(ctx, training, training->finished.count));
    TRY(encode_fold(ctx, training));
    const phrase name = name_fit(training);
    const plan_request replanning = request_plan(training);
    fit_spec spec = specify_fit(training);
    TRY(specify_bag(ctx, training, &spec));
    spec.name = name.text;
    spec.progress = hooks.progress;
    spec.pruning = spec.index == 0 ? hooks.pruning : NULL;
    spec.checkpoint = hooks.checkpoint;
    spec.replanning = spec.columns_alone ? NULL : &replanning;
    TRY(fit_one(ctx, runtime, &spec, &training->fit));
    TRY(gather_fit(ctx, training, &spec));
    fold_free_datasets(&training->own_fold);
    return true;
}

/* The bags' average takes the latest fit's place. */
static void adopt_average(training *training) {
    bag_set *bags = &training->finished.bags;
    fit_result_free(&training->fit);
    training->fit.learner = &bags->averager->learner;
    training->fit.model = bags->average;
    bags->average = NULL;
    training->rounds = mean_rounds(training);
}

bool training_run(context *ctx, runtime *runtime, training *training, training_hooks hooks) {
    const problem *problem = training->spec.problem;
    ASSERT(training->plan.workers == 1);
    TRY(begin_bags(ctx, training));
    while (training->finished.count < count_fits(training) && !training->pruned) {
        if (!runtime->is_worker)
            return_unused_memory();
        TRY(run_next_fit(ctx, runtime, training, hooks));
    }
    if (training->finished.bags.average)
        adopt_average(training);
    return training->pruned || scored_rows_finish(ctx, problem, &training->finished.scored);
}

static bool start_assisting(context *ctx, runtime *runtime, training *training, size_t index, step_peers *peers) {
    fit_result *fit = &training->fit;
    TRY(choose_fold(ctx, training, index));
    fold_free_datasets(&training->own_fold);
    TRY(runtime_activate(ctx, runtime, &training->plan, &fit->plan));
    TRY(peers_meet(ctx, runtime, &fit->plan, peers));
    TRY(encode_fold(ctx, training));
    fit_spec spec = specify_fit(training);
    TRY(specify_bag(ctx, training, &spec));
    fit_request request = fit_request_of(&spec, &fit->plan);
    if (family_of(spec.settings)->has_batches)
        request.valid = NULL; /* rank 0 validates a net alone */
    request.peers = peers;
    TRY(balance_request(ctx, &request, &fit->balanced));
    fit->learner = spec.learner;
    fit->model = fit->learner->start(ctx, &request);
    return fit->model != NULL;
}

bool training_assist(context *ctx, runtime *runtime, training *training) {
    ASSERT(is_follower(runtime->ranks));
    step_peers peers;
    message message = {.body.ctx = ctx};
    bool ok = true;
    while (ok) {
        ok = team_receive(ctx, runtime->ranks, true, &message);
        if (!ok || message.kind == MESSAGE_END)
            break;
        if (message.kind == MESSAGE_STEP)
            ok = training->fit.learner->assist(ctx, training->fit.model, message.number);
        else
            ok = start_assisting(ctx, runtime, training, message.number, &peers);
    }
    fit_result_free(&training->fit);
    buffer_free(&message.body);
    return ok;
}

/* It is small, so it runs on the CPU, with no checkpoints, and again after resuming. */
bool training_score_columns_alone(context *ctx, runtime *runtime, const training *training, progress_sink progress,
                                  metric_scores *out) {
    *out = (metric_scores){0};
    if (training->spec.problem->images.count == 0 || training->fold->schema.width == 0)
        return true;
    const problem columns = problem_columns_alone(training->spec.problem);
    const training_spec spec = {.problem = &columns, .settings = training->spec.settings, .columns_alone = true};
    struct training alone;
    bool ok = training_begin(ctx, &spec, &alone);
    alone.plan = plan_small_on_cpu(&training->plan);
    if (ok)
        ok = training_run(ctx, runtime, &alone, (training_hooks){.progress = progress});
    const metric_input input = scored_rows_input(&alone.finished.scored, NULL, alone.finished.scored.predictions);
    if (ok)
        ok = metrics_compute(ctx, &input, out);
    training_free(&alone);
    return ok;
}

void training_free(training *training) {
    fit_result_free(&training->fit);
    fold_free(&training->own_fold);
    schema_free(&training->first_schema);
    fit_history_free(&training->finished.first_history);
    scored_rows_free(&training->finished.scored);
    bags_free(&training->finished.bags);
    settings_free(&training->bag_settings);
}
