/* Reads a problem's table and its target. */
#include "problem/loading.h"

#include "base/memory.h"
#include "features/classes.h"
#include "features/derived/choose.h"
#include "learners/learners.h"
#include "problem/columns_in_use.h"
#include "problem/find_time.h"
#include "problem/forward_return.h"
#include "problem/image_inputs.h"
#include "problem/offsets.h"
#include "problem/positive.h"
#include "table/categories.h"
#include "table/on_disk.h"
#include "table/spilled.h"

static task_choice wanted_task(const settings *settings, const char *target_name) {
    if (!setting_is(settings, SET_TASK, "auto"))
        return setting_is(settings, SET_TASK, "regression") ? TASK_REGRESSION : TASK_CLASSIFICATION;
    if (names_include(setting_list(settings, SET_CATEGORICAL), target_name) || setting_given(settings, SET_POSITIVE))
        return TASK_CLASSIFICATION;
    const task_choice implied = family_of(settings)->implied_task(settings);
    return implied == TASK_AUTO && setting_given(settings, SET_TIME) ? TASK_AUTO_COUNTS : implied;
}

static bool choose_target(context *ctx, const settings *settings, column *column, problem *out) {
    const bool reads_series = input_of_model(settings) == INPUT_SERIES;
    const bool is_forecast = reads_series || setting_given(settings, SET_HORIZON);
    if (target_choose(ctx, &out->data, column, wanted_task(settings, column->name), is_forecast, &out->target))
        return true;
    return reads_series &&
           fail_within(ctx, format_phrase("--model %s forecasts only numbers", setting_text(settings, SET_MODEL)).text);
}

static bool needs_time(const settings *settings, setting_id id) {
    if (id == SET_TARGET_TRANSFORM && !is_one_of(setting_text(settings, id), "auto|none"))
        return true;
    return setting_table[id].needs_time;
}

static bool check_flags(context *ctx, const settings *settings, const char *target_name, problem *problem) {
    if (!target_name)
        return fail(ctx, SNUG_BAD_INPUT, "no --target was given; name the column to predict");
    TRY(problem_check_inputs(ctx, settings, problem));
    for (setting_id id = 0; !problem->timed && id < SETTING_COUNT; id++)
        if (setting_given(settings, id) && needs_time(settings, id))
            return fail(ctx, SNUG_BAD_INPUT, "%s%s needs --time, to put the rows in order",
                        setting_table[id].models ? "" : "--", setting_table[id].name);
    return true;
}

/* The columns that the reader should look for in a header, store as text, and keep as they are spelt. */
typedef struct reader_hints {
    text_list expected, text, verbatim;
} reader_hints;

static bool list_reader_hints(context *ctx, const settings *settings, const char *target_name, reader_hints *out) {
    TRY(text_list_add(ctx, &out->expected, slice_of(target_name)));
    TRY(add_column_names(ctx, settings, SET_ENTITY, &out->expected));
    TRY(add_column_names(ctx, settings, SET_CATEGORICAL, &out->verbatim));
    TRY(add_column_names(ctx, settings, SET_GROUP, &out->verbatim));
    TRY(add_column_names(ctx, settings, SET_ENTITY, &out->verbatim));
    TRY(text_list_extend(ctx, &out->text, &out->verbatim));
    TRY(text_list_add(ctx, &out->text, slice_of(target_name)));
    TRY(add_column_names(ctx, settings, SET_TEXT, &out->text));
    TRY(list_image_names(ctx, settings, &out->text));
    return add_column_names(ctx, settings, SET_TIME, &out->text);
}

static bool advise_on_spellings(context *ctx, const problem *problem) {
    const table *data = &problem->data;
    for (size_t i = 0; i < data->column_count; i++)
        if (!is_read_as_text(&problem->candidates, &data->columns[i]))
            TRY(column_advise_on_spellings(ctx, data, &data->columns[i]));
    return true;
}

static bool read_columns(context *ctx, const settings *settings, const table_source *source, const char *target_name,
                         problem *out) {
    table_mark_verbatim(&out->data, source->verbatim_columns);
    column *target_column = table_need(ctx, &out->data, target_name, "for --target");
    TRY(target_column);
    if (out->data.rows == 1)
        return fail(ctx, SNUG_BAD_INPUT, "%s has only one row, and training needs more", out->data.name);
    if (setting_given(settings, SET_FORWARD_RETURN))
        TRY(forward_return_add(ctx, settings, out, &target_column));
    else
        TRY(choose_target(ctx, settings, target_column, out));
    if (setting_given(settings, SET_POSITIVE))
        TRY(classes_set_positive(ctx, target_column, setting_text(settings, SET_POSITIVE), &out->target.classes));
    if (out->timed)
        TRY(problem_find_time(ctx, settings, out));
    TRY(problem_find_image_columns(ctx, settings, out));
    TRY(problem_assign_roles(ctx, settings, target_column, out));
    if (out->timed)
        TRY(problem_order(ctx, settings, out));
    out->candidates.derive.times = out->history.timeline.times;
    out->candidates.derive.label_times = out->history.timeline.label_times;
    TRY(outcomes_read(ctx, &out->data, &out->target, setting_text(settings, SET_WEIGHT), &out->outcomes));
    if (!out->timed)
        TRY(problem_offset_target(ctx, settings, out));
    TRY(problem_check_class_weight(ctx, settings, out));
    problem_note_positive(ctx, settings, out);
    TRY(advise_on_spellings(ctx, out));
    out->labelled_rows = out->outcomes.usable.count;
    return problem_add_images(ctx, settings, source, &out->data, out);
}

static bool read_table(context *ctx, const settings *settings, const table_source *source, const char *target_name,
                       problem *out) {
    TRY(table_read_or_spill(ctx, source, &out->data));
    void *claim = table_claim_visit(ctx, &out->data, 0);
    const bool ok = claim && read_columns(ctx, settings, source, target_name, out);
    release(claim);
    return ok;
}

static bool load(context *ctx, const settings *settings, table_source source, const char *target_name, bool split,
                 problem *out) {
    *out = (problem){.timed = setting_given(settings, SET_TIME)};
    TRY(check_flags(ctx, settings, target_name, out));
    reader_hints hints = {0};
    source.text_in_query = setting_list(settings, SET_CATEGORICAL);
    source.time_names = setting_text(settings, SET_TIME);
    source.expected = &hints.expected;
    source.text_columns = &hints.text;
    source.verbatim_columns = &hints.verbatim;
    columns_in_use in_use = {0};
    bool ok = list_reader_hints(ctx, settings, target_name, &hints);
    ok = ok && columns_in_use_list(ctx, settings, &in_use, &source);
    source.amounts = out->timed || wanted_task(settings, target_name) == TASK_CLASSIFICATION ? NULL : target_name;
    if (ok)
        ok = read_table(ctx, settings, &source, target_name, out);
    source.amounts = NULL; /* the target may have proved to be classes */
    if (ok && split)
        ok = problem_choose_validation(ctx, settings, &source, out);
    columns_in_use_free(&in_use);
    text_list_free(&hints.expected);
    text_list_free(&hints.text);
    text_list_free(&hints.verbatim);
    return ok;
}

bool problem_load(context *ctx, const settings *settings, const table_source *source, const char *target_name,
                  problem *out) {
    return load(ctx, settings, *source, target_name, true, out);
}

bool problem_load_unsplit(context *ctx, const settings *settings, const table_source *source, const char *target_name,
                          problem *out) {
    return load(ctx, settings, *source, target_name, false, out);
}
