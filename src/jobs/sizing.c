#include "jobs/sizing.h"

#include "base/memory.h"
#include "jobs/models.h"

/* Early stopping's rounds cannot be known beforehand. If there are more, the budget still holds: counted allocation
 * ends the job before the system does. */
enum { EXPECTED_ROUNDS = 1000 };

size_t held_bytes(const context *ctx) {
    return atomic_load(&ctx->memory->used_bytes) - UNCOUNTED_BYTES;
}

static bool plan_for(session *now, const sizing *fit_size, const job_size *size, const learner **engine, plan *out) {
    context *ctx = now->ctx;
    phrase engine_reason = {{0}};
    *engine = family_of(&now->given)->choose(ctx, &now->given, size, &engine_reason);
    if (!*engine)
        return false;
    learner_needs needs;
    if (!(*engine)->needs(ctx, &now->given, size, &needs))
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
    if (fit_size->task->refit) /* the --valid rows are encoded apart, and then appended */
        floats += fit_size->task->valid_known.usable.count * (shape->width + outcome);
    job_needs job = {shape->rows, shape->width, fit_size->held_bytes, floats * sizeof(float)};
    return plan_make(ctx, &now->allowed, &now->given, &needs, &job, out);
}

bool plan_fit(session *now, const sizing *fit_size, const learner **engine, plan *out) {
    const problem *task = fit_size->task;
    const schema *map = fit_size->map;
    const schedule *timing = &fit_size->timing;
    text_list names = {0};
    job_size size = {schema_shape(map, fit_size->train_rows, task->goal.classes.count, task->known.weights != NULL),
                     &names,
                     .valid_rows = fit_size->valid_rows,
                     .rounds = timing->patience ? size_min(timing->most_rounds, EXPECTED_ROUNDS) : timing->most_rounds,
                     .table_rows = fit_size->table_rows,
                     .stops_early = timing->patience > 0,
                     .many_fits = fit_size->many_fits};
    bool ok = true;
    for (const feature *each = map->columns; ok && each < map->columns + map->column_count; each++) {
        ok = each->left_out || text_list_add(now->ctx, &names, slice_of(each->name));
        size.features_with_gaps += !each->left_out && each->type != COLUMN_CATEGORY && each->missing > 0;
    }
    ok = ok && plan_for(now, fit_size, &size, engine, out);
    text_list_free(&names);
    return ok;
}
