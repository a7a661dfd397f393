/* What is to be learnt: the table, its target, the columns on offer, and how the model will be validated. */
#ifndef SNUG_JOBS_PROBLEM_H
#define SNUG_JOBS_PROBLEM_H

#include "features/schema.h"
#include "jobs/session.h"

typedef enum validation_method { VALIDATE_NONE, VALIDATE_FRACTION, VALIDATE_FILE, VALIDATE_FOLDS } validation_method;

/* How long one fit runs. */
typedef struct schedule {
    size_t most_rounds;
    size_t patience; /* 0: run them all, and keep the last */
} schedule;

typedef struct problem {
    table data;
    target goal;
    outcomes known;
    candidates offered;
    text_list insisted;

    schedule timing;
    validation_method method;
    size_t fold_count; /* fits that are scored; 1 unless cross-validating */
    uint8_t *fold_of;  /* [known.usable.count], or NULL if no rows of `data` are held out */
    bool refit;
    table valid_data; /* for VALIDATE_FILE */
    outcomes valid_known;
} problem;

/* `source` says where the table is; the columns' roles come from the settings. Free `out` even after a failure. */
bool problem_load(session *now, table_source source, const char *target_name, problem *out);
void problem_free(problem *task);

/* Reads the --valid file, or deals the rows into folds. */
bool problem_choose_validation(session *now, const table_source *source, problem *task);

#endif
