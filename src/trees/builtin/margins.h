/* A fit's margins or predictions, put in the order that one process would hold them in. So a run resumes at any count
 * of ranks and under any budget. */
#ifndef SNUG_TREES_BUILTIN_MARGINS_H
#define SNUG_TREES_BUILTIN_MARGINS_H

#include "base/state_stream.h"
#include "trees/builtin/stripe_bins.h"

typedef struct margin_store {
    const share *share;
    size_t all_rows[ROW_SETS]; /* of every rank */
    size_t outputs;
    /* This rank's `own`th stripe of a set, [rows, outputs]; or NULL after a failure. */
    float *(*load)(const void *user, row_set_kind set, size_t own);
    /* Keeps what was written to the stripe that was last loaded. */
    bool (*store)(const void *user, row_set_kind set, size_t own);
    const void *user;
} margin_store;

/* Collective: saves the margins, or restores them. Only rank 0 has a `stream`. */
bool margins_transfer(context *ctx, const margin_store *store, bool saving, state_stream *stream);

/* Collective: copies one set's values to `out`, [rows, outputs], which only rank 0 has. */
bool margins_gather(context *ctx, const margin_store *store, row_set_kind set, float *out);

#endif
