/* What a model sees: rows of float32. */
#ifndef SNUG_FEATURES_DATASET_H
#define SNUG_FEATURES_DATASET_H

#include "base/context.h"

/* A category feature keeps its commonest values, up to this many. */
enum { MOST_CATEGORIES = 4080 };

/* A row may also have a sample: a window of earlier rows, oldest first, or a square image. */
typedef struct sample_shape {
    size_t positions, channels; /* 0 for none */
    size_t side;                /* of an image; 0 for a window */
} sample_shape;

static inline size_t sample_cells(sample_shape shape) {
    return shape.positions * shape.channels;
}

/* Samples are made when they are wanted, by any thread. */
typedef struct sample_source {
    sample_shape shape;
    /* Fills `out` [positions, channels], with NaN for a gap, and returns how many positions are real: the last ones,
     * and at least one. `variation` is 0, or random bits that flip and shift an image. */
    size_t (*read)(context *ctx, const struct sample_source *source, size_t index, uint64_t variation, float *out);
} sample_source;

typedef struct dataset_shape {
    size_t rows, width;
    const uint32_t *category_counts; /* [width]; 0 for a number. Borrowed from the schema. */
    size_t class_count;              /* 0 for regression */
    bool weighted;
    sample_shape sample;
} dataset_shape;

typedef struct dataset {
    dataset_shape shape;
    float *features;              /* [rows, width]; NaN where missing; a category is its code */
    float *labels;                /* [rows]; a class is its index; NULL when predicting */
    float *weights;               /* [rows], or NULL */
    const sample_source *samples; /* borrowed; or NULL */
    uint32_t *sample_indices;     /* [rows] */
} dataset;

/* Values that a model gives for each row: the number, the second class's probability, or every class's. */
static inline size_t output_width(const dataset_shape *shape) {
    return shape->class_count > 2 ? shape->class_count : 1;
}

static inline double row_weight(const dataset *data, size_t row) {
    return data->weights ? data->weights[row] : 1;
}

/* Some rows of a table, in ascending order. */
typedef struct row_set {
    uint32_t *rows;
    size_t count;
} row_set;

/* Appends `more`'s rows. Their shapes must otherwise be the same. */
bool dataset_append(context *ctx, dataset *data, const dataset *more);
void dataset_free(dataset *data);

#endif
