/* The ranks of an mpirun, through Open MPI's library, which is loaded only then. Rank 0 leads, and alone writes. Only
 * the thread that joined may use a team. */
#ifndef SNUG_EXECUTOR_TEAM_H
#define SNUG_EXECUTOR_TEAM_H

#include "base/buffer.h"

typedef struct mpi_link mpi_link;

typedef struct teammate {
    size_t workers;
    size_t tasks_out; /* sent to it, and not yet answered */
} teammate;

typedef struct team {
    mpi_link *mpi;
    size_t rank, size;
    size_t local_rank, local_size; /* on this host */
    size_t core_sharers;           /* ranks that may run on just the same cores as this one, itself included */
    teammate *mates;               /* [size] */
    bool has_met, working;
    bool dismissed;    /* it has heard MESSAGE_END */
    bool mid_exchange; /* the others are waiting for this rank in a collective call */
} team;

typedef enum message_kind {
    MESSAGE_TASK,
    MESSAGE_RESULT,
    MESSAGE_FIT,
    MESSAGE_STEP,
    MESSAGE_END,
    MESSAGE_GONE
} message_kind;

typedef struct message {
    message_kind kind;
    size_t rank;     /* the other side */
    uint64_t number; /* of the task, the fit or the step */
    snug_status status;
    buffer body;
} message;

/* NULL, with no failure, unless mpirun started several ranks. */
team *team_join(context *ctx);
/* Ends the job on every rank. If it cannot, this rank's exit makes mpirun do so. Only rank 0 keeps a failure that all
 * have heard of. Accepts NULL. */
void team_leave(context *ctx, team *crew);

static inline bool is_follower(const team *crew) {
    return crew && crew->rank > 0;
}

/* Every rank calls it once it has planned. True if all have, for the same `fingerprint`. */
bool team_start(context *ctx, team *crew, uint64_t fingerprint, size_t workers);

bool team_send(context *ctx, const team *crew, const message *sent);
/* False, with no failure, if none has come and it is not `waiting`. The body's bytes are replaced. */
bool team_receive(context *ctx, team *crew, bool waiting, message *out);

/* Every rank calls these together. `all` is [size, bytes]. The other two are from rank 0, and into it. */
bool team_gather(context *ctx, const team *crew, const void *own, size_t bytes, void *all);
bool team_spread(context *ctx, const team *crew, float *values, size_t count);
bool team_sum(context *ctx, const team *crew, float *values, size_t count);

#endif
