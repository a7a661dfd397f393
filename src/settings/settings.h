/* A job's settings: checked, with the config file, the environment and the flags merged. */
#ifndef SNUG_SETTINGS_SETTINGS_H
#define SNUG_SETTINGS_SETTINGS_H

#include "base/json.h"
#include "settings/entries.h"
#include "settings/plugins.h"
#include "settings/table.h"

typedef struct setting_value {
    setting_source source;
    const char *text; /* NULL if it has no value and no default */
    double number;    /* for numbers, sizes and switches */
    text_list items;  /* for lists */
} setting_value;

typedef struct settings {
    setting_value values[SETTING_COUNT];
    const setting_entry **others; /* model settings that the table lacks, for a library to judge; each name once */
    size_t other_count;
    entry_list entries;         /* owns the text of both */
    const plugin_list *plugins; /* borrowed; may be NULL */
} settings;

/* Checks one flag's name and value, so that a caller hears of a mistake where it was made. */
bool settings_check_flag(context *ctx, const char *name, const char *value);

/* `given` holds the caller's flags. Free `out` even after a failure. */
bool settings_resolve(context *ctx, const entry_list *given, settings *out);
/* `base` with other values for some flags or model settings: a string, or null to leave that one out. */
bool settings_derive(context *ctx, const settings *base, const json_t *changes, settings *out);
void settings_free(settings *all);

/* Every setting that the job reads and that has a value, with the model's own under "params". */
json_t *settings_to_json(context *ctx, const settings *all, const char *job_name);

static inline bool setting_given(const settings *all, setting_id id) {
    return all->values[id].source != FROM_DEFAULT;
}

static inline const char *setting_text(const settings *all, setting_id id) {
    return all->values[id].text;
}

static inline bool setting_is(const settings *all, setting_id id, const char *text) {
    return text_equal(all->values[id].text, text);
}

static inline double setting_number(const settings *all, setting_id id) {
    return all->values[id].number;
}

/* 0 for a negative number. */
static inline size_t setting_size(const settings *all, setting_id id) {
    return all->values[id].number > 0 ? (size_t)all->values[id].number : 0;
}

static inline bool setting_on(const settings *all, setting_id id) {
    return all->values[id].number != 0;
}

static inline const text_list *setting_list(const settings *all, setting_id id) {
    return &all->values[id].items;
}

/* The model setting of this name that the table lacks, or NULL. */
const char *setting_other(const settings *all, const char *name);

#endif
