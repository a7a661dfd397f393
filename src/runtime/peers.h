/* The ranks that share each step of one model's training. */
#ifndef SNUG_RUNTIME_PEERS_H
#define SNUG_RUNTIME_PEERS_H

#include "model/learner.h"
#include "runtime/runtime.h"

/* On rank 0, with the plan active: tells the others that that fit begins, and meets them. */
bool peers_call(context *ctx, runtime *runtime, const plan *plan, size_t fit_index, step_peers *out);

/* On the others, with the plan active, once they have been told. */
bool peers_meet(context *ctx, runtime *runtime, const plan *plan, step_peers *out);

#endif
