/* Each row's gradient and hessian, as integers. Sums of integers are exact, so a tree is the same however its rows
 * are shared among threads, and a histogram found by subtraction is the same as one that was counted. */
#ifndef SNUG_TREES_BUILTIN_GRADIENTS_H
#define SNUG_TREES_BUILTIN_GRADIENTS_H

#include "model/objectives.h"
#include "trees/builtin/share.h"

typedef struct sums {
    int64_t gradient, hessian;
} sums;

/* How a row's pair, or a histogram slot's sum of them, is stored. If every hessian is 1, a single word holds the
 * gradient above a count of rows, which halves a histogram. Otherwise two words hold a `sums`. Any sum of gradients or
 * hessians is below 2^51 in size. */
typedef struct sum_format {
    size_t words;
    unsigned count_bits; /* with one word */
    double gradient_unit, hessian_unit;
} sum_format;

/* The sums of one stripe's absolute values, which set the units. */
typedef struct gradient_sizes {
    double gradient, hessian;
} gradient_sizes;

/* Of one rank's share of the rows. */
typedef struct gradients {
    sum_format format;
    share share;
    int64_t *pairs; /* [rows, format.words] */
    sums total;
    float *exact;          /* [format.words, rows]: gradients, then hessians, before rounding */
    gradient_sizes *sizes; /* [every rank's stripes] */
    sums *rounded;         /* [stripes]: scratch */
} gradients;

/* The `words` of these rows' sum_format. */
size_t sum_words_for(const dataset_shape *shape);
/* Their format, before its units are chosen. */
sum_format sum_format_for(const dataset_shape *shape);
/* What gradients_new allocates for a share of that many rows. */
size_t gradients_bytes(const dataset_shape *shape, size_t own_rows);

/* Allocates room for a share of the rows of `shape`. Free `out` even after a failure. */
bool gradients_new(context *ctx, const dataset_shape *shape, const share *share, gradients *out);
/* Releases their memory, and zeroes them. */
void gradients_free(gradients *gradients);

/* Collective: recomputes them for one output of the task's objective. The request has every rank's rows, and this
 * rank's predictions. `pool` may be NULL. Fails if they have diverged. */
bool gradients_update(context *ctx, thread_pool *pool, gradients *gradients, const gradient_request *request);

/* The steps of that, for a caller that holds only some stripes at a time. First, the gradients of the one stripe that
 * `request` holds. `hessian` is written only with two words. */
gradient_sizes gradients_differentiate(const gradient_request *request, size_t words, float *gradient, float *hessian);
/* Collective: chooses the units from `sizes`, [every rank's stripes], which are zeros but for this rank's. It leaves
 * them all zeros. */
bool gradients_choose_units(context *ctx, const share *share, gradient_sizes *sizes, size_t stripes,
                            sum_format *format);
/* Rounds one stripe's into `pairs`, and returns their sum. */
sums gradients_round(const sum_format *format, const float *gradient, const float *hessian, size_t rows,
                     int64_t *pairs);

#define fail_overflow(ctx)                                                                                             \
    fail(ctx, SNUG_FAILED, "training overflowed float32; lower learning_rate, or scale the target or weights down")

static inline sums sums_at(const sum_format *format, const int64_t *slots, size_t index) {
    if (format->words == 2)
        return (sums){slots[2 * index], slots[2 * index + 1]};
    return (sums){slots[index] >> format->count_bits, slots[index] & (((int64_t)1 << format->count_bits) - 1)};
}

static inline sums sums_add(sums a, sums b) {
    return (sums){a.gradient + b.gradient, a.hessian + b.hessian};
}

static inline sums sums_subtract(sums a, sums b) {
    return (sums){a.gradient - b.gradient, a.hessian - b.hessian};
}

#endif
