#include "plan/split.h"

enum {
    CACHE_BYTES = 1 << 20, /* about what a core keeps near it */
    FEWEST_CACHED_ROWS = 128,
    FEWEST_WALKING_ROWS = 12,
    /* Each micro-batch reads every weight and gradient, which costs about as much as this many more rows. */
    OVERHEAD_ROWS = 8,
    GPU_OVERHEAD_ROWS = 256 /* and on a GPU, launches every kernel */
};

size_t split_bytes(const split_needs *needs, batch_split split) {
    return split.lanes * (needs->lane_bytes + split.micro_batch * needs->row_bytes[split.recompute]);
}

/* In rows' worth of one thread's time. */
static double step_cost(const split_needs *needs, const split_constraints *constraints, batch_split split,
                        size_t threads) {
    size_t rows = divide_up(needs->batch_size, split.lanes), turns = divide_up(rows, split.micro_batch);
    const size_t uses = size_max(1, needs->weight_uses);
    double cost = (double)(rows * uses + turns * (constraints->on_gpu ? GPU_OVERHEAD_ROWS : OVERHEAD_ROWS) *
                                             (needs->walks ? uses / 4 + 1 : 1)) *
                  (split.recompute ? 4.0 / 3 : 1);
    if (split.lanes > 1) /* every lane's gradients cross between cores to be summed */
        return cost + OVERHEAD_ROWS * (double)split.lanes / (double)threads + OVERHEAD_ROWS;
    /* Threads can share one lane's ops only as far as those are large, and they wait for each other after each. */
    double useful = (double)(split.micro_batch * uses) * (double)needs->lane_bytes / (64.0 * CACHE_BYTES);
    double helpers = useful < (double)threads - 1 ? useful : (double)threads - 1;
    return cost / (1 + 0.9 * helpers);
}

/* Its micro-batch is 0 if not one row fits. */
static batch_split fit_rows(const split_needs *needs, const split_constraints *constraints, batch_split split,
                            size_t room_bytes) {
    const size_t wanted = constraints->micro_batch;
    size_t rows = divide_up(needs->batch_size, split.lanes), row_bytes = needs->row_bytes[split.recompute];
    const size_t lane_room = room_bytes / split.lanes;
    size_t most = (lane_room - size_min(lane_room, needs->lane_bytes)) / row_bytes;
    most = size_min(most, constraints->most_rows[split.recompute]);
    if (wanted) {
        split.micro_batch = size_min(wanted, rows) <= most ? size_min(wanted, rows) : 0;
        return split;
    }
    /* Beyond the cache a larger micro-batch gains nothing, unless the weights are beyond it too. */
    const size_t fewest = divide_up(needs->lane_bytes > CACHE_BYTES ? 4 * FEWEST_CACHED_ROWS : FEWEST_CACHED_ROWS,
                                    size_max(1, needs->weight_uses));
    if (!constraints->on_gpu && !constraints->uncached)
        most =
            size_min(most, size_max(size_max(fewest, needs->walks ? FEWEST_WALKING_ROWS : 1), CACHE_BYTES / row_bytes));
    split.micro_batch = most && rows ? 1 + (rows - 1) / (1 + (rows - 1) / most) : 0;
    return split;
}

batch_split split_choose(const split_needs *needs, const split_constraints *constraints, size_t threads,
                         size_t room_bytes) {
    bool smaller_recomputed = constraints->recompute_allowed[1] && needs->row_bytes[1] < needs->row_bytes[0];
    batch_split best = {1, size_min(size_max(1, constraints->micro_batch), needs->batch_size),
                        smaller_recomputed || !constraints->recompute_allowed[0]};
    double least_cost = -1;
    for (size_t lanes = 1; lanes <= size_min(threads, needs->batch_size); lanes++) {
        for (size_t recompute = 0; recompute < 2; recompute++) {
            batch_split split = fit_rows(needs, constraints, (batch_split){lanes, 0, recompute}, room_bytes);
            bool as_wished = constraints->recompute_allowed[recompute] &&
                             (lanes == 1 || constraints->micro_batch <= split.micro_batch);
            if (split.micro_batch > 0 && as_wished &&
                (least_cost < 0 || step_cost(needs, constraints, split, threads) < least_cost)) {
                best = split;
                least_cost = step_cost(needs, constraints, split, threads);
            }
        }
    }
    return best;
}

bool split_shrink(const split_needs *needs, batch_split *split) {
    bool arena_dominates = split->micro_batch * needs->row_bytes[split->recompute] > needs->lane_bytes;
    if (split->micro_batch > 1 && (arena_dominates || split->lanes == 1))
        split->micro_batch /= 2;
    else if (split->lanes > 1)
        split->lanes /= 2;
    else if (!split->recompute && needs->row_bytes[1] < needs->row_bytes[0])
        split->recompute = true;
    else
        return false;
    return true;
}
