/* The page of `snug explain --report`. */
#include "present/explained.h"

#include "base/memory.h"
#include "report/html.h"

#include <string.h>

enum { MOST_BARS = 14, MOST_EFFECTS = 6, MOST_ROW_BARS = 9, MOST_SINGLE_ROWS = 4 };

static const char *column_name(const explained_run *explained, size_t column) {
    return dictionary_word(&explained->explanation->columns.names, column).bytes;
}

/* Under --time an outcome counts only through its history, and the page shows its previous value. */
static bool looks_back(const explained_run *explained, size_t column) {
    const history_recipe *recipe = explained->explanation->columns.recipe;
    for (size_t i = 0; recipe && i < recipe->column_count; i++)
        if (text_equal(recipe->columns[i].name, column_name(explained, column)))
            return history_is_outcome(recipe, i);
    return false;
}

static const float *shown_parts(const explained_run *explained, size_t index) {
    return explained->explanation->shown_parts + index * explained->explanation->width;
}

static size_t shown_class(const explained_run *explained, size_t index) {
    const explanation *explanation = explained->explanation;
    return explanation_names_classes(explanation) ? (size_t)shown_parts(explained, index)[explanation->width - 1] : 0;
}

static void section_overall(buffer *page, const explained_run *explained) {
    const size_t count = size_min(explained_columns(explained->explanation), MOST_BARS);
    amount amounts[MOST_BARS];
    for (size_t i = 0; i < count; i++)
        amounts[i] = (amount){.name = format_phrase("%s", column_name(explained, explained->effects[i].column)),
                              .value = explained->effects[i].size};
    html_begin_section(page, "Importance", "The mean size of each column's part, over all the rows.", false);
    chart_amounts(page, amounts, count, false);
    html_end_section(page);
}

static void section_method(buffer *page, const explained_run *explained) {
    const explanation *explanation = explained->explanation;
    const phrase note =
        format_phrase("A row's parts, one for each column, add up with its bias to %s.", explained->total.text);
    html_begin_section(page, "Method", note.text, false);
    buffer_add_text(page, "<ul>");
    for (size_t i = 0; i < explained->methods.count; i++)
        html_element(page, "li", explained->methods.items[i]);
    html_element(page, "li", "a column's part includes those of the features that are made from it");
    html_element(page, "li", "the parts say what the model relies on, which need not be what causes the target");
    if (explanation->shown.count < explanation->rows)
        html_element(
            page, "li",
            format_phrase("the charts below draw on %s of the rows", format_count(explanation->shown.count).text).text);
    buffer_add_text(page, "</ul>");
    html_end_section(page);
}

/* Gives each predicted class a colour of its own, if there are few enough. Returns the count of series. */
static size_t list_dots(const explained_run *explained, size_t column, point *dots, series *out) {
    const explanation *explanation = explained->explanation;
    const text_list *classes = &explained->pipeline->target.classes;
    const double *values = explanation->shown.cells.columns[column].numbers;
    const bool by_class = explanation_names_classes(explanation) && classes->count <= MOST_SERIES;
    const size_t count = by_class ? classes->count : 1;
    for (size_t each = 0; each < count; dots += out[each++].count) {
        out[each] = (series){.name = by_class ? classes->items[each] : NULL, .points = dots};
        for (size_t i = 0; i < explanation->shown.count; i++)
            if (!by_class || shown_class(explained, i) == each)
                dots[out[each].count++] = (point){values[i], shown_parts(explained, i)[column]};
    }
    return count;
}

/* An axis cannot tell apart values that share their first digits, so this takes the least from each, and returns it. */
static double remove_shared_digits(point *dots, size_t count) {
    double least = INFINITY, most = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        least = fmin(least, dots[i].x);
        most = fmax(most, dots[i].x);
    }
    if (!(least < most && most - least < 1e-5 * fabs(least)))
        return 0;
    for (size_t i = 0; i < count; i++)
        dots[i].x -= least;
    return least;
}

static void add_number_effect(buffer *page, const explained_run *explained, size_t column, const char *title) {
    const explanation *explanation = explained->explanation;
    const struct column *values = &explanation->shown.cells.columns[column];
    point *dots = allocate(page->ctx, explanation->shown.count, sizeof *dots);
    if (!dots)
        return;
    series groups[MOST_SERIES];
    const size_t group_count = list_dots(explained, column, dots, groups);
    size_t missing = 0;
    double missing_total = 0;
    for (size_t i = 0; i < explanation->shown.count; i++) {
        missing += isnan(dots[i].x) != 0;
        missing_total += isnan(dots[i].x) ? dots[i].y : 0;
    }
    const phrase without =
        format_phrase(" In the %s without a value, its part averages %s.", format_counted(missing, "row").text,
                      format_score(missing_total / (double)size_max(1, missing)).text);
    const phrase note = format_phrase("A dot for each row%s.%s", group_count > 1 ? ", by its predicted class" : "",
                                      missing ? without.text : "");
    const double origin = values->type == COLUMN_DATE ? 0 : remove_shared_digits(dots, explanation->shown.count);
    const phrase x_label = format_phrase("%s%s%s", looks_back(explained, column) ? "previous " : "",
                                         format_shortened(values->name, 50).text,
                                         origin == 0 ? "" : format_phrase(", above %.15g", origin).text);
    html_begin_section(page, title, note.text, false);
    chart_plot(page, &(plot){.x_label = x_label.text,
                             .y_label = "its part",
                             .data = groups,
                             .series_count = group_count,
                             .dots = true,
                             .mark = {NAN, 0},
                             .spell_x = values->type == COLUMN_DATE ? date_format : NULL});
    html_end_section(page);
    release(dots);
}

/* Of the rows that share a category and a predicted class, since parts of different classes' logits cannot be mixed. */
typedef struct category_effect {
    size_t first; /* among the shown rows */
    size_t rows;
    double total;
} category_effect;

static int compare_rows(const void *left, const void *right) {
    const category_effect *a = left, *b = right;
    return a->rows != b->rows ? (a->rows < b->rows) - (a->rows > b->rows)
                              : (a->first > b->first) - (a->first < b->first);
}

static int compare_amounts(const void *left, const void *right) {
    const amount *a = left, *b = right;
    return a->value != b->value ? compare_numbers(&b->value, &a->value) : strcmp(a->name.text, b->name.text);
}

/* `out` is zeroed, with room for every shown row. Returns how many it fills. */
static size_t list_category_effects(const explained_run *explained, size_t column, category_effect *out) {
    const double *codes = explained->explanation->shown.cells.columns[column].numbers;
    size_t count = 0;
    for (size_t i = 0; i < explained->explanation->shown.count; i++) {
        category_effect *effect = out;
        for (; effect < out + count; effect++) {
            const bool is_same = codes[effect->first] == codes[i] || (isnan(codes[effect->first]) && isnan(codes[i]));
            if (is_same && shown_class(explained, effect->first) == shown_class(explained, i))
                break;
        }
        if (effect == out + count)
            out[count++].first = i;
        effect->rows++;
        effect->total += shown_parts(explained, i)[column];
    }
    return count;
}

static phrase label_category(const explained_run *explained, size_t column, size_t index) {
    const struct column *values = &explained->explanation->shown.cells.columns[column];
    const double code = values->numbers[index];
    const char *name = isnan(code) ? "(missing)" : dictionary_word(&values->categories, (size_t)code).bytes;
    if (!explanation_names_classes(explained->explanation))
        return format_phrase("%s", name);
    const char *class_name = explained->pipeline->target.classes.items[shown_class(explained, index)];
    return format_phrase("%s: %s", format_shortened(name, 12).text, class_name);
}

static void add_category_effect(buffer *page, const explained_run *explained, size_t column, const char *title) {
    category_effect *effects = allocate(page->ctx, explained->explanation->shown.count, sizeof *effects);
    if (!effects)
        return;
    const size_t found = list_category_effects(explained, column, effects), count = size_min(found, MOST_BARS);
    sort_items(page->ctx, effects, found, sizeof *effects, compare_rows);
    amount amounts[MOST_BARS];
    for (size_t i = 0; i < count; i++)
        amounts[i] = (amount){.name = label_category(explained, column, effects[i].first),
                              .value = effects[i].total / (double)effects[i].rows};
    sort_items(page->ctx, amounts, count, sizeof *amounts, compare_amounts);
    const phrase note = format_phrase("The mean part for each %s%svalue%s.", found > count ? "common " : "",
                                      looks_back(explained, column) ? "previous " : "",
                                      explanation_names_classes(explained->explanation) ? " and predicted class" : "");
    html_begin_section(page, title, note.text, false);
    chart_amounts(page, amounts, count, true);
    html_end_section(page);
    release(effects);
}

static void section_effects(buffer *page, const explained_run *explained) {
    const explanation *explanation = explained->explanation;
    for (size_t i = 0; i < size_min(explained_columns(explanation), MOST_EFFECTS) && explained->effects[i].size > 0;
         i++) {
        const size_t column = explained->effects[i].column;
        const column_type type = explanation->shown.cells.columns[column].type;
        const phrase title = format_phrase("Effect of %s", format_shortened(column_name(explained, column), 50).text);
        if (type == COLUMN_CATEGORY)
            add_category_effect(page, explained, column, title.text);
        else if (type != COLUMN_UNTYPED)
            add_number_effect(page, explained, column, title.text);
    }
}

/* Of the columns' parts and the bias, without its offset. */
static double shown_total(const explained_run *explained, size_t index) {
    double total = 0;
    for (size_t i = 0; i <= explained_columns(explained->explanation); i++)
        total += shown_parts(explained, index)[i];
    return total;
}

static phrase label_cell(const explained_run *explained, size_t column, size_t index) {
    const struct column *values = &explained->explanation->shown.cells.columns[column];
    const phrase name = format_shortened(values->name, 16);
    if (values->type == COLUMN_UNTYPED)
        return name;
    if (looks_back(explained, column))
        return format_phrase("earlier %s", name.text);
    const double value = values->numbers[index];
    const phrase text = isnan(value)                  ? format_phrase("missing")
                        : values->type == COLUMN_DATE ? date_format(value)
                        : values->type == COLUMN_CATEGORY
                            ? format_shortened(dictionary_word(&values->categories, (size_t)value).bytes, 14)
                            : format_phrase(fabs(value) < 1e6 ? "%g" : "%.12g", value);
    return format_phrase("%s = %s", name.text, text.text);
}

/* The column with the largest part that is not yet listed. */
static size_t next_largest(const float *parts, size_t count, const size_t *listed, size_t listed_count) {
    size_t best = count;
    for (size_t column = 0; column < count; column++) {
        bool is_listed = false;
        for (size_t i = 0; i < listed_count; i++)
            is_listed |= listed[i] == column;
        if (!is_listed && (best == count || fabsf(parts[column]) > fabsf(parts[best])))
            best = column;
    }
    return best;
}

static void add_single_row(buffer *page, const explained_run *explained, size_t index, const char *which) {
    const explanation *explanation = explained->explanation;
    const size_t columns = explained_columns(explanation), row = explanation->shown.rows[index];
    const float *parts = shown_parts(explained, index);
    const double total = shown_total(explained, index), offset = explanation->bias_offset;
    amount amounts[MOST_ROW_BARS + 1];
    size_t listed[MOST_ROW_BARS], count = 0;
    double rest = total - parts[columns];
    for (; count < size_min(columns, MOST_ROW_BARS); count++) {
        const size_t column = listed[count] = next_largest(parts, columns, listed, count);
        amounts[count] = (amount){.name = label_cell(explained, column, index), .value = parts[column]};
        rest -= parts[column];
    }
    if (count < columns)
        amounts[count++] = (amount){.name = format_counted(columns - MOST_ROW_BARS, "other"), .value = rest};
    const text_list *classes = &explained->pipeline->target.classes;
    const phrase of_class = explanation_names_classes(explanation)
                                ? format_phrase(", for the class %.60s", classes->items[shown_class(explained, index)])
                            : classes->count
                                ? format_phrase(", a probability of %s", format_share(1 / (1 + exp(-total))).text)
                                : (phrase){{0}};
    const phrase note = format_phrase("From a bias of %s to %s%s.", format_score(offset + parts[columns]).text,
                                      format_score(offset + total).text, of_class.text);
    html_begin_section(page, format_phrase("Row %s%s", format_count(row + 1).text, which).text, note.text, false);
    chart_amounts(page, amounts, count, true);
    html_end_section(page);
}

typedef struct ranked_row {
    double total; /* first, for compare_numbers */
    size_t index;
} ranked_row;

static void section_single_rows(buffer *page, const explained_run *explained) {
    static const char *const titles[MOST_SINGLE_ROWS] = {": the highest", ": a high one", ": a low one",
                                                         ": the lowest"};
    const size_t count = explained->explanation->shown.count;
    ranked_row *rows = allocate(page->ctx, count, sizeof *rows);
    for (size_t i = 0; rows && i < count; i++)
        rows[i] = (ranked_row){.total = -shown_total(explained, i), .index = i};
    if (rows && sort_items(page->ctx, rows, count, sizeof *rows, compare_numbers)) {
        for (size_t i = 0; i < size_min(count, MOST_SINGLE_ROWS); i++) {
            if (count <= MOST_SINGLE_ROWS)
                add_single_row(page, explained, i, "");
            else
                add_single_row(page, explained, rows[i * (count - 1) / (MOST_SINGLE_ROWS - 1)].index, titles[i]);
        }
    }
    release(rows);
}

bool explained_report_write(buffer *page, const explained_run *explained) {
    buffer subtitle = {.ctx = page->ctx};
    buffer_format(&subtitle, "%s on %s" DOT "%s" DOT "snug %s", explained->pipeline->name, explained->rows->name,
                  format_counted(explained->explanation->rows, "row").text, snug_version());
    html_begin(page, format_phrase("Explaining predictions of %s", explained->pipeline->target.name).text,
               buffer_text(&subtitle));
    buffer_free(&subtitle);
    section_overall(page, explained);
    section_method(page, explained);
    section_effects(page, explained);
    section_single_rows(page, explained);
    html_end(page);
    return succeeded(page->ctx);
}
