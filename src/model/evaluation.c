#include "model/evaluation.h"

#include "base/memory.h"

#include <string.h>

bool scored_rows_new(context *ctx, size_t class_count, bool weighted, size_t most, scored_rows *out) {
    *out = (scored_rows){.truth.shape.class_count = class_count};
    const size_t cells = most * output_width(&out->truth.shape);
    out->truth.labels = allocate(ctx, most, sizeof(float));
    out->truth.weights = weighted ? allocate(ctx, most, sizeof(float)) : NULL;
    out->predictions = allocate(ctx, cells, sizeof(float));
    out->baseline = allocate(ctx, cells, sizeof(float));
    out->last = class_count ? NULL : allocate(ctx, most, sizeof(float));
    out->table_rows = allocate(ctx, most, sizeof(uint32_t));
    return succeeded(ctx);
}

bool scored_rows_expect_quantiles(context *ctx, const quantile_levels *levels, bool has_bands, size_t most,
                                  scored_rows *scored) {
    scored->levels = *levels;
    return !has_bands || resize(ctx, &scored->quantiles, most * levels->count, sizeof(float));
}

void scored_rows_free(scored_rows *scored) {
    release(scored->quantiles);
    dataset_free(&scored->truth);
    release(scored->predictions);
    release(scored->baseline);
    release(scored->last);
    release(scored->table_rows);
    release(scored->fold_ends);
}

bool scored_rows_mark_folds(context *ctx, const uint8_t *fold_of, size_t fold_count, scored_rows *scored) {
    release(scored->fold_ends);
    scored->fold_ends = allocate(ctx, fold_count, sizeof(size_t));
    TRY(scored->fold_ends);
    scored->fold_count = fold_count;
    for (size_t row = 0; row < scored->truth.shape.rows; row++)
        scored->fold_ends[fold_of[row]]++;
    for (size_t fold = 1; fold < fold_count; fold++)
        scored->fold_ends[fold] += scored->fold_ends[fold - 1];
    return true;
}

metric_input scored_rows_input(const scored_rows *scored, const history *history, const float *predictions) {
    return (metric_input){.truth = &scored->truth,
                          .predictions = predictions,
                          .is_constant = scored->has_constant_baseline && predictions == scored->baseline,
                          .quantiles = {.levels = scored->levels.count ? &scored->levels : NULL,
                                        .values = scored->quantiles ? scored->quantiles : scored->predictions,
                                        .is_naive = predictions != scored->predictions},
                          .fold_ends = scored->fold_ends,
                          .fold_count = scored->fold_count,
                          .history = history,
                          .table_rows = scored->table_rows,
                          .repeats_last_move = predictions == scored->last};
}

static rival_input rival_input_of(const scored_rows *scored, const history *history) {
    return (rival_input){
        .history = history, .truth = &scored->truth, .table_rows = scored->table_rows, .baseline = scored->baseline};
}

bool scored_rows_find_rival(context *ctx, const history *history, const scored_rows *scored, const rival **out) {
    const rival_input input = rival_input_of(scored, history);
    float *forecasts = allocate(ctx, scored->truth.shape.rows * output_width(&scored->truth.shape), sizeof(float));
    TRY(forecasts);
    *out = history->naive ? rival_strongest(&input, forecasts) : NULL;
    release(forecasts);
    return true;
}

static bool forecast_rival(context *ctx, scorer *scorer) {
    const scored_rows *scored = scorer->scored;
    const rival_input input = rival_input_of(scored, scorer->history);
    const size_t rows = scored->truth.shape.rows;
    TRY(resize(ctx, &scorer->rival_forecasts, rows * output_width(&scored->truth.shape), sizeof(float)));
    scorer->rival = scored->rival ? scored->rival : rival_strongest(&input, scorer->rival_forecasts);
    if (scored->rival)
        rival_forecast(scored->rival, &input, scorer->rival_forecasts);
    if (scorer->history->recipe.forward.rows == 0)
        return true;
    TRY(resize(ctx, &scorer->no_returns, rows, sizeof(float)));
    rival_forecast(rival_named("zero"), &input, scorer->no_returns);
    return true;
}

static bool open_scorer(context *ctx, const history *history, const scored_rows *scored, bool is_one_entity,
                        scorer *out) {
    *out = (scorer){.history = history, .scored = scored};
    if (!history || !history->naive)
        return true;
    TRY(forecast_rival(ctx, out));
    const bool has_levels = out->rival == rival_named("last_value") || history->naive->levels_differ;
    out->panel = (panel){.history = history,
                         .truth = &scored->truth,
                         .table_rows = scored->table_rows,
                         .neutral = out->no_returns ? out->no_returns : out->rival_forecasts,
                         .ranks_changes = !out->no_returns && has_levels,
                         .ranks_entities = !is_one_entity && can_rank_entities(history)};
    return panel_group(ctx, &out->panel);
}

bool scorer_open(context *ctx, const history *history, const scored_rows *scored, scorer *out) {
    return open_scorer(ctx, history, scored, false, out);
}

void scorer_free(scorer *scorer) {
    release(scorer->rival_forecasts);
    release(scorer->no_returns);
    panel_free(&scorer->panel);
}

metric_input scorer_input(const scorer *scorer, const float *predictions) {
    metric_input input = scored_rows_input(scorer->scored, scorer->history, predictions);
    input.panel = scorer->rival ? &scorer->panel : NULL;
    if (scorer->rival == rival_named("last_value") && predictions == scorer->rival_forecasts)
        input.repeats_last_move = true;
    return input;
}

static bool score_predictor(context *ctx, const scorer *scorer, const float *predictions, metric_scores *out) {
    const metric_input input = scorer_input(scorer, predictions);
    return metrics_compute(ctx, &input, out);
}

static bool fill_scorecard(context *ctx, const scorer *scorer, scorecard *out) {
    const scored_rows *scored = scorer->scored;
    *out = (scorecard){.rows = scored->truth.shape.rows, .rival = scorer->rival};
    TRY(score_predictor(ctx, scorer, scored->predictions, &out->model));
    TRY(score_predictor(ctx, scorer, scored->baseline, &out->baseline));
    if (scored->last)
        TRY(score_predictor(ctx, scorer, scored->last, &out->last_value));
    return true;
}

static bool score_predictors(context *ctx, const history *history, const scored_rows *scored, bool is_one_entity,
                             scorecard *out) {
    scorer scorer;
    const bool ok = open_scorer(ctx, history, scored, is_one_entity, &scorer) && fill_scorecard(ctx, &scorer, out);
    scorer_free(&scorer);
    return ok;
}

bool scorecard_compute_metrics(context *ctx, const history *history, const scored_rows *scored, scorecard *out) {
    return score_predictors(ctx, history, scored, false, out);
}

bool scorecard_compute(context *ctx, const history *history, const scored_rows *scored, scorecard *out) {
    const metric_input input = scored_rows_input(scored, history, scored->predictions);
    TRY(scorecard_compute_metrics(ctx, history, scored, out));
    return threshold_choose(ctx, &input, &out->threshold);
}

void scored_rows_append(scored_rows *to, const scored_rows *from, size_t index) {
    const size_t at = to->truth.shape.rows++, width = output_width(&to->truth.shape);
    to->truth.labels[at] = from->truth.labels[index];
    to->table_rows[at] = from->table_rows[index];
    if (from->truth.weights && to->truth.weights)
        to->truth.weights[at] = from->truth.weights[index];
    if (from->last && to->last)
        to->last[at] = from->last[index];
    if (from->quantiles && to->quantiles)
        memcpy(to->quantiles + at * to->levels.count, from->quantiles + index * to->levels.count,
               to->levels.count * sizeof(float));
    memcpy(to->predictions + at * width, from->predictions + index * width, width * sizeof(float));
    memcpy(to->baseline + at * width, from->baseline + index * width, width * sizeof(float));
}

typedef struct packed_entity {
    slice name;
    size_t rows;
} packed_entity;

static size_t count_scores(const scorecard *scores) {
    return scores->model.count + scores->baseline.count + scores->last_value.count;
}

static bool append_entity(context *ctx, entity_score_list *list, slice name, const scorecard *scores) {
    const metric_scores *const sets[] = {&scores->model, &scores->baseline, &scores->last_value};
    TRY(reserve(ctx, &list->values, (list->count + 1) * count_scores(scores), sizeof(double)));
    double *values = list->values + list->count * count_scores(scores);
    for (size_t i = 0; i < COUNT_OF(sets); values += sets[i++]->count)
        memcpy(values, sets[i]->values, sets[i]->count * sizeof(double));
    list->items[list->count++] = (packed_entity){.name = name, .rows = scores->rows};
    list->layout = *scores;
    return true;
}

entity_scores entity_scores_at(const entity_score_list *list, size_t index) {
    entity_scores entity = {.name = list->items[index].name, .scores = list->layout};
    metric_scores *const sets[] = {&entity.scores.model, &entity.scores.baseline, &entity.scores.last_value};
    const double *values = list->values + index * count_scores(&list->layout);
    for (size_t i = 0; i < COUNT_OF(sets); values += sets[i++]->count)
        memcpy(sets[i]->values, values, sets[i]->count * sizeof(double));
    entity.scores.rows = list->items[index].rows;
    return entity;
}

void entity_score_list_free(entity_score_list *list) {
    release(list->items);
    release(list->values);
}

/* `places` is [table rows]: each one's place among the scored rows, from 1. `own` has room for any entity's rows. */
static bool score_entities(context *ctx, const history *history, const scored_rows *scored, const uint32_t *places,
                           scored_rows *own, entity_score_list *out) {
    const timeline *line = &history->timeline;
    TRY(scored_rows_find_rival(ctx, history, scored, &own->rival));
    for (size_t entity = 0; entity < line->entity_count; entity++) {
        own->truth.shape.rows = 0;
        for (size_t row = line->starts[entity]; row < line->starts[entity + 1]; row++)
            if (places[row])
                scored_rows_append(own, scored, places[row] - 1);
        if (own->truth.shape.rows == 0)
            continue;
        scorecard scores;
        TRY(score_predictors(ctx, history, own, true, &scores));
        TRY(append_entity(ctx, out, entity_name(line, entity), &scores));
    }
    return true;
}

bool entity_scores_compute(context *ctx, const history *history, const scored_rows *scored, entity_score_list *out) {
    const timeline *line = &history->timeline;
    const size_t most = size_min(line->entity_count, scored->truth.shape.rows);
    *out = (entity_score_list){.items = allocate(ctx, most, sizeof *out->items)};
    uint32_t *places = allocate(ctx, history->data->rows, sizeof *places);
    scored_rows own;
    if (scored_rows_new(ctx, history->class_count, scored->truth.weights, line->most_rows, &own) &&
        scored_rows_expect_quantiles(ctx, &scored->levels, scored->quantiles, line->most_rows, &own)) {
        for (size_t i = 0; i < scored->truth.shape.rows; i++)
            places[scored->table_rows[i]] = (uint32_t)i + 1;
        score_entities(ctx, history, scored, places, &own, out);
    }
    scored_rows_free(&own);
    release(places);
    return succeeded(ctx);
}
