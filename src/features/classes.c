#include "features/classes.h"

#include "base/memory.h"
#include "table/categories.h"
#include "table/cell.h"
#include "table/on_disk.h"

#include <stdlib.h>

enum { MAX_CLASSES = 1000 };

bool fail_constant_target(context *ctx, const table *table, const column *column, size_t distinct) {
    if (distinct == 0)
        return fail(ctx, SNUG_BAD_INPUT, "the target \"%s\" is empty in every row of %s", column->name, table->name);
    return fail(ctx, SNUG_BAD_INPUT,
                "the target \"%s\" is constant: it has one value throughout %s, so there is "
                "nothing to learn",
                column->name, table->name);
}

static int compare_labels(const void *left, const void *right) {
    return label_compare(*(char *const *)left, *(char *const *)right);
}

/* Among numbered classes, "-" and "None" are missing values, as they are in any numeric column. */
static int32_t class_of(const column *column, size_t row) {
    return column->numbers && !column->verbatim && isnan(column->numbers[row]) ? NO_WORD : column_category(column, row);
}

bool classes_collect(context *ctx, const table *table, column *column, text_list *classes) {
    bool *seen =
        column_infer(ctx, table, column, COLUMN_CATEGORY, 0) ? allocate(ctx, column->categories.count, 1) : NULL;
    bool ok = seen != NULL;
    size_t present = 0;
    for (size_t row = 0; ok && row < table->rows; row++) {
        column_step(column, row, NULL, NULL);
        int32_t category = class_of(column, row);
        present += category != NO_WORD;
        if (category != NO_WORD && !seen[category])
            ok = seen[category] = text_list_add(ctx, classes, slice_trim(column_word(column, row)));
    }
    release(seen);
    if (ok && classes->count < 2)
        return fail_constant_target(ctx, table, column, classes->count);
    if (ok && (classes->count > MAX_CLASSES || (classes->count > 20 && classes->count * 2 > present)))
        return fail(ctx, SNUG_BAD_INPUT,
                    "the target \"%s\" has %s different values in %s, too many to be classes; for "
                    "a numeric target, give --task regression",
                    column->name, format_count(classes->count).text, format_counted(present, "row").text);
    if (ok)
        qsort(classes->items, classes->count, sizeof(char *), compare_labels);
    return ok;
}

/* Sets each category's label: its class's index, or -1 if it is none of them. */
static bool match_classes(context *ctx, const column *column, const text_list *classes, float *labels) {
    dictionary keys = {0};
    buffer key = {.ctx = ctx};
    for (size_t i = 0; i < classes->count; i++) {
        column_key(column, slice_of(classes->items[i]), &key);
        dictionary_add(ctx, &keys, buffer_slice(&key));
    }
    category_matcher matcher = {.known = &keys};
    for (size_t code = 0; code < column->categories.count; code++)
        labels[code] = (float)category_match(ctx, &matcher, dictionary_word(&column->categories, code));
    category_matcher_free(&matcher);
    buffer_free(&key);
    dictionary_free(&keys);
    return succeeded(ctx);
}

bool classes_read(context *ctx, const table *table, column *column, const text_list *classes, float *labels) {
    TRY(column_infer(ctx, table, column, COLUMN_CATEGORY, 0));
    float *label_of = allocate(ctx, column->categories.count, sizeof *label_of);
    TRY(label_of);
    match_classes(ctx, column, classes, label_of);
    for (size_t row = 0; succeeded(ctx) && row < table->rows; row++) {
        column_step(column, row, NULL, NULL);
        const int32_t category = class_of(column, row);
        labels[row] = category == NO_WORD ? NAN : label_of[category];
        if (labels[row] < 0)
            fail(ctx, SNUG_BAD_INPUT, "%s, column \"%s\": the class \"%.60s\" is not in the training data",
                 table_place(table, row).text, column->name, column_word(column, row).bytes);
    }
    release(label_of);
    column_rest(column);
    return succeeded(ctx);
}

bool classes_set_positive(context *ctx, const column *column, const char *positive, text_list *classes) {
    if (classes->count != 2)
        return fail(ctx, SNUG_BAD_INPUT, "--positive names one of two classes, and the target \"%s\" has %s",
                    column->name, classes->count ? format_count(classes->count).text : "none");
    const int32_t wanted = column_find_category(ctx, column, slice_of(positive));
    for (size_t i = 0; i < 2; i++) {
        char *name = classes->items[i];
        if (column_find_category(ctx, column, slice_of(name)) != wanted)
            continue;
        classes->items[i] = classes->items[1];
        classes->items[1] = name;
        return succeeded(ctx);
    }
    return fail(ctx, SNUG_BAD_INPUT,
                "--positive must be \"%.60s\" or \"%.60s\", the classes of \"%s\", and not \"%.60s\"",
                classes->items[0], classes->items[1], column->name, positive);
}
