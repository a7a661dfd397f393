/* The screen's kernels in AVX2. */
#include "trees/builtin/screen.h"

#if defined(__x86_64__)

#include <immintrin.h>
#include <string.h>

enum { VECTOR_FLOATS = 8 };

typedef float vector __attribute__((vector_size(32), may_alias));
typedef int32_t lanes __attribute__((vector_size(32), may_alias));

static inline vector larger(vector a, vector b) {
    return _mm256_max_ps(a, b);
}

static inline bool any_set(lanes mask) {
    return _mm256_movemask_ps((vector)mask) != 0;
}

/* All 256 rows' bits fit one register, so this takes no gather. */
static inline lanes rows_in_node(const screened_node *node, const int32_t *rows) {
    __m256i row = _mm256_load_si256((const __m256i *)rows);
    __m256i words = _mm256_permutevar8x32_epi32(_mm256_loadu_si256((const __m256i *)node->row_bits), row);
    return (lanes)_mm256_srai_epi32(_mm256_sllv_epi32(words, _mm256_srli_epi32(row, 3)), 31);
}

#include "trees/builtin/screen_scan.h"

static void gather(const float *values, const int32_t *rows, size_t count, float *out) {
    for (size_t i = 0; i < count; i += VECTOR_FLOATS)
        _mm256_store_ps(out + i, _mm256_i32gather_ps(values, _mm256_load_si256((const __m256i *)(rows + i)), 4));
}

static unsigned reaching(const float *scores, float threshold) {
    return (unsigned)_mm256_movemask_ps(_mm256_cmp_ps(_mm256_loadu_ps(scores), _mm256_set1_ps(threshold), _CMP_GE_OQ));
}

const screen_kernels screen_avx2 = {gather, scan, reaching};

#endif
