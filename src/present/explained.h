/* What `snug explain` found: its table, its JSON and summary, and its report. */
#ifndef SNUG_PRESENT_EXPLAINED_H
#define SNUG_PRESENT_EXPLAINED_H

#include "inspection/explanation.h"
#include "present/presentation.h"
#include "present/report.h"
#include "table/csv_writer.h"

typedef struct column_effect {
    size_t column;
    double size; /* the mean of its absolute parts */
} column_effect;

typedef struct explained_run {
    /* Borrowed. */
    const char *run, *out, *report_path; /* as the user named them; any may be NULL */
    const text_list *kept;               /* columns of `rows`, which are stored as text, to copy to the table */
    const pipeline *pipeline;
    const table *rows;
    const explanation *explanation;
    const prediction_notes *notes;

    /* From the next two functions. */
    text_list headings;     /* of the explanation's values, and then of the kept columns; no two are the same */
    column_effect *effects; /* [columns], the largest first */
    text_list methods;      /* sentences on how the parts were found */
    phrase total;           /* what a row's parts sum to */
} explained_run;

/* Once the first block is explained: lists the headings, and gives notice of a column that is renamed. */
bool explained_run_begin(context *ctx, explained_run *explained);
/* After the last block: fills in the rest, and gives notice of any approximation. */
bool explained_run_finish(context *ctx, explained_run *explained);
/* Releases what those made. */
void explained_run_free(explained_run *explained);

/* The summary stays empty unless the table goes to a file. */
bool present_explained(context *ctx, const explained_run *explained, presentation out);
/* Writes the table's header. */
bool explained_header_write(csv_writer *csv, const explained_run *explained);
/* Writes the latest block's rows. */
bool explained_block_write(csv_writer *csv, const explained_run *explained);
/* Appends the whole page. The explanation has its shown rows. */
bool explained_report_write(buffer *page, const explained_run *explained);

#endif
