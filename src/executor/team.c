/* How ranks join a team, agree to start, and leave. */
#include "executor/team.h"

#include "base/assert.h"
#include "base/files.h"
#include "base/memory.h"
#include "executor/launcher.h"
#include "executor/mpi_link.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What Open MPI keeps resident, as measured with two ranks of a host: its code, and its buffers in shared memory. */
enum { MPI_BYTES = 12 << 20 };

typedef struct rank_location {
    char host[256];
    uint32_t cores; /* a checksum of the affinity mask */
} rank_location;

static rank_location locate_self(void) {
    rank_location here = {0};
    gethostname(here.host, sizeof here.host - 1);
#if defined(__linux__)
    cpu_set_t mask;
    if (sched_getaffinity(0, sizeof mask, &mask) == 0)
        here.cores = checksum(0, &mask, sizeof mask);
#endif
    return here;
}

static bool count_local_ranks(context *ctx, team *ranks) {
    const rank_location here = locate_self();
    rank_location *all = allocate(ctx, ranks->size, sizeof *all);
    bool ok = all && team_all_gather(ctx, ranks, &here, sizeof here, all);
    size_t first_local = ranks->rank;
    for (size_t rank = 0; ok && rank < ranks->size; rank++) {
        const bool is_local = text_equal(all[rank].host, here.host);
        first_local = is_local ? size_min(first_local, rank) : first_local;
        ranks->local_rank += is_local && rank < ranks->rank;
        ranks->local_size += is_local;
        ranks->core_sharers += is_local && all[rank].cores == here.cores;
    }
    release(all);
    ranks->has_parted = ranks->local_size < 2 || ranks->local_size > MEETING_WORDS;
    mpi_link *mpi = ranks->mpi;
    return ok && MPI_CALL(ctx, mpi, MPI_Comm_split, mpi->ranks, (int)first_local, (int)ranks->rank, &mpi->host);
}

static void team_free(team *ranks) {
    release(ranks->peers);
    if (ranks->mpi)
        release(ranks->mpi->claim);
    release(ranks->mpi);
    release(ranks);
}

team *team_join(context *ctx) {
    team *ranks = launcher_ranks() > 1 ? allocate(ctx, 1, sizeof *ranks) : NULL;
    if (!ranks)
        return NULL;
    int rank = 0, size = 0;
    mpi_link *mpi = ranks->mpi = allocate(ctx, 1, sizeof *mpi);
    if (mpi && mpi_open(ctx, mpi) && mpi->MPI_Comm_rank(mpi->ranks, &rank) == 0 &&
        mpi->MPI_Comm_size(mpi->ranks, &size) == 0) {
        *ranks = (team){
            .mpi = mpi, .rank = (size_t)rank, .size = (size_t)size, .peers = allocate(ctx, (size_t)size, sizeof(peer))};
        mpi->claim = memory_claim(ctx, MPI_BYTES);
        if (ranks->peers && mpi->claim && count_local_ranks(ctx, ranks))
            return ranks;
    }
    team_free(ranks);
    return NULL;
}

typedef struct readiness {
    uint64_t fingerprint, workers; /* no workers if it will not take part */
    int status;
    char cause[MESSAGE_BYTES];
} readiness;

bool team_start(context *ctx, team *ranks, uint64_t fingerprint, size_t workers) {
    ASSERT(!ranks->started);
    team_meet_on_host(ranks, ranks->rank, (uint64_t[MEETING_WORDS]){0}); /* any that is still reading goes on alone */
    readiness own = {.fingerprint = fingerprint, .workers = workers, .status = atomic_load(&ctx->status)};
    snprintf(own.cause, sizeof own.cause, "%s", ctx->message);
    readiness *all = calloc(ranks->size, sizeof *all); /* the budget may be what has failed */
    ranks->started = true;
    ranks->in_collective = !all || !team_all_gather(ctx, ranks, &own, sizeof own, all);
    ranks->working = all && !ranks->in_collective;
    for (size_t rank = 0; all && ranks->working && rank < ranks->size; rank++) {
        ranks->peers[rank].workers = all[rank].workers;
        ranks->working =
            all[rank].status == SNUG_OK && all[rank].workers > 0 && all[rank].fingerprint == all[0].fingerprint;
        if (rank > 0 && !ranks->working && all[rank].status != SNUG_OK)
            fail(ctx, (snug_status)all[rank].status, "on rank %zu: %s", rank, all[rank].cause);
        else if (rank > 0 && !ranks->working)
            fail(ctx, SNUG_BAD_INPUT, "rank %zu has other data or settings than rank 0; give every host the same files",
                 rank);
    }
    if (!all)
        fail_memory(ctx);
    free(all);
    return ranks->working;
}

/* Results that are still in flight are dropped. */
static bool end_followers(team *ranks) {
    memory_account unbounded = {0};
    context quiet = {.memory = &unbounded};
    message message = {.body.ctx = &quiet};
    for (size_t rank = 1; rank < ranks->size; rank++)
        team_send(&quiet, ranks, &(struct message){.kind = MESSAGE_END, .rank = rank});
    for (size_t gone = 1; gone < ranks->size && team_receive(&quiet, ranks, true, &message);)
        gone += message.kind == MESSAGE_GONE;
    buffer_free(&message.body);
    return succeeded(&quiet);
}

void team_leave(context *ctx, team *ranks) {
    if (!ranks)
        return;
    if (!ranks->started)
        team_start(ctx, ranks, 0, 0);
    bool together = !ranks->in_collective;
    if (together && ranks->working)
        together = ranks->rank == 0 ? end_followers(ranks)
                                    : ranks->ended && team_send(ctx, ranks, &(message){.kind = MESSAGE_GONE});
    if (together)
        mpi_close(ranks->mpi);
    if (together && ranks->rank > 0)
        forget_failure(ctx);
    else if (ranks->rank > 0)
        fail_within(ctx, format_phrase("on rank %zu", ranks->rank).text);
    team_free(ranks);
}
