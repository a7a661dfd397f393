/* Scores by fold or by entity, in a report. */
#include "base/memory.h"
#include "jobs/report_parts.h"
#include "report/html.h"

enum { MOST_LEADING = 4 };

static double score_at(const json_t *scores, const char *side, const char *metric) {
    return json_number_at(json_object_get(scores, side), metric);
}

const char *harder_rival(const json_t *result) {
    return score_at(result, "last_value", "rmse") < score_at(result, "baseline", "rmse") ? "last_value" : "baseline";
}

const char *rival_name(const char *rival) {
    return text_equal(rival, "baseline") ? rival : "last value";
}

/* Any forecast of a target that drifts correlates with it almost perfectly. */
const char *const *shown_metrics(const json_t *result) {
    static const char *const names[][SHOWN_METRICS] = {
        {"rmse", "mae", "correlation"}, {"rmse", "mae", "direction"}, {"logloss", "accuracy", "auc"}};
    return names[!json_object_get(result, "last_value") ? 2 : text_equal(harder_rival(result), "last_value")];
}

void report_score_table(buffer *page, const json_t *result, const json_t *groups, const char *const *keys,
                        const char *const *headings, size_t count) {
    const char *const *metrics = shown_metrics(result), *rival = harder_rival(result),
                      *cells[MOST_LEADING + 2 * SHOWN_METRICS];
    phrase texts[COUNT_OF(cells)];
    const size_t width = count + 2 * (size_t)SHOWN_METRICS;
    for (size_t i = 0; i < width; i++) {
        texts[i] = i < count ? format_phrase("%s", headings[i])
                             : format_phrase("%s: %s", metrics[(i - count) / 2],
                                             (i - count) % 2 ? rival_name(rival) : "model");
        cells[i] = texts[i].text;
    }
    html_begin_table(page, cells, width);
    for (size_t row = 0; row < size_min(json_array_size(groups), MOST_TABLE_ROWS); row++) {
        const json_t *scores = json_array_get(groups, row);
        for (size_t i = 0; i < width; i++)
            texts[i] =
                i == 0 ? format_shortened(json_text_at(scores, keys[0]), 40)
                : i < count
                    ? format_count(json_size_at(scores, keys[i]))
                    : format_score(score_at(scores, (i - count) % 2 ? rival : "metrics", metrics[(i - count) / 2]));
        html_row(page, cells, width);
    }
    html_end_table(page);
}

static void add_entity_chart(buffer *page, const json_t *result, const json_t *entity_scores) {
    const char *metric = shown_metrics(result)[0], *rival = harder_rival(result);
    const size_t entities = json_array_size(entity_scores), count = size_min(entities, MOST_TABLE_ROWS);
    point *points = allocate(page->ctx, count, sizeof *points);
    if (!points)
        return;
    for (size_t i = 0; i < count; i++) {
        const json_t *scores = json_array_get(entity_scores, i * entities / count);
        points[i] = (point){score_at(scores, rival, metric), score_at(scores, "metrics", metric)};
    }
    html_begin_section(
        page, format_phrase("Each entity's %s", metric).text,
        format_phrase("The model beats the %s below the line, and loses above it.", rival_name(rival)).text, false);
    chart_plot(page, &(plot){rival_name(rival), "model", &(series){NULL, points, count}, 1, true, {NAN, NAN}, true});
    html_end_section(page);
    release(points);
}

void report_entities(buffer *page, const json_t *result, const json_t *entity_scores) {
    if (json_array_size(entity_scores) > 1)
        add_entity_chart(page, result, entity_scores);
    html_begin_section(page, "By entity",
                       json_array_size(entity_scores) > MOST_TABLE_ROWS ? "The first ones; " ENTITIES_FILE
                                                                          " has them all."
                                                                        : "Also in " ENTITIES_FILE ".",
                       true);
    report_score_table(page, result, entity_scores, (const char *[]){"entity", "scored_rows"},
                       (const char *[]){json_text_at(json_object_get(result, "history"), "entity"), "scored rows"}, 2);
    html_end_section(page);
}
