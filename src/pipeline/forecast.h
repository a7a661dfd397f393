/* Predicting under --time: new rows join the run's history, and get their features from it. */
#ifndef SNUG_PIPELINE_FORECAST_H
#define SNUG_PIPELINE_FORECAST_H

#include "pipeline/notes.h"
#include "pipeline/pipeline.h"

typedef struct forecast_request {
    const pipeline *pipeline;
    const table *history;                /* typed */
    const table *rows;                   /* to predict */
    const sample_source *images;         /* one for each of `rows`; or NULL */
    const struct embeddings *embeddings; /* likewise */
    const device_options *device;
    const prediction_observer *observer; /* or NULL */
    quantile_output quantiles;           /* see prediction_input */
} forecast_request;

/* Writes [rows, output_width] predictions, each by its entity's own model, or else by the pooled members, or else by
 * the baseline. Adds to `notes`, which has its object of unseen categories. */
bool forecast_rows(context *ctx, const forecast_request *request, float *out, prediction_notes *notes);

#endif
