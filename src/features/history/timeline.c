#include "features/history/timeline.h"

#include "base/memory.h"
#include "table/cell.h"

#include <stdlib.h>
#include <string.h>

typedef struct named_entity {
    const char *key;
    size_t category;
} named_entity;

typedef struct placed_row {
    double time;
    uint32_t rank, row;
    const timeline_request *request;
} placed_row;

static int compare_entities(const void *left, const void *right) {
    return label_compare(((const named_entity *)left)->key, ((const named_entity *)right)->key);
}

/* Each category's place in order. NULL on failure. */
static uint32_t *rank_entities(context *ctx, const column *cells) {
    size_t count = cells ? cells->categories.count : 0;
    named_entity *named = allocate(ctx, count, sizeof *named);
    uint32_t *ranks = named ? allocate(ctx, count, sizeof *ranks) : NULL;
    for (size_t i = 0; ranks && i < count; i++)
        named[i] = (named_entity){dictionary_word(&cells->categories, i).bytes, i};
    if (ranks)
        qsort(named, count, sizeof *named, compare_entities);
    for (size_t i = 0; ranks && i < count; i++)
        ranks[named[i].category] = (uint32_t)i;
    release(named);
    return ranks;
}

static int compare_cells(const column *cells, size_t a, size_t b) {
    if (cells->type == COLUMN_CATEGORY)
        return strcmp(column_category_key(cells, a).bytes, column_category_key(cells, b).bytes);
    return compare_numbers(&cells->numbers[a], &cells->numbers[b]);
}

static int compare_rows(const void *left, const void *right) {
    const placed_row *a = left, *b = right;
    int order = a->rank != b->rank ? (a->rank > b->rank) - (a->rank < b->rank) : compare_numbers(&a->time, &b->time);
    for (size_t i = 0; order == 0 && i < a->request->column_count; i++)
        order = compare_cells(a->request->columns[i], a->row, b->row);
    return order ? order : (a->row > b->row) - (a->row < b->row);
}

static bool sort_rows(context *ctx, const timeline_request *request) {
    const size_t rows = request->data->rows;
    uint32_t *ranks = rank_entities(ctx, request->entity), *order = allocate(ctx, rows, sizeof *order);
    placed_row *placed = allocate(ctx, rows, sizeof *placed);
    bool ok = ranks && order && placed;
    for (uint32_t row = 0; ok && row < rows; row++) {
        int32_t category = request->entity ? column_category(request->entity, row) : 0;
        if (category == NO_WORD || isnan(request->time->numbers[row]))
            ok = fail(ctx, SNUG_BAD_INPUT,
                      "%s, column \"%s\": the %s is missing; fill it in, or leave the row out with --query",
                      table_place(request->data, row).text,
                      category == NO_WORD ? request->entity->name : request->time->name,
                      category == NO_WORD ? "entity" : "time");
        else
            placed[row] =
                (placed_row){request->time->numbers[row], request->entity ? ranks[category] : 0, row, request};
    }
    if (ok)
        qsort(placed, rows, sizeof *placed, compare_rows);
    for (size_t row = 0; ok && row < rows; row++)
        order[row] = placed[row].row;
    release(placed);
    ok = ok && table_reorder(ctx, request->data, order);
    release(order);
    release(ranks);
    return ok;
}

/* Rows at one time count from the last of them, so that their order does not matter. */
static void delay_labels(timeline *line, range rows, size_t delay) {
    for (size_t row = rows.end, last = rows.end - 1; row-- > rows.begin;) {
        last = line->times[row] == line->times[last] ? last : row;
        line->label_times[row] = last + delay < rows.end ? line->times[last + delay] : INFINITY;
    }
}

bool timeline_make(context *ctx, const timeline_request *request, timeline *out) {
    const size_t rows = request->data->rows;
    const column *entity = request->entity;
    *out = (timeline){request->time, entity, request->time->numbers, allocate(ctx, rows, sizeof(double)),
                      allocate(ctx, (entity ? entity->categories.count : 1) + 1, sizeof(size_t))};
    if (!out->label_times || !out->starts || !sort_rows(ctx, request))
        return false;
    for (size_t row = 1; row <= rows; row++) {
        if (row < rows && (!entity || column_category(entity, row) == column_category(entity, row - 1)))
            continue;
        out->starts[++out->entity_count] = row;
        range own = entity_rows(out, out->entity_count - 1);
        out->most_rows = size_max(out->most_rows, own.end - own.begin);
        delay_labels(out, own, request->label_delay);
    }
    return true;
}

void timeline_free(timeline *line) {
    release(line->label_times);
    release(line->starts);
    *line = (timeline){0};
}

slice entity_name(const timeline *line, size_t entity) {
    return line->entity ? slice_trim(column_word(line->entity, line->starts[entity])) : slice_of("");
}

slice entity_key(const timeline *line, size_t entity) {
    return line->entity ? column_category_key(line->entity, line->starts[entity]) : slice_of("");
}

phrase format_time(const timeline *line, double time) {
    return line->time->type == COLUMN_DATE ? date_format(time) : format_exact(time);
}

bool past_new(context *ctx, const timeline *line, past *out) {
    *out = (past){allocate(ctx, line->most_rows, sizeof(double)), 0, allocate(ctx, line->most_rows, sizeof(uint32_t))};
    return out->values && out->seen;
}

void past_free(past *earlier) {
    release(earlier->values);
    release(earlier->seen);
}

void past_collect(const timeline *line, size_t entity, const column *cells, bool is_target, past *out) {
    const range rows = entity_rows(line, entity);
    const double *known_times = is_target ? line->label_times : line->times;
    size_t count = 0;
    for (size_t row = rows.begin, next = row; row < rows.end; row++) {
        for (; known_times[next] < line->times[row]; next++) {
            out->values[count] = column_value(cells, next);
            count += isnan(out->values[count]) == 0;
        }
        out->seen[row - rows.begin] = (uint32_t)count;
    }
    out->count = count;
}

double timeline_usual_gap(context *ctx, const timeline *line) {
    double *gaps = allocate(ctx, line->starts[line->entity_count], sizeof *gaps);
    size_t count = 0;
    for (size_t entity = 0; gaps && entity < line->entity_count; entity++)
        for (size_t row = line->starts[entity] + 1; row < line->starts[entity + 1]; row++)
            if (line->times[row] > line->times[row - 1])
                gaps[count++] = line->times[row] - line->times[row - 1];
    if (count)
        qsort(gaps, count, sizeof *gaps, compare_numbers);
    double median = count ? gaps[count / 2] : 0;
    release(gaps);
    return median;
}

bool timeline_quantiles(context *ctx, const timeline *line, row_set rows, const double *shares, size_t count,
                        double *out) {
    double *times = allocate(ctx, rows.count, sizeof *times);
    if (!times)
        return false;
    for (size_t i = 0; i < rows.count; i++)
        times[i] = line->times[rows.rows[i]];
    qsort(times, rows.count, sizeof *times, compare_numbers);
    for (size_t i = 0; i < count; i++)
        out[i] = times[size_min(rows.count - 1, (size_t)llround(shares[i] * (double)rows.count))];
    release(times);
    return true;
}

bool timeline_split(context *ctx, const timeline *line, row_set rows, double start, double end, row_set *before,
                    row_set *during) {
    *before = (row_set){allocate(ctx, rows.count, sizeof(uint32_t)), 0};
    *during = (row_set){allocate(ctx, rows.count, sizeof(uint32_t)), 0};
    for (size_t i = 0; before->rows && during->rows && i < rows.count; i++) {
        uint32_t row = rows.rows[i];
        if (line->label_times[row] < start)
            before->rows[before->count++] = row;
        else if (line->times[row] >= start && line->times[row] < end)
            during->rows[during->count++] = row;
    }
    return before->rows && during->rows;
}
