#include "trees/builtin/partition.h"

#include "base/avx2.h"
#include "base/memory.h"
#include "base/random.h"
#include "trees/forest.h"

#include <string.h>
#if defined(__x86_64__)
#include <immintrin.h>
#endif

enum { FEWEST_PART_ROWS = 4096, MOST_PARTS = 64 };

bool row_lists_new(context *ctx, size_t all_rows, row_lists *out) {
    out->rows = allocate(ctx, 3 * all_rows, sizeof(uint32_t));
    for (size_t side = 0; out->rows && side < 2; side++)
        out->sides[side] = out->rows + (side + 1) * all_rows;
    return out->rows != NULL;
}

void row_lists_free(row_lists *lists) {
    release(lists->rows);
    *lists = (row_lists){0};
}

row_ranges row_lists_start(row_lists *lists, const binned_data *bins, double row_share, uint64_t stream) {
    const uint32_t rows = (uint32_t)bins->rows, all_rows = (uint32_t)(rows + bins->valid_rows);
    uint32_t *list = lists->rows, *skipped = lists->sides[0], fitted = rows;
    for (uint32_t row = row_share < 1 ? rows : 0; row < all_rows; row++)
        list[row] = row;
    if (row_share < 1) {
        const uint64_t limit = (uint64_t)(row_share * 0x1p64);
        fitted = 0;
        for (uint32_t own = 0, row = 0; row < rows; own++) {
            const size_t end = size_min(rows, row + STRIPE_ROWS);
            for (size_t draw = share_stripe(&bins->share, own) * STRIPE_ROWS; row < end; row++, draw++) {
                list[fitted] = skipped[row - fitted] = row;
                fitted += random_bits(stream, draw) < limit;
            }
        }
        memcpy(list + fitted, skipped, (rows - fitted) * sizeof(uint32_t));
    }
    return (row_ranges){{{0, fitted}, {fitted, all_rows}}};
}

/* A stretch of one kind's rows. */
typedef struct part {
    range rows;
    bool is_first;
    size_t left_count;
    size_t places[2]; /* where its left and right rows go */
} part;

typedef struct partition {
    row_lists *lists;
    const binned_feature *binned;
    uint8_t goes_left[MAX_CATEGORIES + 1]; /* by bin */
    part parts[ROW_KINDS * MOST_PARTS];
} partition;

/* Where a part's rows of one side wait to be placed. The left rows of a node's first part are in place at once, as they
 * never overtake the rows that are yet to be read. */
static uint32_t *waiting_rows(const partition *partition, const part *own, size_t side) {
    return (side == 0 && own->is_first ? partition->lists->rows : partition->lists->sides[side]) + own->rows.begin;
}

/* Sorts a part's rows from `start` on, given how many of those before went left, and returns how many do in all. Each
 * row is written to both sides and counted on one, since a branch on its side would often be mispredicted. */
static inline size_t sort_rows(const partition *partition, const part *own, size_t start, size_t left_count,
                               bool two_bytes) {
    const binned_feature binned = {.lane_count = two_bytes ? 2 : 1, .by_feature = partition->binned->by_feature};
    const uint32_t *rows = partition->lists->rows + own->rows.begin;
    uint32_t *left = waiting_rows(partition, own, 0), *right = waiting_rows(partition, own, 1);
    const size_t count = own->rows.end - own->rows.begin;
#pragma GCC unroll 4
    for (size_t i = start; i < count; i++) {
        uint32_t row = rows[i];
        size_t goes_left = partition->goes_left[bin_of(&binned, row)];
        left[left_count] = right[i - left_count] = row;
        left_count += goes_left;
    }
    return left_count;
}

#if defined(__x86_64__)
/* The same for byte bins, four rows at a time. */
AVX2 static size_t sort_rows_avx2(const partition *partition, const part *own) {
    /* For each set of four bits: the places of its ones, and of its zeros. */
    static const int32_t places[16][2][4] __attribute__((aligned(32))) = {
        {{0}, {0, 1, 2, 3}}, {{0}, {1, 2, 3}}, {{1}, {0, 2, 3}}, {{0, 1}, {2, 3}},   {{2}, {0, 1, 3}}, {{0, 2}, {1, 3}},
        {{1, 2}, {0, 3}},    {{0, 1, 2}, {3}}, {{3}, {0, 1, 2}}, {{0, 3}, {1, 2}},   {{1, 3}, {0, 2}}, {{0, 1, 3}, {2}},
        {{2, 3}, {0, 1}},    {{0, 2, 3}, {1}}, {{1, 2, 3}, {0}}, {{0, 1, 2, 3}, {0}}};
    const uint8_t *bins = partition->binned->by_feature, *goes_left = partition->goes_left;
    const uint32_t *rows = partition->lists->rows + own->rows.begin;
    uint32_t *left = waiting_rows(partition, own, 0), *right = waiting_rows(partition, own, 1);
    const size_t count = own->rows.end - own->rows.begin;
    size_t at = 0, left_count = 0;
    for (; at + 4 <= count; at += 4) {
        size_t bits = 0;
        for (size_t i = 4; i-- > 0;)
            bits = 2 * bits + goes_left[bins[rows[at + i]]];
        const __m256 sides = _mm256_permutevar_ps(_mm256_broadcast_ps((const __m128 *)(rows + at)),
                                                  _mm256_load_si256((const __m256i *)places[bits]));
        _mm256_storeu2_m128((float *)(right + at - left_count), (float *)(left + left_count), sides);
        left_count += (size_t)__builtin_popcountll(bits);
    }
    return sort_rows(partition, own, at, left_count, false);
}
#endif

static size_t sort_stretch(const partition *partition, const part *own) {
    if (partition->binned->lane_count > 1)
        return sort_rows(partition, own, 0, 0, true);
#if defined(__x86_64__)
    if (partition->lists->avx2)
        return sort_rows_avx2(partition, own);
#endif
    return sort_rows(partition, own, 0, 0, false);
}

static void sort_part(void *argument, size_t index, size_t worker) {
    (void)worker;
    partition *partition = argument;
    partition->parts[index].left_count = sort_stretch(partition, &partition->parts[index]);
}

static void place_part(void *argument, size_t index, size_t worker) {
    (void)worker;
    const partition *partition = argument;
    const part *own = &partition->parts[index];
    size_t counts[2] = {own->left_count, own->rows.end - own->rows.begin - own->left_count};
    for (size_t side = own->is_first; side < 2; side++)
        memcpy(partition->lists->rows + own->places[side], waiting_rows(partition, own, side),
               counts[side] * sizeof(uint32_t));
}

static void mark_sides(partition *partition, const split *chosen, const uint64_t *right_set) {
    size_t count = partition->binned->bin_count;
    if (partition->binned->categorical) {
        for (size_t category = 0; category < count; category++)
            partition->goes_left[category] = !has_category(right_set, category);
    } else {
        memset(partition->goes_left, 0, count);
        memset(partition->goes_left, 1, chosen->bin + 1);
    }
    partition->goes_left[count] = chosen->missing_goes_left;
}

/* Sets where each part's rows go, and returns where the right child's begin. */
static size_t assign_places(part *parts, size_t count, size_t begin) {
    size_t left_end = begin;
    for (size_t i = 0; i < count; i++) {
        parts[i].places[0] = left_end;
        left_end += parts[i].left_count;
    }
    for (size_t i = 0; i < count; i++)
        parts[i].places[1] = left_end + (parts[i].rows.begin - parts[i].places[0]);
    return left_end;
}

void row_lists_split(row_lists *lists, thread_pool *pool, const binned_feature *binned, const split *chosen,
                     const uint64_t *right_set, row_ranges parent, row_ranges children[2]) {
    partition partition; /* too large to zero for every node */
    partition.lists = lists;
    partition.binned = binned;
    mark_sides(&partition, chosen, right_set);
    size_t first_part[ROW_KINDS + 1] = {0};
    for (row_kind kind = SAMPLED_ROWS; kind < ROW_KINDS; kind++) {
        size_t begin = parent.of[kind].begin, rows = parent.of[kind].end - begin;
        size_t count = size_min(divide_up(rows, FEWEST_PART_ROWS), size_min(pool_size(pool), MOST_PARTS));
        for (size_t i = 0; i < count; i++) {
            range share = range_part(rows, count, i);
            partition.parts[first_part[kind] + i] =
                (part){.rows = {begin + share.begin, begin + share.end}, .is_first = i == 0};
        }
        first_part[kind + 1] = first_part[kind] + count;
    }
    pool_run(pool, first_part[ROW_KINDS], sort_part, &partition);
    for (row_kind kind = SAMPLED_ROWS; kind < ROW_KINDS; kind++) {
        size_t middle = assign_places(partition.parts + first_part[kind], first_part[kind + 1] - first_part[kind],
                                      parent.of[kind].begin);
        children[0].of[kind] = (range){parent.of[kind].begin, middle};
        children[1].of[kind] = (range){middle, parent.of[kind].end};
    }
    pool_run(pool, first_part[ROW_KINDS], place_part, &partition);
}
