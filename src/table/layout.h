/* Works out how a text file is laid out: its dialect, its header, and where its rows begin. */
#ifndef SNUG_TABLE_LAYOUT_H
#define SNUG_TABLE_LAYOUT_H

#include "table/record.h"
#include "table/table.h"
#include "table/top_lines.h"

typedef struct layout {
    dialect form;
    char decimal;           /* 0 if nothing shows it */
    bool ambiguous_points;  /* as in cell_rules */
    phrase doubtful_number; /* a cell such as 1.550, if only a run's own mark makes it a decimal; or empty */
    size_t body_offset, body_lines_before;
    size_t title_lines; /* lines above the table, if any of them has text */
    size_t header_rows;
    size_t naming_line;  /* the one of those that has the names; 0 if they are joined from all */
    bool has_row_names;  /* in a first column that the header has no cell for */
    text_list names;     /* one a column; empty where it has none */
    bool *looks_plain;   /* [names.count]: its first cells are all plain numbers or missing values */
    bool *has_fractions; /* [names.count], or NULL: they are, and many of them are not whole */

    /* What tells the rows from other lines. */
    bool *numeric; /* [names.count]: its first cells are mostly numbers or dates */
    top_lines top_lines;
    size_t first_column_wordiness, blank_lines_between_rows;
    const text_list *missing_words;
    bool pad_rows, spares_bad_rows;
} layout;

/* The character that ends the lines of this text. */
char layout_line_end(slice head);

/* Detects the layout from `head`, the start of the file up to a line end. Free `out` even after a failure. */
bool layout_find(context *ctx, const table_source *source, const char *path, slice head, layout *out);
/* Gives a notice for each thing above the rows that was skipped, or is not a plain header. */
void layout_announce(context *ctx, const char *path, const layout *layout);
/* Frees what the layout holds. */
void layout_free(layout *layout);

#endif
