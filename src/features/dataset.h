/* What a model sees: rows of float32. */
#ifndef SNUG_FEATURES_DATASET_H
#define SNUG_FEATURES_DATASET_H

#include "base/pool.h"
#include "device/samples.h"

/* A category feature keeps its most frequent values, up to this many. */
enum { MAX_CATEGORIES = 4080 };

typedef struct dataset_shape {
    size_t rows, width;
    const uint32_t *category_counts; /* [width]; 0 for a number. Borrowed from the schema. */
    size_t class_count;              /* 0 for regression */
    bool weighted;
    bool is_deferred; /* the table is on disk, and its rows are encoded only as dataset_read asks for them */
    sample_shape sample;
} dataset_shape;

/* Encodes a deferred dataset's rows. */
typedef struct row_encoder {
    /* As dataset_read, with `stride` floats from one row of `out` to the next. */
    void (*encode)(const struct row_encoder *encoder, range rows, range features, size_t stride, float *out);
    void (*free)(struct row_encoder *encoder);
    size_t rows;
    struct row_encoder *next; /* of the rows that were appended; or NULL */
} row_encoder;

/* What a thread has resident of a table on disk, at most, while it is in dataset_read. */
enum { DATASET_READING_BYTES = 1 << 20 };

typedef struct dataset {
    dataset_shape shape;
    row_encoder *encoder;          /* in place of `features`, if it is deferred */
    float *features;               /* [rows, width]; NaN where missing; a category is its code */
    float *labels;                 /* [rows]; a class is its index; NULL when predicting */
    float *weights;                /* [rows], or NULL */
    const sample_source *samples;  /* borrowed; or NULL */
    uint32_t *sample_indices;      /* [rows] */
    const struct history *history; /* under --time, the one that the rows are of; borrowed */
    uint32_t *history_rows;        /* [rows] with a history: their places in it */
} dataset;

/* Values that a model gives for each row: the number, the second class's probability, or every class's. */
static inline size_t output_width(const dataset_shape *shape) {
    return shape->class_count > 2 ? shape->class_count : 1;
}

static inline double row_weight(const dataset *dataset, size_t row) {
    return dataset->weights ? dataset->weights[row] : 1;
}

/* Some rows of a table, in ascending order. */
typedef struct row_set {
    uint32_t *rows;
    size_t count;
} row_set;

/* Writes those features of those rows to `out`, [rows, features], whether the dataset is deferred or not. It allocates
 * nothing and uses no pool, and any threads may call it at once. A table on disk is stored by column, so it is quickest
 * for thousands of rows at a time, and one feature alone costs only its share. */
void dataset_read(const dataset *dataset, range rows, range features, float *out);

/* Appends `more`'s rows. Their shapes must otherwise be the same. */
bool dataset_append(context *ctx, dataset *dataset, const struct dataset *more);
/* Frees the rows, and leaves the dataset zeroed. */
void dataset_free(dataset *dataset);

#endif
