/* How a team forms, agrees to work, and parts. */
#include "base/files.h"
#include "base/memory.h"
#include "executor/mpi_link.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct whereabouts {
    char host[256];
    uint32_t cores; /* a checksum of the affinity mask */
} whereabouts;

static whereabouts find_self(void) {
    whereabouts here = {0};
    gethostname(here.host, sizeof here.host - 1);
#if defined(__linux__)
    cpu_set_t mask;
    if (sched_getaffinity(0, sizeof mask, &mask) == 0)
        here.cores = checksum(0, &mask, sizeof mask);
#endif
    return here;
}

static bool find_neighbours(context *ctx, team *crew) {
    const whereabouts here = find_self();
    whereabouts *all = allocate(ctx, crew->size, sizeof *all);
    bool ok = all && team_gather(ctx, crew, &here, sizeof here, all);
    for (size_t rank = 0; ok && rank < crew->size; rank++) {
        const bool is_local = text_equal(all[rank].host, here.host);
        crew->local_rank += is_local && rank < crew->rank;
        crew->local_size += is_local;
        crew->core_sharers += is_local && all[rank].cores == here.cores;
    }
    release(all);
    return ok;
}

static void team_free(team *crew) {
    release(crew->mates);
    release(crew->mpi);
    release(crew);
}

/* Another MPI's launcher would otherwise get as many copies of the job as it has ranks. */
team *team_join(context *ctx) {
    const char *size_text = getenv("OMPI_COMM_WORLD_SIZE"),
               *other_text = getenv("MPI_LOCALNRANKS") ? getenv("PMI_SIZE") : NULL;
    if (!size_text && other_text && strtol(other_text, NULL, 10) > 1)
        fail(ctx, SNUG_BAD_INPUT, "snug shares a job only under Open MPI's mpirun; use that, or give --mpi=false");
    team *crew = size_text && strtol(size_text, NULL, 10) > 1 ? allocate(ctx, 1, sizeof *crew) : NULL;
    if (!crew)
        return NULL;
    int rank = 0, size = 0;
    mpi_link *mpi = crew->mpi = allocate(ctx, 1, sizeof *mpi);
    if (mpi && mpi_open(ctx, mpi) && mpi->MPI_Comm_rank(mpi->ranks, &rank) == 0 &&
        mpi->MPI_Comm_size(mpi->ranks, &size) == 0) {
        *crew = (team){mpi, (size_t)rank, (size_t)size, .mates = allocate(ctx, (size_t)size, sizeof(teammate))};
        if (crew->mates && find_neighbours(ctx, crew))
            return crew;
    }
    team_free(crew);
    return NULL;
}

typedef struct readiness {
    uint64_t fingerprint, workers; /* no workers if it will not take part */
    int status;
    char cause[MESSAGE_BYTES];
} readiness;

bool team_start(context *ctx, team *crew, uint64_t fingerprint, size_t workers) {
    readiness own = {fingerprint, workers, atomic_load(&ctx->status)};
    snprintf(own.cause, sizeof own.cause, "%s", ctx->message);
    readiness *all = calloc(crew->size, sizeof *all); /* the budget may be what has failed */
    crew->has_met = true;
    crew->mid_exchange = !all || !team_gather(ctx, crew, &own, sizeof own, all);
    crew->working = all && !crew->mid_exchange;
    for (size_t rank = 0; all && crew->working && rank < crew->size; rank++) {
        crew->mates[rank].workers = all[rank].workers;
        crew->working =
            all[rank].status == SNUG_OK && all[rank].workers > 0 && all[rank].fingerprint == all[0].fingerprint;
        if (rank > 0 && !crew->working && all[rank].status != SNUG_OK)
            fail(ctx, (snug_status)all[rank].status, "on rank %zu: %s", rank, all[rank].cause);
        else if (rank > 0 && !crew->working)
            fail(ctx, SNUG_BAD_INPUT, "rank %zu has other data or settings than rank 0; give every host the same files",
                 rank);
    }
    if (!all)
        fail_memory(ctx);
    free(all);
    return crew->working;
}

/* What is still on its way is dropped. */
static bool dismiss_followers(team *crew) {
    memory_account unbounded = {0};
    context quiet = {.memory = &unbounded};
    message heard = {.body.ctx = &quiet};
    for (size_t rank = 1; rank < crew->size; rank++)
        team_send(&quiet, crew, &(message){MESSAGE_END, rank});
    for (size_t gone = 1; gone < crew->size && team_receive(&quiet, crew, true, &heard);)
        gone += heard.kind == MESSAGE_GONE;
    buffer_free(&heard.body);
    return succeeded(&quiet);
}

void team_leave(context *ctx, team *crew) {
    if (!crew)
        return;
    if (!crew->has_met)
        team_start(ctx, crew, 0, 0);
    bool together = !crew->mid_exchange;
    if (together && crew->working)
        together = crew->rank == 0 ? dismiss_followers(crew)
                                   : crew->dismissed && team_send(ctx, crew, &(message){MESSAGE_GONE});
    if (together)
        mpi_close(crew->mpi);
    if (together && crew->rank > 0)
        forget_failure(ctx);
    else if (crew->rank > 0)
        fail_within(ctx, format_phrase("on rank %zu", crew->rank).text);
    team_free(crew);
}
