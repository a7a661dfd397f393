/* `snug train`. */
#include "base/clock.h"
#include "base/memory.h"
#include "jobs/identity.h"
#include "jobs/summary.h"
#include "jobs/training.h"

#include <math.h>

static const char report_file[] = "report.html";

static double to_milliseconds(double seconds) {
    return round(seconds * 1000) / 1000;
}

/* run.json is the printed result, with all that `predict` needs and all that would repeat the run. */
static json_t *describe_run(session *now, const training *work) {
    context *ctx = now->ctx;
    const table *data = &work->task.data;
    json_t *run = json_pack("{ss ss}", "snug_version", snug_version(), "engine", work->engine->engine);
    json_put(ctx, run, "settings", settings_to_json(ctx, &now->given, now->job_name));
    json_put(ctx, run, "machine", json_pack("{so}", "cpu", machine_to_json(ctx, &now->host)));
    if (json_object_update(run, now->result) != 0)
        fail_memory(ctx);
    json_object_del(run, "run"); /* a folder can move */
    json_t *facts = json_deep_copy(json_object_get(now->result, "data"));
    json_put(ctx, facts, "fingerprint", json_string(identity_fingerprint(work->identity).text));
    json_put(ctx, facts, "source_columns", json_from_list(ctx, &data->source_columns));
    json_put(ctx, facts, "source_types", json_from_list(ctx, &data->source_types));
    json_put(ctx, facts, "decimal", json_stringn(&data->rules.usual_decimal, data->rules.usual_decimal != '\0'));
    json_put(ctx, run, "data", facts);
    json_put(ctx, run, "identity", json_incref(work->identity));
    json_put(ctx, run, "columns", schema_to_json(ctx, &work->map));
    return json_finished(ctx, run);
}

static bool save_run(session *now, const training *work, run_writer *run) {
    context *ctx = now->ctx;
    buffer text = {.ctx = ctx};
    return_unused_memory();
    bool ok = work->engine->save(ctx, work->model, &text) &&
              run_add_file(ctx, run, work->engine->model_file, buffer_slice(&text));
    buffer_free(&text);
    ok = ok &&
         json_put(ctx, now->result, "seconds",
                  json_pack("{sf sf sf}", "load", to_milliseconds(work->load_seconds), "fit",
                            to_milliseconds(work->fit_seconds), "total",
                            to_milliseconds(clock_seconds() - now->start_seconds))) &&
         json_put(ctx, now->result, "peak_bytes", json_from_size(peak_resident_bytes(ctx))) &&
         training_report(now, work, &text) && run_add_file(ctx, run, report_file, buffer_slice(&text));
    buffer_free(&text);
    json_t *description = ok ? describe_run(now, work) : NULL;
    if (description)
        summarise_training(&now->summary, now->result);
    ok = description && session_seal(now) && run_commit(ctx, run, description);
    json_decref(description);
    return ok;
}

/* The same command again, after it has finished, gives the same answer. */
static bool repeat_result(session *now, const training *work, const char *folder) {
    static const char *const keys[] = {"plan",     "rounds",     "round_name", "metrics",
                                       "baseline", "importance", "seconds",    "peak_bytes"};
    json_t *saved = run_read(now->ctx, folder);
    bool ok = saved && identity_check(now, json_object_get(saved, "identity"), work->identity, folder);
    for (size_t i = 0; ok && i < COUNT_OF(keys); i++)
        ok = json_put(now->ctx, now->result, keys[i], json_incref(json_object_get(saved, keys[i])));
    json_decref(saved);
    if (ok) {
        notice(now->ctx, "%s had already finished", folder);
        summarise_training(&now->summary, now->result);
    }
    return ok;
}

static bool fit_and_save(session *now, training *work, run_writer *run) {
    context *ctx = now->ctx;
    return run_check_free(ctx, run, work->engine->model_file) && run_check_free(ctx, run, report_file) &&
           (!work->run || training_open_checkpoint(now, work)) && training_fit(now, work) &&
           training_describe_model(now, work) && save_run(now, work, run);
}

bool training_run(session *now, const table_source *source, const char *target_name, run_writer *run, bool resumable) {
    context *ctx = now->ctx;
    training work = {0};
    bool ok = json_put(ctx, now->result, "run", json_from_text(run->folder.text)) &&
              training_plan(now, source, target_name, &work);
    work.run = resumable ? run : NULL;
    work.identity = ok ? identity_of(now, &work.task) : NULL;
    ok = work.identity &&
         (run->finished_before ? repeat_result(now, &work, run->folder.text) : fit_and_save(now, &work, run));
    training_free(&work);
    if (atomic_load(&ctx->status) == SNUG_STOPPED && path_exists(run_checkpoint_path(run).text)) {
        forget_failure(ctx);
        fail(ctx, SNUG_STOPPED, "stopped, with a checkpoint; to go on, give the same command with --resume --out %s",
             run->folder.text);
    }
    return ok;
}

static bool train_job(session *now) {
    table_source source;
    run_writer run;
    if (!source_from_settings(now, &source) ||
        !run_create(now->ctx, setting_text(&now->given, SET_OUT), setting_on(&now->given, SET_RESUME), &run))
        return false;
    bool ok = training_run(now, &source, setting_text(&now->given, SET_TARGET), &run, true);
    run_close(&run);
    return ok;
}

snug_status snug_train(snug_job *job) {
    return job_run(job, "train", train_job);
}
