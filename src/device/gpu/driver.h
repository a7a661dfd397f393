/* The little that differs between CUDA and OpenCL. Work runs in the order that it is given. */
#ifndef SNUG_DEVICE_GPU_DRIVER_H
#define SNUG_DEVICE_GPU_DRIVER_H

#include "device/backend.h"

typedef uint32_t word;
typedef uint64_t word64;

#include "device/kernels/arguments.h"

#define KERNEL_ID(name) KERNEL_##name,
typedef enum kernel_id { GPU_KERNELS(KERNEL_ID) KERNEL_COUNT } kernel_id;

extern const char *const kernel_names[KERNEL_COUNT];
/* The build makes these from src/device/kernels. The PTX is empty if the compiler could not. */
extern const char kernels_opencl_source[], kernels_ptx[];

typedef union gpu_memory {
    unsigned long long address; /* CUDA's; 0 for none in both */
    void *object;               /* OpenCL's */
} gpu_memory;

typedef struct kernel_launch {
    kernel_id kernel;
    size_t groups;
    kernel_arguments arguments;
    gpu_memory buffers[KERNEL_BUFFERS];
} kernel_launch;

/* A batch's way to the device. */
typedef struct gpu_stage {
    void *pinned;
    gpu_memory memory;
    void *pinned_object, *sent, *finished; /* the driver's own */
} gpu_stage;

typedef struct gpu_driver {
    gpu_link *(*connect)(context *ctx, const gpu *card);
    void (*disconnect)(gpu_link *link);
    /* Every other call lies between these, on one thread. */
    bool (*enter)(gpu_link *link);
    void (*leave)(gpu_link *link);

    bool (*allocate)(gpu_link *link, size_t bytes, gpu_memory *out); /* zeroed */
    void (*release)(gpu_link *link, gpu_memory memory);              /* after the work so far */
    /* These two wait. */
    bool (*write)(gpu_link *link, gpu_memory to, size_t offset_bytes, const void *from, size_t bytes);
    bool (*read)(gpu_link *link, void *to, gpu_memory from, size_t offset_bytes, size_t bytes);
    bool (*launch)(gpu_link *link, const kernel_launch *work);

    /* A stage is pinned, and then in turn awaited, filled, sent beside the running work, used, and finished with. */
    bool (*stage_pin)(gpu_link *link, gpu_stage *stage, size_t bytes);
    void (*stage_unpin)(gpu_link *link, gpu_stage *stage); /* even after a failure */
    bool (*stage_await)(gpu_link *link, gpu_stage *stage);
    bool (*stage_send)(gpu_link *link, gpu_stage *stage, size_t bytes);
    bool (*stage_finish)(gpu_link *link, gpu_stage *stage);

    /* The rest may be NULL. Does what `multiply` would, but for a bias, a mask and a ReLU, if the link `has_blas`. */
    bool (*multiply)(gpu_link *link, const kernel_launch *work, bool x_transposed, bool y_transposed,
                     precision arithmetic);
    /* Between the first two, work is recorded and not run. The second must follow, and gives NULL after any failure. */
    bool (*record_begin)(gpu_link *link);
    void *(*record_end)(gpu_link *link);
    bool (*replay)(gpu_link *link, void *recording);
    void (*forget)(gpu_link *link, void *recording);
} gpu_driver;

extern const gpu_driver cuda_driver, opencl_driver;

/* Each driver's own link starts with this. */
struct gpu_link {
    const gpu_driver *driver;
    context *ctx; /* of whoever is using it */
    gpu card;
    bool has_blas;
    size_t used_bytes, peak_bytes;
};

/* Records a driver's failure, and yields false. */
#define fail_on_gpu(link, out_of_memory, call, meaning)                                                                \
    fail_blaming((link)->ctx, CAUSE_DEVICE, (out_of_memory) ? SNUG_DOES_NOT_FIT : SNUG_FAILED, "%s failed in %s: %s",  \
                 gpu_id(&(link)->card).text, call, meaning)

#endif
