#include "fit/fold.h"

#include "base/memory.h"
#include "base/spill.h"
#include "features/deferred.h"

/* The lists of a table on disk go there too. */
static bool rest_rows(context *ctx, const problem *problem, fold *fold) {
    problem_rest(problem);
    TRY(block_spill(ctx, &fold->rows.train.rows));
    return block_spill(ctx, &fold->rows.valid.rows);
}

bool fold_choose(context *ctx, const problem *problem, size_t index, fold *out) {
    *out = (fold){0};
    TRY(split_fold(ctx, problem, index, &out->rows));
    TRY(split_scored(ctx, problem, index, &out->rows, &out->scored_rows));
    TRY(rest_rows(ctx, problem, out));
    /* Models that are averaged into one must number the columns and the categories alike. */
    const bool is_averaged = problem->bagged && !problem->refit;
    TRY(schema_fit(ctx, &problem->candidates, is_averaged ? problem->outcomes.usable : out->rows.train, &out->schema));
    return rest_rows(ctx, problem, out);
}

static encoding encoding_of(const problem *problem, const fold *fold, const row_set *rows, const outcomes *outcomes) {
    return (encoding){.schema = &fold->schema,
                      .data = problem->candidates.data,
                      .rows = rows,
                      .outcomes = outcomes,
                      .class_count = problem->target.classes.count,
                      .samples = problem->candidates.samples,
                      .embeddings = problem->candidates.derive.embeddings,
                      .history = problem->timed ? &problem->history : NULL,
                      .is_deferred = fold->defers_rows};
}

/* Its unseen categories get a notice when it is scored, and not again in the refit. */
static bool encode_valid_file(context *ctx, const problem *problem, bool refit, fold *fold) {
    encoding encoding = encoding_of(problem, fold, &problem->valid_outcomes.usable, &problem->valid_outcomes);
    encoding.data = &problem->valid_data;
    encoding.first_sample = problem->data.rows;
    encoding.unseen = refit ? NULL : json_object();
    bool ok = encoding.rows->count == 0 || schema_encode(ctx, &encoding, &fold->valid);
    json_decref(encoding.unseen);
    return ok && (!refit || dataset_absorb(ctx, &fold->train, &fold->valid));
}

bool fold_encode(context *ctx, const problem *problem, bool refit, fold *fold) {
    const encoding train = encoding_of(problem, fold, &fold->rows.train, &problem->outcomes);
    const encoding valid = encoding_of(problem, fold, &fold->rows.valid, &problem->outcomes);
    const encoding scored = encoding_of(problem, fold, &fold->scored_rows, &problem->outcomes);
    TRY(schema_encode(ctx, &train, &fold->train));
    TRY(rest_rows(ctx, problem, fold));
    if (fold->scored_rows.count)
        TRY(schema_encode(ctx, &scored, &fold->scored));
    if (problem->method == VALIDATE_FILE)
        TRY(encode_valid_file(ctx, problem, refit, fold));
    else if (fold->rows.valid.count > 0)
        TRY(schema_encode(ctx, &valid, &fold->valid));
    return rest_rows(ctx, problem, fold);
}

bool fold_prepare(context *ctx, const settings *settings, const learner *learner, fold *fold) {
    if (!learner->prepare)
        return true;
    fold->prepared = learner->prepare(ctx, settings, &fold->train, &fold->valid);
    TRY(fold->prepared);
    fold->preparer = learner;
    return true;
}

bool fold_encode_unlabelled(context *ctx, const problem *problem, const fold *fold, row_set rows, dataset *out) {
    const encoding encoding = encoding_of(problem, fold, &rows, NULL);
    return schema_encode(ctx, &encoding, out);
}

void fold_free_datasets(fold *fold) {
    if (fold->preparer)
        fold->preparer->free_prepared(fold->prepared);
    fold->prepared = NULL;
    fold->preparer = NULL;
    dataset_free(&fold->train);
    dataset_free(&fold->valid);
    dataset_free(&fold->scored);
}

void fold_free(fold *fold) {
    fold_free_datasets(fold);
    schema_free(&fold->schema);
    row_split_free(&fold->rows);
    release(fold->scored_rows.rows);
    *fold = (struct fold){0};
}
