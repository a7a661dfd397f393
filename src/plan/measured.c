#include "plan/measured.h"

enum {
    MOST_ROWS = INT32_MAX,
    /* Starting a micro-batch's ops takes about as long as computing this many bytes of activations. */
    TURN_BYTES = 2 << 20,
    /* On the CPU, activations beyond this for each thread leave the cache, and their pages are mapped afresh. */
    QUICK_THREAD_BYTES = 32 << 20,
    /* Below this, the starts of the micro-batches add up. */
    LEAST_QUICK_BYTES = 40 << 20
};

static phrase device_name(const device_choice *device) {
    if (!device->on_gpu)
        return format_phrase("cpu");
    return device->card.api == API_CUDA ? gpu_id(&device->card) : format_phrase("mps");
}

static bool pins_memory(const device_choice *device) {
    return device->on_gpu && !device->card.shares_memory;
}

/* Unlike snug's own CPU back end, the other library's may have 16 bits, and so a request for them stands. */
static precision choose_arithmetic(const snug_needs *needs, const settings *settings, const device_choice *device,
                                   phrase *reason) {
    const precision asked = precision_named(setting_text(settings, SET_PRECISION));
    const bool is_cuda = device->on_gpu && device->card.api == API_CUDA;
    if (needs->fp32_reason) {
        *reason = format_phrase("%s", needs->fp32_reason);
        return PRECISION_FP32;
    }
    if (is_cuda)
        return choose_precision(settings, &device->card, reason);
    const bool stands = asked != PRECISION_COUNT && asked != PRECISION_TF32;
    *reason = format_phrase("%s", stands                    ? "as the settings ask"
                                  : asked == PRECISION_TF32 ? "only CUDA cards have tf32"
                                                            : "16 bits are chosen only for CUDA's tensor cores");
    return stands ? asked : PRECISION_FP32;
}

measured_plan measured_place(const snug_needs *needs, const settings *settings, const allowance *allowance,
                             const device_choice *device) {
    const bool asks_workers = setting_given(settings, SET_NUM_WORKERS);
    measured_plan plan = {.needs = needs,
                          .place.device = *device,
                          .budget_bytes = allowance->budget_bytes,
                          .budget_reason = allowance->budget_reason,
                          .threads = allowance->threads,
                          .loader_workers = device->on_gpu || asks_workers ? allowance->staging_threads : 0,
                          .loader_reason =
                              format_phrase("%s", asks_workers     ? "as the settings ask"
                                                  : device->on_gpu ? "the CPU prepares batches while the GPU trains"
                                                                   : "the CPU's threads are busy with the training")};
    plan.place.arithmetic = choose_arithmetic(needs, settings, device, &plan.place.arithmetic_reason);
    if (device->on_gpu) {
        gpu card = device->card;
        card.free_bytes = size_min(card.memory_bytes, card.free_bytes + needs->held_bytes);
        plan.budget_bytes = gpu_budget_bytes(settings, &card, &plan.budget_reason);
    }
    return plan;
}

static size_t activation_bytes(const snug_needs *needs, size_t rows, bool recompute, bool accumulates) {
    return needs->activation_bytes(needs->user, (snug_split){.micro_batch = rows, .recompute = recompute}, accumulates);
}

static size_t fixed_bytes(const snug_needs *needs) {
    return needs->weight_bytes + needs->gradient_bytes + needs->optimizer_bytes;
}

static size_t split_activation_bytes(const snug_needs *needs, batch_split split) {
    return activation_bytes(needs, split.micro_batch, split.recompute, split.micro_batch < needs->batch_size);
}

size_t measured_bytes(const snug_needs *needs, batch_split split) {
    return fixed_bytes(needs) + size_max(needs->update_bytes, split_activation_bytes(needs, split));
}

/* Activations need not be linear in the rows, so this bisects. */
static size_t rows_within(const snug_needs *needs, size_t room_bytes, bool recompute, bool accumulates) {
    size_t fitting = 0, beyond = (size_t)MOST_ROWS + 1;
    while (beyond - fitting > 1) {
        const size_t rows = fitting + (beyond - fitting) / 2;
        *(activation_bytes(needs, rows, recompute, accumulates) <= room_bytes ? &fitting : &beyond) = rows;
    }
    return fitting;
}

static size_t room_bytes(const measured_plan *plan) {
    return plan->budget_bytes - size_min(plan->budget_bytes, fixed_bytes(plan->needs));
}

static size_t fewest_rows(const snug_needs *needs) {
    return size_min(size_max(1, needs->fewest_rows), needs->batch_size);
}

/* The whole batch if that fits, or else the largest part of it that does, which may be none. */
static size_t most_rows(const measured_plan *plan, bool recompute) {
    const snug_needs *needs = plan->needs;
    if (activation_bytes(needs, needs->batch_size, recompute, false) <= room_bytes(plan))
        return needs->batch_size;
    const size_t rows = size_min(needs->batch_size - 1, rows_within(needs, room_bytes(plan), recompute, true));
    return rows >= fewest_rows(needs) ? rows : 0;
}

/* Each micro-batch also reads and writes every gradient, so large weights call for more rows. The heap's holes make
 * activations take about three times their size, and handing those back is slower than taking fewer rows. */
static size_t quickest_cpu_rows(const measured_plan *plan, bool recompute) {
    const snug_needs *needs = plan->needs;
    const size_t least_bytes = activation_bytes(needs, fewest_rows(needs), recompute, true);
    const size_t useful_bytes = size_max(size_max(2, plan->threads) * QUICK_THREAD_BYTES, 4 * needs->gradient_bytes);
    const size_t quick_bytes = size_min(useful_bytes, size_max(LEAST_QUICK_BYTES, plan->budget_bytes / 3));
    return rows_within(needs, least_bytes + quick_bytes, recompute, true);
}

/* As the chooser of splits sees the net. Its sizes only rank the splits; `most_rows` says which of them fit. */
static split_needs as_split_needs(const snug_needs *needs) {
    split_needs linear = {.batch_size = needs->batch_size};
    for (size_t recompute = 0; recompute < 2; recompute++) {
        const size_t bytes = activation_bytes(needs, needs->batch_size, recompute && !needs->no_recompute_reason, true);
        linear.row_bytes[recompute] = size_max(1, bytes / needs->batch_size);
    }
    linear.weight_uses = 4 * linear.row_bytes[0] / (TURN_BYTES + needs->gradient_bytes / 3);
    return linear;
}

static size_t turns(const snug_needs *needs, size_t rows) {
    return rows ? divide_up(needs->batch_size, rows) : SIZE_MAX;
}

/* Narrows the choice for a net whose batch should be split as little as it can be. */
static void keep_whole(const snug_needs *needs, split_constraints *constraints) {
    const size_t plain = turns(needs, constraints->most_rows[0]), recomputed = turns(needs, constraints->most_rows[1]);
    const bool recompute = recomputed < plain;
    if (constraints->recompute_allowed[0] && constraints->recompute_allowed[1] && !constraints->micro_batch &&
        needs->whole_reason && (recomputed == 1 || needs->splitting_changes))
        constraints->recompute_allowed[!recompute] = false;
}

static split_constraints constrain(const measured_plan *plan, const settings *settings) {
    const snug_needs *needs = plan->needs;
    const bool can_recompute = !needs->no_recompute_reason && !setting_is(settings, SET_RECOMPUTE, "no");
    split_constraints constraints = {.micro_batch = setting_size(settings, SET_MICRO_BATCH),
                                     .recompute_allowed = {!setting_is(settings, SET_RECOMPUTE, "yes"), can_recompute},
                                     .on_gpu = plan->place.device.on_gpu,
                                     .most_rows = {most_rows(plan, false), can_recompute ? most_rows(plan, true) : 0},
                                     .uncached = true};
    keep_whole(needs, &constraints);
    return constraints;
}

/* A batch that fits stays whole, as it would without snug. */
static void limit_to_quickest(const measured_plan *plan, split_constraints *constraints) {
    if (constraints->on_gpu || constraints->micro_batch || plan->needs->splitting_changes)
        return;
    for (size_t recompute = 0; recompute < 2; recompute++)
        if (constraints->recompute_allowed[recompute] && constraints->most_rows[recompute] < plan->needs->batch_size)
            constraints->most_rows[recompute] =
                size_min(constraints->most_rows[recompute], quickest_cpu_rows(plan, recompute));
}

static phrase memory_parts(const snug_needs *needs, batch_split split) {
    const size_t activations = split_activation_bytes(needs, split);
    const phrase rest =
        needs->update_bytes > activations
            ? format_phrase("its update %s", format_bytes(needs->update_bytes).text)
            : format_phrase("activations %s for %s%s", format_bytes(activations).text,
                            format_counted(split.micro_batch, "row").text, split.recompute ? ", recomputed" : "");
    return format_phrase("weights %s, gradients %s, optimiser %s, %s", format_bytes(needs->weight_bytes).text,
                         format_bytes(needs->gradient_bytes).text, format_bytes(needs->optimizer_bytes).text,
                         activations || needs->update_bytes ? rest.text : "before any activations");
}

/* The whole batch is a candidate, since it alone never holds a gradient twice. */
static batch_split smallest_split(const snug_needs *needs, const split_constraints *constraints) {
    const size_t asked = size_min(constraints->micro_batch, needs->batch_size);
    const size_t candidates[] = {asked ? asked : fewest_rows(needs), asked ? asked : needs->batch_size};
    batch_split best = {0};
    for (size_t i = 0; i < 2 * COUNT_OF(candidates); i++) {
        const batch_split split = {.lanes = 1, .micro_batch = candidates[i / 2], .recompute = i % 2};
        if (constraints->recompute_allowed[split.recompute] &&
            (!best.lanes || measured_bytes(needs, split) < measured_bytes(needs, best)))
            best = split;
    }
    return best;
}

static bool refuse(context *ctx, const measured_plan *plan, const split_constraints *constraints) {
    const batch_split smallest = smallest_split(plan->needs, constraints);
    return fail(ctx, SNUG_DOES_NOT_FIT,
                "a step needs at least %s on %s (%s), but only %s may be used (%s); give it more memory, %sfreeze "
                "some weights, or use an optimiser with less state",
                format_needed_bytes(measured_bytes(plan->needs, smallest)).text, device_name(&plan->place.device).text,
                memory_parts(plan->needs, smallest).text, format_bytes(plan->budget_bytes).text,
                plan->budget_reason.text, constraints->micro_batch ? "leave micro_batch unset, " : "");
}

static phrase explain_split(const measured_plan *plan, const split_constraints *constraints) {
    const snug_needs *needs = plan->needs;
    const size_t count = turns(needs, plan->split.micro_batch);
    if (count == 1)
        return format_phrase("the whole batch fits");
    return format_phrase("the batch of %s goes in %s parts, %s", format_count(needs->batch_size).text,
                         format_count(count).text,
                         constraints->micro_batch   ? "as the settings ask"
                         : needs->splitting_changes ? "the fewest that fit"
                                                    : "the quickest that fit");
}

static phrase explain_recomputation(const measured_plan *plan, const settings *settings) {
    const snug_needs *needs = plan->needs;
    const bool is_whole = plan->split.micro_batch == needs->batch_size;
    if (!setting_is(settings, SET_RECOMPUTE, "auto"))
        return format_phrase("as the settings ask");
    if (!plan->split.recompute)
        return format_phrase("%s", is_whole                     ? "it is not needed"
                                   : needs->no_recompute_reason ? needs->no_recompute_reason
                                                                : "it would cost more time than it is worth");
    if (setting_given(settings, SET_MICRO_BATCH))
        return format_phrase("the micro-batch would not fit without it");
    if (needs->whole_reason && (is_whole || needs->splitting_changes))
        return format_phrase("it keeps the batch %s, as %s", is_whole ? "whole" : "in fewer parts",
                             needs->whole_reason);
    return format_phrase("without it, too few rows would fit at a time");
}

static bool check_requests(context *ctx, const settings *settings, const snug_needs *needs) {
    if (needs->no_recompute_reason && setting_is(settings, SET_RECOMPUTE, "yes"))
        return fail(ctx, SNUG_BAD_INPUT, "recomputation was asked for, but %s", needs->no_recompute_reason);
    if (setting_given(settings, SET_MICRO_BATCH) && setting_size(settings, SET_MICRO_BATCH) < fewest_rows(needs))
        return fail(ctx, SNUG_BAD_INPUT, "this model needs a micro_batch of at least %zu", fewest_rows(needs));
    return true;
}

bool measured_split(context *ctx, const settings *settings, measured_plan *plan) {
    const snug_needs *needs = plan->needs;
    TRY(check_requests(ctx, settings, needs));
    const split_needs linear = as_split_needs(needs);
    split_constraints constraints = constrain(plan, settings);
    limit_to_quickest(plan, &constraints);
    plan->split = split_choose(&linear, &constraints, 1, SIZE_MAX);
    plan->split.micro_batch = size_max(plan->split.micro_batch, fewest_rows(needs));
    if (measured_bytes(needs, plan->split) > plan->budget_bytes) {
        constraints.recompute_allowed[0] = !setting_is(settings, SET_RECOMPUTE, "yes");
        constraints.recompute_allowed[1] = !needs->no_recompute_reason && !setting_is(settings, SET_RECOMPUTE, "no");
        return refuse(ctx, plan, &constraints);
    }
    plan->split_reason = explain_split(plan, &constraints);
    plan->recompute_reason = explain_recomputation(plan, settings);
    return true;
}

bool measured_shrink(const snug_needs *needs, batch_split *split) {
    const split_needs linear = as_split_needs(needs);
    const bool could_recompute = !split->recompute && linear.row_bytes[1] < linear.row_bytes[0];
    const bool is_smallest = split->micro_batch <= fewest_rows(needs);
    if (is_smallest || (could_recompute && needs->whole_reason)) {
        split->recompute = split->recompute || could_recompute;
        return could_recompute;
    }
    TRY(split_shrink(&linear, split));
    split->micro_batch = size_max(split->micro_batch, fewest_rows(needs));
    return true;
}

static void add_reason(context *ctx, json_t *reasons, phrase choice, const char *why) {
    json_push(ctx, reasons, json_sprintf("%s: %s", choice.text, why));
}

static json_t *list_reasons(context *ctx, const measured_plan *plan, size_t largest_batch) {
    const placement *place = &plan->place;
    json_t *reasons = json_array();
    add_reason(ctx, reasons, format_phrase("device %s", device_name(&place->device).text), place->device.reason.text);
    add_reason(ctx, reasons, format_phrase("precision %s", precision_names[place->arithmetic]),
               place->arithmetic_reason.text);
    add_reason(ctx, reasons, format_phrase("micro-batch %s", format_count(plan->split.micro_batch).text),
               plan->split_reason.text);
    add_reason(ctx, reasons, format_phrase("recompute %s", plan->split.recompute ? "yes" : "no"),
               plan->recompute_reason.text);
    add_reason(ctx, reasons, format_phrase("largest batch %s", format_count(largest_batch).text),
               "that would fit whole, with no recomputation");
    add_reason(ctx, reasons,
               format_phrase("loader %s%s", format_counted(plan->loader_workers, "worker").text,
                             pins_memory(&place->device) ? ", pinned memory" : ""),
               plan->loader_reason.text);
    add_reason(ctx, reasons, format_phrase("memory %s", format_bytes(measured_bytes(plan->needs, plan->split)).text),
               memory_parts(plan->needs, plan->split).text);
    add_reason(ctx, reasons, format_phrase("budget %s", format_bytes(plan->budget_bytes).text),
               plan->budget_reason.text);
    return reasons;
}

bool measured_to_json(context *ctx, const measured_plan *plan, json_t *object) {
    json_put(ctx, object, "device", json_string(device_name(&plan->place.device).text));
    json_put(ctx, object, "precision", json_string(precision_names[plan->place.arithmetic]));
    json_put(ctx, object, "budget_bytes", json_from_size(plan->budget_bytes));
    json_put(ctx, object, "loader_options",
             json_pack("{sI sb}", "num_workers", (json_int_t)plan->loader_workers, "pin_memory",
                       pins_memory(&plan->place.device)));
    if (plan->split.micro_batch == 0)
        return succeeded(ctx);
    const size_t largest_batch = rows_within(plan->needs, room_bytes(plan), false, false);
    json_put(ctx, object, "batch_size", json_from_size(plan->needs->batch_size));
    json_put(ctx, object, "micro_batch", json_from_size(plan->split.micro_batch));
    json_put(ctx, object, "recompute", json_boolean(plan->split.recompute));
    json_put(ctx, object, "largest_batch", json_from_size(largest_batch));
    json_put(ctx, object, "bytes", json_from_size(measured_bytes(plan->needs, plan->split)));
    json_put(ctx, object, "reasons", list_reasons(ctx, plan, largest_batch));
    return succeeded(ctx);
}
