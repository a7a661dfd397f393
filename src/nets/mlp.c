#include "nets/mlp.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool mlp_read_widths(context *ctx, const char *text, mlp_design *design) {
    static const char separators[] = "[](), ";
    design->layers = 0;
    for (const char *at = text_equal(text, "none") ? "" : text; *(at += strspn(at, separators));) {
        char *end;
        long width = strtol(at, &end, 10);
        if (width < 1 || width > WIDEST_LAYER || design->layers == MOST_LAYERS || !strchr(separators, *end))
            return fail(ctx, SNUG_BAD_INPUT,
                        "hidden must be \"none\" or up to %d widths from 1 to %d, such as 256,128, not \"%s\"",
                        MOST_LAYERS, WIDEST_LAYER, text);
        design->widths[design->layers++] = (size_t)width;
        at = end;
    }
    return true;
}

bool mlp_build(context *ctx, const mlp_design *design, const dataset_shape *shape, graph *out) {
    *out = (graph){0};
    size_t last = graph_input(ctx, out, shape->category_counts, shape->width, design->flag_count);
    for (size_t i = 0; i < design->layers; i++) {
        size_t input = last;
        last =
            graph_linear(ctx, out, input, design->widths[i], !design->layer_norm, format_phrase("layers.%zu", i).text);
        if (design->layer_norm)
            last = graph_norm(ctx, out, last, true, format_phrase("norms.%zu", i).text);
        if (design->dropout > 0)
            last = graph_dropout(ctx, out, last, design->dropout);
        if (design->residual && i > 0 && design->widths[i] == design->widths[i - 1])
            last = graph_add(ctx, out, last, input);
    }
    graph_linear(ctx, out, last, size_max(1, shape->class_count), false, "head");
    return succeeded(ctx);
}

/* A column's running sums, about its first value so that they lose nothing to a large mean. */
typedef struct column_sums {
    double origin, sum, squares;
    size_t count;
} column_sums;

enum { COLUMNS_AT_ONCE = 16 };

static void sum_columns(const float *values, size_t rows, size_t stride, size_t count, column_sums *sums) {
    memset(sums, 0, count * sizeof *sums);
    for (size_t row = 0; row < rows; row++) {
        for (size_t j = 0; j < count; j++) {
            double value = values[row * stride + j];
            if (isnan(value))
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
    *scale = deviation > 1e-30 ? (float)deviation : 1;
}

/* Returns the count of numeric features with gaps. Unless `table` is NULL, fills it as OP_NUMBERS takes it. */
static size_t survey_numbers(const dataset *train, size_t numbers, size_t flags, float *table) {
    const dataset_shape *shape = &train->shape;
    column_sums sums[COLUMNS_AT_ONCE];
    size_t number = 0, flag = 0;
    for (size_t i = 0; i < shape->width; i++) {
        if (i % COLUMNS_AT_ONCE == 0)
            sum_columns(train->features + i, shape->rows, shape->width, size_min(COLUMNS_AT_ONCE, shape->width - i),
                        sums);
        if (shape->category_counts[i] > 0)
            continue;
        bool has_gaps = sums[i % COLUMNS_AT_ONCE].count < shape->rows;
        if (table) {
            table[number] = (float)i;
            if (has_gaps)
                table[numbers + flag] = (float)i;
            standardise(&sums[i % COLUMNS_AT_ONCE], &table[numbers + flags + number],
                        &table[2 * numbers + flags + number]);
        }
        number++;
        flag += has_gaps;
    }
    return flag;
}

size_t count_features_with_gaps(const dataset *train) {
    return survey_numbers(train, 0, 0, NULL);
}

void fit_scaling(const graph *net, const dataset *train, float *constants) {
    survey_numbers(train, net->number_count, net->flag_count, constants + net->number_table.offset);
    column_sums labels;
    sum_columns(train->labels, train->shape.class_count ? 0 : train->shape.rows, 1, 1, &labels);
    standardise(&labels, constants + net->target.offset, constants + net->target.offset + 1);
}
