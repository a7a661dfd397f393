/* Which of the user's own columns each of a model's inputs was made from. */
#ifndef SNUG_INSPECTION_OWNERS_H
#define SNUG_INSPECTION_OWNERS_H

#include "features/history/recipe.h"
#include "features/schema.h"

/* The user's own columns, that credit can go to. */
typedef struct own_columns {
    dictionary names;
    const history_recipe *recipe;   /* borrowed; NULL without --time */
    const text_list *image_columns; /* borrowed */
} own_columns;

/* Lists the columns that were offered to a model, in the order of `table_order`: under --time those of `recipe` and its
 * time, and otherwise those of `schema`. Free `out->names` even after a failure. */
bool own_columns_list(context *ctx, const schema *schema, const history_recipe *recipe, const text_list *image_columns,
                      const text_list *table_order, own_columns *out);

/* The column that a schema's column of that name is, or under --time, was made from. NO_WORD if there is none. */
int32_t own_column_of(const own_columns *columns, const char *name);

/* Under --time, the target's column, or that of the prices that it comes from. */
size_t own_target_column(const own_columns *columns);

/* A player, in Shapley's sense, is all of the inputs that come from one column, or from one pair of columns. */
typedef struct player {
    uint32_t columns[2]; /* the same twice, unless it is a pair's */
} player;

typedef struct input_owners {
    player *players; /* each has at least one input */
    size_t player_count;
    uint32_t *feature_players; /* [the schema's width] */
    uint32_t *channel_players; /* [the channels of a row's window or image] */
} input_owners;

/* Groups a schema's features, and that many channels of its samples. Free `out` even after a failure. */
bool input_owners_find(context *ctx, const own_columns *columns, const schema *schema, size_t channels,
                       input_owners *out);
/* Releases the lists. */
void input_owners_free(input_owners *owners);

/* Adds a player's amount to its column's entry in `totals`, or half to each of a pair's. */
static inline void player_credit(player player, double amount, double *totals) {
    totals[player.columns[0]] += amount / 2;
    totals[player.columns[1]] += amount / 2;
}

#endif
