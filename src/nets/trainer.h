/* Trains a net, a step at a time. A step allocates nothing. */
#ifndef SNUG_NETS_TRAINER_H
#define SNUG_NETS_TRAINER_H

#include "model/learner.h"
#include "nets/feed.h"
#include "nets/net.h"
#include "nets/pace.h"
#include "nets/recipe.h"
#include "nets/row_window.h"

/* A further GPU that takes a share of each step. */
typedef struct replica {
    net_session session;
    device_program *accumulate, *collect;
} replica;

typedef struct trainer {
    net *model;
    const plan *plan;
    recipe recipe;
    const dataset *train, *valid;
    size_t batch_size, epoch_steps, planned_steps;

    size_t step;            /* steps done */
    device_tally counts;    /* its loss is this epoch's weighted sum so far */
    bool device_has_counts; /* so they need not be put there before the next step */
    pace turns;             /* on a GPU */
    double last_loss;       /* the last whole epoch's mean */
    precision arithmetic;
    float *moments, *best_weights;
    uint32_t *order; /* this epoch's rows */
    size_t ordered_epoch;
    row_window window;

    sample_feed feeds[2]; /* of the training rows, and the validation set */
    net_session session;
    bindings valid_buffers; /* its own only from SLOT_FEATURES on */
    device_program *accumulate, *update, *measure, *total;

    /* When steps are shared. */
    const step_peers *peers;
    replica replicas[MOST_GPUS - 1];
    size_t replica_count;
    device_program *collect;
    float *sums, *part; /* gradients, and then the loss */
    double others_loss; /* in this turn */
} trainer;

static inline size_t weight_floats(const trainer *trainer) {
    return trainer->model->layers.floats[SLOT_WEIGHTS];
}

/* Makes `model` too. Free both even after a failure. */
bool trainer_new(context *ctx, const fit_request *request, net *model, trainer *out);
/* Closes its devices, and leaves the model's values on the host. */
void trainer_free(trainer *trainer);

/* Runs a turn of steps, never past the end of an epoch: a few milliseconds' worth on the CPU, and on a GPU as many as
 * its pace allows, with one wait at the end. Fails if the loss is no longer finite. */
bool trainer_advance(trainer *trainer);
/* On another rank than 0: takes its share of that step. */
bool trainer_assist(trainer *trainer, size_t step);
/* One step on every GPU and rank. Only rank 0's first device updates. */
bool trainer_share_step(trainer *trainer, range rows, const step_control *control);
/* Whether steps are shared, and their gradients summed on the host. */
bool trainer_shares_through_host(const trainer *trainer);
/* The mean loss on the validation set. */
bool trainer_measure(trainer *trainer, double *loss);
/* Brings the weights to the host, refusing any that are not finite. */
bool trainer_fetch(trainer *trainer);
/* Fails, blaming the precision, if fp16 has overflowed too often for the model to be trusted. */
bool trainer_check_overflows(const trainer *trainer, bool finished);
/* Writes to a checkpoint all that training needs to go on, or reads that back. */
bool trainer_transfer(trainer *trainer, state_stream *stream);

#endif
