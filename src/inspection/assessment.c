#include "inspection/assessment.h"

#include "base/memory.h"
#include "features/history/naive.h"
#include "model/baselines.h"

#include <string.h>

/* The work on one block. */
typedef struct assessor {
    context *ctx;
    const assessment_request *request;
    const pipeline *pipeline;
    outcomes outcomes;
    row_set fresh;    /* the input's rows, in the history's data or else in its own table */
    row_set labelled; /* those of them that are scored */
    assessment *out;
} assessor;

/* Empty if it has none. */
static const char *trained_weight(const pipeline *pipeline) {
    return json_text_at(json_object_get(pipeline->description, "settings"), "weight");
}

static const char *find_weight(const assessment_request *request) {
    const char *name = trained_weight(request->pipeline);
    return *name && table_find(request->rows, name) ? name : NULL;
}

static target labelling_target(const pipeline *pipeline) {
    target given = pipeline->target;
    given.name = (char *)labelling_column(pipeline);
    return given;
}

static bool read_outcomes(assessor *assessor) {
    const target target = labelling_target(assessor->pipeline);
    const table *rows = assessor->request->rows;
    const column_profile *trained = run_profile_find(&assessor->out->profile, target.name, false);
    column *labels = table_need(assessor->ctx, rows, target.name, "to score the predictions against");
    TRY(labels);
    if (trained)
        TRY(column_read_as(assessor->ctx, rows, labels, target.classes.count ? COLUMN_CATEGORY : COLUMN_NUMBER,
                           trained->form));
    return outcomes_read_block(assessor->ctx, rows, &target, find_weight(assessor->request), &assessor->out->counts,
                               &assessor->outcomes);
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

/* Those of the run's bands, or else the one that its objective aims at. */
static quantile_levels scored_levels(const pipeline *pipeline) {
    const json_t *scored_before = json_object_get(pipeline->description, "quantiles");
    if (!text_equal(json_text_at(scored_before, "source"), "objective"))
        return pipeline->bands.levels;
    return (quantile_levels){
        .count = 1, .values = {json_number_value(json_array_get(json_object_get(scored_before, "levels"), 0))}};
}

static bool start_scored_rows(const assessor *assessor) {
    const assessment_request *request = assessor->request;
    const quantile_levels levels = scored_levels(assessor->pipeline);
    const size_t most = assessor->out->room_rows = request->history ? assessor->outcomes.usable.count : 0;
    scored_rows *scored = &assessor->out->scored;
    TRY(scored_rows_new(assessor->ctx, assessor->pipeline->task.class_count, assessor->outcomes.weights, most, scored));
    TRY(scored_rows_expect_quantiles(assessor->ctx, &levels, request->quantiles, most, scored));
    if (request->history)
        return true;
    release(scored->last);
    scored->last = NULL;
    scored->has_constant_baseline = true;
    return true;
}

/* Without --time. */
static bool resize_scored_rows(context *ctx, size_t rows, assessment *assessment) {
    scored_rows *scored = &assessment->scored;
    assessment->room_rows = rows;
    TRY(resize(ctx, &scored->truth.labels, rows, sizeof(float)));
    if (scored->truth.weights)
        TRY(resize(ctx, &scored->truth.weights, rows, sizeof(float)));
    if (scored->quantiles)
        TRY(resize(ctx, &scored->quantiles, rows * scored->levels.count, sizeof(float)));
    return resize(ctx, &scored->predictions, rows * output_width(&scored->truth.shape), sizeof(float));
}

static bool make_room(const assessor *assessor) {
    assessment *out = assessor->out;
    const size_t needed = out->counts.usable;
    if (!out->scored.predictions)
        TRY(start_scored_rows(assessor));
    return needed <= out->room_rows || resize_scored_rows(assessor->ctx, needed + out->room_rows / 16, out);
}

/* Under --time a number comes from the history, which may have worked it out from later rows. */
static float label_of(const assessor *assessor, size_t row, size_t input_row) {
    const history *history = assessor->request->history;
    const float given = assessor->outcomes.labels[input_row];
    if (!history || isnan(given) || task_is_classification(assessor->pipeline->task))
        return given;
    return (float)(history->sources[0]->numbers[row] - history_offset(history));
}

static void add_baselines(const assessor *assessor, uint32_t row, size_t at, scored_rows *scored) {
    const baseline_input input = {.task = assessor->pipeline->task,
                                  .prior = assessor->pipeline->history.prior,
                                  .history = assessor->request->history};
    scored->table_rows[at] = row;
    baseline_table[0].predict(&input, row, scored->baseline + at * input.task.output_width);
    if (scored->last)
        scored->last[at] = history_last_or(input.history, row, scored->baseline[at]);
}

static void add_scored_row(assessor *assessor, uint32_t row, scored_rows *scored) {
    const history *history = assessor->request->history;
    const size_t input_row = history ? history->data->origin_rows[row] : row;
    const size_t width = assessor->pipeline->task.output_width;
    const float label = label_of(assessor, row, input_row), *weights = assessor->outcomes.weights;
    if (isnan(label) || (weights && !(weights[input_row] > 0)))
        return;
    const size_t at = scored->truth.shape.rows++;
    assessor->labelled.rows[assessor->labelled.count++] = row;
    scored->truth.labels[at] = label;
    if (weights)
        scored->truth.weights[at] = weights[input_row];
    memcpy(scored->predictions + at * width, assessor->request->predictions + input_row * width, width * sizeof(float));
    if (scored->quantiles)
        memcpy(scored->quantiles + at * scored->levels.count,
               assessor->request->quantiles + input_row * scored->levels.count, scored->levels.count * sizeof(float));
    if (history)
        add_baselines(assessor, row, at, scored);
}

static bool add_scored_rows(assessor *assessor) {
    TRY(make_room(assessor));
    TRY(resize(assessor->ctx, &assessor->labelled.rows, assessor->outcomes.usable.count, sizeof(uint32_t)));
    for (size_t i = 0; i < assessor->fresh.count; i++)
        add_scored_row(assessor, assessor->fresh.rows[i], &assessor->out->scored);
    return true;
}

/* The target's rows without a label were left out of training, so they are no sign of drift. */
static bool tally_column(const assessor *assessor, const column *column, watched_column *watched) {
    return drift_tally_add(assessor->ctx, &watched->tally, column,
                           watched->is_target ? assessor->labelled : assessor->fresh);
}

static bool watch_column(const assessor *assessor, const column *column, bool is_target) {
    assessment *out = assessor->out;
    const column_profile *trained = run_profile_find(&out->profile, column->name, false);
    for (size_t i = 0; !trained && i < out->profile.count; i++) /* as table_find does */
        if (slice_is_folded(slice_of(column->name), out->profile.columns[i].name))
            trained = &out->profile.columns[i];
    if (!trained || trained->type != column->type) {
        out->unchecked_count++;
        return true;
    }
    TRY(reserve(assessor->ctx, &out->watched, out->watched_count + 1, sizeof(watched_column)));
    watched_column *watched = &out->watched[out->watched_count++];
    *watched = (watched_column){
        .name = copy_text(assessor->ctx, column->name), .is_target = is_target, .tally.trained = trained};
    TRY(watched->name);
    return tally_column(assessor, column, watched);
}

/* The target and the columns that the model reads. Under --time, the time itself must always move on. */
static bool watch_columns(const assessor *assessor) {
    const history *history = assessor->request->history;
    const table *rows = assessor->request->rows;
    const pipeline *pipeline = assessor->pipeline;
    for (size_t i = 0; history && i < history->recipe.column_count; i++) {
        const column *source = history->sources[i];
        if (source != history->timeline.time && (i == 0 || table_find(rows, source->name)))
            TRY(watch_column(assessor, source, i == 0));
    }
    for (const column *column = rows->columns; !history && column < rows->columns + rows->column_count; column++) {
        const bool is_target = column == table_find(rows, pipeline->target.name);
        const bool is_image = names_include(&pipeline->input.image_columns, column->name);
        if (column->type != COLUMN_UNTYPED && !is_image &&
            (is_target || names_include(&pipeline->input.needed, column->name)))
            TRY(watch_column(assessor, column, is_target));
    }
    return true;
}

static bool assess_block(assessor *assessor) {
    assessment *out = assessor->out;
    const bool is_first = out->counts.rows == 0;
    if (is_first)
        TRY(run_profile_read(assessor->ctx, assessor->pipeline->description, &out->profile));
    out->lacks_profile = out->profile.count == 0;
    TRY(read_outcomes(assessor));
    TRY(list_fresh_rows(assessor));
    TRY(add_scored_rows(assessor));
    if (is_first)
        return out->lacks_profile || watch_columns(assessor);
    for (watched_column *each = out->watched; each && each < out->watched + out->watched_count; each++)
        TRY(tally_column(assessor, table_find(assessor->request->rows, each->name), each));
    return true;
}

bool assessment_add(context *ctx, const assessment_request *request, assessment *assessment) {
    assessor assessor = {.ctx = ctx, .request = request, .pipeline = request->pipeline, .out = assessment};
    const bool ok = assess_block(&assessor);
    outcomes_free(&assessor.outcomes);
    release(assessor.fresh.rows);
    release(assessor.labelled.rows);
    return ok;
}

static bool check_scored_rows(context *ctx, const assessment_request *request, const assessment *assessment) {
    const target target = labelling_target(request->pipeline);
    const char *name = request->rows->name, *weight = trained_weight(request->pipeline);
    const size_t scored = assessment->scored.truth.shape.rows, usable = assessment->counts.usable;
    if (*weight && !find_weight(request))
        notice(ctx, "%s lacks the run's weights, \"%s\", so its rows are scored alike", name, weight);
    TRY(outcome_counts_check(ctx, request->rows, &target, find_weight(request), &assessment->counts));
    if (scored == 0)
        return fail(ctx, SNUG_BAD_INPUT, "%s has no row whose target is known yet", name);
    if (scored < usable)
        notice(ctx, "%s: left out %s whose forward return is not known yet", name,
               format_counted(usable - scored, "row").text);
    return true;
}

static bool add_constant_baseline(context *ctx, const pipeline *pipeline, assessment *assessment) {
    scored_rows *scored = &assessment->scored;
    const size_t width = pipeline->task.output_width;
    TRY(resize_scored_rows(ctx, scored->truth.shape.rows, assessment));
    TRY(resize(ctx, &scored->baseline, width, sizeof(float)));
    double *prior = allocate(ctx, width, sizeof *prior);
    TRY(prior);
    assessment->lacks_prior = !run_prior_read(pipeline->description, width, prior);
    if (assessment->lacks_prior)
        baseline_fit_rows(&scored->truth, NULL, prior);
    baseline_table[0].predict(&(baseline_input){.task = pipeline->task, .prior = prior}, 0, scored->baseline);
    release(prior);
    return true;
}

static bool add_naive_forecasts(context *ctx, const assessment_request *request, const scored_rows *scored) {
    double first_time = INFINITY;
    for (size_t i = 0; i < scored->truth.shape.rows; i++)
        first_time = fmin(first_time, request->history->timeline.times[scored->table_rows[i]]);
    return history_add_naive(ctx, &request->pipeline->target, first_time, request->history);
}

static bool measure_drifts(context *ctx, assessment *assessment) {
    TRY(resize(ctx, &assessment->drifts, assessment->watched_count, sizeof(column_drift)));
    for (size_t i = 0; i < assessment->watched_count; i++) {
        column_drift *drift = &assessment->drifts[assessment->drift_count++];
        TRY(drift_tally_measure(ctx, &assessment->watched[i].tally, drift));
        assessment->drifted_count += drift->has_drifted;
    }
    return sort_items(ctx, assessment->drifts, assessment->drift_count, sizeof(column_drift), compare_drifts);
}

bool assessment_finish(context *ctx, const assessment_request *request, assessment *assessment) {
    TRY(check_scored_rows(ctx, request, assessment));
    if (request->history)
        TRY(add_naive_forecasts(ctx, request, &assessment->scored));
    else
        TRY(add_constant_baseline(ctx, request->pipeline, assessment));
    return measure_drifts(ctx, assessment);
}

/* AUC and a baseline's quantiles sort the rows. */
size_t assessment_row_bytes(const assessment *assessment) {
    const scored_rows *scored = &assessment->scored;
    const size_t kept_floats = (scored->truth.weights ? 2U : 1U) + output_width(&scored->truth.shape) +
                               (scored->quantiles ? scored->levels.count : 0);
    const size_t sorted_floats = scored->levels.count ? 4 : scored->truth.shape.class_count ? 2 : 0;
    return (kept_floats + sorted_floats) * sizeof(float);
}

void assessment_free(assessment *assessment) {
    scored_rows_free(&assessment->scored);
    release(assessment->drifts);
    release(assessment->profile.columns);
    for (size_t i = 0; i < assessment->watched_count; i++) {
        release(assessment->watched[i].name);
        drift_tally_free(&assessment->watched[i].tally);
    }
    release(assessment->watched);
}
