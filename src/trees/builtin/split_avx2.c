/* scan_cuts_portable, four cuts at a time. Each operation is one of split_score's, in the same order. */
#include "trees/builtin/split.h"

#include "base/avx2.h"

#if defined(__x86_64__)

#include <immintrin.h>

enum { LANES = 4, SPARSE_ROWS_A_BIN = 4 };

typedef struct scan_constants {
    __m256d gradient_unit, hessian_unit, lambda, alpha, least_hessian, total_gradient, total_hessian;
} scan_constants;

AVX2 static inline scan_constants constants_of(const split_rule *rule, sums total) {
    return (scan_constants){_mm256_set1_pd(rule->format.gradient_unit),
                            _mm256_set1_pd(rule->format.hessian_unit),
                            _mm256_set1_pd(rule->lambda),
                            _mm256_set1_pd(rule->alpha),
                            _mm256_set1_pd((double)rule->least_hessian),
                            _mm256_set1_pd((double)total.gradient),
                            _mm256_set1_pd((double)total.hessian)};
}

/* AVX2 cannot convert 64-bit integers. One below 2^52, set in the fraction of 2^52, is that much more than 2^52. */
AVX2 static inline __m256d to_doubles(__m256i biased, double bias) {
    return _mm256_sub_pd(_mm256_or_pd(_mm256_castsi256_pd(biased), _mm256_set1_pd(0x1p52)),
                         _mm256_set1_pd(0x1p52 + bias));
}

AVX2 static inline __m256d squared_size(const scan_constants *c, __m256d gradient) {
    __m256d size = _mm256_andnot_pd(_mm256_set1_pd(-0.0), _mm256_mul_pd(gradient, c->gradient_unit));
    size = _mm256_max_pd(_mm256_sub_pd(size, c->alpha), _mm256_setzero_pd());
    return _mm256_mul_pd(size, size);
}

AVX2 static inline __m256d score_cuts(const scan_constants *c, __m256d gradient, __m256d hessian) {
    __m256d right_hessian = _mm256_sub_pd(c->total_hessian, hessian);
    __m256d valid = _mm256_cmp_pd(_mm256_min_pd(hessian, right_hessian), c->least_hessian, _CMP_GE_OQ);
    __m256d left_mass = _mm256_add_pd(_mm256_mul_pd(hessian, c->hessian_unit), c->lambda);
    __m256d right_mass = _mm256_add_pd(_mm256_mul_pd(right_hessian, c->hessian_unit), c->lambda);
    __m256d left = _mm256_mul_pd(squared_size(c, gradient), right_mass);
    __m256d right = _mm256_mul_pd(squared_size(c, _mm256_sub_pd(c->total_gradient, gradient)), left_mass);
    return _mm256_and_pd(valid, _mm256_div_pd(_mm256_add_pd(left, right), _mm256_mul_pd(left_mass, right_mass)));
}

/* An empty bin's cut scores as the one before it, and most of a small node's bins are empty. Returns how many sums it
 * has written. */
AVX2 static inline size_t sum_filled_bins(const int64_t *slots, size_t bin_count, uint64_t running, uint64_t *below) {
    size_t count = 0;
    below[count++] = running + (uint64_t)slots[0];
    for (size_t first = 0; first < bin_count; first += 64) {
        const size_t span = size_min(64, bin_count - first);
        uint64_t empty = 0;
        for (size_t at = 0; at < span; at += (size_t)2 * LANES) { /* a lane's padding covers the overrun */
            const __m256i *words = (const __m256i *)(slots + first + at);
            const __m256 counts = _mm256_shuffle_ps(
                _mm256_castsi256_ps(_mm256_loadu2_m128i((const __m128i *)words + 2, (const __m128i *)words)),
                _mm256_castsi256_ps(_mm256_loadu2_m128i((const __m128i *)words + 3, (const __m128i *)words + 1)), 0x88);
            empty |= (uint64_t)_mm256_movemask_ps(
                         _mm256_castsi256_ps(_mm256_cmpeq_epi32(_mm256_castps_si256(counts), _mm256_setzero_si256())))
                     << at;
        }
        for (uint64_t filled = ~empty & ~(uint64_t)0 >> (64 - span); filled; filled &= filled - 1)
            below[count++] = running += (uint64_t)slots[first + (size_t)__builtin_ctzll(filled)];
    }
    return count;
}

AVX2 static inline __m256d scan_single_words(const split_rule *rule, const int64_t *slots, size_t bin_count, sums start,
                                             bool sparse, const scan_constants *c) {
    const unsigned bits = rule->format.count_bits;
    uint64_t below[MOST_BINS + 1 + LANES];
    uint64_t running = ((uint64_t)start.gradient << bits) + (uint64_t)start.hessian + ((uint64_t)1 << 63);
    if (sparse) {
        bin_count = sum_filled_bins(slots, bin_count, running, below);
        running = below[bin_count - 1];
    } else {
#pragma GCC unroll 4
        for (size_t bin = 0; bin < bin_count; bin++)
            below[bin] = running += (uint64_t)slots[bin];
    }
    _mm256_storeu_si256((__m256i *)(below + bin_count), _mm256_set1_epi64x((long long)running));
    const __m256i count_mask = _mm256_set1_epi64x((1LL << bits) - 1), shift = _mm256_set1_epi64x(bits);
    const double bias = (double)((int64_t)1 << (63 - bits));
    __m256d best = _mm256_setzero_pd();
    for (size_t bin = 0; bin < bin_count; bin += LANES) {
        __m256i words = _mm256_loadu_si256((const __m256i *)(below + bin));
        best = _mm256_max_pd(best, score_cuts(c, to_doubles(_mm256_srlv_epi64(words, shift), bias),
                                              to_doubles(_mm256_and_si256(words, count_mask), 0)));
    }
    return best;
}

AVX2 static inline __m256d scan_word_pairs(const int64_t *slots, size_t bin_count, sums start,
                                           const scan_constants *c) {
    __m128i below[MOST_BINS + LANES];
    __m128i running = _mm_set_epi64x(start.hessian, start.gradient + ((int64_t)1 << 51));
#pragma GCC unroll 4
    for (size_t bin = 0; bin < bin_count; bin++)
        below[bin] = running = _mm_add_epi64(running, _mm_loadu_si128((const __m128i *)slots + bin));
    for (size_t i = 0; i < LANES; i++)
        below[bin_count + i] = running;
    __m256d best = _mm256_setzero_pd();
    for (size_t bin = 0; bin < bin_count; bin += LANES) {
        __m256i first = _mm256_loadu_si256((const __m256i *)(below + bin));
        __m256i second = _mm256_loadu_si256((const __m256i *)(below + bin + 2));
        best = _mm256_max_pd(best, score_cuts(c, to_doubles(_mm256_unpacklo_epi64(first, second), 0x1p51),
                                              to_doubles(_mm256_unpackhi_epi64(first, second), 0)));
    }
    return best;
}

AVX2 double scan_cuts_avx2(const split_rule *rule, const int64_t *slots, size_t bin_count, sums start, sums total) {
    const scan_constants c = constants_of(rule, total);
    __m256d best =
        rule->format.words == 1
            ? scan_single_words(rule, slots, bin_count, start,
                                bin_count / LANES >= 4 && total.hessian < SPARSE_ROWS_A_BIN * (int64_t)bin_count, &c)
            : scan_word_pairs(slots, bin_count, start, &c);
    __m128d half = _mm_max_pd(_mm256_castpd256_pd128(best), _mm256_extractf128_pd(best, 1));
    return _mm_cvtsd_f64(_mm_max_sd(half, _mm_unpackhi_pd(half, half)));
}

#endif
