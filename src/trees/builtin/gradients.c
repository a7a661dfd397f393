#include "trees/builtin/gradients.h"

#include "base/avx2.h"
#include "base/memory.h"

#include <math.h>
#include <string.h>

enum {
    SUM_BITS = 50,
    /* Beyond this the count would leave an average gradient fewer than 20 bits. */
    MOST_COUNT_BITS = 21,
    FEWEST_COUNT_BITS = 12,
    PARTIAL_SUMS = 8
};

typedef struct gradient_work {
    gradients *gradients;
    gradient_request request; /* with every rank's rows, and this one's predictions */
    size_t rows;              /* of this rank */
} gradient_work;

size_t sum_words_for(const dataset_shape *shape) {
    return objective_of_shape(shape)->unit_hessian && !shape->weighted && shape->rows >> MOST_COUNT_BITS == 0 ? 1 : 2;
}

sum_format sum_format_for(const dataset_shape *shape) {
    sum_format format = {
        .words = sum_words_for(shape), .count_bits = FEWEST_COUNT_BITS, .gradient_unit = 1, .hessian_unit = 1};
    while (shape->rows >> format.count_bits)
        format.count_bits++;
    return format;
}

size_t gradients_bytes(const dataset_shape *shape, size_t own_rows) {
    return own_rows * sum_words_for(shape) * (sizeof(int64_t) + sizeof(float)) +
           shape->rows / STRIPE_ROWS * (sizeof(gradient_sizes) + sizeof(sums));
}

bool gradients_new(context *ctx, const dataset_shape *shape, const share *share, gradients *out) {
    const size_t values = share_rows(share, shape->rows) * sum_words_for(shape);
    *out = (gradients){.format = sum_format_for(shape),
                       .share = *share,
                       .pairs = allocate(ctx, values, sizeof(int64_t)),
                       .exact = allocate(ctx, values, sizeof(float)),
                       .sizes = allocate(ctx, divide_up(shape->rows, STRIPE_ROWS), sizeof(gradient_sizes)),
                       .rounded = allocate(ctx, share_stripes(share, shape->rows), sizeof(sums))};
    return out->pairs && out->exact && out->sizes && out->rounded;
}

void gradients_free(gradients *gradients) {
    release(gradients->pairs);
    release(gradients->exact);
    release(gradients->sizes);
    release(gradients->rounded);
    *gradients = (struct gradients){0};
}

static double sum_of_sizes(const float *values, size_t count) {
    double partial[PARTIAL_SUMS] = {0}, total = 0;
    size_t at = 0;
    for (; at + PARTIAL_SUMS <= count; at += PARTIAL_SUMS)
        for (size_t i = 0; i < PARTIAL_SUMS; i++)
            partial[i] += fabsf(values[at + i]);
    for (; at < count; at++)
        total += fabsf(values[at]);
    for (size_t i = 0; i < PARTIAL_SUMS; i++)
        total += partial[i];
    return total;
}

gradient_sizes gradients_differentiate(const gradient_request *request, size_t words, float *gradient, float *hessian) {
    const dataset *stripe = request->train;
    const size_t rows = stripe->shape.rows;
    if (words == 2) {
        objective_of_shape(&stripe->shape)->gradients(request, (range){0, rows}, gradient, hessian);
        return (gradient_sizes){.gradient = sum_of_sizes(gradient, rows), .hessian = sum_of_sizes(hessian, rows)};
    }
    for (size_t row = 0; row < rows; row++)
        gradient[row] = request->predictions[row] - stripe->labels[row];
    return (gradient_sizes){.gradient = sum_of_sizes(gradient, rows)};
}

/* The nearest integer to a value below 2^51, in a form that vectorises. */
static inline int64_t nearest_integer(double value) {
    double shifted = value + 0x1.8p52;
    int64_t bits;
    memcpy(&bits, &shifted, sizeof bits);
    return bits - 0x4338000000000000;
}

static inline __attribute__((always_inline)) sums round_rows(const sum_format *format, const float *gradient,
                                                             const float *hessian, size_t rows, int64_t *pairs) {
    const sum_format own = *format;
    const double gradient_scale = 1 / own.gradient_unit, hessian_scale = 1 / own.hessian_unit;
    int64_t totals[2] = {0, 0};
    for (size_t row = 0; own.words == 1 && row < rows; row++)
        totals[0] += pairs[row] =
            (int64_t)((uint64_t)nearest_integer(gradient[row] * gradient_scale) << own.count_bits | 1);
    for (size_t row = 0; own.words == 2 && row < rows; row++) {
        totals[0] += pairs[2 * row] = nearest_integer(gradient[row] * gradient_scale);
        totals[1] += pairs[2 * row + 1] = nearest_integer(hessian[row] * hessian_scale);
    }
    return sums_at(&own, totals, 0);
}

AVX2 static sums round_rows_avx2(const sum_format *format, const float *gradient, const float *hessian, size_t rows,
                                 int64_t *pairs) {
    return round_rows(format, gradient, hessian, rows, pairs);
}

sums gradients_round(const sum_format *format, const float *gradient, const float *hessian, size_t rows,
                     int64_t *pairs) {
    if (cpu_has_avx2())
        return round_rows_avx2(format, gradient, hessian, rows, pairs);
    return round_rows(format, gradient, hessian, rows, pairs);
}

/* The smallest power of two in whose units `total` is below 2^bits. */
static double unit_for(double total, unsigned bits) {
    int exponent;
    frexp(total, &exponent);
    return ldexp(1, exponent - (int)bits);
}

bool gradients_choose_units(context *ctx, const share *share, gradient_sizes *sizes, size_t stripes,
                            sum_format *format) {
    TRY(share_sum(share, sizes, stripes * sizeof *sizes));
    gradient_sizes total = {0, 0};
    for (size_t i = 0; i < stripes; i++) {
        total.gradient += sizes[i].gradient;
        total.hessian += sizes[i].hessian;
        sizes[i] = (gradient_sizes){0, 0};
    }
    if (!isfinite(total.gradient + total.hessian))
        return fail_overflow(ctx);
    format->gradient_unit = unit_for(total.gradient, format->words == 1 ? 62 - format->count_bits : SUM_BITS);
    format->hessian_unit = format->words == 1 ? 1 : unit_for(total.hessian, SUM_BITS);
    return true;
}

static float *hessians_of(const gradient_work *work) {
    return work->gradients->exact + (work->gradients->format.words - 1) * work->rows;
}

static void differentiate_stripe(void *argument, size_t own, size_t worker) {
    (void)worker;
    const gradient_work *work = argument;
    gradients *gradients = work->gradients;
    const size_t first = own * STRIPE_ROWS;
    const dataset stripe = share_truth(&gradients->share, work->request.train, own);
    gradient_request request = work->request;
    request.train = &stripe;
    request.predictions += first * output_width(&stripe.shape);
    gradients->sizes[share_stripe(&gradients->share, own)] =
        gradients_differentiate(&request, gradients->format.words, gradients->exact + first, hessians_of(work) + first);
}

static void round_stripe(void *argument, size_t own, size_t worker) {
    (void)worker;
    const gradient_work *work = argument;
    gradients *gradients = work->gradients;
    const range rows = range_chunk(work->rows, STRIPE_ROWS, own);
    gradients->rounded[own] =
        gradients_round(&gradients->format, gradients->exact + rows.begin, hessians_of(work) + rows.begin,
                        rows.end - rows.begin, gradients->pairs + rows.begin * gradients->format.words);
}

bool gradients_update(context *ctx, thread_pool *pool, gradients *gradients, const gradient_request *request) {
    const share *share = &gradients->share;
    const dataset *train = request->train;
    gradient_work work = {.gradients = gradients, .request = *request, .rows = share_rows(share, train->shape.rows)};
    const size_t stripes = share_stripes(share, train->shape.rows);
    pool_run_affine(pool, stripes, differentiate_stripe, &work);
    TRY(gradients_choose_units(ctx, share, gradients->sizes, divide_up(train->shape.rows, STRIPE_ROWS),
                               &gradients->format));
    pool_run_affine(pool, stripes, round_stripe, &work);
    gradients->total = (sums){0, 0};
    for (size_t i = 0; i < stripes; i++)
        gradients->total = sums_add(gradients->total, gradients->rounded[i]);
    return true;
}
