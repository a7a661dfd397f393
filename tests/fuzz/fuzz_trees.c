/* XGBoost's, LightGBM's and compact model files, for the shapes of tests/saved_runs. A forest that loads must predict.
 */
#include "support.h"

#include "trees/forest_compact.h"
#include "trees/lightgbm_api.h"
#include "trees/packed_forest.h"

#include <math.h>

enum { ROWS = 3, WIDTH = 4, CLASSES = 3 };

void try_input(context *ctx, slice input) {
    static const uint32_t category_counts[WIDTH] = {0, 4, 0, 0};
    float features[ROWS * WIDTH] = {NAN, NAN, NAN, NAN, 0, 0, 0, 0, 9, 3, 20000, 4}, predictions[ROWS * CLASSES];
    dataset rows = {.shape = {.rows = ROWS, .width = WIDTH, .category_counts = category_counts, .class_count = CLASSES},
                    .features = features};
    if (starts_with(input.bytes, "tree")) {
        require(lightgbm_check_model(ctx, input, &rows.shape) == succeeded(ctx));
        return;
    }
    rows.shape.class_count = strstr(input.bytes, "multi:") ? CLASSES : 0;
    const bool to_predict = !strstr(input.bytes, "\"[");
    forest model;
    const bool ok = forest_is_compact(input) ? forest_read_compact(ctx, input, &rows.shape, &model)
                                             : forest_read_json(ctx, input, &rows.shape, to_predict, &model);
    require(ok == succeeded(ctx));
    double gains[WIDTH] = {0};
    if (ok)
        forest_add_gains(&model, gains);
    const page_place whole = {.is_first = true, .is_last = true};
    require(!ok || !to_predict || forest_predict_page(ctx, &model, whole, &rows, predictions));
    packed_forest *packed = ok ? packed_forest_of_builtin(ctx, &model) : NULL;
    if (packed) {
        float swept[ROWS * CLASSES];
        require(packed_forest_predict(ctx, packed, NULL, &rows, predictions));
        require(packed_forest_sweep(ctx, packed, sweep_kernels_named(NULL), &rows, swept));
        for (size_t i = 0; i < ROWS * output_width(&rows.shape); i++)
            require(swept[i] == predictions[i] || (isnan(swept[i]) && isnan(predictions[i])));
    }
    packed_forest_free(packed);
    forest_free(&model);
}
