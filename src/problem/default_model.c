#include "problem/default_model.h"

#include "base/memory.h"
#include "problem/identity.h"
#include "problem/loading.h"
#include "problem/split.h"

/* A table's size is its rows, times its columns, times the trees in a round. A narrow table counts as having
 * FEWEST_COLUMNS, since a row costs something whatever its width. */
enum {
    FEWEST_COLUMNS = 10,
    MOST_SIZE_FOR_ALL_BAGS = 4 * 1000 * 1000,
    MOST_SIZE_FOR_FEW_BAGS = 10 * 1000 * 1000,
    ALL_BAGS = 5,
    FEW_BAGS = 3,
    FEWEST_ROWS = ALL_BAGS * FEWEST_ROWS_TO_SPLIT
};

/* Where the trees' settings change. */
enum { SOME_ROWS = 2500, MANY_ROWS = 10000, MANY_COLUMNS = 20 };

typedef struct table_shape {
    size_t rows, columns, size;
    task_spec task;
    size_t second_class_rows; /* of the second commonest class; for a regression, all rows */
} table_shape;

static bool is_model_setting(const settings *settings, setting_id id) {
    if (id == SET_RANDOM_STATE) /* it follows --seed unless it is given */
        return setting_text(settings, id) != setting_text(settings, SET_SEED);
    return setting_table[id].models && !setting_table[id].result_neutral;
}

/* The first setting that describes the model or its validation, as the user would write it; or empty. */
static phrase find_own_choice(const settings *settings) {
    static const setting_id flags[] = {SET_MODEL, SET_TIME,  SET_VALID, SET_VALID_FRACTION, SET_FOLDS,
                                       SET_GROUP, SET_REFIT, SET_TEXT,  SET_BACKBONE};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (setting_given(settings, flags[i]))
            return format_phrase("--%s", setting_table[flags[i]].name);
    if (setting_is(settings, SET_DERIVE, "all"))
        return format_phrase("--derive");
    /* Only the built-in engine has the default's settings, and it runs on the CPU. */
    if (!is_one_of(setting_text(settings, SET_DEVICE), "auto|cpu"))
        return format_phrase("the device %.20s", setting_text(settings, SET_DEVICE));
    for (setting_id id = 0; id < SETTING_COUNT; id++)
        if (setting_given(settings, id) && is_model_setting(settings, id))
            return format_phrase("%s", setting_table[id].name);
    return format_phrase("%.60s", settings->other_count ? settings->others[0]->name : "");
}

static bool count_second_class(context *ctx, const problem *problem, size_t *out) {
    const outcomes *outcomes = &problem->outcomes;
    size_t *rows = allocate(ctx, problem->target.classes.count, sizeof *rows), most = 0;
    TRY(rows);
    for (size_t i = 0; i < outcomes->usable.count; i++)
        rows[(size_t)outcomes->labels[outcomes->usable.rows[i]]]++;
    *out = 0;
    for (size_t i = 0; i < problem->target.classes.count; i++) {
        *out = size_max(*out, size_min(most, rows[i]));
        most = size_max(most, rows[i]);
    }
    release(rows);
    return true;
}

static bool measure_table(context *ctx, const problem *problem, table_shape *out) {
    const candidates *columns = &problem->candidates;
    const size_t rows = problem->outcomes.usable.count;
    const task_spec task = task_of_target(&problem->target);
    *out = (table_shape){.rows = rows,
                         .columns = columns->count,
                         .size = rows * size_max(columns->count, FEWEST_COLUMNS) * task.output_width,
                         .task = task,
                         .second_class_rows = rows};
    return task_is_regression(task) || count_second_class(ctx, problem, &out->second_class_rows);
}

/* Why the table suits a single fit; or empty. */
static phrase find_unsuitable_shape(const table_shape *shape) {
    if (shape->rows < FEWEST_ROWS)
        return format_phrase("under %d rows are too few to bag by default", FEWEST_ROWS);
    if (shape->second_class_rows < ALL_BAGS)
        return format_phrase("only one class has a row for each of %d folds", ALL_BAGS);
    if (shape->size > MOST_SIZE_FOR_FEW_BAGS)
        return format_phrase("the table is large, so one fit saves time; --bags %d would average more", ALL_BAGS);
    return (phrase){{0}};
}

/* Many rows take longer steps, to save time, and so does softmax, whose hessian is doubled. */
static double choose_learning_rate(const table_shape *shape) {
    const bool is_short_and_wide = shape->rows < SOME_ROWS && shape->columns >= MANY_COLUMNS;
    const double rate = shape->rows >= MANY_ROWS ? 0.125 : is_short_and_wide ? 0.06 : 0.1;
    return task_is_multiclass(shape->task) ? 2 * rate : rate;
}

/* Chosen on the design half of the tables in bench/default_model.py. A row's hessian is 1 in a regression and at most
 * a quarter under log loss, so the settings that are in hessians differ. */
static bool assume_tree_settings(context *ctx, const table_shape *shape, settings *settings) {
    const bool is_regression = task_is_regression(shape->task);
    const double least_leaf_rows = shape->rows >= MANY_ROWS ? 5 : 1;
    const struct {
        setting_id id;
        double value;
    } values[] = {
        {SET_LEARNING_RATE, choose_learning_rate(shape)},
        {SET_N_ESTIMATORS, 1000}, /* a target without noise would improve for ever */
        {SET_EARLY_STOPPING_ROUNDS, 25},
        {SET_MAX_DEPTH, shape->rows >= SOME_ROWS ? 8 : 6},
        {SET_MIN_CHILD_WEIGHT, is_regression ? least_leaf_rows : 0.1},
        {SET_REG_LAMBDA, is_regression ? 1 : 3},
        {SET_SUBSAMPLE, 0.8},
        {SET_COLSAMPLE_BYNODE, shape->columns >= MANY_COLUMNS ? 0.35 : 0.6},
        {SET_EXTRA_TREES_SHARE, 0.5},
        {SET_CAT_SMOOTH, is_regression ? 10 : 2},
        {SET_MAX_CAT_THRESHOLD, 16},
    };
    for (size_t i = 0; i < COUNT_OF(values); i++)
        TRY(settings_assume(ctx, settings, values[i].id, format_phrase("%g", values[i].value).text));
    return true;
}

/* Naming the model is what asks for a single fit. */
static bool assume_single_fit(context *ctx, settings *settings, const char *why, phrase *reason) {
    *reason = format_phrase("bags 1: %s", why);
    return settings_assume(ctx, settings, SET_MODEL, setting_text(settings, SET_MODEL));
}

static bool assume_defaults(context *ctx, const problem *problem, const run_writer *run, settings *settings,
                            phrase *reason) {
    table_shape shape;
    TRY(measure_table(ctx, problem, &shape));
    if (setting_given(settings, SET_BAGS)) {
        *reason = format_phrase("%s, with settings from the table's shape", reason->text);
        return assume_tree_settings(ctx, &shape, settings);
    }
    const phrase unsuitable = find_unsuitable_shape(&shape);
    if (unsuitable.text[0])
        return assume_single_fit(ctx, settings, unsuitable.text, reason);
    if (run && began_without_bags(ctx, run))
        return assume_single_fit(ctx, settings, "the run began as one fit", reason);
    const int bags = shape.size > MOST_SIZE_FOR_ALL_BAGS ? FEW_BAGS : ALL_BAGS;
    *reason = format_phrase("bags %d: the default%s, with settings from the table's shape; --model trees makes one fit",
                            bags, bags == FEW_BAGS ? " for a table this large" : "");
    TRY(settings_assume(ctx, settings, SET_BAGS, format_phrase("%d", bags).text));
    return assume_tree_settings(ctx, &shape, settings);
}

bool problem_load_with_defaults(context *ctx, settings *settings, const table_source *source, const char *target_name,
                                const run_writer *run, problem *out, phrase *reason) {
    const phrase own_choice = find_own_choice(settings);
    *reason = (phrase){{0}};
    if (setting_given(settings, SET_BAGS))
        *reason = format_phrase("bags %zu: as --bags asks", setting_size(settings, SET_BAGS));
    else if (setting_is(settings, SET_MODEL, "trees"))
        *reason =
            format_phrase("bags 1: %s is given, so the default's bags and settings do not apply", own_choice.text);
    if (own_choice.text[0] || setting_size(settings, SET_BAGS) == 1)
        return problem_load(ctx, settings, source, target_name, out);
    TRY(problem_load_unsplit(ctx, settings, source, target_name, out));
    TRY(assume_defaults(ctx, out, run, settings, reason));
    return problem_choose_validation(ctx, settings, source, out);
}
