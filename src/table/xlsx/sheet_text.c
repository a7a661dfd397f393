#include "table/xlsx/sheet_text.h"

#include "base/memory.h"
#include "table/xlsx/cells.h"

#include <string.h>

/* A rectangle of more cells than this must have one in MOST_SPARSITY filled. */
enum { ALWAYS_READ_CELLS = 1 << 22, MOST_SPARSITY = 1000, MOST_SHEETS_NAMED = 8 };

/* The cells that have values. A sheet's declared range may be absent or wrong, and counts cells with only a style. */
typedef struct sheet_extent {
    size_t filled;
    cell_place first, last; /* the corners */
    size_t unsaved_formulas;
    cell_place first_unsaved;
} sheet_extent;

struct sheet_text {
    workbook book;
    size_t index;
    bool is_named, has_decimal_commas, is_done;
    sheet_extent extent;
    cell_walk walk;
    cell_place written; /* the last cell that the text has reached */
    buffer text;
    size_t taken_bytes; /* of `text` */
};

static void extend(void *user, const sheet_cell *cell) {
    sheet_extent *extent = user;
    if (extent->filled++ == 0)
        extent->first = cell->place;
    extent->first.column = size_min(extent->first.column, cell->place.column);
    extent->last = (cell_place){.row = cell->place.row, .column = size_max(extent->last.column, cell->place.column)};
}

static bool measure(sheet_text *sheet) {
    sheet->extent = (sheet_extent){0};
    cell_walk walk = {.book = &sheet->book, .visit = extend, .user = &sheet->extent, .skips_numbers = true};
    bool ok = cell_walk_start(&walk, sheet->index);
    for (bool is_done = false; ok && !is_done;)
        ok = package_advance(sheet->book.package, &is_done);
    sheet->extent.unsaved_formulas = walk.unsaved_formulas;
    sheet->extent.first_unsaved = walk.first_unsaved;
    cell_walk_free(&walk);
    return ok;
}

static phrase list_sheets(const workbook *book) {
    phrase list = {{0}};
    for (size_t i = 0; i < size_min(book->sheet_names.count, MOST_SHEETS_NAMED); i++)
        list = format_phrase("%s%s\"%.31s\"", list.text, i > 0 ? ", " : "", book->sheet_names.items[i]);
    return book->sheet_names.count > MOST_SHEETS_NAMED ? format_phrase("%s and more", list.text) : list;
}

/* A name comes before a number, as a sheet may be called 2024, or 2. Past the last if there is no such sheet. */
static size_t index_of(const workbook *book, const char *wanted) {
    for (size_t i = 0; i < book->sheet_names.count; i++) {
        const char *name = book->sheet_names.items[i];
        if (text_equal(name, wanted) || slice_is_folded(slice_trim(slice_of(name)), wanted))
            return i;
    }
    return xml_index(wanted) - 1;
}

static bool find_named(sheet_text *sheet, const char *wanted) {
    const workbook *book = &sheet->book;
    sheet->index = index_of(book, wanted);
    if (sheet->index >= book->sheet_names.count)
        return fail(book->ctx, SNUG_BAD_INPUT, "%s has no sheet \"%s\"; it has %s", book->path, wanted,
                    list_sheets(book).text);
    TRY(measure(sheet));
    return sheet->extent.filled > 0 || fail(book->ctx, SNUG_BAD_INPUT, "the sheet \"%s\" of %s is empty",
                                            book->sheet_names.items[sheet->index], book->path);
}

static bool find_first_filled(sheet_text *sheet) {
    const workbook *book = &sheet->book;
    for (sheet->index = 0; sheet->index < book->sheet_names.count; sheet->index++) {
        if (!book->sheet_is_hidden.bytes[sheet->index])
            TRY(measure(sheet));
        if (sheet->extent.filled > 0)
            return true;
    }
    return fail(book->ctx, SNUG_BAD_INPUT, "%s is empty: none of its visible sheets has a value", book->path);
}

static bool check_extent(const sheet_text *sheet) {
    const sheet_extent *extent = &sheet->extent;
    const size_t cells = extent->last.row * (extent->last.column - extent->first.column + 1);
    if (cells <= size_max(ALWAYS_READ_CELLS, MOST_SPARSITY * extent->filled))
        return true;
    return fail(sheet->book.ctx, SNUG_BAD_INPUT,
                "%s: the sheet \"%s\" reaches %s, but has only %s; delete the stray cells far from its table",
                sheet->book.path, sheet->book.sheet_names.items[sheet->index], cell_place_name(extent->last).text,
                format_counted(extent->filled, "value").text);
}

static void write_commas_to(sheet_text *sheet, size_t column) {
    for (; sheet->written.column < column; sheet->written.column++)
        buffer_add(&sheet->text, ",", 1);
}

/* In a table of one column, an empty cell is quoted, or it would be a blank line. */
static void end_rows_before(sheet_text *sheet, size_t row) {
    const sheet_extent *extent = &sheet->extent;
    for (; sheet->written.row < row; sheet->written.row++) {
        if (sheet->written.row >= extent->first.row)
            write_commas_to(sheet, extent->last.column);
        buffer_add(&sheet->text, "\n", 1);
        sheet->written.column = extent->first.column;
        if (extent->first.column == extent->last.column && sheet->written.row >= extent->first.row &&
            sheet->written.row + 1 < row)
            buffer_add_text(&sheet->text, "\"\"");
    }
}

static void write_cell(void *user, const sheet_cell *cell) {
    sheet_text *sheet = user;
    end_rows_before(sheet, cell->place.row);
    write_commas_to(sheet, cell->place.column);
    const char *point = cell->is_number && sheet->has_decimal_commas ? strchr(cell->text.bytes, '.') : NULL;
    if (point && !strchr(cell->text.bytes, ':'))
        buffer_format(&sheet->text, "\"%.*s,%s\"", (int)(point - cell->text.bytes), cell->text.bytes, point + 1);
    else if (strcspn(cell->text.bytes, ",\"\r\n") < cell->text.length)
        buffer_add_quoted(&sheet->text, cell->text);
    else
        buffer_add(&sheet->text, cell->text.bytes, cell->text.length);
}

static bool start_sheet(context *ctx, const char *path, const table_source *source, sheet_text *sheet) {
    sheet->text.ctx = ctx;
    sheet->is_named = source->sheet && !source->sheet_is_hint;
    sheet->has_decimal_commas = source->rules.decimal == ',';
    TRY(workbook_open(ctx, path, &sheet->book));
    const bool has_hinted = source->sheet && index_of(&sheet->book, source->sheet) < sheet->book.sheet_names.count;
    TRY(sheet->is_named || has_hinted ? find_named(sheet, source->sheet) : find_first_filled(sheet));
    TRY(check_extent(sheet));
    sheet->written = (cell_place){.row = 1, .column = sheet->extent.first.column};
    sheet->walk = (cell_walk){.book = &sheet->book, .visit = write_cell, .user = sheet};
    return cell_walk_start(&sheet->walk, sheet->index);
}

sheet_text *sheet_text_open(context *ctx, const char *path, const table_source *source) {
    sheet_text *sheet = allocate(ctx, 1, sizeof *sheet);
    if (!sheet || start_sheet(ctx, path, source, sheet))
        return sheet;
    sheet_text_close(sheet);
    return NULL;
}

void sheet_text_close(sheet_text *sheet) {
    if (!sheet)
        return;
    cell_walk_free(&sheet->walk);
    workbook_free(&sheet->book);
    buffer_free(&sheet->text);
    release(sheet);
}

size_t sheet_text_read(sheet_text *sheet, char *out, size_t capacity) {
    while (sheet->taken_bytes == sheet->text.length && !sheet->is_done) {
        buffer_clear(&sheet->text);
        sheet->taken_bytes = 0;
        if (!package_advance(sheet->book.package, &sheet->is_done))
            return 0;
        if (sheet->is_done)
            end_rows_before(sheet, sheet->extent.last.row + 1);
    }
    const size_t count = size_min(capacity, sheet->text.length - sheet->taken_bytes);
    memcpy(out, buffer_text(&sheet->text) + sheet->taken_bytes, count);
    sheet->taken_bytes += count;
    return count;
}

double sheet_text_bytes_behind(const sheet_text *sheet) {
    return package_bytes_behind(sheet->book.package);
}

void sheet_text_announce(const sheet_text *sheet) {
    const workbook *book = &sheet->book;
    if (!sheet->is_named && book->sheet_names.count > 1)
        notice(book->ctx, "%s: read the sheet \"%s\"; --sheet chooses among %s", book->path,
               book->sheet_names.items[sheet->index], list_sheets(book).text);
    if (sheet->extent.unsaved_formulas > 0)
        notice(book->ctx,
               "warning: %s has %s with no saved value, first in %s, read as missing; open and save it in a "
               "spreadsheet to compute them",
               book->path, format_counted(sheet->extent.unsaved_formulas, "formula").text,
               cell_place_name(sheet->extent.first_unsaved).text);
}
