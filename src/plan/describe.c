/* A plan in words and as JSON. */
#include "plan/plan.h"

#include <stdarg.h>
#include <stdio.h>

PRINTF_LIKE(3) static void add_reason(context *ctx, json_t *reasons, const char *format, ...) {
    char reason[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    json_push(ctx, reasons, json_from_text(reason));
}

static size_t arena_bytes(const plan *choices) {
    return choices->workers * choices->split.lanes * choices->split.micro_batch *
           choices->learner.batches.row_bytes[choices->split.recompute];
}

/* As one micro-batch on one lane, with no recomputation. */
static size_t largest_batch(const plan *choices) {
    const split_needs *needs = &choices->learner.batches;
    return (plan_room_bytes(choices) - size_min(plan_room_bytes(choices), needs->lane_bytes)) / needs->row_bytes[0];
}

phrase plan_memory_parts(const plan *choices) {
    size_t feature_bytes = choices->workers * choices->job.feature_bytes;
    size_t engine_bytes =
        plan_bytes(choices) - PROGRAM_BYTES - choices->job.held_bytes - feature_bytes - arena_bytes(choices);
    phrase engine = choices->learner.batches.batch_size
                        ? format_phrase("weights, gradients and optimiser %s, arena %s",
                                        format_bytes(engine_bytes).text, format_bytes(arena_bytes(choices)).text)
                        : format_phrase("engine %s%s", choices->learner.estimated ? "an estimated " : "",
                                        format_bytes(engine_bytes).text);
    return format_phrase("program %s, table %s, features %s, %s", format_bytes(PROGRAM_BYTES).text,
                         format_bytes(choices->job.held_bytes).text, format_bytes(feature_bytes).text, engine.text);
}

static phrase explain_threads(const plan *choices) {
    const allowance *allowed = &choices->allowed;
    if (choices->threads == allowed->threads)
        return allowed->threads_reason;
    if (choices->fits && !choices->learner.shares_threads &&
        (choices->workers == choices->fits || !text_equal(choices->device.text, "cpu")))
        return format_phrase("one for each fit under way");
    return choices->fits ? format_phrase("more would not fit")
                         : format_phrase("%zu would not fit, at %s each", allowed->threads,
                                         format_bytes(choices->learner.thread_bytes).text);
}

static json_t *list_reasons(context *ctx, const plan *choices) {
    const allowance *allowed = &choices->allowed;
    const learner_needs *learner = &choices->learner;
    const batch_split *split = &choices->split;
    json_t *reasons = json_array();
    add_reason(ctx, reasons, "device %s: %s", choices->device.text, learner->gpu_reason.text);
    add_reason(ctx, reasons, "engine %s: %s", learner->engine, learner->engine_reason.text);
    add_reason(ctx, reasons, "threads %zu: %s", choices->threads, explain_threads(choices).text);
    if (choices->fits)
        add_reason(ctx, reasons, "fits %s: of up to %s, %s", format_count(choices->fits).text,
                   format_counted(choices->job.rows, "row").text,
                   choices->workers > 1 ? format_phrase("%zu at a time, each on one thread", choices->workers).text
                                        : "one at a time");
    if (learner->widest_kernels)
        add_reason(ctx, reasons, "kernels %s: %s", choices->kernels, allowed->kernels_reason.text);
    if (learner->batches.batch_size) {
        phrase sharing = split->lanes > 1 ? format_phrase("%zu shares at once", split->lanes)
                                          : format_phrase(choices->threads > choices->workers
                                                              ? "one share, with the threads splitting large ops"
                                                              : "one share");
        add_reason(ctx, reasons, "batch %s: %s, in micro-batches of %s, %s recomputation: %s",
                   format_count(learner->batches.batch_size).text, sharing.text, format_count(split->micro_batch).text,
                   split->recompute ? "with" : "without", choices->split_reason);
        add_reason(ctx, reasons, "largest batch %s: that would fit unsplit; any larger is split, and trains the same",
                   format_count(largest_batch(choices)).text);
    }
    add_reason(ctx, reasons, "memory %s: %s", format_bytes(plan_bytes(choices)).text, plan_memory_parts(choices).text);
    add_reason(ctx, reasons, "budget %s: %s", format_bytes(allowed->budget_bytes).text, allowed->budget_reason.text);
    return reasons;
}

json_t *plan_to_json(context *ctx, const plan *choices) {
    const split_needs *needs = &choices->learner.batches;
    const batch_split *split = &choices->split;
    /* A tree sees all of its rows at once, so its batch is the training set and is never split. */
    json_t *object = json_pack(
        "{ss ss ss ss sI sI sI sb sI sI}", "device", choices->device.text, "engine", choices->learner.engine,
        "precision", "fp32", "kernels", choices->kernels, "threads", (json_int_t)choices->threads, "batch_size",
        (json_int_t)(needs->batch_size ? needs->batch_size : choices->job.rows), "micro_batch",
        (json_int_t)(needs->batch_size ? split->micro_batch : choices->job.rows), "recompute", split->recompute,
        "bytes", (json_int_t)plan_bytes(choices), "budget_bytes", (json_int_t)choices->allowed.budget_bytes);
    if (needs->batch_size) {
        json_put(ctx, object, "lanes", json_from_size(split->lanes));
        json_put(ctx, object, "accumulation",
                 json_from_size(divide_up(needs->batch_size, split->lanes * split->micro_batch)));
        json_put(ctx, object, "largest_batch", json_from_size(largest_batch(choices)));
        json_put(ctx, object, "arena_bytes", json_from_size(arena_bytes(choices)));
        json_put(ctx, object, "unsplit_arena_bytes", json_from_size(needs->batch_size * needs->row_bytes[0]));
    }
    if (choices->fits)
        json_put(ctx, object, "workers", json_from_size(choices->workers));
    json_put(ctx, object, "reasons", list_reasons(ctx, choices));
    return json_finished(ctx, object);
}
