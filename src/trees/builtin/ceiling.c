#include "trees/builtin/ceiling.h"

#include "base/avx2.h"
#include "trees/builtin/histogram.h"

/* Of a sum in a word of its own, which leaves what fits in an int32_t. A shared word keeps its upper half and count. */
enum { DROPPED_BITS = 20 };

bool ceiling_rule_for(const split_rule *rule, sums total, ceiling_rule *out) {
    const sum_format format = rule->format;
    const int gradient_shift = format.words == 1 ? 32 - (int)format.count_bits : DROPPED_BITS;
    const int hessian_shift = format.words == 1 ? 0 : DROPPED_BITS;
    const double gradient_step = (double)(1 << gradient_shift), hessian_step = (double)(1 << hessian_shift);
    const double lost_mass = format.words == 1 ? 0 : 1; /* the most by which dropping bits moves a side's mass */
    const double lambda = rule->lambda / (format.hessian_unit * hessian_step);
    const double gradient = (double)total.gradient / gradient_step;
    const double mass = (double)total.hessian / hessian_step + 2 * lambda;
    const double least_mass = (double)rule->least_hessian / hessian_step + lambda;
    if (least_mass < 64 * lost_mass || lambda > 0x1p40 || total.hessian < 2 * rule->least_hessian)
        return false;
    const double unit = format.gradient_unit * gradient_step, slope = gradient / mass;
    const double score_unit = unit * unit / (format.hessian_unit * hessian_step);
    /* The lean loses less than 1 with the gradient's bits, and its roundings are of terms no larger than itself and the
     * node's gradient. The parts in proportion to it go into the stretch, with those of the masses. */
    const double lean_error = 1 + fabs(slope) * lost_mass + 0x1p-20 * fabs(gradient);
    *out = (ceiling_rule){.format = format,
                          .hessian = (int32_t)(total.hessian >> hessian_shift),
                          .least_hessian = (int32_t)(rule->least_hessian >> hessian_shift),
                          .lambda = (float)lambda,
                          .slope = (float)slope,
                          .base = score_unit * gradient * slope * (1 + 0x1p-40),
                          .factor = score_unit * mass,
                          .stretch = (float)(1 + 0x1p-18 + 2 * lost_mass / least_mass),
                          .slack = (float)(1.01 * lean_error / sqrt(least_mass * (mass - least_mass)))};
    return true;
}

#if defined(__x86_64__)

#include <immintrin.h>

typedef struct feature_slots {
    const int64_t *of[CEILING_FEATURES];
    size_t count; /* the most bins. Another's further slots only add cuts, which cannot lower its ceiling. */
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

AVX2 static inline __m256 raise_by_words(const scan_constants *c, __m256 best, const __m256i *below, __m256i counts) {
    const __m256 first = _mm256_castsi256_ps(below[0]), second = _mm256_castsi256_ps(below[1]);
    return raise_best(c, best, _mm256_castps_si256(_mm256_shuffle_ps(first, second, 0xdd)),
                      _mm256_and_si256(counts, _mm256_castps_si256(_mm256_shuffle_ps(first, second, 0x88))));
}

AVX2 static __m256 scan_single_words(const scan_constants *c, const feature_slots *slots, const int64_t *start,
                                     unsigned count_bits) {
    const __m256i counts = _mm256_set1_epi32((1 << count_bits) - 1);
    __m256i below[2] = {_mm256_setr_epi64x(start[0], start[1], start[4], start[5]),
                        _mm256_setr_epi64x(start[2], start[3], start[6], start[7])};
    __m256 best = _mm256_setzero_ps();
    for (size_t bin = 0; bin < slots->count; bin += 2) {
        const __m256i words[4] = {load_words(slots, 0, bin), load_words(slots, 1, bin), load_words(slots, 2, bin),
                                  load_words(slots, 3, bin)};
        below[0] = _mm256_add_epi64(below[0], _mm256_unpacklo_epi64(words[0], words[1]));
        below[1] = _mm256_add_epi64(below[1], _mm256_unpacklo_epi64(words[2], words[3]));
        best = raise_by_words(c, best, below, counts);
        below[0] = _mm256_add_epi64(below[0], _mm256_unpackhi_epi64(words[0], words[1]));
        below[1] = _mm256_add_epi64(below[1], _mm256_unpackhi_epi64(words[2], words[3]));
        best = raise_by_words(c, best, below, counts);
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
    return rule->format.words == 1 ? scan_single_words(&c, slots, start, rule->format.count_bits)
                                   : scan_word_pairs(&c, slots, start);
}

/* For 1 to CEILING_FEATURES features. */
AVX2 static void find_together(const ceiling_rule *rule, const binned_data *bins, const int64_t *histogram,
                               const uint32_t *features, size_t count, double *ceilings) {
    static const int64_t nothing[2 * CEILING_FEATURES];
    const size_t words = rule->format.words;
    feature_slots slots = {0};
    int64_t missing[2 * CEILING_FEATURES] = {0};
    bool any_missing = false;
    for (size_t i = 0; i < CEILING_FEATURES; i++) {
        const binned_feature *binned = &bins->features[features[size_min(i, count - 1)]];
        slots.of[i] = histogram + histogram_words(binned->first_lane, words);
        slots.count = size_max(slots.count, binned->bin_count);
        for (size_t word = 0; binned->has_missing && word < words; word++) {
            missing[i * words + word] = slots.of[i][binned->bin_count * words + word];
            any_missing |= missing[i * words + word] != 0;
        }
    }
    __m256 best = scan(rule, &slots, nothing);
    if (any_missing)
        best = _mm256_max_ps(best, scan(rule, &slots, missing));
    const __m256 roots = _mm256_sqrt_ps(best) * rule->stretch + rule->slack;
    for (size_t i = 0; i < count; i++)
        ceilings[i] = rule->base + rule->factor * roots[i] * roots[i];
}

void find_ceilings(const ceiling_rule *rule, const binned_data *bins, const int64_t *histogram,
                   const uint32_t *features, size_t count, double *ceilings) {
    for (size_t at = 0; at < count; at += CEILING_FEATURES)
        find_together(rule, bins, histogram, features + at, size_min(CEILING_FEATURES, count - at), ceilings + at);
}

#else

void find_ceilings(const ceiling_rule *rule, const binned_data *bins, const int64_t *histogram,
                   const uint32_t *features, size_t count, double *ceilings) {
    (void)rule, (void)bins, (void)histogram, (void)features;
    for (size_t i = 0; i < count; i++)
        ceilings[i] = INFINITY;
}

#endif
