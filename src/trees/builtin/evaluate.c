#include "trees/builtin/evaluate.h"

#include "base/random.h"
#include "trees/builtin/ceiling.h"
#include "trees/builtin/random_cut.h"
#include "trees/builtin/sketch.h"

#include <float.h>
#include <string.h>

enum {
    MOST_FEATURE_PARTS = 128,
    PARTS_A_THREAD = 4,
    STRETCH_ROWS = 2 * TILE_ROWS, /* the most that one task counts */
    FEWEST_CEILING_ROWS = 16      /* with fewer, the exact scan skips so many empty bins that it is the quicker */
};

typedef struct feature_score {
    double score;
    size_t feature;
} feature_score;

typedef struct evaluation {
    const grower *grower;
    node_workers workers;
    growing_node *nodes[2]; /* the counted one, then its sibling or NULL */
    const bool *used[2];    /* [features]; NULL if the node is too light to split */
    bool is_merged;         /* the counted node's histogram holds every thread's and rank's rows */
    bool counts_in_parts;   /* each part counts its own groups of lanes, and scores them while they are in its cache */
    size_t stretches, parts, part_features;
    feature_score best[MOST_FEATURE_PARTS][2];
} evaluation;

void sample_features(bool *used, size_t count, double share, uint64_t stream, uint32_t *order) {
    size_t offered = 0;
    for (uint32_t feature = 0; share < 1 && feature < count; feature++) {
        order[offered] = feature;
        offered += used[feature];
        used[feature] = false;
    }
    size_t kept = size_min(offered, size_max(1, (size_t)((float)share * (float)offered)));
    for (size_t i = 0; i < kept; i++) {
        size_t pick = i + (size_t)(random_unit(stream, i) * (double)(offered - i));
        used[order[pick]] = true;
        order[pick] = order[i];
    }
}

static const bool *features_for(const grower *grower, const growing_node *node, const workspace *space, size_t slot) {
    const tree_settings *options = &grower->options;
    if (!node || node->total.hessian < 2 * grower->rule.least_hessian)
        return NULL;
    if (!grower->tree_features || (options->feature_shares[BY_LEVEL] == 1 && options->feature_shares[BY_NODE] == 1))
        return grower->tree_features;
    size_t count = grower->bins->feature_count;
    bool *used = memcpy(space->feature_is_used + slot * count, grower->tree_features, count * sizeof(bool));
    sample_features(used, count, options->feature_shares[BY_LEVEL],
                    random_bits(random_stream(options->seed, RANDOM_LEVEL_FEATURES, grower->tree_index), node->depth),
                    space->feature_order);
    sample_features(used, count, options->feature_shares[BY_NODE],
                    random_bits(random_stream(options->seed, RANDOM_NODE_FEATURES, grower->tree_index), node->path),
                    space->feature_order);
    return used;
}

/* The first worker counts straight into the node's histogram, and each other into a share of its own. */
static int64_t *share_of(const evaluation *evaluation, size_t worker) {
    return worker == 0 ? evaluation->nodes[0]->histogram : evaluation->workers.spaces[worker].histograms;
}

static void count_stretch(void *argument, size_t index, size_t worker) {
    const evaluation *evaluation = argument;
    const grower *grower = evaluation->grower;
    const workspace *space = &evaluation->workers.spaces[worker];
    size_t group = index / evaluation->stretches;
    if (!space->group_started[group]) {
        histogram_clear(&grower->source, group_lanes(grower->bins, group), share_of(evaluation, worker));
        space->group_started[group] = true;
    }
    range fitted = evaluation->nodes[0]->rows.of[SAMPLED_ROWS];
    range own = range_part(fitted.end - fitted.begin, evaluation->stretches, index % evaluation->stretches);
    histogram_add_rows(&grower->source, group, grower->lists.rows + fitted.begin + own.begin, own.end - own.begin,
                       space->tile, share_of(evaluation, worker));
}

/* Adds the other workers' shares of one feature to the counted node's histogram. */
static void merge_feature(const evaluation *evaluation, const binned_feature *binned) {
    const histogram_source *source = &evaluation->grower->source;
    int64_t *counted = evaluation->nodes[0]->histogram;
    for (size_t lane = binned->first_lane; lane < binned->first_lane + binned->lane_count; lane++) {
        range one = {lane, lane + 1};
        if (!evaluation->workers.spaces[0].group_started[lane / GROUP_LANES])
            histogram_clear(source, one, counted);
        for (size_t worker = 1; worker < pool_size(evaluation->workers.pool); worker++)
            if (evaluation->workers.spaces[worker].group_started[lane / GROUP_LANES])
                histogram_add(source, one, share_of(evaluation, worker), counted);
    }
}

static void merge_part(void *argument, size_t index, size_t worker) {
    (void)worker;
    const evaluation *evaluation = argument;
    const binned_data *bins = evaluation->grower->bins;
    const range features = range_chunk(bins->feature_count, evaluation->part_features, index);
    for (size_t feature = features.begin; feature < features.end; feature++)
        merge_feature(evaluation, &bins->features[feature]);
}

/* Completes both nodes' histograms for one feature. */
static void complete_feature(const evaluation *evaluation, const binned_feature *binned) {
    if (!evaluation->is_merged)
        merge_feature(evaluation, binned);
    if (evaluation->nodes[1])
        histogram_subtract(&evaluation->grower->source,
                           (range){binned->first_lane, binned->first_lane + binned->lane_count},
                           evaluation->nodes[0]->histogram, evaluation->nodes[1]->histogram);
}

/* Categories have no order to cut at random, so they keep their best split. */
static bool cuts_at_random(const grower *grower, size_t feature) {
    return grower->has_random_cuts && !grower->bins->features[feature].categorical;
}

static split draw_cut(const grower *grower, const growing_node *node, size_t feature) {
    const uint64_t tree_stream = random_stream(grower->options.seed, RANDOM_NODE_FEATURES, grower->tree_index);
    /* A path has 32 bits, so these streams are apart from those that sample the nodes' features. */
    const uint64_t draw = random_bits(tree_stream, (uint64_t)(feature + 1) << 32 | node->path);
    split cut = random_cut(&grower->rule, &grower->bins->features[feature], node->histogram, node->total, draw);
    cut.feature = (uint32_t)feature;
    return cut;
}

static double score_feature(const grower *grower, const growing_node *node, size_t feature) {
    if (cuts_at_random(grower, feature))
        return draw_cut(grower, node, feature).score;
    return split_score_feature(&grower->rule, &grower->bins->features[feature], node->histogram, node->total);
}

/* In a tie the lowest feature wins. */
static void keep_better(feature_score *best, feature_score found) {
    if (found.score > best->score || (found.score == best->score && found.feature < best->feature))
        *best = found;
}

/* What a node's children must score, for it to be split. */
static double least_score(const grower *grower, const growing_node *node) {
    return node_score(&grower->rule, node->total) + fmax(grower->least_gain, grower->options.gamma);
}

/* Scores those numeric features whose ceilings say that they could be the best. */
static void score_under_ceilings(const grower *grower, const growing_node *node, const ceiling_rule *rule,
                                 const bool *used, range stretch, feature_score *best) {
    uint32_t features[GROUP_LANES];
    double ceilings[GROUP_LANES];
    const size_t count = find_ceilings(rule, grower->bins, node->histogram, used, stretch, features, ceilings);
    const size_t highest = highest_ceiling(ceilings, count);
    const double least = least_score(grower, node);
    for (size_t step = 0; step < count; step++) {
        const size_t i = likeliest_first(step, highest);
        if (ceilings[i] >= least && ceilings[i] >= best->score)
            keep_better(best, (feature_score){score_feature(grower, node, features[i]), features[i]});
    }
}

static bool has_ceilings(const grower *grower, const growing_node *node, ceiling_rule *out) {
    if (!grower->options.avx2 || grower->has_random_cuts)
        return false;
    if (grower->rule.format.words == 1 && node->total.hessian < FEWEST_CEILING_ROWS)
        return false;
    return ceiling_rule_for(&grower->rule, node->total, out);
}

/* Takes at most GROUP_LANES features. */
static void score_features(const grower *grower, const growing_node *node, const bool *used, range features,
                           feature_score *best) {
    if (grower->sketching.is_on) {
        sketch_find_ceilings(grower, node, used, features);
        return;
    }
    ceiling_rule rule;
    const bool bounded = has_ceilings(grower, node, &rule);
    for (size_t feature = features.begin; feature < features.end; feature++)
        if (used[feature] && (!bounded || grower->bins->features[feature].categorical))
            keep_better(best, (feature_score){score_feature(grower, node, feature), feature});
    if (bounded)
        score_under_ceilings(grower, node, &rule, used, features, best);
}

static void count_group(const evaluation *evaluation, size_t group, size_t worker) {
    const grower *grower = evaluation->grower;
    const growing_node *node = evaluation->nodes[0];
    const range fitted = node->rows.of[SAMPLED_ROWS];
    histogram_clear(&grower->source, group_lanes(grower->bins, group), node->histogram);
    histogram_add_rows(&grower->source, group, grower->lists.rows + fitted.begin, fitted.end - fitted.begin,
                       evaluation->workers.spaces[worker].tile, node->histogram);
}

static void score_part(void *argument, size_t index, size_t worker) {
    evaluation *evaluation = argument;
    const grower *grower = evaluation->grower;
    feature_score best[2] = {{0, 0}, {0, 0}};
    const range part = range_chunk(grower->bins->feature_count, evaluation->part_features, index);
    for (size_t first = part.begin; first < part.end; first += GROUP_LANES) {
        const range features = {first, size_min(first + GROUP_LANES, part.end)};
        if (evaluation->counts_in_parts)
            count_group(evaluation, first / GROUP_LANES, worker);
        for (size_t feature = features.begin; feature < features.end; feature++)
            if (grower->tree_features[feature])
                complete_feature(evaluation, &grower->bins->features[feature]);
        for (size_t slot = 0; slot < 2; slot++)
            if (evaluation->used[slot])
                score_features(grower, evaluation->nodes[slot], evaluation->used[slot], features, &best[slot]);
    }
    memcpy(evaluation->best[index], best, sizeof best);
}

/* Returns whether that score gains enough, and if so sets the node's gain. */
static bool adopt_gain(const grower *grower, growing_node *node, double score) {
    double gain = score > 0 ? score - node_score(&grower->rule, node->total) : 0;
    if (gain <= grower->least_gain || gain < grower->options.gamma)
        return false;
    node->gain = (float)fmin(gain * grower->gain_scale, FLT_MAX);
    return true;
}

static void adopt_split(const grower *grower, growing_node *node, feature_score best) {
    if (!adopt_gain(grower, node, best.score))
        return;
    node->chosen = (split){.score = best.score, .feature = (uint32_t)best.feature};
    uint64_t *right_set = memset(category_set_of(grower, node), 0, grower->set_words * sizeof(uint64_t));
    if (cuts_at_random(grower, best.feature))
        node->chosen = draw_cut(grower, node, best.feature);
    else
        split_describe(&grower->rule, &grower->bins->features[best.feature], node->histogram, node->total,
                       &node->chosen, right_set);
}

static void choose_split(const evaluation *evaluation, size_t slot) {
    feature_score best = {0, 0};
    for (size_t part = 0; part < evaluation->parts; part++)
        keep_better(&best, evaluation->best[part][slot]);
    adopt_split(evaluation->grower, evaluation->nodes[slot], best);
}

static void choose_from_sketches(const evaluation *evaluation, size_t slot) {
    const grower *grower = evaluation->grower;
    growing_node *node = evaluation->nodes[slot];
    const node_workers workers = evaluation->workers;
    const split best = sketch_best_split(grower, workers.pool, workers.spaces, node, least_score(grower, node));
    if (adopt_gain(grower, node, best.score))
        node->chosen = best;
}

/* Counts just this feature into the node's histogram. */
static feature_score score_alone(const grower *grower, const growing_node *node, size_t feature) {
    const binned_feature *binned = &grower->bins->features[feature];
    range fitted = node->rows.of[SAMPLED_ROWS];
    histogram_count_feature(&grower->source, binned, grower->lists.rows + fitted.begin, fitted.end - fitted.begin,
                            node->histogram);
    return (feature_score){score_feature(grower, node, feature), feature};
}

static void evaluate_screened(const grower *grower, growing_node *node, const bool *used) {
    screen *table = grower->small;
    range fitted = node->rows.of[SAMPLED_ROWS];
    const size_t count = grower->bins->feature_count;
    node->histogram = grower->shared_histograms;
    size_t feature = screen_node(table, &grower->rule, grower->lists.rows + fitted.begin, fitted.end - fitted.begin,
                                 node->total, used);
    float threshold = screen_threshold(table, least_score(grower, node));
    feature_score best = {0, 0};
    /* The likeliest goes first, to raise the threshold. */
    for (size_t next = 0; feature < count; feature = screen_next(table, next, threshold), next = feature + 1) {
        if (table->scores[feature] < threshold)
            continue;
        table->scores[feature] = -1;
        feature_score found = score_alone(grower, node, feature);
        if (found.score > best.score)
            threshold = fmaxf(threshold, screen_threshold(table, found.score));
        keep_better(&best, found);
    }
    adopt_split(grower, node, best);
}

/* Deals the features into parts, each a multiple of `step`. */
static void make_parts(evaluation *evaluation, size_t step) {
    const size_t threads = pool_size(evaluation->workers.pool), features = evaluation->grower->bins->feature_count;
    const size_t steps = size_max(1, divide_up(features, step));
    const size_t fewest_parts = threads == 1 ? 1 : size_min(PARTS_A_THREAD * threads, MOST_FEATURE_PARTS / 2);
    evaluation->part_features = step * size_max(1, steps / fewest_parts);
    evaluation->parts = divide_up(features, evaluation->part_features);
}

/* Returns whether either node is heavy enough to split. `out` is too large to zero for every node. */
static bool begin_evaluation(const grower *grower, node_workers workers, growing_node *counted, growing_node *sibling,
                             evaluation *out) {
    out->grower = grower;
    out->workers = workers;
    out->nodes[0] = counted;
    out->nodes[1] = sibling;
    out->counts_in_parts = false;
    make_parts(out, grower->bins->feature_count > CEILING_FEATURES * pool_size(workers.pool) ? CEILING_FEATURES : 1);
    for (size_t slot = 0; slot < 2; slot++)
        out->used[slot] = features_for(grower, out->nodes[slot], workers.spaces, slot);
    return out->used[0] || out->used[1];
}

static void count_rows(evaluation *evaluation) {
    const node_workers workers = evaluation->workers;
    const size_t threads = pool_size(workers.pool), groups = evaluation->grower->bins->group_count;
    const range fitted = evaluation->nodes[0]->rows.of[SAMPLED_ROWS];
    for (size_t worker = 0; worker < threads; worker++)
        memset(workers.spaces[worker].group_started, 0, groups * sizeof(bool));
    const size_t rows = fitted.end - fitted.begin;
    const size_t busy_threads = size_max(1, size_min(threads, divide_up(rows, TILE_ROWS)));
    evaluation->stretches = busy_threads * (1 + rows / busy_threads / STRETCH_ROWS); /* an equal number each */
    pool_run_affine(workers.pool, groups * evaluation->stretches, count_stretch, evaluation);
}

static bool sum_across_ranks(evaluation *evaluation) {
    const grower *grower = evaluation->grower;
    pool_run(evaluation->workers.pool, evaluation->parts, merge_part, evaluation);
    return share_sum(&grower->bins->share, evaluation->nodes[0]->histogram, grower->histogram_words * sizeof(int64_t));
}

static void choose_splits(evaluation *evaluation) {
    pool_run(evaluation->workers.pool, evaluation->parts, score_part, evaluation);
    for (size_t slot = 0; slot < 2; slot++)
        if (evaluation->used[slot])
            (evaluation->grower->sketching.is_on ? choose_from_sketches : choose_split)(evaluation, slot);
}

/* Whether there are enough groups to keep the threads busy, with each feature in one lane. */
static bool groups_go_round(const binned_data *bins, size_t threads) {
    return bins->lane_count == bins->feature_count && (threads == 1 || bins->group_count >= PARTS_A_THREAD * threads);
}

static void evaluate_counted(const grower *grower, node_workers workers, growing_node *counted, growing_node *sibling) {
    evaluation evaluation;
    if (!begin_evaluation(grower, workers, counted, sibling, &evaluation))
        return;
    const bool has_peers = is_shared(&grower->bins->share);
    evaluation.counts_in_parts = !has_peers && groups_go_round(grower->bins, pool_size(workers.pool));
    evaluation.is_merged = has_peers || evaluation.counts_in_parts;
    if (evaluation.counts_in_parts)
        make_parts(&evaluation, GROUP_LANES);
    else
        count_rows(&evaluation);
    if (!has_peers || sum_across_ranks(&evaluation))
        choose_splits(&evaluation);
}

void evaluate_histograms(const grower *grower, node_workers workers, growing_node *counted, growing_node *sibling) {
    evaluation evaluation;
    evaluation.is_merged = true;
    if (begin_evaluation(grower, workers, counted, sibling, &evaluation))
        choose_splits(&evaluation);
}

void evaluate_nodes(const grower *grower, node_workers workers, growing_node *counted, growing_node *sibling) {
    if (!grower->small) {
        evaluate_counted(grower, workers, counted, sibling);
        return;
    }
    for (size_t slot = 0; slot < 2; slot++) {
        growing_node *node = slot ? sibling : counted;
        const bool *used = features_for(grower, node, workers.spaces, slot);
        if (used)
            evaluate_screened(grower, node, used);
    }
}
