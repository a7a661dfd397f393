/* On a leaf's path, let z_j be the share of the cover that passes feature j's splits, and o_j be 1 if the row does.
 * Then the leaf gives feature i its value times
 *
 *     (o_i - z_i) * integral from 0 to 1 of the product over j != i of F_j(t),   F_j(t) = z_j (1 - t) + o_j t.
 *
 * That is a polynomial of degree below the tree's depth, so Gauss-Legendre quadrature on half as many points is exact.
 * One walk carries the products down the tree and their sums over the leaves back up, in time linear in its nodes.
 * Every row takes the same walk, so a block of rows shares it, with one row in each vector lane. */
#include "trees/shap.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/quadrature.h"

#include <math.h>
#include <string.h>

enum {
    BLOCK_ROWS = 128,
    LANES = 8,
    MOST_POINTS = 32, /* exact for 64 features on one path, and beyond that to well within float32 */
    MOST_DEPTH = 2048,
    NODES_A_FLUSH = 2048 /* float32 sums move to doubles this often */
};

#define KERNEL static inline __attribute__((always_inline))

/* The next loop's arrays do not overlap. */
#if defined(__clang__)
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

typedef struct quadrature {
    double points[MOST_POINTS], weights[MOST_POINTS];
} quadrature;

/* At one point: what an edge multiplies the path's product by, and its feature's weight in the leaves below. A row is
 * "on" if it has passed all of the feature's splits, and "off" if this is the first that it fails. One that failed an
 * earlier split gets the edge's share of the cover, and no weight. */
typedef struct edge_factors {
    float ratio_on, ratio_off, weight_on, weight_off;
    double inverse; /* 1 / F(t) for a row that is on */
} edge_factors;

/* The edge into the node that the walk has reached at one depth. */
typedef struct level {
    double cover;         /* z */
    float share;          /* of its parent's cover */
    const int32_t *above; /* [rows]: `on`, for the feature's split before; or all ones */
    int32_t on[BLOCK_ROWS];
    edge_factors *factors;  /* [points] */
    float *products, *sums; /* [points, BLOCK_ROWS] */
} level;

typedef struct walker walker;
typedef struct shap_kernels {
    void (*route)(const walker *walker, const tree_node *split, size_t side, level *edge);
    void (*descend)(const walker *walker, const level *parent, level *edge);
    void (*ascend)(const walker *walker, level *parent, const level *edge, float *values);
    void (*reach_leaf)(const walker *walker, level *parent, const level *edge, float leaf, float *values);
} shap_kernels;

/* One thread's scratch. */
struct walker {
    const forest *forest;
    const shap_kernels *kernels;
    size_t vectors;        /* in the block */
    float *features;       /* [width, BLOCK_ROWS] */
    float *values;         /* the same */
    uint32_t *latest;      /* [width]: the depth of the path's latest edge on each feature; or 0, the root */
    level *levels;         /* [depth + 1] */
    float *floats;         /* that the levels point into */
    edge_factors *factors; /* likewise */

    /* Of the current tree. */
    const tree_node *nodes;
    const quadrature *rule;
    size_t points;
    double mean;
};

typedef struct shap_work {
    context *ctx;
    const forest *forest;
    const dataset *rows;
    size_t output, depth, points;
    quadrature rules[MOST_POINTS + 1]; /* by their counts of points */
    double *means;                     /* [trees] */
    double expected;
    walker *walkers;
    double *out;
} shap_work;

/* ---- The kernels. Each is a loop over the block's rows. ---- */

KERNEL void route(const walker *walker, const tree_node *split, size_t side, level *edge) {
    const float *restrict cells = walker->features + (size_t)split->feature * BLOCK_ROWS;
    const int32_t *restrict above = edge->above;
    int32_t *restrict on = edge->on;
    const size_t count = walker->vectors * LANES;
    const int32_t flip = side ? -1 : 0;
    const float threshold = split->value;
    if (split->category_word != NO_CATEGORIES) {
        const uint64_t *set = walker->forest->category_bits + split->category_word;
        for (size_t i = 0; i < count; i++) {
            const bool left = isnan(cells[i]) ? split->missing_goes_left : !has_category(set, (size_t)cells[i]);
            on[i] = (-(int32_t)left ^ flip) & above[i];
        }
    } else if (split->missing_goes_left) {
        for (size_t i = 0; i < count; i++)
            on[i] = ((cells[i] >= threshold ? 0 : -1) ^ flip) & above[i];
    } else {
        for (size_t i = 0; i < count; i++)
            on[i] = ((cells[i] < threshold ? -1 : 0) ^ flip) & above[i];
    }
}

/* One of three values, by a row's two masks. A row that is on was on above. */
KERNEL float choose(int32_t on, int32_t above, float if_on, float if_off, float otherwise) {
    int32_t bits[3];
    memcpy(bits, (float[]){if_on, if_off, otherwise}, sizeof bits);
    const int32_t chosen = (on & (bits[0] ^ bits[1])) ^ (above & (bits[1] ^ bits[2])) ^ bits[2];
    float value;
    memcpy(&value, &chosen, sizeof value);
    return value;
}

KERNEL void descend(const walker *walker, const level *parent, level *edge) {
    const size_t count = walker->vectors * LANES;
    const float share = edge->share;
    for (size_t point = 0; point < walker->points; point++) {
        const edge_factors factors = edge->factors[point];
        const int32_t *on = edge->on, *above = edge->above;
        const float *from = parent->products + point * BLOCK_ROWS;
        float *products = edge->products + point * BLOCK_ROWS, *sums = edge->sums + point * BLOCK_ROWS;
        INDEPENDENT
        for (size_t i = 0; i < count; i++) {
            products[i] = from[i] * choose(on[i], above[i], factors.ratio_on, factors.ratio_off, share);
            sums[i] = 0;
        }
    }
}

KERNEL void ascend(const walker *walker, level *parent, const level *edge, float *values) {
    const size_t count = walker->vectors * LANES;
    for (size_t point = 0; point < walker->points; point++) {
        const edge_factors factors = edge->factors[point];
        const int32_t *on = edge->on, *above = edge->above;
        const float *sums = edge->sums + point * BLOCK_ROWS;
        float *totals = parent->sums + point * BLOCK_ROWS;
        INDEPENDENT
        for (size_t i = 0; i < count; i++) {
            values[i] += sums[i] * choose(on[i], above[i], factors.weight_on, factors.weight_off, 0);
            totals[i] += sums[i];
        }
    }
}

/* Descends and ascends at once. */
KERNEL void reach_leaf(const walker *walker, level *parent, const level *edge, float leaf, float *values) {
    const size_t count = walker->vectors * LANES;
    for (size_t point = 0; point < walker->points; point++) {
        const edge_factors factors = edge->factors[point];
        const float if_on = leaf * factors.ratio_on, if_off = leaf * factors.ratio_off, otherwise = leaf * edge->share;
        const int32_t *on = edge->on, *above = edge->above;
        const float *from = parent->products + point * BLOCK_ROWS;
        float *totals = parent->sums + point * BLOCK_ROWS;
        INDEPENDENT
        for (size_t i = 0; i < count; i++) {
            const float sum = from[i] * choose(on[i], above[i], if_on, if_off, otherwise);
            values[i] += sum * choose(on[i], above[i], factors.weight_on, factors.weight_off, 0);
            totals[i] += sum;
        }
    }
}

/* Compiles the kernels for one instruction set. */
#define KERNEL_SET(name, ...)                                                                                          \
    __VA_ARGS__ static void name##_route(const walker *walker, const tree_node *split, size_t side, level *edge) {     \
        route(walker, split, side, edge);                                                                              \
    }                                                                                                                  \
    __VA_ARGS__ static void name##_descend(const walker *walker, const level *parent, level *edge) {                   \
        descend(walker, parent, edge);                                                                                 \
    }                                                                                                                  \
    __VA_ARGS__ static void name##_ascend(const walker *walker, level *parent, const level *edge, float *values) {     \
        ascend(walker, parent, edge, values);                                                                          \
    }                                                                                                                  \
    __VA_ARGS__ static void name##_leaf(const walker *walker, level *parent, const level *edge, float leaf,            \
                                        float *values) {                                                               \
        reach_leaf(walker, parent, edge, leaf, values);                                                                \
    }                                                                                                                  \
    static const shap_kernels name##_kernels = {                                                                       \
        .route = name##_route, .descend = name##_descend, .ascend = name##_ascend, .reach_leaf = name##_leaf}

KERNEL_SET(portable, __attribute__((hot)));
#if defined(__x86_64__)
KERNEL_SET(avx2, __attribute__((hot, target("avx2"))));
#else
#define avx2_kernels portable_kernels
#endif

/* ---- The walk ---- */

static double share_of(const tree_node *nodes, const tree_node *split, size_t side) {
    const double own = fmax(nodes[split->children[side]].hessian, 0);
    const double total = own + fmax(nodes[split->children[!side]].hessian, 0);
    return total > 0 ? own / total : 0.5;
}

static double expected_value(const tree_node *nodes, const tree_node *node) {
    if (is_leaf(node))
        return node->value;
    return share_of(nodes, node, 0) * expected_value(nodes, &nodes[node->children[0]]) +
           share_of(nodes, node, 1) * expected_value(nodes, &nodes[node->children[1]]);
}

/* A feature's later edge replaces the factor and the weight of its `earlier` one. The root stands for none. */
static void set_factors(const walker *walker, const level *earlier, double share, level *edge) {
    const double cover = earlier->cover * share;
    edge->cover = cover;
    edge->share = (float)share;
    edge->above = earlier->on;
    for (size_t point = 0; point < walker->points; point++) {
        const double t = walker->rule->points[point], weight = walker->rule->weights[point];
        const double before = earlier->factors[point].inverse, replaced = (1 - earlier->cover) * before;
        const double off = cover * (1 - t), inverse = 1 / (off + t);
        edge->factors[point] = (edge_factors){.ratio_on = (float)((off + t) * before),
                                              .ratio_off = (float)(off * before),
                                              .weight_on = (float)(weight * ((1 - cover) * inverse - replaced)),
                                              .weight_off = (float)(-weight * (1 / (1 - t) + replaced)),
                                              .inverse = inverse};
    }
}

/* Leaves are measured from their tree's mean, which changes no Shapley value and keeps float32's digits. */
static void walk(walker *walker, const tree_node *split, uint32_t depth) {
    const shap_kernels *kernels = walker->kernels;
    const uint32_t earlier = walker->latest[split->feature];
    level *parent = &walker->levels[depth], *edge = parent + 1;
    float *values = walker->values + (size_t)split->feature * BLOCK_ROWS;
    walker->latest[split->feature] = depth + 1;
    for (size_t side = 0; side < 2; side++) {
        const tree_node *child = &walker->nodes[split->children[side]];
        set_factors(walker, &walker->levels[earlier], share_of(walker->nodes, split, side), edge);
        kernels->route(walker, split, side, edge);
        if (is_leaf(child)) {
            kernels->reach_leaf(walker, parent, edge, (float)(child->value - walker->mean), values);
            continue;
        }
        kernels->descend(walker, parent, edge);
        walk(walker, child, depth + 1);
        kernels->ascend(walker, parent, edge, values);
    }
    walker->latest[split->feature] = earlier;
}

static size_t points_for(const forest *forest, size_t depth) {
    return size_min(MOST_POINTS, divide_up(size_min(depth, forest->shape.width), 2));
}

static void flush_values(walker *walker, size_t count, double *out) {
    const size_t width = walker->forest->shape.width;
    for (size_t row = 0; row < count; row++)
        for (size_t feature = 0; feature < width; feature++)
            out[row * (width + 1) + feature] += walker->values[feature * BLOCK_ROWS + row];
    memset(walker->values, 0, width * BLOCK_ROWS * sizeof(float));
}

/* Lanes past the last row keep whatever the scratch held, which is always a valid row. */
static void explain_block(void *argument, size_t index, size_t worker) {
    const shap_work *work = argument;
    const forest *forest = work->forest;
    const range rows = range_chunk(work->rows->shape.rows, BLOCK_ROWS, index);
    const size_t width = forest->shape.width, count = rows.end - rows.begin;
    walker *walker = &work->walkers[worker];
    double *out = work->out + rows.begin * (width + 1);
    if (!keep_going(work->ctx))
        return;
    walker->vectors = divide_up(count, LANES);
    memset(out, 0, count * (width + 1) * sizeof *out);
    for (size_t row = 0; row < count; row++) {
        for (size_t feature = 0; feature < width; feature++)
            walker->features[feature * BLOCK_ROWS + row] = work->rows->features[(rows.begin + row) * width + feature];
        out[row * (width + 1) + width] = work->expected;
    }
    for (size_t i = 0, pending = 0; i < forest->tree_count; i++) {
        const tree *each = &forest->trees[i];
        if (each->output != work->output || each->depth == 0)
            continue;
        walker->nodes = forest->nodes + each->first_node;
        walker->points = points_for(forest, each->depth);
        walker->rule = &work->rules[walker->points];
        walker->mean = work->means[i];
        walk(walker, walker->nodes, 0);
        pending += each->node_count;
        if (pending >= NODES_A_FLUSH + 4 * width) {
            flush_values(walker, count, out);
            pending = 0;
        }
    }
    flush_values(walker, count, out);
}

/* ---- Setting up ---- */

static bool walker_new(context *ctx, const shap_work *work, bool avx2, walker *out) {
    const size_t width = work->forest->shape.width, levels = work->depth + 1, cells = work->points * BLOCK_ROWS;
    *out = (walker){.forest = work->forest,
                    .kernels = avx2 ? &avx2_kernels : &portable_kernels,
                    .features = allocate(ctx, width * BLOCK_ROWS, sizeof(float)),
                    .values = allocate(ctx, width * BLOCK_ROWS, sizeof(float)),
                    .latest = allocate(ctx, width, sizeof(uint32_t)),
                    .levels = allocate(ctx, levels, sizeof(level)),
                    .floats = allocate(ctx, 2 * levels * cells, sizeof(float)),
                    .factors = allocate(ctx, levels * work->points, sizeof(edge_factors))};
    TRY(out->features && out->values && out->latest && out->levels && out->floats && out->factors);
    for (size_t i = 0; i < levels; i++)
        out->levels[i] = (level){.cover = 1,
                                 .factors = out->factors + i * work->points,
                                 .products = out->floats + 2 * i * cells,
                                 .sums = out->floats + (2 * i + 1) * cells};
    memset(out->levels[0].on, -1, sizeof out->levels[0].on);
    for (size_t i = 0; i < cells; i++)
        out->floats[i] = 1;
    for (size_t i = 0; i < work->points; i++)
        out->factors[i].inverse = 1;
    return true;
}

static void walker_free(walker *walker) {
    release(walker->features);
    release(walker->values);
    release(walker->latest);
    release(walker->levels);
    release(walker->floats);
    release(walker->factors);
}

static bool survey_trees(context *ctx, shap_work *work) {
    const forest *forest = work->forest;
    TRY(resize(ctx, &work->means, forest->tree_count, sizeof(double)));
    for (size_t i = 0; i < forest->tree_count; i++) {
        const tree *each = &forest->trees[i];
        if (each->output != work->output)
            continue;
        if (each->depth > MOST_DEPTH)
            return fail(ctx, SNUG_BAD_INPUT, "tree %zu is %u levels deep, and snug explains up to %d", i, each->depth,
                        MOST_DEPTH);
        work->depth = size_max(work->depth, each->depth);
        work->means[i] = expected_value(forest->nodes + each->first_node, forest->nodes + each->first_node);
        work->expected += work->means[i];
    }
    work->points = points_for(forest, work->depth);
    for (size_t count = 1; count <= work->points; count++)
        gauss_legendre(count, work->rules[count].points, work->rules[count].weights);
    return true;
}

bool tree_shap(context *ctx, const tree_model *model, size_t output, const dataset *rows, bool avx2, double *out) {
    const size_t workers = pool_size(ctx->pool);
    shap_work work = {.ctx = ctx,
                      .forest = &model->forest,
                      .rows = rows,
                      .output = output,
                      .expected = model->starts[output],
                      .walkers = allocate(ctx, workers, sizeof(walker))};
    work.out = out;
    bool ok = work.walkers && survey_trees(ctx, &work);
    for (size_t i = 0; ok && i < workers; i++)
        ok = walker_new(ctx, &work, avx2, &work.walkers[i]);
    if (ok)
        pool_run(ctx->pool, divide_up(rows->shape.rows, BLOCK_ROWS), explain_block, &work);
    for (size_t i = 0; work.walkers && i < workers; i++)
        walker_free(&work.walkers[i]);
    release(work.walkers);
    release(work.means);
    return succeeded(ctx);
}
