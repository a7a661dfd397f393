/* Counter-based random numbers. A draw depends on (seed, purpose, step, row) alone, so no division of the work among
 * threads or devices can change it. Saved results depend on these formulas and on the purposes' values. */
#ifndef SNUG_BASE_RANDOM_H
#define SNUG_BASE_RANDOM_H

#include <stddef.h>
#include <stdint.h>

typedef enum random_purpose {
    RANDOM_SPLIT = 1,
    RANDOM_ROW_SAMPLE = 2,
    RANDOM_TREE_FEATURES = 3,
    RANDOM_LEVEL_FEATURES = 4,
    RANDOM_NODE_FEATURES = 5,
    RANDOM_BIN_SAMPLE = 6,
    RANDOM_DEMO = 7,
    RANDOM_WEIGHTS = 8,
    RANDOM_BATCHES = 9,
    RANDOM_DROPOUT = 10,
    RANDOM_AUGMENT = 11,
    RANDOM_TRIALS = 12,
    RANDOM_PATHS = 64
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

/* A cheaper draw, in arithmetic that vectorises: MurmurHash3's finaliser. `key` comes from random_bits. */
static inline uint32_t random_bits_32(uint32_t key, uint32_t position) {
    uint32_t bits = key + position * 0x9e3779b9U;
    bits = (bits ^ bits >> 16) * 0x85ebca6bU;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
    return bits ^ bits >> 16;
}

/* 0 to count - 1, shuffled. */
static inline void random_order(uint64_t stream, uint32_t *order, size_t count) {
    for (size_t i = 0; i < count; i++) {
        size_t other = (size_t)(random_unit(stream, i) * (double)(i + 1));
        order[i] = order[other];
        order[other] = (uint32_t)i;
    }
}

#endif
