#include "features/history/merge.h"

#include "base/memory.h"
#include "features/history/zones.h"
#include "table/categories.h"
#include "table/date_column.h"

enum { KEPT, FRESH, SIDES };

/* Where a merged row's cells are. It takes its time, entity and known columns from `fresh` if it has a row there. */
typedef struct merged_row {
    uint32_t rows[SIDES];
    bool outcomes_are_kept;
} merged_row;

typedef struct merger {
    context *ctx;
    const history_recipe *recipe;
    merge_kind kind;
    const table *tables[SIDES];
    column **cells;        /* [recipe's columns + 2, SIDES], the last two the time and the entity; NULL where absent */
    const column *weights; /* of the fresh rows; or NULL */
    merged_row *rows;
    size_t count;
} merger;

/* A run keeps its dates as numbers of days. */
static bool infer_column(const merger *merger, size_t index, size_t side, column *column) {
    context *ctx = merger->ctx;
    const table *table = merger->tables[side];
    const recipe_column *wanted = history_recipe_column(merger->recipe, index);
    if (side == KEPT)
        return column_infer(ctx, table, column, wanted->type == COLUMN_DATE ? COLUMN_NUMBER : wanted->type, 0);
    if (wanted->type == COLUMN_DATE) {
        const time_of_day clock = wanted == &merger->recipe->time ? merger->recipe->clock : (time_of_day){0};
        return time_column_read_as(ctx, table, column, wanted->form, clock);
    }
    TRY(column_read_as(ctx, table, column, wanted->type, wanted->form));
    if (wanted->type == COLUMN_CATEGORY && (wanted->is_target || wanted == &merger->recipe->entity))
        TRY(column_adopt_keys(ctx, column, &merger->cells[index * SIDES + KEPT]->categories));
    return true;
}

static bool find_columns(const merger *merger, size_t index) {
    const recipe_column *wanted = history_recipe_column(merger->recipe, index);
    for (size_t side = 0; wanted->name && side < SIDES; side++) {
        const table *table = merger->tables[side];
        const char *purpose = wanted->hidden                         ? "for --history-by or --peers-by"
                              : index < merger->recipe->column_count ? "that the run has as --known"
                              : wanted == &merger->recipe->time      ? "for the time"
                                                                     : "for the entity";
        column *column = side == FRESH && history_is_outcome(merger->recipe, index)
                             ? table_find(table, wanted->name)
                             : table_need(merger->ctx, table, wanted->name, purpose);
        if (!succeeded(merger->ctx) || (column && !infer_column(merger, index, side, column)))
            return false;
        merger->cells[index * SIDES + side] = column;
    }
    return true;
}

static bool find_weights(merger *merger) {
    const table *fresh = merger->tables[FRESH];
    column *weights = merger->recipe->weight ? table_find(fresh, merger->recipe->weight) : NULL;
    merger->weights = weights;
    return !weights || column_infer(merger->ctx, fresh, weights, COLUMN_NUMBER, 0);
}

static timed_rows timed_rows_of(const merger *merger, size_t side) {
    const size_t time = merger->recipe->column_count;
    return (timed_rows){.time = merger->cells[time * SIDES + side],
                        .entity = merger->cells[(time + 1) * SIDES + side],
                        .count = merger->tables[side]->rows};
}

static bool has_outcome(const merger *merger, size_t row) {
    for (size_t i = 0; i < merger->recipe->column_count; i++) {
        const column *column = merger->cells[i * SIDES + FRESH];
        if (column && history_is_result(merger->recipe, i) && !isnan(column_value(column, row)))
            return true;
    }
    return false;
}

/* The row's entity, a NUL and its time. Returns the entity's length. */
static size_t make_key(const merger *merger, size_t side, size_t row, buffer *key) {
    const column *time = merger->cells[merger->recipe->column_count * SIDES + side],
                 *entity = merger->cells[(merger->recipe->column_count + 1) * SIDES + side];
    slice name = entity ? column_category_key(entity, row) : slice_of("");
    buffer_clear(key);
    buffer_add(key, name.bytes, name.length + 1);
    buffer_add(key, (const char *)&time->numbers[row], sizeof(double));
    return size_min(name.length, key->length);
}

/* `kept` is in order, so its rows at one time are neighbours, and fresh rows at that time take them in turn. */
static bool pair_rows(merger *merger) {
    context *ctx = merger->ctx;
    const size_t fresh_rows = merger->tables[FRESH]->rows;
    dictionary entities = {0}, times = {0};
    buffer key = {.ctx = ctx};
    /* For each time the first fresh row that has no kept one yet, and for each fresh row the next at its time. */
    uint32_t *waiting = allocate(ctx, 2 * fresh_rows, sizeof *waiting);
    for (size_t row = fresh_rows; waiting && row-- > 0 && succeeded(ctx);) {
        size_t length = make_key(merger, FRESH, row, &key), before = times.count;
        dictionary_add(ctx, &entities, (slice){buffer_text(&key), length});
        int32_t time = dictionary_add(ctx, &times, buffer_slice(&key));
        if (time == NO_WORD)
            break;
        waiting[fresh_rows + row] = times.count > before ? NO_ROW : waiting[time];
        waiting[time] = (uint32_t)row;
        merger->rows[row] = (merged_row){.rows = {NO_ROW, (uint32_t)row}, .outcomes_are_kept = false};
    }
    merger->count = fresh_rows;
    const bool all_entities =
        merger->kind != MERGE_TO_PREDICT || merger->recipe->has_history_by || merger->recipe->has_peers_by;
    for (uint32_t row = 0; waiting && row < merger->tables[KEPT]->rows && succeeded(ctx); row++) {
        size_t length = make_key(merger, KEPT, row, &key);
        int32_t time = dictionary_find(&times, buffer_slice(&key));
        if (time == NO_WORD &&
            (all_entities || dictionary_find(&entities, (slice){buffer_text(&key), length}) != NO_WORD))
            merger->rows[merger->count++] = (merged_row){.rows = {row, NO_ROW}, .outcomes_are_kept = true};
        if (time == NO_WORD || waiting[time] == NO_ROW)
            continue;
        uint32_t fresh = waiting[time];
        merger->rows[fresh] = (merged_row){.rows = {row, fresh}, .outcomes_are_kept = !has_outcome(merger, fresh)};
        if (merger->kind == MERGE_OLDER)
            merger->rows[fresh].rows[FRESH] = NO_ROW;
        waiting[time] = waiting[fresh_rows + fresh];
    }
    release(waiting);
    buffer_free(&key);
    dictionary_free(&entities);
    dictionary_free(&times);
    return succeeded(ctx);
}

/* Under a horizon, a fresh row that lacks a known value takes it from a kept row at its time. */
static bool is_scheduled(const merger *merger, size_t index, const merged_row *row) {
    if (!merger->recipe->horizon || row->rows[KEPT] == NO_ROW || row->rows[FRESH] == NO_ROW)
        return false;
    return isnan(column_value(merger->cells[index * SIDES + FRESH], row->rows[FRESH])) &&
           !isnan(column_value(merger->cells[index * SIDES + KEPT], row->rows[KEPT]));
}

static bool merge_column(const merger *merger, size_t index, table *out) {
    context *ctx = merger->ctx;
    const recipe_column *wanted = history_recipe_column(merger->recipe, index);
    column *merged = table_add_column(ctx, out, slice_of(wanted->name));
    bool as_text = wanted->type == COLUMN_CATEGORY;
    if (!merged || !(as_text ? resize(ctx, &merged->codes, out->rows, sizeof(int32_t))
                             : resize(ctx, &merged->numbers, out->rows, sizeof(double))))
        return false;
    const column *fresh = merger->cells[index * SIDES + FRESH];
    if (wanted->known && fresh && fresh->dates.zone_minutes)
        merged->dates.zone_minutes = allocate(ctx, out->rows, sizeof(int16_t));
    for (size_t row = 0; row < out->rows && succeeded(ctx); row++) {
        const merged_row *from = &merger->rows[row];
        const bool use_kept =
            history_is_outcome(merger->recipe, index)
                ? from->rows[KEPT] != NO_ROW && (from->outcomes_are_kept || !merger->cells[index * SIDES + FRESH])
                : is_scheduled(merger, index, from);
        const size_t side = from->rows[FRESH] == NO_ROW || use_kept ? KEPT : FRESH;
        const bool is_left_out =
            wanted->is_target && side == FRESH && merger->weights && merger->weights->numbers[from->rows[FRESH]] == 0;
        const column *column = is_left_out ? NULL : merger->cells[index * SIDES + side];
        if (as_text)
            merged->codes[row] = dictionary_add(ctx, &merged->words,
                                                column ? column_category_key(column, from->rows[side]) : slice_of(""));
        else
            merged->numbers[row] = column ? column->numbers[from->rows[side]] : NAN;
        if (merged->dates.zone_minutes && column)
            merged->dates.zone_minutes[row] = (int16_t)column_zone(column, from->rows[side]);
    }
    merged->stored_as_text = as_text;
    merged->verbatim = wanted->form.verbatim;
    merged->type = as_text ? COLUMN_UNTYPED : wanted->type;
    return succeeded(ctx) && column_infer(ctx, out, merged, wanted->type, 0);
}

static bool merge_zones(const merger *merger, table *out) {
    const column *times[SIDES] = {timed_rows_of(merger, KEPT).time, timed_rows_of(merger, FRESH).time};
    column *merged = table_find(out, merger->recipe->time.name);
    if (!times[KEPT]->dates.zone_minutes && !times[FRESH]->dates.zone_minutes)
        return true;
    TRY(resize(merger->ctx, &merged->dates.zone_minutes, out->rows, sizeof(int16_t)));
    for (size_t row = 0; row < out->rows; row++) {
        const uint32_t *from = merger->rows[row].rows;
        const size_t side = from[KEPT] != NO_ROW && times[KEPT]->dates.zone_minutes ? KEPT
                            : from[FRESH] != NO_ROW                                 ? FRESH
                                                                                    : KEPT;
        merged->dates.zone_minutes[row] = (int16_t)column_zone(times[side], from[side]);
    }
    return true;
}

/* Some outcomes without the others is more likely a misnamed column than rows to predict. */
static void warn_of_absent_outcomes(const merger *merger) {
    buffer names = {.ctx = merger->ctx};
    bool any_outcome = false;
    for (size_t row = 0; !any_outcome && row < merger->tables[FRESH]->rows; row++)
        any_outcome = has_outcome(merger, row);
    for (size_t i = 0; any_outcome && i < merger->recipe->column_count; i++)
        if (!merger->cells[i * SIDES + FRESH] && !history_is_computed(merger->recipe, i) &&
            !merger->recipe->columns[i].hidden)
            buffer_format(&names, "%s%s", names.length ? ", " : "", merger->recipe->columns[i].name);
    if (names.length)
        notice(merger->ctx,
               "%s has some outcomes, but adds nothing to the history of these columns, which it lacks: %s",
               merger->tables[FRESH]->name, names.bytes);
    buffer_free(&names);
}

static void warn_of_times_of_day(const merger *merger) {
    const timed_rows kept = timed_rows_of(merger, KEPT), fresh = timed_rows_of(merger, FRESH);
    if (merger->recipe->time.type != COLUMN_DATE || fresh.time->dates.complete)
        return;
    const bool kept_has = column_has_times_of_day(kept.time, kept.count);
    const bool fresh_has = column_has_times_of_day(fresh.time, fresh.count);
    const bool are_instants = kept_has && fresh.time->dates.zone_minutes && !kept.time->dates.zone_minutes;
    if (kept_has != fresh_has && !are_instants)
        notice(merger->ctx, "%s has %s, unlike the run's table, so a row that is in both counts twice",
               merger->tables[FRESH]->name, fresh_has ? "times of day" : "no times of day");
}

typedef struct column_survey {
    size_t missing;
    double low, high;
} column_survey;

static column_survey survey(const merger *merger, size_t index, size_t side) {
    column_survey found = {.missing = 0, .low = INFINITY, .high = -INFINITY};
    for (size_t row = 0; row < merger->tables[side]->rows; row++) {
        const double value = column_value(merger->cells[index * SIDES + side], row);
        found = (column_survey){
            .missing =
                found.missing + (isnan(value) && !(side == FRESH && is_scheduled(merger, index, &merger->rows[row]))),
            .low = fmin(found.low, value),
            .high = fmax(found.high, value)};
    }
    return found;
}

/* A salary of 7.500, read as seven and a half, is the kind of thing that this catches. */
static void warn_of_mismatches(const merger *merger) {
    enum { FAR = 100 };
    const history_recipe *recipe = merger->recipe;
    const char *name = merger->tables[FRESH]->name;
    for (size_t i = 0; i < recipe->column_count; i++) {
        if (history_is_outcome(recipe, i))
            continue;
        const recipe_column *column = history_recipe_column(recipe, i);
        const column_survey kept = survey(merger, i, KEPT), fresh = survey(merger, i, FRESH);
        if (fresh.missing > 0 && kept.missing == 0) {
            notice(merger->ctx, "%s lacks \"%s\" in %s, and the run's recent rows all have it", name, column->name,
                   format_counted(fresh.missing, "row").text);
        } else if (column->type == COLUMN_NUMBER && kept.low > 0 && kept.low <= kept.high &&
                   (fresh.high * FAR < kept.low || fresh.low > kept.high * FAR)) {
            notice(merger->ctx, "%s has \"%s\" from %s to %s, and the run from %s to %s; check its units and --decimal",
                   name, column->name, format_score(fresh.low).text, format_score(fresh.high).text,
                   format_score(kept.low).text, format_score(kept.high).text);
        }
    }
}

bool history_merge(context *ctx, const history_recipe *recipe, const table *kept, const table *fresh, merge_kind kind,
                   table *out) {
    const size_t columns = recipe->column_count + 2;
    merger merger = {.ctx = ctx,
                     .recipe = recipe,
                     .kind = kind,
                     .tables = {kept, fresh},
                     .cells = allocate(ctx, columns * SIDES, sizeof(column *)),
                     .rows = allocate(ctx, kept->rows + fresh->rows, sizeof(merged_row))};
    *out = (table){.name = copy_text(ctx, fresh->name), .origin = fresh};
    bool ok = out->name && merger.cells && merger.rows;
    for (size_t i = columns; ok && i-- > 0;)
        ok = find_columns(&merger, i);
    ok = ok && find_weights(&merger);
    if (ok && recipe->time.type == COLUMN_DATE)
        ok = zones_align(ctx, timed_rows_of(&merger, KEPT), timed_rows_of(&merger, FRESH));
    ok = ok && pair_rows(&merger) && resize(ctx, &out->origin_rows, merger.count, sizeof(uint32_t));
    for (out->rows = 0; ok && out->rows < merger.count; out->rows++)
        out->origin_rows[out->rows] = merger.rows[out->rows].rows[FRESH];
    for (size_t i = 0; ok && i < columns; i++) {
        const char *name = history_recipe_column(recipe, i)->name;
        bool repeated = false;
        for (size_t j = 0; i >= recipe->column_count && j < recipe->column_count; j++)
            repeated = repeated || text_equal(name, recipe->columns[j].name);
        ok = !name || repeated || merge_column(&merger, i, out);
    }
    ok = ok && merge_zones(&merger, out);
    if (ok && kind != MERGE_OLDER) {
        warn_of_absent_outcomes(&merger);
        warn_of_mismatches(&merger);
        warn_of_times_of_day(&merger);
    }
    release(merger.cells);
    release(merger.rows);
    return ok;
}

bool history_of_merged(context *ctx, const history_recipe *recipe, table *rows, history *out) {
    /* A copy, since other threads share the pipeline, and Jansson reads its reference counts without atomics. */
    TRY(history_recipe_read(ctx, json_finished(ctx, json_deep_copy(recipe->description)), &out->recipe));
    return history_order(ctx, rows, out);
}

void history_absorb_fresh(table *merged) {
    merged->origin = NULL;
    release(merged->origin_rows);
    merged->origin_rows = NULL;
}
