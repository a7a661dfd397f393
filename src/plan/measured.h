/* The plan of a net that another library runs, from the needs that its caller has measured. The device, precision,
 * budget and split are chosen by the functions that choose them for snug's own nets. */
#ifndef SNUG_PLAN_MEASURED_H
#define SNUG_PLAN_MEASURED_H

#include "plan/plan.h"

typedef struct measured_plan {
    const snug_needs *needs; /* borrowed */
    placement place;
    size_t budget_bytes;
    phrase budget_reason;
    size_t threads, loader_workers;
    phrase loader_reason;

    batch_split split; /* zeroed until measured_split */
    phrase split_reason, recompute_reason;
} measured_plan;

/* Gives the net its precision, budget and loader on the device chosen. */
measured_plan measured_place(const snug_needs *needs, const settings *settings, const allowance *allowance,
                             const device_choice *device);

/* Chooses the split. Fails with SNUG_DOES_NOT_FIT if none fits. */
bool measured_split(context *ctx, const settings *settings, measured_plan *plan);

/* A split that needs less. False if there is none. */
bool measured_shrink(const snug_needs *needs, batch_split *split);

/* The most that a step takes: weights, gradients, optimiser and activations. */
size_t measured_bytes(const snug_needs *needs, batch_split split);

/* Adds the plan's keys to `object`, with its reasons if it has a split. */
bool measured_to_json(context *ctx, const measured_plan *plan, json_t *object);

#endif
