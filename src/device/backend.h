/* A device that runs op lists. */
#ifndef SNUG_DEVICE_BACKEND_H
#define SNUG_DEVICE_BACKEND_H

#include "base/pool.h"
#include "device/ops.h"

typedef struct device device;
typedef struct device_buffer device_buffer;
typedef struct device_program device_program;

typedef struct device_options {
    const char *kernels; /* the CPU's instruction set */
    /* Streams of micro-batches that run at once, each with its own arena and gradients. Results depend on this, and
     * not on the threads. With one lane, threads share each op instead. */
    size_t lanes;
} device_options;

typedef struct bindings {
    device_buffer *at[SLOT_COUNT];
} bindings;

typedef struct backend {
    /* Later failures are recorded in `ctx`, whose pool the device uses. */
    device *(*open)(context *ctx, const device_options *options);
    void (*close)(device *on);

    /* Zeroed. */
    device_buffer *(*buffer_new)(device *on, size_t bytes, bool for_each_lane);
    /* The device's view of host memory, which must outlive it. After changing that memory, upload it; after the device
     * has written to the view, download it. Both cost nothing where the memory is shared. */
    device_buffer *(*buffer_mirror)(device *on, void *host, size_t bytes);
    void (*buffer_free)(device_buffer *held); /* accepts NULL, as do close and program_free */
    bool (*upload)(device *on, device_buffer *to, size_t offset_bytes, const void *from, size_t bytes);
    bool (*download)(device *on, void *to, const device_buffer *from, size_t offset_bytes, size_t bytes);

    device_program *(*compile)(device *on, const op_list *list);
    void (*program_free)(device_program *program);
    /* Runs a list over rows, shared among the lanes in micro-batches; or once, if it takes no rows. It allocates
     * nothing, and may return before it is done. */
    bool (*run)(device *on, const device_program *program, const bindings *buffers, range rows);
    bool (*wait)(device *on);
} backend;

extern const backend cpu_backend;

#endif
