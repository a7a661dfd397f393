/* What a check's measurements mean. */
#ifndef SNUG_JOBS_CHECK_SUMMARY_H
#define SNUG_JOBS_CHECK_SUMMARY_H

#include "jobs/session.h"

/* Adds "advice" to the result. `chosen` is what `detect` would select. */
bool check_advise(session *now, const device_choice *chosen);
bool check_summarise(buffer *out, const json_t *result);

#endif
