#include "trees/builtin/screen.h"

#include "base/memory.h"

#include <string.h>

enum { ALIGNMENT_BYTES = 32, GRADIENT_BITS = 50 };

static size_t block_cells(size_t rows) {
    return rows * SCREEN_LANES;
}

size_t screen_bytes(const dataset_shape *shape) {
    return divide_up(shape->width, SCREEN_LANES) *
           ((2 + sum_words_for(shape)) * block_cells(shape->rows) * sizeof(float) + sizeof(sorted_block));
}

/* A counting sort by bin. A category's lane keeps its gates shut. */
static void sort_feature(const binned_feature *binned, size_t rows, sorted_block *block, size_t lane) {
    const uint8_t *bins = binned->by_feature;
    uint16_t starts[MOST_BINS + 2];
    memset(starts, 0, (binned->bin_count + 2) * sizeof(uint16_t));
    for (size_t row = 0; row < rows; row++)
        starts[bins[row] + 1]++;
    for (size_t bin = 0; bin < binned->bin_count; bin++) {
        starts[bin + 1] = (uint16_t)(starts[bin + 1] + starts[bin]);
        if (starts[bin + 1] > 0)
            block->gates[(size_t)(starts[bin + 1] - 1) * SCREEN_LANES + lane] = -1;
    }
    block->present[lane] = starts[binned->bin_count];
    block->fewest_present = size_min(block->fewest_present, starts[binned->bin_count]);
    for (size_t row = 0; row < rows; row++)
        block->rows[(size_t)starts[bins[row]]++ * SCREEN_LANES + lane] = (int32_t)row;
}

bool screen_new(context *ctx, const binned_data *bins, size_t sum_words, bool avx2, screen *out) {
    size_t count = divide_up(bins->feature_count, SCREEN_LANES), cells = block_cells(bins->rows);
    *out = (screen){bins,
                    &screen_portable,
                    allocate(ctx, count, sizeof(sorted_block)),
                    count,
                    allocate(ctx, count * (2 + sum_words) * cells * sizeof(float) + ALIGNMENT_BYTES, 1),
                    allocate(ctx, count * SCREEN_LANES, sizeof(float))};
#if defined(__x86_64__)
    if (avx2)
        out->kernels = &screen_avx2;
#else
    (void)avx2;
#endif
    if (!out->blocks || !out->storage || !out->scores)
        return false;
    float *next = (float *)((char *)out->storage + (0 - (uintptr_t)out->storage) % ALIGNMENT_BYTES);
    for (size_t i = 0; i < count; i++, next += (2 + sum_words) * cells) {
        sorted_block *block = &out->blocks[i];
        *block = (sorted_block){(int32_t *)next, (int32_t *)(next + cells), next + 2 * cells,
                                sum_words == 2 ? next + 3 * cells : NULL, .fewest_present = bins->rows};
        for (size_t lane = 0, feature = i * SCREEN_LANES; lane < SCREEN_LANES; lane++, feature++) {
            block->present[lane] = (int32_t)bins->rows;
            if (feature < bins->feature_count && !bins->features[feature].categorical)
                sort_feature(&bins->features[feature], bins->rows, block, lane);
            else if (feature < bins->feature_count)
                block->categories |= 1U << lane;
        }
    }
    return true;
}

void screen_free(screen *table) {
    release(table->blocks);
    release(table->storage);
    release(table->scores);
}

void screen_start_tree(screen *table, const split_rule *rule, const gradients *slopes) {
    const size_t rows = table->bins->rows;
    const double integer_scale = ldexp(1, GRADIENT_BITS);
    table->gradient_scale = rule->format.gradient_unit * integer_scale;
    table->mass_scale = damped_hessian(rule, slopes->total.hessian + 1);
    const double hessian_factor = rule->format.hessian_unit / table->mass_scale;
    for (size_t row = 0; row < rows; row++) {
        sums pair = sums_at(&rule->format, slopes->pairs, row);
        table->gradients[row] = (float)((double)pair.gradient * (1 / integer_scale));
        table->hessians[row] = (float)((double)pair.hessian * hessian_factor);
    }
    for (const sorted_block *block = table->blocks; block < table->blocks + table->block_count; block++) {
        table->kernels->gather(table->gradients, block->rows, block_cells(rows), block->gradients);
        if (block->hessians)
            table->kernels->gather(table->hessians, block->rows, block_cells(rows), block->hessians);
    }
}

/* Returns the sum of the rows' gradients' sizes. */
static double mark_rows(const screen *table, const uint32_t *rows, size_t count, screened_node *node) {
    double size = 0;
    memset(node->row_bits, 0, sizeof node->row_bits);
    memset(node->row_masks, 0, table->bins->rows * sizeof(int32_t));
    for (size_t i = 0; i < count; i++) {
        node->row_bits[rows[i] % 8] |= 0x80000000U >> rows[i] / 8;
        node->row_masks[rows[i]] = -1;
        size += fabsf(table->gradients[rows[i]]);
    }
    return size;
}

/* The root of a score is the length of (left / sqrt(left mass), right / sqrt(right mass)), so errors in the two
 * gradient sums add to it, and errors in the masses scale it. Each sum is rounded at most once for each row, twice over
 * with gaps, and a few times more. */
void screen_node(screen *table, const split_rule *rule, const uint32_t *rows, size_t count, sums total) {
    screened_node node; /* too large to zero for every node */
    const double rounding = (double)(2 * count + 8) * 0x1p-24, lambda = rule->lambda / table->mass_scale;
    const double mass = damped_hessian(rule, total.hessian) / table->mass_scale + lambda, mass_error = rounding * mass;
    const double least = damped_hessian(rule, rule->least_hessian) / table->mass_scale - mass_error;
    const double gradient_error = rounding * mark_rows(table, rows, count, &node) + 0x1p-40;
    const bool hopeless = least < 4 * mass_error || least < 0x1p-20;
    node.gradient = (float)((double)total.gradient * rule->format.gradient_unit / table->gradient_scale);
    node.mass = (float)mass;
    node.lambda = (float)lambda;
    node.alpha = (float)fmin(rule->alpha / table->gradient_scale, 2);
    node.least_mass = (float)least;
    table->stretch = hopeless ? 1 : 1 + 2 * mass_error / least + 1e-5;
    table->slack = hopeless ? 0 : 2 * gradient_error * sqrt(2 / least);
    for (size_t i = 0; i < table->block_count; i++) {
        const sorted_block *block = &table->blocks[i];
        float *scores = table->scores + i * SCREEN_LANES;
        if (!hopeless)
            table->kernels->scan(table, block, &node, scores);
        for (size_t lane = 0; (hopeless || block->categories) && lane < SCREEN_LANES; lane++)
            if (hopeless || block->categories >> lane & 1)
                scores[lane] = INFINITY;
    }
}

float screen_threshold(const screen *table, double score) {
    double root = (sqrt(score * table->mass_scale) / table->gradient_scale - table->slack) / table->stretch;
    return root > 0 ? (float)fmin(root * root, 1e30) : 0;
}
