#include "fit/checkpoint.h"

#include "base/clock.h"
#include "learners/learners.h"
#include "problem/identity.h"
#include "runtime/placing.h"

enum { CHECKPOINT_VERSION = 2 };

static const char format_name[] = "snug checkpoint";

static bool transfer_floats(state_stream *stream, float **values, size_t expected) {
    size_t count = expected;
    TRY(transfer_array(stream, values, &count, sizeof(float)));
    return count == expected || state_stream_refuse(stream);
}

static bool transfer_scored(state_stream *stream, const problem *problem, scored_rows *scored) {
    dataset *truth = &scored->truth;
    truth->shape.class_count = problem->target.classes.count;
    TRY(transfer_array(stream, &truth->labels, &truth->shape.rows, sizeof(float)));
    const size_t rows = truth->shape.rows, cells = rows * output_width(&truth->shape);
    TRY(transfer_floats(stream, &truth->weights, problem->outcomes.weights ? rows : 0));
    TRY(transfer_floats(stream, &scored->predictions, cells));
    TRY(transfer_floats(stream, &scored->baseline, cells));
    return !has_last_values(problem) || transfer_floats(stream, &scored->last, rows);
}

static bool transfer_finished_fits(state_stream *stream, const checkpoint *checkpoint) {
    const problem *problem = checkpoint->problem;
    finished_fits *finished = checkpoint->finished;
    TRY(transfer_size(stream, &finished->count));
    TRY(transfer_size(stream, &finished->round_total));
    TRY(fit_history_transfer(&finished->first_history, stream));
    TRY(transfer_scored(stream, problem, &finished->scored));
    if (finished->count >= problem->fold_count + (problem->refit ? problem_bags(problem) : 0))
        return state_stream_refuse(stream);
    return !problem->bagged || bags_transfer(&finished->bags, problem, finished->count, stream);
}

static bool transfer_fit(state_stream *stream, fit_state fit) {
    size_t has_state = fit.learner->transfer != NULL;
    TRY(transfer_size(stream, &has_state));
    if (!has_state) {
        if (!stream->writing)
            notice(stream->ctx, "%s cannot go on exactly from the middle of a fit, so that fit starts again",
                   fit.learner->engine);
        return true;
    }
    if (!fit.learner->transfer)
        return state_stream_refuse(stream);
    TRY(fit_history_transfer(fit.history, stream));
    return fit.learner->transfer(stream->ctx, fit.model, stream);
}

static bool write_header(context *ctx, const checkpoint *checkpoint, const runtime *runtime, const plan *plan,
                         buffer *out) {
    json_t *header = json_pack("{ss si sO so}", "format", format_name, "format_version", CHECKPOINT_VERSION, "identity",
                               checkpoint->identity, "plan", plan_to_json(ctx, plan));
    const bool ok = runtime_note_choice(ctx, runtime, header) && json_write(out, header, JSON_COMPACT);
    json_decref(header);
    return ok;
}

static bool write_contents(context *ctx, const checkpoint *checkpoint, buffer *header, fit_state fit,
                           state_stream *stream) {
    TRY(state_stream_open(ctx, run_checkpoint_path(checkpoint->run).text, true, stream));
    TRY(transfer_text(stream, header));
    TRY(transfer_finished_fits(stream, checkpoint));
    return transfer_fit(stream, fit);
}

bool checkpoint_save(context *ctx, checkpoint *checkpoint, const runtime *runtime, const plan *plan, fit_state fit) {
    buffer header = {.ctx = ctx};
    state_stream stream = {0};
    const bool written =
        write_header(ctx, checkpoint, runtime, plan, &header) && write_contents(ctx, checkpoint, &header, fit, &stream);
    buffer_free(&header);
    TRY(state_stream_close(&stream));
    TRY(written);
    checkpoint->has_current_fit = true;
    checkpoint->saved_seconds = clock_seconds();
    return true;
}

bool checkpoint_is_due(const checkpoint *checkpoint) {
    return clock_seconds() >= checkpoint->saved_seconds + setting_number(checkpoint->settings, SET_CHECKPOINT_SECONDS);
}

bool checkpoint_exists(const checkpoint *checkpoint) {
    return path_exists(run_checkpoint_path(checkpoint->run).text);
}

static bool restore_finished_fits(context *ctx, checkpoint *checkpoint, const json_t *header, const char *path) {
    if (!text_equal(json_text_at(header, "format"), format_name) ||
        json_size_at(header, "format_version") > CHECKPOINT_VERSION)
        return fail(ctx, SNUG_BAD_INPUT, "%s is not a checkpoint that this snug reads; use a newer snug", path);
    TRY(identity_check(ctx, checkpoint->settings, json_object_get(header, "identity"), checkpoint->identity,
                       checkpoint->run->folder.text));
    TRY(transfer_finished_fits(&checkpoint->stream, checkpoint));
    checkpoint->engine = format_phrase("%s", json_text_at(json_object_get(header, "plan"), "engine"));
    checkpoint->has_current_fit = true;
    return true;
}

json_t *checkpoint_open(context *ctx, checkpoint *checkpoint) {
    const file_path path = run_checkpoint_path(checkpoint->run);
    json_t *header = checkpoint_read_header(ctx, path.text, &checkpoint->stream);
    if (header && restore_finished_fits(ctx, checkpoint, header, path.text))
        return header;
    json_decref(header);
    return NULL;
}

bool checkpoint_reopen(context *ctx, checkpoint *checkpoint) {
    if (checkpoint->has_current_fit && !checkpoint->stream.open)
        json_decref(checkpoint_open(ctx, checkpoint));
    return succeeded(ctx);
}

bool checkpoint_restore(context *ctx, checkpoint *checkpoint, fit_state fit) {
    if (!checkpoint->stream.open)
        return true;
    if (!text_equal(checkpoint->engine.text, fit.learner->engine)) {
        notice(ctx, "the fit under way was on the engine %s, so it starts again on %s", checkpoint->engine.text,
               fit.learner->engine);
        checkpoint->has_current_fit = false;
    } else if (transfer_fit(&checkpoint->stream, fit)) {
        notice(ctx, "resuming %s after %s", checkpoint->run->folder.text,
               format_counted(fit.history->rounds_run, family_of(checkpoint->settings)->round_noun).text);
    }
    checkpoint_close(checkpoint);
    return succeeded(ctx);
}

void checkpoint_close(checkpoint *checkpoint) {
    state_stream_close(&checkpoint->stream);
}
