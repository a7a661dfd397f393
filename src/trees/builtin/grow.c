/* The order in which a tree grows. All threads share each of the largest nodes. Then each takes whole subtrees, depth
 * first, so that it waits for nobody and its histograms stay in its own cache. A node's split depends only on its
 * rows, so this is the tree that XGBoost grows level by level. */
#include "base/random.h"
#include "trees/builtin/evaluate.h"

#include <string.h>

/* Below this many histogram updates, sharing a node costs more than it saves. */
enum { LEAST_SHARED_WORK = 1 << 15 };

static size_t fitted_rows(const growing_node *node) {
    return node->rows.of[FITTED].end - node->rows.of[FITTED].begin;
}

static bool will_split(const growing_node *node) {
    return node->chosen.score > 0;
}

static growing_node new_node(const grower *state, row_ranges rows, sums total, uint32_t depth, uint32_t path) {
    float weight = (float)node_weight(&state->rule, total);
    return (growing_node){rows, total, depth, path, .leaf_value = weight * (float)state->options.learning_rate};
}

/* Splits a node and evaluates its children, of which the one with fewer rows takes `spare_histogram`. Returns them in
 * `children`, that one first. */
static void expand(grower *state, crew team, growing_node *node, int64_t *spare_histogram, growing_node *children[2]) {
    row_ranges rows[2];
    row_lists_split(&state->lists, team.pool, &state->bins->features[node->chosen.feature], &node->chosen,
                    category_set_of(state, node), node->rows, rows);
    node->left_child = (uint32_t)atomic_fetch_add(&state->node_count, 2);
    growing_node *pair = state->nodes + node->left_child;
    pair[0] = new_node(state, rows[0], node->chosen.left, node->depth + 1, 2 * node->path);
    pair[1] =
        new_node(state, rows[1], sums_subtract(node->total, node->chosen.left), node->depth + 1, 2 * node->path + 1);
    bool right_is_smaller = fitted_rows(&pair[1]) < fitted_rows(&pair[0]);
    children[0] = &pair[right_is_smaller];
    children[1] = &pair[!right_is_smaller];
    children[0]->histogram = spare_histogram;
    children[1]->histogram = node->histogram;
    if (node->depth + 1 < state->options.max_depth)
        evaluate_nodes(state, team, children[0], children[1]);
}

static void grow_subtree(grower *state, workspace *space, growing_node *node, size_t stack_level) {
    while (will_split(node)) {
        growing_node *children[2];
        int64_t *spare = state->small ? NULL : space->histograms + stack_level * state->histogram_words;
        expand(state, (crew){NULL, space}, node, spare, children);
        grow_subtree(state, space, children[0], stack_level + 1);
        node = children[1];
    }
}

static void grow_waiting(void *argument, size_t index, size_t worker) {
    grower *state = argument;
    grow_subtree(state, &state->spaces[worker], &state->nodes[state->waiting[index]], 0);
}

/* Roughly the histogram updates left in a node's subtree, counting a scan of one bin as two. */
static double work_left(const grower *state, const growing_node *node) {
    size_t levels = state->options.max_depth - node->depth - 1, rows = fitted_rows(node);
    size_t scans = size_min(((size_t)2 << levels) - 2, rows / 4);
    return (double)state->bins->lane_count * (0.35 * (double)(rows * levels) + 2.0 * MOST_BINS * (double)scans) +
           4.0 * (double)(rows * (levels + 1));
}

/* Keeps the waiting nodes in order of their work, most first. */
static size_t add_waiting(grower *state, size_t count, const growing_node *node) {
    if (!will_split(node))
        return count;
    size_t at = count;
    for (; at > 0 && work_left(state, &state->nodes[state->waiting[at - 1]]) < work_left(state, node); at--)
        state->waiting[at] = state->waiting[at - 1];
    state->waiting[at] = (uint32_t)(node - state->nodes);
    return count + 1;
}

/* Shares out the largest nodes until the subtrees that remain can be balanced. Returns how many those are. */
static size_t grow_top(grower *state, crew team) {
    size_t count = add_waiting(state, 0, state->nodes);
    for (size_t used = 1; count > 0 && used < state->shared_histogram_count; used++) {
        growing_node *largest = &state->nodes[state->waiting[0]], *children[2];
        double all_work = 0, most_work = work_left(state, largest);
        for (size_t i = 0; i < count; i++)
            all_work += work_left(state, &state->nodes[state->waiting[i]]);
        if (most_work * 2 * (double)pool_size(team.pool) <= all_work || most_work < LEAST_SHARED_WORK)
            break;
        memmove(state->waiting, state->waiting + 1, --count * sizeof(uint32_t));
        expand(state, team, largest, state->shared_histograms + used * state->histogram_words, children);
        count = add_waiting(state, add_waiting(state, count, children[0]), children[1]);
    }
    return count;
}

static split_rule rule_for(const tree_settings *options, sum_format format) {
    double least = fmin(fmax(ceil((float)options->min_child_weight / format.hessian_unit), 1), 0x1p52);
    split_rule rule = {format,
                       (float)options->lambda,
                       (float)options->alpha,
                       (int64_t)least,
                       options->max_cat_to_onehot,
                       options->max_cat_threshold,
                       scan_cuts_portable};
#if defined(__x86_64__)
    if (options->avx2)
        rule.scan = scan_cuts_avx2;
#endif
    return rule;
}

static void choose_features(grower *state) {
    const binned_data *bins = state->bins;
    memset(state->tree_features, true, bins->feature_count * sizeof(bool));
    sample_features(state->tree_features, bins->feature_count, state->options.feature_shares[BY_TREE],
                    random_stream(state->options.seed, RANDOM_TREE_FEATURES, state->tree_index),
                    state->spaces[0].feature_order);
    memset(state->block_is_used, false, divide_up(bins->lane_count, BLOCK_LANES) * sizeof(bool));
    for (size_t i = 0; i < bins->feature_count; i++)
        for (size_t part = 0; state->tree_features[i] && part < bins->features[i].lane_count; part++)
            state->block_is_used[(bins->features[i].first_lane + part) / BLOCK_LANES] = true;
}

void grower_grow(grower *state, thread_pool *pool, const gradients *slopes, size_t tree_index) {
    state->tree_index = tree_index;
    state->source = (histogram_source){state->bins, slopes, state->block_is_used};
    state->rule = rule_for(&state->options, slopes->format);
    choose_features(state);
    row_ranges rows = row_lists_start(&state->lists, state->bins, state->options.row_share,
                                      random_stream(state->options.seed, RANDOM_ROW_SAMPLE, tree_index));
    sums total = slopes->total;
    for (size_t i = rows.of[RIDERS].begin; i < state->bins->rows; i++)
        total = sums_subtract(total, sums_at(&slopes->format, slopes->pairs, state->lists.rows[i]));
    state->nodes[0] = new_node(state, rows, total, 0, 1);
    state->nodes[0].histogram = state->shared_histograms;
    atomic_store(&state->node_count, 1);

    if (state->small) {
        screen_start_tree(state->small, &state->rule, slopes);
        evaluate_nodes(state, (crew){NULL, state->spaces}, state->nodes, NULL);
        grow_subtree(state, state->spaces, state->nodes, 0);
        return;
    }
    crew everyone = {pool, state->spaces};
    evaluate_nodes(state, everyone, state->nodes, NULL);
    pool_run(pool, grow_top(state, everyone), grow_waiting, state);
}
