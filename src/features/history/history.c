/* Orders a table, and makes its naive forecasts. */
#include "features/history/history.h"

#include "base/memory.h"
#include "features/history/derive.h"
#include "table/cell.h"

#include <float.h>

bool history_order(context *ctx, table *data, history *out) {
    const history_recipe *recipe = &out->recipe;
    out->data = data;
    out->sources = allocate(ctx, recipe->column_count, sizeof(column *));
    const column **order = allocate(ctx, 2 * recipe->column_count + data->column_count, sizeof(column *));
    bool ok = out->sources && order;
    size_t count = 0;
    /* Known columns decide first, so that outcomes reorder only rows that a model cannot tell apart. */
    for (size_t i = 0; ok && i < recipe->column_count; i++) {
        order[count] = out->sources[i] = table_find(data, recipe->columns[i].name);
        count += recipe->columns[i].known;
    }
    for (size_t i = 0; ok && i < recipe->column_count; i++)
        order[count++] = out->sources[i];
    for (size_t i = 0; ok && i < data->column_count; i++)
        if (data->columns[i].type != COLUMN_UNSETTLED)
            order[count++] = &data->columns[i];
    timeline_request request = {data,
                                table_find(data, recipe->time.name),
                                recipe->entity.name ? table_find(data, recipe->entity.name) : NULL,
                                order,
                                count,
                                recipe->label_delay};
    ok = ok && timeline_make(ctx, &request, &out->line);
    release(order);
    return ok;
}

/* `level` is a class's category code, or NaN for an amount. */
static void average_target(history *story, size_t output, double level, series_space *space) {
    const timeline *line = &story->line;
    for (size_t entity = 0; entity < line->entity_count; entity++) {
        const range rows = entity_rows(line, entity);
        past_collect(line, entity, story->sources[0], true, &space->earlier);
        statistic_run(EXPONENTIAL_MEAN, BASELINE_SPAN, series_of(space, level), space->earlier.count, space->scratch,
                      space->results);
        for (size_t row = rows.begin; row < rows.end; row++) {
            size_t seen = story->labels_seen[row] = space->earlier.seen[row - rows.begin];
            story->last[row] = seen ? space->earlier.values[seen - 1] : NAN;
            story->last_moves[row] =
                (signed char)(seen < 2 ? 0 : compare_numbers(&story->last[row], &space->earlier.values[seen - 2]));
            story->averages[row * history_width(story) + output] = (float)space->results[seen];
        }
    }
}

bool history_derive(context *ctx, const target *goal, history *out) {
    const size_t rows = out->data->rows;
    out->class_count = goal->classes.count;
    series_space space;
    buffer key = {.ctx = ctx};
    bool ok = series_space_new(ctx, &out->line, &space) && resize(ctx, &out->last, rows, sizeof(double)) &&
              resize(ctx, &out->last_moves, rows, 1) &&
              resize(ctx, &out->averages, rows * history_width(out), sizeof(float)) &&
              resize(ctx, &out->labels_seen, rows, sizeof(uint32_t));
    for (size_t output = 0; ok && output < history_width(out); output++) {
        if (out->class_count)
            category_key(&key, slice_of(goal->classes.items[output + (out->class_count == 2)]));
        average_target(
            out, output,
            out->class_count ? (double)dictionary_find(&out->sources[0]->categories, buffer_slice(&key)) : NAN, &space);
    }
    buffer_free(&key);
    series_space_free(&space);
    return succeeded(ctx) && derive_features(ctx, out) &&
           (!out->recipe.window || windows_make(ctx, out, &out->windows));
}

void history_free(history *story) {
    history_recipe_free(&story->recipe);
    release(story->sources);
    timeline_free(&story->line);
    table_free(&story->features);
    windows_free(&story->windows);
    release(story->last);
    release(story->last_moves);
    release(story->averages);
    release(story->labels_seen);
    *story = (history){0};
}

void history_baseline(const history *story, size_t row, const double *prior, float *out) {
    const size_t width = history_width(story), seen = story->labels_seen[row];
    const double weight = story->class_count ? exponential_weight(BASELINE_SPAN, seen) : 0;
    for (size_t i = 0; i < width; i++) {
        double average = story->averages[row * width + i];
        out[i] = (float)(seen == 0            ? prior[i]
                         : story->class_count ? (average * weight + prior[i]) / (weight + 1)
                                              : average);
    }
}

bool history_restore(const history *story, size_t row, const double *prior, float *values) {
    double value = transform_undo(story->recipe.transform, values[0], story->last[row]);
    bool defined = fabs(value) <= FLT_MAX;
    if (defined)
        values[0] = (float)value;
    else
        history_baseline(story, row, prior, values);
    return defined;
}
