#include "trees/library_memory.h"

#include "base/memory.h"
#include "base/pool.h"
#include "model/objectives.h"
#include "trees/forest.h"
#include "trees/lightgbm_text.h"

#include <math.h>
#include <stdlib.h>

enum {
    BIN_BYTES = 2 * sizeof(double),

    XGBOOST_BYTES = 9 << 20,
    XGBOOST_BYTES_AN_OUTPUT = 20, /* of a row */
    XGBOOST_BYTES_A_ROW = 44,
    XGBOOST_BYTES_A_FEATURE = 1000,
    XGBOOST_LOADED_TEXT_TIMES = 13,
    XGBOOST_TREE_BYTES = 1200,
    XGBOOST_NODE_BYTES = 130,
    XGBOOST_WRITTEN_NODE_BYTES = 500,
    XGBOOST_WRITTEN_TREE_BYTES = 6000,
    XGBOOST_WRITTEN_WORD_BYTES = 200, /* of a node's set of categories */
    XGBOOST_WRITTEN_AT_ONCE = 1 << 20,

    LIGHTGBM_BYTES = 6 << 20,
    LIGHTGBM_SAMPLED_ROWS = 200000,
    LIGHTGBM_BYTES_A_SAMPLED_CELL = 16,
    LIGHTGBM_BYTES_AN_OUTPUT = 20,
    LIGHTGBM_BYTES_A_ROW = 36,
    LIGHTGBM_BYTES_A_FEATURE = 4000,
    LIGHTGBM_BYTES_A_CATEGORY = 96,
    LIGHTGBM_BYTES_A_HISTOGRAM = 64, /* of one feature in one leaf, beside its bins */
    LIGHTGBM_LOADED_TEXT_TIMES = 2,
    LIGHTGBM_TREE_BYTES = 2200,
    LIGHTGBM_LEAF_BYTES = 90, /* of those that it makes room for, grown or not */
    LIGHTGBM_NODE_BYTES = 90
};

/* A number has no more bins than there are rows. */
static size_t count_bins(const dataset_shape *shape, size_t max_bin) {
    size_t bins = 0;
    for (size_t i = 0; i < shape->width; i++)
        bins += shape->category_counts[i] ? shape->category_counts[i] : size_min(max_bin, shape->rows);
    return bins;
}

/* The nodes of a typical tree grown level by level, which falls short of both of its limits. With many classes, a tree
 * splits little but its own class's rows. */
static size_t levelled_nodes(const dataset_shape *shape, double most_leaves, double least_leaf_rows) {
    const double rows = (double)shape->rows / fmax(1, (double)output_width(shape) / 2);
    return 2 * (size_t)(1 / (1 / most_leaves + 3 * fmax(least_leaf_rows, 1) / fmax(rows, 1))) + 1;
}

static double other_number(const settings *settings, const char *name, double fallback) {
    const char *text = setting_other(settings, name);
    return text && strtod(text, NULL) > 0 ? fmin(strtod(text, NULL), 1e9) : fallback;
}

library_memory xgboost_memory(const settings *settings, const dataset_shape *shape, size_t valid_rows,
                              size_t cell_bytes) {
    const size_t rows = shape->rows + valid_rows, outputs = output_width(shape),
                 depth = setting_size(settings, SET_MAX_DEPTH);
    const double most_leaves =
        fmin(depth ? ldexp(1, (int)size_min(depth, 40)) : INFINITY, other_number(settings, "max_leaves", INFINITY));
    const double leaf_rows = setting_number(settings, SET_MIN_CHILD_WEIGHT) / objective_of_shape(shape)->most_hessian;
    const size_t nodes = levelled_nodes(shape, most_leaves, shape->weighted ? 1 : leaf_rows);
    const size_t one_histogram = count_bins(shape, setting_size(settings, SET_MAX_BIN)) * BIN_BYTES;
    /* The deepest level has no histograms. Their array is copied as it grows, which takes half as much again. */
    const double cached = other_number(settings, "max_cached_hist_node", XGBOOST_CACHED_HISTOGRAMS);
    const size_t histograms = (size_t)(1.5 * fmin(fmin(most_leaves, 0.7 * (double)nodes), cached));
    const size_t set_words = most_category_words(shape);
    library_memory memory = {.thread_bytes = 4 * one_histogram,
                             .histogram_bytes = histograms * one_histogram,
                             .round_trees = outputs * (size_t)other_number(settings, "num_parallel_tree", 1),
                             .tree_bytes = XGBOOST_TREE_BYTES,
                             .node_bytes = XGBOOST_NODE_BYTES + set_words * sizeof(uint64_t)};
    memory.round_nodes = memory.round_trees * nodes;
    const size_t written_bytes =
        memory.round_trees * XGBOOST_WRITTEN_TREE_BYTES +
        memory.round_nodes * (XGBOOST_WRITTEN_NODE_BYTES + set_words * XGBOOST_WRITTEN_WORD_BYTES);
    memory.rounds_at_once = size_max(1, XGBOOST_WRITTEN_AT_ONCE / size_max(1, written_bytes));
    const size_t row_bytes = shape->width * cell_bytes + XGBOOST_BYTES_A_ROW + outputs * XGBOOST_BYTES_AN_OUTPUT;
    memory.fixed_bytes = XGBOOST_BYTES + shape->width * XGBOOST_BYTES_A_FEATURE + rows * row_bytes +
                         memory.histogram_bytes + memory.rounds_at_once * written_bytes;
    return memory;
}

static size_t lightgbm_size(const char *parameters, const char *name, size_t fallback) {
    return (size_t)fmin(fmax(lightgbm_number(parameters, name, (double)fallback), 0), 1e9);
}

library_memory lightgbm_memory(const char *parameters, const dataset_shape *shape, size_t valid_rows) {
    const size_t rows = shape->rows + valid_rows, outputs = output_width(shape);
    const size_t leaves = lightgbm_size(parameters, "num_leaves", 31),
                 depth = lightgbm_size(parameters, "max_depth", 0);
    const double most_leaves = fmin((double)leaves, depth ? ldexp(1, (int)size_min(depth, 40)) : INFINITY);
    const double leaf_rows = 1.3 * (double)size_max(1, lightgbm_size(parameters, "min_data_in_leaf", 20));
    const size_t nodes = 2 * (size_t)fmin(most_leaves, (double)shape->rows / leaf_rows) + 1;
    const size_t max_bin = size_min(lightgbm_size(parameters, "max_bin", 255),
                                    shape->rows / size_max(1, lightgbm_size(parameters, "min_data_in_bin", 3)) + 2);
    const size_t histogram_bytes =
        leaves * (count_bins(shape, max_bin) * BIN_BYTES + shape->width * LIGHTGBM_BYTES_A_HISTOGRAM);
    const size_t sample_bytes =
        size_min(shape->rows, LIGHTGBM_SAMPLED_ROWS) * shape->width * LIGHTGBM_BYTES_A_SAMPLED_CELL;
    const size_t row_bytes = shape->width + LIGHTGBM_BYTES_A_ROW + outputs * LIGHTGBM_BYTES_AN_OUTPUT;
    const size_t categories = count_bins(shape, 0);
    const size_t feature_bytes = shape->width * LIGHTGBM_BYTES_A_FEATURE + categories * LIGHTGBM_BYTES_A_CATEGORY;
    return (library_memory){.fixed_bytes =
                                LIGHTGBM_BYTES + feature_bytes + rows * row_bytes + sample_bytes + histogram_bytes,
                            .histogram_bytes = histogram_bytes,
                            .round_trees = outputs,
                            .round_nodes = outputs * nodes,
                            .tree_bytes = LIGHTGBM_TREE_BYTES + leaves * LIGHTGBM_LEAF_BYTES,
                            .node_bytes = LIGHTGBM_NODE_BYTES};
}

size_t xgboost_loaded_bytes(size_t text_bytes) {
    return XGBOOST_BYTES + XGBOOST_LOADED_TEXT_TIMES * text_bytes;
}

size_t lightgbm_loaded_bytes(size_t text_bytes) {
    return LIGHTGBM_BYTES + LIGHTGBM_LOADED_TEXT_TIMES * text_bytes;
}

/* Early stopping comes later with smaller steps, with more rows for each output, and in a regression. */
static size_t likely_rounds(const settings *settings, const job_size *size) {
    if (!size->stops_early)
        return size->rounds;
    const double rows = (double)size->shape.rows / (double)output_width(&size->shape);
    const double patience = fmax(50, setting_number(settings, SET_EARLY_STOPPING_ROUNDS));
    const double distance = (2 + sqrt(rows) / 6) * (task_is_regression(task_of_shape(&size->shape)) ? 2 : 1);
    const double rounds = patience + distance / setting_number(settings, SET_LEARNING_RATE);
    return (size_t)fmin(rounds, (double)size->rounds);
}

static size_t grown_bytes(const library_memory *memory, size_t rounds, size_t nodes) {
    return rounds * memory->round_trees * memory->tree_bytes + nodes * memory->node_bytes;
}

size_t library_planned_bytes(const library_memory *memory, const settings *settings, const job_size *size) {
    enum { AVERAGE_BYTES = 1 << 20 }; /* of the bags so far; the rest of them is on disk */
    const size_t rounds = likely_rounds(settings, size);
    const size_t average_bytes = setting_size(settings, SET_BAGS) > 1 ? AVERAGE_BYTES : 0;
    return memory->fixed_bytes + grown_bytes(memory, rounds, rounds * memory->round_nodes) + average_bytes;
}

size_t library_room_bytes(const context *ctx, const library_memory *memory, const plan *plan) {
    const size_t share = memory_room_bytes(ctx) / size_max(1, plan->workers);
    const size_t thread_bytes = pool_size(ctx->pool) * memory->thread_bytes;
    const size_t granted = size_max(share - size_min(share, thread_bytes), plan->learner.shared_bytes);
    return granted - size_min(granted, memory->fixed_bytes);
}

bool library_check_growth(context *ctx, const library_memory *memory, size_t rounds, size_t nodes, size_t room_bytes) {
    if (grown_bytes(memory, rounds, nodes) <= room_bytes)
        return true;
    return fail(ctx, SNUG_DOES_NOT_FIT,
                "at round %s the library's trees outgrow the %s that is left for them (%s); give it more memory, a "
                "higher learning_rate or fewer n_estimators, or use the built-in engine, whose trees spill to disk",
                format_count(rounds).text, format_bytes(room_bytes).text, ctx->memory->limit_reason);
}
