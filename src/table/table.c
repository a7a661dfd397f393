#include "table/table.h"

#include "base/memory.h"
#include "table/cell.h"

#include <string.h>

static void column_free(column *cells) {
    release(cells->name);
    dictionary_free(&cells->words);
    release(cells->codes);
    release(cells->numbers);
    dictionary_free(&cells->categories);
    release(cells->category_of_word);
}

void table_free(table *data) {
    for (size_t i = 0; i < data->column_count; i++)
        column_free(&data->columns[i]);
    release(data->columns);
    release(data->name);
    text_list_free(&data->source_columns);
    text_list_free(&data->source_types);
    text_list_free(&data->files);
    release(data->file_starts);
    release(data->lines);
    release(data->origin_rows);
    dictionary_free(&data->names);
    *data = (table){0};
}

bool table_fail_too_large(context *ctx, const table *data, double scale) {
    size_t bytes = data->lines ? data->rows * sizeof *data->lines : 0;
    for (const column *cells = data->columns; cells < data->columns + data->column_count; cells++)
        bytes += cells->held_as_words ? data->rows * sizeof *cells->codes + dictionary_bytes(&cells->words)
                                      : data->rows * sizeof *cells->numbers;
    const phrase whole =
        scale > 0 ? format_phrase(", and all would take about %s", format_bytes((size_t)((double)bytes * scale)).text)
                  : (phrase){{0}};
    return fail_within(ctx, format_phrase("%.120s is too large to load: its first %s take %s%s", data->name,
                                          format_counted(data->rows, "row").text, format_bytes(bytes).text, whole.text)
                                .text);
}

static void reorder(void *values, size_t item_bytes, const uint32_t *order, size_t rows, void *spare) {
    if (!values)
        return;
    memcpy(spare, values, rows * item_bytes);
    for (size_t row = 0; row < rows; row++)
        if (item_bytes == sizeof(double))
            ((double *)values)[row] = ((const double *)spare)[order[row]];
        else
            ((uint32_t *)values)[row] = ((const uint32_t *)spare)[order[row]];
}

bool table_reorder(context *ctx, table *data, const uint32_t *order) {
    void *spare = allocate(ctx, data->rows, sizeof(double));
    bool first = !data->origin_rows;
    if (spare && first && resize(ctx, &data->origin_rows, data->rows, sizeof(uint32_t)))
        memcpy(data->origin_rows, order, data->rows * sizeof(uint32_t));
    if (spare && !first)
        reorder(data->origin_rows, sizeof(uint32_t), order, data->rows, spare);
    for (size_t i = 0; spare && i < data->column_count; i++) {
        reorder(data->columns[i].numbers, sizeof(double), order, data->rows, spare);
        reorder(data->columns[i].codes, sizeof(int32_t), order, data->rows, spare);
    }
    release(spare);
    return succeeded(ctx);
}

static column *find_exact(const table *data, const char *name) {
    const int32_t position = dictionary_find(&data->names, slice_of(name));
    return position == NO_WORD ? NULL : &data->columns[position];
}

bool table_check_width(context *ctx, const char *name, size_t column_count) {
    return column_count <= MOST_COLUMNS ||
           fail(ctx, SNUG_BAD_INPUT, "%s has more than %s columns, which is the most that snug reads", name,
                format_count(MOST_COLUMNS).text);
}

column *table_add_column(context *ctx, table *data, slice name) {
    if (!table_check_width(ctx, data->name ? data->name : "the table", data->column_count + 1))
        return NULL;
    buffer spelt = {.ctx = ctx};
    text_normalise(&spelt, name);
    bool unnamed = spelt.length == 0;
    if (unnamed)
        buffer_format(&spelt, "c%zu", data->column_count + 1);
    const size_t stem = spelt.length;
    for (column *first = find_exact(data, buffer_text(&spelt)); buffer_ok(&spelt) && find_exact(data, spelt.bytes);) {
        spelt.length = stem;
        buffer_format(&spelt, "_%u", ++first->namesakes + 1);
    }
    if (!buffer_ok(&spelt) || !reserve(ctx, &data->columns, data->column_count + 1, sizeof(column)) ||
        dictionary_add(ctx, &data->names, slice_of(spelt.bytes)) == NO_WORD) {
        buffer_free(&spelt);
        return NULL;
    }
    data->columns[data->column_count] = (column){.name = spelt.bytes, .unnamed = unnamed};
    return &data->columns[data->column_count++];
}

bool table_remove_column(context *ctx, table *data, size_t index) {
    column_free(&data->columns[index]);
    data->column_count--;
    memmove(&data->columns[index], &data->columns[index + 1], (data->column_count - index) * sizeof(column));
    dictionary_free(&data->names);
    for (size_t i = 0; i < data->column_count; i++)
        if (dictionary_add(ctx, &data->names, slice_of(data->columns[i].name)) == NO_WORD)
            return false;
    return true;
}

column *table_find(const table *data, const char *name) {
    column *found = find_exact(data, name);
    if (found || !data->columns)
        return found;
    for (size_t i = 0; i < data->column_count; i++) {
        if (!slice_is_folded(slice_of(name), data->columns[i].name))
            continue;
        if (found)
            return NULL;
        found = &data->columns[i];
    }
    return found;
}

bool names_include(const text_list *names, const char *name) {
    for (size_t i = 0; names && i < names->count; i++)
        if (slice_is_folded(slice_of(name), names->items[i]))
            return true;
    return false;
}

static phrase list_columns(const table *data) {
    enum { SHOWN = 12 };
    phrase list = format_phrase("; its columns are");
    for (size_t i = 0; i < size_min(data->column_count, SHOWN); i++)
        list = format_phrase("%s%s %.40s", list.text, i ? "," : "", data->columns[i].name);
    if (data->column_count > SHOWN)
        list = format_phrase("%s and %zu more", list.text, data->column_count - SHOWN);
    return list;
}

column *table_need(context *ctx, const table *data, const char *name, const char *purpose) {
    column *found = table_find(data, name);
    if (found)
        return found;
    near_miss miss = {.wanted = name};
    bool headerless = true;
    for (size_t i = 0; i < data->column_count; i++) {
        near_miss_offer(&miss, slice_of(data->columns[i].name));
        headerless = headerless && data->columns[i].unnamed;
    }
    phrase hint = miss.best.text[0] ? near_miss_hint(&miss, "") : list_columns(data);
    if (headerless)
        hint = format_phrase("; it has no header, so its columns are c1 to c%zu unless --columns names them",
                             data->column_count);
    fail(ctx, SNUG_BAD_INPUT, "%s has no column \"%s\" %s%s", data->name, name, purpose, hint.text);
    return NULL;
}

const char *column_type_name(column_type type) {
    static const char *const names[] = {
        [COLUMN_UNSETTLED] = "", [COLUMN_NUMBER] = "number", [COLUMN_DATE] = "date", [COLUMN_CATEGORY] = "category"};
    return names[type];
}

column_type column_type_named(const char *name) {
    for (column_type type = COLUMN_NUMBER; type <= COLUMN_CATEGORY; type++)
        if (text_equal(name, column_type_name(type)))
            return type;
    return COLUMN_UNSETTLED;
}

const char *table_file(const table *data, size_t row) {
    row = data->origin_rows ? data->origin_rows[row] : row;
    if (!data->lines)
        return NULL;
    size_t file = data->files.count - 1;
    while (data->file_starts[file] > row)
        file--;
    return data->files.items[file];
}

phrase table_place(const table *data, size_t row) {
    const size_t first = data->origin_rows ? data->origin_rows[row] : row;
    if (first == NO_ROW)
        return format_phrase("the run's history");
    if (data->origin)
        return table_place(data->origin, first);
    if (!data->lines)
        return format_phrase("%.220s row %zu", data->name, first + 1);
    return format_phrase("%.220s line %u", table_file(data, row), data->lines[first]);
}
