#include "present/result_json.h"

#include "present/bands.h"
#include "present/facts.h"
#include "present/leaderboard.h"
#include "present/permuted.h"
#include "present/presentation.h"
#include "present/rare_classes.h"
#include "present/steps.h"
#include "present/verdict.h"

/* Frees the list. */
static json_t *take_list(context *ctx, text_list *list) {
    json_t *array = json_from_list(ctx, list);
    text_list_free(list);
    return array;
}

static json_t *history_to_json(const history *history) {
    const history_recipe *recipe = &history->recipe;
    const time_span span = describe_time_span(&history->timeline);
    return json_pack("{ss ss? sI ss ss sI sI sI ss ss}", "time", history->timeline.time->name, "entity",
                     recipe->entity.name, "entities", (json_int_t)history->timeline.entity_count, "first",
                     span.first.text, "last", span.last.text, "features", (json_int_t)history->features.column_count,
                     "known", (json_int_t)history->known_count, "label_delay", (json_int_t)recipe->label_delay,
                     "transform", transform_name(recipe->transform), "transform_reason",
                     json_text_at(recipe->description, "transform_reason"));
}

static json_t *window_to_json(context *ctx, const history_recipe *recipe) {
    text_list columns = {0}, drifting = {0};
    list_window_columns(ctx, recipe, false, &columns);
    list_window_columns(ctx, recipe, true, &drifting);
    return json_pack("{sI so so}", "rows", (json_int_t)recipe->window, "columns", take_list(ctx, &columns), "drifting",
                     take_list(ctx, &drifting));
}

static json_t *column_to_json(context *ctx, const void *columns, size_t index) {
    const column_summary *column = (const column_summary *)columns + index;
    json_t *object = json_pack("{ss ss sI}", "name", column->name, "type", column_type_name(column->type), "missing",
                               (json_int_t)column->missing);
    if (column->left_out)
        json_put(ctx, object, "left_out", json_string(column->left_out));
    if (column->is_derived)
        json_put(ctx, object, "derived", json_true());
    if (column->date_order)
        json_put(ctx, object, "date_order", json_string(column->date_order == 'd' ? "dmy" : "mdy"));
    if (column->offset != 0)
        json_put(ctx, object, "offset", json_real(column->offset));
    if (column->unit != UNIT_NONE)
        json_put(ctx, object, "unit", json_string(time_unit_name(column->unit)));
    if (column->categories)
        json_put(ctx, object, "categories", json_from_size(column->categories));
    return object;
}

static void add_data(context *ctx, const data_summary *data, json_t *object) {
    json_put(ctx, object, "data",
             json_pack("{ss sI sI}", "name", data->name, "rows", (json_int_t)data->rows, "usable_rows",
                       (json_int_t)data->usable_rows));
    json_put(ctx, object, "target", target_to_json(ctx, data->target));
    if (data->history && json_put(ctx, object, "history", history_to_json(data->history)))
        json_add_calendar(ctx, data->history, json_object_get(object, "history"));
    if (data->history && data->history->recipe.window)
        json_put(ctx, object, "window", window_to_json(ctx, &data->history->recipe));
    if (data->image_column)
        json_put(ctx, object, "images",
                 json_pack("{ss sI sI}", "column", data->image_column, "files", (json_int_t)data->image_files, "size",
                           (json_int_t)data->image_size));
    if (data->backbone.text[0])
        json_put(ctx, json_object_get(object, "images"), "backbone", json_string(data->backbone.text));
    if (data->embedding_width)
        json_put(ctx, json_object_get(object, "images"), "embedding", json_from_size(data->embedding_width));
}

static json_t *validation_to_json(context *ctx, const validation_summary *validation) {
    json_t *object =
        json_pack("{ss sI sI so sb sb}", "method", validation->method, "rows", (json_int_t)validation->rows, "folds",
                  (json_int_t)validation->folds, "group", json_from_text(validation->group), "chose_stopping_point",
                  validation->early_stopping, "refit", validation->refit);
    if (validation->from.text[0])
        json_put(ctx, object, "from", json_string(validation->from.text));
    return object;
}

static json_t *time_to_json(const job_result *result, double time) {
    return json_from_text(isinf(time) ? NULL : format_local_time(&result->data.history->timeline, time).text);
}

static json_t *walk_to_json(const job_result *result) {
    const backtest_summary *backtest = &result->backtest;
    const range tested = backtest->rows.tested;
    return json_pack("{so so so so sI sI sb ss sI sI sI sb}", "test_start", time_to_json(result, backtest->test_start),
                     "test_end", time_to_json(result, backtest->test_end), "recalibrate_days",
                     json_from_number(backtest->step_days), "train_days", json_from_number(backtest->window_days),
                     "folds", (json_int_t)backtest->fold_count, "rows", (json_int_t)(tested.end - tested.begin),
                     "per_entity", backtest->per_entity, "fallback", backtest->fallback, "min_history",
                     (json_int_t)backtest->min_history, "short_entities", (json_int_t)backtest->short_entities,
                     "short_rows", (json_int_t)backtest->short_rows, "stops_early", backtest->early_stopping);
}

bool json_add_planned(context *ctx, const job_result *result, json_t *object) {
    TRY(json_put(ctx, object, "plan", plan_to_json(ctx, result->plan)));
    text_list reasons = {0};
    list_plan_reasons(ctx, result, &reasons);
    json_put(ctx, json_object_get(object, "plan"), "reasons", take_list(ctx, &reasons));
    add_data(ctx, &result->data, object);
    if (result->kind == RESULT_BACKTEST)
        json_put(ctx, object, "walk", walk_to_json(result));
    else
        json_put(ctx, object, "validation", validation_to_json(ctx, &result->validation));
    if (result->bags > 1)
        json_put(ctx, object, "bags", json_from_size(result->bags));
    json_add_portfolio(ctx, result, object);
    if (result->metric)
        json_put(ctx, object, "metric", json_string(result->metric->name));
    return succeeded(ctx);
}

static void add_scorecard(context *ctx, const scorecard *scores, bool counts_rows, json_t *object) {
    if (counts_rows)
        json_put(ctx, object, "scored_rows", json_from_size(scores->rows));
    json_put(ctx, object, "metrics", metric_scores_to_json(ctx, &scores->model));
    json_put(ctx, object, "baseline", metric_scores_to_json(ctx, &scores->baseline));
    if (scores->last_value.count)
        json_put(ctx, object, "last_value", metric_scores_to_json(ctx, &scores->last_value));
}

static json_t *entities_to_json(context *ctx, const job_result *result) {
    const entity_score_list *entities = &result->model.entities;
    const win_count wins = count_entity_wins(result);
    json_t *object = json_pack("{sI sI sI}", "scored", (json_int_t)entities->count, "won", (json_int_t)wins.won, "lost",
                               (json_int_t)wins.lost);
    if (entities->count > MOST_LISTED_ENTITIES)
        return object;
    json_t *each = json_array();
    for (size_t i = 0; i < entities->count; i++) {
        const entity_scores entity = entity_scores_at(entities, i);
        json_t *item = json_pack("{ss%}", "entity", entity.name.bytes, entity.name.length);
        add_scorecard(ctx, &entity.scores, true, item);
        json_push(ctx, each, item);
    }
    json_put(ctx, object, "each", each);
    return object;
}

static json_t *shares_to_json(context *ctx, const bar *shares, size_t count) {
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++)
        json_put(ctx, object, shares[i].name, json_from_number(shares[i].share));
    return object;
}

void json_add_scores(context *ctx, const job_result *result, json_t *object) {
    add_scorecard(ctx, &result->model.scores, result->kind == RESULT_BACKTEST || result->kind == RESULT_EVALUATE,
                  object);
    json_add_quantiles(ctx, result->model.scored, object);
    if (result->model.entities.items)
        json_put(ctx, object, "entities", entities_to_json(ctx, result));
}

static void add_model(context *ctx, const job_result *result, json_t *object) {
    const model_summary *model = &result->model;
    if (model->columns_alone.count)
        json_put(ctx, object, "columns_alone", metric_scores_to_json(ctx, &model->columns_alone));
    json_put(ctx, object, "rounds", json_from_size(model->rounds));
    json_put(ctx, object, "round_name", json_string(model->round_name));
    json_add_scores(ctx, result, object);
    const feature_importance *importance = &model->importance;
    json_put(ctx, object, "importance", shares_to_json(ctx, importance->shares, importance->count));
    if (importance->column_shares)
        json_put(ctx, object, "column_importance",
                 shares_to_json(ctx, importance->column_shares, importance->column_count));
    json_add_permutation(ctx, &model->permutation, object);
    if (model->coefficients)
        json_put(ctx, object, "coefficients", json_incref(model->coefficients));
}

static json_t *fold_to_json(context *ctx, const void *user, size_t index) {
    const job_result *result = user;
    const fold_summary *fold = &result->backtest.folds[index];
    json_t *object = json_pack("{so sI sI}", "start", time_to_json(result, fold->cut_time), "train_rows",
                               (json_int_t)fold->train_rows, "fits", (json_int_t)fold->fits);
    add_scorecard(ctx, &fold->scores, true, object);
    return object;
}

json_lists result_lists(const job_result *result) {
    const data_summary *data = &result->data;
    json_lists lists = {0};
    json_lists_put(
        &lists,
        (json_list){.key = "columns", .count = data->column_count, .item = column_to_json, .user = data->columns});
    if (result->backtest.folds)
        json_lists_put(
            &lists,
            (json_list){.key = "folds", .count = result->backtest.fold_count, .item = fold_to_json, .user = result});
    json_lists_add_steps(result, &lists);
    return lists;
}

static void add_backtest(context *ctx, const job_result *result, json_t *object) {
    const backtest_summary *backtest = &result->backtest;
    json_put(ctx, object, "fits", json_from_size(backtest->fits));
    json_put(ctx, object, "baseline_rows", json_from_size(backtest->baseline_rows));
    json_put(ctx, object, "saved_models", json_from_size(backtest->saved_models));
}

static void add_tuning(context *ctx, const tuning_summary *tuning, json_t *object) {
    const size_t best = tuning->findings.best;
    json_t *params = json_object(), *importances = json_object();
    for (size_t i = 0; i < tuning->space->count; i++) {
        const dimension *dimension = &tuning->space->items[i];
        const char *value = best_value(tuning, dimension);
        if (value)
            json_put(ctx, params, dimension->name.text, typed_value(value));
        json_put(ctx, importances, dimension->name.text, json_from_number(tuning->findings.importances[i]));
    }
    json_put(ctx, object, "trials", json_from_size(tuning->trials->count));
    json_put(ctx, object, "pruned", json_from_size(trial_list_count(tuning->trials, TRIAL_PRUNED)));
    json_put(ctx, object, "failed", json_from_size(trial_list_count(tuning->trials, TRIAL_FAILED)));
    json_put(ctx, object, "space", space_to_json(ctx, tuning->space));
    json_put(ctx, object, "best",
             json_pack("{so sI so}", "score", json_from_number(tuning->trials->items[best].score), "trial",
                       (json_int_t)best + 1, "params", params));
    if (untuned_trial(tuning))
        json_put(ctx, object, "untuned", json_from_number(untuned_trial(tuning)->score));
    json_put(ctx, object, "effects", importances);
    json_put(ctx, object, "engine", json_string(tuning->engine));
}

static json_t *experiment_to_json(context *ctx, const ranking *ranking, const experiment *experiment) {
    json_t *scores = json_array(), *varied = json_object(), *value;
    const char *name;
    for (size_t seed = 0; seed < ranking->seeds; seed++)
        json_push(ctx, scores, json_from_number(experiment->runs[seed].score));
    json_object_foreach((json_t *)experiment->changes, name, value) {
        if (json_is_string(value))
            json_put(ctx, varied, name, json_incref(value));
    }
    const bool was_tested = experiment != ranking->experiments && experiment->failures == 0;
    json_t *object = json_object();
    json_put(ctx, object, "name", json_string(spell_changes(experiment->changes).text));
    json_put(ctx, object, "settings", varied);
    json_put(ctx, object, "defaults", json_incref(experiment_defaults(ranking, experiment)));
    json_put(ctx, object, "index", json_from_size(experiment->index));
    json_put(ctx, object, "mean", json_from_number(experiment->mean));
    json_put(ctx, object, "spread", json_from_number(experiment->deviation));
    json_put(ctx, object, "scores", scores);
    json_put(ctx, object, "metrics", metric_scores_to_json(ctx, &experiment->metrics));
    json_put(ctx, object, "baseline", json_from_number(experiment->baseline));
    if (experiment->verdict.rival)
        json_put(ctx, object, "verdict", verdict_to_json(ctx, &experiment->verdict));
    json_put(ctx, object, "seconds", json_from_number(experiment->seconds));
    json_put(ctx, object, "peak_bytes", json_from_size(experiment->peak_bytes));
    json_put(ctx, object, "device", json_from_text(experiment->device));
    json_put(ctx, object, "error", json_from_text(experiment->error));
    json_put(ctx, object, "failures", json_from_size(experiment->failures));
    json_put(ctx, object, "within_noise", was_tested ? json_boolean(experiment->within_noise) : json_null());
    return object;
}

static void add_ranking(context *ctx, const ranking *ranking, json_t *object) {
    json_t *experiments = json_array();
    text_list machines = {0};
    for (size_t i = 0; i < ranking->count; i++)
        json_push(ctx, experiments, experiment_to_json(ctx, ranking, &ranking->experiments[i]));
    list_machines(ctx, ranking->trials, &machines);
    json_put(ctx, object, "seeds", json_from_size(ranking->seeds));
    json_put(ctx, object, "experiments", experiments);
    json_put(ctx, object, "ran_on", take_list(ctx, &machines));
}

static double to_milliseconds(double seconds) {
    return round(seconds * 1000) / 1000;
}

static void add_costs(context *ctx, const job_costs *costs, json_t *object) {
    json_put(ctx, object, "seconds",
             json_pack("{sf sf sf}", "load", to_milliseconds(costs->load_seconds), "fit",
                       to_milliseconds(costs->fit_seconds), "total", to_milliseconds(costs->total_seconds)));
    json_put(ctx, object, "peak_bytes", json_from_size(peak_bytes_of(costs)));
    json_put(ctx, object, "own_peak_bytes", json_from_size(own_peak_bytes_of(costs)));
    if (costs->on_gpu)
        json_put(ctx, object, "host_peak_bytes", json_from_size(costs->host_peak_bytes));
}

bool json_add_findings(context *ctx, const job_result *result, json_t *object) {
    if (result->kind == RESULT_COMPARE)
        add_ranking(ctx, &result->ranking, object);
    else
        add_model(ctx, result, object);
    if (result->kind == RESULT_BACKTEST)
        add_backtest(ctx, result, object);
    if (result->kind == RESULT_TUNE)
        add_tuning(ctx, &result->tuning, object);
    json_add_verdict(ctx, result, object);
    json_add_rare_classes(ctx, result, object);
    json_add_leaderboard(ctx, result, object);
    add_costs(ctx, &result->costs, object);
    return succeeded(ctx);
}

bool result_print(buffer *out, json_t *object, const json_lists *lists) {
    TRY(json_write_unclosed(out, object, lists, JSON_REAL_PRECISION(RESULT_DIGITS)));
    buffer_add_text(out, "}");
    return buffer_ok(out);
}
