/* Fits and scores a planned training. */
#include "base/clock.h"
#include "base/memory.h"
#include "jobs/training.h"
#include "model/metrics.h"

#include <math.h>

/* `valid` is left without rows if none are held out. */
static bool encode_rows(session *now, const training *work, bool announce_unseen, dataset *train, dataset *valid) {
    const problem *task = &work->task;
    encoding request = {&work->map, &task->data, &work->train_rows, &task->known, task->goal.classes.count, NULL};
    if (!schema_encode(now->ctx, &request, train))
        return false;
    request.rows = &work->valid_rows;
    if (task->method == VALIDATE_FILE)
        request = (encoding){&work->map,         &task->valid_data,   &task->valid_known.usable,
                             &task->valid_known, request.class_count, announce_unseen ? json_object() : NULL};
    bool ok = request.rows->count == 0 || schema_encode(now->ctx, &request, valid);
    json_decref(request.unseen);
    return ok;
}

/* Adds `rows`, with the model's predictions and the naive one from `train`, to the scored rows. */
static bool score_rows(context *ctx, training *work, const dataset *train, const dataset *rows) {
    scored_rows *scored = &work->scored;
    size_t width = output_width(&rows->shape), first = scored->truth.shape.rows * width,
           count = rows->shape.rows * width;
    dataset outcome = {rows->shape, NULL, rows->labels, rows->weights};
    scored->truth.shape.class_count = rows->shape.class_count;
    double *naive = allocate(ctx, width, sizeof *naive);
    bool ok = naive && dataset_append(ctx, &scored->truth, &outcome) &&
              resize(ctx, &scored->predictions, first + count, sizeof(float)) &&
              resize(ctx, &scored->baseline, first + count, sizeof(float)) &&
              work->engine->predict(ctx, work->model, rows, scored->predictions + first);
    if (ok)
        baseline_fit(train, naive);
    for (size_t i = 0; ok && i < count; i++) {
        scored->baseline[first + i] = (float)naive[i % width];
        if (!isfinite(scored->predictions[first + i]))
            ok = fail(ctx, SNUG_FAILED, "the model's predictions are not finite; lower learning_rate");
    }
    release(naive);
    return ok;
}

static bool fit_fold(session *now, training *work, size_t fold) {
    const problem *task = &work->task;
    dataset train = {0}, valid = {0};
    fit_history later = {0}, *history = fold == 0 ? &work->history : &later;
    bool ok = (fold == 0 || training_choose_rows(now, work, fold)) && encode_rows(now, work, true, &train, &valid);
    if (ok) {
        phrase stage = task->fold_count > 1 ? format_phrase("fold %zu of %zu", fold + 1, task->fold_count)
                                            : format_phrase("training");
        fit_request request = {&now->given, &work->choices, &train, valid.shape.rows ? &valid : NULL};
        work->model = fit_model(now, work->engine, &request, task->timing, stage.text, history);
        ok = work->model && score_rows(now->ctx, work, &train, request.valid ? &valid : &train);
    }
    if (ok && task->timing.patience && history->rounds_kept == task->timing.most_rounds)
        notice(now->ctx, "the score was still improving at round %s; raise n_estimators or learning_rate",
               format_count(history->rounds_kept).text);
    work->rounds += history->rounds_kept;
    fit_history_free(&later);
    dataset_free(&train);
    dataset_free(&valid);
    return ok;
}

static bool refit(session *now, training *work) {
    dataset train = {0}, valid = {0};
    fit_history history = {0};
    bool ok = training_choose_rows(now, work, ALL_ROWS) && encode_rows(now, work, false, &train, &valid) &&
              dataset_append(now->ctx, &train, &valid);
    dataset_free(&valid);
    fit_request request = {&now->given, &work->choices, &train, NULL};
    if (ok)
        work->model = fit_model(now, work->engine, &request, (schedule){work->rounds, 0}, "all rows", &history);
    fit_history_free(&history);
    dataset_free(&train);
    return ok && work->model;
}

bool training_fit(session *now, training *work) {
    double start_seconds = clock_seconds();
    size_t folds = work->task.fold_count;
    for (size_t fold = 0; fold < folds; fold++)
        if (!fit_fold(now, work, fold))
            return false;
    work->rounds = divide_up(work->rounds, size_max(1, folds));
    bool ok = !work->task.refit || refit(now, work);
    work->fit_seconds = clock_seconds() - start_seconds;
    return ok;
}
