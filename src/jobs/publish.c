/* How a job ends: it presents its result, and commits its run. */
#include "base/clock.h"
#include "base/memory.h"
#include "inspection/run_profile.h"
#include "jobs/run_job.h"
#include "learners/learners.h"
#include "pipeline/saved_backbone.h"
#include "present/result_json.h"
#include "present/verdict.h"
#include "problem/identity.h"

/* The peak that counts is of the memory that --memory bounds, where snug can measure that. */
static job_costs measure_costs(const run_job *job, double fit_seconds) {
    const session *session = job->session;
    const runtime *runtime = &session->runtime;
    const bool on_gpu = runtime->links[0] && !runtime->gpu_ban.text[0];
    const resident_memory resident = resident_memory_read(session->ctx);
    return (job_costs){.load_seconds = job->load_seconds,
                       .fit_seconds = fit_seconds,
                       .total_seconds = clock_seconds() - session->start_seconds,
                       .host_peak_bytes = resident.peak_bytes,
                       .own_peak_bytes = runtime_own_peak_bytes(session->ctx, runtime, job->result.plan, resident),
                       .gpu_peak_bytes = on_gpu ? gpu_peak_bytes(runtime->links[0]) : 0,
                       .on_gpu = on_gpu};
}

/* The result's "data", and how to read new rows as these were read. */
static json_t *describe_data(const run_job *job, const table *data) {
    context *ctx = job->session->ctx;
    json_t *facts = json_deep_copy(json_object_get(job->session->result, "data"));
    json_put(ctx, facts, "fingerprint", json_string(identity_fingerprint(job->identity).text));
    json_put(ctx, facts, "source_columns", json_from_list(ctx, &data->source_columns));
    json_put(ctx, facts, "source_types", json_from_list(ctx, &data->source_types));
    json_put(ctx, facts, "decimal", json_stringn(&data->rules.usual_decimal, data->rules.usual_decimal != '\0'));
    return facts;
}

static bool describe_run(const run_job *job, const publication *publication, json_t *out) {
    const session *session = job->session;
    context *ctx = session->ctx;
    TRY(json_put(ctx, out, "settings", settings_to_json(ctx, publication->settings, session->job_name)));
    TRY(json_put(ctx, out, "machine", json_pack("{so}", "cpu", machine_to_json(ctx, &session->runtime.host))));
    gpu_list_to_json(ctx, &session->runtime.gpus, json_object_get(out, "machine"));
    if (json_object_update(out, session->result) != 0)
        return fail_memory(ctx);
    json_object_del(out, "run"); /* a folder can move */
    TRY(json_put(ctx, out, "data", describe_data(job, &publication->problem->data)));
    TRY(json_put(ctx, out, "identity", json_incref(job->identity)));
    return !publication->forecast || json_put(ctx, out, "forecast", json_incref(publication->forecast));
}

static profiled_rows choose_profiled(const run_job *job, const publication *publication) {
    const learner *learner = engine_named(job->result.plan->learner.engine);
    return (profiled_rows){.problem = publication->problem,
                           .rows = publication->trained.count ? publication->trained
                                                              : publication->problem->outcomes.usable,
                           .with_features = !learner || !(learner->copy_trees || learner->reads_history)};
}

bool job_publish(run_job *job, const publication *publication) {
    session *session = job->session;
    context *ctx = session->ctx;
    TRY(result_add_verdict(ctx, &job->result));
    TRY(step_scores_compute(ctx, job->result.data.history, job->result.model.scored, &job->result.model.steps));
    return_unused_memory();
    job->result.costs = measure_costs(job, publication->fit_seconds);
    TRY(present_run(ctx, &job->result, job->run, presentation_of(session)));
    json_t *description = json_pack("{ss ss ss}", "snug_version", snug_version(), "job", session->job_name, "engine",
                                    job->result.plan->learner.engine);
    json_lists lists = result_lists(&job->result);
    const profiled_rows profiled = choose_profiled(job, publication);
    bool ok = describe_run(job, publication, description) && result_print(&session->json, session->result, &lists);
    const bool saves_model =
        job->result.kind == RESULT_TRAIN || job->result.kind == RESULT_TUNE || publication->forecast;
    if (ok && saves_model)
        ok = run_profile_describe(ctx, &profiled, description, &lists);
    if (ok && saves_model && publication->problem->backbone)
        ok = saved_backbone_write(ctx, publication->problem, job->run, description);
    if (publication->schema)
        json_lists_put(&lists, schema_json_list(publication->schema));
    if (ok)
        run_commit(ctx, job->run, description, &lists);
    json_decref(description);
    return succeeded(ctx);
}
