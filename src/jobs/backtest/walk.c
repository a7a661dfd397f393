#include "jobs/backtest/walk.h"

#include "base/memory.h"

#include <stdlib.h>

typedef struct timed_row {
    double time;
    uint32_t row;
} timed_row;

static int compare_timed(const void *left, const void *right) {
    const timed_row *a = left, *b = right;
    return a->time != b->time ? compare_numbers(&a->time, &b->time) : (a->row > b->row) - (a->row < b->row);
}

static bool order_by_time(context *ctx, const problem *task, walk *out) {
    timed_row *rows = allocate(ctx, task->data.rows, sizeof *rows);
    if (!rows)
        return false;
    for (uint32_t row = 0; row < task->data.rows; row++)
        rows[row] = (timed_row){task->story.line.times[row], row};
    qsort(rows, task->data.rows, sizeof *rows, compare_timed);
    for (size_t i = 0; i < task->data.rows; i++)
        out->by_time[i] = rows[i].row;
    release(rows);
    return true;
}

static walk_fold fold_at(const walk_calendar *calendar, double cut_time, size_t first) {
    double end = cut_time - calendar->gap;
    return (walk_fold){cut_time, fmax(calendar->train_start, end - calendar->window), end, {first, first}};
}

/* The latest cut-off that is not after `time`. */
static double cut_before(const walk_calendar *calendar, double time) {
    if (isinf(calendar->step))
        return calendar->test_start;
    double steps = floor((time - calendar->test_start) / calendar->step + 1e-9);
    return fmin(time, calendar->test_start + steps * calendar->step);
}

/* A period with no rows makes no fold. */
static bool list_folds(context *ctx, const problem *task, walk *out) {
    const walk_calendar *calendar = &out->calendar;
    const timeline *line = &task->story.line;
    double last_label_time = -INFINITY;
    for (size_t i = 0; i < task->data.rows; i++) {
        const double time = line->times[out->by_time[i]];
        last_label_time = isnan(task->actual[out->by_time[i]]) ? last_label_time : time;
        if (time < calendar->test_start || time >= calendar->test_end)
            continue;
        if (out->fold_count == 0 || cut_before(calendar, time) > out->folds[out->fold_count - 1].cut_time) {
            if (!reserve(ctx, &out->folds, out->fold_count + 2, sizeof(walk_fold)))
                return false;
            out->folds[out->fold_count++] = fold_at(calendar, cut_before(calendar, time), i);
        }
        out->folds[out->fold_count - 1].tested.end = i + 1;
        out->fold_of[out->by_time[i]] = (uint32_t)out->fold_count - 1;
        out->answers[out->by_time[i]] = BY_BASELINE;
    }
    if (out->fold_count == 0)
        return fail(ctx, SNUG_BAD_INPUT, "%s has no rows to test on; its times run from %s to %s", task->data.name,
                    format_time(line, line->times[out->by_time[0]]).text,
                    format_time(line, line->times[out->by_time[task->data.rows - 1]]).text);
    out->folds[out->fold_count] = (walk_fold){
        INFINITY, fmax(calendar->train_start, nextafter(last_label_time - calendar->window, INFINITY)), INFINITY};
    return true;
}

static range rows_of(const problem *task, uint32_t entity) {
    return entity == EVERY_ENTITY ? (range){0, task->data.rows} : entity_rows(&task->story.line, entity);
}

/* With no cut-off, every target in the table is known. */
static bool learns_from(const problem *task, const walk_fold *fold, size_t row) {
    const timeline *line = &task->story.line;
    return line->times[row] >= fold->train_start && line->times[row] < fold->train_end &&
           (line->label_times[row] < fold->cut_time || isinf(fold->cut_time)) && !isnan(task->known.labels[row]) &&
           (!task->known.weights || task->known.weights[row] > 0);
}

static size_t count_train_rows(const problem *task, const walk_fold *fold, uint32_t entity) {
    size_t count = 0;
    for (range rows = rows_of(task, entity); rows.begin < rows.end; rows.begin++)
        count += learns_from(task, fold, rows.begin);
    return count;
}

bool walk_train_rows(context *ctx, const problem *task, const walk_fold *fold, uint32_t entity, row_set *out) {
    *out = (row_set){allocate(ctx, count_train_rows(task, fold, entity), sizeof(uint32_t)), 0};
    for (range rows = rows_of(task, entity); out->rows && rows.begin < rows.end; rows.begin++)
        if (learns_from(task, fold, rows.begin))
            out->rows[out->count++] = (uint32_t)rows.begin;
    return out->rows != NULL;
}

bool walk_test_rows(context *ctx, const problem *task, const walk *steps, const walk_task *fit, row_set *out) {
    const range tested = steps->folds[fit->fold].tested;
    range rows = rows_of(task, fit->entity);
    const answer wanted = fit->entity == EVERY_ENTITY ? BY_POOLED_MODEL : BY_OWN_MODEL;
    *out = (row_set){allocate(ctx, size_min(tested.end - tested.begin, rows.end - rows.begin), sizeof(uint32_t)), 0};
    for (; out->rows && rows.begin < rows.end; rows.begin++)
        if (steps->answers[rows.begin] == wanted && steps->fold_of[rows.begin] == fit->fold)
            out->rows[out->count++] = (uint32_t)rows.begin;
    return out->rows != NULL;
}

typedef struct walk_builder {
    context *ctx;
    const problem *task;
    walk *steps;
    size_t min_history;
    bool per_entity, pools_the_rest;
    bool *pooled; /* [folds]: some row needs that fold's pooled model */
} walk_builder;

static bool add_task(const walk_builder *work, size_t fold, uint32_t entity, size_t train_rows) {
    walk *steps = work->steps;
    if (!reserve(work->ctx, &steps->tasks, steps->task_count + 1, sizeof(walk_task)))
        return false;
    steps->tasks[steps->task_count++] = (walk_task){(uint32_t)fold, entity, train_rows};
    steps->folds[fold].fits++;
    return true;
}

static bool has_own_model(const walk_builder *work, size_t train_rows) {
    return work->per_entity && train_rows >= size_max(2, work->min_history);
}

/* An entity's rows are in order of time, so each fold's are neighbours. */
static bool walk_entity(const walk_builder *work, uint32_t entity) {
    walk *steps = work->steps;
    bool was_short = false;
    for (range rows = rows_of(work->task, entity); rows.begin < rows.end;) {
        if (steps->answers[rows.begin] == NOT_TESTED) {
            rows.begin++;
            continue;
        }
        const uint32_t fold = steps->fold_of[rows.begin];
        const size_t train_rows = count_train_rows(work->task, &steps->folds[fold], entity);
        const answer by = has_own_model(work, train_rows)                              ? BY_OWN_MODEL
                          : work->pools_the_rest && steps->folds[fold].train_rows >= 2 ? BY_POOLED_MODEL
                                                                                       : BY_BASELINE;
        if (by == BY_OWN_MODEL && !add_task(work, fold, entity, train_rows))
            return false;
        work->pooled[fold] = work->pooled[fold] || by == BY_POOLED_MODEL;
        was_short = was_short || train_rows < work->min_history;
        for (; rows.begin < rows.end && steps->answers[rows.begin] != NOT_TESTED && steps->fold_of[rows.begin] == fold;
             rows.begin++) {
            steps->answers[rows.begin] = (uint8_t)by;
            steps->short_rows += train_rows < work->min_history;
        }
    }
    steps->short_entities += was_short;
    return true;
}

static bool list_tasks(const walk_builder *work, bool saving) {
    walk *steps = work->steps;
    const size_t entities = work->task->story.line.entity_count, last = steps->fold_count;
    bool ok = true;
    for (uint32_t entity = 0; ok && entity < entities; entity++)
        ok = walk_entity(work, entity);
    for (size_t fold = last; ok && fold-- > 0;) /* the largest first, so that none is left to run alone */
        ok = !work->pooled[fold] || add_task(work, fold, EVERY_ENTITY, steps->folds[fold].train_rows);
    steps->fit_count = steps->task_count;
    if (ok && saving && work->pools_the_rest && steps->folds[last].train_rows >= 2)
        ok = add_task(work, last, EVERY_ENTITY, steps->folds[last].train_rows);
    for (uint32_t entity = 0; ok && saving && entity < entities; entity++) {
        size_t train_rows = count_train_rows(work->task, &steps->folds[last], entity);
        ok = !has_own_model(work, train_rows) || add_task(work, last, entity, train_rows);
    }
    return ok;
}

bool walk_lay_out(session *now, const problem *task, walk *out) {
    context *ctx = now->ctx;
    const settings *given = &now->given;
    const timeline *line = &task->story.line;
    out->by_time = allocate(ctx, task->data.rows, sizeof(uint32_t));
    out->fold_of = allocate(ctx, task->data.rows, sizeof(uint32_t));
    out->answers = allocate(ctx, task->data.rows, 1);
    if (!out->by_time || !out->fold_of || !out->answers || !order_by_time(ctx, task, out) ||
        !list_folds(ctx, task, out))
        return false;
    for (size_t fold = 0; fold <= out->fold_count; fold++)
        out->folds[fold].train_rows = count_train_rows(task, &out->folds[fold], EVERY_ENTITY);
    walk_fold known_first = {out->folds[0].cut_time, out->calendar.train_start, out->folds[0].train_end};
    if (count_train_rows(task, &known_first, EVERY_ENTITY) < 2)
        return fail(ctx, SNUG_BAD_INPUT,
                    "%s, which starts at %s, has too few targets to learn from before %s; give a later --test-start%s",
                    task->data.name, format_time(line, line->times[out->by_time[0]]).text,
                    format_time(line, known_first.train_end).text,
                    setting_given(given, SET_TRAIN_START) ? " or an earlier --train-start" : "");
    bool per_entity = setting_on(given, SET_PER_ENTITY);
    walk_builder work = {ctx,
                         task,
                         out,
                         setting_size(given, SET_MIN_HISTORY),
                         per_entity,
                         !per_entity || setting_is(given, SET_FALLBACK, "pooled"),
                         allocate(ctx, out->fold_count, sizeof(bool))};
    bool ok = work.pooled && list_tasks(&work, setting_on(given, SET_SAVE_MODELS));
    release(work.pooled);
    return ok &&
           (out->fit_count > 0 ||
            fail(ctx, SNUG_BAD_INPUT, "no %s enough rows to learn from; %s", per_entity ? "entity has" : "window has",
                 per_entity ? "lower --min-history, give a later --test-start, or leave --per-entity off"
                            : "raise --train-days"));
}

void walk_free(walk *steps) {
    release(steps->by_time);
    release(steps->fold_of);
    release(steps->answers);
    release(steps->folds);
    release(steps->tasks);
}
