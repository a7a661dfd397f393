/* What a fit of the built-in engine takes: with its rows held in memory, or if those do not fit, in pages. */
#ifndef SNUG_TREES_BUILTIN_NEEDS_H
#define SNUG_TREES_BUILTIN_NEEDS_H

#include "model/learner.h"

#define BUILTIN_ENGINE "builtin"

/* The learner's `needs`. */
bool builtin_needs(context *ctx, const settings *settings, const job_size *size, learner_needs *out);

/* What a fit's plan gives to its rows, on all of its threads. */
size_t builtin_room_bytes(const fit_request *request);
/* What that leaves for growers and their gradients, if one rank holds all of the rows in memory. */
size_t builtin_growing_room_bytes(const fit_request *request);

#endif
