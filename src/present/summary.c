#include "present/summary.h"

#include "base/files.h"
#include "base/float_text.h"
#include "present/bands.h"
#include "present/coefficients.h"
#include "present/facts.h"
#include "present/file_names.h"
#include "present/leaderboard.h"
#include "present/rare_classes.h"
#include "present/steps.h"
#include "present/verdict.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { LINE_LETTERS = 72, MOST_FEATURES_SHOWN = 5 };

void summary_line(buffer *out, const char *heading, const char *format, ...) {
    char line[2 * MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    text_make_printable(line);
    buffer_format(out, "%-11s%s\n", heading, line);
}

static void add_headed(buffer *out, const char *heading, phrase text) {
    if (text.text[0])
        summary_line(out, heading, "%s", text.text);
}

static void add_unless_empty(buffer *out, phrase text) {
    add_headed(out, "", text);
}

/* Frees the lines. */
static void add_lines(buffer *out, const char *heading, text_list *lines) {
    for (size_t i = 0; i < lines->count; i++)
        summary_line(out, i ? "" : heading, "%s", lines->items[i]);
    text_list_free(lines);
}

static void add_history(buffer *out, const history *history) {
    const history_recipe *recipe = &history->recipe;
    const time_span span = describe_time_span(&history->timeline);
    const char *transform = transform_name(recipe->transform), *entity = recipe->entity.name;
    if (recipe->transform != TRANSFORM_NONE)
        summary_line(out, "", "the model learns its %s: %s",
                     text_equal(transform, "diff")     ? "change"
                     : text_equal(transform, "log")    ? "logarithm"
                     : text_equal(transform, "scaled") ? "distance from a simple forecast, scaled for each series"
                                                       : "log return, in percent",
                     json_text_at(recipe->description, "transform_reason"));
    const phrase count = format_phrase(", for %s of ", format_counted(history->timeline.entity_count, "value").text);
    summary_line(out, "history", "%s from %s to %s%s%s", history->timeline.time->name, span.first.text, span.last.text,
                 entity ? count.text : "", entity ? entity : "");
    add_unless_empty(out, describe_calendar(history));
}

static void add_data(buffer *out, const job_result *result) {
    const data_summary *data = &result->data;
    summary_line(out, "data", "%s: %s", data->name, format_counted(data->rows, "row").text);
    summary_line(out, "target", "%s: %s; %s", data->target->name, describe_task(result).text,
                 data->target->reason.text);
    add_unless_empty(out, describe_positive(data->target));
    if (data->balances_classes)
        summary_line(out, "", "each fit gives its training rows' classes the same total weight");
    if (data->target->offset != 0)
        summary_line(out, "", "measured from %s, since float32 would blur it so far from zero",
                     format_exact(data->target->offset).text);
    if (data->history)
        add_history(out, data->history);
}

static phrase join_names(const text_list *names) {
    phrase list = {{0}};
    for (size_t i = 0; i < names->count; i++) {
        if (strlen(list.text) > LINE_LETTERS)
            return format_phrase("%s, ...", list.text);
        list = format_phrase("%s%s%.60s", list.text, i ? ", " : "", names->items[i]);
    }
    return list;
}

static void add_window(buffer *out, const history_recipe *recipe) {
    text_list columns = {0}, drifting = {0};
    list_window_columns(out->ctx, recipe, false, &columns);
    list_window_columns(out->ctx, recipe, true, &drifting);
    summary_line(out, "window", "%s of %s: %s", format_counted(recipe->window, "earlier row").text,
                 format_counted(columns.count, "column").text, join_names(&columns).text);
    if (drifting.count > 0)
        summary_line(out, "", "measured from their latest value, as they drift: %s", join_names(&drifting).text);
    text_list_free(&columns);
    text_list_free(&drifting);
}

static void add_samples(buffer *out, const data_summary *data) {
    if (data->history && data->history->recipe.window)
        add_window(out, &data->history->recipe);
    if (data->image_column)
        summary_line(out, "images", "%s in %s, as %zu by %zu RGB", format_counted(data->image_files, "file").text,
                     data->image_column, data->image_size, data->image_size);
    if (data->embedding_width)
        summary_line(out, "", "a frozen %s embeds each as %s, from which every fit derives features",
                     data->backbone.text, format_counted(data->embedding_width, "number").text);
    else if (data->backbone.text[0])
        summary_line(out, "", "a pretrained %s is fine-tuned on them", data->backbone.text);
}

static void add_each_column(buffer *out, const data_summary *data) {
    size_t longest = 0;
    for (size_t i = 0; i < data->column_count; i++)
        longest = size_max(longest, strlen(data->columns[i].name));
    for (size_t i = 0; i < data->column_count; i++)
        summary_line(out, i ? "" : "columns", "%-*s  %s", (int)size_min(longest, 32), data->columns[i].name,
                     describe_column(&data->columns[i]).text);
}

/* Names the features of one type, or with a NULL type those that have missing values. Returns whether there are any. */
static bool add_feature_group(buffer *out, const char *heading, const data_summary *data, const char *type,
                              const char *label) {
    phrase names = {{0}};
    size_t count = 0, shown = 0;
    for (const column_summary *column = data->columns; column < data->columns + data->column_count; column++) {
        const char *kind = column->is_derived ? "derived" : column_type_name(column->type);
        const bool belongs = type ? text_equal(kind, type) : column->missing > 0 && !column->is_derived;
        if (column->left_out || !belongs)
            continue;
        if (count++ == shown && (shown == 0 || strlen(names.text) + strlen(column->name) < LINE_LETTERS))
            names = format_phrase("%s%s%s", names.text, shown++ ? ", " : "", column->name);
    }
    if (count > 0)
        summary_line(out, heading, "%s (%zu): %s%s", label, count, names.text, shown < count ? ", ..." : "");
    return count > 0;
}

static void add_features(buffer *out, const data_summary *data) {
    static const char *const groups[][2] = {{"number", "numbers"},
                                            {"category", "categories"},
                                            {"date", "dates"},
                                            {"derived", "derived"},
                                            {NULL, "with missing values"}};
    const char *heading = "features";
    if (data->series_alone) {
        summary_line(out, heading, "none: each series is forecast from its own past");
        return;
    }
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (add_feature_group(out, heading, data, groups[i][0], groups[i][1]))
            heading = "";
}

static void add_walk(buffer *out, const job_result *result) {
    summary_line(out, "walk", "%s", describe_walk(result).text);
    add_unless_empty(out, describe_short_histories(&result->backtest));
}

static void add_plan(buffer *out, const job_result *result) {
    text_list reasons = {0};
    list_plan_reasons(out->ctx, result, &reasons);
    add_lines(out, "plan", &reasons);
}

static void add_members(buffer *out, const job_result *result) {
    for (size_t i = 0; i < leaderboard_line_count(result); i++)
        summary_line(out, i ? "" : "members", "%s", leaderboard_line(result, i).text);
}

void summarise_plan(buffer *out, const job_result *result) {
    add_data(out, result);
    add_samples(out, &result->data);
    add_each_column(out, &result->data);
    if (result->kind == RESULT_BACKTEST)
        add_walk(out, result);
    else
        summary_line(out, "score on", "%s", describe_scored_rows(result).text);
    add_plan(out, result);
    add_members(out, result);
}

static void add_trial_counts(buffer *out, size_t trials, size_t pruned, size_t failed) {
    summary_line(out, "search", "%s: %zu pruned, %zu failed", format_counted(trials, "trial").text, pruned, failed);
}

static void add_saved_search(buffer *out, const job_result *result, const saved_search *search) {
    add_trial_counts(out, search->trials, search->pruned, search->failed);
    summary_line(out, "best", "trial %zu, with %s %s", search->best, result->metric->name,
                 format_metric(result->metric, search->score).text);
    const char *name;
    json_t *value;
    json_object_foreach(search->hyperparameters, name, value) {
        summary_line(out, "", "%-18s %s", name, spell_value(value).text);
    }
}

static void add_search(buffer *out, const job_result *result) {
    const tuning_summary *tuning = &result->tuning;
    const trial *untuned = untuned_trial(tuning);
    add_trial_counts(out, tuning->trials->count, trial_list_count(tuning->trials, TRIAL_PRUNED),
                     trial_list_count(tuning->trials, TRIAL_FAILED));
    summary_line(out, "best", "trial %zu, with %s %s%s%s", tuning->findings.best + 1, result->metric->name,
                 format_metric(result->metric, tuning->trials->items[tuning->findings.best].score).text,
                 untuned ? "; untuned, it is " : "", untuned ? format_metric(result->metric, untuned->score).text : "");
    for (size_t i = 0; i < tuning->space->count; i++) {
        const dimension *dimension = &tuning->space->items[i];
        if (best_value(tuning, dimension))
            summary_line(out, "", "%-18s %-12s explains %.0f%% of the trials' ranking", dimension->name.text,
                         best_value(tuning, dimension), 100 * tuning->findings.importances[i]);
    }
}

static void add_model(buffer *out, const job_result *result) {
    const phrase rounds = result->data.series_alone ? format_phrase("%s for each series", result->model_name)
                                                    : format_counted(result->model.rounds, result->model.round_name);
    if (result->kind != RESULT_BACKTEST) {
        const phrase bags = format_phrase("the average of %zu fits, of about %s each", result->bags, rounds.text);
        summary_line(out, "model", "%s%s%s", result->bags > 1 ? bags.text : rounds.text,
                     result->validation.early_stopping ? ", found by early stopping" : "",
                     result->validation.refit ? "; refitted on all rows after scoring" : "");
        return;
    }
    const backtest_summary *backtest = &result->backtest;
    const phrase saved =
        format_phrase("; then %s on all rows, saved for `snug predict`", format_count(backtest->saved_models).text);
    summary_line(out, "models", "%s of %s%s%s", format_counted(backtest->fits, "fit").text, rounds.text,
                 backtest->early_stopping ? " on average, found on each fit's latest rows" : "",
                 backtest->saved_models ? saved.text : "");
}

static void add_coefficients(buffer *out, const job_result *result) {
    text_list lines = {0};
    list_coefficient_lines(out->ctx, &result->data, result->model.coefficients, &lines);
    add_lines(out, "formula", &lines);
}

static void add_importance(buffer *out, const feature_importance *importance) {
    phrase list = {{0}};
    for (size_t i = 0; i < size_min(importance->count, MOST_FEATURES_SHOWN); i++) {
        const bar *feature = &importance->shares[i];
        if (feature->share >= 0.005 && strlen(list.text) < LINE_LETTERS)
            list = format_phrase("%s%s%.60s %.0f%%", list.text, i ? ", " : "", feature->name, 100 * feature->share);
    }
    if (list.text[0])
        summary_line(out, "importance", "%s", list.text);
}

/* Columns of figures, each as wide as its longest cell needs. */
typedef struct figure_columns {
    size_t widths[COUNT_OF(((table_row *)NULL)->cells)];
} figure_columns;

static void widen_columns(figure_columns *columns, const table_row *row) {
    for (size_t i = 1; i < row->count; i++) {
        const size_t usual = i == 1 ? 10 : 12;
        columns->widths[i] = size_max(size_max(columns->widths[i], usual), strlen(row->cells[i].text) + 2);
    }
}

static phrase figure_line(const figure_columns *columns, table_row row) {
    phrase line = format_phrase("%-11s", row.cells[0].text);
    for (size_t i = 1; i < row.count; i++)
        line = format_phrase("%s%*s", line.text, (int)columns->widths[i], row.cells[i].text);
    return line;
}

/* Row 0 holds the headings. */
static table_row entity_table_row(const job_result *result, size_t row) {
    const metric *loss = main_metric(result), *direction = metric_named("direction"), *hits = metric_named("hit_rate");
    const size_t count = is_regression(result) ? 6 : 3;
    if (row == 0)
        return (table_row){
            .cells =
                {format_phrase("%s", loss->name), {"model"}, {"baseline"}, {"last value"}, {"direction"}, {"hit_rate"}},
            .count = count};
    const entity_scores entity = entity_scores_at(&result->model.entities, row - 1);
    const scorecard *scores = &entity.scores;
    return (table_row){.cells = {entity_label(&entity, 11), format_metric(loss, metric_value(&scores->model, loss)),
                                 format_metric(loss, metric_value(&scores->baseline, loss)),
                                 format_metric(loss, metric_value(&scores->last_value, loss)),
                                 format_metric(direction, metric_value(&scores->model, direction)),
                                 format_metric(hits, metric_value(&scores->model, hits))},
                       .count = count};
}

static figure_columns measure_columns(const job_result *result, table_row (*row_at)(const job_result *, size_t),
                                      size_t rows) {
    figure_columns columns = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        const table_row row = row_at(result, i);
        widen_columns(&columns, &row);
    }
    return columns;
}

static void add_entities(buffer *out, const job_result *result) {
    const entity_score_list *entities = &result->model.entities;
    const win_count wins = count_entity_wins(result);
    if (entities->count < 2)
        return;
    summary_line(out, "entities", "Of %s entities, its %s is below the baseline's on %s and above it on %s.",
                 format_count(entities->count).text, main_metric(result)->title, format_count(wins.won).text,
                 format_count(wins.lost).text);
    if (entities->count > MOST_LISTED_ENTITIES)
        return;
    const figure_columns columns = measure_columns(result, entity_table_row, entities->count);
    for (size_t i = 0; i <= entities->count; i++)
        summary_line(out, "", "%s", figure_line(&columns, entity_table_row(result, i)).text);
}

static void add_threshold(buffer *out, const job_result *result) {
    if (!result_threshold(result))
        return;
    summary_line(out, "threshold", "%s", describe_threshold(result).text);
    summary_line(out, "", "%s", describe_threshold_rows(result).text);
    if (result->kind != RESULT_BACKTEST || result->backtest.saved_models)
        summary_line(out, "", "`snug predict` uses 0.5, unless it is given --threshold best");
}

/* What follows a metric's figures, if they are easily misread. */
static phrase explain_metric(const job_result *result, const metric *metric) {
    const rival *rival = result->model.verdict.rival;
    const bool is_return = result->data.history && result->data.history->recipe.forward.rows;
    if (metric == metric_named("direction"))
        return format_phrase("  (directional accuracy from the last value; up to 0.75 on noise)");
    if (metric == metric_named("hit_rate") && rival)
        return format_phrase("  (on the right side of %s; 0.5 by chance)", is_return ? "zero" : rival->title);
    return (phrase){{0}};
}

static void add_quantiles(buffer *out, const job_result *result) {
    text_list lines = {0};
    list_quantile_lines(out->ctx, result, &lines);
    add_lines(out, "quantiles", &lines);
}

void summarise_scores(buffer *out, const job_result *result) {
    const scorecard *scores = &result->model.scores;
    const figure_columns columns = measure_columns(result, score_table_row, scores->model.count);
    summary_line(out, "score", "on %s", describe_scored_rows(result).text);
    summary_line(out, "", "%s  (%s%s)", figure_line(&columns, score_table_row(result, 0)).text,
                 scores->last_value.count ? "the baseline is " : "", describe_baseline(result));
    for (size_t i = 0; i < scores->model.count; i++)
        summary_line(out, "", "%s%s", figure_line(&columns, score_table_row(result, i + 1)).text,
                     explain_metric(result, scores->model.metrics[i]).text);
    add_unless_empty(out, describe_score_weights(result));
    add_unless_empty(out, describe_fair_verdict(out->ctx, result));
    add_unless_empty(out, describe_unseen_classes(result));
    add_unless_empty(out, describe_image_gain(result));
    add_headed(out, "verdict", describe_rival_verdict(result));
    add_headed(out, "by date", describe_dates(result));
    for (size_t i = 0; i < step_line_count(result); i++)
        summary_line(out, i ? "" : "by step", "%s", step_line(result, i).text);
    add_entities(out, result);
    if (result->kind == RESULT_TUNE)
        summary_line(out, "", "These rows also chose the hyperparameters, so expect a little worse on new ones.");
    add_threshold(out, result);
    add_quantiles(out, result);
}

static void add_defaults(buffer *out, const ranking *ranking) {
    for (size_t i = 0, shown = 0; i < ranking->count; i++) {
        const phrase defaults = describe_defaults(ranking, &ranking->experiments[i]);
        if (!defaults.text[0])
            continue;
        if (shown++ == 0)
            summary_line(out, "defaults", "the experiments also differ in these settings, which were not varied");
        summary_line(out, "", "%3zu  %s", i + 1, defaults.text);
    }
}

static void add_ranking(buffer *out, const job_result *result) {
    const ranking *ranking = &result->ranking;
    size_t widths[] = {3, 0, 10, 10}; /* of the rank, the name, the mean and the spread */
    for (size_t i = 0; i <= ranking->count; i++) {
        const table_row row = ranking_table_row(result, i);
        for (size_t cell = 0; cell < COUNT_OF(widths); cell++)
            widths[cell] = size_max(widths[cell], strlen(row.cells[cell].text));
    }
    summary_line(out, "score", "on %s", describe_scored_rows(result).text);
    summary_line(out, "", "%s", describe_ranking_scores(result).text);
    add_unless_empty(out, describe_ranking_weights(result));
    for (size_t i = 0; i <= ranking->count; i++) {
        const table_row row = ranking_table_row(result, i);
        const phrase *cells = row.cells;
        const int spread_width = (int)widths[3] + (i > 0 && cells[3].text[0]); /* its sign takes two bytes */
        summary_line(out, "", "%*s  %-*s %*s %*s %8s %10s  %s", (int)widths[0], cells[0].text, (int)widths[1],
                     cells[1].text, (int)widths[2], cells[2].text, spread_width, cells[3].text, cells[4].text,
                     cells[5].text, cells[6].text);
    }
    add_headed(out, "verdict", describe_rival_verdict(result));
    add_defaults(out, ranking);
    for (const experiment *each = ranking->experiments; each < ranking->experiments + ranking->count; each++)
        if (each->error)
            summary_line(out, "failed", "%s: %s", spell_changes(each->changes).text, each->error);
}

static void add_costs(buffer *out, const job_result *result) {
    const job_costs *costs = &result->costs;
    const plan *plan = result->plan;
    const size_t planned_bytes = costs->on_gpu && plan->on_gpu ? plan_gpu_bytes(plan) : plan_bytes(plan);
    const bool has_one_plan = result->kind == RESULT_TRAIN || result->kind == RESULT_BACKTEST;
    summary_line(out, "took", "%.2f s (%.2f to load, %.2f to fit), and %s%s at its peak%s", costs->total_seconds,
                 costs->load_seconds, costs->fit_seconds, format_bytes(own_peak_bytes_of(costs)).text,
                 costs->on_gpu ? " of the GPU" : "",
                 has_one_plan ? format_phrase(", of %s planned", format_bytes(planned_bytes).text).text : "");
}

static void add_folder(buffer *out, const job_result *result, const char *folder) {
    summary_line(out, "saved", "%s, with its report in %s", folder, path_join(folder, REPORT_FILE).text);
    if (result->kind == RESULT_TUNE)
        summary_line(out, "", "to use these hyperparameters again: --config %s", path_join(folder, BEST_FILE).text);
}

void summarise_run(buffer *out, const job_result *result, const char *folder) {
    add_data(out, result);
    if (result->kind != RESULT_COMPARE) {
        add_samples(out, &result->data);
        add_features(out, &result->data);
    }
    if (result->kind == RESULT_BACKTEST)
        add_walk(out, result);
    add_plan(out, result);
    if (result->kind == RESULT_TUNE)
        add_search(out, result);
    if (result->kind == RESULT_COMPARE) {
        summary_line(out, "ran on", "%s", describe_machines(out->ctx, result).text);
        add_ranking(out, result);
    } else if (leaderboard_line_count(result)) {
        add_members(out, result);
        add_importance(out, &result->model.importance);
        summarise_scores(out, result);
    } else {
        add_model(out, result);
        add_coefficients(out, result);
        add_importance(out, &result->model.importance);
        summarise_scores(out, result);
    }
    add_costs(out, result);
    add_folder(out, result, folder);
}

void summarise_saved_run(buffer *out, const job_result *result, const saved_search *search, const char *folder) {
    add_data(out, result);
    add_samples(out, &result->data);
    add_features(out, &result->data);
    if (result->kind == RESULT_TUNE)
        add_saved_search(out, result, search);
    if (result->ranking.count)
        add_ranking(out, result);
    if (leaderboard_line_count(result))
        add_members(out, result);
    else if (result->model.rounds && result->kind != RESULT_BACKTEST)
        add_model(out, result);
    add_coefficients(out, result);
    add_importance(out, &result->model.importance);
    if (result->model.scores.model.count)
        summarise_scores(out, result);
    add_folder(out, result, folder);
}
