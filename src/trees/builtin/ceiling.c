#include "trees/builtin/ceiling.h"

#include "base/avx2.h"
#include "trees/builtin/histogram.h"

#include <string.h>

enum { FEW_BINS = 32 };

/* How a histogram's sums come to 32 bits, and by how much they may then be out. */
typedef struct narrowing {
    size_t words;
    uint32_t hessian_mask;
    int gradient_shift, hessian_shift;
    double gradient_error, hessian_error;
} narrowing;

static bool make_rule(const split_rule *rule, sums total, narrowing how, ceiling_rule *out) {
    const double gradient_step = (double)(1 << how.gradient_shift), hessian_step = (double)(1 << how.hessian_shift);
    const double mass_unit = rule->format.hessian_unit * hessian_step, lambda = rule->lambda / mass_unit;
    const double least_hessian = (double)rule->least_hessian / hessian_step, least_mass = least_hessian + lambda;
    if (least_mass < 8 * how.hessian_error || lambda > 0x1p40 || total.hessian < 2 * rule->least_hessian)
        return false;
    const double gradient = (double)total.gradient / gradient_step;
    const double mass = (double)total.hessian / hessian_step + 2 * lambda, slope = gradient / mass;
    const double gradient_unit = rule->format.gradient_unit * gradient_step;
    const double score_unit = gradient_unit * gradient_unit / mass_unit;
    /* A lean's roundings are of terms no larger than itself and the node's gradient. The part in proportion to itself
     * goes into the factor, with the roundings of the masses. */
    const double lean_error = how.gradient_error + 2 * fabs(slope) * how.hessian_error + 0x1p-20 * fabs(gradient);
    *out = (ceiling_rule){.words = how.words,
                          .hessian_mask = how.hessian_mask,
                          .hessian = (int32_t)(total.hessian >> how.hessian_shift),
                          .least_hessian = (int32_t)ceil(least_hessian - how.hessian_error),
                          .lambda = (float)(lambda - how.hessian_error),
                          .slope = (float)slope,
                          .base = score_unit * gradient * slope * (1 + 0x1p-40),
                          .factor = score_unit * mass * (1 + 0x1p-17),
                          .slack = (float)(1.01 * lean_error / sqrt(least_mass * (mass - least_mass)))};
    return true;
}

bool ceiling_rule_for(const split_rule *rule, sums total, ceiling_rule *out) {
    const unsigned count_bits = rule->format.count_bits;
    const narrowing word = {.words = 1,
                            .hessian_mask = (uint32_t)(((uint64_t)1 << count_bits) - 1),
                            .gradient_shift = 32 - (int)count_bits,
                            .gradient_error = 1};
    const narrowing pair = {.words = 2,
                            .gradient_shift = DROPPED_BITS,
                            .hessian_shift = DROPPED_BITS,
                            .gradient_error = 1,
                            .hessian_error = 1};
    return make_rule(rule, total, rule->format.words == 1 ? word : pair, out);
}

bool ceiling_rule_for_sketches(const split_rule *rule, sums total, double error, ceiling_rule *out) {
    const narrowing sketch = {.words = 1,
                              .hessian_mask = UINT32_MAX,
                              .gradient_shift = DROPPED_BITS,
                              .hessian_shift = DROPPED_BITS,
                              .gradient_error = error,
                              .hessian_error = error + 1}; /* the node's own total drops bits too */
    return make_rule(rule, total, sketch, out);
}

#if defined(__x86_64__)

#include <immintrin.h>

typedef struct feature_slots {
    int64_t *of[CEILING_FEATURES];
    size_t count; /* the most bins, made even. A feature's further slots are zeroed, and so add no cuts. */
} feature_slots;

typedef struct scan_constants {
    __m256i hessian, too_light;
    __m256 lambda, slope;
} scan_constants;

AVX2 static inline __m256 raise_best(const scan_constants *c, __m256 best, __m256i gradient, __m256i hessian) {
    const __m256i right_hessian = _mm256_sub_epi32(c->hessian, hessian);
    const __m256i valid = _mm256_cmpgt_epi32(_mm256_min_epi32(hessian, right_hessian), c->too_light);
    const __m256 left_mass = _mm256_cvtepi32_ps(hessian) + c->lambda;
    const __m256 right_mass = _mm256_cvtepi32_ps(right_hessian) + c->lambda;
    const __m256 lean = _mm256_cvtepi32_ps(gradient) - c->slope * left_mass;
    return _mm256_max_ps(best, _mm256_and_ps(_mm256_castsi256_ps(valid), lean * lean / (left_mass * right_mass)));
}

/* Two words of one feature, and then the same two of the feature four further on. */
AVX2 static inline __m256i load_words(const feature_slots *slots, size_t feature, size_t word) {
    return _mm256_loadu2_m128i((const __m128i *)(slots->of[feature + 4] + word),
                               (const __m128i *)(slots->of[feature] + word));
}

AVX2 static inline __m256 raise_by_words(const scan_constants *c, __m256 best, const __m256i *below, __m256i mask) {
    const __m256 first = _mm256_castsi256_ps(below[0]), second = _mm256_castsi256_ps(below[1]);
    return raise_best(c, best, _mm256_castps_si256(_mm256_shuffle_ps(first, second, 0xdd)),
                      _mm256_and_si256(mask, _mm256_castps_si256(_mm256_shuffle_ps(first, second, 0x88))));
}

AVX2 static __m256 scan_single_words(const scan_constants *c, const feature_slots *slots, const int64_t *start,
                                     uint32_t hessian_mask) {
    const __m256i mask = _mm256_set1_epi32((int32_t)hessian_mask);
    __m256i below[2] = {_mm256_setr_epi64x(start[0], start[1], start[4], start[5]),
                        _mm256_setr_epi64x(start[2], start[3], start[6], start[7])};
    __m256 best = _mm256_setzero_ps();
    for (size_t bin = 0; bin < slots->count; bin += 2) {
        const __m256i words[4] = {load_words(slots, 0, bin), load_words(slots, 1, bin), load_words(slots, 2, bin),
                                  load_words(slots, 3, bin)};
        below[0] = _mm256_add_epi64(below[0], _mm256_unpacklo_epi64(words[0], words[1]));
        below[1] = _mm256_add_epi64(below[1], _mm256_unpacklo_epi64(words[2], words[3]));
        best = raise_by_words(c, best, below, mask);
        below[0] = _mm256_add_epi64(below[0], _mm256_unpackhi_epi64(words[0], words[1]));
        below[1] = _mm256_add_epi64(below[1], _mm256_unpackhi_epi64(words[2], words[3]));
        best = raise_by_words(c, best, below, mask);
    }
    return best;
}

/* The upper bits of each word of `even`, each followed by those of `odd`. */
AVX2 static inline __m256i interleave_upper_bits(__m256i even, __m256i odd) {
    return _mm256_blend_epi32(_mm256_srli_epi64(even, DROPPED_BITS), _mm256_slli_epi64(odd, 32 - DROPPED_BITS), 0xaa);
}

AVX2 static __m256 scan_word_pairs(const scan_constants *c, const feature_slots *slots, const int64_t *start) {
    __m256i below[4];
    for (size_t i = 0; i < 4; i++)
        below[i] = _mm256_loadu2_m128i((const __m128i *)start + i + 4, (const __m128i *)start + i);
    __m256 best = _mm256_setzero_ps();
    for (size_t word = 0; word < 2 * slots->count; word += 2) {
        for (size_t i = 0; i < 4; i++)
            below[i] = _mm256_add_epi64(below[i], load_words(slots, i, word));
        const __m256i first = interleave_upper_bits(below[0], below[1]);
        const __m256i second = interleave_upper_bits(below[2], below[3]);
        best = raise_best(c, best, _mm256_unpacklo_epi64(first, second), _mm256_unpackhi_epi64(first, second));
    }
    return best;
}

/* Each feature's best lean² / (left mass * right mass), when its left side begins with its words in `start`. */
AVX2 static __m256 scan(const ceiling_rule *rule, const feature_slots *slots, const int64_t *start) {
    const scan_constants c = {.hessian = _mm256_set1_epi32(rule->hessian),
                              .too_light = _mm256_set1_epi32(rule->least_hessian - 1),
                              .lambda = _mm256_set1_ps(rule->lambda),
                              .slope = _mm256_set1_ps(rule->slope)};
    return rule->words == 1 ? scan_single_words(&c, slots, start, rule->hessian_mask)
                            : scan_word_pairs(&c, slots, start);
}

/* For 1 to CEILING_FEATURES features. */
AVX2 static void find_together(const ceiling_rule *rule, const binned_data *bins, int64_t *histogram,
                               const uint32_t *features, size_t count, double *ceilings) {
    static const int64_t nothing[2 * CEILING_FEATURES];
    const size_t words = rule->words;
    feature_slots slots = {0};
    int64_t missing[2 * CEILING_FEATURES] = {0};
    bool any_missing = false;
    for (size_t i = 0; i < CEILING_FEATURES; i++) {
        const binned_feature *binned = &bins->features[features[size_min(i, count - 1)]];
        slots.of[i] = histogram + histogram_words(binned->first_lane, words);
        slots.count = size_max(slots.count, binned->bin_count + binned->bin_count % 2);
        for (size_t word = 0; binned->has_missing && word < words; word++) {
            missing[i * words + word] = slots.of[i][binned->bin_count * words + word];
            any_missing |= missing[i * words + word] != 0;
        }
    }
    for (size_t i = 0; i < count; i++) {
        const size_t in_use = bins->slot_counts[bins->features[features[i]].first_lane];
        if (in_use < slots.count)
            memset(slots.of[i] + in_use * words, 0, (slots.count - in_use) * words * sizeof(int64_t));
    }
    __m256 best = scan(rule, &slots, nothing);
    if (any_missing)
        best = _mm256_max_ps(best, scan(rule, &slots, missing));
    const __m256 roots = _mm256_sqrt_ps(best) + rule->slack;
    for (size_t i = 0; i < count; i++)
        ceilings[i] = rule->base + rule->factor * roots[i] * roots[i];
}

#else

static void find_together(const ceiling_rule *rule, const binned_data *bins, int64_t *histogram,
                          const uint32_t *features, size_t count, double *ceilings) {
    (void)rule, (void)bins, (void)histogram, (void)features;
    for (size_t i = 0; i < count; i++)
        ceilings[i] = INFINITY;
}

#endif

/* Features with few bins are listed together, as eight take as long as the longest of them. */
size_t find_ceilings(const ceiling_rule *rule, const binned_data *bins, int64_t *histogram, const bool *used,
                     range stretch, uint32_t *features, double *ceilings) {
    uint32_t short_ones[GROUP_LANES];
    size_t count = 0, short_count = 0;
    for (uint32_t feature = (uint32_t)stretch.begin; feature < stretch.end; feature++) {
        if (!used[feature] || bins->features[feature].categorical)
            continue;
        if (bins->features[feature].bin_count <= FEW_BINS)
            short_ones[short_count++] = feature;
        else
            features[count++] = feature;
    }
    memcpy(features + count, short_ones, short_count * sizeof *features);
    count += short_count;
    for (size_t at = 0; at < count; at += CEILING_FEATURES)
        find_together(rule, bins, histogram, features + at, size_min(CEILING_FEATURES, count - at), ceilings + at);
    return count;
}
