#include "present/facts.h"

#include "base/float_text.h"
#include "model/baselines.h"

enum { MOST_CLASSES_NAMED = 6 };

bool list_plan_reasons(context *ctx, const job_result *result, text_list *out) {
    TRY(plan_reasons(ctx, result->plan, out));
    if (result->data.embedding_reason.text[0])
        TRY(text_list_add(ctx, out, slice_of(result->data.embedding_reason.text)));
    if (result->bags_reason.text[0])
        TRY(text_list_add(ctx, out, slice_of(result->bags_reason.text)));
    if (result->kind != RESULT_TUNE && result->kind != RESULT_COMPARE)
        return true;
    const phrase reason = format_phrase(
        "each %s plans for its own settings, and runs alone if it needs more than its share of the budget",
        result->kind == RESULT_TUNE ? "trial" : "run");
    return text_list_add(ctx, out, slice_of(reason.text));
}

bool list_machines(context *ctx, const trial_list *trials, text_list *out) {
    for (size_t i = 0; i < trials->count; i++) {
        const char *name = trials->items[i].ran_on;
        bool is_new = name != NULL;
        for (size_t seen = 0; is_new && seen < out->count; seen++)
            is_new = !text_equal(out->items[seen], name);
        if (is_new)
            TRY(text_list_add(ctx, out, slice_of(name)));
    }
    return true;
}

bool list_window_columns(context *ctx, const history_recipe *recipe, bool only_drifting, text_list *out) {
    for (const recipe_column *each = recipe->columns; each < recipe->columns + recipe->column_count; each++)
        if (each->in_window && (!only_drifting || is_relative(each->drift)))
            TRY(text_list_add(ctx, out, slice_of(each->name)));
    return true;
}

time_span describe_time_span(const timeline *line) {
    double first = INFINITY, last = -INFINITY;
    for (size_t entity = 0; entity < line->entity_count; entity++) {
        first = fmin(first, line->times[line->starts[entity]]);
        last = fmax(last, line->times[line->starts[entity + 1] - 1]);
    }
    return (time_span){.first = format_time(line, first), .last = format_time(line, last)};
}

win_count count_entity_wins(const job_result *result) {
    const entity_score_list *entities = &result->model.entities;
    win_count wins = {0};
    for (size_t i = 0; i < entities->count; i++) {
        const scorecard scores = entity_scores_at(entities, i).scores;
        const double model = metric_value(&scores.model, main_metric(result));
        const double baseline = metric_value(&scores.baseline, main_metric(result));
        wins.won += model < baseline;
        wins.lost += model > baseline;
    }
    return wins;
}

phrase entity_label(const entity_scores *entity, size_t most_letters) {
    const phrase name = format_phrase("%.*s", (int)size_min(entity->name.length, sizeof name.text), entity->name.bytes);
    return format_shortened(name.text, most_letters);
}

const trial *untuned_trial(const tuning_summary *tuning) {
    const trial *first = &tuning->trials->items[0];
    return json_object_size(first->changes) == 0 ? first : NULL;
}

const char *best_value(const tuning_summary *tuning, const dimension *dimension) {
    const settings *settings = tuning->best_settings;
    const setting_id id = searched_setting(settings, dimension->name.text);
    return id < SETTING_COUNT ? setting_text(settings, id) : setting_other(settings, dimension->name.text);
}

json_t *typed_value(const char *text) {
    json_t *value = json_loads(text, JSON_DECODE_ANY, NULL);
    if (json_is_number(value) || json_is_boolean(value))
        return value;
    json_decref(value);
    return json_from_text(text);
}

table_row score_table_row(const job_result *result, size_t row) {
    const model_summary *model = &result->model;
    const rival *rival = model->verdict.rival;
    const bool has_column = rival && rival->heading && !(rival == rival_named("last_value") && is_regression(result));
    const char *const headings[] = {"model", "columns alone", "baseline", "last value", rival ? rival->heading : ""};
    const metric_scores *const sets[] = {&model->scores.model, &model->columns_alone, &model->scores.baseline,
                                         &model->scores.last_value, &model->verdict.rival_scores};
    const metric *metric = row ? model->scores.model.metrics[row - 1] : NULL;
    table_row out = {.cells = {format_phrase("%s", row ? metric->name : "")}, .count = 1};
    for (size_t i = 0; i < COUNT_OF(sets) - !has_column; i++)
        if (sets[i]->count)
            out.cells[out.count++] =
                row ? format_metric(metric, metric_value(sets[i], metric)) : format_phrase("%s", headings[i]);
    return out;
}

static phrase describe_standing(const ranking *ranking, const experiment *experiment) {
    const double best = ranking->experiments[0].mean;
    if (experiment->failures == ranking->seeds)
        return format_phrase("failed");
    if (experiment->failures > 0)
        return format_phrase("failed for %s", format_counted(experiment->failures, "seed").text);
    if (experiment == ranking->experiments)
        return format_phrase("best");
    if (experiment->mean == best)
        return format_phrase("the same");
    const char *noise = experiment->within_noise ? ", within the noise" : "";
    if (best == 0)
        return format_phrase("worse%s", noise);
    return format_phrase("%.2f%% worse%s", 100 * fabs(experiment->mean / best - 1), noise);
}

table_row ranking_table_row(const job_result *result, size_t row) {
    const char *const headings[RANKING_CELLS] = {"#",       "experiment", result->metric->name, "spread",
                                                 "seconds", "peak",       "against the best"};
    table_row out = {.count = RANKING_CELLS};
    if (row == 0) {
        for (size_t i = 0; i < RANKING_CELLS; i++)
            out.cells[i] = format_phrase("%s", headings[i]);
        return out;
    }
    const experiment *experiment = &result->ranking.experiments[row - 1];
    out.cells[0] = format_phrase("%zu", row);
    out.cells[1] = spell_changes(experiment->changes);
    out.cells[6] = describe_standing(&result->ranking, experiment);
    if (isnan(experiment->mean))
        return out;
    out.cells[2] = format_metric(result->metric, experiment->mean);
    if (!isnan(experiment->deviation))
        out.cells[3] = format_phrase("\u00b1%s", format_metric(result->metric, experiment->deviation).text);
    out.cells[4] = format_phrase("%.2f", experiment->seconds);
    out.cells[5] = format_bytes(experiment->peak_bytes);
    return out;
}

phrase describe_task(const job_result *result) {
    const text_list *classes = &result->data.target->classes;
    if (classes->count == 0)
        return format_phrase("regression");
    phrase text = format_phrase("%zu classes (", classes->count);
    for (size_t i = 0; i < size_min(classes->count, MOST_CLASSES_NAMED); i++)
        text = format_phrase("%s%s%s", text.text, i ? ", " : "", format_shortened(classes->items[i], 20).text);
    return format_phrase("%s%s)", text.text, classes->count > MOST_CLASSES_NAMED ? ", ..." : "");
}

phrase describe_positive(const target *target) {
    if (!task_is_binary(task_of_target(target)))
        return (phrase){{0}};
    const phrase name = format_shortened(target->classes.items[1], 20), share = format_share(target->positive_share);
    if (target->positive_share <= 0.5)
        return format_phrase("the positive class is %s, with %s of the rows", name.text, share.text);
    return format_phrase("the positive class is %s, the commoner, with %s of the rows; --positive LABEL sets it",
                         name.text, share.text);
}

phrase spell_value(const json_t *value) {
    if (json_is_string(value))
        return format_phrase("%s", json_string_value(value));
    if (json_is_boolean(value))
        return format_phrase("%s", json_is_true(value) ? "true" : "false");
    return format_exact(json_number_value(value));
}

phrase describe_defaults(const ranking *ranking, const experiment *experiment) {
    phrase text = {{0}};
    const char *name;
    json_t *value;
    json_object_foreach(experiment_defaults(ranking, experiment), name, value) {
        text = format_phrase("%s%s%s=%s", text.text, text.text[0] ? " " : "", name, spell_value(value).text);
    }
    return text;
}

phrase describe_column(const column_summary *column) {
    if (column->left_out)
        return format_phrase("left out: %s", column->left_out);
    phrase text = format_phrase("%s", column->is_derived ? "derived" : column_type_name(column->type));
    if (column->unit != UNIT_NONE)
        text = format_phrase("%s, in %s", text.text, time_unit_name(column->unit));
    if (column->categories)
        text = format_phrase("%s, %s", text.text, format_counted(column->categories, "value").text);
    if (column->missing)
        text = format_phrase("%s, missing in %s", text.text, format_counted(column->missing, "training row").text);
    return text;
}

static phrase describe_validation_set(const validation_summary *validation) {
    const phrase rows = format_count(validation->rows);
    const bool has_folds = text_equal(validation->method, "folds");
    if (validation->from.text[0])
        return format_phrase("the latest %s rows, from %s%s", rows.text, validation->from.text,
                             has_folds ? format_phrase(", in %zu folds", validation->folds).text : "");
    if (has_folds)
        return format_phrase("%s rows, by %zu-fold cross-validation", rows.text, validation->folds);
    if (text_equal(validation->method, "file"))
        return format_phrase("the %s rows of --valid", rows.text);
    return format_phrase("%s validation rows", rows.text);
}

phrase describe_scored_rows(const job_result *result) {
    const validation_summary *validation = &result->validation;
    if (result->kind == RESULT_BACKTEST)
        return format_phrase("%s, each later than all of its model's training rows",
                             format_counted(result->model.scores.rows, "row").text);
    if (result->kind == RESULT_EVALUATE)
        return format_phrase("%s of %s", format_counted(result->model.scores.rows, "labelled row").text,
                             format_shortened(result->data.name, 100).text);
    if (text_equal(validation->method, "none"))
        return format_phrase("the training rows, so it is optimistic");
    return format_phrase("%s%s%s", describe_validation_set(validation).text,
                         validation->group ? format_phrase(", in whole groups of %.60s", validation->group).text : "",
                         validation->early_stopping
                             ? (validation->folds > 1 ? ", whose folds also served for early stopping"
                                                      : ", also used for early stopping")
                             : ", which had no part in training");
}

const char *describe_baseline(const job_result *result) {
    if (result->data.lacks_prior)
        return is_regression(result) ? "always these rows' own mean" : "always these rows' own class shares";
    return baseline_table[0].describe(task_of_target(result->data.target), result->data.history != NULL);
}

phrase describe_walk(const job_result *result) {
    const backtest_summary *backtest = &result->backtest;
    const timeline *line = &result->data.history->timeline;
    const phrase refits = !isfinite(backtest->step_days) ? format_phrase("fitted once")
                          : backtest->step_days == 1     ? format_phrase("refitted every day")
                                                         : format_phrase("refitted every %g days", backtest->step_days);
    const phrase window = isfinite(backtest->window_days) ? format_phrase("the last %g days", backtest->window_days)
                                                          : format_phrase("all earlier rows");
    return format_phrase(
        "%s to %s in %s; %s, %s on %s", format_local_time(line, backtest->test_start).text,
        format_local_time(line, backtest->test_end).text, format_counted(backtest->fold_count, "fold").text,
        backtest->per_entity ? "a model for each entity" : "one pooled model", refits.text, window.text);
}

phrase describe_machines(context *ctx, const job_result *result) {
    text_list names = {0};
    phrase text = {{0}};
    list_machines(ctx, result->ranking.trials, &names);
    for (size_t i = 0; i < names.count; i++)
        text = format_phrase("%s%s%s", text.text, i ? "; " : "", names.items[i]);
    text_list_free(&names);
    return text;
}

phrase describe_ranking_scores(const job_result *result) {
    return format_phrase("the mean and standard deviation over %s; the baseline (%s) scores %s",
                         format_counted(result->ranking.seeds, "seed").text, describe_baseline(result),
                         format_metric(result->metric, result->ranking.experiments[0].baseline).text);
}

double loss_excess(double ours, double theirs) {
    return ours == theirs ? 0 : ours / theirs - 1;
}

static double excess_over(const job_result *result, const metric_scores *baseline, const metric *metric) {
    return loss_excess(metric_value(&result->model.scores.model, metric), metric_value(baseline, metric));
}

phrase describe_excess(const metric *metric, double excess) {
    if (excess == 0 || isinf(excess))
        return format_phrase("its %s is %s", metric->title, excess == 0 ? "the same" : "higher");
    return format_phrase("its %s is %.*f%% %s", metric->title, fabs(excess) < 0.001 ? 2 : 1, 100 * fabs(excess),
                         excess > 0 ? "higher" : "lower");
}

phrase describe_verdict(const job_result *result) {
    const double excess = excess_over(result, &result->model.scores.baseline, main_metric(result));
    if (isnan(excess))
        return format_phrase("No tested row has a target yet, so there is no score.");
    const bool is_judged = result->model.verdict.rival != NULL;
    return format_phrase("%s", excess >= 0 && !is_judged ? "The model does no better than the baseline." : "");
}

phrase describe_image_gain(const job_result *result) {
    if (result->model.columns_alone.count == 0)
        return (phrase){{0}};
    const double excess = excess_over(result, &result->model.columns_alone, main_metric(result));
    return format_phrase("The images %s: against the same net on the columns alone, %s.",
                         excess < 0 ? "help" : "do not help", describe_excess(main_metric(result), excess).text);
}

phrase describe_short_histories(const backtest_summary *backtest) {
    const bool pooled = text_equal(backtest->fallback, "pooled");
    const size_t others =
        backtest->baseline_rows - size_min(backtest->baseline_rows, pooled ? 0 : backtest->short_rows);
    phrase text = {{0}};
    if (backtest->short_entities > 0)
        text = format_phrase(
            "%s %s had under %s to learn from, and the %s predicted %s.", format_count(backtest->short_entities).text,
            backtest->short_entities == 1 ? "entity" : "entities", format_counted(backtest->min_history, "row").text,
            pooled ? "pooled model" : "baseline", format_counted(backtest->short_rows, "such row").text);
    if (others > 0)
        text = format_phrase("%s%sThe baseline stood in for %s that no model could predict.", text.text,
                             text.text[0] ? " " : "", format_counted(others, "row").text);
    return text;
}
