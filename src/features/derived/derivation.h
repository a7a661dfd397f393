/* One fitted way of making some features from a schema's own columns, or from a column of images. */
#ifndef SNUG_FEATURES_DERIVED_DERIVATION_H
#define SNUG_FEATURES_DERIVED_DERIVATION_H

#include "features/derived/date_parts.h"
#include "features/derived/image_model.h"
#include "features/derived/target_statistics.h"
#include "features/feature.h"
#include "text/text_model.h"

typedef enum derivation_kind {
    DERIVE_STATISTICS,
    DERIVE_DATE_PART,
    DERIVE_TEXT,
    DERIVE_IMAGE,
    DERIVATION_KINDS
} derivation_kind;

struct derivation {
    derivation_kind kind;
    size_t sources[MOST_KEY_COLUMNS], source_count; /* places among the schema's columns */
    size_t width;                                   /* the features that it makes */
    target_statistics statistics;
    date_part part;
    text_model *text;
    text_size text_size; /* in place of the model, in a schema that is only to measure */
    char *image_column;  /* which is none of the schema's, so such a derivation has no sources */
    image_model image;
    float *out_of_fold; /* [training rows, width], if it was fitted on their targets in this process; or NULL */
};

/* The name of the first column that it reads, or of the last. */
static inline const char *derivation_source_name(const derivation *derivation, const feature *columns, bool last) {
    if (derivation->kind == DERIVE_IMAGE)
        return derivation->image_column;
    return columns[derivation->sources[last ? derivation->source_count - 1 : 0]].name;
}

/* Accepts NULL. */
void derivation_free(derivation *derivation);

/* The derivation as a run stores it, or NULL on failure. */
json_t *derivation_to_json(context *ctx, const derivation *derivation);
/* Reads and checks the derivation of `columns[place]`, and marks its sources among the earlier columns. */
bool derivation_from_json(context *ctx, const json_t *stored, feature *columns, size_t place);

#endif
