/* Picks the reader for a source, and applies the source's query. */
#ifndef SNUG_TABLE_READ_H
#define SNUG_TABLE_READ_H

#include "table/reader.h"

/* The reader that accepts this file or folder, or else that of delimited text. */
const table_reader *reader_of_file(const char *path);

#endif
