#include "pipeline/next_rows.h"

#include "base/float_text.h"
#include "base/memory.h"
#include "features/history/merge.h"
#include "pipeline/history_file.h"
#include "table/date_column.h"

static bool set_word(context *ctx, const table *table, const char *name, size_t row, slice word) {
    column *column = table_find(table, name);
    column->codes[row] = dictionary_add(ctx, &column->words, word);
    return column->codes[row] != NO_WORD;
}

/* The table's frequency, unless the entity's own rows keep closely to another that suits them better. */
static bool choose_frequency(context *ctx, const timeline *timeline, size_t entity, const frequency *usual,
                             frequency *out, bool *is_own) {
    enum { FEW_STEPS = 4, MANY_STEPS = 15 };
    const time_series series = timeline_series(timeline, (range){.begin = entity, .end = entity + 1});
    const frequency_match usual_match = frequency_try(usual, series);
    const size_t steps = usual_match.steps;
    *out = *usual;
    *is_own = false;
    if (timeline->entity_count == 1 || usual_match.matched == steps ||
        steps < (usual_match.matched ? MANY_STEPS : FEW_STEPS))
        return true;
    double median_step;
    TRY(time_series_median_step(ctx, series, &median_step));
    const frequency own = frequency_infer(series, median_step);
    const size_t matched = frequency_try(&own, series).matched;
    *is_own = 10 * matched >= 9 * steps && 10 * matched >= 10 * usual_match.matched + steps;
    if (*is_own)
        *out = own;
    return true;
}

/* In the form of the run's own times, and in the zone of the row `last`. */
static phrase format_next_time(const history *history, size_t last, const frequency *frequency, double next) {
    const column *time = history->timeline.time;
    const date_form form = history->recipe.time.form.dates.form;
    if (time->type != COLUMN_DATE)
        return format_exact(next);
    const double instant = time_shift(next, -column_zone(time, last));
    if (time->dates.zone_minutes && form == FORM_DAY)
        return date_format_zoned(instant, column_zone(time, last));
    if (form == FORM_DAY && frequency->unit == EVERY_SECONDS && frequency->count < DAY_SECONDS)
        return date_format_full(instant);
    return date_format_as(form, instant);
}

static bool add_blank_columns(context *ctx, const history_recipe *recipe, table *out) {
    for (size_t i = 0; i < recipe->column_count + 2; i++) {
        const char *name = history_recipe_column(recipe, i)->name;
        if (name && !history_is_outcome(recipe, i) && !table_find(out, name))
            TRY(table_add_blank_column(ctx, out, name));
    }
    table_find(out, recipe->time.name)->dates.complete = true;
    return true;
}

/* Under a horizon, rows with no outcomes at an entity's end are its schedule, and not its history. */
static size_t find_origin(const history *history, range rows) {
    size_t last = rows.end - 1;
    if (!history->recipe.horizon || history->recipe.label_delay)
        return last;
    while (last > rows.begin && !history_has_outcome(history, last))
        last--;
    return history_has_outcome(history, last) ? last : rows.end - 1;
}

/* Without a regular calendar, the times of the schedule come first. */
static bool add_entity_rows(context *ctx, const history *history, size_t entity, const frequency *frequency,
                            size_t steps, table *out) {
    const history_recipe *recipe = &history->recipe;
    const timeline *timeline = &history->timeline;
    const range rows = entity_rows(timeline, entity);
    size_t last = find_origin(history, rows), added = 0;
    double time = column_local_time(timeline->time, last);
    for (size_t row = entity * steps; row < (entity + 1) * steps; row++) {
        if (!recipe->regular && last + 1 < rows.end)
            time = column_local_time(timeline->time, ++last);
        else if (frequency->unit == EVERY_NUMBER) /* so that rounding does not add up */
            time = frequency_step(frequency, column_local_time(timeline->time, last), ++added);
        else
            time = frequency_step(frequency, time, 1);
        TRY(set_word(ctx, out, recipe->time.name, row,
                     slice_of(format_next_time(history, last, frequency, time).text)));
        if (timeline->entity)
            TRY(set_word(ctx, out, recipe->entity.name, row, entity_name(timeline, entity)));
    }
    return true;
}

static bool make_rows(context *ctx, const history *history, const frequency *usual, size_t steps, table *out) {
    const history_recipe *recipe = &history->recipe;
    const timeline *timeline = &history->timeline;
    if (timeline->entity_count * steps >= NO_ROW / 2)
        return fail(ctx, SNUG_BAD_INPUT, "--next would make %s; give a shorter --horizon",
                    format_counted(timeline->entity_count * steps, "row").text);
    *out = (table){.name = copy_text(ctx, "--next"), .rows = timeline->entity_count * steps, .rules.decimal = '.'};
    TRY(out->name);
    TRY(add_blank_columns(ctx, recipe, out));
    size_t own_count = 0;
    for (size_t entity = 0; entity < timeline->entity_count; entity++) {
        frequency frequency;
        bool is_own;
        TRY(choose_frequency(ctx, timeline, entity, usual, &frequency, &is_own));
        own_count += is_own;
        TRY(add_entity_rows(ctx, history, entity, &frequency, steps, out));
    }
    const phrase exceptions =
        format_phrase("; %s of the entities keep to a frequency of their own", format_count(own_count).text);
    notice(ctx, "each next row is taken to come %s after the entity's last%s%s", frequency_format_length(usual).text,
           frequency_format_end(usual), own_count ? exceptions.text : "");
    return true;
}

static bool extend_history(context *ctx, const saved_history *saved, const table *rows, table *out) {
    if (rows->rows == 0)
        return history_rows_copy(ctx, &saved->recipe, &saved->rows, out);
    TRY(history_merge(ctx, &saved->recipe, &saved->rows, rows, MERGE_TO_PREDICT, out));
    history_absorb_fresh(out);
    return true;
}

static frequency usual_frequency(const saved_history *saved, const timeline *timeline) {
    if (saved->frequency.count > 0)
        return saved->frequency;
    return frequency_infer(timeline_series(timeline, (range){.end = timeline->entity_count}), saved->usual_step);
}

bool next_rows_make(context *ctx, const saved_history *saved, size_t steps, table *rows, table *extended) {
    TRY(extend_history(ctx, saved, rows, extended));
    table_free(rows);
    history history = {0};
    table_find(extended, saved->recipe.time.name)->type = saved->recipe.time.type; /* a run keeps dates as numbers */
    bool ok = history_of_merged(ctx, &saved->recipe, extended, &history);
    if (ok) {
        const frequency usual = usual_frequency(saved, &history.timeline);
        ok = make_rows(ctx, &history, &usual, steps ? steps : size_max(1, saved->recipe.horizon), rows);
    }
    history_free(&history);
    return ok;
}
