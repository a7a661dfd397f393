#include "trees/forest_average.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

void *forest_average_start(context *ctx, const settings *settings, const dataset_shape *shape) {
    paged_forest *average = allocate(ctx, 1, sizeof *average);
    if (!average)
        return NULL;
    *average = paged_forest_new(shape, setting_text(settings, SET_OUT));
    average->spilled.spill_folder = setting_text(settings, SET_SPILL_DIR);
    average->page.base_score = task_is_binary(task_of_shape(shape)) ? 0.5F : 0;
    return average;
}

static bool copy_categories(context *ctx, const forest *from, forest *to, tree_node *node) {
    const uint64_t *set = from->category_bits + node->category_word;
    uint64_t *copy = forest_add_categories(ctx, to, node);
    TRY(copy);
    memcpy(copy, set, category_words(from->shape.category_counts[node->feature]) * sizeof *set);
    return true;
}

static bool add_tree(context *ctx, forest *to, const forest *from, const tree *tree, double offset,
                     const forest_share *share) {
    const double scale = ldexp(share->weight, share->exponent);
    tree_node *nodes = forest_add_tree(ctx, to, tree->node_count, tree->output);
    TRY(nodes);
    to->trees[to->tree_count - 1].depth = tree->depth;
    memcpy(nodes, from->nodes + tree->first_node, tree->node_count * sizeof *nodes);
    for (tree_node *node = nodes; node < nodes + tree->node_count; node++) {
        node->weight = (float)(node->weight * scale);
        node->gain = (float)(node->gain * share->weight);
        if (is_leaf(node))
            node->value = (float)((node->value + offset) * scale);
        if (!isfinite(node->value) || !isfinite(node->weight))
            return fail(ctx, SNUG_FAILED, "the average of the bags overflowed float32; scale the target down");
        if (node->category_word != NO_CATEGORIES)
            TRY(copy_categories(ctx, from, to, node));
    }
    return true;
}

bool forest_average_add_page(context *ctx, paged_forest *average, const forest *page, size_t first_tree,
                             const forest_share *share) {
    for (size_t i = 0; i < page->tree_count; i++) {
        const tree *tree = &page->trees[i];
        const bool in_first_round = first_tree + i < output_width(&page->shape);
        const double offset = in_first_round ? share->starting_margins[tree->output % share->margin_count] : 0;
        TRY(add_tree(ctx, &average->page, page, tree, offset, share));
        TRY(paged_forest_added(ctx, average));
    }
    return true;
}

bool forest_average_add(context *ctx, paged_forest *average, const paged_forest *model, double weight) {
    const double margin = forest_base_margin(&model->page);
    const forest_share share = {.weight = weight, .starting_margins = &margin, .margin_count = 1};
    for (page_cursor at = {0}; paged_forest_next(ctx, model, &at);)
        forest_average_add_page(ctx, average, at.page, at.first_tree, &share);
    return succeeded(ctx);
}

bool forest_average_transfer(context *ctx, void *average, state_stream *stream) {
    return paged_forest_transfer(ctx, average, stream);
}

bool forest_average_importance(context *ctx, void *average, double *gains) {
    return paged_forest_add_gains(ctx, average, gains);
}

bool forest_average_save(context *ctx, void *average, buffer *out) {
    return paged_forest_write_json(ctx, average, out);
}

void forest_average_free(void *average) {
    if (average)
        paged_forest_free(average);
    release(average);
}
