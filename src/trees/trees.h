/* The engines that train boosted trees, and the choice among them. */
#ifndef SNUG_TREES_TREES_H
#define SNUG_TREES_TREES_H

#include "features/target.h"
#include "model/learner.h"

extern const learner builtin_learner, xgboost_learner, lightgbm_learner;

/* The engine for --model, having checked the settings against the task. `reason` is left empty where the engine's own
 * will do. */
const learner *trees_choose(context *ctx, const settings *given, const dataset_shape *shape, phrase *reason);

/* The engine that a run names, or NULL. */
const learner *trees_engine_named(const char *engine);

/* The task that the `objective` setting implies. */
task_choice trees_implied_task(const settings *given);

/* Whether the settings ask for something that only the XGBoost library has, and if so what. */
bool builtin_lacks(const settings *given, const dataset_shape *shape, phrase *what);

#endif
