/* Orthogonal iteration, over evenly spaced rows. */
#include "glm/components.h"

#include "base/pool.h"
#include "base/random.h"

#include <math.h>
#include <string.h>

enum { ITERATIONS = 16, MOST_ROWS = 2048 };

/* What is left of a direction, once the earlier ones are taken out, is only rounding below this share of it. */
static const double LEAST_REMAINDER = 1e-6;

typedef struct iteration {
    const design *design;
    double *directions, *products; /* [count, dense_width] */
} iteration;

static double dot(const double *a, const double *b, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static void multiply_by_covariance(void *argument, size_t which, size_t worker) {
    (void)worker;
    const iteration *state = argument;
    const design_shape shape = state->design->shape;
    const size_t width = shape.dense_width, rows = size_min(shape.rows, MOST_ROWS);
    const double *direction = state->directions + which * width;
    double *product = memset(state->products + which * width, 0, width * sizeof(double));
    for (size_t i = 0; i < rows; i++) {
        const float *row = state->design->dense + i * shape.rows / rows * width;
        double along = 0;
        for (size_t j = 0; j < width; j++)
            along += direction[j] * row[j];
        for (size_t j = 0; j < width; j++)
            product[j] += along * row[j];
    }
}

static void orthonormalise(double *directions, size_t count, size_t width) {
    for (double *direction = directions; direction < directions + count * width; direction += width) {
        const double before = sqrt(dot(direction, direction, width));
        for (const double *earlier = directions; earlier < direction; earlier += width) {
            const double along = dot(direction, earlier, width);
            for (size_t j = 0; j < width; j++)
                direction[j] -= along * earlier[j];
        }
        const double length = sqrt(dot(direction, direction, width));
        for (size_t j = 0; j < width; j++)
            direction[j] = length > LEAST_REMAINDER * before ? direction[j] / length : 0;
    }
}

bool components_find(context *ctx, const design *design, size_t count, double *out) {
    const size_t width = design->shape.dense_width;
    iteration state = {.design = design, .directions = out, .products = allocate(ctx, count * width, sizeof(double))};
    TRY(state.products);
    for (size_t i = 0; i < count * width; i++)
        out[i] = (double)(random_bits(0, i) >> 11) * 0x1p-52 - 1;
    for (size_t i = 0; i < ITERATIONS; i++) {
        pool_run(ctx->pool, count, multiply_by_covariance, &state);
        memcpy(out, state.products, count * width * sizeof(double));
        orthonormalise(out, count, width);
    }
    release(state.products);
    return true;
}
