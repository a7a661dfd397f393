#include "features/history/merge.h"

#include "base/memory.h"

enum { KEPT, FRESH, SIDES };

/* Where a merged row's cells are. It takes its time, entity and known columns from `fresh` if it has a row there. */
typedef struct merged_row {
    uint32_t rows[SIDES];
    bool outcomes_are_kept;
} merged_row;

typedef struct merger {
    context *ctx;
    const history_recipe *recipe;
    const table *tables[SIDES];
    const column **cells; /* [recipe's columns + 2, SIDES], the last two the time and the entity; NULL where absent */
    merged_row *rows;
    size_t count;
} merger;

/* A run keeps its dates as numbers of days. */
static bool find_columns(const merger *work, size_t index) {
    const recipe_column *wanted = history_recipe_column(work->recipe, index);
    for (size_t side = 0; wanted->name && side < SIDES; side++) {
        const table *data = work->tables[side];
        const char *purpose = index < work->recipe->column_count ? "that the run has as --known"
                              : wanted == &work->recipe->time    ? "for the time"
                                                                 : "for the entity";
        column *cells = side == FRESH && history_is_outcome(work->recipe, index)
                            ? table_find(data, wanted->name)
                            : table_need(work->ctx, data, wanted->name, purpose);
        column_type type = side == KEPT && wanted->type == COLUMN_DATE ? COLUMN_NUMBER : wanted->type;
        if (!succeeded(work->ctx) || (cells && !column_settle(work->ctx, data, cells, type, wanted->date_order)))
            return false;
        work->cells[index * SIDES + side] = cells;
    }
    return true;
}

static bool has_outcome(const merger *work, size_t row) {
    for (size_t i = 0; i < work->recipe->column_count; i++) {
        const column *cells = work->cells[i * SIDES + FRESH];
        if (cells && history_is_outcome(work->recipe, i) && !isnan(column_value(cells, row)))
            return true;
    }
    return false;
}

/* The row's entity, a NUL and its time. Returns the entity's length. */
static size_t make_key(const merger *work, size_t side, size_t row, buffer *key) {
    const column *time = work->cells[work->recipe->column_count * SIDES + side],
                 *entity = work->cells[(work->recipe->column_count + 1) * SIDES + side];
    slice name = entity ? column_category_key(entity, row) : slice_of("");
    buffer_clear(key);
    buffer_add(key, name.bytes, name.length + 1);
    buffer_add(key, (const char *)&time->numbers[row], sizeof(double));
    return size_min(name.length, key->length);
}

/* `kept` is in order, so its rows at one time are neighbours, and fresh rows at that time take them in turn. */
static bool pair_rows(merger *work) {
    context *ctx = work->ctx;
    const size_t fresh_rows = work->tables[FRESH]->rows;
    dictionary entities = {0}, moments = {0};
    buffer key = {.ctx = ctx};
    /* For each moment the first fresh row that has no kept one yet, and for each fresh row the next at its moment. */
    uint32_t *waiting = allocate(ctx, 2 * fresh_rows, sizeof *waiting);
    for (size_t row = fresh_rows; waiting && row-- > 0 && succeeded(ctx);) {
        size_t length = make_key(work, FRESH, row, &key), before = moments.count;
        dictionary_add(ctx, &entities, (slice){buffer_text(&key), length});
        int32_t moment = dictionary_add(ctx, &moments, buffer_slice(&key));
        if (moment == NO_WORD)
            break;
        waiting[fresh_rows + row] = moments.count > before ? NO_ROW : waiting[moment];
        waiting[moment] = (uint32_t)row;
        work->rows[row] = (merged_row){{NO_ROW, (uint32_t)row}, false};
    }
    work->count = fresh_rows;
    for (uint32_t row = 0; waiting && row < work->tables[KEPT]->rows && succeeded(ctx); row++) {
        size_t length = make_key(work, KEPT, row, &key);
        int32_t moment = dictionary_find(&moments, buffer_slice(&key));
        if (moment == NO_WORD && dictionary_find(&entities, (slice){buffer_text(&key), length}) != NO_WORD)
            work->rows[work->count++] = (merged_row){{row, NO_ROW}, true};
        if (moment == NO_WORD || waiting[moment] == NO_ROW)
            continue;
        uint32_t fresh = waiting[moment];
        work->rows[fresh] = (merged_row){{row, fresh}, !has_outcome(work, fresh)};
        waiting[moment] = waiting[fresh_rows + fresh];
    }
    release(waiting);
    buffer_free(&key);
    dictionary_free(&entities);
    dictionary_free(&moments);
    return succeeded(ctx);
}

static bool merge_column(const merger *work, size_t index, table *out) {
    context *ctx = work->ctx;
    const recipe_column *wanted = history_recipe_column(work->recipe, index);
    column *merged = table_add_column(ctx, out, slice_of(wanted->name));
    bool words = wanted->type == COLUMN_CATEGORY;
    if (!merged || !(words ? resize(ctx, &merged->codes, out->rows, sizeof(int32_t))
                           : resize(ctx, &merged->numbers, out->rows, sizeof(double))))
        return false;
    for (size_t row = 0; row < out->rows && succeeded(ctx); row++) {
        const merged_row *from = &work->rows[row];
        const bool kept_stands = history_is_outcome(work->recipe, index) && from->rows[KEPT] != NO_ROW &&
                                 (from->outcomes_are_kept || !work->cells[index * SIDES + FRESH]);
        const size_t side = from->rows[FRESH] == NO_ROW || kept_stands ? KEPT : FRESH;
        const column *cells = work->cells[index * SIDES + side];
        if (words)
            merged->codes[row] = dictionary_add(ctx, &merged->words,
                                                cells ? column_category_key(cells, from->rows[side]) : slice_of(""));
        else
            merged->numbers[row] = cells ? cells->numbers[from->rows[side]] : NAN;
    }
    merged->held_as_words = words;
    merged->type = words ? COLUMN_UNSETTLED : wanted->type;
    return succeeded(ctx) && column_settle(ctx, out, merged, wanted->type, 0);
}

/* Some outcomes without the others is more likely a misnamed column than a slate. */
static void mention_absent(const merger *work) {
    buffer names = {.ctx = work->ctx};
    bool any_outcome = false;
    for (size_t row = 0; !any_outcome && row < work->tables[FRESH]->rows; row++)
        any_outcome = has_outcome(work, row);
    for (size_t i = 0; any_outcome && i < work->recipe->column_count; i++)
        if (!work->cells[i * SIDES + FRESH])
            buffer_format(&names, "%s%s", names.length ? ", " : "", work->recipe->columns[i].name);
    if (names.length)
        notice(work->ctx, "%s has some outcomes, but adds nothing to the history of these columns, which it lacks: %s",
               work->tables[FRESH]->name, names.bytes);
    buffer_free(&names);
}

typedef struct column_survey {
    size_t missing, fractions;
    double low, high;
} column_survey;

static column_survey survey(const merger *work, size_t index, size_t side) {
    column_survey found = {0, 0, INFINITY, -INFINITY};
    for (size_t row = 0; row < work->tables[side]->rows; row++) {
        const double value = column_value(work->cells[index * SIDES + side], row);
        found = (column_survey){found.missing + (isnan(value) != 0), found.fractions + (value > floor(value)),
                                fmin(found.low, value), fmax(found.high, value)};
    }
    return found;
}

/* A salary of 7.500, read as seven and a half, is the kind of thing that this catches. */
static void mention_unlike(const merger *work) {
    enum { FAR = 100 };
    const history_recipe *recipe = work->recipe;
    const char *name = work->tables[FRESH]->name;
    for (size_t i = 0; i <= recipe->column_count; i++) {
        if (history_is_outcome(recipe, i))
            continue;
        const recipe_column *each = history_recipe_column(recipe, i);
        const column_survey kept = survey(work, i, KEPT), fresh = survey(work, i, FRESH);
        if (each == &recipe->time) {
            if (each->type == COLUMN_DATE && (kept.fractions > 0) != (fresh.fractions > 0))
                notice(work->ctx, "%s has %s, unlike the run's table, so a row that is in both counts twice", name,
                       fresh.fractions ? "times of day" : "no times of day");
        } else if (fresh.missing > 0 && kept.missing == 0) {
            notice(work->ctx, "%s lacks \"%s\" in %s, and the run's recent rows all have it", name, each->name,
                   format_counted(fresh.missing, "row").text);
        } else if (each->type == COLUMN_NUMBER && kept.low > 0 && kept.low <= kept.high &&
                   (fresh.high * FAR < kept.low || fresh.low > kept.high * FAR)) {
            notice(work->ctx, "%s has \"%s\" from %s to %s, and the run from %s to %s; check its units and --decimal",
                   name, each->name, format_score(fresh.low).text, format_score(fresh.high).text,
                   format_score(kept.low).text, format_score(kept.high).text);
        }
    }
}

bool history_merge(context *ctx, const history_recipe *recipe, const table *kept, const table *fresh, table *out) {
    const size_t columns = recipe->column_count + 2;
    merger work = {ctx,
                   recipe,
                   {kept, fresh},
                   allocate(ctx, columns * SIDES, sizeof(column *)),
                   allocate(ctx, kept->rows + fresh->rows, sizeof(merged_row))};
    *out = (table){copy_text(ctx, fresh->name), .origin = fresh};
    bool ok = out->name && work.cells && work.rows;
    for (size_t i = columns; ok && i-- > 0;)
        ok = find_columns(&work, i);
    ok = ok && pair_rows(&work) && resize(ctx, &out->origin_rows, work.count, sizeof(uint32_t));
    for (out->rows = 0; ok && out->rows < work.count; out->rows++)
        out->origin_rows[out->rows] = work.rows[out->rows].rows[FRESH];
    for (size_t i = 0; ok && i < columns; i++) {
        const char *name = history_recipe_column(recipe, i)->name;
        bool repeated = false;
        for (size_t j = 0; i >= recipe->column_count && j < recipe->column_count; j++)
            repeated = repeated || text_equal(name, recipe->columns[j].name);
        ok = !name || repeated || merge_column(&work, i, out);
    }
    if (ok) {
        mention_absent(&work);
        mention_unlike(&work);
    }
    release(work.cells);
    release(work.rows);
    return ok;
}
