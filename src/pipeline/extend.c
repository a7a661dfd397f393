#include "pipeline/extend.h"

#include "base/memory.h"
#include "features/history/merge.h"

static bool has_outcomes(const history_recipe *recipe, const table *rows) {
    for (size_t i = 0; i < recipe->column_count; i++) {
        const recipe_column *wanted = &recipe->columns[i];
        const column *column = table_find(rows, wanted->name);
        const bool counts = recipe->forward.rows ? i == recipe->forward.price : !wanted->known && !wanted->hidden;
        for (size_t row = 0; column && counts && row < rows->rows; row++)
            if (!isnan(column_value(column, row)))
                return true;
    }
    return false;
}

/* Merges, and puts the result in order. `out` is zeroed. */
static bool merge_in_order(context *ctx, const history_recipe *recipe, const table *kept, const table *fresh,
                           merge_kind kind, extension *out) {
    TRY(history_merge(ctx, recipe, kept, fresh, kind, &out->rows));
    TRY(history_of_merged(ctx, recipe, &out->rows, &out->history));
    history_absorb_fresh(&out->rows);
    out->rows.rebuilt = true;
    return true;
}

static bool read_and_merge(context *ctx, const pipeline *pipeline, const table_source *source, const table *kept,
                           merge_kind kind, extension *out, size_t *rows_read) {
    const history_recipe *recipe = &pipeline->history.recipe;
    input_source input;
    table fresh = {0};
    bool ok = input_source_make(ctx, &pipeline->input, source, NULL, &input);
    input.source.keep_every_row = false; /* as in training, a row of totals is no row */
    ok = ok && table_read(ctx, &input.source, &fresh);
    ok = ok && merge_in_order(ctx, recipe, kept, &fresh, kind, out);
    if (ok && !has_outcomes(recipe, &fresh))
        ok = fail(ctx, SNUG_BAD_INPUT,
                  "%s has no outcomes, such as \"%s\", so it adds nothing to the history; to forecast its rows, give "
                  "it to `snug predict`",
                  fresh.name, recipe->columns[recipe->forward.price].name);
    *rows_read = fresh.rows;
    table_free(&fresh);
    input_source_free(&input);
    return ok;
}

/* A run that was never updated lacks what its history left out of its table. */
static size_t rows_lacking(const pipeline *pipeline) {
    const json_t *forecast = json_object_get(pipeline->description, "forecast");
    const size_t table_rows = json_size_at(json_object_get(pipeline->description, "data"), "rows");
    if (json_object_get(forecast, "lacking_rows"))
        return json_size_at(forecast, "lacking_rows");
    return table_rows - size_min(table_rows, pipeline->history.rows.rows);
}

/* Counts the entities that `kept` lacks, and the rows before the first that it has of the others. */
static bool compare_starts(context *ctx, const table *kept, const extension *merged, size_t *new_entities,
                           size_t *older_rows) {
    const history_recipe *recipe = &merged->history.recipe;
    const timeline *timeline = &merged->history.timeline;
    const column *entities = recipe->entity.name ? table_find(kept, recipe->entity.name) : NULL;
    const double *times = table_find(kept, recipe->time.name)->numbers;
    double *starts = allocate(ctx, entities ? entities->categories.count : 1, sizeof *starts);
    TRY(starts);
    for (size_t row = kept->rows; row-- > 0;) /* it is in order */
        starts[entities ? column_category(entities, row) : 0] = times[row];
    *new_entities = *older_rows = 0;
    for (size_t entity = 0; entity < timeline->entity_count; entity++) {
        const int32_t code = entities ? dictionary_find(&entities->categories, entity_key(timeline, entity)) : 0;
        const range rows = entity_rows(timeline, entity);
        *new_entities += code == NO_WORD;
        for (size_t row = rows.begin; code != NO_WORD && row < rows.end; row++)
            *older_rows += timeline->times[row] < starts[code];
    }
    release(starts);
    return true;
}

bool extension_make(context *ctx, const pipeline *pipeline, const table_source *source, extension *out) {
    const table *kept = &pipeline->history.rows;
    size_t rows_read, older_rows;
    *out = (extension){.lacking = rows_lacking(pipeline)};
    TRY(read_and_merge(ctx, pipeline, source, kept, MERGE_NEWER, out, &rows_read));
    TRY(compare_starts(ctx, kept, out, &out->new_entities, &older_rows));
    const size_t recovered = size_min(older_rows, out->lacking);
    out->added = out->rows.rows - size_min(out->rows.rows, kept->rows + recovered);
    out->lacking -= recovered;
    out->replaced = rows_read - size_min(rows_read, out->added);
    return true;
}

bool extension_add_older(context *ctx, const pipeline *pipeline, const table_source *source, extension *extension) {
    struct extension whole = {0};
    size_t rows_read, new_entities, older_rows;
    bool ok = read_and_merge(ctx, pipeline, source, &extension->rows, MERGE_OLDER, &whole, &rows_read);
    ok = ok && compare_starts(ctx, &extension->rows, &whole, &new_entities, &older_rows);
    if (ok) {
        extension_free(extension);
        extension->lacking -= size_min(older_rows, extension->lacking);
        extension->rows = whole.rows;
        whole.rows = (table){0};
        extension->history = whole.history;
        extension->history.data = &extension->rows;
        whole.history = (history){0};
    }
    extension_free(&whole);
    return ok;
}

double extension_end(const extension *extension) {
    double latest = -INFINITY;
    for (size_t row = 0; row < extension->rows.rows; row++)
        latest = fmax(latest, extension->history.timeline.times[row]);
    return latest;
}

static bool restore_reading(context *ctx, const pipeline *pipeline, table *out) {
    const history_recipe *recipe = &pipeline->history.recipe;
    for (size_t i = 0; i < recipe->column_count + 2; i++) {
        const recipe_column *wanted = history_recipe_column(recipe, i);
        column *column = wanted->name ? table_find(out, wanted->name) : NULL;
        if (!column)
            continue;
        column->type = wanted->type;
        column->date_order = wanted->form.date_order;
        column->dates.style = wanted->form.dates;
        column->unit = wanted->form.unit;
    }
    column *time = table_find(out, recipe->time.name);
    time->dates.complete = recipe->clock.name != NULL;
    TRY(time_column_spell(ctx, out, time));
    out->time_name = recipe->time.name;
    out->clock_name = recipe->clock.name;
    out->clock_digits = recipe->clock.digits;
    out->rules.usual_decimal = json_text_at(json_object_get(pipeline->description, "data"), "decimal")[0];
    TRY(text_list_extend(ctx, &out->source_columns, &pipeline->input.source_columns));
    return text_list_extend(ctx, &out->source_types, &pipeline->input.source_types);
}

bool extension_take_table(context *ctx, const pipeline *pipeline, const text_list *named, extension *extension,
                          table *out) {
    const history_recipe *recipe = &pipeline->history.recipe;
    history_free(&extension->history);
    *out = extension->rows;
    extension->rows = (table){0};
    release(out->name);
    out->name = copy_text(ctx, format_phrase("the history of %s", pipeline->name).text);
    TRY(out->name);
    TRY(restore_reading(ctx, pipeline, out));
    for (size_t i = 0; i < recipe->column_count; i++)
        if (history_is_computed(recipe, i))
            TRY(table_remove_column(ctx, out, (size_t)(table_find(out, recipe->columns[i].name) - out->columns)));
    for (size_t i = 0; i < named->count; i++)
        if (!table_find(out, named->items[i]))
            TRY(table_add_blank_column(ctx, out, named->items[i]));
    return true;
}

void extension_free(extension *extension) {
    history_free(&extension->history);
    table_free(&extension->rows);
}
