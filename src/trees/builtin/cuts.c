#include "trees/builtin/cuts.h"

#include "base/pool.h"
#include "base/radix_sort.h"
#include "base/random.h"

#include <float.h>
#include <math.h>

enum { SET_SLOTS = 1024 };

static uint32_t own_key(const void *key) {
    return *(const uint32_t *)key;
}

/* Lists the distinct values, giving up once there are more than `most`. */
static size_t list_distinct(const float *values, size_t rows, size_t most, uint32_t *keys) {
    uint32_t slots[SET_SLOTS] = {0};
    size_t count = 0;
    for (size_t row = 0; row < rows && count <= most; row++) {
        if (isnan(values[row]))
            continue;
        uint32_t key = key_of_float(values[row]), at = key * 0x9e3779b1U >> 22;
        while (slots[at] && slots[at] != key)
            at = (at + 1) % SET_SLOTS;
        if (!slots[at])
            keys[count++] = slots[at] = key;
    }
    return count;
}

static size_t take_all(const float *values, size_t rows, uint32_t *keys) {
    size_t taken = 0;
    for (size_t row = 0; row < rows; row++)
        if (!isnan(values[row]))
            keys[taken++] = key_of_float(values[row]);
    return taken;
}

/* One of each stretch of the values that are present. The seed is fixed, so bins do not depend on the job's. */
static size_t take_sample(const float *values, size_t rows, uint32_t *keys) {
    size_t present = 0, taken = 0;
    for (size_t row = 0; row < rows; row++)
        present += isnan(values[row]) == 0;
    if (present <= CUT_SAMPLE_ROWS)
        return take_all(values, rows, keys);
    const size_t wanted = CUT_SAMPLE_ROWS;
    uint64_t stream = random_stream(0, RANDOM_BIN_SAMPLE, 0);
    for (size_t row = 0, passed = 0; taken < wanted; taken++) {
        size_t position = (size_t)(((double)taken + random_unit(stream, taken)) * ((double)present / (double)wanted));
        position = size_min(position, present - 1);
        if (present == rows)
            row = position;
        for (; present < rows && (isnan(values[row]) || passed < position); row++)
            passed += isnan(values[row]) == 0;
        keys[taken] = key_of_float(values[row]);
    }
    return taken;
}

/* Replaces sorted keys by the distinct ones, with their counts. */
static size_t count_runs(uint32_t *keys, size_t count, uint32_t *runs) {
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++) {
        if (distinct == 0 || keys[i] != keys[distinct - 1]) {
            keys[distinct] = keys[i];
            runs[distinct++] = 0;
        }
        runs[distinct - 1]++;
    }
    return distinct;
}

/* The rows for one bin. A value commoner than that still fills only one, which leaves more for the others. */
static double bin_share(const uint32_t *runs, size_t distinct, size_t count, size_t bins) {
    double share = (double)count / (double)bins;
    for (size_t heavy = 0;;) {
        size_t now_heavy = 0, light_rows = 0;
        for (size_t i = 0; i < distinct; i++) {
            now_heavy += runs[i] > share;
            light_rows += runs[i] > share ? 0 : runs[i];
        }
        if (now_heavy == heavy || now_heavy >= bins || light_rows == 0)
            return share;
        heavy = now_heavy;
        share = (double)light_rows / (double)(bins - heavy);
    }
}

/* fmin would be a call. */
static double at_most(double value, double limit) {
    return value < limit ? value : limit;
}

size_t cuts_choose(const float *values, size_t rows, size_t max_bins, uint32_t *scratch, float *cuts) {
    uint32_t *keys = scratch, *runs = scratch + CUT_SAMPLE_ROWS;
    size_t count = list_distinct(values, rows, max_bins, keys), made = 0;
    if (count > max_bins)
        count = take_sample(values, rows, keys);
    radix_sort(keys, runs, count, sizeof *keys, own_key);
    size_t distinct = count_runs(keys, count, runs);
    double share = distinct > max_bins ? bin_share(runs, distinct, count, max_bins) : 0, filled = 0;
    for (size_t i = 1; i < distinct && made + 1 < max_bins; i++) {
        filled += at_most(runs[i - 1], share);
        if (filled + at_most(runs[i], share) / 2 >= share * (double)(made + 1))
            cuts[made++] = float_of_key(keys[i]);
    }
    cuts[made] = FLT_MAX;
    return made + 1;
}
