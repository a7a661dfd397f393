/* A training's report.html. */
#include "base/memory.h"
#include "jobs/summary.h"
#include "jobs/training.h"
#include "model/metrics.h"
#include "report/html.h"

#include <math.h>

enum { MOST_DOTS = 2000, MOST_BARS = 14, MOST_CLASSES_SHOWN = 20 };

static void add_scores(buffer *page, const json_t *result) {
    static const char *const headings[] = {"", "model", "baseline"};
    phrase rows = summary_of_scored_rows(result);
    html_begin_section(page, "Score", format_phrase("On %s.", rows.text).text, false);
    html_begin_table(page, headings, COUNT_OF(headings));
    json_t *metrics = json_object_get(result, "metrics"), *value;
    const char *name;
    json_object_foreach(metrics, name, value) {
        phrase model = format_score(json_number_at(metrics, name));
        phrase naive = format_score(json_number_at(json_object_get(result, "baseline"), name));
        html_row(page, (const char *[]){name, model.text, naive.text}, COUNT_OF(headings));
    }
    html_end_table(page);
    html_element(page, "p style=\"margin-top:12px\"",
                 format_phrase("The baseline is %s.%s", summary_of_baseline(result),
                               summary_loses_to_baseline(result) ? " The model does no better." : "")
                     .text);
    html_end_section(page);
}

static void add_plan(buffer *page, const json_t *result) {
    const json_t *reasons = json_object_get(json_object_get(result, "plan"), "reasons"),
                 *seconds = json_object_get(result, "seconds");
    html_begin_section(page, "Plan",
                       format_phrase("Loading took %.2f s and fitting %.2f s, with %s of memory at the peak.",
                                     json_number_at(seconds, "load"), json_number_at(seconds, "fit"),
                                     format_bytes(json_size_at(result, "peak_bytes")).text)
                           .text,
                       false);
    buffer_add_text(page, "<ul>");
    for (size_t i = 0; i < json_array_size(reasons); i++)
        html_element(page, "li", json_string_value(json_array_get(reasons, i)));
    buffer_add_text(page, "</ul>");
    html_end_section(page);
}

static void add_learning_curve(buffer *page, const training *work, const char *noun) {
    const fit_history *history = &work->history;
    series lines[] = {{"training rows", history->train.points, history->train.count},
                      {"held-out rows", history->valid.points, history->valid.count}};
    bool stopped = work->task.timing.patience > 0;
    phrase note =
        stopped ? format_phrase("The dashed line is the best %s, %s.", noun, format_count(history->rounds_kept).text)
                : format_phrase("All %s were kept.", format_counted(history->rounds_kept, noun).text);
    html_begin_section(page, work->task.fold_count > 1 ? "Learning curve of the first fold" : "Learning curve",
                       note.text, false);
    chart_plot(page, &(plot){noun,
                             history->best.metric,
                             lines,
                             history->valid.count ? 2 : 1,
                             false,
                             {stopped ? (double)history->rounds_kept : NAN, NAN}});
    html_end_section(page);
}

static void add_importance(buffer *page, const json_t *result) {
    bar bars[MOST_BARS];
    size_t count = 0;
    const char *name;
    json_t *share;
    json_object_foreach(json_object_get(result, "importance"), name, share) {
        if (count < MOST_BARS)
            bars[count++] = (bar){name, json_number_value(share)};
    }
    html_begin_section(page, "Feature importance", "Each feature's share of the gain from all splits.", false);
    chart_bars(page, bars, count);
    html_end_section(page);
}

static void add_residuals(buffer *page, const scored_rows *scored) {
    size_t rows = scored->truth.shape.rows, count = size_min(rows, MOST_DOTS);
    point *dots = allocate(page->ctx, count, sizeof *dots);
    if (!dots)
        return;
    for (size_t i = 0; i < count; i++) {
        size_t row = i * rows / count;
        dots[i] = (point){scored->predictions[row], (double)scored->truth.labels[row] - scored->predictions[row]};
    }
    phrase note = count < rows ? format_phrase("%s of the scored rows, evenly spaced.", format_count(count).text)
                               : format_phrase("Every scored row.");
    html_begin_section(page, "Residuals", note.text, false);
    chart_plot(page,
               &(plot){"prediction", "actual \u2212 prediction", &(series){NULL, dots, count}, 1, true, {NAN, 0}});
    html_end_section(page);
    release(dots);
}

static void add_confusion(buffer *page, const scored_rows *scored, const text_list *classes) {
    size_t shown = size_min(classes->count, MOST_CLASSES_SHOWN), width = output_width(&scored->truth.shape);
    size_t counts[MOST_CLASSES_SHOWN * MOST_CLASSES_SHOWN] = {0};
    const char *names[MOST_CLASSES_SHOWN];
    for (size_t i = 0; i < shown; i++)
        names[i] = i + 1 == shown && shown < classes->count ? "(the others)" : classes->items[i];
    for (size_t row = 0; row < scored->truth.shape.rows; row++) {
        size_t predicted = likeliest_class(scored->predictions + row * width, classes->count);
        counts[size_min((size_t)scored->truth.labels[row], shown - 1) * shown + size_min(predicted, shown - 1)]++;
    }
    html_begin_section(page, "Confusion matrix", "Scored rows, by their class and the model's likeliest.", shown > 6);
    chart_confusion(page, names, counts, shown);
    html_end_section(page);
}

static void add_columns(buffer *page, const json_t *result) {
    static const char *const headings[] = {"column", "read as"};
    const json_t *columns = json_object_get(result, "columns");
    html_begin_section(page, "Columns", NULL, false);
    html_begin_table(page, headings, COUNT_OF(headings));
    for (size_t i = 0; i < json_array_size(columns); i++) {
        phrase reading = summary_of_column(json_array_get(columns, i));
        html_row(page, (const char *[]){json_text_at(json_array_get(columns, i), "name"), reading.text},
                 COUNT_OF(headings));
    }
    html_end_table(page);
    html_end_section(page);
}

bool training_report(session *now, const training *work, buffer *page) {
    const problem *task = &work->task;
    const char *noun = json_text_at(now->result, "round_name");
    buffer subtitle = {.ctx = now->ctx};
    buffer_format(&subtitle, "%s \u00b7 %s \u00b7 %s \u00b7 %s of --model %s \u00b7 snug %s", task->data.name,
                  format_counted(task->data.rows, "row").text, summary_of_target(now->result).text,
                  format_counted(work->rounds, noun).text, setting_text(&now->given, SET_MODEL), snug_version());
    html_begin(page, format_phrase("Predicting %s", task->goal.name).text, buffer_text(&subtitle));
    buffer_free(&subtitle);
    add_scores(page, now->result);
    add_plan(page, now->result);
    add_learning_curve(page, work, noun);
    if (work->engine->importance)
        add_importance(page, now->result);
    if (task->goal.classes.count)
        add_confusion(page, &work->scored, &task->goal.classes);
    else
        add_residuals(page, &work->scored);
    add_columns(page, now->result);
    html_end(page);
    return succeeded(now->ctx);
}
