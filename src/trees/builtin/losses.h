/* The metric that a fit follows from round to round, summed a stripe at a time on any threads and ranks. */
#ifndef SNUG_TREES_BUILTIN_LOSSES_H
#define SNUG_TREES_BUILTIN_LOSSES_H

#include "model/learner.h"
#include "model/metrics.h"
#include "trees/builtin/share.h"
#include "trees/class_weights.h"

typedef struct loss_request {
    const metric *metric;   /* one that `stops_early` */
    double positive_weight; /* unless it is 1, log loss counts the second of two classes for that much more */
    const dataset *truth;   /* of every rank's rows */
    const share *share;
    /* The predictions for this rank's `own`th stripe, [rows, output_width]; or NULL after a failure. */
    const float *(*predictions)(const void *user, size_t own, size_t worker);
    const void *user;
} loss_request;

/* Collective: measures the metric over all of the rows. */
bool loss_measure(context *ctx, const loss_request *request, measurement *out);

#endif
