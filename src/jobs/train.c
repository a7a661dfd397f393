/* `snug train`. */
#include "base/clock.h"
#include "base/memory.h"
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
    json_put(ctx, facts, "fingerprint", json_string(problem_fingerprint(&work->task).text));
    json_put(ctx, facts, "source_columns", json_from_list(ctx, &data->source_columns));
    json_put(ctx, facts, "decimal", json_stringn(&data->rules.usual_decimal, data->rules.usual_decimal != '\0'));
    json_put(ctx, run, "data", facts);
    json_put(ctx, run, "columns", schema_to_json(ctx, &work->map));
    return json_finished(ctx, run);
}

static bool save_run(session *now, const training *work, run_writer *run) {
    context *ctx = now->ctx;
    buffer text = {.ctx = ctx};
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

bool training_run(session *now, const table_source *source, const char *target_name, run_writer *run) {
    context *ctx = now->ctx;
    training work = {0};
    bool ok = json_put(ctx, now->result, "run", json_from_text(run->folder.text)) &&
              training_plan(now, source, target_name, &work) && run_check_free(ctx, run, work.engine->model_file) &&
              run_check_free(ctx, run, report_file) && training_fit(now, &work) &&
              training_describe_model(now, &work) && save_run(now, &work, run);
    training_free(&work);
    return ok;
}

static bool train_job(session *now) {
    table_source source;
    run_writer run;
    if (!source_from_settings(now->ctx, &now->given, &source) ||
        !run_create(now->ctx, setting_text(&now->given, SET_OUT), &run))
        return false;
    bool ok = training_run(now, &source, setting_text(&now->given, SET_TARGET), &run);
    run_close(&run);
    return ok;
}

snug_status snug_train(snug_job *job) {
    return job_run(job, "train", train_job);
}
