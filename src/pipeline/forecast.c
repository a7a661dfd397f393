#include "pipeline/forecast.h"

#include "base/memory.h"
#include "features/history/groups.h"
#include "features/history/history.h"
#include "features/history/merge.h"
#include "features/history/peers.h"
#include "pipeline/ahead.h"
#include "pipeline/entity_models.h"
#include "pipeline/quantiles.h"
#include "pipeline/usual_values.h"

#include <string.h>

/* An entity is stale if this many of the usual steps between rows have passed since its last known target. */
enum { STALE_STEPS = 10, MOST_NAMED = 5 };

typedef struct forecaster {
    context *ctx;
    const forecast_request *request;
    const pipeline *pipeline;
    table merged; /* the new rows, among their entities' saved ones */
    history history;
    entity_models models;
    row_set pooled; /* new rows whose entities have no models of their own */
    float *out;
    prediction_notes *notes;
} forecaster;

static bool is_new_row(const forecaster *forecaster, size_t row) {
    return forecaster->merged.origin_rows[row] != NO_ROW;
}

static bool has_new_rows(const forecaster *forecaster, size_t entity) {
    const range rows = entity_rows(&forecaster->history.timeline, entity);
    for (size_t row = rows.end; row-- > rows.begin;)
        if (is_new_row(forecaster, row))
            return true;
    return false;
}

static float *output_of(const forecaster *forecaster, size_t row) {
    return forecaster->out + forecaster->merged.origin_rows[row] * forecaster->pipeline->task.output_width;
}

static encoding encoding_of(const forecaster *forecaster, const row_set *rows) {
    const history *history = &forecaster->history;
    encoding encoding = {.data = &history->features, .rows = rows, .history = history};
    encoding.samples = history->recipe.window ? &history->windows.base : forecaster->request->images;
    encoding.embeddings = forecaster->request->embeddings;
    encoding.image_of_row = forecaster->merged.origin_rows;
    return encoding;
}

static bool predict_with(forecaster *forecaster, const member *members, size_t count, row_set rows, json_t *unseen) {
    const pipeline *pipeline = forecaster->pipeline;
    const size_t width = pipeline->task.output_width;
    member_request request = {.task = pipeline->task,
                              .temperature = pipeline->temperature,
                              .encoding = encoding_of(forecaster, &rows),
                              .device = forecaster->request->device};
    request.encoding.unseen = unseen;
    request.observer = forecaster->request->observer;
    float *values = allocate(forecaster->ctx, rows.count * width, sizeof *values);
    if (!values)
        return false;
    const bool ok = members_predict(forecaster->ctx, members, count, &request, values);
    for (size_t i = 0; ok && i < rows.count; i++) {
        if (!history_restore(&forecaster->history, rows.rows[i], pipeline->history.prior, values + i * width))
            forecaster->notes->baseline_rows++;
        memcpy(output_of(forecaster, rows.rows[i]), values + i * width, width * sizeof *values);
    }
    release(values);
    return ok;
}

/* Predicts an entity's new rows with its own model, or adds them to the pooled rows. Its own model has met few of the
 * categories, so only the pooled one tells of those that are unseen. */
static bool predict_entity(forecaster *forecaster, size_t entity) {
    context *ctx = forecaster->ctx;
    const timeline *timeline = &forecaster->history.timeline;
    const slice key = entity_key(timeline, entity);
    row_set rows = {.rows = forecaster->pooled.rows + forecaster->pooled.count};
    for (size_t row = timeline->starts[entity]; row < timeline->starts[entity + 1]; row++)
        if (is_new_row(forecaster, row))
            rows.rows[rows.count++] = (uint32_t)row;
    member own;
    bool ok = entity_models_load(ctx, &forecaster->models, key, &own);
    if (ok && own.model)
        ok = predict_with(forecaster, &own, 1, rows, NULL);
    else
        forecaster->pooled.count += rows.count;
    entity_models_release(&forecaster->models, &own);
    if (!ok)
        return fail_within(ctx, format_phrase("cannot use the model of \"%s\"", key.bytes).text);
    return true;
}

static bool predict_pooled(forecaster *forecaster) {
    const pipeline *pipeline = forecaster->pipeline;
    const row_set rows = forecaster->pooled;
    if (rows.count > 0 && pipeline->member_count > 0)
        return predict_with(forecaster, pipeline->members, pipeline->member_count, rows,
                            forecaster->notes->unseen_categories);
    for (size_t i = 0; i < rows.count; i++)
        history_baseline(&forecaster->history, rows.rows[i], pipeline->history.prior,
                         output_of(forecaster, rows.rows[i]));
    forecaster->notes->baseline_rows += rows.count;
    return true;
}

static void mention_entities(context *ctx, const text_list *names, const char *what) {
    const size_t count = names->count;
    phrase list = {{0}};
    for (size_t i = 0; i < size_min(count, MOST_NAMED); i++)
        list = format_phrase("%s%s%s", list.text, i ? ", " : ": ", format_shortened(names->items[i], 30).text);
    if (count > 0)
        notice(ctx, "%s %s %s%s%s", format_count(count).text, count == 1 ? "entity has" : "entities have", what,
               list.text, count > MOST_NAMED ? ", ..." : "");
}

/* The time from an entity's last known target to its latest new row; infinite if no target is known by then. */
static double time_since_target(const forecaster *forecaster, size_t entity) {
    const history *history = &forecaster->history;
    const timeline *timeline = &history->timeline;
    size_t latest = timeline->starts[entity];
    for (size_t row = latest; row < timeline->starts[entity + 1]; row++)
        latest = is_new_row(forecaster, row) ? row : latest;
    double known_time = -INFINITY;
    for (size_t row = timeline->starts[entity]; timeline->label_times[row] < timeline->times[latest]; row++)
        known_time = isnan(history_value(history, 0, row)) ? known_time : timeline->label_times[row];
    return timeline->times[latest] - known_time;
}

static bool note_entities(const forecaster *forecaster) {
    context *ctx = forecaster->ctx;
    const timeline *timeline = &forecaster->history.timeline;
    const double stale_time = (double)(STALE_STEPS - 1 + size_max(1, forecaster->history.recipe.horizon)) *
                              forecaster->pipeline->history.usual_step;
    prediction_notes *notes = forecaster->notes;
    for (size_t entity = 0; entity < timeline->entity_count; entity++) {
        if (!has_new_rows(forecaster, entity))
            continue;
        const double elapsed = time_since_target(forecaster, entity);
        if (isinf(elapsed))
            TRY(text_list_add(ctx, &notes->unknown_entities, entity_key(timeline, entity)));
        else if (stale_time > 0 && elapsed > stale_time)
            TRY(text_list_add(ctx, &notes->stale_entities, entity_key(timeline, entity)));
    }
    const phrase staleness = format_phrase("had no known target for over %s days, so add any newer rows to DATA",
                                           format_score(stale_time).text);
    mention_entities(ctx, &notes->unknown_entities, "no known target to go on");
    mention_entities(ctx, &notes->stale_entities, staleness.text);
    return true;
}

static void mention_rows(const forecaster *forecaster) {
    const timeline *timeline = &forecaster->history.timeline;
    const double trained_until = forecaster->pipeline->history.trained_until;
    size_t trained_rows = 0;
    for (size_t row = 0; !forecaster->history.recipe.own_clocks && row < forecaster->merged.rows; row++)
        trained_rows += is_new_row(forecaster, row) && timeline->times[row] <= trained_until;
    if (trained_rows > 0)
        notice(forecaster->ctx,
               "%s of the rows are no later than %s, the last that the run learnt from, so they are no forecasts",
               format_count(trained_rows).text, format_time(timeline, trained_until).text);
    if (forecaster->notes->baseline_rows > 0)
        notice(forecaster->ctx, "the baseline predicts %s that no saved model can",
               format_counted(forecaster->notes->baseline_rows, "row").text);
}

static bool run_forecast(forecaster *forecaster) {
    context *ctx = forecaster->ctx;
    const forecast_request *request = forecaster->request;
    const pipeline *pipeline = forecaster->pipeline;
    const history_recipe *recipe = &pipeline->history.recipe;
    history *history = &forecaster->history;
    TRY(history_merge(ctx, recipe, request->history, request->rows, MERGE_TO_PREDICT, &forecaster->merged));
    TRY(history_of_merged(ctx, recipe, &forecaster->merged, history));
    usual_values_fill(ctx, history, &forecaster->merged);
    TRY(ahead_set_origins(ctx, &pipeline->history, history));
    TRY(history_derive(ctx, &pipeline->target, history));
    TRY(resize(ctx, &forecaster->pooled.rows, request->rows->rows, sizeof(uint32_t)));
    TRY(entity_models_open(ctx, pipeline, &forecaster->models));
    for (size_t entity = 0; entity < history->timeline.entity_count; entity++) {
        TRY(keep_going(ctx));
        if (has_new_rows(forecaster, entity))
            TRY(predict_entity(forecaster, entity));
    }
    TRY(predict_pooled(forecaster));
    if (request->quantiles.values)
        TRY(quantiles_of_forecasts(ctx, pipeline, history, forecaster->out, request->quantiles));
    TRY(note_entities(forecaster));
    mention_rows(forecaster);
    ahead_advise(ctx, &pipeline->history, request->history, history);
    peers_advise(ctx, history);
    TRY(groups_advise(ctx, history));
    if (request->observer && request->observer->on_forecast)
        TRY(request->observer->on_forecast(ctx, request->observer->user, history));
    return true;
}

bool forecast_rows(context *ctx, const forecast_request *request, float *out, prediction_notes *notes) {
    forecaster forecaster = {.ctx = ctx, .request = request, .pipeline = request->pipeline, .notes = notes};
    forecaster.out = out;
    const bool ok = run_forecast(&forecaster);
    entity_models_close(ctx, &forecaster.models);
    release(forecaster.pooled.rows);
    history_free(&forecaster.history);
    table_free(&forecaster.merged);
    return ok;
}
