/* Predicting with a pipeline, and reading the rows for it. */
#ifndef SNUG_PIPELINE_PREDICT_H
#define SNUG_PIPELINE_PREDICT_H

#include "base/pool.h"
#include "features/embeddings.h"
#include "pipeline/notes.h"
#include "pipeline/pipeline.h"

/* One prediction's own rows. Zeroed, it has none. */
typedef struct prediction_input {
    table rows;
    image_set images;                    /* if the pipeline has an image column */
    embeddings embeddings;               /* in their place, if it has a frozen backbone */
    float *vectors;                      /* of those */
    table history;                       /* if it has rows, they stand in for the pipeline's history */
    const prediction_observer *observer; /* or NULL */
    quantile_output quantiles;           /* unless its values are NULL, the pipeline's bands fill them */
    range part; /* unless it is empty, only these rows are predicted. For a rowwise pipeline, without quantiles */
} prediction_input;

/* Reads the rows, and the headers of their images. `source` comes from input_source_make. Free `out` even after a
 * failure. */
bool prediction_input_read(context *ctx, const pipeline *pipeline, const table_source *source, prediction_input *out);
/* Under a frozen backbone, embeds the images that were read. Predicting needs that. */
bool prediction_input_embed(context *ctx, const pipeline *pipeline, const device_options *device,
                            prediction_input *input);
/* For --next: adds the input's rows, if it has any, to the history, and replaces them with each entity's next `steps`
 * rows, or with 0 the run's horizon. The pipeline is timed, and reads no images. */
bool prediction_input_advance(context *ctx, const pipeline *pipeline, size_t steps, prediction_input *input);
/* Releases the tables and the images. */
void prediction_input_free(prediction_input *input);

/* Writes [rows, output_width] predictions, measured from the target's offset, with the context's threads. It infers the
 * types of the input's columns, and changes nothing in the pipeline. `device` may be NULL, unless its learner has
 * `predict_on`. Free `notes` even after a failure. */
bool pipeline_predict(context *ctx, const pipeline *pipeline, const prediction_input *input,
                      const device_options *device, float *out, prediction_notes *notes);

/* Starts a block's notes from those of the blocks before it, which may be zeroed. Free `out` even after a failure. */
bool prediction_notes_copy(context *ctx, const prediction_notes *notes, prediction_notes *out);
/* As pipeline_predict, for one of an input's blocks. It adds to such notes, whose notices wait. */
bool pipeline_predict_part(context *ctx, const pipeline *pipeline, const prediction_input *input,
                           const device_options *device, float *out, prediction_notes *notes);
/* Gives notice of unseen categories and of blank rows, once every block is predicted. */
void prediction_notes_mention(context *ctx, const prediction_notes *notes);

/* Whether each row's prediction follows from that row alone, so that an input need not be held whole. */
static inline bool pipeline_is_rowwise(const pipeline *pipeline) {
    return !pipeline->timed && !pipeline->input.image_column;
}

#endif
