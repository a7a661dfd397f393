#include "jobs/overwriting.h"

#include "runs/run_folder.h"
#include "table/parquet/parts.h"

#include <stdlib.h>
#include <string.h>

/* At any depth. The path's own folders need not exist yet. */
static bool lies_below(const char *path, const char *folder) {
    file_path parent = path_parent(path), real;
    while (!realpath(parent.text, real.text)) {
        const file_path above = path_parent(parent.text);
        if (text_equal(above.text, parent.text))
            return false;
        parent = above;
    }
    file_path top;
    if (!realpath(folder, top.text) || !starts_with(real.text, top.text))
        return false;
    const char next = real.text[strlen(top.text)];
    return next == '\0' || next == '/';
}

/* Text is read only from the folder itself, and Parquet also from those below it. */
static bool would_join_table(const char *path, const char *input) {
    if (text_equal(path, "-") || !path_is_folder(input))
        return false;
    return path_same_file(path_parent(path).text, input) ||
           (parquet_is_named(path) && lies_below(path, input) && parquet_folder_suits(input));
}

bool refuse_overwriting_inputs(const session *session, setting_id id, const text_list *inputs) {
    const char *path = setting_text(&session->settings, id);
    for (size_t i = 0; path && i < inputs->count; i++) {
        const char *input = inputs->items[i];
        if (path_same_file(path, input) || path_same_file(path, path_join(input, path_name(path)).text))
            return fail(session->ctx, SNUG_BAD_INPUT, "--%s %s would overwrite this job's input; name another file",
                        setting_table[id].name, path);
        if (id == SET_OUT && would_join_table(path, input))
            notice(session->ctx,
                   "warning: --out %s is inside the input folder %s, where the next job would read it as data", path,
                   input);
    }
    return true;
}

bool refuse_overwriting_run(const session *session, setting_id id, const text_list *inputs, const pipeline *pipeline) {
    const char *path = setting_text(&session->settings, id), *folder = setting_text(&session->settings, SET_RUN);
    if (!path)
        return true;
    const char *name = path_name(path);
    const bool is_run_file = text_equal(name, "run.json") || run_has_file(pipeline->description, name);
    if (is_run_file && path_same_file(path, path_join(folder ? folder : pipeline->name, name).text))
        return fail(session->ctx, SNUG_BAD_INPUT, "--%s %s would overwrite part of this job's run; name another file",
                    setting_table[id].name, path);
    return refuse_overwriting_inputs(session, id, inputs);
}
