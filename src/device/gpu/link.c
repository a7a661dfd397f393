#include "device/gpu/driver.h"

#define KERNEL_NAME(name) #name,

const char *const kernel_names[KERNEL_COUNT] = {GPU_KERNELS(KERNEL_NAME)};

gpu_link *gpu_connect(context *ctx, const gpu *card) {
    gpu_link *link = (card->api == API_CUDA ? &cuda_driver : &opencl_driver)->connect(ctx, card);
    if (link && succeeded(ctx))
        return link;
    gpu_disconnect(link);
    atomic_store(&ctx->status, SNUG_DOES_NOT_FIT);
    ctx->blame = CAUSE_DEVICE;
    return NULL;
}

/* A driver that has failed fails again here, which is no news. */
void gpu_disconnect(gpu_link *link) {
    context unheard = {0};
    if (!link)
        return;
    link->ctx = &unheard;
    link->driver->disconnect(link);
}

size_t gpu_peak_bytes(const gpu_link *link) {
    return link->peak_bytes;
}

bool gpu_has_blas(const gpu_link *link) {
    return link->has_blas;
}

size_t gpu_largest_buffer_bytes(const gpu_link *link) {
    return link->card.buffer_bytes;
}
