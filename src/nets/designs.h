/* The layers that the settings describe: the user's own list, or a built-in model's. */
#ifndef SNUG_NETS_DESIGNS_H
#define SNUG_NETS_DESIGNS_H

#include "nets/layers.h"
#include "settings/settings.h"

struct backbone;

/* How many of a backbone's stages a CNN trains. */
static inline size_t design_tuned_stages(const settings *settings) {
    return setting_given(settings, SET_FINE_TUNE) ? setting_size(settings, SET_FINE_TUNE) : 1;
}

/* Whether the net starts with a backbone, some of which it trains. */
static inline bool design_fine_tunes(const settings *settings) {
    return setting_is(settings, SET_MODEL, "cnn") && setting_given(settings, SET_BACKBONE) &&
           design_tuned_stages(settings) > 0;
}

/* `backbone` is that of the settings, or NULL. Release `out->items` even after a failure. */
bool design_layers(context *ctx, const settings *settings, const struct backbone *backbone, layer_list *out);

/* Leaves only what comes after the join, which is the same net on the table's columns alone. */
void design_keep_head(layer_list *list);

/* Puts in `values` the sizes whose defaults follow the model or its width. */
bool design_add_defaults(context *ctx, const settings *settings, json_t *values);

/* Such as "an LSTM". */
const char *design_noun(const settings *settings);
/* Its sizes, in a few words. */
phrase design_sizes(const settings *settings);

#endif
