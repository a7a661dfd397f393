/* What a workbook's stored values mean: numbers that are dates, and escapes in strings. */
#ifndef SNUG_TABLE_XLSX_VALUES_H
#define SNUG_TABLE_XLSX_VALUES_H

#include "base/buffer.h"

/* What a number format shows. A date may have a time of day, or be nothing else. */
typedef enum number_format { SHOWS_NUMBER, SHOWS_DATE, SHOWS_DURATION } number_format;

number_format builtin_number_format(size_t id);
/* Of a format such as "yyyy-mm-dd" or "#,##0.00". */
number_format custom_number_format(const char *code);

/* A number, spelt as a CSV file would have it. Times are rounded to milliseconds, which is all that Excel keeps. */
phrase spell_sheet_number(double value, number_format format, bool from_1904);

/* Collects a string's text, from its runs but not from its phonetic guide. Start with {.text.ctx = ctx}. */
typedef struct rich_text {
    buffer text;
    bool in_text, in_phonetic;
} rich_text;

/* Takes the start or the end of any element inside the string. */
void rich_text_element(rich_text *rich, const char *name, bool starts);
void rich_text_add(rich_text *rich, slice text);

/* Appends a string, with escapes such as _x000D_ undone. */
void add_unescaped(buffer *out, slice text);

#endif
