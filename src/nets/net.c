#include "nets/net.h"

#include "base/memory.h"

#include <math.h>

enum { PREDICTING_ROWS = 96 };

bool net_new(context *ctx, const mlp_design *design, const dataset_shape *shape, const char *kernels, net *out) {
    *out = (net){*design, *shape, .kernels = kernels};
    if (!mlp_build(ctx, design, shape, &out->layers))
        return false;
    out->values[SLOT_WEIGHTS] = allocate(ctx, out->layers.floats[SLOT_WEIGHTS], sizeof(float));
    out->values[SLOT_CONSTANTS] = allocate(ctx, out->layers.floats[SLOT_CONSTANTS], sizeof(float));
    return out->values[SLOT_WEIGHTS] && out->values[SLOT_CONSTANTS];
}

void net_free(net *model) {
    graph_free(&model->layers);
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
        buffers->at[slot] = placed->calls->buffer_mirror(placed->on, host, floats * sizeof(float));
}

bool net_session_open(context *ctx, const net *model, size_t lanes, net_session *out) {
    *out = (net_session){ctx, &cpu_backend, cpu_backend.open(ctx, &(device_options){model->kernels, lanes})};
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

/* As many rows at a time as are quick, or as fit in half of the memory that is left. */
static bool choose_predicting_rows(context *ctx, const net *model, size_t *lanes, size_t *micro_batch) {
    op_list list;
    size_t row_floats = 1;
    bool ok = graph_lower(ctx, &model->layers, &(lowering){TO_PREDICT, 1}, &list, &row_floats);
    release(list.ops);
    size_t rows = size_max(1, memory_room_bytes(ctx) / 2 / (row_floats * sizeof(float)));
    *lanes = size_min(pool_size(ctx->pool), rows);
    *micro_batch = size_min(PREDICTING_ROWS, rows / size_max(1, *lanes));
    return ok;
}

bool net_predict(context *ctx, const net *model, const dataset *rows, float *out) {
    net_session placed;
    size_t count = rows->shape.rows, outputs = count * output_width(&model->shape), row_floats = 0;
    size_t lanes, micro_batch;
    if (!choose_predicting_rows(ctx, model, &lanes, &micro_batch))
        return false;
    net_session_open(ctx, model, lanes, &placed);
    device_program *program = net_session_compile(&placed, model, &(lowering){TO_PREDICT, micro_batch}, &row_floats);
    net_session_mirror(&placed, &placed.buffers, SLOT_FEATURES, rows->features, count * model->shape.width);
    net_session_mirror(&placed, &placed.buffers, SLOT_PREDICTIONS, out, outputs);
    const backend *calls = placed.calls;
    if (succeeded(ctx))
        placed.buffers.at[SLOT_ARENA] = calls->buffer_new(placed.on, row_floats * micro_batch * sizeof(float), true);
    bool ok = succeeded(ctx) && calls->run(placed.on, program, &placed.buffers, (range){0, count}) &&
              calls->wait(placed.on) &&
              calls->download(placed.on, out, placed.buffers.at[SLOT_PREDICTIONS], 0, outputs * sizeof(float));
    calls->program_free(program);
    net_session_close(&placed);
    return ok;
}
