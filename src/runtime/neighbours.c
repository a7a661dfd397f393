#include "runtime/neighbours.h"

static bool are_together(const void *ranks) {
    return !((const team *)ranks)->has_parted;
}

static bool meet(void *ranks, uint64_t token, uint64_t *words) {
    return team_meet_on_host(ranks, token, words);
}

static bool deliver(context *ctx, void *ranks, const parcel *parcels, size_t count) {
    return team_deliver_on_host(ctx, ranks, parcels, count);
}

const neighbours *runtime_neighbours(const runtime *runtime, neighbours *out) {
    team *ranks = runtime->ranks;
    if (!ranks || ranks->has_parted)
        return NULL;
    *out = (neighbours){.rank = ranks->local_rank,
                        .count = ranks->local_size,
                        .user = ranks,
                        .are_together = are_together,
                        .meet = meet,
                        .deliver = deliver};
    return out;
}
