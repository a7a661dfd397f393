/* OpenCL 1.2, loaded at run time. */
#ifndef SNUG_MACHINE_OPENCL_API_H
#define SNUG_MACHINE_OPENCL_API_H

#include "base/text.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

/* The first three list devices. */
/* clang-format off */
#define OPENCL_FUNCTIONS(X) \
    X(clGetPlatformIDs) X(clGetDeviceIDs) X(clGetDeviceInfo) X(clCreateContext) X(clReleaseContext) \
    X(clCreateCommandQueue) X(clReleaseCommandQueue) X(clCreateProgramWithSource) X(clBuildProgram) \
    X(clGetProgramBuildInfo) X(clReleaseProgram) X(clCreateKernel) X(clReleaseKernel) X(clSetKernelArg) \
    X(clCreateBuffer) X(clReleaseMemObject) X(clEnqueueFillBuffer) X(clEnqueueWriteBuffer) X(clEnqueueReadBuffer) \
    X(clEnqueueMapBuffer) X(clEnqueueUnmapMemObject) X(clEnqueueNDRangeKernel) X(clEnqueueMarkerWithWaitList) \
    X(clEnqueueBarrierWithWaitList) X(clWaitForEvents) X(clReleaseEvent) X(clFlush) X(clFinish)
/* clang-format on */

#define OPENCL_POINTER(name) __typeof__(name) *(name);

typedef struct opencl_api {
    OPENCL_FUNCTIONS(OPENCL_POINTER)
} opencl_api;

enum { MOST_OPENCL_DEVICES = 64 };

typedef struct opencl_device {
    cl_device_id id;
    unsigned platform, position; /* within that platform */
} opencl_device;

/* False if there is no loader for OpenCL 1.2. */
bool opencl_load(opencl_api *api);

/* Every platform's devices; "opencl:N" is the Nth. Returns their count, and sets `status` to the first error. */
size_t opencl_list(const opencl_api *api, opencl_device *devices, cl_int *status);

/* A library may have a loader of its own, which puts the platforms in another order. Returns that one's number for the
 * platform with this device, or `otherwise`. */
unsigned opencl_platform_in(const char *library, const char *device_name, unsigned position, unsigned otherwise);

#endif
