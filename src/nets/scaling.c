#include "nets/scaling.h"

#include "base/memory.h"
#include "model/task.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A column's running sums, about its first value so that they lose nothing to a large mean. */
typedef struct column_sums {
    float low, high; /* values outside these are not summed */
    double origin, sum, squares;
    size_t count, missing;
} column_sums;

enum {
    COLUMNS_AT_ONCE = 16,
    ROWS_AT_ONCE = 1 << 14, /* of a deferred dataset */
    FENCE_SAMPLE_ROWS = 256,
    QUARTILE_SAMPLE_ROWS = 1024,
    FEWEST_FENCED_ROWS = 20,
    FENCE_SPREADS = 10
};

static const column_sums unfenced = {-INFINITY, INFINITY};

static int compare_floats(const void *left, const void *right) {
    float a = *(const float *)left, b = *(const float *)right;
    return (a > b) - (a < b);
}

/* The values that are present in at most `most` evenly spaced rows. Returns their count. */
static size_t sort_sample(const float *values, size_t rows, size_t stride, size_t most, float *sample) {
    size_t count = 0, wanted = size_min(rows, most);
    for (size_t i = 0; i < wanted; i++) {
        sample[count] = values[i * rows / wanted * stride];
        count += isnan(sample[count]) == 0;
    }
    qsort(sample, count, sizeof(float), compare_floats);
    return count;
}

/* One value such as 999999 would otherwise set the scale, and squeeze all the others into a point. */
static column_sums fence_outliers(const float *values, size_t rows, size_t stride) {
    float sample[FENCE_SAMPLE_ROWS];
    const size_t count = sort_sample(values, rows, stride, FENCE_SAMPLE_ROWS, sample);
    if (count < FEWEST_FENCED_ROWS)
        return unfenced;
    float low = sample[count / 10], high = sample[count - 1 - count / 10], margin = FENCE_SPREADS * (high - low);
    return margin > 0 ? (column_sums){low - margin, high + margin} : unfenced;
}

/* The median, and the spread of the middle half, as the deviation of a normal distribution that has it. A column whose
 * middle half is all one value keeps the scaling that it has. */
static void scale_robustly(const float *values, size_t rows, size_t stride, float *centre, float *scale) {
    float sample[QUARTILE_SAMPLE_ROWS];
    const size_t count = sort_sample(values, rows, stride, QUARTILE_SAMPLE_ROWS, sample);
    if (count < FEWEST_FENCED_ROWS)
        return;
    const double spread = ((double)sample[count - 1 - count / 4] - sample[count / 4]) / 1.349;
    if (spread < FLT_MIN || spread > FLT_MAX)
        return;
    *centre = sample[count / 2];
    *scale = (float)spread;
}

static void sum_columns(const float *values, size_t rows, size_t stride, size_t count, column_sums *sums) {
    for (size_t row = 0; row < rows; row++) {
        for (size_t j = 0; j < count; j++) {
            double value = values[row * stride + j];
            sums[j].missing += isnan(value) != 0;
            if (!(value >= sums[j].low && value <= sums[j].high))
                continue;
            if (sums[j].count++ == 0)
                sums[j].origin = value;
            sums[j].sum += value - sums[j].origin;
            sums[j].squares += (value - sums[j].origin) * (value - sums[j].origin);
        }
    }
}

static void standardise(const column_sums *sums, float *mean, float *scale) {
    double count = (double)size_max(1, sums->count), shift = sums->sum / count;
    double deviation = sqrt(fmax(0, sums->squares / count - shift * shift));
    *mean = (float)(sums->origin + shift);
    *scale = deviation >= FLT_MIN ? (float)deviation : 1;
}

typedef struct survey {
    const dataset *train;
    float *cells; /* [ROWS_AT_ONCE, COLUMNS_AT_ONCE] */
} survey;

static bool survey_begin(context *ctx, const dataset *train, survey *out) {
    const size_t rows = size_min(train->shape.rows, train->encoder ? ROWS_AT_ONCE : QUARTILE_SAMPLE_ROWS);
    *out = (survey){.train = train, .cells = allocate(ctx, rows * COLUMNS_AT_ONCE, sizeof(float))};
    return out->cells != NULL;
}

/* Reads those features of the rows that sort_sample would take into the cells, and returns the count of those rows. */
static size_t read_spaced_rows(const survey *survey, range features, size_t most) {
    const size_t rows = survey->train->shape.rows, wanted = size_min(rows, most);
    for (size_t i = 0; i < wanted; i++) {
        const size_t row = i * rows / wanted;
        dataset_read(survey->train, (range){row, row + 1}, features,
                     survey->cells + i * (features.end - features.begin));
    }
    return wanted;
}

static void sum_features(const survey *survey, range features, bool fences, column_sums *sums) {
    const dataset *train = survey->train;
    const size_t count = features.end - features.begin;
    const size_t sampled = fences ? read_spaced_rows(survey, features, FENCE_SAMPLE_ROWS) : 0;
    for (size_t j = 0; j < count; j++)
        sums[j] = fence_outliers(survey->cells + j, sampled, count);
    if (!train->encoder)
        sum_columns(train->features + features.begin, train->shape.rows, train->shape.width, count, sums);
    for (size_t chunk = 0; train->encoder && chunk < divide_up(train->shape.rows, ROWS_AT_ONCE); chunk++) {
        const range rows = range_chunk(train->shape.rows, ROWS_AT_ONCE, chunk);
        dataset_read(train, rows, features, survey->cells);
        sum_columns(survey->cells, rows.end - rows.begin, count, count, sums);
    }
}

/* Returns the count of numeric features with missing values. Unless `table` is NULL, fills it as OP_NUMBERS takes it.
 */
static size_t survey_numbers(const survey *survey, size_t numbers, size_t flags, float *table) {
    const dataset_shape *shape = &survey->train->shape;
    column_sums sums[COLUMNS_AT_ONCE] = {{0}};
    size_t number = 0, flag = 0;
    for (size_t i = 0; i < shape->width; i++) {
        if (i % COLUMNS_AT_ONCE == 0)
            sum_features(survey, range_chunk(shape->width, COLUMNS_AT_ONCE, i / COLUMNS_AT_ONCE), table != NULL, sums);
        if (shape->category_counts[i] > 0)
            continue;
        bool has_missing = sums[i % COLUMNS_AT_ONCE].missing > 0;
        if (table) {
            table[number] = (float)i;
            if (has_missing)
                table[numbers + flag] = (float)i;
            standardise(&sums[i % COLUMNS_AT_ONCE], &table[numbers + flags + number],
                        &table[2 * numbers + flags + number]);
        }
        number++;
        flag += has_missing;
    }
    return flag;
}

bool count_features_with_missing(context *ctx, const dataset *train, size_t *out) {
    survey survey;
    TRY(survey_begin(ctx, train, &survey));
    *out = survey_numbers(&survey, 0, 0, NULL);
    release(survey.cells);
    return true;
}

bool fit_scaling(context *ctx, const graph *net, const dataset *train, float *constants) {
    survey survey;
    TRY(survey_begin(ctx, train, &survey));
    survey_numbers(&survey, net->number_count, net->flag_count, constants + net->number_table.offset);
    float *positions = constants + net->number_table.offset, *means = positions + net->number_count + net->flag_count;
    const bool embeds_numbers = graph_node(net, 1).kind == NODE_PERIODIC;
    for (size_t i = 0; embeds_numbers && i < net->number_count; i++) {
        const size_t feature = (size_t)positions[i];
        const size_t sampled = read_spaced_rows(&survey, (range){feature, feature + 1}, QUARTILE_SAMPLE_ROWS);
        scale_robustly(survey.cells, sampled, 1, means + i, means + net->number_count + i);
    }
    release(survey.cells);
    column_sums labels = unfenced;
    sum_columns(train->labels, task_is_regression(task_of_shape(&train->shape)) ? train->shape.rows : 0, 1, 1, &labels);
    standardise(&labels, constants + net->target.offset, constants + net->target.offset + 1);
    return true;
}

/* From evenly spaced rows' samples, of which a long one gives evenly spaced positions. */
bool fit_sample_scaling(context *ctx, const dataset *train, float *table) {
    enum { SURVEYED_ROWS = 256, SURVEYED_FLOATS = 1 << 17 };
    const sample_shape shape = train->shape.sample;
    const size_t rows = size_min(train->shape.rows, SURVEYED_ROWS), channels = shape.channels,
                 taken = size_min(shape.positions, size_max(2, SURVEYED_FLOATS / rows / channels));
    float *sample = allocate(ctx, sample_cells(shape), sizeof *sample),
          *values = allocate(ctx, rows * taken * channels, sizeof *values);
    for (size_t i = 0; sample && values && i < rows && succeeded(ctx); i++) {
        train->samples->read(ctx, train->samples, train->sample_indices[i * train->shape.rows / rows], 0, sample);
        for (size_t j = 0; j < taken; j++)
            memcpy(values + (j * rows + i) * channels,
                   sample + (j * shape.positions / taken + i) % shape.positions * channels, channels * sizeof *values);
    }
    for (size_t j = 0; sample && values && j < channels; j++) {
        column_sums sums = fence_outliers(values + j, rows * taken, channels);
        sum_columns(values + j, rows * taken, channels, 1, &sums);
        standardise(&sums, table + j, table + channels + j);
    }
    release(sample);
    release(values);
    return succeeded(ctx);
}
