/* A net with its weights: what a finished or loaded model is. */
#ifndef SNUG_NETS_NET_H
#define SNUG_NETS_NET_H

#include "base/buffer.h"
#include "device/backend.h"
#include "nets/build.h"
#include "nets/lower.h"

typedef struct net {
    layer_list design;
    dataset_shape shape;
    graph layers;
    float *values[SLOT_COUNT]; /* on the host: SLOT_WEIGHTS and SLOT_CONSTANTS */
    device_options where;      /* it predicts */
} net;

/* With its design and its place set: builds it, with every value 0. */
bool net_build(context *ctx, net *model, const dataset_shape *shape, size_t flag_count);
/* Leaves it zeroed. */
void net_free(net *model);
/* Whether every weight and constant is. */
bool net_is_finite(const net *model);

/* A net on a device. Its calls record any failure in the context, and do nothing after one. */
typedef struct net_session {
    context *ctx;
    const backend *backend;
    device *on;
    bindings buffers;
} net_session;

/* Opens a device with the net's values on it. Close the session even after a failure. */
bool net_session_open(context *ctx, const net *model, const device_options *options, net_session *out);
/* Frees its buffers and closes its device. It accepts a zeroed one. */
void net_session_close(net_session *session);
/* Frees and unbinds the slots from `first` on. */
void net_session_unbind(const net_session *session, bindings *buffers, buffer_slot first);
/* Binds `host`, unless it is NULL. */
void net_session_mirror(const net_session *session, bindings *buffers, buffer_slot slot, void *host, size_t floats);
/* Raises `row_floats` to what the list needs. NULL on failure. */
device_program *net_session_compile(const net_session *session, const net *model, const lowering *how,
                                    size_t *row_floats);

/* The least budget in which a GPU can predict, which it does in fp32 however the net was trained. */
bool net_least_predicting_bytes(context *ctx, const graph *layers, const dataset_shape *shape, const gpu *card,
                                size_t *out);
/* Fills `out` [rows, output_width], on the model's own device. */
bool net_predict(context *ctx, const net *model, const dataset *rows, float *out);

/* The safetensors format. */
bool net_write(const net *model, buffer *out);
/* Free `out` even after a failure. */
bool net_read(context *ctx, slice bytes, const dataset_shape *shape, const device_options *where, net *out);

/* Takes each weight that an earlier net's file has in the same name and shape, but for a backbone's that it did not
 * tune. Sets how many leading floats that covers. */
bool net_adopt(context *ctx, net *model, slice bytes, size_t *leading_floats);

#endif
