#include "trees/builtin/bins.h"

#include "base/avx2.h"
#include "base/memory.h"
#include "base/pool.h"
#include "trees/builtin/cuts.h"

#include <math.h>
#if defined(__x86_64__)
#include <immintrin.h>
#endif

/* Features are copied out of the rows a few at a time, as each pass over the rows reads all of them from memory. */
enum { COPIED_FEATURES = 4, SEARCH_ROWS = 8, CHUNK_ROWS = 256, LINE_BYTES = 64 };

typedef struct binning {
    context *ctx;
    const dataset *train, *valid;
    size_t max_bin;
    binned_data *out;
    float **copies; /* [threads]: COPIED_FEATURES columns, then scratch for cuts_choose */
} binning;

static size_t lanes_for(uint32_t category_count) {
    return size_max(1, divide_up(category_count, LANE_CATEGORIES));
}

size_t lanes_of(const dataset_shape *shape) {
    size_t lanes = 0;
    for (size_t i = 0; i < shape->width; i++)
        lanes += lanes_for(shape->category_counts[i]);
    return lanes;
}

/* A power of two, so that no row straddles two cache lines. */
static size_t row_bytes_for(size_t lanes) {
    size_t bytes = BLOCK_LANES;
    while (bytes < size_min(lanes, GROUP_LANES))
        bytes *= 2;
    return bytes;
}

size_t bins_bytes(const dataset_shape *shape, size_t valid_rows) {
    size_t lanes = lanes_of(shape);
    return divide_up(lanes, GROUP_LANES) * row_bytes_for(lanes) * shape->rows +
           size_min(lanes, 2 * shape->width) * (shape->rows + valid_rows) + shape->width * sizeof(binned_feature);
}

size_t bins_padded_rows(size_t rows) {
    return divide_up(rows, SEARCH_ROWS) * SEARCH_ROWS;
}

size_t bins_thread_bytes(const dataset_shape *shape, size_t valid_rows) {
    return (COPIED_FEATURES * bins_padded_rows(shape->rows + valid_rows) + 2 * (size_t)CUT_SAMPLE_ROWS) * sizeof(float);
}

#if defined(__x86_64__)
/* How many of sixteen cuts are not above the value. */
AVX2 static inline size_t cuts_passed(__m256 value, const float *cuts) {
    const __m256i low = _mm256_castps_si256(_mm256_cmp_ps(value, _mm256_loadu_ps(cuts), _CMP_GE_OQ));
    const __m256i high = _mm256_castps_si256(_mm256_cmp_ps(value, _mm256_loadu_ps(cuts + 8), _CMP_GE_OQ));
    return (size_t)__builtin_popcount((unsigned)_mm256_movemask_epi8(_mm256_packs_epi32(low, high))) / 2;
}

/* Finds a value's stretch of sixteen cuts, and then its place in that. No bin is above `last`. */
AVX2 static void find_bins_avx2(const binned_feature *binned, const float *values, size_t rows, size_t last,
                                uint8_t *restrict bins) {
    enum { STRETCH = 16 };
    float ends[STRETCH];
    for (size_t i = 0; i < STRETCH; i++)
        ends[i] = i + 1 < STRETCH ? binned->cuts[STRETCH * (i + 1) - 1] : NAN;
    for (size_t row = 0; row < rows; row++) {
        const __m256 value = _mm256_set1_ps(values[row]);
        const size_t first = STRETCH * cuts_passed(value, ends);
        bins[row] = (uint8_t)size_min(first + cuts_passed(value, binned->cuts + first), last);
    }
    const uint8_t missing_bin = (uint8_t)binned->bin_count;
    for (size_t row = 0; row < rows; row++)
        bins[row] = isnan(values[row]) ? missing_bin : bins[row];
}
#endif

/* Binary searches with no branches, several at once. `values` and `bins` are padded to a multiple of SEARCH_ROWS. */
static void find_bins(const binned_feature *binned, const float *values, size_t rows, uint8_t *bins) {
    uint32_t first_step = 1;
    while (first_step * 2 < binned->bin_count)
        first_step *= 2;
#if defined(__x86_64__)
    if (cpu_has_avx2()) {
        find_bins_avx2(binned, values, rows, 2 * first_step - 1, bins);
        return;
    }
#endif
    const float *cuts = binned->cuts;
    const uint32_t missing_bin = binned->bin_count;
    for (size_t row = 0; row < rows; row += SEARCH_ROWS) {
        uint32_t below[SEARCH_ROWS] = {0};
        for (uint32_t step = first_step; step > 0; step /= 2)
#pragma GCC unroll 8
            for (size_t i = 0; i < SEARCH_ROWS; i++)
                below[i] += step & (0 - (uint32_t)(values[row + i] >= cuts[below[i] + step - 1]));
        for (size_t i = 0; i < SEARCH_ROWS; i++)
            bins[row + i] = (uint8_t)(isnan(values[row + i]) ? missing_bin : below[i]);
    }
}

static void store_categories(const binned_feature *binned, const float *values, size_t rows, void *out) {
    for (size_t row = 0; row < rows; row++) {
        uint32_t bin = isnan(values[row]) ? binned->bin_count : (uint32_t)values[row];
        if (binned->lane_count > 1)
            ((uint16_t *)out)[row] = (uint16_t)bin;
        else
            ((uint8_t *)out)[row] = (uint8_t)bin;
    }
}

static bool any_missing(const float *values, size_t count) {
    bool found = false;
    for (size_t i = 0; i < count; i++)
        found |= values[i] != values[i];
    return found;
}

void bins_choose(binned_feature *binned, const float *values, size_t rows, size_t max_bin, uint32_t *scratch) {
    binned->has_missing = any_missing(values, rows);
    if (binned->categorical)
        return;
    const size_t max_bins = size_min(max_bin, MOST_BINS - binned->has_missing);
    binned->bin_count = (uint32_t)cuts_choose(values, rows, max_bins, scratch, binned->cuts);
    for (size_t i = binned->bin_count; i < MOST_BINS; i++)
        binned->cuts[i] = INFINITY;
}

/* With none in training, missing values go right at every split, just as the last bin does. */
static void settle_missing(const binned_feature *binned, const float *values, range rows, uint8_t *bins) {
    for (size_t row = rows.begin; !binned->categorical && !binned->has_missing && row < rows.end; row++)
        if (isnan(values[row]))
            bins[row] = (uint8_t)(binned->bin_count - 1);
}

void bins_find(const binned_feature *binned, const float *values, size_t rows, bool are_validation, void *out) {
    if (binned->categorical)
        store_categories(binned, values, rows, out);
    else
        find_bins(binned, values, rows, out);
    if (are_validation)
        settle_missing(binned, values, (range){0, rows}, out);
}

static void bin_feature(const binning *binning, binned_feature *binned, const float *values, uint32_t *scratch) {
    size_t rows = binning->out->rows, all_rows = rows + binning->out->valid_rows;
    bins_choose(binned, values, rows, binning->max_bin, scratch);
    binned->by_feature = allocate(binning->ctx, bins_padded_rows(all_rows), binned->lane_count > 1 ? 2 : 1);
    if (!binned->by_feature)
        return;
    bins_find(binned, values, all_rows, false, binned->by_feature);
    settle_missing(binned, values, (range){rows, all_rows}, binned->by_feature);
}

static void copy_columns(const dataset *from, range features, size_t stride, float *out) {
    for (size_t row = 0; from && row < from->shape.rows; row++)
        for (size_t i = features.begin; i < features.end; i++)
            out[(i - features.begin) * stride + row] = from->features[row * from->shape.width + i];
}

static void bin_features(void *argument, size_t chunk, size_t worker) {
    const binning *binning = argument;
    size_t stride = bins_padded_rows(binning->out->rows + binning->out->valid_rows);
    if (!binning->copies[worker])
        binning->copies[worker] =
            allocate(binning->ctx, bins_thread_bytes(&binning->train->shape, binning->out->valid_rows), 1);
    float *copy = binning->copies[worker];
    if (!copy)
        return;
    range features = range_chunk(binning->out->feature_count, COPIED_FEATURES, chunk);
    copy_columns(binning->train, features, stride, copy);
    copy_columns(binning->valid, features, stride, copy + binning->out->rows);
    for (size_t i = features.begin; i < features.end; i++)
        bin_feature(binning, &binning->out->features[i], copy + (i - features.begin) * stride,
                    (uint32_t *)(copy + COPIED_FEATURES * stride));
}

static void store_rows(void *argument, size_t chunk, size_t worker) {
    (void)worker;
    const binned_data *bins = argument;
    const range rows = range_chunk(bins->rows, CHUNK_ROWS, chunk);
    const size_t row_bytes = bins->row_bytes;
    for (const binned_feature *each = bins->features; each < bins->features + bins->feature_count; each++) {
        const binned_feature binned = {.lane_count = each->lane_count, .by_feature = each->by_feature};
        for (size_t part = 0; part < binned.lane_count; part++) {
            size_t lane = each->first_lane + part, first = part * LANE_CATEGORIES;
            uint8_t *out = bins->by_row + lane / GROUP_LANES * bins->rows * row_bytes + lane % GROUP_LANES;
            /* Another lane's category wraps or overshoots, and so lands in this lane's last slot. */
            for (size_t row = rows.begin; row < rows.end; row++)
                out[row * row_bytes] = (uint8_t)size_min(bin_of(&binned, row) - first, LANE_CATEGORIES);
        }
    }
}

static void assign_lanes(const dataset_shape *shape, binned_data *bins) {
    for (uint32_t i = 0, lane = 0; i < shape->width; lane += bins->features[i++].lane_count) {
        bins->features[i].first_lane = lane;
        bins->features[i].lane_count = (uint32_t)lanes_for(shape->category_counts[i]);
        bins->features[i].bin_count = shape->category_counts[i];
        bins->features[i].categorical = shape->category_counts[i] > 0;
    }
}

void bins_count_slots(binned_data *bins) {
    for (const binned_feature *each = bins->features; each < bins->features + bins->feature_count; each++)
        for (size_t part = 0; part < each->lane_count; part++)
            bins->slot_counts[each->first_lane + part] =
                (uint16_t)(each->lane_count > 1 ? MOST_BINS : each->bin_count + each->has_missing);
}

bool bins_begin(context *ctx, const dataset_shape *shape, binned_data *out) {
    const size_t lanes = lanes_of(shape);
    *out = (binned_data){.lane_count = lanes,
                         .group_count = divide_up(lanes, GROUP_LANES),
                         .row_bytes = row_bytes_for(lanes),
                         .features = allocate(ctx, shape->width, sizeof(binned_feature)),
                         .slot_counts = allocate(ctx, lanes, sizeof(uint16_t))};
    TRY(out->features && out->slot_counts);
    out->feature_count = shape->width;
    assign_lanes(shape, out);
    return true;
}

bool bins_store_by_row(context *ctx, binned_data *bins) {
    bins->by_row_block = allocate(ctx, bins->group_count * bins->rows * bins->row_bytes + LINE_BYTES, 1);
    TRY(bins->by_row_block);
    bins->by_row = (uint8_t *)bins->by_row_block + (0 - (uintptr_t)bins->by_row_block) % LINE_BYTES;
    pool_run(ctx->pool, divide_up(bins->rows, CHUNK_ROWS), store_rows, bins);
    return true;
}

bool bins_make(context *ctx, const dataset *train, const dataset *valid, size_t max_bin, binned_data *out) {
    TRY(bins_begin(ctx, &train->shape, out));
    out->rows = train->shape.rows;
    out->valid_rows = valid ? valid->shape.rows : 0;
    const size_t threads = pool_size(ctx->pool);
    binning binning = {.ctx = ctx,
                       .train = train,
                       .valid = valid,
                       .max_bin = max_bin,
                       .out = out,
                       .copies = allocate(ctx, threads, sizeof(float *))};
    TRY(binning.copies);
    pool_run(ctx->pool, divide_up(out->feature_count, COPIED_FEATURES), bin_features, &binning);
    for (size_t i = 0; i < threads; i++)
        release(binning.copies[i]);
    release(binning.copies);
    TRY(succeeded(ctx));
    bins_count_slots(out);
    return bins_store_by_row(ctx, out);
}

void bins_free(binned_data *bins) {
    for (size_t i = 0; i < bins->feature_count; i++)
        release(bins->features[i].by_feature);
    release(bins->features);
    release(bins->slot_counts);
    release(bins->by_row_block);
    *bins = (binned_data){0};
}
