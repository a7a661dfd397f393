#include "settings/resume.h"

#include "base/files.h"

static bool find_run(context *ctx, const char *run, const char *out, file_path *folder) {
    file_path beside = path_parent(out ? out : "runs/");
    const char *parents[] = {"", out ? out : "runs", beside.text, "runs"};
    for (size_t i = 0; i < (*run == '/' ? 1 : COUNT_OF(parents)); i++) {
        *folder = path_join(parents[i], run);
        if (!path_exists(path_join(folder->text, SETTINGS_FILE).text))
            continue;
        if (!out || path_same_file(out, folder->text) || path_same_file(out, path_join(folder->text, "..").text))
            return true;
        return fail(ctx, SNUG_BAD_INPUT,
                    "--resume-from goes on in the run's own folder, %s, and not in %s; leave --out off", folder->text,
                    out);
    }
    return fail(ctx, SNUG_BAD_INPUT,
                "--resume-from finds no run \"%s\", here or under runs/; a run that had not begun to train needs its "
                "whole command again",
                run);
}

static bool surround_entries(context *ctx, const entry_list *entries, const char *run, const char *out,
                             entry_list *all) {
    file_path folder;
    TRY(find_run(ctx, run, out, &folder));
    TRY(entries_read_yaml(ctx, all, path_join(folder.text, SETTINGS_FILE).text));
    for (size_t i = 0; i < all->count; i++)
        all->items[i].source = FROM_RUN;
    TRY(entries_extend(ctx, all, entries));
    TRY(entries_add(ctx, all, "out", folder.text, "--resume-from", FROM_FLAG, false));
    return entries_add(ctx, all, "resume", "true", "--resume-from", FROM_FLAG, false);
}

bool entries_inherit(context *ctx, entry_list *entries, const char *run, const char *out) {
    entry_list all = {0};
    const bool ok = surround_entries(ctx, entries, run, out, &all);
    entries_free(entries);
    *entries = all;
    return ok;
}
