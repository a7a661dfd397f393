#include "trees/class_weights.h"

#include <math.h>

static const double LEAST_PROBABILITY = 1e-15;

loss_sum sum_weighted_log_loss(const dataset *truth, const float *probabilities, const double *positive_weights) {
    const size_t outputs = output_width(&truth->shape), first_class = outputs == 1;
    double loss = 0, total_weight = 0;
    for (size_t row = 0; row < truth->shape.rows; row++) {
        for (size_t i = 0; i < outputs; i++) {
            const bool positive = (size_t)truth->labels[row] == first_class + i;
            const double probability = probabilities[row * outputs + i];
            const double weight = row_weight(truth, row) * (positive ? positive_weights[i] : 1);
            loss -= weight * log(fmax(positive ? probability : 1 - probability, LEAST_PROBABILITY));
            total_weight += weight;
        }
    }
    return (loss_sum){.loss = loss, .weight = total_weight};
}

measurement weighted_log_loss_of(const dataset_shape *shape, loss_sum total) {
    if (output_width(shape) > 1)
        return (measurement){.metric = "one-vs-rest logloss", .value = total.loss / total.weight};
    return (measurement){.metric = "weighted logloss", .value = total.loss / total.weight};
}

measurement measure_weighted_log_loss(const dataset *truth, const float *probabilities,
                                      const double *positive_weights) {
    return weighted_log_loss_of(&truth->shape, sum_weighted_log_loss(truth, probabilities, positive_weights));
}
