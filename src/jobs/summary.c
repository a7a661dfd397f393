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

static phrase list_names(const json_t *names) {
    phrase list = {{0}};
    for (size_t i = 0; i < json_array_size(names); i++) {
        if (strlen(list.text) > LINE_LETTERS)
            return format_phrase("%s, ...", list.text);
        list = format_phrase("%s%s%.60s", list.text, i ? ", " : "", json_string_value(json_array_get(names, i)));
    }
    return list;
}

static void summarise_samples(buffer *out, const json_t *result) {
    const json_t *window = json_object_get(result, "window"), *images = json_object_get(result, "images");
    const json_t *columns = json_object_get(window, "columns"), *drifting = json_object_get(window, "drifting");
    if (window)
        summary_line(out, "window", "%s of %s: %s", format_counted(json_size_at(window, "rows"), "earlier row").text,
                     format_counted(json_array_size(columns), "column").text, list_names(columns).text);
    if (json_array_size(drifting) > 0)
        summary_line(out, "", "measured from their latest value, as they drift: %s", list_names(drifting).text);
    if (images)
        summary_line(out, "images", "%s in %s, as %zu by %zu RGB",
                     format_counted(json_size_at(images, "files"), "file").text, json_text_at(images, "column"),
                     json_size_at(images, "size"), json_size_at(images, "size"));
}

void summarise_columns(buffer *out, const json_t *result) {
    const json_t *columns = json_object_get(result, "columns");
    size_t longest = 0;
    summarise_samples(out, result);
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
    summarise_samples(out, result);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (add_column_kind(out, heading, json_object_get(result, "columns"), kinds[i][0], kinds[i][1]))
            heading = "";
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
    const phrase planned =
        format_bytes(json_size_at(choices, !on_gpu && json_object_get(choices, "host_bytes") ? "host_bytes" : "bytes"));
    const bool is_study = json_object_get(result, "metric") != NULL; /* whose tasks each have a plan of their own */
    summary_line(out, "took", "%.2f s (%.2f to load, %.2f to fit), and %s%s at its peak%s",
                 json_number_at(seconds, "total"), json_number_at(seconds, "load"), json_number_at(seconds, "fit"),
                 format_bytes(json_size_at(result, "peak_bytes")).text, on_gpu ? " of the GPU" : "",
                 is_study ? "" : format_phrase(", of %s planned", planned.text).text);
    summary_line(out, "saved", "%s, with its report in %s", folder, path_join(folder, "report.html").text);
}

void summarise_model(buffer *out, const json_t *result) {
    const json_t *validation = json_object_get(result, "validation");
    summary_line(out, "model", "%s%s%s",
                 format_counted(json_size_at(result, "rounds"), json_text_at(result, "round_name")).text,
                 json_is_true(json_object_get(validation, "chose_stopping_point")) ? ", found by early stopping" : "",
                 json_is_true(json_object_get(validation, "refit")) ? "; refitted on all rows after scoring" : "");
    summarise_importance(out, result);
    summary_line(out, "score", "on %s", summary_of_scored_rows(result).text);
    summarise_scores(out, result);
}

void summarise_training(buffer *out, const json_t *result) {
    summarise_data(out, result);
    summarise_features(out, result);
    summarise_reasons(out, result);
    summarise_model(out, result);
    summarise_costs(out, result);
}
