/* Reads a table that may be larger than memory. It is parsed once, a block of rows at a time, and its columns go to
 * disk. The result is the table that table_read would give, to be used as table/on_disk.h says. */
#ifndef SNUG_TABLE_SPILLED_H
#define SNUG_TABLE_SPILLED_H

#include "table/table.h"

/* As table_read; but if the source has a `spill`, a table whose cells take over `most_held_bytes` goes there. The
 * start of a source may be read twice, and its notices given twice. Free `out` even after a failure. */
bool table_read_or_spill(context *ctx, const table_source *source, table *out);

/* Whether some of it can be read only once. */
bool source_has_pipe(const table_source *source);
/* Why that source's table cannot go to disk, as it would come before "needs the whole table in memory"; or NULL. */
const char *source_spill_obstacle(const table_source *source);

#endif
