/* The scaling of a net's inputs and target. */
#ifndef SNUG_NETS_SCALING_H
#define SNUG_NETS_SCALING_H

#include "features/dataset.h"
#include "nets/graph.h"

/* Of the numeric ones, each of which gets a flag. Here and below, the rows may be deferred. */
bool count_features_with_missing(context *ctx, const dataset *train, size_t *out);
/* Fills the graph's constants from the training rows. */
bool fit_scaling(context *ctx, const graph *net, const dataset *train, float *constants);

/* `table` is the graph's `sample_table`. */
bool fit_sample_scaling(context *ctx, const dataset *train, float *table);

#endif
