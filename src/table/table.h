/* A table of typed columns.
 *
 * A reader stores each column either as plain numbers or as dictionary-encoded text, exactly as in the file; a *word*
 * is one distinct string. Its type (dates, "$12.50", categories) is inferred later by column_infer, once for each
 * distinct word and only for the columns that a job uses. So a bad cell in an unused column never stops a job. */
#ifndef SNUG_TABLE_TABLE_H
#define SNUG_TABLE_TABLE_H

#include "base/dictionary.h"
#include "table/date.h"

#include <math.h>

enum { MAX_COLUMNS = 100000, MAX_CELL_BYTES = 16 << 20 };

typedef enum column_type { COLUMN_UNTYPED, COLUMN_NUMBER, COLUMN_DATE, COLUMN_CATEGORY } column_type;

/* What a duration or a time of day is counted in. */
typedef enum time_unit { UNIT_NONE, UNIT_SECONDS, UNIT_MINUTES } time_unit;

typedef enum declared_kind {
    DECLARED_UNKNOWN,
    DECLARED_BOOLEAN,
    DECLARED_SIGNED,
    DECLARED_UNSIGNED,
    DECLARED_REAL,
    DECLARED_DECIMAL,
    DECLARED_DATE,
    DECLARED_TIMESTAMP,
    DECLARED_TIME,
    DECLARED_DURATION,
    DECLARED_STRING,
    DECLARED_BINARY,
    DECLARED_UUID
} declared_kind;

/* The type that a Parquet file gives a column. */
typedef struct declared_type {
    declared_kind kind;
    uint8_t bits;      /* of an integer or a real */
    uint8_t precision; /* of a decimal */
    uint8_t scale;     /* the digits after the point, of a decimal or of seconds */
    bool is_instant;   /* a timestamp in UTC, and not on a local clock */
} declared_type;

typedef struct column {
    char *name;
    bool unnamed; /* its header cell was empty */
    bool stored_as_text;
    bool declared_category;   /* by its source, whatever its words look like */
    bool is_borrowed;         /* a neighbour keeps its numbers on disk, so a reader need not fill them in */
    bool is_respelt;          /* some of its words were read as plain numbers, and then spelt again */
    bool holds_strings;       /* its source has types, and gives it that one */
    time_unit source_unit;    /* of its plain numbers, if its source says */
    declared_type declared;   /* so that a copy of the column can be written as it was stored */
    uint32_t duplicate_count; /* later columns that were given its name, and so were renamed */
    dictionary words;
    int32_t *codes;                  /* [rows], into `words` */
    double *numbers;                 /* [rows], NaN where missing; a date is days since 1970, UTC */
    const struct array_column *lent; /* plain numbers, in place of `numbers` until column_infer copies them; or NULL */

    /* If not NULL, its arrays may be in that file, and `words` may hold a word twice (table/on_disk.h). */
    struct spill_file *spill;

    /* These two may be set before column_infer, which then follows them. */
    bool verbatim;  /* as categories, 7.0 differs from 7, and NA is no missing value */
    time_unit unit; /* of `numbers`, if they are durations */

    column_type type;
    char date_order; /* 'd' or 'm' if the dates showed which comes first */
    column_dates dates;
    dictionary categories;     /* by their keys: see column_key */
    int32_t *category_of_word; /* [words.count], NO_WORD where missing */
} column;

/* How cells are formatted. A zeroed struct means "detect". */
typedef struct cell_rules {
    char decimal;          /* '.' or ',', if the user said */
    char usual_decimal;    /* breaks a tie: the mark seen elsewhere in the table */
    bool ambiguous_points; /* nothing shows whether 1.234 is a thousand, in a file that may have decimal commas */
    char date_order;       /* 'd' or 'm', if the user said */
    const text_list *missing_words;
    bool version_1;      /* infer types as runs of format version 1 did, in order to resume one */
    bool before_seasons; /* a history has no calendar, in order to resume a run that began without one */
} cell_rules;

typedef struct table {
    char *name; /* for messages */
    size_t rows, column_count;
    size_t taken_rows; /* that came before these, and that a block_sink took */
    column *columns;
    cell_rules rules;
    text_list source_columns; /* the text's columns in order, before any query */
    text_list source_types;   /* under a query, what each of those was loaded as; "" if it was not read */
    text_list files;
    size_t *file_starts;     /* [files.count]: each file's first row */
    bool *lacks_query_input; /* [files.count]: it lacks a column that the query names and that another file has */
    uint32_t *lines;         /* [rows]; NULL for rows from SQL or from arrays */
    bool has_typed_files;    /* they are not text: `lines` counts their rows, and their numbers have a decimal point */
    /* For a table that was put in another order, or made from `origin`: each row's place there. NULL if it is the same.
     */
    const struct table *origin;
    uint32_t *origin_rows;
    /* It was made from a run's history and newer rows, and so is in no file. Its columns are typed, and its time column
     * has been joined to any column of times of day, which had numbers of `clock_digits`. The names are borrowed. */
    bool rebuilt;
    const char *time_name, *clock_name;
    int clock_digits;
    dictionary names; /* a name's code is its column's position */
} table;

static const uint32_t NO_ROW = UINT32_MAX;

typedef struct array_list array_list;

/* How a column was read, beyond its type. */
typedef struct column_form {
    char date_order;
    date_style dates;
    time_unit unit;
    bool verbatim;
} column_form;

typedef struct named_form {
    const char *name;
    column_form form;
} named_form;

/* Takes a long table's rows a block at a time, as they are read. Those that it does not take stay in the table, as do
 * the last ones. A column of plain numbers may be stored as text from some block on. */
typedef struct block_sink {
    /* May infer the columns' types. If it leaves `*is_taken` false, the rows come again, untyped and with more. The
     * whole input is about `scale` times what has been read. */
    bool (*offer)(context *ctx, void *user, double scale, bool *is_taken);
    void *user;
} block_sink;

/* Where a table comes from, and what the job knows of it. Lists may be NULL. */
typedef struct table_source {
    const text_list *paths;
    const array_list *arrays; /* if not NULL, in place of `paths` */
    table *rebuilt;           /* if not NULL, in place of both; table_read takes it over */
    const char *sql_table, *query;
    const char *sheet; /* of a workbook, or NULL */
    size_t skip_lines;
    const char *encoding; /* NULL to detect */
    cell_rules rules;
    const text_list *names;         /* for text without a header */
    const text_list *expected;      /* columns that should be there, which helps to find the header */
    const text_list *optional;      /* those of `names` that may be absent, as the target is when predicting */
    const text_list *row_keys;      /* to predict: the columns that tell rows apart, each of them in `text_columns` */
    const text_list *text_columns;  /* columns to store as text even if they are numbers */
    const text_list *text_in_query; /* columns that a query sees as text */
    const text_list *verbatim_columns;    /* columns whose spellings must survive a query */
    const char *time_names;               /* the text of --time, or NULL; a query sees its times of day as text */
    const text_list *typed_names, *types; /* the training table's `source_columns` and `source_types` */
    const named_form *forms; /* [form_count]: the run's columns, for a query whose types it has not saved */
    size_t form_count;
    /* A reader that gains by it may leave out the columns that are not in `used`, if there is such a list, and those
     * that are in `unused`; but none that another list here names. Neither applies under a query. */
    const text_list *used, *unused;
    const char *amounts; /* one of `text_columns` that may be plain numbers after all, if some are not whole; or NULL */
    const struct neighbours *neighbours; /* that split the reading; or NULL */
    const block_sink *sink; /* or NULL. It is offered nothing under a query, unless the source is a database */
    /* For table_read_or_spill: where a table of over `most_held_bytes` may go; or NULL. */
    struct spill_file *spill;
    size_t most_held_bytes;
    size_t most_shared_bytes;   /* that its part of one copy for all its neighbours may take in memory instead */
    const struct buffer *piped; /* the bytes of its one path, if that is a pipe that has been read; or NULL */

    /* A row that cannot be parsed is left empty, and so under a query is a word amid numbers. */
    bool spares_bad_rows;

    bool sheet_is_hint;     /* it is the run's own, which another workbook need not have */
    bool sql_table_is_hint; /* a database with a single table need not call it that */
    char delimiter;         /* 0 to detect; ' ' for runs of blanks */
    char header;            /* 'y', 'n', or 0 to detect */
    bool skip_given;
    bool pad_rows;       /* a row with too few cells gets missing values for the rest */
    bool rename;         /* `names` also replace a header that does not hold them */
    bool keep_every_row; /* to predict: an empty row amid the others is a row, as is one labelled "Total" */
    bool lends_numbers;  /* of `arrays`, for a table that only schema_encode and column_infer will read */
} table_source;

/* Reads a source, with the reader for its format. Free `out` even after a failure. A table that was read has at least
 * one row, unless a sink has taken some. */
bool table_read(context *ctx, const table_source *source, table *out);
/* Frees the table, and leaves it zeroed. */
void table_free(table *table);

/* Adds a column with no rows yet. An empty or repeated name is replaced by a free one. NULL on failure; earlier
 * pointers to columns become stale. */
column *table_add_column(context *ctx, table *table, slice name);
/* Adds a column of text whose every cell is the empty word, which is a missing value. */
bool table_add_blank_column(context *ctx, table *table, const char *name);
/* Frees a column, and moves the later ones down. */
bool table_remove_column(context *ctx, table *table, size_t index);
/* Fails if there are more than MAX_COLUMNS. */
bool table_check_width(context *ctx, const char *name, size_t column_count);

/* What its cells take, as they were read. */
size_t table_cell_bytes(const table *table);
/* For when memory ran out while `table` was being read: puts its size before the recorded message, and yields false.
 * The whole table is about `scale` times what was read; 0 if that is unknown. */
bool table_fail_too_large(context *ctx, const table *table, double scale);

/* Makes row i what row `order[i]` was. */
bool table_reorder(context *ctx, table *table, const uint32_t *order);

/* Makes verbatim the columns that are named, which may be NULL, and those whose source says that they hold strings or
 * categories. */
void table_mark_verbatim(table *table, const text_list *names);
/* Gives each column the unit of its namesake in `model`, and makes it verbatim if that is. */
void table_follow(table *table, const struct table *model);

/* The column with this name, or else the only one whose name differs just in case. NULL if there is none. */
column *table_find(const table *table, const char *name);
/* The same, but failing with the nearest name. `purpose` ends the sentence, as in "for --target". */
column *table_need(context *ctx, const table *table, const char *name, const char *purpose);
/* Whether its source has such a column, and the reader left that out. */
bool table_passed_over(const table *table, const char *name);
/* Whether the list has a name that table_find would take for `name`. */
bool names_include(const text_list *names, const char *name);

/* "number", "date" or "category"; "" for COLUMN_UNTYPED. */
const char *column_type_name(column_type type);
/* The inverse of column_type_name; COLUMN_UNTYPED for any other name. */
column_type column_type_named(const char *name);

/* "seconds" or "minutes"; "" for UNIT_NONE. */
const char *time_unit_name(time_unit unit);
/* The inverse of time_unit_name; UNIT_NONE for any other name. */
time_unit time_unit_named(const char *name);

/* The file that a row was read from; NULL if it came from SQL or from arrays. */
const char *table_file(const table *table, size_t row);
/* Where a row came from, for messages: "homes.csv line 7". */
phrase table_place(const table *table, size_t row);

/* Infers the column's type and parses its cells, or with `wanted`, parses them as that type. `usual_order` is the date
 * order to assume if the dates allow both (0 to refuse). COLUMN_CATEGORY needs a column stored as text. */
bool column_infer(context *ctx, const table *table, column *column, column_type wanted, char usual_order);

/* One step of that: the words of --na that are numbers, such as -999, match however a cell writes them. */
void column_clear_missing_numbers(const table *table, column *column);

/* Infers the type of a column that the user has said nothing of, and that a model is to learn from. Beyond what
 * column_infer does, true and false become 1 and 0, and a typed source's strings stay strings. */
bool column_infer_feature(context *ctx, const table *table, column *column);

/* NO_WORD where missing. */
static inline int32_t column_category(const column *column, size_t row) {
    return column->category_of_word[column->codes[row]];
}

static inline slice column_word(const column *column, size_t row) {
    return dictionary_word(&column->words, (size_t)column->codes[row]);
}

/* Of a typed column: its number, or its category's code. NaN where missing. */
static inline double column_value(const column *column, size_t row) {
    if (column->type != COLUMN_CATEGORY)
        return column->numbers[row];
    return column_category(column, row) == NO_WORD ? NAN : (double)column_category(column, row);
}

/* Empty where missing. */
static inline slice column_category_key(const column *column, size_t row) {
    int32_t category = column_category(column, row);
    return category == NO_WORD ? slice_of("") : dictionary_word(&column->categories, (size_t)category);
}

#endif
