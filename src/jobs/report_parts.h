/* The sections that every job's report.html may have. */
#ifndef SNUG_JOBS_REPORT_PARTS_H
#define SNUG_JOBS_REPORT_PARTS_H

#include "jobs/training.h"

/* `rows` says which were scored. */
void report_scores(buffer *page, const json_t *result, const char *rows);
void report_plan(buffer *page, const json_t *result);
void report_importance(buffer *page, const json_t *result);
/* Residuals, or a confusion matrix. */
void report_errors(buffer *page, const scored_rows *scored, const text_list *classes);
void report_columns(buffer *page, const json_t *result);

#endif
