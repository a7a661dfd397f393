#include "executor/mpi_link.h"

#include "base/library.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { THREAD_FUNNELED = 1 };

#define MPI_SYMBOL(name, ...) {#name, offsetof(mpi_link, name)},

static const library_symbol symbols[] = {MPI_FUNCTIONS(MPI_SYMBOL){"ompi_mpi_comm_world", offsetof(mpi_link, world)},
                                         {"ompi_mpi_byte", offsetof(mpi_link, bytes)},
                                         {"ompi_mpi_float", offsetof(mpi_link, floats)},
                                         {"ompi_mpi_uint64_t", offsetof(mpi_link, words)},
                                         {"ompi_mpi_op_sum", offsetof(mpi_link, sum)},
                                         {"ompi_mpi_errors_return", offsetof(mpi_link, returning_errors)}};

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
    if (!started)
        TRY(MPI_CALL(ctx, out, MPI_Init_thread, NULL, NULL, THREAD_FUNNELED, &granted));
    TRY(MPI_CALL(ctx, out, MPI_Comm_dup, out->world, &out->ranks));
    return MPI_CALL(ctx, out, MPI_Comm_set_errhandler, out->ranks, out->returning_errors);
}

void mpi_close(mpi_link *mpi) {
    if (mpi->host)
        mpi->MPI_Comm_free(&mpi->host);
    mpi->MPI_Comm_free(&mpi->ranks);
    if (mpi->is_ours)
        mpi->MPI_Finalize();
}
