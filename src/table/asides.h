/* Lines of a text file that are not rows of its table: copies of the header amid the rows, and notes or another table
 * below them. Also lines that stray quotes have joined into one row. */
#ifndef SNUG_TABLE_ASIDES_H
#define SNUG_TABLE_ASIDES_H

#include "table/layout.h"

typedef enum sequel_kind {
    SEQUEL_ROWS,
    SEQUEL_NOTES, /* up to the end of the file */
    SEQUEL_TABLE, /* another one, perhaps under titles */
    SEQUEL_UNKNOWN
} sequel_kind;

/* What follows a point amid the rows. */
typedef struct sequel {
    sequel_kind kind;
    const char *rows_until; /* SEQUEL_ROWS: no record that starts before this ends the table */
    slice first_line;       /* that is not blank */
    size_t lines_before;    /* that line */
    size_t lines_before_header;
} sequel;

/* Looks ahead from a record that is blank or does not fill the columns. `text` starts there and ends with a line end.
 * The kind is SEQUEL_UNKNOWN if that takes more text, which it never does if the text `ends_file`. */
sequel sequel_find(const layout *layout, slice text, bool ends_file);

/* Says what was skipped. The sequel follows `lines_before` lines, and the file's text ends on `last_line`. */
void sequel_announce(context *ctx, const char *path, const sequel *sequel, size_t lines_before, size_t last_line);

/* Adds the line ends of `text` to `*lines`, and returns the number of the last line that has a cell; 0 if none has. */
size_t count_lines(const layout *layout, slice text, size_t *lines);

/* Whether the lines of this record, which has several, would each be a row but for the quotes that join them. */
bool joins_rows(const layout *layout, slice record);

/* Lines of one kind: how many there were, and where the first was. */
typedef struct line_tally {
    size_t count, first_line, last_line; /* the first may span several lines */
} line_tally;

typedef struct aside_tallies {
    line_tally repeated, padded, joined, emptied;
} aside_tallies;

static inline void line_tally_add(line_tally *tally, size_t first_line, size_t last_line) {
    if (tally->count++ == 0)
        *tally = (line_tally){.count = 1, .first_line = first_line, .last_line = last_line};
}

/* Adds the tallies of a later part of the file, which follows `lines_before` lines. */
void aside_tallies_merge(aside_tallies *all, const aside_tallies *part, size_t lines_before);
/* Gives a notice for each kind that was met. */
void aside_tallies_announce(context *ctx, const char *path, const aside_tallies *tallies);

#endif
