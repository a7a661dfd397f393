/* Data that does not fit on the device. The host gathers each batch while the device works on the one before. */
#include "device/gpu/gpu_device.h"

#include <string.h>

enum { LEAST_PART_BYTES = 1 << 18 };

/* Each row's number, label and weight, and then the features, which leaves a short batch's unused room at the end. */
size_t stage_offset_bytes(const device_options *options, buffer_slot slot) {
    size_t before = slot == SLOT_ORDER ? 0 : slot == SLOT_LABELS ? 1 : slot == SLOT_ROW_WEIGHTS ? 2 : 3;
    return before * options->staged_rows * sizeof(float);
}

size_t gpu_staging_bytes(size_t rows, size_t feature_count) {
    return STAGES * rows * (3 + feature_count) * sizeof(float);
}

typedef struct gathering {
    const device *on;
    const bindings *buffers;
    range rows;
    size_t parts;
} gathering;

static void gather_part(void *argument, size_t part, size_t worker) {
    (void)worker;
    static const buffer_slot slots[] = {SLOT_LABELS, SLOT_ROW_WEIGHTS, SLOT_FEATURES};
    const gathering *work = argument;
    const device_options *options = &work->on->options;
    const uint32_t *order = work->buffers->at[SLOT_ORDER] ? work->buffers->at[SLOT_ORDER]->host : NULL;
    const range own = range_part(work->rows.end - work->rows.begin, work->parts, part);
    char *pinned = work->on->stages[work->on->stage].pinned;
    uint32_t *numbers = (uint32_t *)pinned;
    for (size_t i = own.begin; i < own.end; i++)
        numbers[i] = order ? order[work->rows.begin + i] : (uint32_t)(work->rows.begin + i);
    for (size_t s = 0; s < COUNT_OF(slots); s++) {
        const device_buffer *from = work->buffers->at[slots[s]];
        const size_t row_bytes = (slots[s] == SLOT_FEATURES ? options->feature_count : 1) * sizeof(float);
        char *to = pinned + stage_offset_bytes(options, slots[s]);
        for (size_t i = own.begin; from && i < own.end; i++)
            memcpy(to + i * row_bytes, (const char *)from->host + numbers[i] * row_bytes, row_bytes);
    }
}

bool stage_rows(device *on, const bindings *buffers, range rows) {
    const gpu_driver *driver = on->link->driver;
    const size_t bytes = stage_offset_bytes(&on->options, SLOT_FEATURES) +
                         (rows.end - rows.begin) * on->options.feature_count * sizeof(float);
    on->stage = (on->stage + 1) % STAGES;
    if (!driver->stage_await(on->link, &on->stages[on->stage]))
        return false;
    gathering work = {on, buffers, rows, size_max(1, size_min(on->options.staging_threads, bytes / LEAST_PART_BYTES))};
    pool_run(on->ctx->pool, work.parts, gather_part, &work);
    return driver->stage_send(on->link, &on->stages[on->stage], bytes);
}
