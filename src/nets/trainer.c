#include "nets/trainer.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "nets/backbone/backbone.h"
#include "nets/designs.h"
#include "nets/scaling.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Rows times weights between the CPU's looks at the clock and the stop flag. */
static const size_t WORK_A_TURN = (size_t)1 << 27;

/* A gradient starts near 1 / the batch size, and fp16 holds from 6e-5 to 65,504 in full. */
enum { FIRST_LOSS_SCALE = 4096 };

static size_t moment_floats(const trainer *trainer) {
    return weight_floats(trainer) * size_max(1, trainer->recipe.update.count);
}

static void bind_rows(trainer *trainer, const net_session *session, bindings *buffers, const dataset *rows) {
    const bool is_valid = trainer->valid && rows == trainer->valid;
    const size_t held_rows = trainer->window.rows ? trainer->window.rows : rows->shape.rows;
    sample_feed *feed = &trainer->feeds[is_valid];
    *feed = feed_of(rows, (range){0, rows->shape.rows},
                    trainer->model->values[SLOT_CONSTANTS] + trainer->model->layers.sample_table.offset);
    net_session_mirror(session, buffers, SLOT_SAMPLES, rows->samples ? feed : NULL, 0);
    net_session_mirror(session, buffers, SLOT_FEATURES, trainer->window.features[is_valid],
                       held_rows * rows->shape.width);
    net_session_mirror(session, buffers, SLOT_LABELS, rows->labels, rows->shape.rows);
    net_session_mirror(session, buffers, SLOT_ROW_WEIGHTS, rows->weights, rows->shape.rows);
    if (rows == trainer->train)
        net_session_mirror(session, buffers, SLOT_ORDER, trainer->order, rows->shape.rows);
}

static device_program *compile_step(const trainer *trainer, const net_session *session, const op *update) {
    op_list list = {0};
    bool lowered = succeeded(session->ctx) && graph_lower_step(session->ctx, &trainer->model->layers, update,
                                                               trainer->arithmetic == PRECISION_FP16, &list);
    device_program *program = lowered ? session->backend->compile(session->on, &list) : NULL;
    release(list.ops);
    return program;
}

/* Opens a device with all that accumulating needs but the rows. Collecting leaves the lanes' sum in the first. */
static bool open_share(context *ctx, trainer *trainer, const plan *plan, device_program **measure, replica *out) {
    net_session *session = &out->session;
    device_options options = plan_device_options(plan);
    options.weight_count = weight_floats(trainer);
    options.feature_count = trainer->train->shape.width;
    options.window_rows = trainer->window.rows;
    options.sample = trainer->train->shape.sample;
    net_session_open(ctx, trainer->model, &options, session);
    size_t row_floats = 0;
    lowering lowering = {.purpose = TO_ACCUMULATE,
                         .micro_batch = plan->split.micro_batch,
                         .recompute = plan->split.recompute,
                         .loss = trainer->recipe.loss,
                         .storage = storage_of(trainer->arithmetic),
                         .card = plan->on_gpu ? &plan->card : NULL};
    out->accumulate = net_session_compile(session, trainer->model, &lowering, &row_floats);
    lowering.purpose = TO_MEASURE;
    lowering.recompute = false;
    if (measure)
        *measure = net_session_compile(session, trainer->model, &lowering, &row_floats);
    if (trainer->sums)
        out->collect = compile_step(trainer, session, plan->on_gpu ? NULL : &(op){.update.kind = OPTIMISER_NONE});
    TRY(succeeded(ctx));
    session->buffers.at[SLOT_GRADIENTS] =
        session->backend->buffer_new(session->on, gradient_floats(&trainer->model->layers) * sizeof(float), true);
    session->buffers.at[SLOT_ARENA] =
        session->backend->buffer_new(session->on, row_floats * lowering.micro_batch * sizeof(float), true);
    return succeeded(ctx);
}

static bool place_on_devices(context *ctx, trainer *trainer, const plan *plan) {
    net_session *session = &trainer->session;
    replica first = {0};
    if (trainer->peers || plan->gpu_count > 1) {
        trainer->sums = allocate(ctx, weight_floats(trainer) + 2, sizeof(float));
        trainer->part = allocate(ctx, weight_floats(trainer), sizeof(float));
    }
    open_share(ctx, trainer, plan, &trainer->measure, &first);
    *session = first.session;
    trainer->accumulate = first.accumulate;
    trainer->collect = first.collect;
    trainer->update = compile_step(trainer, session, &trainer->recipe.update);
    trainer->total = compile_step(trainer, session, NULL);
    net_session_mirror(session, &session->buffers, SLOT_MOMENTS, trainer->moments, moment_floats(trainer));
    trainer->valid_buffers = session->buffers;
    if (trainer->valid)
        bind_rows(trainer, session, &trainer->valid_buffers, trainer->valid);
    bind_rows(trainer, session, &session->buffers, trainer->train);
    while (succeeded(ctx) && trainer->replica_count + 1 < plan->gpu_count) {
        replica *next = &trainer->replicas[trainer->replica_count++];
        const struct plan there = plan_on_one(plan, trainer->replica_count);
        open_share(ctx, trainer, &there, NULL, next);
        bind_rows(trainer, &next->session, &next->session.buffers, trainer->train);
    }
    return succeeded(ctx);
}

static bool start_from_earlier(context *ctx, const recipe *recipe, slice earlier, net *model) {
    size_t leading_floats;
    TRY(net_adopt(ctx, model, earlier, &leading_floats));
    model->layers.frozen_floats = recipe->freezes ? model->layers.body_floats : 0;
    return leading_floats >= model->layers.frozen_floats ||
           fail(
               ctx, SNUG_BAD_INPUT,
               "freeze needs every layer before the head from --init-from; give that run's sizes, or leave freeze off");
}

static bool make_model(context *ctx, const fit_request *request, const recipe *recipe, net *model) {
    const dataset *train = request->train;
    const graph *layers = &model->layers;
    TRY(design_layers(ctx, request->settings, request->backbone, &model->design));
    if (request->columns_alone)
        design_keep_head(&model->design);
    size_t flag_count;
    TRY(count_features_with_missing(ctx, train, &flag_count));
    TRY(net_build(ctx, model, &train->shape, flag_count));
    graph_initialise(layers, recipe->seed, model->values[SLOT_WEIGHTS]);
    TRY(fit_scaling(ctx, layers, train, model->values[SLOT_CONSTANTS]));
    if (train->samples && design_fine_tunes(request->settings))
        TRY(backbone_load(ctx, request->backbone, layers, model->values));
    else if (train->samples)
        TRY(fit_sample_scaling(ctx, train, model->values[SLOT_CONSTANTS] + layers->sample_table.offset));
    return !request->earlier_model.bytes || start_from_earlier(ctx, recipe, request->earlier_model, model);
}

bool trainer_new(context *ctx, const fit_request *request, net *model, trainer *out) {
    const dataset *train = request->train;
    *out = (struct trainer){.model = model,
                            .plan = request->plan,
                            .train = train,
                            .valid = request->valid,
                            .batch_size = request->plan->learner.batches.batch_size,
                            .counts.loss_scale = FIRST_LOSS_SCALE,
                            .arithmetic = request->plan->arithmetic,
                            .ordered_epoch = SIZE_MAX,
                            .peers = request->peers};
    model->where = plan_device_options(request->plan);
    out->epoch_steps = divide_up(train->shape.rows, out->batch_size);
    out->planned_steps = out->epoch_steps * request->planned_rounds;
    TRY(recipe_read(ctx, request->settings, &train->shape, &out->recipe));
    TRY(make_model(ctx, request, &out->recipe, model));
    TRY(row_window_open(ctx, request, &out->window));
    out->moments = allocate(ctx, moment_floats(out), sizeof(float));
    out->best_weights = request->stops_early ? allocate(ctx, weight_floats(out), sizeof(float)) : NULL;
    out->order = allocate(ctx, train->shape.rows, sizeof(uint32_t));
    bool ok = succeeded(ctx) && place_on_devices(ctx, out, request->plan);
    model->where.budget_bytes = plan_gpu_bytes(request->plan); /* so that predicting stays inside the plan */
    return ok;
}

void trainer_free(trainer *trainer) {
    device_program *programs[] = {trainer->accumulate, trainer->update, trainer->measure, trainer->total,
                                  trainer->collect};
    for (size_t i = 0; trainer->session.backend && i < COUNT_OF(programs); i++)
        trainer->session.backend->program_free(programs[i]);
    net_session_unbind(&trainer->session, &trainer->valid_buffers, SLOT_FEATURES);
    net_session_close(&trainer->session);
    for (replica *each = trainer->replicas; each < trainer->replicas + trainer->replica_count; each++) {
        each->session.backend->program_free(each->accumulate);
        each->session.backend->program_free(each->collect);
        net_session_close(&each->session);
    }
    release(trainer->sums);
    release(trainer->part);
    release(trainer->moments);
    release(trainer->best_weights);
    release(trainer->order);
    row_window_free(&trainer->window);
    *trainer = (struct trainer){0};
}

static bool upload(const trainer *trainer, buffer_slot slot, const void *from, size_t bytes) {
    return trainer->session.backend->upload(trainer->session.on, trainer->session.buffers.at[slot], 0, from, bytes);
}

static bool tally(const trainer *trainer, device_tally *counts, bool putting) {
    return trainer->session.backend->tally(trainer->session.on, counts, putting);
}

static double total_weight(const dataset *rows, const uint32_t *order, range some) {
    double total = rows->weights ? 0 : (double)(some.end - some.begin);
    for (size_t i = some.begin; rows->weights && i < some.end; i++)
        total += rows->weights[order ? order[i] : i];
    return total;
}

static bool take_step(trainer *trainer) {
    range rows = range_chunk(trainer->train->shape.rows, trainer->batch_size, trainer->step % trainer->epoch_steps);
    step_control control = {
        .step = trainer->step + 1,
        .dropout_stream = random_stream(trainer->recipe.seed, RANDOM_DROPOUT, trainer->step),
        .learning_rate = (float)recipe_learning_rate(&trainer->recipe, trainer->step, trainer->planned_steps),
        .inverse_weight = (float)fmin(1 / total_weight(trainer->train, trainer->order, rows), FLT_MAX)};
    for (size_t i = 0; i < 2; i++)
        control.inverse_corrections[i] =
            (float)(1 / (1 - pow(trainer->recipe.update.update.betas[i], (double)control.step)));
    TRY(row_window_seek_train(trainer->session.ctx, &trainer->window, rows.begin));
    trainer->step++;
    if (trainer->sums)
        return trainer_share_step(trainer, rows, &control);
    return trainer->session.backend->run(trainer->session.on, trainer->accumulate, trainer->update,
                                         &trainer->session.buffers, rows, &control);
}

static bool fail_diverged(const trainer *trainer) {
    return fail(trainer->session.ctx, SNUG_FAILED,
                "training diverged by step %zu, so nothing was saved from it; lower learning_rate, or set clip_norm",
                trainer->step);
}

bool trainer_check_overflows(const trainer *trainer, bool finished) {
    const device_tally *counts = &trainer->counts;
    const bool is_stuck = counts->skipped_in_a_row >= GPU_MOST_SKIPS;
    const bool skipped_most = finished && 2 * (size_t)counts->skipped_steps > trainer->step;
    if (trainer->arithmetic != PRECISION_FP16 || !(is_stuck || skipped_most))
        return true;
    const size_t steps_since = is_stuck ? counts->skipped_in_a_row - GPU_MOST_SKIPS : 0;
    return fail_blaming(trainer->session.ctx, CAUSE_PRECISION, SNUG_FAILED,
                        "fp16 still overflowed at step %zu, however far the loss scale was lowered",
                        trainer->step - steps_since);
}

/* A device that trains alone is waited for at each epoch's end, before the order changes again. One that shares steps
 * may not be. */
static bool send_order(const trainer *trainer, const net_session *session) {
    device_buffer *order = session->buffers.at[SLOT_ORDER], *samples = session->buffers.at[SLOT_SAMPLES];
    const size_t bytes = trainer->train->shape.rows * sizeof(uint32_t);
    if (!trainer->model->where.link)
        return session->backend->upload(session->on, order, 0, trainer->order, bytes);
    if (samples && trainer->recipe.augments)
        TRY(gpu_send_variations(session->on, samples));
    TRY(gpu_send(session->on, order, trainer->order, bytes));
    return !trainer->sums || session->backend->tally(session->on, &(device_tally){0}, false);
}

static bool order_epoch(trainer *trainer) {
    const size_t epoch = trainer->step / trainer->epoch_steps;
    if (trainer->ordered_epoch == epoch)
        return true;
    TRY(row_window_shuffle(trainer->session.ctx, &trainer->window,
                           random_stream(trainer->recipe.seed, RANDOM_BATCHES, epoch), trainer->order));
    trainer->ordered_epoch = epoch;
    trainer->feeds[0].variations =
        trainer->recipe.augments ? random_stream(trainer->recipe.seed, RANDOM_AUGMENT, epoch) : 0;
    TRY(send_order(trainer, &trainer->session));
    for (const replica *each = trainer->replicas; each < trainer->replicas + trainer->replica_count; each++)
        TRY(send_order(trainer, &each->session));
    return true;
}

bool trainer_assist(trainer *trainer, size_t step) {
    trainer->step = step;
    TRY(order_epoch(trainer));
    return take_step(trainer);
}

/* Steps that are shared through the host wait anyway. Taking them singly adds the others' losses in a fixed order. */
static size_t steps_in_turn(const trainer *trainer) {
    const gpu_link *link = trainer->model->where.link;
    if (link)
        return trainer_shares_through_host(trainer) ? 1 : pace_steps(&trainer->turns);
    const size_t row_work = (weight_floats(trainer) + (size_t)graph_work(&trainer->model->layers)) / 2;
    return size_max(1, WORK_A_TURN / (row_work * size_max(trainer->batch_size, 16)));
}

/* Takes the steps up to `end`, and waits for their counts. */
static bool take_turn(trainer *trainer, size_t end) {
    if (!trainer->device_has_counts)
        TRY(tally(trainer, &trainer->counts, true));
    while (trainer->step < end)
        TRY(take_step(trainer));
    trainer->device_has_counts = trainer->model->where.link && !trainer_shares_through_host(trainer);
    return tally(trainer, &trainer->counts, false);
}

bool trainer_advance(trainer *trainer) {
    const size_t first = trainer->step, epoch_end = (first / trainer->epoch_steps + 1) * trainer->epoch_steps;
    TRY(order_epoch(trainer));
    const double start_seconds = clock_seconds();
    TRY(take_turn(trainer, size_min(first + steps_in_turn(trainer), epoch_end)));
    pace_note(&trainer->turns, trainer->step - first, trainer->step == epoch_end, clock_seconds() - start_seconds);
    TRY(trainer_check_overflows(trainer, false));
    trainer->counts.loss_sum += trainer->others_loss;
    trainer->others_loss = 0;
    if (!isfinite(trainer->counts.loss_sum))
        return fail_diverged(trainer);
    if (trainer->step == epoch_end) {
        trainer->last_loss =
            trainer->counts.loss_sum / total_weight(trainer->train, NULL, (range){0, trainer->train->shape.rows});
        trainer->counts.loss_sum = 0;
        trainer->device_has_counts = false;
    }
    return true;
}

/* In chunks that are the same with a window and without, so that the sum is. */
static bool add_validation_losses(trainer *trainer) {
    const net_session *session = &trainer->session;
    const dataset_shape *shape = &trainer->valid->shape;
    const size_t chunk_rows = trainer->valid->samples ? shape->rows : measured_rows(shape, trainer->batch_size);
    for (size_t chunk = 0; chunk < divide_up(shape->rows, chunk_rows); chunk++) {
        const range rows = range_chunk(shape->rows, chunk_rows, chunk);
        row_window_seek_valid(session->ctx, &trainer->window, rows);
        TRY(session->backend->run(session->on, trainer->measure, trainer->total, &trainer->valid_buffers, rows, NULL));
    }
    return true;
}

bool trainer_measure(trainer *trainer, double *loss) {
    const range rows = {0, trainer->valid->shape.rows};
    device_tally counts = {.loss_scale = 1};
    trainer->device_has_counts = false;
    TRY(tally(trainer, &counts, true));
    TRY(add_validation_losses(trainer));
    TRY(tally(trainer, &counts, false));
    *loss = counts.loss_sum / total_weight(trainer->valid, NULL, rows);
    if (trainer->arithmetic == PRECISION_FP16 && !isfinite(*loss))
        return fail_blaming(trainer->session.ctx, CAUSE_PRECISION, SNUG_FAILED,
                            "fp16 overflowed on the validation set, at step %zu", trainer->step);
    return true;
}

static bool download(const trainer *trainer, void *to, buffer_slot slot, size_t bytes) {
    return trainer->session.backend->download(trainer->session.on, to, trainer->session.buffers.at[slot], 0, bytes);
}

bool trainer_fetch(trainer *trainer) {
    TRY(download(trainer, trainer->model->values[SLOT_WEIGHTS], SLOT_WEIGHTS, weight_floats(trainer) * sizeof(float)));
    return net_is_finite(trainer->model) || fail_diverged(trainer);
}

bool trainer_transfer(trainer *trainer, state_stream *stream) {
    float *weights = trainer->model->values[SLOT_WEIGHTS];
    size_t weight_bytes = weight_floats(trainer) * sizeof(float), moment_bytes = moment_floats(trainer) * sizeof(float);
    if (stream->writing) {
        TRY(trainer_fetch(trainer));
        TRY(download(trainer, trainer->moments, SLOT_MOMENTS, moment_bytes));
    }
    TRY(transfer_size(stream, &trainer->step));
    TRY(transfer_block(stream, &trainer->counts, sizeof trainer->counts));
    TRY(transfer_bytes(stream, &trainer->last_loss, sizeof(double)));
    TRY(transfer_block(stream, weights, weight_bytes));
    TRY(transfer_block(stream, trainer->moments, moment_bytes));
    TRY(transfer_block(stream, trainer->best_weights, trainer->best_weights ? weight_bytes : 0));
    if (stream->writing)
        return true;
    TRY(upload(trainer, SLOT_WEIGHTS, weights, weight_bytes));
    return upload(trainer, SLOT_MOMENTS, trainer->moments, moment_bytes);
}
