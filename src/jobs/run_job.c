#include "jobs/run_job.h"

#include "bands/bands_json.h"
#include "base/assert.h"
#include "base/clock.h"
#include "base/memory.h"
#include "fit/training_bands.h"
#include "jobs/spilling.h"
#include "pipeline/saved_backbone.h"
#include "plan/resume.h"
#include "problem/identity.h"
#include "runtime/neighbours.h"
#include "runtime/placing.h"
#include "settings/inherit.h"

static bool repeat_saved_run(run_job *job, const job_steps *steps, void *state, json_t *saved) {
    session *session = job->session;
    context *ctx = session->ctx;
    const char *folder = job->run->folder.text, *saved_job = json_text_at(saved, "job");
    if (*saved_job && !text_equal(saved_job, session->job_name))
        return fail(ctx, SNUG_BAD_INPUT, "%s holds a finished `snug %s`; give another --out", folder, saved_job);
    if (steps->check_finished)
        TRY(steps->check_finished(state, saved));
    TRY(identity_check(ctx, &session->settings, json_object_get(saved, "identity"), job->identity, folder));
    TRY(present_saved_run(ctx, &job->result, folder, saved, presentation_of(session)));
    run_tidy(job->run);
    notice(ctx, "%s had already finished", folder);
    return true;
}

static phrase name_work(const session *session) {
    if (!trains_blend(&session->settings))
        return format_phrase("`snug %s`", text_equal(session->job_name, "plan") ? "backtest" : session->job_name);
    return format_phrase("%s", setting_is(&session->settings, SET_MODEL, "auto") ? "--model auto"
                                                                                 : "--bags, for this model,");
}

static bool take_steps(run_job *job, const job_steps *steps, void *state) {
    session *session = job->session;
    context *ctx = session->ctx;
    if (job->run)
        TRY(json_put(ctx, session->result, "run", json_from_text(job->run->folder.text)));
    if (!steps->plan(job, state))
        return !steps->may_spill && fail_needing_whole_table(ctx, name_work(session).text);
    job->embeddings->is_closed = true;
    ASSERT(job->problem && job->result.plan);
    TRY(bands_check(ctx, job->problem, &session->settings, job->result.kind == RESULT_BACKTEST));
    job->load_seconds = clock_seconds() - session->start_seconds;
    TRY(runtime_note_choice(ctx, &session->runtime, session->result));
    if (!job->run)
        return present_plan(ctx, &job->result, presentation_of(session));
    neighbours others;
    job->identity = identity_of(ctx, &session->settings, session->job_name, job->problem,
                                runtime_neighbours(&session->runtime, &others));
    TRY(job->identity);
    if (steps->identify)
        TRY(steps->identify(state, job->identity));
    if (is_follower(session->runtime.ranks))
        return steps->assist(state);
    if (!job->run->finished_before && count_quantiles(&session->settings) > 0)
        TRY(run_check_free(ctx, job->run, BANDS_FILE));
    if (!job->run->finished_before && problem_embeds_images(job->problem))
        TRY(run_check_free(ctx, job->run, BACKBONE_FILE));
    if (!job->run->finished_before)
        return steps->lead(state);
    json_t *saved = run_read(ctx, job->run->folder.text);
    const bool ok = saved && repeat_saved_run(job, steps, state, saved);
    json_decref(saved);
    return ok;
}

bool job_into(session *session, const table_source *source, run_writer *run, const job_steps *steps, void *state) {
    embedding_store embeddings = {.session = session, .only_plans = !run || run->finished_before};
    run_job job = {.session = session, .source = source, .run = run, .embeddings = &embeddings};
    const bool ok = take_steps(&job, steps, state);
    ledger_close(&job.ledger, atomic_load(&session->ctx->status) != SNUG_STOPPED);
    job_result_free(&job.result);
    json_decref(job.identity);
    steps->free(state);
    embedding_store_free(&embeddings);
    return ok;
}

/* One model's training resumes from a checkpoint, and the other jobs from a ledger. A ledger that cannot be read is
 * refused later, when the job opens it. */
static bool prepare_to_resume(session *session, const run_writer *run) {
    const bool is_training = text_equal(session->job_name, "train") && !trains_blend(&session->settings);
    const file_path ledger_path = run_ledger_path(run);
    if (run->finished_before)
        return true;
    if (path_exists(is_training ? ledger_path.text : run_checkpoint_path(run).text))
        return fail(session->ctx, SNUG_BAD_INPUT, "%s was begun by %s; go on with that, or give another --out",
                    run->folder.text,
                    is_training ? "`snug backtest`, `tune` or `compare`, or by --model auto" : "`snug train`");
    context reading = context_trial(session->ctx);
    json_t *header = path_exists(ledger_path.text) ? ledger_read_header(&reading, ledger_path.text) : NULL;
    if (header)
        runtime_recall_choice(&session->runtime, &session->settings, header);
    json_decref(header);
    return true;
}

bool job_into_out_folder(session *session, const job_steps *steps, void *state) {
    context *ctx = session->ctx;
    const settings *settings = &session->settings;
    if (session->runtime.ranks && setting_is(settings, SET_DATA, "-"))
        return fail(ctx, SNUG_BAD_INPUT, "every rank reads the table, so under mpirun it cannot be standard input");
    table_source source = {.paths = setting_list(settings, SET_DATA), .rebuilt = session->rebuilt};
    run_writer run = {0};
    if (!session->rebuilt)
        TRY(source_from_settings(ctx, settings, session->arrays, &source));
    if (is_follower(session->runtime.ranks))
        return job_into(session, &source, &run, steps, state);
    TRY(run_create(ctx, setting_text(settings, SET_OUT), setting_on(settings, SET_RESUME), &run));
    source.rules.version_1 = began_under_version_1(ctx, &run);
    source.rules.before_seasons = source.rules.version_1 || began_before_seasons(ctx, &run);
    const bool ok = prepare_to_resume(session, &run) && job_into(session, &source, &run, steps, state);
    if (atomic_load(&ctx->status) == SNUG_STOPPED && run_can_resume(&run)) {
        forget_failure(ctx);
        const phrase command = session->rebuilt ? format_phrase("the same command, with --resume --out")
                                                : format_phrase("snug %s --resume-from", session->job_name);
        fail(ctx, SNUG_STOPPED, "stopped, with its progress saved; to go on: %s %s", command.text, run.folder.text);
    }
    run_close(&run);
    return ok;
}

bool job_check_files_free(const run_job *job, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        TRY(run_check_free(job->session->ctx, job->run, names[i]));
    return true;
}

static bool open_ledger_file(run_job *job, int blas_version) {
    const session *session = job->session;
    context *ctx = session->ctx;
    json_t *plan = plan_to_json(ctx, job->result.plan);
    if (blas_version != UNKNOWN_BLAS_VERSION)
        json_put(ctx, plan, "blas_version", json_integer(blas_version));
    json_t *header =
        json_finished(ctx, json_pack("{ss sO so}", "job", session->job_name, "identity", job->identity, "plan", plan));
    if (header && runtime_note_choice(ctx, &session->runtime, header))
        ledger_open(ctx, run_ledger_path(job->run).text, header, &job->ledger);
    json_decref(header);
    return succeeded(ctx);
}

bool job_open_ledger(run_job *job) {
    session *session = job->session;
    context *ctx = session->ctx;
    const char *folder = job->run->folder.text;
    TRY(run_check_free(ctx, job->run, SETTINGS_FILE));
    const int blas_version = runtime_blas_version(ctx, &session->runtime, job->result.plan);
    TRY(open_ledger_file(job, blas_version));
    if (job->ledger.is_new)
        return true;
    const json_t *saved = job->ledger.header;
    const char *begun_by = *json_text_at(saved, "job") ? json_text_at(saved, "job") : "backtest"; /* the oldest form */
    if (!text_equal(begun_by, session->job_name))
        return fail(ctx, SNUG_BAD_INPUT, "%s was begun by `snug %s`; go on with that, or give another --out", folder,
                    begun_by);
    TRY(identity_check(ctx, &session->settings, json_object_get(saved, "identity"), job->identity, folder));
    plan_compare_fits(ctx, job->result.plan, blas_version, job->result.kind == RESULT_COMPARE,
                      json_object_get(saved, "plan"));
    return true;
}

bool job_save_settings(run_job *job) {
    const session *session = job->session;
    buffer text = {.ctx = session->ctx};
    const bool ok = settings_write(&session->settings, session->job_name, &text) &&
                    run_add_file(session->ctx, job->run, SETTINGS_FILE, buffer_slice(&text));
    buffer_free(&text);
    return ok;
}
