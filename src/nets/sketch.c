#include "nets/sketch.h"

#include "base/memory.h"
#include "nets/designs.h"

model_input net_input(const settings *settings) {
    if (setting_is(settings, SET_MODEL, "cnn"))
        return setting_given(settings, SET_BACKBONE) && !design_fine_tunes(settings) ? INPUT_ROWS : INPUT_IMAGES;
    return setting_is(settings, SET_MODEL, "mlp") ? INPUT_ROWS : INPUT_WINDOWS;
}

bool net_sketch(context *ctx, const settings *settings, const job_size *size, recipe *recipe, graph *out) {
    layer_list design = {0};
    bool ok = recipe_read(ctx, settings, &size->shape, recipe) &&
              design_layers(ctx, settings, size->backbone, &design) &&
              graph_build(ctx, &design, &size->shape, size->features_with_missing, out);
    release(design.items);
    return ok;
}

size_t net_batch_size(const settings *settings, size_t rows) {
    return setting_given(settings, SET_BATCH_SIZE)             ? setting_size(settings, SET_BATCH_SIZE)
           : rows >= 8192 && net_input(settings) == INPUT_ROWS ? 256
           : rows >= 1024                                      ? 64
                                                               : 32;
}
