/* How quick a device is, measured through its back end. */
#ifndef SNUG_DEVICE_GAUGE_H
#define SNUG_DEVICE_GAUGE_H

#include "device/backend.h"

/* Both try ever larger sizes, up to what fits `options->budget_bytes` or takes long enough. */
bool gauge_products(context *ctx, const device_options *options, double *flops_a_second);
bool gauge_bandwidth(context *ctx, const device_options *options, double *bytes_a_second);

#endif
