#include "fit/walk_fit.h"

#include "base/memory.h"
#include "fit/bags.h"

#include <string.h>

/* Then come the shares; the predictions; and for a fit to be saved, its schema and its model. */
typedef struct result_head {
    uint64_t rounds, columns_bytes;
} result_head;

typedef struct walk_step {
    const walk_fits *fits;
    size_t worker;
    size_t bag;
    const settings *settings; /* the bag's */
    fold fold;                /* every row that it may learn from */
    schedule schedule;
    size_t planned_rounds;
    fit_result fit;
} walk_step;

/* A net's batch follows its own rows, and not the largest fit's, which lie in its future. */
static bool plan_step(context *ctx, const walk_step *step, const fold *fold, schedule schedule, plan *out) {
    const walk_fits *fits = step->fits;
    const plan within = plan_on_one(fits->plan, step->worker);
    if (!within.learner.batches.batch_size) {
        *out = within;
        return true;
    }
    const plan_request request = {.problem = fits->problem,
                                  .settings = fits->settings,
                                  .schema = &fold->schema,
                                  .train_rows = fold->rows.train.count,
                                  .valid_rows = fold->rows.valid.count,
                                  .table_rows = step->fold.rows.train.count,
                                  .schedule = schedule,
                                  .held_bytes = within.job.held_bytes,
                                  .layout = LAYOUT_MANY_FITS};
    return plan_fit_within(ctx, fits->runtime, &request, &within, out);
}

/* Fits a fold whose rows are chosen, into the step's `fit`. That is left without a model if no feature is of use. */
static bool fit_fold(context *ctx, walk_step *step, fold *fold, schedule schedule) {
    const walk_fits *fits = step->fits;
    if (fold->schema.width == 0 && !schema_fit(ctx, &fits->problem->candidates, fold->rows.train, &fold->schema)) {
        if (fold->schema.category_counts && fold->schema.width == 0)
            forget_failure(ctx);
        return succeeded(ctx);
    }
    plan plan;
    const fit_spec spec = {.settings = step->settings,
                           .learner = learner_of(fits->plan),
                           .plan = &plan,
                           .fold = fold,
                           .listed = fits->schema,
                           .schedule = schedule,
                           .planned_rounds = step->planned_rounds,
                           .earlier_model = problem_earlier_model(fits->problem),
                           .backbone = fits->problem->backbone};
    TRY(plan_step(ctx, step, fold, schedule, &plan));
    TRY(fold_encode(ctx, fits->problem, false, fold));
    TRY(fit_one(ctx, NULL, &spec, &step->fit));
    fold_free_datasets(fold);
    return true;
}

static bool can_fit(const problem *problem, row_set rows) {
    const float *labels = problem->outcomes.labels;
    const bool needs_two_classes = task_is_classification(task_of_target(&problem->target));
    for (size_t i = 1; i < rows.count; i++)
        if (!needs_two_classes || labels[rows.rows[i]] != labels[rows.rows[0]])
            return true;
    return false;
}

static size_t count_bags(const walk_fits *fits) {
    return size_max(1, setting_size(fits->settings, SET_BAGS));
}

/* As in a training under --time, the rows make one more block than there are bags, and each bag learns from the blocks
 * before the one that stops it. */
static bool split_for_bag(context *ctx, const walk_step *step, row_set rows, row_split *out) {
    const problem *problem = step->fits->problem;
    const size_t blocks = count_bags(step->fits) + 1, used = step->bag + 2;
    if (used == blocks)
        return split_latest(ctx, problem, rows, 1 / (double)used, out);
    row_split earlier = {0};
    bool ok = split_latest(ctx, problem, rows, 1 - (double)used / (double)blocks, &earlier);
    if (ok && earlier.train.count > 1)
        ok = split_latest(ctx, problem, earlier.train, 1 / (double)used, out);
    row_split_free(&earlier);
    return ok;
}

/* Under early stopping, the latest of the fit's own rows find the number of rounds; the tested rows never do. */
static bool choose_rounds(context *ctx, walk_step *step) {
    const walk_fits *fits = step->fits;
    const row_set rows = step->fold.rows.train;
    const schedule validated = schedule_for(fits->settings, rows.count, true);
    step->schedule = schedule_for(fits->settings, rows.count, false);
    step->planned_rounds = step->schedule.most_rounds;
    if (validated.patience == 0 || rows.count < FEWEST_ROWS_TO_SPLIT)
        return true;
    const double fraction = setting_number(fits->settings, SET_VALID_FRACTION);
    fold stopping = {0};
    bool ok = count_bags(fits) > 1
                  ? split_for_bag(ctx, step, rows, &stopping.rows)
                  : split_latest(ctx, fits->problem, rows, fraction > 0 ? fraction : STOPPING_FRACTION, &stopping.rows);
    if (ok && can_fit(fits->problem, stopping.rows.train)) {
        step->planned_rounds = validated.most_rounds;
        ok = fit_fold(ctx, step, &stopping, validated);
    }
    if (step->fit.model)
        step->schedule.most_rounds = step->fit.history.rounds_kept;
    fit_result_free(&step->fit);
    fold_free(&stopping);
    return ok;
}

static bool predict_into(context *ctx, const fit_result *fit, const dataset *rows, buffer *result) {
    const size_t bytes = rows->shape.rows * output_width(&rows->shape) * sizeof(float);
    float *values = (float *)buffer_room(result, bytes);
    TRY(values);
    TRY(fit_predict(ctx, fit, rows, values));
    result->length += bytes;
    return true;
}

static bool add_predictions(context *ctx, const walk_step *step, const walk_task *task, buffer *result) {
    const walk_fits *fits = step->fits;
    row_set rows;
    dataset tested = {0};
    bool ok = walk_test_rows(ctx, fits->problem, fits->walk, task, &rows);
    if (ok)
        ok = fold_encode_unlabelled(ctx, fits->problem, &step->fold, rows, &tested);
    if (ok)
        ok = predict_into(ctx, &step->fit, &tested, result);
    dataset_free(&tested);
    release(rows.rows);
    return ok;
}

static bool add_model(context *ctx, const walk_step *step, buffer *result) {
    const size_t length_before = result->length;
    json_t *columns = schema_to_json(ctx, &step->fold.schema);
    const bool has_columns = columns && json_write(result, columns, JSON_COMPACT);
    json_decref(columns);
    TRY(has_columns);
    ((result_head *)result->bytes)->columns_bytes = result->length - length_before;
    buffer model = {.ctx = ctx};
    if (step->fit.learner->save(ctx, step->fit.model, &model))
        buffer_add(result, model.bytes, model.length);
    buffer_free(&model);
    return succeeded(ctx);
}

/* Puts that bag's fit in the place of the last. */
static bool fit_bag(context *ctx, walk_step *step, size_t bag) {
    const walk_fits *fits = step->fits;
    settings own = {0};
    fit_result_free(&step->fit);
    step->bag = bag;
    step->settings = count_bags(fits) > 1 ? &own : fits->settings;
    bool ok = count_bags(fits) == 1 || bag_settings(ctx, fits->settings, bag, &own);
    ok = ok && choose_rounds(ctx, step) && fit_fold(ctx, step, &step->fold, step->schedule);
    step->settings = NULL;
    settings_free(&own);
    return ok;
}

/* Leaves the step without a model if its rows have nothing to learn from. */
static bool fit_first_bag(context *ctx, walk_step *step, const walk_task *task) {
    const walk_fits *fits = step->fits;
    TRY(walk_task_train_rows(ctx, fits->problem, fits->walk, task, &step->fold.rows.train));
    return !can_fit(fits->problem, step->fold.rows.train) || fit_bag(ctx, step, 0);
}

static bool add_bags(context *ctx, walk_step *step, const averager *averager, void *average, size_t *round_total) {
    const size_t bags = count_bags(step->fits);
    for (size_t bag = 0; bag < bags; bag++) {
        TRY(bag == 0 || fit_bag(ctx, step, bag));
        TRY(averager->add(ctx, average, step->fit.model, 1 / (double)bags));
        *round_total += step->fit.history.rounds_kept;
    }
    return true;
}

/* A fit to be saved is the average of its bags. */
static bool fit_to_save(context *ctx, walk_step *step, const walk_task *task) {
    const walk_fits *fits = step->fits;
    TRY(fit_first_bag(ctx, step, task));
    if (!step->fit.model || count_bags(fits) == 1)
        return true;
    const averager *averager = step->fit.learner->averager;
    const problem *problem = fits->problem;
    const dataset_shape shape =
        schema_shape(&step->fold.schema, 0, problem->target.classes.count, problem->outcomes.weights != NULL);
    void *average = averager->start(ctx, fits->settings, &shape);
    TRY(average);
    size_t round_total = 0;
    const bool ok = add_bags(ctx, step, averager, average, &round_total);
    fit_result_free(&step->fit);
    step->fit.learner = &averager->learner;
    step->fit.model = average;
    step->fit.history.rounds_kept = divide_up(round_total, count_bags(fits));
    return ok;
}

static bool add_head_and_shares(context *ctx, const walk_step *step, buffer *result) {
    const result_head head = {.rounds = step->fit.history.rounds_kept};
    buffer_add(result, (const char *)&head, sizeof head);
    return step->fit.model ? fit_append_gain_shares(ctx, &step->fit, &step->fold.schema, result) : succeeded(ctx);
}

/* Makes `result`, which is the mean of the results of the bags before this one, the mean with it too. */
static bool average_in_bag(context *ctx, walk_step *step, const walk_task *task, size_t bag, buffer *result) {
    buffer own = {.ctx = ctx};
    const bool ok =
        fit_bag(ctx, step, bag) && add_head_and_shares(ctx, step, &own) && add_predictions(ctx, step, task, &own);
    for (size_t at = sizeof(result_head); ok && at < own.length; at += sizeof(float)) {
        float *mean = (float *)(result->bytes + at);
        *mean = (float)((*mean * (double)bag + *(const float *)(own.bytes + at)) / (double)(bag + 1));
    }
    buffer_free(&own);
    return ok;
}

static bool fit_and_predict(context *ctx, walk_step *step, const walk_task *task, buffer *result) {
    TRY(fit_first_bag(ctx, step, task));
    TRY(add_head_and_shares(ctx, step, result));
    if (!step->fit.model)
        return true;
    TRY(add_predictions(ctx, step, task, result));
    size_t round_total = step->fit.history.rounds_kept;
    for (size_t bag = 1; bag < count_bags(step->fits); bag++) {
        TRY(average_in_bag(ctx, step, task, bag, result));
        round_total += step->fit.history.rounds_kept;
    }
    ((result_head *)result->bytes)->rounds = divide_up(round_total, count_bags(step->fits));
    return true;
}

static bool run_step(context *ctx, walk_step *step, size_t index, buffer *result) {
    const walk_fits *fits = step->fits;
    const walk_task *task = &fits->walk->tasks[index];
    if (index < fits->walk->fit_count)
        return fit_and_predict(ctx, step, task, result);
    if (!fits->defers_pooled || task != pooled_task(fits->walk))
        TRY(fit_to_save(ctx, step, task));
    TRY(add_head_and_shares(ctx, step, result));
    return !step->fit.model || add_model(ctx, step, result);
}

static phrase name_fit(const walk_fits *fits, const walk_task *task) {
    const timeline *line = &fits->problem->history.timeline;
    phrase when = format_phrase("on all rows");
    if (task->fold < fits->walk->fold_count)
        when = format_phrase("at %s", format_local_time(line, fits->walk->folds[task->fold].cut_time).text);
    if (task->entity == EVERY_ENTITY)
        return format_phrase("the fit %s", when.text);
    return format_phrase("the fit of \"%.100s\" %s", entity_name(line, task->entity).bytes, when.text);
}

bool walk_fit(context *ctx, const walk_fits *fits, task_call call, buffer *result) {
    walk_step step = {.fits = fits, .worker = call.worker};
    const bool ok = run_step(ctx, &step, call.task, result);
    fit_result_free(&step.fit);
    fold_free(&step.fold);
    if (!ok && atomic_load(&ctx->status) != SNUG_STOPPED)
        fail_within(ctx, name_fit(fits, &fits->walk->tasks[call.task]).text);
    return ok;
}

bool walk_fit_pooled(context *ctx, const walk_fits *fits, fold *fold, fit_result *fit) {
    walk_step step = {.fits = fits};
    const bool ok = fit_to_save(ctx, &step, pooled_task(fits->walk));
    *fold = step.fold;
    *fit = step.fit;
    if (!ok && atomic_load(&ctx->status) != SNUG_STOPPED)
        fail_within(ctx, name_fit(fits, pooled_task(fits->walk)).text);
    return ok;
}

bool walk_read_fit(context *ctx, const walk_fits *fits, ledger *ledger, size_t index, size_t test_rows, buffer *bytes,
                   stored_fit *out) {
    result_head head = {0};
    *out = (stored_fit){0};
    TRY(ledger_get(ctx, ledger, fits->first_task + index, bytes));
    memcpy(&head, bytes->bytes, size_min(sizeof head, bytes->length));
    if (head.rounds == 0)
        return true;
    const size_t columns = fits->schema->column_count;
    const size_t used = sizeof head + (columns + test_rows * history_width(&fits->problem->history)) * sizeof(float);
    if (bytes->length < used || head.columns_bytes > bytes->length - used || (test_rows > 0 && bytes->length > used))
        return fail(ctx, SNUG_BAD_INPUT, "%s does not suit this backtest; remove it and start again",
                    ledger->file.path.text);
    const float *shares = (const float *)(bytes->bytes + sizeof head);
    const size_t model_start = used + head.columns_bytes;
    *out = (stored_fit){.rounds = head.rounds,
                        .shares = shares,
                        .predictions = shares + columns,
                        .columns = {.bytes = bytes->bytes + used, .length = head.columns_bytes},
                        .model = {.bytes = bytes->bytes + model_start, .length = bytes->length - model_start}};
    return true;
}
