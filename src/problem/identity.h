/* What makes two trainings the same experiment: the data's values, and every setting but those of the hardware. */
#ifndef SNUG_PROBLEM_IDENTITY_H
#define SNUG_PROBLEM_IDENTITY_H

#include "base/state_stream.h"
#include "problem/problem.h"
#include "runs/run_folder.h"

/* The format version by whose rules the table was read. Only rank 0 can know that of a run that it resumes. */
#define IDENTITY_RULES_KEY "rules"

/* {"settings": {name: value}, "columns": {name: hash}, "recipe"}. A hash changes with any value, and not with its
 * spelling. */
json_t *identity_of(context *ctx, const settings *settings, const char *job_name, const problem *problem,
                    const struct neighbours *neighbours);

/* One hash for all of the columns. */
phrase identity_fingerprint(json_t *identity);

/* Fails, naming the first difference, unless they are the same. */
bool identity_check(context *ctx, const settings *settings, json_t *saved, json_t *current, const char *folder);

/* Whether the run was begun by a snug of format version 1, and so must go on under that one's rules. A file that cannot
 * be read is left for the job to refuse. */
bool began_under_version_1(context *ctx, const run_writer *run);

/* Whether the run was begun with history features that knew no calendar, and so must go on with those. */
bool began_before_seasons(context *ctx, const run_writer *run);

/* Whether the run was begun as a single fit, and so must go on as one, whatever the default is now. */
bool began_without_bags(context *ctx, const run_writer *run);

/* Opens a checkpoint, and reads the header that it starts with; NULL on failure. Close the stream even so. */
json_t *checkpoint_read_header(context *ctx, const char *path, state_stream *stream);

#endif
