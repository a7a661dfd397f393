/* A device that runs op lists. */
#ifndef SNUG_DEVICE_BACKEND_H
#define SNUG_DEVICE_BACKEND_H

#include "base/pool.h"
#include "device/ops.h"
#include "machine/gpu.h"

typedef struct device device;
typedef struct device_buffer device_buffer;
typedef struct device_program device_program;

/* A GPU with snug's kernels loaded. Making one takes a second or so, so a job keeps it. One device uses it at a time.
 */
typedef struct gpu_link gpu_link;

/* NULL on failure, which is SNUG_DOES_NOT_FIT. */
gpu_link *gpu_connect(context *ctx, const gpu *card);
void gpu_disconnect(gpu_link *link); /* accepts NULL */
/* The most that its devices' buffers have taken at once. */
size_t gpu_peak_bytes(const gpu_link *link);
/* NULL for no link. */
const gpu *gpu_card(const gpu_link *link);
/* Whether a cuBLAS passed its trial on this link. */
bool gpu_has_blas(const gpu_link *link);
int gpu_blas_version(const gpu_link *link); /* cuBLAS's own number; 0 for none */
/* It changes whenever the embedded kernels do. */
uint64_t gpu_kernels_checksum(void);
size_t gpu_largest_buffer_bytes(const gpu_link *link); /* 0 for any */

/* GPUs of several ranks can be peers through NCCL, by a ticket that rank 0 makes. */
typedef struct gpu_ticket {
    char bytes[128];
} gpu_ticket;

/* Whether this one could be. Makes a ticket, unless that is NULL. */
bool gpu_offer_peering(gpu_link *link, gpu_ticket *ticket);
/* Every rank calls this and gpu_exchange together. */
bool gpu_join_peers(context *ctx, gpu_link *link, const gpu_ticket *ticket, size_t rank, size_t count);
/* Whether gpu_join_peers has succeeded. */
bool gpu_has_peers(const gpu_link *link);
/* Sums the start of a buffer into rank 0's, or else copies rank 0's to the others. */
bool gpu_exchange(device *on, const device_buffer *held, size_t floats, bool summing);

typedef struct device_options {
    const char *kernels; /* the CPU's instruction set */
    /* Streams of micro-batches that run at once, each with its own arena and gradients. Results depend on this, and
     * not on the threads. With one lane, threads share each op instead. */
    size_t lanes;
    /* Unless this is 0, SLOT_FEATURES has only this many rows, and they are already in order: those of the row at place
     * p of a run are at p % window_rows. A GPU must then stage them. */
    size_t window_rows;

    gpu_link *link; /* NULL for the CPU, which ignores the rest */
    precision arithmetic;
    size_t budget_bytes; /* snug's to keep to, as a driver may grant more than it has */
    size_t weight_count;
    /* Unless this is 0, the data stays on the host, and up to this many rows are sent while the last ones are in use.
     */
    size_t staged_rows, feature_count, staging_threads;
    sample_shape sample; /* of the rows' windows or images */
} device_options;

/* While the host fills one stage, the one before is copied, and the one before that is in use. */
enum { GPU_STAGES = 3 };

/* After this many fp16 steps in a row have overflowed, a GPU skips all that follow. */
enum { GPU_MOST_SKIPS = 16 };

/* What the stages take on a GPU, and again of the host's pinned memory. */
size_t gpu_staging_bytes(size_t rows, size_t feature_count, sample_shape sample);
/* What each feed takes on a GPU, staged or not. */
size_t gpu_feed_bytes(sample_shape sample);
/* What a GPU that does not stage takes for the store, and for that many rows' places in it. */
size_t gpu_samples_bytes(sample_shape sample, size_t rows);
/* The most that the host takes while it puts those there. */
size_t gpu_sending_bytes(sample_shape sample, size_t rows);
/* What a GPU takes beside the buffers that it is asked for. */
size_t gpu_own_bytes(const gpu *card, precision arithmetic, size_t weight_count);

/* The cells of the list's largest arena tensor. A GPU refuses a list in which that is above GPU_MOST_CELLS. */
size_t gpu_largest_arena_cells(const op_list *list);

/* Uploads to the start of a GPU's buffer without waiting, so `from` must stay as it is until the next wait. */
bool gpu_send(device *on, device_buffer *to, const void *from, size_t bytes);
/* The same, for the `variations` of the feed that `samples` mirrors. */
bool gpu_send_variations(device *on, device_buffer *samples);

static inline storage_kind storage_of(precision arithmetic) {
    return arithmetic == PRECISION_FP16 ? STORE_FP16 : arithmetic == PRECISION_BF16 ? STORE_BF16 : STORE_FP32;
}

typedef struct bindings {
    device_buffer *at[SLOT_COUNT];
} bindings;

/* What a device keeps count of. The loss is scaled only in fp16. */
typedef struct device_tally {
    double loss_sum;
    float loss_scale;
    uint32_t calm_steps, skipped_steps, skipped_in_a_row;
} device_tally;

typedef struct backend {
    /* Later failures are recorded in `ctx`, whose pool the device uses. */
    device *(*open)(context *ctx, const device_options *options);
    void (*close)(device *on);

    /* Zeroed. */
    device_buffer *(*buffer_new)(device *on, size_t bytes, bool for_each_lane);
    /* The device's view of host memory, which must outlive it. After changing that memory, upload it; after the device
     * has written to the view, download it. Both cost nothing where the memory is shared. */
    device_buffer *(*buffer_mirror)(device *on, buffer_slot slot, void *host, size_t bytes);
    void (*buffer_free)(device_buffer *held); /* accepts NULL, as do close and program_free */
    /* These two wait for what came before. */
    bool (*upload)(device *on, device_buffer *to, size_t offset_bytes, const void *from, size_t bytes);
    bool (*download)(device *on, void *to, const device_buffer *from, size_t offset_bytes, size_t bytes);

    device_program *(*compile)(device *on, const op_list *list);
    void (*program_free)(device_program *program);
    /* Runs `over_rows`, shared among the lanes in micro-batches, and then `once`; either may be NULL, and `once` alone
     * sees only the first lane. With a `control` it is a training step, which may be recorded and replayed. It
     * allocates nothing, and may return before it is done. */
    bool (*run)(device *on, const device_program *over_rows, const device_program *once, const bindings *buffers,
                range rows, const step_control *control);
    /* Getting waits for what came before, and changes nothing. Putting back what was got restores it exactly. */
    bool (*tally)(device *on, device_tally *counts, bool putting);
} backend;

extern const backend cpu_backend, gpu_backend;

static inline const backend *backend_for(const device_options *options) {
    return options->link ? &gpu_backend : &cpu_backend;
}

#endif
