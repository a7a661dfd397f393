/* Lays a list's short-lived tensors into one arena, reusing the space of those that are finished with. */
#ifndef SNUG_NETS_ARENA_H
#define SNUG_NETS_ARENA_H

#include "device/ops.h"

/* On entry, an arena tensor's `offset` is a name for it, below `name_count`, and its `length` is that of one row. On
 * return both are real, for the list's micro-batch. Sets `row_floats` to the arena's size for each row; the planner
 * calls this for that alone, so what it counts is what is used. */
bool arena_lay_out(context *ctx, op_list *list, size_t name_count, size_t *row_floats);

#endif
