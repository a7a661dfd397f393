/* Parses the rows of one text file into a table's columns, a block at a time, on all threads. */
#ifndef SNUG_TABLE_ROWS_H
#define SNUG_TABLE_ROWS_H

#include "table/layout.h"
#include "table/stream.h"

struct row_source;
/* Hands on the table's rows so far, which it may then have none of. */
typedef bool block_offer(void *user, const struct row_source *source);

typedef struct row_source {
    const char *path;
    text_stream *stream;
    buffer *text; /* what has been read so far, from the start of the file */
    const layout *layout;
    const size_t *column_at; /* [layout->names.count]: the table's column for each field */
    /* [columns]: set for a column stored as numbers that meets anything else. Its cells are then invalid, and the
     * caller reads the file again with that column stored as text. */
    bool *needs_text;
    bool keep_empty_rows; /* but for those at the end, which are padding */
    bool quiet;           /* no notices of what is skipped */
    size_t parsed_bytes;  /* of the text, so far */
    /* If not NULL, it is called between blocks, and the text is read only once: `needs_text` stays unset. */
    block_offer *offer;
    void *offer_user;
    const struct neighbours *neighbours; /* that parse a part of each block; or NULL */
} row_source;

/* Appends to the columns in `column_at` and to `table->lines`, and counts the rows in `table->rows`. */
bool rows_read(context *ctx, row_source *source, table *table);

#endif
