/* A table of typed columns.
 *
 * A reader holds each column either as plain numbers or as words, spelt as in the file. What the words mean (dates,
 * "$12.50", categories) is settled later by column_settle, once for each distinct word and only for the columns that
 * a job uses. So a flaw in an unused column never stops a job. */
#ifndef SNUG_TABLE_TABLE_H
#define SNUG_TABLE_TABLE_H

#include "base/dictionary.h"

#include <math.h>

enum { MOST_COLUMNS = 100000, LONGEST_CELL_BYTES = 16 << 20 };

typedef enum column_type { COLUMN_UNSETTLED, COLUMN_NUMBER, COLUMN_DATE, COLUMN_CATEGORY } column_type;

typedef struct column {
    char *name;
    bool unnamed; /* its header cell was empty */
    bool held_as_words;
    bool declared_category; /* by its source, whatever its words look like */
    uint32_t namesakes;     /* later columns that were given its name, and so were renamed */
    dictionary words;
    int32_t *codes;  /* [rows], into `words` */
    double *numbers; /* [rows], NaN where missing; a date is days since 1970, UTC */

    column_type type;
    char date_order;           /* 'd' or 'm' if the dates showed which comes first */
    dictionary categories;     /* by category_key */
    int32_t *category_of_word; /* [words.count], NO_WORD where missing */
} column;

/* How cells are spelt. A zeroed struct means "find out". */
typedef struct cell_rules {
    char decimal;       /* '.' or ',', if the user said */
    char usual_decimal; /* breaks a tie: the mark seen elsewhere in the table */
    bool doubt_points;  /* nothing shows whether 1.234 is a thousand, in a file that may have decimal commas */
    char date_order;    /* 'd' or 'm', if the user said */
    const text_list *missing_words;
} cell_rules;

typedef struct table {
    char *name; /* for messages */
    size_t rows, column_count;
    column *columns;
    cell_rules rules;
    text_list source_columns; /* the text's columns in order, before any query */
    text_list source_types;   /* under a query, what each of those was loaded as; "" if it was not read */
    text_list files;
    size_t *file_starts; /* [files.count]: each file's first row */
    uint32_t *lines;     /* [rows]; NULL for rows from SQL */
    /* For a table that was put in another order, or made from `origin`: each row's place there. NULL if it is the same.
     */
    const struct table *origin;
    uint32_t *origin_rows;
    dictionary names; /* a name's code is its column's position */
} table;

static const uint32_t NO_ROW = UINT32_MAX;

typedef struct array_list array_list;

/* Where a table comes from, and what the job knows of it. Lists may be NULL. */
typedef struct table_source {
    const text_list *paths;
    const array_list *arrays; /* if not NULL, in place of `paths` */
    const char *sql_table, *query;
    bool sql_table_is_hint; /* a database with a single table need not call it that */
    char delimiter;         /* 0 to find out; ' ' for runs of blanks */
    char header;            /* 'y', 'n', or 0 to find out */
    bool skip_given;
    size_t skip_lines;
    const char *encoding; /* NULL to find out */
    cell_rules rules;
    const text_list *names;         /* for text without a header */
    bool rename;                    /* `names` also replace a header that does not hold them */
    const text_list *expected;      /* columns that should be there, which helps to find the header */
    const text_list *optional;      /* those of `names` that may be absent, as the target is when predicting */
    const text_list *spelt;         /* columns to hold as words even if they are numbers */
    bool keep_every_row;            /* to predict: an empty row amid the others is a row, as is one labelled "Total" */
    const text_list *text_in_query; /* columns that a query sees as they are spelt */
    const text_list *typed_names, *types; /* the training table's `source_columns` and `source_types` */
} table_source;

/* Free `out` even after a failure. A table that was read has at least one row. */
bool table_read(context *ctx, const table_source *source, table *out);
void table_free(table *data);

/* Adds a column with no rows yet. An empty or repeated name is replaced by a free one. NULL on failure; earlier
 * pointers to columns become stale. */
column *table_add_column(context *ctx, table *data, slice name);
bool table_remove_column(context *ctx, table *data, size_t index);
/* Refuses more than MOST_COLUMNS. */
bool table_check_width(context *ctx, const char *name, size_t column_count);

/* For when memory ran out while `data` was being read: puts its size before the recorded message, and yields false. The
 * whole table is about `scale` times what was read; 0 if that is unknown. */
bool table_fail_too_large(context *ctx, const table *data, double scale);

/* Makes row i what row `order[i]` was. */
bool table_reorder(context *ctx, table *data, const uint32_t *order);

/* By exact name, or else by the only name that differs just in case. NULL if there is none. */
column *table_find(const table *data, const char *name);
/* The same, but failing with the nearest name. `purpose` ends the sentence, as in "for --target". */
column *table_need(context *ctx, const table *data, const char *name, const char *purpose);
/* Whether the list has a name that table_find would take for `name`. */
bool names_include(const text_list *names, const char *name);

/* "number", "date" or "category", and back again; "" and COLUMN_UNSETTLED for anything else. */
const char *column_type_name(column_type type);
column_type column_type_named(const char *name);

/* The file that a row was read from; NULL if it came from SQL or from arrays. */
const char *table_file(const table *data, size_t row);
/* "homes.csv line 7" */
phrase table_place(const table *data, size_t row);

/* Decides what the column holds, or with `wanted`, makes it hold that. `usual_order` is the date order to assume if
 * the dates allow both (0 to refuse). COLUMN_CATEGORY needs a column held as words. */
bool column_settle(context *ctx, const table *data, column *cells, column_type wanted, char usual_order);

/* NO_WORD where missing. */
static inline int32_t column_category(const column *cells, size_t row) {
    return cells->category_of_word[cells->codes[row]];
}

static inline slice column_word(const column *cells, size_t row) {
    return dictionary_word(&cells->words, (size_t)cells->codes[row]);
}

/* Of a settled column: its number, or its category's code. NaN where missing. */
static inline double column_value(const column *cells, size_t row) {
    if (cells->type != COLUMN_CATEGORY)
        return cells->numbers[row];
    return column_category(cells, row) == NO_WORD ? NAN : (double)column_category(cells, row);
}

/* Empty where missing. */
static inline slice column_category_key(const column *cells, size_t row) {
    int32_t category = column_category(cells, row);
    return category == NO_WORD ? slice_of("") : dictionary_word(&cells->categories, (size_t)category);
}

#endif
