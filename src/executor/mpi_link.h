/* The parts of Open MPI 3 to 5 that snug calls. Its handles are the addresses of objects that it exports, so building
 * needs no MPI. */
#ifndef SNUG_EXECUTOR_MPI_LINK_H
#define SNUG_EXECUTOR_MPI_LINK_H

#include "base/context.h"

typedef struct mpi_status {
    int source, tag, error, cancelled;
    size_t count;
} mpi_status;

#define MPI_FUNCTIONS(X)                                                                                               \
    X(MPI_Initialized, int *flag)                                                                                      \
    X(MPI_Finalized, int *flag)                                                                                        \
    X(MPI_Init_thread, int *count, char ***words, int wanted, int *granted)                                            \
    X(MPI_Finalize, void)                                                                                              \
    X(MPI_Comm_dup, void *from, void **to)                                                                             \
    X(MPI_Comm_split, void *from, int group, int order, void **to)                                                     \
    X(MPI_Ibcast, void *values, int count, void *type, int root, void *ranks, void **request)                          \
    X(MPI_Comm_free, void **ranks)                                                                                     \
    X(MPI_Comm_set_errhandler, void *ranks, void *handler)                                                             \
    X(MPI_Comm_rank, void *ranks, int *rank)                                                                           \
    X(MPI_Comm_size, void *ranks, int *size)                                                                           \
    X(MPI_Send, const void *from, int count, void *type, int to, int tag, void *ranks)                                 \
    X(MPI_Iprobe, int source, int tag, void *ranks, int *found, mpi_status *status)                                    \
    X(MPI_Recv, void *to, int count, void *type, int source, int tag, void *ranks, mpi_status *status)                 \
    X(MPI_Allgather, const void *own, int count, void *type, void *all, int each, void *all_type, void *ranks)         \
    X(MPI_Bcast, void *values, int count, void *type, int root, void *ranks)                                           \
    X(MPI_Iallreduce, const void *own, void *total, int count, void *type, void *rule, void *ranks, void **request)    \
    X(MPI_Test, void **request, int *done, mpi_status *status)                                                         \
    X(MPI_Reduce, const void *own, void *total, int count, void *type, void *rule, int root, void *ranks)

#define MPI_POINTER(name, ...) int (*name)(__VA_ARGS__);

typedef struct mpi_link {
    MPI_FUNCTIONS(MPI_POINTER)
    void *world, *bytes, *floats, *words, *sum, *returning_errors;
    void *ranks;  /* snug's own copy of the world */
    void *host;   /* those of its ranks that are on this host; or NULL */
    void *claim;  /* on the budget, for the library's own memory */
    bool is_ours; /* snug started MPI, and so ends it */
} mpi_link;

/* Loads Open MPI, initialises it unless the program has, and duplicates the world communicator. */
bool mpi_open(context *ctx, mpi_link *out);
/* Frees the communicator, and finalises MPI if snug initialised it. */
void mpi_close(mpi_link *mpi);

static inline bool mpi_check(context *ctx, int status, const char *call) {
    return status == 0 || fail(ctx, SNUG_FAILED, "%s failed with MPI error %d", call, status);
}

/* Calls an MPI function, and yields false, with the failure recorded, if it returns an error. */
#define MPI_CALL(ctx, mpi, name, ...) mpi_check(ctx, (mpi)->name(__VA_ARGS__), #name)

#endif
