/* The built-in engine: against itself under other plans, and against the XGBoost library. */
#include "tree_data.h"

#include "model/metrics.h"
#include "trees/builtin/cuts.h"
#include "trees/builtin/grower.h"
#include "trees/forest_compact.h"
#include "trees/paged_forest.h"
#include "trees/trees.h"
#include "trees/xgboost_api.h"

#include <float.h>

typedef struct recipe {
    const learner *engine;
    const char *settings; /* KEY=VALUE, parted by spaces */
    size_t rounds;
    bool portable;
    const dataset *valid;
    double *valid_score;
    bool as_on_gpu; /* the library gets what it would on a GPU, but runs on the CPU */
} recipe;

static void *train(fixture *test, const dataset *rows, recipe how) {
    context *ctx = &test->ctx;
    settings settings = settings_from(test, how.settings);
    plan plan = {.device = {"cpu"},
                 .on_gpu = how.as_on_gpu,
                 .kernels = !how.portable && is_one_of("avx2", machine_capture().features.text) ? "avx2" : "portable"};
    void *model = how.engine->start(ctx, &(fit_request){&settings, &plan, rows, how.valid});
    expect_ok(test, model);
    for (size_t round = 0; round < how.rounds; round++)
        expect_ok(test, how.engine->advance(ctx, model, &(double){0}));
    measurement score;
    if (how.valid) {
        expect_ok(test, how.engine->measure(ctx, model, true, &score));
        *how.valid_score = score.value;
    }
    expect_ok(test, how.engine->finish(ctx, model, how.rounds));
    settings_free(&settings);
    return model;
}

static buffer trained_text(fixture *test, const dataset *rows, recipe how) {
    void *model = train(test, rows, how);
    buffer text = {.ctx = &test->ctx};
    expect_ok(test, how.engine->save(&test->ctx, model, &text));
    how.engine->free(model);
    return text;
}

/* Frees the model. */
static float *predictions_of(fixture *test, const learner *engine, void *model, const dataset *rows) {
    float *values = allocate(&test->ctx, rows->shape.rows * output_width(&rows->shape), sizeof(float));
    expect_ok(test, model && values && engine->predict(&test->ctx, model, rows, values));
    engine->free(model);
    return values;
}

/* Frees both. */
static size_t count_differences(float *a, float *b, const dataset *rows, double tolerance) {
    size_t differing = 0;
    for (size_t i = 0; i < rows->shape.rows * output_width(&rows->shape); i++)
        differing += fabsf(a[i] - b[i]) <= tolerance ? 0 : 1;
    release(a);
    release(b);
    return differing;
}

static void need_xgboost(fixture *test) {
    xgboost_api api;
    if (!xgboost_load(&test->ctx, &api))
        skip_without_engine(test);
}

static void model_is_the_same_under_any_threads_and_kernels(void **state) {
    fixture *test = *state;
    static const char *const settings_tried[] = {
        "max_depth=6", "max_depth=11 reg_alpha=0.3 min_child_weight=0",
        "subsample=0.6 colsample_bytree=0.8 colsample_bylevel=0.8 colsample_bynode=0.7"};
    for (size_t trial = 0; trial < 8; trial++) {
        made_data data;
        make_data(test, draw_shape(test, trial, trial % 2 ? 400 : 9000, MOST_WIDTH), 100000, &data);
        recipe how = {&builtin_learner, settings_tried[trial % 3], 3};
        use_threads(test, 1);
        buffer first = trained_text(test, &data.rows, how);
        for (size_t threads = 2; threads <= 8; threads += 3) {
            use_threads(test, threads);
            how.portable = threads == 5;
            buffer other = trained_text(test, &data.rows, how);
            expect(text_equal(first.bytes, other.bytes), "trial %zu differs on %zu threads", trial, threads);
            buffer_free(&other);
        }
        buffer_free(&first);
        dataset_free(&data.rows);
    }
}

/* Training routes validation rows by their bins, and a saved model routes them by their values. */
static void validation_score_is_that_of_the_saved_model(void **state) {
    fixture *test = *state;
    use_threads(test, 2);
    for (size_t trial = 0; trial < 12; trial++) {
        made_data data, valid;
        make_data(test, draw_shape(test, trial, 600, 12), 5000, &data);
        make_data(test, data.rows.shape, 7000, &valid);
        for (size_t row = 0; row < 100; row++)
            valid.rows.features[row * valid.rows.shape.width] = (float[]){NAN, 1e30F, -1e30F}[row % 3];
        double measured;
        buffer text = trained_text(
            test, &data.rows, (recipe){&builtin_learner, "subsample=0.8 eta=0.3", 8, false, &valid.rows, &measured});
        float *values =
            predictions_of(test, &builtin_learner,
                           builtin_learner.load(&test->ctx, buffer_slice(&text), &data.rows.shape, NULL), &valid.rows);
        const metric_input scored = {.truth = &valid.rows, .predictions = values};
        assert_true(measured ==
                    metric_named(valid.rows.shape.class_count ? "logloss" : "rmse")->score(&test->ctx, &scored));
        release(values);
        buffer_free(&text);
        dataset_free(&data.rows);
        dataset_free(&valid.rows);
    }
}

static void xgboost_loads_the_model_and_predicts_the_same(void **state) {
    fixture *test = *state;
    need_xgboost(test);
    for (size_t trial = 0; trial < 12; trial++) {
        made_data data, fresh;
        make_data(test, draw_shape(test, trial, 800, 20), 5000, &data);
        make_data(test, data.rows.shape, 7000, &fresh);
        buffer text = trained_text(test, &data.rows, (recipe){&builtin_learner, "eta=0.3 subsample=0.7", 10});
        float *values[2];
        for (size_t i = 0; i < 2; i++) {
            const learner *engine = i ? &xgboost_learner : &builtin_learner;
            values[i] = predictions_of(
                test, engine, engine->load(&test->ctx, buffer_slice(&text), &data.rows.shape, NULL), &fresh.rows);
        }
        assert_int_equal(count_differences(values[0], values[1], &fresh.rows, data.rows.shape.class_count ? 1e-6 : 0),
                         0);
        buffer_free(&text);
        dataset_free(&data.rows);
        dataset_free(&fresh.rows);
    }
}

/* With few distinct values the cuts are the same, and so are the trees but for a near tie, of which these seeds have
 * none. */
static void trees_are_xgboosts_own(void **state) {
    fixture *test = *state;
    need_xgboost(test);
    static const char *const settings_tried[] = {
        "eta=0.3 max_depth=4", "eta=0.5 max_depth=3 reg_alpha=1.5 reg_lambda=7 gamma=2",
        "eta=0.3 max_depth=5 min_child_weight=12 max_cat_threshold=5",
        "eta=0.2 max_depth=3 max_cat_to_onehot=20 reg_lambda=0", "eta=1 max_depth=1"};

    for (size_t trial = 0; trial < 60; trial++) {
        made_data data;
        make_data(test, draw_shape(test, trial, 700, 9), 60, &data);
        float *values[2];
        for (size_t i = 0; i < 2; i++) {
            recipe how = {i ? &xgboost_learner : &builtin_learner, settings_tried[trial % 5], 4};
            values[i] = predictions_of(test, how.engine, train(test, &data.rows, how), &data.rows);
        }
        size_t differing = count_differences(values[0], values[1], &data.rows, 1e-4);
        expect(differing == 0, "trial %zu: %zu predictions differ", trial, differing);
        dataset_free(&data.rows);
    }
}

static void sampling_takes_its_share(void **state) {
    fixture *test = *state;
    made_data data;
    make_data(test, (dataset_shape){4000, 20}, 50, &data);
    buffer text = trained_text(test, &data.rows, (recipe){&builtin_learner, "subsample=0.25 colsample_bytree=0.2", 30});
    forest model;
    expect_ok(test, forest_read_json(&test->ctx, buffer_slice(&text), &data.rows.shape, true, &model));
    uint32_t ever_used = 0;
    for (const tree *each = model.trees; each < model.trees + model.tree_count; each++) {
        uint32_t used = 0;
        for (const tree_node *node = model.nodes + each->first_node;
             node < model.nodes + each->first_node + each->node_count; node++)
            used |= is_leaf(node) ? 0 : 1U << node->feature;
        assert_in_range(__builtin_popcount(used), 1, 4);
        assert_in_range(model.nodes[each->first_node].hessian, 880, 1120);
        ever_used |= used;
    }
    assert_in_range(__builtin_popcount(ever_used), 18, 20);
    forest_free(&model);
    buffer_free(&text);
    dataset_free(&data.rows);
}

static void cuts_are_exact_or_even(void **state) {
    fixture *test = *state;
    enum { ROWS = 100000 };
    float cuts[256], *values = allocate(&test->ctx, ROWS, sizeof(float));
    uint32_t *scratch = allocate(&test->ctx, CUT_SAMPLE_ROWS, 2 * sizeof(uint32_t));
    expect_ok(test, values && scratch);
    assert_int_equal(cuts_choose((float[]){8, -1, NAN, 4, 2, 4}, 6, 256, scratch, cuts), 4);
    assert_memory_equal(cuts, ((float[]){2, 4, 8, FLT_MAX}), 4 * sizeof(float));
    /* Half the rows share one value, and a tenth are missing. The rest should still fill the other bins evenly. */
    for (size_t row = 0; row < ROWS; row++)
        values[row] = row % 2 ? 0.5F : row % 10 == 0 ? NAN : (float)draw_unit(test);
    size_t count = cuts_choose(values, ROWS, 100, scratch, cuts);
    assert_in_range(count, 98, 100);
    for (size_t i = 1; i + 1 < count; i++)
        assert_true(cuts[i] > cuts[i - 1] && cuts[i] - cuts[i - 1] < 0.02);
    release(values);
    release(scratch);
}

static void every_float_survives_the_model_file(void **state) {
    fixture *test = *state;
    forest written = {.shape = {.width = 1, .category_counts = (uint32_t[]){0}}}, read;
    for (size_t i = 0; i < 20000; i++) {
        uint32_t bits = (uint32_t)draw_bits(test);
        float value;
        memcpy(&value, &bits, sizeof value);
        value = i < 70 ? (float)pow(10, (double)i - 35) : isfinite(value) ? value : FLT_MAX;
        *forest_add_tree(&test->ctx, &written, 1, 0) = (tree_node){.value = value, .category_word = NO_CATEGORIES};
    }
    buffer text = {.ctx = &test->ctx};
    expect_ok(test, forest_write_page(&written, 0, written.tree_count, &text) &&
                        forest_read_json(&test->ctx, buffer_slice(&text), &written.shape, true, &read));
    for (size_t i = 0; i < written.node_count; i++)
        expect(read.nodes[i].value == written.nodes[i].value, "%a came back as %a", written.nodes[i].value,
               read.nodes[i].value);
    forest_free(&written);
    forest_free(&read);
    buffer_free(&text);
}

/* Under the sanitisers, this shows that whatever passes the checks is safe to follow. */
static void a_garbled_model_is_refused_or_harmless(void **state) {
    fixture *test = *state;
    made_data data;
    make_data(test, (dataset_shape){400, 6, NULL, 3}, 20, &data);
    buffer text = trained_text(test, &data.rows, (recipe){&builtin_learner, "max_depth=3", 1});
    size_t refused = 0;
    for (size_t trial = 0; trial < 4000; trial++) {
        size_t at = draw_below(test, text.length);
        char original = text.bytes[at];
        text.bytes[at] = "0123456789-,]\""[draw_below(test, 15)];
        void *model = builtin_learner.load(&test->ctx, buffer_slice(&text), &data.rows.shape, NULL);
        refused += !model;
        if (model)
            release(predictions_of(test, &builtin_learner, model, &data.rows));
        else
            expect_failure(test, SNUG_BAD_INPUT, "");
        text.bytes[at] = original;
    }
    assert_in_range(refused, 1500, 3900);
    buffer_free(&text);
    dataset_free(&data.rows);
}

/* A few rounds straight on the grower, whose settings can force either way of finding splits. */
static buffer grown_text(fixture *test, const dataset *rows, const tree_settings *options, size_t max_bin) {
    context *ctx = &test->ctx;
    binned_data bins;
    gradients gradients;
    grower growing;
    forest model = {rows->shape, 0.5F};
    float margins[SMALL_TABLE_ROWS] = {0}, predictions[SMALL_TABLE_ROWS];
    expect_ok(test, bins_make(ctx, rows, NULL, max_bin, &bins) &&
                        gradients_new(ctx, &rows->shape, &bins.share, &gradients) &&
                        grower_new(ctx, &rows->shape, &bins, options, &growing));
    for (size_t round = 0; round < 8; round++) {
        margins_to_predictions(&rows->shape, margins, rows->shape.rows, predictions);
        const gradient_request request = {.train = rows, .predictions = predictions, .positive_weight = 1};
        expect_ok(test, gradients_update(ctx, ctx->pool, &gradients, &request));
        grower_grow(&growing, NULL, &gradients, round);
        grower_apply(&growing, NULL, margins, 1);
        expect_ok(test, grower_emit(ctx, &growing, 0, 0, &model));
    }
    buffer text = {.ctx = ctx};
    expect_ok(test, forest_write_page(&model, 0, model.tree_count, &text));
    grower_free(&growing);
    gradients_free(&gradients);
    bins_free(&bins);
    forest_free(&model);
    return text;
}

static double draw_one_of(fixture *test, double a, double b, double c) {
    return (double[]){a, b, c}[draw_below(test, 3)];
}

static void screened_trees_are_those_of_histograms(void **state) {
    fixture *test = *state;
    for (size_t trial = 0; trial < 300; trial++) {
        made_data data;
        dataset_shape shape = {trial % 10 ? 2 + draw_below(test, 90) : SMALL_TABLE_ROWS, 1 + draw_below(test, 30), NULL,
                               trial % 4 == 1 ? 2 : 0, trial % 3 == 2};
        make_data(test, shape, trial % 2 ? 5 : 100000, &data);
        const float scale = (float)draw_one_of(test, 1, 0.01, 1e12);
        for (size_t row = 0; row < shape.rows; row++) {
            data.rows.labels[row] *= shape.class_count ? 1 : scale;
            if (shape.weighted && trial % 2)
                data.rows.weights[row] *= (float)pow(10, 12 * draw_unit(test) - 6);
        }
        tree_settings options = {.max_depth = 1 + draw_below(test, 8),
                                 .max_cat_to_onehot = 4,
                                 .max_cat_threshold = 64,
                                 .learning_rate = 0.6,
                                 .min_child_weight = draw_one_of(test, 0, 1, 5),
                                 .lambda = draw_one_of(test, 0, 1, 30),
                                 .alpha = draw_one_of(test, 0, 0, 0.4),
                                 .gamma = draw_one_of(test, 0, 0, 0.1),
                                 .cat_smooth = draw_one_of(test, 0, 0, 5),
                                 .random_cut_share = draw_one_of(test, 0, 0, 0.5),
                                 .row_share = draw_one_of(test, 1, 1, 0.7),
                                 .feature_shares = {draw_one_of(test, 1, 1, 0.7), 1, draw_one_of(test, 1, 1, 0.7)},
                                 .seed = trial};
        size_t max_bin = trial % 7 ? 256 : 16;
        buffer counted = grown_text(test, &data.rows, &options, max_bin);
        options.screened = true;
        for (size_t wide = 0; wide <= is_one_of("fma", machine_capture().features.text); wide++) {
            options.avx2 = wide && is_one_of("avx2", machine_capture().features.text);
            buffer screened = grown_text(test, &data.rows, &options, max_bin);
            expect(text_equal(counted.bytes, screened.bytes), "trial %zu differs with kernels %zu", trial, wide);
            buffer_free(&screened);
        }
        buffer_free(&counted);
        dataset_free(&data.rows);
    }
}

/* Two features that part a node's rows alike are a tie, but it cannot show in the training rows' predictions. */
static void small_tables_get_xgboosts_training_predictions(void **state) {
    fixture *test = *state;
    need_xgboost(test);
    for (size_t trial = 0; trial < 20; trial++) {
        made_data data;
        make_data(test, (dataset_shape){12 + draw_below(test, 70), 2 + trial % 2 * 6}, 100000, &data);
        float *values[2];
        for (size_t i = 0; i < 2; i++) {
            recipe how = {i ? &xgboost_learner : &builtin_learner, "min_child_weight=5", 30};
            values[i] = predictions_of(test, how.engine, train(test, &data.rows, how), &data.rows);
        }
        expect(count_differences(values[0], values[1], &data.rows, 1e-5) == 0, "trial %zu differs", trial);
        dataset_free(&data.rows);
    }
}

/* The last settings need the values, and so get them even on a GPU. */
static void xgboost_learns_the_same_from_bins(void **state) {
    static const char *const settings_tried[] = {"max_bin=256", "max_bin=16", "booster=dart", "tree_method=approx"};
    fixture *test = *state;
    need_xgboost(test);
    for (size_t trial = 0; trial < COUNT_OF(settings_tried); trial++) {
        const dataset_shape shape = {.rows = 600, .width = 9, .class_count = trial % 2 * 3, .weighted = trial == 0};
        made_data data, valid;
        make_data(test, shape, 100, &data);
        make_data(test, shape, 100, &valid);
        double scores[2];
        float *values[2];
        for (size_t i = 0; i < 2; i++) {
            const recipe how = {&xgboost_learner,     settings_tried[trial],     4,
                                .valid = &valid.rows, .valid_score = &scores[i], .as_on_gpu = i == 1};
            values[i] = predictions_of(test, how.engine, train(test, &data.rows, how), &valid.rows);
        }
        expect(count_differences(values[0], values[1], &valid.rows, 1e-6) == 0, "trial %zu differs", trial);
        expect(fabs(scores[0] - scores[1]) < 1e-6, "trial %zu scores %g, not %g", trial, scores[1], scores[0]);
        dataset_free(&data.rows);
        dataset_free(&valid.rows);
    }
}

/* Deep trees fill a page in a few rounds. A loaded model is held whole. */
static void a_spilled_model_is_the_whole_one(void **state) {
    fixture *test = *state;
    context *ctx = &test->ctx;
    for (size_t trial = 0; trial < 4; trial++) {
        made_data data;
        make_data(test, draw_shape(test, trial, 1500, 10), 5000, &data);
        const recipe how = {&builtin_learner, "max_depth=20 min_child_weight=0 reg_lambda=0",
                            40 / output_width(&data.rows.shape)};
        void *spilled = train(test, &data.rows, how);
        buffer text = {.ctx = ctx}, again = {.ctx = ctx};
        forest whole;
        double gains[2][MOST_WIDTH] = {{0}};
        expect_ok(test,
                  builtin_learner.save(ctx, spilled, &text) && builtin_learner.importance(ctx, spilled, gains[0]));
        expect_ok(test, forest_read_json(ctx, buffer_slice(&text), &data.rows.shape, true, &whole));
        assert_true(forest_bytes(&whole) > 2 * (size_t)FOREST_PAGE_BYTES);
        expect_ok(test, forest_write_page(&whole, 0, whole.tree_count, &again));
        expect(text_equal(text.bytes, again.bytes), "trial %zu is written otherwise in pages", trial);
        forest_add_gains(&whole, gains[1]);
        assert_memory_equal(gains[0], gains[1], sizeof gains[0]);
        void *loaded = builtin_learner.load(ctx, buffer_slice(&text), &data.rows.shape, NULL);
        assert_int_equal(count_differences(predictions_of(test, &builtin_learner, spilled, &data.rows),
                                           predictions_of(test, &builtin_learner, loaded, &data.rows), &data.rows, 0),
                         0);
        forest_free(&whole);
        buffer_free(&text);
        buffer_free(&again);
        dataset_free(&data.rows);
    }
}

/* The first two trials' trees fill several pages. */
static void a_compact_model_is_the_whole_one_but_for_its_gains(void **state) {
    fixture *test = *state;
    context *ctx = &test->ctx;
    for (size_t trial = 0; trial < 8; trial++) {
        made_data data;
        make_data(test, draw_shape(test, trial, trial < 2 ? 1000 : 100, 10), 5000, &data);
        const dataset_shape *shape = &data.rows.shape;
        void *model =
            train(test, &data.rows, (recipe){&builtin_learner, "max_depth=20 min_child_weight=0 reg_lambda=0", 12});
        buffer text = {.ctx = ctx}, compact = {.ctx = ctx};
        forest whole, restored;
        expect_ok(test, builtin_learner.save(ctx, model, &text) && builtin_learner.save_compact(ctx, model, &compact));
        expect_ok(test, forest_read_json(ctx, buffer_slice(&text), shape, true, &whole));
        expect_ok(test, forest_read_compact(ctx, buffer_slice(&compact), shape, &restored));
        assert_int_equal(restored.tree_count, whole.tree_count);
        size_t most_bytes = 32;
        for (size_t i = 0; i < whole.tree_count; i++) {
            assert_memory_equal(&restored.trees[i], &whole.trees[i], sizeof(tree));
            const float hessian = whole.nodes[whole.trees[i].first_node].hessian;
            assert_true(fabsf(restored.nodes[whole.trees[i].first_node].hessian - hessian) <= 1e-4F * hessian);
            most_bytes += compact_tree_bytes(shape, whole.trees[i].node_count);
        }
        assert_in_range(compact.length, 1, most_bytes);
        void *loaded = builtin_learner.load(ctx, buffer_slice(&compact), shape, NULL);
        assert_int_equal(count_differences(predictions_of(test, &builtin_learner, model, &data.rows),
                                           predictions_of(test, &builtin_learner, loaded, &data.rows), &data.rows, 0),
                         0);
        forest_free(&whole);
        forest_free(&restored);
        buffer_free(&text);
        buffer_free(&compact);
        dataset_free(&data.rows);
    }
}

static void a_cut_or_garbled_compact_model_is_refused_or_harmless(void **state) {
    fixture *test = *state;
    made_data data;
    make_data(test, (dataset_shape){100, 6, NULL, 3}, 20, &data);
    void *whole = train(test, &data.rows, (recipe){&builtin_learner, "max_depth=3", 1});
    buffer compact = {.ctx = &test->ctx};
    expect_ok(test, builtin_learner.save_compact(&test->ctx, whole, &compact));
    builtin_learner.free(whole);
    for (size_t at = 0; at < compact.length; at++) {
        forest cut;
        assert_false(forest_read_compact(&test->ctx, (slice){compact.bytes, at}, &data.rows.shape, &cut));
        expect_failure(test, SNUG_BAD_INPUT, "cut short");
        forest_free(&cut);
        const char original = compact.bytes[at];
        compact.bytes[at] = (char)draw_below(test, at % 2 ? 16 : 256);
        void *model = builtin_learner.load(&test->ctx, buffer_slice(&compact), &data.rows.shape, NULL);
        if (model)
            release(predictions_of(test, &builtin_learner, model, &data.rows));
        else
            expect_failure(test, SNUG_BAD_INPUT, "");
        compact.bytes[at] = original;
    }
    buffer_free(&compact);
    dataset_free(&data.rows);
}

static bool discard(context *ctx, void *user, slice bytes) {
    (void)ctx, (void)user, (void)bytes;
    return true;
}

/* The slack is for the few small blocks that a plan's own reserve covers. */
static void a_fit_stays_within_its_stated_need(void **state) {
    static const char *const settings_tried[] = {"max_depth=6", "max_depth=25 min_child_weight=0 reg_lambda=0",
                                                 "max_depth=14 min_child_weight=3", "max_depth=1"};
    enum { SLACK_BYTES = 1 << 15, ROUNDS = 12 };
    fixture *test = *state;
    context *ctx = &test->ctx;
    for (size_t trial = 0; trial < 16; trial++) {
        const size_t threads = 1 + trial % 3;
        use_threads(test, threads);
        made_data data;
        make_data(test, draw_shape(test, trial, trial % 5 ? 1000 : 100, trial % 5 ? 12 : MOST_WIDTH), 5000, &data);
        float *values = allocate(ctx, data.rows.shape.rows * output_width(&data.rows.shape), sizeof(float));
        const recipe how = {&builtin_learner, settings_tried[trial / 4], ROUNDS};
        settings settings = settings_from(test, how.settings);
        const job_size size = {.shape = data.rows.shape, .rounds = ROUNDS, .threads = threads};
        learner_needs needs;
        expect_ok(test, builtin_learner.needs(ctx, &settings, &size, &needs));
        ctx->memory->limit_reason = "the stated need";
        ctx->memory->limit_bytes =
            atomic_load(&ctx->memory->used_bytes) + needs.shared_bytes + threads * needs.thread_bytes + SLACK_BYTES;
        void *model = train(test, &data.rows, how);
        buffer text = {.ctx = ctx, .sink = discard};
        expect_ok(test, builtin_learner.predict(ctx, model, &data.rows, values));
        expect_ok(test, builtin_learner.save(ctx, model, &text));
        ctx->memory->limit_bytes = 0;
        builtin_learner.free(model);
        buffer_free(&text);
        settings_free(&settings);
        release(values);
        dataset_free(&data.rows);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        UNIT_TEST(model_is_the_same_under_any_threads_and_kernels),
        UNIT_TEST(validation_score_is_that_of_the_saved_model),
        UNIT_TEST(xgboost_loads_the_model_and_predicts_the_same),
        UNIT_TEST(trees_are_xgboosts_own),
        UNIT_TEST(xgboost_learns_the_same_from_bins),
        UNIT_TEST(screened_trees_are_those_of_histograms),
        UNIT_TEST(small_tables_get_xgboosts_training_predictions),
        UNIT_TEST(a_spilled_model_is_the_whole_one),
        UNIT_TEST(a_compact_model_is_the_whole_one_but_for_its_gains),
        UNIT_TEST(a_cut_or_garbled_compact_model_is_refused_or_harmless),
        UNIT_TEST(a_fit_stays_within_its_stated_need),
        UNIT_TEST(sampling_takes_its_share),
        UNIT_TEST(cuts_are_exact_or_even),
        UNIT_TEST(every_float_survives_the_model_file),
        UNIT_TEST(a_garbled_model_is_refused_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
