/* The sections that every job's report.html may have. */
#ifndef SNUG_JOBS_REPORT_PARTS_H
#define SNUG_JOBS_REPORT_PARTS_H

#include "jobs/training.h"

enum { MOST_TABLE_ROWS = 2000, SHOWN_METRICS = 3 };

/* The scores that tables and charts have room for. */
const char *const *shown_metrics(const json_t *result);
/* The result's key for the naive forecast with the lower loss, and that in words. */
const char *harder_rival(const json_t *result);
const char *rival_name(const char *rival);

/* A row for each of `groups`: the values of up to four `keys`, under `headings`, and then each score beside the
 * rival's. */
void report_score_table(buffer *page, const json_t *result, const json_t *groups, const char *const *keys,
                        const char *const *headings, size_t count);
void report_entities(buffer *page, const json_t *result, const json_t *entity_scores);

/* `rows` says which were scored. */
void report_scores(buffer *page, const json_t *result, const char *rows);
void report_plan(buffer *page, const json_t *result);
void report_importance(buffer *page, const json_t *result);
/* Residuals, or a confusion matrix. */
void report_errors(buffer *page, const scored_rows *scored, const text_list *classes);
void report_columns(buffer *page, const json_t *result);

#endif
