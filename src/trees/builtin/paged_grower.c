#include "trees/builtin/paged_grower.h"

#include "base/assert.h"
#include "base/memory.h"
#include "trees/builtin/evaluate.h"

#include <string.h>

/* Two siblings, as a pass counts them. */
typedef struct counted_pair {
    growing_node *counted, *sibling;
    bool counts_both; /* their parent had given up its histogram */
} counted_pair;

struct paged_grower {
    paged_rows rows;
    size_t counted_nodes;    /* the most in a pass, which is the same on every rank */
    int64_t *pool, **unused; /* histograms: all of them, and those that no node holds */
    size_t unused_count;
    counted_pair *pairs;  /* [counted_nodes]: of this pass */
    size_t waiting_count; /* of the grower's `waiting`: a stack of the split nodes whose children are to be counted */
    size_t first_holder;  /* those below this one in the stack hold no histogram */
};

static bool page_space_new(context *ctx, const paged_grower *paged, size_t worker, page_space *out) {
    const size_t page_rows = paged->rows.pages.layout.page_rows;
    *out = (page_space){.exact = allocate(ctx, 2 * (size_t)STRIPE_ROWS, sizeof(float)),
                        .listed = allocate(ctx, page_rows, sizeof(uint32_t)),
                        .sorted = allocate(ctx, page_rows, sizeof(uint32_t)),
                        .counted_as = allocate(ctx, page_rows, sizeof(uint16_t)),
                        .ends = allocate(ctx, paged->counted_nodes, sizeof(uint32_t))};
    if (worker > 0)
        out->histograms = allocate(ctx, paged->counted_nodes * paged->rows.grower->histogram_words, sizeof(int64_t));
    return succeeded(ctx);
}

static bool allocate_parts(context *ctx, const dataset_shape *shape, paged_grower *paged) {
    paged_rows *rows = &paged->rows;
    const grower *grower = rows->grower;
    const size_t pooled = pooled_histograms(paged->counted_nodes, grower->options.max_depth);
    rows->gradients.sizes = allocate(ctx, divide_up(shape->rows, STRIPE_ROWS), sizeof(gradient_sizes));
    rows->routes = allocate(ctx, most_nodes(shape->rows, &grower->options), sizeof(route));
    rows->counted = allocate(ctx, paged->counted_nodes, sizeof(int64_t *));
    rows->spaces = allocate(ctx, rows->pages.threads, sizeof(page_space));
    paged->pairs = allocate(ctx, paged->counted_nodes, sizeof(counted_pair));
    paged->pool = allocate(ctx, pooled * grower->histogram_words, sizeof(int64_t));
    paged->unused = allocate(ctx, pooled, sizeof(int64_t *));
    TRY(succeeded(ctx));
    for (; paged->unused_count < pooled; paged->unused_count++)
        paged->unused[paged->unused_count] = paged->pool + paged->unused_count * grower->histogram_words;
    for (size_t worker = 0; worker < rows->pages.threads; worker++)
        TRY(page_space_new(ctx, paged, worker, &rows->spaces[worker]));
    return true;
}

static bool fill(context *ctx, const binning_request *request, const page_layout *layout, scratch_file file,
                 paged_grower *paged) {
    TRY(share_least(&request->share, &paged->counted_nodes));
    TRY(pages_new(ctx, layout, file, &paged->rows.pages));
    TRY(pages_fill_bins(&paged->rows.pages, request, paged->rows.grower->bins));
    return allocate_parts(ctx, &request->sets[TRAINING_SET]->shape, paged);
}

paged_grower *paged_grower_new(context *ctx, grower *grower, const binning_request *request, const page_layout *layout,
                               scratch_file file) {
    ASSERT(grower->options.paged);
    const dataset *train = request->sets[TRAINING_SET];
    paged_grower *paged = allocate(ctx, 1, sizeof *paged);
    if (!paged)
        return NULL;
    paged->counted_nodes = layout->counted_nodes;
    paged->rows = (paged_rows){.grower = grower,
                               .request = {.train = train},
                               .gradients = {.format = sum_format_for(&train->shape), .share = request->share}};
    if (fill(ctx, request, layout, file, paged))
        return paged;
    paged_grower_free(paged);
    return NULL;
}

void paged_grower_free(paged_grower *paged) {
    if (!paged)
        return;
    paged_rows *rows = &paged->rows;
    for (size_t worker = 0; rows->spaces && worker < rows->pages.threads; worker++) {
        release(rows->spaces[worker].exact);
        release(rows->spaces[worker].listed);
        release(rows->spaces[worker].sorted);
        release(rows->spaces[worker].counted_as);
        release(rows->spaces[worker].ends);
        release(rows->spaces[worker].histograms);
    }
    release(rows->spaces);
    release(rows->counted);
    release(rows->routes);
    gradients_free(&rows->gradients);
    pages_free(&rows->pages);
    release(paged->pairs);
    release(paged->pool);
    release(paged->unused);
    release(paged);
}

const pages *paged_pages(context *ctx, paged_grower *paged) {
    paged->rows.pages.ctx = ctx;
    return &paged->rows.pages;
}

bool paged_start_margins(context *ctx, paged_grower *paged, const float *margins) {
    paged->rows.pages.ctx = ctx;
    paged->rows.starting_margins = margins;
    pass_start_margins(&paged->rows);
    return succeeded(ctx);
}

bool paged_predict(context *ctx, paged_grower *paged) {
    paged->rows.pages.ctx = ctx;
    pass_predict(&paged->rows);
    return succeeded(ctx);
}

static route *route_of(const paged_grower *paged, const growing_node *node) {
    return &paged->rows.routes[node - paged->rows.grower->nodes];
}

static void stop_rows_at(const paged_grower *paged, const growing_node *node) {
    *route_of(paged, node) =
        (route){.left_child = (uint32_t)(node - paged->rows.grower->nodes), .counted_as = NOT_COUNTED};
}

/* Makes a node's children, to which its rows move in the next pass. Returns the left one. */
static growing_node *split_node(paged_grower *paged, growing_node *node) {
    grower *grower = paged->rows.grower;
    growing_node *pair = grower_add_children(grower, node, (row_ranges[2]){0});
    stop_rows_at(paged, &pair[0]);
    stop_rows_at(paged, &pair[1]);
    paged->rows.depth = size_max(paged->rows.depth, pair->depth);
    const binned_feature *binned = &grower->bins->features[node->chosen.feature];
    route *way = route_of(paged, node);
    *way = (route){.bin_offset = (uint32_t)lane_offset(&paged->rows.pages.layout, binned->first_lane),
                   .left_child = node->left_child,
                   .counted_as = NOT_COUNTED,
                   .has_many_lanes = binned->lane_count > 1};
    for (size_t bin = 0; !way->has_many_lanes && bin <= size_min(binned->bin_count, MOST_BINS - 1); bin++) {
        const bool goes_right = bin == binned->bin_count ? !node->chosen.missing_goes_left
                                : binned->categorical    ? has_category(category_set_of(grower, node), bin)
                                                         : bin > node->chosen.bin;
        way->goes_right[bin / 64] |= (uint64_t)goes_right << bin % 64;
    }
    return pair;
}

static void give_up_histogram(paged_grower *paged, growing_node *node) {
    if (node->histogram)
        paged->unused[paged->unused_count++] = node->histogram;
    node->histogram = NULL;
}

/* If none is unused, it comes from the node that will wait the longest. */
static int64_t *take_histogram(paged_grower *paged) {
    const grower *grower = paged->rows.grower;
    while (paged->unused_count == 0) {
        ASSERT(paged->first_holder < paged->waiting_count);
        give_up_histogram(paged, &grower->nodes[grower->waiting[paged->first_holder++]]);
    }
    return paged->unused[--paged->unused_count];
}

static void count_in_pass(paged_grower *paged, growing_node *node) {
    paged_rows *rows = &paged->rows;
    route_of(paged, node)->counted_as = (uint16_t)rows->counted_count;
    rows->counted[rows->counted_count++] = node->histogram = take_histogram(paged);
}

/* A node that has been evaluated waits for a pass, unless it is a leaf or its children will be. */
static void settle_node(paged_grower *paged, growing_node *node) {
    grower *grower = paged->rows.grower;
    route_of(paged, node)->counted_as = NOT_COUNTED;
    if (node->chosen.score > 0 && node->depth + 1 < grower->options.max_depth) {
        grower->waiting[paged->waiting_count++] = (uint32_t)(node - grower->nodes);
        return;
    }
    give_up_histogram(paged, node);
    if (node->chosen.score > 0)
        split_node(paged, node);
}

/* Splits as many waiting nodes as one pass can count, and returns how many. Rows have not been counted yet, so the
 * lighter child is taken for the smaller. */
static size_t plan_pass(paged_grower *paged) {
    const grower *grower = paged->rows.grower;
    size_t count = 0;
    paged->rows.counted_count = 0;
    while (paged->waiting_count > 0) {
        growing_node *parent = &grower->nodes[grower->waiting[paged->waiting_count - 1]];
        if (paged->rows.counted_count + (parent->histogram ? 1 : 2) > paged->counted_nodes)
            break;
        paged->first_holder = size_min(paged->first_holder, --paged->waiting_count);
        growing_node *pair = split_node(paged, parent);
        const bool right_is_lighter = pair[1].total.hessian < pair[0].total.hessian;
        const counted_pair added = {
            .counted = &pair[right_is_lighter], .sibling = &pair[!right_is_lighter], .counts_both = !parent->histogram};
        added.sibling->histogram = parent->histogram;
        count_in_pass(paged, added.counted);
        if (added.counts_both)
            count_in_pass(paged, added.sibling);
        paged->pairs[count++] = added;
    }
    return count;
}

static bool sum_across_ranks(const paged_grower *paged) {
    const paged_rows *rows = &paged->rows;
    TRY(succeeded(rows->pages.ctx));
    for (size_t i = 0; i < rows->counted_count; i++)
        TRY(share_sum(&rows->gradients.share, rows->counted[i], rows->grower->histogram_words * sizeof(int64_t)));
    return true;
}

static void evaluate_pair(void *argument, size_t index, size_t worker) {
    const paged_grower *paged = argument;
    const grower *grower = paged->rows.grower;
    const node_workers alone = {.spaces = &grower->spaces[worker]};
    const counted_pair *pair = &paged->pairs[index];
    evaluate_histograms(grower, alone, pair->counted, pair->counts_both ? NULL : pair->sibling);
    if (pair->counts_both)
        evaluate_histograms(grower, alone, pair->sibling, NULL);
}

static bool grow_root(context *ctx, paged_grower *paged) {
    paged_rows *rows = &paged->rows;
    grower *grower = rows->grower;
    rows->depth = paged->first_holder = 0;
    rows->counted[0] = take_histogram(paged);
    rows->counted_count = 1;
    const sums total = pass_count_root(rows);
    TRY(sum_across_ranks(paged));
    grower_plant_root(grower, (row_ranges){0}, total);
    grower->nodes[0].histogram = rows->counted[0];
    stop_rows_at(paged, grower->nodes);
    evaluate_histograms(grower, (node_workers){.pool = ctx->pool, .spaces = grower->spaces}, grower->nodes, NULL);
    settle_node(paged, grower->nodes);
    return succeeded(ctx);
}

static bool grow_waiting(context *ctx, paged_grower *paged) {
    const size_t count = plan_pass(paged);
    pass_count_nodes(&paged->rows);
    TRY(sum_across_ranks(paged));
    pool_run(ctx->pool, count, evaluate_pair, paged);
    for (size_t i = 0; i < count; i++) {
        settle_node(paged, paged->pairs[i].counted);
        settle_node(paged, paged->pairs[i].sibling);
    }
    return true;
}

bool paged_grow(context *ctx, paged_grower *paged, size_t tree_index, size_t output, float positive_weight) {
    paged_rows *rows = &paged->rows;
    gradients *gradients = &rows->gradients;
    rows->pages.ctx = ctx;
    rows->request.output = output;
    rows->request.positive_weight = positive_weight;
    pass_size_gradients(rows);
    TRY(succeeded(ctx));
    TRY(gradients_choose_units(ctx, &gradients->share, gradients->sizes,
                               divide_up(rows->request.train->shape.rows, STRIPE_ROWS), &gradients->format));
    grower_begin_tree(rows->grower, gradients, tree_index);
    TRY(grow_root(ctx, paged));
    while (paged->waiting_count > 0)
        TRY(grow_waiting(ctx, paged));
    pass_add_leaves(rows);
    return succeeded(ctx);
}
