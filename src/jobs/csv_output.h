/* A job's CSV, sent to the file in --out or else to the caller's callback. */
#ifndef SNUG_JOBS_CSV_OUTPUT_H
#define SNUG_JOBS_CSV_OUTPUT_H

#include "base/files.h"
#include "jobs/session.h"

typedef struct csv_output {
    session *now;
    bool to_file, row_started;
    atomic_file file;
    buffer pending;
} csv_output;

/* After success, csv_close must follow. */
bool csv_open(session *now, csv_output *out);
void csv_text(csv_output *csv, slice text);
void csv_float(csv_output *csv, float value);
bool csv_end_row(csv_output *csv);
/* A file appears only if everything has succeeded. */
bool csv_close(csv_output *csv);

#endif
