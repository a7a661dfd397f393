#include "trees/builtin/page_passes.h"

#include "base/random.h"

#include <string.h>

/* Marks the node of a row that is not in the tree's sample. */
static const uint32_t UNSAMPLED = 1U << 31;

static page_slice whole_part(page_part part, size_t page, size_t worker) {
    return (page_slice){.part = part, .page = page, .worker = worker};
}

static size_t outputs_of(const paged_rows *rows) {
    return output_width(&rows->request.train->shape);
}

static void run_pass(paged_rows *rows, page_part over, pool_task *task) {
    pool_run(rows->pages.ctx->pool, rows->pages.layout.parts[over].pages, task, rows);
}

static void start_page_margins(void *argument, size_t page, size_t worker) {
    const paged_rows *rows = argument;
    const page_slice where = whole_part(PAGE_MARGINS, page, worker);
    const size_t outputs = outputs_of(rows);
    float *margins = page_room(&rows->pages, where);
    for (size_t row = 0; row < rows->pages.layout.page_rows; row++)
        for (size_t i = 0; i < outputs; i++)
            margins[row * outputs + i] = rows->starting_margins[i];
    page_store(&rows->pages, where);
}

void pass_start_margins(paged_rows *rows) {
    run_pass(rows, PAGE_MARGINS, start_page_margins);
}

static void predict_page(void *argument, size_t page, size_t worker) {
    const paged_rows *rows = argument;
    const dataset_shape *shape = &rows->request.train->shape;
    const page_slice where = whole_part(PAGE_PREDICTIONS, page, worker);
    const float *margins = page_load(&rows->pages, whole_part(PAGE_MARGINS, page, worker));
    if (!margins)
        return;
    margins_to_predictions(shape, margins, page_span_of(&rows->pages.layout, page).rows,
                           page_room(&rows->pages, where));
    page_store(&rows->pages, where);
}

void pass_predict(paged_rows *rows) {
    if (predictions_part(&rows->pages.layout) == PAGE_PREDICTIONS)
        run_pass(rows, PAGE_PREDICTIONS, predict_page);
}

/* Leaves the stripe's gradients in the space's `exact`. `predictions` are its own. */
static gradient_sizes differentiate(const paged_rows *rows, size_t own, const float *predictions, page_space *space) {
    const dataset stripe = share_truth(&rows->gradients.share, rows->request.train, own);
    gradient_request request = rows->request;
    request.train = &stripe;
    request.predictions = predictions;
    return gradients_differentiate(&request, rows->gradients.format.words, space->exact, space->exact + STRIPE_ROWS);
}

static void size_page_gradients(void *argument, size_t page, size_t worker) {
    const paged_rows *rows = argument;
    const page_layout *layout = &rows->pages.layout;
    const page_span span = page_span_of(layout, page);
    const float *predictions = page_load(&rows->pages, whole_part(predictions_part(layout), page, worker));
    for (size_t i = 0; predictions && i < span.stripes; i++)
        rows->gradients.sizes[share_stripe(&rows->gradients.share, span.first_stripe + i)] = differentiate(
            rows, span.first_stripe + i, predictions + i * STRIPE_ROWS * outputs_of(rows), &rows->spaces[worker]);
}

void pass_size_gradients(paged_rows *rows) {
    run_pass(rows, PAGE_PAIRS, size_page_gradients);
}

static int64_t *histogram_of(const paged_rows *rows, size_t worker, size_t counted_as) {
    return worker == 0 ? rows->counted[counted_as]
                       : rows->spaces[worker].histograms + counted_as * rows->grower->histogram_words;
}

static range all_lanes(const paged_rows *rows) {
    return (range){0, rows->grower->bins->lane_count};
}

static void begin_counting(const paged_rows *rows, size_t worker) {
    for (size_t i = 0; !rows->spaces[worker].has_counted && i < rows->counted_count; i++)
        histogram_clear(&rows->grower->source, all_lanes(rows), histogram_of(rows, worker, i));
    rows->spaces[worker].has_counted = true;
}

/* Adds the space's sorted rows to their nodes' histograms. To the kernels, a page is a small table. */
static void count_sorted(const paged_rows *rows, size_t worker, uint8_t *page_bins, int64_t *pairs) {
    const page_space *space = &rows->spaces[worker];
    binned_data bins = *rows->grower->bins;
    bins.rows = rows->pages.layout.page_rows;
    bins.row_bytes = rows->pages.layout.row_bytes;
    bins.by_row = page_bins;
    gradients gradients = rows->gradients;
    gradients.pairs = pairs;
    histogram_source source = rows->grower->source;
    source.bins = &bins;
    source.gradients = &gradients;
    begin_counting(rows, worker);
    for (size_t node = 0, first = 0; node < rows->counted_count; first = space->ends[node++])
        for (size_t group = 0; group < bins.group_count; group++)
            histogram_add_rows(&source, group, space->sorted + first, space->ends[node] - first,
                               rows->grower->spaces[worker].tile, histogram_of(rows, worker, node));
}

static void merge_histogram(void *argument, size_t counted_as, size_t worker) {
    (void)worker;
    const paged_rows *rows = argument;
    for (size_t other = 1; other < rows->pages.threads; other++)
        if (rows->spaces[other].has_counted)
            histogram_add(&rows->grower->source, all_lanes(rows), histogram_of(rows, other, counted_as),
                          rows->counted[counted_as]);
}

static void run_counting_pass(paged_rows *rows, pool_task *task) {
    for (size_t worker = 0; worker < rows->pages.threads; worker++)
        rows->spaces[worker].has_counted = false;
    begin_counting(rows, 0);
    run_pass(rows, PAGE_NODES, task);
    pool_run(rows->pages.ctx->pool, rows->counted_count, merge_histogram, rows);
}

/* Puts some of a page's rows, which are one stripe, at the root. Lists those in the sample, and returns the total of
 * the others. */
static sums sample_stripe(const paged_rows *rows, size_t own, range stripe, const int64_t *pairs, uint32_t *nodes,
                          page_space *space) {
    const tree_settings *options = &rows->grower->options;
    uint32_t listed = space->ends[0];
    sums skipped = {0, 0};
    if (options->row_share >= 1) {
        memset(nodes + stripe.begin, 0, (stripe.end - stripe.begin) * sizeof *nodes);
        for (size_t row = stripe.begin; row < stripe.end; row++)
            space->sorted[row] = (uint32_t)row;
        space->ends[0] = (uint32_t)stripe.end;
        return skipped;
    }
    const uint64_t stream = random_stream(options->seed, RANDOM_ROW_SAMPLE, rows->grower->tree_index);
    const uint64_t limit = (uint64_t)(options->row_share * 0x1p64);
    size_t draw = share_stripe(&rows->gradients.share, own) * STRIPE_ROWS, left_out = 0;
    for (size_t row = stripe.begin; row < stripe.end; row++, draw++) {
        const bool is_sampled = random_bits(stream, draw) < limit;
        nodes[row] = is_sampled ? 0 : UNSAMPLED;
        space->sorted[listed] = space->listed[left_out] = (uint32_t)row;
        listed += is_sampled;
        left_out += !is_sampled;
    }
    for (size_t i = 0; i < left_out; i++)
        skipped = sums_add(skipped, sums_at(&rows->gradients.format, pairs, space->listed[i]));
    space->ends[0] = listed;
    return skipped;
}

static void count_page_root(void *argument, size_t page, size_t worker) {
    const paged_rows *rows = argument;
    const pages *pages = &rows->pages;
    const sum_format *format = &rows->gradients.format;
    page_space *space = &rows->spaces[worker];
    const page_span span = page_span_of(&pages->layout, page);
    const float *predictions = page_load(pages, whole_part(predictions_part(&pages->layout), page, worker));
    uint8_t *bins = page_load(pages, whole_part(PAGE_BINS, page, worker));
    int64_t *pairs = page_room(pages, whole_part(PAGE_PAIRS, page, worker));
    uint32_t *nodes = page_room(pages, whole_part(PAGE_NODES, page, worker));
    if (!predictions || !bins)
        return;
    space->ends[0] = 0;
    for (size_t i = 0; i < span.stripes; i++) {
        const range stripe = range_chunk(span.rows, STRIPE_ROWS, i);
        differentiate(rows, span.first_stripe + i, predictions + stripe.begin * outputs_of(rows), space);
        const sums all = gradients_round(format, space->exact, space->exact + STRIPE_ROWS, stripe.end - stripe.begin,
                                         pairs + stripe.begin * format->words);
        const sums skipped = sample_stripe(rows, span.first_stripe + i, stripe, pairs, nodes, space);
        space->total = sums_add(space->total, sums_subtract(all, skipped));
    }
    count_sorted(rows, worker, bins, pairs);
    page_store(pages, whole_part(PAGE_PAIRS, page, worker));
    page_store(pages, whole_part(PAGE_NODES, page, worker));
}

sums pass_count_root(paged_rows *rows) {
    run_counting_pass(rows, count_page_root);
    sums total = {0, 0};
    for (size_t worker = 0; worker < rows->pages.threads; worker++) {
        total = sums_add(total, rows->spaces[worker].total);
        rows->spaces[worker].total = (sums){0, 0};
    }
    return total;
}

/* For a feature of many categories, whose code is in the one lane that does not hold its last slot. */
static bool category_goes_right(const paged_rows *rows, uint32_t node, const uint8_t *row) {
    const growing_node *parent = &rows->grower->nodes[node];
    const binned_feature *binned = &rows->grower->bins->features[parent->chosen.feature];
    for (size_t part = 0; part < binned->lane_count; part++) {
        const size_t slot = row[lane_offset(&rows->pages.layout, binned->first_lane + part)];
        const size_t category = part * LANE_CATEGORIES + slot;
        if (slot < LANE_CATEGORIES && category < binned->bin_count)
            return has_category(category_set_of(rows->grower, parent), category);
    }
    return !parent->chosen.missing_goes_left;
}

static inline uint32_t next_node(const paged_rows *rows, const route *routes, uint32_t node, const uint8_t *row) {
    const route *way = &routes[node];
    if (__builtin_expect(way->has_many_lanes, false))
        return way->left_child + category_goes_right(rows, node, row);
    const uint32_t bin = row[way->bin_offset];
    return way->left_child + (uint32_t)(way->goes_right[bin / 64] >> bin % 64 & 1);
}

/* Each row is listed and then counted or not, since a branch would often be mispredicted. */
static size_t move_and_list(const paged_rows *rows, const uint8_t *bins, size_t count, uint32_t *restrict nodes,
                            const page_space *space) {
    const route *routes = rows->routes;
    const size_t row_bytes = rows->pages.layout.row_bytes;
    uint32_t *restrict listed = space->listed;
    uint16_t *restrict counted_as = space->counted_as;
    size_t listed_count = 0;
    for (size_t row = 0; row < count; row++) {
        const uint32_t mark = nodes[row] & UNSAMPLED;
        const uint32_t node = next_node(rows, routes, nodes[row] ^ mark, bins + row * row_bytes);
        const uint32_t place = routes[node].counted_as;
        nodes[row] = node | mark;
        listed[listed_count] = (uint32_t)row;
        counted_as[listed_count] = (uint16_t)place;
        listed_count += (place | mark) < NOT_COUNTED;
    }
    return listed_count;
}

/* A counting sort. */
static void sort_by_node(const page_space *space, size_t listed_count, size_t node_count) {
    uint32_t *restrict ends = memset(space->ends, 0, node_count * sizeof(uint32_t));
    for (size_t i = 0; i < listed_count; i++)
        ends[space->counted_as[i]]++;
    for (uint32_t node = 0, earlier = 0; node < node_count; node++) {
        earlier += ends[node];
        ends[node] = earlier - ends[node];
    }
    for (size_t i = 0; i < listed_count; i++)
        space->sorted[ends[space->counted_as[i]]++] = space->listed[i];
}

static void count_page_nodes(void *argument, size_t page, size_t worker) {
    const paged_rows *rows = argument;
    const pages *pages = &rows->pages;
    const page_space *space = &rows->spaces[worker];
    int64_t *pairs = page_load(pages, whole_part(PAGE_PAIRS, page, worker));
    uint32_t *nodes = page_load(pages, whole_part(PAGE_NODES, page, worker));
    uint8_t *bins = page_load(pages, whole_part(PAGE_BINS, page, worker));
    if (!pairs || !nodes || !bins)
        return;
    const size_t listed_count = move_and_list(rows, bins, page_span_of(&pages->layout, page).rows, nodes, space);
    sort_by_node(space, listed_count, rows->counted_count);
    count_sorted(rows, worker, bins, pairs);
    page_store(pages, whole_part(PAGE_NODES, page, worker));
}

void pass_count_nodes(paged_rows *rows) {
    run_counting_pass(rows, count_page_nodes);
}

/* Takes some rows that many levels down, and adds their leaves to `margins[row * outputs]`. */
static void descend_and_add(const paged_rows *rows, const uint8_t *bins, range part, size_t levels,
                            uint32_t *restrict nodes, float *margins) {
    const route *routes = rows->routes;
    const growing_node *grown = rows->grower->nodes;
    const size_t row_bytes = rows->pages.layout.row_bytes, outputs = outputs_of(rows);
    for (size_t level = 0; level < levels; level++)
        for (size_t row = part.begin; row < part.end; row++)
            nodes[row] = next_node(rows, routes, nodes[row] & ~UNSAMPLED, bins + row * row_bytes);
    for (size_t row = part.begin; row < part.end; row++)
        margins[row * outputs] += grown[nodes[row]].leaf_value;
}

static void add_page_leaves(void *argument, size_t page, size_t worker) {
    enum { CACHED_ROWS = 256 };
    const paged_rows *rows = argument;
    const pages *pages = &rows->pages;
    const page_span span = page_span_of(&pages->layout, page);
    const bool trains = span.set == TRAINING_SET;
    uint32_t *nodes = trains ? page_load(pages, whole_part(PAGE_NODES, page, worker))
                             : memset(rows->spaces[worker].listed, 0, span.rows * sizeof(uint32_t));
    float *margins = page_load(pages, whole_part(PAGE_MARGINS, page, worker));
    const uint8_t *bins = page_load(pages, whole_part(PAGE_BINS, page, worker));
    if (!nodes || !margins || !bins)
        return;
    for (size_t i = 0; i < divide_up(span.rows, CACHED_ROWS); i++)
        descend_and_add(rows, bins, range_chunk(span.rows, CACHED_ROWS, i), trains ? 1 : rows->depth, nodes,
                        margins + rows->request.output);
    page_store(pages, whole_part(PAGE_MARGINS, page, worker));
}

void pass_add_leaves(paged_rows *rows) {
    run_pass(rows, PAGE_MARGINS, add_page_leaves);
}
