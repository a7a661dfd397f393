/* A training's checkpoint: what experiment it is, its plan, the fits that are done, and the one under way. */
#include "base/memory.h"
#include "jobs/identity.h"
#include "jobs/training.h"

enum { CHECKPOINT_VERSION = 1 };

static const char format_name[] = "snug checkpoint";

static bool transfer_scored(state_stream *stream, training *work) {
    scored_rows *scored = &work->scored;
    dataset *truth = &scored->truth;
    truth->shape.class_count = work->task.goal.classes.count;
    if (!transfer_array(stream, &truth->labels, &truth->shape.rows, sizeof(float)))
        return false;
    size_t rows = truth->shape.rows, cells = rows * output_width(&truth->shape);
    size_t expected[] = {work->task.known.weights ? rows : 0, cells, cells, rows};
    float **arrays[] = {&truth->weights, &scored->predictions, &scored->baseline, &scored->last};
    for (size_t i = 0; i < COUNT_OF(arrays) - !has_last_values(&work->task); i++) {
        size_t count = expected[i];
        if (!transfer_array(stream, arrays[i], &count, sizeof(float)) ||
            (count != expected[i] && !state_stream_refuse(stream)))
            return false;
    }
    return true;
}

static bool transfer_finished_fits(state_stream *stream, training *work) {
    return transfer_size(stream, &work->stage) && transfer_size(stream, &work->round_total) &&
           fit_history_transfer(&work->history, stream) && transfer_scored(stream, work) &&
           (work->stage < training_stages(work) || state_stream_refuse(stream));
}

bool training_save_checkpoint(session *now, training *work, fit *current) {
    context *ctx = now->ctx;
    json_t *header = json_pack("{ss si sO so}", "format", format_name, "format_version", CHECKPOINT_VERSION, "identity",
                               work->identity, "plan", plan_to_json(ctx, &work->choices));
    buffer text = {.ctx = ctx};
    state_stream stream = {0};
    bool ok = json_write(&text, header, JSON_COMPACT) &&
              state_stream_open(ctx, run_checkpoint_path(work->run).text, true, &stream) &&
              transfer_text(&stream, &text) && transfer_finished_fits(&stream, work) && fit_transfer(current, &stream);
    buffer_free(&text);
    json_decref(header);
    return state_stream_close(&stream) && ok;
}

static bool check_header(const session *now, const training *work, const json_t *header, const char *path) {
    if (!text_equal(json_text_at(header, "format"), format_name) ||
        json_size_at(header, "format_version") > CHECKPOINT_VERSION)
        return fail(now->ctx, SNUG_BAD_INPUT, "%s is not a checkpoint that this snug reads; use a newer snug", path);
    return identity_check_resumed(now, header, work->identity, work->engine->engine, work->run->folder.text);
}

bool training_open_checkpoint(session *now, training *work) {
    context *ctx = now->ctx;
    file_path path = run_checkpoint_path(work->run);
    if (!path_exists(path.text))
        return true;
    buffer text = {.ctx = ctx};
    bool ok = state_stream_open(ctx, path.text, false, &work->resuming) && transfer_text(&work->resuming, &text);
    json_t *header = ok ? json_parse(ctx, path.text, buffer_slice(&text)) : NULL;
    ok = header && check_header(now, work, header, path.text) && transfer_finished_fits(&work->resuming, work);
    if (ok)
        plan_adopt(ctx, &work->choices, &now->host, json_object_get(header, "plan"));
    json_decref(header);
    buffer_free(&text);
    return ok;
}
