/* Fits a schema. */
#include "features/schema.h"

#include "base/memory.h"
#include "base/pool.h"
#include "features/derived/choose.h"
#include "features/derived/derivation.h"
#include "features/identifiers.h"
#include "table/on_disk.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A column with more levels than this is far finer than any binning of it. */
enum { MAX_LEVELS = 1 << 16, MIN_ROWS_FOR_ID = 20 };
/* Target statistics are of use once this share of a column's rows repeat an earlier one's value. */
static const double LEAST_REPEATED_SHARE = 0.05;

static const char STANDS_AS_TEXT[] = "its text score stands in for it";
static const char STANDS_AS_STATISTICS[] = "its target statistics stand in for it";

typedef struct schema_fitting {
    context *ctx;
    const candidates *candidates;
    row_set rows;
    schema *schema;
} schema_fitting;

/* The column's distinct values in order. NULL on failure. */
static double *sort_distinct(const schema_fitting *fitting, const column *column, size_t *count) {
    double *values = allocate(fitting->ctx, fitting->rows.count, sizeof(double));
    size_t present = 0;
    for (size_t i = 0; values && i < fitting->rows.count; i++) {
        values[present] = column->numbers[fitting->rows.rows[i]];
        present += isnan(values[present]) == 0;
    }
    column_rest(column); /* which makes room for qsort's copy */
    if (values)
        qsort(values, present, sizeof(double), compare_numbers);
    *count = 0;
    for (size_t i = 0; i < present; i++)
        if (i == 0 || values[i] != values[*count - 1])
            values[(*count)++] = values[i];
    return values;
}

static bool float_merges(const double *values, size_t count, const feature *feature) {
    for (size_t i = 1; i < count; i++)
        if (feature_scale(feature, values[i]) == feature_scale(feature, values[i - 1]))
            return true;
    return false;
}

/* Takes over `values`. */
static void keep_values_apart(const schema_fitting *fitting, feature *out, double *values, size_t count, bool exact) {
    if (float_merges(values, count, out)) {
        /* An offset helps only values that lie far from zero. */
        if (values[count - 1] - values[0] < fabs(values[0]))
            out->offset = values[0];
        if (exact && count <= MAX_LEVELS && float_merges(values, count, out) &&
            resize(fitting->ctx, &values, count, sizeof(double))) {
            out->offset = 0;
            out->exponent = 0;
            out->levels = values;
            out->level_count = count;
            return;
        }
    }
    release(values);
}

static void fit_numbers(const schema_fitting *fitting, const column *column, bool required, feature *out) {
    double low = INFINITY, high = -INFINITY;
    size_t missing = 0;
    for (size_t i = 0; i < fitting->rows.count; i++) {
        double value = column->numbers[fitting->rows.rows[i]];
        missing += isnan(value) != 0;
        low = value < low ? value : low;
        high = value > high ? value : high;
    }
    out->missing = missing;
    if (low > high || (low == high && missing == 0)) {
        out->left_out = fitting->candidates->keep_numbers ? NULL : low > high ? "it is empty" : "it is constant";
        return;
    }
    bool exact = column->type == COLUMN_DATE || holds_whole_numbers(column, fitting->rows);
    bool suspect = !required && !fitting->candidates->keep_numbers && exact && column->type == COLUMN_NUMBER;
    if (suspect && (column->unnamed || is_named_like_id(column->name)) &&
        counts_rows(fitting->candidates->data, column)) {
        out->left_out = "it numbers the rows";
        return;
    }
    /* pandas writes its index first, with no name. */
    const table *table = fitting->candidates->data;
    bool like_index = column == table->columns && column->unnamed && !table->columns[table->column_count - 1].unnamed;
    suspect = suspect && (like_index || is_named_like_id(column->name)) && fitting->rows.count >= MIN_ROWS_FOR_ID;
    double size = fmax(fabs(low), fabs(high));
    if (size < 0x1p-60 && !table->rules.version_1)
        frexp(size, &out->exponent);
    bool fine = (exact && (size > 0x1p24 || column->type == COLUMN_DATE)) || high - low < size * 0x1p-10;
    size_t count = 0;
    double *values = suspect || fine ? sort_distinct(fitting, column, &count) : NULL;
    if (suspect && count * 10 >= fitting->rows.count * 9) {
        out->left_out = "it is an id, different in nearly every row";
        release(values);
    } else if (values) {
        keep_values_apart(fitting, out, values, count, exact && !fitting->candidates->keep_spacing);
    }
}

typedef struct category_count {
    const char *word;
    size_t count;
} category_count;

static int compare_words(const void *left, const void *right) {
    return strcmp(((const category_count *)left)->word, ((const category_count *)right)->word);
}

static int compare_counts(const void *left, const void *right) {
    size_t a = ((const category_count *)left)->count, b = ((const category_count *)right)->count;
    return a != b ? (a < b) - (a > b) : compare_words(left, right);
}

/* NULL if a model should read the column's categories themselves. */
static const char *why_leave_out(const schema_fitting *fitting, const column *column, bool required, size_t distinct,
                                 size_t present) {
    const derive_request *derive = &fitting->candidates->derive;
    const bool is_scattered = present >= MIN_ROWS_FOR_ID && distinct * 2 > present;
    if (is_read_as_text(fitting->candidates, column) &&
        (is_scattered || fitting->candidates->keep_numbers || names_include(&derive->text, column->name)))
        return STANDS_AS_TEXT;
    if (distinct == 0 || (distinct == 1 && present == fitting->rows.count))
        return distinct == 0 ? "it is empty" : "it is constant";
    const bool repeats = (double)(present - distinct) >= LEAST_REPEATED_SHARE * (double)present;
    if (derive->automatic && distinct > MOST_DIRECT_CATEGORIES && (repeats || required))
        return STANDS_AS_STATISTICS;
    return is_scattered && !required ? "its values rarely repeat, as with names and ids" : NULL;
}

/* Codes follow the words' order and not the rows', so shuffling a file does not change them. */
static void fit_categories(const schema_fitting *fitting, const column *column, bool required, feature *out) {
    category_count *counts = allocate(fitting->ctx, column->categories.count, sizeof(category_count));
    if (!counts)
        return;
    for (size_t i = 0; i < fitting->rows.count; i++) {
        int32_t category = column_category(column, fitting->rows.rows[i]);
        if (category == NO_WORD)
            out->missing++;
        else
            counts[category].count++;
    }
    size_t distinct = 0, present = fitting->rows.count - out->missing;
    for (size_t code = 0; code < column->categories.count; code++)
        if (counts[code].count > 0)
            counts[distinct++] =
                (category_count){.word = dictionary_word(&column->categories, code).bytes, .count = counts[code].count};
    out->left_out = why_leave_out(fitting, column, required, distinct, present);
    if (!out->left_out || out->left_out == STANDS_AS_STATISTICS) {
        const size_t most = out->left_out ? MOST_KNOWN_CATEGORIES : MAX_CATEGORIES;
        if (distinct > most)
            qsort(counts, distinct, sizeof(category_count), compare_counts);
        distinct = size_min(distinct, most);
        qsort(counts, distinct, sizeof(category_count), compare_words);
        for (size_t i = 0; i < distinct; i++)
            dictionary_add(fitting->ctx, &out->categories, slice_of(counts[i].word));
    }
    release(counts);
}

static void fit_column(void *argument, size_t index, size_t worker) {
    (void)worker;
    const schema_fitting *fitting = argument;
    const column *column = fitting->candidates->columns[index];
    feature *out = &fitting->schema->columns[index];
    *out =
        (feature){.name = copy_text(fitting->ctx, column->name), .type = column->type, .form = column_form_of(column)};
    bool required = names_include(fitting->candidates->required, column->name);
    if (column->type == COLUMN_CATEGORY)
        fit_categories(fitting, column, required, out);
    else
        fit_numbers(fitting, column, required, out);
    column_rest(column);
}

/* A table on disk has one column resident at a time. */
static bool fit_columns(context *ctx, schema_fitting *fitting) {
    const table *data = fitting->candidates->data;
    void *claim = table_claim_visit(ctx, data, 1);
    TRY(claim);
    pool_run(table_is_on_disk(data) ? NULL : ctx->pool, fitting->candidates->count, fit_column, fitting);
    release(claim);
    return succeeded(ctx);
}

bool schema_count_features(context *ctx, schema *schema) {
    schema->category_counts = allocate(ctx, schema->column_count, sizeof(uint32_t));
    for (size_t i = 0; schema->category_counts && i < schema->column_count; i++)
        if (!schema->columns[i].left_out)
            schema->category_counts[schema->width++] = (uint32_t)schema->columns[i].categories.count;
    return schema->category_counts != NULL;
}

static bool add_derived(context *ctx, const candidates *candidates, row_set rows, schema *schema) {
    TRY(derivations_fit(ctx, candidates, rows, &schema->columns, &schema->column_count));
    if (candidates->derive.only_to_measure)
        return true;
    TRY(resize(ctx, &schema->trained.rows, rows.count, sizeof(uint32_t)));
    memcpy(schema->trained.rows, rows.rows, rows.count * sizeof(uint32_t));
    schema->trained.count = rows.count;
    schema->trained_on = candidates->data;
    return true;
}

bool schema_fit(context *ctx, const candidates *candidates, row_set rows, schema *out) {
    *out = (schema){.columns = allocate(ctx, candidates->count, sizeof(feature))};
    if (!out->columns)
        return false;
    out->column_count = candidates->count;
    schema_fitting fitting = {.ctx = ctx, .candidates = candidates, .rows = rows, .schema = out};
    TRY(fit_columns(ctx, &fitting));
    if (derives_features(&candidates->derive) && rows.count > 0)
        TRY(add_derived(ctx, candidates, rows, out));
    TRY(schema_count_features(ctx, out));
    out->sample = candidates->samples ? candidates->samples->shape : (sample_shape){0};
    if (out->width > 0 || candidates->samples)
        return true;
    if (candidates->count == 0)
        return fail(ctx, SNUG_BAD_INPUT, "%s has no column left to learn from", candidates->data->name);
    return fail(ctx, SNUG_BAD_INPUT, "%s has no usable feature: \"%s\" is left out because %s%s",
                candidates->data->name, out->columns[0].name, out->columns[0].left_out,
                candidates->count > 1 ? ", and the others are no better" : "");
}

void schema_free(schema *schema) {
    for (size_t i = 0; i < schema->column_count; i++) {
        release(schema->columns[i].name);
        release(schema->columns[i].levels);
        dictionary_free(&schema->columns[i].categories);
        derivation_free(schema->columns[i].derivation);
    }
    release(schema->trained.rows);
    release(schema->columns);
    release(schema->category_counts);
    *schema = (struct schema){0};
}

dataset_shape schema_shape(const schema *schema, size_t rows, size_t class_count, bool weighted) {
    return (dataset_shape){.rows = rows,
                           .width = schema->width,
                           .category_counts = schema->category_counts,
                           .class_count = class_count,
                           .weighted = weighted,
                           .sample = schema->sample};
}
