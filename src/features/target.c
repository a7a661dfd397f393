#include "features/target.h"

#include "base/memory.h"
#include "features/classes.h"
#include "table/on_disk.h"

#include <math.h>

/* Whole numbers are taken for classes up to this many values, if each has a few rows on average. */
enum { MAX_NUMBERED_CLASSES = 10, MIN_ROWS_PER_CLASS = 5 };

/* Distinct values of a numeric column, counted only as far as matters. */
static size_t count_distinct(const table *table, const column *column, size_t *present, bool *whole) {
    double seen[MAX_NUMBERED_CLASSES + 1];
    size_t count = 0;
    *whole = true;
    for (size_t row = 0; row < table->rows && count < COUNT_OF(seen); row++) {
        double value = column->numbers[row];
        if (isnan(value))
            continue;
        size_t at = 0;
        while (at < count && seen[at] != value)
            at++;
        seen[at] = value;
        count += at == count;
        *whole = *whole && value == floor(value);
        ++*present;
    }
    return count;
}

/* Zeros with some larger number, as rare demand has, and not the 0 and 1 of two classes. */
static bool is_rare_amount(const table *table, const column *column) {
    bool has_zero = false, has_amount = false;
    for (size_t row = 0; row < table->rows; row++) {
        has_zero = has_zero || column->numbers[row] == 0;
        has_amount = has_amount || column->numbers[row] > 1;
    }
    return has_zero && has_amount;
}

static bool decide_task(context *ctx, const table *table, column *column, bool may_be_constant, task_choice *task,
                        phrase *reason) {
    *reason = format_phrase("as the settings ask");
    if (*task == TASK_CLASSIFICATION)
        return true;
    TRY(column_infer(ctx, table, column, *task == TASK_REGRESSION ? COLUMN_NUMBER : COLUMN_UNTYPED, 0));
    if (column->type == COLUMN_DATE)
        return fail(ctx, SNUG_BAD_INPUT,
                    "the target \"%s\" holds dates; derive a number from them with --query, or "
                    "give --task classification",
                    column->name);
    if (column->type == COLUMN_CATEGORY) {
        *task = TASK_CLASSIFICATION;
        *reason = format_phrase("it holds text");
        return true;
    }
    size_t present = 0;
    bool whole;
    size_t distinct = count_distinct(table, column, &present, &whole);
    if (distinct < (may_be_constant ? 1 : 2))
        return fail_constant_target(ctx, table, column, distinct);
    if (*task == TASK_REGRESSION)
        return true;
    bool classes = whole && distinct > 1 && !(may_be_constant && is_rare_amount(table, column)) &&
                   distinct <= (*task == TASK_AUTO ? MAX_NUMBERED_CLASSES : 2) &&
                   present >= distinct * (distinct == 2 ? 2 : MIN_ROWS_PER_CLASS);
    *task = classes ? TASK_CLASSIFICATION : TASK_REGRESSION;
    *reason = classes
                  ? format_phrase("it holds only %zu whole numbers; --task regression would predict a number", distinct)
                  : format_phrase("it holds numbers");
    return true;
}

bool target_choose(context *ctx, const table *table, column *column, task_choice task, bool may_be_constant,
                   target *out) {
    *out = (target){.name = copy_text(ctx, column->name)};
    TRY(out->name);
    TRY(decide_task(ctx, table, column, may_be_constant, &task, &out->reason));
    column_rest(column);
    if (task == TASK_REGRESSION)
        return true;
    return classes_collect(ctx, table, column, &out->classes);
}

void target_free(target *target) {
    release(target->name);
    text_list_free(&target->classes);
}

const char *target_task_name(const target *target) {
    return target->classes.count == 0 ? "regression" : target->classes.count == 2 ? "binary" : "multiclass";
}

json_t *target_to_json(context *ctx, const target *target) {
    json_t *object = json_pack("{ss ss ss so}", "name", target->name, "task", target_task_name(target), "reason",
                               target->reason.text, "classes", json_from_list(ctx, &target->classes));
    if (target->classes.count == 2)
        json_put(ctx, object, "positive", json_from_text(target->classes.items[1]));
    if (target->offset != 0)
        json_put(ctx, object, "offset", json_real(target->offset));
    return json_finished(ctx, object);
}

bool target_from_json(context *ctx, const json_t *object, target *out) {
    *out = (target){.name = copy_text(ctx, json_text_at(object, "name"))};
    TRY(out->name);
    TRY(json_to_list(ctx, json_object_get(object, "classes"), &out->classes));
    if (out->classes.count == 0)
        out->offset = json_number_value(json_object_get(object, "offset"));
    return true;
}

static bool read_numbers(context *ctx, const table *table, column *column, double offset, float *out) {
    TRY(column_infer(ctx, table, column, COLUMN_NUMBER, 0));
    for (size_t row = 0; row < table->rows; row++)
        out[row] = (float)(column->numbers[row] - offset);
    column_rest(column);
    return true;
}

static bool read_weights(context *ctx, const table *table, const char *name, float *largest, outcomes *out) {
    column *column = table_need(ctx, table, name, "for --weight");
    if (!column)
        return false;
    TRY(resize(ctx, &out->weights, table->rows, sizeof(float)));
    TRY(read_numbers(ctx, table, column, 0, out->weights));
    for (size_t row = 0; row < table->rows; row++) {
        float weight = out->weights[row];
        *largest = fmaxf(*largest, weight);
        if (!isnan(out->labels[row]) && !(weight >= 0 && weight <= 1e30F))
            return fail(ctx, SNUG_BAD_INPUT,
                        "%s, column \"%s\": the weight is %s; give every row a weight from 0 to 1e30",
                        table_place(table, row).text, column->name,
                        isnan(weight) ? "missing"
                        : weight < 0  ? "negative"
                                      : "too large");
    }
    return true;
}

bool outcomes_read_block(context *ctx, const table *table, const target *target, const char *weight_name,
                         outcome_counts *counts, outcomes *out) {
    *out = (outcomes){.labels = allocate(ctx, table->rows, sizeof(float)),
                      .usable.rows = allocate(ctx, table->rows, sizeof(uint32_t))};
    column *column = out->labels && out->usable.rows ? table_need(ctx, table, target->name, "for --target") : NULL;
    if (!column || !(target->classes.count ? classes_read(ctx, table, column, &target->classes, out->labels)
                                           : read_numbers(ctx, table, column, target->offset, out->labels)))
        return false;
    if (weight_name && !read_weights(ctx, table, weight_name, &counts->largest_weight, out))
        return false;
    for (size_t row = 0; row < table->rows; row++) {
        counts->unlabelled += isnan(out->labels[row]) != 0;
        if (!isnan(out->labels[row]) && (!out->weights || out->weights[row] > 0))
            out->usable.rows[out->usable.count++] = (uint32_t)row;
    }
    counts->rows += table->rows;
    counts->usable += out->usable.count;
    return true;
}

bool outcome_counts_check(context *ctx, const table *table, const target *target, const char *weight_name,
                          const outcome_counts *counts) {
    const size_t weightless = counts->rows - counts->unlabelled - counts->usable;
    if (counts->largest_weight != 0 && !(counts->largest_weight >= 1e-30F))
        return fail(ctx, SNUG_BAD_INPUT, "%s, column \"%s\": no weight reaches 1e-30; scale them up", table->name,
                    table_find(table, weight_name)->name);
    if (counts->usable == 0)
        return fail(ctx, SNUG_BAD_INPUT, "%s has no row with a target%s", table->name,
                    weight_name ? " and a weight above 0" : "");
    if (counts->unlabelled > 0)
        notice(ctx, "%s: left out %s with no \"%s\"", table->name, format_counted(counts->unlabelled, "row").text,
               table_find(table, target->name)->name);
    if (weightless > 0)
        notice(ctx, "%s: left out %s with a weight of 0", table->name, format_counted(weightless, "row").text);
    return true;
}

bool outcomes_read(context *ctx, const table *table, const target *target, const char *weight_name, outcomes *out) {
    outcome_counts counts = {0};
    TRY(outcomes_read_block(ctx, table, target, weight_name, &counts, out));
    return outcome_counts_check(ctx, table, target, weight_name, &counts);
}

void outcomes_free(outcomes *outcomes) {
    release(outcomes->labels);
    release(outcomes->weights);
    release(outcomes->usable.rows);
}
