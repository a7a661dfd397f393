/* Joins new rows to the history that a run kept. */
#ifndef SNUG_FEATURES_HISTORY_MERGE_H
#define SNUG_FEATURES_HISTORY_MERGE_H

#include "features/history/history.h"

typedef enum merge_kind {
    MERGE_TO_PREDICT, /* only `fresh`'s entities, unless the features read other entities' rows */
    MERGE_NEWER,      /* all entities */
    MERGE_OLDER       /* all entities; where both tables have a row, `kept`'s stands */
} merge_kind;

/* Gives `out` the recipe's columns, typed: all of `fresh`'s rows, and `kept`'s rows at other
 * times. A fresh row with no outcome at all only asks for a prediction, so it keeps the outcomes of a kept row at its
 * time. `out->origin_rows` tells the two kinds apart. Free `out` even after a failure. */
bool history_merge(context *ctx, const history_recipe *recipe, const table *kept, const table *fresh, merge_kind kind,
                   table *out);

/* Makes `out` the history of those rows, with its own copy of the recipe, and puts them in order. */
bool history_of_merged(context *ctx, const history_recipe *recipe, table *rows, history *out);

/* Makes every row history, so that the fresh rows' table may be freed. */
void history_absorb_fresh(table *merged);

#endif
