#include "jobs/spilling.h"

#include "base/files.h"
#include "base/memory.h"
#include "learners/learners.h"
#include "table/spilled.h"

#include <string.h>

/* A smaller table gains nothing by the disk. Ranks keep a larger one there in any case, as each uses only a share. */
enum { LEAST_SPILLED_BYTES = 2 << 20, MOST_BYTES_ON_A_RANK = 16 << 20, REMEMBERED_NOTICES = 256 };

/* Beside a table's doubles, a fit holds floats and bins. So a table that takes more of the memory leaves too little. */
static const double MOST_HELD_SHARE = 0.55;

/* Passes on each notice only once. */
typedef struct notice_filter {
    snug_notice_callback *on_notice;
    void *user;
    uint64_t hashes[REMEMBERED_NOTICES];
    size_t count;
} notice_filter;

static void pass_new_notice(void *user, const char *text) {
    notice_filter *filter = user;
    const uint64_t hash = checksum(0, text, strlen(text));
    for (size_t i = 0; i < filter->count; i++)
        if (filter->hashes[i] == hash)
            return;
    if (filter->count < REMEMBERED_NOTICES)
        filter->hashes[filter->count++] = hash;
    filter->on_notice(filter->user, text);
}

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

static size_t most_held_bytes(const session *session) {
    const runtime *runtime = &session->runtime;
    const size_t budget_bytes = runtime->allowance.budget_bytes;
    const size_t room_bytes =
        size_min(memory_room_bytes(session->ctx), budget_bytes - size_min(budget_bytes, PROGRAM_BYTES));
    const size_t bytes = size_max(LEAST_SPILLED_BYTES, (size_t)(MOST_HELD_SHARE * (double)room_bytes));
    const bool shares_rows = runtime->ranks && setting_is(&session->settings, SET_MODEL, "trees");
    return shares_rows ? size_min(bytes, MOST_BYTES_ON_A_RANK) : bytes;
}

/* A missing engine or device has the same status. */
static bool is_over_budget(const context *ctx) {
    return atomic_load(&ctx->status) == SNUG_DOES_NOT_FIT && ctx->blame == CAUSE_OTHER &&
           strstr(ctx->message, "may be used");
}

static bool plan_here_or_there(session *session, table_source source, const loading_steps *steps, spill_file *spill) {
    context *ctx = session->ctx;
    const size_t peak_bytes = atomic_load(&ctx->memory->peak_bytes);
    source.spill = spill;
    source.most_held_bytes = most_held_bytes(session);
    if (steps->plan(steps->state, &source))
        return true;
    if (!is_over_budget(ctx) || spill->file.folder || source_has_pipe(&source))
        return false;
    if (steps->undo(steps->state) < LEAST_SPILLED_BYTES)
        return false;
    forget_failure(ctx);
    return_unused_memory();
    atomic_store(&ctx->memory->peak_bytes, peak_bytes); /* a plan is not to need what a failed attempt took */
    source.most_held_bytes = 0;
    TRY(session_use_threads(session));
    return steps->plan(steps->state, &source);
}

bool plan_with_spilling(session *session, const table_source *source, const loading_steps *steps, spill_file *spill) {
    context *ctx = session->ctx;
    const char *obstacle = find_obstacle(&session->settings);
    obstacle = obstacle ? obstacle : source_spill_obstacle(source);
    if (obstacle)
        return steps->plan(steps->state, source) || fail_needing_whole_table(ctx, obstacle);
    *spill = (spill_file){.file = scratch_file_for(session)};
    notice_filter filter = {.on_notice = ctx->on_notice, .user = ctx->notice_user};
    ctx->on_notice = filter.on_notice ? pass_new_notice : NULL;
    ctx->notice_user = &filter;
    const bool ok = plan_here_or_there(session, *source, steps, spill);
    ctx->on_notice = filter.on_notice;
    ctx->notice_user = filter.user;
    if (ok && spill->file.folder && scratch_file_is_in_memory(&spill->file))
        notice(
            ctx,
            "%s is itself held in memory, so keeping the table there saves none; give --spill-dir a folder on a disk",
            spill->file.folder);
    return ok;
}

bool check_disk_room(session *session, const plan *plan) {
    if (plan->learner.disk_bytes == 0 || session->runtime.gpus.described)
        return true;
    scratch_file file = scratch_file_for(session);
    const bool ok = scratch_file_open(session->ctx, &file, plan->learner.disk_bytes);
    scratch_file_close(&file);
    return ok;
}
