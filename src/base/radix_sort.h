/* Sorting by a float, several times quicker than qsort. */
#ifndef SNUG_BASE_RADIX_SORT_H
#define SNUG_BASE_RADIX_SORT_H

#include "base/memory.h"

#include <string.h>

/* An integer that sorts as the float does. Never 0 for a number. */
static inline uint32_t key_of_float(float value) {
    uint32_t bits;
    value += 0.0F;
    memcpy(&bits, &value, sizeof bits);
    return bits ^ ((0 - (bits >> 31)) | 0x80000000U);
}

static inline float float_of_key(uint32_t key) {
    const uint32_t bits = key & 0x80000000U ? key ^ 0x80000000U : ~key;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

typedef uint32_t item_key(const void *item);

/* Stably sorts fewer than 2^32 items by their keys. `spare` has room for as many. */
static inline __attribute__((always_inline)) void radix_sort(void *items, void *spare, size_t count, size_t item_bytes,
                                                             item_key *key) {
    uint32_t starts[4][256] = {{0}};
    for (size_t i = 0; i < count; i++)
        for (size_t pass = 0; pass < 4; pass++)
            starts[pass][key((const char *)items + i * item_bytes) >> 8 * pass & 255]++;
    for (size_t pass = 0; pass < 4; pass++) {
        for (uint32_t digit = 0, total = 0; digit < 256; digit++) {
            total += starts[pass][digit];
            starts[pass][digit] = total - starts[pass][digit];
        }
        const char *from = pass % 2 ? spare : items;
        char *to = pass % 2 ? items : spare;
        for (size_t i = 0; i < count; i++) {
            const size_t place = starts[pass][key(from + i * item_bytes) >> 8 * pass & 255]++;
            memcpy(to + place * item_bytes, from + i * item_bytes, item_bytes);
        }
    }
}

typedef struct item_order {
    size_t item_bytes;
    item_key *key;
    int (*compare)(const void *left, const void *right); /* by the key, and then by whatever else */
    bool orders_ties;                                    /* otherwise items with one key may end in any order */
} item_order;

/* A quicker sort_items, in the same memory. */
static inline __attribute__((always_inline)) bool sort_items_by_key(context *ctx, void *items, size_t count,
                                                                    item_order order) {
    const size_t bytes = order.item_bytes;
    if (ctx->memory->spill)
        return sort_items(ctx, items, count, bytes, order.compare);
    void *spare = allocate(ctx, count, bytes);
    TRY(spare);
    radix_sort(items, spare, count, bytes, order.key);
    release(spare);
    for (size_t begin = 0, end = 0; order.orders_ties && begin < count; begin = end) {
        char *first = (char *)items + begin * bytes;
        while (end < count && order.key((char *)items + end * bytes) == order.key(first))
            end++;
        if (end - begin > 1)
            TRY(sort_items(ctx, first, end - begin, bytes, order.compare));
    }
    return true;
}

#endif
