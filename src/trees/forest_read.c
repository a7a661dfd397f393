/* Reads and checks XGBoost's JSON model. */
#include "trees/forest.h"

#include "base/json.h"
#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct tree_reader {
    context *ctx;
    forest *model;
    const json_t *source;
    size_t index, count; /* of the tree, and its nodes */
} tree_reader;

static bool refuse(const tree_reader *reader, const char *key) {
    return fail(reader->ctx, SNUG_BAD_INPUT, "tree %zu has a value out of range in %s", reader->index, key);
}

/* Item `position` of an array of integers, which must be from `low` to below `limit`. */
static bool read_index(const tree_reader *reader, const char *key, size_t position, long low, size_t limit, long *out) {
    const json_t *item = json_array_get(json_object_get(reader->source, key), position);
    *out = (long)json_integer_value(item);
    return (json_is_integer(item) && *out >= low && *out < (long)limit) || refuse(reader, key);
}

static bool read_float(const tree_reader *reader, const char *key, size_t position, float *out) {
    const json_t *item = json_array_get(json_object_get(reader->source, key), position);
    *out = (float)json_number_value(item);
    return (json_is_number(item) && isfinite(*out)) || refuse(reader, key);
}

/* XGBoost keeps its counts as strings. */
static size_t read_count(const json_t *object, const char *key) {
    return strtoull(json_text_at(object, key), NULL, 10);
}

static bool read_node(const tree_reader *reader, size_t at, tree_node *node) {
    long left, right, parent, feature = 0, default_left;
    *node = (tree_node){.children = {(uint32_t)at, (uint32_t)at}, .category_word = NO_CATEGORIES};
    if (!read_index(reader, "left_children", at, -1, reader->count, &left) ||
        !read_index(reader, "right_children", at, -1, reader->count, &right) ||
        !read_index(reader, "parents", at, at ? 0 : -1, at ? reader->count : (size_t)INT32_MAX + 1, &parent) ||
        !read_index(reader, "default_left", at, 0, 2, &default_left) ||
        (left >= 0 && !read_index(reader, "split_indices", at, 0, reader->model->shape.width, &feature)))
        return false;
    if ((left < 0) != (right < 0) || (left >= 0 && (left == right || left == 0 || right == 0)))
        return refuse(reader, "left_children or right_children");
    if (left >= 0) {
        node->children[0] = (uint32_t)left;
        node->children[1] = (uint32_t)right;
    }
    node->feature = (uint32_t)feature;
    node->missing_goes_left = default_left;
    return read_float(reader, "split_conditions", at, &node->value) &&
           read_float(reader, "loss_changes", at, &node->gain) &&
           read_float(reader, "sum_hessian", at, &node->hessian) &&
           read_float(reader, "base_weights", at, &node->weight);
}

static bool read_category_set(const tree_reader *reader, size_t position, tree_node *nodes) {
    size_t total = json_array_size(json_object_get(reader->source, "categories"));
    long at, first, size, category;
    if (!read_index(reader, "categories_nodes", position, 0, reader->count, &at) ||
        !read_index(reader, "categories_segments", position, 0, total, &first) ||
        !read_index(reader, "categories_sizes", position, 1, total - (size_t)first + 1, &size))
        return false;
    size_t known = reader->model->shape.category_counts[nodes[at].feature];
    if (known == 0 || is_leaf(&nodes[at]))
        return refuse(reader, "categories_nodes");
    uint64_t *set = forest_add_categories(reader->ctx, reader->model, &nodes[at]);
    for (long i = first; set && i < first + size; i++) {
        if (!read_index(reader, "categories", (size_t)i, 0, known, &category))
            return false;
        add_category(set, (size_t)category);
    }
    return set != NULL;
}

static bool read_categories(const tree_reader *reader, tree_node *nodes) {
    for (size_t i = 0; i < json_array_size(json_object_get(reader->source, "categories_nodes")); i++)
        if (!read_category_set(reader, i, nodes))
            return false;
    for (size_t at = 0; at < reader->count; at++) {
        long has_set = nodes[at].category_word != NO_CATEGORIES, type;
        if (!read_index(reader, "split_type", at, has_set, (size_t)has_set + 1, &type))
            return false;
    }
    return true;
}

/* Walks down from the root, making sure that no node is reached twice, and records the depth. */
static bool check_shape(const tree_reader *reader, const tree_node *nodes, tree *out) {
    uint32_t *queue = allocate(reader->ctx, 2 * reader->count, sizeof *queue);
    if (!queue)
        return false;
    uint32_t *depth = queue + reader->count;
    bool ok = true;
    for (size_t next = 0, end = 1; ok && next < end; next++) {
        const tree_node *node = &nodes[queue[next]];
        for (size_t side = 0; ok && side < 2 && !is_leaf(node); side++) {
            uint32_t child = node->children[side];
            ok = depth[child] == 0 || refuse(reader, side ? "right_children" : "left_children");
            if (ok) {
                out->depth = depth[child] = depth[queue[next]] + 1;
                queue[end++] = child;
            }
        }
    }
    release(queue);
    return ok;
}

static bool read_tree(tree_reader *reader, size_t output) {
    const json_t *parameters = json_object_get(reader->source, "tree_param");
    reader->count = json_array_size(json_object_get(reader->source, "left_children"));
    if (reader->count == 0 || read_count(parameters, "num_nodes") != reader->count ||
        read_count(parameters, "size_leaf_vector") > 1 || json_size_at(reader->source, "id") != reader->index)
        return refuse(reader, "tree_param or id");
    tree_node *nodes = forest_add_tree(reader->ctx, reader->model, reader->count, output);
    for (size_t at = 0; nodes && at < reader->count; at++)
        if (!read_node(reader, at, &nodes[at]))
            return false;
    return nodes && read_categories(reader, nodes) && check_shape(reader, nodes, &reader->model->trees[reader->index]);
}

static bool read_trees(context *ctx, const json_t *body, forest *out) {
    const json_t *trees = json_object_get(body, "trees");
    size_t count = json_array_size(trees), rounds = json_array_size(json_object_get(body, "iteration_indptr"));
    if (count == 0 || read_count(json_object_get(body, "gbtree_model_param"), "num_trees") != count || rounds < 2)
        return fail(ctx, SNUG_BAD_INPUT, "its trees are missing or miscounted");
    tree_reader whole = {ctx, out, body};
    long bound = 0;
    for (size_t i = 0; i < rounds; i++)
        if (!read_index(&whole, "iteration_indptr", i, i + 1 < rounds ? bound : (long)count, i ? count + 1 : 1, &bound))
            return false;
    for (whole.index = 0; whole.index < count; whole.index++) {
        tree_reader reader = {ctx, out, json_array_get(trees, whole.index), whole.index};
        long output;
        if (!read_index(&whole, "tree_info", whole.index, 0, output_width(&out->shape), &output) ||
            !read_tree(&reader, (size_t)output))
            return false;
    }
    return true;
}

static bool read_model(context *ctx, const json_t *learner, bool to_predict, forest *out) {
    const json_t *parameters = json_object_get(learner, "learner_model_param");
    const json_t *booster = json_object_get(learner, "gradient_booster");
    if (read_count(parameters, "num_feature") != out->shape.width ||
        size_max(1, read_count(parameters, "num_class")) != output_width(&out->shape))
        return fail(ctx, SNUG_BAD_INPUT, "it was not trained on this run's features and classes");
    char *end;
    out->base_score = strtof(json_text_at(parameters, "base_score"), &end);
    bool standard =
        text_equal(json_text_at(booster, "name"), "gbtree") && !*end && isfinite(forest_base_margin(out)) &&
        text_equal(json_text_at(json_object_get(learner, "objective"), "name"), standard_objective(&out->shape));
    if (to_predict && !standard)
        return fail(ctx, SNUG_BAD_INPUT,
                    "its booster, objective or base_score is not one that the built-in engine writes");
    const json_t *dart = json_object_get(booster, "gbtree");
    return read_trees(ctx, json_object_get(dart ? dart : booster, "model"), out);
}

bool forest_read_json(context *ctx, slice text, const dataset_shape *shape, bool to_predict, forest *out) {
    *out = (forest){.shape = *shape};
    json_t *root = json_parse(ctx, "it", text);
    bool ok = root && read_model(ctx, json_object_get(root, "learner"), to_predict, out);
    json_decref(root);
    return ok;
}
