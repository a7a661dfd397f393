/* What becomes of a grown tree: its leaves are added to the rows' margins, and it joins the forest. */
#include "trees/builtin/grower.h"

#include <string.h>

/* Each task takes a range of rows rather than some leaves, so that no two threads write to one cache line. */
enum { FEWEST_PART_ROWS = 4096, MOST_PART_ROWS = 1 << 16 };

typedef struct leaf_work {
    const grower *grower;
    float *margins;
    size_t stride, parts;
} leaf_work;

static size_t first_at_least(const uint32_t *rows, range within, size_t row) {
    while (within.begin < within.end) {
        size_t middle = (within.begin + within.end) / 2;
        if (rows[middle] < row)
            within.begin = middle + 1;
        else
            within.end = middle;
    }
    return within.begin;
}

const float *grower_row_values(const grower *grower, range own) {
    const uint32_t *rows = grower->lists.rows;
    float *values = (float *)grower->lists.sides[0];
    const growing_node *end = grower->nodes + atomic_load(&grower->node_count);
    for (const growing_node *node = grower->nodes; node < end; node++) {
        const float value = node->leaf_value;
        for (row_kind kind = SAMPLED_ROWS; !node->left_child && kind < ROW_KINDS; kind++) {
            const range listed = node->rows.of[kind];
            for (size_t i = first_at_least(rows, listed, own.begin); i < listed.end && rows[i] < own.end; i++)
                values[rows[i]] = value;
        }
    }
    return values;
}

/* The margins of many classes are too large to visit at random, so they are taken in order. */
static void apply_part(void *argument, size_t index, size_t worker) {
    (void)worker;
    const leaf_work *work = argument;
    const range own = range_part(work->grower->bins->rows + work->grower->bins->valid_rows, work->parts, index);
    const float *values = grower_row_values(work->grower, own);
    for (size_t row = own.begin; row < own.end; row++)
        work->margins[row * work->stride] += values[row];
}

void grower_apply(const grower *grower, thread_pool *pool, float *margins, size_t stride) {
    size_t rows = grower->bins->rows + grower->bins->valid_rows;
    size_t parts = size_max(size_min(pool_size(pool), divide_up(rows, FEWEST_PART_ROWS)), rows / MOST_PART_ROWS);
    leaf_work work = {.grower = grower, .stride = stride, .parts = parts};
    work.margins = margins;
    pool_run_affine(pool, parts, apply_part, &work);
}

static bool emit_split(context *ctx, const grower *grower, const growing_node *node, forest *model, tree_node *out) {
    const binned_feature *binned = &grower->bins->features[node->chosen.feature];
    out->feature = node->chosen.feature;
    out->missing_goes_left = node->chosen.missing_goes_left;
    out->gain = node->gain;
    out->value = binned->categorical ? 0 : binned->cuts[node->chosen.bin];
    if (!binned->categorical)
        return true;
    uint64_t *set = forest_add_categories(ctx, model, out);
    if (set)
        memcpy(set, category_set_of(grower, node), category_words(binned->bin_count) * sizeof(uint64_t));
    return set != NULL;
}

bool grower_emit(context *ctx, grower *grower, size_t output, float offset, forest *model) {
    tree_node *nodes = forest_add_tree(ctx, model, atomic_load(&grower->node_count), output);
    uint32_t *order = grower->waiting;
    order[0] = 0;
    for (uint32_t at = 0, count = 1; nodes && at < count; at++) {
        const growing_node *node = &grower->nodes[order[at]];
        nodes[at] = (tree_node){.children = {at, at},
                                .value = offset + node->leaf_value,
                                .category_word = NO_CATEGORIES,
                                .hessian = (float)((double)node->total.hessian * grower->rule.format.hessian_unit),
                                .weight = (float)node_weight(&grower->rule, node->total)};
        model->trees[model->tree_count - 1].depth = node->depth;
        if (!isfinite(nodes[at].value) || !isfinite(nodes[at].hessian))
            return fail_overflow(ctx);
        for (uint32_t side = 0; node->left_child && side < 2; side++) {
            nodes[at].children[side] = count;
            order[count++] = node->left_child + side;
        }
        if (node->left_child && !emit_split(ctx, grower, node, model, &nodes[at]))
            return false;
    }
    return nodes != NULL;
}
