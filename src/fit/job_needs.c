#include "fit/job_needs.h"

#include "base/memory.h"
#include "features/deferred.h"
#include "features/derived/choose.h"
#include "fit/training_bands.h"
#include "learners/learners.h"
#include "model/step_scores.h"
#include "table/on_disk.h"

#include <string.h>

/* Measured by bench/memory_sweep.py. Text is that of the summary, the report and the JSON together. */
enum {
    COLUMN_SUMMARY_BYTES = 128,
    COLUMN_TEXT_BYTES = 250,
    NAME_COPIES = 8, /* of a column's name, in trees and texts */
    HASH_TEXT_BYTES = 32,
    SCORE_TEXT_BYTES = 48,
    RANKED_ROW_BYTES = 32, /* to sort a row by its probability */
    RANKED_IN_PLACE_BYTES = 12,
    PANEL_ROW_BYTES = 72, /* under --time, to group a row by entity and time, and to test it against a rival */
    ENTITY_BYTES = 32,
    LEDGER_BYTES = 512 << 10, /* SQLite's code and its cache */
    TRIAL_BYTES = 4 << 10,    /* its request, its scores and its learning curve */
    TRIALS_UNDER_TIME_LIMIT = 1000
};

static size_t width_of(const problem *problem) {
    return task_of_target(&problem->target).output_width;
}

/* The rows that the job scores: without a validation set, its training rows. */
static size_t count_scored_rows(const plan_request *request) {
    if (request->walk)
        return tested_rows(request->walk).end - tested_rows(request->walk).begin;
    const size_t rows = problem_validation_rows(request->problem);
    return rows ? rows : request->train_rows;
}

/* A scored row has a label, perhaps a weight, a prediction and a baseline; under --time, a last value and a place. */
static size_t scored_row_bytes(const problem *problem) {
    const size_t weighted = problem->outcomes.weights != NULL;
    return (1 + weighted + 2 * width_of(problem) + 2 * (size_t)problem->timed) * sizeof(float);
}

/* Those on a scorecard. */
static size_t count_scores(const problem *problem) {
    size_t count = 0;
    for (const metric *each = metric_table; each < metric_table + metric_count; each++)
        count += metric_applies(each, task_of_target(&problem->target), problem->timed);
    return count * (2 + has_last_values(problem));
}

/* A job of one fit has fitted its schema by now, and holds it. */
static derived_needs needs_of_derived(const plan_request *request, size_t rows) {
    const schema *schema = request->schema;
    derived_needs needs =
        derivations_measure(&request->problem->candidates, schema->columns, schema->column_count, rows);
    if (request->layout == LAYOUT_SHARED && request->problem->fold_count == 1 && !request->refit)
        needs.kept_bytes = needs.fitting_bytes = 0;
    return needs;
}

/* Beside its features, a row has a label and perhaps a weight, a sample's index and a place in a history. */
job_needs needs_of_fit(const plan_request *request, const dataset_shape *shape) {
    const size_t row_floats = (shape->is_deferred ? 0 : shape->width) + 1 + shape->weighted +
                              (shape->sample.positions > 0) + request->problem->timed;
    size_t floats = (shape->rows + request->valid_rows) * row_floats;
    if (shape->is_deferred) /* a block of the rows is scored at a time */
        floats += size_min(shape->rows + request->valid_rows, loaded_rows(shape)) * shape->width;
    if (request->problem->outcomes.weights && setting_is(request->settings, SET_CLASS_WEIGHT, "balanced"))
        floats += shape->rows + request->valid_rows; /* the balanced weights, beside the user's */
    if (request->refit)                              /* the --valid rows are encoded apart, and then appended */
        floats += request->problem->valid_outcomes.usable.count * row_floats;
    const derived_needs derived = needs_of_derived(request, shape->rows); /* fitted before any row is encoded */
    return (job_needs){.rows = shape->rows,
                       .width = shape->width,
                       .held_bytes = request->held_bytes,
                       .defers_rows = shape->is_deferred,
                       .feature_bytes = derived.kept_bytes + derived.encoding_bytes +
                                        size_max(floats * sizeof(float), derived.fitting_bytes),
                       .image_bytes = images_cache_bytes(&request->problem->images),
                       .decoding_bytes = request->problem->images.decoding_bytes};
}

/* A walk's fit lists its rows, and lists them again to stop early. It then lets go of their features, and encodes and
 * predicts the rows that it tests. The ledger takes a copy of those predictions. */
static size_t walk_fit_bytes(const plan_request *request, const job_needs *fit) {
    const walk *walk = request->walk;
    size_t most_tested = 0;
    for (const walk_fold *fold = walk->folds; fold < walk->folds + walk->fold_count; fold++)
        most_tested = size_max(most_tested, fold->tested.end - fold->tested.begin);
    const size_t testing_bytes = most_tested * (fit->width + 2 + 2 * width_of(request->problem)) * sizeof(float);
    return 2 * fit->rows * sizeof(uint32_t) + size_max(fit->feature_bytes, testing_bytes);
}

/* The identity has a hash of each column, and the recipe. A checkpoint or a ledger holds it as text. */
static size_t record_bytes(const plan_request *request) {
    const table *data = &request->problem->data;
    const size_t hash_bytes = JSON_KEY_BYTES + JSON_STRING_BYTES + 3 * HASH_TEXT_BYTES;
    size_t bytes = data->column_count * hash_bytes;
    if (request->layout != LAYOUT_ONE_LANE) /* a search's best takes the place of its first summary, which is held */
        bytes += request->schema->column_count * COLUMN_SUMMARY_BYTES;
    for (size_t i = 0; i < data->column_count; i++)
        bytes += 5 * strlen(data->columns[i].name);
    if (request->problem->timed)
        bytes += json_bytes(request->problem->history.recipe.description);
    if (request->fits > 0)
        bytes += LEDGER_BYTES;
    if (request->layout != LAYOUT_MANY_TRIALS)
        return bytes;
    const bool may_end_sooner = setting_given(request->settings, SET_TIME_LIMIT);
    return bytes + TRIAL_BYTES * (may_end_sooner ? size_min(request->fits, TRIALS_UNDER_TIME_LIMIT) : request->fits);
}

/* run.json is written a column at a time. A later fit may meet more of a column's categories than the first did. */
static size_t listed_column_bytes(const feature *feature, const column *column) {
    const dictionary *words = &column->categories;
    if (feature->left_out && feature->categories.count > 0)
        return feature->categories.count * JSON_STRING_BYTES + 2 * dictionary_bytes(&feature->categories);
    if (feature->left_out || words->count == 0)
        return feature->level_count * JSON_NUMBER_BYTES;
    const size_t word_bytes = divide_up(words->starts[words->count], words->count);
    return size_min(words->count, MAX_CATEGORIES) * (JSON_STRING_BYTES + word_bytes);
}

/* Each column has its source's name and type, an importance, and its lines of text; and each fold has its scores. */
static size_t describing_bytes(const plan_request *request) {
    const problem *problem = request->problem;
    size_t bytes = (problem->data.source_columns.count + problem->data.source_types.count) * JSON_STRING_BYTES;
    const derived_needs derived = needs_of_derived(request, request->train_rows);
    size_t listing_bytes = derived.listing_bytes;
    for (size_t i = 0; i < request->schema->column_count; i++) {
        const feature *feature = &request->schema->columns[i];
        bytes += JSON_KEY_BYTES + JSON_NUMBER_BYTES + COLUMN_TEXT_BYTES + NAME_COPIES * strlen(feature->name);
        if (!feature->is_derived)
            listing_bytes = size_max(listing_bytes, listed_column_bytes(feature, problem->candidates.columns[i]));
    }
    if (request->walk)
        bytes += request->walk->fold_count * (sizeof(scorecard) + (7 + count_scores(problem)) * SCORE_TEXT_BYTES);
    const size_t steps = size_min(problem->history.recipe.horizon, count_scored_rows(request));
    bytes += steps * (sizeof(step_score) + (7 + count_scores(problem)) * SCORE_TEXT_BYTES);
    return bytes + derived.kept_bytes + listing_bytes;
}

/* What scoring keeps, beyond the scored rows, and the most that it borrows: to rank those rows, to find each entity's,
 * or, for a run that can predict, to sort the intervals between times. */
static size_t scoring_bytes(const plan_request *request, size_t scored_rows, bool saves_run) {
    const problem *problem = request->problem;
    const size_t sorted_bytes = problem_is_on_disk(problem) ? scored_rows * RANKED_IN_PLACE_BYTES + SORTING_COPY_BYTES
                                                            : scored_rows * RANKED_ROW_BYTES;
    const size_t ranking_bytes = problem->target.classes.count ? sorted_bytes : 0;
    if (!problem->timed)
        return ranking_bytes;
    const timeline *line = &problem->history.timeline;
    const size_t entity_bytes = ENTITY_BYTES + count_scores(problem) * sizeof(double) * 5 / 4;
    const size_t finding_bytes = problem->data.rows * sizeof(uint32_t) + line->most_rows * scored_row_bytes(problem);
    const size_t judging_bytes = scored_rows * (PANEL_ROW_BYTES + 2 * width_of(problem) * sizeof(float));
    const bool saves_history = saves_run && (!request->walk || setting_on(request->settings, SET_SAVE_MODELS));
    const size_t sorting_bytes = saves_history ? problem->data.rows * (2 * sizeof(double) + sizeof(uint32_t)) : 0;
    return size_min(line->entity_count, scored_rows) * entity_bytes +
           size_max(ranking_bytes + size_max(finding_bytes, judging_bytes), sorting_bytes);
}

/* A fold's probabilities are held until they have been copied. Other learners count them among their own arrays. */
static size_t net_prediction_bytes(const plan_request *request, size_t scored_rows) {
    const size_t width = width_of(request->problem);
    if (width == 1 || !family_of(request->settings)->has_batches)
        return 0;
    return divide_up(scored_rows, request->problem->fold_count) * width * sizeof(float);
}

/* What a table on disk has resident, at times when no learner is training. A fit's labels are gathered, and its prior
 * is found, through a list of rows. A later fit lists its rows, and may sort a column for its schema. At the end each
 * column is profiled. */
static void allow_for_visits(const plan_request *request, const dataset_shape *shape, size_t scored_bytes,
                             job_needs *needs) {
    const problem *problem = request->problem;
    const size_t lists = 2 + (problem->outcomes.weights != NULL), rows = problem->data.rows + problem->valid_data.rows;
    const size_t visit_bytes =
        size_max(table_visit_bytes(&problem->data, 1), table_visit_bytes(&problem->valid_data, 1));
    const size_t predicted_bytes = count_scored_rows(request) * width_of(problem) * sizeof(float) / problem->fold_count;
    const size_t uncounted_bytes = net_prediction_bytes(request, count_scored_rows(request)) ? 0 : predicted_bytes;
    size_t between_bytes = needs->feature_bytes + uncounted_bytes + lists * rows * sizeof(float) + SPILL_SLACK_BYTES;
    if (problem->fold_count > 1 || request->refit)
        between_bytes = size_max(between_bytes, scored_bytes + visit_bytes + rows * sizeof(double));
    needs->loading_bytes = PROGRAM_BYTES + needs->held_bytes + needs->record_bytes + between_bytes;
    const size_t profiling_bytes = scored_bytes + visit_bytes + describing_bytes(request);
    const bool reads_rows_again = count_quantiles(request->settings) > 0 || family_of(request->settings)->has_batches;
    needs->finishing_bytes = size_max(needs->finishing_bytes + (reads_rows_again ? visit_bytes : 0), profiling_bytes);
    if (!shape->is_deferred)
        needs->feature_bytes += SPILL_SLACK_BYTES;
}

job_needs needs_of_job(const plan_request *request, const dataset_shape *shape, bool saves_run) {
    const problem *problem = request->problem;
    const size_t scored_rows = count_scored_rows(request), scored_bytes = scored_rows * scored_row_bytes(problem);
    job_needs needs = needs_of_fit(request, shape);
    needs.finishing_bytes = scored_bytes + scoring_bytes(request, scored_rows, saves_run);
    needs.finishing_bytes += quantile_scoring_bytes(problem, request->settings, scored_rows);
    if (request->walk) {
        needs.feature_bytes = walk_fit_bytes(request, &needs);
        needs.finishing_bytes += scored_rows * 2 * width_of(problem) * sizeof(float); /* as they are gathered */
    } else {
        needs.feature_bytes += scored_bytes + net_prediction_bytes(request, scored_rows);
        if (problem->labelled_rows > problem->outcomes.usable.count) /* a fold encodes its scored rows apart */
            needs.feature_bytes += divide_up(scored_rows, problem->fold_count) * (shape->width + 2) * sizeof(float);
    }
    if (saves_run) {
        needs.record_bytes = record_bytes(request);
        needs.finishing_bytes += describing_bytes(request);
    }
    if (problem_is_on_disk(problem))
        allow_for_visits(request, shape, scored_bytes, &needs);
    return needs;
}
