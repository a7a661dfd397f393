/* A training's facts, as the JSON that is printed and saved. */
#include "base/memory.h"
#include "jobs/models.h"
#include "jobs/publish.h"
#include "jobs/training.h"
#include "model/metrics.h"

static size_t count_held_out(const training *work) {
    const problem *task = &work->task;
    if (task->method != VALIDATE_FOLDS)
        return work->valid_rows.count + task->valid_known.usable.count;
    size_t count = 0;
    for (size_t i = 0; i < task->known.usable.count; i++)
        count += !task->timed || task->story.line.times[task->known.usable.rows[i]] >= task->cut_times[0];
    return count;
}

bool training_describe_data(session *now, const training *work) {
    static const char *const methods[] = {[VALIDATE_NONE] = "none",
                                          [VALIDATE_FRACTION] = "fraction",
                                          [VALIDATE_FILE] = "file",
                                          [VALIDATE_FOLDS] = "folds"};
    context *ctx = now->ctx;
    const problem *task = &work->task;
    describe_problem(now, task, &work->map);
    json_put(ctx, now->result, "validation",
             json_pack("{ss sI sI so sb sb}", "method", methods[task->method], "rows", (json_int_t)count_held_out(work),
                       "folds", (json_int_t)task->fold_count, "group",
                       json_from_text(task->fold_of ? setting_text(&now->given, SET_GROUP) : NULL),
                       "chose_stopping_point", task->timing.patience > 0, "refit", task->refit));
    if (task->cut_times)
        json_put(ctx, json_object_get(now->result, "validation"), "from",
                 json_string(format_time(&task->story.line, task->cut_times[0]).text));
    return succeeded(ctx);
}

static json_t *describe_importance(context *ctx, const training *work) {
    if (!work->engine->importance)
        return json_object();
    double *gains = column_gains(ctx, work->engine, work->model, &work->map);
    json_t *importance = gains ? describe_shares(ctx, &work->map, gains) : NULL;
    release(gains);
    return importance;
}

bool training_describe_model(session *now, const training *work) {
    context *ctx = now->ctx;
    const scored_rows *scored = &work->scored;
    return json_put(ctx, now->result, "plan", plan_to_json(ctx, &work->choices)) &&
           json_put(ctx, now->result, "rounds", json_from_size(work->rounds)) &&
           json_put(ctx, now->result, "round_name", json_string(family_of(&now->given)->round_noun)) &&
           json_put(ctx, now->result, "metrics", metrics_to_json(ctx, &scored->truth, scored->predictions)) &&
           json_put(ctx, now->result, "baseline", metrics_to_json(ctx, &scored->truth, scored->baseline)) &&
           (!scored->last ||
            json_put(ctx, now->result, "last_value", metrics_to_json(ctx, &scored->truth, scored->last))) &&
           json_put(ctx, now->result, "importance", describe_importance(ctx, work));
}
