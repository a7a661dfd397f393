#include "jobs/summary.h"

#include "base/files.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { LINE_LETTERS = 72, MOST_CLASSES_SHOWN = 6, MOST_FEATURES_SHOWN = 5 };

void summary_line(buffer *out, const char *heading, const char *format, ...) {
    char line[2 * MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    text_make_printable(line);
    buffer_format(out, "%-11s%s\n", heading, line);
}

static bool is_regression(const json_t *result) {
    return text_equal(json_text_at(json_object_get(result, "target"), "task"), "regression");
}

phrase summary_of_target(const json_t *result) {
    const json_t *classes = json_object_get(json_object_get(result, "target"), "classes");
    size_t count = json_array_size(classes);
    if (count == 0)
        return format_phrase("regression");
    phrase text = format_phrase("%zu classes (", count);
    for (size_t i = 0; i < size_min(count, MOST_CLASSES_SHOWN); i++)
        text = format_phrase("%s%s%s", text.text, i ? ", " : "",
                             format_shortened(json_string_value(json_array_get(classes, i)), 20).text);
    return format_phrase("%s%s)", text.text, count > MOST_CLASSES_SHOWN ? ", ..." : "");
}

phrase summary_of_scored_rows(const json_t *result) {
    const json_t *validation = json_object_get(result, "validation");
    const char *method = json_text_at(validation, "method"), *group = json_text_at(validation, "group");
    phrase rows = format_count(json_size_at(validation, "rows"));
    if (text_equal(method, "none"))
        return format_phrase("the training rows, so it flatters the model");
    if (json_object_get(validation, "from"))
        rows = format_phrase(
            "the latest %s rows, from %s%s", rows.text, json_text_at(validation, "from"),
            text_equal(method, "folds") ? format_phrase(", in %zu folds", json_size_at(validation, "folds")).text : "");
    else if (text_equal(method, "folds"))
        rows =
            format_phrase("%s rows, each held out in one of %zu folds", rows.text, json_size_at(validation, "folds"));
    else
        rows = format_phrase(text_equal(method, "file") ? "the %s rows of --valid" : "%s held-out rows", rows.text);
    return format_phrase("%s%s%.60s%s", rows.text, *group ? ", in whole groups of " : "", group,
                         json_is_true(json_object_get(validation, "chose_stopping_point"))
                             ? ", which also chose the stopping point"
                             : ", which had no part in training");
}

phrase summary_of_column(const json_t *column) {
    size_t categories = json_size_at(column, "categories"), missing = json_size_at(column, "missing");
    phrase text = format_phrase("%s", json_text_at(column, "type"));
    if (json_object_get(column, "left_out"))
        return format_phrase("left out: %s", json_text_at(column, "left_out"));
    if (categories)
        text = format_phrase("%s, %s", text.text, format_counted(categories, "value").text);
    return missing ? format_phrase("%s, missing in %s", text.text, format_counted(missing, "training row").text) : text;
}

const char *summary_of_baseline(const json_t *result) {
    if (json_object_get(result, "history"))
        return "each entity's exponential average, span 10";
    return is_regression(result) ? "always the training mean" : "always the training rows' class shares";
}

/* The model's loss over a rival's, less 1. */
static double excess_over(const json_t *result, const char *rival, const char *loss) {
    double ours = json_number_at(json_object_get(result, "metrics"), loss),
           theirs = json_number_at(json_object_get(result, rival), loss);
    return ours == theirs ? 0 : ours / theirs - 1;
}

static phrase describe_excess(const char *loss, double excess) {
    if (excess == 0 || isinf(excess))
        return format_phrase("its %s is %s", loss, excess == 0 ? "the same" : "higher");
    return format_phrase("its %s is %.*f%% %s", loss, fabs(excess) < 0.001 ? 2 : 1, 100 * fabs(excess),
                         excess > 0 ? "higher" : "lower");
}

phrase summary_of_verdict(const json_t *result) {
    const bool amount = is_regression(result);
    const double first = excess_over(result, "baseline", amount ? "rmse" : "logloss"),
                 second = amount ? excess_over(result, "baseline", "mae") : first;
    if (isnan(first))
        return format_phrase("No tested row has a target yet, so there is no score.");
    if (!json_object_get(result, "history"))
        return format_phrase("%s", first >= 0 ? "The model does no better than the baseline." : "");
    const char *outcome = first < 0 && second < 0     ? "beats"
                          : first < 0 || second < 0   ? "partly loses to"
                          : first == 0 && second == 0 ? "does no better than"
                                                      : "loses to";
    if (!amount)
        return format_phrase("The model %s the baseline: %s.", outcome, describe_excess("log loss", first).text);
    const double last = excess_over(result, "last_value", "rmse");
    return format_phrase("The model %s the baseline: %s, and %s.%s", outcome, describe_excess("RMSE", first).text,
                         describe_excess("MAE", second).text,
                         last > first ? format_phrase(" The last value is the harder rival; against that, %s.",
                                                      describe_excess("RMSE", last).text)
                                            .text
                                      : "");
}

void summarise_data(buffer *out, const json_t *result) {
    const json_t *data = json_object_get(result, "data"), *goal = json_object_get(result, "target");
    summary_line(out, "data", "%s: %s", json_text_at(data, "name"),
                 format_counted(json_size_at(data, "rows"), "row").text);
    summary_line(out, "target", "%s: %s; %s", json_text_at(goal, "name"), summary_of_target(result).text,
                 json_text_at(goal, "reason"));
    const json_t *story = json_object_get(result, "history");
    if (!story)
        return;
    const char *entity = json_text_at(story, "entity"), *transform = json_text_at(story, "transform");
    if (!text_equal(transform, "none"))
        summary_line(out, "", "the model learns its %s: %s",
                     text_equal(transform, "diff")  ? "change"
                     : text_equal(transform, "log") ? "logarithm"
                                                    : "log return, in percent",
                     json_text_at(story, "transform_reason"));
    summary_line(out, "history", "%s from %s to %s%s%s", json_text_at(story, "time"), json_text_at(story, "first"),
                 json_text_at(story, "last"),
                 *entity
                     ? format_phrase(", for %s of ", format_counted(json_size_at(story, "entities"), "value").text).text
                     : "",
                 entity);
}

void summarise_reasons(buffer *out, const json_t *result) {
    const json_t *reasons = json_object_get(json_object_get(result, "plan"), "reasons");
    for (size_t i = 0; i < json_array_size(reasons); i++)
        summary_line(out, i ? "" : "plan", "%s", json_string_value(json_array_get(reasons, i)));
}

void summarise_columns(buffer *out, const json_t *result) {
    const json_t *columns = json_object_get(result, "columns");
    size_t longest = 0;
    for (size_t i = 0; i < json_array_size(columns); i++)
        longest = size_max(longest, strlen(json_text_at(json_array_get(columns, i), "name")));
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *column = json_array_get(columns, i);
        summary_line(out, i ? "" : "columns", "%-*s  %s", (int)size_min(longest, 32), json_text_at(column, "name"),
                     summary_of_column(column).text);
    }
}

void summarise_plan(buffer *out, const json_t *result) {
    summarise_data(out, result);
    summarise_columns(out, result);
    summary_line(out, "score on", "%s", summary_of_scored_rows(result).text);
    summarise_reasons(out, result);
}

/* A line that names the columns of one type, or with a NULL type those that have gaps. Returns whether there were any.
 */
static bool add_column_kind(buffer *out, const char *heading, const json_t *columns, const char *type,
                            const char *label) {
    phrase names = {{0}};
    size_t count = 0, shown = 0;
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *column = json_array_get(columns, i);
        const char *name = json_text_at(column, "name");
        if (json_object_get(column, "left_out") ||
            !(type ? text_equal(json_text_at(column, "type"), type) : json_size_at(column, "missing") > 0))
            continue;
        if (count++ == shown && (shown == 0 || strlen(names.text) + strlen(name) < LINE_LETTERS))
            names = format_phrase("%s%s%s", names.text, shown++ ? ", " : "", name);
    }
    if (count > 0)
        summary_line(out, heading, "%s (%zu): %s%s", label, count, names.text, shown < count ? ", ..." : "");
    return count > 0;
}

void summarise_features(buffer *out, const json_t *result) {
    static const char *const kinds[][2] = {
        {"number", "numbers"}, {"category", "categories"}, {"date", "dates"}, {NULL, "with gaps"}};
    const char *heading = "features";
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (add_column_kind(out, heading, json_object_get(result, "columns"), kinds[i][0], kinds[i][1]))
            heading = "";
}

void summarise_scores(buffer *out, const json_t *result) {
    const json_t *last = json_object_get(result, "last_value");
    json_t *metrics = json_object_get(result, "metrics"), *value;
    const char *name;
    summary_line(out, "", "%-11s%10s%12s%s  (%s%s)", "", "model", "baseline", last ? "  last value" : "",
                 last ? "the baseline is " : "", summary_of_baseline(result));
    json_object_foreach(metrics, name, value) {
        summary_line(out, "", "%-11s%10s%12s%*s", name, format_score(json_number_at(metrics, name)).text,
                     format_score(json_number_at(json_object_get(result, "baseline"), name)).text, last ? 12 : 0,
                     last ? format_score(json_number_at(last, name)).text : "");
    }
    if (summary_of_verdict(result).text[0])
        summary_line(out, "", "%s", summary_of_verdict(result).text);
}

void summarise_importance(buffer *out, const json_t *result) {
    phrase list = {{0}};
    size_t shown = 0;
    const char *name;
    json_t *share;
    json_object_foreach(json_object_get(result, "importance"), name, share) {
        if (shown < MOST_FEATURES_SHOWN && json_number_value(share) >= 0.005 && strlen(list.text) < LINE_LETTERS)
            list =
                format_phrase("%s%s%.60s %.0f%%", list.text, shown++ ? ", " : "", name, 100 * json_number_value(share));
    }
    if (shown > 0)
        summary_line(out, "most used", "%s", list.text);
}

void summarise_costs(buffer *out, const json_t *result) {
    const json_t *seconds = json_object_get(result, "seconds");
    const char *folder = json_text_at(result, "run");
    const json_t *choices = json_object_get(result, "plan");
    const bool on_gpu = json_object_get(result, "host_peak_bytes") != NULL;
    summary_line(
        out, "took", "%.2f s (%.2f to load, %.2f to fit), and %s%s at its peak, of %s planned",
        json_number_at(seconds, "total"), json_number_at(seconds, "load"), json_number_at(seconds, "fit"),
        format_bytes(json_size_at(result, "peak_bytes")).text, on_gpu ? " of the GPU" : "",
        format_bytes(json_size_at(choices, !on_gpu && json_object_get(choices, "host_bytes") ? "host_bytes" : "bytes"))
            .text);
    summary_line(out, "saved", "%s, with its report in %s", folder, path_join(folder, "report.html").text);
}

void summarise_training(buffer *out, const json_t *result) {
    const json_t *validation = json_object_get(result, "validation");
    summarise_data(out, result);
    summarise_features(out, result);
    summarise_reasons(out, result);
    summary_line(out, "model", "%s%s%s",
                 format_counted(json_size_at(result, "rounds"), json_text_at(result, "round_name")).text,
                 json_is_true(json_object_get(validation, "chose_stopping_point")) ? ", found by early stopping" : "",
                 json_is_true(json_object_get(validation, "refit")) ? "; refitted on all rows after scoring" : "");
    summarise_importance(out, result);
    summary_line(out, "score", "on %s", summary_of_scored_rows(result).text);
    summarise_scores(out, result);

    summarise_costs(out, result);
}
