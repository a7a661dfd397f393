/* A step that several GPUs or ranks share. Every row's loss is divided by the whole batch's weight, so the shares'
 * gradients simply add up. */
#include "nets/trainer.h"

#include <string.h>

/* Shares are dealt from the end, so that the device which updates never has an empty one. */
static range share_of(const trainer *trainer, range rows, size_t local) {
    const size_t each = 1 + trainer->replica_count, count = each * (trainer->peers ? trainer->peers->count : 1);
    const range part = range_part(rows.end - rows.begin, count,
                                  count - 1 - (trainer->peers ? trainer->peers->rank : 0) * each - local);
    return (range){rows.begin + part.begin, rows.begin + part.end};
}

/* With NCCL, nothing passes through the host. The loss lies after the gradients, and is summed with them. */
static bool exchange_on_gpus(trainer *trainer, range share, const step_control *control) {
    const net_session *session = &trainer->session;
    device_buffer *gradients = session->buffers.at[SLOT_GRADIENTS];
    const size_t floats = weight_floats(trainer) + 2;
    TRY(gpu_exchange(session->on, session->buffers.at[SLOT_WEIGHTS], weight_floats(trainer), false));
    if (share.begin < share.end)
        TRY(session->backend->run(session->on, trainer->accumulate, NULL, &session->buffers, share, control));
    else
        TRY(session->backend->upload(session->on, gradients, 0, trainer->sums, floats * sizeof(float)));
    return gpu_exchange(session->on, gradients, floats, true);
}

static bool spread_weights(trainer *trainer) {
    const step_peers *peers = trainer->peers;
    const net_session *session = &trainer->session;
    float *weights = trainer->model->values[SLOT_WEIGHTS];
    const size_t bytes = weight_floats(trainer) * sizeof(float);
    const bool leads = !peers || peers->rank == 0;
    if (leads)
        TRY(session->backend->download(session->on, weights, session->buffers.at[SLOT_WEIGHTS], 0, bytes));
    if (peers)
        TRY(peers->spread(session->ctx, peers->user, weights, weight_floats(trainer)));
    if (!leads)
        TRY(session->backend->upload(session->on, session->buffers.at[SLOT_WEIGHTS], 0, weights, bytes));
    for (const replica *each = trainer->replicas; each < trainer->replicas + trainer->replica_count; each++)
        TRY(each->session.backend->upload(each->session.on, each->session.buffers.at[SLOT_WEIGHTS], 0, weights, bytes));
    return true;
}

/* The device that updates keeps its own loss, and any other hands its over. */
static bool add_share(trainer *trainer, const net_session *session, bool keeps_loss) {
    const size_t floats = weight_floats(trainer);
    device_tally counts = {0};
    TRY(session->backend->download(session->on, trainer->part, session->buffers.at[SLOT_GRADIENTS], 0,
                                   floats * sizeof(float)));
    if (!keeps_loss) {
        TRY(session->backend->tally(session->on, &counts, false));
        TRY(session->backend->tally(session->on, &(device_tally){0}, true));
    }
    for (size_t i = 0; i < floats; i++)
        trainer->sums[i] += trainer->part[i];
    trainer->sums[floats] += (float)counts.loss_sum;
    return true;
}

/* Every device is started before any is waited for. */
static bool exchange_on_host(trainer *trainer, range rows, const step_control *control) {
    const step_peers *peers = trainer->peers;
    const bool leads = !peers || peers->rank == 0;
    const size_t floats = weight_floats(trainer), count = 1 + trainer->replica_count;
    const replica own = {trainer->session, trainer->accumulate, trainer->collect};
    bool ok = spread_weights(trainer);
    memset(trainer->sums, 0, (floats + 2) * sizeof(float));
    for (size_t pass = 0; pass < 2; pass++) {
        for (size_t i = 0; ok && i < count; i++) {
            const replica *each = i ? &trainer->replicas[i - 1] : &own;
            const range share = share_of(trainer, rows, i);
            if (share.begin < share.end)
                ok = pass == 0 ? each->session.backend->run(each->session.on, each->accumulate, each->collect,
                                                            &each->session.buffers, share, control)
                               : add_share(trainer, &each->session, leads && i == 0);
        }
    }
    ok = ok && (!peers || peers->sum(own.session.ctx, peers->user, trainer->sums, floats + 1));
    trainer->others_loss += trainer->sums[floats];
    trainer->sums[floats] = 0;
    return ok && (!leads || own.session.backend->upload(own.session.on, own.session.buffers.at[SLOT_GRADIENTS], 0,
                                                        trainer->sums, (floats + 2) * sizeof(float)));
}

bool trainer_shares_through_host(const trainer *trainer) {
    const gpu_link *link = trainer->model->where.link;
    return trainer->sums && !(trainer->peers && link && gpu_has_peers(link));
}

bool trainer_share_step(trainer *trainer, range rows, const step_control *control) {
    const step_peers *peers = trainer->peers;
    const net_session *session = &trainer->session;
    const bool calls_others = peers && peers->rank == 0;
    if (calls_others)
        TRY(peers->begin(session->ctx, peers->user, control->step - 1));
    if (trainer_shares_through_host(trainer))
        TRY(exchange_on_host(trainer, rows, control));
    else
        TRY(exchange_on_gpus(trainer, share_of(trainer, rows, 0), control));
    if (calls_others)
        peers->end(peers->user);
    return (peers && !calls_others) ||
           session->backend->run(session->on, NULL, trainer->update, &session->buffers, rows, control);
}
