#include "trees/builtin/margins.h"

#include "base/memory.h"

#include <string.h>

/* Where a stripe's values are. */
typedef struct stripe_place {
    row_set_kind set;
    size_t own, bytes;
    bool is_own;
} stripe_place;

static size_t count_stripes(const margin_store *store, row_set_kind set) {
    return divide_up(store->all_rows[set], STRIPE_ROWS);
}

static stripe_place place_stripe(const margin_store *store, row_set_kind set, size_t stripe) {
    const range rows = range_chunk(store->all_rows[set], STRIPE_ROWS, stripe);
    const size_t own = stripe / (store->share->other_ranks + 1);
    return (stripe_place){.set = set,
                          .own = own,
                          .bytes = (rows.end - rows.begin) * store->outputs * sizeof(float),
                          .is_own = share_stripe(store->share, own) == stripe};
}

static size_t whole_words(size_t bytes) {
    return divide_up(bytes, sizeof(uint64_t)) * sizeof(uint64_t);
}

/* Room for a stripe on its way between ranks; alone, an empty block. NULL on failure. */
static float *allocate_passing(context *ctx, const margin_store *store) {
    return allocate(ctx, is_shared(store->share) ? STRIPE_ROWS * store->outputs : 0, sizeof(float));
}

/* Gives every rank that stripe's values. NULL on failure. */
static float *fetch_stripe(const margin_store *store, stripe_place place, float *passing) {
    float *values = place.is_own ? store->load(store->user, place.set, place.own) : NULL;
    if (!is_shared(store->share) || (place.is_own && !values))
        return values;
    memset(passing, 0, whole_words(place.bytes));
    if (values)
        memcpy(passing, values, place.bytes);
    return share_sum(store->share, passing, whole_words(place.bytes)) ? passing : NULL;
}

static bool save_stripe(const margin_store *store, stripe_place place, float *passing, state_stream *stream) {
    float *values = fetch_stripe(store, place, passing);
    return values && (!stream || transfer_bytes(stream, values, place.bytes));
}

static bool restore_stripe(const margin_store *store, stripe_place place, float *passing, state_stream *stream) {
    if (is_shared(store->share)) {
        memset(passing, 0, whole_words(place.bytes));
        TRY(!stream || transfer_bytes(stream, passing, place.bytes));
        TRY(share_sum(store->share, passing, whole_words(place.bytes)));
    }
    if (!place.is_own)
        return true;
    float *values = store->load(store->user, place.set, place.own);
    TRY(values);
    if (is_shared(store->share))
        memcpy(values, passing, place.bytes);
    else
        TRY(transfer_bytes(stream, values, place.bytes));
    return store->store(store->user, place.set, place.own);
}

bool margins_transfer(context *ctx, const margin_store *store, bool saving, state_stream *stream) {
    const size_t rows = store->all_rows[TRAINING_SET] + store->all_rows[VALIDATION_SET];
    const size_t bytes = rows * store->outputs * sizeof(float);
    size_t stored_bytes = bytes;
    if (stream)
        TRY(transfer_size(stream, &stored_bytes));
    if (stored_bytes != bytes)
        return state_stream_refuse(stream);
    float *passing = allocate_passing(ctx, store);
    bool ok = passing != NULL;
    for (row_set_kind set = TRAINING_SET; set < ROW_SETS; set++)
        for (size_t stripe = 0; ok && stripe < count_stripes(store, set); stripe++)
            ok = (saving ? save_stripe : restore_stripe)(store, place_stripe(store, set, stripe), passing, stream);
    release(passing);
    return ok;
}

bool margins_gather(context *ctx, const margin_store *store, row_set_kind set, float *out) {
    float *passing = allocate_passing(ctx, store);
    bool ok = passing != NULL;
    for (size_t stripe = 0; ok && stripe < count_stripes(store, set); stripe++) {
        const stripe_place place = place_stripe(store, set, stripe);
        const float *values = fetch_stripe(store, place, passing);
        if (values && out)
            memcpy(out + stripe * STRIPE_ROWS * store->outputs, values, place.bytes);
        ok = values != NULL;
    }
    release(passing);
    return ok;
}
