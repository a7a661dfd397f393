#include "inspection/permutation.h"

#include "base/memory.h"
#include "base/random.h"
#include "features/profile.h"
#include "fit/fold.h"
#include "inspection/mixing.h"
#include "model/temperature.h"
#include "runtime/runtime.h"

#include <string.h>

/* A trial is one row with one donor. */
enum { MOST_TRIALS = 1000, FEWEST_TRIALS = 16, MOST_DONORS = 5, ENOUGH_ROWS = 300, MOST_CELLS = 1 << 17 };

/* Each member makes up to this many predictions. A lone net makes no more than some hundredths of a second allow,
 * unless that is under a twelfth of its training's work, and never takes more than some tenths. */
enum { USUAL_PREDICTIONS = 20000, TRAINED_ROWS_A_PREDICTION = 4 };
static const double USUAL_FLOPS = 2e9, MOST_FLOPS = 2e10;

typedef struct shuffler {
    context *ctx;
    const permutation_request *request;
    own_columns columns;
    size_t most_trials;
    double *rises; /* [columns], each weighted by its fold's rows */

    /* Of the current fold. */
    encoding encoding;
    row_set rows;
    dataset truth;      /* [trials] */
    float *blended;     /* [columns + 1, trials, output_width]; the last are of the rows as they are */
    float *predictions; /* [2, trials, output_width]: one member's, as they are and shuffled */
    mixed_row *mixes;   /* [trials] */
} shuffler;

static size_t count_cells(const shuffler *shuffler) {
    return shuffler->truth.shape.rows * output_width(&shuffler->truth.shape);
}

/* Chooses a fold's rows, and repeats their labels for each trial. */
static bool choose_rows(shuffler *shuffler, const fold *fold, permutation_importance *out) {
    context *ctx = shuffler->ctx;
    const problem *problem = shuffler->request->problem;
    const bool from_file = problem->method == VALIDATE_FILE;
    const outcomes *outcomes = from_file ? &problem->valid_outcomes : &problem->outcomes;
    const row_set all = from_file ? outcomes->usable : fold->rows.valid.count ? fold->rows.valid : fold->rows.train;
    const size_t count = size_min(all.count, shuffler->most_trials);
    const size_t trials = count * size_min(MOST_DONORS, shuffler->most_trials / count);
    dataset *truth = &shuffler->truth;
    out->on_training_rows |= !from_file && fold->rows.valid.count == 0;
    truth->shape = (dataset_shape){.rows = trials, .class_count = problem->target.classes.count};
    shuffler->rows.count = count;
    shuffler->encoding = (encoding){.data = from_file ? &problem->valid_data : problem->candidates.data,
                                    .rows = &shuffler->rows,
                                    .class_count = truth->shape.class_count,
                                    .samples = problem->candidates.samples,
                                    .embeddings = problem->candidates.derive.embeddings,
                                    .history = problem->timed ? &problem->history : NULL,
                                    .first_sample = from_file ? problem->data.rows : 0};
    TRY(resize(ctx, &shuffler->rows.rows, count, sizeof(uint32_t)));
    TRY(resize(ctx, &truth->labels, trials, sizeof(float)));
    TRY(resize(ctx, &truth->weights, trials, sizeof(float)));
    TRY(resize(ctx, &shuffler->mixes, trials, sizeof(mixed_row)));
    for (size_t i = 0; i < trials; i++) {
        const uint32_t row = shuffler->rows.rows[i % count] = all.rows[sampled_place(i % count, count, all.count)];
        truth->labels[i] = outcomes->labels[row];
        truth->weights[i] = outcomes->weights ? outcomes->weights[row] : 1;
        shuffler->mixes[i] = (mixed_row){
            .own = (uint32_t)(i % count), .donor = (uint32_t)(random_bits(2, i) % count), .donated = {0, 1}};
    }
    return true;
}

/* `places` has 0 for each player that is to come from a donor, and 1 for the rest. */
static bool predict_trials(const shuffler *shuffler, const mixer *mixer, const uint32_t *places, float *out) {
    enum { MOST_AT_ONCE = 256 };
    const size_t trials = shuffler->truth.shape.rows, width = output_width(&shuffler->truth.shape);
    const size_t batch = size_min(MOST_AT_ONCE, mixed_batch_rows(mixer->rows->shape.width));
    for (size_t i = 0; i < trials; i++)
        shuffler->mixes[i].places = places;
    for (size_t first = 0; first < trials; first += batch)
        TRY(mixer_predict(shuffler->ctx, mixer, shuffler->mixes + first, size_min(batch, trials - first),
                          out + first * width));
    return true;
}

static bool add_shuffles(const shuffler *shuffler, const mixer *mixer, uint32_t *places) {
    const size_t cells = count_cells(shuffler), columns = shuffler->columns.names.count;
    for (size_t column = columns + 1; column-- > 0;) {
        bool is_read = false;
        for (size_t i = 0; i < mixer->owners->player_count; i++) {
            const player player = mixer->owners->players[i];
            places[i] = player.columns[0] != column && player.columns[1] != column;
            is_read |= !places[i];
        }
        float *predictions = shuffler->predictions + (is_read ? cells : 0);
        if (is_read || column == columns)
            TRY(predict_trials(shuffler, mixer, places, predictions));
        for (size_t i = 0; i < cells; i++)
            shuffler->blended[column * cells + i] += (float)(mixer->member->weight * predictions[i]);
    }
    return true;
}

/* Such a member reads only the target's history, so shuffling that hands each row its donor's forecast. */
static bool add_series_member(const shuffler *shuffler, const member *member, const dataset *rows) {
    const size_t trials = shuffler->truth.shape.rows, target = own_target_column(&shuffler->columns);
    TRY(member->learner->predict(shuffler->ctx, member->model, rows, shuffler->predictions));
    for (size_t column = 0; column <= shuffler->columns.names.count; column++) {
        for (size_t i = 0; i < trials; i++) {
            const size_t row = column == target ? shuffler->mixes[i].donor : shuffler->mixes[i].own;
            shuffler->blended[column * trials + i] += (float)(member->weight * shuffler->predictions[row]);
        }
    }
    return true;
}

static bool add_member(shuffler *shuffler, const member *member) {
    context *ctx = shuffler->ctx;
    dataset rows = {0};
    input_owners owners = {0};
    uint32_t *places = NULL;
    const mixer mixer = {.member = member,
                         .device = &(device_options){.kernels = shuffler->request->kernels},
                         .owners = &owners,
                         .rows = &rows,
                         .donors = &rows};
    shuffler->encoding.schema = &member->schema;
    bool ok = schema_encode(ctx, &shuffler->encoding, &rows);
    ok = ok && input_owners_find(ctx, &shuffler->columns, &member->schema, rows.shape.sample.channels, &owners);
    ok = ok && resize(ctx, &places, owners.player_count, sizeof *places);
    ok = ok && (member->learner->reads_history ? add_series_member(shuffler, member, &rows)
                                               : add_shuffles(shuffler, &mixer, places));
    release(places);
    input_owners_free(&owners);
    dataset_free(&rows);
    return ok;
}

static bool load_member(shuffler *shuffler, size_t fold, size_t index, member *out) {
    const permutation_request *request = shuffler->request;
    permuted_member saved = {0};
    *out = (member){.borrows_schema = true};
    TRY(request->member_at(shuffler->ctx, request->user, fold, index, &saved));
    if (saved.weight == 0)
        return true;
    *out = (member){.schema = *saved.schema, .learner = saved.learner, .weight = saved.weight, .borrows_schema = true};
    return member_load(shuffler->ctx, task_of_target(&request->problem->target), saved.bytes, out);
}

/* A lone net's cost a row can be anything, so it is weighed before its rows are chosen. */
static bool limit_trials(shuffler *shuffler) {
    const permutation_request *request = shuffler->request;
    const size_t columns = shuffler->columns.names.count + 1;
    const size_t width = task_of_target(&request->problem->target).output_width;
    double predictions = USUAL_PREDICTIONS;
    member only = {.borrows_schema = true};
    const bool ok = request->member_count > 1 || load_member(shuffler, request->fold_count - 1, 0, &only);
    if (only.model && only.learner->predicting_work) {
        const double flops =
            fmax(1, only.learner->predicting_work(only.model, MOST_TRIALS, 1).thread_flops / MOST_TRIALS);
        predictions = fmax(fmin(predictions, USUAL_FLOPS / flops), 2.0 * FEWEST_TRIALS * (double)columns);
        predictions =
            fmin(fmax(predictions, (double)request->trained_rows / TRAINED_ROWS_A_PREDICTION), MOST_FLOPS / flops);
    }
    member_free(&only);
    shuffler->most_trials = size_min(MOST_TRIALS, size_min((size_t)predictions, MOST_CELLS / width) / columns);
    return ok;
}

static bool shuffle_fold(shuffler *shuffler, size_t index, permutation_importance *out) {
    context *ctx = shuffler->ctx;
    const permutation_request *request = shuffler->request;
    const size_t columns = shuffler->columns.names.count;
    const fold *fold = request->fold_at(ctx, request->user, index);
    TRY(fold);
    TRY(choose_rows(shuffler, fold, out));
    const size_t cells = count_cells(shuffler);
    TRY(resize(ctx, &shuffler->predictions, 2 * cells, sizeof(float)));
    TRY(resize(ctx, &shuffler->blended, (columns + 1) * cells, sizeof(float)));
    memset(shuffler->blended, 0, (columns + 1) * cells * sizeof(float));
    for (size_t i = 0; i < request->member_count; i++) {
        member member;
        const bool ok = load_member(shuffler, index, i, &member) && (!member.model || add_member(shuffler, &member));
        member_free(&member);
        TRY(ok);
    }
    temperature_apply(task_of_shape(&shuffler->truth.shape), request->temperature,
                      (columns + 1) * shuffler->truth.shape.rows, shuffler->blended);
    metric_input input = {.truth = &shuffler->truth, .predictions = shuffler->blended + columns * cells};
    const double usual = out->metric->score(ctx, &input);
    for (size_t column = 0; column < columns; column++) {
        input.predictions = shuffler->blended + column * cells;
        shuffler->rises[column] += (double)shuffler->rows.count * (out->metric->score(ctx, &input) - usual);
    }
    out->rows += shuffler->rows.count;
    return succeeded(ctx);
}

static int compare_rises(const void *left, const void *right) {
    const column_rise *a = left, *b = right;
    return a->rise != b->rise ? compare_numbers(&b->rise, &a->rise) : strcmp(a->name, b->name);
}

static bool rank_columns(shuffler *shuffler, permutation_importance *out) {
    const size_t count = shuffler->columns.names.count;
    TRY(resize(shuffler->ctx, &out->columns, count, sizeof(column_rise)));
    out->names = shuffler->columns.names;
    shuffler->columns.names = (dictionary){0};
    for (out->count = 0; out->count < count; out->count++)
        out->columns[out->count] = (column_rise){.name = dictionary_word(&out->names, out->count).bytes,
                                                 .rise = shuffler->rises[out->count] / (double)out->rows};
    return sort_items(shuffler->ctx, out->columns, count, sizeof(column_rise), compare_rises);
}

static bool shuffle_folds(shuffler *shuffler, permutation_importance *out) {
    context *ctx = shuffler->ctx;
    const permutation_request *request = shuffler->request;
    const problem *problem = request->problem;
    const fold *last = request->fold_at(ctx, request->user, request->fold_count - 1);
    TRY(last);
    TRY(own_columns_list(ctx, &last->schema, problem->timed ? &problem->history.recipe : NULL, &problem->image_columns,
                         &problem->data.source_columns, &shuffler->columns));
    TRY(limit_trials(shuffler));
    if (shuffler->most_trials < FEWEST_TRIALS) {
        out->obstacle = format_phrase("it would take too long for so large a model, or so many columns");
        return true;
    }
    shuffler->rises = allocate(ctx, shuffler->columns.names.count, sizeof(double));
    TRY(shuffler->rises);
    for (size_t fold = request->fold_count; fold-- > 0 && out->rows < size_min(ENOUGH_ROWS, shuffler->most_trials);)
        TRY(shuffle_fold(shuffler, fold, out));
    return rank_columns(shuffler, out);
}

bool permutation_measure(context *ctx, const permutation_request *request, permutation_importance *out) {
    context trial = context_trial(ctx);
    shuffler shuffler = {.ctx = &trial, .request = request};
    *out = (permutation_importance){.metric = metric_default(task_of_target(&request->problem->target))};
    shuffle_folds(&shuffler, out);
    dictionary_free(&shuffler.columns.names);
    release(shuffler.rises);
    release(shuffler.rows.rows);
    dataset_free(&shuffler.truth);
    release(shuffler.blended);
    release(shuffler.predictions);
    release(shuffler.mixes);
    if (atomic_load(&trial.status) != SNUG_DOES_NOT_FIT)
        return pass_failure(&trial, ctx);
    permutation_importance_free(out);
    out->obstacle = format_phrase("too little memory was left");
    return true;
}

void permutation_importance_free(permutation_importance *importance) {
    dictionary_free(&importance->names);
    release(importance->columns);
    *importance = (permutation_importance){0};
}
