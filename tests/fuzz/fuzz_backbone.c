/* A backbone's config.json, or its safetensors file. A file that is accepted must load, and must be written in a form
 * that reads back the same. */
#include "support.h"

#include "nets/backbone/embedder.h"

static void try_config(context *ctx, slice text) {
    size_t depth;
    backbone_input first, second;
    buffer written = {.ctx = ctx};
    if (backbone_config_read(ctx, "config.json", text, &depth, &first)) {
        require(backbone_config_write(&written, depth ? depth : 18, &first));
        require(backbone_config_read(ctx, "config.json", buffer_slice(&written), &depth, &second));
        require(second.side == first.side && second.framing.crop == first.framing.crop);
    }
    buffer_free(&written);
}

static void try_weights(context *ctx, slice bytes) {
    backbone first, second = {0};
    embedder frozen = {0};
    buffer written = {.ctx = ctx};
    uint32_t sums[2];
    if (backbone_open_bytes(ctx, "weights", bytes, &first) && backbone_check(ctx, &first, &sums[0])) {
        require(embedder_new(ctx, &first, &frozen));
        require(backbone_write(&first, &written));
        require(backbone_open_bytes(ctx, "copy", buffer_slice(&written), &second));
        require(backbone_check(ctx, &second, &sums[1]) && sums[0] == sums[1]);
    }
    embedder_free(&frozen);
    backbone_close(&first);
    backbone_close(&second);
    buffer_free(&written);
}

/* A change to the header's length would spoil most files at their first bytes. So where the header has a line end after
 * it, as the seed's has, the length is made to fit. */
static void try_mended_weights(context *ctx, slice input) {
    char *bytes = copy_bytes(ctx, input.bytes, input.length);
    uint64_t length;
    require(bytes);
    const char *end =
        input.length > sizeof length ? memchr(bytes + sizeof length, '\n', input.length - sizeof length) : NULL;
    if (end) {
        length = (uint64_t)(end + 1 - bytes) - sizeof length;
        memcpy(bytes, &length, sizeof length);
    }
    try_weights(ctx, (slice){bytes, input.length});
    release(bytes);
}

void try_input(context *ctx, slice input) {
    (input.bytes[0] == '{' ? try_config : try_mended_weights)(ctx, input);
}
