/* A table that cannot go to disk may still fit in memory. */
#ifndef SNUG_TABLE_DISK_FAILURE_H
#define SNUG_TABLE_DISK_FAILURE_H

#include "base/context.h"

/* Whether the recorded failure is one that a table in memory would not meet. A --spill-dir that cannot be opened is
 * the user's mistake, and does not count. */
bool disk_is_at_fault(const context *ctx);

/* Says that the table stays in memory, given the message of such a failure. */
void notice_held_instead(context *ctx, const char *failure);

/* If the disk is at fault: gives that notice, forgets the failure, and yields true. */
bool survive_disk_failure(context *ctx);

#endif
