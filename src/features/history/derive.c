#include "features/history/derive.h"

#include "base/assert.h"
#include "base/memory.h"
#include "features/history/feature_column.h"
#include "features/history/fields.h"
#include "features/history/outlook.h"

#include <string.h>

/* One feature of a source column. */
typedef struct past_feature {
    size_t position; /* in the table of features */
    statistic kind;
    size_t window;
    double level; /* for series_of */
} past_feature;

typedef struct deriver {
    context *ctx;
    history *history;
    past_feature *items;
    size_t count;
    size_t *firsts; /* [sources + 1]: where each one's items start */
} deriver;

bool series_workspace_new(context *ctx, const timeline *timeline, series_workspace *out) {
    *out = (series_workspace){.indicators = allocate(ctx, 4 * timeline->most_rows + 1, sizeof(double))};
    out->scratch = out->indicators ? out->indicators + timeline->most_rows : NULL;
    out->results = out->indicators ? out->indicators + 3 * timeline->most_rows : NULL;
    TRY(past_new(ctx, timeline, &out->earlier));
    return out->indicators != NULL;
}

void series_workspace_free(series_workspace *workspace) {
    past_free(&workspace->earlier);
    release(workspace->indicators);
}

const double *series_of(series_workspace *workspace, double level) {
    for (size_t i = 0; !isnan(level) && i < workspace->earlier.count; i++)
        workspace->indicators[i] = workspace->earlier.values[i] == level;
    return isnan(level) ? workspace->earlier.values : workspace->indicators;
}

/* Turns a column of `source`'s category codes into a categorical column. */
static bool store_as_categories(context *ctx, const table *features, const column *source, column *column) {
    bool ok = dictionary_add(ctx, &column->words, slice_of("")) == 0;
    ok = ok && resize(ctx, &column->codes, features->rows, sizeof(int32_t));
    for (size_t code = 0; ok && code < source->categories.count; code++)
        ok = dictionary_add(ctx, &column->words, dictionary_word(&source->categories, code)) != NO_WORD;
    for (size_t row = 0; ok && row < features->rows; row++)
        column->codes[row] = isnan(column->numbers[row]) ? 0 : (int32_t)column->numbers[row] + 1;
    release(column->numbers);
    column->numbers = NULL;
    column->stored_as_text = true;
    column->verbatim = source->verbatim;
    column->type = COLUMN_UNTYPED;
    return ok && column_infer(ctx, features, column, COLUMN_CATEGORY, 0);
}

static bool add_known(const deriver *deriver, const column *source) {
    const table *features = &deriver->history->features;
    column *added = feature_column_add(deriver->ctx, deriver->history, source->name, source->type);
    for (size_t row = 0; added && row < features->rows; row++)
        added->numbers[row] = column_value(source, row);
    deriver->history->known_count++;
    if (!added)
        return false;
    if (source->type == COLUMN_CATEGORY)
        TRY(store_as_categories(deriver->ctx, features, source, added));
    if (!source->dates.zone_minutes)
        return true;
    TRY(resize(deriver->ctx, &added->dates.zone_minutes, features->rows, sizeof(int16_t)));
    memcpy(added->dates.zone_minutes, source->dates.zone_minutes, features->rows * sizeof(int16_t));
    return true;
}

static bool add_past_feature(deriver *deriver, const column *source, const char *level, statistic kind, size_t window) {
    buffer name = {.ctx = deriver->ctx};
    buffer_format(&name, "%s%s%s_%s%zu", source->name, level ? "=" : "", level ? level : "", statistic_words[kind],
                  window);
    bool ok = buffer_ok(&name);
    ok = ok && reserve(deriver->ctx, &deriver->items, deriver->count + 1, sizeof(past_feature));
    ok = ok &&
         feature_column_add(deriver->ctx, deriver->history, name.bytes, kind == LAG ? source->type : COLUMN_NUMBER);
    if (ok)
        deriver->items[deriver->count++] =
            (past_feature){.position = deriver->history->features.column_count - 1,
                           .kind = kind,
                           .window = window,
                           .level = level ? (double)dictionary_find(&source->categories, slice_of(level)) : NAN};
    buffer_free(&name);
    return ok;
}

static bool list_past_features(deriver *deriver, const recipe_column *wanted, const column *source) {
    bool ok = true;
    for (statistic kind = 0; kind < STATISTIC_COUNT; kind++) {
        bool by_level = kind != LAG && source->type == COLUMN_CATEGORY;
        for (size_t level = 0; level < (by_level ? json_array_size(wanted->levels) : 1); level++)
            for (size_t i = 0; ok && i < wanted->windows[kind].count; i++)
                ok = add_past_feature(deriver, source,
                                      by_level ? json_string_value(json_array_get(wanted->levels, level)) : NULL, kind,
                                      wanted->windows[kind].sizes[i]);
    }
    return ok;
}

/* When a model learns changes, the target's own features are measured from its last value too, or when it is scaled,
 * from its centre. */
static double relative_to_last(const history *history, const past_feature *item, size_t row, double value) {
    const target_transform transform = history->recipe.transform;
    const double last = history->last[row];
    if (history->scales)
        return (float)scaled_bound(
            scaled_apply(value, item->kind == STANDARD_DEVIATION ? 0 : history->centres[row], history->scales[row]));
    if (item->kind == STANDARD_DEVIATION)
        return transform == TRANSFORM_DIFF ? value : last > 0 ? 100 * value / last : NAN;
    return item->kind == LAG && item->window == 1 ? value : transform_apply(transform, value, last);
}

/* The value `lag` steps before a row, or under a longer horizon as many times that as reaches back to its origin. */
static double lag_in_time(const timeline *timeline, size_t row, const past *past, size_t place, size_t lag) {
    const size_t back = divide_up(timeline_step(timeline, row), lag) * lag, position = timeline->positions[row];
    const size_t index = back <= position ? past_find(past, past->seen[place], position - back) : SIZE_MAX;
    return index == SIZE_MAX ? NAN : past->values[index];
}

static void fill_entity(const history *history, const past_feature *item, range rows, bool relative, double offset,
                        series_workspace *workspace) {
    double *out = history->features.columns[item->position].numbers;
    const bool counts_time = item->kind == LAG && history_lag_counts_time(&history->recipe, item->window);
    const bool stays_plain = (counts_time || (item->kind == LAG && item->window == 1)) && history->scales &&
                             !history->recipe.horizon; /* a smoother is its scaled twin */
    statistic_run(item->kind, item->window, series_of(workspace, item->level), workspace->earlier.count,
                  workspace->scratch, workspace->results);
    for (size_t row = rows.begin; row < rows.end; row++) {
        double value = workspace->results[workspace->earlier.seen[row - rows.begin]];
        if (counts_time)
            value = lag_in_time(&history->timeline, row, &workspace->earlier, row - rows.begin, item->window);
        if (relative && !stays_plain)
            value = relative_to_last(history, item, row, value);
        out[row] = item->kind == LAG && fabs(value) <= LARGEST_NUMBER ? value : feature_rounded(value, offset);
    }
}

static void fill_source(void *argument, size_t index, size_t worker) {
    (void)worker;
    const deriver *deriver = argument;
    const history *history = deriver->history;
    const column *source = history->sources[index];
    const range items = {deriver->firsts[index], deriver->firsts[index + 1]};
    const bool is_target = history->recipe.columns[index].is_target;
    const bool relative = is_target && (is_relative(history->recipe.transform) || history->scales);
    const double offset = relative ? 0 : history->recipe.columns[index].offset;
    series_workspace workspace;
    bool ok = series_workspace_new(deriver->ctx, &history->timeline, &workspace);
    for (size_t entity = 0; ok && items.begin < items.end && entity < history->timeline.entity_count; entity++) {
        past_collect(&history->timeline, entity, source, is_target, &workspace.earlier);
        for (size_t i = items.begin; i < items.end; i++)
            fill_entity(history, &deriver->items[i], entity_rows(&history->timeline, entity), relative,
                        deriver->items[i].kind == STANDARD_DEVIATION ? 0 : offset, &workspace);
    }
    series_workspace_free(&workspace);
    for (size_t i = items.begin; ok && i < items.end; i++) {
        column *made = &history->features.columns[deriver->items[i].position];
        ok = made->type != COLUMN_CATEGORY || store_as_categories(deriver->ctx, &history->features, source, made);
    }
}

typedef enum calendar_feature { REST, ROWS_BEFORE, RECENT_ROWS } calendar_feature;

/* From one time of day to the same on another is a whole number of days, even if the clocks changed between. */
static double days_between(const history *history, size_t earlier, size_t later) {
    const timeline *timeline = &history->timeline;
    const double local = timeline->local_times[later] - timeline->local_times[earlier];
    if (history->recipe.local_days && local > 0.5 && fabs(local - round(local)) < 1e-9)
        return round(local);
    return fmin(timeline->times[later] - timeline->times[earlier], LARGEST_NUMBER);
}

/* These read only times, which a schedule gives beforehand. */
static bool add_calendar(const deriver *deriver, const char *name, calendar_feature kind, double days) {
    const history *history = deriver->history;
    const timeline *timeline = &history->timeline;
    const double *clock = history->recipe.local_days ? timeline->local_times : timeline->times;
    column *added = feature_column_add(deriver->ctx, deriver->history, name, COLUMN_NUMBER);
    for (size_t entity = 0; added && entity < timeline->entity_count; entity++) {
        const range rows = entity_rows(timeline, entity);
        for (size_t row = rows.begin, first_now = row, oldest = row; row < rows.end; row++) {
            first_now = timeline->times[row] > timeline->times[first_now] ? row : first_now;
            while (kind == RECENT_ROWS && clock[oldest] < clock[first_now] - days)
                oldest++;
            if (kind == REST)
                added->numbers[row] = first_now > rows.begin ? (float)days_between(history, first_now - 1, row) : NAN;
            else
                added->numbers[row] = (double)size_min(first_now - oldest, MAX_ROWS_COUNTED);
        }
    }
    return added != NULL;
}

bool derive_features(context *ctx, history *history) {
    ASSERT(history->last);
    const history_recipe *recipe = &history->recipe;
    history->features =
        (table){.name = copy_text(ctx, history->data->name), .rows = history->data->rows, .origin = history->data};
    deriver deriver = {
        .ctx = ctx, .history = history, .firsts = allocate(ctx, recipe->column_count + 1, sizeof(size_t))};
    bool ok = history->features.name && deriver.firsts;
    for (size_t i = 0; ok && i < recipe->column_count; i++)
        ok = !recipe->columns[i].known || recipe->columns[i].hidden || add_known(&deriver, history->sources[i]);
    for (size_t i = 0; ok && i < recipe->column_count; i++) {
        ok = list_past_features(&deriver, &recipe->columns[i], history->sources[i]);
        deriver.firsts[i + 1] = deriver.count;
    }
    ok = ok && outlook_derive(ctx, history) && fields_derive(ctx, history);
    if (ok)
        pool_run(ctx->pool, recipe->column_count, fill_source, &deriver);
    if (ok && recipe->rest)
        ok = add_calendar(&deriver, "rest_days", REST, 0);
    if (ok && recipe->count)
        ok = add_calendar(&deriver, "rows_before", ROWS_BEFORE, 0);
    for (size_t i = 0; ok && i < recipe->recent.count; i++)
        ok = add_calendar(&deriver, format_phrase("rows_in_%u_days", recipe->recent.sizes[i]).text, RECENT_ROWS,
                          recipe->recent.sizes[i]);
    release(deriver.items);
    release(deriver.firsts);
    return succeeded(ctx);
}
