#include "present/evaluated.h"

#include "present/prediction.h"
#include "present/result_json.h"
#include "present/sections.h"
#include "present/steps.h"
#include "present/summary.h"
#include "present/verdict.h"

enum { MOST_DRIFTS_NAMED = 10 };

static const char NO_PROFILE[] =
    "the run is from before snug kept its training rows' profile; train it again to see drift";

/* The run's own threshold, scored on these rows. */
typedef struct threshold_scores {
    double value; /* NaN if it has none */
    double precision, recall, f1;
} threshold_scores;

static threshold_scores score_threshold(const evaluated_run *evaluated) {
    const scored_rows *scored = &evaluated->assessment->scored;
    const double value = json_number_at(json_object_get(evaluated->pipeline->description, "threshold"), "value");
    if (isnan(value) || !task_is_binary(evaluated->pipeline->task))
        return (threshold_scores){.value = NAN};
    const metric_input input = scored_rows_input(scored, NULL, scored->predictions);
    const point found = recall_and_precision(&input, value);
    return (threshold_scores){.value = value,
                              .precision = found.y,
                              .recall = found.x,
                              .f1 = found.x == 0 ? 0 : 2 * found.x * found.y / (found.x + found.y)};
}

static phrase describe_run_threshold(threshold_scores scores) {
    const metric *f1 = metric_named("f1");
    return format_phrase("the run's own, %s, gives F1 %s (precision %s, recall %s)", format_score(scores.value).text,
                         format_metric(f1, scores.f1).text, format_metric(f1, scores.precision).text,
                         format_metric(f1, scores.recall).text);
}

/* Empty if the run has no such score. */
static phrase describe_training_score(const evaluated_run *evaluated) {
    const json_t *description = evaluated->pipeline->description, *data = json_object_get(description, "data");
    const data_summary *scored = &evaluated->result->data;
    const metric *loss = main_metric(evaluated->result);
    const double score = json_number_at(json_object_get(description, "metrics"), loss->name);
    const bool looks_same =
        text_equal(json_text_at(data, "name"), scored->name) && json_size_at(data, "rows") == scored->rows;
    if (isnan(score))
        return (phrase){{0}};
    return format_phrase("When it was trained, its %s was %s.%s", loss->title, format_metric(loss, score).text,
                         looks_same ? " If this is the table that it learnt from, the scores here are optimistic."
                                    : "");
}

static phrase describe_drift(const assessment *assessment) {
    if (assessment->lacks_profile)
        return format_phrase("unknown: %s", NO_PROFILE);
    const phrase unchecked =
        format_phrase("; the run has no profile of %s more", format_count(assessment->unchecked_count).text);
    return format_phrase("%s of %s %s drifted from the training rows%s",
                         assessment->drifted_count ? format_count(assessment->drifted_count).text : "none",
                         format_counted(assessment->drift_count, "column").text,
                         assessment->drifted_count > 1 ? "have" : "has",
                         assessment->unchecked_count ? unchecked.text : "");
}

static void json_add_drift(context *ctx, const assessment *assessment, json_t *object) {
    json_t *names = assessment->lacks_profile ? json_null() : json_array();
    json_t *drifts = assessment->lacks_profile ? json_null() : json_array();
    for (size_t i = 0; i < assessment->drift_count; i++) {
        const column_drift *each = &assessment->drifts[i];
        if (each->has_drifted)
            json_push(ctx, names, json_string(each->name));
        json_push(ctx, drifts,
                  json_pack("{ss so sb ss}", "column", each->name, "psi", json_from_number(each->psi), "drifted",
                            each->has_drifted, "change", each->change.text));
    }
    json_put(ctx, object, "drifted", names);
    json_put(ctx, object, "drift", drifts);
}

static void add_json(context *ctx, const evaluated_run *evaluated, json_t *object) {
    const threshold_scores threshold = score_threshold(evaluated);
    json_put(ctx, object, "run", json_from_text(evaluated->run));
    json_put(ctx, object, "report", json_from_text(evaluated->report_path));
    json_put(ctx, object, "rows", json_from_size(evaluated->result->data.rows));
    json_put(ctx, object, "target", target_to_json(ctx, &evaluated->pipeline->target));
    json_add_scores(ctx, evaluated->result, object);
    json_add_verdict(ctx, evaluated->result, object);
    json_lists lists = {0};
    json_lists_add_steps(evaluated->result, &lists);
    json_put_lists(ctx, object, &lists);
    if (!isnan(threshold.value))
        json_put(ctx, object, "threshold",
                 json_pack("{sf so so so}", "value", threshold.value, "f1", json_from_number(threshold.f1), "precision",
                           json_from_number(threshold.precision), "recall", json_from_number(threshold.recall)));
    json_add_drift(ctx, evaluated->assessment, object);
    json_add_notes(ctx, evaluated->pipeline, evaluated->notes, object);
}

static void summarise_drift(buffer *out, const assessment *assessment) {
    summary_line(out, "drift", "%s", describe_drift(assessment).text);
    for (size_t i = 0; i < size_min(assessment->drifted_count, MOST_DRIFTS_NAMED); i++) {
        const column_drift *each = &assessment->drifts[i];
        summary_line(out, "", "%s (PSI %.2f): %s", format_shortened(each->name, 40).text, each->psi, each->change.text);
    }
    if (assessment->drifted_count > MOST_DRIFTS_NAMED)
        summary_line(out, "", "--json and --report have the rest");
}

bool present_evaluated(context *ctx, const evaluated_run *evaluated, presentation out) {
    const job_result *result = evaluated->result;
    const threshold_scores threshold = score_threshold(evaluated);
    const phrase trained = describe_training_score(evaluated);
    if (evaluated->assessment->lacks_profile)
        notice(ctx, "%s", NO_PROFILE);
    add_json(ctx, evaluated, out.json);
    summary_line(out.summary, "data", "%s: %s", result->data.name, format_counted(result->data.rows, "row").text);
    summary_line(out.summary, "target", "%s: %s", result->data.target->name, describe_task(result).text);
    summarise_scores(out.summary, result);
    if (trained.text[0])
        summary_line(out.summary, "", "%s", trained.text);
    if (!isnan(threshold.value))
        summary_line(out.summary, "threshold", "%s", describe_run_threshold(threshold).text);
    summarise_drift(out.summary, evaluated->assessment);
    if (evaluated->report_path)
        summary_line(out.summary, "report", "%s", evaluated->report_path);
    return succeeded(ctx);
}

static void section_drift(buffer *page, const assessment *assessment) {
    static const char *const headings[] = {"column", "PSI", "drifted", "largest change"};
    html_begin_section(page, "Drift", NULL, true);
    phrase finding = describe_drift(assessment);
    finding.text[0] = (char)(is_digit(finding.text[0]) ? finding.text[0] : finding.text[0] - 'a' + 'A');
    html_element(page, "p", format_phrase("%s.", finding.text).text);
    if (assessment->drift_count > 0) {
        html_element(page, "p",
                     "A column has drifted if its population stability index is at least 0.1, and is more than chance "
                     "would give. A range holds the middle 90% of the values.");
        html_begin_table(page, headings, COUNT_OF(headings));
    }
    for (size_t i = 0; i < size_min(assessment->drift_count, MOST_TABLE_ROWS); i++) {
        const column_drift *each = &assessment->drifts[i];
        const phrase psi = format_phrase("%.3f", each->psi);
        html_row(page, (const char *[]){each->name, psi.text, each->has_drifted ? "yes" : "no", each->change.text},
                 COUNT_OF(headings));
    }
    if (assessment->drift_count > 0)
        html_end_table(page);
    html_end_section(page);
}

bool evaluated_report_write(buffer *page, const evaluated_run *evaluated) {
    const job_result *result = evaluated->result;
    const threshold_scores threshold = score_threshold(evaluated);
    buffer subtitle = {.ctx = page->ctx};
    buffer_format(&subtitle, "%s on %s" DOT "%s" DOT "snug %s. %s", evaluated->pipeline->name, result->data.name,
                  describe_task(result).text, snug_version(), describe_training_score(evaluated).text);
    if (!isnan(threshold.value))
        buffer_format(&subtitle, " As a threshold, %s.", describe_run_threshold(threshold).text);
    html_begin(page, format_phrase("Evaluating predictions of %s", result->data.target->name).text,
               buffer_text(&subtitle));
    buffer_free(&subtitle);
    report_add_sections(page, result);
    section_drift(page, evaluated->assessment);
    html_end(page);
    return succeeded(page->ctx);
}
