#include "inspection/shown_values.h"

#include "base/memory.h"
#include "inspection/reservoir.h"

enum { MOST_STEPS_BACK = 100 };

/* The latest of the entity's earlier rows that has the outcome; or NO_ROW. */
static uint32_t previous_row(const history *history, const column *outcome, uint32_t row) {
    const timeline *line = &history->timeline;
    const double *known_times = outcome == history->sources[0] ? line->label_times : line->times;
    for (uint32_t earlier = row; earlier-- > 0 && row - earlier <= MOST_STEPS_BACK;) {
        if (line->entity && column_category(line->entity, earlier) != column_category(line->entity, row))
            break;
        if (known_times[earlier] < line->times[row] && !isnan(column_value(outcome, earlier)))
            return earlier;
    }
    return NO_ROW;
}

static bool is_outcome(const history *history, const column *column) {
    for (size_t i = 0; i < history->recipe.column_count; i++)
        if (history->sources[i] == column)
            return history_is_outcome(&history->recipe, i);
    return false;
}

/* `places` is [slots]: each one's row in the source, or NO_ROW to leave it. A category becomes its code among the
 * copy's own `categories`. */
static bool copy_column(context *ctx, const history *history, const column *source, row_set places, column *out) {
    const bool looks_back = history && is_outcome(history, source);
    TRY(resize(ctx, &out->numbers, places.count, sizeof(double)));
    out->type = source->type;
    for (size_t i = 0; i < places.count; i++) {
        if (places.rows[i] == NO_ROW)
            continue;
        const uint32_t row = looks_back ? previous_row(history, source, places.rows[i]) : places.rows[i];
        out->numbers[i] = row == NO_ROW ? NAN : column_value(source, row);
        if (source->type == COLUMN_CATEGORY && !isnan(out->numbers[i]))
            out->numbers[i] = dictionary_add(ctx, &out->categories, column_category_key(source, row));
    }
    return succeeded(ctx);
}

static bool copy_columns(context *ctx, const table *data, const history *history, const dictionary *names,
                         row_set places, table *out) {
    for (size_t i = 0; i < names->count; i++) {
        const slice name = dictionary_word(names, i);
        const column *source = table_find(data, name.bytes);
        column *copy = i < out->column_count ? &out->columns[i] : table_add_column(ctx, out, name);
        TRY(copy);
        if (source && source->type != COLUMN_UNTYPED)
            TRY(copy_column(ctx, history, source, places, copy));
    }
    out->rows = places.count;
    return true;
}

static void take_rows(size_t rows, shown_values *shown) {
    for (size_t i = 0; i < rows; i++, shown->offered_rows++) {
        const size_t slot = reservoir_slot(shown->offered_rows, shown->most_rows);
        if (slot < shown->most_rows)
            shown->rows[slot] = shown->offered_rows;
    }
}

/* Finds where `data` has those of the sample's rows that are of the block from `first` on. */
static void find_places(const table *data, bool is_merged, size_t first, const shown_values *shown, uint32_t *out) {
    for (size_t slot = 0; slot < shown->count; slot++)
        out[slot] = is_merged || shown->rows[slot] < first ? NO_ROW : (uint32_t)(shown->rows[slot] - first);
    for (uint32_t row = 0; is_merged && row < data->rows; row++) {
        const uint32_t input_row = data->origin_rows[row];
        const size_t slot = input_row == NO_ROW ? shown->count : reservoir_slot(input_row, shown->most_rows);
        if (slot < shown->count && shown->rows[slot] == input_row)
            out[slot] = row;
    }
}

bool shown_values_add(context *ctx, const table *input, const history *history, const dictionary *names,
                      shown_values *shown) {
    const table *data = history ? history->data : input;
    const size_t first = shown->offered_rows;
    shown->count = size_min(shown->most_rows, first + input->rows);
    if (shown->count == 0)
        return true;
    TRY(resize(ctx, &shown->rows, shown->count, sizeof *shown->rows));
    take_rows(input->rows, shown);
    const row_set places = {.rows = allocate(ctx, shown->count, sizeof(uint32_t)), .count = shown->count};
    TRY(places.rows);
    find_places(data, history != NULL, first, shown, places.rows);
    const bool ok = copy_columns(ctx, data, history, names, places, &shown->cells);
    release(places.rows);
    return ok;
}

void shown_values_free(shown_values *shown) {
    release(shown->rows);
    table_free(&shown->cells);
}
