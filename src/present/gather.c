#include "present/gather.h"

#include "base/memory.h"
#include "learners/learners.h"
#include "nets/backbone/backbone.h"

static bool describe_images(context *ctx, const problem *problem, const settings *settings, data_summary *out) {
    const image_set *images = problem_embeds_images(problem) ? &problem->embeddings.images : &problem->images;
    out->image_files = images->paths.count;
    out->image_size = images->base.shape.side;
    if (problem->backbone)
        out->backbone = backbone_name(problem->backbone);
    out->embedding_width = problem->embeddings.width;
    out->embedding_reason = problem->embedding_reason;
    out->image_column = copy_text(ctx, setting_text(settings, SET_IMAGE));
    return out->image_column != NULL;
}

static bool describe_data(context *ctx, const problem *problem, const settings *settings, const schema *schema,
                          data_summary *out) {
    *out = (data_summary){.name = problem->data.name,
                          .rows = problem->data.rows,
                          .usable_rows = problem->outcomes.usable.count,
                          .target = &problem->target,
                          .balances_classes = setting_is(settings, SET_CLASS_WEIGHT, "balanced"),
                          .has_weights = problem->outcomes.weights != NULL,
                          .history = problem->timed ? &problem->history : NULL};
    if (problem->image_columns.count)
        TRY(describe_images(ctx, problem, settings, out));
    return data_summary_set_columns(ctx, out, schema);
}

static bool describe_validation(context *ctx, const problem *problem, const settings *settings,
                                validation_summary *out) {
    static const char *const methods[] = {[VALIDATE_NONE] = "none",
                                          [VALIDATE_FRACTION] = "fraction",
                                          [VALIDATE_FILE] = "file",
                                          [VALIDATE_FOLDS] = "folds"};
    const char *group = problem->fold_of ? setting_text(settings, SET_GROUP) : NULL;
    *out = (validation_summary){.method = methods[problem->method],
                                .rows = problem_validation_rows(problem),
                                .folds = problem->fold_count,
                                .group = group ? copy_text(ctx, group) : NULL,
                                .early_stopping = problem_schedule(problem, settings).patience > 0,
                                .refit = problem->refit};
    if (problem->cut_times)
        out->from = format_time(&problem->history.timeline, problem->cut_times[0]);
    return succeeded(ctx);
}

bool result_begin(context *ctx, result_kind kind, const problem *problem, const settings *settings,
                  const schema *schema, const plan *plan, job_result *out) {
    job_result_free(out);
    *out = (job_result){.kind = kind, .model_name = setting_text(settings, SET_MODEL), .plan = plan};
    out->is_quantile_model = objective_quantile(settings) > 0 && count_quantiles(settings) == 0;
    out->model.round_name = family_of(settings)->round_noun;
    TRY(describe_data(ctx, problem, settings, schema, &out->data));
    out->data.series_alone = kind != RESULT_COMPARE && input_of_model(settings) == INPUT_SERIES;
    return kind == RESULT_BACKTEST || describe_validation(ctx, problem, settings, &out->validation);
}

/* If no feature is used, the notice gives the cause that suits the learner. */
static bool rank_features(context *ctx, const learner *learner, const schema *schema, const double *gains,
                          feature_importance *out) {
    if (!learner->coefficients)
        return feature_importance_compute(ctx, schema, gains, out);
    context quiet = context_trial(ctx);
    feature_importance_compute(&quiet, schema, gains, out);
    if (pass_failure(&quiet, ctx) && (out->count == 0 || out->shares[0].share == 0))
        notice(ctx, "every coefficient is 0, so every prediction is the same; the penalty may be too large");
    return succeeded(ctx);
}

bool result_add_training(context *ctx, const training *training, job_result *result) {
    const history *history = result->data.history;
    const fit_history *first = &training->finished.first_history;
    const schema *schema = &training->fold->schema;
    model_summary *model = &result->model;
    model->rounds = training->rounds;
    model->curve = (learning_curve){.train = {.points = first->train.points, .count = first->train.count},
                                    .valid = {.points = first->valid.points, .count = first->valid.count},
                                    .metric = first->best.metric,
                                    .rounds_kept = first->rounds_kept};
    model->scored = &training->finished.scored;
    TRY(scorecard_compute(ctx, history, model->scored, &model->scores));
    if (history && history->timeline.entity)
        TRY(entity_scores_compute(ctx, history, model->scored, &model->entities));
    if (training->fit.learner->coefficients) {
        model->coefficients =
            training->fit.learner->coefficients(ctx, training->fit.model, result->data.target->offset);
        TRY(model->coefficients);
    }
    if (!training->fit.learner->importance)
        return true;
    double *gains = fit_column_gains(ctx, &training->fit, schema);
    const bool ok = gains && rank_features(ctx, training->fit.learner, schema, gains, &model->importance);
    release(gains);
    return ok;
}

void result_add_walk(const walk_fits *fits, job_result *result) {
    const settings *settings = fits->settings;
    const walk *walk = fits->walk;
    const range tested = tested_rows(walk);
    const bool per_entity = setting_on(settings, SET_PER_ENTITY);
    result->backtest =
        (backtest_summary){.test_start = walk->folds[0].cut_time,
                           .test_end = walk->calendar.clock[walk->by_time[tested.end - 1]],
                           .step_days = walk->calendar.step,
                           .window_days = walk->calendar.window,
                           .fold_count = walk->fold_count,
                           .per_entity = per_entity,
                           .early_stopping = schedule_for(settings, fits->plan->job.rows, true).patience > 0,
                           .fallback = per_entity ? setting_text(settings, SET_FALLBACK) : "pooled",
                           .min_history = setting_size(settings, SET_MIN_HISTORY),
                           .short_entities = walk->short_entities,
                           .short_rows = walk->short_rows,
                           .rows = {.by_time = walk->by_time,
                                    .tested = tested,
                                    .train_start = walk->calendar.train_start,
                                    .saves_features = setting_on(settings, SET_SAVE_FEATURES),
                                    .actual = fits->problem->actual}};
}

static bool score_fold(context *ctx, const walk_fits *fits, const walk_predictions *gathered, size_t index,
                       const rival *rival, fold_summary *out) {
    const walk_fold *fold = &fits->walk->folds[index];
    *out =
        (fold_summary){.cut_time = fold->cut_time, .train_rows = fold->train_rows, .fits = gathered->fold_fits[index]};
    scored_rows scored;
    if (walk_scored_rows(ctx, fits, gathered, fold->tested, &scored)) {
        scored.rival = rival;
        scorecard_compute(ctx, &fits->problem->history, &scored, &out->scores);
    }
    scored_rows_free(&scored);
    return succeeded(ctx);
}

bool result_add_walk_scores(context *ctx, const walk_fits *fits, const walk_predictions *gathered, scored_rows *scored,
                            job_result *result) {
    const history *history = &fits->problem->history;
    backtest_summary *backtest = &result->backtest;
    model_summary *model = &result->model;
    backtest->rows.predictions = gathered->predictions;
    backtest->rows.baseline = gathered->baseline;
    backtest->rows.quantiles = gathered->quantiles;
    backtest->fits = gathered->fits;
    backtest->baseline_rows = gathered->baseline_rows;
    backtest->folds = allocate(ctx, backtest->fold_count, sizeof(fold_summary));
    TRY(backtest->folds);
    model->rounds = (gathered->round_total + gathered->fits / 2) / size_max(1, gathered->fits);
    model->scored = scored;
    TRY(walk_scored_rows(ctx, fits, gathered, tested_rows(fits->walk), scored));
    TRY(scorecard_compute(ctx, history, scored, &model->scores));
    for (size_t i = 0; i < backtest->fold_count; i++)
        TRY(score_fold(ctx, fits, gathered, i, model->scores.rival, &backtest->folds[i]));
    TRY(entity_scores_compute(ctx, history, scored, &model->entities));
    if (learner_of(fits->plan)->importance && gathered->fits)
        TRY(rank_features(ctx, learner_of(fits->plan), fits->schema, gathered->gains, &model->importance));
    return true;
}
