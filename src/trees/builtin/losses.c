#include "trees/builtin/losses.h"

#include "base/memory.h"

#include <math.h>
#include <stdio.h>

typedef struct loss_work {
    const loss_request *request;
    loss_sum *stripes; /* [every rank's] */
} loss_work;

static bool weighs_classes(const loss_request *request) {
    return request->positive_weight != 1 && request->metric == metric_default(task_of_shape(&request->truth->shape));
}

static inline loss_sum sum_errors(const dataset *truth, const float *predictions, bool squared) {
    loss_sum sum = {0};
    for (size_t row = 0; row < truth->shape.rows; row++) {
        const double error = fabs((double)truth->labels[row] - predictions[row]);
        sum.loss += row_weight(truth, row) * (squared ? error * error : error);
        sum.weight += row_weight(truth, row);
    }
    return sum;
}

static loss_sum sum_losses(const loss_request *request, const dataset *truth, const float *predictions) {
    if (weighs_classes(request))
        return sum_weighted_log_loss(truth, predictions, &request->positive_weight);
    if (truth->shape.class_count == 0)
        return request->metric->is_loss ? sum_errors(truth, predictions, true) : sum_errors(truth, predictions, false);
    loss_sum sum = {0};
    for (size_t row = 0; row < truth->shape.rows; row++) {
        sum.loss += metric_row_loss(truth, predictions, row);
        sum.weight += row_weight(truth, row);
    }
    return sum;
}

static void sum_stripe(void *argument, size_t own, size_t worker) {
    const loss_work *work = argument;
    const loss_request *request = work->request;
    const dataset truth = share_truth(request->share, request->truth, own);
    const float *predictions = request->predictions(request->user, own, worker);
    if (predictions)
        work->stripes[share_stripe(request->share, own)] = sum_losses(request, &truth, predictions);
}

static measurement measurement_of(const loss_request *request, loss_sum total) {
    const dataset_shape *shape = &request->truth->shape;
    if (weighs_classes(request))
        return weighted_log_loss_of(shape, total);
    const double mean = total.loss / total.weight;
    measurement result = {.value = shape->class_count == 0 && request->metric->is_loss ? sqrt(mean) : mean};
    snprintf(result.metric, sizeof result.metric, "%s", request->metric->name);
    return result;
}

bool loss_measure(context *ctx, const loss_request *request, measurement *out) {
    const size_t rows = request->truth->shape.rows, count = divide_up(rows, STRIPE_ROWS);
    loss_work work = {.request = request, .stripes = allocate(ctx, count, sizeof(loss_sum))};
    TRY(work.stripes);
    pool_run_affine(ctx->pool, share_stripes(request->share, rows), sum_stripe, &work);
    share_sum(request->share, work.stripes, count * sizeof(loss_sum));
    loss_sum total = {0};
    for (size_t i = 0; i < count; i++)
        total = (loss_sum){.loss = total.loss + work.stripes[i].loss, .weight = total.weight + work.stripes[i].weight};
    release(work.stripes);
    *out = measurement_of(request, total);
    return succeeded(ctx);
}
