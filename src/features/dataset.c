#include "features/dataset.h"

#include "base/memory.h"

#include <string.h>

static bool append_floats(context *ctx, float **values, size_t count, const float *more, size_t more_count) {
    if (!more)
        return true;
    if (!resize(ctx, values, count + more_count, sizeof(float)))
        return false;
    memcpy(*values + count, more, more_count * sizeof(float));
    return true;
}

bool dataset_append(context *ctx, dataset *data, const dataset *more) {
    size_t rows = data->shape.rows, added = more->shape.rows, width = data->shape.width;
    bool ok = append_floats(ctx, &data->features, rows * width, more->features, added * width) &&
              append_floats(ctx, &data->labels, rows, more->labels, added) &&
              append_floats(ctx, &data->weights, rows, more->weights, added);
    data->shape.rows += ok ? added : 0;
    return ok;
}

void dataset_free(dataset *data) {
    release(data->features);
    release(data->labels);
    release(data->weights);
    *data = (dataset){0};
}
