/* How a table's columns become a model's features. It is fitted on training rows alone, and saved with the run. */
#ifndef SNUG_FEATURES_SCHEMA_H
#define SNUG_FEATURES_SCHEMA_H

#include "features/candidates.h"
#include "features/feature.h"

typedef struct schema {
    feature *columns; /* every candidate, used or not, in the table's order; and then any derived features */
    size_t column_count;
    size_t width;              /* those used */
    uint32_t *category_counts; /* [width] */
    sample_shape sample;
    /* If features were derived in this process: the rows that encode as their out-of-fold values. */
    const table *trained_on;
    row_set trained;
} schema;

/* Chooses and encodes the features from the training `rows` alone. Free `out` even after a failure. */
bool schema_fit(context *ctx, const candidates *candidates, row_set rows, schema *out);
/* Works out `width` and `category_counts` from the columns. */
bool schema_count_features(context *ctx, schema *schema);
/* Frees the schema, and leaves it zeroed. */
void schema_free(schema *schema);

/* Gives notice of the columns left out, and of those that look like ids or like leakage of the target. */
bool schema_advise(context *ctx, const schema *schema, const candidates *candidates, const outcomes *outcomes,
                   row_set rows);

/* The schema as a run stores it, or NULL on failure. */
json_t *schema_to_json(context *ctx, const schema *schema);
/* The same as run.json's "columns", made a column at a time. It borrows the schema. */
json_list schema_json_list(const schema *schema);
/* Reads and checks a stored schema. Free `out` even after a failure. */
bool schema_from_json(context *ctx, const json_t *array, bool may_be_empty, schema *out);

typedef struct encoding {
    const schema *schema;
    const table *data;        /* its columns are found by name, and parsed as the schema's types */
    const row_set *rows;      /* NULL for all */
    const outcomes *outcomes; /* NULL when predicting */
    size_t class_count;
    json_t *unseen; /* if not NULL, gains a count for each column with categories that the schema lacks */
    /* If not NULL, those counts add up over several calls, whose notices wait for schema_mention_unseen. */
    json_t *first_unseen;
    /* If the model reads samples or embeddings: a row's are at `first_sample` plus its number; or for an image, unless
     * that is NULL, plus its entry in `image_of_row`. */
    const sample_source *samples;
    const struct embeddings *embeddings;
    size_t first_sample;
    const uint32_t *image_of_row;
    const struct history *history; /* whose features `data` is; or NULL */
    /* The features are encoded only as they are read. None may be derived. The schema, the table and the block of
     * `rows` must outlast the dataset. */
    bool is_deferred;
} encoding;

/* Encodes a table's rows as float32 features. Free `out` even after a failure. */
bool schema_encode(context *ctx, const encoding *request, dataset *out);
/* Gives the notices that encodings with a `first_unseen` have held back. */
void schema_mention_unseen(context *ctx, const json_t *unseen, json_t *first_unseen);

/* The shape of the dataset that encoding that many rows would give. */
dataset_shape schema_shape(const schema *schema, size_t rows, size_t class_count, bool weighted);

#endif
