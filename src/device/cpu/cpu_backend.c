/* The CPU as a back end. */
#include "base/memory.h"
#include "base/text.h"
#include "device/backend.h"
#include "device/cpu/kernel_set.h"

#include <string.h>

/* Sharing an op costs a few microseconds, so each thread should get at least this many multiply-adds. */
enum { CACHE_LINE_BYTES = 64, MIN_PART_WORK = 1 << 17, WORK_PER_CELL = 16, WORK_PER_TAP = 4 };

struct device {
    context *ctx;
    const kernel_set *kernels;
    size_t lanes, window_rows;
    size_t lanes_used; /* by the latest run over rows */
    step_control control;
    device_tally counts;
};

struct device_buffer {
    char *bytes;
    size_t lane_bytes; /* 0 if the lanes share it */
};

struct device_program {
    size_t count, micro_batch;
    op ops[];
};

static device *cpu_open(context *ctx, const device_options *options) {
    device *on = allocate(ctx, 1, sizeof *on);
    if (!on)
        return NULL;
    *on = (device){.ctx = ctx,
                   .kernels = &kernels_portable,
                   .lanes = options->lanes,
                   .window_rows = options->window_rows,
                   .lanes_used = 1};
#if defined(__x86_64__)
    if (is_one_of(options->kernels, "avx2|avx512"))
        on->kernels = text_equal(options->kernels, "avx2") ? &kernels_avx2 : &kernels_avx512;
#endif
    return on;
}

static void cpu_close(device *on) {
    release(on);
}

static device_buffer *cpu_buffer_new(device *on, size_t bytes, bool for_each_lane) {
    bytes = divide_up(bytes, CACHE_LINE_BYTES) * CACHE_LINE_BYTES;
    device_buffer *block =
        allocate(on->ctx, 1, sizeof *block + CACHE_LINE_BYTES + bytes * (for_each_lane ? on->lanes : 1));
    if (block)
        *block = (device_buffer){.bytes = (char *)(block + 1) + (0 - (uintptr_t)(block + 1)) % CACHE_LINE_BYTES,
                                 .lane_bytes = for_each_lane ? bytes : 0};
    return block;
}

static device_buffer *cpu_buffer_mirror(device *on, buffer_slot slot, void *host, size_t bytes) {
    (void)slot, (void)bytes;
    device_buffer *block = allocate(on->ctx, 1, sizeof *block);
    if (block)
        block->bytes = host;
    return block;
}

static void cpu_buffer_free(device_buffer *block) {
    release(block);
}

static bool cpu_upload(device *on, device_buffer *to, size_t offset_bytes, const void *from, size_t bytes) {
    (void)on;
    if (to->bytes + offset_bytes != from)
        memcpy(to->bytes + offset_bytes, from, bytes);
    return true;
}

static bool cpu_download(device *on, void *to, const device_buffer *from, size_t offset_bytes, size_t bytes) {
    (void)on;
    if (from->bytes + offset_bytes != to)
        memcpy(to, from->bytes + offset_bytes, bytes);
    return true;
}

static device_program *cpu_compile(device *on, const op_list *list) {
    device_program *program = allocate(on->ctx, 1, sizeof *program + list->count * sizeof(op));
    if (program) {
        *program = (device_program){.count = list->count, .micro_batch = list->micro_batch};
        memcpy(program->ops, list->ops, list->count * sizeof(op));
    }
    return program;
}

static void cpu_program_free(device_program *program) {
    release(program);
}

/* An optimiser's moments for a dead unit decay into subnormal numbers, on which x86 is up to a hundred times slower. */
static unsigned flush_subnormals(void) {
#if defined(__x86_64__)
    unsigned previous = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(previous | 0x8040);
    return previous;
#else
    return 0;
#endif
}

static void restore_subnormals(unsigned previous) {
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr(previous);
#else
    (void)previous;
#endif
}

typedef struct shared_op {
    kernel *body;
    const kernel_call *call;
    size_t parts;
} shared_op;

static void run_part(void *argument, size_t part, size_t worker) {
    (void)worker;
    const shared_op *shared = argument;
    unsigned previous = flush_subnormals();
    shared->body(shared->call, part, shared->parts);
    restore_subnormals(previous);
}

/* A rough count. */
static size_t multiply_adds_of(const op *of, size_t rows) {
    const size_t taps = of->window.size * of->window.size, side = taps ? slid_side(of->side, of->window) : 0;
    rows *= taps ? side * side * taps : size_max(1, of->positions);
    switch (of->kind) {
    case OP_LSTM:
    case OP_LSTM_BACKWARD:
        return 4 * rows * of->width * of->width;
    case OP_CONVOLUTION:
    case OP_FUSED_CONVOLUTION:
    case OP_CONVOLUTION_BACKWARD_INPUT:
    case OP_CONVOLUTION_BACKWARD_WEIGHTS:
    case OP_LINEAR:
    case OP_LINEAR_BACKWARD_INPUT:
    case OP_LINEAR_BACKWARD_WEIGHTS:
        return rows * of->width * of->in_width;
    case OP_MAX_POOL:
    case OP_MAX_POOL_BACKWARD:
    case OP_AVERAGE_POOL:
    case OP_AVERAGE_POOL_BACKWARD:
        return rows * of->width * WORK_PER_TAP;
    case OP_PERIODIC:
    case OP_PERIODIC_BACKWARD:
        return rows * of->count * WAVES * WORK_PER_TAP;
    case OP_GRADIENT_NORM:
    case OP_UPDATE:
        return of->tensors[1].length * WORK_PER_CELL;
    case OP_EMBED:
    case OP_EMBED_BACKWARD:
    case OP_LOSS:
    case OP_HOST_UPDATE:
        return 0;
    default:
        return rows * of->width * WORK_PER_CELL;
    }
}

typedef struct list_run {
    device *on;
    const device_program *program;
    const bindings *buffers;
    range rows;
    thread_pool *op_pool; /* NULL while lanes run at once */
} list_run;

static void run_ops(const list_run *run, kernel_call *call) {
    for (const op *of = run->program->ops; of < run->program->ops + run->program->count; of++) {
        call->of = of;
        for (size_t i = 0; i < OP_TENSORS; i++)
            call->tensors[i] = of->tensors[i].slot ? call->slots[of->tensors[i].slot] + of->tensors[i].offset : NULL;
        size_t parts = size_min(pool_size(run->op_pool), size_max(1, multiply_adds_of(of, call->rows) / MIN_PART_WORK));
        pool_run(run->op_pool, parts, run_part,
                 &(shared_op){.body = run->on->kernels->of[of->kind], .call = call, .parts = parts});
    }
}

static void run_lane(void *argument, size_t lane, size_t worker) {
    (void)worker;
    const list_run *run = argument;
    const device_buffer *gradients = run->buffers->at[SLOT_GRADIENTS];
    kernel_call call = {.lanes = run->on->lanes_used,
                        .lane_floats = gradients ? gradients->lane_bytes / sizeof(float) : 0,
                        .window_rows = run->on->window_rows,
                        .fresh = true,
                        .ctx = run->on->ctx};
    for (buffer_slot slot = 0; slot < SLOT_COUNT; slot++) {
        const device_buffer *block = run->buffers->at[slot];
        call.slots[slot] = block ? (float *)(block->bytes + lane * block->lane_bytes) : NULL;
    }
    call.slots[SLOT_CONTROL] = (float *)&run->on->control;
    range own = range_part(run->rows.end - run->rows.begin, run->on->lanes_used, lane);
    do {
        call.first = run->rows.begin + own.begin;
        call.rows = size_min(run->program->micro_batch, own.end - own.begin);
        run_ops(run, &call);
        call.fresh = false;
        own.begin += call.rows;
    } while (call.rows > 0 && own.begin < own.end);
}

static bool cpu_run(device *on, const device_program *over_rows, const device_program *once, const bindings *buffers,
                    range rows, const step_control *control) {
    if (control)
        on->control = *control;
    on->control.loss_sum = on->counts.loss_sum;
    on->lanes_used = 1;
    if (over_rows) {
        size_t lanes = on->lanes_used = size_max(1, size_min(on->lanes, rows.end - rows.begin));
        pool_run(lanes > 1 ? on->ctx->pool : NULL, lanes, run_lane,
                 &(list_run){.on = on,
                             .program = over_rows,
                             .buffers = buffers,
                             .rows = rows,
                             .op_pool = lanes > 1 ? NULL : on->ctx->pool});
    }
    if (once)
        run_lane(&(list_run){.on = on, .program = once, .buffers = buffers, .rows = rows, .op_pool = on->ctx->pool}, 0,
                 0);
    on->counts.loss_sum = on->control.loss_sum;
    return succeeded(on->ctx);
}

static bool cpu_tally(device *on, device_tally *counts, bool putting) {
    if (putting)
        on->counts = *counts;
    *counts = on->counts;
    return true;
}

const backend cpu_backend = {.open = cpu_open,
                             .close = cpu_close,
                             .buffer_new = cpu_buffer_new,
                             .buffer_mirror = cpu_buffer_mirror,
                             .buffer_free = cpu_buffer_free,
                             .upload = cpu_upload,
                             .download = cpu_download,
                             .compile = cpu_compile,
                             .program_free = cpu_program_free,
                             .run = cpu_run,
                             .tally = cpu_tally};
