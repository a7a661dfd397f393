#include "inspection/explanation.h"

#include "base/memory.h"
#include "features/history/history.h"
#include "inspection/additive.h"
#include "inspection/sampling.h"
#include "runtime/runtime.h"

#include <string.h>

/* What a row's parts add up to so far. */
typedef enum row_state { UNEXPLAINED, IN_MARGINS, IN_PREDICTIONS } row_state;

typedef struct explainer {
    const explanation_request *request;
    const pipeline *pipeline;
    explanation *out;
    float *predictions; /* [rows, output_width] */
    uint8_t *states;    /* [rows] */
    size_t sampled_members, sampled_so_far;

    /* Of the member being explained. */
    const member *member;
    const float *member_predictions;
    uint32_t *input_rows, *outputs; /* [its rows] */
} explainer;

static float *parts_of(const explainer *explainer, size_t row) {
    return explainer->out->values + row * explainer->out->width;
}

static size_t output_of(const explainer *explainer, size_t row) {
    const explanation *out = explainer->out;
    return explanation_names_classes(out) ? (size_t)parts_of(explainer, row)[out->width - 1] : 0;
}

static double prediction_of(const explainer *explainer, size_t row) {
    return explainer->predictions[row * explainer->pipeline->task.output_width + output_of(explainer, row)];
}

/* Spreads what the parts lack of the total over the columns, by their sizes. */
static void close_gap(double *parts, size_t columns, double total) {
    double gap = total - parts[columns], size = 0;
    for (size_t i = 0; i < columns; i++) {
        gap -= parts[i];
        size += fabs(parts[i]);
    }
    for (size_t i = 0; size > 0 && i < columns; i++)
        parts[i] += gap * fabs(parts[i]) / size;
}

static void take_parts(void *user, size_t index, double *parts, bool are_margins) {
    explainer *explainer = user;
    const task_spec task = explainer->pipeline->task;
    const size_t row = explainer->input_rows[index], columns = explained_columns(explainer->out);
    if (task_is_multiclass(task) && !are_margins) /* a path's mean gradient was only estimated */
        close_gap(parts, columns, explainer->member_predictions[index * task.output_width + explainer->outputs[index]]);
    float *totals = parts_of(explainer, row);
    const double weight = explainer->member->weight / (are_margins ? explainer->pipeline->temperature : 1);
    for (size_t i = 0; i <= columns; i++)
        totals[i] = (float)(totals[i] + weight * parts[i]);
    explainer->states[row] = are_margins ? IN_MARGINS : IN_PREDICTIONS;
}

/* What a regression would learn from a row whose target was the usual one. */
static double usual_label(const explainer *explainer, const history *history, size_t row) {
    if (is_relative(history->recipe.transform) || history->scales)
        return 0;
    const double label = history_label(history, row, history_offset(history) + *explainer->pipeline->history.prior);
    return isnan(label) ? 0 : label;
}

/* For a member that reads nothing but the target's history. */
static void credit_series(explainer *explainer, const dataset *rows) {
    const double weight = explainer->member->weight;
    for (size_t i = 0; i < rows->shape.rows; i++) {
        const double start = usual_label(explainer, rows->history, rows->history_rows[i]);
        const double rise = explainer->member_predictions[i] - start;
        float *parts = parts_of(explainer, explainer->input_rows[i]);
        if (!isfinite(rise)) /* the baseline will take the row */
            continue;
        parts[own_target_column(&explainer->out->columns)] += (float)(weight * rise);
        parts[explained_columns(explainer->out)] += (float)(weight * start);
        explainer->states[explainer->input_rows[i]] = IN_PREDICTIONS;
    }
    explainer->out->methods.by_history = true;
}

static bool is_always_sampled(const member *member) {
    return !member->learner->copy_trees && !member->learner->terms && !member->learner->reads_history;
}

static bool attribute(context *ctx, explainer *explainer, const attribution *request, tree_model *trees) {
    const member *member = request->member;
    explanation_methods *methods = &explainer->out->methods;
    if (member->learner->reads_history) {
        credit_series(explainer, request->rows);
        return true;
    }
    if (member->learner->terms) {
        methods->linear_terms = true;
        return attribute_additive(ctx, request, NULL, &methods->rescaled);
    }
    if (member->learner->copy_trees) {
        TRY(member->learner->copy_trees(ctx, member->model, trees));
        methods->tree_shap |= !trees->obstacle.text[0];
        if (!trees->obstacle.text[0])
            return attribute_additive(ctx, request, trees, &methods->rescaled);
        methods->obstacle = trees->obstacle;
    }
    methods->sampled = true;
    if (is_sole_member(request) || !is_always_sampled(member))
        return attribute_by_sampling(ctx, request, 0, 1);
    return attribute_by_sampling(ctx, request, explainer->sampled_so_far++, explainer->sampled_members);
}

static bool explain_member(context *ctx, void *user, const member *member, const encoding *encoding,
                           const dataset *rows, const float *values) {
    explainer *explainer = user;
    const pipeline *pipeline = explainer->pipeline;
    explainer->member = member;
    explainer->member_predictions = values;
    TRY(reserve(ctx, &explainer->input_rows, rows->shape.rows, sizeof(uint32_t)));
    TRY(reserve(ctx, &explainer->outputs, rows->shape.rows, sizeof(uint32_t)));
    for (uint32_t i = 0; i < rows->shape.rows; i++) {
        const uint32_t row = encoding->rows ? encoding->rows->rows[i] : i;
        explainer->input_rows[i] = pipeline->timed ? encoding->data->origin->origin_rows[row] : row;
        explainer->outputs[i] = (uint32_t)output_of(explainer, explainer->input_rows[i]);
    }
    input_owners owners;
    tree_model trees = {0};
    const attribution request = {.member = member,
                                 .task = pipeline->task,
                                 .rows = rows,
                                 .outputs = explainer->outputs,
                                 .columns = &explainer->out->columns,
                                 .owners = &owners,
                                 .profile = &explainer->out->profile,
                                 .device = explainer->request->device,
                                 .deliver = take_parts,
                                 .user = explainer};
    const size_t channels = rows->samples ? rows->shape.sample.channels : 0;
    const bool ok = input_owners_find(ctx, request.columns, &member->schema, channels, &owners) &&
                    attribute(ctx, explainer, &request, &trees);
    tree_model_free(&trees);
    input_owners_free(&owners);
    return ok;
}

/* Scales a row's parts so that they sum to `rise`. Where they cancel, the secant is unsure, so they take the tangent's
 * slope, and share out what that misses. Returns what is left over, if they are all 0. */
static double scale_parts(float *parts, size_t columns, double rise, double tangent) {
    double run = 0, size = 0;
    for (size_t i = 0; i < columns; i++) {
        run += parts[i];
        size += fabs((double)parts[i]);
    }
    const double slope = fabs(run) > 1e-3 * size ? rise / run : tangent;
    for (size_t i = 0; size > 0 && i < columns; i++)
        parts[i] = (float)(slope * parts[i] + (rise - slope * run) * fabs((double)parts[i]) / size);
    return size > 0 ? 0 : rise;
}

static void turn_to_log_odds(const explainer *explainer, size_t row) {
    const size_t columns = explained_columns(explainer->out);
    float *parts = parts_of(explainer, row);
    const double start = parts[columns], rise = log_odds(prediction_of(explainer, row)) - log_odds(start);
    parts[columns] =
        (float)(log_odds(start) + scale_parts(parts, columns, rise, 1 / fmax(start * (1 - start), 0x1p-24)));
}

/* Each row has a scale of its own, which nobody chose, so its parts go back into the target's units. Its centre comes
 * from the target's history, and so counts as that column's. */
static void undo_scaling(const explainer *explainer, const history *history, size_t merged_row) {
    const size_t row = history->data->origin_rows[merged_row], columns = explained_columns(explainer->out);
    const double *prior = explainer->pipeline->history.prior;
    float *parts = parts_of(explainer, row), start = parts[columns];
    history_restore(history, merged_row, prior, &start);
    const double tangent = isfinite(history->scales[merged_row]) ? history->scales[merged_row] : 0;
    const double left = scale_parts(parts, columns, prediction_of(explainer, row) - start, tangent);
    parts[own_target_column(&explainer->out->columns)] += (float)(left + start - *prior);
    parts[columns] = (float)*prior;
    explainer->out->methods.rescaled = true;
}

/* A baseline reads nothing but the target's history. */
static void credit_baseline(const explainer *explainer, const history *history, size_t merged_row) {
    const size_t row = history->data->origin_rows[merged_row];
    double start = explainer->pipeline->history.prior[output_of(explainer, row)], total = prediction_of(explainer, row);
    if (sums_before_transform(explainer->pipeline)) {
        start = usual_label(explainer, history, merged_row);
        total = history_label(history, merged_row, history_offset(history) + total);
    }
    float *parts = parts_of(explainer, row);
    parts[own_target_column(&explainer->out->columns)] = isnan(total) ? 0 : (float)(total - start);
    parts[explained_columns(explainer->out)] = (float)start;
    explainer->states[row] = IN_PREDICTIONS;
    explainer->out->methods.by_history = true;
}

static bool finish_forecast(context *ctx, void *user, history *history) {
    const explainer *explainer = user;
    const explanation_request *request = explainer->request;
    for (size_t row = 0; row < history->data->rows; row++) {
        const uint32_t input_row = history->data->origin_rows[row];
        if (input_row != NO_ROW && explainer->states[input_row] == UNEXPLAINED)
            credit_baseline(explainer, history, row);
        else if (input_row != NO_ROW && history->scales)
            undo_scaling(explainer, history, row);
    }
    return shown_values_add(ctx, &request->input->rows, history, &explainer->out->columns.names,
                            &explainer->out->shown);
}

/* Members are explained as they predict, so the class to explain has to be known from an earlier pass. */
static bool note_classes(context *ctx, explainer *explainer) {
    const explanation_request *request = explainer->request;
    const task_spec task = explainer->pipeline->task;
    context quiet = context_trial(ctx);
    prediction_notes notes;
    pipeline_predict(&quiet, request->pipeline, request->input, request->device, explainer->predictions, &notes);
    prediction_notes_free(&notes);
    TRY(pass_failure(&quiet, ctx));
    for (size_t row = 0; row < explainer->out->block_rows; row++)
        parts_of(explainer, row)[explainer->out->width - 1] =
            (float)likeliest_class(explainer->predictions + row * task.output_width, task.class_count);
    return true;
}

static bool start_explanation(context *ctx, const explanation_request *request, explanation *out) {
    const pipeline *pipeline = request->pipeline;
    const history_recipe *recipe = pipeline->timed ? &pipeline->history.recipe : NULL;
    TRY(own_columns_list(ctx, recipe ? NULL : &pipeline->members[0].schema, recipe, &pipeline->input.image_columns,
                         &pipeline->input.source_columns, &out->columns));
    TRY(run_profile_read(ctx, pipeline->description, &out->profile));
    out->methods.lacks_profile = out->profile.count == 0;
    out->width = explained_columns(out) + 1 + task_is_multiclass(pipeline->task);
    out->bias_offset = sums_before_transform(pipeline) ? 0 : pipeline->target.offset;
    out->shown.most_rows = request->most_shown;
    out->sizes = allocate(ctx, explained_columns(out), sizeof(double));
    return out->sizes != NULL;
}

static bool start_block(context *ctx, explainer *explainer) {
    const pipeline *pipeline = explainer->pipeline;
    explanation *out = explainer->out;
    const size_t rows = out->block_rows = explainer->request->input->rows.rows;
    release(out->values);
    out->values = allocate(ctx, rows * out->width, sizeof(float));
    explainer->predictions = allocate(ctx, rows * pipeline->task.output_width, sizeof(float));
    explainer->states = allocate(ctx, rows, 1);
    TRY(out->values && explainer->predictions && explainer->states);
    for (size_t i = 0; i < pipeline->member_count; i++)
        explainer->sampled_members += is_always_sampled(&pipeline->members[i]);
    return !task_is_multiclass(pipeline->task) || note_classes(ctx, explainer);
}

/* Keeps what the summary and the report need of a block. */
static bool remember_block(context *ctx, explanation *out) {
    const shown_values *shown = &out->shown;
    for (size_t row = 0; row < out->block_rows; row++)
        for (size_t i = 0; i < explained_columns(out); i++)
            out->sizes[i] += fabs((double)explained_row(out, row)[i]);
    TRY(resize(ctx, &out->shown_parts, shown->count * out->width, sizeof(float)));
    for (size_t slot = 0; slot < shown->count; slot++)
        if (shown->rows[slot] >= out->rows)
            memcpy(out->shown_parts + slot * out->width, explained_row(out, shown->rows[slot] - out->rows),
                   out->width * sizeof(float));
    out->rows += out->block_rows;
    return true;
}

static bool explain_block(context *ctx, explainer *explainer, prediction_notes *notes) {
    const explanation_request *request = explainer->request;
    const pipeline *pipeline = explainer->pipeline;
    explanation *out = explainer->out;
    const prediction_observer observer = {
        .on_member = explain_member, .on_forecast = finish_forecast, .user = explainer};
    prediction_input observed = *request->input;
    observed.observer = &observer;
    if (out->rows == 0)
        TRY(start_explanation(ctx, request, out));
    TRY(start_block(ctx, explainer));
    TRY(pipeline_predict_part(ctx, pipeline, &observed, request->device, explainer->predictions, notes));
    for (size_t row = 0; task_is_classification(pipeline->task) && row < out->block_rows; row++)
        if (explainer->states[row] == IN_PREDICTIONS)
            turn_to_log_odds(explainer, row);
    if (!pipeline->timed)
        TRY(shown_values_add(ctx, &observed.rows, NULL, &out->columns.names, &out->shown));
    return remember_block(ctx, out);
}

bool pipeline_explain(context *ctx, const explanation_request *request, explanation *out, prediction_notes *notes) {
    explainer explainer = {.request = request, .pipeline = request->pipeline, .out = out};
    const bool ok = explain_block(ctx, &explainer, notes);
    release(explainer.predictions);
    release(explainer.states);
    release(explainer.input_rows);
    release(explainer.outputs);
    return ok;
}

void explanation_free(explanation *explanation) {
    dictionary_free(&explanation->columns.names);
    release(explanation->profile.columns);
    release(explanation->values);
    release(explanation->sizes);
    shown_values_free(&explanation->shown);
    release(explanation->shown_parts);
}
