/* What a search prints and saves. */
#ifndef SNUG_JOBS_STUDY_TUNE_H
#define SNUG_JOBS_STUDY_TUNE_H

#include "jobs/study/space.h"
#include "jobs/study/study.h"

#define BEST_FILE "best.yaml"
#define TRIALS_FILE "trials.csv"

typedef struct search {
    study work;
    search_space space;
    size_t best; /* trial */
} search;

/* A trial's place in the order of merit. */
typedef struct standing {
    size_t trial;
    int state; /* 0 scored, 1 pruned, 2 failed */
    double loss;
} standing;

/* [trials that have run], the best first; or NULL. */
standing *tune_standings(const search *tuning);

/* The rest are called with the best trial's settings in the session. */
/* The result's "trials", "pruned", "failed", "space", "best", "untuned" and "effects". */
bool tune_describe(const search *tuning);
bool tune_write_files(const search *tuning, run_writer *run);
bool tune_report(const search *tuning, const training *best, buffer *page);
void summarise_tuning(buffer *out, const json_t *result);

#endif
