#include "trees/lightgbm_average.h"

#include "base/memory.h"
#include "base/scratch_file.h"
#include "trees/lightgbm_text.h"

#include <string.h>

enum { PIECE_BYTES = 1 << 15 };

typedef struct lightgbm_average {
    scratch_file text; /* the first model's heading, and then all of the trees */
    size_t tree_count, width;
    double *gains; /* [width] */
} lightgbm_average;

void *lightgbm_average_start(context *ctx, const settings *settings, const dataset_shape *shape) {
    double *gains = allocate(ctx, shape->width, sizeof *gains);
    lightgbm_average *average = gains ? allocate(ctx, 1, sizeof *average) : NULL;
    if (!average) {
        release(gains);
        return NULL;
    }
    *average = (lightgbm_average){
        .text = {.run_folder = setting_text(settings, SET_OUT), .spill_folder = setting_text(settings, SET_SPILL_DIR)},
        .width = shape->width,
        .gains = gains};
    return average;
}

bool lightgbm_average_add(context *ctx, void *state, buffer *text, const double *gains, double weight) {
    static const char tree_mark[] = "\nTree=";
    lightgbm_average *average = state;
    if (strstr(text->bytes, "\naverage_output\n"))
        return fail(ctx, SNUG_BAD_INPUT, "a random forest is already an average; leave out --bags");
    TRY(lightgbm_scale_text(text, weight));
    const char *at = strstr(text->bytes, tree_mark), *end = strstr(text->bytes, "\nend of trees");
    if (!at || !end)
        return fail(ctx, SNUG_FAILED, "LightGBM's model has no trees where snug expects them");
    if (average->tree_count == 0)
        TRY(scratch_file_append(ctx, &average->text, text->bytes, (size_t)(at - text->bytes)));
    while (at < end) {
        const char *body = strchr(at + 1, '\n'), *next = strstr(body, tree_mark);
        const phrase title = format_phrase("%s%zu", tree_mark, average->tree_count++);
        at = next && next < end ? next : end;
        TRY(scratch_file_append(ctx, &average->text, title.text, strlen(title.text)));
        TRY(scratch_file_append(ctx, &average->text, body, (size_t)(at - body)));
    }
    for (size_t i = 0; i < average->width; i++)
        average->gains[i] += weight * gains[i];
    return true;
}

bool lightgbm_average_transfer(context *ctx, void *state, state_stream *stream) {
    lightgbm_average *average = state;
    size_t bytes = average->text.bytes;
    TRY(transfer_size(stream, &average->tree_count));
    TRY(transfer_block(stream, average->gains, average->width * sizeof(double)));
    TRY(transfer_size(stream, &bytes));
    char piece[PIECE_BYTES];
    for (size_t done = 0; done < bytes; done += sizeof piece) {
        const size_t count = size_min(sizeof piece, bytes - done);
        if (stream->writing)
            TRY(scratch_file_read(ctx, &average->text, &(size_t){done}, piece, count));
        TRY(transfer_bytes(stream, piece, count));
        if (!stream->writing)
            TRY(scratch_file_append(ctx, &average->text, piece, count));
    }
    return true;
}

bool lightgbm_average_importance(context *ctx, void *state, double *gains) {
    (void)ctx;
    const lightgbm_average *average = state;
    memcpy(gains, average->gains, average->width * sizeof *gains);
    return true;
}

bool lightgbm_average_save(context *ctx, void *state, buffer *out) {
    const lightgbm_average *average = state;
    char piece[PIECE_BYTES];
    for (size_t offset = 0; offset < average->text.bytes && buffer_drain(out, 0);) {
        const size_t count = size_min(sizeof piece, average->text.bytes - offset);
        TRY(scratch_file_read(ctx, &average->text, &offset, piece, count));
        buffer_add(out, piece, count);
    }
    buffer_add_text(out, "\nend of trees\n");
    return buffer_ok(out);
}

void lightgbm_average_free(void *state) {
    lightgbm_average *average = state;
    if (!average)
        return;
    scratch_file_close(&average->text);
    release(average->gains);
    release(average);
}
