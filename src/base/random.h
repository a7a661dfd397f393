/* Counter-based random numbers. A draw depends on (seed, purpose, step, row) alone, so no division of the work among
 * threads or devices can change it. Saved results depend on these formulas and on the purposes' values. */
#ifndef SNUG_BASE_RANDOM_H
#define SNUG_BASE_RANDOM_H

#include <stdint.h>

typedef enum random_purpose {
    RANDOM_SPLIT = 1,
    RANDOM_ROW_SAMPLE = 2,
    RANDOM_TREE_FEATURES = 3,
    RANDOM_LEVEL_FEATURES = 4,
    RANDOM_NODE_FEATURES = 5,
    RANDOM_BIN_SAMPLE = 6,
    RANDOM_DEMO = 7
} random_purpose;

/* Draw number `row` of a stream: SplitMix64, entered at that position. A draw also serves as a further stream. */
static inline uint64_t random_bits(uint64_t stream, uint64_t row) {
    uint64_t bits = stream + (row + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

static inline uint64_t random_stream(uint64_t seed, random_purpose purpose, uint64_t step) {
    return random_bits(random_bits(random_bits(0, seed), purpose), step);
}

/* In [0, 1). */
static inline double random_unit(uint64_t stream, uint64_t row) {
    return (double)(int64_t)(random_bits(stream, row) >> 11) * 0x1p-53;
}

#endif
