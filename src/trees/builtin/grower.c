/* A grower's memory. */
#include "trees/builtin/grower.h"

#include "base/memory.h"

enum { SHARED_NODES_A_THREAD = 4 };

static const double LEAST_GAIN = 1e-6;

size_t most_nodes(size_t rows, const tree_settings *options) {
    double leaves = (double)rows;
    if (options->most_hessian > 0 && options->min_child_weight > options->most_hessian)
        leaves *= 1.001 * options->most_hessian / options->min_child_weight; /* with room for rounding */
    return size_min((size_t)2 << options->max_depth, 2 * size_min(rows, (size_t)leaves) + 1);
}

/* Only the smaller child takes a new histogram, so the stack is no deeper than the rows can be halved. */
static size_t stack_depth(size_t rows, size_t max_depth) {
    size_t depth = 1;
    while (depth + 1 < max_depth && rows >> depth)
        depth++;
    return depth;
}

bool is_small_table(const dataset_shape *shape) {
    return shape->rows <= SMALL_TABLE_ROWS;
}

size_t grower_shared_bytes(const dataset_shape *shape, size_t own_rows, const tree_settings *options) {
    size_t node_bytes = sizeof(growing_node) + most_category_words(shape) * sizeof(uint64_t) + sizeof(uint32_t);
    return 3 * sizeof(uint32_t) * own_rows + most_nodes(shape->rows, options) * node_bytes +
           2 * shape->width * sizeof(bool) + (options->paged ? 0 : histogram_bytes(shape)) +
           (options->screened ? screen_bytes(shape) : 0);
}

size_t grower_thread_bytes(const dataset_shape *shape, const tree_settings *options, size_t threads) {
    const size_t feature_bytes = shape->width * (3 * sizeof(bool) + sizeof(uint32_t));
    if (options->screened)
        return feature_bytes;
    if (options->paged)
        return feature_bytes + sizeof(row_tile);
    const size_t histograms = stack_depth(shape->rows, options->max_depth) + (threads > 1 ? SHARED_NODES_A_THREAD : 0);
    return feature_bytes + sizeof(row_tile) + histograms * histogram_bytes(shape);
}

static bool workspace_new(context *ctx, const grower *grower, size_t rows, workspace *out) {
    const binned_data *bins = grower->bins;
    const tree_settings *options = &grower->options;
    const size_t stacked = options->screened || options->paged ? 0 : stack_depth(rows, options->max_depth);
    *out = (workspace){.tile = allocate(ctx, !options->screened, sizeof(row_tile)),
                       .histograms = allocate(ctx, stacked * grower->histogram_words, sizeof(int64_t)),
                       .group_started = allocate(ctx, bins->group_count, sizeof(bool)),
                       .feature_is_used = allocate(ctx, 2 * bins->feature_count, sizeof(bool)),
                       .feature_order = allocate(ctx, bins->feature_count, sizeof(uint32_t))};
    return succeeded(ctx);
}

bool grower_new(context *ctx, const dataset_shape *shape, const binned_data *bins, const tree_settings *options,
                grower *out) {
    size_t threads = options->screened || options->one_thread ? 1 : pool_size(ctx->pool),
           nodes = most_nodes(shape->rows, options);
    *out =
        (grower){.options = *options,
                 .least_gain = ldexp(LEAST_GAIN, 2 * options->target_exponent),
                 .gain_scale = ldexp(1, -2 * options->target_exponent),
                 .bins = bins,
                 .set_words = most_category_words(shape),
                 .shared_histogram_count = options->paged ? 0 : 1 + (threads > 1 ? SHARED_NODES_A_THREAD * threads : 0),
                 .histogram_words = histogram_bytes(shape) / sizeof(int64_t)};
    out->nodes = allocate(ctx, nodes, sizeof(growing_node));
    out->category_sets = allocate(ctx, nodes * out->set_words, sizeof(uint64_t));
    out->waiting = allocate(ctx, nodes, sizeof(uint32_t));
    out->shared_histograms = allocate(ctx, out->shared_histogram_count, histogram_bytes(shape));
    out->tree_features = allocate(ctx, bins->feature_count, sizeof(bool));
    out->block_is_used = allocate(ctx, divide_up(bins->lane_count, BLOCK_LANES), sizeof(bool));
    out->spaces = allocate(ctx, threads, sizeof(workspace));
    if (!out->spaces)
        return false;
    TRY(row_lists_new(ctx, options->paged ? 0 : bins->rows + bins->valid_rows, &out->lists));
    out->lists.avx2 = options->avx2;
    while (out->space_count < threads)
        TRY(workspace_new(ctx, out, shape->rows, &out->spaces[out->space_count++]));
    if (!options->screened)
        return true;
    out->small = allocate(ctx, 1, sizeof(screen));
    if (!out->small)
        return false;
    return screen_new(ctx, bins, sum_words_for(shape), options->avx2, out->small);
}

void grower_free(grower *grower) {
    for (size_t i = 0; i < grower->space_count; i++) {
        release(grower->spaces[i].tile);
        release(grower->spaces[i].histograms);
        release(grower->spaces[i].group_started);
        release(grower->spaces[i].feature_is_used);
        release(grower->spaces[i].feature_order);
    }
    if (grower->small)
        screen_free(grower->small);
    release(grower->small);
    release(grower->spaces);
    release(grower->nodes);
    release(grower->category_sets);
    release(grower->waiting);
    release(grower->shared_histograms);
    release(grower->tree_features);
    release(grower->block_is_used);
    row_lists_free(&grower->lists);
    *grower = (struct grower){0};
}
