/* A run's settings, kept in its folder as a config file so that --resume-from can inherit them. */
#ifndef SNUG_SETTINGS_INHERIT_H
#define SNUG_SETTINGS_INHERIT_H

#include "settings/settings.h"

#define SETTINGS_FILE "settings.yaml"

/* Every setting that was given, with its paths made absolute. */
bool settings_write(const settings *all, const char *job_name, buffer *out);

/* Finds the run by its folder or name, and puts its settings before `entries` and its folder after them. `out` is the
 * --out that was given, or NULL. */
bool entries_inherit(context *ctx, entry_list *entries, const char *run, const char *out);

#endif
