/* Tells a reader which columns a training can do without. */
#ifndef SNUG_PROBLEM_COLUMNS_IN_USE_H
#define SNUG_PROBLEM_COLUMNS_IN_USE_H

#include "settings/settings.h"
#include "table/table.h"

typedef struct columns_in_use {
    text_list named, dropped;
} columns_in_use;

/* Sets the source's `used` and `unused`, which then point into `lists`. Free those even after a failure. */
bool columns_in_use_list(context *ctx, const settings *settings, columns_in_use *lists, table_source *source);
/* Frees the lists. */
void columns_in_use_free(columns_in_use *lists);

#endif
