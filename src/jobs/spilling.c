#include "jobs/spilling.h"

#include "base/files.h"
#include "base/memory.h"
#include "base/notice_filter.h"
#include "learners/learners.h"
#include "table/disk_failure.h"
#include "table/spilled.h"

#include <string.h>

enum {
    /* A smaller table is tried in memory first; and one under the second size gains nothing by the disk. */
    MOST_ALWAYS_HELD_BYTES = 2 << 20,
    LEAST_SPILLED_BYTES = 256 << 10,
    MOST_BYTES_ON_A_RANK = 16 << 20, /* it holds no larger table whole, as it uses only a share */
    SHARED_FRACTION = 4              /* of the room, that its part of the host's one copy may take in memory */
};

/* Ample for a fit whose table is on disk: beside the program; for each row; for its weight or each of its classes; and
 * for each cell, under a model that holds its features. */
enum { AMPLE_FIXED_BYTES = 8 << 20, AMPLE_ROW_BYTES = 36, AMPLE_VALUE_BYTES = 16, AMPLE_CELL_BYTES = 12 };
enum { MOST_LIKELY_CLASSES = 100 };

/* Beside a table's doubles, a fit holds floats and bins. So a table that takes more of the memory leaves too little. */
static const double MOST_HELD_SHARE = 0.55;

/* What in the settings reads a table's rows in any order, or all of its columns together; or NULL. */
static const char *find_obstacle(const settings *settings) {
    if (setting_given(settings, SET_TIME))
        return "--time";
    if (setting_given(settings, SET_TEXT))
        return "--text";
    if (setting_is(settings, SET_DERIVE, "all"))
        return "--derive all";
    if (setting_given(settings, SET_IMAGE) || setting_given(settings, SET_BACKBONE))
        return "a job with images";
    return NULL;
}

bool fail_needing_whole_table(context *ctx, const char *what) {
    if (atomic_load(&ctx->status) != SNUG_DOES_NOT_FIT || !strstr(ctx->message, "is too large to load"))
        return false;
    return fail_within(ctx, format_phrase("%s needs the whole table in memory", what).text);
}

/* A plan makes no run, so it uses the folder that would hold one. */
static scratch_file scratch_file_for(const session *session) {
    const char *out = setting_text(&session->settings, SET_OUT);
    return (scratch_file){.run_folder = out && path_is_folder(out) ? out
                                        : path_is_folder("runs")   ? NULL
                                                                   : ".",
                          .spill_folder = setting_text(&session->settings, SET_SPILL_DIR)};
}

static void limit_table(const session *session, table_source *source) {
    const runtime *runtime = &session->runtime;
    const size_t budget_bytes = runtime->allowance.budget_bytes;
    const size_t room_bytes =
        size_min(memory_room_bytes(session->ctx), budget_bytes - size_min(budget_bytes, PROGRAM_BYTES));
    source->most_held_bytes = size_max(MOST_ALWAYS_HELD_BYTES, (size_t)(MOST_HELD_SHARE * (double)room_bytes));
    if (!runtime->ranks || !setting_is(&session->settings, SET_MODEL, "trees"))
        return;
    source->most_held_bytes = size_min(source->most_held_bytes, MOST_BYTES_ON_A_RANK);
    source->most_shared_bytes = room_bytes / SHARED_FRACTION;
}

/* A missing engine or device has the same status. */
static bool is_over_budget(const context *ctx) {
    return atomic_load(&ctx->status) == SNUG_DOES_NOT_FIT && ctx->blame == CAUSE_OTHER &&
           strstr(ctx->message, "may be used");
}

/* For what the plan has yet to write. */
static bool check_disk_room(session *session, const plan *plan) {
    if (plan->learner.disk_bytes == 0 || session->runtime.gpus.described)
        return true;
    scratch_file file = scratch_file_for(session);
    const bool ok = scratch_file_open(session->ctx, &file, plan->learner.disk_bytes);
    scratch_file_close(&file);
    if (ok || plan->job.disk_bytes == 0)
        return ok;
    return fail_within(
        session->ctx,
        format_phrase("beside the %s that its table takes", format_bytes(plan->job.disk_bytes).text).text);
}

static bool try_planning(session *session, const table_source *source, const loading_steps *steps) {
    TRY(steps->load_and_plan(steps->state, source));
    return check_disk_room(session, steps->plan);
}

static bool plan_again(session *session, const table_source *source, const loading_steps *steps) {
    steps->undo(steps->state);
    forget_failure(session->ctx);
    return_unused_memory();
    TRY(session_use_threads(session));
    return try_planning(session, source, steps);
}

/* What the cells of a problem's tables take; or 0 if it failed before they were read. */
static size_t loaded_bytes(const problem *problem) {
    const bool was_read = problem->target.name && (problem->method != VALIDATE_FILE || problem->valid_outcomes.labels);
    return was_read ? table_cell_bytes(&problem->data) + table_cell_bytes(&problem->valid_data) : 0;
}

/* The target may not have been judged yet. */
static size_t likely_classes(const settings *settings, const problem *problem) {
    const char *name = setting_text(settings, SET_TARGET);
    const column *target = name ? table_find(&problem->data, name) : NULL;
    if (problem->target.classes.count > 0 || !target)
        return problem->target.classes.count;
    return target->words.count <= MOST_LIKELY_CLASSES ? target->words.count : 0;
}

static size_t ample_row_bytes(const settings *settings, const problem *problem) {
    const size_t classes = likely_classes(settings, problem);
    const size_t values = setting_given(settings, SET_WEIGHT) + (classes > 2 ? classes : 0);
    const size_t cells = is_one_of(setting_text(settings, SET_MODEL), "trees|mlp") ? 0 : problem->data.column_count;
    return AMPLE_ROW_BYTES + values * AMPLE_VALUE_BYTES + cells * AMPLE_CELL_BYTES;
}

/* A refused block tells only the need so far, so a job that never reached its plan is told a budget that should do. */
static void estimate_need(session *session, const problem *problem) {
    context *ctx = session->ctx;
    const bool was_block_refused = strstr(ctx->message, "the job needs ") == ctx->message;
    if (!is_over_budget(ctx) || !was_block_refused || !problem_is_on_disk(problem))
        return;
    const allowance *allowance = &session->runtime.allowance;
    const size_t rows = problem->data.rows + problem->valid_data.rows;
    const size_t bytes = PROGRAM_BYTES + AMPLE_FIXED_BYTES + rows * ample_row_bytes(&session->settings, problem);
    if (bytes <= allowance->budget_bytes)
        return;
    forget_failure(ctx);
    record_failure(ctx, SNUG_DOES_NOT_FIT,
                   "even with the table on disk, %s need %s (an estimate, as there was too little to make a plan), but "
                   "only %s may be used (%s); give it more memory, or fewer rows",
                   format_counted(rows, "row").text, format_needed_bytes(bytes).text,
                   format_bytes(allowance->budget_bytes).text, allowance->budget_reason.text);
}

/* A table may fit in memory after all, though it looked too large. If it does not, the first failure stands. */
static bool plan_without_disk(session *session, table_source source, const loading_steps *steps) {
    context *ctx = session->ctx;
    const snug_status status = (snug_status)atomic_load(&ctx->status);
    const bool is_disk_at_fault = disk_is_at_fault(ctx);
    char first_failure[MESSAGE_BYTES];
    memcpy(first_failure, ctx->message, sizeof first_failure);
    spill_end(ctx, source.spill);
    source.spill = NULL;
    if (plan_again(session, &source, steps)) {
        if (is_disk_at_fault)
            notice_held_instead(ctx, first_failure);
        return true;
    }
    if (!is_over_budget(ctx) && !disk_is_at_fault(ctx))
        return false;
    forget_failure(ctx);
    return fail(ctx, status, "%s", first_failure);
}

/* Shared memory is tried by an estimate of the table's size, and before it is known what the fit will need. */
static bool try_planning_and_unsharing(session *session, table_source *source, const loading_steps *steps) {
    if (try_planning(session, source, steps))
        return true;
    source->most_shared_bytes = 0;
    if (!source->spill->memory.bytes || atomic_load(&session->ctx->status) != SNUG_DOES_NOT_FIT)
        return false;
    spill_end(session->ctx, source->spill);
    return plan_again(session, source, steps);
}

/* Tries the likelier place for the table, and then the other if that may help. */
static bool plan_here_or_there(session *session, table_source source, const loading_steps *steps) {
    context *ctx = session->ctx;
    if (try_planning_and_unsharing(session, &source, steps))
        return true;
    const size_t bytes = loaded_bytes(steps->problem);
    const bool can_read_again = !source_has_pipe(&source), was_held = !spill_is_open(source.spill);
    if (can_read_again && was_held && is_over_budget(ctx) && (bytes == 0 || bytes >= LEAST_SPILLED_BYTES)) {
        source.most_held_bytes = 0;
        if (plan_again(session, &source, steps))
            return true;
        estimate_need(session, steps->problem);
        return false;
    }
    estimate_need(session, steps->problem);
    const bool may_fit = bytes > 0 && PROGRAM_BYTES + bytes < session->runtime.allowance.budget_bytes;
    if (can_read_again && (disk_is_at_fault(ctx) || (!was_held && is_over_budget(ctx) && may_fit)))
        return plan_without_disk(session, source, steps);
    return false;
}

bool plan_with_spilling(session *session, const table_source *source, const loading_steps *steps, spill_file *spill) {
    context *ctx = session->ctx;
    const char *obstacle = find_obstacle(&session->settings);
    obstacle = obstacle ? obstacle : source_spill_obstacle(source);
    if (obstacle)
        return try_planning(session, source, steps) || fail_needing_whole_table(ctx, obstacle);
    *spill = (spill_file){.file = scratch_file_for(session)};
    table_source spillable = *source;
    spillable.spill = spill;
    limit_table(session, &spillable);
    notice_filter filter = {0};
    notice_filter_attach(ctx, &filter);
    const bool ok = plan_here_or_there(session, spillable, steps);
    notice_filter_detach(ctx, &filter);
    if (ok && spill->file.folder && scratch_file_is_in_memory(&spill->file))
        notice(
            ctx,
            "%s is itself held in memory, so keeping the table there saves none; give --spill-dir a folder on a disk",
            spill->file.folder);
    return ok;
}
