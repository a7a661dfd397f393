#include "problem/offsets.h"

#include "base/float_text.h"
#include "base/memory.h"
#include "features/offset.h"
#include "learners/learners.h"
#include "table/on_disk.h"

/* The range of float32 labels must span at least a hundred of their steps, and keep clear of underflow. */
static const double NARROWEST_RELATIVE_RANGE = 0x1p-17, NARROWEST_RANGE = 1e-35;

/* The setting under which a model is not indifferent to where the target's zero lies; or NULL. */
static const char *setting_that_needs_zero(const settings *settings) {
    static const char error_metrics[] = "rmse|mae|mphe|quantile|l1|l2|mse|huber|fair";
    if (!family_of(settings)->allows_negative_target(settings))
        return "objective";
    if (setting_given(settings, SET_EVAL_METRIC) && !is_one_of(setting_text(settings, SET_EVAL_METRIC), error_metrics))
        return "eval_metric";
    if (setting_other(settings, "metric") && !is_one_of(setting_other(settings, "metric"), error_metrics))
        return "metric";
    return setting_other(settings, "base_score") ? "base_score" : NULL;
}

static bool check_resolution(context *ctx, const settings *settings, const problem *problem, const double *values) {
    const target *target = &problem->target;
    const row_set rows = problem->outcomes.usable;
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < rows.count; i++) {
        low = fmin(low, values[rows.rows[i]]);
        high = fmax(high, values[rows.rows[i]]);
    }
    const double range = high - low;
    if (range == 0 || range >= fmax(fabs(high - target->offset) * NARROWEST_RELATIVE_RANGE, NARROWEST_RANGE))
        return true;
    const char *obstacle = setting_that_needs_zero(settings);
    const phrase remedy = range < NARROWEST_RANGE ? format_phrase("scale it up with --query")
                          : obstacle ? format_phrase("leave out %s, which needs the target as it is", obstacle)
                                     : format_phrase("subtract the first with --query");
    return fail(ctx, SNUG_BAD_INPUT,
                "the target \"%s\" runs only from %s to %s, which float32 can hardly tell apart; %s", target->name,
                format_exact(low).text, format_exact(high).text, remedy.text);
}

static bool set_target_offset(context *ctx, const settings *settings, problem *problem, double offset) {
    const double *values = table_find(&problem->data, problem->target.name)->numbers;
    problem->target.offset = offset;
    for (size_t row = 0; offset != 0 && row < problem->data.rows; row++)
        if (!isnan(problem->outcomes.labels[row]))
            problem->outcomes.labels[row] = (float)(values[row] - offset);
    return check_resolution(ctx, settings, problem, values);
}

bool problem_offset_target(context *ctx, const settings *settings, problem *problem) {
    if (task_is_classification(task_of_target(&problem->target)))
        return true;
    const column *column = table_find(&problem->data, problem->target.name);
    const bool stays = setting_that_needs_zero(settings) || problem->data.rules.version_1;
    const double offset = stays ? 0 : offset_choose(column->numbers, problem->outcomes.usable, false);
    TRY(set_target_offset(ctx, settings, problem, offset));
    column_rest(column);
    return true;
}

bool problem_offset_series(context *ctx, const settings *settings, problem *problem, size_t index, double cut_time,
                           double *out) {
    const column *source = problem->history.sources[index];
    const row_set usable = problem->outcomes.usable;
    const bool is_target = problem->history.recipe.columns[index].is_target;
    *out = 0;
    if (source->type != COLUMN_NUMBER)
        return true;
    row_set known = {.rows = allocate(ctx, usable.count, sizeof(uint32_t))};
    TRY(known.rows);
    for (size_t i = 0; i < usable.count; i++) {
        const uint32_t row = usable.rows[i];
        if (problem->history.timeline.label_times[row] < cut_time && !isnan(source->numbers[row]))
            known.rows[known.count++] = row;
    }
    if (!problem->data.rules.version_1 && !(is_target && setting_that_needs_zero(settings)))
        *out = offset_choose(source->numbers, known, true);
    if (is_target && offset_cannot_help(source->numbers, known))
        notice(ctx,
               "the values of \"%s\" lie so far apart, beside its steps, that float32 blurs its predictions and "
               "scores; subtract each entity's level or trend with --query",
               source->name);
    release(known.rows);
    return !is_target || set_target_offset(ctx, settings, problem, *out);
}
