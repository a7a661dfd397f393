#include "trees/builtin/page_layout.h"

enum {
    PAGE_BIN_BYTES = 1 << 20,
    MOST_PAGE_STRIPES = 8,
    FEWEST_PAGES = 64,             /* so that threads get equal work */
    FIRST_COUNTED_BYTES = 2 << 20, /* of the histograms that a pass counts: these come before a second thread */
    MOST_COUNTED_NODES = 512
};

/* A pass takes two for each node that it counts. The rest let waiting nodes keep theirs, for subtraction. */
size_t pooled_histograms(size_t counted_nodes, size_t max_depth) {
    return size_max(2 * counted_nodes, size_min(3 * counted_nodes, (size_t)1 << (max_depth - 1)));
}

static void cut_into_pages(const paging_request *request, page_layout *out) {
    const dataset_shape *shape = request->shape;
    const size_t lanes = lanes_of(shape), outputs = output_width(shape);
    out->row_bytes = size_min(lanes, GROUP_LANES);
    out->rows[TRAINING_SET] = share_rows(request->share, shape->rows);
    out->rows[VALIDATION_SET] = share_rows(request->share, request->valid_rows);
    const size_t row_bytes[PAGE_PARTS] = {[PAGE_NODES] = sizeof(uint32_t),
                                          [PAGE_MARGINS] = outputs * sizeof(float),
                                          [PAGE_PREDICTIONS] =
                                              objective_of_shape(shape)->identity_link ? 0 : outputs * sizeof(float),
                                          [PAGE_PAIRS] = sum_words_for(shape) * sizeof(int64_t),
                                          [PAGE_BINS] = divide_up(lanes, GROUP_LANES) * out->row_bytes};
    const size_t widest_bytes = size_max(row_bytes[PAGE_BINS], row_bytes[PAGE_MARGINS]);
    const size_t balanced_stripes = out->rows[TRAINING_SET] / ((size_t)FEWEST_PAGES * STRIPE_ROWS);
    const size_t stripes = size_min(PAGE_BIN_BYTES / (widest_bytes * STRIPE_ROWS), balanced_stripes);
    out->page_rows = STRIPE_ROWS * size_max(1, size_min(stripes, MOST_PAGE_STRIPES));
    for (row_set_kind set = TRAINING_SET; set < ROW_SETS; set++)
        out->pages[set] = divide_up(out->rows[set], out->page_rows);
    for (page_part part = PAGE_NODES; part < PAGE_PARTS; part++) {
        const bool only_trains = part == PAGE_NODES || part == PAGE_PAIRS;
        out->parts[part].page_bytes = row_bytes[part] * out->page_rows;
        out->parts[part].pages = out->pages[TRAINING_SET] + (only_trains ? 0 : out->pages[VALIDATION_SET]);
    }
}

/* With no page held. Each thread but the first counts into histograms of its own. */
static void count_bytes(const paging_request *request, size_t counted_nodes, page_layout *out) {
    const dataset_shape *shape = request->shape;
    const tree_settings *options = request->options;
    const size_t pooled = pooled_histograms(counted_nodes, options->max_depth);
    out->counted_nodes = counted_nodes;
    out->shared_bytes = grower_shared_bytes(shape, 0, options) + shape->width * sizeof(binned_feature) +
                        most_nodes(shape->rows, options) * sizeof(route) +
                        divide_up(shape->rows, STRIPE_ROWS) * 2 * sizeof(gradient_sizes) +
                        (pooled - counted_nodes) * histogram_bytes(shape) + 4 * pooled * sizeof(void *);
    out->thread_bytes = grower_thread_bytes(shape, options, request->threads) +
                        counted_nodes * (histogram_bytes(shape) + 2 * sizeof(uint32_t)) +
                        out->page_rows * (2 * sizeof(uint32_t) + sizeof(uint16_t)) + 2 * sizeof(float) * STRIPE_ROWS;
    for (page_part part = PAGE_NODES; part < PAGE_PARTS; part++)
        out->thread_bytes += out->parts[part].page_bytes + PAGE_SLACK_BYTES;
}

static size_t all_bytes(const paging_request *request, const page_layout *layout) {
    return layout->shared_bytes + request->threads * layout->thread_bytes;
}

/* A level that is counted in several passes reads every page as often, so histograms come before pages. */
static void choose_counted_nodes(const paging_request *request, page_layout *out) {
    const dataset_shape *shape = request->shape;
    const size_t wanted = size_min(divide_up(most_nodes(shape->rows, request->options), 8), MOST_COUNTED_NODES);
    count_bytes(request, 2, out);
    while (out->counted_nodes < wanted) {
        page_layout doubled = *out;
        count_bytes(request, 2 * out->counted_nodes, &doubled);
        const size_t threads = doubled.counted_nodes * histogram_bytes(shape) > FIRST_COUNTED_BYTES
                                   ? request->threads
                                   : request->fewest_threads;
        if (doubled.shared_bytes + threads * doubled.thread_bytes > request->room_bytes)
            return;
        *out = doubled;
    }
}

page_layout page_layout_for(const paging_request *request) {
    page_layout layout = {0};
    cut_into_pages(request, &layout);
    choose_counted_nodes(request, &layout);
    for (page_part part = PAGE_NODES; part < PAGE_PARTS; part++) {
        const size_t spare_bytes = request->room_bytes - size_min(request->room_bytes, all_bytes(request, &layout));
        const size_t page_bytes = layout.parts[part].page_bytes, pages = layout.parts[part].pages;
        const size_t held = page_bytes ? size_min(pages, spare_bytes / page_bytes) : pages;
        layout.parts[part].held_pages = held;
        layout.shared_bytes += held * page_bytes;
        layout.disk_bytes += (pages - held) * page_bytes;
    }
    return layout;
}
