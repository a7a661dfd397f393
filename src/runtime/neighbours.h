/* The ranks of one host, as neighbours that split the reading of a table. */
#ifndef SNUG_RUNTIME_NEIGHBOURS_H
#define SNUG_RUNTIME_NEIGHBOURS_H

#include "runtime/runtime.h"
#include "table/neighbours.h"

/* They stay together at most until the ranks meet to start the job, and only this thread may read with them. Returns
 * `out`, or NULL if this rank has none. */
const neighbours *runtime_neighbours(const runtime *runtime, neighbours *out);

#endif
