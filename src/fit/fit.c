#include "fit/fit.h"

#include "base/assert.h"
#include "base/clock.h"
#include "base/memory.h"
#include "features/deferred.h"
#include "learners/learners.h"
#include "plan/planner.h"
#include "runtime/fallback.h"
#include "runtime/peers.h"

#include <math.h>

/* A smaller gain, relative to the best score, does not count: a score can creep on for thousands of rounds. */
static const double LEAST_GAIN = 1e-6;

typedef struct fitting {
    runtime *runtime;
    const fit_spec *spec;
    fit_result *result;
    step_peers peers;
} fitting;

static bool has_validation(const fit_spec *spec) {
    return spec->fold->valid.shape.rows > 0;
}

static fit_state state_of(fit_result *fit) {
    return (fit_state){.learner = fit->learner, .model = fit->model, .history = &fit->history};
}

/* The round that the fit ends at, unless its score improves. */
static size_t last_round(schedule schedule, const fit_result *fit) {
    if (fit->pruned)
        return fit->history.rounds_run;
    if (schedule.patience)
        return size_min(schedule.most_rounds, fit->history.rounds_kept + schedule.patience);
    return schedule.most_rounds;
}

static bool measure(context *ctx, fit_result *fit, bool on_validation, measurement *out) {
    curve *curve = on_validation ? &fit->history.valid : &fit->history.train;
    TRY(fit->learner->measure(ctx, fit->model, on_validation, out));
    TRY(reserve(ctx, &curve->points, curve->count + 1, sizeof(point)));
    curve->points[curve->count++] = (point){.x = (double)fit->history.rounds_run, .y = out->value};
    return true;
}

/* An older snug's checkpoint may have its best by another loss, which says nothing of this one. */
static bool is_better(const measurement *score, const measurement *best) {
    if (!text_equal(score->metric, best->metric))
        return true;
    const double gain = score->higher_is_better ? score->value - best->value : best->value - score->value;
    return gain > LEAST_GAIN * fabs(best->value);
}

/* Under early stopping the best round is kept, and otherwise the latest. */
static bool keep_best_round(context *ctx, schedule schedule, const measurement *latest, fit_result *fit) {
    fit_history *history = &fit->history;
    const bool stops_early = schedule.patience > 0;
    if (stops_early && !isfinite(latest->value))
        return fail(ctx, SNUG_FAILED,
                    "the validation %s is not a number at round %zu; lower learning_rate, or choose another metric",
                    latest->metric, history->rounds_run);
    if (stops_early && history->rounds_run > 1 && !is_better(latest, &history->best))
        return true;
    history->best = *latest;
    history->rounds_kept = history->rounds_run;
    return !stops_early || !fit->learner->keep || fit->learner->keep(ctx, fit->model);
}

static bool end_round(context *ctx, const fit_spec *spec, fit_result *fit) {
    fit_history *history = &fit->history;
    const size_t round = ++history->rounds_run;
    measurement latest = {0};
    if (!fit->learner->measure)
        return keep_best_round(ctx, spec->schedule, &latest, fit);
    if (has_validation(spec))
        TRY(measure(ctx, fit, true, &latest));
    TRY(keep_best_round(ctx, spec->schedule, &latest, fit));
    if (spec->pruning && has_validation(spec) && round < last_round(spec->schedule, fit))
        fit->pruned = should_prune(spec->pruning, history);

    /* The training set is measured at rounds an eighth apart, and at the last. */
    const size_t measured = history->train.count ? (size_t)history->train.points[history->train.count - 1].x : 0;
    if (round <= measured + measured / 8 && round < last_round(spec->schedule, fit))
        return true;
    return measure(ctx, fit, false, has_validation(spec) ? &latest : &history->best);
}

/* `first_round` is where this call of the loop began, which after resuming is not 0. */
static void report_progress(const context *ctx, const fit_spec *spec, const fit_result *fit, double part,
                            size_t first_round, double seconds) {
    const fit_history *history = &fit->history;
    const curve *valid = &history->valid;
    const size_t total = last_round(spec->schedule, fit);
    const double done = (double)history->rounds_run + part;
    const snug_progress progress = {.stage = spec->name,
                                    .done = history->rounds_run,
                                    .total = total,
                                    .total_is_exact = spec->schedule.patience == 0,
                                    .finished = history->rounds_run == total,
                                    .seconds = seconds,
                                    .metric = valid->count ? history->best.metric : NULL,
                                    .score = valid->count ? valid->points[valid->count - 1].y : 0,
                                    .unit = family_of(spec->settings)->round_noun,
                                    .part = part,
                                    .seconds_left = seconds / (done - (double)first_round) * ((double)total - done),
                                    .memory_bytes = atomic_load(&ctx->memory->used_bytes)};
    spec->progress.report(spec->progress.user, &progress);
}

static bool train(context *ctx, const fitting *fitting) {
    const fit_spec *spec = fitting->spec;
    fit_result *fit = fitting->result;
    const double start_seconds = clock_seconds();
    const size_t first_round = fit->history.rounds_run;
    while (fit->history.rounds_run < last_round(spec->schedule, fit)) {
        double part = 0;
        TRY(fit->learner->advance(ctx, fit->model, &part));
        if (part == 0)
            TRY(end_round(ctx, spec, fit));
        if (spec->progress.report)
            report_progress(ctx, spec, fit, part, first_round, clock_seconds() - start_seconds);
        const bool stopped = atomic_load(ctx->stop);
        if (spec->checkpoint && (stopped || checkpoint_is_due(spec->checkpoint)))
            TRY(checkpoint_save(ctx, spec->checkpoint, fitting->runtime, &fit->plan, state_of(fit)));
        if (stopped)
            return keep_going(ctx);
    }
    const bool keeps_all = fit->history.rounds_kept == fit->history.rounds_run;
    if (spec->scored && !fit->pruned && keeps_all && fit->learner->take_predictions)
        fit->predictions = fit->learner->take_predictions(ctx, fit->model, spec->scored);
    return succeeded(ctx) && fit->learner->finish(ctx, fit->model, fit->history.rounds_kept);
}

fit_request fit_request_of(const fit_spec *spec, const plan *plan) {
    return (fit_request){.settings = spec->settings,
                         .plan = plan,
                         .train = &spec->fold->train,
                         .valid = has_validation(spec) ? &spec->fold->valid : NULL,
                         .planned_rounds = spec->planned_rounds,
                         .stops_early = spec->schedule.patience > 0,
                         .earlier_model = spec->earlier_model,
                         .backbone = spec->backbone,
                         .columns_alone = spec->columns_alone,
                         .columns = {.fitted = &spec->fold->schema, .listed = spec->listed}};
}

/* The system may grant less than it said was free. Forgets that failure if the plan can be made smaller. */
static bool shrink_plan(context *ctx, plan *plan) {
    if (atomic_load(&ctx->status) != SNUG_DOES_NOT_FIT || !plan_shrink(plan, plan))
        return false;
    notice(ctx, "memory ran short, so the plan shrinks to %s, with micro-batches of %zu",
           format_bytes(plan->on_gpu ? plan_gpu_bytes(plan) : plan_bytes(plan)).text, plan->split.micro_batch);
    forget_failure(ctx);
    return true;
}

static bool start_model(context *ctx, fitting *fitting) {
    const fit_spec *spec = fitting->spec;
    runtime *runtime = fitting->runtime;
    fit_result *fit = fitting->result;
    fit_request request = fit_request_of(spec, &fit->plan);
    request.prepared = spec->fold->preparer == fit->learner ? spec->fold->prepared : NULL;
    TRY(balance_request(ctx, &request, &fit->balanced));
    if (runtime)
        TRY(runtime_activate(ctx, runtime, &fit->plan, &fit->plan));
    if (runtime && fit->plan.ranks > 1) {
        TRY(peers_call(ctx, runtime, &fit->plan, spec->index, &fitting->peers));
        request.peers = &fitting->peers;
    }
    while (!(fit->model = fit->learner->start(ctx, &request)))
        TRY(runtime && shrink_plan(ctx, &fit->plan));
    return !spec->checkpoint || checkpoint_restore(ctx, spec->checkpoint, state_of(fit));
}

static bool check_finite(context *ctx, const dataset *rows, const float *predictions) {
    for (size_t i = 0; i < rows->shape.rows * output_width(&rows->shape); i++)
        if (!isfinite(predictions[i]))
            return fail(ctx, SNUG_FAILED, "the model's predictions are not finite; lower learning_rate");
    return true;
}

static bool train_and_predict(context *ctx, fitting *fitting) {
    const dataset *scored = fitting->spec->scored;
    fit_result *fit = fitting->result;
    TRY(start_model(ctx, fitting));
    TRY(train(ctx, fitting));
    balanced_rows_free(&fit->balanced);
    if (!scored || fit->pruned)
        return true;
    if (fit->predictions)
        return check_finite(ctx, scored, fit->predictions);
    TRY(resize(ctx, &fit->predictions, scored->shape.rows * output_width(&scored->shape), sizeof(float)));
    return fit_predict(ctx, fit, scored, fit->predictions);
}

static bool attempt(context *ctx, void *user) {
    fitting *fitting = user;
    if (train_and_predict(ctx, fitting))
        return true;
    fit_result_free(fitting->result);
    return false;
}

/* The fit goes on from its last checkpoint, if it has one. */
static bool replan(context *ctx, void *user) {
    const fitting *fitting = user;
    fit_result *fit = fitting->result;
    TRY(plan_fits(ctx, fitting->runtime, fitting->spec->replanning, &fit->plan));
    fit->learner = learner_of(&fit->plan);
    return !fitting->spec->checkpoint || checkpoint_reopen(ctx, fitting->spec->checkpoint);
}

bool fit_one(context *ctx, runtime *runtime, const fit_spec *spec, fit_result *out) {
    ASSERT(spec->fold->train.shape.rows > 0);
    ASSERT(runtime || (!spec->checkpoint && !spec->replanning));
    *out = (fit_result){.plan = *spec->plan, .learner = spec->learner};
    fitting fitting = {.runtime = runtime, .spec = spec, .result = out};
    const planned_work work = {.plan = &out->plan, .run = attempt, .replan = replan, .user = &fitting};
    TRY(spec->replanning ? run_with_fallback(ctx, runtime, spec->settings, &work) : attempt(ctx, &fitting));
    if (spec->checkpoint)
        spec->checkpoint->has_current_fit = false;
    return true;
}

static bool predict_in_blocks(context *ctx, const fit_result *fit, const dataset *rows, float *out) {
    const size_t count = rows->shape.rows, block_rows = size_min(count, loaded_rows(&rows->shape));
    float *features = allocate(ctx, block_rows * rows->shape.width, sizeof *features);
    bool ok = features != NULL;
    for (size_t first = 0; ok && first < count; first += block_rows) {
        dataset block;
        dataset_load(ctx, rows, (range){first, size_min(count, first + block_rows)}, features, &block);
        ok = fit->learner->predict(ctx, fit->model, &block, out + first * output_width(&rows->shape));
    }
    release(features);
    return ok;
}

bool fit_predict(context *ctx, const fit_result *fit, const dataset *rows, float *out) {
    ASSERT(fit->model);
    TRY(rows->encoder ? predict_in_blocks(ctx, fit, rows, out) : fit->learner->predict(ctx, fit->model, rows, out));
    return check_finite(ctx, rows, out);
}

double *fit_column_gains(context *ctx, const fit_result *fit, const schema *schema) {
    double *gains = allocate(ctx, schema->column_count, sizeof *gains);
    if (!gains || (fit->learner->importance && !fit->learner->importance(ctx, fit->model, gains))) {
        release(gains);
        return NULL;
    }
    for (size_t i = schema->column_count, position = schema->width; i-- > 0;)
        gains[i] = schema->columns[i].left_out ? 0 : gains[--position];
    return gains;
}

bool fit_append_gain_shares(context *ctx, const fit_result *fit, const schema *schema, buffer *out) {
    double *gains = fit_column_gains(ctx, fit, schema), total = 0;
    TRY(gains);
    for (size_t i = 0; i < schema->column_count; i++)
        total += gains[i];
    for (size_t i = 0; i < schema->column_count; i++) {
        const float share = total > 0 ? (float)(gains[i] / total) : 0;
        buffer_add(out, (const char *)&share, sizeof share);
    }
    release(gains);
    return succeeded(ctx);
}

void fit_result_free(fit_result *fit) {
    if (fit->model)
        fit->learner->free(fit->model);
    balanced_rows_free(&fit->balanced);
    fit_history_free(&fit->history);
    release(fit->predictions);
    fit->model = NULL;
    fit->predictions = NULL;
    fit->pruned = false;
}
