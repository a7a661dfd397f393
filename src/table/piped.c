#include "table/piped.h"

#include "base/files.h"
#include "base/memory.h"
#include "table/disk_failure.h"

#include <sys/stat.h>

bool path_is_pipe(const char *path) {
    struct stat status;
    return text_equal(path, "-") || (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

const char *path_display_name(const char *path) {
    return text_equal(path, "-") ? "standard input" : path;
}

typedef struct keeper {
    buffer *held;
    size_t most_bytes;
    spill_file *spill;
    spill_array spilled;
} keeper;

static bool spill_bytes(context *ctx, keeper *keeper, slice bytes) {
    buffer *held = keeper->held;
    TRY(spill_begin(ctx, keeper->spill, 0));
    TRY(spill_array_append(ctx, &keeper->spilled, held->bytes, held->length, 1));
    buffer_free(held);
    return spill_array_append(ctx, &keeper->spilled, bytes.bytes, bytes.length, 1);
}

/* Brings back what went to disk, and keeps all that follows in memory. */
static bool stop_spilling(context *ctx, keeper *keeper) {
    size_t offset = keeper->spilled.offset + BLOCK_HEADER_BYTES;
    char *room = buffer_room(keeper->held, keeper->spilled.bytes);
    TRY(room);
    TRY(scratch_file_read(ctx, &keeper->spill->file, &offset, room, keeper->spilled.bytes));
    keeper->held->length += keeper->spilled.bytes;
    keeper->spilled = (spill_array){0};
    keeper->most_bytes = SIZE_MAX;
    spill_end(ctx, keeper->spill);
    return true;
}

static bool keep_bytes(context *ctx, void *user, slice bytes) {
    keeper *keeper = user;
    buffer *held = keeper->held;
    if (keeper->spilled.bytes > 0 || held->length + bytes.length > keeper->most_bytes) {
        if (spill_bytes(ctx, keeper, bytes))
            return true;
        TRY(survive_disk_failure(ctx));
        TRY(stop_spilling(ctx, keeper));
    }
    buffer_add(held, bytes.bytes, bytes.length);
    return buffer_ok(held);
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
