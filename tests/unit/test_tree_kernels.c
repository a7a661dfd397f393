/* The tree engine's shortcuts, each against the plain way. */
#include "support.h"

#include "base/avx2.h"
#include "base/exponential.h"
#include "trees/builtin/ceiling.h"
#include "trees/builtin/cuts.h"
#include "trees/builtin/grower.h"

enum { FEATURES = 11, ROWS = 600 };

typedef struct made_node {
    split_rule rule;
    binned_feature features[FEATURES];
    int64_t histogram[FEATURES * LANE_SLOTS * 2];
    uint16_t slot_counts[FEATURES];
    sums total;
} made_node;

static double draw_power_of_two(fixture *test, int least, int most) {
    return ldexp(1, least + (int)draw_below(test, (size_t)(most - least) + 1));
}

/* A node with `share` of its tree's gradients and hessians, whose mean gradient is `offset` times their spread. */
static void add_rows(fixture *test, made_node *node, size_t rows, double share, double offset) {
    const sum_format *format = &node->rule.format;
    const double size = share * (format->words == 1 ? ldexp(1, 62 - (int)format->count_bits) : 0x1p50) / ROWS;
    for (size_t row = 0; row < rows; row++) {
        const int64_t gradient = (int64_t)(size * (2 * draw_unit(test) - 1 + offset) / (1 + fabs(offset)));
        const int64_t hessian = format->words == 1 ? 1 : (int64_t)(size * pow(draw_unit(test), 4));
        node->total = sums_add(node->total, (sums){gradient, hessian});
        for (const binned_feature *each = node->features; each < node->features + FEATURES; each++) {
            const size_t slot = draw_below(test, each->bin_count + each->has_missing);
            int64_t *words = node->histogram + histogram_words(each->first_lane, format->words) + slot * format->words;
            words[0] += format->words == 1 ? gradient * ((int64_t)1 << format->count_bits) + 1 : gradient;
            if (format->words == 2)
                words[1] += hessian;
        }
    }
}

/* An ordinary node is like a root under the default settings. Another may be extreme in any way. Each has litter in its
 * unused slots. */
static void make_node(fixture *test, size_t words, bool ordinary, made_node *node) {
    const sum_format format = {.words = words,
                               .count_bits = 12 + (unsigned)draw_below(test, 10),
                               .gradient_unit = draw_power_of_two(test, -90, 20),
                               .hessian_unit = words == 1 ? 1 : draw_power_of_two(test, -60, -20)};
    const double share = ordinary ? 1 : draw_power_of_two(test, -24, 0);
    const double row_hessian = words == 1 ? 1 : share * 0x1p50 / ROWS;
    const double lambda_rows = ordinary ? 1 : (double)draw_below(test, 2) * draw_power_of_two(test, -20, 20);
    const double least_rows = ordinary ? 1 : draw_power_of_two(test, -12, 4);
    *node = (made_node){.rule = {.format = format,
                                 .lambda = lambda_rows * row_hessian * format.hessian_unit,
                                 .alpha = !ordinary && draw_below(test, 4) == 0 ? 0x1p30 * format.gradient_unit : 0,
                                 .least_hessian = (int64_t)ceil(least_rows * row_hessian),
                                 .scan = scan_cuts_portable}};
    for (uint32_t i = 0; i < FEATURES; i++)
        node->features[i] = (binned_feature){.first_lane = i,
                                             .lane_count = 1,
                                             .bin_count = i == 0 ? MOST_BINS : 2 + (uint32_t)draw_below(test, 254),
                                             .has_missing = i > 0 && draw_below(test, 4) == 0};
    for (size_t i = 0; i < FEATURES; i++) {
        node->slot_counts[i] = (uint16_t)(node->features[i].bin_count + node->features[i].has_missing);
        node->histogram[histogram_words(i, words) + node->slot_counts[i] * words] = (int64_t)draw_bits(test);
    }
    const double offset = ordinary ? 0 : ((double)draw_below(test, 3) - 1) * draw_power_of_two(test, -4, 24);
    add_rows(test, node, ordinary ? ROWS : 2 + draw_below(test, ROWS - 1), share, offset);
}

static void check_ceilings(made_node *node, const ceiling_rule *rule, int64_t *histogram, double most_ratio) {
    const binned_data bins = {.features = node->features, .slot_counts = node->slot_counts};
    bool used[FEATURES];
    memset(used, true, sizeof used);
    uint32_t features[FEATURES];
    double ceilings[FEATURES];
    assert_int_equal(find_ceilings(rule, &bins, histogram, used, (range){0, FEATURES}, features, ceilings), FEATURES);
    for (size_t i = 0; i < FEATURES; i++) {
        const double score =
            split_score_feature(&node->rule, &node->features[features[i]], node->histogram, node->total);
        expect(ceilings[i] >= score, "%a is below %a", ceilings[i], score);
        expect(ceilings[i] / score <= most_ratio, "%g is far above %g", ceilings[i], score);
    }
}

static void ceilings_are_above_scores_and_usually_close(void **state) {
    fixture *test = *state;
    if (!cpu_has_avx2())
        skip();
    static made_node node;
    size_t bounded = 0;
    for (size_t trial = 0; trial < 2000; trial++) {
        make_node(test, 1 + trial % 2, trial < 100, &node);
        ceiling_rule rule;
        if (!ceiling_rule_for(&node.rule, node.total, &rule))
            continue;
        bounded++;
        check_ceilings(&node, &rule, node.histogram, trial < 100 ? 1.002 : INFINITY);
    }
    assert_in_range(bounded, 1000, 1999);
}

/* Rounds every slot as badly as can be, and packs the lanes as a histogram of sketches. Returns the error of a sum. */
static double sketch_histogram(fixture *test, const made_node *node, int64_t *sketches) {
    enum { SLOT_ERROR = 3 };
    for (size_t lane = 0; lane < FEATURES; lane++) {
        const int64_t errors[2] = {draw_below(test, 2) ? SLOT_ERROR : 1 - SLOT_ERROR,
                                   (int64_t)draw_below(test, 2) * SLOT_ERROR};
        for (size_t slot = lane * LANE_SLOTS; slot < lane * LANE_SLOTS + node->slot_counts[lane]; slot++)
            sketches[slot] = ((node->histogram[2 * slot] >> DROPPED_BITS) + errors[0]) * ((int64_t)1 << 32) +
                             (node->histogram[2 * slot + 1] >> DROPPED_BITS) + errors[1];
    }
    return SLOT_ERROR * MOST_BINS;
}

static void ceilings_allow_for_the_error_of_sketches(void **state) {
    fixture *test = *state;
    if (!cpu_has_avx2())
        skip();
    static made_node node;
    static int64_t sketches[FEATURES * LANE_SLOTS];
    size_t bounded = 0;
    for (size_t trial = 0; trial < 600; trial++) {
        make_node(test, 2, trial < 50, &node);
        ceiling_rule rule;
        if (!ceiling_rule_for_sketches(&node.rule, node.total, sketch_histogram(test, &node, sketches), &rule))
            continue;
        bounded++;
        check_ceilings(&node, &rule, sketches, trial < 50 ? 1.05 : INFINITY);
    }
    assert_in_range(bounded, 150, 599);
}

enum { WIDTH = 70, TREES = 12 };

/* Two classes. The first feature is a category, and some others have few values or missing ones. Each is followed by
 * copies of itself that differ in a row or none, so that their scores are as close as can be. */
static dataset make_table(fixture *test, size_t rows, size_t copies, bool weighted) {
    static uint32_t category_counts[WIDTH] = {9};
    const dataset table = {.shape = {.rows = rows,
                                     .width = WIDTH,
                                     .category_counts = category_counts,
                                     .class_count = 2,
                                     .weighted = weighted},
                           .features = allocate(&test->ctx, rows * WIDTH, sizeof(float)),
                           .labels = allocate(&test->ctx, rows, sizeof(float)),
                           .weights = weighted ? allocate(&test->ctx, rows, sizeof(float)) : NULL};
    expect_ok(test, succeeded(&test->ctx));
    for (size_t row = 0; row < rows; row++) {
        float *values = table.features + row * WIDTH;
        values[0] = (float)(row % category_counts[0]);
        for (size_t i = 1; i < WIDTH; i++) {
            const float drawn = i % 5 == 3 && draw_unit(test) < 0.1 ? NAN : (float)draw_below(test, i % 4 ? 200 : 7);
            values[i] = (i - 1) % (copies + 1) > 0 && row != i / 2 * 4 ? values[i - 1] : drawn;
        }
        table.labels[row] = 600 * draw_unit(test) < values[1] + (row % 3 ? 100.0F : 160.0F) ? 1.0F : 0.0F;
        if (weighted)
            table.weights[row] = (float)draw_power_of_two(test, -12, 4);
    }
    return table;
}

/* Returns how many of the trees were sketched. */
static size_t grow_forest(fixture *test, const dataset *table, const tree_settings *options, buffer *text) {
    context *ctx = &test->ctx;
    binned_data bins;
    gradients gradients;
    grower growing;
    forest model = {.shape = table->shape, .base_score = 0.5F};
    const size_t rows = table->shape.rows;
    float *margins = allocate(ctx, 2 * rows, sizeof(float));
    expect_ok(test, margins && bins_make(ctx, table, NULL, MOST_BINS, &bins) &&
                        gradients_new(ctx, &table->shape, &bins.share, &gradients) &&
                        grower_new(ctx, &table->shape, &bins, options, &growing));
    size_t sketched = 0;
    for (size_t index = 0; index < TREES; index++) {
        margins_to_predictions(&table->shape, margins, rows, margins + rows);
        const gradient_request request = {.train = table, .predictions = margins + rows, .positive_weight = 1};
        expect_ok(test, gradients_update(ctx, ctx->pool, &gradients, &request));
        grower_grow(&growing, ctx->pool, &gradients, index);
        grower_apply(&growing, ctx->pool, margins, 1);
        expect_ok(test, grower_emit(ctx, &growing, 0, 0, &model));
        sketched += growing.sketching.is_on;
    }
    expect_ok(test, forest_write_page(&model, 0, TREES, text));
    forest_free(&model);
    grower_free(&growing);
    gradients_free(&gradients);
    bins_free(&bins);
    release(margins);
    return sketched;
}

static void sketched_trees_are_the_exact_ones(void **state) {
    fixture *test = *state;
    if (!cpu_has_avx2())
        skip();
    for (size_t trial = 0; trial < 9; trial++) {
        const size_t copies = (size_t[]){0, 1, WIDTH}[trial % 3];
        dataset table = make_table(test, trial % 2 ? 700 : 5000, copies, trial >= 6);
        tree_settings options = {.max_depth = 5,
                                 .max_cat_to_onehot = 4,
                                 .max_cat_threshold = 64,
                                 .learning_rate = 0.3,
                                 .min_child_weight = trial == 4 ? 0 : 1,
                                 .lambda = 1,
                                 .alpha = trial == 7 ? 0.01 : 0,
                                 .random_cut_share = trial == 3 ? 0.3 : 0,
                                 .row_share = trial % 4 == 1 ? 0.7 : 1,
                                 .feature_shares = {trial == 1 ? 0.9 : 1, 1, trial == 4 ? 0.8 : 1}};
        buffer texts[2] = {{.ctx = &test->ctx}, {.ctx = &test->ctx}};
        use_threads(test, 1);
        assert_int_equal(grow_forest(test, &table, &options, &texts[0]), 0);
        options.avx2 = true;
        use_threads(test, trial % 4 == 0 ? 3 : 1);
        const size_t sketched = grow_forest(test, &table, &options, &texts[1]);
        expect(text_equal(texts[0].bytes, texts[1].bytes), "trial %zu differs", trial);
        /* Where every feature ties, sketches do not pay, and they rest. */
        expect(copies == WIDTH ? sketched > 0 && sketched <= 3 : sketched >= (copies ? 2 : TREES / 2),
               "trial %zu sketched %zu trees", trial, sketched);
        buffer_free(&texts[0]);
        buffer_free(&texts[1]);
        dataset_free(&table);
    }
}

/* Some of the tables are large enough for their tiles to be prefetched. The lists end where their memory does. */
static void histograms_are_the_sums_of_their_rows(void **state) {
    fixture *test = *state;
    context *ctx = &test->ctx;
    enum { MOST_ROWS = 20000, MOST_WORDS = GROUP_LANES * LANE_SLOTS * 2 };
    uint8_t *by_row = allocate(ctx, MOST_ROWS, GROUP_LANES);
    int64_t *pairs = allocate(ctx, MOST_ROWS, 2 * sizeof(int64_t));
    int64_t *histogram = allocate(ctx, MOST_WORDS, sizeof(int64_t));
    uint32_t *list = allocate(ctx, MOST_ROWS, sizeof(uint32_t));
    row_tile *tile = allocate(ctx, 1, sizeof *tile);
    expect_ok(test, by_row && pairs && histogram && list && tile);
    for (size_t i = 0; i < (size_t)MOST_ROWS * GROUP_LANES; i++)
        by_row[i] = (uint8_t)draw_below(test, MOST_BINS);
    for (size_t i = 0; i < (size_t)MOST_ROWS * 2; i++)
        pairs[i] = (int64_t)draw_below(test, 1 << 30) - (1 << 29);
    for (size_t trial = 0; trial < 60; trial++) {
        const size_t words = 1 + trial % 2, count = draw_below(test, trial % 5 ? 5000 : 20);
        const binned_data bins = {.rows = trial % 3 ? MOST_ROWS : 5000,
                                  .lane_count = 1 + draw_below(test, GROUP_LANES),
                                  .row_bytes = GROUP_LANES,
                                  .by_row = by_row};
        bool block_is_used[GROUP_LANES / BLOCK_LANES];
        for (size_t i = 0; i < COUNT_OF(block_is_used); i++)
            block_is_used[i] = draw_below(test, 5) > 0;
        uint32_t *rows = list + MOST_ROWS - count;
        for (size_t i = 0; i < count; i++)
            rows[i] = (uint32_t)draw_below(test, bins.rows);
        const histogram_source source = {.bins = &bins,
                                         .gradients = &(gradients){.format = {.words = words}, .pairs = pairs},
                                         .block_is_used = block_is_used,
                                         .avx2 = trial % 4 > 1 && cpu_has_avx2()};
        histogram_add_rows(&source, 0, rows, count, tile, histogram);
        for (size_t lane = 0; lane < bins.lane_count; lane++)
            for (size_t i = 0; block_is_used[lane / BLOCK_LANES] && i < count; i++)
                for (size_t word = 0, row = rows[i]; word < words; word++)
                    histogram[histogram_words(lane, words) + by_row[row * GROUP_LANES + lane] * words + word] -=
                        pairs[row * words + word];
        for (size_t i = 0; i < MOST_WORDS; i++)
            expect(histogram[i] == 0, "trial %zu differs at word %zu", trial, i);
    }
    release(tile);
    release(list);
    release(histogram);
    release(pairs);
    release(by_row);
}

static void a_bin_is_the_count_of_cuts_that_its_value_reaches(void **state) {
    fixture *test = *state;
    uint32_t *scratch = allocate(&test->ctx, CUT_SAMPLE_ROWS, 2 * sizeof(uint32_t));
    expect_ok(test, scratch);
    for (size_t levels = 1; levels < 400; levels += 1 + levels / 20) {
        float values[ROWS];
        uint8_t found[ROWS];
        for (size_t row = 0; row < ROWS; row++)
            values[row] = levels % 2 && row % 7 == 3 ? NAN : (float)draw_below(test, levels) - 9;
        binned_feature binned = {.lane_count = 1};
        bins_choose(&binned, values, ROWS, MOST_BINS, scratch);
        bins_find(&binned, values, ROWS, false, found);
        for (size_t row = 0; row < ROWS; row++) {
            size_t bin = 0;
            while (bin < binned.bin_count && (isnan(values[row]) || values[row] >= binned.cuts[bin]))
                bin++;
            assert_int_equal(found[row], bin);
        }
    }
    release(scratch);
}

static void exponentials_have_the_same_bits_in_vectors(void **state) {
    fixture *test = *state;
    float powers[1003], values[COUNT_OF(powers)];
    for (size_t i = 0; i < COUNT_OF(powers); i++)
        values[i] = powers[i] = (float)(200 * draw_unit(test) - 100);
    exponentiate(values, COUNT_OF(values));
    for (size_t i = 0; i < COUNT_OF(powers); i++)
        expect(values[i] == (float)exponential(powers[i]), "e^%a came out as %a", powers[i], values[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        UNIT_TEST(ceilings_are_above_scores_and_usually_close),
        UNIT_TEST(ceilings_allow_for_the_error_of_sketches),
        UNIT_TEST(sketched_trees_are_the_exact_ones),
        UNIT_TEST(histograms_are_the_sums_of_their_rows),
        UNIT_TEST(a_bin_is_the_count_of_cuts_that_its_value_reaches),
        UNIT_TEST(exponentials_have_the_same_bits_in_vectors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
