/* What a model learns in place of an amount that drifts. `last` is the entity's latest known target. */
#ifndef SNUG_FEATURES_HISTORY_TRANSFORM_H
#define SNUG_FEATURES_HISTORY_TRANSFORM_H

#include "features/history/timeline.h"

typedef enum target_transform {
    TRANSFORM_NONE,
    TRANSFORM_DIFF,
    TRANSFORM_LOG,
    TRANSFORM_LOG_RETURN,
    TRANSFORM_COUNT
} target_transform;

const char *transform_name(target_transform transform);
/* TRANSFORM_COUNT for any other name. */
target_transform transform_named(const char *name);

static inline bool is_relative(target_transform transform) {
    return transform == TRANSFORM_DIFF || transform == TRANSFORM_LOG_RETURN;
}

/* NaN where it is undefined. A log return is in percent, which keeps small ones above a tree's least gain. */
double transform_apply(target_transform transform, double value, double last);
double transform_undo(target_transform transform, double learnt, double last);

/* Judges from the targets known before `cut_time` alone whether the amount drifts. */
bool transform_choose(context *ctx, const timeline *line, const column *goal, double cut_time, size_t label_delay,
                      target_transform *out);

#endif
