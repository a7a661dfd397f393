/* Running another program to its end. */
#ifndef SNUG_BASE_CHILD_H
#define SNUG_BASE_CHILD_H

#include "base/buffer.h"

/* Runs `words`, which end with NULL, with no shell and no input, and appends all that it prints to `out`. It is ended
 * if the user asks to stop. False, with no failure recorded, if it cannot be started. */
bool child_run(context *ctx, const char *const *words, buffer *out);

#endif
