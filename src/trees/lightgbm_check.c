/* Checks a LightGBM model's text before the library reads it. */
#include "trees/lightgbm_api.h"

#include "trees/lightgbm_text.h"

#include <stdlib.h>
#include <string.h>

static long find_number(slice text, const char *key) {
    const char *value = lightgbm_find_value(text, key);
    return value ? strtol(value, NULL, 10) : -1;
}

/* Whether the key has `count` integers from `low` to below `limit`. In a list of children, a leaf is negative and any
 * other node comes after its parent, which rules out cycles. */
static bool list_is_sound(slice tree, const char *key, long count, long low, long limit) {
    const char *at = lightgbm_find_value(tree, key);
    for (long i = 0; at && i < count; i++) {
        char *end;
        long value = strtol(at, &end, 10);
        if (end == at || value < low || value >= limit || (low < 0 && value >= 0 && value <= i))
            return false;
        at = end;
    }
    return at && *at == '\n';
}

static bool tree_is_sound(slice tree, size_t width) {
    long leaves = find_number(tree, "num_leaves");
    return leaves == 1 || (leaves > 1 && list_is_sound(tree, "split_feature", leaves - 1, 0, (long)width) &&
                           list_is_sound(tree, "left_child", leaves - 1, -leaves, leaves - 1) &&
                           list_is_sound(tree, "right_child", leaves - 1, -leaves, leaves - 1));
}

bool lightgbm_check_model(context *ctx, slice text, const dataset_shape *shape) {
    const char *end = strstr(text.bytes, "\nend of trees");
    if (!end || strlen(text.bytes) != text.length)
        return fail(ctx, SNUG_BAD_INPUT, "it is cut short or has been overwritten");
    if (find_number(text, "max_feature_idx") + 1 != (long)shape->width ||
        find_number(text, "num_class") != (long)output_width(shape))
        return fail(ctx, SNUG_BAD_INPUT, "it was not trained on this run's features and classes");
    size_t index = 0;
    for (const char *at = strstr(text.bytes, "\nTree="), *next; at && at < end; at = next, index++) {
        next = strstr(at + 1, "\nTree=");
        if (!tree_is_sound((slice){at, (size_t)((next && next < end ? next : end) - at)}, shape->width))
            return fail(ctx, SNUG_BAD_INPUT, "tree %zu has a child or feature index out of range", index);
    }
    return true;
}
