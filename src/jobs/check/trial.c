#include "jobs/check/trial.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "jobs/sizing.h"
#include "nets/nets.h"

#include <math.h>
#include <stdlib.h>

enum { AGREEMENT_BATCH = 32, FEWEST_TIMED_STEPS = 2, MOST_TIMED_STEPS = 128, PLANNED_EPOCHS = 1000 };

static const double TIMED_SECONDS = 0.4;

typedef struct trial {
    settings given;
    dataset rows;
    plan choices;
    void *model;
} trial;

static const learner *net_engine(void) {
    return net_family.engines[0];
}

/* The target's standard deviation is near 1. One feature is a category, and two have gaps. */
static bool generate_rows(context *ctx, size_t count, dataset *out) {
    enum { CATEGORIES = 5, GAP_EVERY = 7 };
    static const uint32_t category_counts[TRIAL_FEATURES] = {[4] = CATEGORIES};
    *out = (dataset){{count, TRIAL_FEATURES, category_counts},
                     allocate(ctx, count * TRIAL_FEATURES, sizeof(float)),
                     allocate(ctx, count, sizeof(float))};
    for (size_t row = 0; out->features && out->labels && row < count; row++) {
        float *x = out->features + row * TRIAL_FEATURES;
        for (size_t i = 0; i < TRIAL_FEATURES; i++)
            x[i] = (float)(2 * random_unit(random_stream(0, RANDOM_DEMO, row), i) - 1);
        out->labels[row] = sinf(3 * x[0]) + x[1] * x[2] + x[3];
        x[4] = row % GAP_EVERY ? floorf((x[3] + 1) / 2 * (CATEGORIES - 1)) : NAN;
        x[5] = row % GAP_EVERY == 1 ? NAN : x[5];
    }
    return succeeded(ctx);
}

/* The user's own memory settings still hold. */
static bool describe_net(const session *now, const char *hidden, size_t batch, size_t seed, settings *out) {
    const phrase batch_text = format_phrase("%zu", batch), seed_text = format_phrase("%zu", seed);
    const char *const flags[][2] = {{"model", "mlp"},
                                    {"hidden", hidden},
                                    {"batch-size", batch_text.text},
                                    {"seed", seed_text.text},
                                    {"memory", setting_text(&now->given, SET_MEMORY)},
                                    {"memory-fraction", setting_text(&now->given, SET_MEMORY_FRACTION)}};
    entry_list entries = {0};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (flags[i][1])
            entries_add(now->ctx, &entries, flags[i][0], flags[i][1], flags[i][0], FROM_FLAG, false);
    bool ok = succeeded(now->ctx) && settings_resolve(now->ctx, &entries, out);
    entries_free(&entries);
    return ok;
}

static void trial_free(trial *work) {
    net_engine()->free(work->model);
    dataset_free(&work->rows);
    settings_free(&work->given);
    *work = (trial){0};
}

/* With its settings and rows made. */
static bool trial_start(session *now, const placement *where, size_t epochs, trial *work) {
    context *ctx = now->ctx;
    const dataset_shape *shape = &work->rows.shape;
    const job_size size = {*shape, .features_with_gaps = 1, .table_rows = shape->rows,
                           .card = where->device.on_gpu ? &where->device.card : NULL, .arithmetic = where->arithmetic};
    learner_needs needs;
    if (!net_engine()->needs(ctx, &work->given, &size, &needs) ||
        !plan_make(ctx, &now->allowed, &work->given, where, &needs,
                   &(job_needs){shape->rows, shape->width, held_bytes(ctx)}, &work->choices) ||
        !session_follow(now, &work->choices, true))
        return false;
    work->model = net_engine()->start(ctx, &(fit_request){&work->given, &work->choices, &work->rows, NULL, epochs});
    return work->model != NULL;
}

static bool run_epoch(context *ctx, const trial *work) {
    bool ok = true;
    for (double part = 1; ok && part > 0;)
        ok = net_engine()->advance(ctx, work->model, &part) && keep_going(ctx);
    return ok;
}

enum { AGREEMENT_ROWS = AGREEMENT_STEPS * AGREEMENT_BATCH };

static bool train_and_predict(session *now, const placement *where, size_t seed, float *predictions) {
    context *ctx = now->ctx;
    trial work = {0};
    bool ok = describe_net(now, "64,32", AGREEMENT_BATCH, seed, &work.given) &&
              generate_rows(ctx, AGREEMENT_ROWS, &work.rows) && trial_start(now, where, 1, &work) &&
              run_epoch(ctx, &work) && net_engine()->finish(ctx, work.model, 1) &&
              net_engine()->predict(ctx, work.model, &work.rows, predictions);
    trial_free(&work);
    return ok;
}

bool trial_difference(session *now, const placement *where, double *difference) {
    double differences[AGREEMENT_SEEDS] = {0};
    for (size_t seed = 0; seed < AGREEMENT_SEEDS; seed++) {
        float wanted[AGREEMENT_ROWS], found[AGREEMENT_ROWS];
        if (!train_and_predict(now, &(placement){0}, seed, wanted) || !train_and_predict(now, where, seed, found))
            return false;
        for (size_t row = 0; row < AGREEMENT_ROWS; row++)
            differences[seed] = hypot(differences[seed], ((double)found[row] - wanted[row]) / sqrt(AGREEMENT_ROWS));
    }
    qsort(differences, AGREEMENT_SEEDS, sizeof(double), compare_numbers);
    *difference = differences[AGREEMENT_SEEDS / 2];
    return true;
}

/* The first epoch loads kernels and records the step, and is not timed. */
static bool time_epochs(session *now, const placement *where, size_t steps, double least_seconds, trial_speed *out) {
    context *ctx = now->ctx;
    trial work = {0};
    bool ok = describe_net(now, TRIAL_HIDDEN, TRIAL_BATCH, 0, &work.given) &&
              generate_rows(ctx, steps * TRIAL_BATCH, &work.rows) && trial_start(now, where, PLANNED_EPOCHS, &work) &&
              run_epoch(ctx, &work);
    const double start_seconds = clock_seconds();
    for (size_t epochs = 1; ok && epochs < PLANNED_EPOCHS; epochs++) {
        ok = run_epoch(ctx, &work);
        const double seconds = clock_seconds() - start_seconds;
        *out = (trial_speed){(double)(epochs * steps * TRIAL_BATCH) / seconds, plan_largest_batch(&work.choices)};
        if (seconds >= least_seconds)
            break;
    }
    trial_free(&work);
    return ok;
}

/* A device waits at the end of each epoch, so a quick one is timed again on longer epochs. */
bool trial_time(session *now, const placement *where, trial_speed *out) {
    if (!time_epochs(now, where, FEWEST_TIMED_STEPS, 0, out))
        return false;
    const size_t most = size_min(MOST_TIMED_STEPS, memory_room_bytes(now->ctx) / 4 / sizeof(float) /
                                                       ((size_t)TRIAL_BATCH * TRIAL_FEATURES)),
                 steps = size_min(most, (size_t)(out->rows_a_second * TIMED_SECONDS / 4 / TRIAL_BATCH));
    return steps <= FEWEST_TIMED_STEPS || time_epochs(now, where, steps, TIMED_SECONDS, out);
}
