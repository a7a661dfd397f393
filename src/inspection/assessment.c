#include "inspection/assessment.h"

#include "base/memory.h"
#include "features/history/naive.h"
#include "inspection/run_profile.h"
#include "model/baselines.h"

#include <string.h>

typedef struct assessor {
    context *ctx;
    const assessment_request *request;
    const pipeline *pipeline;
    run_profile profile;
    outcomes outcomes;
    double *prior; /* [output_width] */
    row_set fresh; /* the input's rows, in the history's data or else in its own table */
    assessment *out;
} assessor;

static const char *find_weight(const assessor *assessor) {
    const table *rows = assessor->request->rows;
    const char *name = json_text_at(json_object_get(assessor->pipeline->description, "settings"), "weight");
    if (*name && !table_find(rows, name))
        notice(assessor->ctx, "%s lacks the run's weights, \"%s\", so its rows are scored alike", rows->name, name);
    return *name && table_find(rows, name) ? name : NULL;
}

static bool read_outcomes(assessor *assessor) {
    target given = assessor->pipeline->target, *target = &given;
    given.name = (char *)labelling_column(assessor->pipeline);
    const table *rows = assessor->request->rows;
    const column_profile *trained = run_profile_find(&assessor->profile, target->name, false);
    column *labels = table_need(assessor->ctx, rows, target->name, "to score the predictions against");
    TRY(labels);
    if (trained)
        TRY(column_read_as(assessor->ctx, rows, labels, target->classes.count ? COLUMN_CATEGORY : COLUMN_NUMBER,
                           trained->form));
    return outcomes_read(assessor->ctx, rows, target, find_weight(assessor), &assessor->outcomes);
}

static bool list_fresh_rows(assessor *assessor) {
    const history *history = assessor->request->history;
    const table *data = history ? history->data : assessor->request->rows;
    TRY(resize(assessor->ctx, &assessor->fresh.rows, data->rows, sizeof(uint32_t)));
    for (uint32_t row = 0; row < data->rows; row++)
        if (!history || data->origin_rows[row] != NO_ROW)
            assessor->fresh.rows[assessor->fresh.count++] = row;
    return true;
}

static bool find_prior(assessor *assessor) {
    const pipeline *pipeline = assessor->pipeline;
    const outcomes *outcomes = &assessor->outcomes;
    const size_t width = pipeline->task.output_width;
    TRY(resize(assessor->ctx, &assessor->prior, width, sizeof(double)));
    if (pipeline->timed) {
        memcpy(assessor->prior, pipeline->history.prior, width * sizeof(double));
        return true;
    }
    assessor->out->lacks_prior = !run_prior_read(pipeline->description, width, assessor->prior);
    const dataset labelled = {
        .shape.class_count = pipeline->task.class_count, .labels = outcomes->labels, .weights = outcomes->weights};
    if (assessor->out->lacks_prior)
        baseline_fit_rows(&labelled, &outcomes->usable, assessor->prior);
    return true;
}

/* Under --time a number comes from the history, which may have worked it out from later rows. */
static float label_of(const assessor *assessor, size_t row, size_t input_row) {
    const history *history = assessor->request->history;
    const float given = assessor->outcomes.labels[input_row];
    if (!history || isnan(given) || task_is_classification(assessor->pipeline->task))
        return given;
    return (float)(history->sources[0]->numbers[row] - history_offset(history));
}

static void add_scored_row(const assessor *assessor, uint32_t row, scored_rows *scored) {
    const history *history = assessor->request->history;
    const baseline_input input = {.task = assessor->pipeline->task, .prior = assessor->prior, .history = history};
    const size_t input_row = history ? history->data->origin_rows[row] : row, width = input.task.output_width;
    const float label = label_of(assessor, row, input_row), *weights = assessor->outcomes.weights;
    if (isnan(label) || (weights && !(weights[input_row] > 0)))
        return;
    const size_t at = scored->truth.shape.rows++;
    scored->truth.labels[at] = label;
    scored->table_rows[at] = row;
    if (weights)
        scored->truth.weights[at] = weights[input_row];
    memcpy(scored->predictions + at * width, assessor->request->predictions + input_row * width, width * sizeof(float));
    if (scored->quantiles)
        memcpy(scored->quantiles + at * scored->levels.count,
               assessor->request->quantiles + input_row * scored->levels.count, scored->levels.count * sizeof(float));
    baseline_table[0].predict(&input, row, scored->baseline + at * width);
    if (scored->last)
        scored->last[at] = history_last_or(history, row, scored->baseline[at]);
}

/* Those of the run's bands, or else the one that its objective aims at. */
static bool expect_quantiles(const assessor *assessor, scored_rows *out) {
    const json_t *scored_before = json_object_get(assessor->pipeline->description, "quantiles");
    quantile_levels levels = assessor->pipeline->bands.levels;
    if (text_equal(json_text_at(scored_before, "source"), "objective"))
        levels = (quantile_levels){
            .count = 1, .values = {json_number_value(json_array_get(json_object_get(scored_before, "levels"), 0))}};
    return scored_rows_expect_quantiles(assessor->ctx, &levels, assessor->request->quantiles,
                                        assessor->outcomes.usable.count, out);
}

static bool list_scored_rows(const assessor *assessor, scored_rows *out) {
    const outcomes *outcomes = &assessor->outcomes;
    TRY(scored_rows_new(assessor->ctx, assessor->pipeline->task.class_count, outcomes->weights, outcomes->usable.count,
                        out));
    TRY(expect_quantiles(assessor, out));
    if (!assessor->request->history) {
        release(out->last);
        out->last = NULL;
    }
    for (size_t i = 0; i < assessor->fresh.count; i++)
        add_scored_row(assessor, assessor->fresh.rows[i], out);
    if (out->truth.shape.rows == 0)
        return fail(assessor->ctx, SNUG_BAD_INPUT, "%s has no row whose target is known yet",
                    assessor->request->rows->name);
    if (out->truth.shape.rows < outcomes->usable.count)
        notice(assessor->ctx, "%s: left out %s whose forward return is not known yet", assessor->request->rows->name,
               format_counted(outcomes->usable.count - out->truth.shape.rows, "row").text);
    return true;
}

static bool add_naive_forecasts(const assessor *assessor, history *history) {
    const scored_rows *scored = &assessor->out->scored;
    double first_time = INFINITY;
    for (size_t i = 0; i < scored->truth.shape.rows; i++)
        first_time = fmin(first_time, history->timeline.times[scored->table_rows[i]]);
    return history_add_naive(assessor->ctx, &assessor->pipeline->target, first_time, history);
}

/* The target's rows without a label were left out of training, so they are no sign of drift. */
static bool add_drift(assessor *assessor, const column *column, bool is_target) {
    assessment *out = assessor->out;
    const column_profile *trained = run_profile_find(&assessor->profile, column->name, false);
    const row_set scored = {.rows = out->scored.table_rows, .count = out->scored.truth.shape.rows};
    for (size_t i = 0; !trained && i < assessor->profile.count; i++) /* as table_find does */
        if (slice_is_folded(slice_of(column->name), assessor->profile.columns[i].name))
            trained = &assessor->profile.columns[i];
    if (!trained || trained->type != column->type) {
        out->unchecked_count++;
        return true;
    }
    TRY(reserve(assessor->ctx, &out->drifts, out->drift_count + 1, sizeof(column_drift)));
    column_drift *drift = &out->drifts[out->drift_count++];
    TRY(column_drift_measure(assessor->ctx, trained, column, is_target ? scored : assessor->fresh, drift));
    out->drifted_count += drift->has_drifted;
    return true;
}

/* Of the target and the columns that the model reads. Under --time, the time itself must always move on. */
static bool measure_drifts(assessor *assessor) {
    const history *history = assessor->request->history;
    const table *rows = assessor->request->rows;
    const pipeline *pipeline = assessor->pipeline;
    assessment *out = assessor->out;
    for (size_t i = 0; history && i < history->recipe.column_count; i++) {
        const column *source = history->sources[i];
        if (source != history->timeline.time && (i == 0 || table_find(rows, source->name)))
            TRY(add_drift(assessor, source, i == 0));
    }
    for (const column *column = rows->columns; !history && column < rows->columns + rows->column_count; column++) {
        const bool is_target = column == table_find(rows, pipeline->target.name);
        const bool is_image = names_include(&pipeline->input.image_columns, column->name);
        if (column->type != COLUMN_UNTYPED && !is_image &&
            (is_target || names_include(&pipeline->input.needed, column->name)))
            TRY(add_drift(assessor, column, is_target));
    }
    return !out->drifts ||
           sort_items(assessor->ctx, out->drifts, out->drift_count, sizeof(column_drift), compare_drifts);
}

static bool assess(assessor *assessor) {
    TRY(run_profile_read(assessor->ctx, assessor->pipeline->description, &assessor->profile));
    TRY(read_outcomes(assessor));
    TRY(list_fresh_rows(assessor));
    TRY(find_prior(assessor));
    TRY(list_scored_rows(assessor, &assessor->out->scored));
    if (assessor->request->history)
        TRY(add_naive_forecasts(assessor, assessor->request->history));
    assessor->out->lacks_profile = assessor->profile.count == 0;
    return assessor->out->lacks_profile || measure_drifts(assessor);
}

bool assessment_make(context *ctx, const assessment_request *request, assessment *out) {
    *out = (assessment){0};
    assessor assessor = {.ctx = ctx, .request = request, .pipeline = request->pipeline, .out = out};
    const bool ok = assess(&assessor);
    release(assessor.profile.columns);
    outcomes_free(&assessor.outcomes);
    release(assessor.prior);
    release(assessor.fresh.rows);
    return ok;
}

void assessment_free(assessment *assessment) {
    scored_rows_free(&assessment->scored);
    release(assessment->drifts);
}
