/* Losses and optimisers that a program has added, which settings can then name. */
#ifndef SNUG_SETTINGS_PLUGINS_H
#define SNUG_SETTINGS_PLUGINS_H

#include "base/text.h"

/* It has one of the two callbacks. */
typedef struct plugin {
    phrase name;
    snug_loss_callback *loss;
    snug_optimizer_callback *optimizer;
    size_t state_count;
    void *user;
} plugin;

typedef struct plugin_list {
    plugin *items;
    size_t count;
} plugin_list;

/* The latest of that name and kind, or NULL. `list` may be NULL. */
static inline const plugin *plugin_find(const plugin_list *list, const char *name, bool is_loss) {
    for (size_t i = list ? list->count : 0; i-- > 0;)
        if ((list->items[i].loss != NULL) == is_loss && text_equal(list->items[i].name.text, name))
            return &list->items[i];
    return NULL;
}

#endif
