/* What the built-in engine makes of a job's settings. */
#ifndef SNUG_TREES_BUILTIN_OPTIONS_H
#define SNUG_TREES_BUILTIN_OPTIONS_H

#include "model/metrics.h"
#include "settings/settings.h"
#include "trees/builtin/grower.h"

/* The metric that early stopping follows, or NULL if eval_metric names one that only the XGBoost library has. */
const metric *choose_metric(const settings *settings, task_spec task);

/* The trees' settings, for rows that are held or `paged`, by one process or a `shared` rank. */
tree_settings read_tree_settings(const settings *settings, const dataset_shape *shape, bool paged, bool shared);

#endif
