#include "features/deferred.h"

typedef struct loading {
    const dataset *dataset;
    range rows;
    size_t parts;
    float *features;
} loading;

static void load_part(void *argument, size_t index, size_t worker) {
    (void)worker;
    const loading *loading = argument;
    const size_t first = loading->rows.begin, width = loading->dataset->shape.width;
    const range part = range_part(loading->rows.end - first, loading->parts, index);
    dataset_read(loading->dataset, (range){first + part.begin, first + part.end}, (range){0, width},
                 loading->features + part.begin * width);
}

void dataset_load(context *ctx, const dataset *dataset, range rows, float *features, struct dataset *out) {
    enum { LEAST_PART_ROWS = 1024 };
    const size_t count = rows.end - rows.begin, first = rows.begin;
    loading loading = {
        .dataset = dataset, .rows = rows, .parts = size_min(pool_size(ctx->pool), divide_up(count, LEAST_PART_ROWS))};
    loading.features = features;
    pool_run(ctx->pool, loading.parts, load_part, &loading);
    *out = (struct dataset){.shape = dataset->shape,
                            .features = features,
                            .labels = dataset->labels ? dataset->labels + first : NULL,
                            .weights = dataset->weights ? dataset->weights + first : NULL,
                            .samples = dataset->samples,
                            .sample_indices = dataset->sample_indices ? dataset->sample_indices + first : NULL,
                            .history = dataset->history,
                            .history_rows = dataset->history_rows ? dataset->history_rows + first : NULL};
    out->shape.rows = count;
    out->shape.is_deferred = false;
}

bool dataset_absorb(context *ctx, dataset *dataset, struct dataset *more) {
    const bool ok = dataset_append(ctx, dataset, more);
    if (ok) {
        row_encoder **last = &dataset->encoder;
        while (*last)
            last = &(*last)->next;
        *last = more->encoder;
        more->encoder = NULL;
    }
    dataset_free(more);
    return ok;
}
