/* Every family of models. This is the one place that knows them by name. */
#ifndef SNUG_JOBS_MODELS_H
#define SNUG_JOBS_MODELS_H

#include "model/learner.h"

const model_family *family_named(const char *model);

static inline const model_family *family_of(const settings *given) {
    return family_named(setting_text(given, SET_MODEL));
}

/* The engine that a run names, or NULL. */
const learner *engine_named(const char *engine);

static inline model_input input_of_model(const settings *given) {
    return family_of(given)->input ? family_of(given)->input(given) : INPUT_ROWS;
}

#endif
