#include "model/threshold.h"

#include "base/memory.h"
#include "base/radix_sort.h"

#include <math.h>

enum { PARTS = 5 }; /* where the rows have no folds of their own */

typedef struct scored_row {
    float probability, weight;
    bool is_positive;
    uint8_t part;
    uint8_t known_from; /* the first part whose threshold it may help to choose */
} scored_row;

/* The most probable first. Ties are ordered too, so that sums are the same with any qsort. */
static int compare_rows(const void *left, const void *right) {
    const scored_row *a = left, *b = right;
    if (a->probability != b->probability)
        return a->probability < b->probability ? 1 : -1;
    return (a->weight > b->weight) - (a->weight < b->weight);
}

static uint32_t key_of_row(const void *row) {
    return ~key_of_float(((const scored_row *)row)->probability);
}

static bool sort_rows(context *ctx, const dataset *truth, scored_row *rows) {
    const item_order order = {
        .item_bytes = sizeof *rows, .key = key_of_row, .compare = compare_rows, .orders_ties = truth->weights != NULL};
    return sort_items_by_key(ctx, rows, truth->shape.rows, order);
}

static scored_row *list_rows(context *ctx, const metric_input *input) {
    const dataset *truth = input->truth;
    scored_row *rows = allocate(ctx, truth->shape.rows, sizeof *rows);
    for (size_t i = 0; rows && i < truth->shape.rows; i++)
        rows[i] = (scored_row){.probability = input->predictions[i],
                               .weight = (float)row_weight(truth, i),
                               .is_positive = truth->labels[i] == 1};
    return rows;
}

/* The same, sorted. NULL on failure. */
static scored_row *rank_rows(context *ctx, const metric_input *input) {
    scored_row *rows = list_rows(ctx, input);
    if (rows && sort_rows(ctx, input->truth, rows))
        return rows;
    release(rows);
    return NULL;
}

static bool ends_tie(const scored_row *rows, size_t count, size_t at) {
    return at + 1 == count || rows[at + 1].probability != rows[at].probability;
}

static bool part_by_time(context *ctx, const metric_input *input, scored_row *rows) {
    const timeline *line = &input->history->timeline;
    const row_set places = {.rows = (uint32_t *)input->table_rows, .count = input->truth->shape.rows};
    double shares[PARTS], starts[PARTS];
    for (size_t part = 0; part < PARTS; part++)
        shares[part] = (double)part / PARTS;
    TRY(timeline_quantiles(ctx, line, places, shares, PARTS, starts));
    for (size_t i = 0; i < places.count; i++) {
        for (size_t part = 0; part < PARTS; part++) {
            if (line->times[places.rows[i]] >= starts[part])
                rows[i].part = (uint8_t)part;
            if (line->label_times[places.rows[i]] >= starts[part])
                rows[i].known_from = (uint8_t)(part + 1);
        }
    }
    return true;
}

static void part_by_fold(const metric_input *input, scored_row *rows) {
    for (size_t fold = 0, i = 0; fold < input->fold_count; fold++)
        while (i < input->fold_ends[fold])
            rows[i++].part = (uint8_t)fold;
}

/* Each class's rows are dealt in turn. */
static void part_by_class(size_t count, scored_row *rows) {
    size_t dealt[2] = {0, 0};
    for (size_t i = 0; i < count; i++)
        rows[i].part = (uint8_t)(dealt[rows[i].is_positive]++ % PARTS);
}

/* Stands for rows beyond those that were scored, whose threshold all of them choose. */
static const size_t NEW_ROWS = SIZE_MAX;

static bool may_choose(const scored_row *row, size_t part) {
    return row->part != part && row->known_from <= part;
}

/* Midway between two neighbouring probabilities of the rows that may choose for that part; or NaN if none of them is
 * positive. Of equal F1s, the highest threshold wins. */
static double best_threshold(const scored_row *rows, size_t count, size_t part) {
    double positives = 0, called = 0, found = 0, last = NAN, best_f1 = 0, best = NAN;
    for (size_t i = 0; i < count; i++)
        positives += may_choose(&rows[i], part) && rows[i].is_positive ? rows[i].weight : 0;
    for (size_t i = 0; positives > 0 && i <= count; i++) {
        if (i < count && !may_choose(&rows[i], part))
            continue;
        const double next = i < count ? rows[i].probability : 0, f1 = 2 * found / (called + positives);
        if ((i == count || next != last) && f1 > best_f1) {
            best_f1 = f1;
            best = (last + next) / 2;
        }
        if (i == count)
            break;
        called += rows[i].weight;
        found += rows[i].is_positive ? rows[i].weight : 0;
        last = next;
    }
    return best;
}

static double ratio(double part, double whole) {
    return whole > 0 ? part / whole : NAN;
}

/* A part whose choosers have no positive row keeps the usual threshold of a half. */
static void score_parts(const scored_row *rows, size_t count, size_t first_part, threshold_choice *out) {
    double all = 0, positives = 0, called = 0, found = 0;
    for (size_t part = first_part; part < out->parts; part++) {
        const double chosen = best_threshold(rows, count, part), threshold = isnan(chosen) ? 0.5 : chosen;
        for (const scored_row *row = rows; row < rows + count; row++) {
            if (row->part != part)
                continue;
            const bool is_called = row->probability > threshold;
            out->rows++;
            all += row->weight;
            positives += row->is_positive ? row->weight : 0;
            called += is_called ? row->weight : 0;
            found += is_called && row->is_positive ? row->weight : 0;
        }
    }
    out->f1 = ratio(2 * found, called + positives);
    out->precision = ratio(found, called);
    out->recall = ratio(found, positives);
    out->baseline_f1 = ratio(2 * positives, all + positives);
}

static bool choose(context *ctx, const metric_input *input, scored_row *rows, threshold_choice *out) {
    const size_t count = input->truth->shape.rows;
    const bool has_folds = !input->history && input->fold_count > 1;
    if (input->history)
        TRY(part_by_time(ctx, input, rows));
    else if (has_folds)
        part_by_fold(input, rows);
    else
        part_by_class(count, rows);
    TRY(sort_rows(ctx, input->truth, rows));
    out->value = best_threshold(rows, count, NEW_ROWS);
    out->parts = has_folds ? input->fold_count : PARTS;
    score_parts(rows, count, input->history ? 1 : 0, out);
    return true;
}

static bool has_both_classes(const dataset *truth) {
    for (size_t i = 1; i < truth->shape.rows; i++)
        if (truth->labels[i] != truth->labels[0])
            return true;
    return false;
}

bool threshold_choose(context *ctx, const metric_input *input, threshold_choice *out) {
    *out = (threshold_choice){0};
    if (!task_is_binary(task_of_shape(&input->truth->shape)) || !has_both_classes(input->truth))
        return true;
    scored_row *rows = list_rows(ctx, input);
    const bool ok = rows && choose(ctx, input, rows, out);
    release(rows);
    return ok;
}

point recall_and_precision(const metric_input *input, double threshold) {
    double positives = 0, called = 0, found = 0;
    for (size_t i = 0; i < input->truth->shape.rows; i++) {
        const double weight = row_weight(input->truth, i);
        const bool is_positive = input->truth->labels[i] == 1, is_called = input->predictions[i] > threshold;
        positives += is_positive ? weight : 0;
        called += is_called ? weight : 0;
        found += is_called && is_positive ? weight : 0;
    }
    return (point){.x = ratio(found, positives), .y = ratio(found, called)};
}

bool precision_recall_curve(context *ctx, const metric_input *input, size_t most, point *out, size_t *count) {
    const size_t row_count = input->truth->shape.rows;
    scored_row *rows = rank_rows(ctx, input);
    TRY(rows);
    double positives = 0, called = 0, found = 0, steps_drawn = 0;
    for (size_t i = 0; i < row_count; i++)
        positives += rows[i].is_positive ? rows[i].weight : 0;
    *count = 0;
    for (size_t i = 0; positives > 0 && i < row_count && *count < most; i++) {
        called += rows[i].weight;
        found += rows[i].is_positive ? rows[i].weight : 0;
        const double steps = floor(found / positives * (double)most);
        if (!ends_tie(rows, row_count, i) || steps <= steps_drawn)
            continue;
        out[(*count)++] = (point){.x = found / positives, .y = found / called};
        steps_drawn = steps;
    }
    release(rows);
    return true;
}

bool calibration_curve(context *ctx, const metric_input *input, size_t most, point *out, size_t *count) {
    const size_t row_count = input->truth->shape.rows;
    scored_row *rows = rank_rows(ctx, input);
    TRY(rows);
    double all_chances = 0, chances = 0, weight = 0, expected = 0, found = 0;
    for (size_t i = 0; i < row_count; i++)
        all_chances += rows[i].probability;
    *count = 0;
    for (size_t i = 0, bins_passed = 0; i < row_count; i++) {
        weight += rows[i].weight;
        expected += (double)rows[i].weight * rows[i].probability;
        found += rows[i].is_positive ? rows[i].weight : 0;
        chances += rows[i].probability;
        const double passed = ((double)(i + 1) / (double)row_count + (all_chances > 0 ? chances / all_chances : 1)) / 2;
        const size_t bins = (size_t)(passed * (double)most);
        if (!ends_tie(rows, row_count, i) || bins == bins_passed)
            continue;
        out[(*count)++] = (point){.x = expected / weight, .y = found / weight};
        weight = expected = found = 0;
        bins_passed = bins;
    }
    release(rows);
    return true;
}
