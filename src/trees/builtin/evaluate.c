#include "trees/builtin/evaluate.h"

#include "base/random.h"

#include <float.h>
#include <string.h>

enum { MOST_FEATURE_PARTS = 128, PARTS_A_THREAD = 4 };

static const double LEAST_GAIN = 1e-6;

typedef struct feature_score {
    double score;
    size_t feature;
} feature_score;

typedef struct evaluation {
    const grower *state;
    crew team;
    growing_node *nodes[2]; /* the counted one, then its sibling or NULL */
    const bool *used[2];    /* [features]; NULL if the node is too light to split */
    size_t tiles, parts;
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

static const bool *features_for(const grower *state, const growing_node *node, const workspace *space, size_t slot) {
    const tree_settings *options = &state->options;
    if (!node || node->total.hessian < 2 * state->rule.least_hessian)
        return NULL;
    if (!state->tree_features || (options->feature_shares[BY_LEVEL] == 1 && options->feature_shares[BY_NODE] == 1))
        return state->tree_features;
    size_t count = state->bins->feature_count;
    bool *used = memcpy(space->feature_is_used + slot * count, state->tree_features, count * sizeof(bool));
    sample_features(used, count, options->feature_shares[BY_LEVEL],
                    random_bits(random_stream(options->seed, RANDOM_LEVEL_FEATURES, state->tree_index), node->depth),
                    space->feature_order);
    sample_features(used, count, options->feature_shares[BY_NODE],
                    random_bits(random_stream(options->seed, RANDOM_NODE_FEATURES, state->tree_index), node->path),
                    space->feature_order);
    return used;
}

/* The first worker counts straight into the node's histogram, and each other into a share of its own. */
static int64_t *share_of(const evaluation *work, size_t worker) {
    return worker == 0 ? work->nodes[0]->histogram : work->team.spaces[worker].histograms;
}

static void count_tile(void *argument, size_t index, size_t worker) {
    const evaluation *work = argument;
    const grower *state = work->state;
    const workspace *space = &work->team.spaces[worker];
    size_t group = index / work->tiles;
    if (!space->group_started[group]) {
        histogram_clear(&state->source, group_lanes(state->bins, group), share_of(work, worker));
        space->group_started[group] = true;
    }
    range fitted = work->nodes[0]->rows.of[FITTED];
    range tile = range_part(fitted.end - fitted.begin, work->tiles, index % work->tiles);
    histogram_add_rows(&state->source, group, state->lists.rows + fitted.begin + tile.begin, tile.end - tile.begin,
                       space->tile, share_of(work, worker));
}

/* Completes both nodes' histograms for one feature. */
static void merge_feature(const evaluation *work, const binned_feature *binned) {
    const histogram_source *source = &work->state->source;
    int64_t *counted = work->nodes[0]->histogram;
    for (size_t lane = binned->first_lane; lane < binned->first_lane + binned->lane_count; lane++) {
        range one = {lane, lane + 1};
        if (!work->team.spaces[0].group_started[lane / GROUP_LANES])
            histogram_clear(source, one, counted);
        for (size_t worker = 1; worker < pool_size(work->team.pool); worker++)
            if (work->team.spaces[worker].group_started[lane / GROUP_LANES])
                histogram_add(source, one, share_of(work, worker), counted);
        if (work->nodes[1])
            histogram_subtract(source, one, counted, work->nodes[1]->histogram);
    }
}

static void score_part(void *argument, size_t index, size_t worker) {
    (void)worker;
    evaluation *work = argument;
    const grower *state = work->state;
    feature_score best[2] = {{0, 0}, {0, 0}};
    range features = range_part(state->bins->feature_count, work->parts, index);
    for (size_t feature = features.begin; feature < features.end; feature++) {
        const binned_feature *binned = &state->bins->features[feature];
        if (!state->tree_features[feature])
            continue;
        merge_feature(work, binned);
        for (size_t slot = 0; slot < 2; slot++) {
            const growing_node *node = work->nodes[slot];
            if (!work->used[slot] || !work->used[slot][feature])
                continue;
            double score = split_score_feature(&state->rule, binned, node->histogram, node->total);
            if (score > best[slot].score)
                best[slot] = (feature_score){score, feature};
        }
    }
    memcpy(work->best[index], best, sizeof best);
}

static void adopt_split(const grower *state, growing_node *node, feature_score best) {
    double gain = best.score > 0 ? best.score - node_score(&state->rule, node->total) : 0;
    if (gain <= LEAST_GAIN || gain < state->options.gamma)
        return;
    node->gain = (float)fmin(gain, FLT_MAX);
    node->chosen = (split){.score = best.score, .feature = (uint32_t)best.feature};
    uint64_t *right_set = memset(category_set_of(state, node), 0, state->set_words * sizeof(uint64_t));
    split_describe(&state->rule, &state->bins->features[best.feature], node->histogram, node->total, &node->chosen,
                   right_set);
}

/* In a tie the lowest feature wins. */
static void choose_split(const evaluation *work, size_t slot) {
    feature_score best = {0, 0};
    for (size_t part = 0; part < work->parts; part++)
        if (work->best[part][slot].score > best.score)
            best = work->best[part][slot];
    adopt_split(work->state, work->nodes[slot], best);
}

/* Counts just this feature into the node's histogram. */
static feature_score score_alone(const grower *state, const growing_node *node, size_t feature) {
    const binned_feature *binned = &state->bins->features[feature];
    range fitted = node->rows.of[FITTED];
    histogram_count_feature(&state->source, binned, state->lists.rows + fitted.begin, fitted.end - fitted.begin,
                            node->histogram);
    return (feature_score){split_score_feature(&state->rule, binned, node->histogram, node->total), feature};
}

static void evaluate_screened(const grower *state, growing_node *node, const bool *used) {
    screen *table = state->small;
    range fitted = node->rows.of[FITTED];
    const size_t count = state->bins->feature_count;
    node->histogram = state->shared_histograms;
    size_t feature = screen_node(table, &state->rule, state->lists.rows + fitted.begin, fitted.end - fitted.begin,
                                 node->total, used);
    float threshold =
        screen_threshold(table, node_score(&state->rule, node->total) + fmax(LEAST_GAIN, state->options.gamma));
    feature_score best = {0, 0};
    /* The likeliest goes first, to raise the threshold. */
    for (size_t next = 0; feature < count; feature = screen_next(table, next, threshold), next = feature + 1) {
        if (table->scores[feature] < threshold)
            continue;
        table->scores[feature] = -1;
        feature_score found = score_alone(state, node, feature);
        if (found.score > best.score)
            threshold = fmaxf(threshold, screen_threshold(table, found.score));
        if (found.score > best.score || (found.score == best.score && feature < best.feature))
            best = found;
    }
    adopt_split(state, node, best);
}

static void evaluate_counted(const grower *state, crew team, growing_node *counted, growing_node *sibling) {
    size_t threads = pool_size(team.pool), groups = state->bins->group_count;
    evaluation work; /* too large to zero for every node */
    work.state = state;
    work.team = team;
    work.nodes[0] = counted;
    work.nodes[1] = sibling;
    for (size_t slot = 0; slot < 2; slot++)
        work.used[slot] = features_for(state, work.nodes[slot], team.spaces, slot);
    if (!work.used[0] && !work.used[1])
        return;

    for (size_t worker = 0; worker < threads; worker++)
        memset(team.spaces[worker].group_started, 0, groups * sizeof(bool));
    work.tiles = size_max(1, divide_up(counted->rows.of[FITTED].end - counted->rows.of[FITTED].begin, TILE_ROWS));
    if (threads > 1 && work.tiles > threads)
        work.tiles = divide_up(work.tiles, threads) * threads; /* an equal number each */
    pool_run(team.pool, groups * work.tiles, count_tile, &work);

    work.parts =
        threads == 1 ? 1 : size_min(state->bins->feature_count, size_min(PARTS_A_THREAD * threads, MOST_FEATURE_PARTS));
    pool_run(team.pool, work.parts, score_part, &work);
    for (size_t slot = 0; slot < 2; slot++)
        if (work.used[slot])
            choose_split(&work, slot);
}

void evaluate_nodes(const grower *state, crew team, growing_node *counted, growing_node *sibling) {
    if (!state->small) {
        evaluate_counted(state, team, counted, sibling);
        return;
    }
    for (size_t slot = 0; slot < 2; slot++) {
        growing_node *node = slot ? sibling : counted;
        const bool *used = features_for(state, node, team.spaces, slot);
        if (used)
            evaluate_screened(state, node, used);
    }
}
