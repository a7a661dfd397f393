#include "jobs/permuting.h"

#include "fit/member_fit.h"
#include "present/permuted.h"

typedef struct saved_fits {
    run_job *job;
    const training *training; /* for a net */
    const auto_plan *planned; /* for a blend */
    buffer bytes;
} saved_fits;

static permutation_request request_for(saved_fits *fits, const problem *problem) {
    return (permutation_request){
        .problem = problem, .temperature = 1, .kernels = fits->job->session->runtime.allowance.kernels, .user = fits};
}

static const fold *net_fold(context *ctx, void *user, size_t index) {
    (void)ctx, (void)index;
    return ((const saved_fits *)user)->training->fold;
}

static bool net_member(context *ctx, void *user, size_t fold, size_t member, permuted_member *out) {
    (void)fold, (void)member;
    saved_fits *fits = user;
    const fit_result *fit = &fits->training->fit;
    fits->bytes.ctx = ctx;
    if (fits->bytes.length == 0) {
        TRY(fit->learner->save(ctx, fit->model, &fits->bytes));
        TRY(buffer_ok(&fits->bytes));
    }
    *out = (permuted_member){.schema = &fits->training->fold->schema,
                             .learner = fit->learner,
                             .bytes = buffer_slice(&fits->bytes),
                             .weight = 1};
    return true;
}

static bool measure(saved_fits *fits, const permutation_request *request) {
    context *ctx = fits->job->session->ctx;
    model_summary *model = &fits->job->result.model;
    const bool ok = permutation_measure(ctx, request, &model->permutation);
    buffer_free(&fits->bytes);
    return ok && permutation_stand_in(ctx, &model->permutation, &model->importance);
}

/* The net may have been trained on a GPU, so a copy of it is loaded on the CPU. */
bool permute_training(run_job *job, const training *training) {
    if (!training->fit.learner->predict_on)
        return true;
    saved_fits fits = {.job = job, .training = training};
    permutation_request request = request_for(&fits, training->spec.problem);
    request.trained_rows = training->rounds * training->fold->rows.train.count;
    request.member_count = request.fold_count = 1;
    request.fold_at = net_fold;
    request.member_at = net_member;
    return measure(&fits, &request);
}

static const fold *blend_fold(context *ctx, void *user, size_t index) {
    return shared_folds_get(ctx, &((const saved_fits *)user)->planned->folds, index);
}

static bool blend_member(context *ctx, void *user, size_t index, size_t member, permuted_member *out) {
    saved_fits *fits = user;
    const auto_plan *planned = fits->planned;
    out->weight = fits->job->result.leaderboard.entries[member].weight;
    if (out->weight == 0)
        return true;
    const fold *fold = shared_folds_get(ctx, auto_member_folds(planned, member), index);
    stored_member_fit fit;
    fits->bytes.ctx = ctx;
    TRY(fold);
    TRY(member_fit_read(ctx, &fits->job->ledger, auto_fold_task(planned, member, index), &planned->problem, fold,
                        &fits->bytes, &fit));
    fits->bytes.bytes[fit.model.length] = '\0'; /* over what follows the model, which is not needed */
    out->schema = &fold->schema;
    out->learner = planned->learners[member];
    out->bytes = fit.model;
    return true;
}

bool permute_blend(run_job *job, const auto_plan *planned) {
    saved_fits fits = {.job = job, .planned = planned};
    permutation_request request = request_for(&fits, &planned->problem);
    request.member_count = job->result.leaderboard.ran;
    request.temperature = job->result.leaderboard.temperature;
    request.fold_count = planned->problem.fold_count;
    request.fold_at = blend_fold;
    request.member_at = blend_member;
    return measure(&fits, &request);
}
