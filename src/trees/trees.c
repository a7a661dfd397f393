#include "trees/trees.h"

#include "model/objectives.h"
#include "trees/column_settings.h"
#include "trees/lightgbm_api.h"
#include "trees/parameters.h"

#include <stdlib.h>
#include <string.h>

static round_defaults default_rounds(const settings *settings, size_t rows) {
    (void)rows;
    return (round_defaults){.most_rounds = 5000, .patience = uses_dart(settings) ? 0 : 50, .fixed_rounds = 100};
}

static task_choice implied_task(const settings *settings) {
    const char *objective = setting_text(settings, SET_OBJECTIVE);
    if (!objective)
        return TASK_AUTO;
    bool classes =
        starts_with(objective, "binary") || starts_with(objective, "multi") || is_one_of(objective, "softmax|ova|ovr");
    return classes ? TASK_CLASSIFICATION : TASK_REGRESSION;
}

static bool allows_negative_target(const settings *settings) {
    return !setting_given(settings, SET_OBJECTIVE) ||
           is_one_of(setting_text(settings, SET_OBJECTIVE),
                     "reg:squarederror|reg:linear|reg:absoluteerror|reg:pseudohubererror|reg:quantileerror|"
                     "regression|regression_l1|regression_l2|l1|l2|mae|mse|rmse|huber|fair|quantile");
}

/* What holds for every engine. */
static bool check_task(context *ctx, const settings *settings, const dataset_shape *shape) {
    const char *objective = setting_text(settings, SET_OBJECTIVE), *classes = setting_other(settings, "num_class");
    const task_spec task = task_of_shape(shape);
    const phrase described = task_is_regression(task)
                                 ? format_phrase("regression")
                                 : format_phrase("classification into %zu classes", task.class_count);
    if (objective && ((implied_task(settings) == TASK_CLASSIFICATION) != task_is_classification(task) ||
                      (starts_with(objective, "binary") && task_is_multiclass(task))))
        return fail(ctx, SNUG_BAD_INPUT, "objective=%s does not suit the task, which is %s; change it or leave it out",
                    objective, described.text);
    if (objective && (starts_with(objective, "rank") ||
                      is_one_of(objective, "lambdarank|survival:aft|binary:hinge|binary:logitraw")))
        return fail(ctx, SNUG_BAD_INPUT,
                    "objective=%s gives neither a value of the target nor probabilities, so snug cannot score it",
                    objective);
    if (classes && !text_equal(classes, format_phrase("%zu", task.class_count).text) &&
        !(output_width(shape) == 1 && is_one_of(classes, "0|1")))
        return fail(ctx, SNUG_BAD_INPUT, "num_class=%s, but the task is %s; leave it out", classes, described.text);
    return true;
}

static bool check_settings(context *ctx, const settings *settings, const job_size *size) {
    if (setting_given(settings, SET_EPOCHS) || setting_given(settings, SET_BATCH_SIZE))
        return fail(ctx, SNUG_BAD_INPUT, "--epochs and --batch-size are for nets; trees take --set n_estimators=N");
    if (uses_dart(settings) && setting_size(settings, SET_EARLY_STOPPING_ROUNDS) > 0)
        return fail(ctx, SNUG_BAD_INPUT,
                    "DART cannot stop early, as it rescales its earlier trees; give n_estimators alone");
    TRY(column_settings_check(ctx, settings, size->columns));
    return check_task(ctx, settings, &size->shape);
}

/* The first setting in use that XGBoost lacks; or NULL. */
static const char *find_builtin_only(const settings *settings) {
    static const setting_id ids[] = {SET_EXTRA_TREES, SET_EXTRA_TREES_SHARE, SET_CAT_SMOOTH};
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        if (setting_on(settings, ids[i]))
            return setting_table[ids[i]].name;
    return NULL;
}

/* `lacking` is what the built-in engine lacks; or NULL. */
static bool check_builtin_only(context *ctx, const settings *settings, const job_size *size, const char *lacking) {
    const char *name = find_builtin_only(settings);
    if (setting_on(settings, SET_EXTRA_TREES) && setting_given(settings, SET_EXTRA_TREES_SHARE))
        return fail(ctx, SNUG_BAD_INPUT, "extra_trees is extra_trees_share=1; give one of them");
    if (name && lacking)
        return fail(ctx, SNUG_BAD_INPUT, "%s needs the built-in engine, which lacks %s; leave one of them out", name,
                    lacking);
    if (name && size->card)
        return fail(ctx, SNUG_DOES_NOT_FIT, "%s needs the built-in engine, which runs only on the CPU", name);
    return true;
}

/* Their average is written as the built-in engine writes its own models. */
static bool check_xgboost_bags(context *ctx, const settings *settings, const dataset_shape *shape) {
    const char *objective = xgboost_objective(settings, shape),
               *parallel = setting_other(settings, "num_parallel_tree");
    if (setting_size(settings, SET_BAGS) < 2)
        return true;
    if (!text_equal(objective, objective_of_shape(shape)->xgboost_name))
        return fail(ctx, SNUG_BAD_INPUT,
                    "--bags averages XGBoost's models of squared error or log loss, and not of "
                    "objective=%s; leave one of them out, or use --model lightgbm",
                    objective);
    if (uses_dart(settings) || (parallel && !text_equal(parallel, "1")))
        return fail(ctx, SNUG_BAD_INPUT, "--bags cannot average XGBoost's DART or num_parallel_tree; leave one out");
    return true;
}

static const learner *choose_engine(context *ctx, const settings *settings, const job_size *size, phrase *reason) {
    const dataset_shape *shape = &size->shape;
    if (!check_settings(ctx, settings, size))
        return NULL;
    if (setting_is(settings, SET_MODEL, "lightgbm"))
        return &lightgbm_learner;
    if (!xgboost_check_settings(ctx, settings, shape) || !check_xgboost_bags(ctx, settings, shape))
        return NULL;
    phrase lacking;
    bool lacks = builtin_lacks(settings, shape, &lacking);
    if (setting_is(settings, SET_MODEL, "xgboost") && size->many_fits && !lacks)
        notice(ctx, "this runs on the XGBoost library, as asked; `type: trees` (--model trees) is the quicker way to "
                    "the same model");
    if (setting_is(settings, SET_MODEL, "xgboost"))
        return &xgboost_learner;
    if (!check_builtin_only(ctx, settings, size, lacks ? lacking.text : NULL))
        return NULL;
    if (lacks)
        *reason = format_phrase("the built-in engine lacks %s", lacking.text);
    else if (size->card)
        *reason = format_phrase("the built-in engine runs only on the CPU");
    return reason->text[0] ? &xgboost_learner : &builtin_learner;
}

/* The CPU's rates are in round figures from the benchmarks. A library launches a few dozen kernels for each level.
 * Early stopping is taken to come at half of the rounds that were planned for. */
static job_work training_work(context *ctx, const settings *settings, const job_size *size) {
    enum { LAUNCHES_A_TREE = 1500, BYTES_A_CELL = 8, FEWEST_GPU_ROWS = 10000 };
    const bool lightgbm = setting_is(settings, SET_MODEL, "lightgbm"),
               builtin = setting_is(settings, SET_MODEL, "trees");
    const double trees = (double)(size->rounds * output_width(&size->shape)) / (1 + size->stops_early);
    const double cells = trees * (double)size->shape.rows * (double)size->shape.width;
    const char *index = setting_other(settings, lightgbm ? "gpu_device_id" : "gpu_id");
    job_work work = {.cpu_seconds = cells * (builtin ? 2e-9 : 6e-9) / (double)size->threads,
                     .launches = trees * LAUNCHES_A_TREE,
                     .bytes = cells * BYTES_A_CELL,
                     .setup_seconds = 1,
                     .usable = {true, false},
                     .by_library = true,
                     .prefers_gpu = lightgbm ? is_one_of(setting_other(settings, "device_type"), "gpu|cuda")
                                             : xgboost_prefers_gpu(settings),
                     .preferred_index = index ? strtol(index, NULL, 10) : -1};
    if (lightgbm && !size->described)
        lightgbm_list_apis(ctx, work.usable);
    work.usable[API_OPENCL] = work.usable[API_OPENCL] || (lightgbm && size->described);
    if (size->many_fits && (size->shape.rows < FEWEST_GPU_ROWS || (builtin && !work.prefers_gpu)))
        work.cpu_reason = size->shape.rows < FEWEST_GPU_ROWS
                              ? "a GPU is no help for many small fits"
                              : "the fits share the cores; --device gpu would give them to XGBoost in turn";
    if (builtin && size->ranks > 1 && !work.prefers_gpu)
        work.cpu_reason = "the ranks share the rows; --device gpu would leave them to XGBoost on rank 0";
    if (find_builtin_only(settings))
        work.cpu_reason = "only the built-in engine has these settings, and it runs on the CPU";
    return work;
}

static double step_size(const settings *settings) {
    return setting_number(settings, SET_LEARNING_RATE);
}

static bool passes_on(context *ctx, const char *model, const char *name) {
    return text_equal(model, "lightgbm") ? lightgbm_knows(ctx, name) : xgboost_is_familiar(name);
}

static const search_dimension default_space[] = {
    {.name = "learning_rate", .low = 0.02, .high = 0.3, .logarithmic = true},
    {.models = "trees|xgboost", .name = "max_depth", .low = 3, .high = 10, .whole = true},
    {.models = "trees|xgboost", .name = "min_child_weight", .low = 1, .high = 50, .logarithmic = true},
    {.models = "lightgbm", .name = "num_leaves", .low = 8, .high = 256, .logarithmic = true, .whole = true},
    {.models = "lightgbm", .name = "min_child_samples", .low = 2, .high = 100, .logarithmic = true, .whole = true},
    {.name = "subsample", .low = 0.5, .high = 1},
    {.name = "colsample_bytree", .low = 0.5, .high = 1},
    {.name = "reg_lambda", .low = 0.01, .high = 30, .logarithmic = true},
    {0}};

static const learner *const engines[] = {&builtin_learner, &xgboost_learner, &lightgbm_learner, NULL};

const model_family tree_family = {.models = "trees|xgboost|lightgbm",
                                  .engines = engines,
                                  .choose = choose_engine,
                                  .work = training_work,
                                  .round_noun = "round",
                                  .rounds_setting = SET_N_ESTIMATORS,
                                  .patience_setting = SET_EARLY_STOPPING_ROUNDS,
                                  .default_rounds = default_rounds,
                                  .step_size = step_size,
                                  .implied_task = implied_task,
                                  .allows_negative_target = allows_negative_target,
                                  .passes_on = passes_on,
                                  .search_space = default_space};
