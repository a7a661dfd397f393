/* A backtest in words. */
#include "jobs/summary.h"
#include "jobs/backtest/backtest.h"

#include <string.h>

phrase summary_of_walk(const json_t *result) {
    const json_t *steps = json_object_get(result, "walk");
    double step = json_number_at(steps, "recalibrate_days"), window = json_number_at(steps, "train_days");
    return format_phrase("%s to %s in %s; %s, %s on %s", json_text_at(steps, "test_start"),
                         json_text_at(steps, "test_end"), format_counted(json_size_at(steps, "folds"), "fold").text,
                         json_is_true(json_object_get(steps, "per_entity")) ? "a model for each entity"
                                                                            : "one pooled model",
                         isnan(step) ? "fitted once"
                         : step == 1 ? "refitted every day"
                                     : format_phrase("refitted every %g days", step).text,
                         isnan(window) ? "all earlier rows" : format_phrase("the last %g days", window).text);
}

phrase summary_of_short_histories(const json_t *result) {
    const json_t *steps = json_object_get(result, "walk");
    size_t entities = json_size_at(steps, "short_entities"), rows = json_size_at(steps, "short_rows");
    bool pooled = text_equal(json_text_at(steps, "fallback"), "pooled");
    size_t others =
        json_size_at(result, "baseline_rows") - size_min(json_size_at(result, "baseline_rows"), pooled ? 0 : rows);
    phrase text = {{0}};
    if (entities > 0)
        text = format_phrase("%s %s had under %s to learn from, and the %s predicted %s. ", format_count(entities).text,
                             entities == 1 ? "entity" : "entities",
                             format_counted(json_size_at(steps, "min_history"), "row").text,
                             pooled ? "pooled model" : "baseline", format_counted(rows, "such row").text);
    if (others > 0)
        text = format_phrase("%sThe baseline stood in for %s that no model could predict. ", text.text,
                             format_counted(others, "row").text);
    text.text[strlen(text.text) - (text.text[0] != '\0')] = '\0';
    return text;
}

static void add_walk(buffer *out, const json_t *result) {
    summary_line(out, "walk", "%s", summary_of_walk(result).text);
    if (summary_of_short_histories(result).text[0])
        summary_line(out, "", "%s", summary_of_short_histories(result).text);
    summarise_reasons(out, result);
}

void summarise_walk(buffer *out, const json_t *result) {
    summarise_data(out, result);
    summarise_columns(out, result);
    add_walk(out, result);
}

void summarise_backtest(buffer *out, const json_t *result) {

    const size_t saved = json_size_at(result, "saved_models");
    summarise_data(out, result);
    summarise_features(out, result);
    add_walk(out, result);
    summary_line(out, "models", "%s of %s%s%s", format_counted(json_size_at(result, "fits"), "fit").text,
                 format_counted(json_size_at(result, "rounds"), json_text_at(result, "round_name")).text,
                 json_is_true(json_object_get(json_object_get(result, "walk"), "stops_early"))
                     ? " on average, found on each fit's latest rows"
                     : "",
                 saved ? format_phrase("; then %s on all rows, saved for `snug predict`", format_count(saved).text).text
                       : "");
    summarise_importance(out, result);
    summary_line(out, "score", "on %s, each later than all that its model learnt from",
                 format_counted(json_size_at(result, "scored_rows"), "row").text);
    summarise_scores(out, result);

    summarise_costs(out, result);
}
