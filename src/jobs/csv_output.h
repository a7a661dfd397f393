/* A job's CSV, sent to a file of its run, to the file in --out, or else to the caller's callback. */
#ifndef SNUG_JOBS_CSV_OUTPUT_H
#define SNUG_JOBS_CSV_OUTPUT_H

#include "base/files.h"
#include "jobs/session.h"
#include "runs/run_folder.h"

typedef struct csv_output {
    context *ctx;
    const session *now; /* NULL for a run's file */
    run_writer *run;
    bool to_file, row_started;
    bool verbatim; /* snug reads it back, so no cell is marked as text */
    atomic_file file;
    buffer pending;
} csv_output;

/* After success, csv_close must follow. */
bool csv_open(const session *now, csv_output *out);
bool csv_open_in_run(context *ctx, run_writer *run, const char *name, csv_output *out);
/* A cell that a spreadsheet would run as a formula gains a leading apostrophe. */
void csv_text(csv_output *csv, slice text);
void csv_words(csv_output *csv, const char *words); /* a cell for each of these, which `|` parts */
/* With enough digits to read back the same. NaN is an empty cell. */
void csv_float(csv_output *csv, float value);
void csv_number(csv_output *csv, double value);
/* From one row's predictions: its amount or likeliest class; each class's probability; and the header for those. */
void csv_prediction(csv_output *csv, const text_list *classes, const float *values);
void csv_shares(csv_output *csv, const text_list *classes, const float *values);
void csv_share_names(csv_output *csv, const text_list *classes);
bool csv_end_row(csv_output *csv);
/* A file appears only if everything has succeeded. */
bool csv_close(csv_output *csv);

#endif
