#include "present/explained.h"

#include "base/memory.h"
#include "present/prediction.h"
#include "present/summary.h"

enum { MOST_COLUMNS_NAMED = 5 };

static bool is_taken(const explained_run *explained, const char *name, bool is_kept) {
    const explanation *explanation = explained->explanation;
    if (text_equal(name, "bias") || (explanation_names_classes(explanation) && text_equal(name, "class")))
        return true;
    return is_kept && dictionary_find(&explanation->columns.names, slice_of(name)) != NO_WORD;
}

static bool add_heading(context *ctx, explained_run *explained, const char *name, bool is_kept) {
    buffer heading = {.ctx = ctx};
    buffer_add_text(&heading, name);
    for (bool is_renamed = false; buffer_ok(&heading) && is_taken(explained, heading.bytes, is_kept || is_renamed);
         is_renamed = true)
        buffer_add_text(&heading, is_kept ? "_value" : "_column");
    if (!is_kept && buffer_ok(&heading) && !text_equal(name, heading.bytes))
        notice(ctx, "the explanation has a \"%s\" of its own, so the column of that name is \"%s\" there", name,
               heading.bytes);
    const bool ok = buffer_ok(&heading) && text_list_add(ctx, &explained->headings, buffer_slice(&heading));
    buffer_free(&heading);
    return ok;
}

bool explained_run_begin(context *ctx, explained_run *explained) {
    const explanation *explanation = explained->explanation;
    for (size_t i = 0; i < explained_columns(explanation); i++)
        TRY(add_heading(ctx, explained, dictionary_word(&explanation->columns.names, i).bytes, false));
    TRY(text_list_add(ctx, &explained->headings, slice_of("bias")));
    if (explanation_names_classes(explanation))
        TRY(text_list_add(ctx, &explained->headings, slice_of("class")));
    for (size_t i = 0; i < explained->kept->count; i++)
        TRY(add_heading(ctx, explained, table_find(explained->rows, explained->kept->items[i])->name, true));
    return true;
}

static int compare_effects(const void *left, const void *right) {
    const column_effect *a = left, *b = right;
    return a->size != b->size ? compare_numbers(&b->size, &a->size) : (a->column > b->column) - (a->column < b->column);
}

static bool rank_columns(context *ctx, explained_run *explained) {
    const explanation *explanation = explained->explanation;
    const size_t count = explained_columns(explanation);
    explained->effects = allocate(ctx, count, sizeof(column_effect));
    TRY(explained->effects);
    for (size_t i = 0; i < count; i++)
        explained->effects[i] = (column_effect){.column = i, .size = explanation->sizes[i] / (double)explanation->rows};
    return sort_items(ctx, explained->effects, count, sizeof(column_effect), compare_effects);
}

static bool is_exact(const explanation_methods *methods) {
    return !methods->rescaled && !methods->sampled;
}

static bool add_method(context *ctx, explained_run *explained, bool applies, bool is_noticed, const char *text) {
    if (applies && is_noticed)
        notice(ctx, "%s", text);
    return !applies || text_list_add(ctx, &explained->methods, slice_of(text));
}

static bool list_methods(context *ctx, explained_run *explained) {
    const explanation_methods *methods = &explained->explanation->methods;
    const bool misses_profile = methods->lacks_profile && methods->sampled;
    const phrase obstacle = format_phrase("TreeSHAP does not apply, since %s", methods->obstacle.text);
    TRY(add_method(ctx, explained, methods->tree_shap, false, "trees are explained by exact TreeSHAP"));
    TRY(add_method(ctx, explained, methods->linear_terms, false,
                   "a linear model's parts are its terms, measured from a typical training row"));
    TRY(add_method(ctx, explained, methods->obstacle.text[0], true, obstacle.text));
    TRY(add_method(ctx, explained, methods->sampled, true,
                   "the values are approximate, though each row's add up: they are Shapley values sampled along random "
                   "orders of the columns, from typical training rows"));
    TRY(add_method(ctx, explained, misses_profile, true,
                   "the run is from before snug kept its training rows' profile, so a row of missing values stands for "
                   "the typical ones"));
    TRY(add_method(ctx, explained, methods->rescaled, true,
                   "the values are approximate, though each row's add up: the parts of a model's margin were rescaled "
                   "in proportion to pass through its link function or its target's scaling"));
    return add_method(ctx, explained, methods->by_history, true,
                      "a forecast from the target's history alone is credited wholly to the target's column");
}

static phrase describe_total(const explained_run *explained) {
    const pipeline *pipeline = explained->pipeline;
    const explanation_methods *methods = &explained->explanation->methods;
    if (task_is_binary(pipeline->task))
        return format_phrase("the log odds of the class %s",
                             format_shortened(pipeline->target.classes.items[1], 30).text);
    if (task_is_multiclass(pipeline->task) && !is_exact(methods))
        return format_phrase("the log odds of the predicted class");
    if (task_is_multiclass(pipeline->task))
        return format_phrase("the logit of the predicted class%s",
                             methods->by_history ? ", or for a baseline's row its log odds" : "");
    if (sums_before_transform(pipeline))
        return format_phrase("the prediction, before target_transform=%s is undone",
                             transform_name(pipeline->history.recipe.transform));
    return format_phrase("the prediction");
}

bool explained_run_finish(context *ctx, explained_run *explained) {
    explained->total = describe_total(explained);
    TRY(list_methods(ctx, explained));
    return rank_columns(ctx, explained);
}

void explained_run_free(explained_run *explained) {
    text_list_free(&explained->headings);
    text_list_free(&explained->methods);
    release(explained->effects);
}

static void add_json(context *ctx, const explained_run *explained, json_t *object) {
    const explanation *explanation = explained->explanation;
    const text_list columns = {.items = explained->headings.items, .count = explanation->width};
    json_t *importance = json_object();
    for (const column_effect *each = explained->effects; each < explained->effects + explained_columns(explanation);
         each++)
        json_put(ctx, importance, columns.items[each->column], json_from_number(each->size));
    json_put(ctx, object, "run", json_from_text(explained->run));
    json_put(ctx, object, "out", json_from_text(explained->out));
    json_put(ctx, object, "report", json_from_text(explained->report_path));
    json_put(ctx, object, "rows", json_from_size(explanation->rows));
    json_put(ctx, object, "classes", json_from_list(ctx, &explained->pipeline->target.classes));
    json_put(ctx, object, "columns", json_from_list(ctx, &columns));
    json_put(ctx, object, "sums_to", json_string(explained->total.text));
    json_put(ctx, object, "exact", json_boolean(is_exact(&explanation->methods)));
    json_put(ctx, object, "methods", json_from_list(ctx, &explained->methods));
    json_put(ctx, object, "importance", importance);
    json_add_notes(ctx, explained->pipeline, explained->notes, object);
}

bool present_explained(context *ctx, const explained_run *explained, presentation out) {
    add_json(ctx, explained, out.json);
    if (!explained->out || text_equal(explained->out, "-"))
        return succeeded(ctx);
    summary_line(out.summary, "explained", "%s, into %s", format_counted(explained->explanation->rows, "row").text,
                 explained->out);
    summary_line(out.summary, "", "each sums to %s", explained->total.text);
    summary_line(out.summary, "importance", "each column's mean absolute part");
    for (size_t i = 0; i < size_min(explained_columns(explained->explanation), MOST_COLUMNS_NAMED); i++) {
        const column_effect *each = &explained->effects[i];
        summary_line(out.summary, "", "%-24s %10s", format_shortened(explained->headings.items[each->column], 23).text,
                     format_score(each->size).text);
    }
    if (explained->report_path)
        summary_line(out.summary, "report", "%s", explained->report_path);
    return succeeded(ctx);
}

bool explained_header_write(csv_writer *csv, const explained_run *explained) {
    const explanation *explanation = explained->explanation;
    const text_list *kept = explained->kept, *headings = &explained->headings;
    const size_t bias = explained_columns(explanation);
    for (size_t i = 0; i < kept->count; i++)
        csv_column_name(csv, headings->items[explanation->width + i], table_find(explained->rows, kept->items[i]));
    for (size_t i = 0; i < explanation->width; i++)
        csv_label_name(csv, headings->items[i], i > bias ? &explained->pipeline->target.classes : &(text_list){0});
    return csv_end_row(csv);
}

bool explained_block_write(csv_writer *csv, const explained_run *explained) {
    const explanation *explanation = explained->explanation;
    const text_list *kept = explained->kept;
    const size_t bias = explained_columns(explanation);
    for (size_t row = 0; row < explanation->block_rows; row++) {
        const float *values = explained_row(explanation, row);
        for (size_t i = 0; i < kept->count; i++)
            csv_text(csv, column_word(table_find(explained->rows, kept->items[i]), row));
        for (size_t i = 0; i < bias; i++)
            csv_float(csv, values[i]);
        if (explanation->bias_offset != 0)
            csv_number(csv, explanation->bias_offset + values[bias]);
        else
            csv_float(csv, values[bias]);
        if (explanation_names_classes(explanation))
            csv_text(csv, slice_of(explained->pipeline->target.classes.items[(size_t)values[bias + 1]]));
        TRY(csv_end_row(csv));
    }
    return true;
}
