/* What makes two trainings the same experiment: the data's values, and every setting but those of the hardware. */
#ifndef SNUG_JOBS_IDENTITY_H
#define SNUG_JOBS_IDENTITY_H

#include "jobs/problem.h"

/* {"settings": {name: value}, "columns": {name: hash}, "recipe"}. A hash changes with any value, and not with its
 * spelling. */
json_t *identity_of(const session *now, const problem *task);

/* One hash for all of the columns. */
phrase identity_fingerprint(json_t *identity);

/* Fails, naming the first difference, unless they are the same. */
bool identity_check(const session *now, json_t *saved, json_t *current, const char *folder);

#endif
