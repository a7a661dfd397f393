/* Packed forests, by every kernel, against a plain walk down each tree and against the libraries. */
#include "support.h"

#include "jobs/model.h"
#include "trees/packed_forest.h"

/* AVX-512's width on any CPU. */
#define SWEEP_KERNELS sweep_wide
#define HAS_LOOKUP
typedef int8_t bytes __attribute__((vector_size(64), aligned(1), may_alias));
typedef uint8_t unsigned_bytes __attribute__((vector_size(64)));

static inline bytes move_rows(bytes places, bytes from, bytes to, bytes ranks, bytes least_right) {
    return places ^ ((bytes)(places == from) & ~(bytes)(least_right > ranks) & (from ^ to));
}

static inline bytes look_up(const uint8_t *piece, bytes places) {
    for (size_t i = 0; i < sizeof places; i++)
        places[i] = (int8_t)piece[places[i]];
    return places;
}

#include "trees/sweep_kernels.h"

enum { WIDTH = 9, ROWS = 300 };

static const uint32_t category_counts[WIDTH] = {0, 0, 0, 0, 0, 3, 127, 128, MAX_CATEGORIES};

/* The first feature has thousands of values, and the other numbers a few, with both zeros among them. */
static float draw_value(fixture *test, size_t feature) {
    static const float few[] = {-3e38F, -1.5F, -1e-40F, -0.0F, 0, 1e-40F, 0.25F, 7, 3e38F};
    if (category_counts[feature])
        return (float)draw_below(test, category_counts[feature]);
    return feature == 0 ? (float)draw_below(test, 2000) / 8 - 100 : few[draw_below(test, COUNT_OF(few))];
}

static void make_split(fixture *test, forest *trees, size_t features, uint32_t first_child, tree_node *node) {
    const uint32_t feature = (uint32_t)draw_below(test, features);
    *node = (tree_node){.children = {first_child, first_child + 1},
                        .feature = feature,
                        .value = draw_value(test, feature),
                        .category_word = NO_CATEGORIES,
                        .missing_goes_left = (uint32_t)draw_below(test, 2)};
    if (!category_counts[feature])
        return;
    uint64_t *set = forest_add_categories(&test->ctx, trees, node);
    expect_ok(test, set);
    for (size_t code = 0; code < category_counts[feature]; code += 1 + draw_below(test, 3))
        add_category(set, code);
}

/* Each split takes a random leaf, or in a chain the latest. */
static void add_tree(fixture *test, forest *trees, size_t splits, size_t features, bool is_chain) {
    const size_t outputs = output_width(&trees->shape), count = 2 * splits + 1;
    tree_node *nodes = forest_add_tree(&test->ctx, trees, count, trees->tree_count % outputs);
    expect_ok(test, nodes);
    for (uint32_t at = 0; at < count; at++)
        nodes[at] =
            (tree_node){.children = {at, at}, .value = (float)draw_unit(test) - 0.5F, .category_word = NO_CATEGORIES};
    for (uint32_t end = 1; end < count; end += 2) {
        size_t at = is_chain ? end - 1 : draw_below(test, end);
        while (!is_leaf(&nodes[at]))
            at++;
        make_split(test, trees, features, end, &nodes[at]);
    }
}

static size_t leaf_of(const forest *trees, const tree *tree, const float *row) {
    const tree_node *node = &trees->nodes[tree->first_node];
    while (!is_leaf(node)) {
        const float value = row[node->feature];
        const bool right = isnan(value) ? !node->missing_goes_left
                           : node->category_word == NO_CATEGORIES
                               ? value >= node->value
                               : has_category(trees->category_bits + node->category_word, (size_t)value);
        node = &trees->nodes[tree->first_node + node->children[right]];
    }
    return (size_t)(node - trees->nodes);
}

static void walk(const packing *request, const dataset *rows, float *out) {
    const forest *trees = request->trees;
    const size_t outputs = output_width(&trees->shape);
    for (size_t cell = 0; cell < rows->shape.rows * outputs; cell++) {
        double sum = request->starts[cell % outputs];
        for (size_t i = cell % outputs; i < trees->tree_count; i += outputs) {
            const size_t leaf = leaf_of(trees, &trees->trees[i], rows->features + cell / outputs * WIDTH);
            sum = request->exact_leaves ? sum + request->exact_leaves[leaf] : (float)sum + trees->nodes[leaf].value;
        }
        out[cell] = (float)sum;
    }
}

static void keep_margins(const dataset_shape *shape, const double *margins, size_t rows, float *out) {
    for (size_t i = 0; i < rows * output_width(shape); i++)
        out[i] = (float)margins[i];
}

static void expect_every_path_to_agree(fixture *test, const packing *request) {
    float features[ROWS * WIDTH], expected[ROWS * 3], found[ROWS * 3];
    dataset rows = {.shape = request->trees->shape, .features = features};
    rows.shape.rows = ROWS;
    for (size_t cell = 0; cell < COUNT_OF(features); cell++)
        features[cell] = draw_below(test, 6) == 0 ? NAN : draw_value(test, cell % WIDTH);
    walk(request, &rows, expected);
    const size_t row_bytes = output_width(&rows.shape) * sizeof(float);
    packed_forest *packed = packed_forest_new(&test->ctx, request);
    expect_ok(test, packed);
    const sweep_kernels *kernels[] = {&sweep_portable, sweep_kernels_named("avx2"), sweep_kernels_named(NULL),
                                      &sweep_wide};
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        rows.shape.rows = kernels[i] == &sweep_wide ? 70 : ROWS;
        memset(found, 0, sizeof found);
        expect_ok(test, packed_forest_sweep(&test->ctx, packed, kernels[i], &rows, found));
        assert_memory_equal(found, expected, rows.shape.rows * row_bytes);
    }
    rows.shape.rows = 15;
    memset(found, 0, sizeof found);
    const size_t used_bytes = atomic_load(&test->memory.used_bytes);
    atomic_store(&test->memory.peak_bytes, 0);
    expect_ok(test, packed_forest_predict(&test->ctx, packed, NULL, &rows, found));
    assert_memory_equal(found, expected, rows.shape.rows * row_bytes);
    expect(atomic_load(&test->memory.peak_bytes) < used_bytes, "a few rows allocated memory");
    packed_forest_free(packed);
}

static void every_path_gives_the_walks_bytes(void **state) {
    fixture *test = *state;
    static const size_t split_counts[] = {0, 1, 7, 31, 63, 63, 5, 12, 20, 254, 255, 256, 700};
    use_threads(test, 2);
    for (size_t round = 0; round < 8; round++) {
        forest trees = {
            .shape = {.width = WIDTH, .category_counts = category_counts, .class_count = round & 1 ? 3 : 0}};
        const size_t features = round & 2 ? WIDTH : round & 4 ? 5 : 1;
        for (size_t i = 0; i < 2 * COUNT_OF(split_counts); i++)
            add_tree(test, &trees, split_counts[i / 2], features, i % 2);
        double *exact = allocate(&test->ctx, trees.node_count, sizeof *exact);
        expect_ok(test, exact);
        for (size_t i = 0; i < trees.node_count; i++)
            exact[i] = draw_unit(test);
        const packing request = {.trees = &trees,
                                 .starts = (const double[]){0.5, -2, 100},
                                 .exact_leaves = round & 4 ? exact : NULL,
                                 .finish = keep_margins};
        expect_every_path_to_agree(test, &request);
        release(exact);
        forest_free(&trees);
    }
}

typedef struct library_case {
    const char *model, *setting;
    size_t class_count;
    bool is_packed;
} library_case;

/* Trains on two numbers, one of them never missing, and a category. */
static snug_model *train_library(fixture *test, const library_case *wanted, const char *out) {
    float cells[ROWS][4];
    for (size_t row = 0; row < ROWS; row++) {
        const float x = (float)draw_below(test, 41) / 10 - 2, z = (float)draw_unit(test), kind = (float)(row % 9);
        const float y = fabsf(x + z + fmodf(kind, 4));
        memcpy(
            cells[row],
            (float[]){x, row % 7 ? z : NAN, kind, wanted->class_count ? (float)((size_t)y % wanted->class_count) : y},
            sizeof cells[row]);
    }
    const char *task = wanted->class_count ? "classification" : "regression";
    snug_job *job = new_job((const char *[]){"target", "y", "categorical", "kind", "model", wanted->model, "out", out,
                                             "threads", "1", "device", "cpu", "set", "n_estimators=9", "set",
                                             wanted->setting, "task", task, NULL});
    static const char *const names[] = {"x", "z", "kind", "y"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        snug_job_add_column(job, names[i], SNUG_FLOAT, &cells[0][i], ROWS, COUNT_OF(names));
    const snug_status status = snug_train(job);
    if (status != SNUG_OK)
        record_failure(&test->ctx, status, "%s", snug_job_error(job));
    snug_job_free(job);
    if (status == SNUG_DOES_NOT_FIT)
        skip_without_engine(test);
    snug_model *model;
    expect_ok(test, status == SNUG_OK && snug_model_open(out, &model) == SNUG_OK);
    return model;
}

static void libraries_trees_are_packed_if_their_bytes_allow(void **state) {
    fixture *test = *state;
    static const library_case cases[] = {
        {"xgboost", "max_depth=5", 0, true},        {"xgboost", "max_depth=5", 2, true},
        {"xgboost", "max_depth=5", 3, true},        {"xgboost", "objective=reg:tweedie", 0, true},
        {"xgboost", "booster=dart", 0, false},      {"lightgbm", "num_leaves=12", 0, true},
        {"lightgbm", "num_leaves=12", 2, true},     {"lightgbm", "num_leaves=12", 3, true},
        {"lightgbm", "objective=poisson", 0, true}, {"lightgbm", "zero_as_missing=true", 0, false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        snug_model *model = train_library(test, &cases[i], path_join(test->folder.text, format_count(i).text).text);
        const member *member = model->pipeline.members;
        expect(!cases[i].is_packed || member->learner->packed(member->model), "case %zu is not packed", i);
        float features[ROWS * 3], expected[ROWS * 3], found[ROWS * 3];
        const dataset rows = {.shape = schema_shape(&member->schema, ROWS, cases[i].class_count, false),
                              .features = features};
        assert_int_equal(rows.shape.width, 3);
        for (size_t cell = 0; cell < COUNT_OF(features); cell++) {
            const float value = cell % 3 == 2 ? (float)draw_below(test, 9) : (float)draw_below(test, 81) / 20 - 2;
            features[cell] = draw_below(test, 6) ? value : NAN;
        }
        expect_ok(test, member->learner->predict(&test->ctx, member->model, &rows, expected));
        expect_ok(test, member_run(&test->ctx, member, NULL, &rows, found));
        assert_memory_equal(found, expected, ROWS * output_width(&rows.shape) * sizeof(float));
        snug_model_free(model);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {UNIT_TEST(every_path_gives_the_walks_bytes),
                                       UNIT_TEST(libraries_trees_are_packed_if_their_bytes_allow)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
