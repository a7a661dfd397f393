/* A run, loaded to predict with. */
#ifndef SNUG_JOBS_SAVED_RUN_H
#define SNUG_JOBS_SAVED_RUN_H

#include "features/history/recipe.h"
#include "features/images.h"
#include "features/schema.h"
#include "model/learner.h"

typedef struct saved_run {
    const char *folder;
    device_options where; /* its models predict */
    json_t *description;  /* run.json */
    target goal;
    schema map;
    const learner *engine;
    void *model;           /* NULL, with no schema, if its only models are its entities' own */
    history_recipe recipe; /* without a description unless it was trained under --time */
    /* For reading new rows as the training table was read. */
    text_list source_columns, source_types, unneeded_columns, feature_names, spelt_columns, missing_words;
    const char *image_column; /* or NULL */
    size_t image_size;
    image_set images;           /* of the rows to predict */
    text_list category_columns; /* of its history */
} saved_run;

/* Free `out` even after a failure. */
bool saved_run_load(context *ctx, const char *folder, const char *kernels, saved_run *out);
void saved_run_free(saved_run *run);

/* Fills in what `source` leaves open with how the run read its own table, and holds `kept` columns as words. `source`
 * then points into the run. */
bool saved_run_complete_source(context *ctx, saved_run *run, const text_list *kept, table_source *source);

static inline bool saved_run_reads_samples(const saved_run *run) {
    return run->image_column || run->recipe.window;
}

#endif
