/* The screen's kernels in SSE2, NEON, or whatever else the compiler has. */
#include "trees/builtin/screen.h"

#include <string.h>

enum { VECTOR_FLOATS = 4 };

typedef float vector __attribute__((vector_size(16), may_alias));
typedef int32_t lanes __attribute__((vector_size(16), may_alias));

static inline vector larger(vector a, vector b) {
    return (vector)(((a > b) & (lanes)a) | (~(a > b) & (lanes)b));
}

static inline bool any_set(lanes mask) {
    return (mask[0] | mask[1] | mask[2] | mask[3]) != 0;
}

static inline lanes rows_in_node(const screened_node *node, const int32_t *rows) {
    const int32_t *masks = node->row_masks;
    return (lanes){masks[rows[0]], masks[rows[1]], masks[rows[2]], masks[rows[3]]};
}

#include "trees/builtin/screen_scan.h"

static void gather(const float *values, const int32_t *rows, size_t count, float *out) {
    for (size_t i = 0; i < count; i++)
        out[i] = values[rows[i]];
}

static unsigned reaching(const float *scores, float threshold) {
    unsigned bits = 0;
    for (size_t lane = 0; lane < SCREEN_LANES; lane++)
        bits |= (unsigned)(scores[lane] >= threshold) << lane;
    return bits;
}

const screen_kernels screen_portable = {gather, scan, reaching};
