#include "trees/builtin/booster.h"

#include "base/memory.h"
#include "model/baselines.h"
#include "trees/builtin/losses.h"
#include "trees/builtin/margins.h"
#include "trees/builtin/needs.h"
#include "trees/builtin/options.h"
#include "trees/target_scale.h"

#include <string.h>

enum { CHUNK_ROWS = 2048 };

static size_t all_rows(const booster *booster) {
    return booster->bins.rows + booster->bins.valid_rows;
}

static void predict_chunk(void *argument, size_t chunk, size_t worker) {
    (void)worker;
    const booster *booster = argument;
    range rows = range_chunk(all_rows(booster), CHUNK_ROWS, chunk);
    size_t first = rows.begin * outputs_of(booster);
    margins_to_predictions(&booster->trees.page.shape, booster->margins + first, rows.end - rows.begin,
                           booster->predictions + first);
}

static bool refresh_predictions(context *ctx, booster *booster) {
    if (booster->paged)
        return paged_predict(ctx, booster->paged);
    if (booster->predictions != booster->margins)
        pool_run_affine(ctx->pool, divide_up(all_rows(booster), CHUNK_ROWS), predict_chunk, booster);
    return true;
}

static bool set_starting_margins(context *ctx, booster *booster) {
    const task_spec task = task_of_shape(&booster->trees.page.shape);
    TRY(resize(ctx, &booster->offsets, task.output_width, sizeof(double)));
    baseline_fit_rows(booster->request.train, NULL, booster->offsets);
    booster->trees.page.base_score = objective_default(task)->start(task, booster->positive_weight, booster->offsets);
    float *first = allocate(ctx, task.output_width, sizeof *first);
    TRY(first);
    for (size_t i = 0; i < task.output_width; i++)
        first[i] = forest_base_margin(&booster->trees.page) + (float)booster->offsets[i];
    for (size_t i = 0; i < task.output_width; i++)
        for (size_t row = 0; row < all_rows(booster); row++)
            booster->margins[row * task.output_width + i] = first[i];
    const bool ok = !booster->paged || paged_start_margins(ctx, booster->paged, first);
    release(first);
    return ok;
}

static bool make_bins(context *ctx, const binning_request *request, binned_data *out) {
    const dataset *train = request->sets[TRAINING_SET], *valid = request->sets[VALIDATION_SET];
    if (is_shared(&request->share) || train->shape.is_deferred || (valid && valid->shape.is_deferred))
        return bins_make_by_stripe(ctx, request, out);
    return bins_make(ctx, train, valid, request->max_bin, out);
}

typedef struct shared_bins {
    binned_data bins;
    size_t max_bin;
} shared_bins;

void shared_bins_free(void *prepared) {
    if (prepared)
        bins_free(&((shared_bins *)prepared)->bins);
    release(prepared);
}

void *shared_bins_new(context *ctx, const settings *settings, const dataset *train, const dataset *valid) {
    const binning_request request = {.sets = {train, valid}, .max_bin = setting_size(settings, SET_MAX_BIN)};
    shared_bins *shared = allocate(ctx, 1, sizeof *shared);
    if (!shared)
        return NULL;
    shared->max_bin = request.max_bin;
    if (make_bins(ctx, &request, &shared->bins))
        return shared;
    shared_bins_free(shared);
    return NULL;
}

static bool take_bins(context *ctx, const binning_request *request, booster *booster) {
    const shared_bins *shared = booster->request.prepared;
    booster->borrows_bins = shared && shared->max_bin == request->max_bin && !is_shared(&request->share);
    if (shared && booster->borrows_bins)
        booster->bins = shared->bins;
    return booster->borrows_bins || make_bins(ctx, request, &booster->bins);
}

void booster_end(booster *booster) {
    paged_grower_free(booster->paged);
    grower_free(&booster->grower);
    class_growers_free(&booster->classes);
    gradients_free(&booster->gradients);
    if (!booster->borrows_bins)
        bins_free(&booster->bins);
    if (booster->predictions != booster->margins)
        release(booster->predictions);
    release(booster->margins);
    release(booster->offsets);
    *booster = (struct booster){.trees = booster->trees, .packed = booster->packed};
}

static bool hold_rows(context *ctx, const binning_request *binning, const tree_settings *options, booster *booster) {
    const dataset_shape *shape = &booster->request.train->shape;
    TRY(take_bins(ctx, binning, booster));
    TRY(class_growers_new(ctx, shape, &booster->bins, options, builtin_growing_room_bytes(&booster->request),
                          &booster->classes));
    if (booster->classes.count == 0) {
        TRY(gradients_new(ctx, shape, &booster->share, &booster->gradients));
        TRY(grower_new(ctx, shape, &booster->bins, options, &booster->grower));
    }
    const size_t cells = all_rows(booster) * outputs_of(booster);
    TRY(resize(ctx, &booster->margins, cells, sizeof(float)));
    if (!objective_of_shape(shape)->identity_link)
        return resize(ctx, &booster->predictions, cells, sizeof(float));
    booster->predictions = booster->margins;
    return true;
}

static bool page_rows(context *ctx, const binning_request *binning, const tree_settings *options, booster *booster) {
    const fit_request *request = &booster->request;
    const page_layout layout = page_layout_for(&(paging_request){.shape = &request->train->shape,
                                                                 .valid_rows = rows_of_set(request->valid),
                                                                 .share = &booster->share,
                                                                 .options = options,
                                                                 .threads = pool_size(ctx->pool),
                                                                 .fewest_threads = pool_size(ctx->pool),
                                                                 .room_bytes = binning->room_bytes});
    const scratch_file file = {.run_folder = setting_text(request->settings, SET_OUT),
                               .spill_folder = setting_text(request->settings, SET_SPILL_DIR)};
    TRY(bins_choose_by_feature(ctx, binning, &booster->bins));
    TRY(grower_new(ctx, &request->train->shape, &booster->bins, options, &booster->grower));
    booster->paged = paged_grower_new(ctx, &booster->grower, binning, &layout, file);
    return booster->paged != NULL;
}

/* Ranks must count their nodes in one order, so if any pages its rows, all do. */
bool booster_begin(context *ctx, booster *booster) {
    const fit_request *request = &booster->request;
    size_t holds_rows = !request->plan->learner.pages_rows;
    TRY(share_least(&booster->share, &holds_rows));
    tree_settings options =
        read_tree_settings(request->settings, &request->train->shape, !holds_rows, is_shared(&booster->share));
    options.avx2 = text_equal(request->plan->kernels, "avx2");
    options.target_exponent = target_exponent(request->train);
    const binning_request binning = {.sets = {request->train, request->valid},
                                     .share = booster->share,
                                     .max_bin = setting_size(request->settings, SET_MAX_BIN),
                                     .room_bytes = builtin_room_bytes(request)};
    TRY((holds_rows ? hold_rows : page_rows)(ctx, &binning, &options, booster));
    TRY(set_starting_margins(ctx, booster));
    return refresh_predictions(ctx, booster);
}

static bool grow_tree(context *ctx, booster *booster, size_t index, size_t output) {
    if (booster->paged)
        return paged_grow(ctx, booster->paged, index, output, booster->positive_weight);
    const gradient_request request = {.train = booster->request.train,
                                      .predictions = booster->predictions,
                                      .output = output,
                                      .positive_weight = booster->positive_weight};
    TRY(gradients_update(ctx, ctx->pool, &booster->gradients, &request));
    grower_grow(&booster->grower, ctx->pool, &booster->gradients, index);
    grower_apply(&booster->grower, ctx->pool, booster->margins + output, outputs_of(booster));
    return succeeded(ctx);
}

static bool keep_tree(context *ctx, booster *booster, grower *grown, size_t output) {
    const float offset = booster->trees.tree_count < outputs_of(booster) ? (float)booster->offsets[output] : 0;
    TRY(grower_emit(ctx, grown, output, offset, &booster->trees.page));
    return paged_forest_added(ctx, &booster->trees);
}

static bool grow_classes_at_once(context *ctx, booster *booster, size_t first_tree) {
    class_growers *team = &booster->classes;
    const class_round round = {.request = {.train = booster->request.train,
                                           .predictions = booster->predictions,
                                           .positive_weight = booster->positive_weight},
                               .first_tree = first_tree,
                               .margins = booster->margins};
    for (size_t turn = 0; turn < divide_up(outputs_of(booster), team->count); turn++) {
        const range classes = range_chunk(outputs_of(booster), team->count, turn);
        TRY(class_growers_grow(ctx, team, &round, classes));
        for (size_t output = classes.begin; output < classes.end; output++)
            TRY(keep_tree(ctx, booster, &team->growers[output - classes.begin], output));
    }
    return refresh_predictions(ctx, booster);
}

bool booster_grow_round(context *ctx, booster *booster, size_t first_tree) {
    if (booster->classes.count > 0)
        return grow_classes_at_once(ctx, booster, first_tree);
    for (size_t output = 0; output < outputs_of(booster); output++) {
        TRY(grow_tree(ctx, booster, first_tree + output, output));
        if (booster->share.rank == 0)
            TRY(keep_tree(ctx, booster, &booster->grower, output));
    }
    return refresh_predictions(ctx, booster);
}

/* A way to the rows' margins and predictions, wherever those are. */
typedef struct row_access {
    const booster *booster;
    const pages *pages;  /* or NULL */
    bool of_predictions; /* and not of margins */
    row_set_kind set;    /* that is measured */
} row_access;

static row_access access_rows(context *ctx, const booster *booster, bool of_predictions) {
    return (row_access){.booster = booster,
                        .pages = booster->paged ? paged_pages(ctx, booster->paged) : NULL,
                        .of_predictions = of_predictions};
}

static size_t first_cell(const booster *booster, row_set_kind set, size_t own) {
    return ((set == VALIDATION_SET ? booster->bins.rows : 0) + own * STRIPE_ROWS) * outputs_of(booster);
}

static float *load_stripe(const row_access *access, row_set_kind set, size_t own, size_t worker) {
    const booster *booster = access->booster;
    if (!access->pages)
        return (access->of_predictions ? booster->predictions : booster->margins) + first_cell(booster, set, own);
    const page_layout *layout = &access->pages->layout;
    const page_part part = access->of_predictions ? predictions_part(layout) : PAGE_MARGINS;
    return page_load(access->pages, stripe_slice(layout, part, set, own, worker));
}

static const float *load_predictions(const void *user, size_t own, size_t worker) {
    const row_access *access = user;
    return load_stripe(access, access->set, own, worker);
}

static float *load_margins(const void *user, row_set_kind set, size_t own) {
    return load_stripe(user, set, own, 0);
}

static bool store_margins(const void *user, row_set_kind set, size_t own) {
    const pages *pages = ((const row_access *)user)->pages;
    return !pages || page_store(pages, stripe_slice(&pages->layout, PAGE_MARGINS, set, own, 0));
}

bool booster_measure(context *ctx, const booster *booster, row_set_kind set, measurement *out) {
    row_access access = access_rows(ctx, booster, true);
    access.set = set;
    const loss_request request = {.metric = booster->metric,
                                  .positive_weight = booster->positive_weight,
                                  .truth = set == VALIDATION_SET ? booster->request.valid : booster->request.train,
                                  .share = &booster->share,
                                  .predictions = load_predictions,
                                  .user = &access};
    return loss_measure(ctx, &request, out);
}

static margin_store store_of(const row_access *access) {
    const booster *booster = access->booster;
    return (margin_store){.share = &booster->share,
                          .all_rows = {booster->request.train->shape.rows, rows_of_set(booster->request.valid)},
                          .outputs = outputs_of(booster),
                          .load = load_margins,
                          .store = store_margins,
                          .user = access};
}

bool booster_gather_predictions(context *ctx, const booster *booster, row_set_kind set, float *out) {
    const row_access access = access_rows(ctx, booster, true);
    const margin_store store = store_of(&access);
    return margins_gather(ctx, &store, set, out);
}

bool booster_transfer_margins(context *ctx, booster *booster, bool saving, state_stream *stream) {
    const row_access access = access_rows(ctx, booster, false);
    const margin_store store = store_of(&access);
    TRY(margins_transfer(ctx, &store, saving, stream));
    return saving || refresh_predictions(ctx, booster);
}

float *booster_take_predictions(context *ctx, booster *booster, row_set_kind set, size_t rows) {
    float *taken = booster->predictions;
    if (booster->margins == taken)
        booster->margins = NULL;
    booster->predictions = NULL;
    const size_t cells = rows * outputs_of(booster);
    memmove(taken, taken + first_cell(booster, set, 0), cells * sizeof *taken);
    resize(ctx, &taken, cells, sizeof *taken);
    return taken;
}
