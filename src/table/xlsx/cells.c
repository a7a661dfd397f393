#include "table/xlsx/cells.h"

#include "table/cell.h"

#include <string.h>

enum { LETTERS = 26, LAST_COLUMN = 16384, LAST_ROW = 1 << 28 };

phrase cell_place_name(cell_place place) {
    phrase name = format_phrase("%zu", place.row);
    for (size_t left = place.column; left > 0; left = (left - 1) / LETTERS)
        name = format_phrase("%c%s", (char)('A' + (left - 1) % LETTERS), name.text);
    return name;
}

static void fail_at_cell(const cell_walk *walk, const char *how) {
    package_fail(walk->book->package, format_phrase("cell %.20s %s", cell_place_name(walk->place).text, how).text);
}

/* A row or a cell that does not say where it is follows the one before. */
static void start_row(cell_walk *walk, const char *reference) {
    const size_t row = reference ? xml_index(reference) : walk->place.row + 1;
    if (row <= walk->place.row || row > LAST_ROW)
        package_fail(walk->book->package, format_phrase("the row after %zu is out of order", walk->place.row).text);
    walk->place = (cell_place){.row = row};
}

static void start_cell(cell_walk *walk, const char **attributes) {
    const char *reference = xml_attribute(attributes, "r"), *type = xml_attribute(attributes, "t");
    size_t column = reference ? 0 : walk->place.column + 1;
    for (; reference && *reference >= 'A' && *reference <= 'Z' && column <= LAST_COLUMN; reference++)
        column = column * LETTERS + (size_t)(*reference - 'A' + 1);
    if (walk->place.row == 0 || column <= walk->place.column || column > LAST_COLUMN)
        fail_at_cell(walk, "is followed by one that is out of order");
    walk->place.column = column;
    walk->type = (char)(!type ? 'n' : is_one_of(type, "n|s|b") ? type[0] : 't');
    walk->style = xml_index(xml_attribute(attributes, "s"));
    walk->style = walk->style == SIZE_MAX ? 0 : walk->style;
    walk->in_cell = true;
    walk->has_formula = false;
    buffer_clear(&walk->value.text);
}

static void visit_text(const cell_walk *walk, slice text, bool is_number) {
    if (text.length > 0)
        walk->visit(walk->user, &(sheet_cell){.place = walk->place, .text = text, .is_number = is_number});
}

/* An integer keeps its digits, of which an id may have more than a double. */
static void visit_number(const cell_walk *walk, slice stored) {
    const number_format format = workbook_format(walk->book, walk->style);
    const bool is_integer = strspn(stored.bytes, "-0123456789") == stored.length;
    double value;
    if (walk->skips_numbers || (is_integer && format == SHOWS_NUMBER) ||
        number_scan_any(stored.bytes, '.', &value) != stored.bytes + stored.length)
        visit_text(walk, stored, false);
    else
        visit_text(walk, slice_of(spell_sheet_number(value, format, walk->book->from_1904).text), true);
}

static void end_cell(cell_walk *walk) {
    const slice stored = buffer_slice(&walk->value.text);
    walk->in_cell = false;
    if (stored.length == 0) {
        if (walk->has_formula && walk->type != 't' && walk->unsaved_formulas++ == 0)
            walk->first_unsaved = walk->place;
    } else if (walk->type == 'n') {
        visit_number(walk, slice_trim(stored));
    } else if (walk->type == 'b') {
        visit_text(walk, slice_of(is_one_of(stored.bytes, "0|false") ? "FALSE" : "TRUE"), false);
    } else if (walk->type == 's') {
        const char *string = workbook_string(walk->book, xml_index(stored.bytes));
        if (string)
            visit_text(walk, slice_of(string), false);
        else
            fail_at_cell(walk, "names a shared string that is not there");
    } else {
        buffer_clear(&walk->unescaped);
        add_unescaped(&walk->unescaped, stored);
        visit_text(walk, buffer_slice(&walk->unescaped), false);
    }
}

/* A value is in <v>, or for an inline string, in runs of <t>. */
static void mark_value(cell_walk *walk, const char *name, bool starts) {
    if (text_equal(name, "v"))
        walk->value.in_text = starts;
    else if (text_equal(name, "f"))
        walk->has_formula = true;
    else if (text_equal(name, "is") && starts)
        buffer_clear(&walk->value.text);
    else
        rich_text_element(&walk->value, name, starts);
}

static void on_start(void *user, const char *name, const char **attributes) {
    cell_walk *walk = user;
    if (walk->in_cell)
        mark_value(walk, name, true);
    else if (text_equal(name, "c"))
        start_cell(walk, attributes);
    else if (strcmp(name, "row") == 0 && !walk->is_past_cells)
        start_row(walk, xml_attribute(attributes, "r"));
}

static void on_end(void *user, const char *name) {
    cell_walk *walk = user;
    if (!walk->in_cell)
        walk->is_past_cells |= text_equal(name, "sheetData");
    else if (text_equal(name, "c"))
        end_cell(walk);
    else
        mark_value(walk, name, false);
}

static void on_text(void *user, slice text) {
    rich_text_add(&((cell_walk *)user)->value, text);
}

bool cell_walk_start(cell_walk *walk, size_t sheet) {
    walk->value.text.ctx = walk->unescaped.ctx = walk->book->ctx;
    return package_start(walk->book->package, walk->book->sheet_parts.items[sheet],
                         (xml_handlers){.start = on_start, .end = on_end, .text = on_text, .user = walk});
}

void cell_walk_free(cell_walk *walk) {
    buffer_free(&walk->value.text);
    buffer_free(&walk->unescaped);
}
