/* One sheet of an .xlsx workbook, as the CSV text that it would be saved as, with dates in ISO 8601 and numbers in
 * full. So titles, footers, types and blocks of rows are all left to the reader of text. Its line N is the sheet's row
 * N. */
#ifndef SNUG_TABLE_XLSX_SHEET_TEXT_H
#define SNUG_TABLE_XLSX_SHEET_TEXT_H

#include "table/table.h"

typedef struct sheet_text sheet_text;

/* Opens the sheet that `source` names, or the first that shows any cells. NULL on failure. `path` must outlive it. */
sheet_text *sheet_text_open(context *ctx, const char *path, const table_source *source);
/* Accepts NULL. */
void sheet_text_close(sheet_text *sheet);

/* Gives up to `capacity` bytes; 0 at the end, or on failure. */
size_t sheet_text_read(sheet_text *sheet, char *out, size_t capacity);
/* About how many bytes of the file lie behind the text so far. */
double sheet_text_bytes_behind(const sheet_text *sheet);

/* Says which sheet was chosen of several, and how many formulas have no value. */
void sheet_text_announce(const sheet_text *sheet);

#endif
