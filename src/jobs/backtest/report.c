/* A backtest's report.html. */
#include "base/memory.h"
#include "jobs/backtest/backtest.h"
#include "jobs/report_parts.h"
#include "jobs/summary.h"
#include "report/html.h"
#include "table/cell.h"

enum { MOST_TABLE_ROWS = 2000, MOST_LEADING = 4, SHOWN_METRICS = 3 };

static const char *const *shown_metrics(const backtest *work) {
    static const char *const names[2][SHOWN_METRICS] = {{"mae", "rmse", "correlation"}, {"logloss", "accuracy", "auc"}};
    return names[work->task.goal.classes.count > 0];
}

static double score_at(const json_t *scores, bool baseline, const char *metric) {
    return json_number_at(json_object_get(scores, baseline ? "baseline" : "metrics"), metric);
}

/* A row for each of `groups`: the values of `keys`, under `headings`, and then each metric beside the baseline's. */
static void add_table(buffer *page, const backtest *work, const json_t *groups, const char *const *keys,
                      const char *const *headings, size_t count) {
    const char *const *metrics = shown_metrics(work), *cells[MOST_LEADING + 2 * SHOWN_METRICS];
    phrase texts[COUNT_OF(cells)];
    const size_t width = count + 2 * (size_t)SHOWN_METRICS;
    for (size_t i = 0; i < width; i++)
        cells[i] = i < count ? headings[i] : (i - count) % 2 ? "baseline" : metrics[(i - count) / 2];
    html_begin_table(page, cells, width);
    for (size_t row = 0; row < size_min(json_array_size(groups), MOST_TABLE_ROWS); row++) {
        const json_t *scores = json_array_get(groups, row);
        for (size_t i = 0; i < width; i++) {
            texts[i] = i == 0      ? format_shortened(json_text_at(scores, keys[0]), 40)
                       : i < count ? format_count(json_size_at(scores, keys[i]))
                                   : format_score(score_at(scores, (i - count) % 2, metrics[(i - count) / 2]));
            cells[i] = texts[i].text;
        }
        html_row(page, cells, width);
    }
    html_end_table(page);
}

static void add_fold_chart(buffer *page, const backtest *work, const char *metric) {
    const json_t *folds = json_object_get(work->now->result, "folds");
    const column *time = work->task.story.line.time;
    const size_t count = json_array_size(folds);
    point *points = allocate(page->ctx, 2 * count, sizeof *points);
    if (!points)
        return;
    for (size_t i = 0; i < 2 * count; i++)
        points[i] = (point){work->steps.folds[i % count].cut_time,
                            score_at(json_array_get(folds, i % count), i >= count, metric)};
    series lines[] = {{"model", points, count}, {"baseline", points + count, count}};
    html_begin_section(page, format_phrase("Each fold's %s", metric).text, NULL, false);
    chart_plot(page, &(plot){time->name,
                             metric,
                             lines,
                             2,
                             false,
                             {NAN, NAN},
                             .spell_x = time->type == COLUMN_DATE ? date_format : NULL});
    html_end_section(page);
    release(points);
}

static void add_entity_chart(buffer *page, const backtest *work) {
    const json_t *counts = json_object_get(work->now->result, "entities");
    const char *metric = work->task.goal.classes.count ? "logloss" : "rmse";
    const size_t entities = json_array_size(work->entity_scores), count = size_min(entities, MOST_TABLE_ROWS);
    point *points = allocate(page->ctx, count, sizeof *points);
    if (!points)
        return;
    for (size_t i = 0; i < count; i++) {
        const json_t *scores = json_array_get(work->entity_scores, i * entities / count);
        points[i] = (point){score_at(scores, true, metric), score_at(scores, false, metric)};
    }
    html_begin_section(page, format_phrase("Each entity's %s", metric).text,
                       format_phrase("The model beats the baseline below the line (%s), and loses above it (%s).",
                                     format_count(json_size_at(counts, "won")).text,
                                     format_count(json_size_at(counts, "lost")).text)
                           .text,
                       false);
    chart_plot(page, &(plot){"baseline", "model", &(series){NULL, points, count}, 1, true, {NAN, NAN}, true});
    html_end_section(page);
    release(points);
}

static void add_tables(buffer *page, const backtest *work) {
    const json_t *result = work->now->result, *folds = json_object_get(result, "folds");
    phrase note = summary_of_short_histories(result);
    if (json_array_size(folds) > MOST_TABLE_ROWS)
        note = format_phrase("The first %s; run.json has them all. %s", format_count(MOST_TABLE_ROWS).text, note.text);
    html_begin_section(page, "By fold", note.text, true);
    add_table(page, work, folds, (const char *[]){"start", "train_rows", "fits", "scored_rows"},
              (const char *[]){"cut-off", "training rows", "fits", "scored rows"}, 4);
    html_end_section(page);
    if (!work->task.story.line.entity)
        return;
    html_begin_section(page, "By entity",
                       json_array_size(work->entity_scores) > MOST_TABLE_ROWS ? "The first ones; " ENTITIES_FILE
                                                                                " has them all."
                                                                              : "Also in " ENTITIES_FILE ".",
                       true);
    add_table(page, work, work->entity_scores, (const char *[]){"entity", "scored_rows"},
              (const char *[]){work->task.story.line.entity->name, "scored rows"}, 2);
    html_end_section(page);
}

bool backtest_report(const backtest *work, buffer *page) {
    const problem *task = &work->task;
    const json_t *result = work->now->result;
    buffer subtitle = {.ctx = page->ctx};
    buffer_format(&subtitle, "%s \u00b7 %s \u00b7 %s of --model %s \u00b7 snug %s", task->data.name,
                  summary_of_walk(result).text, format_counted(work->fits, "fit").text,
                  setting_text(&work->now->given, SET_MODEL), snug_version());
    html_begin(page, format_phrase("Backtest of %s", task->goal.name).text, buffer_text(&subtitle));
    buffer_free(&subtitle);
    report_scores(page, result,
                  format_phrase("%s, each later than all that its model learnt from",
                                format_counted(json_size_at(result, "scored_rows"), "row").text)
                      .text);
    report_plan(page, result);
    for (size_t i = 0; i < SHOWN_METRICS; i++)
        add_fold_chart(page, work, shown_metrics(work)[i]);
    if (json_array_size(work->entity_scores) > 1)
        add_entity_chart(page, work);
    add_tables(page, work);
    if (work->engine->importance)
        report_importance(page, result);
    scored_rows scored;
    if (backtest_scored_rows(work, work->steps.by_time, tested_rows(&work->steps), &scored))
        report_errors(page, &scored, &task->goal.classes);
    scored_rows_free(&scored);
    report_columns(page, result);
    html_end(page);
    return succeeded(page->ctx);
}
