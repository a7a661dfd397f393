/* Ceilings on the scores of a node's numeric features, from a float32 scan of eight histograms at a time. It takes a
 * quarter of the exact scan's time, and a feature whose ceiling is below another's exact score cannot be chosen. */
#ifndef SNUG_TREES_BUILTIN_CEILING_H
#define SNUG_TREES_BUILTIN_CEILING_H

#include "trees/builtin/split.h"

enum { CEILING_FEATURES = 8 };

/* A node in the units of its sums' upper bits. Mass and lean are as in screen.h. */
typedef struct ceiling_rule {
    sum_format format;
    int32_t hessian, least_hessian;
    float lambda, slope;
    /* A cut's score is at most base + factor * (the root of its lean² / (left mass * right mass) * stretch + slack)².
     */
    double base, factor;
    float stretch, slack;
} ceiling_rule;

/* Makes the rule for a node that has these sums. Returns false if the upper bits say too little of its lightest child.
 */
bool ceiling_rule_for(const split_rule *rule, sums total, ceiling_rule *out);

/* Sets `ceilings[i]` to at least the split_score_feature of `features[i]`, which is numeric. On x86-64 it needs AVX2,
 * and elsewhere every ceiling is infinite. */
void find_ceilings(const ceiling_rule *rule, const binned_data *bins, const int64_t *histogram,
                   const uint32_t *features, size_t count, double *ceilings);

#endif
