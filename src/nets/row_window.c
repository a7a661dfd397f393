#include "nets/row_window.h"

#include "base/assert.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/spill.h"
#include "features/deferred.h"

#include <string.h>

/* The fewer the windows, the longer each write. Beyond these limits, a larger window gains nothing. */
enum { ENOUGH_WINDOW_BYTES = 64 << 20, ENOUGH_WINDOWS = 64, PIECE_BYTES = 128 << 10 };

/* A record of the file is a row's place in its window, and then its features. */
static size_t record_floats(const dataset_shape *shape) {
    return 1 + shape->width;
}

static size_t piece_records(const dataset_shape *shape) {
    return size_max(1, PIECE_BYTES / sizeof(float) / record_floats(shape));
}

size_t measured_rows(const dataset_shape *shape, size_t batch_size) {
    return size_max(1, loaded_rows(shape) / batch_size) * batch_size;
}

static size_t count_window_rows(const dataset_shape *shape, size_t batch_size, size_t window_bytes) {
    const size_t unit = measured_rows(shape, batch_size);
    return size_max(1, window_bytes / sizeof(float) / shape->width / unit) * unit;
}

/* While rows are dealt, it holds at least one, and that one's record. */
static size_t window_floats(const dataset_shape *shape, size_t rows) {
    return size_max(rows * shape->width, shape->width + record_floats(shape));
}

void row_window_add_needs(const job_size *size, learner_needs *needs) {
    const dataset_shape *shape = &size->shape;
    const split_needs *batches = &needs->batches;
    if (!shape->is_deferred)
        return;
    needs->thread_bytes += DATASET_READING_BYTES;
    const size_t all_bytes = (shape->rows + size->valid_rows) * shape->width * sizeof(float);
    const size_t other_bytes = needs->shared_bytes + size->threads * (needs->thread_bytes + batches->lane_bytes) +
                               batches->batch_size * batches->row_bytes[0];
    const size_t spare_bytes = size->room_bytes - size_min(size->room_bytes, other_bytes);
    if (all_bytes <= size_max(spare_bytes, LOADED_BYTES)) {
        needs->shared_bytes += all_bytes;
        return;
    }
    const size_t wanted_bytes = size_min(spare_bytes / 2, size_max(ENOUGH_WINDOW_BYTES, all_bytes / ENOUGH_WINDOWS));
    const size_t rows = count_window_rows(shape, batches->batch_size, wanted_bytes);
    const size_t record_bytes = record_floats(shape) * sizeof(float);
    needs->window_bytes = size_max(LOADED_BYTES, window_floats(shape, rows) * sizeof(float));
    needs->shared_bytes +=
        needs->window_bytes + size_max(PIECE_BYTES, record_bytes) + 2 * divide_up(shape->rows, rows) * sizeof(size_t);
    needs->disk_bytes = shape->rows * record_bytes;
}

static void load_rows(context *ctx, const dataset *from, range rows, float *out) {
    dataset_load(ctx, from, rows, out, &(dataset){0});
}

static bool hold_all(context *ctx, row_window *window) {
    const size_t width = window->train->shape.width, rows = window->train->shape.rows;
    const size_t valid_rows = window->valid ? window->valid->shape.rows : 0;
    TRY(resize(ctx, &window->memory, (rows + valid_rows) * width, sizeof(float)));
    window->features[0] = window->memory;
    window->features[1] = window->memory + rows * width;
    load_rows(ctx, window->train, (range){0, rows}, window->features[0]);
    if (window->valid)
        load_rows(ctx, window->valid, (range){0, valid_rows}, window->features[1]);
    return true;
}

static size_t count_windows(const row_window *window) {
    return divide_up(window->train->shape.rows, window->rows);
}

/* The file goes where the table is. */
static bool open_file(context *ctx, const learner_needs *needs, row_window *window) {
    const dataset_shape *shape = &window->train->shape;
    const scratch_file *beside = &ctx->memory->spill->file;
    window->rows = count_window_rows(shape, needs->batches.batch_size, needs->window_bytes);
    window->file = (scratch_file){.run_folder = beside->run_folder, .spill_folder = beside->spill_folder};
    TRY(scratch_file_open(ctx, &window->file, shape->rows * record_floats(shape) * sizeof(float)));
    TRY(resize(ctx, &window->memory, window_floats(shape, window->rows), sizeof(float)));
    TRY(resize(ctx, &window->dealt, count_windows(window), sizeof(size_t)));
    TRY(resize(ctx, &window->tallies, count_windows(window), sizeof(size_t)));
    window->features[0] = window->features[1] = window->memory;
    return resize(ctx, &window->piece, piece_records(shape) * record_floats(shape), sizeof(float));
}

bool row_window_open(context *ctx, const fit_request *request, row_window *out) {
    const plan *plan = request->plan;
    *out = (row_window){.train = request->train,
                        .valid = request->valid,
                        .features = {request->train->features, request->valid ? request->valid->features : NULL},
                        .loaded = SIZE_MAX};
    if (!request->train->encoder)
        return true;
    if (plan->learner.window_bytes == 0)
        return hold_all(ctx, out);
    ASSERT(ctx->memory->spill && (plan->staged || !plan->on_gpu));
    return open_file(ctx, &plan->learner, out);
}

void row_window_free(row_window *window) {
    release(window->memory);
    scratch_file_close(&window->file);
    release(window->dealt);
    release(window->tallies);
    release(window->piece);
    *window = (row_window){0};
}

/* Each row's place in random_order's result: the same swaps, from the last to the first. */
static void random_places(uint64_t stream, uint32_t *places, size_t count) {
    for (size_t i = 0; i < count; i++)
        places[i] = (uint32_t)i;
    for (size_t i = count; i-- > 0;) {
        const size_t other = (size_t)(random_unit(stream, i) * (double)(i + 1));
        const uint32_t place = places[i];
        places[i] = places[other];
        places[other] = place;
    }
}

/* A counting sort by window. It leaves each tally at the end of its window's records. */
static void sort_block(row_window *window, const float *features, const uint32_t *places, size_t count, float *out) {
    const size_t width = window->train->shape.width, windows = count_windows(window);
    memset(window->tallies, 0, windows * sizeof(size_t));
    for (size_t i = 0; i < count; i++)
        window->tallies[places[i] / window->rows]++;
    for (size_t i = 0, before = 0; i < windows; i++) {
        const size_t own = window->tallies[i];
        window->tallies[i] = before;
        before += own;
    }
    for (size_t i = 0; i < count; i++) {
        const uint32_t place = (uint32_t)(places[i] % window->rows);
        float *record = out + window->tallies[places[i] / window->rows]++ * (1 + width);
        memcpy(record, &place, sizeof place);
        memcpy(record + 1, features + i * width, width * sizeof(float));
    }
}

static bool write_block(context *ctx, row_window *window, const float *records) {
    const size_t floats = record_floats(&window->train->shape), bytes = floats * sizeof(float);
    for (size_t i = 0, first = 0; i < count_windows(window); first = window->tallies[i++]) {
        const size_t count = window->tallies[i] - first, offset = (i * window->rows + window->dealt[i]) * bytes;
        TRY(scratch_file_write(ctx, &window->file, offset, records + first * floats, count * bytes));
        window->dealt[i] += count;
    }
    return true;
}

/* The window's memory holds a block of the table, and beside it the same rows as records. */
static bool deal_rows(context *ctx, row_window *window, const uint32_t *places) {
    const dataset_shape *shape = &window->train->shape;
    const size_t block_rows = window_floats(shape, window->rows) / (shape->width + record_floats(shape));
    float *records = window->memory + block_rows * shape->width;
    window->loaded = SIZE_MAX;
    memset(window->dealt, 0, count_windows(window) * sizeof(size_t));
    for (size_t block = 0; block < divide_up(shape->rows, block_rows); block++) {
        const range rows = range_chunk(shape->rows, block_rows, block);
        load_rows(ctx, window->train, rows, window->memory);
        sort_block(window, window->memory, places + rows.begin, rows.end - rows.begin, records);
        TRY(write_block(ctx, window, records));
    }
    return true;
}

bool row_window_shuffle(context *ctx, row_window *window, uint64_t stream, uint32_t *order) {
    if (window->rows > 0) {
        random_places(stream, order, window->train->shape.rows);
        TRY(deal_rows(ctx, window, order));
    }
    random_order(stream, order, window->train->shape.rows);
    return true;
}

static bool load_window(context *ctx, row_window *window, size_t index) {
    const dataset_shape *shape = &window->train->shape;
    const size_t floats = record_floats(shape);
    size_t offset = index * window->rows * floats * sizeof(float);
    for (size_t left = window->dealt[index], count; left > 0; left -= count) {
        count = size_min(left, piece_records(shape));
        TRY(scratch_file_read(ctx, &window->file, &offset, window->piece, count * floats * sizeof(float)));
        for (const float *record = window->piece; record < window->piece + count * floats; record += floats) {
            uint32_t place;
            memcpy(&place, record, sizeof place);
            memcpy(window->memory + place * shape->width, record + 1, shape->width * sizeof(float));
        }
    }
    window->loaded = index;
    return true;
}

bool row_window_seek_train(context *ctx, row_window *window, size_t place) {
    if (window->rows == 0 || window->loaded == place / window->rows)
        return true;
    return load_window(ctx, window, place / window->rows);
}

void row_window_seek_valid(context *ctx, row_window *window, range rows) {
    if (window->rows == 0)
        return;
    window->loaded = SIZE_MAX;
    load_rows(ctx, window->valid, rows, window->memory + rows.begin % window->rows * window->valid->shape.width);
}
