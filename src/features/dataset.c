#include "features/dataset.h"

#include "base/assert.h"
#include "base/memory.h"

#include <string.h>

void dataset_read(const dataset *dataset, range rows, range features, float *out) {
    const size_t width = dataset->shape.width, count = features.end - features.begin;
    ASSERT(rows.end <= dataset->shape.rows && features.end <= width);
    for (size_t row = rows.begin; !dataset->encoder && row < rows.end; row++)
        for (size_t i = 0; i < count; i++)
            out[(row - rows.begin) * count + i] = dataset->features[row * width + features.begin + i];
    size_t first = 0;
    for (const row_encoder *part = dataset->encoder; part; first += part->rows, part = part->next) {
        const size_t begin = size_max(rows.begin, first), end = size_min(rows.end, first + part->rows);
        if (begin < end)
            part->encode(part, (range){begin - first, end - first}, features, count,
                         out + (begin - rows.begin) * count);
    }
}

/* Of floats or indices, which are the same size. `slot` is the address of a pointer. */
static bool append_cells(context *ctx, void *slot, size_t count, const void *more, size_t more_count) {
    float *values;
    if (!more)
        return true;
    TRY(resize(ctx, slot, count + more_count, sizeof(float)));
    memcpy(&values, slot, sizeof values);
    memcpy(values + count, more, more_count * sizeof(float));
    return true;
}

bool dataset_append(context *ctx, dataset *dataset, const struct dataset *more) {
    ASSERT(!more->features || dataset->shape.width == more->shape.width);
    const size_t rows = dataset->shape.rows, added = more->shape.rows, width = dataset->shape.width;
    TRY(append_cells(ctx, &dataset->features, rows * width, more->features, added * width));
    TRY(append_cells(ctx, &dataset->labels, rows, more->labels, added));
    TRY(append_cells(ctx, &dataset->weights, rows, more->weights, added));
    TRY(append_cells(ctx, &dataset->sample_indices, rows, more->sample_indices, added));
    TRY(append_cells(ctx, &dataset->history_rows, rows, more->history_rows, added));
    dataset->shape.rows += added;
    return true;
}

void dataset_free(dataset *dataset) {
    for (row_encoder *part = dataset->encoder, *next; part; part = next) {
        next = part->next;
        part->free(part);
    }
    release(dataset->features);
    release(dataset->labels);
    release(dataset->weights);
    release(dataset->sample_indices);
    release(dataset->history_rows);
    *dataset = (struct dataset){0};
}
