/* The formulas are XGBoost's, in its precision. */
#include "model/objectives.h"

#include "base/exponential.h"

#include <math.h>
#include <string.h>

static const double LEAST_SHARE = 1e-6;

static inline float weight_of(const dataset *train, size_t row) {
    return train->weights ? train->weights[row] : 1;
}

static inline float floored(float hessian) {
    return hessian > 1e-16F ? hessian : 1e-16F;
}

static float identity(float base_score) {
    return base_score;
}

static void squared_error_gradients(const gradient_request *request, range rows, float *gradients, float *hessians) {
    const dataset *train = request->train;
    for (size_t row = rows.begin; row < rows.end; row++) {
        const float weight = weight_of(train, row);
        gradients[row] = (request->predictions[row] - train->labels[row]) * weight;
        hessians[row] = weight;
    }
}

static float start_at_mean(task_spec task, float positive_weight, double *offsets) {
    (void)task, (void)positive_weight;
    const float mean = (float)offsets[0];
    offsets[0] = 0;
    return mean;
}

static void copy_margins(task_spec task, const float *margins, size_t rows, float *out) {
    if (out != margins)
        memcpy(out, margins, rows * task.output_width * sizeof(float));
}

static void logistic_gradients(const gradient_request *request, range rows, float *gradients, float *hessians) {
    const dataset *train = request->train;
    const float positive_weight = request->positive_weight;
    for (size_t row = rows.begin; row < rows.end; row++) {
        const float predicted = request->predictions[row], label = train->labels[row];
        const float weight = weight_of(train, row) * (label >= 1 ? positive_weight : 1);
        gradients[row] = (predicted - label) * weight;
        hessians[row] = floored(predicted * (1 - predicted)) * weight;
    }
}

static float start_at_positive_share(task_spec task, float positive_weight, double *offsets) {
    (void)task;
    const double positive = offsets[0] * positive_weight, share = positive / (positive + 1 - offsets[0]);
    offsets[0] = 0;
    return (float)fmin(fmax(share, LEAST_SHARE), 1 - LEAST_SHARE);
}

static float logit(float probability) {
    return (float)-log((double)(1 / probability - 1.0F));
}

static void sigmoid_rows(task_spec task, const float *margins, size_t rows, float *out) {
    (void)task;
    for (size_t row = 0; row < rows; row++)
        out[row] = -margins[row];
    exponentiate(out, rows);
    for (size_t row = 0; row < rows; row++)
        out[row] = 1 / (1 + out[row]);
}

static void softmax_gradients(const gradient_request *request, range rows, float *gradients, float *hessians) {
    const dataset *train = request->train;
    const size_t outputs = output_width(&train->shape);
    for (size_t row = rows.begin; row < rows.end; row++) {
        const float predicted = request->predictions[row * outputs + request->output];
        const float label = (float)(train->labels[row] == (float)(int)request->output), weight = weight_of(train, row);
        gradients[row] = (predicted - label) * weight;
        hessians[row] = floored(2 * predicted * (1 - predicted)) * weight;
    }
}

/* The centred logarithms of the classes' shares. They are offsets and no part of the base score, because XGBoost before
 * 3.1 loads only a single number there. */
static float start_at_log_shares(task_spec task, float positive_weight, double *offsets) {
    (void)positive_weight;
    double mean_log = 0;
    for (size_t i = 0; i < task.output_width; i++) {
        offsets[i] = log(offsets[i] + LEAST_SHARE);
        mean_log += offsets[i] / (double)task.output_width;
    }
    for (size_t i = 0; i < task.output_width; i++)
        offsets[i] -= mean_log;
    return 0;
}

static void subtract_largest(const float *margins, size_t count, float *out) {
    float top = margins[0];
    for (size_t i = 1; i < count; i++)
        top = margins[i] > top ? margins[i] : top;
    for (size_t i = 0; i < count; i++)
        out[i] = margins[i] - top;
}

static void divide_by_total(float *values, size_t count) {
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += values[i];
    for (size_t i = 0; i < count; i++)
        values[i] /= (float)total;
}

static void softmax_rows(task_spec task, const float *margins, size_t rows, float *out) {
    const size_t width = task.output_width;
    for (size_t row = 0; row < rows; row++)
        subtract_largest(margins + row * width, width, out + row * width);
    exponentiate(out, rows * width);
    for (size_t row = 0; row < rows; row++)
        divide_by_total(out + row * width, width);
}

static const objective objective_table[] = {
    {.xgboost_name = "reg:squarederror",
     .lightgbm_name = "regression",
     .suits = task_is_regression,
     .identity_link = true,
     .unit_hessian = true,
     .most_hessian = 1,
     .gradients = squared_error_gradients,
     .start = start_at_mean,
     .link = identity,
     .inverse_link = copy_margins},
    {.xgboost_name = "binary:logistic",
     .lightgbm_name = "binary",
     .suits = task_is_binary,
     .most_hessian = 0.25F,
     .gradients = logistic_gradients,
     .start = start_at_positive_share,
     .link = logit,
     .inverse_link = sigmoid_rows},
    {.xgboost_name = "multi:softprob",
     .lightgbm_name = "multiclass",
     .suits = task_is_multiclass,
     .most_hessian = 0.5F,
     .gradients = softmax_gradients,
     .start = start_at_log_shares,
     .link = identity,
     .inverse_link = softmax_rows},
};

const objective *objective_default(task_spec task) {
    size_t at = 0;
    while (at + 1 < COUNT_OF(objective_table) && !objective_table[at].suits(task))
        at++;
    return &objective_table[at];
}
