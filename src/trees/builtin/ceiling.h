/* Ceilings on the scores of a node's numeric features, from a float32 scan of eight histograms at a time. It takes a
 * quarter of the exact scan's time, and a feature whose ceiling is below another's exact score cannot be chosen. */
#ifndef SNUG_TREES_BUILTIN_CEILING_H
#define SNUG_TREES_BUILTIN_CEILING_H

#include "trees/builtin/split.h"

enum {
    CEILING_FEATURES = 8,
    DROPPED_BITS = 20 /* of a sum in a word of its own, which leaves what fits in an int32_t */
};

/* A node in the units of its sums' upper bits. Mass and lean are as in screen.h. */
typedef struct ceiling_rule {
    size_t words;
    uint32_t hessian_mask; /* of a single word's lower half; its upper half is the gradient */
    int32_t hessian, least_hessian;
    float lambda, slope; /* lambda is less by what a side's hessian may be too high */
    /* A cut's score is at most base + factor * (the root of its lean² / (left mass * right mass) + slack)².
     */
    double base, factor;
    float slack;
} ceiling_rule;

/* Makes the rule for a node that has these sums. Returns false if the upper bits say too little of its lightest child.
 */
bool ceiling_rule_for(const split_rule *rule, sums total, ceiling_rule *out);

/* The same for a histogram of sketches (sketch.h), any sum of which is within `error` of the true sum's upper bits. */
bool ceiling_rule_for_sketches(const split_rule *rule, sums total, double error, ceiling_rule *out);

/* Lists the numeric features that are `used` in a stretch of at most GROUP_LANES, each with a ceiling that is at least
 * its split_score_feature. Returns their count. It may zero slots that are not in use. On x86-64 it needs AVX2, and
 * elsewhere every ceiling is infinite. */
size_t find_ceilings(const ceiling_rule *rule, const binned_data *bins, int64_t *histogram, const bool *used,
                     range stretch, uint32_t *features, double *ceilings);

/* Where the highest is. */
static inline size_t highest_ceiling(const double *ceilings, size_t count) {
    size_t highest = 0;
    for (size_t i = 1; i < count; i++)
        highest = ceilings[i] > ceilings[highest] ? i : highest;
    return highest;
}

/* An order that starts with the highest, whose score raises the bar for the rest. */
static inline size_t likeliest_first(size_t step, size_t highest) {
    return step == 0 ? highest : step - (step <= highest);
}

#endif
