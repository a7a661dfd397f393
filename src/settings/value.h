/* Reads one setting's text as its type. */
#ifndef SNUG_SETTINGS_VALUE_H
#define SNUG_SETTINGS_VALUE_H

#include "settings/settings.h"

/* Sets `value`'s text and number, and appends to its items. `text` is borrowed. `origin` names it in messages. */
bool value_parse(context *ctx, const snug_setting *entry, const char *origin, const char *text, setting_value *value);

#endif
