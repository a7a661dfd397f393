#include "trees/lightgbm_read.h"

#include "base/memory.h"
#include "table/cell.h"
#include "trees/lightgbm_api.h"
#include "trees/lightgbm_text.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

typedef enum list_key {
    FEATURES,
    GAINS,
    THRESHOLDS,
    DECISIONS,
    LEFT_CHILDREN,
    RIGHT_CHILDREN,
    SPLIT_ROWS,
    LEAF_VALUES,
    LEAF_ROWS,
    SET_STARTS,
    SET_WORDS,
    IS_LINEAR,
    LIST_COUNT
} list_key;

static const char *const list_names[LIST_COUNT] = {"split_feature", "split_gain",     "threshold",      "decision_type",
                                                   "left_child",    "right_child",    "internal_count", "leaf_value",
                                                   "leaf_count",    "cat_boundaries", "cat_threshold",  "is_linear"};

/* The parts of a decision_type. */
enum { BY_CATEGORY = 1, DEFAULT_LEFT = 2, MISSING_KIND = 12, MISSING_IS_ZERO = 4, MISSING_IS_NAN = 8 };

typedef struct tree_reader {
    context *ctx;
    forest *forest;
    lightgbm_leaves *leaves;
    phrase *obstacle;
    double *lists[LIST_COUNT]; /* of the current tree */
    size_t counts[LIST_COUNT];
    long *sources; /* [nodes]: LightGBM's number for each: a split's, or a leaf's complement */
} tree_reader;

static bool refuse(const tree_reader *reader, list_key key) {
    return fail(reader->ctx, SNUG_BAD_INPUT, "a tree has a value missing or out of range in %s", list_names[key]);
}

static const char *scan_value(const char *at, double *value) {
    const char *letters = at + (*at == '-');
    if (!starts_with(letters, "inf"))
        return number_scan_any(at, '.', value);
    *value = letters == at ? INFINITY : -INFINITY;
    return letters + strlen("inf");
}

static bool read_list(tree_reader *reader, slice text, list_key key) {
    size_t *count = &reader->counts[key];
    double value;
    *count = 0;
    for (const char *at = lightgbm_find_value(text, list_names[key]);
         at && (at = scan_value(at + strspn(at, " "), &value));) {
        TRY(reserve(reader->ctx, &reader->lists[key], *count + 1, sizeof(double)));
        reader->lists[key][(*count)++] = value;
    }
    return true;
}

/* NaN past the list's end. */
static double item(const tree_reader *reader, list_key key, size_t index) {
    return index < reader->counts[key] ? reader->lists[key][index] : NAN;
}

/* An integer from `low` to below `limit`. */
static bool read_integer(const tree_reader *reader, list_key key, size_t index, long low, size_t limit, long *out) {
    const double value = item(reader, key, index);
    if (!(value >= (double)low && value < (double)limit))
        return refuse(reader, key);
    *out = (long)value;
    return true;
}

static float finite_float(double value) {
    return (float)fmin(fmax(value, -FLT_MAX), FLT_MAX);
}

/* LightGBM sends a row left if it is at most the threshold, and a forest if it is below this. It takes any
 * value as far down as its threshold below zero for zero itself. */
static float least_float_above(double threshold) {
    const float nearest = finite_float(threshold);
    return nearest > threshold || nearest == -1e-35F ? nearest : nextafterf(nearest, FLT_MAX);
}

static bool read_set(const tree_reader *reader, size_t split, tree_node *node) {
    const size_t categories = reader->forest->shape.category_counts[node->feature];
    long set, begin, end, word;
    if (categories == 0)
        return refuse(reader, DECISIONS);
    TRY(read_integer(reader, THRESHOLDS, split, 0, reader->counts[SET_STARTS], &set));
    TRY(read_integer(reader, SET_STARTS, (size_t)set, 0, reader->counts[SET_WORDS], &begin));
    TRY(read_integer(reader, SET_STARTS, (size_t)set + 1, begin, reader->counts[SET_WORDS] + 1, &end));
    uint64_t *bits = forest_add_categories(reader->ctx, reader->forest, node);
    TRY(bits);
    for (size_t code = 0; code < size_min(categories, 32 * (size_t)(end - begin)); code++) {
        TRY(read_integer(reader, SET_WORDS, (size_t)begin + code / 32, 0, (size_t)UINT32_MAX + 1, &word));
        if (word >> code % 32 & 1)
            add_category(bits, code);
    }
    return true;
}

/* LightGBM's sets go left, and its missing categories right, so such a split's children change places. */
static bool read_split(tree_reader *reader, size_t split, uint32_t first_child, tree_node *node) {
    const size_t leaves = reader->counts[LEAF_VALUES];
    long feature, decision;
    TRY(read_integer(reader, FEATURES, split, 0, reader->forest->shape.width, &feature));
    TRY(read_integer(reader, DECISIONS, split, 0, 16, &decision));
    const bool by_category = decision & BY_CATEGORY;
    long *children = reader->sources + first_child;
    TRY(read_integer(reader, LEFT_CHILDREN, split, -(long)leaves, leaves - 1, &children[by_category]));
    TRY(read_integer(reader, RIGHT_CHILDREN, split, -(long)leaves, leaves - 1, &children[!by_category]));
    *node = (tree_node){.children = {first_child, first_child + 1},
                        .feature = (uint32_t)feature,
                        .category_word = NO_CATEGORIES,
                        .missing_goes_left = true,
                        .gain = finite_float(fmax(item(reader, GAINS, split), 0)),
                        .hessian = finite_float(fmax(item(reader, SPLIT_ROWS, split), 0))};
    if (by_category)
        return read_set(reader, split, node);
    const double threshold = item(reader, THRESHOLDS, split);
    if (isnan(threshold))
        return refuse(reader, THRESHOLDS);
    if ((decision & MISSING_KIND) == MISSING_IS_ZERO)
        *reader->obstacle = format_phrase("it takes zeros for missing values");
    node->value = least_float_above(threshold);
    node->missing_goes_left =
        (decision & MISSING_KIND) == MISSING_IS_NAN ? (decision & DEFAULT_LEFT) != 0 : threshold >= 0;
    return true;
}

static tree_node read_leaf(const tree_reader *reader, size_t leaf, uint32_t at) {
    const float value = finite_float(item(reader, LEAF_VALUES, leaf));
    return (tree_node){.children = {at, at},
                       .value = value,
                       .category_word = NO_CATEGORIES,
                       .hessian = finite_float(fmax(item(reader, LEAF_ROWS, leaf), 0)),
                       .weight = value};
}

/* Lays the nodes out a level at a time. */
static bool read_tree(tree_reader *reader, slice text) {
    forest *forest = reader->forest;
    for (list_key key = 0; key < LIST_COUNT; key++)
        TRY(read_list(reader, text, key));
    if (reader->counts[LEAF_VALUES] == 0)
        return refuse(reader, LEAF_VALUES);
    if (item(reader, IS_LINEAR, 0) == 1)
        *reader->obstacle = format_phrase("its leaves are linear models");
    const size_t count = 2 * reader->counts[LEAF_VALUES] - 1;
    TRY(reserve(reader->ctx, &reader->sources, count, sizeof(long)));
    tree_node *nodes = forest_add_tree(reader->ctx, forest, count, forest->tree_count % output_width(&forest->shape));
    TRY(nodes);
    TRY(reserve(reader->ctx, &reader->leaves->values, forest->node_count, sizeof(double)));
    reader->sources[0] = count > 1 ? 0 : -1;
    uint32_t end = 1;
    for (uint32_t at = 0, level_end = 1; at < end; at++) {
        if (at == level_end) {
            forest->trees[forest->tree_count - 1].depth++;
            level_end = end;
        }
        const long source = reader->sources[at];
        if (source < 0) {
            nodes[at] = read_leaf(reader, (size_t)~source, at);
            reader->leaves->values[forest->node_count - count + at] = item(reader, LEAF_VALUES, (size_t)~source);
            continue;
        }
        if (end + 2 > count)
            return refuse(reader, LEFT_CHILDREN);
        TRY(read_split(reader, (size_t)source, end, &nodes[at]));
        end += 2;
    }
    return end == count || refuse(reader, LEFT_CHILDREN);
}

static bool read_trees(tree_reader *reader, const char *first, const char *end) {
    for (const char *at = first, *next; at && at < end; at = next) {
        next = strstr(at + 1, "\nTree=");
        TRY(read_tree(reader, (slice){at, (size_t)((next && next < end ? next : end) - at)}));
    }
    return true;
}

/* `line` is as in "binary sigmoid:1" or "regression sqrt". */
static margin_link choose_link(const char *line, phrase *obstacle) {
    const phrase name = format_phrase("%.*s", (int)strcspn(line, " "), line);
    if (is_one_of(name.text, "binary|cross_entropy"))
        return LINK_SIGMOID;
    if (is_one_of(name.text, "multiclass|multiclassova"))
        return text_equal(name.text, "multiclass") ? LINK_SOFTMAX : LINK_ONE_AGAINST_REST;
    if (is_one_of(name.text, "poisson|gamma|tweedie"))
        return LINK_EXP;
    if (!is_one_of(name.text, "regression|regression_l1|huber|fair|quantile|mape"))
        *obstacle = format_phrase("snug does not know the link of its objective, %.60s", name.text);
    return strstr(line, " sqrt") ? LINK_SIGNED_SQUARE : LINK_IDENTITY;
}

bool lightgbm_read_trees(context *ctx, slice text, forest *out, lightgbm_leaves *leaves, margin_link *link,
                         phrase *obstacle) {
    TRY(lightgbm_check_model(ctx, text, &out->shape));
    const char *found = lightgbm_find_value(text, "objective");
    const phrase objective = found ? format_phrase("%.*s", (int)strcspn(found, "\n"), found) : format_phrase("none");
    *link = choose_link(objective.text, obstacle);
    tree_reader reader = {.ctx = ctx, .forest = out, .leaves = leaves, .obstacle = obstacle};
    const bool ok = read_trees(&reader, strstr(text.bytes, "\nTree="), strstr(text.bytes, "\nend of trees"));
    for (list_key key = 0; key < LIST_COUNT; key++)
        release(reader.lists[key]);
    release(reader.sources);
    TRY(ok);

    const char *slope = strstr(objective.text, "sigmoid:");
    double factor = slope ? strtod(slope + strlen("sigmoid:"), NULL) : 1;
    if (strstr(text.bytes, "\naverage_output\n"))
        factor /= (double)size_max(1, out->tree_count / output_width(&out->shape));
    for (size_t i = 0; i < out->tree_count; i++)
        forest_scale_leaves(out, i, factor);
    leaves->factor = factor;
    return true;
}
