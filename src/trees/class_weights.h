/* The loss of a fit that weights its classes, which is the one that its early stopping must follow. */
#ifndef SNUG_TREES_CLASS_WEIGHTS_H
#define SNUG_TREES_CLASS_WEIGHTS_H

#include "model/learner.h"

/* Some rows' weighted losses, and their weights. */
typedef struct loss_sum {
    double loss, weight;
} loss_sum;

/* The mean log loss of each output's class against the rest, in which that class's rows count for more by its entry in
 * `positive_weights`. That is [output_width], and `probabilities` is [rows, output_width]. */
measurement measure_weighted_log_loss(const dataset *truth, const float *probabilities, const double *positive_weights);

/* The same in two steps, for rows that come in parts: each part's sum, and the measurement from the total of those. */
loss_sum sum_weighted_log_loss(const dataset *truth, const float *probabilities, const double *positive_weights);
measurement weighted_log_loss_of(const dataset_shape *shape, loss_sum total);

#endif
