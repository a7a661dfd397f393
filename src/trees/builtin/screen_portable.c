/* The screen's kernels in SSE2, NEON, or whatever else the compiler has. */
#include "trees/builtin/screen.h"

#include <string.h>

enum { VECTOR_FLOATS = 4 };

typedef float vector __attribute__((vector_size(16), may_alias));
typedef int32_t lanes __attribute__((vector_size(16), may_alias));

static inline vector choose(lanes first, vector a, vector b) {
    return (vector)((first & (lanes)a) | (~first & (lanes)b));
}

static inline vector larger(vector a, vector b) {
    return choose(a > b, a, b);
}

static inline vector smaller(vector a, vector b) {
    return choose(a < b, a, b);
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

const screen_kernels screen_portable = {gather, scan};
