#include "trees/builtin/share.h"

#include "base/memory.h"

bool share_sum(const share *share, void *words, size_t bytes) {
    if (!is_shared(share))
        return true;
    TRY(succeeded(share->ctx));
    return share->sum_words(share->ctx, share->user, words, bytes / sizeof(uint64_t));
}

bool share_least(const share *share, size_t *value) {
    if (!is_shared(share))
        return true;
    const size_t ranks = share->other_ranks + 1;
    uint64_t *values = allocate(share->ctx, ranks, sizeof *values);
    TRY(values);
    values[share->rank] = *value;
    const bool ok = share_sum(share, values, ranks * sizeof *values);
    for (size_t rank = 0; ok && rank < ranks; rank++)
        *value = size_min(*value, values[rank]);
    release(values);
    return ok;
}
