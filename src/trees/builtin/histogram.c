/* Training spends most of its time here, on one load, add and store for each byte of each row. Those are quick only
 * while their slots stay in the first-level cache, so a tile of rows is added to eight lanes at a time. Meanwhile the
 * memory is idle, so the next tile's rows are prefetched then. */
#include "trees/builtin/histogram.h"

#include "base/avx2.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a block's first lane is its lowest byte");

enum {
    PREFETCH_ROWS = 32,
    BURST_ROWS = 16,       /* that are added between prefetches */
    SHORT_TILE_ROWS = 512, /* nothing hides the wait for a first tile, so tiles that are prefetched are short */
    CACHED_BYTES = 1 << 20 /* a group's bins are not prefetched unless they are larger */
};

/* Some rows, and where one group's bins and the gradients are. */
typedef struct listed_rows {
    const uint32_t *rows;
    size_t count;
    const uint8_t *by_row;
    size_t row_bytes;
    const int64_t *pairs;
} listed_rows;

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
ALWAYS_INLINE void gather_rows(listed_rows listed, row_tile *tile, size_t blocks, size_t words) {
    const size_t count = listed.count, row_bytes = listed.row_bytes;
    const uint32_t *rows = listed.rows;
    const uint8_t *by_row = listed.by_row;
    const int64_t *pairs = listed.pairs;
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
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        uint64_t row = bins[i];
        const int64_t word = words[i];
#pragma GCC unroll 8
        for (size_t lane = 0; lane < lanes; lane++) {
#if defined(__x86_64__)
            if (lane % 2 == 0)
                __asm__("" : "+Q"(row)); /* a register whose second byte can be read without a shift */
#endif
            (slots + histogram_words(lane, 1))[row >> 8 * (lane % 2) & 255] += word;
            row >>= 16 * (lane % 2);
        }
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

ALWAYS_INLINE void add_lanes(const uint64_t *bins, const int64_t *pairs, size_t count, int64_t *slots, size_t lanes,
                             size_t words) {
    if (words == 1)
        add_words(bins, pairs, count, slots, lanes);
    else
        add_pairs((const uint8_t *)bins, (const word_pair *)pairs, count, (char *)slots, lanes);
}

/* One block of a tile, and its share of the next tile's rows. */
typedef struct block_work {
    const uint64_t *bins;
    const int64_t *pairs;
    size_t count, lanes;
    int64_t *slots;
    listed_rows next;
} block_work;

ALWAYS_INLINE void add_in_bursts(block_work work, size_t lanes, size_t words) {
    const listed_rows next = work.next;
    const size_t bursts = work.count / BURST_ROWS, step = bursts ? divide_up(next.count, bursts) : 0;
    size_t added = 0;
    for (size_t ahead = 0; step > 0 && ahead < next.count; added += BURST_ROWS) {
        for (const size_t end = size_min(ahead + step, next.count); ahead < end; ahead++) {
            __builtin_prefetch(next.by_row + next.rows[ahead] * next.row_bytes, 0, 2);
            __builtin_prefetch(next.pairs + next.rows[ahead] * words, 0, 2);
        }
        add_lanes(work.bins + added, work.pairs + added * words, BURST_ROWS, work.slots, lanes, words);
    }
    add_lanes(work.bins + added, work.pairs + added * words, work.count - added, work.slots, lanes, words);
}

/* Constant counts, here and below, let the loops unroll. */
ALWAYS_INLINE void add_block(const block_work *work, size_t words) {
    const size_t lanes = work->lanes;
#pragma GCC unroll 8
    for (size_t constant = 1; constant <= BLOCK_LANES; constant++)
        if (lanes == constant)
            add_in_bursts(*work, constant, words);
}

/* These are called through a pointer. Inlined, they would be short of registers. */
typedef void block_adder(const block_work *work);

static void add_word_block(const block_work *work) {
    add_block(work, 1);
}

static void add_pair_block(const block_work *work) {
    add_block(work, 2);
}

AVX2 static void add_pair_block_avx2(const block_work *work) {
    add_block(work, 2);
}

ALWAYS_INLINE void fill_tile(listed_rows listed, row_tile *tile, size_t blocks, size_t words) {
    if (blocks > 6)
        gather_rows(listed, tile, 8, words);
    else if (blocks > 4)
        gather_rows(listed, tile, 6, words);
    else if (blocks > 2)
        gather_rows(listed, tile, 4, words);
    else if (blocks > 1)
        gather_rows(listed, tile, 2, words);
    else
        gather_rows(listed, tile, 1, words);
}

static listed_rows some_rows(listed_rows listed, range within) {
    listed.rows += within.begin;
    listed.count = within.end - within.begin;
    return listed;
}

/* The blocks share the prefetching of `next` by their lanes. */
static void add_tile(const histogram_source *source, range lanes, listed_rows own, listed_rows next, row_tile *tile,
                     int64_t *histogram) {
    const size_t lane_count = lanes.end - lanes.begin, blocks = divide_up(lane_count, BLOCK_LANES);
    const size_t words = source->gradients->format.words;
    if (words == 1)
        fill_tile(own, tile, blocks, 1);
    else
        fill_tile(own, tile, blocks, 2);
    block_adder *add = words == 1 ? add_word_block : source->avx2 ? add_pair_block_avx2 : add_pair_block;
    for (size_t block = 0; block < blocks; block++) {
        const range block_lanes = range_chunk(lane_count, BLOCK_LANES, block);
        const range share = {next.count * block_lanes.begin / lane_count, next.count * block_lanes.end / lane_count};
        if (source->block_is_used[lanes.begin / BLOCK_LANES + block])
            add(&(block_work){.bins = tile->blocks[block],
                              .pairs = tile->pairs,
                              .count = own.count,
                              .lanes = block_lanes.end - block_lanes.begin,
                              .slots = histogram + histogram_words(lanes.begin + block_lanes.begin, words),
                              .next = some_rows(next, share)});
    }
}

void histogram_add_rows(const histogram_source *source, size_t group, const uint32_t *rows, size_t count,
                        row_tile *tile, int64_t *histogram) {
    const binned_data *bins = source->bins;
    const size_t group_bytes = bins->rows * bins->row_bytes;
    const listed_rows all = {.rows = rows,
                             .count = count,
                             .by_row = bins->by_row + group * group_bytes,
                             .row_bytes = bins->row_bytes,
                             .pairs = source->gradients->pairs};
    const bool prefetches = group_bytes > CACHED_BYTES;
    const size_t tiles = divide_up(count, prefetches ? SHORT_TILE_ROWS * source->gradients->format.words : TILE_ROWS);
    for (size_t i = 0; i < tiles; i++) {
        const range next = prefetches && i + 1 < tiles ? range_part(count, tiles, i + 1) : (range){0, 0};
        add_tile(source, group_lanes(bins, group), some_rows(all, range_part(count, tiles, i)), some_rows(all, next),
                 tile, histogram);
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
