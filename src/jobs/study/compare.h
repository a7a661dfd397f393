/* A grid of experiments, each run with several seeds. Task e × seeds + s is experiment e with seed s. */
#ifndef SNUG_JOBS_STUDY_COMPARE_H
#define SNUG_JOBS_STUDY_COMPARE_H

#include "jobs/study/study.h"

#define EXPERIMENTS_FILE "experiments.csv"

/* An array of changes, one for each distinct mix of the values in --vary; or NULL. */
json_t *grid_lay_out(context *ctx, const settings *given);

/* The result's "experiments", the best first, and "ran_on". */
bool compare_rank(const study *work, const json_t *grid);

bool compare_write_runs(const study *work, const json_t *grid, run_writer *run);
bool compare_report(const study *work, buffer *page);
void summarise_comparison(buffer *out, const json_t *result);

#endif
