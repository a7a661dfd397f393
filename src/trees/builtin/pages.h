/* A rank's rows in pages, of which some are in memory and the rest in a scratch file. A thread works on a page at a
 * time, so nothing here grows with the rows but the file. */
#ifndef SNUG_TREES_BUILTIN_PAGES_H
#define SNUG_TREES_BUILTIN_PAGES_H

#include "base/scratch_file.h"
#include "trees/builtin/page_layout.h"

typedef struct pages {
    context *ctx; /* of the call under way, which records a failure of the file */
    page_layout layout;
    scratch_file file;
    size_t file_offsets[PAGE_PARTS];
    uint8_t *held[PAGE_PARTS];
    uint8_t *(*buffers)[PAGE_PARTS]; /* [threads]: a page of each part, for one that is on disk */
    size_t threads;
} pages;

/* Makes room for the pages, in memory and in `file`, which is not open yet. Their contents are undefined. Free `out`
 * even after a failure. */
bool pages_new(context *ctx, const page_layout *layout, scratch_file file, pages *out);
/* Releases the memory and the file. Accepts zeroed pages. */
void pages_free(pages *pages);

/* Some rows of one part of a page. */
typedef struct page_slice {
    page_part part;
    size_t page, worker;
    range rows; /* within the page; zeroed, all of them, as it must be for bins */
} page_slice;

/* Where those rows may be written: in memory, or in that worker's buffer until it next uses that part. */
void *page_room(const pages *pages, page_slice where);
/* The same, holding what was last stored. NULL on failure. */
void *page_load(const pages *pages, page_slice where);
/* Keeps what was written there. */
bool page_store(const pages *pages, page_slice where);

/* Which rows a page has. */
typedef struct page_span {
    row_set_kind set;
    size_t first_stripe, stripes; /* among this rank's, of that set */
    size_t rows;
} page_span;

page_span page_span_of(const page_layout *layout, size_t page);

/* The place of this rank's `own`th stripe of a set. */
page_slice stripe_slice(const page_layout *layout, page_part part, row_set_kind set, size_t own, size_t worker);

/* Where a lane's first bin is in a page. */
static inline size_t lane_offset(const page_layout *layout, size_t lane) {
    return lane / GROUP_LANES * layout->page_rows * layout->row_bytes + lane % GROUP_LANES;
}

/* Reads the rows, and stores every page's bins. */
bool pages_fill_bins(const pages *pages, const binning_request *request, const binned_data *bins);

#endif
