#include "problem/problem.h"

#include "base/memory.h"
#include "model/baselines.h"
#include "nets/backbone/backbone.h"
#include "table/on_disk.h"

bool problem_is_on_disk(const problem *problem) {
    return table_is_on_disk(&problem->data);
}

static bool spill_outcomes(context *ctx, outcomes *outcomes) {
    TRY(block_spill(ctx, &outcomes->labels));
    TRY(block_spill(ctx, &outcomes->weights));
    return block_spill(ctx, &outcomes->usable.rows);
}

bool problem_spill(context *ctx, problem *problem) {
    return spill_outcomes(ctx, &problem->outcomes) && spill_outcomes(ctx, &problem->valid_outcomes);
}

static void rest_outcomes(const outcomes *outcomes) {
    block_rest(outcomes->labels);
    block_rest(outcomes->weights);
    block_rest(outcomes->usable.rows);
}

void problem_rest(const problem *problem) {
    if (!problem_is_on_disk(problem))
        return;
    rest_outcomes(&problem->outcomes);
    rest_outcomes(&problem->valid_outcomes);
}

/* The rows of a problem on disk are a fold's, or those that are usable. */
static void rest_with_rows(const problem *problem, row_set rows) {
    problem_rest(problem);
    if (problem_is_on_disk(problem))
        block_rest(rows.rows);
}

/* A lagged feature cannot leak, however closely it follows the target; a column in --known can. */
bool problem_advise(context *ctx, const problem *problem, const schema *schema, row_set rows) {
    struct schema judged = *schema;
    outcomes outcomes = problem->outcomes;
    if (problem->timed) {
        judged.column_count = problem->history.known_count;
        outcomes.labels = problem->actual;
    }
    void *claim = table_claim_visit(ctx, &problem->data, 2);
    const bool ok = claim && schema_advise(ctx, &judged, &problem->candidates, &outcomes, rows);
    rest_with_rows(problem, rows);
    release(claim);
    return ok;
}

void problem_prior(const problem *problem, row_set rows, double *out) {
    const dataset labelled = {.shape.class_count = problem->target.classes.count,
                              .labels = problem->timed ? problem->actual : problem->outcomes.labels,
                              .weights = problem->outcomes.weights};
    baseline_fit_rows(&labelled, &rows, out);
    rest_with_rows(problem, rows);
}

problem problem_columns_alone(const problem *whole) {
    problem columns = *whole;
    columns.candidates.samples = NULL;
    columns.earlier_model = (buffer){0};
    columns.refit = false;
    return columns;
}

void problem_free(problem *problem) {
    history_free(&problem->history);
    images_free(&problem->images);
    buffer_free(&problem->earlier_model);
    text_list_free(&problem->image_columns);
    if (problem->backbone)
        backbone_close(problem->backbone);
    release(problem->backbone);
    embeddings_free(&problem->embeddings);
    release(problem->own_vectors);
    release(problem->actual);
    release(problem->cut_times);
    release(problem->scorable.rows);
    text_list_free(&problem->time_names);
    table_free(&problem->data);
    target_free(&problem->target);
    outcomes_free(&problem->outcomes);
    release(problem->candidates.columns);
    text_list_free(&problem->required);
    release(problem->fold_of);
    table_free(&problem->valid_data);
    outcomes_free(&problem->valid_outcomes);
}
