#include "trees/builtin/stripe_bins.h"

#include "base/memory.h"
#include "trees/builtin/cuts.h"

#include <string.h>

/* What one rank tells the others of a feature. */
typedef struct chosen_bins {
    uint32_t bin_count, has_missing;
    float cuts[MOST_BINS];
} chosen_bins;

typedef struct stripe_work {
    context *ctx;
    const binning_request *request;
    binned_data *bins;
    atomic_size_t features_taken; /* of this rank's */
} stripe_work;

size_t cutting_bytes(const dataset_shape *shape) {
    return (shape->rows + 2 * (size_t)CUT_SAMPLE_ROWS) * sizeof(float);
}

/* Features are dealt to the ranks as stripes are. */
static void cut_features(void *argument, size_t index, size_t worker) {
    (void)index, (void)worker;
    stripe_work *work = argument;
    const binning_request *request = work->request;
    const dataset *train = request->sets[TRAINING_SET];
    const size_t rows = train->shape.rows;
    float *values = allocate(work->ctx, cutting_bytes(&train->shape), 1);
    while (values) {
        const size_t feature = share_stripe(&request->share, atomic_fetch_add(&work->features_taken, 1));
        if (feature >= work->bins->feature_count)
            break;
        dataset_read(train, (range){0, rows}, (range){feature, feature + 1}, values);
        bins_choose(&work->bins->features[feature], values, rows, request->max_bin, (uint32_t *)(values + rows));
    }
    release(values);
}

static bool exchange_cuts(context *ctx, const share *share, binned_data *bins) {
    chosen_bins *all = allocate(ctx, bins->feature_count, sizeof *all);
    TRY(all);
    for (size_t i = share->rank; i < bins->feature_count; i += share->other_ranks + 1) {
        all[i].bin_count = bins->features[i].bin_count;
        all[i].has_missing = bins->features[i].has_missing;
        memcpy(all[i].cuts, bins->features[i].cuts, sizeof all[i].cuts);
    }
    const bool ok = share_sum(share, all, bins->feature_count * sizeof *all);
    for (size_t i = 0; ok && i < bins->feature_count; i++) {
        bins->features[i].bin_count = all[i].bin_count;
        bins->features[i].has_missing = all[i].has_missing;
        memcpy(bins->features[i].cuts, all[i].cuts, sizeof all[i].cuts);
    }
    release(all);
    return ok;
}

bool bins_choose_by_feature(context *ctx, const binning_request *request, binned_data *out) {
    const dataset_shape *shape = &request->sets[TRAINING_SET]->shape;
    TRY(bins_begin(ctx, shape, out));
    out->share = request->share;
    stripe_work work = {.ctx = ctx, .request = request, .bins = out};
    const size_t affordable = size_max(1, request->room_bytes / cutting_bytes(shape));
    pool_run(ctx->pool, size_min(affordable, pool_size(ctx->pool)), cut_features, &work);
    TRY(succeeded(ctx));
    if (is_shared(&request->share))
        TRY(exchange_cuts(ctx, &request->share, out));
    bins_count_slots(out);
    return true;
}

size_t bins_read_stripe(const binning_request *request, const binned_data *bins, row_set_kind set, size_t own,
                        size_t feature, void *out) {
    float values[STRIPE_ROWS];
    const range rows = share_stripe_rows(&request->share, request->sets[set]->shape.rows, own);
    const size_t count = rows.end - rows.begin;
    dataset_read(request->sets[set], rows, (range){feature, feature + 1}, values);
    memset(values + count, 0, (bins_padded_rows(count) - count) * sizeof(float));
    bins_find(&bins->features[feature], values, count, set == VALIDATION_SET, out);
    return count;
}

static void bin_feature(void *argument, size_t feature, size_t worker) {
    (void)worker;
    const stripe_work *work = argument;
    const binning_request *request = work->request;
    binned_feature *binned = &work->bins->features[feature];
    const size_t bin_bytes = binned->lane_count > 1 ? 2 : 1;
    uint8_t *out = allocate(work->ctx, bins_padded_rows(work->bins->rows + work->bins->valid_rows), bin_bytes);
    binned->by_feature = out;
    for (row_set_kind set = TRAINING_SET; out && set < ROW_SETS; set++) {
        for (size_t own = 0; own < share_stripes(&request->share, rows_of_set(request->sets[set])); own++) {
            uint16_t stripe[STRIPE_ROWS];
            const size_t bytes = bins_read_stripe(request, work->bins, set, own, feature, stripe) * bin_bytes;
            memcpy(out, stripe, bytes);
            out += bytes;
        }
    }
}

bool bins_make_by_stripe(context *ctx, const binning_request *request, binned_data *out) {
    TRY(bins_choose_by_feature(ctx, request, out));
    out->rows = share_rows(&request->share, rows_of_set(request->sets[TRAINING_SET]));
    out->valid_rows = share_rows(&request->share, rows_of_set(request->sets[VALIDATION_SET]));
    stripe_work work = {.ctx = ctx, .request = request, .bins = out};
    pool_run(ctx->pool, out->feature_count, bin_feature, &work);
    TRY(succeeded(ctx));
    return bins_store_by_row(ctx, out);
}
