/* What only a whole column shows about its numbers: which forms they take, and whether they are codes. */
#ifndef SNUG_TABLE_NUMERALS_H
#define SNUG_TABLE_NUMERALS_H

#include "table/cell.h"
#include "table/table.h"

/* A column with at most this many distinct values has few of them. */
enum { FEW_VALUES = 20 };

/* Counts of a column's distinct words. */
typedef struct numerals {
    size_t of_form[NUMBER_FORM_COUNT];
    size_t numbers, markers, others;                      /* markers of missing values, but for the empty word */
    size_t zero_padded, long_integers, overlong_integers; /* 007; beyond a double's precision; beyond LARGEST_NUMBER */
    size_t abbreviations;                                 /* 1.2M or $5K, which unlike 12B are no codes */
    size_t bits;                                          /* 0, 1, true and false */
    int32_t clashing[2]; /* two words in different units, such as 20 and 21%; or NO_WORD */
} numerals;

/* Counts the words of a column that is stored as text. */
numerals numerals_count(const table *table, const column *column);
/* The same for a column that may repeat its words (table/on_disk.h), which are merged if its type could hang on that.
 */
bool numerals_count_exactly(context *ctx, const table *table, column *column, numerals *out);

/* Whether the words are all true and false, perhaps beside 1 and 0. */
bool numerals_are_flags(const numerals *numerals);
/* The unit in which to count the column's durations, if it has any. */
time_unit numerals_unit(const numerals *numerals);

/* Whether reading the column as numbers would give two of its plain words one value. */
bool numerals_share_values(context *ctx, const column *column);
/* Whether the column is of ids too long for a double to keep apart. */
bool numerals_are_long_ids(context *ctx, const table *table, const column *column, const numerals *numerals);
/* Whether a typed source's strings are to be categories, though some of them could be read as numbers. */
bool numerals_stay_strings(context *ctx, const table *table, const column *column, const numerals *numerals);

#endif
