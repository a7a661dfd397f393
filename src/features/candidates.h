/* What a schema is fitted from. */
#ifndef SNUG_FEATURES_CANDIDATES_H
#define SNUG_FEATURES_CANDIDATES_H

#include "features/target.h"

/* Which features to derive, and what from. Everything is borrowed. Zeroed, it asks for none. */
typedef struct derive_request {
    bool automatic;                      /* from whichever categories, dates and free text there are */
    text_list text;                      /* columns that are free text in any case */
    text_list categorical;               /* columns that never are */
    const struct embeddings *embeddings; /* of the table's images; or NULL */
    const target *target;
    const outcomes *outcomes;
    const column *group; /* typed as categories; or NULL. No row's features come from its own group's targets. */
    /* [table rows], or both NULL. Each row's features come from the targets that were known before its time. */
    const double *times, *label_times;
    uint64_t seed;
    /* Nothing is fitted, and the schema cannot encode. It has as many features as any fit could give it. */
    bool only_to_measure;
} derive_request;

static inline bool derives_features(const derive_request *request) {
    return request->automatic || request->text.count > 0 || request->embeddings;
}

/* The columns to consider, all typed. */
typedef struct candidates {
    const table *data;
    column **columns;
    size_t count;
    const text_list *required;    /* kept even if they look like ids */
    bool keep_numbers;            /* even constant ones, so that every fit of a job has the same */
    bool keep_spacing;            /* a number is never replaced by its rank, as the model reads more than the order */
    const sample_source *samples; /* or NULL. With them, no column need be of use. */
    derive_request derive;
} candidates;

#endif
