#include "runtime/peers.h"

#include "base/assert.h"
#include "base/memory.h"

static bool tell_others(context *ctx, team *ranks, message_kind kind, size_t number) {
    ranks->in_collective = true;
    for (size_t rank = 1; rank < ranks->size; rank++)
        TRY(team_send(ctx, ranks, &(message){.kind = kind, .rank = rank, .number = number}));
    return true;
}

static bool begin_step(context *ctx, void *ranks, size_t step) {
    return tell_others(ctx, ranks, MESSAGE_STEP, step);
}

static void end_step(void *ranks) {
    ((team *)ranks)->in_collective = false;
}

static bool broadcast(context *ctx, void *ranks, float *values, size_t count) {
    return team_broadcast(ctx, ranks, values, count);
}

static bool sum(context *ctx, void *ranks, float *values, size_t count) {
    return team_reduce_sum(ctx, ranks, values, count);
}

static bool sum_words(context *ctx, void *ranks, uint64_t *words, size_t count) {
    return team_sum_words(ctx, ranks, words, count);
}

typedef struct peering_offer {
    bool willing;
    phrase uuid;
    gpu_ticket ticket;
} peering_offer;

/* NCCL needs a CUDA card of its own for every rank. */
static bool all_can_peer(const peering_offer *offers, size_t count) {
    for (size_t rank = 0; rank < count; rank++) {
        if (!offers[rank].willing)
            return false;
        for (size_t other = 0; other < rank; other++)
            if (text_equal(offers[other].uuid.text, offers[rank].uuid.text))
                return false;
    }
    return true;
}

bool peers_meet(context *ctx, runtime *runtime, const plan *plan, step_peers *out) {
    team *ranks = runtime->ranks;
    gpu_link *link = plan->links[0];
    ASSERT(ranks);
    *out = (step_peers){.rank = ranks->rank,
                        .count = ranks->size,
                        .user = ranks,
                        .begin = begin_step,
                        .end = end_step,
                        .spread = broadcast,
                        .sum = sum,
                        .sum_words = sum_words};
    peering_offer *offers = allocate(ctx, ranks->size, sizeof *offers);
    TRY(offers);
    peering_offer own = {.uuid = plan->card.uuid};
    own.willing = link && !gpu_has_peers(link) && gpu_offer_peering(link, ranks->rank == 0 ? &own.ticket : NULL);
    bool ok = team_all_gather(ctx, ranks, &own, sizeof own, offers);
    if (ok && all_can_peer(offers, ranks->size))
        ok = gpu_join_peers(ctx, link, &offers[0].ticket, ranks->rank, ranks->size);
    release(offers);
    return ok;
}

bool peers_call(context *ctx, runtime *runtime, const plan *plan, size_t fit_index, step_peers *out) {
    TRY(tell_others(ctx, runtime->ranks, MESSAGE_FIT, fit_index));
    TRY(peers_meet(ctx, runtime, plan, out));
    runtime->ranks->in_collective = false;
    return true;
}
