/* Nets as a learner, whose rounds are epochs. */
#include "nets/nets.h"

#include "base/memory.h"
#include "nets/designs.h"
#include "nets/sketch.h"
#include "nets/trainer.h"
#include "nets/work.h"
#include "plan/resume.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Left alone, an MLP gets 100 epochs, or on a small table as many as make 3,000 steps. The others' epochs cost far
 * more. */
enum {
    USUAL_EPOCHS = 100,
    FEWEST_STEPS = 3000,
    MOST_EPOCHS = 1000,
    LEAST_PATIENCE = 4,
    USUAL_SAMPLE_EPOCHS = 25,
    FEWEST_SAMPLE_STEPS = 700,
    USUAL_TUNING_EPOCHS = 5,
    FEWEST_TUNING_STEPS = 150
};

/* A table of many categorical columns has long lists: two programs, and one list as it is lowered. */
enum { OP_LISTS = 3 };

typedef struct net_model {
    net weights;
    trainer training; /* until it is finished */
} net_model;

/* Sets the size of one row's arena and of its largest tensor, with recomputation or without. */
static bool size_row(context *ctx, const graph *layers, const recipe *recipe, const job_size *size, bool recompute,
                     learner_needs *out) {
    const lowering one_row = {.purpose = TO_ACCUMULATE,
                              .micro_batch = 1,
                              .recompute = recompute,
                              .loss = recipe->loss,
                              .storage = storage_of(size->arithmetic),
                              .card = size->card};
    op_list list = {0};
    size_t floats = 0;
    const bool ok = graph_lower(ctx, layers, &one_row, &list, &floats);
    out->batches.row_bytes[recompute] = floats * sizeof(float);
    out->row_cells[recompute] = ok ? gpu_largest_arena_cells(&list) : 0;
    if (!recompute)
        out->shared_bytes += OP_LISTS * list.count * sizeof(op);
    release(list.ops);
    return ok;
}

/* What no micro-batch would let a GPU index; or empty. */
static phrase find_too_large(const settings *settings, const graph *layers, const learner_needs *needs) {
    const phrase limit =
        format_phrase("cells, and a GPU indexes at most %s; try narrower layers", format_count(GPU_MOST_CELLS).text);
    for (const parameter *each = layers->parameters; each < layers->parameters + layers->parameter_count; each++)
        if (each->at.length > GPU_MOST_CELLS)
            return format_phrase("the parameter %s has %s %s, or --device cpu", each->name,
                                 format_count(each->at.length).text, limit.text);
    const size_t row_cells = size_min(needs->row_cells[0], needs->row_cells[1]);
    if (row_cells > GPU_MOST_CELLS)
        return format_phrase("one row of --model %s needs a tensor of %s %s, a smaller %s, or --device cpu",
                             setting_text(settings, SET_MODEL), format_count(row_cells).text, limit.text,
                             net_input(settings) == INPUT_IMAGES ? "image_size" : "window");
    return (phrase){{0}};
}

static void add_gpu_needs(const job_size *size, const graph *layers, const recipe *recipe, learner_needs *out) {
    const dataset_shape *shape = &size->shape;
    const size_t weights = layers->floats[SLOT_WEIGHTS], moments = weights * size_max(1, recipe->update.count);
    const size_t rows = shape->rows + size->valid_rows, feeds = size->valid_rows ? 2 : 1;
    out->device_bytes = (weights + moments + layers->floats[SLOT_CONSTANTS]) * sizeof(float) +
                        gpu_own_bytes(size->card, size->arithmetic, weights) + feeds * gpu_feed_bytes(shape->sample);
    out->largest_bytes = size_max(moments, gradient_floats(layers)) * sizeof(float);
    out->data_bytes = (rows * (shape->width + 1 + shape->weighted) + shape->rows) * sizeof(float) +
                      gpu_samples_bytes(shape->sample, rows);
    out->sending_bytes = gpu_sending_bytes(shape->sample, rows);
    if (shape->sample.positions)
        out->staged_row_bytes = gpu_staging_bytes(1, shape->width, shape->sample);
    else
        out->staging_bytes = gpu_staging_bytes(out->batches.batch_size, shape->width, shape->sample);
}

static bool net_needs(context *ctx, const settings *settings, const job_size *size, learner_needs *out) {
    recipe recipe = {0};
    graph layers = {0};
    *out =
        (learner_needs){.engine = "builtin_net",
                        .widest_kernels = "avx512",
                        .runs_ops = true,
                        .batches.batch_size = size_min(net_batch_size(settings, size->table_rows), size->shape.rows)};
    bool ok = net_sketch(ctx, settings, size, &recipe, &layers);
    if (ok)
        recipe_mention_unused(ctx, settings, &recipe);
    ok = ok && size_row(ctx, &layers, &recipe, size, false, out) && size_row(ctx, &layers, &recipe, size, true, out);
    size_t weight_bytes = layers.floats[SLOT_WEIGHTS] * sizeof(float), weights = 0;
    for (size_t i = 0; i < layers.parameter_count; i++)
        weights += layers.parameters[i].at.slot == SLOT_WEIGHTS ? layers.parameters[i].at.length : 0;
    out->shared_bytes += layers.parameter_count * sizeof(parameter) + layers.floats[SLOT_CONSTANTS] * sizeof(float);
    out->shared_bytes +=
        weight_bytes * (1 + size_max(1, recipe.update.count) + size->stops_early + 2 * (size_t)size->shares_steps) +
        size->shape.rows * sizeof(uint32_t);
    out->batches.lane_bytes = gradient_floats(&layers) * sizeof(float);
    out->batches.weight_uses = size_max(1, (size_t)graph_work(&layers) / size_max(1, weights));
    for (size_t i = 0; i < layers.node_count; i++)
        out->batches.walks = out->batches.walks || layers.nodes[i].kind == NODE_LSTM;
    if (ok)
        row_window_add_needs(size, out);
    if (ok && size->card) {
        add_gpu_needs(size, &layers, &recipe, out);
        ok = net_least_predicting_bytes(ctx, &layers, &size->shape, size->card, &out->predicting_bytes);
        out->gpu_problem = find_too_large(settings, &layers, out);
    }
    out->engine_reason = format_phrase("%s of %s, with %s, trained by %s on %s", design_noun(settings),
                                       format_counted(weights, "weight").text, design_sizes(settings).text,
                                       setting_text(settings, SET_OPTIMIZER), ok ? recipe.loss_name : "");
    graph_free(&layers);
    return ok;
}

static void net_model_free(void *state) {
    net_model *model = state;
    if (!model)
        return;
    trainer_free(&model->training);
    net_free(&model->weights);
    release(model);
}

static void *net_start(context *ctx, const fit_request *request) {
    net_model *model = allocate(ctx, 1, sizeof *model);
    if (model && trainer_new(ctx, request, &model->weights, &model->training))
        return model;
    net_model_free(model);
    return NULL;
}

static bool net_advance(context *ctx, void *state, double *part) {
    (void)ctx;
    trainer *training = &((net_model *)state)->training;
    TRY(trainer_advance(training));
    *part = (double)(training->step % training->epoch_steps) / (double)training->epoch_steps;
    return true;
}

/* For the training rows it is the mean over the last epoch's steps. Regression losses go back to the target's units. */
static bool net_measure(context *ctx, void *state, bool on_validation_set, measurement *out) {
    (void)ctx;
    net_model *model = state;
    const op *loss = &model->training.recipe.loss;
    *out = (measurement){.value = model->training.last_loss};
    if (on_validation_set && !trainer_measure(&model->training, &out->value))
        return false;
    double scale = model->weights.values[SLOT_CONSTANTS][model->weights.layers.target.offset + 1];
    if (loss->loss == LOSS_MSE || loss->loss == LOSS_MAE || loss->loss == LOSS_QUANTILE)
        out->value = scale * (loss->loss == LOSS_MSE ? sqrt(out->value) : out->value);
    bool plain_entropy = loss->loss == LOSS_CROSS_ENTROPY && loss->rate == 0;
    snprintf(out->metric, sizeof out->metric, "%s",
             loss->loss == LOSS_MSE ? "rmse"
             : plain_entropy        ? "logloss"
                                    : model->training.recipe.loss_name);
    return true;
}

static bool net_keep(context *ctx, void *state) {
    (void)ctx;
    net_model *model = state;
    TRY(trainer_fetch(&model->training));
    memcpy(model->training.best_weights, model->weights.values[SLOT_WEIGHTS],
           model->weights.layers.floats[SLOT_WEIGHTS] * sizeof(float));
    return true;
}

static bool net_transfer(context *ctx, void *state, state_stream *stream) {
    trainer *training = &((net_model *)state)->training;
    if (!stream->writing)
        plan_compare_blas(ctx, training->plan);
    return trainer_transfer(training, stream);
}

static bool net_finish(context *ctx, void *state, size_t rounds) {
    (void)rounds;
    net_model *model = state;
    TRY(trainer_check_overflows(&model->training, true));
    if (model->training.counts.skipped_steps > 0)
        notice(ctx, "%s overflowed in fp16 and had no effect; the loss scale is now %g",
               format_counted(model->training.counts.skipped_steps, "step").text, model->training.counts.loss_scale);

    const float *best = model->training.best_weights;
    if (best)
        memcpy(model->weights.values[SLOT_WEIGHTS], best, model->weights.layers.floats[SLOT_WEIGHTS] * sizeof(float));
    bool ok = best || trainer_fetch(&model->training);
    trainer_free(&model->training);
    return ok;
}

static bool net_model_predict(context *ctx, void *state, const dataset *rows, float *out) {
    return net_predict(ctx, &((net_model *)state)->weights, rows, out);
}

static bool net_save(context *ctx, void *state, buffer *out) {
    (void)ctx;
    return net_write(&((net_model *)state)->weights, out);
}

static void *net_load(context *ctx, slice bytes, const dataset_shape *shape, const device_options *where) {
    net_model *model = allocate(ctx, 1, sizeof *model);
    if (model && net_read(ctx, bytes, shape, where, &model->weights))
        return model;
    net_model_free(model);
    return NULL;
}

static job_work predicting_work(const void *state, size_t rows, size_t threads) {
    return net_predicting_work(&((const net_model *)state)->weights, rows, threads);
}

static bool net_predict_on(context *ctx, const void *state, const device_options *device, const dataset *rows,
                           float *out) {
    net placed = ((const net_model *)state)->weights;
    placed.where = *device;
    return net_predict(ctx, &placed, rows, out);
}

static bool net_assist(context *ctx, void *state, size_t step) {
    (void)ctx;
    return trainer_assist(&((net_model *)state)->training, step);
}

static const learner net_learner = {.engine = "builtin_net",
                                    .model_file = "model.safetensors",
                                    .reads_deferred = true,
                                    .needs = net_needs,
                                    .start = net_start,
                                    .advance = net_advance,
                                    .measure = net_measure,
                                    .keep = net_keep,
                                    .transfer = net_transfer,
                                    .finish = net_finish,
                                    .predict = net_model_predict,
                                    .save = net_save,
                                    .load = net_load,
                                    .free = net_model_free,
                                    .predicting_work = predicting_work,
                                    .predict_on = net_predict_on,
                                    .assist = net_assist};

static const learner *choose_engine(context *ctx, const settings *settings, const job_size *size, phrase *reason) {
    (void)ctx, (void)settings, (void)size, (void)reason;
    return &net_learner;
}

static task_choice implied_task(const settings *settings) {
    const char *loss = setting_text(settings, SET_LOSS);
    return is_one_of(loss, "mse|mae|huber|quantile") ? TASK_REGRESSION
           : is_one_of(loss, "cross_entropy|focal")  ? TASK_CLASSIFICATION
                                                     : TASK_AUTO;
}

/* A net standardises its target. */
static bool allows_negative_target(const settings *settings) {
    (void)settings;
    return true;
}

static round_defaults default_rounds(const settings *settings, size_t rows) {
    const bool plain = net_input(settings) == INPUT_ROWS, tunes = design_fine_tunes(settings);
    const size_t usual = plain ? USUAL_EPOCHS : tunes ? USUAL_TUNING_EPOCHS : USUAL_SAMPLE_EPOCHS;
    const size_t steps = plain ? FEWEST_STEPS : tunes ? FEWEST_TUNING_STEPS : FEWEST_SAMPLE_STEPS;
    const size_t epoch_steps = size_max(1, divide_up(rows, size_max(1, net_batch_size(settings, rows))));
    const size_t epochs = size_min(MOST_EPOCHS, size_max(usual, steps / epoch_steps));
    return (round_defaults){
        .most_rounds = epochs, .fixed_rounds = epochs, .patience = size_max(LEAST_PATIENCE, epochs / 5)};
}

static bool add_defaults(context *ctx, const settings *settings, task_spec task, size_t rows, json_t *values) {
    TRY(recipe_add_defaults(ctx, settings, task, values));
    TRY(design_add_defaults(ctx, settings, values));
    return json_put(ctx, values, setting_table[SET_BATCH_SIZE].name, json_from_size(net_batch_size(settings, rows)));
}

static const search_dimension default_space[] = {
    {.name = "learning_rate", .low = 2e-4, .high = 2e-2, .logarithmic = true},
    {.name = "weight_decay", .low = 1e-4, .high = 0.3, .logarithmic = true},
    {.name = "dropout", .low = 0, .high = 0.3},
    {.models = "mlp", .name = "hidden", .choices = "64,32|128,64|256,128|256,128,64|512,256"},
    {.models = "mlp", .name = "layer_norm", .choices = "false|true"},
    {.models = "lstm|transformer", .name = "hidden", .choices = "32|64|128"},
    {.models = "lstm|transformer", .name = "layers", .low = 1, .high = 3, .whole = true},
    {.models = "cnn", .name = "channels", .choices = "8,16,32|16,32,64|16,32,64,128|32,64,128"},
    {0}};

static const learner *const engines[] = {&net_learner, NULL};

const model_family net_family = {.models = "mlp|lstm|transformer|cnn",
                                 .engines = engines,
                                 .choose = choose_engine,
                                 .work = net_training_work,
                                 .round_noun = "epoch",
                                 .rounds_setting = SET_EPOCHS,
                                 .patience_setting = SET_PATIENCE,
                                 .default_rounds = default_rounds,
                                 .has_batches = true,
                                 .has_precisions = true,
                                 .can_warm_start = true,
                                 .input = net_input,
                                 .implied_task = implied_task,
                                 .allows_negative_target = allows_negative_target,
                                 .add_defaults = add_defaults,
                                 .search_space = default_space,
                                 .memory_advice = "narrower layers (hidden), an optimizer with less state (sgd, lion)"};
