/* A dataset's samples, scaled as a net reads them. */
#ifndef SNUG_NETS_FEED_H
#define SNUG_NETS_FEED_H

#include "device/ops.h"
#include "features/dataset.h"

typedef struct net_feed {
    sample_feed base;
    const dataset *rows;
    const float *scaling; /* each channel's mean, and then each one's scale */
    size_t first;         /* the dataset's row that is the device's row 0 */
    uint64_t variations;  /* the stream that flips and shifts images; 0 for none */
} net_feed;

net_feed feed_of(const dataset *rows, const float *scaling);

#endif
