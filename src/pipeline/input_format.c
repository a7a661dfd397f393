#include "pipeline/input_format.h"

#include "base/memory.h"
#include "settings/table.h"
#include "table/sql.h"

#include <string.h>

static const double LEAST_CROP = 0.01;

static bool read_images(context *ctx, const json_t *backbone, input_format *out) {
    const json_t *params = json_object_get(json_object_get(out->description, "settings"), "params");
    const size_t size = backbone ? json_size_at(backbone, "size") : json_size_at(params, "image_size");
    out->image_size = size_max(1, size_min((size_t)setting_table[SET_IMAGE_SIZE].high, size));
    if (!backbone)
        return text_list_add(ctx, &out->image_columns, slice_of(out->image_column));
    out->framing = (image_framing){.crop = json_number_at(backbone, "crop"),
                                   .bicubic = json_is_true(json_object_get(backbone, "bicubic")),
                                   .squashed = json_is_true(json_object_get(backbone, "squashed"))};
    TRY(json_to_list(ctx, json_object_get(backbone, "columns"), &out->image_columns));
    if (out->image_columns.count == 0 || !(out->framing.crop >= LEAST_CROP && out->framing.crop <= 1))
        return fail(ctx, SNUG_BAD_INPUT, "its backbone has no columns, or no valid crop");
    return true;
}

bool input_format_read(context *ctx, const json_t *description, const target *target, input_format *out) {
    const json_t *trained = json_object_get(description, "settings"), *data = json_object_get(description, "data");
    const char *weight = json_text_at(trained, "weight");
    *out = (input_format){.description = description,
                          .image_column = json_string_value(json_object_get(trained, "image"))};
    TRY(json_to_list(ctx, json_object_get(data, "source_columns"), &out->source_columns));
    TRY(json_to_list(ctx, json_object_get(data, "source_types"), &out->source_types));
    TRY(text_list_add(ctx, &out->optional, slice_of(target->name)));
    if (*weight)
        TRY(text_list_add(ctx, &out->optional, slice_of(weight)));
    if (out->image_column)
        TRY(read_images(ctx, json_object_get(description, "backbone"), out));
    TRY(text_list_extend(ctx, &out->needed, &out->image_columns));
    return text_list_extend(ctx, &out->text_columns, &out->image_columns);
}

static bool add_once(context *ctx, text_list *list, const char *name) {
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->items[i], name))
            return true;
    return text_list_add(ctx, list, slice_of(name));
}

static bool add_form(context *ctx, input_format *format, const char *name, column_form form) {
    TRY(reserve(ctx, &format->forms, format->form_count + 1, sizeof(named_form)));
    format->forms[format->form_count++] = (named_form){.name = name, .form = form};
    return true;
}

bool input_format_add_schema(context *ctx, input_format *format, const schema *schema) {
    for (const feature *feature = schema->columns; feature < schema->columns + schema->column_count; feature++) {
        if (!feature_needs_column(feature))
            continue;
        TRY(text_list_add(ctx, &format->needed, slice_of(feature->name)));
        TRY(add_form(ctx, format, feature->name, feature->form));
        if (feature->type == COLUMN_CATEGORY)
            TRY(text_list_add(ctx, &format->text_columns, slice_of(feature->name)));
    }
    return true;
}

bool input_format_add_recipe(context *ctx, input_format *format, const history_recipe *recipe) {
    TRY(text_list_add(ctx, &format->text_columns, slice_of(recipe->time.name)));
    TRY(text_list_add(ctx, &format->row_keys, slice_of(recipe->time.name)));
    if (recipe->entity.name)
        TRY(text_list_add(ctx, &format->row_keys, slice_of(recipe->entity.name)));
    for (size_t i = 0; i < recipe->column_count + 2; i++) {
        const recipe_column *column = history_recipe_column(recipe, i);
        if (!column->name)
            continue;
        TRY(add_once(ctx, history_is_outcome(recipe, i) ? &format->optional : &format->needed, column->name));
        TRY(add_form(ctx, format, column->name, column->form));
        if (column->type == COLUMN_CATEGORY)
            TRY(text_list_add(ctx, &format->text_columns, slice_of(column->name)));
    }
    return true;
}

void input_format_free(input_format *format) {
    text_list_free(&format->source_columns);
    text_list_free(&format->source_types);
    text_list_free(&format->needed);
    text_list_free(&format->optional);
    text_list_free(&format->text_columns);
    text_list_free(&format->row_keys);
    text_list_free(&format->image_columns);
    release(format->forms);
}

bool input_source_make(context *ctx, const input_format *format, const table_source *source, const text_list *kept,
                       input_source *out) {
    const json_t *trained = json_object_get(format->description, "settings");
    *out = (input_source){.source = *source};
    TRY(text_list_extend(ctx, &out->text_columns, &format->text_columns));
    if (kept)
        TRY(text_list_extend(ctx, &out->text_columns, kept));
    if (source->rules.missing_words)
        TRY(text_list_extend(ctx, &out->missing_words, source->rules.missing_words));
    TRY(json_to_list(ctx, json_object_get(trained, "na"), &out->missing_words));

    table_source *complete = &out->source;
    if (!source->query)
        complete->query = json_string_value(json_object_get(trained, "query"));
    if (!source->sql_table) {
        complete->sql_table = json_string_value(json_object_get(trained, "table"));
        complete->sql_table_is_hint = true;
    }
    if (!source->sheet) {
        complete->sheet = json_string_value(json_object_get(trained, "sheet"));
        complete->sheet_is_hint = true;
    }
    if (!source->names) {
        complete->names = format->source_columns.count ? &format->source_columns : NULL;
        complete->rename = complete->names && json_object_get(trained, "columns");
        complete->optional = &format->optional;
    }
    complete->rules.usual_decimal = json_text_at(json_object_get(format->description, "data"), "decimal")[0];
    complete->rules.missing_words = &out->missing_words;
    complete->pad_rows = source->pad_rows || json_is_true(json_object_get(trained, "pad-rows"));
    complete->keep_every_row = true;
    complete->typed_names = &format->source_columns;
    complete->types = &format->source_types;
    complete->forms = format->forms;
    complete->form_count = format->form_count;
    complete->row_keys = &format->row_keys;
    complete->expected = &format->needed;
    complete->used = format->row_keys.count == 0 && complete->optional ? &format->needed : NULL;
    complete->text_columns = &out->text_columns;
    return true;
}

void input_source_advise(context *ctx, const input_source *source, bool rows_are_named) {
    static const char *const reordering[] = {"ORDER BY", "GROUP BY", "PARTITION BY", "UNION", "JOIN"};
    const char *query = source->source.query;
    if (!query)
        return;
    if (sql_mentions(query, "OVER"))
        notice(ctx, "the query's window function sees only these rows, and not the table that the run learnt from");
    for (size_t i = 0; !rows_are_named && i < COUNT_OF(reordering); i++) {
        if (strcasestr(query, reordering[i])) {
            notice(ctx,
                   "the query has %s, so the rows may not be in the input's order; --keep a column that names them",
                   reordering[i]);
            return;
        }
    }
}

void input_source_free(input_source *source) {
    text_list_free(&source->text_columns);
    text_list_free(&source->missing_words);
}
