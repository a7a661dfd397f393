#include "trees/forest.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

const char *standard_objective(const dataset_shape *shape) {
    return shape->class_count == 0   ? "reg:squarederror"
           : shape->class_count == 2 ? "binary:logistic"
                                     : "multi:softprob";
}

tree_node *forest_add_tree(context *ctx, forest *model, size_t node_count, size_t output) {
    if (!reserve(ctx, &model->trees, model->tree_count + 1, sizeof(tree)) ||
        !reserve(ctx, &model->nodes, model->node_count + node_count, sizeof(tree_node)))
        return NULL;
    model->trees[model->tree_count++] = (tree){model->node_count, (uint32_t)node_count, 0, (uint32_t)output};
    model->node_count += node_count;
    return model->nodes + model->node_count - node_count;
}

uint64_t *forest_add_categories(context *ctx, forest *model, tree_node *node) {
    size_t first = model->category_word_count, words = category_words(model->shape.category_counts[node->feature]);
    if (first + words > INT32_MAX)
        fail(ctx, SNUG_DOES_NOT_FIT, "the model's category splits pass 16 GiB; use fewer or shallower trees");
    else if (reserve(ctx, &model->category_bits, first + words, sizeof(uint64_t))) {
        node->category_word = (int32_t)first;
        model->category_word_count += words;
        return memset(model->category_bits + first, 0, words * sizeof(uint64_t));
    }
    return NULL;
}

void forest_free(forest *model) {
    release(model->trees);
    release(model->nodes);
    release(model->category_bits);
    *model = (forest){0};
}

float forest_base_margin(const forest *model) {
    return model->shape.class_count == 2 ? (float)-log((double)(1 / model->base_score - 1.0F)) : model->base_score;
}

/* e^x to better than float precision, in plain arithmetic: a C library's last bit differs from CPU to CPU, and one
 * such bit can change every later tree. */
static inline double exponential(float power) {
    double x = power < -80 ? -80 : power > 80 ? 80 : power;
    double shifted = x * 1.4426950408889634 + 0x1.8p52; /* its low bits are now the nearest whole x / ln 2 */
    double r = x - (shifted - 0x1.8p52) * 0.6931471805599453, square = r * r;
    double low = (1 + r) + square * (1 / 2.0 + r * (1 / 6.0));
    double high = (1 / 24.0 + r * (1 / 120.0)) + square * (1 / 720.0 + r * (1 / 5040.0));
    uint64_t bits;
    memcpy(&bits, &shifted, sizeof bits);
    bits = (bits + 1023) << 52;
    double scale;
    memcpy(&scale, &bits, sizeof scale);
    return (low + square * square * high) * scale;
}

static void softmax(const float *margins, size_t count, float *out) {
    float top = margins[0];
    for (size_t i = 1; i < count; i++)
        top = margins[i] > top ? margins[i] : top;
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        out[i] = (float)exponential(margins[i] - top);
        total += out[i];
    }
    for (size_t i = 0; i < count; i++)
        out[i] /= (float)total;
}

void margins_to_predictions(const dataset_shape *shape, const float *margins, size_t rows, float *out) {
    size_t classes = shape->class_count;
    if (classes == 0 && out != margins)
        memcpy(out, margins, rows * sizeof(float));
    for (size_t row = 0; classes == 2 && row < rows; row++)
        out[row] = 1 / (1 + (float)exponential(-margins[row]));
    for (size_t row = 0; classes > 2 && row < rows; row++)
        softmax(margins + row * classes, classes, out + row * classes);
}

void forest_add_gains(const forest *model, double *gains) {
    for (const tree *each = model->trees; each < model->trees + model->tree_count; each++)
        for (const tree_node *node = model->nodes + each->first_node, *end = node + each->node_count; node < end;
             node++)
            if (!is_leaf(node))
                gains[node->feature] += node->gain;
}
