/* A training's facts, as the JSON that is printed and saved. */
#include "base/memory.h"
#include "jobs/models.h"
#include "jobs/training.h"
#include "model/metrics.h"

#include <stdlib.h>
#include <string.h>

/* The schema, with each list of categories or levels as just its length. */
static json_t *describe_columns(context *ctx, const schema *map) {
    json_t *columns = schema_to_json(ctx, map);
    for (size_t i = 0; i < json_array_size(columns); i++) {
        json_t *each = json_array_get(columns, i);
        if (map->columns[i].categories.count)
            json_put(ctx, each, "categories", json_from_size(map->columns[i].categories.count));
        json_object_del(each, "levels");
    }
    return columns;
}

bool training_describe_data(session *now, const training *work) {
    static const char *const methods[] = {[VALIDATE_NONE] = "none",
                                          [VALIDATE_FRACTION] = "fraction",
                                          [VALIDATE_FILE] = "file",
                                          [VALIDATE_FOLDS] = "folds"};
    context *ctx = now->ctx;
    const problem *task = &work->task;
    size_t held_out = task->method == VALIDATE_FOLDS ? task->known.usable.count
                                                     : work->valid_rows.count + task->valid_known.usable.count;
    json_put(ctx, now->result, "data",
             json_pack("{ss sI sI}", "name", task->data.name, "rows", (json_int_t)task->data.rows, "usable_rows",
                       (json_int_t)task->known.usable.count));
    json_put(ctx, now->result, "target", target_to_json(ctx, &task->goal));
    json_put(ctx, now->result, "columns", describe_columns(ctx, &work->map));
    json_put(ctx, now->result, "validation",
             json_pack("{ss sI sI so sb sb}", "method", methods[task->method], "rows", (json_int_t)held_out, "folds",
                       (json_int_t)task->fold_count, "group",
                       json_from_text(task->fold_of ? setting_text(&now->given, SET_GROUP) : NULL),
                       "chose_stopping_point", task->timing.patience > 0, "refit", task->refit));
    return succeeded(ctx);
}

static int compare_shares(const void *left, const void *right) {
    const bar *a = left, *b = right;
    return a->share != b->share ? (a->share < b->share) - (a->share > b->share) : strcmp(a->name, b->name);
}

/* Each feature's share of the total gain, largest first. */
static json_t *describe_importance(context *ctx, const training *work) {
    const schema *map = &work->map;
    double *gains = allocate(ctx, map->width, sizeof *gains), total = 0;
    bar *shares = allocate(ctx, map->width, sizeof *shares);
    json_t *importance = json_object();
    if (gains && shares && work->engine->importance && work->engine->importance(ctx, work->model, gains)) {
        for (size_t i = 0; i < map->width; i++)
            total += gains[i];
        for (size_t i = 0, position = 0; i < map->column_count; i++) {
            if (map->columns[i].left_out)
                continue;
            shares[position] = (bar){map->columns[i].name, total > 0 ? gains[position] / total : 0};
            position++;
        }
        qsort(shares, map->width, sizeof *shares, compare_shares);
        for (size_t i = 0; i < map->width; i++)
            json_put(ctx, importance, shares[i].name, json_from_number(shares[i].share));
        if (total == 0)
            notice(ctx, "no tree found a split, so every prediction is the same; the rows, or their weights, may add "
                        "up to too little "
                        "for min_child_weight, or the target's values may be too small (under about 0.001) to pass the "
                        "least gain");
    }
    release(gains);
    release(shares);
    return json_finished(ctx, importance);
}

bool training_describe_model(session *now, const training *work) {
    context *ctx = now->ctx;
    const scored_rows *scored = &work->scored;
    return json_put(ctx, now->result, "plan", plan_to_json(ctx, &work->choices)) &&
           json_put(ctx, now->result, "rounds", json_from_size(work->rounds)) &&
           json_put(ctx, now->result, "round_name", json_string(family_of(&now->given)->round_noun)) &&
           json_put(ctx, now->result, "metrics", metrics_to_json(ctx, &scored->truth, scored->predictions)) &&
           json_put(ctx, now->result, "baseline", metrics_to_json(ctx, &scored->truth, scored->baseline)) &&
           json_put(ctx, now->result, "importance", describe_importance(ctx, work));
}
