/* Keeps a job's output from spoiling what the job reads. */
#ifndef SNUG_JOBS_OVERWRITING_H
#define SNUG_JOBS_OVERWRITING_H

#include "jobs/session.h"
#include "pipeline/pipeline.h"

/* Fails if that setting names one of the inputs. Warns if it is --out and would add a table to a folder of them. */
bool refuse_overwriting_inputs(const session *session, setting_id id, const text_list *inputs);
/* The same, and fails too if it names a file of the run. */
bool refuse_overwriting_run(const session *session, setting_id id, const text_list *inputs, const pipeline *pipeline);

#endif
