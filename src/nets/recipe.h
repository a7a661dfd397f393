/* How a net is trained, from the settings. None of it depends on the machine. */
#ifndef SNUG_NETS_RECIPE_H
#define SNUG_NETS_RECIPE_H

#include "device/ops.h"
#include "features/dataset.h"
#include "model/task.h"
#include "settings/settings.h"

typedef struct recipe {
    op loss, update; /* as graph_lower and graph_lower_step take them */
    const char *loss_name;
    double learning_rate, warmup; /* `warmup` is a share of all the steps */
    bool cosine, augments, freezes;
    uint64_t seed;
} recipe;

/* Checks the settings that say how a net trains, and fills in their defaults. */
bool recipe_read(context *ctx, const settings *settings, const dataset_shape *shape, recipe *out);

/* For `step`, from 0, of `steps`. */
double recipe_learning_rate(const recipe *recipe, size_t step, size_t steps);

/* Gives notice of settings that belong to another loss or optimiser. */
void recipe_mention_unused(context *ctx, const settings *settings, const recipe *recipe);

/* Puts in `values` the loss and the optimiser's settings as they take effect, defaults included. */
bool recipe_add_defaults(context *ctx, const settings *settings, task_spec task, json_t *values);

#endif
