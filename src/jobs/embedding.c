#include "jobs/embedding.h"

#include "base/clock.h"
#include "base/memory.h"
#include "nets/backbone/embedder.h"
#include "nets/work.h"
#include "runtime/placing.h"

/* Images between reports of progress. */
enum { IMAGES_A_THREAD = 32, IMAGES_ON_GPU = 2048 };

typedef struct stored_embeddings {
    uint32_t backbone_sum;
    uint64_t images_hash;
    float *vectors;
    phrase reason; /* for the plan */
} stored_embeddings;

typedef struct embedding_task {
    session *session;
    const embedder *embedder;
    const image_set *images;
    float *vectors; /* NULL to choose the device and compute nothing */
    device_choice device;
} embedding_task;

static bool embed_on_device(context *ctx, const device_options *device, void *user) {
    const embedding_task *task = user;
    const size_t total = task->images->paths.count;
    const size_t step = device->link ? IMAGES_ON_GPU : IMAGES_A_THREAD * pool_size(ctx->pool);
    const double start_seconds = clock_seconds();
    for (size_t chunk = 0; chunk < divide_up(total, step); chunk++) {
        const range some = range_chunk(total, step, chunk);
        float *out = task->vectors + some.begin * task->embedder->width;
        TRY(embedder_run(ctx, task->embedder, device, task->images, some, out));
        const snug_progress progress = {
            .stage = "embedding", .unit = "image", .done = some.end, .total = total, .score = NAN};
        session_report_tasks(task->session, progress, some.end, start_seconds);
    }
    return true;
}

static bool place_and_run(embedding_task *task) {
    session *session = task->session;
    runtime *runtime = &session->runtime;
    const job_work work =
        net_predicting_work(&task->embedder->model, task->images->paths.count, runtime->allowance.threads);
    if (task->vectors)
        return runtime_compute(session->ctx, runtime, &session->settings, &work, embed_on_device, task, &task->device);
    const place_request request = {.settings = &session->settings, .work = &work, .most_gpus = 1};
    placement placement;
    TRY(runtime_place(session->ctx, runtime, &request, &placement));
    task->device = placement.device;
    return true;
}

/* The device of the job's model, and any that a resumed run keeps to, are another choice, which this leaves alone. */
static bool run_task(embedding_task *task) {
    runtime *runtime = &task->session->runtime;
    const earlier_choice earlier = runtime->earlier;
    json_t *choice = runtime->choice;
    runtime->earlier = (earlier_choice){0};
    runtime->choice = NULL;
    const bool ok = place_and_run(task);
    runtime_disconnect(runtime);
    json_decref(runtime->choice);
    runtime->earlier = earlier;
    runtime->choice = choice;
    return ok;
}

bool session_embed_input(session *session, const pipeline *pipeline, prediction_input *input) {
    if (!pipeline->embedder)
        return true;
    return run_task(&(embedding_task){.session = session,
                                      .embedder = pipeline->embedder,
                                      .images = &input->embeddings.images,
                                      .vectors = input->vectors});
}

/* Sets `working_bytes` to the least that embedding takes beside the weights and the result. */
static bool check_room(context *ctx, const session *session, const problem *problem, size_t *working_bytes) {
    const embeddings *embeddings = &problem->embeddings;
    const allowance *allowance = &session->runtime.allowance;
    embedder_needs needs;
    TRY(embedder_measure(ctx, problem->backbone, NULL, &needs));
    *working_bytes = needs.least_bytes + embeddings->images.decoding_bytes;
    const size_t bytes = needs.weight_bytes + *working_bytes + embeddings_bytes(embeddings);
    if (bytes <= memory_room_bytes(ctx))
        return true;
    return fail(ctx, SNUG_DOES_NOT_FIT,
                "embedding %s with %s needs %s (its weights %s, the embeddings %s, one image %s, the table and the "
                "program), but only %s may be used (%s); give it more, or a smaller --backbone or fewer rows (--query)",
                format_counted(embeddings->images.paths.count, "image").text, backbone_name(problem->backbone).text,
                format_needed_bytes(bytes + held_bytes(ctx) + PROGRAM_BYTES).text,
                format_bytes(needs.weight_bytes).text, format_bytes(embeddings_bytes(embeddings)).text,
                format_bytes(*working_bytes).text, format_bytes(allowance->budget_bytes).text,
                allowance->budget_reason.text);
}

/* So that a plan's peak is that of the job. */
static bool rehearse_memory(context *ctx, size_t bytes) {
    release(memory_claim(ctx, bytes));
    return succeeded(ctx);
}

static phrase explain(const problem *problem, const device_choice *device) {
    const embeddings *embeddings = &problem->embeddings;
    return format_phrase(
        "backbone %s: frozen, it embeds %s once, into %s, on %s: %s", backbone_name(problem->backbone).text,
        format_counted(embeddings->images.paths.count, "image").text, format_bytes(embeddings_bytes(embeddings)).text,
        device->on_gpu ? gpu_id(&device->card).text : "the CPU", device->reason.text);
}

static bool compute_item(const embedding_store *store, const problem *problem, stored_embeddings *item) {
    context *ctx = store->session->ctx;
    size_t working_bytes;
    TRY(check_room(ctx, store->session, problem, &working_bytes));
    TRY(resize(ctx, &item->vectors, embeddings_bytes(&problem->embeddings), 1));
    embedder embedder;
    embedding_task task = {.session = store->session,
                           .embedder = &embedder,
                           .images = &problem->embeddings.images,
                           .vectors = store->only_plans ? NULL : item->vectors};
    const bool ok =
        embedder_new(ctx, problem->backbone, &embedder) && rehearse_memory(ctx, working_bytes) && run_task(&task);
    embedder_free(&embedder);
    return_unused_memory();
    item->reason = explain(problem, &task.device);
    return ok;
}

/* It is charged to the job, beside whatever another account has borrowed to load the problem. */
static bool add_item(embedding_store *store, const problem *problem) {
    context *ctx = store->session->ctx;
    stored_embeddings item = {.backbone_sum = problem->backbone_sum, .images_hash = problem->embeddings.images.hash};
    TRY(resize(ctx, &store->items, store->count + 1, sizeof item));
    void *lent = memory_claim(ctx, atomic_load(&ctx->memory->lent_bytes));
    const bool ok = lent && compute_item(store, problem, &item);
    release(lent);
    if (ok)
        store->items[store->count++] = item;
    else
        release(item.vectors);
    return ok;
}

static bool embed_for_itself(context *ctx, const embedding_store *store, problem *problem) {
    embeddings *embeddings = &problem->embeddings;
    const device_options cpu = {.kernels = store->session->runtime.allowance.kernels};
    TRY(resize(ctx, &problem->own_vectors, embeddings_bytes(embeddings), 1));
    embeddings->vectors = problem->own_vectors;
    embedder embedder;
    const range all = {0, embeddings->images.paths.count};
    const bool ok = embedder_new(ctx, problem->backbone, &embedder) &&
                    embedder_run(ctx, &embedder, &cpu, &embeddings->images, all, problem->own_vectors);
    embedder_free(&embedder);
    return ok;
}

static size_t find_item(const embedding_store *store, const problem *problem) {
    size_t at = 0;
    while (at < store->count && (store->items[at].backbone_sum != problem->backbone_sum ||
                                 store->items[at].images_hash != problem->embeddings.images.hash))
        at++;
    return at;
}

bool problem_embed(context *ctx, embedding_store *store, problem *problem) {
    if (!problem_embeds_images(problem))
        return true;
    const size_t at = find_item(store, problem);
    if (at == store->count && store->is_closed)
        return embed_for_itself(ctx, store, problem);
    if (at == store->count && !add_item(store, problem))
        return ctx != store->session->ctx && pass_failure(store->session->ctx, ctx);
    problem->embeddings.vectors = store->only_plans ? NULL : store->items[at].vectors;
    problem->embedding_reason = store->items[at].reason;
    return true;
}

bool problem_embed_if_plannable(embedding_store *store, problem *problem, plan_rehearsal *rehearse, void *state) {
    session *session = store->session;
    context *ctx = session->ctx;
    if (!problem_embeds_images(problem))
        return true;
    TRY(check_room(ctx, session, problem, &(size_t){0}));
    void *claim = memory_claim(ctx, embeddings_bytes(&problem->embeddings));
    const bool is_plannable = claim && rehearse(ctx, state);
    release(claim);
    TRY(is_plannable);
    TRY(session_use_threads(session)); /* the plan may have taken fewer */
    return problem_embed(ctx, store, problem);
}

void embedding_store_free(embedding_store *store) {
    for (size_t i = 0; i < store->count; i++)
        release(store->items[i].vectors);
    release(store->items);
}
