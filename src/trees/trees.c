#include "trees/trees.h"

#include "trees/parameters.h"

#include <string.h>

const learner *trees_engine_named(const char *engine) {
    static const learner *const engines[] = {&builtin_learner, &xgboost_learner, &lightgbm_learner};
    for (size_t i = 0; i < COUNT_OF(engines); i++)
        if (text_equal(engines[i]->engine, engine))
            return engines[i];
    return NULL;
}

task_choice trees_implied_task(const settings *given) {
    const char *objective = setting_text(given, SET_OBJECTIVE);
    if (!objective)
        return TASK_AUTO;
    bool classes =
        starts_with(objective, "binary") || starts_with(objective, "multi") || is_one_of(objective, "softmax|ova|ovr");
    return classes ? TASK_CLASSIFICATION : TASK_REGRESSION;
}

/* What holds for every engine. */
static bool check_task(context *ctx, const settings *given, const dataset_shape *shape) {
    const char *objective = setting_text(given, SET_OBJECTIVE), *classes = setting_other(given, "num_class");
    phrase held = shape->class_count ? format_phrase("%zu classes", shape->class_count) : format_phrase("an amount");
    if (objective && ((trees_implied_task(given) == TASK_CLASSIFICATION) != (shape->class_count > 0) ||
                      (starts_with(objective, "binary") && shape->class_count > 2)))
        return fail(ctx, SNUG_BAD_INPUT, "objective=%s does not suit a target that is %s; change it or leave it out",
                    objective, held.text);
    if (objective && (starts_with(objective, "rank") ||
                      is_one_of(objective, "lambdarank|survival:aft|binary:hinge|binary:logitraw")))
        return fail(ctx, SNUG_BAD_INPUT,
                    "objective=%s gives neither an amount nor probabilities, so snug cannot score it", objective);
    if (classes && !text_equal(classes, format_phrase("%zu", shape->class_count).text) &&
        !(output_width(shape) == 1 && is_one_of(classes, "0|1")))
        return fail(ctx, SNUG_BAD_INPUT, "num_class=%s, but the target is %s; leave it out", classes, held.text);
    return true;
}

const learner *trees_choose(context *ctx, const settings *given, const dataset_shape *shape, phrase *reason) {
    *reason = (phrase){{0}};
    if (!check_task(ctx, given, shape))
        return NULL;
    if (setting_is(given, SET_MODEL, "lightgbm"))
        return &lightgbm_learner;
    if (!xgboost_check_settings(ctx, given, shape))
        return NULL;
    if (setting_is(given, SET_MODEL, "xgboost"))
        return &xgboost_learner;
    phrase lacking;
    if (builtin_lacks(given, shape, &lacking))
        *reason = format_phrase("the built-in engine lacks %s", lacking.text);
    else if (xgboost_device_is_named(given))
        *reason = format_phrase("the built-in engine runs only on the CPU");
    return reason->text[0] ? &xgboost_learner : &builtin_learner;
}
