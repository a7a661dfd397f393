#include "plan/plan.h"

size_t plan_program_bytes(const plan *plan) {
    return PROGRAM_BYTES + (plan->threads - size_min(plan->threads, COVERED_THREADS)) * THREAD_BYTES;
}

static size_t kept_bytes(const plan *plan) {
    return plan_program_bytes(plan) + plan->job.held_bytes + plan->job.record_bytes;
}

/* Workers that run side by side each have a heap, whose free end the allocator does not hand back. */
enum { LEFT_HEAP_BYTES = 1 << 20 };

size_t plan_finishing_bytes(const plan *plan) {
    const size_t left_bytes = plan->workers > 1 ? plan->workers * LEFT_HEAP_BYTES : 0;
    return kept_bytes(plan) + plan->job.finishing_bytes + left_bytes +
           (plan->caches_images ? plan->job.image_bytes : 0);
}

size_t plan_fixed_bytes(const plan *plan) {
    const size_t left_bytes = (plan->workers - size_min(plan->workers, 1)) * LEFT_HEAP_BYTES;
    return kept_bytes(plan) + left_bytes + plan->workers * (plan->job.feature_bytes + plan->learner.shared_bytes) +
           plan->threads * (plan->learner.thread_bytes + plan->job.decoding_bytes) +
           (plan->caches_images ? plan->job.image_bytes : 0) +
           size_max(1, plan->gpu_count) * (plan->staged ? plan->learner.staging_bytes : plan->learner.sending_bytes);
}

static size_t fixed_gpu_bytes(const plan *plan) {
    return plan->learner.device_bytes + (plan->staged ? plan->learner.staging_bytes : plan->learner.data_bytes);
}

static size_t staged_row_bytes(const plan *plan) {
    return plan->staged ? plan->learner.staged_row_bytes : 0;
}

split_needs plan_split_needs(const plan *plan) {
    split_needs needs = plan->learner.batches;
    for (size_t i = 0; i < COUNT_OF(needs.row_bytes); i++)
        needs.row_bytes[i] += staged_row_bytes(plan);
    return needs;
}

size_t plan_staging_bytes(const plan *plan) {
    return plan->staged ? plan->learner.staging_bytes + plan->split.micro_batch * staged_row_bytes(plan) : 0;
}

size_t plan_fitting_bytes(const plan *plan) {
    return plan_fixed_bytes(plan) +
           (plan->on_gpu ? size_max(1, plan->gpu_count) * plan->split.micro_batch * staged_row_bytes(plan)
                         : plan->workers * split_bytes(&plan->learner.batches, plan->split));
}

size_t plan_bytes(const plan *plan) {
    return size_max(plan->job.loading_bytes, size_max(plan_fitting_bytes(plan), plan_finishing_bytes(plan)));
}

size_t plan_gpu_bytes(const plan *plan) {
    const split_needs needs = plan_split_needs(plan);
    if (!plan->on_gpu)
        return 0;
    return size_max(fixed_gpu_bytes(plan) + split_bytes(&needs, plan->split), plan->learner.predicting_bytes);
}

size_t plan_largest_buffer_bytes(const plan *plan) {
    return plan->card.buffer_bytes ? plan->card.buffer_bytes : SIZE_MAX;
}

static size_t host_room_bytes(const plan *plan) {
    return plan->allowance.budget_bytes - size_min(plan->allowance.budget_bytes, plan_fixed_bytes(plan));
}

size_t plan_room_bytes(const plan *plan) {
    if (!plan->on_gpu)
        return host_room_bytes(plan);
    return plan->gpu_budget_bytes - size_min(plan->gpu_budget_bytes, fixed_gpu_bytes(plan));
}

size_t plan_indexed_rows(const plan *plan, bool recompute) {
    return GPU_MOST_CELLS / size_max(1, plan->learner.row_cells[recompute]);
}

size_t plan_buffered_rows(const plan *plan, bool recompute) {
    const size_t row_bytes = size_max(plan->learner.batches.row_bytes[recompute], staged_row_bytes(plan) / GPU_STAGES);
    return plan_largest_buffer_bytes(plan) / size_max(1, row_bytes);
}

size_t plan_most_rows(const plan *plan, bool recompute) {
    if (!plan->on_gpu)
        return SIZE_MAX;
    const size_t rows = size_min(plan_indexed_rows(plan, recompute), plan_buffered_rows(plan, recompute));
    const size_t pinned_row_bytes = size_max(1, plan->gpu_count) * staged_row_bytes(plan);
    return pinned_row_bytes ? size_min(rows, host_room_bytes(plan) / pinned_row_bytes) : rows;
}

size_t plan_largest_micro_batch(const plan *plan, bool recompute) {
    const split_needs needs = plan_split_needs(plan);
    const size_t room = plan_room_bytes(plan);
    return size_min(plan_most_rows(plan, recompute),
                    (room - size_min(room, needs.lane_bytes)) / size_max(1, needs.row_bytes[recompute]));
}

size_t plan_largest_batch(const plan *plan) {
    return plan_largest_micro_batch(plan, false);
}

bool plan_split_fits(const plan *plan, batch_split split) {
    const split_needs needs = plan_split_needs(plan);
    return split_bytes(&needs, split) <= plan_room_bytes(plan) &&
           split.micro_batch <= plan_most_rows(plan, split.recompute);
}

plan plan_on_one(const plan *plan, size_t which) {
    struct plan one = *plan;
    if (which >= plan->gpu_count)
        return one;
    one.card.index = one.gpu_indices[0] = plan->gpu_indices[which];
    one.card.position += one.card.index - plan->card.index; /* like cards are of one platform */
    one.device = gpu_id(&one.card);
    one.links[0] = plan->links[which];
    one.gpu_count = 1;
    return one;
}

device_options plan_device_options(const plan *plan) {
    const size_t stage_rows =
        plan->learner.staged_row_bytes ? plan->split.micro_batch : plan->learner.batches.batch_size;
    return (device_options){.kernels = plan->kernels,
                            .lanes = plan->split.lanes,
                            .link = plan->links[0],
                            .arithmetic = plan->arithmetic,
                            .budget_bytes = plan->gpu_budget_bytes,
                            .staged_rows = plan->staged ? stage_rows : 0,
                            .staging_threads = plan->allowance.staging_threads};
}

bool plan_can_stage(const plan *plan) {
    return plan->on_gpu && plan->learner.staging_bytes + plan->learner.staged_row_bytes > 0;
}

bool plan_restage(const plan *plan, batch_split split, const char *reason, struct plan *out) {
    struct plan other = *plan;
    other.staged = !plan->staged;
    other.staging_reason = reason;
    if (!plan_can_stage(&other) || !plan_split_fits(&other, split) ||
        plan_fixed_bytes(&other) > other.allowance.budget_bytes)
        return false;
    if (!other.staged && (other.learner.window_bytes || other.learner.data_bytes > plan_largest_buffer_bytes(&other)))
        return false;
    *out = other;
    return true;
}

phrase plan_gpu_kernels(void) {
    return format_phrase("%016llx", (unsigned long long)gpu_kernels_checksum());
}
