/* A hyperparameter search's decisions. Each is a pure function of the seed and the trials so far, so that a resumed
 * search replays them. */
#ifndef SNUG_SEARCH_TUNER_H
#define SNUG_SEARCH_TUNER_H

#include "search/space.h"
#include "search/trial.h"

/* Start with {.seed = seed}, and call space_read on `space`. */
typedef struct tuner {
    search_space space;
    uint64_t seed;
    bool starts_untuned; /* the first trial changes nothing, so that a search cannot end worse than none */
    bool prunes;
    json_t *tried;     /* each proposal so far, spelt as a key */
    double *positions; /* [located, dimensions], in the trials' order */
    size_t located;
} tuner;

/* Appends up to `count` requests, each {"changes", "bars"}, to `requests`, which has one for each of `trials`. It
 * appends fewer if the space has nothing new. "bars" is null, or the pruning threshold at each rung. */
bool tuner_propose(context *ctx, tuner *tuner, const trial_list *trials, size_t count, json_t *requests);
/* Appends the changes of the first `count` trials to `out`, and leaves the tuner as it was. */
bool tuner_foresee(context *ctx, const tuner *tuner, size_t count, json_t *out);
void tuner_free(tuner *tuner);

/* The model's settings that change how the table is read. */
#define FEATURE_SETTINGS "bags|window|image_size|fine_tune|target_transform|objective|loss"

/* Whether the space moves one of those, so that trials cannot share encoded rows. */
bool space_changes_features(const search_space *space);

/* What a finished search found. */
typedef struct search_findings {
    size_t best;                         /* an index into the trials */
    double importances[MOST_DIMENSIONS]; /* the share of the variance in the trials' ranks that each one explains */
} search_findings;

/* Finds the best trial and each hyperparameter's importance. At least one trial must have been scored. */
bool search_conclude(context *ctx, const search_space *space, const trial_list *trials, search_findings *out);

#endif
