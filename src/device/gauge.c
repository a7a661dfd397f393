#include "device/gauge.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"

#include <math.h>

enum { FIRST_SIDE = 128, LAST_SIDE = 8192, NOISE_FLOATS = FIRST_SIDE * FIRST_SIDE, STREAMED_WIDTH = 1024 };

static const double ENOUGH_SECONDS = 0.1;
/* Well beyond any cache. */
static const size_t STREAMED_BYTES = (size_t)384 << 20;

typedef struct rig {
    const backend *calls;
    device *on;
    bindings buffers;
} rig;

/* A card runs faster on zeros than on real numbers, as it draws less power. */
static bool add_noise(context *ctx, rig *set_up, buffer_slot slot, size_t floats) {
    float *noise = allocate(ctx, NOISE_FLOATS, sizeof *noise);
    device_buffer *held = set_up->buffers.at[slot] =
        noise ? set_up->calls->buffer_new(set_up->on, floats * sizeof(float), false) : NULL;
    for (size_t i = 0; held && i < NOISE_FLOATS; i++)
        noise[i] = (float)random_unit(slot, i) - 0.5F;
    for (size_t first = 0; first < floats && succeeded(ctx); first += NOISE_FLOATS)
        set_up->calls->upload(set_up->on, held, first * sizeof(float), noise,
                              size_min(NOISE_FLOATS, floats - first) * sizeof(float));
    release(noise);
    return succeeded(ctx);
}

static bool repeat(const rig *set_up, op each, size_t rows, size_t times, double *seconds) {
    device_program *program = set_up->calls->compile(set_up->on, &(op_list){&each, 1, rows});
    const double start_seconds = clock_seconds();
    bool ok = program != NULL;
    for (size_t i = 0; ok && i < times; i++)
        ok = set_up->calls->run(set_up->on, program, NULL, &set_up->buffers, (range){0, rows}, NULL);
    ok = ok && set_up->calls->tally(set_up->on, &(device_tally){0}, false);
    *seconds = (clock_seconds() - start_seconds) / (double)times;
    set_up->calls->program_free(program);
    return ok;
}

/* The seconds for one `timed`, after `first`. Its first run, which may load a kernel, is left out. */
static bool time_op(context *ctx, device_options options, const size_t floats[SLOT_COUNT], const op *first,
                    const op *timed, size_t rows, double *seconds) {
    options.weight_count = floats[SLOT_WEIGHTS];
    rig set_up = {backend_for(&options), backend_for(&options)->open(ctx, &options)};
    bool ok = set_up.on != NULL;
    for (buffer_slot slot = 0; ok && slot < SLOT_COUNT; slot++)
        ok = floats[slot] == 0 || add_noise(ctx, &set_up, slot, floats[slot]);
    ok = ok && (!first || repeat(&set_up, *first, rows, 1, seconds)) && repeat(&set_up, *timed, rows, 1, seconds) &&
         repeat(&set_up, *timed, rows, 1 + (size_t)(ENOUGH_SECONDS / 2 / fmax(*seconds, 1e-4)), seconds);
    for (buffer_slot slot = 0; slot < SLOT_COUNT; slot++)
        set_up.calls->buffer_free(set_up.buffers.at[slot]);
    set_up.calls->close(set_up.on);
    return ok && keep_going(ctx);
}

static size_t room_bytes(const device_options *options, size_t buffers) {
    const size_t largest = options->link ? gpu_largest_buffer_bytes(options->link) : 0;
    return largest ? size_min(options->budget_bytes, largest * buffers) : options->budget_bytes;
}

bool gauge_products(context *ctx, const device_options *options, double *flops_a_second) {
    const storage_kind storage = storage_of(options->arithmetic);
    double seconds = 0;
    *flops_a_second = 0;
    for (size_t side = FIRST_SIDE; side <= LAST_SIDE && seconds < ENOUGH_SECONDS / 4 &&
                                   (side == FIRST_SIDE || 4 * side * side * sizeof(float) <= room_bytes(options, 2));
         side *= 2) {
        const size_t cells = side * side;
        const tensor x = {SLOT_ARENA, 0, cells, storage}, y = {SLOT_ARENA, cells, cells, storage},
                     weights = {SLOT_WEIGHTS, 0, cells}, bias = {SLOT_WEIGHTS, cells, side};
        if (!time_op(ctx, *options, (size_t[SLOT_COUNT]){[SLOT_ARENA] = 2 * cells, [SLOT_WEIGHTS] = cells + side},
                     &(op){OP_ADD, {x, weights, weights}, side}, &(op){OP_LINEAR, {y, x, weights, bias}, side, side},
                     side, &seconds))
            return false;
        *flops_a_second = fmax(*flops_a_second, 2 * (double)cells * (double)side / seconds);
    }
    return true;
}

/* It times one tensor added to another, into a third. */
bool gauge_bandwidth(context *ctx, const device_options *options, double *bytes_a_second) {
    const size_t row_bytes = 3 * (size_t)STREAMED_WIDTH * sizeof(float),
                 most_rows = size_max(1, size_min(STREAMED_BYTES, room_bytes(options, 1) / 2) / row_bytes);
    double seconds = 0;
    for (size_t shift = 6; seconds < ENOUGH_SECONDS / 4; shift -= 3) {
        const size_t rows = size_max(1, most_rows >> shift), cells = rows * STREAMED_WIDTH;
        const op sum = {OP_ADD,
                        {{SLOT_ARENA, 0, cells}, {SLOT_ARENA, cells, cells}, {SLOT_ARENA, 2 * cells, cells}},
                        STREAMED_WIDTH};
        if (!time_op(ctx, *options, (size_t[SLOT_COUNT]){[SLOT_ARENA] = 3 * cells}, NULL, &sum, rows, &seconds))
            return false;
        *bytes_a_second = (double)(rows * row_bytes) / seconds;
        if (shift == 0)
            break;
    }
    return true;
}
