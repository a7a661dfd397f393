#include "jobs/fit.h"

#include "base/clock.h"
#include "base/memory.h"

#include <math.h>

/* A smaller gain, relative to the best score, does not count: a score can creep on for thousands of rounds. */
static const double LEAST_GAIN = 1e-6;

typedef struct fit_loop {
    session *now;
    const learner *engine;
    void *model;
    bool validating;
    schedule timing;
    fit_history *history;
} fit_loop;

static bool measure_into(fit_loop *loop, bool held_out, curve *line, measurement *score) {
    context *ctx = loop->now->ctx;
    if (!loop->engine->measure(ctx, loop->model, held_out, score) ||
        !reserve(ctx, &line->points, line->count + 1, sizeof(point)))
        return false;
    line->points[line->count++] = (point){(double)loop->history->rounds_run, score->value};
    return true;
}

static bool is_better(const measurement *score, const measurement *best) {
    double gain = score->higher_is_better ? score->value - best->value : best->value - score->value;
    return gain > LEAST_GAIN * fabs(best->value);
}

static size_t last_round(const fit_loop *loop) {
    size_t patience = loop->timing.patience;
    return patience ? size_min(loop->timing.most_rounds, loop->history->rounds_kept + patience)
                    : loop->timing.most_rounds;
}

static bool run_round(fit_loop *loop, measurement *latest) {
    fit_history *history = loop->history;
    if (!keep_going(loop->now->ctx) || !loop->engine->advance(loop->now->ctx, loop->model))
        return false;
    size_t round = ++history->rounds_run;
    if (loop->validating && !measure_into(loop, true, &history->valid, latest))
        return false;
    if (loop->timing.patience && !isfinite(latest->value))
        return fail(loop->now->ctx, SNUG_FAILED,
                    "the held-out %s is not a number at round %zu; lower learning_rate, or "
                    "choose another metric",
                    latest->metric, round);
    if (!loop->timing.patience || round == 1 || is_better(latest, &history->best)) {
        history->best = *latest;
        history->rounds_kept = round;
    }
    size_t measured = history->train.count ? (size_t)history->train.points[history->train.count - 1].x : 0;
    if (round <= measured + measured / 8 && round < last_round(loop))
        return true;
    measurement on_training;
    return measure_into(loop, false, &history->train, loop->validating ? &on_training : &history->best);
}

void *fit_model(session *now, const learner *engine, const fit_request *request, schedule timing, const char *stage,
                fit_history *history) {
    *history = (fit_history){0};
    fit_loop loop = {now, engine, engine->start(now->ctx, request), request->valid != NULL, timing, history};
    double start_seconds = clock_seconds();
    measurement latest = {0};
    bool ok = loop.model != NULL;
    while (ok && history->rounds_run < last_round(&loop)) {
        ok = run_round(&loop, &latest);
        snug_progress progress = {stage,
                                  history->rounds_run,
                                  last_round(&loop),
                                  timing.patience == 0,
                                  history->rounds_run == last_round(&loop),
                                  clock_seconds() - start_seconds,
                                  loop.validating ? latest.metric : NULL,
                                  latest.value};
        if (ok && now->on_progress)
            now->on_progress(now->progress_user, &progress);
    }
    if (ok && engine->finish(now->ctx, loop.model, history->rounds_kept))
        return loop.model;
    engine->free(loop.model);
    return NULL;
}

void fit_history_free(fit_history *history) {
    release(history->train.points);
    release(history->valid.points);
    *history = (fit_history){0};
}
