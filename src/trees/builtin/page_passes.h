/* The passes that growing a tree makes over rows in pages. Each runs on the pool, a page to a task, and a failure of
 * the scratch file is left in the pages' context. */
#ifndef SNUG_TREES_BUILTIN_PAGE_PASSES_H
#define SNUG_TREES_BUILTIN_PAGE_PASSES_H

#include "trees/builtin/pages.h"

/* What one thread works in. */
typedef struct page_space {
    float *exact;              /* [2, STRIPE_ROWS]: gradients and hessians, before rounding */
    uint32_t *listed, *sorted; /* [page_rows]: the rows to count, as they come and by node */
    uint16_t *counted_as;      /* [page_rows]: of those listed */
    uint32_t *ends;            /* [counted_nodes]: of each node's sorted rows */
    int64_t *histograms;       /* [counted_nodes]; NULL for the first thread, which counts into the nodes' own */
    bool has_counted;          /* in this pass, so its histograms are cleared and in use */
    sums total;                /* of the sampled rows that it has met */
} page_space;

typedef struct paged_rows {
    pages pages;
    grower *grower;
    gradient_request request; /* with every rank's training rows, and no predictions */
    gradients gradients;      /* only the format, the share and the sizes */
    route *routes;            /* [nodes] */
    page_space *spaces;       /* [pages.threads] */
    int64_t **counted;        /* [counted_nodes]: the histograms that this pass fills */
    size_t counted_count;
    const float *starting_margins; /* [outputs], during pass_start_margins */
    size_t depth;                  /* of the tree so far */
} paged_rows;

/* Gives every row the starting margins. */
void pass_start_margins(paged_rows *rows);
/* Makes the predictions from the margins. */
void pass_predict(paged_rows *rows);
/* Finds the sizes of this rank's stripes' gradients. */
void pass_size_gradients(paged_rows *rows);
/* Rounds the gradients, draws the sample, and counts it into the one `counted` histogram. Returns its total. */
sums pass_count_root(paged_rows *rows);
/* Moves each training row on by its node's route, and counts those that then are in a counted node. */
void pass_count_nodes(paged_rows *rows);
/* Adds the grown tree's leaves to the margins. A training row may still be one route short of its leaf. */
void pass_add_leaves(paged_rows *rows);

/* The part that holds the predictions. */
static inline page_part predictions_part(const page_layout *layout) {
    return layout->parts[PAGE_PREDICTIONS].page_bytes ? PAGE_PREDICTIONS : PAGE_MARGINS;
}

#endif
