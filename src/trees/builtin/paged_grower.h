/* Grows trees from rows in pages, a level at a time where the histograms allow. A node's split depends only on the
 * exact sums of its rows, so they are the very trees that grower_grow makes. */
#ifndef SNUG_TREES_BUILTIN_PAGED_GROWER_H
#define SNUG_TREES_BUILTIN_PAGED_GROWER_H

#include "trees/builtin/page_passes.h"

typedef struct paged_grower paged_grower;

/* Collective: bins the rows into pages, for a `grower` that is paged and has their cuts. `file` is not open yet. NULL
 * on failure. */
paged_grower *paged_grower_new(context *ctx, grower *grower, const binning_request *request, const page_layout *layout,
                               scratch_file file);
/* Accepts NULL. */
void paged_grower_free(paged_grower *paged);

/* Gives every row these margins, [outputs]. */
bool paged_start_margins(context *ctx, paged_grower *paged, const float *margins);
/* Collective: grows a tree for one output, which the grower then holds, and adds its leaves to the margins. */
bool paged_grow(context *ctx, paged_grower *paged, size_t tree_index, size_t output, float positive_weight);
/* Makes the predictions from the margins. */
bool paged_predict(context *ctx, paged_grower *paged);

/* Its pages, which record a failure in `ctx` from now on. */
const pages *paged_pages(context *ctx, paged_grower *paged);

#endif
