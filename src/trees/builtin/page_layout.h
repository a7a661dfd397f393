/* How a fit that cannot hold its rows cuts them into pages, and how much of them it keeps in memory. It is a pure
 * function of the sizes, so the plan and the fit agree on it. */
#ifndef SNUG_TREES_BUILTIN_PAGE_LAYOUT_H
#define SNUG_TREES_BUILTIN_PAGE_LAYOUT_H

#include "trees/builtin/grower.h"
#include "trees/builtin/stripe_bins.h"

/* What a page has for each row, in the order in which they are given memory. */
typedef enum page_part {
    PAGE_NODES,       /* uint32_t: the node that a training row has reached */
    PAGE_MARGINS,     /* [outputs] floats */
    PAGE_PREDICTIONS, /* the same, unless they are the margins */
    PAGE_PAIRS,       /* a training row's rounded gradient and hessian */
    PAGE_BINS,        /* as `by_row` holds them */
    PAGE_PARTS
} page_part;

/* A histogram's kernels may read this far past a page's last bin. */
enum { PAGE_SLACK_BYTES = 64 };

/* How a node's rows go on to its children. A node that is not split leads to itself. */
typedef struct route {
    uint64_t goes_right[MOST_BINS / 64]; /* by bin */
    uint32_t bin_offset;                 /* of its feature, in a page's first row */
    uint32_t left_child;
    uint16_t counted_as; /* in this pass, its place among the nodes whose histograms are counted; or NOT_COUNTED */
    bool has_many_lanes; /* its feature's bins are then not bytes, and `goes_right` is not used */
} route;

enum { NOT_COUNTED = UINT16_MAX };

typedef struct page_layout {
    size_t page_rows;       /* a whole number of stripes */
    size_t row_bytes;       /* of bins, within a group of lanes */
    size_t rows[ROW_SETS];  /* of this rank */
    size_t pages[ROW_SETS]; /* the validation set's are numbered after the training set's */
    struct {
        size_t page_bytes;
        size_t pages, held_pages; /* the first pages are held in memory, and the rest are on disk */
    } parts[PAGE_PARTS];
    size_t counted_nodes; /* the most whose histograms one pass counts */
    size_t shared_bytes, thread_bytes, disk_bytes;
} page_layout;

typedef struct paging_request {
    const dataset_shape *shape; /* of every rank's training rows */
    size_t valid_rows;
    const share *share;
    const tree_settings *options;
    size_t threads, fewest_threads; /* that it may be cut to, if that many do not fit */
    size_t room_bytes;              /* for all of them; with too little, the layout is the smallest there is */
} paging_request;

/* Gives the room first to histograms, and then to each part's pages in turn. */
page_layout page_layout_for(const paging_request *request);

/* The histograms that a tree's nodes take turns with, if a pass counts that many. */
size_t pooled_histograms(size_t counted_nodes, size_t max_depth);

#endif
