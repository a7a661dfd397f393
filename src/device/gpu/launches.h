/* What the files that launch kernels share. Each op's launch starts from `work`, which has all that the op says. */
#ifndef SNUG_DEVICE_GPU_LAUNCHES_H
#define SNUG_DEVICE_GPU_LAUNCHES_H

#include "device/gpu/gpu_device.h"

kernel_launch blank_launch(const device *on);
void bind_tensor(const gpu_call *call, kernel_launch *work, size_t position, tensor used);
bool launch_groups(const device *on, kernel_launch *work, kernel_id kernel, size_t groups);
bool launch_cells(const device *on, kernel_launch *work, kernel_id kernel, size_t cells);

/* Any of that layer's three ops. */
bool launch_linear(const gpu_call *call, const op *of, kernel_launch *work);
bool launch_convolution(const gpu_call *call, const op *of, kernel_launch *work);

/* These wait for the device, and call the program's own code. */
bool call_host_loss(const gpu_call *call, const op *of, kernel_launch *work);
bool call_host_update(const gpu_call *call, const op *of);

#endif
