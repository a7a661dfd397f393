/* Which columns of new rows are spread otherwise than those of the training rows. */
#ifndef SNUG_INSPECTION_DRIFT_H
#define SNUG_INSPECTION_DRIFT_H

#include "features/profile.h"

typedef struct column_drift {
    const char *name; /* borrowed from the profile */
    double psi;       /* the population stability index, over the profile's bins, its other values and missing ones */
    bool has_drifted; /* that is at least 0.1, and more than chance would give, by a chi-squared test */
    phrase change;    /* the plainest difference, in words */
} column_drift;

/* A column's new rows, as they come. Zeroed but for `trained`, it has none. */
typedef struct drift_tally {
    const column_profile *trained;
    column_profile counted; /* every row, in the bins of `trained` */
    double *sample;         /* of up to PROFILE_ROWS numbers or dates, to describe their range by */
} drift_tally;

/* Adds those rows of a column, which has the profile's type. */
bool drift_tally_add(context *ctx, drift_tally *tally, const column *column, row_set rows);
/* Compares the rows with the profile. There is at least one. */
bool drift_tally_measure(context *ctx, const drift_tally *tally, column_drift *out);
/* Releases the sample. */
void drift_tally_free(drift_tally *tally);

/* For qsort: those that have drifted first, and then by their index, the largest first. */
int compare_drifts(const void *left, const void *right);

#endif
