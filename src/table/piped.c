#include "table/piped.h"

#include "base/files.h"

#include <sys/stat.h>

bool path_is_pipe(const char *path) {
    struct stat status;
    return text_equal(path, "-") || (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

typedef struct keeper {
    buffer *held;
    size_t most_bytes;
    spill_file *spill;
    spill_array spilled;
} keeper;

static bool keep_bytes(context *ctx, void *user, slice bytes) {
    keeper *keeper = user;
    buffer *held = keeper->held;
    if (keeper->spilled.bytes == 0 && held->length + bytes.length <= keeper->most_bytes) {
        buffer_add(held, bytes.bytes, bytes.length);
        return buffer_ok(held);
    }
    TRY(spill_begin(ctx, keeper->spill, 0));
    TRY(spill_array_append(ctx, &keeper->spilled, held->bytes, held->length, 1));
    buffer_free(held);
    return spill_array_append(ctx, &keeper->spilled, bytes.bytes, bytes.length, 1);
}

bool pipe_read(context *ctx, const char *path, size_t most_bytes, spill_file *spill, buffer *out) {
    *out = (buffer){.ctx = ctx};
    keeper keeper = {.held = out, .most_bytes = most_bytes, .spill = spill};
    buffer latest = {.ctx = ctx, .sink = keep_bytes, .sink_user = &keeper};
    const bool ok = read_file(ctx, path, &latest);
    buffer_free(&latest);
    if (!ok || keeper.spilled.bytes == 0)
        return ok;
    out->length = keeper.spilled.bytes;
    return spill_array_finish(ctx, &keeper.spilled, &out->bytes);
}
