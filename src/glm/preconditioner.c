#include "glm/preconditioner.h"

#include "base/pool.h"
#include "glm/rows.h"

#include <math.h>
#include <string.h>

enum { WIDEST_FACTOR = 1024, TILE_COLUMNS = 8, ROWS_AT_ONCE = 4, OUTPUTS_AT_ONCE = 8 };

/* Relative to the diagonal. It keeps the factor finite when columns repeat and there is no penalty. */
static const double JITTER = 1e-9;

/* A factor costs side³ / 6, which must not dwarf the passes over the rows that it saves. */
static size_t side_of(design_shape shape) {
    const size_t side = shape.dense_width;
    return side <= WIDEST_FACTOR && side * side <= 256 * shape.rows ? side : 0;
}

size_t preconditioner_bytes(design_shape shape) {
    const size_t side = size_min(size_min(shape.dense_width, WIDEST_FACTOR), (size_t)sqrt(256 * (double)shape.rows));
    return (2 * side * side + shape.width + 1) * sizeof(double);
}

typedef struct gram_request {
    const design *design;
    const float *weights;
    double *out;
} gram_request;

static void add_gram_tile(void *argument, size_t tile, size_t worker) {
    (void)worker;
    const gram_request *request = argument;
    const size_t side = request->design->shape.dense_width;
    const range columns = range_chunk(side, TILE_COLUMNS, tile);
    for (size_t row = 0; row < request->design->shape.rows; row++) {
        const float *x = request->design->dense + row * side;
        for (size_t i = columns.begin; i < columns.end; i++) {
            const double scaled = (double)x[i] * (request->weights ? request->weights[row] : 1);
            double *sums = request->out + i * side;
            for (size_t j = 0; j <= i; j++)
                sums[j] += scaled * x[j];
        }
    }
}

bool preconditioner_new(context *ctx, const design *design, const float *weights, preconditioner *out) {
    const size_t side = side_of(design->shape);
    *out = (preconditioner){.width = design->shape.width,
                            .side = side,
                            .cosines = allocate(ctx, side * side, sizeof(double)),
                            .factor = allocate(ctx, side * side, sizeof(double)),
                            .diagonal = allocate(ctx, design->shape.width + 1, sizeof(double))};
    TRY(out->cosines && out->factor && out->diagonal);
    gram_request request = {.design = design, .weights = weights, .out = out->cosines};
    pool_run(ctx->pool, divide_up(side, TILE_COLUMNS), add_gram_tile, &request);
    for (size_t i = 0; i < side; i++) {
        for (size_t j = 0; j < i; j++) {
            const double norms = sqrt(out->cosines[i * side + i] * out->cosines[j * side + j]);
            out->cosines[i * side + j] = norms > 0 ? out->cosines[i * side + j] / norms : 0;
        }
    }
    return true;
}

void preconditioner_free(preconditioner *preconditioner) {
    release(preconditioner->cosines);
    release(preconditioner->factor);
    release(preconditioner->diagonal);
    *preconditioner = (struct preconditioner){0};
}

/* Cholesky's step for `count` rows of one column, whose diagonal is known. The rows' sums run side by side. */
ALWAYS_INLINE void factor_cells(preconditioner *preconditioner, const double *curvatures, size_t row, size_t column,
                                size_t count) {
    const size_t side = preconditioner->side;
    const double *cosines = preconditioner->cosines + row * side, *pivots = preconditioner->factor + column * side;
    double *factor = preconditioner->factor + row * side, rests[ROWS_AT_ONCE];
    for (size_t i = 0; i < count; i++)
        rests[i] = cosines[i * side + column] * sqrt(curvatures[row + i] * curvatures[column]);
    for (size_t k = 0; k < column; k++)
        for (size_t i = 0; i < count; i++)
            rests[i] -= factor[i * side + k] * pivots[k];
    for (size_t i = 0; i < count; i++)
        factor[i * side + column] = rests[i] / pivots[column];
}

void preconditioner_update(preconditioner *preconditioner, const double *curvatures, double penalty) {
    const size_t side = preconditioner->side, width = preconditioner->width;
    double *diagonal = preconditioner->diagonal;
    for (size_t i = 0; i <= width; i++) {
        const double curvature = curvatures[i] * (1 + JITTER) + (i < width ? penalty : 0);
        diagonal[i] = curvature > 0 ? curvature : 1;
    }
    for (size_t column = 0; column < side; column++) {
        double *pivots = preconditioner->factor + column * side, rest = diagonal[column];
        for (size_t k = 0; k < column; k++)
            rest -= pivots[k] * pivots[k];
        pivots[column] = sqrt(fmax(rest, JITTER * diagonal[column]));
        size_t row = column + 1;
        for (; row + ROWS_AT_ONCE <= side; row += ROWS_AT_ONCE)
            factor_cells(preconditioner, curvatures, row, column, ROWS_AT_ONCE);
        for (; row < side; row++)
            factor_cells(preconditioner, curvatures, row, column, 1);
    }
}

/* Solves the dense columns of `count` neighbouring outputs in place, by substitution forwards and then backwards. */
ALWAYS_INLINE void substitute(const preconditioner *preconditioner, size_t stride, size_t count, double *values) {
    const size_t side = preconditioner->side;
    const double *factor = preconditioner->factor;
    double own[OUTPUTS_AT_ONCE];
    for (size_t i = 0; i < side; i++) {
        memcpy(own, values + i * stride, count * sizeof(double));
        for (size_t j = 0; j < i; j++)
            add_scaled(-factor[i * side + j], values + j * stride, count, own);
        for (size_t k = 0; k < count; k++)
            values[i * stride + k] = own[k] / factor[i * side + i];
    }
    for (size_t i = side; i-- > 0;) {
        for (size_t k = 0; k < count; k++)
            own[k] = values[i * stride + k] /= factor[i * side + i];
        for (size_t j = 0; j < i; j++)
            add_scaled(-factor[i * side + j], own, count, values + j * stride);
    }
}

void preconditioner_apply(const preconditioner *preconditioner, const double *values, size_t outputs, double *out) {
    for (size_t i = 0; i <= preconditioner->width; i++) {
        const double scale = i < preconditioner->side ? 1 : 1 / preconditioner->diagonal[i];
        for (size_t k = i * outputs; k < (i + 1) * outputs; k++)
            out[k] = scale * values[k];
    }
    size_t k = 0;
    for (; k + OUTPUTS_AT_ONCE <= outputs; k += OUTPUTS_AT_ONCE)
        substitute(preconditioner, outputs, OUTPUTS_AT_ONCE, out + k);
    for (; k + SIMD_LANES <= outputs; k += SIMD_LANES)
        substitute(preconditioner, outputs, SIMD_LANES, out + k);
    for (; k < outputs; k++)
        substitute(preconditioner, outputs, 1, out + k);
}
