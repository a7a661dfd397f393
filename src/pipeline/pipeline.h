/* The fitted model: everything that prediction needs. It is constant once opened, so threads may share it, each with a
 * context of its own. */
#ifndef SNUG_PIPELINE_PIPELINE_H
#define SNUG_PIPELINE_PIPELINE_H

#include "bands/bands.h"
#include "pipeline/archive.h"
#include "pipeline/input_format.h"
#include "pipeline/member.h"

/* What a run that was trained under --time keeps for forecasting. */
typedef struct saved_history {
    history_recipe recipe;
    table rows;           /* each entity's recent ones, typed; a date is a number of days */
    double *prior;        /* [output_width], for the baseline */
    double trained_until; /* the time of the last row that was fitted */
    double usual_step;    /* the usual time between an entity's rows */
    frequency frequency;  /* with a count of 0 if the run does not give it */
} saved_history;

typedef struct pipeline {
    char *name;          /* its folder, or what stands for its bytes in messages */
    json_t *description; /* run.json */
    void *description_claim;
    task_spec task;
    target target;
    input_format input;

    const learner *learner; /* of the entities' own models, and of the member that a device is chosen by */
    member *members;
    size_t member_count;       /* 1, unless it is an ensemble; or 0 if its only models are its entities' own */
    double temperature;        /* of the members' average; 1 unless it is a blend of classifiers */
    band_model bands;          /* with no levels unless it was trained with --quantiles */
    struct embedder *embedder; /* its frozen backbone; or NULL */

    bool timed;
    saved_history history;
    bool has_entity_models; /* each is loaded when a prediction needs it: from `archive`, or else from the folder */
    struct entity_cache *entity_cache; /* those that have been loaded from `archive`; or NULL */
    archive archive;                   /* empty unless it was opened from bytes */
    const char *description_text;      /* within `archive`; or NULL */
} pipeline;

/* Opens a run. Any per-entity models stay in the folder, which must then outlast the pipeline. Free `out` even after a
 * failure. */
bool pipeline_open(context *ctx, const char *folder, pipeline *out);
/* Appends to an empty buffer all that prediction needs of a run, having checked each file. */
bool pipeline_pack(context *ctx, const char *folder, buffer *out);
/* Takes over the bytes from pipeline_pack, and opens them. Such a pipeline reads no file of the run. `name` stands for
 * it in messages. Free `out` even after a failure. */
bool pipeline_open_bytes(context *ctx, const char *name, buffer bytes, pipeline *out);
/* The file of the member at that index, which ends with a NUL. It lies in the pipeline, or else in `scratch`. */
bool pipeline_model_bytes(context *ctx, const pipeline *pipeline, size_t index, buffer *scratch, slice *out);
/* Releases everything. A zeroed pipeline holds nothing. */
void pipeline_free(pipeline *pipeline);

/* Whether its models read windows or images beside their columns. */
static inline bool pipeline_reads_samples(const pipeline *pipeline) {
    return pipeline->input.image_column || pipeline->history.recipe.window;
}

#endif
