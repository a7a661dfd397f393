#include "table/disk_failure.h"

#include <string.h>

bool disk_is_at_fault(const context *ctx) {
    const int status = atomic_load(&ctx->status);
    if (status == SNUG_BAD_INPUT)
        return strstr(ctx->message, "a table on disk needs") != NULL;
    return (status == SNUG_FAILED || status == SNUG_DOES_NOT_FIT) && strstr(ctx->message, "--spill-dir") != NULL;
}

void notice_held_instead(context *ctx, const char *failure) {
    const int cause_length = (int)strcspn(failure, ";");
    notice(ctx, "the table stays in memory, as it could not go to disk (%.*s)", cause_length, failure);
}

bool survive_disk_failure(context *ctx) {
    if (!disk_is_at_fault(ctx))
        return false;
    notice_held_instead(ctx, ctx->message);
    forget_failure(ctx);
    return true;
}
