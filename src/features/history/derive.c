#include "features/history/derive.h"

#include "base/memory.h"
#include "table/cell.h"

#include <string.h>

/* One feature of a source column. */
typedef struct derivation {
    size_t position; /* in the table of features */
    statistic kind;
    size_t window;
    double level; /* for series_of */
} derivation;

typedef struct deriver {
    context *ctx;
    history *story;
    derivation *items;
    size_t count;
    size_t *firsts; /* [sources + 1]: where each one's items start */
} deriver;

bool series_space_new(context *ctx, const timeline *line, series_space *out) {
    *out = (series_space){.shares = allocate(ctx, 4 * line->most_rows + 1, sizeof(double))};
    out->scratch = out->shares ? out->shares + line->most_rows : NULL;
    out->results = out->shares ? out->shares + 3 * line->most_rows : NULL;
    return past_new(ctx, line, &out->earlier) && out->shares;
}

void series_space_free(series_space *space) {
    past_free(&space->earlier);
    release(space->shares);
}

const double *series_of(series_space *space, double level) {
    for (size_t i = 0; !isnan(level) && i < space->earlier.count; i++)
        space->shares[i] = space->earlier.values[i] == level;
    return isnan(level) ? space->earlier.values : space->shares;
}

/* A column with room for numbers. NULL on failure. */
static column *add_feature(const deriver *work, const char *name, column_type type) {
    table *features = &work->story->features;
    column *added = table_add_column(work->ctx, features, slice_of(name));
    if (!added)
        return NULL;
    added->type = type;
    added->numbers = allocate(work->ctx, features->rows, sizeof(double));
    return added->numbers ? added : NULL;
}

/* Turns a column of `source`'s category codes into one of words. */
static bool spell_categories(context *ctx, const table *features, const column *source, column *cells) {
    bool ok = dictionary_add(ctx, &cells->words, slice_of("")) == 0 &&
              resize(ctx, &cells->codes, features->rows, sizeof(int32_t));
    for (size_t code = 0; ok && code < source->categories.count; code++)
        ok = dictionary_add(ctx, &cells->words, dictionary_word(&source->categories, code)) != NO_WORD;
    for (size_t row = 0; ok && row < features->rows; row++)
        cells->codes[row] = isnan(cells->numbers[row]) ? 0 : (int32_t)cells->numbers[row] + 1;
    release(cells->numbers);
    cells->numbers = NULL;
    cells->held_as_words = true;
    cells->type = COLUMN_UNSETTLED;
    return ok && column_settle(ctx, features, cells, COLUMN_CATEGORY, 0);
}

static bool add_known(const deriver *work, const column *source) {
    const table *features = &work->story->features;
    column *added = add_feature(work, source->name, source->type);
    for (size_t row = 0; added && row < features->rows; row++)
        added->numbers[row] = column_value(source, row);
    work->story->known_count++;
    return added && (source->type != COLUMN_CATEGORY || spell_categories(work->ctx, features, source, added));
}

static bool add_derivation(deriver *work, const column *source, const char *level, statistic kind, size_t window) {
    buffer name = {.ctx = work->ctx};
    buffer_format(&name, "%s%s%s_%s%zu", source->name, level ? "=" : "", level ? level : "", statistic_words[kind],
                  window);
    bool ok = buffer_ok(&name) && reserve(work->ctx, &work->items, work->count + 1, sizeof(derivation)) &&
              add_feature(work, name.bytes, kind == LAG ? source->type : COLUMN_NUMBER);
    if (ok)
        work->items[work->count++] =
            (derivation){work->story->features.column_count - 1, kind, window,
                         level ? (double)dictionary_find(&source->categories, slice_of(level)) : NAN};
    buffer_free(&name);
    return ok;
}

static bool list_derivations(deriver *work, const recipe_column *wanted, const column *source) {
    bool ok = true;
    for (statistic kind = 0; kind < STATISTIC_COUNT; kind++) {
        bool by_level = kind != LAG && source->type == COLUMN_CATEGORY;
        for (size_t level = 0; level < (by_level ? json_array_size(wanted->levels) : 1); level++)
            for (size_t i = 0; ok && i < wanted->windows[kind].count; i++)
                ok = add_derivation(work, source,
                                    by_level ? json_string_value(json_array_get(wanted->levels, level)) : NULL, kind,
                                    wanted->windows[kind].sizes[i]);
    }
    return ok;
}

/* When a model learns changes, the target's own features are measured from its last value too. */
static double relative_to_last(target_transform transform, const derivation *item, double value, double last) {
    if (item->kind == SPREAD)
        return transform == TRANSFORM_DIFF ? value : last > 0 ? 100 * value / last : NAN;
    return item->kind == LAG && item->window == 1 ? value : transform_apply(transform, value, last);
}

/* Rounding a statistic to float32 hides its last bits, which depend on how far back the table goes. */
static void fill_entity(const history *story, const derivation *item, range rows, bool relative, series_space *space) {
    double *out = story->features.columns[item->position].numbers;
    statistic_run(item->kind, item->window, series_of(space, item->level), space->earlier.count, space->scratch,
                  space->results);
    for (size_t row = rows.begin; row < rows.end; row++) {
        double value = space->results[space->earlier.seen[row - rows.begin]];
        if (relative)
            value = relative_to_last(story->recipe.transform, item, value, story->last[row]);
        out[row] = fabs(value) > LARGEST_NUMBER ? NAN : item->kind == LAG ? value : (float)value;
    }
}

static void fill_source(void *argument, size_t index, size_t worker) {
    (void)worker;
    const deriver *work = argument;
    const history *story = work->story;
    const column *source = story->sources[index];
    const range items = {work->firsts[index], work->firsts[index + 1]};
    const bool is_target = story->recipe.columns[index].is_target;
    series_space space;
    bool ok = series_space_new(work->ctx, &story->line, &space);
    for (size_t entity = 0; ok && items.begin < items.end && entity < story->line.entity_count; entity++) {
        past_collect(&story->line, entity, source, is_target, &space.earlier);
        for (size_t i = items.begin; i < items.end; i++)
            fill_entity(story, &work->items[i], entity_rows(&story->line, entity),
                        is_target && is_relative(story->recipe.transform), &space);
    }
    series_space_free(&space);
    for (size_t i = items.begin; ok && i < items.end; i++) {
        column *made = &story->features.columns[work->items[i].position];
        ok = made->type != COLUMN_CATEGORY || spell_categories(work->ctx, &story->features, source, made);
    }
}

typedef enum calendar_feature { REST, ROWS_BEFORE, RECENT_ROWS } calendar_feature;

/* These read only times, which a schedule gives beforehand. */
static bool add_calendar(const deriver *work, const char *name, calendar_feature kind, double days) {
    const timeline *line = &work->story->line;
    column *added = add_feature(work, name, COLUMN_NUMBER);
    for (size_t entity = 0; added && entity < line->entity_count; entity++) {
        const range rows = entity_rows(line, entity);
        for (size_t row = rows.begin, first_now = row, oldest = row; row < rows.end; row++) {
            first_now = line->times[row] > line->times[first_now] ? row : first_now;
            while (kind == RECENT_ROWS && line->times[oldest] < line->times[row] - days)
                oldest++;
            if (kind == REST)
                added->numbers[row] = first_now > rows.begin
                                          ? (float)fmin(line->times[row] - line->times[first_now - 1], LARGEST_NUMBER)
                                          : NAN;
            else
                added->numbers[row] = (double)size_min(first_now - oldest, MOST_ROWS_COUNTED);
        }
    }
    return added != NULL;
}

bool derive_features(context *ctx, history *story) {
    const history_recipe *recipe = &story->recipe;
    story->features = (table){copy_text(ctx, story->data->name), story->data->rows, .origin = story->data};
    deriver work = {ctx, story, .firsts = allocate(ctx, recipe->column_count + 1, sizeof(size_t))};
    bool ok = story->features.name && work.firsts;
    for (size_t i = 0; ok && i < recipe->column_count; i++)
        ok = !recipe->columns[i].known || add_known(&work, story->sources[i]);
    for (size_t i = 0; ok && i < recipe->column_count; i++) {
        ok = list_derivations(&work, &recipe->columns[i], story->sources[i]);
        work.firsts[i + 1] = work.count;
    }
    if (ok)
        pool_run(ctx->pool, recipe->column_count, fill_source, &work);
    ok = ok && (!recipe->rest || add_calendar(&work, "rest_days", REST, 0)) &&
         (!recipe->count || add_calendar(&work, "rows_before", ROWS_BEFORE, 0));
    for (size_t i = 0; ok && i < recipe->recent.count; i++)
        ok = add_calendar(&work, format_phrase("rows_in_%u_days", recipe->recent.sizes[i]).text, RECENT_ROWS,
                          recipe->recent.sizes[i]);
    release(work.items);
    release(work.firsts);
    return succeeded(ctx);
}
