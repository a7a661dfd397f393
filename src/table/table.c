#include "table/table.h"

#include "base/memory.h"
#include "table/cell.h"
#include "table/disk_failure.h"

#include <string.h>

static void column_free(column *column) {
    release(column->name);
    dictionary_free(&column->words);
    release(column->codes);
    release(column->numbers);
    dictionary_free(&column->categories);
    release(column->category_of_word);
    release(column->dates.zone_minutes);
}

void table_free(table *table) {
    for (size_t i = 0; i < table->column_count; i++)
        column_free(&table->columns[i]);
    release(table->columns);
    release(table->name);
    text_list_free(&table->source_columns);
    text_list_free(&table->source_types);
    text_list_free(&table->files);
    release(table->file_starts);
    release(table->lacks_query_input);
    release(table->lines);
    release(table->origin_rows);
    dictionary_free(&table->names);
    *table = (struct table){0};
}

size_t table_cell_bytes(const table *table) {
    size_t bytes = table->lines ? table->rows * sizeof *table->lines : 0;
    for (const column *column = table->columns; column < table->columns + table->column_count; column++)
        bytes += column->stored_as_text ? table->rows * sizeof *column->codes + dictionary_bytes(&column->words)
                                        : table->rows * sizeof *column->numbers;
    return bytes;
}

bool table_fail_too_large(context *ctx, const table *table, double scale) {
    TRY(!disk_is_at_fault(ctx));
    const size_t bytes = table_cell_bytes(table);
    const size_t whole_bytes = (size_t)((double)bytes * scale), peak_bytes = atomic_load(&ctx->memory->peak_bytes);
    phrase whole = {{0}};
    if (scale > 0)
        whole = format_phrase(", and all would take about %s", format_bytes(whole_bytes).text);
    if (scale > 0 && whole_bytes < peak_bytes) /* the cells alone do not explain the refusal */
        whole =
            format_phrase("%s, beside %s for the program and for reading %s", whole.text,
                          format_bytes(peak_bytes - bytes).text, format_counted(table->column_count, "column").text);
    return fail_within(ctx, format_phrase("%.90s is too large to load: its first %s take %s%s", table->name,
                                          format_counted(table->rows, "row").text, format_bytes(bytes).text, whole.text)
                                .text);
}

static void reorder(void *values, size_t item_bytes, const uint32_t *order, size_t rows, void *scratch) {
    if (!values)
        return;
    memcpy(scratch, values, rows * item_bytes);
    for (size_t row = 0; row < rows; row++)
        if (item_bytes == sizeof(double))
            ((double *)values)[row] = ((const double *)scratch)[order[row]];
        else if (item_bytes == sizeof(int16_t))
            ((int16_t *)values)[row] = ((const int16_t *)scratch)[order[row]];
        else
            ((uint32_t *)values)[row] = ((const uint32_t *)scratch)[order[row]];
}

bool table_reorder(context *ctx, table *table, const uint32_t *order) {
    void *scratch = allocate(ctx, table->rows, sizeof(double));
    bool first = !table->origin_rows;
    if (scratch && first && resize(ctx, &table->origin_rows, table->rows, sizeof(uint32_t)))
        memcpy(table->origin_rows, order, table->rows * sizeof(uint32_t));
    if (scratch && !first)
        reorder(table->origin_rows, sizeof(uint32_t), order, table->rows, scratch);
    for (size_t i = 0; scratch && i < table->column_count; i++) {
        reorder(table->columns[i].numbers, sizeof(double), order, table->rows, scratch);
        reorder(table->columns[i].codes, sizeof(int32_t), order, table->rows, scratch);
        reorder(table->columns[i].dates.zone_minutes, sizeof(int16_t), order, table->rows, scratch);
    }
    release(scratch);
    return succeeded(ctx);
}

static column *find_exact(const table *table, const char *name) {
    const int32_t position = dictionary_find(&table->names, slice_of(name));
    return position == NO_WORD ? NULL : &table->columns[position];
}

bool table_check_width(context *ctx, const char *name, size_t column_count) {
    if (column_count > MAX_COLUMNS)
        return fail(ctx, SNUG_BAD_INPUT, "%s has more than %s columns, which is the most that snug reads", name,
                    format_count(MAX_COLUMNS).text);
    return true;
}

column *table_add_column(context *ctx, table *table, slice name) {
    if (!table_check_width(ctx, table->name ? table->name : "the table", table->column_count + 1))
        return NULL;
    buffer normalised = {.ctx = ctx};
    text_normalise(&normalised, name);
    bool unnamed = normalised.length == 0;
    if (unnamed)
        buffer_format(&normalised, "c%zu", table->column_count + 1);
    const size_t stem = normalised.length;
    for (column *first = find_exact(table, buffer_text(&normalised));
         buffer_ok(&normalised) && find_exact(table, normalised.bytes);) {
        normalised.length = stem;
        buffer_format(&normalised, "_%u", ++first->duplicate_count + 1);
    }
    if (!buffer_ok(&normalised) || !reserve(ctx, &table->columns, table->column_count + 1, sizeof(column)) ||
        dictionary_add(ctx, &table->names, slice_of(normalised.bytes)) == NO_WORD) {
        buffer_free(&normalised);
        return NULL;
    }
    table->columns[table->column_count] = (column){.name = normalised.bytes, .unnamed = unnamed};
    return &table->columns[table->column_count++];
}

bool table_add_blank_column(context *ctx, table *table, const char *name) {
    column *column = table_add_column(ctx, table, slice_of(name));
    if (!column)
        return false;
    column->stored_as_text = true;
    if (dictionary_add(ctx, &column->words, slice_of("")) == NO_WORD)
        return false;
    column->codes = allocate(ctx, table->rows, sizeof(int32_t));
    return column->codes != NULL;
}

bool table_remove_column(context *ctx, table *table, size_t index) {
    column_free(&table->columns[index]);
    table->column_count--;
    memmove(&table->columns[index], &table->columns[index + 1], (table->column_count - index) * sizeof(column));
    dictionary_free(&table->names);
    for (size_t i = 0; i < table->column_count; i++)
        if (dictionary_add(ctx, &table->names, slice_of(table->columns[i].name)) == NO_WORD)
            return false;
    return true;
}

column *table_find(const table *table, const char *name) {
    column *found = find_exact(table, name);
    if (found || !table->columns)
        return found;
    for (size_t i = 0; i < table->column_count; i++) {
        if (!slice_is_folded(slice_of(name), table->columns[i].name))
            continue;
        if (found)
            return NULL;
        found = &table->columns[i];
    }
    return found;
}

bool names_include(const text_list *names, const char *name) {
    for (size_t i = 0; names && i < names->count; i++)
        if (slice_is_folded(slice_of(name), names->items[i]))
            return true;
    return false;
}

void table_mark_verbatim(table *table, const text_list *names) {
    for (column *column = table->columns; column < table->columns + table->column_count; column++)
        column->verbatim = !table->rules.version_1 &&
                           (column->holds_strings || column->declared_category || names_include(names, column->name));
}

void table_follow(table *table, const struct table *model) {
    for (size_t i = 0; i < table->column_count; i++) {
        const column *namesake = table_find(model, table->columns[i].name);
        if (!namesake)
            continue;
        table->columns[i].unit = namesake->unit;
        table->columns[i].verbatim = namesake->verbatim;
    }
}

/* A reader of typed files may have passed over some columns, and those are worth naming too. */
static bool lists_more(const table *table) {
    return table->has_typed_files && table->source_columns.count > table->column_count;
}

static size_t count_names(const table *table) {
    return lists_more(table) ? table->source_columns.count : table->column_count;
}

static const char *name_at(const table *table, size_t index) {
    return lists_more(table) ? table->source_columns.items[index] : table->columns[index].name;
}

static phrase list_columns(const table *table) {
    enum { SHOWN = 12 };
    phrase list = format_phrase("; its columns are");
    for (size_t i = 0; i < size_min(count_names(table), SHOWN); i++)
        list = format_phrase("%s%s %.40s", list.text, i ? "," : "", name_at(table, i));
    if (count_names(table) > SHOWN)
        list = format_phrase("%s and %zu more", list.text, count_names(table) - SHOWN);
    return list;
}

bool table_passed_over(const table *table, const char *name) {
    for (size_t i = 0; i < table->column_count; i++)
        if (slice_is_folded(slice_of(name), table->columns[i].name))
            return false;
    return lists_more(table) && names_include(&table->source_columns, name);
}

column *table_need(context *ctx, const table *table, const char *name, const char *purpose) {
    column *found = table_find(table, name);
    if (found)
        return found;
    if (table_passed_over(table, name)) {
        fail(ctx, SNUG_BAD_INPUT, "the column \"%s\" of %s cannot be read %s, as its values are not plain ones", name,
             table->name, purpose);
        return NULL;
    }
    near_miss miss = {.wanted = name};
    for (size_t i = 0; i < count_names(table); i++)
        near_miss_offer(&miss, slice_of(name_at(table, i)));
    bool headerless = true;
    for (size_t i = 0; i < table->column_count; i++)
        headerless = headerless && table->columns[i].unnamed;
    phrase hint = miss.best.text[0] ? near_miss_hint(&miss, "") : list_columns(table);
    if (headerless)
        hint = format_phrase("; it has no header, so its columns are c1 to c%zu unless --columns names them",
                             table->column_count);
    fail(ctx, SNUG_BAD_INPUT, "%s has no column \"%s\" %s%s", table->name, name, purpose, hint.text);
    return NULL;
}

const char *column_type_name(column_type type) {
    static const char *const names[] = {
        [COLUMN_UNTYPED] = "", [COLUMN_NUMBER] = "number", [COLUMN_DATE] = "date", [COLUMN_CATEGORY] = "category"};
    return names[type];
}

column_type column_type_named(const char *name) {
    for (column_type type = COLUMN_NUMBER; type <= COLUMN_CATEGORY; type++)
        if (text_equal(name, column_type_name(type)))
            return type;
    return COLUMN_UNTYPED;
}

const char *time_unit_name(time_unit unit) {
    return unit == UNIT_SECONDS ? "seconds" : unit == UNIT_MINUTES ? "minutes" : "";
}

time_unit time_unit_named(const char *name) {
    return text_equal(name, "seconds") ? UNIT_SECONDS : text_equal(name, "minutes") ? UNIT_MINUTES : UNIT_NONE;
}

const char *table_file(const table *table, size_t row) {
    row = table->origin_rows ? table->origin_rows[row] : row;
    if (!table->lines)
        return NULL;
    size_t file = table->files.count - 1;
    while (table->file_starts[file] > row)
        file--;
    return table->files.items[file];
}

phrase table_place(const table *table, size_t row) {
    const size_t first = table->origin_rows ? table->origin_rows[row] : row;
    if (first == NO_ROW)
        return format_phrase("the run's history");
    if (table->origin)
        return table_place(table->origin, first);
    if (!table->lines)
        return format_phrase("%.220s row %zu", table->name, table->taken_rows + first + 1);
    return format_phrase("%.220s %s %u", table_file(table, row), table->has_typed_files ? "row" : "line",
                         table->lines[first]);
}
