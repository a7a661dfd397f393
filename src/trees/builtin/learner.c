/* The built-in engine as a learner.
 *
 * Under ranks, rank 0 is the learner that the fit sees. It names each step to the others, and then all of them take it
 * together. Only it keeps the trees. */
#include "base/memory.h"
#include "trees/builtin/booster.h"
#include "trees/builtin/needs.h"
#include "trees/builtin/options.h"
#include "trees/forest_average.h"
#include "trees/tree_model.h"
#include "trees/trees.h"

typedef enum step_kind {
    STEP_START,
    STEP_GROW,
    STEP_MEASURE,
    STEP_GATHER,
    STEP_SAVE,
    STEP_RESTORE,
    STEP_KINDS
} step_kind;

typedef struct step {
    step_kind kind;
    size_t first_tree; /* of the round to grow */
    row_set_kind set;  /* to measure, or to gather the predictions of */
    measurement *measured;
    float *gathered; /* on rank 0, as is the next */
    state_stream *stream;
} step;

static void builtin_free(void *model) {
    booster *booster = model;
    if (!booster)
        return;
    packed_forest_free(booster->packed);
    booster_end(booster);
    paged_forest_free(&booster->trees);
    release(booster);
}

static bool take_step(context *ctx, booster *booster, step step) {
    switch (step.kind) {
    case STEP_START:
        return booster_begin(ctx, booster);
    case STEP_GROW:
        return booster_grow_round(ctx, booster, step.first_tree);
    case STEP_MEASURE:
        return booster_measure(ctx, booster, step.set, step.measured);
    case STEP_GATHER:
        return booster_gather_predictions(ctx, booster, step.set, step.gathered);
    default:
        return booster_transfer_margins(ctx, booster, step.kind == STEP_SAVE, step.stream);
    }
}

static size_t number_step(step step) {
    return (step.first_tree * ROW_SETS + step.set) * STEP_KINDS + step.kind;
}

static step step_numbered(size_t number) {
    return (step){.kind = (step_kind)(number % STEP_KINDS),
                  .set = (row_set_kind)(number / STEP_KINDS % ROW_SETS),
                  .first_tree = number / STEP_KINDS / ROW_SETS};
}

/* After a failure the step is never ended, as the other ranks may still be waiting in it. */
static bool lead_step(context *ctx, booster *booster, step step) {
    const step_peers *peers = booster->request.peers;
    if (peers)
        TRY(peers->begin(ctx, peers->user, number_step(step)));
    TRY(take_step(ctx, booster, step));
    if (peers)
        peers->end(peers->user);
    return true;
}

static bool builtin_assist(context *ctx, void *model, size_t number) {
    step step = step_numbered(number);
    step.measured = &(measurement){0};
    return take_step(ctx, model, step);
}

static void *builtin_start(context *ctx, const fit_request *request) {
    booster *booster = allocate(ctx, 1, sizeof *booster);
    if (!booster)
        return NULL;
    const dataset_shape *shape = &request->train->shape;
    const step_peers *peers = request->peers;
    *booster = (struct booster){.trees = paged_forest_new(shape, setting_text(request->settings, SET_OUT)),
                                .request = *request,
                                .metric = choose_metric(request->settings, task_of_shape(shape)),
                                .positive_weight = (float)setting_number(request->settings, SET_SCALE_POS_WEIGHT)};
    booster->trees.spilled.spill_folder = setting_text(request->settings, SET_SPILL_DIR);
    if (peers)
        booster->share = (share){.rank = peers->rank,
                                 .other_ranks = peers->count - 1,
                                 .sum_words = peers->sum_words,
                                 .user = peers->user,
                                 .ctx = ctx};
    if (booster->share.rank > 0 || lead_step(ctx, booster, (step){.kind = STEP_START}))
        return booster;
    builtin_free(booster);
    return NULL;
}

static bool builtin_advance(context *ctx, void *model, double *part) {
    *part = 0;
    booster *booster = model;
    return lead_step(ctx, booster, (step){.kind = STEP_GROW, .first_tree = booster->trees.tree_count});
}

static bool builtin_measure(context *ctx, void *model, bool on_validation, measurement *out) {
    return lead_step(
        ctx, model,
        (step){.kind = STEP_MEASURE, .set = on_validation ? VALIDATION_SET : TRAINING_SET, .measured = out});
}

/* Each round is a function of the margins and its number, so those and the trees are all of the state. */
static bool builtin_transfer(context *ctx, void *model, state_stream *stream) {
    booster *booster = model;
    TRY(paged_forest_transfer(ctx, &booster->trees, stream));
    return lead_step(ctx, booster, (step){.kind = stream->writing ? STEP_SAVE : STEP_RESTORE, .stream = stream});
}

static float *take_scattered_predictions(context *ctx, booster *booster, row_set_kind set, size_t rows) {
    float *gathered = allocate(ctx, rows * outputs_of(booster), sizeof *gathered);
    if (gathered && lead_step(ctx, booster, (step){.kind = STEP_GATHER, .set = set, .gathered = gathered}))
        return gathered;
    release(gathered);
    return NULL;
}

static float *builtin_take_predictions(context *ctx, void *model, const dataset *rows) {
    booster *booster = model;
    const bool is_validation = rows == booster->request.valid;
    const row_set_kind set = is_validation ? VALIDATION_SET : TRAINING_SET;
    if (!is_validation && rows != booster->request.train)
        return NULL;
    if (booster->paged || is_shared(&booster->share))
        return take_scattered_predictions(ctx, booster, set, rows->shape.rows);
    return booster_take_predictions(ctx, booster, set, rows->shape.rows);
}

static bool builtin_finish(context *ctx, void *model, size_t rounds) {
    booster *booster = model;
    booster_end(booster);
    return paged_forest_finish(ctx, &booster->trees, rounds * outputs_of(booster));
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
    .start = forest_average_start, .add = add_to_average, .learner = FOREST_AVERAGE_LEARNER(BUILTIN_ENGINE)};

const learner builtin_learner = {.engine = BUILTIN_ENGINE,
                                 .model_file = "model.json",
                                 .reads_deferred = true,
                                 .prepare = shared_bins_new,
                                 .free_prepared = shared_bins_free,
                                 .needs = builtin_needs,
                                 .start = builtin_start,
                                 .advance = builtin_advance,
                                 .measure = builtin_measure,
                                 .transfer = builtin_transfer,
                                 .take_predictions = builtin_take_predictions,
                                 .finish = builtin_finish,
                                 .predict = builtin_predict,
                                 .packed = builtin_packed,
                                 .importance = builtin_importance,
                                 .copy_trees = builtin_copy_trees,
                                 .save = builtin_save,
                                 .save_compact = builtin_save_compact,
                                 .load = builtin_load,
                                 .free = builtin_free,
                                 .assist = builtin_assist,
                                 .averager = &builtin_averager};
