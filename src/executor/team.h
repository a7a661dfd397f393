/* The ranks of an mpirun, through Open MPI's library, which is loaded only then. Rank 0 coordinates, and alone writes
 * files. Only the thread that joined may use a team. */
#ifndef SNUG_EXECUTOR_TEAM_H
#define SNUG_EXECUTOR_TEAM_H

#include "base/buffer.h"
#include "table/neighbours.h"

typedef struct mpi_link mpi_link;

typedef struct peer {
    size_t workers;
    size_t tasks_in_flight; /* sent to it, and not yet answered */
} peer;

typedef struct team {
    mpi_link *mpi;
    size_t rank, size;
    size_t local_rank, local_size; /* on this host */
    size_t core_sharers;           /* ranks that may run on just the same cores as this one, itself included */
    peer *peers;                   /* [size] */
    bool started, working;
    bool lacks_own_core; /* its cores are fewer than their sharers */
    bool has_parted;     /* from the others on its host, or it has none; see table/neighbours.h */
    bool ended;          /* it has received MESSAGE_END */
    bool in_collective;  /* the others are waiting for this rank in a collective call */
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

/* Joins the other ranks. NULL, with no failure, unless mpirun started several. */
team *team_join(context *ctx);
/* Ends the job on every rank. If it cannot, this rank's exit makes mpirun do so. Only rank 0 keeps a failure that all
 * know of. Accepts NULL. */
void team_leave(context *ctx, team *ranks);

static inline bool is_follower(const team *ranks) {
    return ranks && ranks->rank > 0;
}

/* Every rank calls this once, when it has planned. True if all have succeeded, with the same `fingerprint`. */
bool team_start(context *ctx, team *ranks, uint64_t fingerprint, size_t workers);

/* Sends a message to `sent->rank`. */
bool team_send(context *ctx, const team *ranks, const message *sent);
/* Receives a message from any rank, replacing `out`'s body. False, with no failure, if none has come and it is not
 * `waiting`. */
bool team_receive(context *ctx, team *ranks, bool waiting, message *out);

/* Collective: gives every rank each one's `own`, in `all` [size, bytes]. */
bool team_all_gather(context *ctx, const team *ranks, const void *own, size_t bytes, void *all);
/* Collective: copies rank 0's values to every rank. */
bool team_broadcast(context *ctx, const team *ranks, float *values, size_t count);
/* Collective: sums every rank's values into rank 0's. */
bool team_reduce_sum(context *ctx, const team *ranks, float *values, size_t count);
/* Collective: replaces each word, on every rank, by its sum over them. */
bool team_sum_words(context *ctx, const team *ranks, uint64_t *words, size_t count);

/* The `meet` and `deliver` of table/neighbours.h, among the ranks of this host. */
bool team_meet_on_host(team *ranks, uint64_t token, uint64_t *words);
bool team_deliver_on_host(context *ctx, team *ranks, const parcel *parcels, size_t count);

#endif
