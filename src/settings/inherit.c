#include "settings/inherit.h"

#include "base/files.h"

#include <stdlib.h>

/* Those left out are folded into others, or say where the run is. */
static bool is_inherited(const settings *all, setting_id id, const char *job_name) {
    const snug_setting *entry = &setting_table[id];
    return setting_given(all, id) && snug_setting_applies(entry, job_name) && !text_equal(entry->group, "output") &&
           !is_one_of(entry->name, "config|set|use-gpu|force-cpu|no-mixed-precision") &&
           (id != SET_RANDOM_STATE || setting_text(all, id) != setting_text(all, SET_SEED)) &&
           (id != SET_DATA || all->values[id].source >= all->values[SET_DB_PATH].source) &&
           (id != SET_DB_PATH || all->values[id].source >= all->values[SET_DATA].source);
}

static json_t *spell(setting_id id, const char *text) {
    file_path here;
    bool is_path = id == SET_DATA || id == SET_DB_PATH || id == SET_VALID || id == SET_FEATURE_CONFIG ||
                   id == SET_INIT_FROM || (id == SET_SPACE && *text != '{');
    return json_from_text(is_path && *text != '/' && !text_equal(text, "-") && realpath(".", here.text)
                              ? path_join(here.text, text).text
                              : text);
}

bool settings_write(const settings *all, const char *job_name, buffer *out) {
    context *ctx = out->ctx;
    json_t *flags = json_object(), *params = json_object();
    for (setting_id id = 0; id < SETTING_COUNT; id++) {
        const snug_setting *entry = &setting_table[id];
        if (!is_inherited(all, id, job_name))
            continue;
        bool listed = entry->type == TYPE_LIST || entry->type == TYPE_REPEATED;
        json_t *value = listed ? json_array() : spell(id, setting_text(all, id));
        for (size_t i = 0; i < setting_list(all, id)->count; i++)
            json_push(ctx, value, spell(id, setting_list(all, id)->items[i]));
        json_put(ctx, entry->models ? params : flags, entry->name, value);
    }
    for (size_t i = 0; i < all->other_count; i++)
        json_put(ctx, params, format_phrase("%s", all->others[i]->name).text, json_from_text(all->others[i]->value));
    buffer_format(out, "# The settings of this `snug %s`, for --resume-from or --config.\n", job_name);
    bool ok = json_put(ctx, flags, "params", params) && json_write(out, flags, JSON_INDENT(2));
    buffer_add_text(out, "\n");
    json_decref(flags);
    return ok && succeeded(ctx);
}

static bool find_run(context *ctx, const char *run, const char *out, file_path *folder) {
    file_path beside = path_parent(out ? out : "runs/");
    const char *parents[] = {"", out ? out : "runs", beside.text, "runs"};
    for (size_t i = 0; i < (*run == '/' ? 1 : COUNT_OF(parents)); i++) {
        *folder = path_join(parents[i], run);
        if (!path_exists(path_join(folder->text, SETTINGS_FILE).text))
            continue;
        return !out || path_same_file(out, folder->text) || path_same_file(out, path_join(folder->text, "..").text) ||
               fail(ctx, SNUG_BAD_INPUT,
                    "--resume-from goes on in the run's own folder, %s, and not in %s; leave --out off", folder->text,
                    out);
    }
    return fail(ctx, SNUG_BAD_INPUT,
                "--resume-from finds no run \"%s\", here or under runs/; a run that had not begun to train needs its "
                "whole command again",
                run);
}

bool entries_inherit(context *ctx, entry_list *entries, const char *run, const char *out) {
    file_path folder;
    entry_list all = {0};
    bool ok =
        find_run(ctx, run, out, &folder) && entries_read_yaml(ctx, &all, path_join(folder.text, SETTINGS_FILE).text);
    for (size_t i = 0; i < all.count; i++)
        all.items[i].source = FROM_RUN;
    ok = ok && entries_extend(ctx, &all, entries) &&
         entries_add(ctx, &all, "out", folder.text, "--resume-from", FROM_FLAG, false) &&
         entries_add(ctx, &all, "resume", "true", "--resume-from", FROM_FLAG, false);
    entries_free(entries);
    *entries = all;
    return ok;
}
