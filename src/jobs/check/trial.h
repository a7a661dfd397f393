/* Short trainings of a net on generated rows, by which devices are compared. */
#ifndef SNUG_JOBS_CHECK_TRIAL_H
#define SNUG_JOBS_CHECK_TRIAL_H

#include "jobs/session.h"

enum { TRIAL_FEATURES = 50, TRIAL_BATCH = 256, AGREEMENT_STEPS = 20, AGREEMENT_SEEDS = 5 };

#define TRIAL_HIDDEN "512,256,128"

/* After AGREEMENT_STEPS, the RMS difference from the CPU's predictions, in standard deviations of the target:
 * the median of AGREEMENT_SEEDS. */
bool trial_difference(session *now, const placement *where, double *difference);

typedef struct trial_speed {
    double rows_a_second;
    size_t largest_batch;
} trial_speed;

bool trial_time(session *now, const placement *where, trial_speed *out);

#endif
