/* What a pipeline knows of its training table, so that new rows are read as that one was. */
#ifndef SNUG_PIPELINE_INPUT_FORMAT_H
#define SNUG_PIPELINE_INPUT_FORMAT_H

#include "features/history/recipe.h"
#include "features/schema.h"
#include "table/image/framing.h"

typedef struct input_format {
    const json_t *description; /* run.json; borrowed */
    text_list source_columns, source_types;
    text_list needed;       /* the columns that new rows must have */
    text_list optional;     /* the target, the weight, and under --time the other outcomes */
    text_list text_columns; /* those that are stored as text */
    text_list row_keys;     /* under --time, the time and any entity */
    named_form *forms;      /* [form_count]; the names are borrowed */
    size_t form_count;
    const char *image_column; /* as --image gave it; or NULL */
    text_list image_columns;  /* those that it means */
    size_t image_size;
    image_framing framing; /* a backbone's; or zeroed */
} input_format;

/* Starts from run.json, with the columns that no model decides. Free `out` even after a failure. */
bool input_format_read(context *ctx, const json_t *description, const target *target, input_format *out);
/* Adds the columns that a schema uses. */
bool input_format_add_schema(context *ctx, input_format *format, const schema *schema);
/* Under --time, adds the recipe's columns instead: new rows need a time, an entity and the known columns. */
bool input_format_add_recipe(context *ctx, input_format *format, const history_recipe *recipe);
/* Releases the lists. */
void input_format_free(input_format *format);

/* A table's source with the lists that it points to. It cannot be copied. */
typedef struct input_source {
    table_source source;
    text_list text_columns, missing_words;
} input_source;

/* Makes `out` a copy of `source` in which what that leaves open is as it was in training. The `kept` columns, which may
 * be NULL, are stored as text. `out` points into the format. Free `out` even after a failure. */
bool input_source_make(context *ctx, const input_format *format, const table_source *source, const text_list *kept,
                       input_source *out);
/* Gives notice of a query that may mislead. `rows_are_named` is whether the output says which row is which. */
void input_source_advise(context *ctx, const input_source *source, bool rows_are_named);
/* Releases the lists. */
void input_source_free(input_source *source);

#endif
