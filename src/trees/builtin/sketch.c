#include "trees/builtin/sketch.h"

#include "base/avx2.h"
#include "base/random.h"
#include "trees/builtin/ceiling.h"

#include <string.h>

enum {
    FEWEST_LANES = 24,
    LONGEST_REST = 256,
    FEWEST_PART_ROWS = 2048,
    PREFETCH_ROWS = 48,
    LANE_WORDS = 2 * LANE_SLOTS
};

/* Rough nanoseconds, for each of a node's rows and for its slots: what a sketch saves on one feature, and what counting
 * one exactly costs. They only decide whether later trees are sketched. */
static const double ROW_SAVING = 0.08, SLOTS_SAVING = 100, ROW_COST = 1.6, SLOTS_COST = 500;

/* The draws have 16 bits, which leaves each rounding a little bias. */
static bool rule_for(const grower *grower, const growing_node *node, ceiling_rule *out) {
    const double rows = (double)sampled_rows(node);
    return ceiling_rule_for_sketches(&grower->rule, node->total, fmin(rows, 5 * sqrt(rows) + rows * 0x1p-16), out);
}

/* ---- A tree's sketches ---- */

typedef struct sketch_work {
    const int64_t *pairs;
    int64_t *sketches;
    size_t rows;
    uint32_t key;
} sketch_work;

AVX2 static void sketch_stripe(void *argument, size_t index, size_t worker) {
    (void)worker;
    const sketch_work work = *(const sketch_work *)argument;
    const range rows = range_chunk(work.rows, STRIPE_ROWS, index);
    uint32_t draws[STRIPE_ROWS];
    for (uint32_t i = 0; i < STRIPE_ROWS; i++)
        draws[i] = random_bits_32(work.key, (uint32_t)rows.begin + i);
    for (size_t row = rows.begin; row < rows.end; row++) {
        const uint64_t draw = draws[row - rows.begin];
        const uint64_t gradient = (uint64_t)work.pairs[2 * row] + (draw >> 16 << (DROPPED_BITS - 16));
        const uint64_t hessian = (uint64_t)work.pairs[2 * row + 1] + ((draw & 0xffff) << (DROPPED_BITS - 16));
        work.sketches[row] = (int64_t)(gradient >> DROPPED_BITS << 32 | hessian >> DROPPED_BITS);
    }
}

/* Features that tie, or are categories, must all be counted exactly. After a tree in which that cost more than the
 * sketches saved, they rest, and for twice as long each time. */
static void review_last_tree(grower *grower) {
    sketching *state = &grower->sketching;
    double saving = 0;
    for (size_t i = 0; i < grower->space_count; i++) {
        saving += grower->spaces[i].sketch_saving;
        grower->spaces[i].sketch_saving = 0;
    }
    if (!state->is_on)
        return;
    state->rest = saving < 0 ? size_min(2 * state->rest + 4, LONGEST_REST) : state->rest / 2;
    state->next_tree = saving < 0 ? grower->tree_index + state->rest : 0;
}

static bool suits_sketches(const grower *grower) {
    const binned_data *bins = grower->bins;
    if (!grower->options.avx2 || grower->rule.format.words != 2 || grower->small || grower->has_random_cuts)
        return false;
    if (is_shared(&bins->share) || bins->lane_count != bins->feature_count || bins->lane_count < FEWEST_LANES)
        return false;
    return grower->tree_index >= grower->sketching.next_tree && rule_for(grower, grower->nodes, &(ceiling_rule){0});
}

void sketch_begin_tree(grower *grower, thread_pool *pool, const gradients *gradients) {
    sketching *state = &grower->sketching;
    review_last_tree(grower);
    state->is_on = suits_sketches(grower);
    if (!state->is_on)
        return;
    sketch_work work = {.pairs = gradients->pairs,
                        .sketches = (int64_t *)gradients->exact,
                        .rows = grower->bins->rows,
                        .key = (uint32_t)random_bits(0, grower->tree_index)};
    pool_run_affine(pool, divide_up(work.rows, STRIPE_ROWS), sketch_stripe, &work);
    state->exact_pairs = gradients->pairs;
    state->sketches = (struct gradients){.format = {.words = 1}, .pairs = work.sketches};
    grower->source.gradients = &state->sketches;
}

/* ---- A node's split ---- */

/* They lie in the half of the node's histogram that sketches leave free. */
static double *ceilings_of(const grower *grower, const growing_node *node) {
    return (double *)(node->histogram + histogram_words(grower->bins->lane_count, 1));
}

void sketch_find_ceilings(const grower *grower, const growing_node *node, const bool *used, range features) {
    double *ceilings = ceilings_of(grower, node), found[GROUP_LANES];
    for (size_t feature = features.begin; feature < features.end; feature++)
        ceilings[feature] = used[feature] ? INFINITY : -1;
    ceiling_rule rule;
    if (!rule_for(grower, node, &rule))
        return;
    uint32_t listed[GROUP_LANES];
    const size_t count = find_ceilings(&rule, grower->bins, node->histogram, used, features, listed, found);
    for (size_t i = 0; i < count; i++)
        ceilings[listed[i]] = found[i];
}

typedef struct recount {
    const uint32_t *rows;
    size_t count, parts;
    const uint8_t *bins;
    const int64_t *pairs;
    workspace *spaces; /* each part counts into one's tile, which is idle */
} recount;

static void recount_part(void *argument, size_t index, size_t worker) {
    (void)worker;
    const recount work = *(const recount *)argument;
    const range part = range_part(work.count, work.parts, index);
    const word_pair *pairs = (const word_pair *)work.pairs;
    word_pair *slots = memset(work.spaces[index].tile->pairs, 0, LANE_WORDS * sizeof(int64_t));
    size_t i = part.begin;
#pragma GCC unroll 4
    for (const size_t end = part.end - size_min(part.end, PREFETCH_ROWS); i < end; i++) {
        const size_t row = work.rows[i];
        __builtin_prefetch(pairs + work.rows[i + PREFETCH_ROWS]);
        slots[work.bins[row]] += pairs[row];
    }
    for (; i < part.end; i++)
        slots[work.bins[work.rows[i]]] += pairs[work.rows[i]];
}

/* Returns the exact histogram of that one feature. */
static const int64_t *count_exactly(const grower *grower, thread_pool *pool, workspace *spaces,
                                    const growing_node *node, size_t feature) {
    recount work = {.rows = grower->lists.rows + node->rows.of[SAMPLED_ROWS].begin,
                    .count = sampled_rows(node),
                    .parts = size_min(pool_size(pool), 1 + sampled_rows(node) / FEWEST_PART_ROWS),
                    .bins = grower->bins->features[feature].by_feature,
                    .pairs = grower->sketching.exact_pairs,
                    .spaces = spaces};
    pool_run_affine(pool, work.parts, recount_part, &work);
    int64_t *slots = spaces->tile->pairs;
    for (size_t part = 1; part < work.parts; part++)
        for (size_t word = 0; word < LANE_WORDS; word++)
            slots[word] += spaces[part].tile->pairs[word];
    spaces->sketch_saving -= ROW_COST * (double)work.count + SLOTS_COST;
    return slots;
}

static void try_feature(const grower *grower, const growing_node *node, size_t feature, const int64_t *slots,
                        split *best) {
    const binned_feature *binned = &grower->bins->features[feature];
    const binned_feature alone = {.lane_count = 1,
                                  .bin_count = binned->bin_count,
                                  .categorical = binned->categorical,
                                  .has_missing = binned->has_missing};
    const double score = split_score_feature(&grower->rule, &alone, slots, node->total);
    if (score < best->score || (score == best->score && feature >= best->feature))
        return;
    *best = (split){.score = score, .feature = (uint32_t)feature};
    uint64_t *right_set = memset(category_set_of(grower, node), 0, grower->set_words * sizeof(uint64_t));
    split_describe(&grower->rule, &alone, slots, node->total, best, right_set);
}

split sketch_best_split(const grower *grower, thread_pool *pool, workspace *spaces, const growing_node *node,
                        double least) {
    const size_t count = grower->bins->feature_count;
    const double *ceilings = ceilings_of(grower, node);
    const size_t highest = highest_ceiling(ceilings, count);
    split best = {0};
    for (size_t step = 0; step < count; step++) {
        const size_t feature = likeliest_first(step, highest);
        if (ceilings[feature] >= least && ceilings[feature] >= best.score)
            try_feature(grower, node, feature, count_exactly(grower, pool, spaces, node, feature), &best);
    }
    spaces->sketch_saving += (ROW_SAVING * (double)sampled_rows(node) + SLOTS_SAVING) * (double)count;
    return best;
}
