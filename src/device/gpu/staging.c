/* Data that does not fit on the device. The host gathers each batch while the device works on the one before. */
#include "device/gpu/gpu_device.h"

#include <string.h>

enum { LEAST_PART_BYTES = 1 << 16 };

/* A sample ends with its length. */
static size_t sample_floats(size_t sample_cells) {
    return sample_cells ? sample_cells + 1 : 0;
}

/* Each row's number, label and weight; the features; and any samples. So most of a short batch's unused room is at the
 * end. */
size_t stage_offset_bytes(const device_options *options, buffer_slot slot) {
    size_t before = slot == SLOT_ORDER         ? 0
                    : slot == SLOT_LABELS      ? 1
                    : slot == SLOT_ROW_WEIGHTS ? 2
                    : slot == SLOT_FEATURES    ? 3
                                               : 3 + options->feature_count;
    return before * options->staged_rows * sizeof(float);
}

size_t gpu_staging_bytes(size_t rows, size_t feature_count, size_t sample_cells) {
    return STAGES * rows * (3 + feature_count + sample_floats(sample_cells)) * sizeof(float);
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
    const sample_feed *feed = work->buffers->at[SLOT_SAMPLES] ? work->buffers->at[SLOT_SAMPLES]->host : NULL;
    for (size_t i = own.begin; feed && i < own.end; i++) {
        float *sample =
            (float *)(pinned + stage_offset_bytes(options, SLOT_SAMPLES)) + i * sample_floats(options->sample_cells);
        sample[options->sample_cells] = (float)feed->fill(work->on->ctx, feed, numbers[i], sample);
    }
}

bool stage_rows(device *on, const bindings *buffers, range rows) {
    const gpu_driver *driver = on->link->driver;
    const size_t sampled = sample_floats(on->options.sample_cells);
    const size_t bytes = stage_offset_bytes(&on->options, sampled ? SLOT_SAMPLES : SLOT_FEATURES) +
                         (rows.end - rows.begin) * (sampled ? sampled : on->options.feature_count) * sizeof(float);
    on->stage = (on->stage + 1) % STAGES;
    if (!driver->stage_await(on->link, &on->stages[on->stage]))
        return false;
    gathering work = {on, buffers, rows, size_max(1, size_min(on->options.staging_threads, bytes / LEAST_PART_BYTES))};
    pool_run(on->ctx->pool, work.parts, gather_part, &work);
    return succeeded(on->ctx) && driver->stage_send(on->link, &on->stages[on->stage], bytes);
}
