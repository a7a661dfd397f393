#include "jobs/report_parts.h"

#include "base/memory.h"
#include "jobs/summary.h"
#include "model/metrics.h"
#include "report/html.h"

enum { MOST_DOTS = 2000, MOST_BARS = 14, MOST_CLASSES_SHOWN = 20 };

void report_scores(buffer *page, const json_t *result, const char *rows) {
    const char *headings[2 + COUNT_OF(rivals)] = {"", "model"}, *keys[COUNT_OF(headings)] = {"", "metrics"}, *name;
    size_t width = 2;
    for (size_t i = 0; i < COUNT_OF(rivals); i++) {
        headings[width] = rivals[i].heading;
        keys[width] = rivals[i].key;
        width += json_object_get(result, rivals[i].key) != NULL;
    }
    html_begin_section(page, "Score", format_phrase("On %s.", rows).text, false);
    html_begin_table(page, headings, width);
    json_t *value;
    json_object_foreach(json_object_get(result, "metrics"), name, value) {
        phrase texts[COUNT_OF(headings)];
        const char *cells[COUNT_OF(headings)] = {name};
        for (size_t i = 1; i < width; i++) {
            texts[i] = format_score(json_number_at(json_object_get(result, keys[i]), name));
            cells[i] = texts[i].text;
        }
        html_row(page, cells, width);
    }
    html_end_table(page);
    html_element(page, "p style=\"margin-top:12px\"",
                 format_phrase("The baseline is %s.", summary_of_baseline(result)).text);
    html_element(page, "strong", summary_of_verdict(result).text);
    if (json_object_get(result, "columns_alone"))
        html_element(page, "strong", summary_of_images(result).text);
    html_end_section(page);
}

void report_plan(buffer *page, const json_t *result) {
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

void report_importance(buffer *page, const json_t *result) {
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

void report_errors(buffer *page, const scored_rows *scored, const text_list *classes) {
    if (classes->count)
        add_confusion(page, scored, classes);
    else
        add_residuals(page, scored);
}

void report_columns(buffer *page, const json_t *result) {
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
