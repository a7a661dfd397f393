/* A team's messages and collective calls, over MPI. */
#include "base/clock.h"
#include "base/random.h"
#include "executor/mpi_link.h"
#include "executor/team.h"

#include <sched.h>
#include <string.h>

enum { ANY = -1, MAX_FLOATS = 1 << 28, MAX_WORDS = 1 << 16 };

/* One step follows another closely, so a rank that waits first keeps its core, then offers it to others, and only then
 * sleeps. */
static const double SPINNING_SECONDS = 0.0005, YIELDING_SECONDS = 0.02;

static void pause_since(const team *ranks, double start_seconds, long nanoseconds) {
    const double waited_seconds = clock_seconds() - start_seconds;
    if (waited_seconds > YIELDING_SECONDS)
        nanosleep(&(struct timespec){0, nanoseconds}, NULL);
    else if (waited_seconds > SPINNING_SECONDS || ranks->lacks_own_core)
        sched_yield();
}

/* A message is its number and status, and then its body. */
bool team_send(context *ctx, const team *ranks, const message *sent) {
    const mpi_link *mpi = ranks->mpi;
    const uint64_t head[] = {sent->number, sent->status, sent->body.length};
    if (sent->body.length > INT32_MAX)
        return fail(ctx, SNUG_DOES_NOT_FIT, "a result of %s is too large to send between ranks",
                    format_bytes(sent->body.length).text);
    TRY(MPI_CALL(ctx, mpi, MPI_Send, head, sizeof head, mpi->bytes, (int)sent->rank, (int)sent->kind, mpi->ranks));
    if (sent->body.length != 0)
        TRY(MPI_CALL(ctx, mpi, MPI_Send, sent->body.bytes, (int)sent->body.length, mpi->bytes, (int)sent->rank,
                     (int)sent->kind, mpi->ranks));
    return true;
}

bool team_receive(context *ctx, team *ranks, bool waiting, message *out) {
    const mpi_link *mpi = ranks->mpi;
    const double start_seconds = clock_seconds();
    mpi_status from;
    int found = 0;
    while (MPI_CALL(ctx, mpi, MPI_Iprobe, ANY, ANY, mpi->ranks, &found, &from) && !found && waiting)
        pause_since(ranks, start_seconds, 1000000);
    uint64_t head[3];
    if (!found)
        return false;
    TRY(MPI_CALL(ctx, mpi, MPI_Recv, head, sizeof head, mpi->bytes, from.source, from.tag, mpi->ranks, &from));
    buffer_clear(&out->body);
    *out = (message){.kind = (message_kind)from.tag,
                     .rank = (size_t)from.source,
                     .number = head[0],
                     .status = (snug_status)head[1],
                     .body = out->body};
    ranks->ended = ranks->ended || out->kind == MESSAGE_END;
    char *room = buffer_room(&out->body, head[2]);
    ranks->in_collective = ranks->in_collective || !room;
    if (!room || (head[2] && !MPI_CALL(ctx, mpi, MPI_Recv, room, (int)head[2], mpi->bytes, from.source, from.tag,
                                       mpi->ranks, &from)))
        return false;
    room[out->body.length = head[2]] = '\0';
    return true;
}

bool team_all_gather(context *ctx, const team *ranks, const void *own, size_t bytes, void *all) {
    const mpi_link *mpi = ranks->mpi;
    return MPI_CALL(ctx, mpi, MPI_Allgather, own, (int)bytes, mpi->bytes, all, (int)bytes, mpi->bytes, mpi->ranks);
}

bool team_broadcast(context *ctx, const team *ranks, float *values, size_t count) {
    const mpi_link *mpi = ranks->mpi;
    for (size_t first = 0; first < count; first += MAX_FLOATS)
        TRY(MPI_CALL(ctx, mpi, MPI_Bcast, values + first, (int)size_min(MAX_FLOATS, count - first), mpi->floats, 0,
                     mpi->ranks));
    return true;
}

bool team_reduce_sum(context *ctx, const team *ranks, float *values, size_t count) {
    const mpi_link *mpi = ranks->mpi;
    const void *in_place = (const void *)1;
    for (size_t first = 0; first < count; first += MAX_FLOATS)
        TRY(MPI_CALL(ctx, mpi, MPI_Reduce, ranks->rank ? values + first : in_place, ranks->rank ? NULL : values + first,
                     (int)size_min(MAX_FLOATS, count - first), mpi->floats, mpi->sum, 0, mpi->ranks));
    return true;
}

/* A blocking call would spin for ever, and keep its core from any rank that shares it. */
static bool await_request(context *ctx, const team *ranks, void **request) {
    const double start_seconds = clock_seconds();
    for (int done = 0;; pause_since(ranks, start_seconds, 20000)) {
        TRY(MPI_CALL(ctx, ranks->mpi, MPI_Test, request, &done, NULL));
        if (done)
            return true;
    }
}

/* MPI takes a copy of what it sums, outside the budget, so that is kept small. */
static bool sum_words_among(context *ctx, const team *ranks, void *group, uint64_t *words, size_t count) {
    const mpi_link *mpi = ranks->mpi;
    const void *in_place = (const void *)1;
    for (size_t first = 0; first < count; first += MAX_WORDS) {
        void *request;
        TRY(MPI_CALL(ctx, mpi, MPI_Iallreduce, in_place, words + first, (int)size_min(MAX_WORDS, count - first),
                     mpi->words, mpi->sum, group, &request));
        TRY(await_request(ctx, ranks, &request));
    }
    return true;
}

bool team_sum_words(context *ctx, const team *ranks, uint64_t *words, size_t count) {
    return sum_words_among(ctx, ranks, ranks->mpi->ranks, words, count);
}

/* The tokens' hashes add up to a multiple of this rank's only if they are all the same. */
bool team_meet_on_host(team *ranks, uint64_t token, uint64_t *words) {
    if (ranks->has_parted)
        return false;
    const uint64_t hash = random_bits(token, 0);
    uint64_t all[1 + MEETING_WORDS] = {hash};
    memcpy(all + 1, words, MEETING_WORDS * sizeof *words);
    context quiet = {0};
    const bool was_heard = sum_words_among(&quiet, ranks, ranks->mpi->host, all, COUNT_OF(all));
    memcpy(words, all + 1, MEETING_WORDS * sizeof *words);
    ranks->has_parted = !was_heard || all[0] != hash * ranks->local_size;
    return !ranks->has_parted;
}

bool team_deliver_on_host(context *ctx, team *ranks, const parcel *parcels, size_t count) {
    const mpi_link *mpi = ranks->mpi;
    void *requests[MOST_PARCELS];
    ranks->has_parted = true; /* unless all goes well */
    for (size_t i = 0; i < count; i++)
        TRY(MPI_CALL(ctx, mpi, MPI_Ibcast, parcels[i].bytes, (int)parcels[i].count, mpi->bytes, (int)parcels[i].sender,
                     mpi->host, &requests[i]));
    for (size_t i = 0; i < count; i++)
        TRY(await_request(ctx, ranks, &requests[i]));
    ranks->has_parted = false;
    return true;
}
