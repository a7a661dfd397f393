#include "trees/builtin/margins.h"

#include "base/memory.h"

#include <string.h>

typedef struct margin_transfer {
    const margin_store *store;
    bool saving;
    state_stream *stream;
    float *passing; /* a stripe, on its way between ranks */
} margin_transfer;

static bool transfer_stripe(const margin_transfer *transfer, row_set_kind set, size_t stripe) {
    const margin_store *store = transfer->store;
    const range rows = range_chunk(store->all_rows[set], STRIPE_ROWS, stripe);
    const size_t bytes = (rows.end - rows.begin) * store->outputs * sizeof(float);
    const size_t summed_bytes = divide_up(bytes, sizeof(uint64_t)) * sizeof(uint64_t);
    const size_t own = stripe / (store->share->other_ranks + 1);
    const bool is_own = share_stripe(store->share, own) == stripe;
    float *margins = is_own ? store->load(store->user, set, own) : NULL;
    TRY(margins || !is_own);
    if (!is_shared(store->share)) {
        TRY(transfer_bytes(transfer->stream, margins, bytes));
        return transfer->saving || store->store(store->user, set, own);
    }
    memset(transfer->passing, 0, summed_bytes);
    if (transfer->saving && margins)
        memcpy(transfer->passing, margins, bytes);
    if (!transfer->saving && transfer->stream)
        TRY(transfer_bytes(transfer->stream, transfer->passing, bytes));
    TRY(share_sum(store->share, transfer->passing, summed_bytes));
    if (transfer->saving)
        return !transfer->stream || transfer_bytes(transfer->stream, transfer->passing, bytes);
    if (!margins)
        return true;
    memcpy(margins, transfer->passing, bytes);
    return store->store(store->user, set, own);
}

static bool transfer_stripes(const margin_transfer *transfer) {
    for (row_set_kind set = TRAINING_SET; set < ROW_SETS; set++)
        for (size_t stripe = 0; stripe < divide_up(transfer->store->all_rows[set], STRIPE_ROWS); stripe++)
            TRY(transfer_stripe(transfer, set, stripe));
    return true;
}

bool margins_transfer(context *ctx, const margin_store *store, bool saving, state_stream *stream) {
    const size_t row_bytes = store->outputs * sizeof(float);
    const size_t bytes = (store->all_rows[TRAINING_SET] + store->all_rows[VALIDATION_SET]) * row_bytes;
    size_t stored_bytes = bytes;
    if (stream)
        TRY(transfer_size(stream, &stored_bytes));
    if (stored_bytes != bytes)
        return state_stream_refuse(stream);
    margin_transfer transfer = {.store = store, .saving = saving, .stream = stream};
    if (is_shared(store->share))
        TRY(resize(ctx, &transfer.passing, STRIPE_ROWS, row_bytes));
    const bool ok = transfer_stripes(&transfer);
    release(transfer.passing);
    return ok;
}
