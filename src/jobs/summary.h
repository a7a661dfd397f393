/* Results in words, made from the same JSON that --json prints. */
#ifndef SNUG_JOBS_SUMMARY_H
#define SNUG_JOBS_SUMMARY_H

#include "base/json.h"

void summarise_plan(buffer *out, const json_t *result);
void summarise_training(buffer *out, const json_t *result);

/* Their parts. */
void summarise_data(buffer *out, const json_t *result);
void summarise_columns(buffer *out, const json_t *result);
void summarise_features(buffer *out, const json_t *result);
void summarise_reasons(buffer *out, const json_t *result);
void summarise_importance(buffer *out, const json_t *result);
void summarise_scores(buffer *out, const json_t *result);
void summarise_model(buffer *out, const json_t *result); /* its size, importance and scores */
void summarise_costs(buffer *out, const json_t *result);

/* One line under a heading, which is "" for the lines after its first. */
PRINTF_LIKE(3) void summary_line(buffer *out, const char *heading, const char *format, ...);

/* What a model's scores may stand beside. */
typedef struct rival_column {
    const char *key, *heading;
} rival_column;

extern const rival_column rivals[3];

/* Pieces that the report shares. */
phrase summary_of_target(const json_t *result);
phrase summary_of_scored_rows(const json_t *result);
phrase summary_of_column(const json_t *column);
const char *summary_of_baseline(const json_t *result);
/* How the model compares with the baseline. Without --time, it is empty unless the model is no better. */
phrase summary_of_verdict(const json_t *result);
/* What the images add to the columns alone. */
phrase summary_of_images(const json_t *result);

#endif
