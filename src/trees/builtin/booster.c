/* The built-in engine as a learner: boosting, round by round. */
#include "base/memory.h"
#include "model/baselines.h"
#include "model/metrics.h"
#include "trees/builtin/grower.h"
#include "trees/builtin/losses.h"
#include "trees/forest_average.h"
#include "trees/packed_forest.h"
#include "trees/parameters.h"
#include "trees/target_scale.h"
#include "trees/tree_model.h"
#include "trees/trees.h"

enum { CHUNK_ROWS = 2048 };

typedef struct booster {
    paged_forest trees;
    packed_forest *packed; /* if it was loaded */

    /* The rest is held only while training. */
    const dataset *train, *valid;
    const metric *metric;
    float positive_weight;
    binned_data bins;
    bool borrows_bins;
    gradients gradients;
    grower grower;
    float *margins, *predictions; /* [training then validation rows, outputs] */
    double *offsets;              /* [outputs]: starting margins, which the first trees' leaves carry */
} booster;

/* The metric that early stopping follows, or NULL if eval_metric names one that only the XGBoost library has. */
static const metric *choose_metric(const settings *settings, task_spec task) {
    const char *name = setting_text(settings, SET_EVAL_METRIC);
    if (!name)
        return metric_default(task);
    const metric *named = metric_named(text_equal(name, "mlogloss") ? "logloss" : name);
    return named && named->stops_early && metric_applies(named, task, false) ? named : NULL;
}

bool builtin_lacks(const settings *settings, const dataset_shape *shape, phrase *what) {
    const char *objective = xgboost_objective(settings, shape);
    size_t depth = setting_size(settings, SET_MAX_DEPTH);
    *what = (phrase){{0}};
    for (size_t i = 0; i < settings->other_count; i++)
        if (xgboost_passes_on(settings->others[i]))
            *what = format_phrase("%s=%s", settings->others[i]->name, settings->others[i]->value);
    if (!text_equal(objective, objective_of_shape(shape)->xgboost_name))
        *what = format_phrase("objective=%s", objective);
    if (!choose_metric(settings, task_of_shape(shape)))
        *what = format_phrase("eval_metric=%s", setting_text(settings, SET_EVAL_METRIC));
    if (depth == 0 || depth > DEEPEST_TREE)
        *what = format_phrase("max_depth=%zu", depth);
    if (setting_size(settings, SET_MAX_BIN) > MOST_BINS)
        *what = format_phrase("max_bin above %d", MOST_BINS);
    return what->text[0] != '\0';
}

static tree_settings read_tree_settings(const settings *settings, const dataset_shape *shape) {
    const double most_weight = fmax(1, setting_number(settings, SET_SCALE_POS_WEIGHT));
    const double random_cut_share =
        setting_on(settings, SET_EXTRA_TREES) ? 1 : setting_number(settings, SET_EXTRA_TREES_SHARE);
    return (tree_settings){.max_depth = setting_size(settings, SET_MAX_DEPTH),
                           .max_cat_to_onehot = setting_size(settings, SET_MAX_CAT_TO_ONEHOT),
                           .max_cat_threshold = setting_size(settings, SET_MAX_CAT_THRESHOLD),
                           .learning_rate = setting_number(settings, SET_LEARNING_RATE),
                           .min_child_weight = setting_number(settings, SET_MIN_CHILD_WEIGHT),
                           .lambda = setting_number(settings, SET_REG_LAMBDA),
                           .alpha = setting_number(settings, SET_REG_ALPHA),
                           .gamma = setting_number(settings, SET_GAMMA),
                           .row_share = setting_number(settings, SET_SUBSAMPLE),
                           .feature_shares = {setting_number(settings, SET_COLSAMPLE_BYTREE),
                                              setting_number(settings, SET_COLSAMPLE_BYLEVEL),
                                              setting_number(settings, SET_COLSAMPLE_BYNODE)},
                           .seed = setting_size(settings, SET_RANDOM_STATE),
                           .cat_smooth = setting_number(settings, SET_CAT_SMOOTH),
                           .random_cut_share = random_cut_share,
                           .screened = is_small_table(shape),
                           .most_hessian = shape->weighted ? 0 : objective_of_shape(shape)->most_hessian * most_weight};
}

/* The most that the finished trees take in memory, however many rounds there turn out to be. Bags hold a page of their
 * average too. */
static size_t held_tree_bytes(const job_size *size, const tree_settings *options, size_t bags) {
    const size_t nodes = most_nodes(size->shape.rows, options);
    const forest largest = {
        .tree_count = 1, .node_count = nodes, .category_word_count = nodes / 2 * most_category_words(&size->shape)};
    const size_t trees = size->stops_early ? SIZE_MAX : size->rounds * output_width(&size->shape);
    return paged_forest_bytes(&largest, trees) + (bags > 1 ? paged_forest_bytes(&largest, SIZE_MAX) : 0);
}

static size_t margin_bytes(const job_size *size) {
    const size_t copies = objective_of_shape(&size->shape)->identity_link ? 1 : 2;
    return copies * (size->shape.rows + size->valid_rows) * output_width(&size->shape) * sizeof(float);
}

/* A fit bins its rows, then grows trees, and then predicts and is saved. Each step frees the last one's memory, but
 * for the bins and the trees. */
static bool builtin_needs(context *ctx, const settings *settings, const job_size *size, learner_needs *out) {
    (void)ctx;
    const dataset_shape *shape = &size->shape;
    const tree_settings options = read_tree_settings(settings, shape);
    const size_t tree_bytes = held_tree_bytes(size, &options, setting_size(settings, SET_BAGS));
    const size_t training_bytes = bins_bytes(shape, size->valid_rows) + gradients_bytes(shape, shape->rows) +
                                  grower_shared_bytes(shape, shape->rows + size->valid_rows, &options) +
                                  margin_bytes(size);
    const size_t finished_bytes = tree_bytes + 2 * (size_t)TEXT_PIECE_BYTES;
    const size_t freed_bytes = (training_bytes - size_min(training_bytes, finished_bytes)) / size_max(1, size->threads);
    const size_t predicting_bytes = forest_predict_thread_bytes(shape);
    const size_t thread_bytes =
        size_max(grower_thread_bytes(shape, &options, size->threads), bins_thread_bytes(shape, size->valid_rows));
    *out = (learner_needs){
        .engine = builtin_learner.engine,
        .engine_reason = format_phrase("XGBoost's hist algorithm, %s", is_small_table(shape)
                                                                           ? "on sorted features, as the rows are few"
                                                                           : "with the same model at any thread count"),
        .widest_kernels = "avx2",
        .shares_threads = !is_small_table(shape),
        .yields_threads = !is_small_table(shape),
        .shared_bytes = tree_bytes + size_max(training_bytes, finished_bytes),
        .thread_bytes = size_max(thread_bytes, predicting_bytes - size_min(predicting_bytes, freed_bytes))};
    return true;
}

static size_t all_rows(const booster *booster) {
    return booster->bins.rows + booster->bins.valid_rows;
}

static void predict_chunk(void *argument, size_t chunk, size_t worker) {
    (void)worker;
    const booster *booster = argument;
    range rows = range_chunk(all_rows(booster), CHUNK_ROWS, chunk);
    size_t first = rows.begin * output_width(&booster->trees.page.shape);
    margins_to_predictions(&booster->trees.page.shape, booster->margins + first, rows.end - rows.begin,
                           booster->predictions + first);
}

static void refresh_predictions(context *ctx, booster *booster) {
    if (booster->predictions != booster->margins)
        pool_run(ctx->pool, divide_up(all_rows(booster), CHUNK_ROWS), predict_chunk, booster);
}

static void set_starting_margins(booster *booster) {
    const task_spec task = task_of_shape(&booster->trees.page.shape);
    baseline_fit_rows(booster->train, NULL, booster->offsets);
    booster->trees.page.base_score = objective_default(task)->start(task, booster->positive_weight, booster->offsets);
    const float base = forest_base_margin(&booster->trees.page);
    for (size_t i = 0; i < task.output_width; i++)
        for (size_t row = 0; row < all_rows(booster); row++)
            booster->margins[row * task.output_width + i] = base + (float)booster->offsets[i];
}

typedef struct shared_bins {
    binned_data bins;
    size_t max_bin;
} shared_bins;

static void free_shared_bins(void *prepared) {
    if (prepared)
        bins_free(&((shared_bins *)prepared)->bins);
    release(prepared);
}

static void *share_bins(context *ctx, const settings *settings, const dataset *train, const dataset *valid) {
    shared_bins *shared = allocate(ctx, 1, sizeof *shared);
    if (shared && bins_make(ctx, train, valid, shared->max_bin = setting_size(settings, SET_MAX_BIN), &shared->bins))
        return shared;
    free_shared_bins(shared);
    return NULL;
}

static bool take_bins(context *ctx, const fit_request *request, booster *booster) {
    const shared_bins *shared = request->prepared;
    const size_t max_bin = setting_size(request->settings, SET_MAX_BIN);
    booster->borrows_bins = shared && shared->max_bin == max_bin;
    if (shared && booster->borrows_bins)
        booster->bins = shared->bins;
    return booster->borrows_bins || bins_make(ctx, request->train, request->valid, max_bin, &booster->bins);
}

static void drop_training_state(booster *booster) {
    grower_free(&booster->grower);
    gradients_free(&booster->gradients);
    if (!booster->borrows_bins)
        bins_free(&booster->bins);
    if (booster->predictions != booster->margins)
        release(booster->predictions);
    release(booster->margins);
    release(booster->offsets);
    *booster = (struct booster){.trees = booster->trees};
}

static void builtin_free(void *model) {
    booster *booster = model;
    if (!booster)
        return;
    packed_forest_free(booster->packed);
    drop_training_state(booster);
    paged_forest_free(&booster->trees);
    release(booster);
}

static bool allocate_training_state(context *ctx, const fit_request *request, booster *booster) {
    const dataset_shape *shape = &request->train->shape;
    tree_settings options = read_tree_settings(request->settings, shape);
    options.avx2 = text_equal(request->plan->kernels, "avx2");
    options.target_exponent = target_exponent(request->train);
    const size_t outputs = output_width(shape);
    TRY(take_bins(ctx, request, booster));
    TRY(gradients_new(ctx, shape, &booster->bins.share, &booster->gradients));
    TRY(grower_new(ctx, shape, &booster->bins, &options, &booster->grower));
    TRY(resize(ctx, &booster->offsets, outputs, sizeof(double)));
    TRY(resize(ctx, &booster->margins, all_rows(booster) * outputs, sizeof(float)));
    if (!objective_of_shape(shape)->identity_link)
        return resize(ctx, &booster->predictions, all_rows(booster) * outputs, sizeof(float));
    booster->predictions = booster->margins;
    return true;
}

static void *builtin_start(context *ctx, const fit_request *request) {
    booster *booster = allocate(ctx, 1, sizeof *booster);
    if (!booster)
        return NULL;
    const dataset_shape *shape = &request->train->shape;
    *booster = (struct booster){.trees = paged_forest_new(shape, setting_text(request->settings, SET_OUT)),
                                .train = request->train,
                                .valid = request->valid,
                                .metric = choose_metric(request->settings, task_of_shape(shape)),
                                .positive_weight = (float)setting_number(request->settings, SET_SCALE_POS_WEIGHT)};
    if (!allocate_training_state(ctx, request, booster)) {
        builtin_free(booster);
        return NULL;
    }
    set_starting_margins(booster);
    refresh_predictions(ctx, booster);
    return booster;
}

static bool builtin_advance(context *ctx, void *model, double *part) {
    *part = 0;
    booster *booster = model;
    size_t outputs = output_width(&booster->trees.page.shape);
    for (size_t output = 0; output < outputs; output++) {
        if (!gradients_update(ctx, &booster->gradients, booster->train, booster->predictions, output,
                              booster->positive_weight))
            return false;
        size_t index = booster->trees.tree_count;
        grower_grow(&booster->grower, ctx->pool, &booster->gradients, index);
        grower_apply(&booster->grower, ctx->pool, booster->margins + output, outputs);
        if (!grower_emit(ctx, &booster->grower, output, index < outputs ? (float)booster->offsets[output] : 0,
                         &booster->trees.page))
            return false;
        TRY(paged_forest_added(ctx, &booster->trees));
    }
    refresh_predictions(ctx, booster);
    return true;
}

typedef struct held_predictions {
    const float *first;
    size_t outputs;
} held_predictions;

static const float *held_stripe(const void *user, size_t own, size_t worker) {
    (void)worker;
    const held_predictions *held = user;
    return held->first + own * STRIPE_ROWS * held->outputs;
}

static bool builtin_measure(context *ctx, void *model, bool on_validation, measurement *out) {
    const booster *booster = model;
    const size_t outputs = output_width(&booster->train->shape);
    const held_predictions held = {.first = booster->predictions + (on_validation ? booster->bins.rows * outputs : 0),
                                   .outputs = outputs};
    const loss_request request = {.metric = booster->metric,
                                  .positive_weight = booster->positive_weight,
                                  .truth = on_validation ? booster->valid : booster->train,
                                  .share = &booster->bins.share,
                                  .predictions = held_stripe,
                                  .user = &held};
    return loss_measure(ctx, &request, out);
}

/* Each round is a function of the margins and its number, so those and the trees are all of the state. */
static bool builtin_transfer(context *ctx, void *model, state_stream *stream) {
    booster *booster = model;
    const size_t cells = all_rows(booster) * output_width(&booster->trees.page.shape);
    TRY(paged_forest_transfer(ctx, &booster->trees, stream));
    TRY(transfer_block(stream, booster->margins, cells * sizeof(float)));
    if (!stream->writing)
        refresh_predictions(ctx, booster);
    return true;
}

static bool builtin_finish(context *ctx, void *model, size_t rounds) {
    booster *booster = model;
    drop_training_state(booster);
    return paged_forest_finish(ctx, &booster->trees, rounds * output_width(&booster->trees.page.shape));
}

static bool builtin_predict(context *ctx, void *model, const dataset *rows, float *out) {
    return paged_forest_predict(ctx, &((booster *)model)->trees, rows, out);
}

static const packed_forest *builtin_packed(const void *model) {
    return ((const booster *)model)->packed;
}

static bool builtin_importance(context *ctx, void *model, double *gains) {
    return paged_forest_add_gains(ctx, &((booster *)model)->trees, gains);
}

static bool builtin_copy_trees(context *ctx, void *model, tree_model *out) {
    return tree_model_copy(ctx, &((booster *)model)->trees.page, out);
}

static bool builtin_save(context *ctx, void *model, buffer *out) {
    return paged_forest_write_json(ctx, &((booster *)model)->trees, out);
}

static bool builtin_save_compact(context *ctx, void *model, buffer *out) {
    return paged_forest_write_compact(ctx, &((booster *)model)->trees, out);
}

static void *builtin_load(context *ctx, slice bytes, const dataset_shape *shape, const device_options *where) {
    (void)where;
    booster *booster = allocate(ctx, 1, sizeof *booster);
    if (booster && paged_forest_read(ctx, bytes, shape, &booster->trees))
        booster->packed = packed_forest_of_builtin(ctx, &booster->trees.page);
    if (booster && booster->packed)
        return booster;
    builtin_free(booster);
    return NULL;
}

static bool add_to_average(context *ctx, void *average, void *model, double weight) {
    return forest_average_add(ctx, average, &((booster *)model)->trees, weight);
}

static const averager builtin_averager = {
    .start = forest_average_start, .add = add_to_average, .learner = FOREST_AVERAGE_LEARNER("builtin")};

const learner builtin_learner = {.engine = "builtin",
                                 .model_file = "model.json",
                                 .prepare = share_bins,
                                 .free_prepared = free_shared_bins,
                                 .needs = builtin_needs,
                                 .start = builtin_start,
                                 .advance = builtin_advance,
                                 .measure = builtin_measure,
                                 .transfer = builtin_transfer,
                                 .finish = builtin_finish,
                                 .predict = builtin_predict,
                                 .packed = builtin_packed,
                                 .importance = builtin_importance,
                                 .copy_trees = builtin_copy_trees,
                                 .save = builtin_save,
                                 .save_compact = builtin_save_compact,
                                 .load = builtin_load,
                                 .free = builtin_free,
                                 .averager = &builtin_averager};
