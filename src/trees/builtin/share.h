/* The rows that one rank holds. A set of rows is cut into stripes, which are dealt to the ranks in turn, so that each
 * has its part of every node even if the table is sorted. A rank numbers its own rows from 0.
 *
 * A floating sum is made a stripe at a time, and the stripes' sums are then added in order. So neither threads nor
 * ranks can change it. */
#ifndef SNUG_TREES_BUILTIN_SHARE_H
#define SNUG_TREES_BUILTIN_SHARE_H

#include "base/pool.h"
#include "features/dataset.h"

enum { STRIPE_ROWS = 4096 };

/* Zeroed, it is all of the rows. */
typedef struct share {
    size_t rank, other_ranks;
    bool (*sum_words)(context *ctx, void *user, uint64_t *words, size_t count);
    void *user;
    context *ctx; /* records a failure to reach the others */
} share;

/* Collective: replaces each 64-bit word by its sum over the ranks. Where all ranks but one hold zeros, that gathers
 * values of any type. `bytes` is a multiple of 8. Alone, it does nothing. */
bool share_sum(const share *share, void *words, size_t bytes);

/* Collective: replaces `value` by the least that any rank has. */
bool share_least(const share *share, size_t *value);

static inline bool is_shared(const share *share) {
    return share->other_ranks > 0;
}

/* Which of all the stripes this rank's `own`th is. */
static inline size_t share_stripe(const share *share, size_t own) {
    return own * (share->other_ranks + 1) + share->rank;
}

/* The rows of this rank's `own`th stripe, in a set of that many. */
static inline range share_stripe_rows(const share *share, size_t all_rows, size_t own) {
    return range_chunk(all_rows, STRIPE_ROWS, share_stripe(share, own));
}

/* How many of a set's stripes this rank holds. Rank 0 has the most. */
static inline size_t share_stripes(const share *share, size_t all_rows) {
    return (divide_up(all_rows, STRIPE_ROWS) + share->other_ranks - share->rank) / (share->other_ranks + 1);
}

/* How many of its rows. */
static inline size_t share_rows(const share *share, size_t all_rows) {
    const size_t stripes = share_stripes(share, all_rows);
    if (stripes == 0)
        return 0;
    const range last = share_stripe_rows(share, all_rows, stripes - 1);
    return (stripes - 1) * STRIPE_ROWS + last.end - last.begin;
}

/* The labels and weights of this rank's `own`th stripe, borrowed. */
static inline dataset share_truth(const share *share, const dataset *all, size_t own) {
    const range rows = share_stripe_rows(share, all->shape.rows, own);
    dataset stripe = {.shape = all->shape,
                      .labels = all->labels + rows.begin,
                      .weights = all->weights ? all->weights + rows.begin : NULL};
    stripe.shape.rows = rows.end - rows.begin;
    return stripe;
}

#endif
