/* What an .xlsx workbook's sheets share: their list, the strings, the styles and the date system. */
#ifndef SNUG_TABLE_XLSX_WORKBOOK_H
#define SNUG_TABLE_XLSX_WORKBOOK_H

#include "table/xlsx/package.h"
#include "table/xlsx/values.h"

typedef struct workbook {
    context *ctx;
    const char *path;
    package *package;
    bool from_1904;
    text_list sheet_names, sheet_parts; /* of the sheets of cells; charts are left out */
    buffer sheet_is_hidden;             /* a byte for each */
    buffer style_formats;               /* a number_format, as a byte, for each style */
    buffer strings, string_starts;      /* each with its NUL, and a size_t for each */
} workbook;

/* Fails for a zip archive of any other kind. Free `out` even after a failure. */
bool workbook_open(context *ctx, const char *path, workbook *out);
void workbook_free(workbook *book);

/* NULL if there is no such shared string. */
const char *workbook_string(const workbook *book, size_t index);

static inline number_format workbook_format(const workbook *book, size_t style) {
    return style < book->style_formats.length ? (number_format)book->style_formats.bytes[style] : SHOWS_NUMBER;
}

#endif
