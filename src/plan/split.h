/* How a net's batch is split so as to run quickly and fit. Any split trains the same experiment. */
#ifndef SNUG_PLAN_SPLIT_H
#define SNUG_PLAN_SPLIT_H

#include "base/context.h"

typedef struct batch_split {
    size_t lanes;       /* shares of the batch that run at once, each with its own gradients and arena */
    size_t micro_batch; /* rows that a lane takes at a time */
    bool recompute;
} batch_split;

typedef struct split_needs {
    size_t batch_size;   /* 0 for a model without batches */
    size_t lane_bytes;   /* a lane's gradients */
    size_t row_bytes[2]; /* of a lane's arena, for each row: without recomputation, and with */
    size_t weight_uses;  /* by one row, on average; more than 1 for windows and images */
    bool walks;          /* along a window, with only a micro-batch's rows in each matrix multiplication */
} split_needs;

/* What the user and the device fixed. */
typedef struct split_constraints {
    size_t micro_batch; /* 0 for any */
    bool recompute_allowed[2];
    bool on_gpu;         /* where a larger micro-batch is always quicker */
    size_t most_rows[2]; /* that the device can take at once, whatever its memory: without recomputation, and with */
    bool uncached;       /* another library's kernels run it, so snug's sizes for the cache do not apply */
} split_constraints;

size_t split_bytes(const split_needs *needs, batch_split split);

/* The quickest split within `room_bytes`; if there is none, the smallest. */
batch_split split_choose(const split_needs *needs, const split_constraints *constraints, size_t threads,
                         size_t room_bytes);

/* A split that needs less, for when the system has less than it said. False if there is none. */
bool split_shrink(const split_needs *needs, batch_split *split);

#endif
