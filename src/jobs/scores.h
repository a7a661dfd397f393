/* A model's scores beside its naive rivals', over all the rows and for each entity. */
#ifndef SNUG_JOBS_SCORES_H
#define SNUG_JOBS_SCORES_H

#include "features/history/history.h"
#include "runs/run_folder.h"

#define ENTITIES_FILE "entities.csv"

/* The rows that were scored, from every fold. */
typedef struct scored_rows {
    dataset truth;                 /* without features */
    float *predictions, *baseline; /* [rows, output_width] */
    float *last;          /* [rows], for an amount under --time: the entity's last target, or else the baseline */
    uint32_t *table_rows; /* [rows], under --time */
} scored_rows;

/* Empty, with room for `most` rows under --time. Free `out` even after a failure. */
bool scored_rows_new(context *ctx, size_t class_count, bool weighted, size_t most, scored_rows *out);
void scored_rows_free(scored_rows *scored);

/* Adds "metrics", "baseline", and with last values, "last_value". `story` is NULL without --time. */
bool scores_add(context *ctx, const history *story, const scored_rows *scored, json_t *into);

/* An array of each scored entity's scores, or NULL. The result gains "entities". */
json_t *scores_by_entity(context *ctx, const history *story, const scored_rows *scored, json_t *result);
bool scores_write_entities(context *ctx, run_writer *run, const json_t *result, const json_t *entity_scores);

#endif
