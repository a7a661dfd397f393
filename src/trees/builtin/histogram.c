/* Training spends most of its time here, on one load, add and store for each byte of each row. Those are quick only
 * while their slots stay in the first-level cache, so a tile of rows is added to eight lanes at a time. */
#include "trees/builtin/histogram.h"

#include "base/avx2.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a block's first lane is its lowest byte");

enum { PREFETCH_ROWS = 32 };

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Copies two rows' bins to two places of the tile, for two blocks at a time. */
ALWAYS_INLINE void copy_two_rows(const uint8_t *first, const uint8_t *second, row_tile *tile, size_t at,
                                 size_t blocks) {
    if (blocks == 1) {
        memcpy(&tile->blocks[0][at], first, BLOCK_LANES);
        memcpy(&tile->blocks[0][at + 1], second, BLOCK_LANES);
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < blocks / 2; i++) {
        word_pair a, b; /* a page's rows may start at any byte */
        memcpy(&a, first + i * sizeof a, sizeof a);
        memcpy(&b, second + i * sizeof b, sizeof b);
        *(word_pair *)&tile->blocks[2 * i][at] = (word_pair){a[0], b[0]};
        *(word_pair *)&tile->blocks[2 * i + 1][at] = (word_pair){a[1], b[1]};
    }
}

/* With an odd count, the last row is copied twice. */
ALWAYS_INLINE void gather_rows(const histogram_source *source, size_t group, const uint32_t *rows, size_t count,
                               row_tile *tile, size_t blocks, size_t words) {
    const size_t row_bytes = source->bins->row_bytes;
    const uint8_t *by_row = source->bins->by_row + group * source->bins->rows * row_bytes;
    const int64_t *pairs = source->gradients->pairs;
    for (size_t i = 0; i < count; i += 2) {
        const size_t first = rows[i], second = rows[size_min(i + 1, count - 1)];
        for (size_t ahead = i + PREFETCH_ROWS; i + PREFETCH_ROWS + 2 <= count && ahead < i + PREFETCH_ROWS + 2;
             ahead++) {
            __builtin_prefetch(by_row + rows[ahead] * row_bytes);
            __builtin_prefetch(pairs + rows[ahead] * words);
        }
        copy_two_rows(by_row + first * row_bytes, by_row + second * row_bytes, tile, i, blocks);
        memcpy(tile->pairs + i * words, pairs + first * words, words * sizeof(int64_t));
        memcpy(tile->pairs + (i + 1) * words, pairs + second * words, words * sizeof(int64_t));
    }
}

ALWAYS_INLINE void add_words(const uint64_t *bins, const int64_t *words, size_t count, int64_t *restrict slots,
                             size_t lanes) {
    for (size_t i = 0; i < count; i++) {
        const uint64_t row = bins[i];
        const int64_t word = words[i];
#pragma GCC unroll 8
        for (size_t lane = 0; lane < lanes; lane++)
            (slots + histogram_words(lane, 1))[row >> 8 * lane & 255] += word;
    }
}

ALWAYS_INLINE void add_pairs(const uint8_t *bins, const word_pair *pairs, size_t count, char *slots, size_t lanes) {
    enum { LANE_BYTES = LANE_SLOTS * sizeof(word_pair) };
    for (size_t i = 0; i < count; i++) {
        const word_pair pair = pairs[i];
#pragma GCC unroll 8
        for (size_t lane = 0; lane < lanes; lane++) {
            size_t offset = bins[i * BLOCK_LANES + lane] * sizeof(word_pair);
            const word_pair added = *(word_pair *)(slots + lane * LANE_BYTES + offset) + pair;
            __asm__("" : "+r"(offset)); /* or the compiler spends an instruction on sharing the load's address */
            *(word_pair *)(slots + lane * LANE_BYTES + offset) = added;
        }
    }
}

/* Constant counts, here and below, let the loops unroll. */
ALWAYS_INLINE void add_block(const uint64_t *bins, const int64_t *pairs, size_t count, int64_t *slots, size_t lanes,
                             size_t words) {
#pragma GCC unroll 8
    for (size_t constant = 1; constant <= BLOCK_LANES; constant++) {
        if (lanes == constant && words == 1)
            add_words(bins, pairs, count, slots, constant);
        if (lanes == constant && words == 2)
            add_pairs((const uint8_t *)bins, (const word_pair *)pairs, count, (char *)slots, constant);
    }
}

/* These are called through a pointer. Inlined, they would be short of registers. */
typedef void block_adder(const uint64_t *bins, const int64_t *pairs, size_t count, int64_t *slots, size_t lanes);

static void add_word_block(const uint64_t *bins, const int64_t *pairs, size_t count, int64_t *slots, size_t lanes) {
    add_block(bins, pairs, count, slots, lanes, 1);
}

static void add_pair_block(const uint64_t *bins, const int64_t *pairs, size_t count, int64_t *slots, size_t lanes) {
    add_block(bins, pairs, count, slots, lanes, 2);
}

AVX2 static void add_pair_block_avx2(const uint64_t *bins, const int64_t *pairs, size_t count, int64_t *slots,
                                     size_t lanes) {
    add_block(bins, pairs, count, slots, lanes, 2);
}

ALWAYS_INLINE void fill_tile(const histogram_source *source, size_t group, const uint32_t *rows, size_t count,
                             row_tile *tile, size_t blocks, size_t words) {
    if (blocks > 6)
        gather_rows(source, group, rows, count, tile, 8, words);
    else if (blocks > 4)
        gather_rows(source, group, rows, count, tile, 6, words);
    else if (blocks > 2)
        gather_rows(source, group, rows, count, tile, 4, words);
    else if (blocks > 1)
        gather_rows(source, group, rows, count, tile, 2, words);
    else
        gather_rows(source, group, rows, count, tile, 1, words);
}

void histogram_add_rows(const histogram_source *source, size_t group, const uint32_t *rows, size_t count,
                        row_tile *tile, int64_t *histogram) {
    const range lanes = group_lanes(source->bins, group);
    const size_t blocks = divide_up(lanes.end - lanes.begin, BLOCK_LANES), words = source->gradients->format.words;
    if (words == 1)
        fill_tile(source, group, rows, count, tile, blocks, 1);
    else
        fill_tile(source, group, rows, count, tile, blocks, 2);
    block_adder *add = words == 1 ? add_word_block : source->avx2 ? add_pair_block_avx2 : add_pair_block;
    for (size_t block = 0; block < blocks; block++) {
        const size_t first = lanes.begin + block * BLOCK_LANES;
        if (source->block_is_used[first / BLOCK_LANES])
            add(tile->blocks[block], tile->pairs, count, histogram + histogram_words(first, words),
                size_min(lanes.end - first, BLOCK_LANES));
    }
}

/* The words of a lane that are in use. */
static range used_words(const histogram_source *source, size_t lane) {
    size_t words = source->gradients->format.words, first = histogram_words(lane, words);
    return (range){first, first + source->bins->slot_counts[lane] * words};
}

void histogram_clear(const histogram_source *source, range lanes, int64_t *histogram) {
    for (size_t lane = lanes.begin; lane < lanes.end; lane++) {
        range used = used_words(source, lane);
        memset(histogram + used.begin, 0, (used.end - used.begin) * sizeof(int64_t));
    }
}

void histogram_add(const histogram_source *source, range lanes, const int64_t *more, int64_t *histogram) {
    for (size_t lane = lanes.begin; lane < lanes.end; lane++)
        for (range used = used_words(source, lane); used.begin < used.end; used.begin++)
            histogram[used.begin] += more[used.begin];
}

ALWAYS_INLINE void subtract(const histogram_source *source, range lanes, const int64_t *restrict part,
                            int64_t *restrict histogram) {
    for (size_t lane = lanes.begin; lane < lanes.end; lane++)
#pragma GCC unroll 4
        for (range used = used_words(source, lane); used.begin < used.end; used.begin++)
            histogram[used.begin] -= part[used.begin];
}

AVX2 static void subtract_avx2(const histogram_source *source, range lanes, const int64_t *part, int64_t *histogram) {
    subtract(source, lanes, part, histogram);
}

void histogram_subtract(const histogram_source *source, range lanes, const int64_t *part, int64_t *histogram) {
    if (source->avx2)
        subtract_avx2(source, lanes, part, histogram);
    else
        subtract(source, lanes, part, histogram);
}

void histogram_count_feature(const histogram_source *source, const binned_feature *binned, const uint32_t *rows,
                             size_t count, int64_t *histogram) {
    const size_t words = source->gradients->format.words;
    const int64_t *pairs = source->gradients->pairs;
    int64_t *slots = histogram + histogram_words(binned->first_lane, words);
    histogram_clear(source, (range){binned->first_lane, binned->first_lane + binned->lane_count}, histogram);
    for (size_t i = 0; i < count; i++) {
        size_t slot = bin_of(binned, rows[i]);
        if (binned->lane_count > 1 && slot == binned->bin_count)
            continue; /* a category's missing values are found by subtraction */
        if (binned->lane_count > 1)
            slot = slot / LANE_CATEGORIES * LANE_SLOTS + slot % LANE_CATEGORIES;
        slots[slot * words] += pairs[rows[i] * words];
        if (words == 2)
            slots[2 * slot + 1] += pairs[2 * (size_t)rows[i] + 1];
    }
}
