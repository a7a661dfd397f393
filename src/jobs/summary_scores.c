/* Scores in words. */
#include "jobs/summary.h"

#include <math.h>

const rival_column rivals[3] = {
    {"columns_alone", "columns alone"}, {"baseline", "baseline"}, {"last_value", "last value"}};

static bool is_regression(const json_t *result) {
    return text_equal(json_text_at(json_object_get(result, "target"), "task"), "regression");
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

phrase summary_of_images(const json_t *result) {
    const bool amount = is_regression(result);
    const double excess = excess_over(result, "columns_alone", amount ? "rmse" : "logloss");
    return format_phrase("The images %s: against the same net on the columns alone, %s.",
                         excess < 0 ? "help" : "do not help",
                         describe_excess(amount ? "RMSE" : "log loss", excess).text);
}

static phrase score_at(const json_t *scores, const char *side, const char *name) {
    return format_score(json_number_at(json_object_get(scores, side), name));
}

static void summarise_entities(buffer *out, const json_t *result) {
    const json_t *entities = json_object_get(result, "entities"), *each = json_object_get(entities, "each");
    const bool amount = is_regression(result);
    const char *loss = amount ? "rmse" : "logloss";
    if (json_size_at(entities, "scored") < 2)
        return;
    summary_line(out, "entities", "Of %s entities, it beats the baseline on %s and loses on %s.",
                 format_count(json_size_at(entities, "scored")).text, format_count(json_size_at(entities, "won")).text,
                 format_count(json_size_at(entities, "lost")).text);
    if (each)
        summary_line(out, "", "%-11s%10s%12s%s", loss, "model", "baseline", amount ? "  last value   direction" : "");
    for (size_t i = 0; i < json_array_size(each); i++) {
        const json_t *scores = json_array_get(each, i);
        summary_line(out, "", "%-11s%10s%12s%s", format_shortened(json_text_at(scores, "entity"), 11).text,
                     score_at(scores, "metrics", loss).text, score_at(scores, "baseline", loss).text,
                     amount ? format_phrase("%12s%12s", score_at(scores, "last_value", loss).text,
                                            score_at(scores, "metrics", "direction").text)
                                  .text
                            : "");
    }
}

/* The headings, or with a `name`, that score. */
static phrase score_line(const json_t *result, const char *name) {
    phrase line = format_phrase("%-11s%10s", name ? name : "", name ? score_at(result, "metrics", name).text : "model");
    for (size_t i = 0; i < COUNT_OF(rivals); i++)
        if (json_object_get(result, rivals[i].key))
            line = format_phrase("%s%*s", line.text, i ? 12 : 15,
                                 name ? score_at(result, rivals[i].key, name).text : rivals[i].heading);
    return line;
}

void summarise_scores(buffer *out, const json_t *result) {
    const bool has_last = json_object_get(result, "last_value") != NULL;
    json_t *value;
    const char *name;
    summary_line(out, "", "%s  (%s%s)", score_line(result, NULL).text, has_last ? "the baseline is " : "",
                 summary_of_baseline(result));
    json_object_foreach(json_object_get(result, "metrics"), name, value) {
        summary_line(out, "", "%s%s", score_line(result, name).text,
                     text_equal(name, "direction")
                         ? "  (moves called right; the last value calls the same move as last time)"
                         : "");
    }
    if (summary_of_verdict(result).text[0])
        summary_line(out, "", "%s", summary_of_verdict(result).text);
    if (json_object_get(result, "columns_alone"))
        summary_line(out, "", "%s", summary_of_images(result).text);
    summarise_entities(out, result);
}
