#include "trees/builtin/options.h"

#include "trees/parameters.h"
#include "trees/trees.h"

const metric *choose_metric(const settings *settings, task_spec task) {
    const char *name = setting_text(settings, SET_EVAL_METRIC);
    if (!name)
        return metric_default(task);
    const metric *named = metric_named(text_equal(name, "mlogloss") ? "logloss" : name);
    return named && named->stops_early && metric_applies(named, task, false) ? named : NULL;
}

bool builtin_lacks(const settings *settings, const dataset_shape *shape, phrase *what) {
    const char *objective = xgboost_objective(settings, shape);
    size_t depth = setting_size(settings, SET_MAX_DEPTH);
    *what = (phrase){{0}};
    for (size_t i = 0; i < settings->other_count; i++)
        if (xgboost_passes_on(settings->others[i]))
            *what = format_phrase("%s=%s", settings->others[i]->name, settings->others[i]->value);
    if (!text_equal(objective, objective_of_shape(shape)->xgboost_name))
        *what = format_phrase("objective=%s", objective);
    if (!choose_metric(settings, task_of_shape(shape)))
        *what = format_phrase("eval_metric=%s", setting_text(settings, SET_EVAL_METRIC));
    if (depth == 0 || depth > DEEPEST_TREE)
        *what = format_phrase("max_depth=%zu", depth);
    if (setting_size(settings, SET_MAX_BIN) > MOST_BINS)
        *what = format_phrase("max_bin above %d", MOST_BINS);
    return what->text[0] != '\0';
}

tree_settings read_tree_settings(const settings *settings, const dataset_shape *shape, bool paged, bool shared) {
    const double most_weight = fmax(1, setting_number(settings, SET_SCALE_POS_WEIGHT));
    const double random_cut_share =
        setting_on(settings, SET_EXTRA_TREES) ? 1 : setting_number(settings, SET_EXTRA_TREES_SHARE);
    return (tree_settings){.max_depth = setting_size(settings, SET_MAX_DEPTH),
                           .max_cat_to_onehot = setting_size(settings, SET_MAX_CAT_TO_ONEHOT),
                           .max_cat_threshold = setting_size(settings, SET_MAX_CAT_THRESHOLD),
                           .learning_rate = setting_number(settings, SET_LEARNING_RATE),
                           .min_child_weight = setting_number(settings, SET_MIN_CHILD_WEIGHT),
                           .lambda = setting_number(settings, SET_REG_LAMBDA),
                           .alpha = setting_number(settings, SET_REG_ALPHA),
                           .gamma = setting_number(settings, SET_GAMMA),
                           .row_share = setting_number(settings, SET_SUBSAMPLE),
                           .feature_shares = {setting_number(settings, SET_COLSAMPLE_BYTREE),
                                              setting_number(settings, SET_COLSAMPLE_BYLEVEL),
                                              setting_number(settings, SET_COLSAMPLE_BYNODE)},
                           .seed = setting_size(settings, SET_RANDOM_STATE),
                           .cat_smooth = setting_number(settings, SET_CAT_SMOOTH),
                           .random_cut_share = random_cut_share,
                           .screened = is_small_table(shape) && !paged && !shared,
                           .paged = paged,
                           .most_hessian = shape->weighted ? 0 : objective_of_shape(shape)->most_hessian * most_weight};
}
