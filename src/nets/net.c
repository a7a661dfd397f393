#include "nets/net.h"

#include "base/memory.h"
#include "nets/feed.h"

#include <math.h>

enum { CPU_PREDICTING_ROWS = 96, CPU_PREDICTING_BYTES = 1 << 20, GPU_PREDICTING_BYTES = 256 << 20 };

bool net_build(context *ctx, net *model, const dataset_shape *shape, size_t flag_count) {
    model->shape = *shape;
    if (!graph_build(ctx, &model->design, shape, flag_count, &model->layers))
        return false;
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
            if (!isfinite(model->values[slot][i]))
                return false;
    return true;
}

void net_session_mirror(const net_session *placed, bindings *buffers, buffer_slot slot, void *host, size_t floats) {
    if (host && succeeded(placed->ctx))
        buffers->at[slot] = placed->calls->buffer_mirror(placed->on, slot, host, floats * sizeof(float));
}

bool net_session_open(context *ctx, const net *model, const device_options *options, net_session *out) {
    *out = (net_session){ctx, backend_for(options), backend_for(options)->open(ctx, options)};
    for (buffer_slot slot = 0; slot < SLOT_COUNT; slot++)
        net_session_mirror(out, &out->buffers, slot, model->values[slot], model->layers.floats[slot]);
    return succeeded(ctx);
}

void net_session_unbind(const net_session *placed, bindings *buffers, buffer_slot first) {
    for (buffer_slot slot = first; placed->calls && slot < SLOT_COUNT; slot++) {
        placed->calls->buffer_free(buffers->at[slot]);
        buffers->at[slot] = NULL;
    }
}

void net_session_close(net_session *placed) {
    net_session_unbind(placed, &placed->buffers, SLOT_NONE);
    if (placed->calls)
        placed->calls->close(placed->on);
    *placed = (net_session){0};
}

device_program *net_session_compile(const net_session *placed, const net *model, const lowering *how,
                                    size_t *row_floats) {
    op_list list = {0};
    size_t needed = 0;
    bool lowered = succeeded(placed->ctx) && graph_lower(placed->ctx, &model->layers, how, &list, &needed);
    device_program *program = lowered ? placed->calls->compile(placed->on, &list) : NULL;
    *row_floats = size_max(*row_floats, needed);
    release(list.ops);
    return program;
}

/* A device is given a chunk of rows at a time. */
typedef struct predicting {
    device_options options;
    size_t micro_batch, chunk_rows;
} predicting;

/* As many rows at a time as are quick, or as fit in half of the memory that is left. It is always in fp32, so that a
 * run predicts alike everywhere. */
static bool plan_predicting(context *ctx, const net *model, size_t count, predicting *out) {
    op_list list;
    size_t row_floats = 1;
    bool ok = graph_lower(ctx, &model->layers, &(lowering){TO_PREDICT, 1, .on_gpu = model->where.link != NULL}, &list,
                          &row_floats);
    release(list.ops);
    const device_options *where = &model->where;
    *out = (predicting){{where->kernels, 1, where->link, PRECISION_FP32, where->budget_bytes}, .chunk_rows = count};
    if (where->link) {
        size_t held = (model->layers.floats[SLOT_WEIGHTS] + model->layers.floats[SLOT_CONSTANTS]) * sizeof(float);
        size_t room = size_min(GPU_PREDICTING_BYTES, (where->budget_bytes - size_min(where->budget_bytes, held)) / 2);
        const size_t cells = sample_cells(model->shape.sample), width = model->shape.width;
        const size_t row_bytes = (row_floats + output_width(&model->shape)) * sizeof(float) +
                                 (cells ? gpu_staging_bytes(1, width, cells) : width * sizeof(float));
        out->micro_batch = out->chunk_rows =
            size_max(1, size_min(count, size_min(room, cells ? memory_room_bytes(ctx) / 2 : room) / row_bytes));
        out->options.staged_rows = cells ? out->micro_batch : 0;
        out->options.feature_count = width;
        out->options.sample_cells = cells;
        out->options.staging_threads = where->staging_threads;
        return ok;
    }
    size_t rows = size_max(1, memory_room_bytes(ctx) / 2 / (row_floats * sizeof(float)));
    out->options.lanes = size_min(pool_size(ctx->pool), rows);
    out->micro_batch =
        size_min(size_min(CPU_PREDICTING_ROWS, divide_up(CPU_PREDICTING_BYTES, row_floats * sizeof(float))),
                 rows / size_max(1, out->options.lanes));
    return ok;
}

bool net_predict(context *ctx, const net *model, const dataset *rows, float *out) {
    const size_t count = rows->shape.rows, width = model->shape.width, outputs = output_width(&model->shape);
    size_t row_floats = 0;
    net_session placed;
    predicting how;
    net_feed feed = feed_of(rows, model->values[SLOT_CONSTANTS] + model->layers.sample_table.offset);
    if (rows->shape.sample.positions != model->shape.sample.positions ||
        rows->shape.sample.channels != model->shape.sample.channels)
        return fail(ctx, SNUG_BAD_INPUT, "the model does not suit this run's window or images");
    if (!plan_predicting(ctx, model, count, &how))
        return false;
    net_session_open(ctx, model, &how.options, &placed);
    device_program *program = net_session_compile(
        &placed, model, &(lowering){TO_PREDICT, how.micro_batch, .on_gpu = how.options.link != NULL}, &row_floats);
    const backend *calls = placed.calls;
    if (succeeded(ctx))
        placed.buffers.at[SLOT_ARENA] =
            calls->buffer_new(placed.on, row_floats * how.micro_batch * sizeof(float), true);
    for (size_t first = 0; first < count && succeeded(ctx); first += how.chunk_rows) {
        const size_t some = size_min(how.chunk_rows, count - first);
        net_session_mirror(&placed, &placed.buffers, SLOT_FEATURES, rows->features + first * width, some * width);
        feed.first = first;
        net_session_mirror(&placed, &placed.buffers, SLOT_SAMPLES, rows->samples ? &feed : NULL, 0);
        net_session_mirror(&placed, &placed.buffers, SLOT_PREDICTIONS, out + first * outputs, some * outputs);
        if (succeeded(ctx) && calls->run(placed.on, program, NULL, &placed.buffers, (range){0, some}, NULL))
            calls->download(placed.on, out + first * outputs, placed.buffers.at[SLOT_PREDICTIONS], 0,
                            some * outputs * sizeof(float));
        net_session_unbind(&placed, &placed.buffers, SLOT_FEATURES);
    }
    calls->program_free(program);
    net_session_close(&placed);
    return succeeded(ctx);
}
