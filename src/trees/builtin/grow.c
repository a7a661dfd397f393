/* The order in which a tree grows. All threads share each of the largest nodes. Then each takes whole subtrees, depth
 * first, so that it waits for nobody and its histograms stay in its own cache. A node's split depends only on its
 * rows, so this is the tree that XGBoost grows level by level.
 *
 * Ranks must take the nodes in one order, so there all threads share every node. */
#include "base/random.h"
#include "trees/builtin/evaluate.h"
#include "trees/builtin/sketch.h"

#include <string.h>

/* Below this many histogram updates, sharing a node costs more than it saves. */
enum { LEAST_SHARED_WORK = 1 << 15 };

static bool will_split(const growing_node *node) {
    return node->chosen.score > 0;
}

static growing_node new_node(const grower *grower, row_ranges rows, sums total, uint32_t depth, uint32_t path) {
    float weight = (float)node_weight(&grower->rule, total);
    return (growing_node){.rows = rows,
                          .total = total,
                          .depth = depth,
                          .path = path,
                          .leaf_value = weight * (float)grower->options.learning_rate};
}

growing_node *grower_add_children(grower *grower, growing_node *node, const row_ranges rows[2]) {
    node->left_child = (uint32_t)atomic_fetch_add(&grower->node_count, 2);
    growing_node *pair = grower->nodes + node->left_child;
    pair[0] = new_node(grower, rows[0], node->chosen.left, node->depth + 1, 2 * node->path);
    pair[1] =
        new_node(grower, rows[1], sums_subtract(node->total, node->chosen.left), node->depth + 1, 2 * node->path + 1);
    return pair;
}

/* Of every rank's rows. With one word, a hessian is a count of rows. */
static bool right_has_fewer_rows(const grower *grower, const growing_node pair[2]) {
    if (grower->rule.format.words == 1)
        return pair[1].total.hessian < pair[0].total.hessian;
    uint64_t counts[2] = {sampled_rows(&pair[0]), sampled_rows(&pair[1])};
    if (pair->depth < grower->options.max_depth)
        share_sum(&grower->bins->share, counts, sizeof counts);
    return counts[1] < counts[0];
}

/* Splits a node and evaluates its children, of which the one with fewer rows takes `spare_histogram`. Returns them in
 * `children`, that one first. */
static void expand(grower *grower, node_workers workers, growing_node *node, int64_t *spare_histogram,
                   growing_node *children[2]) {
    row_ranges rows[2];
    row_lists_split(&grower->lists, workers.pool, &grower->bins->features[node->chosen.feature], &node->chosen,
                    category_set_of(grower, node), node->rows, rows);
    growing_node *pair = grower_add_children(grower, node, rows);
    const bool right_is_smaller = right_has_fewer_rows(grower, pair);
    children[0] = &pair[right_is_smaller];
    children[1] = &pair[!right_is_smaller];
    children[0]->histogram = spare_histogram;
    children[1]->histogram = node->histogram;
    if (node->depth + 1 < grower->options.max_depth)
        evaluate_nodes(grower, workers, children[0], children[1]);
}

/* The first worker's stack holds the histograms. */
static void grow_subtree(grower *grower, node_workers workers, growing_node *node, size_t stack_level) {
    while (will_split(node)) {
        growing_node *children[2];
        int64_t *spare = grower->small ? NULL : workers.spaces->histograms + stack_level * grower->histogram_words;
        expand(grower, workers, node, spare, children);
        grow_subtree(grower, workers, children[0], stack_level + 1);
        node = children[1];
    }
}

static void grow_waiting(void *argument, size_t index, size_t worker) {
    grower *grower = argument;
    grow_subtree(grower, (node_workers){.spaces = &grower->spaces[worker]}, &grower->nodes[grower->waiting[index]], 0);
}

/* Roughly the histogram updates left in a node's subtree, counting a scan of one bin as two. */
static double work_left(const grower *grower, const growing_node *node) {
    size_t levels = grower->options.max_depth - node->depth - 1, rows = sampled_rows(node);
    size_t scans = size_min(((size_t)2 << levels) - 2, rows / 4);
    return (double)grower->bins->lane_count * (0.35 * (double)(rows * levels) + 2.0 * MOST_BINS * (double)scans) +
           4.0 * (double)(rows * (levels + 1));
}

/* Keeps the waiting nodes in order of their work, most first. */
static size_t add_waiting(grower *grower, size_t count, const growing_node *node) {
    if (!will_split(node))
        return count;
    size_t at = count;
    for (; at > 0 && work_left(grower, &grower->nodes[grower->waiting[at - 1]]) < work_left(grower, node); at--)
        grower->waiting[at] = grower->waiting[at - 1];
    grower->waiting[at] = (uint32_t)(node - grower->nodes);
    return count + 1;
}

/* Shares out the largest nodes until the subtrees that remain can be balanced. Returns how many those are. */
static size_t grow_top(grower *grower, node_workers workers) {
    size_t count = add_waiting(grower, 0, grower->nodes);
    for (size_t used = 1; count > 0 && used < grower->shared_histogram_count; used++) {
        growing_node *largest = &grower->nodes[grower->waiting[0]], *children[2];
        double all_work = 0, most_work = work_left(grower, largest);
        for (size_t i = 0; i < count; i++)
            all_work += work_left(grower, &grower->nodes[grower->waiting[i]]);
        if (most_work * 3 * (double)pool_size(workers.pool) <= all_work || most_work < LEAST_SHARED_WORK)
            break;
        memmove(grower->waiting, grower->waiting + 1, --count * sizeof(uint32_t));
        expand(grower, workers, largest, grower->shared_histograms + used * grower->histogram_words, children);
        count = add_waiting(grower, add_waiting(grower, count, children[0]), children[1]);
    }
    return count;
}

static split_rule rule_for(const tree_settings *options, sum_format format) {
    double least = fmin(fmax(ceil((float)options->min_child_weight / format.hessian_unit), 1), 0x1p52);
    split_rule rule = {.format = format,
                       .lambda = options->lambda,
                       .alpha = options->alpha,
                       .least_hessian = (int64_t)least,
                       .max_cat_to_onehot = options->max_cat_to_onehot,
                       .max_cat_threshold = options->max_cat_threshold,
                       .cat_smooth = options->cat_smooth,
                       .scan = scan_cuts_portable};
#if defined(__x86_64__)
    if (options->avx2)
        rule.scan = scan_cuts_avx2;
#endif
    return rule;
}

static void choose_features(grower *grower) {
    const binned_data *bins = grower->bins;
    memset(grower->tree_features, true, bins->feature_count * sizeof(bool));
    sample_features(grower->tree_features, bins->feature_count, grower->options.feature_shares[BY_TREE],
                    random_stream(grower->options.seed, RANDOM_TREE_FEATURES, grower->tree_index),
                    grower->spaces[0].feature_order);
    memset(grower->block_is_used, false, divide_up(bins->lane_count, BLOCK_LANES) * sizeof(bool));
    for (size_t i = 0; i < bins->feature_count; i++)
        for (size_t part = 0; grower->tree_features[i] && part < bins->features[i].lane_count; part++)
            grower->block_is_used[(bins->features[i].first_lane + part) / BLOCK_LANES] = true;
}

void grower_begin_tree(grower *grower, const gradients *gradients, size_t tree_index) {
    grower->tree_index = tree_index;
    grower->source = (histogram_source){.bins = grower->bins,
                                        .gradients = gradients,
                                        .block_is_used = grower->block_is_used,
                                        .avx2 = grower->options.avx2};
    grower->rule = rule_for(&grower->options, gradients->format);
    /* No node has the path 0, so this draw is the tree's own. */
    const uint64_t node_streams = random_stream(grower->options.seed, RANDOM_NODE_FEATURES, tree_index);
    grower->has_random_cuts = random_unit(node_streams, 0) < grower->options.random_cut_share;
    choose_features(grower);
}

void grower_plant_root(grower *grower, row_ranges rows, sums total) {
    share_sum(&grower->bins->share, &total, sizeof total);
    grower->nodes[0] = new_node(grower, rows, total, 0, 1);
    atomic_store(&grower->node_count, 1);
}

void grower_grow(grower *grower, thread_pool *pool, const gradients *gradients, size_t tree_index) {
    grower_begin_tree(grower, gradients, tree_index);
    row_ranges rows = row_lists_start(&grower->lists, grower->bins, grower->options.row_share,
                                      random_stream(grower->options.seed, RANDOM_ROW_SAMPLE, tree_index));
    sums total = gradients->total;
    for (size_t i = rows.of[UNSAMPLED_ROWS].begin; i < grower->bins->rows; i++)
        total = sums_subtract(total, sums_at(&gradients->format, gradients->pairs, grower->lists.rows[i]));
    grower_plant_root(grower, rows, total);
    grower->nodes[0].histogram = grower->shared_histograms;
    sketch_begin_tree(grower, pool, gradients);

    if (grower->small) {
        screen_start_tree(grower->small, &grower->rule, gradients);
        evaluate_nodes(grower, (node_workers){.spaces = grower->spaces}, grower->nodes, NULL);
        grow_subtree(grower, (node_workers){.spaces = grower->spaces}, grower->nodes, 0);
        return;
    }
    node_workers everyone = {.pool = pool, .spaces = grower->spaces};
    evaluate_nodes(grower, everyone, grower->nodes, NULL);
    if (is_shared(&grower->bins->share))
        grow_subtree(grower, everyone, grower->nodes, 0);
    else
        pool_run(pool, grow_top(grower, everyone), grow_waiting, grower);
}
