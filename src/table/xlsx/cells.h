/* Walks a sheet's cells that have values, in order. */
#ifndef SNUG_TABLE_XLSX_CELLS_H
#define SNUG_TABLE_XLSX_CELLS_H

#include "table/xlsx/workbook.h"

/* Both count from 1. */
typedef struct cell_place {
    size_t row, column;
} cell_place;

typedef struct sheet_cell {
    cell_place place;
    slice text;     /* never empty */
    bool is_number; /* or a date or a time: snug spelt it, with a decimal point */
} sheet_cell;

typedef void cell_visitor(void *user, const sheet_cell *cell);

typedef struct cell_walk {
    const workbook *book;
    cell_visitor *visit;
    void *user;
    bool skips_numbers;      /* it leaves them unspelt, for a visitor that needs only their places */
    size_t unsaved_formulas; /* those that have no value */
    cell_place first_unsaved;

    cell_place place;
    char type; /* of the open cell: n, s (shared), b (boolean), or t for any text */
    size_t style;
    bool in_cell, has_formula;
    bool is_past_cells; /* where a drawing's anchor also has a "row" */
    rich_text value;
    buffer unescaped;
} cell_walk;

/* With the first four members set, starts the workbook's package on that sheet. package_advance then walks it. */
bool cell_walk_start(cell_walk *walk, size_t sheet);
void cell_walk_free(cell_walk *walk);

/* As in B7. */
phrase cell_place_name(cell_place place);

#endif
