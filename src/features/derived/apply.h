/* Computes a schema's derived features for a table's rows. */
#ifndef SNUG_FEATURES_DERIVED_APPLY_H
#define SNUG_FEATURES_DERIVED_APPLY_H

#include "features/dataset.h"
#include "features/feature.h"

typedef struct derived_encoding {
    const feature *columns; /* the schema's, of which the derived are the last */
    size_t column_count;
    const table *data;
    const row_set *rows; /* NULL for all */
    row_set trained;     /* the rows of `data` that the derivations were fitted on; they get their out-of-fold values */
    const struct embeddings *embeddings; /* these three are as in an `encoding` */
    size_t first_image;
    const uint32_t *image_of_row;
} derived_encoding;

/* Fills in the last features of each of the dataset's rows. */
bool derivations_apply(context *ctx, const derived_encoding *request, dataset *out);

#endif
