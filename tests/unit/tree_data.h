/* Made-up rows and settings, for the tests of trees. */
#ifndef SNUG_TESTS_TREE_DATA_H
#define SNUG_TESTS_TREE_DATA_H

#include "support.h"

#include "features/dataset.h"
#include "settings/settings.h"

enum { MOST_WIDTH = 80 };

typedef struct made_data {
    uint32_t category_counts[MOST_WIDTH];
    dataset rows;
} made_data;

/* Every third feature is a category and every other one has missing values. `levels` bounds a number's distinct values.
 */
static inline void make_data(fixture *test, dataset_shape shape, size_t levels, made_data *out) {
    static const uint32_t category_counts[] = {3, 12, 300};
    for (size_t i = 0; i < shape.width; i++)
        out->category_counts[i] = i % 3 == 2 ? category_counts[i / 3 % 3] : 0;
    shape.category_counts = out->category_counts;
    dataset *data = &out->rows;
    *data = (dataset){.shape = shape,
                      .features = allocate(&test->ctx, shape.rows * shape.width, sizeof(float)),
                      .labels = allocate(&test->ctx, shape.rows, sizeof(float)),
                      .weights = shape.weighted ? allocate(&test->ctx, shape.rows, sizeof(float)) : NULL};
    expect_ok(test, data->features && data->labels);
    for (size_t row = 0; row < shape.rows; row++) {
        double signal = draw_unit(test);
        for (size_t i = 0; i < shape.width; i++) {
            size_t count = out->category_counts[i];
            /* The first rows hold every category, as a schema's would. */
            float value = count ? (float)(row < count ? row : draw_below(test, count))
                                : (float)draw_below(test, levels) / (float)levels * 4 - 2;
            bool missing = i % 2 == 1 && row >= count && draw_unit(test) < 0.15;
            data->features[row * shape.width + i] = missing ? NAN : value;
            signal += (missing ? 0.8 : sin(value * (double)(i + 1))) / sqrt((double)shape.width);
        }
        data->labels[row] = shape.class_count ? (float)((size_t)fabs(signal * 2) % shape.class_count) : (float)signal;
        if (data->weights)
            data->weights[row] = (float)(0.2 + 3 * draw_unit(test));
    }
}

static inline dataset_shape draw_shape(fixture *test, size_t trial, size_t rows, size_t width) {
    return (dataset_shape){rows + draw_below(test, rows), 1 + draw_below(test, width), NULL,
                           (size_t[]){0, 2, 0, 4}[trial % 4], trial % 3 == 2};
}

static inline settings settings_from(fixture *test, const char *text) {
    context *ctx = &test->ctx;
    entry_list flags = {0};
    for (const char *at = text; *at; at += strspn(at, " ")) {
        entries_add(ctx, &flags, "set", format_phrase("%.*s", (int)strcspn(at, " "), at).text, "--set", FROM_FLAG,
                    false);
        at += strcspn(at, " ");
    }
    settings given;
    expect_ok(test, settings_resolve(ctx, &flags, &given));
    entries_free(&flags);
    return given;
}

#endif
