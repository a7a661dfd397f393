/* What a graph is to be lowered for. */
#ifndef SNUG_NETS_LOWERING_H
#define SNUG_NETS_LOWERING_H

#include "device/ops.h"
#include "machine/gpu.h"

typedef enum list_purpose {
    TO_PREDICT,
    TO_MEASURE,    /* the loss, without dropout */
    TO_ACCUMULATE, /* the loss, and its gradient */
    TO_EMBED       /* the last node as it is, at the start of SLOT_PREDICTIONS; so run one micro-batch at a time */
} list_purpose;

typedef struct lowering {
    list_purpose purpose;
    size_t micro_batch;
    bool recompute;       /* keep only some nodes' tensors, and make the others again when their gradients are due */
    op loss;              /* its kind, parameter and callback */
    storage_kind storage; /* of activations and their gradients */
    const gpu *card;      /* NULL for the CPU */
    bool unfused;         /* give every node its own ops, to check fusion against */
} lowering;

#endif
