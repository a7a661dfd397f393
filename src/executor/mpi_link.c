/* Open MPI, and a team's messages over it. */
#include "executor/mpi_link.h"

#include "base/clock.h"
#include "base/library.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ANY = -1, THREAD_FUNNELED = 1, MOST_FLOATS = 1 << 28 };

/* A step follows the last one closely, and anything else can wait for a sleeper. */
static const double SPINNING_SECONDS = 0.02;

#define MPI_SYMBOL(name, ...) {#name, offsetof(mpi_link, name)},

static const library_symbol symbols[] = {MPI_FUNCTIONS(MPI_SYMBOL){"ompi_mpi_comm_world", offsetof(mpi_link, world)},
                                         {"ompi_mpi_byte", offsetof(mpi_link, bytes)},
                                         {"ompi_mpi_float", offsetof(mpi_link, floats)},
                                         {"ompi_mpi_op_sum", offsetof(mpi_link, sum)},
                                         {"ompi_mpi_errors_return", offsetof(mpi_link, returning_errors)}};

static bool check(context *ctx, int status, const char *call) {
    return status == 0 || fail(ctx, SNUG_FAILED, "%s failed with MPI error %d", call, status);
}

#define CALL(ctx, mpi, name, ...) check(ctx, (mpi)->name(__VA_ARGS__), #name)

/* Its own plug-ins look for its symbols, so they are made global. */
bool mpi_open(context *ctx, mpi_link *out) {
    const char *named = getenv("SNUG_MPI_LIBRARY");
    const char *usual = text_equal(LIBRARY_ENDING, ".so") ? "libmpi.so.40" : "libmpi.40.dylib";
    void *handle = dlopen(named && *named == '/' ? named : usual, RTLD_NOW | RTLD_GLOBAL | RTLD_NODELETE);
    const char *lacking = handle ? library_bind(handle, symbols, COUNT_OF(symbols), out) : dlerror();
    if (handle)
        dlclose(handle);
    if (lacking)
        return fail(
            ctx, SNUG_DOES_NOT_FIT,
            "mpirun started snug, but Open MPI cannot be loaded (%s); set SNUG_MPI_LIBRARY to its libmpi's path",
            lacking);
    int started = 0, ended = 0, granted;
    out->MPI_Initialized(&started);
    out->MPI_Finalized(&ended);
    if (ended)
        return fail(
            ctx, SNUG_BAD_INPUT,
            "MPI has ended in this process; to run several jobs under mpirun, call MPI_Init_thread before the first");
    out->is_ours = !started;
    return (started || CALL(ctx, out, MPI_Init_thread, NULL, NULL, THREAD_FUNNELED, &granted)) &&
           CALL(ctx, out, MPI_Comm_dup, out->world, &out->ranks) &&
           CALL(ctx, out, MPI_Comm_set_errhandler, out->ranks, out->returning_errors);
}

void mpi_close(mpi_link *mpi) {
    mpi->MPI_Comm_free(&mpi->ranks);
    if (mpi->is_ours)
        mpi->MPI_Finalize();
}

/* A message is its number and status, and then its body. */
bool team_send(context *ctx, const team *crew, const message *sent) {
    const mpi_link *mpi = crew->mpi;
    const uint64_t head[] = {sent->number, sent->status, sent->body.length};
    if (sent->body.length > INT32_MAX)
        return fail(ctx, SNUG_DOES_NOT_FIT, "a result of %s is too large to send between ranks",
                    format_bytes(sent->body.length).text);
    return CALL(ctx, mpi, MPI_Send, head, sizeof head, mpi->bytes, (int)sent->rank, (int)sent->kind, mpi->ranks) &&
           (sent->body.length == 0 || CALL(ctx, mpi, MPI_Send, sent->body.bytes, (int)sent->body.length, mpi->bytes,
                                           (int)sent->rank, (int)sent->kind, mpi->ranks));
}

bool team_receive(context *ctx, team *crew, bool waiting, message *out) {
    const mpi_link *mpi = crew->mpi;
    const double start_seconds = clock_seconds();
    mpi_status from;
    int found = 0;
    while (CALL(ctx, mpi, MPI_Iprobe, ANY, ANY, mpi->ranks, &found, &from) && !found && waiting) {
        if (clock_seconds() > start_seconds + SPINNING_SECONDS)
            nanosleep(&(struct timespec){0, 1000000}, NULL);
        else
            sched_yield();
    }
    uint64_t head[3];
    if (!found || !CALL(ctx, mpi, MPI_Recv, head, sizeof head, mpi->bytes, from.source, from.tag, mpi->ranks, &from))
        return false;
    buffer_clear(&out->body);
    *out = (message){(message_kind)from.tag, (size_t)from.source, head[0], (snug_status)head[1], out->body};
    crew->dismissed = crew->dismissed || out->kind == MESSAGE_END;
    char *room = buffer_room(&out->body, head[2]);
    crew->mid_exchange = crew->mid_exchange || !room;
    if (!room || (head[2] &&
                  !CALL(ctx, mpi, MPI_Recv, room, (int)head[2], mpi->bytes, from.source, from.tag, mpi->ranks, &from)))
        return false;
    room[out->body.length = head[2]] = '\0';
    return true;
}

bool team_gather(context *ctx, const team *crew, const void *own, size_t bytes, void *all) {
    const mpi_link *mpi = crew->mpi;
    return CALL(ctx, mpi, MPI_Allgather, own, (int)bytes, mpi->bytes, all, (int)bytes, mpi->bytes, mpi->ranks);
}

bool team_spread(context *ctx, const team *crew, float *values, size_t count) {
    const mpi_link *mpi = crew->mpi;
    bool ok = true;
    for (size_t first = 0; ok && first < count; first += MOST_FLOATS)
        ok = CALL(ctx, mpi, MPI_Bcast, values + first, (int)size_min(MOST_FLOATS, count - first), mpi->floats, 0,
                  mpi->ranks);
    return ok;
}

bool team_sum(context *ctx, const team *crew, float *values, size_t count) {
    const mpi_link *mpi = crew->mpi;
    const void *in_place = (const void *)1;
    bool ok = true;
    for (size_t first = 0; ok && first < count; first += MOST_FLOATS)
        ok = CALL(ctx, mpi, MPI_Reduce, crew->rank ? values + first : in_place, crew->rank ? NULL : values + first,
                  (int)size_min(MOST_FLOATS, count - first), mpi->floats, mpi->sum, 0, mpi->ranks);
    return ok;
}
