/* Data that stays on the host. The host gathers each batch while the device copies and works on the ones before. */
#include "device/gpu/gpu_device.h"

#include <string.h>

enum { LEAST_PART_BYTES = 1 << 16 };

/* Each row's number, label and weight; the features; the samples' places; and their store. So most of a short batch's
 * unused room is at the end. */
size_t stage_offset_bytes(const device_options *options, buffer_slot slot) {
    size_t before = slot == SLOT_ORDER         ? 0
                    : slot == SLOT_LABELS      ? 1
                    : slot == SLOT_ROW_WEIGHTS ? 2
                    : slot == SLOT_FEATURES    ? 3
                                               : 3 + options->feature_count;
    return before * options->staged_rows * sizeof(float);
}

size_t stage_store_offset_bytes(const device_options *options) {
    return stage_offset_bytes(options, SLOT_SAMPLES) + options->staged_rows * sample_place_bytes(options->sample);
}

static size_t stored_row_bytes(sample_shape sample) {
    return sample_span(sample) * sample_entry_bytes(sample);
}

size_t gpu_staging_bytes(size_t rows, size_t feature_count, sample_shape sample) {
    return GPU_STAGES * rows *
           ((3 + feature_count) * sizeof(float) + sample_place_bytes(sample) + stored_row_bytes(sample));
}

typedef struct gathering {
    const device *on;
    const bindings *buffers;
    const sample_feed *feed; /* or NULL */
    range rows;
    size_t parts;
} gathering;

/* Copies a row's entries, as they are stored, into the stage's own store. */
static void gather_sample(const gathering *gathering, char *pinned, size_t staged_row, size_t data_row) {
    const device_options *options = &gathering->on->options;
    const sample_source *source = gathering->feed->source;
    const size_t entry_bytes = sample_entry_bytes(source->shape), first = staged_row * sample_span(source->shape);
    sample_place *place = (sample_place *)(pinned + stage_offset_bytes(options, SLOT_SAMPLES) +
                                           staged_row * sample_place_bytes(source->shape));
    void *to = pinned + stage_store_offset_bytes(options) + first * entry_bytes;
    source->locate(source, gathering->feed->indices[data_row], place);
    if (source->entries)
        memcpy(to, (const char *)source->entries + place->first * entry_bytes, place->count * entry_bytes);
    else
        source->decode(gathering->on->ctx, source, place->first, to);
    place->first = (uint32_t)first;
}

static void gather_part(void *argument, size_t part, size_t worker) {
    (void)worker;
    static const buffer_slot slots[] = {SLOT_LABELS, SLOT_ROW_WEIGHTS, SLOT_FEATURES};
    const gathering *gathering = argument;
    const device_options *options = &gathering->on->options;
    const uint32_t *order = gathering->buffers->at[SLOT_ORDER] ? gathering->buffers->at[SLOT_ORDER]->host : NULL;
    const range own = range_part(gathering->rows.end - gathering->rows.begin, gathering->parts, part);
    char *pinned = gathering->on->stages[gathering->on->stage].pinned;
    uint32_t *numbers = (uint32_t *)pinned;
    for (size_t i = own.begin; i < own.end; i++)
        numbers[i] = order ? order[gathering->rows.begin + i] : (uint32_t)(gathering->rows.begin + i);
    for (size_t s = 0; s < COUNT_OF(slots); s++) {
        const device_buffer *from = gathering->buffers->at[slots[s]];
        const size_t row_bytes = (slots[s] == SLOT_FEATURES ? options->feature_count : 1) * sizeof(float);
        char *to = pinned + stage_offset_bytes(options, slots[s]);
        const size_t window_rows = slots[s] == SLOT_FEATURES ? options->window_rows : 0;
        for (size_t i = own.begin; from && i < own.end; i++) {
            const size_t place = window_rows ? (gathering->rows.begin + i) % window_rows : numbers[i];
            memcpy(to + i * row_bytes, (const char *)from->host + place * row_bytes, row_bytes);
        }
    }
    for (size_t i = own.begin; gathering->feed && i < own.end; i++)
        gather_sample(gathering, pinned, i, numbers[i]);
}

/* The wait is for the stage's own last use, so the host stops only when it is GPU_STAGES stages ahead. */
bool stage_rows(device *on, const bindings *buffers, range rows) {
    const gpu_driver *driver = on->link->driver;
    const device_options *options = &on->options;
    const sample_feed *feed = buffers->at[SLOT_SAMPLES] ? buffers->at[SLOT_SAMPLES]->feed : NULL;
    const size_t count = rows.end - rows.begin;
    const size_t bytes =
        feed ? stage_store_offset_bytes(options) + count * stored_row_bytes(options->sample)
             : stage_offset_bytes(options, SLOT_FEATURES) + count * options->feature_count * sizeof(float);
    on->stage = (on->stage + 1) % GPU_STAGES;
    if (!driver->stage_await(on->link, &on->stages[on->stage]))
        return false;
    const size_t useful_parts = feed && !feed->source->entries ? count : bytes / LEAST_PART_BYTES;
    gathering gathering = {.on = on,
                           .buffers = buffers,
                           .feed = feed,
                           .rows = rows,
                           .parts = size_max(1, size_min(options->staging_threads, useful_parts))};
    pool_run(on->ctx->pool, gathering.parts, gather_part, &gathering);
    return succeeded(on->ctx) && driver->stage_send(on->link, &on->stages[on->stage], bytes);
}
