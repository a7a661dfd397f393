/* Settings under which other tools suit this machine and keep to its limits. */
#ifndef SNUG_JOBS_ADVICE_H
#define SNUG_JOBS_ADVICE_H

#include "jobs/session.h"

/* {"torch", "xgboost", "lightgbm"}, for the device chosen. */
json_t *advise_tools(const session *now, const device_choice *chosen);

/* Shell exports, safe to eval. */
void advise_environment(const session *now, const device_choice *chosen, buffer *out);

/* Writes gpu_config.json and set_gpu_env.sh, from the result. */
bool advice_write(const session *now, const device_choice *chosen, const char *folder);

#endif
