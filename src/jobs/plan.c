/* `snug plan`, which is also the first step of a training. */
#include "base/clock.h"
#include "base/memory.h"
#include "features/folds.h"
#include "jobs/models.h"
#include "jobs/summary.h"
#include "jobs/training.h"

/* Early stopping's rounds cannot be known beforehand. If there are more, the budget still holds: counted allocation
 * ends the job before the system does. */
enum { EXPECTED_ROUNDS = 1000 };

static void drop_latest_fit(training *work) {
    if (work->model)
        work->engine->free(work->model);
    schema_free(&work->map);
    release(work->train_rows.rows);
    release(work->valid_rows.rows);
    work->model = NULL;
    work->train_rows = work->valid_rows = (row_set){0};
}

void training_free(training *work) {
    drop_latest_fit(work);
    fit_history_free(&work->history);
    dataset_free(&work->scored.truth);
    release(work->scored.predictions);
    release(work->scored.baseline);
    state_stream_close(&work->resuming);
    json_decref(work->identity);
    problem_free(&work->task);
}

bool training_choose_rows(session *now, training *work, size_t fold) {
    const problem *task = &work->task;
    drop_latest_fit(work);
    return folds_rows(now->ctx, task->known.usable, task->fold_of, fold, false, &work->train_rows) &&
           folds_rows(now->ctx, task->known.usable, task->fold_of, fold, true, &work->valid_rows) &&
           schema_fit(now->ctx, &task->offered, work->train_rows, &work->map);
}

static bool plan_for(session *now, training *work, const job_size *size) {
    context *ctx = now->ctx;
    phrase engine_reason = {{0}};
    work->engine = family_of(&now->given)->choose(ctx, &now->given, size, &engine_reason);
    if (!work->engine)
        return false;
    learner_needs needs;
    if (!work->engine->needs(ctx, &now->given, size, &needs))
        return engine_reason.text[0] && atomic_load(&ctx->status) == SNUG_DOES_NOT_FIT &&
               fail_within(ctx, engine_reason.text);
    if (engine_reason.text[0])
        needs.engine_reason = engine_reason;
    /* Beside its features, a row has a label and perhaps a weight; if it is scored, those again, a prediction and a
     * baseline. */
    const dataset_shape *shape = &size->shape;
    size_t rows = shape->rows + size->valid_rows, outcome = 1 + shape->weighted;
    size_t floats = rows * (shape->width + outcome) +
                    (size->valid_rows ? size->valid_rows : rows) * (outcome + 2 * output_width(shape));
    if (work->task.refit) /* the --valid rows are encoded apart, and then appended */
        floats += work->task.valid_known.usable.count * (shape->width + outcome);
    job_needs job = {shape->rows, shape->width, atomic_load(&ctx->memory->used_bytes) - UNCOUNTED_BYTES,
                     floats * sizeof(float)};
    return plan_make(ctx, &now->allowed, &now->given, &needs, &job, &work->choices) &&
           session_use_threads(now, work->choices.threads);
}

static bool make_plan(session *now, training *work) {
    const problem *task = &work->task;
    size_t all_rows = task->known.usable.count + task->valid_known.usable.count;
    size_t train_rows = task->refit ? all_rows : work->train_rows.count;
    text_list names = {0};
    job_size size = {schema_shape(&work->map, train_rows, task->goal.classes.count, task->known.weights != NULL),
                     &names, .valid_rows = all_rows - train_rows, .table_rows = task->known.usable.count,
                     .stops_early = task->timing.patience > 0};
    size.rounds = size.stops_early ? size_min(task->timing.most_rounds, EXPECTED_ROUNDS) : task->timing.most_rounds;
    bool ok = true;
    for (const feature *each = work->map.columns; ok && each < work->map.columns + work->map.column_count; each++) {
        ok = each->left_out || text_list_add(now->ctx, &names, slice_of(each->name));
        size.features_with_gaps += !each->left_out && each->type != COLUMN_CATEGORY && each->missing > 0;
    }
    ok = ok && plan_for(now, work, &size);
    text_list_free(&names);
    return ok;
}

bool training_plan(session *now, const table_source *source, const char *target_name, training *out) {
    *out = (training){0};
    const problem *task = &out->task;
    bool ok = session_use_threads(now, now->allowed.threads) && problem_load(now, *source, target_name, &out->task) &&
              training_choose_rows(now, out, 0) &&
              schema_advise(now->ctx, &out->map, &task->offered, &task->known, out->train_rows) && make_plan(now, out);
    out->load_seconds = clock_seconds() - now->start_seconds;
    return ok && json_put(now->ctx, now->result, "plan", plan_to_json(now->ctx, &out->choices)) &&
           training_describe_data(now, out);
}

static bool plan_job(session *now) {
    table_source source;
    training work = {0};
    bool ok =
        source_from_settings(now, &source) && training_plan(now, &source, setting_text(&now->given, SET_TARGET), &work);
    if (ok)
        summarise_plan(&now->summary, now->result);
    training_free(&work);
    return ok;
}

snug_status snug_plan(snug_job *job) {
    return job_run(job, "plan", plan_job);
}
