#include "nets/net.h"

#include "base/memory.h"
#include "nets/feed.h"

#include <math.h>

enum {
    CPU_PREDICTING_ROWS = 96,
    CPU_SHARING_ROWS = 6,
    CPU_PREDICTING_BYTES = 1 << 20,
    GPU_PREDICTING_BYTES = 256 << 20
};

bool net_build(context *ctx, net *model, const dataset_shape *shape, size_t flag_count) {
    model->shape = *shape;
    TRY(graph_build(ctx, &model->design, shape, flag_count, &model->layers));
    model->values[SLOT_WEIGHTS] = allocate(ctx, model->layers.floats[SLOT_WEIGHTS], sizeof(float));
    model->values[SLOT_CONSTANTS] = allocate(ctx, model->layers.floats[SLOT_CONSTANTS], sizeof(float));
    return model->values[SLOT_WEIGHTS] && model->values[SLOT_CONSTANTS];
}

void net_free(net *model) {
    graph_free(&model->layers);
    release(model->design.items);
    release(model->values[SLOT_WEIGHTS]);
    release(model->values[SLOT_CONSTANTS]);
    *model = (net){0};
}

bool net_is_finite(const net *model) {
    for (buffer_slot slot = 0; slot < SLOT_COUNT; slot++)
        for (size_t i = 0; i < model->layers.floats[slot]; i++)
            TRY(isfinite(model->values[slot][i]));
    return true;
}

void net_session_mirror(const net_session *session, bindings *buffers, buffer_slot slot, void *host, size_t floats) {
    if (host && succeeded(session->ctx))
        buffers->at[slot] = session->backend->buffer_mirror(session->on, slot, host, floats * sizeof(float));
}

bool net_session_open(context *ctx, const net *model, const device_options *options, net_session *out) {
    *out = (net_session){.ctx = ctx, .backend = backend_for(options), .on = backend_for(options)->open(ctx, options)};
    for (buffer_slot slot = 0; slot < SLOT_COUNT; slot++)
        net_session_mirror(out, &out->buffers, slot, model->values[slot], model->layers.floats[slot]);
    return succeeded(ctx);
}

void net_session_unbind(const net_session *session, bindings *buffers, buffer_slot first) {
    for (buffer_slot slot = first; session->backend && slot < SLOT_COUNT; slot++) {
        session->backend->buffer_free(buffers->at[slot]);
        buffers->at[slot] = NULL;
    }
}

void net_session_close(net_session *session) {
    net_session_unbind(session, &session->buffers, SLOT_NONE);
    if (session->backend)
        session->backend->close(session->on);
    *session = (net_session){0};
}

device_program *net_session_compile(const net_session *session, const net *model, const lowering *how,
                                    size_t *row_floats) {
    op_list list = {0};
    size_t needed = 0;
    bool lowered = succeeded(session->ctx) && graph_lower(session->ctx, &model->layers, how, &list, &needed);
    device_program *program = lowered ? session->backend->compile(session->on, &list) : NULL;
    *row_floats = size_max(*row_floats, needed);
    release(list.ops);
    return program;
}

/* A device is given a chunk of rows at a time. */
typedef struct predicting {
    device_options options;
    size_t micro_batch, chunk_rows;
} predicting;

/* A quarter of the room may hold a chunk's data, and a quarter a store of windows. Each step of a store is in many
 * windows, whereas a picture is wanted once, and so is staged. */
static void plan_predicting_on_gpu(context *ctx, const net *model, const dataset *rows, const op_list *one_row,
                                   size_t row_floats, predicting *out) {
    const device_options *where = &model->where;
    const sample_shape sample = rows->shape.sample;
    const size_t count = rows->shape.rows, width = model->shape.width;
    const size_t held = (model->layers.floats[SLOT_WEIGHTS] + model->layers.floats[SLOT_CONSTANTS]) * sizeof(float);
    size_t room = size_min(GPU_PREDICTING_BYTES, (where->budget_bytes - size_min(where->budget_bytes, held)) / 2);
    if (gpu_largest_buffer_bytes(where->link))
        room = size_min(room, gpu_largest_buffer_bytes(where->link));
    const bool holds_store =
        !sample.side && sample.entries <= count * sample.positions && gpu_samples_bytes(sample, 0) <= room / 4;
    const bool stages = sample.positions && !holds_store;

    const size_t stage_bytes = stages ? gpu_staging_bytes(1, width, sample) : 0;
    const size_t data_bytes =
        output_width(&model->shape) * sizeof(float) + (stages ? 0 : width * sizeof(float) + sample_place_bytes(sample));
    size_t most = size_min(count, room / (row_floats * sizeof(float) + stage_bytes + data_bytes));
    most = size_min(most, GPU_MOST_CELLS / size_max(1, gpu_largest_arena_cells(one_row)));
    if (stages)
        most = size_min(most, memory_room_bytes(ctx) / 2 / stage_bytes);
    out->micro_batch = size_max(1, most);
    out->chunk_rows = out->micro_batch * size_max(1, room / 4 / data_bytes / out->micro_batch);
    out->options.staged_rows = stages ? out->micro_batch : 0;
    out->options.feature_count = width;
    out->options.sample = sample;
    out->options.staging_threads = where->staging_threads;
}

bool net_least_predicting_bytes(context *ctx, const graph *layers, const dataset_shape *shape, const gpu *card,
                                size_t *out) {
    op_list list;
    size_t row_floats = 0;
    const bool ok = graph_lower(ctx, layers, &(lowering){.purpose = TO_PREDICT, .micro_batch = 1, .card = card}, &list,
                                &row_floats);
    release(list.ops);
    const size_t row_bytes =
        (row_floats + output_width(shape)) * sizeof(float) + gpu_staging_bytes(1, shape->width, shape->sample);
    const size_t own_bytes = gpu_own_bytes(card, PRECISION_FP32, 0) + gpu_feed_bytes(shape->sample);
    /* A chunk's data and a store may take a quarter of what the weights leave. */
    *out = (layers->floats[SLOT_WEIGHTS] + layers->floats[SLOT_CONSTANTS]) * sizeof(float) +
           divide_up(4 * (row_bytes + own_bytes), 3);
    return ok;
}

/* Rows stay in the cache, unless fetching the weights for each would cost more. */
static void plan_predicting_on_cpu(context *ctx, const graph *layers, size_t row_floats, predicting *out) {
    const size_t value_floats = layers->floats[SLOT_WEIGHTS] + layers->floats[SLOT_CONSTANTS];
    const size_t quick = size_max(divide_up(CPU_PREDICTING_BYTES, row_floats * sizeof(float)),
                                  size_min(CPU_SHARING_ROWS, value_floats / row_floats));
    const size_t rows = size_max(1, memory_room_bytes(ctx) / 2 / (row_floats * sizeof(float)));
    out->options.lanes = size_min(pool_size(ctx->pool), rows);
    out->micro_batch = size_min(size_min(CPU_PREDICTING_ROWS, quick), rows / size_max(1, out->options.lanes));
}

/* As many rows at a time as are quick, or as fit in half of the memory that is left. It is always in fp32, so that a
 * run predicts alike everywhere. */
static bool plan_predicting(context *ctx, const net *model, const dataset *rows, predicting *out) {
    const device_options *where = &model->where;
    *out = (predicting){.options = {.kernels = where->kernels,
                                    .lanes = 1,
                                    .link = where->link,
                                    .arithmetic = PRECISION_FP32,
                                    .budget_bytes = where->budget_bytes},
                        .chunk_rows = rows->shape.rows};
    op_list list;
    size_t row_floats = 1;
    const bool ok = graph_lower(ctx, &model->layers,
                                &(lowering){.purpose = TO_PREDICT, .micro_batch = 1, .card = gpu_card(where->link)},
                                &list, &row_floats);
    if (ok && where->link)
        plan_predicting_on_gpu(ctx, model, rows, &list, row_floats, out);
    else if (ok)
        plan_predicting_on_cpu(ctx, &model->layers, row_floats, out);
    release(list.ops);
    return ok;
}

bool net_predict(context *ctx, const net *model, const dataset *rows, float *out) {
    const size_t count = rows->shape.rows, width = model->shape.width, outputs = output_width(&model->shape);
    size_t row_floats = 0;
    net_session session;
    predicting how;
    const float *scaling = model->values[SLOT_CONSTANTS] + model->layers.sample_table.offset;
    if (rows->shape.sample.positions != model->shape.sample.positions ||
        rows->shape.sample.channels != model->shape.sample.channels)
        return fail(ctx, SNUG_BAD_INPUT, "the model does not suit this run's window or images");
    TRY(plan_predicting(ctx, model, rows, &how));
    net_session_open(ctx, model, &how.options, &session);
    device_program *program = net_session_compile(
        &session, model,
        &(lowering){.purpose = TO_PREDICT, .micro_batch = how.micro_batch, .card = gpu_card(how.options.link)},
        &row_floats);
    const backend *backend = session.backend;
    if (succeeded(ctx))
        session.buffers.at[SLOT_ARENA] =
            backend->buffer_new(session.on, row_floats * how.micro_batch * sizeof(float), true);
    for (size_t first = 0; first < count && succeeded(ctx); first += how.chunk_rows) {
        const size_t some = size_min(how.chunk_rows, count - first);
        net_session_mirror(&session, &session.buffers, SLOT_FEATURES, rows->features + first * width, some * width);
        sample_feed feed = feed_of(rows, (range){first, first + some}, scaling);
        net_session_mirror(&session, &session.buffers, SLOT_SAMPLES, rows->samples ? &feed : NULL, 0);
        net_session_mirror(&session, &session.buffers, SLOT_PREDICTIONS, out + first * outputs, some * outputs);
        if (succeeded(ctx) && backend->run(session.on, program, NULL, &session.buffers, (range){0, some}, NULL))
            backend->download(session.on, out + first * outputs, session.buffers.at[SLOT_PREDICTIONS], 0,
                              some * outputs * sizeof(float));
        net_session_unbind(&session, &session.buffers, SLOT_FEATURES);
    }
    backend->program_free(program);
    net_session_close(&session);
    return succeeded(ctx);
}
